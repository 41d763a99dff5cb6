/* Compares the solver with a reference breadth-first search. */
#include <string.h>

#include "maze_samples.h"
#include "support.h"

static GBytes *solve_mazes(GpfExecutor *executor, const guint8 *cells, GpfMazeSize size,
                           guint maze_count, GpfMazeEndpoints endpoints,
                           GpfMazeSolveResult *results) {
  g_autoptr(GpfBytes) input =
      test_upload(executor, cells, (gsize)size.width * size.height * maze_count);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) solved = gpf_maze_solve(executor, &(GpfMazes){input->data, size, maze_count},
                                              endpoints, results, &error);
  g_assert_no_error(error);
  return test_download(solved);
}

/* The CPU back end has different code paths for low and high `thread_count`. */
static GpfExecutor *create_executor(guint thread_count) {
  g_autoptr(GpfContext) context = gpf_context_new(thread_count);
  return test_get_backend() == GPF_BACKEND_CPU ? gpf_executor_new(context, GPF_BACKEND_CPU, nullptr)
                                               : test_executor_new(GPF_BACKEND_CUDA);
}

/* Returns the number of mazes that have a path. */
static guint assert_solves(const guint8 *cells, GpfMazeSize size, guint maze_count) {
  gsize area = (gsize)size.width * size.height;
  guint8 *expected_cells = g_memdup2(cells, area * maze_count);
  g_autoptr(GBytes) expected = g_bytes_new_take(expected_cells, area * maze_count);
  g_autofree int *expected_lengths = g_new(int, maze_count);
  guint solvable_count = 0;
  for (guint i = 0; i < maze_count; i++) {
    expected_lengths[i] = test_maze_solve(expected_cells + i * area, size);
    solvable_count += expected_lengths[i] >= 0;
  }

  g_autofree GpfMazeSolveResult *results = g_new(GpfMazeSolveResult, maze_count);
  for (guint thread_count = test_get_backend() == GPF_BACKEND_CPU ? 1 : 8; thread_count <= 8;
       thread_count *= 8) {
    g_autoptr(GpfExecutor) executor = create_executor(thread_count);
    g_autoptr(GBytes) actual =
        solve_mazes(executor, cells, size, maze_count, TEST_MAZE_MARKED_ENDPOINTS, results);
    for (guint i = 0; i < maze_count; i++)
      g_assert_cmpint(results[i].length, ==, expected_lengths[i]);
    test_assert_equal(actual, expected);
  }
  return solvable_count;
}

static void test_generated_mazes(void) {
  static const struct {
    GpfMazeGeneratorParameters parameters;
    guint maze_count;
  } cases[] = {
      {{{1, 1}, GPF_MAZE_KRUSKAL, 0, 0}, 3},         {{{32, 32}, GPF_MAZE_KRUSKAL, 1, 0}, 20},
      {{{32, 32}, GPF_MAZE_WILSON, 2, 0.3}, 20},     {{{1, 300}, GPF_MAZE_KRUSKAL, 3, 0}, 2},
      {{{300, 2}, GPF_MAZE_SIDEWINDER, 4, 0.5}, 2},  {{{130, 70}, GPF_MAZE_BACKTRACKER, 5, 0.1}, 3},
      {{{200, 400}, GPF_MAZE_BACKTRACKER, 6, 0}, 1}, {{{200, 400}, GPF_MAZE_KRUSKAL, 7, 0}, 1},
      {{{200, 400}, GPF_MAZE_KRUSKAL, 8, 0.5}, 1},   {{{128, 128}, GPF_MAZE_KRUSKAL, 9, 1}, 1},
  };
  g_autoptr(GpfExecutor) cpu = test_executor_new(GPF_BACKEND_CPU);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GBytes) mazes = test_maze_generate(cpu, cases[i].parameters, cases[i].maze_count);
    g_assert_cmpuint(assert_solves(g_bytes_get_data(mazes, nullptr), cases[i].parameters.size,
                                   cases[i].maze_count),
                     ==, cases[i].maze_count);
  }
}

/* Covers cycles, disconnected regions, solid cells and multiple goals. */
static void test_random_mazes(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  guint total_count = 0;
  guint solvable_count = 0;
  for (guint iteration = 0; iteration < 64; iteration++) {
    GpfMazeSize size = {g_rand_int_range(random, 1, iteration % 4 ? 20 : 140),
                        g_rand_int_range(random, 1, iteration % 8 ? 70 : 450)};
    guint maze_count = iteration % 8 ? 6 : 1;
    gsize area = (gsize)size.width * size.height;
    g_autofree guint8 *cells = g_malloc(area * maze_count);
    for (guint i = 0; i < maze_count; i++)
      test_maze_fill_random(random, size, iteration % 3 * 0.11, iteration % 5 * 0.06, 1 + i % 3 * 2,
                            cells + i * area);
    /* The solver must clear an existing path bit. */
    cells[area / 2] |= GPF_MAZE_PATH;
    solvable_count += assert_solves(cells, size, maze_count);
    total_count += maze_count;
  }
  g_assert_cmpuint(solvable_count, >, total_count / 3);
  g_assert_cmpuint(solvable_count, <, total_count);
}

