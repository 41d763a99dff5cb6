/* The gzip compression codec. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

#define GPF_GZIP_MIN_LEVEL 1
#define GPF_GZIP_DEFAULT_LEVEL 6
#define GPF_GZIP_MAX_LEVEL 9

/**
 * GpfGzipFormat:
 * @GPF_GZIP_FORMAT_GZIP: one member for each stream. Its header has 10 bytes, with no flags and a
 *   modification time of 0, so a caller can replace it.
 * @GPF_GZIP_FORMAT_BGZF: the blocked gzip format of the SAM specification: one member for every
 *   65,280 bytes, and an end-of-file marker after each stream
 */
typedef enum { GPF_GZIP_FORMAT_GZIP, GPF_GZIP_FORMAT_BGZF } GpfGzipFormat;

/**
 * gpf_gzip_compressor_new:
 * @level: from %GPF_GZIP_MIN_LEVEL, the fastest, to %GPF_GZIP_MAX_LEVEL, the smallest
 * @format: the output format
 *
 * Creates a codec that compresses each input stream to a standard gzip file. The output depends
 * only on the stream, @level and @format, and is the same on both back ends. Does not start CUDA.
 * Thread-safe.
 *
 * Returns: (transfer full): the codec, for use by one #GpfCodecSession, which takes ownership
 */
GpfCodec *gpf_gzip_compressor_new(guint level, GpfGzipFormat format);

G_END_DECLS
