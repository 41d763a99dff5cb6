/* The gzip decompression codec against zlib, without an element. */
#include "gpf/gzip_decompress.h"

#include <zlib.h>

#include "codec_run.h"
#include "gzip/format.h"
#include "inflate_oracle.h"
#include "inflate_samples.h"
#include "support.h"

static constexpr guint8 ALL_FLAGS = (guint8)~GPF_GZIP_FLAGS_RESERVED;

static GByteArray *make_member(GRand *random, gsize size, guint8 flags) {
  g_autoptr(GBytes) text = inflate_generate_text(random, size);
  g_autoptr(GBytes) stream = inflate_compress_with_zlib(text, 6, 6, Z_DEFAULT_STRATEGY);
  GByteArray *file = g_byte_array_new();
  gzip_append_member(file, stream, flags);
  return file;
}

static GByteArray *make_members(GRand *random, guint member_count, guint max_block_symbols) {
  GByteArray *file = g_byte_array_new();
  for (guint i = 0; i < member_count; i++) {
    g_autoptr(GBytes) stream = inflate_generate_stream(random, 1 + i % 3, max_block_symbols);
    gzip_append_member(file, stream, g_rand_int(random) & ALL_FLAGS);
  }
  return file;
}

/* The message must be the same on the CPU in one batch. */
static void check_file(GpfExecutor *executor, const guint8 *file, gsize size, gsize batch_bytes) {
  g_autoptr(GpfContext) cpu_context = gpf_context_new(1);
  g_autofree char *expected = gzip_check_against_zlib(cpu_context, file, size, size + 1);
  g_autofree char *actual =
      gzip_check_against_zlib(gpf_executor_get_context(executor), file, size, batch_bytes);
  g_assert_cmpstr(actual, ==, expected);
}

static void test_every_header_field(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GByteArray) file = g_byte_array_new();
  for (guint8 flags = 0; flags <= ALL_FLAGS; flags++) {
    g_autoptr(GByteArray) member = make_member(random, flags % 4, flags);
    GpfGzipHeader header;
    g_assert_true(gpf_gzip_parse_header(member->data, member->len, &header, nullptr));
    g_assert_cmphex(header.mtime, ==, 0x12345678);
    g_assert_cmpstr(header.name, ==, flags & GPF_GZIP_FLAG_NAME ? "name.txt" : nullptr);
    gsize header_size = header.size;
    g_assert_true(gpf_gzip_parse_header(member->data, header_size, &header, nullptr));
    g_autoptr(GError) error = nullptr;
    g_assert_false(gpf_gzip_parse_header(member->data, header_size - 1, &header, &error));
    g_assert_error(error, GPF_ERROR, GPF_ERROR_CORRUPT);
    g_byte_array_append(file, member->data, member->len);
  }
  g_byte_array_append(file, (const guint8[9]){}, 9);
  static const gsize batch_sizes[] = {1, 7, 100000};
  for (guint i = 0; i < G_N_ELEMENTS(batch_sizes); i++)
    g_assert_null(gzip_check_against_zlib(gpf_executor_get_context(executor), file->data, file->len,
                                          batch_sizes[i]));
}

static void test_every_truncation_and_corrupt_byte(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GByteArray) file = make_member(random, 300, ALL_FLAGS);
  g_autoptr(GByteArray) second = make_member(random, 20, 0);
  g_byte_array_append(file, second->data, second->len);
  for (gsize i = 0; i < file->len; i += test_get_backend() == GPF_BACKEND_CPU ? 1 : 3) {
    check_file(executor, file->data, i, 30 + i % 200);
    file->data[i] ^= 1 << i % 8;
    check_file(executor, file->data, file->len, 30 + i % 200);
    file->data[i] ^= 1 << i % 8;
  }
}

static void test_random_members(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (guint32 seed = 0; seed < (test_get_backend() == GPF_BACKEND_CPU ? 100 : 12); seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GByteArray) file = make_members(random, 1 + seed % 9, 1500);
    if (seed % 2)
      file->data[g_rand_int_range(random, 0, file->len)] ^= 4;
    check_file(executor, file->data, file->len, file->len / (1 + seed % 5) + 1);
  }
}

/* Batches that are large enough for the CPU back end to split among its threads, and for the
 * CUDA back end to download in pages. */
