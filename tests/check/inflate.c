/* The inflater against zlib. With CUDA, a stream also moves between the back ends. */
#include <zlib.h>

#include "deflate/inflate/streams.h"
#include "inflate_oracle.h"
#include "inflate_samples.h"
#include "runtime/isa.h"
#include "support.h"

/* Makes the CPU back end speculate on an input of a few kB. */
static const GpfInflaterOptions small_tasks = {.task_bytes = 2000};

static InflateResult check_whole_stream(GpfExecutor *executor, GBytes *stream,
                                        const GpfInflaterOptions *options) {
  gsize size;
  const guint8 *data = g_bytes_get_data(stream, &size);
  return inflate_check_against_zlib((GpfExecutor *[]){executor, executor}, data, size, size + 1,
                                    options);
}

static void test_zlib_settings(void) {
  static const struct {
    int level;
    int memory_level;
    int strategy;
    gboolean has_dynamic_blocks;
  } cases[] = {
      {0, 8, Z_DEFAULT_STRATEGY, FALSE},
      {1, 8, Z_DEFAULT_STRATEGY, TRUE},
      {6, 2, Z_DEFAULT_STRATEGY, TRUE},
      {9, 9, Z_DEFAULT_STRATEGY, TRUE},
      {6, 9, Z_HUFFMAN_ONLY, TRUE},
      {6, 5, Z_RLE, TRUE},
      {6, 8, Z_FIXED, FALSE},
  };
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GBytes) text = inflate_generate_text(random, 700000);
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GBytes) stream =
        inflate_compress_with_zlib(text, cases[i].level, cases[i].memory_level, cases[i].strategy);
    InflateResult result = check_whole_stream(executor, stream, &small_tasks);
    g_assert_cmpint(result.status, ==, GPF_INFLATE_STREAM_END);
    g_assert_cmpint(result.chunk_count > 1, ==, cases[i].has_dynamic_blocks);
  }
}

/* Random range sizes and output capacities, at each instruction set. */
static void check_random_streams(guint32 first_seed, guint stream_count, gboolean is_corrupted) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfExecutor) cpu_executor = test_executor_new(GPF_BACKEND_CPU);
  gsize chunk_count = 0;
  guint32 statuses = 0;
  for (guint32 seed = first_seed; seed < first_seed + stream_count; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    gpf_set_max_isa(seed % 3 == 0 ? GPF_ISA_PORTABLE : GPF_ISA_AVX512);
    gsize size;
    g_autofree guint8 *data = g_bytes_unref_to_data(
        inflate_generate_stream(random, 1 + seed % 12, 20 << seed % (is_corrupted ? 7 : 11)),
        &size);
    if (is_corrupted && seed % 8 == 0)
      size = g_rand_int_range(random, 0, size);
    else if (is_corrupted)
      data[g_rand_int_range(random, 0, size)] ^= 1 << g_rand_int_range(random, 0, 8);
    GpfInflaterOptions options = {.task_bytes = g_rand_int_range(random, 50, 3000),
                                  .output_capacity =
                                      seed % 4 == 1 ? g_rand_int_range(random, 1, 200000) : 0};
    InflateResult result =
        inflate_check_against_zlib((GpfExecutor *[]){executor, seed % 2 ? executor : cpu_executor},
                                   data, size, size / g_rand_int_range(random, 1, 5) + 1, &options);
    chunk_count += result.chunk_count;
    statuses |= 1u << result.status;
  }
  gpf_set_max_isa(GPF_ISA_AVX512);
  g_assert_cmpuint(chunk_count, >, stream_count / 8);
  if (is_corrupted)
    g_assert_cmpint(__builtin_popcount(statuses), >=, 8);
  else
    g_assert_cmphex(statuses, ==, 1u << GPF_INFLATE_STREAM_END);
}

static guint get_stream_count(guint cpu_count) {
  return cpu_count * (test_is_large() ? 10 : 1) / (test_get_backend() == GPF_BACKEND_CPU ? 1 : 8);
}

static void test_random_streams(void) {
  check_random_streams(0, get_stream_count(600), FALSE);
}

static void test_corrupt_streams(void) {
  check_random_streams(100000, get_stream_count(2000), TRUE);
}

/* Every header and symbol is split at every byte. */
static void test_tiny_ranges(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GBytes) stream = inflate_generate_stream(random, 6, 60);
  gsize size;
  const guint8 *data = g_bytes_get_data(stream, &size);
  for (gsize range_bytes = 1; range_bytes < size; range_bytes *= 7)
    g_assert_cmpint(inflate_check_against_zlib((GpfExecutor *[]){executor, executor}, data, size,
                                               range_bytes, &small_tasks)
                        .status,
                    ==, GPF_INFLATE_STREAM_END);
}

/* Every byte depends on the first window, through all chunks. */
static void test_periodic_data(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  static const gsize periods[] = {1, 3, 259, 32000};
  static constexpr gsize SIZE = 2500000;
  for (guint i = 0; i < G_N_ELEMENTS(periods); i++) {
    guint8 *data = g_malloc(SIZE);
    for (gsize j = 0; j < SIZE; j++)
      data[j] = j < periods[i] ? g_rand_int(random) : data[j - periods[i]];
    g_autoptr(GBytes) text = g_bytes_new_take(data, SIZE);
    g_autoptr(GBytes) stream = inflate_compress_with_zlib(text, 9, 5, Z_DEFAULT_STRATEGY);
    g_assert_cmpuint(
        check_whole_stream(executor, stream, &(GpfInflaterOptions){.task_bytes = 500}).chunk_count,
        >, 0);
  }
}