/* Nearly every cell is on some shortest path, so any tie-breaking error changes the output. */
static void test_tie_breaking_without_walls(void) {
  GpfMazeSize size = {70, 400};
  gsize area = (gsize)size.width * size.height;
  gsize corners[] = {0, size.width - 1, area - size.width, area - 1};
  g_autofree guint8 *cells = g_malloc(area);
  for (guint i = 0; i < G_N_ELEMENTS(corners); i++) {
    memset(cells, 0, area);
    cells[corners[i]] = GPF_MAZE_START;
    cells[corners[3 - i]] = GPF_MAZE_GOAL;
    g_assert_cmpuint(assert_solves(cells, size, 1), ==, 1);
  }
}

static void test_many_goals(void) {
  GpfMazeSize size = {90, 90};
  gsize area = (gsize)size.width * size.height;
  g_autofree guint8 *cells = g_malloc0(area);
  for (gsize i = area / 3; i < area; i += 2)
    cells[i] = GPF_MAZE_GOAL;
  cells[1] = GPF_MAZE_START;
  g_assert_cmpuint(assert_solves(cells, size, 1), ==, 1);
}

static void test_corridor_length_exceeds_16_bits(void) {
  GpfMazeSize size = {400, 400};
  gsize area = (gsize)size.width * size.height;
  g_autofree guint8 *cells = g_malloc(area);
  memset(cells, GPF_MAZE_SOUTH, area);
  for (gsize y = 0; y < size.height; y++)
    cells[y * size.width + (y % 2 ? 0 : size.width - 1)] = 0;
  cells[0] |= GPF_MAZE_START;
  cells[area - size.width] |= GPF_MAZE_GOAL;
  g_assert_cmpuint(assert_solves(cells, size, 1), ==, 1);
}

static void test_endpoints_override_marks(void) {
  enum { S = GPF_MAZE_START, G = GPF_MAZE_GOAL, P = GPF_MAZE_PATH };
  static const guint8 cells[] = {S, 0, 0, G, 0};
  static const struct {
    GpfMazeEndpoints endpoints;
    guint8 solved[sizeof cells];
  } cases[] = {
      {{2, GPF_MAZE_AS_MARKED}, {0, 0, S | P, G | P, 0}},
      {{GPF_MAZE_AS_MARKED, 1}, {S | P, G | P, 0, 0, 0}},
      {{4, 4}, {0, 0, 0, 0, S | G | P}},
  };
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    GpfMazeSolveResult result;
    g_autoptr(GBytes) solved = solve_mazes(executor, cells, (GpfMazeSize){sizeof cells, 1}, 1,
                                           cases[i].endpoints, &result);
    g_assert_cmpmem(g_bytes_get_data(solved, nullptr), sizeof cells, cases[i].solved, sizeof cells);
  }
}

static void test_invalid_endpoint_errors(void) {
  enum { S = GPF_MAZE_START, G = GPF_MAZE_GOAL, X = GPF_MAZE_SOLID, MAZE_COUNT = 5 };
  static const guint8 cells[MAZE_COUNT][4] = {
      {0, 0, 0, G}, {S, 0, 0, 0}, {S, S, 0, G}, {0, S | X, 0, G}, {S, G, G | X, 0}};
  static const char *const expected_messages[MAZE_COUNT] = {"*no start*", "*no goal*", "*2 starts*",
                                                            "The start, 1,0, is a solid cell*",
                                                            "The goal, 0,1, is a solid cell*"};
  GpfMazeSize size = {2, 2};
  GpfMazeSolveResult results[MAZE_COUNT];
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GBytes) solved = solve_mazes(executor, (const guint8 *)cells, size, MAZE_COUNT,
                                         TEST_MAZE_MARKED_ENDPOINTS, results);
  g_assert_cmpmem(g_bytes_get_data(solved, nullptr), sizeof cells, cells, sizeof cells);
  for (guint i = 0; i < MAZE_COUNT; i++) {
    g_autoptr(GError) error = nullptr;
    g_assert_false(gpf_maze_check_result(&results[i], size, &error));
    g_assert_true(g_pattern_match_simple(expected_messages[i], error->message));
  }
}

static void test_large_mazes(void) {
  if (test_skip_unless_large())
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfExecutor) cpu = test_executor_new(GPF_BACKEND_CPU);
  GpfMazeSize size = {3001, 2003};
  for (guint i = 0; i < 4; i++) {
    GpfMazeGeneratorParameters parameters = {size, GPF_MAZE_KRUSKAL, i, i * i / 9.0};
    g_autoptr(GBytes) maze = test_maze_generate(executor, parameters, 1);
    g_autoptr(GBytes) expected = test_maze_generate(cpu, parameters, 1);
    test_assert_equal(maze, expected);
    assert_solves(g_bytes_get_data(maze, nullptr), size, 1);

    g_autoptr(GRand) random = g_rand_new_with_seed(i);
    g_autofree guint8 *cells = g_malloc((gsize)size.width * size.height);
    test_maze_fill_random(random, size, 0, i * 0.12, 1 + i, cells);
    assert_solves(cells, size, 1);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/solve/generated-mazes", test_generated_mazes);
  test_add("/maze/solve/random-mazes", test_random_mazes);
  test_add("/maze/solve/tie-breaking-without-walls", test_tie_breaking_without_walls);
  test_add("/maze/solve/many-goals", test_many_goals);
  test_add("/maze/solve/corridor-length-exceeds-16-bits", test_corridor_length_exceeds_16_bits);
  test_add("/maze/solve/endpoints-override-marks", test_endpoints_override_marks);
  test_add("/maze/solve/invalid-endpoint-errors", test_invalid_endpoint_errors);
  test_add("/maze/solve/large-mazes", test_large_mazes);
  return g_test_run();
}
