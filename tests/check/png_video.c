#include "png_video.h"

#include <math.h>

TestLumaWeights test_get_luma_weights(GstVideoColorMatrix matrix) {
  static const TestLumaWeights weights[] = {[GST_VIDEO_COLOR_MATRIX_BT601] = {2990, 1140},
                                            [GST_VIDEO_COLOR_MATRIX_BT709] = {2126, 722},
                                            [GST_VIDEO_COLOR_MATRIX_BT2020] = {2627, 593},
                                            [GST_VIDEO_COLOR_MATRIX_FCC] = {3000, 1100},
                                            [GST_VIDEO_COLOR_MATRIX_SMPTE240M] = {2120, 870}};
  return weights[matrix];
}

GstVideoInfo test_set_video_caps(GstHarness *harness, const char *format, int width, int height,
                                 const char *fields) {
  g_autofree char *text = g_strdup_printf(
      "video/x-raw,framerate=25/1,format=%s,width=%d,height=%d%s", format, width, height, fields);
  GstCaps *caps = gst_caps_from_string(text);
  GstVideoInfo info;
  g_assert_true(gst_video_info_from_caps(&info, caps));
  gst_harness_set_src_caps(harness, caps);
  return info;
}

GstBuffer *test_create_random_frame(GRand *random, const GstVideoInfo *info) {
  guint8 *data = g_malloc(info->size);
  for (gsize i = 0; i < info->size; i++)
    data[i] = g_rand_int(random);
  return gst_buffer_new_wrapped(data, info->size);
}

void test_push_frame(GstHarness *harness, GstBuffer *frame) {
  g_assert_cmpint(gst_harness_push(harness, gst_buffer_ref(frame)), ==, GST_FLOW_OK);
}

TestImage test_pull_image(GstHarness *harness) {
  g_autoptr(GstBuffer) output = gst_harness_pull(harness);
  g_autoptr(GBytes) file = test_extract_bytes(output);
  return test_read_png(g_bytes_get_data(file, nullptr), g_bytes_get_size(file));
}

/* A frame as GStreamer's own functions unpack it: ARGB or AYUV, with replicated chroma. So the
 * oracle does not share the encoder's reading of planes and offsets. */
typedef struct {
  const GstVideoInfo *info;
  guint8 *rows;
  gsize stride;
} UnpackedFrame;

static UnpackedFrame unpack_frame(GstVideoInfo *info, GstBuffer *buffer) {
  UnpackedFrame unpacked = {info, .stride = 4 * sizeof(guint16) * GST_ROUND_UP_8(info->width)};
  unpacked.rows = g_malloc(unpacked.stride * info->height);
  GstVideoFrame frame;
  g_assert_true(gst_video_frame_map(&frame, info, buffer, GST_MAP_READ));
  for (int y = 0; y < info->height; y++)
    info->finfo->unpack_func(info->finfo, GST_VIDEO_PACK_FLAG_TRUNCATE_RANGE,
                             unpacked.rows + y * unpacked.stride, frame.data, frame.info.stride, 0,
                             y, info->width);
  gst_video_frame_unmap(&frame);
  return unpacked;
}

/* Components 0 to 2 are the colors, and 3 is alpha. */
static double get_sample(const UnpackedFrame *frame, int component, int x, int y) {
  const guint8 *row = frame->rows + y * frame->stride;
  guint depth = frame->info->finfo->depth[0];
  int index = 4 * x + (component + 1) % 4;
  return depth == 8 ? row[index] : ((const guint16 *)row)[index] >> (16 - depth);
}

/* The luma positions whose unpacked chroma is interpolated, and the weight of `after`. */
typedef struct {
  int before, after;
  double weight;
} Taps;

/* Searches the samples of the position's field. Sample i is at 2 i, plus a half unless cosited. */
static Taps find_taps(int position, int size, bool is_subsampled, bool is_cosited,
                      int field_count) {
  if (!is_subsampled)
    return (Taps){position, position, 0};
  double offset = is_cosited ? 0 : 0.5;
  int before = -1, after = -1;
  for (int i = position % field_count; 2 * i < size && after < 0; i += field_count)
    *(2 * i + offset <= position ? &before : &after) = 2 * i;
  if (before < 0 || after < 0)
    return (Taps){MAX(MAX(before, after), 0), 0, 0};
  return (Taps){before, after, (position - before - offset) / (after - before)};
}

