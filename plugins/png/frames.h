/* Video buffers, in host memory or in memory:CUDAMemory, as frames for the PNG encoder. */
#pragma once

#include <gst/video/video.h>

#include "gpf/png.h"

G_BEGIN_DECLS

#define GST_GPF_CAPS_FEATURE_CUDA "memory:CUDAMemory"

/* The raw video that can be read. */
GstCaps *gst_gpf_get_frame_caps(void);

/* The `getcaps` function of an encoder whose template has those caps. */
GstCaps *gst_gpf_query_frame_caps(GstVideoEncoder *encoder, GstCaps *filter);

/* Whether `buffer` is one memory of GStreamer's CUDA allocator. */
gboolean gst_gpf_buffer_is_in_cuda_memory(GstBuffer *buffer);

/* Returns the device memory of such a buffer, to which the result holds a reference. `access` is
 * GST_MAP_READ or GST_MAP_WRITE. */
GpfBytes *gst_gpf_map_cuda_memory(GstBuffer *buffer, GstMapFlags access, GError **error);

/* Sets `info`, and all of `frame` that fixed `caps` determine. */
gboolean gst_gpf_frame_from_caps(GpfFrame *frame, GstVideoInfo *info, const GstCaps *caps);

/* Makes `frame` refer to `buffer` without copying it. CUDA memory is left on its GPU if
 * `keep_on_gpu`. All planes share one reference to their bytes, which the caller releases. */
gboolean gst_gpf_frame_set_buffer(GpfFrame *frame, const GstVideoInfo *info, GstBuffer *buffer,
                                  gboolean keep_on_gpu, GError **error);

G_END_DECLS
