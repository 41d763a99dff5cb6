/* Pixel aspect ratio, colorimetry and orientation in gpupngenc. */
#include "png_video.h"

static GstHarness *create_harness(const char *element) {
  return test_harness_new(element, "video/x-raw,framerate=25/1,format=RGB,width=2,height=2",
                          GST_FORMAT_TIME);
}

static TestImage encode_frame(GstHarness *harness, const GstVideoInfo *info) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GstBuffer) frame = test_create_random_frame(random, info);
  test_push_frame(harness, frame);
  return test_pull_image(harness);
}

static void push_orientation(GstHarness *harness, const char *orientation, GstTagScope scope) {
  GstTagList *tags = gst_tag_list_new(GST_TAG_IMAGE_ORIENTATION, orientation, nullptr);
  gst_tag_list_set_scope(tags, scope);
  g_assert_true(gst_harness_push_event(harness, gst_event_new_tag(tags)));
}

static void assert_output_caps(GstHarness *harness, const char *expected_text) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_caps_from_string(expected_text);
  g_assert_true(gst_caps_is_subset(caps, expected));
}

static void assert_output_orientation(GstHarness *harness, const char *expected) {
  g_autoptr(GstEvent) event = gst_pad_get_sticky_event(harness->sinkpad, GST_EVENT_TAG, 0);
  GstTagList *tags = nullptr;
  gst_event_parse_tag(event, &tags);
  g_autofree char *actual = nullptr;
  gst_tag_list_get_string(tags, GST_TAG_IMAGE_ORIENTATION, &actual);
  g_assert_cmpstr(actual, ==, expected);
}

static void test_only_nonsquare_pixels_give_phys(void) {
  static const struct {
    const char *fields;
    guint32 pixels_per_unit[2];
  } cases[] = {{"", {0, 0}},
               {",pixel-aspect-ratio=64/45", {45, 64}},
               {",pixel-aspect-ratio=1/1", {0, 0}},
               {",pixel-aspect-ratio=1/2147483647", {2147483647, 1}}};
  g_autoptr(GstHarness) harness = create_harness("gpupngenc");
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    GstVideoInfo info = test_set_video_caps(harness, "I420", 6, 4, cases[i].fields);
    g_auto(TestImage) image = encode_frame(harness, &info);
    g_assert_cmpuint(image.pixels_per_unit[0], ==, cases[i].pixels_per_unit[0]);
    g_assert_cmpuint(image.pixels_per_unit[1], ==, cases[i].pixels_per_unit[1]);
  }
}

static void test_only_hdr_and_wide_gamut_give_cicp(void) {
  static const struct {
    const char *format, *fields;
    guint8 code_points[4];
  } cases[] = {{"P010_10LE", "", {}},
               {"NV12", ",colorimetry=bt709", {}},
               {"NV12", ",colorimetry=bt601", {}},
               {"RGB", ",colorimetry=sRGB", {}},
               {"P010_10LE", ",colorimetry=bt2100-pq", {9, 16, 0, 1}},
               {"I420_10LE", ",colorimetry=bt2100-hlg", {9, 18, 0, 1}},
               {"I420_10LE", ",colorimetry=bt2020-10", {9, 14, 0, 1}},
               {"RGBA64_LE", ",colorimetry=1:1:14:7", {9, 16, 0, 1}},
               {"RGB", ",colorimetry=1:1:7:11", {12, 13, 0, 1}},
               /* An unknown matrix, unknown primaries and an unknown transfer function. */
               {"P010_10LE", ",colorimetry=2:0:15:7", {9, 18, 0, 1}},
               {"P010_10LE", ",colorimetry=2:6:14:0", {9, 16, 0, 1}},
               {"P010_10LE", ",colorimetry=2:6:0:7", {9, 1, 0, 1}}};
  g_autoptr(GstHarness) harness = create_harness("gpupngenc");
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    GstVideoInfo info = test_set_video_caps(harness, cases[i].format, 6, 4, cases[i].fields);
    g_auto(TestImage) image = encode_frame(harness, &info);
    g_assert_cmpmem(image.code_points, 4, cases[i].code_points, 4);
  }
}

/* The tag's definition: an optional horizontal flip, and then clockwise turns. */
static void assert_orientation(const TestImage *actual, const TestImage *original, bool is_flipped,
                               guint turn_count) {
  g_assert_cmpuint(actual->width, ==, turn_count % 2 ? original->height : original->width);
  g_assert_cmpuint(actual->height, ==, turn_count % 2 ? original->width : original->height);
  for (guint source_y = 0; source_y < original->height; source_y++) {
    for (guint source_x = 0; source_x < original->width; source_x++) {
      guint x = is_flipped ? original->width - 1 - source_x : source_x, y = source_y;
      for (guint turn = 0; turn < turn_count; turn++) {
        guint turned_x = (turn % 2 ? original->width : original->height) - 1 - y;
        y = x;
        x = turned_x;
      }
      for (guint i = 0; i < original->channels; i++)
        g_assert_cmpuint(test_get_level(actual, x, y, i), ==,
                         test_get_level(original, source_x, source_y, i));
    }
  }
}

