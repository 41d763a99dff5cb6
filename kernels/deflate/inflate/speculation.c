/* Each task owns a range of the input. It decodes from the first candidate in that range to the
 * first block boundary after it, which is where the next task starts. */
#include "deflate/inflate/speculation.h"

#include "deflate/inflate/search.h"

/* A task's search covers half a block on average, and costs as much as decoding a whole one. */
static constexpr gsize MIN_TASK_BYTES = 64 * GPF_KIB;
/* One huge page, since the page faults of smaller buffers take a sixth of a short job's time. */
static constexpr gsize BUFFER_BYTES = 2 * GPF_MIB - GPF_TAIL_PADDING;
/* Bounds the memory for any compression ratio. The serial decoder takes what does not fit. */
static constexpr guint MAX_BUFFER_COUNT = 32;
static constexpr guint MAX_TASK_COUNT = MAX_BUFFER_COUNT / 2;

typedef struct {
  GpfInflateJob *job;
  const GpfBytes *input;
  gsize task_bytes;
  gsize buffer_bytes;

  GMutex lock; /* of these two and of the job's chunks */
  GPtrArray *buffers;
  guint reserved_buffer_count;
} Speculation;

typedef struct {
  Speculation *speculation;
  GpfBitReader reader;
  guint64 end; /* of the range, in bits */
  guint64 header_position;

  GpfBytes *buffer;
  guint buffer_index;
  gsize used_symbols;
  GpfInflateDecoder decoder;
} Task;

static bool acquire_buffer(Task *task) {
  Speculation *speculation = task->speculation;
  if ((guint)g_atomic_int_add(&speculation->reserved_buffer_count, 1) >= MAX_BUFFER_COUNT)
    return false;
  task->buffer = gpf_bytes_new(gpf_executor_get_context(speculation->job->executor),
                               GPF_MEMORY_HOST, speculation->buffer_bytes, nullptr);
  if (!task->buffer)
    return false;
  task->used_symbols = 0;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&speculation->lock);
  task->buffer_index = speculation->buffers->len;
  g_ptr_array_add(speculation->buffers, task->buffer);
  return true;
}

/* Decodes until the buffer is full, the stream ends or fails, or a block ends after the range. */
static GpfInflateStatus decode_blocks(Task *task, GpfInflateChunk *chunk,
                                      GpfInflateOutput *output) {
  GpfInflateDecoder *decoder = &task->decoder;
  GpfInflateStatus status = GPF_INFLATE_OK;
  do {
    if (decoder->block.phase == GPF_PHASE_HEADER) {
      task->header_position = task->reader.position;
      status = gpf_inflate_decode_header(decoder, &task->reader);
      if (status != GPF_INFLATE_OK)
        break;
    }
    status = gpf_inflate_decode_body(decoder, &task->reader, output);
    bool is_inside_block = decoder->block.phase == GPF_PHASE_BODY;
    /* The header of a stored block does not tell how much of it remains, so it is never split. */
    if (is_inside_block && decoder->block.header.type == GPF_BLOCK_STORED) {
      task->reader.position = task->header_position;
      gpf_inflate_decoder_reset(decoder);
      break;
    }
    chunk->end = task->reader.position;
    chunk->end_header = is_inside_block ? task->header_position : GPF_NO_HEADER;
    chunk->output_size = output->size;
  } while (status == GPF_INFLATE_OK && task->reader.position < task->end);
  return status;
}

static GpfInflateStatus decode_chunk(Task *task) {
  Speculation *speculation = task->speculation;
  GpfInflateChunk chunk = {
      .start = task->reader.position,
      .start_header =
          task->decoder.block.phase == GPF_PHASE_BODY ? task->header_position : GPF_NO_HEADER,
      .storage_index = task->buffer_index,
      .storage_offset = task->used_symbols,
  };
  GpfInflateOutput output = {.format = GPF_OUTPUT_MARKERS,
                             .data = (guint16 *)task->buffer->data + task->used_symbols,
                             .capacity = task->buffer->size / sizeof(guint16) - task->used_symbols,
                             .history_size = GPF_DEFLATE_WINDOW_BYTES};
  GpfInflateStatus status = decode_blocks(task, &chunk, &output);
  chunk.required_history = output.required_history;
  chunk.ends_stream = status == GPF_INFLATE_STREAM_END;
  task->used_symbols += chunk.output_size;
  if (chunk.end > chunk.start) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&speculation->lock);
    g_array_append_val(speculation->job->chunks, chunk);
  }
  return status;
}

/* Returns whether the task is to search for another candidate from the reader's position. */
static bool decode_from_candidate(Task *task) {
  gpf_inflate_decoder_reset(&task->decoder);
  if (!task->buffer && !acquire_buffer(task))
    return false;
  const guint64 candidate = task->reader.position;
  GpfInflateStatus status = decode_chunk(task);
  while (status == GPF_INFLATE_OUTPUT_FULL && acquire_buffer(task))
    status = decode_chunk(task);
  task->reader.position = MAX(task->reader.position, candidate + 1);
  return status == GPF_INFLATE_STREAM_END || gpf_inflate_status_is_corrupt(status);
}

static void run_task(gpointer data, gsize index) {
  Speculation *speculation = data;
  const GpfBytes *input = speculation->input;
  g_autofree Task *task = g_new(Task, 1);
  task->speculation = speculation;
  task->reader = (GpfBitReader){input->data, input->size, 8 * index * speculation->task_bytes};
  task->end = task->reader.position + 8 * speculation->task_bytes;
  task->buffer = nullptr;
  while (gpf_inflate_find_candidate(&task->reader, task->end) && decode_from_candidate(task))
    ;
}

GPtrArray *gpf_inflate_speculate_on_cpu(GpfInflateJob *job, const GpfBytes *input,
                                        const GpfInflaterOptions *options) {
  GpfContext *context = gpf_executor_get_context(job->executor);
  const gsize size = input->size;
  Speculation speculation = {
      job, input,
      .buffer_bytes = options->task_bytes ? 16 * options->task_bytes + GPF_KIB : BUFFER_BYTES,
      .buffers = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref)};
  gsize task_count =
      options->task_bytes
          ? size / options->task_bytes
          : MIN(size / MIN_TASK_BYTES, MIN(gpf_context_get_thread_count(context), MAX_TASK_COUNT));
  if (task_count > 1 && !options->is_serial) {
    speculation.task_bytes = (size + task_count - 1) / task_count;
    g_mutex_init(&speculation.lock);
    gpf_context_parallel_for(context, task_count, run_task, &speculation);
    g_mutex_clear(&speculation.lock);
  }
  return speculation.buffers;
}
