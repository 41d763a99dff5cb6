/* Computes distances from the goals in the contracted graph, then traces the shortest path.
 *
 * Corridors differ in length, so a node's distance may decrease more than once. As in
 * delta-stepping, each round relaxes only the queued nodes within `window` of the minimum distance
 * and defers the others. This keeps both the round count and repeated relaxations low. */
#include <cooperative_groups.h>

#include <algorithm>

#include "common/warp.cuh"
#include "maze/graph.cuh"

namespace gpf::maze {
namespace {

constexpr unsigned kSearchThreads = 512;
/* A round's queue is about a hundredth of the nodes, and each takes four threads. */
constexpr uint32_t kNodesPerBlock = 8192;
/* The window's width, in mean corridor lengths. */
constexpr uint32_t kWindowCorridors = 4;
/* Sets the queue capacity. A round whose queue overflows scans the `queued` bitmap instead. */
constexpr uint32_t kNodesPerQueueSlot = 8;

struct RoundState {
  uint32_t queue_length;
  uint32_t inverted_min_distance; /* inverted so that a zeroed RoundState is empty */
};

/* A round reads one queue and fills the other, while the third RoundState is cleared for reuse. */
struct Search {
  uint32_t *queues;
  uint32_t *queued; /* a bit for each node and each queue */
  RoundState *rounds;
  uint32_t capacity;
  uint32_t window;

  __device__ uint32_t *get_queue(unsigned round) const {
    return queues + size_t(round % 2) * capacity;
  }

  static __device__ uint32_t get_queued_bit(uint32_t node, unsigned round) {
    return 1u << (node % 16 * 2 + round % 2);
  }

  __device__ void enqueue(uint32_t node, unsigned round) const {
    if (atomicOr(&queued[node / 16], get_queued_bit(node, round)) & get_queued_bit(node, round))
      return;
    uint32_t slot = atomicAdd(&rounds[round % 3].queue_length, 1);
    if (slot < capacity)
      get_queue(round)[slot] = node;
  }

