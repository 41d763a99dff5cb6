/* Builds the junction graph from the cells, and marks the path in the cells. */
#include "common/warp.cuh"
#include "maze/graph.cuh"
#include "maze/tiles.cuh"

namespace gpf::maze {
namespace {

__device__ void record_endpoints(uint8_t cell, uint32_t index, GpfMazeSolveResult *result) {
  uint32_t solid = cell & GPF_MAZE_SOLID ? index + 1 : 0;
  if (cell & GPF_MAZE_START) {
    atomicAdd(&result->start_count, 1);
    atomicMax(&result->start_index, index);
    atomicMax(&result->solid_start, solid);
  }
  if (cell & GPF_MAZE_GOAL) {
    atomicAdd(&result->goal_count, 1);
    atomicMax(&result->solid_goal, solid);
  }
}

/* Copies a cell to `solved`, and returns its state. Endpoints, and cells with a passage out of the
 * tile, are always nodes. */
__device__ uint8_t read_cell(const GpfMazes &mazes, GpfMazeEndpoints endpoints, MazeTile tile,
                             unsigned cell, uint8_t *solved, GpfMazeSolveResult *results) {
  unsigned x = cell % MAZE_TILE_SIZE;
  unsigned y = cell / MAZE_TILE_SIZE;
  uint32_t index = (tile.top + y) * mazes.size.width + tile.left + x;
  uint32_t offset = tile.maze * maze_get_area(mazes.size) + index;
  uint8_t marked = (mazes.cells[offset] & maze_get_preserved_bits(endpoints)) |
                   (index == endpoints.start ? GPF_MAZE_START : 0) |
                   (index == endpoints.goal ? GPF_MAZE_GOAL : 0);
  solved[offset] = marked;
  if (marked & MAZE_ENDPOINT_BITS)
    record_endpoints(marked, index, &results[tile.maze]);

  uint8_t state = maze_get_passages(mazes.cells + offset, mazes.size.width,
                                    maze_get_inner_sides(mazes.size, tile.left + x, tile.top + y)) |
                  (marked & MAZE_ENDPOINT_BITS);
  return state & ~maze_get_inner_sides({MAZE_TILE_SIZE, MAZE_TILE_SIZE}, x, y)
             ? state | Graph::kIsNode
             : state;
}

__device__ bool is_dead_end(uint8_t state) {
  return __popc(state) == 1 && state & GPF_MAZE_WALLS;
}

/* The thread that reduces a cell to one passage continues by filling that cell. */
__device__ void fill_dead_end(uint32_t *states, unsigned cell) {
  while (uint32_t state = atomicExch(&states[cell], 0)) {
    unsigned side = maze_get_first_side(state);
    uint32_t reverse_wall = maze_get_wall_bit(maze_get_opposite_side(side));
    cell += maze_get_index_delta(side, MAZE_TILE_SIZE);
    uint32_t previous_state = atomicAnd(&states[cell], ~reverse_wall);
    if (!(previous_state & reverse_wall) || !is_dead_end(previous_state & ~reverse_wall))
      return;
  }
}

/* Stores the states, flags the remaining junctions as nodes, and assigns node indexes. */
__device__ void number_nodes(const Graph &graph, MazeTile tile, const uint32_t *states,
                             uint32_t *node_count) {
  unsigned lane = get_lane_index();
  uint32_t top = tile.maze * graph.size.height + tile.top;
  Segment lane_segment = {0, 0}; /* lane i holds the warp's segment for item i */
  uint32_t warp_node_count = 0;
  for (unsigned item = 0; item < kCellsPerThread; item++) {
    unsigned cell = get_thread_cell(item);
    uint32_t state = states[cell] | (__popc(states[cell]) > 2 ? Graph::kIsNode : 0);
    if (is_in_tile(tile, cell))
      graph.states[(top + cell / MAZE_TILE_SIZE) * graph.size.width + tile.left +
                   cell % MAZE_TILE_SIZE] = state;
    uint32_t node_mask = __ballot_sync(kFullWarpMask, state & Graph::kIsNode);
    if (lane == item)
      lane_segment = {node_mask, warp_node_count};
    warp_node_count += __popc(node_mask);
  }
  lane_segment.first_node +=
      __shfl_sync(kFullWarpMask, lane == 0 ? atomicAdd(node_count, warp_node_count) : 0, 0);
  unsigned cell = get_thread_cell(lane) - lane;
  if (is_in_tile(tile, cell))
    graph.get_segment(top + cell / MAZE_TILE_SIZE, tile.left + cell % MAZE_TILE_SIZE) =
        lane_segment;
}

/* A block owns a tile and fills the dead ends contained in it; a thread follows those that end in
 * its 16 cells. Bound by shared-memory atomic latency along the longest dead end. */
__global__ void __launch_bounds__(kTileThreads)
    prune_tiles(GpfMazes mazes, GpfMazeEndpoints endpoints, MazeTiling tiling, Graph graph,
                uint8_t *solved, GpfMazeSolveResult *results, uint32_t *node_count) {
  __shared__ uint32_t states[MAZE_TILE_CELLS];
  MazeTile tile = maze_get_tile(tiling, blockIdx.x);
  uint32_t dead_end_mask = 0;
  for (unsigned item = 0; item < kCellsPerThread; item++) {
    unsigned cell = get_thread_cell(item);
    uint8_t state =
        is_in_tile(tile, cell) ? read_cell(mazes, endpoints, tile, cell, solved, results) : 0;
    states[cell] = state;
    dead_end_mask |= is_dead_end(state) << item;
  }
  __syncthreads();
  for_each_bit(dead_end_mask, [&](unsigned item) { fill_dead_end(states, get_thread_cell(item)); });
  __syncthreads();
  number_nodes(graph, tile, states, node_count);
}

/* A thread initializes the nodes of one segment. Bound by scattered writes. */
__global__ void initialize_nodes(Graph graph, uint32_t segment_count) {
  uint32_t index = get_thread_index();
  if (index >= segment_count)
    return;
  uint32_t first_cell = index / graph.get_row_segment_count() * graph.size.width +
                        index % graph.get_row_segment_count() * kWarpSize;
  uint32_t node = graph.segments[index].first_node;
  for_each_bit(graph.segments[index].node_mask, [&](unsigned x) {
    uint8_t state = graph.states[first_cell + x];
    graph.nodes[node] = {{}, {}, state & GPF_MAZE_GOAL ? 0 : kInfiniteDistance, first_cell + x};
    graph.status[node++] = state & GPF_MAZE_GOAL    ? kGoal
                           : state & GPF_MAZE_START ? kStart
                                                    : kPresent;
  });
}

/* Follows a corridor from a node's cell, calling `visit` for each cell but the last. On return,
 * `cell` is the next node's cell and `side` is its entry side. */
template <typename Visit>
__device__ void follow_corridor(const Graph &graph, uint32_t &cell, unsigned &side, Visit visit) {
  for (;;) {
    visit(cell);
    cell += maze_get_index_delta(side, graph.size.width);
    side = maze_get_opposite_side(side);
    uint8_t state = graph.states[cell];
    if (state & Graph::kIsNode)
      return;
    side = maze_get_first_side(state ^ maze_get_wall_bit(side));
  }
}

/* A thread follows the corridor of one dart. Bound by L1 latency along the warp's longest one. */
__global__ void link_nodes(Graph graph) {
  uint32_t dart = get_thread_index();
  if (dart / 4 >= graph.node_count)
    return;
  Node &node = graph.nodes[dart / 4];
  uint32_t cell = node.cell;
  unsigned side = dart % 4;
  if (!(graph.states[cell] & maze_get_wall_bit(side)))
    return;
  unsigned length = 0;
  follow_corridor(graph, cell, side, [&](uint32_t) { length++; });
  if (cell != node.cell) {
    node.twin_dart[dart % 4] = graph.get_node_index(cell) * 4 + side;
    node.length[dart % 4] = length;
  }
}

/* A thread marks the exit corridor of one node on the path. Bound by memory latency. */
__global__ void mark_path_cells(Graph graph, uint8_t *solved) {
  uint32_t node = get_thread_index();
  if (node >= graph.node_count || !graph.exits[node])
    return;
  uint32_t cell = graph.nodes[node].cell;
  unsigned side = maze_get_first_side(graph.exits[node]);
  follow_corridor(graph, cell, side, [&](uint32_t index) { solved[index] |= GPF_MAZE_PATH; });
}

} // namespace

Graph build_graph(StreamScope &scope, const GpfMazes &mazes, GpfMazeEndpoints endpoints,
                  uint8_t *solved, GpfMazeSolveResult *results) {
  NVTX3_FUNC_RANGE();
  Graph graph = {};
  graph.size = mazes.size;
  graph.maze_count = mazes.count;
  uint32_t segment_count = graph.get_row_segment_count() * mazes.size.height * mazes.count;
  graph.states = scope.allocate<uint8_t>(maze_get_area(mazes.size) * mazes.count);
  graph.segments = scope.allocate<Segment>(segment_count);
  auto *node_count = scope.allocate<uint32_t>(1);
  scope.fill(node_count, 0, 1);
  MazeTiling tiling = maze_make_tiling(mazes.size);
  scope.launch(prune_tiles, {maze_get_tile_count(tiling) * mazes.count, kTileThreads}, mazes,
               endpoints, tiling, graph, solved, results, node_count);
  scope.read(&graph.node_count, node_count);

  graph.nodes = scope.allocate<Node>(graph.node_count);
  graph.status = scope.allocate<uint8_t>(graph.node_count);
  graph.exits = scope.allocate<uint8_t>(graph.node_count);
  scope.fill(graph.exits, 0, graph.node_count);
  scope.launch(initialize_nodes, make_linear_shape(segment_count, kNodeThreads), graph,
               segment_count);
  scope.launch(link_nodes,
               make_linear_shape(uint64_t(graph.node_count) * MAZE_SIDE_COUNT, kNodeThreads),
               graph);
  return graph;
}

void mark_corridors(StreamScope &scope, const Graph &graph, uint8_t *solved) {
  NVTX3_FUNC_RANGE();
  scope.launch(mark_path_cells, make_linear_shape(graph.node_count, kNodeThreads), graph, solved);
}

} // namespace gpf::maze
