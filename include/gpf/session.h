/* The scheduler. A session queues the input of one codec, forms batches, runs several at a time on
 * the back end that its policy selects, and emits their output in order.
 *
 * The input is a sequence of byte streams, or of independent frames. One thread at a time, the
 * writing thread, calls the functions of a session unless they are marked as thread-safe. */
#pragma once

#include "gpf/codec.h"
#include "gpf/policy.h"

G_BEGIN_DECLS

/**
 * GpfSink:
 * @prepare: (nullable): sees the first output, in any memory, before it is emitted
 * @emit: receives output, which is empty only if it ends a stream. Take a reference to keep it.
 *   Returning %FALSE cancels the session.
 * @fail: receives the first error, after all output that precedes it
 * @warn: (nullable): receives a codec's warning about a stream; the session's first has index 0
 * @accepts_device_memory: (nullable): whether output in device memory is emitted without a download
 * @report_latency: (nullable): receives the time from the start of each batch to its first output
 * @data: the first argument of each callback
 * @frames: the output of each stream is emitted in one call, up to %GPF_MAX_FRAME_BYTES
 * @is_synchronous: batches and callbacks run on the writing thread, one at a time
 *
 * The receiver of a session's results. @prepare, @emit and @fail are called one at a time, in
 * order; the other callbacks concurrently. All may run on any thread.
 */
typedef struct {
  void (*prepare)(gpointer data, GpfBytes *output);
  gboolean (*emit)(gpointer data, GpfBytes *output, gboolean ends_stream);
  void (*fail)(gpointer data, const GError *error);
  void (*warn)(gpointer data, guint64 stream_index, const char *message);
  gboolean (*accepts_device_memory)(gpointer data);
  void (*report_latency)(gpointer data, gint64 microseconds);
  gpointer data;
  gboolean frames;
  gboolean is_synchronous;
} GpfSink;

typedef struct {
  guint64 accepted_bytes;  /* of input */
  guint64 completed_bytes; /* of those, the bytes whose output has been emitted */
} GpfProgress;

typedef enum {
  GPF_WRITE_ENDS_STREAM = 1 << 0,
  GPF_WRITE_WAIT_FOR_FULL_BATCH = 1 << 1, /* another write or a drain follows without delay */
} GpfWriteFlags;

typedef struct GpfCodecSession GpfCodecSession;

/**
 * gpf_codec_session_new:
 * @policy: (transfer none): must outlive the session
 * @codec: (transfer full): the codec to run
 * @sink: copied
 *
 * Returns: (transfer full): a new session
 */
GpfCodecSession *gpf_codec_session_new(GpfPolicy *policy, GpfCodec *codec, const GpfSink *sink);

/**
 * gpf_codec_session_free:
 * @session: (transfer full): a session
 *
 * Cancels the session, and waits for the batches in flight.
 */
void gpf_codec_session_free(GpfCodecSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfCodecSession, gpf_codec_session_free)

/**
 * gpf_codec_session_set_expected_size:
 * @session: a session
 * @size: the size of the whole input in bytes, or 0 if it is unknown
 *
 * Lets the policy start a large input on the GPU. It may be called again with a better estimate.
 * With a size of 0, up to 64 MiB is queued while the policy is undecided.
 */
void gpf_codec_session_set_expected_size(GpfCodecSession *session, guint64 size);

/**
 * gpf_codec_session_set_flush_interval:
 * @session: a session
 * @microseconds: the longest time that input may wait before its stream is ended; 0 for no limit
 */
void gpf_codec_session_set_flush_interval(GpfCodecSession *session, gint64 microseconds);

/**
 * gpf_codec_session_allocate_input:
 * @session: a session
 * @is_parallel_read: whether several threads fill the memory, which makes a larger size efficient
 *
 * Returns: (transfer full) (nullable): host memory of the size and type that the back end reads
 *   fastest, or %NULL once the session has stopped
 */
GpfBytes *gpf_codec_session_allocate_input(GpfCodecSession *session, gboolean is_parallel_read);

/**
 * gpf_codec_session_write:
 * @session: a session
 * @input: (transfer none): the next bytes of the stream, in any memory; they must not change
 * @flags: write flags
 *
 * Queues @input, and blocks while the queue is full.
 *
 * Returns: %FALSE once the session has stopped, by a failure or a cancellation
 */
gboolean gpf_codec_session_write(GpfCodecSession *session, GpfBytes *input, GpfWriteFlags flags);

/**
 * gpf_codec_session_write_frame:
 * @session: a session whose codec processes frames
 * @frame: (transfer none): the input, in any memory; it is neither split nor copied, and stays
 *   referenced until its output has been emitted
 * @descriptor: (transfer none): the codec's parameters and results for this frame; it must stay
 * valid until the frame's output has been emitted or the session has been freed
 * @flags: write flags; a frame always ends a stream
 *
 * Returns: %FALSE once the session has stopped
 */
gboolean gpf_codec_session_write_frame(GpfCodecSession *session, GpfBytes *frame,
                                       gpointer descriptor, GpfWriteFlags flags);

/**
 * gpf_codec_session_drain:
 * @session: a session
 *
 * Waits until all output that the input so far determines has been emitted. If the session has
 * stopped, waits until no batch is in flight.
 *
 * Returns: %FALSE once the session has stopped
 */
gboolean gpf_codec_session_drain(GpfCodecSession *session);

/**
 * gpf_codec_session_finish:
 * @session: a session
 *
 * Ends the open stream and drains. A session without any input processes one empty stream.
 *
 * Returns: %FALSE once the session has stopped
 */
gboolean gpf_codec_session_finish(GpfCodecSession *session);

/**
 * gpf_codec_session_cancel:
 * @session: a session
 *
 * Stops the session permanently, and interrupts all waits and long computations. Thread-safe.
 */
void gpf_codec_session_cancel(GpfCodecSession *session);

/**
 * gpf_codec_session_get_progress:
 * @session: a session
 *
 * Thread-safe.
 *
 * Returns: the byte counts so far
 */
GpfProgress gpf_codec_session_get_progress(GpfCodecSession *session);

/**
 * gpf_codec_session_get_batch_limits:
 * @session: a session
 *
 * Thread-safe.
 *
 * Returns: the codec's limits on the current back end
 */
GpfBatchLimits gpf_codec_session_get_batch_limits(GpfCodecSession *session);

G_END_DECLS
