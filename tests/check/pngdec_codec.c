/* The PNG decoder as a codec, against libpng. */
#include <png.h>

#include "pngdec_files.h"
#include "pngdec_oracle.h"
#include "runtime/isa.h"
#include "support.h"

static const TestPngOptions RGB_OPTIONS = {40, 30, {PNG_COLOR_TYPE_RGB, 8}, .compression_level = 6};
static constexpr gsize IEND_SIZE = 12;

static GpfContext *create_context(GpfBackend backend) {
  g_autoptr(GpfExecutor) executor = test_executor_new(backend);
  return gpf_context_ref(gpf_executor_get_context(executor));
}

static GPtrArray *create_file_list(void) {
  return g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
}

/* Decodes each file to a random one of its formats. */
static void check_valid_files(GpfContext *context, const GPtrArray *files, GRand *random) {
  g_autofree GpfPngOutputFormat *formats = g_new(GpfPngOutputFormat, files->len);
  for (guint i = 0; i < files->len; i++) {
    GpfPngHeader header;
    g_assert_true(test_png_read_header(files->pdata[i], &header));
    formats[i] = gpf_png_get_default_format(&header);
    GpfPngOutputFormat other = g_rand_int_range(random, 0, GPF_PNG_OUTPUT_FORMAT_COUNT);
    if (gpf_png_can_decode_to(&header, other))
      formats[i] = other;
  }
  g_auto(TestPngResult) result = test_png_decode(context, files, formats);
  g_assert_no_error(result.error);
  g_assert_cmpstr(result.warning, ==, nullptr);
  g_assert_cmpuint(result.frames->len, ==, files->len);
  for (guint i = 0; i < files->len; i++) {
    g_autoptr(GBytes) expected = test_png_decode_with_libpng(files->pdata[i], formats[i], nullptr);
    g_assert_nonnull(expected);
    test_assert_equal(result.frames->pdata[i], expected);
  }
}

static void test_random_files(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GPtrArray) files = create_file_list();
  for (guint i = 0; i < 300; i++) {
    TestPngOptions options = test_png_generate_options(random, i % 3 == 0 ? 100 : 9);
    g_ptr_array_add(files, test_png_generate_file(random, &options));
  }
  GpfIsa min_isa = test_get_backend() == GPF_BACKEND_CPU ? GPF_ISA_PORTABLE : GPF_ISA_AVX512;
  for (GpfIsa isa = min_isa; isa <= GPF_ISA_AVX512; isa++) {
    gpf_set_max_isa(isa);
    check_valid_files(context, files, random);
  }
}

/* Several tiles and bands of the GPU's wavefront, for each pixel size. */
static void test_every_type_across_bands(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GPtrArray) files = create_file_list();
  for (guint i = 0; i < TEST_PNG_TYPE_COUNT; i++) {
    TestPngOptions options = {301 + i, 95 + i % 3, test_png_types[i], .compression_level = 1};
    g_ptr_array_add(files, test_png_generate_file(random, &options));
  }
  check_valid_files(context, files, random);
}

/* Rows longer than the CPU's strip, many strips, and a stream that is inflated on all threads. */
static void test_extreme_shapes(void) {
  g_autoptr(GpfContext) context = gpf_context_new(4);
  if (test_get_backend() == GPF_BACKEND_CUDA)
    g_assert_true(gpf_context_open_gpu(context, -1, 0, nullptr));
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GPtrArray) files = create_file_list();
  const TestPngOptions shapes[] = {
      {1000, 720, {PNG_COLOR_TYPE_RGB, 8}, .max_idat_size = 8192},
      {40001, 3, {PNG_COLOR_TYPE_RGBA, 16}, .compression_level = 1},
      {1, 3000, {PNG_COLOR_TYPE_GRAY, 1}, .compression_level = 6},
      {640, 480, {PNG_COLOR_TYPE_RGB, 8}, .is_interlaced = TRUE, .compression_level = 6},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(shapes); i++)
    g_ptr_array_add(files, test_png_generate_file(random, &shapes[i]));
  check_valid_files(context, files, random);
}

static void test_large_files(void) {
  if (test_skip_unless_large())
    return;
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GPtrArray) files = create_file_list();
  for (guint i = 0; i < 12; i++) {
    TestPngOptions options = test_png_generate_options(random, 4000);
    options.compression_level = 1;
    options.max_idat_size = 8192;
    g_ptr_array_add(files, test_png_generate_file(random, &options));
  }
  TestPngOptions widest = {1 << 24, 2, {PNG_COLOR_TYPE_GRAY, 2}, .compression_level = 1};
  g_ptr_array_add(files, test_png_generate_file(random, &widest));
  check_valid_files(context, files, random);
}

