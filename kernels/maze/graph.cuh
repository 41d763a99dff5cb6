/* The junction graph of a batch of mazes: nodes are junctions, and edges are corridors.
 *
 * A search takes one round per path step, and a path can have millions. So the graph is first
 * contracted, preserving distances and the side by which each corridor leaves a junction. A perfect
 * maze contracts to its start and goal. */
#pragma once

#include <nvtx3/nvtx3.hpp>

#include "gpf/cuda/stream_scope.cuh"
#include "maze/cells.h"

namespace gpf::maze {

constexpr unsigned kNodeThreads = 256;
constexpr uint32_t kInfiniteDistance = UINT32_MAX;

/* A dart is a half-edge: 4 * node index + side. A Node occupies one 32-byte memory sector. */
struct alignas(32) Node {
  uint32_t twin_dart[MAZE_SIDE_COUNT];
  uint16_t length[MAZE_SIDE_COUNT]; /* in moves; 0 where there is no corridor */
  uint32_t distance;                /* from a goal */
  uint32_t cell;                    /* index within the batch */
};

/* A node's status is one of these, or the 1-based round that removed it. */
constexpr uint8_t kPresent = 0;
constexpr uint8_t kStart = 0xfe;
constexpr uint8_t kGoal = 0xff; /* takes precedence over kStart */

/* For up to 32 cells of a row: the mask of those that are nodes, and the first node's index. */
struct Segment {
  uint32_t node_mask;
  uint32_t first_node;
};

struct Graph {
  GpfMazeSize size;
  uint32_t maze_count;
  uint8_t *states; /* per cell: passages in the wall bits, endpoint bits, and kIsNode */
  Segment *segments;
  uint32_t node_count;
  Node *nodes;
  uint8_t *status;
  uint8_t *exits; /* per node: the wall bit of the path's exit side, or 0 */

  static constexpr uint8_t kIsNode = 0x04;

  __host__ __device__ uint32_t get_row_segment_count() const {
    return ceil_div(size.width, kWarpSize);
  }

  __device__ Segment &get_segment(uint32_t row, uint32_t x) const {
    return segments[row * get_row_segment_count() + x / kWarpSize];
  }

  __device__ uint32_t get_node_index(uint32_t cell) const {
    uint32_t x = cell % size.width;
    Segment segment = get_segment(cell / size.width, x);
    return segment.first_node + __popc(segment.node_mask & ((1u << x % kWarpSize) - 1));
  }
};

__device__ inline uint32_t get_thread_index() {
  return blockIdx.x * kNodeThreads + threadIdx.x;
}

/* corridors.cu. Also copies the cells to `solved` and counts the endpoints in `results`, which must
 * be zeroed. */
Graph build_graph(StreamScope &scope, const GpfMazes &mazes, GpfMazeEndpoints endpoints,
                  uint8_t *solved, GpfMazeSolveResult *results);
void mark_corridors(StreamScope &scope, const Graph &graph, uint8_t *solved);

/* contract.cu */
struct Contraction {
  unsigned round_count;
  uint32_t remaining_nodes;
};
Contraction contract_graph(StreamScope &scope, const Graph &graph);
void expand_path(StreamScope &scope, const Graph &graph, Contraction contraction);

/* search.cu. Sets `exits` along each path, marks its last cell, and stores its length. */
void find_path(StreamScope &scope, const Graph &graph, uint32_t remaining_nodes, uint8_t *solved,
               GpfMazeSolveResult *results);

} // namespace gpf::maze
