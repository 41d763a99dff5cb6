/* The bzip2 compression codec. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

#define GPF_BZIP2_MIN_BLOCK_SIZE 1
#define GPF_BZIP2_MAX_BLOCK_SIZE 9

/**
 * gpf_bzip2_compressor_new:
 * @block_size: the block size in units of 100 kB, from %GPF_BZIP2_MIN_BLOCK_SIZE to
 *   %GPF_BZIP2_MAX_BLOCK_SIZE, as bzip2's options -1 to -9
 *
 * Creates a codec that compresses each input stream to one standard .bz2 stream. The output
 * depends only on the input and @block_size, and is the same on both back ends. Does not start
 * CUDA. Thread-safe.
 *
 * Returns: (transfer full): the codec, for use by one #GpfCodecSession, which takes ownership
 */
GpfCodec *gpf_bzip2_compressor_new(guint block_size);

G_END_DECLS
