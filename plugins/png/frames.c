#include "png/frames.h"

#include <dlfcn.h>

#include "core/memory.h"
#include "core/rawvideo.h"

#define PNGENC_FORMATS "{ RGBA, RGB, GRAY8, GRAY16_BE }"
/* Any format fits GpfPixelLayout whose samples each have their own 8 or 16 bits, and whose chroma
 * is subsampled by at most 2. GStreamer's offsets of Y210, Y212 and Y412 are all 0. */
#define OTHER_FORMATS                                                                              \
  "{ BGRA, ARGB, ABGR, GBRA, BGR, RGBx, BGRx, xRGB, xBGR, GBR, RGBP, BGRP, GRAY16_LE, "            \
  "RGBA64_BE, RGBA64_LE, BGRA64_LE, ARGB64, GBR_10LE, GBR_12LE, GBRA_10LE, GBRA_12LE, "            \
  "NV12, NV21, I420, YV12, Y42B, NV16, YUY2, YVYU, UYVY, Y444, NV24, A420, AYUV, VUYA, "           \
  "P010_10LE, P012_LE, P012_BE, P016_LE, P016_BE, I420_10LE, I420_12LE, I422_10LE, I422_12LE, "    \
  "Y444_10LE, Y444_12LE, Y444_16LE, A420_10LE, A422_10LE, A444_10LE, AYUV64 }"
#define IN_CUDA_MEMORY(formats)                                                                    \
  GST_VIDEO_CAPS_MAKE_WITH_FEATURES(GST_GPF_CAPS_FEATURE_CUDA, formats)

/* Upstream orders the formats within a structure as it likes, so pngenc's have a structure of their
 * own, ahead of the others. CUDA memory comes first, or cudaupload would pass host memory on. */
GstCaps *gst_gpf_get_frame_caps(void) {
  static const char *const structures[] = {
      IN_CUDA_MEMORY(PNGENC_FORMATS),
      IN_CUDA_MEMORY(OTHER_FORMATS),
      GST_VIDEO_CAPS_MAKE(PNGENC_FORMATS),
      GST_VIDEO_CAPS_MAKE(OTHER_FORMATS),
  };
  GstCaps *caps = gst_caps_new_empty();
  for (gsize i = 0; i < G_N_ELEMENTS(structures); i++)
    gst_caps_append(caps, gst_caps_from_string(structures[i]));
  return caps;
}

static gboolean move_format_to_front(GstCapsFeatures *features, GstStructure *structure,
                                     gpointer data) {
  g_autoptr(GstStructure) original = gst_structure_copy(structure);
  gst_structure_remove_all_fields(structure);
  gst_structure_set_value(structure, "format", gst_structure_get_value(original, "format"));
  for (int i = 0; i < gst_structure_n_fields(original); i++) {
    const char *name = gst_structure_nth_field_name(original, i);
    gst_structure_set_value(structure, name, gst_structure_get_value(original, name));
  }
  return TRUE;
}

/* videoconvert selects the format that is closest to its input. In GStreamer 1.22.0 it misreads a
 * `format` field that follows `width` or `height`, and then takes the first, which is RGBA. */
GstCaps *gst_gpf_query_frame_caps(GstVideoEncoder *encoder, GstCaps *filter) {
  GstCaps *caps = gst_caps_make_writable(gst_video_encoder_proxy_getcaps(encoder, nullptr, filter));
  gst_caps_map_in_place(caps, move_format_to_front, nullptr);
  return caps;
}

/* libgstcuda would pull in GL and X11, so the little that is needed of it is declared here. */
#define CUDA_LIBRARY "libgstcuda-1.0.so.0"
#define CUDA_MEMORY_TYPE "gst.cuda.memory"
#define MAP_CUDA (GST_MAP_FLAG_LAST << 1)

typedef struct {
  GstMemory memory;
  GObject *context;
} CudaMemory;

/* From GStreamer 1.24 the producer's work may still be pending. Before, it never is, and this
 * function does not exist. The library is loaded already, since it made the memory. */
static void wait_for_producer(GstMemory *memory) {
  static void (*sync)(GstMemory *);
  static gsize once;
  if (g_once_init_enter(&once)) {
    void *library = dlopen(CUDA_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    sync = library ? dlsym(library, "gst_cuda_memory_sync") : nullptr;
    g_once_init_leave(&once, 1);
  }
  if (sync)
    sync(memory);
}

GpfBytes *gst_gpf_map_cuda_memory(GstBuffer *buffer, GstMapFlags access, GError **error) {
  GstMemory *memory = gst_buffer_peek_memory(buffer, 0);
  GstMapInfo map;
  if (!gst_memory_map(memory, &map, access | MAP_CUDA)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_GPU, "A buffer cannot be mapped on its GPU.");
    return nullptr;
  }
  wait_for_producer(memory);
  guint device_id = 0;
  g_object_get(((CudaMemory *)memory)->context, "cuda-device-id", &device_id, nullptr);
  /* The device pointer is valid while the buffer is referenced. */
  GpfBytes *bytes = gpf_bytes_wrap_device(map.data, map.size, device_id, gst_gpf_release_buffer,
                                          gst_buffer_ref(buffer));
  gst_memory_unmap(memory, &map);
  return bytes;
}

gboolean gst_gpf_buffer_is_in_cuda_memory(GstBuffer *buffer) {
  return gst_buffer_n_memory(buffer) == 1 &&
         gst_memory_is_type(gst_buffer_peek_memory(buffer, 0), CUDA_MEMORY_TYPE);
}

