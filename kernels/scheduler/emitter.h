/* Passes a codec's output to the sink: downloads it if the sink requires host memory, splits it at
 * the ends of streams, and joins frames. */
#pragma once

#include "gpf/session.h"

typedef struct {
  guint64 size;
  guint stream_end_count;
} GpfOutputCount;

/* All but `sink` is accessed inside GPF_SECTION_EMIT. */
typedef struct {
  GpfSink sink;
  GPtrArray *frame_parts; /* GpfBytes: the output so far of an unfinished frame */
  gsize frame_size;
  GpfOutputCount skipped; /* output of a repeated batch that its first attempt has emitted */
} GpfEmitter;

/* A range of the output of one gpf_batch_emit(), with the stream ends in it. */
typedef struct {
  GpfBytes *bytes;
  gsize offset;
  const gsize *ends; /* offsets in the whole output */
  guint end_count;
} GpfOutputRange;

/* Starts downloading the next range of `remainder`, whose `bytes` are the whole output, and
 * advances it. The result is complete after gpf_executor_wait(); its `bytes` are NULL on failure.
 */
GpfOutputRange gpf_emitter_fetch(const GpfEmitter *emitter, GpfExecutor *executor,
                                 GpfOutputRange *remainder, GError **error);

/* Inside GPF_SECTION_EMIT, passes a fetched range to the sink, and adds it to `emitted`. */
gboolean gpf_emitter_emit(GpfEmitter *emitter, GpfExecutor *executor, const GpfOutputRange *range,
                          GpfOutputCount *emitted, GError **error);
