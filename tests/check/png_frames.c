/* Frames of every format and size through the PNG encoder, decoded by libpng. */
#include <math.h>

#include "gpf/png.h"
#include "png_images.h"
#include "png_reader.h"
#include "runtime/isa.h"
#include "support.h"

/* The signature, IHDR, one IDAT, IEND, and the zlib header and trailer. */
#define CONTAINER_BYTES (8 + 25 + 12 + 12 + 6)

/* Packed formats. Each digit is the index, in PNG's pixel, of the byte at that offset in memory. */
static const char *const byte_orders[] = {"012", "210", "0123", "2103",   "012x",     "210x",
                                          "0",   "01",  "10",   "012345", "01234567", "10325476"};

static const GpfPixelLayout yuv_layouts[] = {
    {3, 8, false, true, {1, 1}, {{0, 0, 1, 0}, {1, 0, 2, 0}, {1, 1, 2, 0}}}, /* NV12 */
    {4, 8, false, true, {1, 1}, {{0, 0, 1, 0}, {1, 0, 1, 0}, {2, 0, 1, 0}, {3, 0, 1, 0}}}, /* A420
                                                                                            */
    {3, 8, false, true, {1, 0}, {{0, 0, 2, 0}, {0, 1, 4, 0}, {0, 3, 4, 0}}},  /* YUY2 */
    {3, 10, false, true, {1, 1}, {{0, 0, 2, 6}, {1, 0, 4, 6}, {1, 2, 4, 6}}}, /* P010 */
    {3, 12, true, true, {0, 0}, {{0, 0, 2, 0}, {1, 0, 2, 0}, {2, 0, 2, 0}}},  /* Y444_12BE */
};

static constexpr guint LAYOUT_COUNT = G_N_ELEMENTS(byte_orders) + G_N_ELEMENTS(yuv_layouts);

static GpfPixelLayout parse_byte_order(const char *order) {
  gsize pixel_bytes = strcspn(order, "x");
  gsize sample_bytes = pixel_bytes == 2 || pixel_bytes >= 6 ? 2 : 1;
  GpfPixelLayout layout = {pixel_bytes / sample_bytes, 8 * sample_bytes,
                           .is_big_endian = *order == '0'};
  for (gsize i = 0; order[i] != 0 && order[i] != 'x'; i++)
    if (i % sample_bytes == 0)
      layout.components[(order[i] - '0') / sample_bytes] =
          (GpfComponentLayout){.offset = i, .step = strlen(order)};
  return layout;
}

static GpfPixelLayout get_layout(guint index) {
  return index < G_N_ELEMENTS(byte_orders) ? parse_byte_order(byte_orders[index])
                                           : yuv_layouts[index - G_N_ELEMENTS(byte_orders)];
}

typedef struct {
  const char *byte_order;
  guint width, height;
} PackedFormat;

/* The last pixel is at the end of the allocation, so that an overread is detected. */
static GpfPlane create_random_plane(GRand *random, gsize row_bytes, gsize rows) {
  GpfPlane plane = {.offset = g_rand_int_range(random, 0, 20),
                    .stride = row_bytes + g_rand_int_range(random, 0, 3) * 7};
  gsize size = 0;
  gpointer data = g_bytes_unref_to_data(
      test_generate_bytes(random, plane.offset + (rows - 1) * plane.stride + row_bytes), &size);
  plane.bytes = gpf_bytes_wrap(data, size, g_free, data);
  return plane;
}

static guint8 *get_plane_row(const GpfPlane *plane, gsize y) {
  return plane->bytes->data + plane->offset + y * plane->stride;
}

static GBytes *encode_frame(GpfExecutor *executor, const GpfFrame *frame, guint level) {
  g_autoptr(GError) error = nullptr;
  gsize end = 0;
  g_autoptr(GpfBytes) file = gpf_png_encode_frames(executor, frame, 1, level, &end, &error);
  g_assert_no_error(error);
  return test_download(file);
}

static TestImage decode_file(GBytes *file) {
  return test_read_png(g_bytes_get_data(file, nullptr), g_bytes_get_size(file));
}

