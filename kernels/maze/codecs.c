#include "gpf/maze_codec.h"
#include "gpf/maze_file.h"
#include "maze/mask.h"
#include "maze/path.h"
#include "maze/svg_writer.h"

/* Enough images in a batch to fill the GPU, without many raw frames waiting for the sink. */
static constexpr guint64 BATCH_PNG_PIXELS = 64 * GPF_MIB;
static constexpr guint64 BATCH_OUTPUT_BYTES = 16 * GPF_MIB;

typedef struct {
  GpfCodec codec;
  GpfMazeSize size;
  guint64 max_batch_size;
  GpfBytes *mask;      /* of a generator, or nullptr */
  guint clearance;     /* of a solver */
  MazeOverlay overlay; /* of a renderer: a cache for the frames of an animation */
  union {
    GpfMazeGeneratorParameters parameters;
    GpfMazeEndpoints endpoints;
    GpfMazeOutput output;
  };
} MazeCodec;

/* A batch occupies the whole GPU or all CPU threads. */
static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  const MazeCodec *self = (const MazeCodec *)codec;
  guint maze_count = gpf_maze_get_batch_limit(context, backend, self->size);
  return (GpfBatchLimits){.max_in_flight = 1,
                          .max_bytes = G_MAXSIZE,
                          .max_segments = CLAMP(self->max_batch_size, 1, maze_count)};
}

static guint64 estimate_cpu_cost(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor) {
  return ((const GpfMazeRequest *)descriptor)->cpu_cost;
}

static void free_codec(GpfCodec *codec) {
  MazeCodec *self = (MazeCodec *)codec;
  g_clear_pointer(&self->mask, gpf_bytes_unref);
  maze_overlay_clear(&self->overlay);
  g_free(self);
}

static GpfCodec *create_codec(gboolean (*process)(GpfCodec *, GpfBatch *, GError **),
                              MazeCodec fields) {
  fields.codec = (GpfCodec){get_batch_limits, process, free_codec, GPF_MAZE_BREAK_EVEN_COST,
                            .estimate_cpu_cost = estimate_cpu_cost};
  return g_memdup2(&fields, sizeof fields);
}

/* Takes `output`, which is NULL after a failure, and emits an equal share for each maze. */
static gboolean emit_equal_shares(GpfBatch *batch, GpfBytes *output, GError **error) {
  g_autoptr(GpfBytes) owned_output = output;
  if (!output)
    return FALSE;
  g_autofree gsize *ends = g_new(gsize, batch->segment_count);
  for (guint i = 0; i < batch->segment_count; i++)
    ends[i] = output->size / batch->segment_count * (i + 1);
  return gpf_batch_emit(batch, owned_output, ends, batch->segment_count, error);
}

static gboolean generate_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  const MazeCodec *self = (const MazeCodec *)codec;
  GpfMazeGeneratorParameters parameters = self->parameters;
  parameters.seed += ((const GpfMazeRequest *)batch->descriptors[0])->index;
  return emit_equal_shares(
      batch,
      self->mask ? maze_generate_in_mask(batch->executor, &parameters, self->mask,
                                         batch->segment_count, error)
                 : gpf_maze_generate(batch->executor, &parameters, batch->segment_count, error),
      error);
}

static gboolean solve_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  const MazeCodec *self = (const MazeCodec *)codec;
  g_autoptr(GpfBytes) cells =
      gpf_executor_gather(batch->executor, batch->frames, batch->segment_count, error);
  if (!cells)
    return FALSE;
  GpfMazes mazes = {cells->data, self->size, batch->segment_count};
  g_autofree GpfMazeSolveResult *results = g_new(GpfMazeSolveResult, batch->segment_count);
  GpfBytes *solved =
      self->clearance > 0
          ? maze_solve_with_clearance(batch->executor, cells, self->size, self->endpoints,
                                      self->clearance, results, error)
          : gpf_maze_solve(batch->executor, &mazes, self->endpoints, results, error);
  for (guint i = 0; solved && i < batch->segment_count; i++)
    ((GpfMazeRequest *)batch->descriptors[i])->result = results[i];
  return emit_equal_shares(batch, solved, error);
}

static double get_hidden_fraction(const GpfBatch *batch, guint index) {
  return ((const GpfMazeRequest *)batch->descriptors[index])->hidden_fraction;
}

static gboolean write_svg_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  MazeCodec *self = (MazeCodec *)codec;
  for (guint i = 0; i < batch->segment_count; i++) {
    if (!maze_overlay_load(&self->overlay, batch->executor, batch->frames[i], error))
      return FALSE;
    g_autoptr(GpfBytes) file =
        maze_write_svg(gpf_executor_get_context(batch->executor), &self->overlay,
                       &self->output.image, get_hidden_fraction(batch, i), error);
    if (!file || !gpf_batch_emit(batch, file, &file->size, 1, error))
      return FALSE;
  }
  return TRUE;
}

