/* Runs the inflater and the gzip decompressor with zlib as the oracle. For tests and fuzzers. Each
 * function aborts unless the output is that of zlib, also before an error, and it succeeds exactly
 * when zlib does. */
#pragma once

#include "deflate/inflate/inflater.h"

typedef struct {
  GpfInflateStatus status;
  gint64 offset;     /* of the end or the error */
  gsize chunk_count; /* that were decoded speculatively and used */
} InflateResult;

/* Inflates a raw stream in ranges of `range_bytes`, alternately on the two executors. The status
 * and the offset must also be those of the serial decoder. */
InflateResult inflate_check_against_zlib(GpfExecutor *const executors[2], const guint8 *input,
                                         gsize size, gsize range_bytes,
                                         const GpfInflaterOptions *options);

/* Decompresses a gzip file in batches of `batch_bytes`, on the context's GPU if it has one. Returns
 * the error message, or nullptr. */
char *gzip_check_against_zlib(GpfContext *context, const guint8 *input, gsize size,
                              gsize batch_bytes);

/* zlib's output for a raw stream, up to its end or its first error. */
GBytes *inflate_with_zlib(const guint8 *input, gsize size, gboolean *is_valid, gsize *end_offset);
