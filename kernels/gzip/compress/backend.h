/* Back-end interface of the compressor: encode the chunks of a batch, and then write them at the
 * offsets that the framing assigns. */
#pragma once

#include "deflate/chunk.h"
#include "gpf/codec.h"
#include "gzip/format.h"

G_BEGIN_DECLS

/* The chunks of a batch, in the executor's memory. Each array has `chunk_count` elements. */
typedef struct {
  const GpfDeflateChunk *chunks;
  guint chunk_count; /* at least 1 */
  guint32 *compressed_sizes;
  guint32 *crcs;
} GpfGzipChunks;

/* A member's header or trailer. */
typedef struct GpfGzipField {
  guint32 offset;
  guint8 size;
  guint8 bytes[GPF_BGZF_HEADER_BYTES];
} GpfGzipField;

/* The chunks and the fields together cover all `size` bytes of a batch's output. */
typedef struct {
  const guint32 *chunk_offsets;
  const GpfGzipField *fields;
  guint field_count;
  gsize size;
} GpfGzipLayout;

/* Returns the layout, which stays valid until the back end returns, or NULL with `error` set. */
typedef const GpfGzipLayout *(*GpfGzipComputeLayout)(gpointer data, GError **error);

typedef struct {
  /* Sets the chunks' sizes and CRCs, calls `compute_layout` with `data`, and returns the output. */
  GpfBytes *(*compress_chunks)(GpfExecutor *executor, const GpfGzipChunks *chunks, guint level,
                               GpfGzipComputeLayout compute_layout, gpointer data, GError **error);
  GpfBatchLimits (*get_batch_limits)(const GpfContext *context);
} GpfGzipCompressBackend;

extern const GpfGzipCompressBackend gpf_gzip_compress_cpu;
extern const GpfGzipCompressBackend gpf_gzip_compress_cuda;

G_END_DECLS
