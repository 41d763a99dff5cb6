/* One batch from its input, through the codec, to the sink. */
#pragma once

#include "scheduler/emitter.h"
#include "scheduler/input_queue.h"
#include "scheduler/sequencer.h"

/* What the batches of one session share. */
typedef struct {
  GpfPolicy *policy;
  GpfCodec *codec;
  GpfSequencer *sequencer;
  GpfEmitter emitter;
  gboolean is_sink_prepared; /* atomic */
  /* Called with `owner` once for each batch, when it first has output or has ended without. */
  void (*on_computed)(gpointer owner);
  gpointer owner;
} GpfSessionShared;

/* A copy of a GpfCodecState from before a batch changed it. */
typedef struct {
  gboolean is_saved;
  gpointer data;
  GpfBytes *bytes;
} GpfCheckpoint;

typedef struct {
  GpfBatch batch;
  GpfSessionShared *shared;
  guint64 sequence_number;
  guint64 first_stream_index;
  GpfBackend backend;
  GArray *slices;   /* GpfInputSlice: the input, which is kept in case the batch is repeated */
  GArray *segments; /* GpfStreamSegment */

  gint64 start_time; /* 0 once `on_computed` has been called */
  guint64 buffered_bytes;
  gboolean emit_succeeded;
  gboolean emit_failed;
  GpfOutputCount emitted;
  GpfCheckpoint checkpoints[GPF_SECTION_EMIT]; /* indexed by section */
} GpfRunningBatch;

typedef enum {
  GPF_BATCH_SUCCEEDED, /* it is still inside GPF_SECTION_EMIT */
  GPF_BATCH_FAILED,    /* the sink has received the error, or accepts no more output */
  GPF_BATCH_FALL_BACK, /* it and all later batches are to be repeated on the CPU */
  GPF_BATCH_CANCELLED, /* by an earlier batch, or by gpf_codec_session_cancel() */
} GpfBatchStatus;

/* Processes the batch, and creates its executor if it has none. */
GpfBatchStatus gpf_batch_run(GpfRunningBatch *running);

/* Returns the codec and `queue` to their state before the batch. All later batches must have been
 * rolled back. */
void gpf_batch_roll_back(GpfRunningBatch *running, GpfInputQueue *queue);

/* Does not free the executor. */
void gpf_batch_free(GpfRunningBatch *running);
