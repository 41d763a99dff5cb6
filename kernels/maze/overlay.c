#include "maze/overlay.h"

#include <math.h>

#include "maze/path.h"

/* A disc of this radius covers a pixel centre wherever it is. */
static constexpr float MIN_RADIUS = 0.75F;
/* Of the clearance, in a passage that is narrower than is typical. */
static constexpr float MAX_RELATIVE_RADIUS = 0.6F;

void maze_overlay_clear(MazeOverlay *overlay) {
  g_clear_pointer(&overlay->source, gpf_bytes_unref);
  g_clear_pointer(&overlay->cells, gpf_bytes_unref);
  g_clear_pointer(&overlay->endpoints, g_array_unref);
  g_clear_pointer(&overlay->path, g_array_unref);
  g_clear_pointer(&overlay->line, g_array_unref);
}

bool maze_overlay_load(MazeOverlay *overlay, GpfExecutor *executor, GpfBytes *cells,
                       GError **error) {
  if (overlay->source == cells)
    return true;
  maze_overlay_clear(overlay);
  if (!(overlay->cells = gpf_executor_download(executor, cells, error)))
    return false;
  GpfMazeSize size = overlay->layout.size;
  const guint8 *data = overlay->cells->data;
  overlay->endpoints = maze_find_endpoint_cells(data, size);
  const guint32 *indexes = (const guint32 *)overlay->endpoints->data;
  for (guint i = 0; i < overlay->endpoints->len && !overlay->path; i++)
    if (data[indexes[i]] & GPF_MAZE_START)
      overlay->path = gpf_maze_trace_path(data, size, indexes[i]);
  if (!overlay->path)
    overlay->path = g_array_new(FALSE, FALSE, sizeof(GpfMazePoint));

  overlay->line = g_array_sized_new(FALSE, FALSE, sizeof(MazeLinePoint), overlay->path->len);
  for (guint i = 0; i < overlay->path->len; i++) {
    GpfMazePoint cell = g_array_index(overlay->path, GpfMazePoint, i);
    MazeLinePoint point = {{cell.x, cell.y}, 0};
    g_array_append_val(overlay->line, point);
  }
  GpfContext *context = gpf_executor_get_context(executor);
  g_auto(MazeBitmap) walls = {};
  if (overlay->layout.passage_width > 1 && overlay->line->len > 0 &&
      !(maze_bitmap_init_from_bytes(&walls, context, data, size, GPF_MAZE_SOLID, error) &&
        maze_centre_line(context, &walls, overlay->layout.passage_width, &overlay->line, error)))
    return false;
  overlay->source = gpf_bytes_ref(cells);
  return true;
}

guint maze_overlay_count_points(const MazeOverlay *overlay, double hidden_fraction) {
  return llround(overlay->line->len * (1 - hidden_fraction));
}

/* Sets `bit` in the open cells of a disc or a square. */
static void paint_shape(guint8 *cells, GpfMazeSize size, MazeVector centre, float radius,
                        bool is_square, guint8 bit) {
  radius = MAX(radius, MIN_RADIUS);
  gint64 bottom = MIN((gint64)(centre.y + radius), size.height - 1);
  for (gint64 y = ceilf(MAX(centre.y - radius, 0)); y <= bottom; y++) {
    float height = y - centre.y;
    float half_width = is_square ? radius : sqrtf(MAX(radius * radius - height * height, 0));
    guint8 *row = cells + y * size.width;
    gint64 right = MIN((gint64)(centre.x + half_width), size.width - 1);
    for (gint64 x = ceilf(MAX(centre.x - half_width, 0)); x <= right; x++)
      row[x] |= row[x] & GPF_MAZE_SOLID ? 0 : bit;
  }
}

static void paint_wide_line(const MazeOverlay *overlay, guint point_count, guint8 *cells) {
  const MazeLinePoint *points = (const MazeLinePoint *)overlay->line->data;
  for (guint i = 0; i < point_count; i++) {
    MazeVector from = points[i - (i > 0)].position;
    MazeVector to = points[i].position;
    float radius = MIN(MAZE_LINE_RADIUS * overlay->layout.passage_width,
                       MAX_RELATIVE_RADIUS * points[i].clearance);
    /* Discs this close leave notches of at most a quarter of a pixel. */
    guint step_count = hypotf(to.x - from.x, to.y - from.y) / sqrtf(2 * MAX(radius, 0.2F)) + 1;
    for (guint step = 1; step <= step_count; step++)
      paint_shape(cells, overlay->layout.size,
                  (MazeVector){from.x + (to.x - from.x) * step / step_count,
                               from.y + (to.y - from.y) * step / step_count},
                  radius, false, GPF_MAZE_PATH);
  }
}

static void enlarge_endpoints(const MazeOverlay *overlay, guint8 *cells) {
  for (guint i = 0; i < overlay->endpoints->len; i++) {
    guint32 index = g_array_index(overlay->endpoints, guint32, i);
    GpfMazePoint point = maze_get_point(overlay->layout.size, index);
    bool is_goal = !(overlay->cells->data[index] & GPF_MAZE_START);
    paint_shape(cells, overlay->layout.size, (MazeVector){point.x, point.y},
                (is_goal ? MAZE_GOAL_RADIUS : MAZE_START_RADIUS) * overlay->layout.passage_width,
                is_goal, is_goal ? GPF_MAZE_GOAL : GPF_MAZE_START);
  }
}

GpfBytes *maze_overlay_paint(const MazeOverlay *overlay, GpfExecutor *executor,
                             double hidden_fraction, bool has_marks, GError **error) {
  GpfBytes *cells = maze_copy_to_host(executor, overlay->cells, error);
  if (!cells)
    return nullptr;
  bool is_wide = overlay->layout.passage_width > 1;
  guint point_count = maze_overlay_count_points(overlay, hidden_fraction);
  for (guint i = is_wide ? 0 : point_count; i < overlay->path->len; i++) {
    GpfMazePoint point = g_array_index(overlay->path, GpfMazePoint, i);
    cells->data[point.y * overlay->layout.size.width + point.x] &= ~GPF_MAZE_PATH;
  }
  if (is_wide)
    paint_wide_line(overlay, point_count, cells->data);
  if (is_wide && has_marks)
    enlarge_endpoints(overlay, cells->data);
  return cells;
}
