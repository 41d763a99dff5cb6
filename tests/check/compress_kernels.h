/* Runs single stages of the CUDA compressor. `block_data` is in device memory, all else in host
 * memory. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

typedef struct {
  guint32 start;
  guint32 size;
} BlockRange;

/* Returns the block data. Appends its BlockRange entries to `blocks` and their input sizes, as
 * gsize, to `input_sizes`. */
GpfBytes *run_rle_encode(const GpfBatch *batch, guint limit, GArray *blocks, GArray *input_sizes);

/* Sorts in place. */
void run_block_sort(GpfExecutor *executor, GpfBytes *block_data, const GArray *blocks,
                    guint32 *origins);

/* Sorts `block_data` in place, and returns a GArray of guint16 symbols for each block. */
GPtrArray *run_move_to_front(GpfExecutor *executor, GpfBytes *block_data, const GArray *blocks);

typedef struct {
  guint table_count;
  guint8 lengths[6][258];
  guint8 selectors[18002];
  guint32 bit_count; /* of the packed block */
} TestCoding;

/* Like run_move_to_front() for a single block, and then selects its Huffman tables. */
GArray *run_table_selection(GpfExecutor *executor, GpfBytes *block_data, TestCoding *coding);

G_END_DECLS
