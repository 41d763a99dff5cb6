/* The invariants of each generation algorithm. */
#include "maze/generate.h"
#include "maze_samples.h"
#include "runtime/isa.h"
#include "support.h"

/* Sizes near tile boundaries, and sizes in which no cell has four neighbours. */
static const GpfMazeSize sizes[] = {{1, 1},   {2, 1},  {1, 200}, {200, 1},  {3, 3},    {32, 32},
                                    {64, 64}, {65, 2}, {63, 65}, {128, 64}, {129, 131}};

static gboolean is_algorithm_supported(GpfMazeAlgorithm algorithm) {
  return test_get_backend() == GPF_BACKEND_CPU || gpf_maze_algorithm_is_parallel(algorithm);
}

/* Union-find; `parents` holds 1 + the parent index. Returns FALSE if already in the same set. */
static gboolean unite_sets(guint *parents, guint a, guint b) {
  while (parents[a])
    a = parents[a] - 1;
  while (parents[b])
    b = parents[b] - 1;
  if (a != b)
    parents[MAX(a, b)] = MIN(a, b) + 1;
  return a != b;
}

static void assert_border_openings(guint8 cell, GpfMazeSize size, guint x, guint y) {
  guint8 outer_sides = GPF_MAZE_WALLS & ~maze_get_inner_sides(size, x, y);
  guint8 openings =
      (cell & GPF_MAZE_START ? GPF_MAZE_NORTH : 0) | (cell & GPF_MAZE_GOAL ? GPF_MAZE_SOUTH : 0);
  g_assert_cmphex(outer_sides & ~cell, ==, openings);
  g_assert_cmphex(cell & (GPF_MAZE_PATH | GPF_MAZE_SOLID), ==, 0);
}

/* Asserts that the maze is well formed and connected. Returns its number of independent cycles. */
static guint count_cycles(const guint8 *cells, GpfMazeSize size) {
  g_autofree guint *parents = g_new0(guint, maze_get_area(size));
  guint tree_edge_count = 0;
  guint cycle_count = 0;
  guint start_count = 0;
  guint goal_count = 0;
  for (guint i = 0; i < maze_get_area(size); i++) {
    assert_border_openings(cells[i], size, i % size.width, i / size.width);
    start_count += !!(cells[i] & GPF_MAZE_START);
    goal_count += !!(cells[i] & GPF_MAZE_GOAL);
    for (guint side = MAZE_EAST; side <= MAZE_SOUTH; side++) {
      if (!(maze_get_inner_sides(size, i % size.width, i / size.width) & maze_get_wall_bit(side)))
        continue;
      guint next = i + maze_get_index_delta(side, size.width);
      gboolean is_open = !(cells[i] & maze_get_wall_bit(side));
      g_assert_cmpint(is_open, ==,
                      !(cells[next] & maze_get_wall_bit(maze_get_opposite_side(side))));
      if (is_open)
        ++*(unite_sets(parents, i, next) ? &tree_edge_count : &cycle_count);
    }
  }
  g_assert_cmpuint(start_count, ==, 1);
  g_assert_cmpuint(goal_count, ==, 1);
  g_assert_cmpuint(tree_edge_count, ==, maze_get_area(size) - 1);
  return cycle_count;
}

static void test_maze_is_spanning_tree(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (GpfMazeAlgorithm algorithm = 0; algorithm <= GPF_MAZE_WILSON; algorithm++) {
    for (gsize i = 0; is_algorithm_supported(algorithm) && i < G_N_ELEMENTS(sizes); i++) {
      g_autoptr(GBytes) mazes =
          test_maze_generate(executor, (GpfMazeGeneratorParameters){sizes[i], algorithm, i, 0}, 2);
      const guint8 *cells = g_bytes_get_data(mazes, nullptr);
      g_assert_cmpuint(count_cycles(cells, sizes[i]), ==, 0);
      g_assert_cmpuint(count_cycles(cells + maze_get_area(sizes[i]), sizes[i]), ==, 0);
    }
  }
}

static int compare_weights(gconstpointer a, gconstpointer b, gpointer key) {
  return (int)maze_get_weight(*(guint64 *)key, *(const guint32 *)a) -
         (int)maze_get_weight(*(guint64 *)key, *(const guint32 *)b);
}

