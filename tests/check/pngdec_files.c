#include "pngdec_files.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

const TestPngType test_png_types[TEST_PNG_TYPE_COUNT] = {
    {0, 1}, {0, 2}, {0, 4}, {0, 8}, {0, 16}, {2, 8}, {2, 16}, {3, 1},
    {3, 2}, {3, 4}, {3, 8}, {4, 8}, {4, 16}, {6, 8}, {6, 16},
};

static constexpr guint MAX_RUN_BYTES = 400;

TestPngOptions test_png_generate_options(GRand *random, guint max_dimension) {
  TestPngOptions options = {};
  options.width = g_rand_int_range(random, 1, max_dimension + 1);
  options.height = g_rand_int_range(random, 1, max_dimension + 1);
  options.type = test_png_types[g_rand_int_range(random, 0, TEST_PNG_TYPE_COUNT)];
  options.is_interlaced = g_rand_boolean(random);
  options.has_transparency = g_rand_boolean(random);
  options.compression_level = g_rand_int_range(random, 0, 10);
  options.max_idat_size = g_rand_boolean(random) ? 0 : 1 << g_rand_int_range(random, 0, 14);
  return options;
}

static guint get_channel_count(guint color_type) {
  if (color_type == PNG_COLOR_TYPE_PALETTE)
    return 1;
  return (color_type & PNG_COLOR_MASK_COLOR ? 3 : 1) + (color_type & PNG_COLOR_MASK_ALPHA ? 1 : 0);
}

static void append_scanline(GRand *random, GByteArray *scanlines, gsize row_bytes) {
  g_byte_array_set_size(scanlines, scanlines->len + 1 + row_bytes);
  guint8 *row = scanlines->data + scanlines->len - row_bytes;
  row[-1] = g_rand_int_range(random, 0, PNG_FILTER_VALUE_LAST);
  for (gsize x = 0; x < row_bytes;) {
    gsize run_end = x + g_rand_int_range(random, 1, MAX_RUN_BYTES);
    guint mask = (guint[]){0, 0, 0x03, 0xff}[g_rand_int_range(random, 0, 4)];
    for (; x < MIN(run_end, row_bytes); x++)
      row[x] = mask ? g_rand_int(random) & mask : 0;
  }
}

GByteArray *test_png_generate_scanlines(GRand *random, const TestPngOptions *options) {
  GByteArray *scanlines = g_byte_array_new();
  guint pixel_bits = options->type.depth * get_channel_count(options->type.color_type);
  for (int pass = 0; pass < (options->is_interlaced ? PNG_INTERLACE_ADAM7_PASSES : 1); pass++) {
    gsize width = options->is_interlaced ? PNG_PASS_COLS(options->width, pass) : options->width;
    gsize height = options->is_interlaced ? PNG_PASS_ROWS(options->height, pass) : options->height;
    for (gsize y = 0; width > 0 && y < height; y++)
      append_scanline(random, scanlines, (width * pixel_bits + 7) / 8);
  }
  return scanlines;
}

GByteArray *test_png_compress(const GByteArray *scanlines, int level) {
  uLongf size = compressBound(scanlines->len);
  GByteArray *stream = g_byte_array_set_size(g_byte_array_new(), size);
  g_assert_cmpint(compress2(stream->data, &size, scanlines->data, scanlines->len, level), ==, Z_OK);
  return g_byte_array_set_size(stream, size);
}

static void write_crc(guint8 *chunk) {
  gsize size = png_get_uint_32(chunk);
  png_save_uint_32(chunk + 8 + size, crc32(0, chunk + 4, 4 + size));
}

void test_png_insert_chunk(GByteArray *file, gsize offset, const char *type, gconstpointer data,
                           gsize size) {
  gsize tail_size = file->len - offset;
  g_byte_array_set_size(file, file->len + 12 + size);
  guint8 *chunk = file->data + offset;
  memmove(chunk + 12 + size, chunk, tail_size);
  png_save_uint_32(chunk, size);
  memcpy(chunk + 4, type, 4);
  if (size > 0)
    memcpy(chunk + 8, data, size);
  write_crc(chunk);
}

void test_png_repair_crcs(GByteArray *file) {
  for (gsize offset = 8; offset + 12 <= file->len;) {
    guint8 *chunk = file->data + offset;
    offset += 12 + (gsize)png_get_uint_32(chunk);
    if (offset <= file->len)
      write_crc(chunk);
  }
}

/* The palette may be shorter than the indexes require. */
static void append_palette(GRand *random, const TestPngOptions *options, GByteArray *file) {
  guint8 bytes[4 * PNG_MAX_PALETTE_LENGTH];
  for (gsize i = 0; i < sizeof bytes; i++)
    bytes[i] = g_rand_int(random);
  guint size = g_rand_int_range(random, 1, (1 << options->type.depth) + 1);
  test_png_insert_chunk(file, file->len, "PLTE", bytes, 3 * size);
  if (options->has_transparency)
    test_png_insert_chunk(file, file->len, "tRNS", bytes + 3 * size,
                          g_rand_int_range(random, 1, size + 1));
}

static void append_transparent_color(TestPngType type, const guint8 *key, GByteArray *file) {
  guint8 samples[6];
  guint channel_count = get_channel_count(type.color_type);
  for (gsize i = 0; i < channel_count; i++)
    png_save_uint_16(samples + 2 * i,
                     type.depth == 16 ? png_get_uint_16(key + 2 * i) : key[i] >> (8 - type.depth));
  test_png_insert_chunk(file, file->len, "tRNS", samples, 2 * channel_count);
}

GByteArray *test_png_assemble(GRand *random, const TestPngOptions *options,
                              const GByteArray *zlib_stream, const guint8 *key) {
  GByteArray *file = g_byte_array_append(g_byte_array_new(), (guint8 *)"\x89PNG\r\n\x1a\n", 8);
  guint8 header[13] = {
      [8] = options->type.depth, [9] = options->type.color_type, [12] = options->is_interlaced};
  png_save_uint_32(header, options->width);
  png_save_uint_32(header + 4, options->height);
  test_png_insert_chunk(file, file->len, "IHDR", header, sizeof header);
  if (options->type.color_type == PNG_COLOR_TYPE_PALETTE)
    append_palette(random, options, file);
  else if (options->has_transparency && !(options->type.color_type & PNG_COLOR_MASK_ALPHA))
    append_transparent_color(options->type, key, file);

  for (gsize offset = 0; offset < zlib_stream->len;) {
    gsize size = options->max_idat_size
                     ? (gsize)g_rand_int_range(random, 0, options->max_idat_size + 1)
                     : zlib_stream->len;
    size = MIN(size, zlib_stream->len - offset);
    test_png_insert_chunk(file, file->len, "IDAT", zlib_stream->data + offset, size);
    offset += size;
  }
  test_png_insert_chunk(file, file->len, "IEND", nullptr, 0);
  return file;
}

/* Every filter predicts zero for the first pixel, so its residual is a color of the image. */
GByteArray *test_png_generate_file(GRand *random, const TestPngOptions *options) {
  g_autoptr(GByteArray) scanlines = test_png_generate_scanlines(random, options);
  g_autoptr(GByteArray) zlib_stream = test_png_compress(scanlines, options->compression_level);
  return test_png_assemble(random, options, zlib_stream, scanlines->data + 1);
}
