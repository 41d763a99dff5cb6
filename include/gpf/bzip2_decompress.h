/* The bzip2 decompression codec. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

/**
 * gpf_bzip2_decompressor_new:
 *
 * Creates a codec that decompresses any number of concatenated .bz2 streams. It verifies each
 * block's CRC before it emits the block, and each stream's combined CRC. Does not start CUDA.
 * Thread-safe.
 *
 * Returns: (transfer full): the codec, for use by one #GpfCodecSession, which takes ownership
 */
GpfCodec *gpf_bzip2_decompressor_new(void);

/**
 * gpf_bzip2_estimate_cpu_cost:
 * @input: (transfer none): any range of .bz2 data, in host or pinned memory
 *
 * Estimates the cost of decompressing @input on the CPU: its size, plus a cost for each block. The
 * block costs are extrapolated from the first 1 MiB. Thread-safe.
 *
 * Returns: the cost, in the unit of #GpfCodec.break_even_cost; at least the size of @input
 */
guint64 gpf_bzip2_estimate_cpu_cost(const GpfBytes *input);

G_END_DECLS
