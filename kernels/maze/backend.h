/* The back-end interface for mazes. Cell and pixel pointers are in the executor's memory. */
#pragma once

#include "maze/generate.h"
#include "maze/rasterizer.h"

G_BEGIN_DECLS

/* Writes `maze_count` spanning trees. A wall is open if either adjacent cell has its bit clear. */
typedef gboolean MazeCarve(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                           guint maze_count, guint8 *cells, GError **error);

typedef gboolean MazeRunPass(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                             guint maze_count, MazePass pass, const guint8 *input, guint8 *output,
                             GError **error);

/* As gpf_maze_solve(). */
typedef gboolean MazeSolve(GpfExecutor *executor, const GpfMazes *mazes, GpfMazeEndpoints endpoints,
                           guint8 *solved, GpfMazeSolveResult *results, GError **error);

/* Sets `has_path[i]`, in host memory, to whether maze i has a cell with GPF_MAZE_PATH. */
typedef gboolean MazeFindPaths(GpfExecutor *executor, const GpfMazes *mazes, guint8 *has_path,
                               GError **error);

typedef gboolean MazeDrawStrip(GpfExecutor *executor, const MazeCanvas *canvas, guint depth,
                               const GpfPngStrip *strip, GError **error);

typedef gboolean MazeDrawFrames(GpfExecutor *executor, const MazeCanvas *canvas,
                                const MazeFrameFormat *format, guint8 *frames, GError **error);

typedef struct {
  MazeCarve *kruskal;
  MazeCarve *walk; /* sequential algorithms; CPU only */
  MazeRunPass *run_pass;
  MazeSolve *solve;
  MazeFindPaths *find_paths;
  MazeDrawStrip *draw_strip;
  MazeDrawFrames *draw_frames;
} MazeBackend;

const MazeBackend *maze_get_backend(const GpfExecutor *executor);

/* Whether `mazes` is non-null and meets the invariants of GpfMazes. */
bool maze_is_valid_batch(const GpfMazes *mazes);

MazeCarve maze_kruskal_cpu, maze_kruskal_cuda, maze_walk_cpu;
MazeRunPass maze_run_pass_cpu, maze_run_pass_cuda;
MazeSolve maze_solve_cpu, maze_solve_cuda;
MazeFindPaths maze_find_paths_cpu, maze_find_paths_cuda;
MazeDrawStrip maze_draw_strip_cpu, maze_draw_strip_cuda;
MazeDrawFrames maze_draw_frames_cpu, maze_draw_frames_cuda;

/* Calls `task` on the threads of `context` for subranges of `item_count` items, of `item_cost`
 * cells or pixels each. Fails on cancellation, which may leave ranges skipped or incomplete. */
typedef void (*MazeRangeTask)(gpointer data, gsize first, gsize end);
gboolean maze_run_ranges(GpfContext *context, gsize item_count, gsize item_cost, MazeRangeTask task,
                         gpointer data, GError **error);

/* Iterations of an inner loop between polls for cancellation: at most a few milliseconds. */
#define MAZE_POLL_INTERVAL ((gsize)1 << 16)

/* For the condition of a long loop. Reads the flag once in MAZE_POLL_INTERVAL iterations. */
static inline gboolean maze_poll_cancelled(const GpfContext *context, gsize iteration) {
  return G_UNLIKELY((iteration + 1) % MAZE_POLL_INTERVAL == 0) && gpf_context_is_cancelled(context);
}

G_END_DECLS