static constexpr int MAX_SD_HEIGHT = 576;

static GpfPixelLayout get_pixel_layout(const GstVideoFormatInfo *format) {
  GpfPixelLayout layout = {.component_count = format->n_components,
                           .depth = format->depth[0],
                           .is_big_endian = !GST_VIDEO_FORMAT_INFO_IS_LE(format),
                           .is_yuv = GST_VIDEO_FORMAT_INFO_IS_YUV(format),
                           .chroma_subsampling = {format->w_sub[1], format->h_sub[1]}};
  for (guint i = 0; i < format->n_components; i++) {
    /* GStreamer gives the offset of V in P010, P012 and P016 as 1, in samples and not in bytes. */
    guint offset = layout.depth > 8 ? GST_ROUND_UP_2(format->poffset[i]) : format->poffset[i];
    layout.components[i] =
        (GpfComponentLayout){format->plane[i], offset, format->pixel_stride[i], format->shift[i]};
  }
  return layout;
}

/* If the matrix of a YUV format is unknown, GstVideoInfo replaces the whole colorimetry with a
 * default, although the other fields are independent of it. */
static GstVideoColorimetry get_colorimetry(const GstCaps *caps, const GstVideoInfo *info) {
  const char *text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
  GstVideoColorimetry colorimetry = {};
  if (text && !gst_video_colorimetry_from_string(&colorimetry, text))
    colorimetry = (GstVideoColorimetry){};
  colorimetry.matrix = info->colorimetry.matrix;
  return colorimetry;
}

/* Without cICP a viewer assumes sRGB, which is how browsers show other video too. */
static void set_code_points(GpfFrame *frame, GstVideoColorimetry colorimetry) {
  GstVideoColorPrimaries primaries = colorimetry.primaries;
  GstVideoTransferFunction transfer = colorimetry.transfer;
  bool is_hdr =
      transfer == GST_VIDEO_TRANSFER_SMPTE2084 || transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67;
  bool is_wide_gamut = primaries == GST_VIDEO_COLOR_PRIMARIES_BT2020 ||
                       primaries == GST_VIDEO_COLOR_PRIMARIES_SMPTEST428 ||
                       primaries == GST_VIDEO_COLOR_PRIMARIES_SMPTERP431 ||
                       primaries == GST_VIDEO_COLOR_PRIMARIES_SMPTEEG432;
  if (!is_hdr && !is_wide_gamut)
    return;
  frame->color_primaries = gst_video_color_primaries_to_iso(
      primaries == GST_VIDEO_COLOR_PRIMARIES_UNKNOWN ? GST_VIDEO_COLOR_PRIMARIES_BT2020
                                                     : primaries);
  frame->transfer_function = gst_video_transfer_function_to_iso(
      transfer == GST_VIDEO_TRANSFER_UNKNOWN ? GST_VIDEO_TRANSFER_BT709 : transfer);
}

gboolean gst_gpf_frame_from_caps(GpfFrame *frame, GstVideoInfo *info, const GstCaps *caps) {
  if (!gst_video_info_from_caps(info, caps))
    return FALSE;
  GstVideoColorimetry colorimetry = get_colorimetry(caps, info);
  /* GstVideoInfo has this default only for caps without a colorimetry. */
  if (info->chroma_site == GST_VIDEO_CHROMA_SITE_UNKNOWN && info->height > MAX_SD_HEIGHT)
    info->chroma_site = GST_VIDEO_CHROMA_SITE_H_COSITED;
  *frame = (GpfFrame){.layout = get_pixel_layout(info->finfo),
                      .width = info->width,
                      .height = info->height,
                      .pixel_aspect_ratio = {info->par_n, info->par_d},
                      .full_range = colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255,
                      .is_chroma_cosited = {info->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED,
                                            info->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED}};
  if (!gst_video_color_matrix_get_Kr_Kb(colorimetry.matrix, &frame->kr, &frame->kb))
    gst_video_color_matrix_get_Kr_Kb(GST_VIDEO_COLOR_MATRIX_BT601, &frame->kr, &frame->kb);
  set_code_points(frame, colorimetry);
  return TRUE;
}

static bool is_interlaced(const GstVideoInfo *info, GstBuffer *buffer, const GstVideoMeta *meta) {
  if (info->interlace_mode != GST_VIDEO_INTERLACE_MODE_MIXED)
    return info->interlace_mode == GST_VIDEO_INTERLACE_MODE_INTERLEAVED;
  return GST_BUFFER_FLAG_IS_SET(buffer, GST_VIDEO_BUFFER_FLAG_INTERLACED) ||
         (meta && meta->flags & GST_VIDEO_FRAME_FLAG_INTERLACED);
}

gboolean gst_gpf_frame_set_buffer(GpfFrame *frame, const GstVideoInfo *info, GstBuffer *buffer,
                                  gboolean keep_on_gpu, GError **error) {
  GpfBytes *bytes = keep_on_gpu && gst_gpf_buffer_is_in_cuda_memory(buffer)
                        ? gst_gpf_map_cuda_memory(buffer, GST_MAP_READ, error)
                        : gst_gpf_buffer_to_bytes(buffer, error);
  if (!bytes)
    return FALSE;

  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  frame->is_interlaced = is_interlaced(info, buffer, meta);
  for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++)
    frame->planes[i] = (GpfPlane){bytes, meta ? meta->offset[i] : info->offset[i],
                                  meta ? meta->stride[i] : info->stride[i]};
  return TRUE;
}
