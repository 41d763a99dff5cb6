/* Each input format of gpupngenc, against the matrix in exact integer arithmetic and in double. */
#include <math.h>

#include "png_video.h"

static const GstVideoColorMatrix matrices[] = {
    GST_VIDEO_COLOR_MATRIX_BT2020, GST_VIDEO_COLOR_MATRIX_BT709, GST_VIDEO_COLOR_MATRIX_BT601,
    GST_VIDEO_COLOR_MATRIX_FCC, GST_VIDEO_COLOR_MATRIX_SMPTE240M};

/* `numerator / denominator` is the exact value of a channel, and `approximation` the value in
 * double. An exact tie must round up; any other value must be the double, rounded. */
static void assert_level(int actual, gint64 numerator, gint64 denominator, double approximation) {
  int expected = (int)(CLAMP(approximation, 0, 255) + 0.5);
  if (fabs(approximation - actual) > 0.49) {
    gint64 biased = 2 * CLAMP(numerator, 0, 255 * denominator) + denominator;
    if (biased % (2 * denominator) == 0)
      expected = (int)(biased / (2 * denominator));
  }
  g_assert_cmpint(actual, ==, expected);
}

static void assert_pixel(TestConversion conversion, int y, int u, int v, const guint8 *rgb) {
  constexpr gint64 UNIT = TEST_LUMA_UNIT;
  TestLumaWeights weights = test_get_luma_weights(conversion.matrix);
  gint64 kr = weights.kr, kb = weights.kb, kg = UNIT - kr - kb;
  gint64 luma_span = conversion.full_range ? 255 : 219;
  gint64 chroma_span = conversion.full_range ? 255 : 224;
  y -= conversion.full_range ? 0 : 16;
  u -= 128;
  v -= 128;

  gint64 denominator = luma_span * chroma_span * UNIT;
  gint64 exact_luma = 255 * chroma_span * UNIT * y;
  gint64 exact_red = exact_luma + 255 * luma_span * 2 * (UNIT - kr) * v;
  gint64 exact_blue = exact_luma + 255 * luma_span * 2 * (UNIT - kb) * u;
  gint64 exact_green = UNIT * exact_luma - kr * exact_red - kb * exact_blue;

  double luma = 255.0 * y / (double)luma_span;
  double red = luma + 510.0 * v * (double)(UNIT - kr) / (double)(chroma_span * UNIT);
  double blue = luma + 510.0 * u * (double)(UNIT - kb) / (double)(chroma_span * UNIT);
  double green = (UNIT * luma - (double)kr * red - (double)kb * blue) / (double)kg;

  assert_level(rgb[0], exact_red, denominator, red);
  assert_level(rgb[1], exact_green, denominator * kg, green);
  assert_level(rgb[2], exact_blue, denominator, blue);
}

/* Pulls one file, which must be `input` converted by `conversion`. */
static void expect_conversion(GstHarness *harness, GstVideoInfo *info, GstBuffer *input,
                              TestConversion conversion) {
  g_auto(TestImage) image = test_pull_image(harness);
  test_assert_conversion(&image, info, input, conversion);
}

static GstHarness *create_harness(void) {
  return test_harness_new("gpupngenc compression-level=0",
                          "video/x-raw,framerate=25/1,format=I420,width=2,height=2",
                          GST_FORMAT_TIME);
}

static char *format_conversion(TestConversion conversion) {
  g_autofree char *site = gst_video_chroma_site_to_string(conversion.chroma_site);
  return g_strdup_printf(
      ",colorimetry=%d:%d:0:0,chroma-site=%s,interlace-mode=%s",
      conversion.full_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235,
      conversion.matrix, site, conversion.is_interlaced ? "interleaved" : "progressive");
}

