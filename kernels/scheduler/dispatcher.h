/* Decides when a batch starts, and on which thread. Functions that return a gboolean return FALSE
 * once the dispatcher has stopped. All are for the writing thread, unless they say otherwise. */
#pragma once

#include "scheduler/batch.h"

typedef struct {
  GpfSessionShared shared;

  GMutex lock;            /* protects all that follows */
  GCond worker_condition; /* a batch may be ready, or the deadline has changed */
  GCond writer_condition; /* the queue has shrunk, or a batch has ended */

  GpfBackend backend; /* also read atomically */
  GpfBatchLimits limits;
  GpfInputQueue queue;
  GpfProgress progress;
  guint64 processed_bytes; /* the input of the batches that have ended */

  GPtrArray *threads;
  gboolean can_add_threads;
  GPtrArray *idle_executors; /* of `backend` */
  guint in_flight_count;
  guint computing_count;        /* of those, the batches without output so far */
  guint previous_backend_count; /* of those, the batches on the CPU after a hand-over */
  GQueue incomplete_batches;    /* cancelled or to be repeated, the latest first */
  gboolean is_fallback_pending; /* those are repeated on the CPU once no batch is in flight */

  gboolean is_stream_open;
  gboolean has_input;
  gboolean wait_for_full_batch;
  gboolean may_read_ahead;
  gboolean is_draining;
  gboolean is_stopped;
  gint64 flush_interval;
  gint64 flush_deadline; /* for the open stream, or 0 */
} GpfDispatcher;

/* Takes ownership of `codec`. */
void gpf_dispatcher_init(GpfDispatcher *self, GpfPolicy *policy, GpfCodec *codec,
                         const GpfSink *sink);

/* Waits for the threads of a dispatcher that has been cancelled. */
void gpf_dispatcher_clear(GpfDispatcher *self);

/* Takes over the reference of `slice`. Blocks while the queue is full. */
gboolean gpf_dispatcher_enqueue(GpfDispatcher *self, GpfInputSlice slice,
                                gboolean wait_for_full_batch);

/* Processes `input` on the calling thread and returns TRUE, unless earlier input is incomplete. */
gboolean gpf_dispatcher_try_inline(GpfDispatcher *self, GpfBytes *input, gboolean ends_stream,
                                   gboolean *is_running);

/* See gpf_codec_session_drain() and gpf_codec_session_finish(). */
gboolean gpf_dispatcher_drain(GpfDispatcher *self, gboolean ends_stream);

/* Dispatches the queued input to the current back end, and later input to `backend`. */
void gpf_dispatcher_set_backend(GpfDispatcher *self, GpfBackend backend);

/* Lets a longer queue form while the policy is undecided. */
void gpf_dispatcher_set_read_ahead(GpfDispatcher *self, gboolean is_enabled);

/* Any thread. */
void gpf_dispatcher_cancel(GpfDispatcher *self);
