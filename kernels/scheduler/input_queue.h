/* Input that waits for an executor, and its division into batches. The caller does the locking. */
#pragma once

#include "gpf/codec.h"

/* A range of `block`, which holds a reference to it. One that only ends a stream has no block. */
typedef struct {
  GpfBytes *block;
  gsize offset;
  gsize size;
  gboolean ends_stream;
  gpointer descriptor; /* of a frame; else NULL */
} GpfInputSlice;

typedef struct {
  GArray *slices;
  gsize size;
  guint stream_end_count;
  guint64 stream_index; /* of the first queued stream, in the session */
  guint64 position;     /* of the first queued byte in its stream */
} GpfInputQueue;

/* An empty array of GpfInputSlice that owns their references. */
GArray *gpf_input_slices_new(void);

/* Takes over the slice's reference. */
void gpf_input_queue_append(GpfInputQueue *queue, GpfInputSlice slice);

/* Moves the next batch to `slices`, and appends a GpfStreamSegment for each stream to `segments`.
 */
void gpf_input_queue_take(GpfInputQueue *queue, const GpfCodec *codec, const GpfBatchLimits *limits,
                          GArray *slices, GArray *segments);

/* Reverses gpf_input_queue_take() for the latest batch, which starts at `position` in its stream.
 */
void gpf_input_queue_put_back(GpfInputQueue *queue, const GArray *slices, guint64 position);