static GBytes *check_round_trip(GpfExecutor *executor, GRand *random, PackedFormat format,
                                TestPattern pattern, guint level) {
  const char *layout = format.byte_order;
  GpfFrame frame = {parse_byte_order(layout), .width = format.width, .height = format.height};
  gsize step = strlen(layout);
  gsize pixel_bytes = strcspn(layout, "x");
  guint8 *pixels = test_generate_image(pattern, frame.width, frame.height, pixel_bytes);
  g_autoptr(GBytes) expected = g_bytes_new_take(pixels, pixel_bytes * frame.width * frame.height);

  frame.planes[0] = create_random_plane(random, frame.width * step, frame.height);
  for (gsize y = 0; y < frame.height; y++)
    for (gsize x = 0; x < frame.width; x++, pixels += pixel_bytes)
      for (gsize i = 0; i < pixel_bytes; i++)
        get_plane_row(frame.planes, y)[x * step + i] = pixels[layout[i] - '0'];
  GBytes *file = encode_frame(executor, &frame, level);
  gpf_bytes_unref(frame.planes[0].bytes);

  g_auto(TestImage) image = decode_file(file);
  g_assert_cmpuint(image.width, ==, frame.width);
  g_assert_cmpuint(image.depth, ==, frame.layout.depth);
  test_assert_equal(image.rows, expected);
  return file;
}

static gsize get_encoded_size(TestPattern pattern, guint width, guint height, guint level) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GBytes) file =
      check_round_trip(executor, random, (PackedFormat){"012", width, height}, pattern, level);
  return g_bytes_get_size(file);
}

static void test_random_formats_sizes_and_levels(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint iteration = 0; iteration < 330; iteration++) {
    PackedFormat frame = {.byte_order = byte_orders[iteration % G_N_ELEMENTS(byte_orders)],
                          .width = exp(g_rand_double_range(random, 0, 6.5)),
                          .height = exp(g_rand_double_range(random, 0, 5.5))};
    g_bytes_unref(check_round_trip(executor, random, frame,
                                   g_rand_int_range(random, 0, TEST_PATTERN_COUNT),
                                   g_rand_int_range(random, 0, GPF_PNG_MAX_LEVEL + 1)));
  }
}

/* A grayscale scanline has width + 1 bytes. These sizes end at, and just after, a tile, a stored
 * block and a deflate block, or have scanlines of the window size and one byte more. */
static void test_sizes_at_the_encoders_boundaries(void) {
  static const guint sizes[][2] = {{1, 1},     {4127, 1},   {4128, 1},  {4127, 15}, {61920, 1},
                                   {4127, 64}, {264192, 1}, {32767, 3}, {32768, 3}, {1, 140000}};
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
    PackedFormat frame = {"0", .width = sizes[i][0], .height = sizes[i][1]};
    g_bytes_unref(check_round_trip(executor, random, frame, TEST_NOISE, GPF_PNG_DEFAULT_LEVEL));
    g_bytes_unref(check_round_trip(executor, random, frame, TEST_FLAT, GPF_PNG_DEFAULT_LEVEL));
  }
}

static void test_a_frame_of_several_strips(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  PackedFormat frame = {"10325476", .width = 70001, .height = 61};
  g_bytes_unref(check_round_trip(executor, random, frame, TEST_FLAT, 1));
}

static void test_maximum_dimensions(void) {
  if (test_skip_unless_large())
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  PackedFormat wide = {"10325476", .width = GPF_PNG_MAX_DIMENSION, .height = 2};
  PackedFormat tall = {"012", .width = 1, .height = GPF_PNG_MAX_DIMENSION};
  g_bytes_unref(check_round_trip(executor, random, wide, TEST_PHOTO, 1));
  g_bytes_unref(check_round_trip(executor, random, tall, TEST_MIXTURE, 1));
}

static void test_noise_expansion_is_bounded(void) {
  gsize scanline_bytes = 300 * (3 * 500 + 1);
  g_assert_cmpuint(get_encoded_size(TEST_NOISE, 500, 300, GPF_PNG_DEFAULT_LEVEL), <=,
                   scanline_bytes + scanline_bytes / 2000 + CONTAINER_BYTES);
}

