#include "maze/backend.h"

typedef struct {
  const GpfMazeGeneratorParameters *parameters;
  MazePass pass;
  const guint8 *input;
  guint8 *output;
} Job;

/* `first` and `end` are cell indexes within the batch, so a range may begin inside a row. */
static void apply_pass(gpointer data, gsize first, gsize end) {
  const Job job = *(const Job *)data;
  const GpfMazeGeneratorParameters parameters = *job.parameters;
  for (gsize row = first / parameters.size.width; row * parameters.size.width < end; row++) {
    gsize offset = row * parameters.size.width;
    guint first_x = MAX(first, offset) - offset;
    guint end_x = MIN(end - offset, parameters.size.width);
    MazeCellCursor cursor = {parameters.size,
                             maze_get_key(&parameters, row / parameters.size.height), first_x,
                             row % parameters.size.height, job.input + offset + first_x};
    for (; cursor.x < end_x; cursor.x++, cursor.cell++)
      job.output[offset + cursor.x] = maze_apply_pass(job.pass, &parameters, cursor);
  }
}

gboolean maze_run_pass_cpu(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                           guint maze_count, MazePass pass, const guint8 *input, guint8 *output,
                           GError **error) {
  Job job = {parameters, pass, input, output};
  return maze_run_ranges(gpf_executor_get_context(executor),
                         (gsize)maze_get_area(parameters->size) * maze_count, 1, apply_pass, &job,
                         error);
}