static void test_pngsuite(void) {
  g_autofree char *path = g_build_filename(g_getenv("GPF_DATA_DIR") ?: "", "pngsuite", nullptr);
  g_autoptr(GDir) directory = g_dir_open(path, 0, nullptr);
  if (!directory) {
    g_test_skip("the public test directory pngsuite is absent");
    return;
  }
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  for (const char *name; (name = g_dir_read_name(directory));) {
    g_autofree char *file_path = g_build_filename(path, name, nullptr);
    char *data = nullptr;
    gsize size = 0;
    g_assert_true(g_file_get_contents(file_path, &data, &size, nullptr));
    g_autoptr(GByteArray) file = g_byte_array_new_take((guint8 *)data, size);
    g_autoptr(GError) error = test_png_check_against_libpng(context, file);
    if (name[0] == 'x')
      g_assert_nonnull(error);
    else
      g_assert_no_error(error);
  }
}

/* Takes `file`, and puts it between valid files, so that it is in the middle of a batch. The
 * message is that of the error or, for code -1, of the warning. */
static void expect_message(GpfContext *context, GByteArray *file, int code, const char *pattern) {
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  g_autoptr(GPtrArray) files = create_file_list();
  for (guint i = 0; i < 4; i++)
    g_ptr_array_add(files, i == 2 ? file : test_png_generate_file(random, &RGB_OPTIONS));
  g_auto(TestPngResult) result = test_png_decode(context, files, nullptr);
  if (code < 0)
    g_assert_no_error(result.error);
  else
    g_assert_error(result.error, GPF_ERROR, code);
  const char *message = code < 0 ? result.warning : result.error->message;
  if (!message || !g_pattern_match_simple(pattern, message))
    g_assert_cmpstr(message, ==, pattern);
  g_assert_cmpuint(result.frames->len, ==, code < 0 ? 4 : 2);
  for (guint i = 0; i < result.frames->len; i++) {
    g_autoptr(GBytes) expected =
        test_png_decode_with_libpng(files->pdata[i], GPF_PNG_OUTPUT_RGB, nullptr);
    test_assert_equal(result.frames->pdata[i], expected);
  }
}

static GByteArray *generate_rgb_file(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  return test_png_generate_file(random, &RGB_OPTIONS);
}

static GByteArray *generate_file_with_byte(gsize offset, guint8 value, gboolean repairs_crcs) {
  GByteArray *file = generate_rgb_file();
  file->data[offset] = value;
  if (repairs_crcs)
    test_png_repair_crcs(file);
  return file;
}

static GByteArray *generate_file_with_chunk(const char *type, gboolean has_valid_crc) {
  GByteArray *file = generate_rgb_file();
  test_png_insert_chunk(file, TEST_PNG_IHDR_END, type, "data", 4);
  file->data[TEST_PNG_IHDR_END + 8] += !has_valid_crc;
  return file;
}

