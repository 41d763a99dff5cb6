#include "maze/backend.h"
#include "maze/graph.cuh"

gboolean maze_solve_cuda(GpfExecutor *executor, const GpfMazes *mazes, GpfMazeEndpoints endpoints,
                         guint8 *solved, GpfMazeSolveResult *results, GError **error) {
  NVTX3_FUNC_RANGE();
  using namespace gpf::maze;
  gpf::StreamScope scope(executor, error);
  auto *device_results = scope.allocate<GpfMazeSolveResult>(mazes->count);
  scope.fill(device_results, 0, mazes->count);

  Graph graph = build_graph(scope, *mazes, endpoints, solved, device_results);
  Contraction contraction = contract_graph(scope, graph);
  find_path(scope, graph, contraction.remaining_nodes, solved, device_results);
  expand_path(scope, graph, contraction);
  mark_corridors(scope, graph, solved);
  return scope.read(results, device_results, mazes->count);
}
