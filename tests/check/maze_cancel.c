/* A cancelled CPU operation returns either GPF_ERROR_CANCELLED or its complete result. */
#include "gpf/maze_image.h"
#include "maze_samples.h"
#include "support.h"

typedef GpfBytes *(*Operation)(GpfExecutor *executor, gconstpointer input, GError **error);

typedef struct {
  GpfContext *context;
  gulong delay_microseconds;
} Cancellation;

static gpointer cancel_after_delay(gpointer data) {
  const Cancellation *cancellation = data;
  g_usleep(cancellation->delay_microseconds);
  gpf_context_set_cancelled(cancellation->context, TRUE);
  return nullptr;
}

static void assert_same_bytes(GpfBytes *actual, GpfBytes *expected) {
  g_assert_nonnull(actual);
  g_assert_cmpmem(actual->data, actual->size, expected->data, expected->size);
}

static void assert_cancellable(Operation operation, gconstpointer input) {
  constexpr guint TRIAL_COUNT = 6;
  /* Enough threads for the solver to fill dead ends and to run its searches in parallel. */
  g_autoptr(GpfContext) context = gpf_context_new(4);
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CPU, nullptr);
  gint64 start_time = g_get_monotonic_time();
  g_autoptr(GpfBytes) expected = operation(executor, input, nullptr);
  gint64 duration = g_get_monotonic_time() - start_time;
  g_assert_nonnull(expected);

  for (guint trial = 0; trial < TRIAL_COUNT; trial++) {
    g_autoptr(GError) error = nullptr;
    Cancellation cancellation = {context, duration * trial / TRIAL_COUNT};
    gpf_context_set_cancelled(context, trial == 0);
    GThread *thread = g_thread_new("cancel", cancel_after_delay, &cancellation);
    g_autoptr(GpfBytes) actual = operation(executor, input, &error);
    g_thread_join(thread);
    if (actual && trial > 0)
      assert_same_bytes(actual, expected);
    else
      g_assert_error(error, GPF_ERROR, GPF_ERROR_CANCELLED);
  }
  gpf_context_set_cancelled(context, FALSE);
  g_autoptr(GpfBytes) after_reset = operation(executor, input, nullptr);
  assert_same_bytes(after_reset, expected);
}

static GpfBytes *generate_maze(GpfExecutor *executor, gconstpointer parameters, GError **error) {
  return gpf_maze_generate(executor, parameters, 1, error);
}

static GpfBytes *solve_maze(GpfExecutor *executor, gconstpointer mazes, GError **error) {
  GpfMazeSolveResult result;
  return gpf_maze_solve(executor, mazes, TEST_MAZE_MARKED_ENDPOINTS, &result, error);
}

static GpfMazeImage make_smallest_image(const GpfMazes *mazes) {
  return (GpfMazeImage){
      {1, 1}, 2 * mazes->size.width + 1, 2 * mazes->size.height + 1, .colors = {0xffffff}};
}

static GpfBytes *draw_png(GpfExecutor *executor, gconstpointer mazes, GError **error) {
  GpfMazeImage image = make_smallest_image(mazes);
  gsize end_offset = 0;
  return gpf_maze_draw_png(executor, mazes, &image, &end_offset, error);
}

static GpfBytes *draw_frame(GpfExecutor *executor, gconstpointer mazes, GError **error) {
  GpfMazeImage image = make_smallest_image(mazes);
  return gpf_maze_draw_frames(executor, mazes, &image, GPF_PIXELS_GRAY8, error);
}

static const GpfMazeSize sizes[] = {{500, 500}, {3, 2000}};

static void test_generating_is_cancellable(void) {
  if (test_skip_unless(GPF_BACKEND_CPU, "only the CPU back end polls for cancellation"))
    return;
  for (GpfMazeAlgorithm algorithm = 0; algorithm <= GPF_MAZE_WILSON; algorithm++)
    for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++)
      assert_cancellable(generate_maze, &(GpfMazeGeneratorParameters){sizes[i], algorithm, 1, 0.5});
}

static void test_solving_and_drawing_are_cancellable(void) {
  static const Operation operations[] = {solve_maze, draw_png, draw_frame};
  if (test_skip_unless(GPF_BACKEND_CPU, "only the CPU back end polls for cancellation"))
    return;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++) {
    g_autoptr(GBytes) cells = test_maze_generate(
        executor, (GpfMazeGeneratorParameters){sizes[i], GPF_MAZE_KRUSKAL, 1, 0.5}, 1);
    for (gsize j = 0; j < G_N_ELEMENTS(operations); j++)
      assert_cancellable(operations[j], &(GpfMazes){g_bytes_get_data(cells, nullptr), sizes[i], 1});
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/cancel/generating", test_generating_is_cancellable);
  test_add("/maze/cancel/solving-and-drawing", test_solving_and_drawing_are_cancellable);
  return g_test_run();
}