static double interpolate_chroma(const UnpackedFrame *frame, int component, Taps x, Taps y) {
  return (1 - y.weight) * ((1 - x.weight) * get_sample(frame, component, x.before, y.before) +
                           x.weight * get_sample(frame, component, x.after, y.before)) +
         y.weight * ((1 - x.weight) * get_sample(frame, component, x.before, y.after) +
                     x.weight * get_sample(frame, component, x.after, y.after));
}

/* The equations of ITU-T H.273, section 8.3. */
static void convert_yuv(const UnpackedFrame *frame, TestConversion conversion, int x, int y,
                        double *rgb) {
  const GstVideoInfo *info = frame->info;
  Taps columns = find_taps(x, info->width, info->finfo->w_sub[1],
                           conversion.chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED, 1);
  Taps rows = find_taps(y, info->height, info->finfo->h_sub[1],
                        conversion.chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED,
                        conversion.is_interlaced ? 2 : 1);
  double unit = 1 << (info->finfo->depth[0] - 8), max_sample = 256 * unit - 1;
  double luma = get_sample(frame, 0, x, y);
  luma = conversion.full_range ? luma / max_sample : (luma / unit - 16) / 219;
  double chroma_span = conversion.full_range ? max_sample : 224 * unit;
  double u = (interpolate_chroma(frame, 1, columns, rows) - 128 * unit) / chroma_span;
  double v = (interpolate_chroma(frame, 2, columns, rows) - 128 * unit) / chroma_span;
  TestLumaWeights weights = test_get_luma_weights(conversion.matrix);
  double kr = (double)weights.kr / TEST_LUMA_UNIT, kb = (double)weights.kb / TEST_LUMA_UNIT;
  rgb[0] = luma + 2 * (1 - kr) * v;
  rgb[2] = luma + 2 * (1 - kb) * u;
  rgb[1] = (luma - kr * rgb[0] - kb * rgb[2]) / (1 - kr - kb);
}

static void assert_pixel(const TestImage *image, const UnpackedFrame *frame,
                         TestConversion conversion, int x, int y) {
  const GstVideoFormatInfo *format = frame->info->finfo;
  double values[4];
  for (int i = 0; i < 4; i++)
    values[i] = get_sample(frame, i, x, y) / ((1 << format->depth[0]) - 1);
  if (GST_VIDEO_FORMAT_INFO_IS_YUV(format))
    convert_yuv(frame, conversion, x, y, values);
  /* The documented distance from a tie within which a level may round up. */
  double tolerance = 0.5 + ldexp(1, (int)format->depth[0] - 37);
  for (guint i = 0; i < image->channels; i++) {
    double expected = CLAMP(values[i], 0, 1) * ((1 << image->depth) - 1);
    guint actual = test_get_level(image, x, y, i);
    if (fabs(actual - expected) > tolerance)
      g_error("%s %ux%u: channel %u at %d,%d is %u; expected %f", format->name, image->width,
              image->height, i, x, y, actual, expected);
  }
}

void test_assert_conversion(const TestImage *image, GstVideoInfo *info, GstBuffer *frame,
                            TestConversion conversion) {
  g_assert_cmpuint(image->width, ==, info->width);
  g_assert_cmpuint(image->height, ==, info->height);
  g_assert_cmpuint(image->depth, ==, info->finfo->depth[0] > 8 ? 16 : 8);
  g_assert_cmpuint(image->channels, ==, info->finfo->n_components);
  UnpackedFrame unpacked = unpack_frame(info, frame);
  for (int y = 0; y < info->height; y++)
    for (int x = 0; x < info->width; x++)
      assert_pixel(image, &unpacked, conversion, x, y);
  g_free(unpacked.rows);
}