static void assert_minimum_spanning_tree(GpfExecutor *executor, GpfMazeSize size) {
  GpfMazeGeneratorParameters parameters = {size, GPF_MAZE_KRUSKAL, G_MAXUINT64 - size.width, 0};
  g_autoptr(GBytes) maze = test_maze_generate(executor, parameters, 1);
  const guint8 *cells = g_bytes_get_data(maze, nullptr);

  g_autoptr(GArray) edges = g_array_new(FALSE, FALSE, sizeof(guint32));
  for (guint32 edge = 0; edge < 2 * maze_get_area(size); edge++)
    if (maze_get_inner_sides(size, edge / 2 % size.width, edge / 2 / size.width) &
        maze_edge_to_wall_bit(edge))
      g_array_append_val(edges, edge);
  guint64 key = maze_get_key(&parameters, 0);
  g_array_sort_with_data(edges, compare_weights, &key);

  g_autofree guint *parents = g_new0(guint, maze_get_area(size));
  for (guint i = 0; i < edges->len; i++) {
    guint32 edge = g_array_index(edges, guint32, i);
    g_assert_cmpint(unite_sets(parents, edge / 2, edge / 2 + (edge % 2 ? size.width : 1)), ==,
                    !(cells[edge / 2] & maze_edge_to_wall_bit(edge)));
  }
}

static void test_kruskal_matches_reference(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++)
    assert_minimum_spanning_tree(executor, sizes[i]);
  assert_minimum_spanning_tree(executor, (GpfMazeSize){330, 270});
}

static void test_maze_depends_only_on_seed(void) {
  enum { MAZE_COUNT = 3 };
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfExecutor) cpu = test_executor_new(GPF_BACKEND_CPU);
  for (GpfMazeAlgorithm algorithm = 0; algorithm <= GPF_MAZE_WILSON; algorithm++) {
    for (gsize i = 0; is_algorithm_supported(algorithm) && i < G_N_ELEMENTS(sizes); i++) {
      GpfMazeGeneratorParameters parameters = {sizes[i], algorithm, 41, i % 2 * 0.6};
      g_autoptr(GBytes) batch = test_maze_generate(executor, parameters, MAZE_COUNT);
      gsize area = maze_get_area(sizes[i]);
      for (guint maze_index = 0; maze_index < MAZE_COUNT; maze_index++, parameters.seed++) {
        g_autoptr(GBytes) actual = g_bytes_new_from_bytes(batch, maze_index * area, area);
        g_autoptr(GBytes) expected = test_maze_generate(cpu, parameters, 1);
        test_assert_equal(actual, expected);
      }
    }
  }
}

static double measure_dead_end_fraction(GpfExecutor *executor, GpfMazeAlgorithm algorithm,
                                        double braid) {
  GpfMazeSize size = {200, 200};
  g_autoptr(GBytes) maze =
      test_maze_generate(executor, (GpfMazeGeneratorParameters){size, algorithm, 7, braid}, 1);
  const guint8 *cells = g_bytes_get_data(maze, nullptr);
  g_assert_cmpint(count_cycles(cells, size) > 0, ==, braid > 0);
  guint dead_end_count = 0;
  for (guint i = 0; i < maze_get_area(size); i++)
    dead_end_count += __builtin_popcount(cells[i] & GPF_MAZE_WALLS) == 3;
  return (double)dead_end_count / maze_get_area(size);
}

static void test_dead_end_fractions(void) {
  /* Wilson's is 8 (1 - 2 / pi) / pi^2. */
  static const double expected_fractions[] = {[GPF_MAZE_KRUSKAL] = 0.306,
                                              [GPF_MAZE_SIDEWINDER] = 0.278,
                                              [GPF_MAZE_BACKTRACKER] = 0.1,
                                              [GPF_MAZE_WILSON] = 0.2945};
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  for (GpfMazeAlgorithm algorithm = 0; algorithm <= GPF_MAZE_WILSON; algorithm++) {
    if (is_algorithm_supported(algorithm)) {
      double fraction = measure_dead_end_fraction(executor, algorithm, 0);
      g_assert_cmpfloat_with_epsilon(fraction, expected_fractions[algorithm], 0.005);
    }
  }
}

static void test_braid_removes_requested_fraction(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  double unbraided_fraction = measure_dead_end_fraction(executor, GPF_MAZE_KRUSKAL, 0);
  for (guint quarters = 1; quarters < 4; quarters++) {
    double remaining_fraction =
        measure_dead_end_fraction(executor, GPF_MAZE_KRUSKAL, quarters / 4.0) / unbraided_fraction;
    g_assert_cmpfloat_with_epsilon(remaining_fraction, 1 - quarters / 4.0, 0.02);
  }
  g_assert_cmpfloat(measure_dead_end_fraction(executor, GPF_MAZE_KRUSKAL, 1), ==, 0);
}

