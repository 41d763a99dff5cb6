/* The interface between the PNG decoder and its back ends. */
#pragma once

#include "png/decode/file.h"

G_BEGIN_DECLS

/* Files that are decoded together. None has an error so far. */
typedef struct {
  GpfPngFile *files;
  guint file_count;
  bool is_alone;          /* no other job is running, so it may use all threads */
  GpfBytes *zlib_streams; /* concatenated, in host or pinned memory; nullptr if not needed */
  GpfBytes *output;       /* in the executor's memory */
} GpfPngDecodeJob;

/* The size of recent files. */
typedef struct {
  gsize input_bytes;
  gsize output_bytes;
} GpfPngFileSize;

typedef struct {
  /* Writes the pixels of each file, up to the first whose error it sets. Fails only for memory, a
   * GPU error or cancellation. */
  gboolean (*decode)(GpfExecutor *executor, const GpfPngDecodeJob *job, GError **error);
  /* Called before `zlib_streams` and `output` are set. */
  bool (*needs_zlib_streams)(const GpfContext *context, const GpfPngDecodeJob *job);
  /* The limit on the output of a job that has several files. */
  gsize (*get_max_job_bytes)(const GpfContext *context);
  /* Sets `max_in_flight`, which may be 0, and `max_bytes`. */
  GpfBatchLimits (*get_batch_limits)(const GpfContext *context, GpfPngFileSize file_size);
  /* Of the CUDA back end only: copies consecutive rows to rows that are `stride` bytes apart. */
  gboolean (*copy_rows)(GpfExecutor *executor, const GpfBytes *pixels, gsize row_bytes,
                        GpfBytes *destination, gsize stride, GError **error);
} GpfPngDecodeBackend;

extern const GpfPngDecodeBackend gpf_png_decode_cpu;
extern const GpfPngDecodeBackend gpf_png_decode_cuda;

G_END_DECLS
