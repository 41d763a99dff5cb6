/* The compressor's output depends only on its input and level: not on the back end of any batch,
 * the batch size, the thread count or the instruction set. */
#include "bzip2_oracle.h"
#include "codec_run.h"
#include "compress_samples.h"
#include "gpf/bzip2_compress.h"
#include "runtime/isa.h"
#include "support.h"

#define LEVEL_1_BLOCK_LIMIT (100000 - 19)

/* A compressor that runs two of every four batches on the CPU, whatever the session's back end. */
typedef struct {
  GpfCodec codec;
  GpfCodec *inner;
  guint batch_count;
} AlternatingCodec;

static GpfBatchLimits get_inner_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  const GpfCodec *inner = ((const AlternatingCodec *)codec)->inner;
  return inner->get_batch_limits(inner, context, backend);
}

static gboolean process_alternately(GpfCodec *codec, GpfBatch *batch, GError **error) {
  AlternatingCodec *self = (AlternatingCodec *)codec;
  if (self->batch_count++ % 4 >= 2)
    return self->inner->process(self->inner, batch, error);
  GpfBatch original = *batch;
  g_autoptr(GpfExecutor) executor =
      gpf_executor_new(gpf_executor_get_context(batch->executor), GPF_BACKEND_CPU, nullptr);
  g_autoptr(GpfBytes) input = gpf_bytes_to_host(batch->input, nullptr);
  batch->executor = executor;
  batch->input = input;
  gboolean succeeded = self->inner->process(self->inner, batch, error);
  *batch = original;
  return succeeded;
}

static void free_alternating(GpfCodec *codec) {
  GpfCodec *inner = ((AlternatingCodec *)codec)->inner;
  inner->free(inner);
  g_free(codec);
}

static GpfCodec *create_alternating_codec(guint level) {
  AlternatingCodec codec = {
      .codec = {get_inner_limits, process_alternately, .free = free_alternating},
      .inner = gpf_bzip2_compressor_new(level)};
  return g_memdup2(&codec, sizeof codec);
}

static GpfContext *create_context(GpfBackend backend, guint thread_count) {
  GpfContext *context = gpf_context_new(thread_count);
  if (backend == GPF_BACKEND_CUDA)
    g_assert_true(gpf_context_open_gpu(context, -1, 0, nullptr));
  return context;
}

static GBytes *compress_input(CodecSetup setup, GpfCodec *codec, GBytes *input) {
  g_autoptr(GpfBytes) bytes =
      gpf_bytes_wrap(g_bytes_get_data(input, nullptr), g_bytes_get_size(input), nullptr, nullptr);
  g_auto(CodecResult) result = codec_run(setup, codec, &bytes, 1);
  g_assert_null(result.error);
  return codec_result_get_bytes(&result);
}

/* One batch on one thread, with portable code. */
static GBytes *compress_expected(GBytes *input, guint level) {
  g_autoptr(GpfContext) context = create_context(GPF_BACKEND_CPU, 1);
  gpf_set_max_isa(GPF_ISA_PORTABLE);
  GBytes *output =
      compress_input((CodecSetup){context, GPF_GIB, 0}, gpf_bzip2_compressor_new(level), input);
  gpf_set_max_isa(GPF_ISA_AVX512);
  return output;
}

static void check_output(CodecSetup setup, GpfCodec *codec, GBytes *input, GBytes *expected) {
  g_autoptr(GBytes) actual = compress_input(setup, codec, input);
  test_assert_equal(actual, expected);
}

/* The sizes give each number of tables, whole and partial tiles, and whole periods. */
static void test_samples(void) {
  static const gsize sizes[] = {1, 2, 150, 1599, 2520, 5040, 10080, 40320};
  g_autoptr(GpfContext) context = create_context(test_get_backend(), 0);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
      g_autoptr(GBytes) input = sample_new(sample, random, sizes[i]);
      g_autoptr(GBytes) expected = compress_expected(input, 1 + i);
      for (GpfIsa isa = GPF_ISA_AVX2; isa <= GPF_ISA_AVX512; isa++) {
        gpf_set_max_isa(isa);
        if (isa == GPF_ISA_AVX512 || test_get_backend() == GPF_BACKEND_CPU)
          check_output((CodecSetup){context, GPF_MIB, 1}, gpf_bzip2_compressor_new(1 + i), input,
                       expected);
      }
    }
  }
}

