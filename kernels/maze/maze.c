#include "maze/backend.h"

/* Cells per batch that saturate a GPU or a CPU thread, and amortize launches and
 * synchronization. */
#define BATCH_CELLS (4 * GPF_MIB)
#define MAX_BATCH_THREADS 16
/* A larger batch of small mazes would only add latency. */
#define MAX_BATCH_MAZES 2048
/* Worst-case device memory per cell, reached when solving a grid with no walls. */
#define DEVICE_BYTES_PER_CELL 48
/* A random walk takes length^2 steps to cross a maze: about 10^10 at this limit. */
#define WILSON_MAX_DIMENSION 65536

gboolean gpf_maze_check_size(gint64 width, gint64 height, GError **error) {
  if (width >= 1 && height >= 1 && (guint64)width <= GPF_MAZE_MAX_CELLS / height)
    return TRUE;
  g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
              "Maze size %" G_GINT64_FORMAT "x%" G_GINT64_FORMAT
              " is out of range: `width` and `height` must be positive, with a product of at most "
              "%" G_GUINT64_FORMAT " cells (32768x32768).",
              width, height, GPF_MAZE_MAX_CELLS);
  return FALSE;
}

bool maze_is_valid_batch(const GpfMazes *mazes) {
  return mazes && mazes->cells &&
         gpf_maze_check_size(mazes->size.width, mazes->size.height, nullptr) && mazes->count > 0 &&
         mazes->count <= GPF_MAZE_MAX_CELLS / maze_get_area(mazes->size);
}

guint gpf_maze_get_batch_limit(const GpfContext *context, GpfBackend backend, GpfMazeSize size) {
  g_return_val_if_fail(context && gpf_maze_check_size(size.width, size.height, nullptr), 1);
  gsize cell_count =
      backend == GPF_BACKEND_CUDA
          ? MIN(BATCH_CELLS, gpf_context_get_device_budget(context) / DEVICE_BYTES_PER_CELL)
          : BATCH_CELLS * MIN(gpf_context_get_thread_count(context), MAX_BATCH_THREADS);
  return CLAMP(cell_count / maze_get_area(size), 1, MAX_BATCH_MAZES);
}

gboolean gpf_maze_algorithm_is_parallel(GpfMazeAlgorithm algorithm) {
  return algorithm == GPF_MAZE_KRUSKAL || algorithm == GPF_MAZE_SIDEWINDER;
}

gboolean gpf_maze_check_parameters(const GpfMazeGeneratorParameters *parameters, GpfBackend backend,
                                   GError **error) {
  g_return_val_if_fail(parameters && parameters->algorithm <= GPF_MAZE_WILSON, FALSE);
  if (!gpf_maze_check_size(parameters->size.width, parameters->size.height, error))
    return FALSE;
  if (!(parameters->braid >= 0 && parameters->braid <= 1)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "`braid` is %g; expected a fraction from 0 to 1.", parameters->braid);
    return FALSE;
  }
  if (backend == GPF_BACKEND_CUDA && !gpf_maze_algorithm_is_parallel(parameters->algorithm)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The %s algorithm is sequential and has no CUDA implementation. Change `backend`, "
                "or set `algorithm` to kruskal or sidewinder.",
                parameters->algorithm == GPF_MAZE_WILSON ? "wilson" : "backtracker");
    return FALSE;
  }
  if (parameters->algorithm == GPF_MAZE_WILSON &&
      MAX(parameters->size.width, parameters->size.height) > WILSON_MAX_DIMENSION) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
                "The wilson algorithm is limited to %d cells per dimension, because its run time "
                "is quadratic. Select another `algorithm`.",
                WILSON_MAX_DIMENSION);
    return FALSE;
  }
  return TRUE;
}

static gboolean carve_spanning_trees(GpfExecutor *executor,
                                     const GpfMazeGeneratorParameters *parameters, guint maze_count,
                                     guint8 *cells, GError **error) {
  const MazeBackend *backend = maze_get_backend(executor);
  /* A single row or column has only one spanning tree, which sidewinder finds in linear time. */
  bool is_line = parameters->size.width == 1 || parameters->size.height == 1;
  switch (is_line && parameters->algorithm == GPF_MAZE_WILSON ? GPF_MAZE_SIDEWINDER
                                                              : parameters->algorithm) {
  case GPF_MAZE_KRUSKAL:
    return backend->kruskal(executor, parameters, maze_count, cells, error);
  case GPF_MAZE_SIDEWINDER:
    return backend->run_pass(executor, parameters, maze_count, MAZE_PASS_SIDEWINDER, cells, cells,
                             error);
  default:
    return backend->walk(executor, parameters, maze_count, cells, error);
  }
}

GpfBytes *gpf_maze_generate(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                            guint maze_count, GError **error) {
  g_return_val_if_fail(executor && maze_count > 0, nullptr);
  if (!gpf_maze_check_parameters(parameters, gpf_executor_get_backend(executor), error))
    return nullptr;
  gsize size = (gsize)maze_get_area(parameters->size) * maze_count;
  g_return_val_if_fail(size <= GPF_MAZE_MAX_CELLS, nullptr);
  g_autoptr(GpfBytes) scratch = gpf_executor_alloc(executor, size, error);
  g_autoptr(GpfBytes) cells = scratch ? gpf_executor_alloc(executor, size, error) : nullptr;
  if (!cells || !carve_spanning_trees(executor, parameters, maze_count, scratch->data, error))
    return nullptr;

  MazeRunPass *run_pass = maze_get_backend(executor)->run_pass;
  if (parameters->braid > 0 && !(run_pass(executor, parameters, maze_count, MAZE_PASS_MIRROR,
                                          scratch->data, cells->data, error) &&
                                 run_pass(executor, parameters, maze_count, MAZE_PASS_BRAID,
                                          cells->data, scratch->data, error)))
    return nullptr;
  if (!run_pass(executor, parameters, maze_count, MAZE_PASS_FINALIZE, scratch->data, cells->data,
                error))
    return nullptr;
  return g_steal_pointer(&cells);
}

GpfBytes *gpf_maze_solve(GpfExecutor *executor, const GpfMazes *mazes, GpfMazeEndpoints endpoints,
                         GpfMazeSolveResult *results, GError **error) {
  g_return_val_if_fail(executor && maze_is_valid_batch(mazes) && results, nullptr);
  g_autoptr(GpfBytes) solved =
      gpf_executor_alloc(executor, (gsize)maze_get_area(mazes->size) * mazes->count, error);
  if (!solved ||
      !maze_get_backend(executor)->solve(executor, mazes, endpoints, solved->data, results, error))
    return nullptr;
  return g_steal_pointer(&solved);
}

gboolean gpf_maze_check_result(const GpfMazeSolveResult *result, GpfMazeSize size, GError **error) {
  g_return_val_if_fail(result && size.width > 0, FALSE);
  if (maze_has_valid_endpoints(result))
    return TRUE;
  if (result->start_count == 0 || result->goal_count == 0) {
    const char *endpoint = result->start_count == 0 ? "start" : "goal";
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The maze has no %s. Set `%s` to the x,y of a cell.", endpoint, endpoint);
  } else if (result->start_count > 1) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The maze has %u starts. Select one with `start`.", result->start_count);
  } else {
    const char *endpoint = result->solid_start ? "start" : "goal";
    guint32 cell = (result->solid_start ? result->solid_start : result->solid_goal) - 1;
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The %s, %u,%u, is a solid cell. Set `%s` to an open cell.", endpoint,
                cell % size.width, cell / size.width, endpoint);
  }
  return FALSE;
}
