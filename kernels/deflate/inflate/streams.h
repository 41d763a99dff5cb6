/* Inflates whole raw deflate streams into buffers of known size. */
#pragma once

#include "deflate/inflate/status.h"
#include "gpf/executor.h"

G_BEGIN_DECLS

/* The caller sets the first four members. The results are the same on both back ends. */
typedef struct GpfInflateStream {
  gsize input_offset;
  gsize input_size; /* may include bytes after the stream */
  guint8 *output;   /* in the executor's memory, of any alignment */
  gsize output_capacity;

  /* GPF_INFLATE_STREAM_END on success. After GPF_INFLATE_OUTPUT_FULL all of `output` is valid. */
  GpfInflateStatus status;
  gsize output_size; /* the valid bytes, also after an error; those after them are unspecified */
  /* Relative to `input_offset`: the byte after the stream, or the position of the error, or 0 after
   * GPF_INFLATE_OUTPUT_FULL. */
  gsize end_offset;
} GpfInflateStream;

/* Inflates streams whose input ranges ascend and do not overlap, and waits for the executor. For
 * CUDA, pinned `input` is fastest. Fails only for lack of memory, a CUDA error or a cancellation.
 * On the CPU it uses gpf_context_parallel_for(). */
gboolean gpf_inflate_streams(GpfExecutor *executor, GpfBytes *input, GpfInflateStream *streams,
                             guint stream_count, GError **error);

/* Inflates one stream in host memory, on the calling thread. */
void gpf_inflate_stream(const guint8 *input, GpfInflateStream *stream);

G_END_DECLS
