#include "maze_search.h"

#include "gpf/maze.h"

#define SIDE_COUNT 4

/* Searches from the goals, so that the path follows decreasing distances from the start. */
int test_maze_search(guint8 *cells, gint64 width, gint64 area) {
  const gint64 index_deltas[SIDE_COUNT] = {-1, -width, 1, width};
  g_autofree guint32 *queue = g_new(guint32, area);
  g_autofree guint32 *cells_to_goal = g_new0(guint32, area);
  gint64 tail = 0;
  gint64 start = 0;
  for (gint64 cell = 0; cell < area; cell++) {
    if (cells[cell] & GPF_MAZE_START)
      start = cell;
    if (cells[cell] & GPF_MAZE_GOAL) {
      cells_to_goal[cell] = 1;
      queue[tail++] = cell;
    }
  }

  for (gint64 head = 0; head < tail && !cells_to_goal[start]; head++) {
    gint64 cell = queue[head];
    for (int side = 0; side < SIDE_COUNT; side++) {
      gint64 next = cell + index_deltas[side];
      if (!(cells[cell] & GPF_MAZE_WEST << side) && next >= 0 && next < area &&
          !(cells[next] & GPF_MAZE_SOLID) && !cells_to_goal[next]) {
        cells_to_goal[next] = cells_to_goal[cell] + 1;
        /* No cell is queued twice. NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
        queue[tail++] = next;
      }
    }
  }

  gint64 cell = start;
  for (guint32 remaining_cells = cells_to_goal[start]; remaining_cells > 0; remaining_cells--) {
    cells[cell] |= GPF_MAZE_PATH;
    for (int side = 0; side < SIDE_COUNT && remaining_cells > 1; side++) {
      gint64 next = cell + index_deltas[side];
      if (!(cells[cell] & GPF_MAZE_WEST << side) && next >= 0 && next < area &&
          cells_to_goal[next] == remaining_cells - 1) {
        cell = next;
        break;
      }
    }
  }
  return (int)cells_to_goal[start] - 1;
}
