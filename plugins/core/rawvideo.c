#include "core/rawvideo.h"

#include <string.h>

#include "core/memory.h"

static const GstVideoFormat video_formats[GPF_PIXEL_FORMAT_COUNT] = {
    [GPF_PIXELS_RGB] = GST_VIDEO_FORMAT_RGB,
    [GPF_PIXELS_RGBA] = GST_VIDEO_FORMAT_RGBA,
    [GPF_PIXELS_BGRX] = GST_VIDEO_FORMAT_BGRx,
    [GPF_PIXELS_GRAY8] = GST_VIDEO_FORMAT_GRAY8,
};

GpfPixelFormat gst_gpf_get_pixel_format(GstVideoFormat format) {
  GpfPixelFormat pixel_format = 0;
  while (video_formats[pixel_format] != format)
    pixel_format++;
  return pixel_format;
}

typedef struct {
  gsize row_bytes;
  gsize rows;
} Plane;

/* Formats whose planes are not simply rows of whole pixels. Nothing in them counts as padding. */
static gboolean is_irregular(const GstVideoInfo *info) {
  return (info->finfo->flags & (GST_VIDEO_FORMAT_FLAG_COMPLEX | GST_VIDEO_FORMAT_FLAG_TILED |
                                GST_VIDEO_FORMAT_FLAG_PALETTE)) != 0 ||
         GST_VIDEO_INFO_COMP_PSTRIDE(info, 0) == 0;
}

/* The widest component counts: at an odd width, YUY2's last chroma lies past its last luma. */
static Plane measure_plane(const GstVideoInfo *info, guint index) {
  Plane plane = {0, 0};
  for (guint c = 0; c < GST_VIDEO_INFO_N_COMPONENTS(info); c++) {
    if (GST_VIDEO_INFO_COMP_PLANE(info, c) != index)
      continue;
    gsize bytes = (gsize)GST_VIDEO_INFO_COMP_WIDTH(info, c) * GST_VIDEO_INFO_COMP_PSTRIDE(info, c);
    plane.row_bytes = MIN(MAX(plane.row_bytes, bytes), (gsize)info->stride[index]);
    plane.rows = GST_VIDEO_INFO_COMP_HEIGHT(info, c);
  }
  return plane;
}

static gboolean has_padding(const GstVideoInfo *info) {
  gsize pixels = 0;
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++)
    pixels += measure_plane(info, i).row_bytes * measure_plane(info, i).rows;
  return pixels != info->size && !is_irregular(info);
}

static gboolean has_default_layout(const GstVideoMeta *meta, const GstVideoInfo *info) {
  for (guint i = 0; meta && i < GST_VIDEO_INFO_N_PLANES(info); i++)
    if (meta->stride[i] != info->stride[i] || meta->offset[i] != info->offset[i])
      return FALSE;
  return TRUE;
}

static void copy_frame(GstVideoFrame *from, GstVideoInfo *info, guint8 *to) {
  memset(to, 0, info->size);
  if (is_irregular(info)) {
    GstVideoFrame frame = {.info = *info};
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++)
      frame.data[i] = to + info->offset[i];
    gst_video_frame_copy(&frame, from);
    return;
  }
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
    Plane plane = measure_plane(info, i);
    for (gssize row = 0; row < (gssize)plane.rows; row++)
      memcpy(to + info->offset[i] + row * info->stride[i],
             (guint8 *)from->data[i] + row * from->info.stride[i], plane.row_bytes);
  }
}

GpfBytes *gst_gpf_raw_video_to_bytes(GstBuffer *buffer, GstVideoInfo *info, GpfContext *context,
                                     GError **error) {
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  gsize size = gst_buffer_get_size(buffer);
  /* With no meta, a buffer of another size is not one frame as we know it: keep all its bytes. */
  if ((!meta && size != info->size) ||
      (size == info->size && has_default_layout(meta, info) && !has_padding(info)))
    return gst_gpf_buffer_to_bytes(buffer, error);

  GstVideoFrame frame;
  if (!gst_video_frame_map(&frame, info, buffer, GST_MAP_READ)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "A video frame cannot be mapped: it does not fit its caps and video meta.");
    return nullptr;
  }
  GpfBytes *bytes = gpf_bytes_new(context, GPF_MEMORY_HOST, info->size, error);
  if (bytes)
    copy_frame(&frame, info, bytes->data);
  gst_video_frame_unmap(&frame);
  return bytes;
}
