/* Randomized graph contraction. A node of degree 1 (a dead end) is removed, and a node of degree 2
 * is removed by merging its corridors. Each round removes a random independent set of such nodes,
 * so a branch or chain of any length takes a logarithmic number of rounds. A removed node retains
 * its corridors, from which expand_path() restores the path through it. */
#include "maze/generate.h"
#include "maze/graph.cuh"

namespace gpf::maze {
namespace {

/* Each round removes a third of a chain, so 2^30 nodes need 52. The search handles any
 * remainder. */
constexpr unsigned kMaxRounds = 64;
/* A round takes less time than a host synchronization. */
constexpr unsigned kRoundsPerCheck = 4;
/* At this yield per check, searching the remaining nodes costs less than more rounds. */
constexpr uint32_t kMinRemovedPerMaze = 64;

__device__ bool is_removable(const Node &node) {
  unsigned degree = 0;
  unsigned length = 0;
  for (unsigned side = 0; side < MAZE_SIDE_COUNT; side++) {
    degree += node.length[side] > 0;
    length += node.length[side];
  }
  return degree <= 2 && length <= UINT16_MAX;
}

/* Unique per node within a round. */
__device__ uint32_t get_priority(uint32_t node, unsigned round) {
  return maze_get_weight(round * MAZE_GAMMA, node);
}

__device__ bool should_remove(const Graph &graph, uint32_t index, unsigned round) {
  Node node = graph.nodes[index];
  if (!is_removable(node))
    return false;
  for (unsigned side = 0; side < MAZE_SIDE_COUNT; side++) {
    uint32_t neighbour = node.twin_dart[side] / 4;
    if (node.length[side] > 0 && get_priority(neighbour, round) > get_priority(index, round) &&
        graph.status[neighbour] < kStart && is_removable(graph.nodes[neighbour]))
      return false;
  }
  return true;
}

/* A thread decides whether this round removes one node. Bound by scattered reads in early rounds,
 * then by the scan of `status`. */
__global__ void select_nodes(Graph graph, unsigned round, uint32_t *removed_count) {
  uint32_t index = get_thread_index();
  bool is_selected = index < graph.node_count && graph.status[index] == kPresent &&
                     should_remove(graph, index, round);
  if (is_selected)
    graph.status[index] = round;
  unsigned selected_count = __syncthreads_count(is_selected);
  if (threadIdx.x == 0 && selected_count > 0)
    atomicAdd(removed_count, selected_count);
}

/* The twin darts of a removed node's corridors, and the node's side for each. */
struct IncidentCorridors {
  unsigned degree = 0;
  unsigned length = 0;
  uint32_t twin_dart[2] = {};
  unsigned side[2] = {};

  __device__ explicit IncidentCorridors(Node node) {
    for (unsigned candidate_side = 0; candidate_side < MAZE_SIDE_COUNT; candidate_side++) {
      if (node.length[candidate_side] == 0)
        continue;
      twin_dart[1] = twin_dart[0];
      side[1] = side[0];
      twin_dart[0] = node.twin_dart[candidate_side];
      side[0] = candidate_side;
      length += node.length[candidate_side];
      degree++;
    }
  }

  /* False for a dead end, or a cycle back to one node: no shortest path uses either. */
  __device__ bool is_traversable() const {
    return degree == 2 && twin_dart[0] / 4 != twin_dart[1] / 4;
  }
};

__device__ void set_corridor(const Graph &graph, uint32_t dart, uint32_t twin_dart,
                             unsigned length) {
  graph.nodes[dart / 4].twin_dart[dart % 4] = twin_dart;
  graph.nodes[dart / 4].length[dart % 4] = length;
}

/* A thread unlinks one selected node from its neighbours. Bound like select_nodes. */
__global__ void remove_nodes(Graph graph, unsigned round) {
  uint32_t index = get_thread_index();
  if (index >= graph.node_count || graph.status[index] != round)
    return;
  IncidentCorridors incident(graph.nodes[index]);
  unsigned length = incident.is_traversable() ? incident.length : 0;
  if (incident.degree > 0)
    set_corridor(graph, incident.twin_dart[0], incident.twin_dart[1], length);
  if (incident.degree > 1)
    set_corridor(graph, incident.twin_dart[1], incident.twin_dart[0], length);
}

__device__ bool is_path_exit(const Graph &graph, uint32_t dart) {
  return graph.exits[dart / 4] == maze_get_wall_bit(dart % 4);
}

/* A thread sets the exit of one node removed in `round`, if the path enters it. Bound like
 * select_nodes. */
__global__ void restore_nodes(Graph graph, unsigned round) {
  uint32_t index = get_thread_index();
  if (index >= graph.node_count || graph.status[index] != round)
    return;
  IncidentCorridors incident(graph.nodes[index]);
  if (!incident.is_traversable())
    return;
  if (is_path_exit(graph, incident.twin_dart[0]))
    graph.exits[index] = maze_get_wall_bit(incident.side[1]);
  else if (is_path_exit(graph, incident.twin_dart[1]))
    graph.exits[index] = maze_get_wall_bit(incident.side[0]);
}

} // namespace

Contraction contract_graph(StreamScope &scope, const Graph &graph) {
  NVTX3_FUNC_RANGE();
  Contraction contraction = {0, graph.node_count};
  auto *removed_count = scope.allocate<uint32_t>(1);
  for (uint32_t last_removed = contraction.remaining_nodes;
       last_removed > kMinRemovedPerMaze * graph.maze_count &&
       contraction.round_count < kMaxRounds;) {
    scope.fill(removed_count, 0, 1);
    for (unsigned i = 0; i < kRoundsPerCheck; i++) {
      contraction.round_count++;
      scope.launch(select_nodes, make_linear_shape(graph.node_count, kNodeThreads), graph,
                   contraction.round_count, removed_count);
      scope.launch(remove_nodes, make_linear_shape(graph.node_count, kNodeThreads), graph,
                   contraction.round_count);
    }
    if (!scope.read(&last_removed, removed_count))
      break;
    contraction.remaining_nodes -= last_removed;
  }
  return contraction;
}

void expand_path(StreamScope &scope, const Graph &graph, Contraction contraction) {
  NVTX3_FUNC_RANGE();
  for (unsigned round = contraction.round_count; round > 0; round--)
    scope.launch(restore_nodes, make_linear_shape(graph.node_count, kNodeThreads), graph, round);
}

} // namespace gpf::maze