/* Pixel i of the frame has the three bytes of i as its Y, U and V. */
static void test_every_yuv_triple_is_rounded_once(void) {
  constexpr gsize PIXEL_COUNT = 1 << 24;
  guint8 *planes = g_malloc(3 * PIXEL_COUNT);
  for (gsize i = 0; i < 3 * PIXEL_COUNT; i++)
    planes[i] = i >> 8 * (i / PIXEL_COUNT);
  g_autoptr(GstBuffer) input = gst_buffer_new_wrapped(planes, 3 * PIXEL_COUNT);
  g_autoptr(GstHarness) harness = create_harness();
  for (guint i = 0; i < (test_is_large() ? 2 * G_N_ELEMENTS(matrices) : 2); i++) {
    TestConversion conversion = {matrices[i / 2], i % 2, .chroma_site = GST_VIDEO_CHROMA_SITE_JPEG};
    g_autofree char *fields = format_conversion(conversion);
    test_set_video_caps(harness, "Y444", 4096, 4096, fields);
    test_push_frame(harness, input);
    g_auto(TestImage) image = test_pull_image(harness);
    g_assert_cmpuint(g_bytes_get_size(image.rows), ==, 3 * PIXEL_COUNT);
    const guint8 *rgb = g_bytes_get_data(image.rows, nullptr);
    for (int pixel = 0; pixel < (int)PIXEL_COUNT; pixel++, rgb += 3)
      assert_pixel(conversion, pixel & 255, pixel >> 8 & 255, pixel >> 16, rgb);
  }
}

/* The first frames have each chroma site; the last has several spans and bands on the CPU. */
static void check_format(GstHarness *harness, GRand *random, const char *format) {
  static const GstVideoChromaSite sites[] = {
      GST_VIDEO_CHROMA_SITE_JPEG, GST_VIDEO_CHROMA_SITE_MPEG2, GST_VIDEO_CHROMA_SITE_COSITED,
      GST_VIDEO_CHROMA_SITE_V_COSITED};
  constexpr guint SMALL_FRAME_COUNT = 2 * G_N_ELEMENTS(sites);
  bool is_yuv =
      GST_VIDEO_FORMAT_INFO_IS_YUV(gst_video_format_get_info(gst_video_format_from_string(format)));
  bool has_large_frame = g_str_has_prefix(format, "P010") || g_str_equal(format, "YUY2");
  for (guint i = 0; i < SMALL_FRAME_COUNT + has_large_frame; i++) {
    TestConversion conversion = {matrices[g_rand_int(random) % G_N_ELEMENTS(matrices)],
                                 g_rand_boolean(random), i % 2, sites[i / 2 % G_N_ELEMENTS(sites)]};
    g_autofree char *fields = is_yuv ? format_conversion(conversion) : g_strdup("");
    int width = i < SMALL_FRAME_COUNT ? g_rand_int_range(random, 1, i < 2 ? 5 : 150) : 2051;
    int height = i < SMALL_FRAME_COUNT ? g_rand_int_range(random, 1, 12) : 51;
    GstVideoInfo info = test_set_video_caps(harness, format, width, height, fields);
    g_autoptr(GstBuffer) input = test_create_random_frame(random, &info);
    test_push_frame(harness, input);
    expect_conversion(harness, &info, input, conversion);
  }
}

static void test_every_format_of_the_template_is_converted(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GstHarness) harness = create_harness();
  g_autoptr(GstCaps) caps = gst_pad_get_pad_template_caps(harness->element->sinkpads->data);
  guint format_count = 0;
  for (guint i = 0; i < gst_caps_get_size(caps); i++) {
    if (!gst_caps_features_contains(gst_caps_get_features(caps, i),
                                    GST_CAPS_FEATURE_MEMORY_SYSTEM_MEMORY))
      continue;
    const GValue *formats = gst_structure_get_value(gst_caps_get_structure(caps, i), "format");
    for (guint j = 0; j < gst_value_list_get_size(formats); j++, format_count++)
      check_format(harness, random, g_value_get_string(gst_value_list_get_value(formats, j)));
  }
  g_assert_cmpuint(format_count, >=, 50);
}

