/* The gzip compressor, with zlib as the oracle. On CUDA, each output must also equal the CPU's. */
#include "gpf/gzip_compress.h"

#include <zlib.h>

#include "codec_run.h"
#include "compress_samples.h"
#include "deflate/encoder.h"
#include "gzip/format.h"
#include "runtime/isa.h"
#include "support.h"

static constexpr gsize WINDOW_BYTES = GPF_DEFLATE_WINDOW_BYTES;
static constexpr gsize TILE_BYTES = (gsize)GPF_DEFLATE_TILE_BYTES;
static constexpr gsize CHUNK_BYTES = (gsize)GPF_DEFLATE_MAX_CHUNK_BYTES;
static constexpr gsize FRAMING_BYTES = GPF_GZIP_HEADER_BYTES + GPF_GZIP_TRAILER_BYTES;

typedef struct {
  guint level;
  GpfGzipFormat format;
  gsize batch_bytes;
} Settings;

static constexpr Settings DEFAULTS = {GPF_GZIP_DEFAULT_LEVEL, GPF_GZIP_FORMAT_GZIP, 4 * GPF_MIB};

static GPtrArray *create_bytes_array(void) {
  return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

/* Inflates whole members, whose CRCs and sizes zlib checks, and returns their number. */
static guint assert_inflates_to(GBytes *compressed, GBytes *expected) {
  const gsize capacity = g_bytes_get_size(expected) + 1;
  g_autofree guint8 *actual = g_malloc(capacity);
  z_stream stream = {.next_in = (Bytef *)g_bytes_get_data(compressed, nullptr),
                     .avail_in = g_bytes_get_size(compressed),
                     .next_out = actual,
                     .avail_out = capacity};
  g_assert_cmpint(inflateInit2(&stream, 16 + MAX_WBITS), ==, Z_OK);
  guint member_count = 0;
  for (; stream.avail_in > 0; member_count++) {
    g_assert_cmpint(inflate(&stream, Z_FINISH), ==, Z_STREAM_END);
    inflateReset(&stream);
  }
  g_autoptr(GBytes) actual_bytes = g_bytes_new_static(actual, capacity - stream.avail_out);
  inflateEnd(&stream);
  test_assert_equal(actual_bytes, expected);
  return member_count;
}

/* Returns the output of each stream. */
static GPtrArray *compress_on_backend(GpfBackend backend, Settings settings, GPtrArray *inputs) {
  g_autoptr(GpfExecutor) executor = test_executor_new(backend);
  g_autoptr(GPtrArray) streams = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < inputs->len; i++)
    g_ptr_array_add(streams, gpf_bytes_wrap(g_bytes_get_data(inputs->pdata[i], nullptr),
                                            g_bytes_get_size(inputs->pdata[i]), nullptr, nullptr));
  g_auto(CodecResult) result =
      codec_run((CodecSetup){gpf_executor_get_context(executor), settings.batch_bytes, 3},
                gpf_gzip_compressor_new(settings.level, settings.format),
                (GpfBytes **)streams->pdata, streams->len);
  g_assert_cmpstr(result.error, ==, nullptr);
  g_assert_cmpuint(result.ends->len, ==, inputs->len);

  g_autoptr(GBytes) joined = codec_result_get_bytes(&result);
  GPtrArray *outputs = create_bytes_array();
  gsize start = 0;
  for (guint i = 0; i < inputs->len; i++) {
    const gsize end = g_array_index(result.ends, gsize, i);
    g_ptr_array_add(outputs, g_bytes_new_from_bytes(joined, start, end - start));
    start = end;
  }
  g_assert_cmpuint(start, ==, result.size);
  return outputs;
}

/* Also verifies each output, and compares it with the CPU's for the default batch size. */
static GPtrArray *compress_streams(Settings settings, GPtrArray *inputs) {
  GPtrArray *outputs = compress_on_backend(test_get_backend(), settings, inputs);
  settings.batch_bytes = DEFAULTS.batch_bytes;
  g_autoptr(GPtrArray) references = compress_on_backend(GPF_BACKEND_CPU, settings, inputs);
  for (guint i = 0; i < inputs->len; i++) {
    const gsize size = g_bytes_get_size(inputs->pdata[i]);
    const gsize expected_member_count =
        settings.format == GPF_GZIP_FORMAT_BGZF
            ? (size + GPF_BGZF_INPUT_BYTES - 1) / GPF_BGZF_INPUT_BYTES + 1
            : 1;
    g_assert_cmpuint(assert_inflates_to(outputs->pdata[i], inputs->pdata[i]), ==,
                     expected_member_count);
    test_assert_equal(outputs->pdata[i], references->pdata[i]);
  }
  return outputs;
}