static void test_large_batches(void) {
  g_autoptr(GpfContext) context = gpf_context_new(4);
  if (test_get_backend() == GPF_BACKEND_CUDA)
    g_assert_true(gpf_context_open_gpu(context, -1, 0, nullptr));
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GByteArray) file = make_member(random, 2000000, 0);
  for (guint i = 0; i < 30; i++) {
    g_autoptr(GByteArray) member = make_member(random, GPF_BGZF_INPUT_BYTES, GPF_GZIP_FLAG_EXTRA);
    g_byte_array_append(file, member->data, member->len);
  }
  g_autoptr(GBytes) text = inflate_generate_text(random, 1500000);
  g_autoptr(GBytes) fixed_stream = inflate_compress_with_zlib(text, 1, 8, Z_FIXED);
  gzip_append_member(file, fixed_stream, GPF_GZIP_FLAG_NAME);
  g_autoptr(GBytes) stored_stream = inflate_compress_with_zlib(text, 0, 8, Z_DEFAULT_STRATEGY);
  gzip_append_member(file, stored_stream, 0);
  g_assert_null(gzip_check_against_zlib(context, file->data, file->len, 400000));
  g_assert_null(gzip_check_against_zlib(context, file->data, file->len, file->len));
}

/* In one batch, the files before a corrupt one end, and those after it have no output. */
static void test_many_files_in_one_batch(void) {
  static constexpr guint FILE_COUNT = 12;
  static constexpr guint CORRUPT_INDEX = 9;
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < FILE_COUNT; i++) {
    GByteArray *file = make_member(random, i % 3 * 5000, 0);
    if (i == CORRUPT_INDEX)
      file->data[file->len - GPF_GZIP_TRAILER_BYTES] ^= 1;
    g_ptr_array_add(
        inputs, gpf_bytes_wrap(file->data, file->len, (GDestroyNotify)g_byte_array_unref, file));
  }
  g_auto(CodecResult) result =
      codec_run((CodecSetup){gpf_executor_get_context(executor), GPF_MIB, 1},
                gpf_gzip_decompressor_new(), (GpfBytes **)inputs->pdata, FILE_COUNT);
  g_assert_cmpstr(result.error, ==,
                  "Corrupt member 1: CRC mismatch: the output has 0x00000000, but the trailer at "
                  "byte offset 12 has 0x00000001.");
  g_assert_cmpuint(result.ends->len, ==, CORRUPT_INDEX);
  gsize expected_end = 0;
  for (guint i = 0; i < CORRUPT_INDEX; i++) {
    expected_end += i % 3 * 5000;
    g_assert_cmpuint(g_array_index(result.ends, gsize, i), ==, expected_end);
  }
  g_assert_cmpuint(result.size, ==, expected_end);
}

static gboolean prefers_gpu_for_copies(GBytes *stream, guint64 total_size) {
  g_autoptr(GByteArray) file = g_byte_array_new();
  gzip_append_member(file, stream, GPF_GZIP_FLAG_NAME);
  g_autoptr(GpfBytes) input = gpf_bytes_wrap(file->data, file->len, nullptr, nullptr);
  GpfCodec *codec = gpf_gzip_decompressor_new();
  gboolean prefers_gpu = codec->estimate_cpu_cost(codec, input, nullptr) * total_size / file->len >
                         codec->break_even_cost;
  codec->free(codec);
  return prefers_gpu;
}

static void test_fixed_blocks_stay_on_the_cpu(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  g_autoptr(GBytes) text = inflate_generate_text(random, 50000);
  g_autoptr(GBytes) dynamic_stream = inflate_compress_with_zlib(text, 6, 8, Z_DEFAULT_STRATEGY);
  g_autoptr(GBytes) fixed_stream = inflate_compress_with_zlib(text, 6, 8, Z_FIXED);
  g_assert_false(prefers_gpu_for_copies(dynamic_stream, 5 * GPF_MIB * gpf_get_cpu_count()));
  g_assert_true(prefers_gpu_for_copies(dynamic_stream, 200 * GPF_MIB * gpf_get_cpu_count()));
  g_assert_false(prefers_gpu_for_copies(fixed_stream, 200 * GPF_MIB * gpf_get_cpu_count()));
}