static void test_compression_ratio_of_each_pattern(void) {
  gsize raw_size = 3 * 600 * 300;
  g_assert_cmpuint(get_encoded_size(TEST_PHOTO, 600, 300, 0), >, raw_size);
  g_assert_cmpuint(get_encoded_size(TEST_PHOTO, 600, 300, GPF_PNG_DEFAULT_LEVEL), <,
                   raw_size * 0.45);
  g_assert_cmpuint(get_encoded_size(TEST_TEXT, 600, 300, GPF_PNG_DEFAULT_LEVEL), <,
                   raw_size * 0.07);
  g_assert_cmpuint(get_encoded_size(TEST_FLAT, 600, 300, GPF_PNG_DEFAULT_LEVEL), <,
                   raw_size * 0.004);
}

static void test_a_high_level_is_no_larger_for_a_photo(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "only the CPU back end compares two compressors"))
    return;
  g_assert_cmpuint(get_encoded_size(TEST_PHOTO, 600, 300, GPF_PNG_MAX_LEVEL), <=,
                   get_encoded_size(TEST_PHOTO, 600, 300, GPF_PNG_DEFAULT_LEVEL));
}

/* The two frames differ in padding, offset and the stale contents of the memory pools. */
static void test_the_same_pixels_give_the_same_bytes(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  PackedFormat frame = {"012", .width = 433, .height = 290};
  g_autoptr(GBytes) first =
      check_round_trip(executor, random, frame, TEST_MIXTURE, GPF_PNG_DEFAULT_LEVEL);
  frame.byte_order = "210x";
  g_bytes_unref(check_round_trip(executor, random, frame, TEST_NOISE, GPF_PNG_DEFAULT_LEVEL));
  g_autoptr(GBytes) second =
      check_round_trip(executor, random, frame, TEST_MIXTURE, GPF_PNG_DEFAULT_LEVEL);
  test_assert_equal(second, first);
}

/* A plane of `step` bytes per pixel, with the offset and stride of `layout`. */
static GpfPlane generate_plane(GpfPlane layout, TestPattern pattern, guint step, guint rows) {
  g_assert(step > 0);
  guint8 *pixels = test_generate_image(pattern, layout.stride / step, rows + 1, step);
  layout.bytes = gpf_bytes_wrap(pixels, layout.offset + layout.stride * rows, g_free, pixels);
  return layout;
}

static void test_a_file_does_not_depend_on_its_batch(void) {
  enum { MAX_FRAME_COUNT = 5 };
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(8);
  for (guint iteration = 0; iteration < 3 * LAYOUT_COUNT; iteration++) {
    gboolean has_bands = iteration < 3;
    GpfFrame frames[MAX_FRAME_COUNT] = {
        {.layout = get_layout(iteration % LAYOUT_COUNT),
         .orientation = iteration % GPF_ORIENTATION_COUNT,
         .width = has_bands ? 500 : g_rand_int_range(random, 1, 90),
         .height = has_bands ? 190 : g_rand_int_range(random, 1, 60),
         .kr = 0.299,
         .kb = 0.114}};
    guint step = frames->layout.components[0].step;
    guint frame_count = 2 + g_rand_int(random) % (MAX_FRAME_COUNT - 1);
    guint level = has_bands ? GPF_PNG_DEFAULT_LEVEL : iteration % (GPF_PNG_MAX_LEVEL + 1);
    GpfPlane layout = {.offset = iteration % 2 * step,
                       .stride = (frames->width + 1 + iteration % 3) * step};
    for (guint i = 0; i < frame_count; i++) {
      frames[i] = frames[0];
      for (guint plane = 0; plane < GPF_MAX_PLANES; plane++)
        frames[i].planes[plane] = generate_plane(
            layout, (iteration + i + plane) % TEST_PATTERN_COUNT, step, frames->height);
      g_assert_true(gpf_png_frames_have_same_layout(&frames[i], &frames[0]));
    }

    gsize ends[MAX_FRAME_COUNT];
    g_autoptr(GpfBytes) output =
        gpf_png_encode_frames(executor, frames, frame_count, level, ends, nullptr);
    g_autoptr(GBytes) files = test_download(output);
    g_assert_cmpuint(ends[frame_count - 1], ==, output->size);
    for (gsize i = 0, start = 0; i < frame_count; start = ends[i++]) {
      g_autoptr(GBytes) batched = g_bytes_new_from_bytes(files, start, ends[i] - start);
      g_autoptr(GBytes) unbatched = encode_frame(executor, &frames[i], level);
      test_assert_equal(batched, unbatched);
      for (guint plane = 0; plane < GPF_MAX_PLANES; plane++)
        gpf_bytes_unref(frames[i].planes[plane].bytes);
    }
  }
}