/* The cells of the batch, with each path as it is to be drawn. */
static GpfBytes *gather_painted_cells(MazeCodec *self, GpfBatch *batch, GError **error) {
  g_autoptr(GPtrArray) mazes =
      g_ptr_array_new_full(batch->segment_count, (GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < batch->segment_count; i++) {
    GpfBytes *cells = nullptr;
    if (!self->output.image.fills_cells && get_hidden_fraction(batch, i) == 0)
      cells = gpf_bytes_ref(batch->frames[i]);
    else if (maze_overlay_load(&self->overlay, batch->executor, batch->frames[i], error))
      cells = maze_overlay_paint(&self->overlay, batch->executor, get_hidden_fraction(batch, i),
                                 self->output.image.has_marks, error);
    if (!cells)
      return nullptr;
    g_ptr_array_add(mazes, cells);
  }
  return gpf_executor_gather(batch->executor, (GpfBytes **)mazes->pdata, mazes->len, error);
}

static gboolean render_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  MazeCodec *self = (MazeCodec *)codec;
  const GpfMazeOutput *output = &self->output;
  g_autoptr(GpfBytes) cells = gather_painted_cells(self, batch, error);
  if (!cells)
    return FALSE;
  GpfMazes mazes = {cells->data, self->size, batch->segment_count};
  if (output->type == GPF_MAZE_OUTPUT_TEXT)
    return emit_equal_shares(
        batch, gpf_maze_write_text(batch->executor, cells, self->size, output->text_margin, error),
        error);
  if (output->type == GPF_MAZE_OUTPUT_FRAME)
    return emit_equal_shares(
        batch, gpf_maze_draw_frames(batch->executor, &mazes, &output->image, output->format, error),
        error);
  g_autofree gsize *ends = g_new(gsize, batch->segment_count);
  g_autoptr(GpfBytes) files =
      gpf_maze_draw_png(batch->executor, &mazes, &output->image, ends, error);
  return files && gpf_batch_emit(batch, files, ends, batch->segment_count, error);
}

GpfCodec *gpf_maze_generator_new(const GpfMazeGeneratorParameters *parameters, GpfBytes *mask) {
  g_return_val_if_fail(
      parameters && gpf_maze_check_parameters(parameters, GPF_BACKEND_AUTO, nullptr), nullptr);
  g_return_val_if_fail(!mask || mask->size == maze_get_area(parameters->size), nullptr);
  return create_codec(
      generate_batch,
      (MazeCodec){.size = parameters->size,
                  .max_batch_size = mask ? BATCH_OUTPUT_BYTES / mask->size : G_MAXUINT,
                  .mask = mask ? gpf_bytes_ref(mask) : nullptr,
                  .parameters = *parameters});
}

GpfCodec *gpf_maze_solver_new(GpfMazeSize size, GpfMazeEndpoints endpoints, guint clearance) {
  g_return_val_if_fail(gpf_maze_check_size(size.width, size.height, nullptr), nullptr);
  return create_codec(solve_batch, (MazeCodec){.size = size,
                                               .max_batch_size = G_MAXUINT,
                                               .clearance = clearance,
                                               .endpoints = endpoints});
}

/* An SVG file has about the size of the text. */
static guint64 get_max_batch_size(GpfMazeSize size, const GpfMazeOutput *output) {
  if (output->type == GPF_MAZE_OUTPUT_PNG)
    return BATCH_PNG_PIXELS / ((guint64)output->image.width * output->image.height);
  return BATCH_OUTPUT_BYTES / (output->type == GPF_MAZE_OUTPUT_FRAME
                                   ? gpf_maze_get_frame_size(&output->image, output->format)
                                   : gpf_maze_get_text_size(size, output->text_margin));
}

GpfCodec *gpf_maze_renderer_new(const GpfMazeLayout *layout, const GpfMazeOutput *output) {
  g_return_val_if_fail(layout && output &&
                           gpf_maze_check_size(layout->size.width, layout->size.height, nullptr),
                       nullptr);
  MazeCodec fields = {.size = layout->size,
                      .max_batch_size = get_max_batch_size(layout->size, output),
                      .overlay = {.layout = *layout},
                      .output = *output};
  if (output->type == GPF_MAZE_OUTPUT_TEXT)
    fields.overlay.layout.passage_width = 0;
  fields.output.image.is_masked = layout->is_masked;
  fields.output.image.fills_cells = fields.overlay.layout.passage_width > 1;
  return create_codec(output->type == GPF_MAZE_OUTPUT_SVG ? write_svg_batch : render_batch, fields);
}
