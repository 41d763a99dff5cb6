#include "maze/backend.h"

/* Cells or pixels per range: a few hundred microseconds, which amortizes waking a thread. */
#define RANGE_COST 32768

static const MazeBackend cpu_backend = {
    .kruskal = maze_kruskal_cpu,
    .walk = maze_walk_cpu,
    .run_pass = maze_run_pass_cpu,
    .solve = maze_solve_cpu,
    .find_paths = maze_find_paths_cpu,
    .draw_strip = maze_draw_strip_cpu,
    .draw_frames = maze_draw_frames_cpu,
};

#ifdef GPF_HAVE_CUDA
static const MazeBackend cuda_backend = {
    .kruskal = maze_kruskal_cuda,
    .run_pass = maze_run_pass_cuda,
    .solve = maze_solve_cuda,
    .find_paths = maze_find_paths_cuda,
    .draw_strip = maze_draw_strip_cuda,
    .draw_frames = maze_draw_frames_cuda,
};
#endif

const MazeBackend *maze_get_backend(const GpfExecutor *executor) {
  return GPF_EXECUTOR_SELECT(executor, &cpu_backend, &cuda_backend);
}

typedef struct {
  const GpfContext *context;
  MazeRangeTask task;
  gpointer data;
  gsize item_count;
  gsize range_length;
} RangeJob;

static void run_range(gpointer data, gsize index) {
  const RangeJob *job = data;
  gsize first = index * job->range_length;
  if (!gpf_context_is_cancelled(job->context))
    job->task(job->data, first, MIN(first + job->range_length, job->item_count));
}

gboolean maze_run_ranges(GpfContext *context, gsize item_count, gsize item_cost, MazeRangeTask task,
                         gpointer data, GError **error) {
  RangeJob job = {context, task, data, item_count, MAX(RANGE_COST / item_cost, 1)};
  gpf_context_parallel_for(context, (item_count + job.range_length - 1) / job.range_length,
                           run_range, &job);
  return gpf_context_check_not_cancelled(context, error);
}