static gsize measure_compressed_size(Settings settings, GBytes *input) {
  g_autoptr(GPtrArray) inputs = g_ptr_array_new();
  g_ptr_array_add(inputs, input);
  g_autoptr(GPtrArray) outputs = compress_streams(settings, inputs);
  return g_bytes_get_size(outputs->pdata[0]);
}

/* Ranges of up to three tiles, each of another kind, so that blocks of all types occur. */
static GBytes *generate_mixture(GRand *random, gsize size) {
  GByteArray *mixture = g_byte_array_new();
  while (mixture->len < size) {
    const gsize part_size = g_rand_int_range(random, 1000, 3 * TILE_BYTES);
    g_autoptr(GBytes) part =
        sample_new(g_rand_int_range(random, 0, SAMPLE_COUNT), random, part_size);
    g_byte_array_append(mixture, g_bytes_get_data(part, nullptr),
                        MIN(part_size, size - mixture->len));
  }
  return g_byte_array_free_to_bytes(mixture);
}

static void test_every_sample_at_every_level(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (guint level = GPF_GZIP_MIN_LEVEL; level <= GPF_GZIP_MAX_LEVEL; level++) {
    g_autoptr(GPtrArray) inputs = create_bytes_array();
    for (Sample sample = 0; sample < SAMPLE_COUNT; sample++)
      g_ptr_array_add(inputs, sample_new(sample, random, g_rand_int_range(random, 1000, 12000)));
    g_ptr_array_unref(
        compress_streams((Settings){level, DEFAULTS.format, DEFAULTS.batch_bytes}, inputs));
  }
}

static void test_sizes_around_each_boundary(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  const gsize boundaries[] = {1, 4, 16, 258, TILE_BYTES, GPF_BGZF_INPUT_BYTES, CHUNK_BYTES};
  g_autoptr(GPtrArray) inputs = create_bytes_array();
  for (guint i = 0; i < G_N_ELEMENTS(boundaries); i++)
    for (gsize size = boundaries[i] - 1; size <= boundaries[i] + 1; size++)
      g_ptr_array_add(inputs, generate_mixture(random, size));
  g_ptr_array_unref(compress_streams(DEFAULTS, inputs));
  g_ptr_array_unref(compress_streams((Settings){1, GPF_GZIP_FORMAT_BGZF, GPF_MIB}, inputs));
}

static void test_output_does_not_depend_on_batches(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GBytes) input = generate_mixture(random, 3 * CHUNK_BYTES + 5);
  const gsize batch_sizes[] = {9973,        GPF_BGZF_INPUT_BYTES, CHUNK_BYTES - 1,
                               CHUNK_BYTES, CHUNK_BYTES + 1,      2 * CHUNK_BYTES - WINDOW_BYTES};
  for (guint i = 0; i < G_N_ELEMENTS(batch_sizes); i++) {
    measure_compressed_size((Settings){1, GPF_GZIP_FORMAT_GZIP, batch_sizes[i]}, input);
    if (i < 3)
      measure_compressed_size((Settings){1, GPF_GZIP_FORMAT_BGZF, batch_sizes[i]}, input);
  }
}

static void test_many_short_streams_share_batches(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GPtrArray) inputs = create_bytes_array();
  for (guint i = 0; i < 200; i++)
    g_ptr_array_add(inputs, generate_mixture(random, i % 5 ? g_rand_int_range(random, 1, 600) : 0));
  g_ptr_array_unref(compress_streams(DEFAULTS, inputs));
}

static void test_incompressible_input_grows_by_at_most_0_01_percent(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  const gsize sizes[] = {GPF_DEFLATE_MAX_STORED_BYTES, GPF_DEFLATE_MAX_STORED_BYTES + 1,
                         2 * CHUNK_BYTES};
  for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
    g_autoptr(GBytes) input = sample_new(SAMPLE_RANDOM, random, sizes[i]);
    g_assert_cmpuint(measure_compressed_size(DEFAULTS, input), <=,
                     sizes[i] + sizes[i] / 10000 + GPF_DEFLATE_STORED_HEADER_BYTES + FRAMING_BYTES);
  }
}

