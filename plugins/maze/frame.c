#include "maze/frame.h"

static void narrow_samples(guint8 *samples, gsize sample_count) {
  for (gsize i = 0; i < sample_count; i++)
    samples[i] = samples[2 * i + (G_BYTE_ORDER == G_LITTLE_ENDIAN)];
}

static inline guint8 clamp_sample(gint16 value) {
  return CLAMP(value, 0, 255);
}

/* The matrix of JPEG, in multiples of 1/64, for any colorimetry: the parser needs only rough hues,
 * and adapts to the range of the luma. */
static void convert_ayuv_to_argb(guint8 *pixels, gsize pixel_count) {
  for (gsize x = 0; x < pixel_count; x++) {
    gint16 luma = pixels[4 * x + 1];
    gint16 blue_difference = pixels[4 * x + 2] - 128;
    gint16 red_difference = pixels[4 * x + 3] - 128;
    pixels[4 * x + 1] = clamp_sample(luma + ((gint16)(90 * red_difference) >> 6));
    pixels[4 * x + 2] =
        clamp_sample(luma - ((gint16)(22 * blue_difference + 46 * red_difference) >> 6));
    pixels[4 * x + 3] = clamp_sample(luma + ((gint16)(113 * blue_difference) >> 6));
  }
}

static void read_row(gpointer data, guint y, guint8 *argb) {
  GstVideoFrame *frame = data;
  const GstVideoInfo *info = &frame->info;
  info->finfo->unpack_func(info->finfo, GST_VIDEO_PACK_FLAG_NONE, argb, frame->data, info->stride,
                           0, y, info->width);
  const GstVideoFormatInfo *unpacked = gst_video_format_get_info(info->finfo->unpack_format);
  if (unpacked->bits > 8)
    narrow_samples(argb, 4 * (gsize)info->width);
  if (!GST_VIDEO_FORMAT_INFO_IS_RGB(unpacked))
    convert_ayuv_to_argb(argb, info->width);
}

gboolean gst_gpf_maze_parse_frame(GpfContext *context, const GstVideoInfo *info, GstBuffer *buffer,
                                  const GpfMazeParseOptions *options, GpfMazeFile *maze,
                                  GError **error) {
  GstVideoFrame frame;
  if (!gst_video_frame_map(&frame, info, buffer, GST_MAP_READ)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "A buffer of %zu bytes does not hold a frame of %dx%d pixels.",
                gst_buffer_get_size(buffer), info->width, info->height);
    return FALSE;
  }
  gboolean is_parsed = gpf_maze_parse_image(context, (GpfMazeSize){info->width, info->height},
                                            read_row, &frame, options, maze, error);
  gst_video_frame_unmap(&frame);
  return is_parsed;
}