/* Wraps the codec, and makes one batch on the GPU fail after it has emitted its output. */
typedef struct {
  GpfCodec codec;
  GpfCodec *inner;
  int remaining_gpu_batches; /* atomic */
  guint batch_counts[3];     /* by GpfBackend; atomic */
  GByteArray *output;
} FailingCodec;

static GpfBatchLimits get_small_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  return (GpfBatchLimits){.max_in_flight = 3, .max_bytes = 16 * GPF_KIB, .max_segments = 1};
}

static gboolean process_or_fail(GpfCodec *codec, GpfBatch *batch, GError **error) {
  FailingCodec *self = (FailingCodec *)codec;
  GpfBackend backend = gpf_executor_get_backend(batch->executor);
  g_atomic_int_inc(&self->batch_counts[backend]);
  if (!self->inner->process(self->inner, batch, error))
    return FALSE;
  if (backend != GPF_BACKEND_CUDA || !g_atomic_int_dec_and_test(&self->remaining_gpu_batches))
    return TRUE;
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_MEMORY, "Injected failure.");
  return FALSE;
}

static void free_inner(GpfCodec *codec) {
  GpfCodec *inner = ((FailingCodec *)codec)->inner;
  inner->free(inner);
}

static gboolean append_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  g_byte_array_append(((FailingCodec *)data)->output, output->data, output->size);
  return TRUE;
}

static void abort_on_error(gpointer data, const GError *error) {
  g_assert_no_error(error);
}

/* Input in device memory moves the member to the GPU, and the failure moves it back. */
static void test_member_changes_backend(void) {
  if (test_skip_unless(GPF_BACKEND_CUDA, "needs both back ends"))
    return;
  static constexpr gsize HOST_BYTES = 40000;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  g_autoptr(GBytes) expected = inflate_generate_text(random, 600000);
  g_autoptr(GBytes) stream = inflate_compress_with_zlib(expected, 6, 5, Z_DEFAULT_STRATEGY);
  g_autoptr(GByteArray) file = g_byte_array_new();
  gzip_append_member(file, stream, 0);

  GpfCodec *inner = gpf_gzip_decompressor_new();
  FailingCodec codec = {*inner, inner, 3, .output = g_byte_array_new()};
  codec.codec.get_batch_limits = get_small_limits;
  codec.codec.process = process_or_fail;
  codec.codec.free = free_inner;
  g_autoptr(GpfContext) context = gpf_context_new(2);
  g_autoptr(GpfPolicy) policy =
      gpf_policy_new(context, &(GpfPolicySettings){.device_id = -1}, nullptr);
  GpfCodecSession *session = gpf_codec_session_new(
      policy, &codec.codec,
      &(GpfSink){.emit = append_output, .fail = abort_on_error, .data = &codec});
  g_autoptr(GpfBytes) head = gpf_bytes_wrap(file->data, HOST_BYTES, nullptr, nullptr);
  g_autoptr(GpfBytes) tail = test_upload(executor, file->data + HOST_BYTES, file->len - HOST_BYTES);
  g_assert_true(gpf_codec_session_write(session, head, 0));
  g_assert_true(gpf_codec_session_write(session, tail, 0));
  g_assert_true(gpf_codec_session_finish(session));
  gpf_codec_session_free(session);

  g_assert_cmpuint(codec.batch_counts[GPF_BACKEND_CUDA], >=, 3);
  g_assert_cmpuint(codec.batch_counts[GPF_BACKEND_CPU], >, 3);
  g_autoptr(GBytes) actual = g_byte_array_free_to_bytes(codec.output);
  test_assert_equal(actual, expected);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/gzip-decompress/every-header-field", test_every_header_field);
  test_add("/gzip-decompress/every-truncation-and-corrupt-byte",
           test_every_truncation_and_corrupt_byte);
  test_add("/gzip-decompress/random-members", test_random_members);
  test_add("/gzip-decompress/large-batches", test_large_batches);
  test_add("/gzip-decompress/many-files-in-one-batch", test_many_files_in_one_batch);
  test_add("/gzip-decompress/fixed-blocks-stay-on-the-cpu", test_fixed_blocks_stay_on_the_cpu);
  test_add("/gzip-decompress/member-changes-backend", test_member_changes_backend);
  return g_test_run();
}