/* The inner stream's headers are valid candidates at which no block starts. */
static void test_stream_in_stored_blocks(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GBytes) text = inflate_generate_text(random, 300000);
  g_autoptr(GBytes) inner = inflate_compress_with_zlib(text, 6, 4, Z_DEFAULT_STRATEGY);
  g_autoptr(GBytes) outer = inflate_compress_with_zlib(inner, 0, 8, Z_DEFAULT_STRATEGY);
  g_assert_cmpuint(check_whole_stream(executor, outer, &small_tasks).chunk_count, ==, 0);
}

/* Streams that are valid, truncated or corrupt, into buffers that are exact, short or long. */
static void check_stream_batch(GpfExecutor *executor, GRand *random, guint stream_count,
                               guint max_block_symbols) {
  static constexpr guint8 GUARD_BYTE = 0xa5;
  g_autoptr(GByteArray) input = g_byte_array_new();
  g_autofree GpfInflateStream *streams = g_new0(GpfInflateStream, stream_count);
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < stream_count; i++) {
    g_autoptr(GBytes) stream = inflate_generate_stream(random, 12 - i % 12, max_block_symbols);
    gsize size;
    const guint8 *data = g_bytes_get_data(stream, &size);
    streams[i].input_offset = input->len;
    streams[i].input_size = i % 7 == 3 ? size / 2 : size;
    g_byte_array_append(input, data, streams[i].input_size);
    if (i % 7 == 5)
      input->data[input->len - 1 - size / 3] ^= 0x10;
    gboolean is_valid;
    g_autoptr(GBytes) expected = inflate_with_zlib(data, size, &is_valid, &size);
    size = g_bytes_get_size(expected);
    streams[i].output_capacity = i % 5 == 2 ? size - size / 3 : i % 5 == 4 ? size + 9 : size;
    g_autofree guint8 *guarded = g_malloc(streams[i].output_capacity + 2);
    memset(guarded, GUARD_BYTE, streams[i].output_capacity + 2);
    g_ptr_array_add(outputs, test_upload(executor, guarded, streams[i].output_capacity + 2));
    streams[i].output = ((GpfBytes *)outputs->pdata[i])->data + 1;
  }

  g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(input->data, input->len, nullptr, nullptr);
  g_autoptr(GError) error = nullptr;
  gpf_inflate_streams(executor, bytes, streams, stream_count, &error);
  g_assert_no_error(error);

  for (guint i = 0; i < stream_count; i++) {
    const GpfInflateStream *stream = &streams[i];
    gboolean is_valid;
    gsize end_offset;
    g_autoptr(GBytes) expected = inflate_with_zlib(input->data + stream->input_offset,
                                                   stream->input_size, &is_valid, &end_offset);
    gboolean is_too_long = g_bytes_get_size(expected) > stream->output_capacity;
    g_assert_cmpint(stream->status == GPF_INFLATE_OUTPUT_FULL, ==, is_too_long);
    g_assert_cmpint(stream->status == GPF_INFLATE_STREAM_END, ==, is_valid && !is_too_long);
    g_assert_true(stream->status != GPF_INFLATE_STREAM_END || stream->end_offset == end_offset);
    g_autoptr(GBytes) output = test_download(outputs->pdata[i]);
    const guint8 *actual = g_bytes_get_data(output, nullptr);
    g_assert_cmpmem(actual + 1, stream->output_size, g_bytes_get_data(expected, nullptr),
                    MIN(g_bytes_get_size(expected), stream->output_capacity));
    g_assert_cmphex(actual[0], ==, GUARD_BYTE);
    g_assert_cmphex(actual[stream->output_capacity + 1], ==, GUARD_BYTE);
  }
}

static void test_many_streams(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  check_stream_batch(executor, random, 0, 1);
  check_stream_batch(executor, random, 70, 1500);
}

/* With many threads for few streams, the CPU back end splits them. */
static void test_few_large_streams(void) {
  g_autoptr(GpfContext) context = gpf_context_new(16);
  g_autoptr(GpfExecutor) executor = test_get_backend() == GPF_BACKEND_CPU
                                        ? gpf_executor_new(context, GPF_BACKEND_CPU, nullptr)
                                        : test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  check_stream_batch(executor, random, 4, 20000);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/inflate/zlib-settings", test_zlib_settings);
  test_add("/inflate/random-streams", test_random_streams);
  test_add("/inflate/corrupt-streams", test_corrupt_streams);
  test_add("/inflate/tiny-ranges", test_tiny_ranges);
  test_add("/inflate/periodic-data", test_periodic_data);
  test_add("/inflate/stream-in-stored-blocks", test_stream_in_stored_blocks);
  test_add("/inflate/many-streams", test_many_streams);
  test_add("/inflate/few-large-streams", test_few_large_streams);
  return g_test_run();
}
