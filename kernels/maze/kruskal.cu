/* The minimum spanning tree by Boruvka's algorithm: in each round every tree selects its
 * minimum-weight outgoing edge. It runs on each tile, then on the port graph; see tiles.h. */
#include <nvtx3/nvtx3.hpp>
#include <utility>

#include "maze/backend.h"
#include "maze/tiles.cuh"

namespace gpf::maze {
namespace {

constexpr unsigned kThreads = 256;
constexpr uint32_t kNone = UINT32_MAX;

struct TileForest {
  uint32_t min_weight[MAZE_TILE_CELLS]; /* per root: minimum outgoing weight */
  uint16_t root[MAZE_TILE_CELLS];
  uint16_t parent[MAZE_TILE_CELLS];          /* per root: its new root, or itself */
  uint8_t port[MAZE_TILE_CELLS];             /* per cell: its tree's port, once all have one */
  uint32_t carved[2 * MAZE_TILE_CELLS / 32]; /* a bit for each edge */
};

/* Per-thread state for building a tile's spanning forest. */
class ForestBuilder {
public:
  __device__ ForestBuilder(TileForest &forest, MazeTiling tiling, MazeTile tile, uint64_t key)
      : forest_(forest), tiling_(tiling), tile_(tile), key_(key) {
    for (unsigned item = 0; item < kCellsPerThread; item++) {
      unsigned cell = get_thread_cell(item);
      if (!is_in_tile(tile, cell))
        continue;
      forest.root[cell] = forest.parent[cell] = cell;
      forest.min_weight[cell] = kNone;
      cell_mask_ |= 1u << item;
      port_mask_ |= (get_port(cell) != MAZE_NO_PORT) << item;
      edge_mask_ |= (cell % MAZE_TILE_SIZE + 1 < tile.width) << 2 * item;
      edge_mask_ |= uint32_t(cell / MAZE_TILE_SIZE + 1 < tile.height) << (2 * item + 1);
    }
    root_mask_ = cell_mask_;
    forest.carved[threadIdx.x] = 0;
    __syncthreads();
  }

  /* Merges the trees without a port, until none remains or the tile is one tree. */
  __device__ void carve_safe_edges() {
    merge_trees(port_mask_, [&](unsigned, unsigned edge, uint32_t) {
      atomicOr(&forest_.carved[edge / 32], 1u << edge % 32);
    });
  }

  /* Merges all trees into one, and writes the edge that each port's tree selected. */
  __device__ void emit_candidate_edges(MazeEdge *edges) {
    for_each_bit(cell_mask_, [&](unsigned item) {
      forest_.port[get_thread_cell(item)] = get_port(forest_.root[get_thread_cell(item)]);
    });
    uint32_t first_port = tile_.index * maze_get_tile_port_count(tiling_);
    merge_trees(0, [&](unsigned root, unsigned edge, uint32_t weight) {
      edges[forest_.port[root]] = {weight, first_port + forest_.port[edge / 2],
                                   first_port + forest_.port[get_second_cell(edge)]};
    });
  }

  __device__ void write_cells(uint8_t *cells) const {
    for_each_bit(cell_mask_, [&](unsigned item) {
      unsigned cell = get_thread_cell(item);
      unsigned carved = forest_.carved[cell / 16] >> 2 * (cell % 16) & 3;
      cells[get_index_in_maze(tiling_, tile_, cell)] = GPF_MAZE_WALLS & ~(carved * GPF_MAZE_EAST);
    });
  }

private:
  static __device__ unsigned get_second_cell(unsigned edge) {
    return edge / 2 + (edge & 1 ? MAZE_TILE_SIZE : 1);
  }

  __device__ uint32_t get_port(unsigned cell) const {
    return maze_get_port(tiling_, tile_, cell % MAZE_TILE_SIZE, cell / MAZE_TILE_SIZE);
  }

  __device__ unsigned weight_to_edge(uint32_t weight) const {
    uint32_t edge = maze_weight_to_edge(key_, weight);
    uint32_t offset = edge / 2 - get_index_in_maze(tiling_, tile_, 0);
    return 2 * (offset / tiling_.size.width * MAZE_TILE_SIZE + offset % tiling_.size.width) +
           edge % 2;
  }

