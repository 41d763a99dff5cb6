/* The scheduler and its policy, with a codec that copies its input. */
#include "gpf/session.h"
#include "support.h"

static constexpr gsize BATCH_BYTES = 1000;
static constexpr guint64 BREAK_EVEN_COST = 100 * BATCH_BYTES;

typedef struct {
  GpfCodec codec;
  GpfContext *context;
  GpfPolicy *policy;
  GpfCodecSession *session;
  GByteArray *output;
  GArray *stream_ends;      /* guint: offsets in `output` */
  gsize byte_counts[3];     /* atomic, by GpfBackend */
  guint warned_streams;     /* atomic: a bit for each stream index */
  GAsyncQueue *start_queue; /* if set, a start of CUDA waits for an item */
  int unusable_gpu_count;   /* atomic */
} Fixture;

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  return (GpfBatchLimits){.max_in_flight = 4, .max_bytes = BATCH_BYTES, .max_segments = 3};
}

/* A frame's descriptor is its size, and a frame of odd size gets a warning. */
static gboolean copy_input(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Fixture *fixture = (Fixture *)codec;
  for (guint i = 0; i < batch->segment_count; i++) {
    const GpfStreamSegment *segment = &batch->segments[i];
    g_autoptr(GpfBytes) output =
        batch->frames ? gpf_bytes_ref(batch->frames[i])
                      : gpf_bytes_slice(batch->input, segment->offset, segment->size);
    if (batch->frames) {
      g_assert_cmpuint(*(const gsize *)batch->descriptors[i], ==, output->size);
      g_assert_cmpuint(output->size % 2, ==, batch->frames[0]->size % 2);
      if (output->size % 2)
        gpf_batch_warn(batch, i, "odd size");
    }
    g_atomic_pointer_add(&fixture->byte_counts[gpf_executor_get_backend(batch->executor)],
                         output->size);
    if (!gpf_batch_emit(batch, output, &output->size, segment->last ? 1 : 0, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean have_same_parity(gconstpointer size, gconstpointer other_size) {
  return !size || *(const gsize *)size % 2 == *(const gsize *)other_size % 2;
}

static void free_nothing(GpfCodec *codec) {}

static gboolean collect_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  Fixture *fixture = data;
  g_byte_array_append(fixture->output, output->data, output->size);
  if (ends_stream)
    g_array_append_val(fixture->stream_ends, fixture->output->len);
  return TRUE;
}

static void abort_on_error(gpointer data, const GError *error) {
  g_assert_no_error(error);
}

static void record_warning(gpointer data, guint64 stream_index, const char *message) {
  g_atomic_int_or(&((Fixture *)data)->warned_streams, 1U << stream_index);
}

static void record_backend_change(gpointer data, GpfBackend backend, const GError *cause) {
  Fixture *fixture = data;
  if (cause)
    g_atomic_int_inc(&fixture->unusable_gpu_count);
}

/* The policy logs the result of a start before it publishes it, so this prolongs the start. */
static void block_start(gpointer data, const char *format, va_list arguments) {
  Fixture *fixture = data;
  if (fixture->start_queue &&
      (g_str_has_prefix(format, "opened GPU") || g_str_has_prefix(format, "the GPU is unusable")))
    g_async_queue_pop(fixture->start_queue);
}

static void init_fixture(Fixture *fixture, GpfBackend backend, gboolean has_identical_backends) {
  *fixture = (Fixture){.codec = {get_batch_limits, copy_input, free_nothing, BREAK_EVEN_COST,
                                 .can_share_batch = have_same_parity,
                                 .has_identical_backends = has_identical_backends},
                       .context = gpf_context_new(4),
                       .output = g_byte_array_new(),
                       .stream_ends = g_array_new(FALSE, FALSE, sizeof(guint))};
  /* On the CPU back end, `auto` gets a GPU that does not exist. */
  GpfPolicySettings settings = {.backend = backend,
                                .device_id = test_get_backend() == GPF_BACKEND_CUDA ? -1 : 9999,
                                .backend_changed = record_backend_change,
                                .log = block_start,
                                .data = fixture};
  fixture->policy = gpf_policy_new(fixture->context, &settings, nullptr);
  GpfSink sink = {
      .emit = collect_output, .fail = abort_on_error, .warn = record_warning, .data = fixture};
  fixture->session = gpf_codec_session_new(fixture->policy, &fixture->codec, &sink);
}

static void clear_fixture(Fixture *fixture) {
  gpf_codec_session_free(fixture->session);
  gpf_policy_free(fixture->policy);
  gpf_context_unref(fixture->context);
  g_byte_array_unref(fixture->output);
  g_array_unref(fixture->stream_ends);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

static GBytes *generate_input(gsize size) {
  g_autoptr(GRand) random = g_rand_new_with_seed(size);
  return test_generate_bytes(random, size);
}

static GpfBytes *wrap_range(GBytes *input, gsize offset, gsize size) {
  return gpf_bytes_wrap((const guint8 *)g_bytes_get_data(input, nullptr) + offset, size, nullptr,
                        nullptr);
}

static void write_range(Fixture *fixture, GBytes *input, gsize start, gsize end, gsize write_size) {
  for (gsize offset = start; offset < end; offset += write_size) {
    g_autoptr(GpfBytes) range = wrap_range(input, offset, MIN(write_size, end - offset));
    g_assert_true(gpf_codec_session_write(fixture->session, range, 0));
  }
}

static void assert_output(const Fixture *fixture, GBytes *expected) {
  g_assert_cmpmem(fixture->output->data, fixture->output->len, g_bytes_get_data(expected, nullptr),
                  g_bytes_get_size(expected));
}

static void test_frames_are_whole_and_in_order(void) {
  gsize sizes[] = {2, 4, 6, 8, 1, 3, 2500, 7, 400, 400, 400, 3001, 2};
  g_autoptr(GBytes) input = generate_input(10000);
  g_auto(Fixture) fixture = {};
  init_fixture(&fixture, test_get_backend(), FALSE);
  gsize offset = 0;
  for (guint i = 0; i < G_N_ELEMENTS(sizes); offset += sizes[i++]) {
    g_autoptr(GpfBytes) frame = wrap_range(input, offset, sizes[i]);
    g_assert_true(gpf_codec_session_write_frame(fixture.session, frame, &sizes[i],
                                                GPF_WRITE_WAIT_FOR_FULL_BATCH));
  }
  g_assert_true(gpf_codec_session_drain(fixture.session));

  g_assert_cmpmem(fixture.output->data, fixture.output->len, g_bytes_get_data(input, nullptr),
                  offset);
  g_assert_cmpuint(fixture.stream_ends->len, ==, G_N_ELEMENTS(sizes));
  for (guint i = 0, end = 0; i < G_N_ELEMENTS(sizes); i++) {
    end += sizes[i];
    g_assert_cmpuint(g_array_index(fixture.stream_ends, guint, i), ==, end);
    g_assert_cmpuint(fixture.warned_streams >> i & 1, ==, sizes[i] % 2);
  }
}

static void test_different_backends_hand_over_at_a_fixed_offset(void) {
  if (test_skip_unless(GPF_BACKEND_CUDA, "needs a GPU to move to"))
    return;
  g_autoptr(GBytes) input = generate_input(BREAK_EVEN_COST + 5000);
  for (gsize write_size = 777; write_size < 2 * BREAK_EVEN_COST; write_size *= 13) {
    g_auto(Fixture) fixture = {};
    init_fixture(&fixture, GPF_BACKEND_AUTO, FALSE);
    write_range(&fixture, input, 0, g_bytes_get_size(input), write_size);
    g_assert_true(gpf_codec_session_finish(fixture.session));
    assert_output(&fixture, input);
    g_assert_cmpuint(fixture.byte_counts[GPF_BACKEND_CPU], ==, BREAK_EVEN_COST);
  }
}

static void test_the_cpu_works_while_cuda_starts(void) {
  const gsize cpu_size = 6 * BREAK_EVEN_COST;
  g_autoptr(GBytes) input = generate_input(cpu_size + 5000);
  g_autoptr(GAsyncQueue) start_queue = g_async_queue_new();
  g_auto(Fixture) fixture = {};
  init_fixture(&fixture, GPF_BACKEND_AUTO, TRUE);
  fixture.start_queue = start_queue;
  gpf_codec_session_set_expected_size(fixture.session, 0);
  write_range(&fixture, input, 0, cpu_size, 3333);
  g_assert_true(gpf_codec_session_drain(fixture.session));
  g_assert_cmpuint(fixture.output->len, ==, cpu_size);
  g_assert_cmpint(gpf_policy_get_backend(fixture.policy), ==, GPF_BACKEND_AUTO);

  g_async_queue_push(start_queue, start_queue);
  while (gpf_policy_get_backend(fixture.policy) == GPF_BACKEND_AUTO)
    g_usleep(1000);
  write_range(&fixture, input, cpu_size, g_bytes_get_size(input), 3333);
  g_assert_true(gpf_codec_session_finish(fixture.session));
  assert_output(&fixture, input);
  gboolean has_gpu = test_get_backend() == GPF_BACKEND_CUDA;
  g_assert_cmpuint(fixture.byte_counts[GPF_BACKEND_CUDA], ==, has_gpu ? 5000 : 0);
  while (!has_gpu && g_atomic_int_get(&fixture.unusable_gpu_count) == 0)
    g_usleep(1000);
  g_assert_cmpint(fixture.unusable_gpu_count, ==, has_gpu ? 0 : 1);
}

static void test_a_much_larger_input_waits_for_cuda(void) {
  g_auto(Fixture) fixture = {};
  init_fixture(&fixture, GPF_BACKEND_AUTO, TRUE);
  gpf_codec_session_set_expected_size(fixture.session, BREAK_EVEN_COST);
  g_assert_cmpint(gpf_policy_get_backend(fixture.policy), ==, GPF_BACKEND_AUTO);
  gpf_codec_session_set_expected_size(fixture.session, 100 * BREAK_EVEN_COST);
  g_assert_cmpint(gpf_policy_get_backend(fixture.policy), ==, test_get_backend());
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/scheduler/frames", test_frames_are_whole_and_in_order);
  test_add("/scheduler/fixed-hand-over", test_different_backends_hand_over_at_a_fixed_offset);
  test_add("/scheduler/background-start", test_the_cpu_works_while_cuda_starts);
  test_add("/scheduler/large-input", test_a_much_larger_input_waits_for_cuda);
  return g_test_run();
}
