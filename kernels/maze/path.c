/* Host-side operations around the solver: clearance, and the inspection of its result. */
#include "maze/path.h"

#include <string.h>

#include "maze/bitmap.h"

GArray *maze_find_endpoint_cells(const guint8 *cells, GpfMazeSize size) {
  constexpr gsize CHUNK_LENGTH = 256; /* cells tested by one vectorised loop */
  GArray *indexes = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (gsize first = 0, area = maze_get_area(size); first < area; first += CHUNK_LENGTH) {
    gsize end = MIN(first + CHUNK_LENGTH, area);
    guint8 marks = 0;
    for (gsize i = first; i < end; i++)
      marks |= cells[i];
    for (guint32 i = first; marks & MAZE_ENDPOINT_BITS && i < end; i++)
      if (cells[i] & MAZE_ENDPOINT_BITS)
        g_array_append_val(indexes, i);
  }
  return indexes;
}

/* Connected cells of a shortest path are consecutive, so each has one successor. */
GArray *gpf_maze_trace_path(const guint8 *cells, GpfMazeSize size, guint32 start_index) {
  g_return_val_if_fail(cells && start_index < maze_get_area(size), nullptr);
  GArray *points = g_array_new(FALSE, FALSE, sizeof(GpfMazePoint));
  const guint8 *cell = cells + start_index;
  guint8 entry_side = 0;
  /* The length limit ends a cycle, which cells from an application may have. */
  while (cell && *cell & GPF_MAZE_PATH && points->len < maze_get_area(size)) {
    GpfMazePoint point = maze_get_point(size, cell - cells);
    g_array_append_val(points, point);
    guint8 sides = ~entry_side & maze_get_passages(cell, size.width,
                                                   maze_get_inner_sides(size, point.x, point.y));
    const guint8 *next = nullptr;
    for (; sides && !next; sides &= sides - 1) {
      guint side = maze_get_first_side(sides);
      const guint8 *neighbour = cell + maze_get_index_delta(side, size.width);
      next = *neighbour & GPF_MAZE_PATH ? neighbour : nullptr;
      entry_side = maze_get_wall_bit(maze_get_opposite_side(side));
    }
    cell = next;
  }
  return points;
}

static bool is_near_solid_cell(const guint8 *cells, GpfMazeSize size, GpfMazePoint point,
                               guint distance) {
  guint8 bits = 0;
  for (guint y = MAX(point.y, distance) - distance; y <= MIN(point.y + distance, size.height - 1);
       y++)
    for (guint x = MAX(point.x, distance) - distance; x <= MIN(point.x + distance, size.width - 1);
         x++)
      bits |= cells[y * size.width + x];
  return bits & GPF_MAZE_SOLID;
}

gboolean gpf_maze_check_grid_endpoints(const guint8 *cells, GpfMazeSize size,
                                       const GpfMazeSolveResult *result, guint clearance,
                                       GError **error) {
  g_return_val_if_fail(cells && result && clearance <= GPF_MAZE_MAX_CELLS, FALSE);
  g_autoptr(GArray) endpoints = maze_find_endpoint_cells(cells, size);
  for (guint i = 0; i < endpoints->len; i++) {
    guint32 index = g_array_index(endpoints, guint32, i);
    GpfMazePoint point = maze_get_point(size, index);
    const char *role = cells[index] & GPF_MAZE_START ? "start" : "goal";
    if (!(cells[index] & GPF_MAZE_START) && result->goal_count > 1)
      continue;
    if ((cells[index] & GPF_MAZE_WALLS) == GPF_MAZE_MARGIN) {
      g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                  "The %s, %u,%u, is in the margin outside the maze's outline. Set `%s` to a cell "
                  "inside it or, if the image is a map, parse it without blocking the margin.",
                  role, point.x, point.y, role);
      return FALSE;
    }
    if (is_near_solid_cell(cells, size, point, clearance)) {
      g_set_error(
          error, GPF_ERROR, GPF_ERROR_SETTINGS,
          "The %s, %u,%u, has fewer than %u open cells between it and a wall. Move `%s`, or "
          "reduce `clearance`.",
          role, point.x, point.y, clearance, role);
      return FALSE;
    }
  }
  return TRUE;
}

GpfBytes *maze_copy_to_host(GpfExecutor *executor, GpfBytes *cells, GError **error) {
  g_autoptr(GpfBytes) host = gpf_executor_download(executor, cells, error);
  GpfBytes *copy =
      host ? gpf_bytes_new(gpf_executor_get_context(executor), GPF_MEMORY_HOST, host->size, error)
           : nullptr;
  if (copy)
    memcpy(copy->data, host->data, host->size);
  return copy;
}

/* Walls in every cell that is within `clearance` of a solid one. */
static bool inflate_obstacles(GpfContext *context, guint8 *cells, GpfMazeSize size, guint clearance,
                              GError **error) {
  g_auto(MazeBitmap) obstacles = {};
  if (!maze_bitmap_init_from_bytes(&obstacles, context, cells, size, GPF_MAZE_SOLID, error))
    return false;
  maze_bitmap_dilate(&obstacles, clearance, clearance);
  for (guint y = 0; y < size.height; y++) {
    const guint64 *row = maze_bitmap_get_row(&obstacles, y);
    for (guint x = 0; x < size.width;) {
      x = maze_bitmap_find(row, x, size.width, true);
      for (guint end = maze_bitmap_find(row, x, size.width, false); x < end; x++)
        cells[(gsize)y * size.width + x] |= GPF_MAZE_WALLS;
    }
  }
  return true;
}

GpfBytes *maze_solve_with_clearance(GpfExecutor *executor, GpfBytes *cells, GpfMazeSize size,
                                    GpfMazeEndpoints endpoints, guint clearance,
                                    GpfMazeSolveResult *results, GError **error) {
  gsize area = maze_get_area(size);
  g_autoptr(GpfBytes) original = gpf_executor_download(executor, cells, error);
  g_autoptr(GpfBytes) inflated = original ? maze_copy_to_host(executor, original, error) : nullptr;
  if (!inflated)
    return nullptr;
  for (gsize offset = 0; offset < cells->size; offset += area)
    if (!inflate_obstacles(gpf_executor_get_context(executor), inflated->data + offset, size,
                           clearance, error))
      return nullptr;

  g_autoptr(GpfBytes) input = gpf_executor_gather(executor, &inflated, 1, error);
  g_autoptr(GpfBytes) solved =
      input ? gpf_maze_solve(executor, &(GpfMazes){input->data, size, cells->size / area},
                             endpoints, results, error)
            : nullptr;
  GpfBytes *output = solved ? gpf_executor_download(executor, solved, error) : nullptr;
  if (!output)
    return nullptr;
  guint8 *restrict output_cells = output->data;
  const guint8 *restrict original_cells = original->data;
  for (gsize i = 0, cell_count = cells->size; i < cell_count; i++)
    output_cells[i] = (output_cells[i] & ~GPF_MAZE_WALLS) | (original_cells[i] & GPF_MAZE_WALLS);
  return output;
}
