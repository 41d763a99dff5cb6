#include "maze_samples.h"

#include "maze_search.h"
#include "support.h"

GBytes *test_maze_generate(GpfExecutor *executor, GpfMazeGeneratorParameters parameters,
                           guint maze_count) {
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) cells = gpf_maze_generate(executor, &parameters, maze_count, &error);
  g_assert_no_error(error);
  return test_download(cells);
}

void test_maze_fill_random(GRand *random, GpfMazeSize size, double wall_probability,
                           double solid_probability, guint goal_count, guint8 *cells) {
  int area = size.width * size.height;
  for (int i = 0; i < area; i++) {
    cells[i] = g_rand_double(random) < solid_probability ? GPF_MAZE_SOLID : 0;
    for (guint side = 0; side < 4; side++)
      cells[i] |= g_rand_double(random) < wall_probability ? GPF_MAZE_WEST << side : 0;
  }
  for (guint i = 0; i <= goal_count; i++) {
    guint8 *cell = cells + g_rand_int_range(random, 0, area);
    *cell = (*cell & ~GPF_MAZE_SOLID) | (i == 0 ? GPF_MAZE_START : GPF_MAZE_GOAL);
  }
}

static gboolean has_wall(const guint8 *cells, GpfMazeSize size, guint x, guint y, guint8 wall) {
  return x < size.width && y < size.height && cells[y * size.width + x] & (wall | GPF_MAZE_SOLID);
}

gboolean test_maze_is_blocked(const guint8 *cells, GpfMazeSize size, guint x, guint y,
                              guint8 wall) {
  return has_wall(cells, size, x, y, wall) ||
         (wall == GPF_MAZE_WEST ? has_wall(cells, size, x - 1, y, GPF_MAZE_EAST)
                                : has_wall(cells, size, x, y - 1, GPF_MAZE_SOUTH));
}

int test_maze_solve(guint8 *cells, GpfMazeSize size) {
  gsize area = (gsize)size.width * size.height;
  g_autofree guint8 *normalized = g_malloc(area);
  for (gsize i = 0; i < area; i++) {
    guint x = i % size.width;
    guint y = i / size.width;
    gboolean west = x == 0 || test_maze_is_blocked(cells, size, x, y, GPF_MAZE_WEST);
    gboolean east =
        x + 1 == size.width || test_maze_is_blocked(cells, size, x + 1, y, GPF_MAZE_WEST);
    normalized[i] = (cells[i] & (GPF_MAZE_START | GPF_MAZE_GOAL)) | west * GPF_MAZE_WEST |
                    east * GPF_MAZE_EAST |
                    test_maze_is_blocked(cells, size, x, y, GPF_MAZE_NORTH) * GPF_MAZE_NORTH |
                    test_maze_is_blocked(cells, size, x, y + 1, GPF_MAZE_NORTH) * GPF_MAZE_SOUTH;
  }
  int length = test_maze_search(normalized, size.width, area);
  for (gsize i = 0; i < area; i++)
    cells[i] = (cells[i] & ~GPF_MAZE_PATH) | (normalized[i] & GPF_MAZE_PATH);
  return length;
}