/* The large sizes have several bands and spans on the CPU, in both directions. */
static void test_each_orientation_permutes_the_pixels(void) {
  static const struct {
    const char *format;
    int width, height;
  } cases[] = {{"RGB", 7, 5},  {"GRAY8", 1, 9},     {"GRAY16_LE", 9, 2},     {"A420", 11, 7},
               {"UYVY", 5, 3}, {"RGBA64_BE", 3, 4}, {"P010_10LE", 1031, 51}, {"I420", 99, 1027}};
  g_autoptr(GstHarness) harness = create_harness("gpupngenc auto-orient=true compression-level=0");
  for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
    GstVideoInfo info =
        test_set_video_caps(harness, cases[i].format, cases[i].width, cases[i].height, "");
    push_orientation(harness, "rotate-0", GST_TAG_SCOPE_STREAM);
    g_auto(TestImage) original = encode_frame(harness, &info);
    for (guint orientation = 1; orientation < 8; orientation++) {
      g_autofree char *tag =
          g_strdup_printf("%srotate-%u", orientation >= 4 ? "flip-" : "", orientation % 4 * 90);
      push_orientation(harness, tag, GST_TAG_SCOPE_STREAM);
      g_auto(TestImage) image = encode_frame(harness, &info);
      assert_orientation(&image, &original, orientation >= 4, orientation % 4);
    }
  }
}

static void test_a_quarter_turn_changes_the_caps_and_the_tag(void) {
  g_autoptr(GstHarness) harness = create_harness("gpupngenc auto-orient=true");
  GstVideoInfo info = test_set_video_caps(harness, "NV12", 6, 4, ",pixel-aspect-ratio=4/3");
  push_orientation(harness, "rotate-90", GST_TAG_SCOPE_STREAM);
  g_auto(TestImage) image = encode_frame(harness, &info);
  assert_output_caps(harness, "image/png,width=4,height=6,pixel-aspect-ratio=3/4");
  assert_output_orientation(harness, "rotate-0");
  g_assert_cmpuint(image.pixels_per_unit[0], ==, 4);
  g_assert_cmpuint(image.pixels_per_unit[1], ==, 3);
}

static void test_the_tag_is_only_forwarded_by_default(void) {
  g_autoptr(GstHarness) harness = create_harness("gpupngenc");
  GstVideoInfo info = test_set_video_caps(harness, "NV12", 6, 4, "");
  push_orientation(harness, "rotate-90", GST_TAG_SCOPE_STREAM);
  g_auto(TestImage) image = encode_frame(harness, &info);
  g_assert_cmpuint(image.width, ==, 6);
  assert_output_orientation(harness, "rotate-90");
}

static void assert_output_width(GstHarness *harness, const GstVideoInfo *info, guint width) {
  g_auto(TestImage) image = encode_frame(harness, info);
  g_assert_cmpuint(image.width, ==, width);
  g_autofree char *caps = g_strdup_printf("image/png,width=%u", width);
  assert_output_caps(harness, caps);
}

static void test_a_stream_tag_overrides_a_global_tag_until_the_next_stream(void) {
  g_autoptr(GstHarness) harness = create_harness("gpupngenc auto-orient=true");
  GstVideoInfo info = test_set_video_caps(harness, "RGB", 6, 4, "");
  push_orientation(harness, "rotate-270", GST_TAG_SCOPE_GLOBAL);
  assert_output_width(harness, &info, 4);
  push_orientation(harness, "rotate-180", GST_TAG_SCOPE_STREAM);
  push_orientation(harness, "rotate-90", GST_TAG_SCOPE_GLOBAL);
  assert_output_width(harness, &info, 6);
  push_orientation(harness, "rotate-90", GST_TAG_SCOPE_STREAM);
  push_orientation(harness, "rotate-45", GST_TAG_SCOPE_STREAM);
  assert_output_width(harness, &info, 4);
  g_assert_true(gst_harness_push_event(harness, gst_event_new_stream_start("next")));
  assert_output_width(harness, &info, 6);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/metadata/phys", test_only_nonsquare_pixels_give_phys);
  test_add("/metadata/cicp", test_only_hdr_and_wide_gamut_give_cicp);
  test_add("/orientation/pixels", test_each_orientation_permutes_the_pixels);
  test_add("/orientation/caps", test_a_quarter_turn_changes_the_caps_and_the_tag);
  test_add("/orientation/default", test_the_tag_is_only_forwarded_by_default);
  test_add("/orientation/scope", test_a_stream_tag_overrides_a_global_tag_until_the_next_stream);
  return g_test_run();
}
