/* The interface between the inflater and its back ends. */
#pragma once

#include "deflate/inflate/inflater.h"

G_BEGIN_DECLS

/* In place of a header position: the position is at a block boundary. */
#define GPF_NO_HEADER G_MAXUINT64

/* A valid sequence of headers and symbols. Positions are bit offsets in the input. */
typedef struct GpfInflateChunk {
  guint64 start;
  guint64 start_header; /* the position of the header of the block that `start` is inside */
  guint64 end;
  guint64 end_header;
  guint32 output_size;
  guint32 required_history; /* how far the matches reach before the chunk */
  guint32 storage_index;    /* this and the next locate the back end's data */
  guint32 storage_offset;
  bool ends_stream;
} GpfInflateChunk;

typedef struct GpfInflateCopy {
  guint8 *destination;
  const guint8 *source;
  gsize size;
} GpfInflateCopy;

typedef struct GpfInflateBackend GpfInflateBackend;

/* The first member of a back end's state for one range of input. */
typedef struct {
  const GpfInflateBackend *backend;
  GpfExecutor *executor;
  GArray *chunks;        /* GpfInflateChunk, in any order */
  gsize output_capacity; /* between flushes; serial output may exceed it by one buffer */
} GpfInflateJob;

struct GpfInflateBackend {
  gsize job_size;
  /* Sets the last two members of a zero-filled job. `clear` is called even if it fails. */
  gboolean (*speculate)(GpfInflateJob *job, GpfBytes *input, const GpfInflaterOptions *options,
                        GError **error);
  void (*clear)(GpfInflateJob *job);

  /* Sets `range` to at least `min_size` bytes from `offset`, which exist. It may extend past the
   * end of the input, and is valid until the next call. `min_size` is at most a few kB. */
  gboolean (*map_input)(GpfInflateJob *job, gsize offset, gsize min_size, GpfInputRange *range,
                        GError **error);

  gboolean (*set_window)(GpfInflateJob *job, GpfWindowSource source, GError **error);
  gboolean (*get_window)(GpfInflateJob *job, guint8 *window, GError **error);

  gboolean (*append_chunk)(GpfInflateJob *job, const GpfInflateChunk *chunk, GError **error);
  /* Optional: appends a range of the input without a copy on the host. */
  void (*append_stored)(GpfInflateJob *job, gsize offset, gsize size);
  /* Provides a buffer for the serial decoder, in which matches can reach back `history_size` bytes
   * and any match fits. Returns GPF_INFLATE_OK, GPF_INFLATE_OUTPUT_FULL or GPF_INFLATE_FAILED. */
  GpfInflateStatus (*begin_serial_output)(GpfInflateJob *job, guint history_size,
                                          GpfInflateOutput *output, GError **error);
  /* Appends the `size` elements that were added to that buffer. */
  void (*end_serial_output)(GpfInflateJob *job, gsize size);

  /* Adds the output to an array of GpfBytes. */
  gboolean (*flush)(GpfInflateJob *job, GPtrArray *outputs, GError **error);

  /* Performs copies within the executor's memory, and waits for them. */
  gboolean (*copy)(GpfExecutor *executor, const GpfInflateCopy *copies, guint copy_count,
                   GError **error);
};

extern const GpfInflateBackend gpf_inflate_backend_cpu;
extern const GpfInflateBackend gpf_inflate_backend_cuda;

static inline const GpfInflateBackend *gpf_inflate_select_backend(const GpfExecutor *executor) {
  return GPF_EXECUTOR_SELECT(executor, &gpf_inflate_backend_cpu, &gpf_inflate_backend_cuda);
}

G_END_DECLS