  /* Called by the four threads that own `node`; the first of them clears the bit afterwards. */
  __device__ bool is_queued(uint32_t node, unsigned round) const {
    return __any_sync(0xfu << (get_lane_index() & ~3u),
                      __ldcg(&queued[node / 16]) & get_queued_bit(node, round));
  }
};

/* A thread queues one node if it is a goal. Bound by the scan of `status`. */
__global__ void enqueue_goals(Graph graph, Search search) {
  uint32_t node = get_thread_index();
  if (node < graph.node_count && graph.status[node] == kGoal) {
    search.enqueue(node, 0);
    search.rounds[0].inverted_min_distance = ~0u;
  }
}

/* Relaxes one dart of a queued node. Returns the distance that it queues, or kInfiniteDistance. */
__device__ uint32_t relax_dart(const Graph &graph, const Search &search, unsigned round,
                               uint32_t index, unsigned side, uint32_t max_distance) {
  const Node &node = graph.nodes[index];
  uint32_t distance = __ldcg(&node.distance);
  uint32_t length = node.length[side];
  uint32_t neighbour = node.twin_dart[side] / 4;
  if (side == 0)
    atomicAnd(&search.queued[index / 16], ~Search::get_queued_bit(index, round));

  bool is_deferred = distance > max_distance;
  if (is_deferred ? side > 0
                  : length == 0 || atomicMin(&graph.nodes[neighbour].distance, distance + length) <=
                                       distance + length)
    return kInfiniteDistance;
  search.enqueue(is_deferred ? index : neighbour, round + 1);
  return is_deferred ? distance : distance + length;
}

/* The grid iterates over all rounds, and four threads own a queued node. Bound by latency: a round
 * is about six dependent L2 accesses and a barrier. */
__global__ void __launch_bounds__(kSearchThreads) propagate_distances(Graph graph, Search search) {
  auto grid = cooperative_groups::this_grid();
  uint32_t thread = blockIdx.x * kSearchThreads + threadIdx.x;
  for (unsigned round = 0;; round = (round + 1) % 6) {
    RoundState current = search.rounds[round % 3];
    if (current.queue_length == 0)
      return;
    if (thread == 0)
      search.rounds[(round + 2) % 3] = {};

    uint32_t min_distance = kInfiniteDistance;
    bool fits_in_queue = current.queue_length <= search.capacity;
    for (uint32_t i = thread / 4; i < (fits_in_queue ? current.queue_length : graph.node_count);
         i += gridDim.x * kSearchThreads / 4)
      if (fits_in_queue || search.is_queued(i, round))
        min_distance =
            min(min_distance,
                relax_dart(graph, search, round, fits_in_queue ? search.get_queue(round)[i] : i,
                           thread % 4, ~current.inverted_min_distance + search.window));
    min_distance = warp_reduce_min(min_distance);
    if (get_lane_index() == 0 && min_distance != kInfiniteDistance)
      atomicMax(&search.rounds[(round + 1) % 3].inverted_min_distance, ~min_distance);

    if (gridDim.x > 1)
      grid.sync();
    else
      __syncthreads();
  }
}

/* A thread traces one maze's path from its start to a goal. Bound by one L2 access per node. */
__global__ void trace_path(Graph graph, uint8_t *solved, GpfMazeSolveResult *results) {
  uint32_t maze = get_thread_index();
  if (maze >= graph.maze_count)
    return;
  GpfMazeSolveResult &result = results[maze];
  result.length = -1;
  if (!maze_has_valid_endpoints(&result))
    return;
  uint32_t index = graph.get_node_index(maze * maze_get_area(graph.size) + result.start_index);
  Node node = graph.nodes[index];
  if (node.distance == kInfiniteDistance)
    return;

  result.length = node.distance;
  while (node.distance > 0) {
    uint32_t distances[MAZE_SIDE_COUNT];
    for (unsigned side = 0; side < MAZE_SIDE_COUNT; side++)
      distances[side] =
          node.length[side] ? graph.nodes[node.twin_dart[side] / 4].distance : kInfiniteDistance;
    unsigned exit = 0;
    uint32_t next = 0;
    for (int side = MAZE_SIDE_COUNT - 1; side >= 0; side--) {
      if (uint64_t(distances[side]) + node.length[side] == node.distance) {
        exit = side;
        next = node.twin_dart[side] / 4;
      }
    }
    graph.exits[index] = maze_get_wall_bit(exit);
    index = next;
    node = graph.nodes[index];
  }
  solved[node.cell] |= GPF_MAZE_PATH;
}

} // namespace

void find_path(StreamScope &scope, const Graph &graph, uint32_t remaining_nodes, uint8_t *solved,
               GpfMazeSolveResult *results) {
  NVTX3_FUNC_RANGE();
  uint32_t flag_words = ceil_div(graph.node_count, 16u);
  /* An upper bound on the mean corridor length. */
  uint32_t cells_per_node =
      maze_get_area(graph.size) * graph.maze_count / std::max(remaining_nodes, 1u);
  uint32_t capacity = graph.node_count / kNodesPerQueueSlot;
  Search search = {scope.allocate<uint32_t>(2 * capacity), scope.allocate<uint32_t>(flag_words),
                   scope.allocate<RoundState>(3), capacity,
                   kWindowCorridors * std::min<uint32_t>(cells_per_node, UINT16_MAX)};
  scope.fill(search.queued, 0, flag_words);
  scope.fill(search.rounds, 0, 3);
  scope.launch(enqueue_goals, make_linear_shape(graph.node_count, kNodeThreads), graph, search);

  unsigned block_count =
      std::clamp(remaining_nodes / kNodesPerBlock, 1u, scope.get_multiprocessor_count());
  void *arguments[] = {const_cast<Graph *>(&graph), &search};
  scope.run("launching a kernel", [&](cudaStream_t stream) {
    return cudaLaunchCooperativeKernel(propagate_distances, block_count, kSearchThreads, arguments,
                                       0, stream);
  });
  scope.launch(trace_path, make_linear_shape(graph.maze_count, kNodeThreads), graph, solved,
               results);
}

} // namespace gpf::maze