static void test_every_instruction_set_gives_the_same_bytes(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "about the CPU back end"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  gpf_set_max_isa(GPF_ISA_AVX512);
  const GpfIsa max_isa = gpf_get_isa();
  for (guint i = 0; i < LAYOUT_COUNT * TEST_PATTERN_COUNT; i++) {
    GpfFrame frame = {get_layout(i % LAYOUT_COUNT),
                      301 + i,
                      220,
                      .orientation = i % GPF_ORIENTATION_COUNT,
                      .kr = 0.2627,
                      .kb = 0.0593};
    guint step = frame.layout.components[0].step;
    GpfPlane plane = generate_plane((GpfPlane){.stride = (gsize)(frame.width + 1) * step},
                                    i / LAYOUT_COUNT, step, frame.height);
    for (guint j = 0; j < GPF_MAX_PLANES; j++)
      frame.planes[j] = plane;
    gpf_set_max_isa(GPF_ISA_PORTABLE);
    g_autoptr(GBytes) expected = encode_frame(executor, &frame, 1);
    for (GpfIsa isa = GPF_ISA_AVX2; isa <= max_isa; isa++) {
      gpf_set_max_isa(isa);
      g_autoptr(GBytes) actual = encode_frame(executor, &frame, 1);
      test_assert_equal(actual, expected);
    }
    gpf_bytes_unref(plane.bytes);
  }
  gpf_set_max_isa(max_isa);
}

/* On the CPU, a band of more than 1 MiB restarts its hash table, and one row can exceed the window.
 */
static void test_wide_photos(void) {
  static const PackedFormat formats[] = {
      {"012", 8000, 50}, {"0123", 9001, 33}, {"012345", 200003, 2}};
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(7);
  for (guint i = 0; i < G_N_ELEMENTS(formats); i++)
    g_bytes_unref(
        check_round_trip(executor, random, formats[i], TEST_PHOTO, GPF_PNG_DEFAULT_LEVEL));
}

static void test_an_undersized_plane_is_rejected(void) {
  static const guint8 memory[48];
  static const gssize offsets_and_strides[][2] = {{1, 12}, {0, 13}, {0, 11}, {36, -12}, {100, 12}};
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(memory, sizeof memory, nullptr, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS(offsets_and_strides); i++) {
    GpfFrame frame = {.layout = parse_byte_order("012"),
                      .width = 4,
                      .height = 4,
                      .planes = {{bytes, offsets_and_strides[i][0], offsets_and_strides[i][1]}}};
    g_autoptr(GError) error = nullptr;
    gsize end = 0;
    g_assert_null(gpf_png_encode_frames(executor, &frame, 1, 1, &end, &error));
    g_assert_error(error, GPF_ERROR, GPF_ERROR_CORRUPT);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/frames/random", test_random_formats_sizes_and_levels);
  test_add("/frames/boundaries", test_sizes_at_the_encoders_boundaries);
  test_add("/frames/several-strips", test_a_frame_of_several_strips);
  test_add("/frames/maximum-dimensions", test_maximum_dimensions);
  test_add("/frames/noise", test_noise_expansion_is_bounded);
  test_add("/frames/compression-ratio", test_compression_ratio_of_each_pattern);
  test_add("/frames/high-level", test_a_high_level_is_no_larger_for_a_photo);
  test_add("/frames/repeatable", test_the_same_pixels_give_the_same_bytes);
  test_add("/frames/batch", test_a_file_does_not_depend_on_its_batch);
  test_add("/frames/instruction-sets", test_every_instruction_set_gives_the_same_bytes);
  test_add("/frames/wide-photos", test_wide_photos);
  test_add("/frames/short-plane", test_an_undersized_plane_is_rejected);
  return g_test_run();
}
