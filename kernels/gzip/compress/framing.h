/* Lays out the headers, chunks and trailers of a batch's output. */
#pragma once

#include "gpf/gzip_compress.h"
#include "gzip/compress/backend.h"

/* The member that is open between two batches. */
typedef struct {
  guint32 crc;
  guint32 size; /* modulo 2^32 */
} GpfGzipMemberState;

typedef struct {
  GpfGzipFormat format;
  guint level;
  GArray *chunk_offsets; /* guint32 */
  GArray *fields;        /* GpfGzipField */
  GArray *stream_ends;   /* gsize */
  GpfGzipLayout layout;
} GpfGzipFraming;

GpfGzipFraming gpf_gzip_framing_create(GpfGzipFormat format, guint level);
void gpf_gzip_framing_clear(GpfGzipFraming *framing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GpfGzipFraming, gpf_gzip_framing_clear)

/* Sets the arrays and the layout. A chunk without history starts a member, and a final one ends it.
 * In BGZF, only an empty member ends a stream. */
void gpf_gzip_framing_compute_layout(GpfGzipFraming *framing, const GpfGzipChunks *chunks,
                                     GpfGzipMemberState *member);
