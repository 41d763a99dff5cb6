/* Batch sizes and the CPU cost, which follow the data. Nothing here affects the output. */
#pragma once

#include "deflate/inflate/inflater.h"
#include "gpf/codec.h"

/* From the most recently parsed batch. Starts as zeros; all members are atomic. */
typedef struct {
  guint ratio_percent; /* output size per input size */
  gboolean is_unsplittable;
  guint cost_per_byte;
} GpfGzipTuning;

void gpf_gzip_tuning_update(GpfGzipTuning *tuning, gsize input_size,
                            GpfInflaterStatistics statistics);

GpfBatchLimits gpf_gzip_tuning_get_batch_limits(const GpfGzipTuning *tuning,
                                                const GpfContext *context, GpfBackend backend);

guint64 gpf_gzip_tuning_estimate_cpu_cost(GpfGzipTuning *tuning, const GpfBytes *input);
guint64 gpf_gzip_get_break_even_cost(void);