/* Only matches compress repeated random bytes, and only if the period fits the window. */
static void test_matches_span_the_whole_window_across_chunks(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  for (gsize period = WINDOW_BYTES; period <= WINDOW_BYTES + 1; period++) {
    const gsize size = CHUNK_BYTES + 2 * WINDOW_BYTES;
    guint8 *data = g_malloc(size);
    for (gsize i = 0; i < size; i++)
      data[i] = i < period ? g_rand_int(random) : data[i - period];
    g_autoptr(GBytes) input = g_bytes_new_take(data, size);
    const gsize output_size = measure_compressed_size(DEFAULTS, input);
    if (period == WINDOW_BYTES)
      g_assert_cmpuint(output_size, <, period + size / 50);
    else
      g_assert_cmpuint(output_size, >, size);
  }
}

static void test_short_text_is_no_larger_than_with_zlib(void) {
  static constexpr char TEXT[] = "A short line uses the fixed codes, as a short line should.\n";
  g_autoptr(GBytes) input = g_bytes_new_static(TEXT, sizeof TEXT);
  Bytef reference[2 * sizeof TEXT];
  uLongf reference_size = sizeof reference;
  g_assert_cmpint(compress(reference, &reference_size, (const Bytef *)TEXT, sizeof TEXT), ==, Z_OK);
  constexpr gsize ZLIB_FRAMING_BYTES = 6;
  g_assert_cmpuint(measure_compressed_size(DEFAULTS, input) - FRAMING_BYTES, <=,
                   reference_size - ZLIB_FRAMING_BYTES);
}

/* Fibonacci counts need codes of up to 23 bits without a limit. */
static void test_codes_are_complete_within_the_length_limit(void) {
  guint32 counts[GPF_DEFLATE_SYMBOL_COUNT] = {1, 2};
  for (guint symbol = 2; symbol < 23; symbol++)
    counts[symbol] = counts[symbol - 1] + counts[symbol - 2];
  for (guint max_length = 9; max_length <= GPF_DEFLATE_MAX_CODE_BITS; max_length++) {
    GpfDeflateCodes codes;
    gpf_deflate_build_codes(counts, max_length, true, &codes);
    guint kraft_sum = 0;
    for (guint symbol = 0; symbol <= GPF_DEFLATE_END_OF_BLOCK; symbol++) {
      const guint length = codes.by_symbol[symbol].length;
      g_assert_cmpuint(length, <=, max_length);
      g_assert_cmpint(length > 0, ==, counts[symbol] > 0 || symbol == GPF_DEFLATE_END_OF_BLOCK);
      kraft_sum += length > 0 ? 1u << (max_length - length) : 0;
    }
    g_assert_cmpuint(kraft_sum, ==, 1u << max_length);
  }
}

static void test_instruction_sets_give_the_same_bytes(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "about the CPU back end"))
    return;
  g_autoptr(GRand) random = g_rand_new_with_seed(7);
  g_autoptr(GPtrArray) inputs = create_bytes_array();
  g_ptr_array_add(inputs, generate_mixture(random, 2 * CHUNK_BYTES));
  for (guint level = GPF_GZIP_MIN_LEVEL; level <= GPF_GZIP_MAX_LEVEL; level++) {
    const Settings settings = {level, DEFAULTS.format, DEFAULTS.batch_bytes};
    gpf_set_max_isa(GPF_ISA_PORTABLE);
    g_autoptr(GPtrArray) expected = compress_on_backend(GPF_BACKEND_CPU, settings, inputs);
    gpf_set_max_isa(GPF_ISA_AVX512);
    g_autoptr(GPtrArray) actual = compress_streams(settings, inputs);
    test_assert_equal(actual->pdata[0], expected->pdata[0]);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/gzip-compress/samples", test_every_sample_at_every_level);
  test_add("/gzip-compress/boundaries", test_sizes_around_each_boundary);
  test_add("/gzip-compress/batches", test_output_does_not_depend_on_batches);
  test_add("/gzip-compress/short-streams", test_many_short_streams_share_batches);
  test_add("/gzip-compress/incompressible",
           test_incompressible_input_grows_by_at_most_0_01_percent);
  test_add("/gzip-compress/window", test_matches_span_the_whole_window_across_chunks);
  test_add("/gzip-compress/short-text", test_short_text_is_no_larger_than_with_zlib);
  test_add("/gzip-compress/length-limit", test_codes_are_complete_within_the_length_limit);
  test_add("/gzip-compress/instruction-sets", test_instruction_sets_give_the_same_bytes);
  return g_test_run();
}
