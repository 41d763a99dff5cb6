#include "base64/batch_limits.h"

/* Batch sizes are multiples of 3, so that the encoder carries no bytes between full batches. */

/* Input and output together fit a core's L2 cache. */
#define CPU_BATCH_BYTES (768 * GPF_KIB)
/* One core converts this many bytes in about the time that waking a thread takes. */
#define CPU_INLINE_BYTES (256 * GPF_KIB)

/* Large enough to overlap the launches with the copies, and small enough to pin quickly. */
#define GPU_BATCH_BYTES (6 * GPF_MIB)
/* One batch uploads, one downloads, and two more keep the copy engines busy. */
#define GPU_BATCHES_IN_FLIGHT 4
/* Input, scratch and the maximum output: four bytes per input byte, with `line_length` 1. */
#define GPU_BYTES_PER_INPUT_BYTE 6

/* With this many frames per batch, a launch is cheap relative to handling the frames' buffers. */
#define MAX_SEGMENTS 4096

GpfBatchLimits gpf_base64_get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                           GpfBackend backend) {
  if (backend == GPF_BACKEND_CPU)
    return (GpfBatchLimits){
        .max_in_flight = MIN(gpf_context_get_thread_count(context), GPF_MAX_BATCHES_IN_FLIGHT),
        .max_bytes = CPU_BATCH_BYTES,
        .max_segments = MAX_SEGMENTS,
        .max_inline_bytes = CPU_INLINE_BYTES};

  gsize max_bytes_in_budget =
      gpf_context_get_device_budget(context) / GPU_BATCHES_IN_FLIGHT / GPU_BYTES_PER_INPUT_BYTE;
  return (GpfBatchLimits){.max_in_flight = GPU_BATCHES_IN_FLIGHT,
                          .max_bytes = MIN(GPU_BATCH_BYTES, max_bytes_in_budget / 3 * 3),
                          .max_segments = MAX_SEGMENTS};
}