  __device__ void find_min_edges() {
    for_each_bit(edge_mask_, [&](unsigned bit) {
      unsigned cell = get_thread_cell(bit / 2);
      unsigned a = forest_.root[cell];
      unsigned b = forest_.root[get_second_cell(2 * cell + bit % 2)];
      if (a == b) {
        edge_mask_ &= ~(1u << bit);
        return;
      }
      uint32_t weight =
          maze_get_weight(key_, 2 * get_index_in_maze(tiling_, tile_, cell) + bit % 2);
      atomicMin(&forest_.min_weight[a], weight);
      atomicMin(&forest_.min_weight[b], weight);
    });
  }

  /* If two trees select the same edge, the lower root remains a root. */
  template <typename OnMerge>
  __device__ bool join_trees(uint32_t frozen_roots, bool ports_frozen, OnMerge on_merge) {
    uint32_t previous_roots = root_mask_;
    for_each_bit(root_mask_ & ~frozen_roots, [&](unsigned item) {
      unsigned root = get_thread_cell(item);
      uint32_t weight = forest_.min_weight[root];
      if (weight == kNone)
        return;
      unsigned edge = weight_to_edge(weight);
      unsigned other_root = forest_.root[edge / 2] ^ forest_.root[get_second_cell(edge)] ^ root;
      if (root < other_root && forest_.min_weight[other_root] == weight &&
          !(ports_frozen && get_port(other_root) != MAZE_NO_PORT))
        return;
      forest_.parent[root] = other_root;
      root_mask_ &= ~(1u << item);
      on_merge(root, edge, weight);
    });
    return root_mask_ != previous_roots;
  }

  __device__ void find_roots() {
    for_each_bit(cell_mask_, [&](unsigned item) {
      unsigned root = forest_.root[get_thread_cell(item)];
      for (unsigned parent; (parent = forest_.parent[root]) != root;)
        root = parent;
      forest_.root[get_thread_cell(item)] = root;
    });
  }

  /* The thread's roots in the mask `frozen_roots` select no edge. */
  template <typename OnMerge>
  __device__ void merge_trees(uint32_t frozen_roots, OnMerge on_merge) {
    bool ports_frozen = __syncthreads_or(frozen_roots);
    for (bool joined = true; joined;) {
      find_min_edges();
      __syncthreads();
      joined = __syncthreads_or(join_trees(frozen_roots, ports_frozen, on_merge));
      if (joined)
        find_roots();
      for_each_bit(root_mask_,
                   [&](unsigned item) { forest_.min_weight[get_thread_cell(item)] = kNone; });
      __syncthreads();
    }
  }

