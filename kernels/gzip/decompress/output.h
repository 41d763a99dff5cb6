/* Verifies and emits the output of one flush of the inflater. */
#pragma once

#include "gpf/codec.h"
#include "gzip/decompress/handoff.h"

/* The end of a file. */
typedef struct {
  gsize output_offset;
  guint member_count; /* of the flush's member ends, those up to here */
} GpfGzipSegmentEnd;

typedef struct {
  GPtrArray *buffers;   /* GpfBytes, from the inflater */
  GArray *member_ends;  /* GpfGzipMemberEnd */
  GArray *segment_ends; /* GpfGzipSegmentEnd */
  GArray *crc_ranges;   /* GpfGzipCrcRange: the buffers, split at the member ends */
  gsize size;           /* to emit */
} GpfGzipOutput;

void gpf_gzip_output_init(GpfGzipOutput *output);
void gpf_gzip_output_clear(GpfGzipOutput *output);

/* Flushes the inflater, and computes the CRC of each range. */
gboolean gpf_gzip_output_collect(GpfGzipOutput *output, GpfExecutor *executor,
                                 GpfInflater *inflater, GError **error);

/* Verifies the members, and updates `crc`, that of the current member so far. On a mismatch, drops
 * all that follows that member. */
gboolean gpf_gzip_output_verify(GpfGzipOutput *output, guint32 *crc, GError **error);

/* Emits the output, and empties `output` for the next flush. */
gboolean gpf_gzip_output_emit(GpfGzipOutput *output, GpfBatch *batch, GError **error);
