/* The batch limits of both codecs. */
#pragma once

#include "gpf/codec.h"

/* A few cores convert pageable memory as fast as they could copy it to pinned memory, so the GPU is
 * faster only for input that is already in device memory. */
#define GPF_BASE64_BREAK_EVEN_COST G_MAXUINT64

GpfBatchLimits gpf_base64_get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                           GpfBackend backend);