  TileForest &forest_;
  MazeTiling tiling_;
  MazeTile tile_;
  uint64_t key_;
  /* One bit per cell of the thread: inside the tile, is a port, is a root. */
  uint32_t cell_mask_ = 0;
  uint32_t port_mask_ = 0;
  uint32_t root_mask_ = 0;
  uint32_t edge_mask_ = 0; /* two bits per cell: edges that may still connect two trees */
};

/* A block owns a tile, and a thread 16 of its cells with their edges east and south. `edges` must
 * be zeroed. Bound by issue rate and by shared-memory atomics. */
__global__ void __launch_bounds__(kTileThreads)
    carve_tiles(GpfMazeGeneratorParameters parameters, MazeTiling tiling, uint8_t *cells,
                MazeEdge *edges) {
  __shared__ TileForest forest;
  MazeTile tile = maze_get_tile(tiling, blockIdx.x);
  uint64_t key = maze_get_key(&parameters, tile.maze);
  ForestBuilder builder(forest, tiling, tile, key);
  builder.carve_safe_edges();
  builder.write_cells(cells + tile.maze * maze_get_area(tiling.size));

  unsigned crossing_count = maze_get_crossing_count(tiling);
  if (crossing_count == 0)
    return;
  edges += size_t(tile.index) * maze_get_tile_edge_count(tiling);
  if (threadIdx.x < crossing_count)
    edges[threadIdx.x] = maze_get_crossing(tiling, tile, key, threadIdx.x);
  builder.emit_candidate_edges(edges + crossing_count);
}

struct PortForest {
  uint32_t *parent; /* kNone for a root */
  uint32_t *min_weight;
};

__device__ uint32_t find_root(const uint32_t *parent, uint32_t vertex) {
  for (uint32_t next; (next = parent[vertex]) != kNone;)
    vertex = next;
  return vertex;
}

/* A thread replaces one edge's vertices with their roots. If they differ, it keeps the edge and
 * updates both minimum weights. Bound by L2 atomics, so a plain load filters them first. */
__global__ void find_min_edges(PortForest forest, const MazeEdge *edges, uint32_t edge_count,
                               MazeEdge *kept, uint32_t *kept_count) {
  uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= edge_count)
    return;
  MazeEdge edge = edges[index];
  edge.a = find_root(forest.parent, edge.a);
  edge.b = find_root(forest.parent, edge.b);
  if (edge.a == edge.b)
    return;
  kept[atomicAdd(kept_count, 1)] = edge;
  if (edge.weight < forest.min_weight[edge.a])
    atomicMin(&forest.min_weight[edge.a], edge.weight);
  if (edge.weight < forest.min_weight[edge.b])
    atomicMin(&forest.min_weight[edge.b], edge.weight);
}

/* A thread carves one edge if either incident tree selected it. Bound by scattered reads. */
__global__ void join_trees(GpfMazeGeneratorParameters parameters, uint32_t ports_per_maze,
                           PortForest forest, const MazeEdge *edges, uint32_t edge_count,
                           uint32_t *cell_words) {
  uint32_t index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= edge_count)
    return;
  MazeEdge edge = edges[index];
  uint32_t low = min(edge.a, edge.b);
  uint32_t high = max(edge.a, edge.b);
  if (forest.min_weight[high] == edge.weight)
    forest.parent[high] = low;
  else if (forest.min_weight[low] == edge.weight)
    forest.parent[low] = high;
  else
    return;
  uint32_t maze = low / ports_per_maze;
  uint32_t wall = maze_weight_to_edge(maze_get_key(&parameters, maze), edge.weight);
  uint32_t cell = maze * maze_get_area(parameters.size) + wall / 2;
  atomicAnd(&cell_words[cell / 4], ~(uint32_t(maze_edge_to_wall_bit(wall)) << 8 * (cell % 4)));
}

void join_tiles(StreamScope &scope, const GpfMazeGeneratorParameters &parameters,
                uint32_t tile_count, MazeEdge *edges, uint8_t *cells) {
  NVTX3_FUNC_RANGE();
  MazeTiling tiling = maze_make_tiling(parameters.size);
  uint32_t port_count = tile_count * maze_get_tile_port_count(tiling);
  uint32_t edge_count = tile_count * maze_get_tile_edge_count(tiling);
  PortForest forest = {scope.allocate<uint32_t>(port_count), scope.allocate<uint32_t>(port_count)};
  auto *kept = scope.allocate<MazeEdge>(edge_count);
  auto *kept_count = scope.allocate<uint32_t>(1);
  scope.fill(forest.parent, 0xff, port_count);
  while (edge_count > 0) {
    scope.fill(forest.min_weight, 0xff, port_count);
    scope.fill(kept_count, 0, 1);
    scope.launch(find_min_edges, make_linear_shape(edge_count, kThreads), forest, edges, edge_count,
                 kept, kept_count);
    if (!scope.read(&edge_count, kept_count))
      return;
    std::swap(edges, kept);
    scope.launch(join_trees, make_linear_shape(edge_count, kThreads), parameters,
                 maze_get_tile_count(tiling) * maze_get_tile_port_count(tiling), forest, edges,
                 edge_count, reinterpret_cast<uint32_t *>(cells));
  }
}

} // namespace
} // namespace gpf::maze

gboolean maze_kruskal_cuda(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                           guint maze_count, guint8 *cells, GError **error) {
  NVTX3_FUNC_RANGE();
  using namespace gpf::maze;
  gpf::StreamScope scope(executor, error);
  MazeTiling tiling = maze_make_tiling(parameters->size);
  uint32_t tile_count = maze_get_tile_count(tiling) * maze_count;
  size_t edge_count = size_t(tile_count) * maze_get_tile_edge_count(tiling);
  auto *edges = scope.allocate<MazeEdge>(edge_count);
  scope.fill(edges, 0, edge_count);
  scope.launch(carve_tiles, {tile_count, kTileThreads}, *parameters, tiling, cells, edges);
  if (edge_count > 0)
    join_tiles(scope, *parameters, tile_count, edges, cells);
  return scope.wait();
}