static void test_invalid_chunks(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  static const struct {
    gsize offset;
    guint8 value;
    gboolean repairs_crcs;
    GpfError code;
    const char *pattern;
  } edits[] = {
      {1, 'Q', TRUE, GPF_ERROR_WRONG_TYPE, "Invalid PNG signature: 0x51 at byte offset 1;*"},
      {19, 41, FALSE, GPF_ERROR_CORRUPT, "Invalid IHDR chunk at byte offset 8: CRC mismatch*"},
      {19, 0, TRUE, GPF_ERROR_LIMIT, "Invalid image size*"},
      {16, 1, TRUE, GPF_ERROR_LIMIT, "Invalid image size*"},
      {21, 9, TRUE, GPF_ERROR_CORRUPT, "*40 by 589854 pixels require 71372334 bytes, but*"},
      {24, 4, TRUE, GPF_ERROR_CORRUPT, "*color type 2 with bit depth 4."},
      {25, 3, TRUE, GPF_ERROR_CORRUPT, "Invalid IDAT chunk at byte offset 33: no PLTE*"},
      {28, 2, TRUE, GPF_ERROR_CORRUPT, "*interlace method 2."},
      {33, 0x80, TRUE, GPF_ERROR_CORRUPT, "Invalid chunk header at byte offset 33:*"},
      {34, 1, TRUE, GPF_ERROR_CORRUPT, "Truncated input: * in chunk IDAT at byte offset *"},
      {37, 'i', TRUE, GPF_ERROR_CORRUPT, "Invalid IEND chunk *: no IDAT chunk precedes it."},
      {41, 0, FALSE, GPF_ERROR_CORRUPT, "Invalid IDAT chunk at byte offset 33: CRC mismatch*"},
      {41, 0x79, TRUE, GPF_ERROR_CORRUPT, "* at byte offset 41: invalid zlib header 0x799c."},
      {43, 0x07, TRUE, GPF_ERROR_CORRUPT, "Invalid image data at byte offset 43: *block type*"},
      {23, 29, TRUE, GPF_ERROR_CORRUPT, "*more than the 3509 bytes that IHDR specifies."},
      {23, 31, TRUE, GPF_ERROR_CORRUPT, "*decompresses to 3630 bytes, but IHDR specifies 3751."},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(edits); i++)
    expect_message(context,
                   generate_file_with_byte(edits[i].offset, edits[i].value, edits[i].repairs_crcs),
                   edits[i].code, edits[i].pattern);

  GByteArray *huge = generate_file_with_byte(17, 1, TRUE);
  huge->data[21] = 1;
  test_png_repair_crcs(huge);
  expect_message(context, huge, GPF_ERROR_LIMIT, "A frame of 65576 by 65566 pixels * of 2 GiB.");
  GByteArray *without_end = generate_rgb_file();
  expect_message(context, g_byte_array_set_size(without_end, without_end->len - IEND_SIZE),
                 GPF_ERROR_CORRUPT, "Truncated input: * before IEND at byte offset *");
  expect_message(context, generate_file_with_chunk("ABCD", TRUE), GPF_ERROR_CORRUPT,
                 "Invalid ABCD chunk at byte offset 33: unknown critical chunk type.");
  for (guint size = 0; size <= 3; size += 3) {
    GByteArray *file = generate_rgb_file();
    for (guint i = 0; i < 2; i++)
      test_png_insert_chunk(file, TEST_PNG_IHDR_END, "PLTE", "rgb", size);
    expect_message(context, file, GPF_ERROR_CORRUPT,
                   size == 0 ? "Invalid PLTE chunk at byte offset 33: length 0;*"
                             : "Invalid PLTE chunk at byte offset 48: duplicate palette.");
  }
  expect_message(context, generate_file_with_chunk("tRNS", FALSE), GPF_ERROR_CORRUPT,
                 "Invalid tRNS chunk at byte offset 33: CRC mismatch*");
  expect_message(context, generate_file_with_chunk("tEXt", FALSE), -1,
                 "Invalid tEXt chunk at byte offset 33: CRC mismatch*");
  expect_message(context, g_byte_array_append(generate_rgb_file(), (guint8 *)"abc", 3), -1,
                 "Ignored 3 bytes that follow the IEND chunk, at byte offset *");
}

static void test_invalid_zlib_streams(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(7);
  TestPngOptions options = {40, 70, {PNG_COLOR_TYPE_RGB, 8}, .compression_level = 6};
  g_autoptr(GByteArray) scanlines = test_png_generate_scanlines(random, &options);
  g_autoptr(GByteArray) stream = test_png_compress(scanlines, 6);

  g_byte_array_append(stream, (guint8 *)"abc", 3);
  expect_message(context, test_png_assemble(random, &options, stream, nullptr), -1,
                 "The image data has 3 bytes after the zlib stream, at byte offset *");
  g_byte_array_set_size(stream, stream->len - 3);

  stream->data[stream->len - 1]++;
  g_autofree char *pattern =
      g_strdup_printf("* at byte offset %u: Adler-32 mismatch*", 41 + stream->len - 4);
  expect_message(context, test_png_assemble(random, &options, stream, nullptr), GPF_ERROR_CORRUPT,
                 pattern);
  for (guint i = 0; i < 2; i++) {
    g_byte_array_set_size(stream, i == 0 ? stream->len - 1 : stream->len / 2);
    expect_message(context, test_png_assemble(random, &options, stream, nullptr), GPF_ERROR_CORRUPT,
                   "*: unexpected end of the zlib stream.");
  }

  scanlines->data[40 * 121] = 200;
  scanlines->data[69 * 121] = 5;
  g_autoptr(GByteArray) invalid_filters = test_png_compress(scanlines, 6);
  expect_message(context, test_png_assemble(random, &options, invalid_filters, nullptr),
                 GPF_ERROR_CORRUPT, "*: filter type 200 at offset 4840 after decompression.");
}

