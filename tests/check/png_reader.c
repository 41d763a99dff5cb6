#include "png_reader.h"

#include <png.h>
#include <string.h>

typedef struct {
  const guint8 *data;
  gsize size;
} Input;

static void read_input(png_structp png, png_bytep destination, size_t size) {
  Input *input = png_get_io_ptr(png);
  g_assert_cmpuint(size, <=, input->size);
  memcpy(destination, input->data, size);
  input->data += size;
  input->size -= size;
}

static void fail_test(png_structp png, const char *message) {
  g_error("libpng: %s", message);
}

static void read_metadata(png_structp png, png_infop info, TestImage *image) {
  int unit = PNG_RESOLUTION_UNKNOWN;
  png_get_pHYs(png, info, &image->pixels_per_unit[0], &image->pixels_per_unit[1], &unit);
  g_assert_cmpint(unit, ==, PNG_RESOLUTION_UNKNOWN);
  png_unknown_chunkp chunks = nullptr;
  if (png_get_unknown_chunks(png, info, &chunks) > 0) {
    g_assert_cmpuint(chunks->size, ==, sizeof image->code_points);
    memcpy(image->code_points, chunks->data, chunks->size);
  }
}

TestImage test_read_png(const guint8 *file, gsize size) {
  Input input = {file, size};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_test, fail_test);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &input, read_input);
  png_set_user_limits(png, G_MAXINT32, G_MAXINT32);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "cICP", 1);
  png_read_info(png, info);

  TestImage image = {.width = png_get_image_width(png, info),
                     .height = png_get_image_height(png, info),
                     .depth = png_get_bit_depth(png, info),
                     .channels = png_get_channels(png, info)};
  read_metadata(png, info, &image);
  png_colorp colors = nullptr;
  int color_count = 0;
  png_get_PLTE(png, info, &colors, &color_count);
  g_assert_cmpuint(color_count, <=, G_N_ELEMENTS(image.palette));
  for (int i = 0; i < color_count; i++)
    image.palette[image.color_count++] =
        colors[i].red << 16 | colors[i].green << 8 | colors[i].blue;

  gsize row_bytes = png_get_rowbytes(png, info);
  guint8 *rows = g_malloc0(row_bytes * image.height);
  for (gsize y = 0; y < image.height; y++)
    png_read_row(png, rows + y * row_bytes, nullptr);
  image.rows = g_bytes_new_take(rows, row_bytes * image.height);
  png_read_end(png, info);
  png_destroy_read_struct(&png, &info, nullptr);
  g_assert_cmpuint(input.size, ==, 0);
  return image;
}

guint test_get_level(const TestImage *image, gsize x, gsize y, guint channel) {
  const guint8 *rows = g_bytes_get_data(image->rows, nullptr);
  gsize index = (y * image->width + x) * image->channels + channel;
  return image->depth == 8 ? rows[index] : rows[2 * index] << 8 | rows[2 * index + 1];
}

void test_image_clear(TestImage *image) {
  g_clear_pointer(&image->rows, g_bytes_unref);
}