static void test_wilson_is_uniform(void) {
  enum { TREE_COUNT = 192, SAMPLES_PER_TREE = 200, DIMENSION = 3 };
  /* Chi-squared with 191 degrees of freedom, at p = 0.001. */
  const double critical_value = 257;
  if (test_skip_unless(GPF_BACKEND_CPU, "wilson runs on the CPU"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  g_autoptr(GBytes) mazes = test_maze_generate(
      executor, (GpfMazeGeneratorParameters){{DIMENSION, DIMENSION}, GPF_MAZE_WILSON, 0, 0},
      TREE_COUNT * SAMPLES_PER_TREE);
  const guint8 *cell = g_bytes_get_data(mazes, nullptr);
  g_autofree guint *histogram = g_new0(guint, 1 << 2 * DIMENSION * DIMENSION);
  for (guint maze_index = 0; maze_index < TREE_COUNT * SAMPLES_PER_TREE; maze_index++) {
    guint walls = 0;
    for (guint i = 0; i < DIMENSION * DIMENSION; i++, cell++)
      walls = walls << 2 |
              (*cell | (i / DIMENSION == DIMENSION - 1 ? GPF_MAZE_SOUTH : 0)) / GPF_MAZE_EAST;
    histogram[walls]++;
  }
  guint distinct_count = 0;
  double chi_squared = 0;
  for (guint walls = 0; walls < 1 << 2 * DIMENSION * DIMENSION; walls++) {
    double deviation = histogram[walls] ? (double)histogram[walls] - SAMPLES_PER_TREE : 0;
    distinct_count += histogram[walls] > 0;
    chi_squared += deviation * deviation / SAMPLES_PER_TREE;
  }
  g_assert_cmpuint(distinct_count, ==, TREE_COUNT);
  g_assert_cmpfloat(chi_squared, <, critical_value);
}

/* Wilson's algorithm as format version 1 defines it, step by step. Returns the index of each cell's
 * parent; the root is its own parent. */
static guint *compute_reference_wilson_tree(const GpfMazeGeneratorParameters *parameters) {
  guint width = parameters->size.width;
  guint area = maze_get_area(parameters->size);
  guint *parents = g_new0(guint, area);
  g_autofree bool *in_tree = g_new0(bool, area);
  guint64 random_state = maze_mix_bits(maze_get_key(parameters, 0));
  guint root = maze_scale_random(maze_mix_bits(random_state += MAZE_GAMMA) >> 32, area);
  parents[root] = root;
  in_tree[root] = true;
  for (guint start = 0; start < area; start++) {
    for (guint cell = start; !in_tree[cell];) {
      guint side = (maze_mix_bits(random_state += MAZE_GAMMA) >> 32) % MAZE_SIDE_COUNT;
      if (maze_get_inner_sides(parameters->size, cell % width, cell / width) &
          maze_get_wall_bit(side)) {
        parents[cell] = cell + maze_get_index_delta(side, width);
        cell = parents[cell];
      }
    }
    for (guint cell = start; !in_tree[cell]; cell = parents[cell])
      in_tree[cell] = true;
  }
  return parents;
}

static void test_thin_wilson_matches_reference(void) {
  static const GpfMazeSize thin_sizes[] = {{700, 1},  {1, 700},  {1023, 2},  {1024, 2}, {2, 1024},
                                           {2500, 3}, {5, 2000}, {1100, 17}, {24, 1600}};
  if (test_skip_unless(GPF_BACKEND_CPU, "wilson runs on the CPU"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  for (guint seed = 0; seed < 2 * G_N_ELEMENTS(thin_sizes); seed++) {
    GpfMazeGeneratorParameters parameters = {thin_sizes[seed / 2], GPF_MAZE_WILSON, seed, 0};
    gpf_set_max_isa(seed % 2 ? GPF_ISA_AVX512 : GPF_ISA_PORTABLE);
    g_autoptr(GBytes) maze = test_maze_generate(executor, parameters, 1);
    const guint8 *cells = g_bytes_get_data(maze, nullptr);
    g_assert_cmpuint(count_cycles(cells, parameters.size), ==, 0);
    g_autofree guint *parents = compute_reference_wilson_tree(&parameters);
    guint width = parameters.size.width;
    for (guint cell = 0; cell < maze_get_area(parameters.size); cell++)
      for (guint side = 0; side < MAZE_SIDE_COUNT; side++)
        if (maze_get_inner_sides(parameters.size, cell % width, cell / width) &
                maze_get_wall_bit(side) &&
            cell + maze_get_index_delta(side, width) == parents[cell])
          g_assert_cmphex(cells[cell] & maze_get_wall_bit(side), ==, 0);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/generate/maze-is-spanning-tree", test_maze_is_spanning_tree);
  test_add("/maze/generate/kruskal-matches-reference", test_kruskal_matches_reference);
  test_add("/maze/generate/maze-depends-only-on-seed", test_maze_depends_only_on_seed);
  test_add("/maze/generate/dead-end-fractions", test_dead_end_fractions);
  test_add("/maze/generate/braid-removes-requested-fraction",
           test_braid_removes_requested_fraction);
  test_add("/maze/generate/wilson-is-uniform", test_wilson_is_uniform);
  test_add("/maze/generate/thin-wilson-matches-reference", test_thin_wilson_matches_reference);
  return g_test_run();
}
