#include <string.h>

#include "maze/backend.h"

typedef struct {
  const GpfContext *context;
  const GpfMazes *mazes;
  guint8 *has_path;
} PathScan;

static void scan_mazes(gpointer data, gsize first, gsize end) {
  const PathScan *scan = data;
  gsize area = maze_get_area(scan->mazes->size);
  for (gsize maze = first; maze < end; maze++) {
    const guint8 *cells = scan->mazes->cells + maze * area;
    guint8 marks = 0;
    for (gsize offset = 0; offset < area && !(marks & GPF_MAZE_PATH);
         offset += MAZE_POLL_INTERVAL) {
      if (gpf_context_is_cancelled(scan->context))
        return;
      for (gsize i = offset; i < MIN(offset + MAZE_POLL_INTERVAL, area); i++)
        marks |= cells[i];
    }
    scan->has_path[maze] = (marks & GPF_MAZE_PATH) != 0;
  }
}

gboolean maze_find_paths_cpu(GpfExecutor *executor, const GpfMazes *mazes, guint8 *has_path,
                             GError **error) {
  PathScan scan = {gpf_executor_get_context(executor), mazes, has_path};
  return maze_run_ranges(gpf_executor_get_context(executor), mazes->count,
                         maze_get_area(mazes->size), scan_mazes, &scan, error);
}

typedef struct {
  MazeCanvas canvas;
  GpfPngStrip rows;
  guint depth;            /* bits per PNG pixel, or 0 for raw frames */
  MazeFrameFormat format; /* raw frames only */
} Job;

/* Inlined for each constant that the caller sets in `canvas`. Returns whether the row has a mark.
 */
[[gnu::always_inline]] static inline bool rasterize_row(const Job *job, MazeCanvas canvas,
                                                        MazeRowRasterizer rasterizer, guint8 *row) {
  if (job->depth == 0) {
    maze_rasterize_span(&rasterizer, &canvas, &job->format, 0, canvas.width, row);
    return rasterizer.has_drawn_mark;
  }
  for (guint x = 0; x < canvas.width; x += 32 / job->depth, row += 4) {
    guint32 word = maze_rasterize_word(&rasterizer, &canvas, job->depth);
    memcpy(row, &word, sizeof word);
  }
  return rasterizer.has_drawn_mark;
}

/* The usual case has its own loop, without the tests for the options. */
[[gnu::flatten]] static bool draw_row(const Job *job, MazeRowRasterizer rasterizer, guint8 *row) {
  MazeCanvas canvas = job->canvas;
  if (canvas.has_marks || canvas.is_masked || canvas.fills_cells)
    return rasterize_row(job, canvas, rasterizer, row);
  canvas.has_marks = canvas.is_masked = canvas.fills_cells = FALSE;
  rasterizer.mark = 0;
  /* The scale of the largest mazes, at which the zone tests reduce to the phase. */
  if (canvas.scale.passage == 1 && canvas.scale.wall == 1) {
    canvas.scale = (GpfMazeScale){1, 1};
    return rasterize_row(job, canvas, rasterizer, row);
  }
  return rasterize_row(job, canvas, rasterizer, row);
}

static void draw_rows(gpointer data, gsize first, gsize end) {
  /* A local copy, so that the compiler can rule out aliasing with the pixel stores. */
  const Job job = *(const Job *)data;
  MazeRowRasterizer previous = {};
  bool has_mark = false;
  for (gsize y = first; y < end; y++) {
    guint8 *row = job.rows.rows + y * job.rows.stride;
    MazeRowRasterizer rasterizer = maze_make_rasterizer(&job.canvas, job.rows.first_row + y, 0);
    if (y > first && !has_mark && rasterizer.cells == previous.cells &&
        rasterizer.row == previous.row && rasterizer.row_zone == previous.row_zone)
      memcpy(row, row - job.rows.stride, job.rows.stride);
    else
      has_mark = draw_row(&job, rasterizer, row);
    previous = rasterizer;
  }
}

gboolean maze_draw_strip_cpu(GpfExecutor *executor, const MazeCanvas *canvas, guint depth,
                             const GpfPngStrip *strip, GError **error) {
  Job job = {.canvas = *canvas, .rows = *strip, .depth = depth};
  return maze_run_ranges(gpf_executor_get_context(executor), strip->row_count, canvas->width,
                         draw_rows, &job, error);
}

gboolean maze_draw_frames_cpu(GpfExecutor *executor, const MazeCanvas *canvas,
                              const MazeFrameFormat *format, guint8 *frames, GError **error) {
  Job job = {.canvas = *canvas,
             .rows = {frames, format->stride, 0, (guint64)canvas->height * canvas->mazes.count},
             .format = *format};
  return maze_run_ranges(gpf_executor_get_context(executor), job.rows.row_count, canvas->width,
                         draw_rows, &job, error);
}
