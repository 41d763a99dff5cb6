/* The inflater's CPU back end. The serial buffer holds the serial decoder's output and a resolved
 * copy of the end of each chunk, so it always ends with the current window. The remainder of a
 * chunk is converted to bytes at the flush, in place and in parallel. */
#include "deflate/inflate/markers.h"
#include "deflate/inflate/speculation.h"

static constexpr gsize OUTPUT_CAPACITY = 32 * GPF_MIB;
static constexpr gsize SERIAL_BUFFER_BYTES = GPF_MIB - GPF_TAIL_PADDING;
static constexpr gsize WINDOW_BYTES = GPF_DEFLATE_WINDOW_BYTES;

typedef struct {
  GpfBytes *buffer;
  gsize offset;
  gsize size;
} OutputRange;

/* A chunk whose markers are to be replaced. */
typedef struct {
  const GpfInflateChunk *chunk;
  const guint8 *window_end;
} Replacement;

typedef struct {
  GpfInflateJob job;
  GpfBytes *input;
  GPtrArray *symbol_buffers; /* GpfBytes */

  GPtrArray *serial_buffers; /* GpfBytes: those of this flush; the last is `serial_buffer` */
  GpfBytes *serial_buffer;
  gsize serial_size;
  gsize next_buffer_bytes;

  GArray *ranges;       /* OutputRange */
  GArray *replacements; /* Replacement */
  GArray *task_starts;  /* guint: the first replacement of each symbol buffer */
} CpuJob;

static gboolean speculate(GpfInflateJob *job, GpfBytes *input, const GpfInflaterOptions *options,
                          GError **error) {
  CpuJob *self = (CpuJob *)job;
  self->serial_buffers = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  self->ranges = g_array_new(FALSE, FALSE, sizeof(OutputRange));
  self->replacements = g_array_new(FALSE, FALSE, sizeof(Replacement));
  self->task_starts = g_array_new(FALSE, FALSE, sizeof(guint));
  /* The output keeps its buffer alive, so a small input starts with a small one. */
  self->next_buffer_bytes = MIN(8 * input->size + 2 * WINDOW_BYTES, SERIAL_BUFFER_BYTES);
  job->output_capacity = OUTPUT_CAPACITY;
  self->input = gpf_bytes_to_host(input, error);
  if (self->input)
    self->symbol_buffers = gpf_inflate_speculate_on_cpu(job, self->input, options);
  return self->input != nullptr;
}

static void clear_job(GpfInflateJob *job) {
  CpuJob *self = (CpuJob *)job;
  g_clear_pointer(&self->input, gpf_bytes_unref);
  g_clear_pointer(&self->symbol_buffers, g_ptr_array_unref);
  g_ptr_array_unref(self->serial_buffers);
  g_array_unref(self->ranges);
  g_array_unref(self->replacements);
  g_array_unref(self->task_starts);
}

static gboolean map_input(GpfInflateJob *job, gsize offset, gsize min_size, GpfInputRange *range,
                          GError **error) {
  const GpfBytes *input = ((CpuJob *)job)->input;
  *range = (GpfInputRange){input->data + offset, input->size - offset};
  return TRUE;
}

/* Copies the window, or as much of it as exists, to the bytes before `destination_end`. */
static void copy_window(const CpuJob *self, guint8 *destination_end) {
  gsize size = MIN(self->serial_size, WINDOW_BYTES);
  if (self->serial_buffer)
    memcpy(destination_end - size, self->serial_buffer->data + self->serial_size - size, size);
}

/* Returns the end of the serial output, after which `size` bytes, at most a window, are free. */
static guint8 *reserve_serial_bytes(CpuJob *self, gsize size, GError **error) {
  if (!self->serial_buffer || self->serial_size + size > self->serial_buffer->size) {
    GpfBytes *buffer = gpf_executor_alloc(self->job.executor, self->next_buffer_bytes, error);
    if (!buffer)
      return nullptr;
    copy_window(self, buffer->data + MIN(self->serial_size, WINDOW_BYTES));
    self->serial_size = MIN(self->serial_size, WINDOW_BYTES);
    self->serial_buffer = buffer;
    self->next_buffer_bytes = SERIAL_BUFFER_BYTES;
    g_ptr_array_add(self->serial_buffers, buffer);
  }
  return self->serial_buffer->data + self->serial_size;
}

static gboolean set_window(GpfInflateJob *job, GpfWindowSource source, GError **error) {
  CpuJob *self = (CpuJob *)job;
  const guint8 *window = source.get_window(source.data, error);
  guint8 *destination = window ? reserve_serial_bytes(self, WINDOW_BYTES, error) : nullptr;
  if (!destination)
    return FALSE;
  memcpy(destination, window, WINDOW_BYTES);
  self->serial_size += WINDOW_BYTES;
  return TRUE;
}

static gboolean get_window(GpfInflateJob *job, guint8 *window, GError **error) {
  copy_window((CpuJob *)job, window + WINDOW_BYTES);
  return TRUE;
}