/* Past the CPU's first input buffer and first strip. */
static void test_error_offset_in_a_long_stream(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(10);
  TestPngOptions options = {500, 300, .type = {PNG_COLOR_TYPE_RGB, 8}};
  g_autoptr(GByteArray) scanlines = test_png_generate_scanlines(random, &options);
  g_autoptr(GByteArray) stream = test_png_compress(scanlines, 0);
  gsize block_offset = 2;
  while (block_offset < 350000)
    block_offset += 5 + stream->data[block_offset + 1] + 256 * stream->data[block_offset + 2];
  stream->data[block_offset] = 0x07;
  g_autofree char *pattern =
      g_strdup_printf("Invalid image data at byte offset %zu: *block type*", 41 + block_offset);
  expect_message(context, test_png_assemble(random, &options, stream, nullptr), GPF_ERROR_CORRUPT,
                 pattern);
}

/* On the GPU, each message must also equal the CPU's. */
static void test_mutated_files(void) {
  g_autoptr(GpfContext) context = create_context(test_get_backend());
  g_autoptr(GpfContext) cpu_context = create_context(GPF_BACKEND_CPU);
  g_autoptr(GRand) random = g_rand_new_with_seed(8);
  guint error_count = 0;
  for (guint i = 0; i < 200; i++) {
    TestPngOptions options = test_png_generate_options(random, 40);
    g_autoptr(GByteArray) file = test_png_generate_file(random, &options);
    gsize offset = g_rand_int_range(random, 0, file->len);
    file->data[offset] ^= 1 << g_rand_int_range(random, 0, 8);
    test_png_repair_crcs(file);
    g_autoptr(GError) error = test_png_check_against_libpng(context, file);
    g_autoptr(GError) cpu_error = test_png_check_against_libpng(cpu_context, file);
    g_assert_cmpstr(error ? error->message : nullptr, ==, cpu_error ? cpu_error->message : nullptr);
    error_count += error != nullptr;
  }
  g_assert_cmpuint(error_count, >, 100);
}

/* With a destination that the copy kernel can write, and with one that it cannot. */
static void test_copy_rows_on_gpu(void) {
  if (test_skip_unless(GPF_BACKEND_CUDA, "about the CUDA back end"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(9);
  const GpfPngDecodeRequest request = {{.width = 33, .height = 20}, GPF_PNG_OUTPUT_RGB};
  g_autoptr(GBytes) rows = test_generate_bytes(random, 100 * 20);
  g_autoptr(GpfBytes) pixels = test_upload(executor, g_bytes_get_data(rows, nullptr), 100 * 20);
  for (gsize stride = 128; stride <= 129; stride++) {
    guint8 expected[129 * 20] = {};
    g_autoptr(GpfBytes) destination = test_upload(executor, expected, sizeof expected);
    g_assert_true(
        gpf_png_copy_rows_on_gpu(executor, &request, pixels, destination, stride, nullptr));
    for (gsize y = 0; y < 20; y++)
      memcpy(expected + y * stride, (const guint8 *)g_bytes_get_data(rows, nullptr) + y * 100, 100);
    g_autoptr(GBytes) actual = test_download(destination);
    g_assert_cmpmem(g_bytes_get_data(actual, nullptr), sizeof expected, expected, sizeof expected);
    g_autoptr(GError) error = nullptr;
    g_assert_false(gpf_png_copy_rows_on_gpu(executor, &request, pixels, destination, 256, &error));
    g_assert_error(error, GPF_ERROR, GPF_ERROR_SETTINGS);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/pngdec/random-files", test_random_files);
  test_add("/pngdec/every-type-across-bands", test_every_type_across_bands);
  test_add("/pngdec/extreme-shapes", test_extreme_shapes);
  test_add("/pngdec/large-files", test_large_files);
  test_add("/pngdec/pngsuite", test_pngsuite);
  test_add("/pngdec/invalid-chunks", test_invalid_chunks);
  test_add("/pngdec/invalid-zlib-streams", test_invalid_zlib_streams);
  test_add("/pngdec/error-offset", test_error_offset_in_a_long_stream);
  test_add("/pngdec/mutated-files", test_mutated_files);
  test_add("/pngdec/copy-rows-on-gpu", test_copy_rows_on_gpu);
  return g_test_run();
}
