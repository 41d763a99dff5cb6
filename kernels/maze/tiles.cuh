/* The mapping of a tile's cells to a block's threads. Cell indexes are y * MAZE_TILE_SIZE + x, and
 * a thread owns every kTileThreads-th cell, so a warp covers half a row per item. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"
#include "maze/tiles.h"

namespace gpf::maze {

constexpr unsigned kTileThreads = 256;
constexpr unsigned kCellsPerThread = MAZE_TILE_CELLS / kTileThreads;

__device__ inline unsigned get_thread_cell(unsigned item) {
  return item * kTileThreads + threadIdx.x;
}

__device__ inline bool is_in_tile(MazeTile tile, unsigned cell) {
  return cell % MAZE_TILE_SIZE < tile.width && cell / MAZE_TILE_SIZE < tile.height;
}

__device__ inline uint32_t get_index_in_maze(MazeTiling tiling, MazeTile tile, unsigned cell) {
  return maze_get_cell_index(tiling, tile, cell % MAZE_TILE_SIZE, cell / MAZE_TILE_SIZE);
}

/* Calls `visit` with the position of each set bit. */
template <typename Visit>
__device__ void for_each_bit(uint32_t bits, Visit visit) {
  for (; bits; bits &= bits - 1)
    visit(__ffs(bits) - 1);
}

} // namespace gpf::maze
