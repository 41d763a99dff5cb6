/* GStreamer's raw video in the terms of the kernels. */
#pragma once

#include <gst/video/video.h>

#include "gpf/png.h"

/* `format` has to be one that GpfPixelFormat names. */
GpfPixelFormat gst_gpf_get_pixel_format(GstVideoFormat format);

/* The frame in `buffer` at the default strides and offsets of `info`, with the padding zeroed. It
 * is copied only if it has padding or another layout. */
GpfBytes *gst_gpf_raw_video_to_bytes(GstBuffer *buffer, GstVideoInfo *info, GpfContext *context,
                                     GError **error);
