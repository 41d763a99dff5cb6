/* Runs single stages of the CUDA decompressor on one level-1 block. Results are in host memory. */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

/* Returns the last column of the first block of `stream`. */
GBytes *run_inverse_mtf(GpfExecutor *executor, GpfBytes *stream);

/* Returns one period of the block data. */
GBytes *run_inverse_block_sort(GpfExecutor *executor, GBytes *column, guint origin);

GBytes *run_rle_decode(GpfExecutor *executor, GBytes *block_data, gboolean *missing_run_count);

G_END_DECLS
