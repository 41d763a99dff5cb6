/* A codec is a function that converts one batch of input to output. See gpf/session.h for the
 * scheduler that calls it.
 *
 * Batches run concurrently, each on its own thread and executor. State that one batch passes to the
 * next is accessed only inside an ordered section. A stream may change back end between two
 * batches, so both back ends share that state. */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

/**
 * GpfOrderedSection:
 * @GPF_SECTION_INPUT: for state that depends only on the input, such as a carried remainder
 * @GPF_SECTION_RESULT: for state that depends on the computation, such as an output bit position
 * @GPF_SECTION_EMIT: reserved for gpf_batch_emit()
 * @GPF_SECTION_COUNT: the number of sections
 *
 * A critical section that batches enter in input order. A batch enters the sections in the order of
 * this enumeration, and may skip any.
 */
typedef enum {
  GPF_SECTION_INPUT,
  GPF_SECTION_RESULT,
  GPF_SECTION_EMIT,
  GPF_SECTION_COUNT,
} GpfOrderedSection;

/* The range of one stream that a batch contains. */
typedef struct {
  gsize offset;     /* in the batch's input */
  gsize size;       /* 0 only if `last` */
  guint64 position; /* of its first byte in its stream; 0 starts a stream */
  gboolean last;    /* the stream ends here */
} GpfStreamSegment;

/**
 * GpfBatch:
 * @executor: where the batch runs
 * @input: the bytes of all segments, as from gpf_executor_gather(); %NULL for frames
 * @segments: one segment of any kind, or several that are each a whole stream. A stream is split at
 *   arbitrary offsets, so the output must not depend on them.
 * @segment_count: the number of segments, or of frames
 * @frames: for input from gpf_codec_session_write_frame(), each frame in its original memory
 * @descriptors: the descriptor of each frame
 */
typedef struct {
  GpfExecutor *executor;
  GpfBytes *input;
  const GpfStreamSegment *segments;
  guint segment_count;
  GpfBytes *const *frames;
  const gpointer *descriptors;
} GpfBatch;

/**
 * gpf_batch_enter:
 * @batch: the batch that the calling thread is processing
 * @section: the section to enter
 * @error: set to %GPF_ERROR_CANCELLED on failure
 *
 * Leaves the preceding sections, and waits until all earlier batches have left @section.
 *
 * Returns: %FALSE if the session was cancelled or an earlier batch failed
 */
gboolean gpf_batch_enter(GpfBatch *batch, GpfOrderedSection section, GError **error);

/**
 * gpf_batch_leave:
 * @batch: the batch that the calling thread is processing
 * @section: the section that the next batch may now enter
 */
void gpf_batch_leave(GpfBatch *batch, GpfOrderedSection section);

/**
 * gpf_batch_emit:
 * @batch: the batch that the calling thread is processing
 * @output: (transfer none): bytes in any memory, which are downloaded if the sink requires it
 * @ends: (array length=end_count): the ascending offsets in @output at which streams end. Over all
 *   calls there is one for each segment that is `last`, even if its output is empty.
 * @end_count: the number of offsets
 * @error: return location for an error
 *
 * Passes @output to the sink after the output of all earlier batches, and blocks while the sink is
 * busy. The batch cannot enter another section afterwards, but may emit again.
 *
 * Returns: %FALSE on failure or cancellation
 */
gboolean gpf_batch_emit(GpfBatch *batch, GpfBytes *output, const gsize *ends, guint end_count,
                        GError **error);

/**
 * gpf_batch_warn:
 * @batch: the batch that the calling thread is processing
 * @segment_index: the segment that the warning is about
 * @format: the printf() format of a warning for the sink
 * @...: its arguments
 */
void gpf_batch_warn(GpfBatch *batch, guint segment_index, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/**
 * gpf_batch_set_buffered_bytes:
 * @batch: the batch that the calling thread is processing
 * @size: the number of input bytes that the codec retains for the next batch; 0 by default
 *
 * Records how much input is lost if the session is freed before the stream ends.
 */
void gpf_batch_set_buffered_bytes(GpfBatch *batch, guint64 size);

/* The batches that suit a codec on one back end. */
typedef struct {
  guint max_in_flight;
  gsize max_bytes;        /* of input in a batch; a frame is never split */
  guint max_segments;     /* whole streams or frames in a batch */
  gsize min_bytes;        /* for dispatching a batch, unless a stream starts or ends in it */
  gsize max_inline_bytes; /* for processing a batch on the writing thread */
} GpfBatchLimits;

/* The most batches in flight that a stream of bytes gains from. */
#define GPF_MAX_BATCHES_IN_FLIGHT 8

/* The state that a codec accesses inside one section. The scheduler saves it for each batch on the
 * GPU, and restores it to repeat a failed batch, and those after it, on the CPU. Output that the
 * failed batch has emitted is skipped then, so a codec that can fail after gpf_batch_emit() must
 * have the same output on both back ends. */
typedef struct {
  gpointer data; /* plain data, or NULL */
  gsize size;
  GpfBytes **bytes; /* the location of a reference that belongs to the state, or NULL */
} GpfCodecState;

typedef struct GpfCodec GpfCodec;

/**
 * GpfCodec:
 * @get_batch_limits: called again for each batch, while others run, so it may follow the data
 * @process: converts a batch and emits the output; called concurrently for different batches
 * @free: frees the codec, which is never reused after an error or a cancellation
 * @break_even_cost: the cost that this machine's CPU completes while CUDA starts, or %G_MAXUINT64
 *   if the GPU is never faster for input in host memory
 * @state: the state of each section before %GPF_SECTION_EMIT
 * @estimate_cpu_cost: (nullable): the cost of one write of host memory, by default its size. It is
 *   called on the writing thread; `descriptor` is %NULL except for a frame.
 * @can_share_batch: (nullable): whether two frames may be in one batch, by default %TRUE
 * @has_identical_backends: both back ends give the same output for any hand-over point, so the CPU
 *   may continue for as long as CUDA takes to start
 *
 * The first member of a codec's struct.
 */
struct GpfCodec {
  GpfBatchLimits (*get_batch_limits)(const GpfCodec *codec, const GpfContext *context,
                                     GpfBackend backend);
  gboolean (*process)(GpfCodec *codec, GpfBatch *batch, GError **error);
  void (*free)(GpfCodec *codec);
  guint64 break_even_cost;
  GpfCodecState state[GPF_SECTION_EMIT];
  guint64 (*estimate_cpu_cost)(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor);
  gboolean (*can_share_batch)(gconstpointer descriptor, gconstpointer other_descriptor);
  gboolean has_identical_backends;
};

G_END_DECLS