/* With 8 threads, they share the sort of each block; the tables come from a sample of groups. */
static void test_large_blocks(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend(), 8);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (Sample sample = 0; sample < (test_is_large() ? SAMPLE_COUNT : 2); sample++) {
    g_autoptr(GBytes) input = sample_new(sample, random, sample == SAMPLE_RANDOM ? 300000 : 950000);
    g_autoptr(GBytes) expected = compress_expected(input, 9);
    check_output((CodecSetup){context, GPF_MIB, 1}, gpf_bzip2_compressor_new(9), input, expected);
  }
}

static void test_hand_over_at_any_offset(void) {
  static const Sample samples[] = {SAMPLE_TEXT, SAMPLE_RUNS, SAMPLE_RUNS_OF_FOUR, SAMPLE_ONE_VALUE};
  g_autoptr(GpfContext) context = create_context(test_get_backend(), 3);
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (guint i = 0; i < 3 * G_N_ELEMENTS(samples); i++) {
    gsize size = (gsize[]){40, 3000, 230000}[i / G_N_ELEMENTS(samples)];
    g_autoptr(GBytes) input = sample_new(samples[i % G_N_ELEMENTS(samples)], random, size);
    g_autoptr(GBytes) expected = compress_expected(input, 1);
    CodecSetup setup = {context, size / g_rand_int_range(random, 7, 40), 1};
    check_output(setup, create_alternating_codec(1), input, expected);
  }
}

/* A batch ends inside a run that still fits in the block, but whose rest may not. */
static void test_batch_ends_in_the_last_run_of_a_block(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "only the CPU keeps an open run"))
    return;
  g_autoptr(GpfContext) context = create_context(GPF_BACKEND_CPU, 1);
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  for (guint unused_bytes = 0; unused_bytes <= 6; unused_bytes++) {
    gsize run_start = LEVEL_1_BLOCK_LIMIT - unused_bytes, size = run_start + 300 - unused_bytes % 2;
    guint8 *data = g_malloc0(size);
    for (gsize i = 0; i < run_start; i++)
      data[i] = 1 + i % 2 + 2 * g_rand_int_range(random, 0, 4);
    g_autoptr(GBytes) input = g_bytes_new_take(data, size);
    g_autoptr(GBytes) expected = compress_expected(input, 1);
    static const guint lengths_in_batch[] = {0, 1, 2, 3, 4, 5, 254, 255, 256};
    for (guint i = 0; i < G_N_ELEMENTS(lengths_in_batch); i++)
      check_output((CodecSetup){context, run_start + lengths_in_batch[i], 2},
                   gpf_bzip2_compressor_new(1), input, expected);
  }
}

static void test_no_larger_than_libbz2(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "the GPU's output is the same"))
    return;
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    g_autoptr(GBytes) input = sample_new(sample, random, 200000);
    g_autoptr(GBytes) actual = compress_expected(input, 9);
    g_autoptr(GBytes) reference =
        bzip2_compress_with_libbz2(g_bytes_get_data(input, nullptr), g_bytes_get_size(input), 9);
    /* Neither selection of tables is optimal, so a few bytes can go either way. */
    g_assert_cmpuint(g_bytes_get_size(actual), <=, g_bytes_get_size(reference) + 8);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/compress-identical/samples", test_samples);
  test_add("/compress-identical/large-blocks", test_large_blocks);
  test_add("/compress-identical/hand-over-at-any-offset", test_hand_over_at_any_offset);
  test_add("/compress-identical/batch-ends-in-the-last-run-of-a-block",
           test_batch_ends_in_the_last_run_of_a_block);
  test_add("/compress-identical/no-larger-than-libbz2", test_no_larger_than_libbz2);
  return g_test_run();
}