/* One stream, in which consecutive caps can give an equal GstVideoInfo. */
static void test_range_and_matrix_default_independently(void) {
  static const struct {
    const char *fields;
    int height;
    TestConversion expected;
  } cases[] = {
      {"", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601}},
      {",colorimetry=1:0:0:0", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601, .full_range = true}},
      {",colorimetry=2:0:0:0", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601}},
      {",colorimetry=1:1:0:0", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601, .full_range = true}},
      {"", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601}},
      {",colorimetry=0:3:0:0", 576, {.matrix = GST_VIDEO_COLOR_MATRIX_BT709}},
      {",colorimetry=1:0:5:1", 577, {.matrix = GST_VIDEO_COLOR_MATRIX_BT709, .full_range = true}},
      {"", 577, {.matrix = GST_VIDEO_COLOR_MATRIX_BT709}},
      {"", 2160, {.matrix = GST_VIDEO_COLOR_MATRIX_BT709}},
      {",colorimetry=bt601", 2160, {.matrix = GST_VIDEO_COLOR_MATRIX_BT601}},
  };
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GstHarness) harness = create_harness();
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    GstVideoInfo info = test_set_video_caps(harness, "NV12", 5, cases[i].height, cases[i].fields);
    g_autoptr(GstBuffer) input = test_create_random_frame(random, &info);
    test_push_frame(harness, input);
    TestConversion expected = cases[i].expected;
    expected.chroma_site =
        cases[i].height > 576 ? GST_VIDEO_CHROMA_SITE_MPEG2 : GST_VIDEO_CHROMA_SITE_JPEG;
    expect_conversion(harness, &info, input, expected);
  }
}

/* Frames are queued together, so that flagged and unflagged ones could share a batch. */
static void check_interlace_mode(GstHarness *harness, GRand *random, const char *format, int height,
                                 const char *mode) {
  enum { UNFLAGGED, BUFFER_FLAG, META_FLAG, FLAG_KIND_COUNT, FRAME_COUNT = 2 * FLAG_KIND_COUNT };
  g_autofree char *fields = g_strdup_printf(",interlace-mode=%s", mode);
  GstVideoInfo info =
      test_set_video_caps(harness, format, g_rand_int_range(random, 1, 20), height, fields);
  GstBuffer *inputs[FRAME_COUNT];
  for (int i = 0; i < FRAME_COUNT; i++) {
    inputs[i] = test_create_random_frame(random, &info);
    if (i % FLAG_KIND_COUNT == BUFFER_FLAG)
      GST_BUFFER_FLAG_SET(inputs[i], GST_VIDEO_BUFFER_FLAG_INTERLACED);
    if (i % FLAG_KIND_COUNT == META_FLAG)
      gst_buffer_add_video_meta_full(inputs[i], GST_VIDEO_FRAME_FLAG_INTERLACED,
                                     GST_VIDEO_INFO_FORMAT(&info), info.width, info.height,
                                     GST_VIDEO_INFO_N_PLANES(&info), info.offset, info.stride);
    test_push_frame(harness, inputs[i]);
  }
  for (int i = 0; i < FRAME_COUNT; i++) {
    bool is_interlaced = g_str_equal(mode, "interleaved") ||
                         (g_str_equal(mode, "mixed") && i % FLAG_KIND_COUNT != UNFLAGGED);
    expect_conversion(
        harness, &info, inputs[i],
        (TestConversion){.matrix = GST_VIDEO_COLOR_MATRIX_BT601, .is_interlaced = is_interlaced});
    gst_buffer_unref(inputs[i]);
  }
}

static void test_chroma_comes_from_the_field_of_the_row(void) {
  static const char *const modes[] = {"progressive", "interleaved", "mixed"};
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GstHarness) harness = create_harness();
  for (int height = 1; height <= 12; height++) {
    for (guint i = 0; i < G_N_ELEMENTS(modes); i++) {
      check_interlace_mode(harness, random, "I420", height, modes[i]);
      check_interlace_mode(harness, random, "NV12", height, modes[i]);
    }
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/yuv/exhaustive", test_every_yuv_triple_is_rounded_once);
  test_add("/yuv/formats", test_every_format_of_the_template_is_converted);
  test_add("/yuv/colorimetry", test_range_and_matrix_default_independently);
  test_add("/yuv/interlaced", test_chroma_comes_from_the_field_of_the_row);
  return g_test_run();
}
