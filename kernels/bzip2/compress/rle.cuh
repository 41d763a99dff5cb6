/* Run-length encoding, and the splitting of its output into blocks. */
#pragma once

#include <vector>

#include "bzip2/compress/stages.cuh"

namespace gpf::bzip2 {

/* A batch's input, and the per-tile results of measure_runs(). */
struct RunIndex {
  const uint8_t *input;
  uint32_t size;
  const uint32_t *segment_starts; /* followed by the end of the last segment */
  uint32_t segment_count;
  uint32_t *run_starts; /* per tile: start of the run that extends into it */
  uint32_t *offsets;    /* per tile: offset in the block data; then the total size */
};

RunIndex measure_runs(StreamScope &scope, const GpfBatch &batch);

/* Appends each block's input range to `blocks`, and returns the blocks' ranges in the block data.
 * Synchronizes the stream. */
std::vector<Block> split_input(StreamScope &scope, const RunIndex &runs, const GpfBatch &batch,
                               uint32_t limit, GArray *blocks);

/* Writes the first `size` bytes of the block data. */
void encode_runs(StreamScope &scope, const RunIndex &runs, uint8_t *block_data, uint32_t size);

} // namespace gpf::bzip2
