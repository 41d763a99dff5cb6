/* Moves arriving input to the memory where it waits for its batch. For the writing thread only. */
#pragma once

#include "scheduler/input_queue.h"

/* Smaller host buffers are copied to a staging buffer, which returns them to their pool immediately
 * and merges their uploads. Larger ones are borrowed until their batch runs. */
#define GPF_MIN_BORROWED_BYTES (256 * GPF_KIB)

typedef struct {
  GpfContext *context;
  GpfBackend backend;
  GpfBatchLimits limits; /* as they were when the back end was selected */

  GpfInputSlice host_staging_buffer;   /* the unused end of the block for small buffers */
  GpfInputSlice device_staging_buffer; /* the unused end of the block for uploads */
  GpfExecutor *executor;
  GpfBytes *upload_source; /* NULL unless an upload is in progress */
  GpfInputSlice upload;
} GpfInputStager;

void gpf_stager_clear(GpfInputStager *stager);

/* See gpf_codec_session_allocate_input(). */
GpfBytes *gpf_stager_allocate_input(GpfInputStager *stager, gboolean is_parallel_read,
                                    GError **error);

/* Sets `slice` to a copy of `input`, or to `input` itself. */
gboolean gpf_stager_stage(GpfInputStager *stager, GpfBytes *input, GpfInputSlice *slice,
                          GError **error);

/* A source reads 1.5 times as fast into a small buffer that stays in cache as into a whole batch.
 * So each read is uploaded immediately, during the next read. One upload is in progress at a time;
 * finishing without one gives an empty slice. */
gboolean gpf_stager_can_upload(const GpfInputStager *stager, const GpfBytes *input);
gboolean gpf_stager_start_upload(GpfInputStager *stager, GpfBytes *input, GError **error);
gboolean gpf_stager_finish_upload(GpfInputStager *stager, GpfInputSlice *slice, GError **error);