static void append_range(CpuJob *self, OutputRange range) {
  OutputRange *last = self->ranges->len > 0
                          ? &g_array_index(self->ranges, OutputRange, self->ranges->len - 1)
                          : nullptr;
  if (last && last->buffer == range.buffer && last->offset + last->size == range.offset)
    last->size += range.size;
  else
    g_array_append_val(self->ranges, range);
}

static const guint16 *get_symbols(const CpuJob *self, const GpfInflateChunk *chunk) {
  const GpfBytes *buffer = self->symbol_buffers->pdata[chunk->storage_index];
  return (const guint16 *)buffer->data + chunk->storage_offset;
}

static gboolean append_chunk(GpfInflateJob *job, const GpfInflateChunk *chunk, GError **error) {
  CpuJob *self = (CpuJob *)job;
  if (chunk->output_size == 0)
    return TRUE;
  gsize tail_size = chunk->ends_stream ? 0 : MIN(chunk->output_size, WINDOW_BYTES);
  guint8 *window_end = reserve_serial_bytes(self, tail_size, error);
  if (!window_end)
    return FALSE;
  if (tail_size > 0)
    gpf_replace_markers(window_end, get_symbols(self, chunk) + chunk->output_size - tail_size,
                        tail_size, window_end, chunk->required_history);
  self->serial_size += tail_size;

  guint index = self->replacements->len;
  if (index == 0 ||
      g_array_index(self->replacements, Replacement, index - 1).chunk->storage_index !=
          chunk->storage_index)
    g_array_append_val(self->task_starts, index);
  g_array_append_vals(self->replacements, &(Replacement){chunk, window_end}, 1);
  append_range(self, (OutputRange){self->symbol_buffers->pdata[chunk->storage_index],
                                   chunk->storage_offset, chunk->output_size});
  return TRUE;
}

static GpfInflateStatus begin_serial_output(GpfInflateJob *job, guint history_size,
                                            GpfInflateOutput *output, GError **error) {
  CpuJob *self = (CpuJob *)job;
  guint8 *end = reserve_serial_bytes(self, GPF_DEFLATE_MAX_MATCH, error);
  if (!end)
    return GPF_INFLATE_FAILED;
  *output =
      (GpfInflateOutput){.format = GPF_OUTPUT_BYTES,
                         .data = end - history_size,
                         .size = history_size,
                         .capacity = history_size + self->serial_buffer->size - self->serial_size};
  return GPF_INFLATE_OK;
}

static void end_serial_output(GpfInflateJob *job, gsize size) {
  CpuJob *self = (CpuJob *)job;
  append_range(self, (OutputRange){self->serial_buffer, self->serial_size, size});
  self->serial_size += size;
}

/* A chunk's bytes overwrite the symbols of earlier chunks, so one task converts a whole buffer. */
static void convert_symbol_buffer(gpointer data, gsize task_index) {
  const CpuJob *self = data;
  const guint *starts = &g_array_index(self->task_starts, guint, task_index);
  for (guint i = starts[0]; i < starts[1]; i++) {
    const Replacement *replacement = &g_array_index(self->replacements, Replacement, i);
    const GpfInflateChunk *chunk = replacement->chunk;
    GpfBytes *buffer = self->symbol_buffers->pdata[chunk->storage_index];
    gpf_replace_markers(buffer->data + chunk->storage_offset, get_symbols(self, chunk),
                        chunk->output_size, replacement->window_end, chunk->required_history);
  }
}

static gboolean flush_output(GpfInflateJob *job, GPtrArray *outputs, GError **error) {
  CpuJob *self = (CpuJob *)job;
  g_array_append_val(self->task_starts, self->replacements->len);
  gpf_context_parallel_for(gpf_executor_get_context(job->executor), self->task_starts->len - 1,
                           convert_symbol_buffer, self);
  for (guint i = 0; i < self->ranges->len; i++) {
    const OutputRange *range = &g_array_index(self->ranges, OutputRange, i);
    g_ptr_array_add(outputs, gpf_bytes_slice(range->buffer, range->offset, range->size));
  }
  g_array_set_size(self->ranges, 0);
  g_array_set_size(self->replacements, 0);
  g_array_set_size(self->task_starts, 0);
  if (self->serial_buffer)
    g_ptr_array_remove_range(self->serial_buffers, 0, self->serial_buffers->len - 1);
  return TRUE;
}

static void run_copy(gpointer data, gsize index) {
  const GpfInflateCopy *copy = (const GpfInflateCopy *)data + index;
  memcpy(copy->destination, copy->source, copy->size);
}

static gboolean copy_ranges(GpfExecutor *executor, const GpfInflateCopy *copies, guint copy_count,
                            GError **error) {
  gpf_context_parallel_for(gpf_executor_get_context(executor), copy_count, run_copy,
                           (gpointer)copies);
  return TRUE;
}

const GpfInflateBackend gpf_inflate_backend_cpu = {
    .job_size = sizeof(CpuJob),
    .speculate = speculate,
    .clear = clear_job,
    .map_input = map_input,
    .set_window = set_window,
    .get_window = get_window,
    .append_chunk = append_chunk,
    .begin_serial_output = begin_serial_output,
    .end_serial_output = end_serial_output,
    .flush = flush_output,
    .copy = copy_ranges,
};
