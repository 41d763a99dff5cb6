/* Palette images drawn in strips, decoded by libpng. */
#include "gpf/png.h"
#include "png_reader.h"
#include "runtime/driver.h"
#include "support.h"

typedef struct {
  GpfPaletteImages palette_images;
  gsize row_bytes;
  guint8 *rows;
  guint strip_count;
  guint failing_strip; /* counted from 1 */
} Fixture;

static gboolean draw_strip(gpointer data, GpfExecutor *executor, const GpfPngStrip *strip,
                           GError **error) {
  Fixture *fixture = data;
  if (++fixture->strip_count == fixture->failing_strip) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_GPU, "The draw callback failed.");
    return FALSE;
  }
  gsize size = strip->row_count * strip->stride;
  g_autofree guint8 *padded = memset(g_malloc(size), fixture->strip_count, size);
  for (gsize i = 0; i < strip->row_count; i++)
    memcpy(padded + i * strip->stride, fixture->rows + (strip->first_row + i) * fixture->row_bytes,
           fixture->row_bytes);
  if (gpf_executor_get_backend(executor) == GPF_BACKEND_CPU)
    return memcpy(strip->rows, padded, size) != nullptr;
  g_autoptr(GpfBytes) uploaded = test_upload(executor, padded, size);
  return gpf_driver_copy(uploaded->device_id, gpf_executor_get_stream(executor), strip->rows,
                         uploaded->data, size, error) &&
         gpf_executor_wait(executor, error);
}

/* Each row is the previous one with up to `max_changes` bytes changed. */
static Fixture create_fixture(guint width, guint height, guint count, guint depth,
                              guint max_changes) {
  Fixture fixture = {{width,
                      height,
                      count,
                      depth,
                      1 << depth,
                      {0x010203, 0xfffefd, 0xff0000, 0x80},
                      draw_strip,
                      nullptr},
                     .row_bytes = (width * depth + 7) / 8};
  g_autoptr(GRand) random = g_rand_new_with_seed(width);
  fixture.rows = g_malloc0(fixture.row_bytes * height * count);
  for (gsize y = 0; y < (gsize)height * count; y++) {
    guint8 *row = fixture.rows + y * fixture.row_bytes;
    if (y > 0)
      memcpy(row, row - fixture.row_bytes, fixture.row_bytes);
    for (int i = g_rand_int_range(random, 0, max_changes + 1); i > 0; i--)
      row[g_rand_int_range(random, 0, fixture.row_bytes)] = g_rand_int(random);
    row[fixture.row_bytes - 1] &= 0xff << (-(width * depth) % 8);
  }
  return fixture;
}

static void clear_fixture(Fixture *fixture) {
  g_free(fixture->rows);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

static GBytes *encode_and_check(GpfExecutor *executor, Fixture *fixture, guint level) {
  GpfPaletteImages *palette_images = &fixture->palette_images;
  palette_images->data = fixture;
  g_autofree gsize *ends = g_new(gsize, palette_images->count);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) output =
      gpf_png_encode_palette_images(executor, palette_images, level, ends, &error);
  g_assert_no_error(error);
  g_assert_cmpint(output->memory_type == GPF_MEMORY_DEVICE, ==,
                  test_get_backend() == GPF_BACKEND_CUDA);
  g_assert_cmpuint(output->size, ==, ends[palette_images->count - 1]);

  GBytes *files = test_download(output);
  gsize image_bytes = fixture->row_bytes * palette_images->height;
  for (gsize i = 0, start = 0; i < palette_images->count; start = ends[i++]) {
    g_auto(TestImage) image =
        test_read_png((const guint8 *)g_bytes_get_data(files, nullptr) + start, ends[i] - start);
    g_assert_cmpuint(image.width, ==, palette_images->width);
    g_assert_cmpuint(image.depth, ==, palette_images->depth);
    g_assert_cmpmem(image.palette, 4 * image.color_count, palette_images->palette,
                    4 * palette_images->color_count);
    g_autoptr(GBytes) expected = g_bytes_new_static(fixture->rows + i * image_bytes, image_bytes);
    test_assert_equal(image.rows, expected);
  }
  return files;
}

static void test_images_of_any_shape_and_count(void) {
  static const guint shapes[][3] = {{1, 1, 1},     {1, 1, 40},     {65, 65, 70},   {7, 9000, 2},
                                    {601, 803, 3}, {300001, 3, 1}, {1100003, 1, 1}};
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (guint i = 0; i < 3 * G_N_ELEMENTS(shapes); i++) {
    const guint *shape = shapes[i / 3];
    g_auto(Fixture) fixture =
        create_fixture(shape[0], shape[1], shape[2], 1 << i % 3, shape[0] / 8 + 1);
    g_bytes_unref(encode_and_check(executor, &fixture, i % (GPF_PNG_MAX_LEVEL + 1)));
  }
}

static void test_a_callback_error_is_propagated(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_auto(Fixture) fixture = create_fixture(9, 9, 2, 1, 1);
  fixture.palette_images.data = &fixture;
  fixture.failing_strip = 1;
  gsize ends[2];
  g_autoptr(GError) error = nullptr;
  g_assert_null(gpf_png_encode_palette_images(executor, &fixture.palette_images, 6, ends, &error));
  g_assert_cmpstr(error->message, ==, "The draw callback failed.");
}

static void test_an_oversized_dimension_is_rejected(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  GpfPaletteImages palette_images = {
      GPF_PNG_MAX_DIMENSION + 1, 1, 1, 1, 2, {0}, draw_strip, nullptr};
  gsize end = 0;
  g_autoptr(GError) error = nullptr;
  g_assert_null(gpf_png_encode_palette_images(executor, &palette_images, 6, &end, &error));
  g_assert_error(error, GPF_ERROR, GPF_ERROR_LIMIT);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/palette/shapes-and-counts", test_images_of_any_shape_and_count);
  test_add("/palette/failure", test_a_callback_error_is_propagated);
  test_add("/palette/limit", test_an_oversized_dimension_is_rejected);
  return g_test_run();
}
