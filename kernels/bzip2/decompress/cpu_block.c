#include "bzip2/decompress/cpu_block.h"

#include <string.h>

#include "bzip2/decompress/randomised.h"
#include "common/crc_cpu.h"

/* The output of most blocks fits in one buffer. */
#define MAX_OUTPUT_BUFFER_BYTES (GPF_MIB - GPF_TAIL_PADDING)
#define MIN_OUTPUT_BUFFER_BYTES (4 * GPF_KIB - GPF_TAIL_PADDING)
static_assert(GPF_BZ_RUN_PADDING <= GPF_TAIL_PADDING);

/* `prepare` runs once for a block and is short; `run` is called for each part. Neither is called
 * after an error. */
typedef struct {
  void (*prepare)(GpfBzBlockTask *task);
  void (*run)(GpfBzBlockTask *task, guint part_index);
  gboolean has_parts; /* otherwise `run` is called once */
} Stage;

/* Sizes are rounded up to powers of two, so that the stages reuse each other's memory. */
static GpfBytes *allocate_buffer(GpfBzBlockTask *task, gsize size) {
  gsize capacity = (gsize)1 << g_bit_storage(size + GPF_TAIL_PADDING - 1);
  return gpf_bz_allocate(task->job->executor, capacity - GPF_TAIL_PADDING, &task->error);
}

static void prepare_mtf(GpfBzBlockTask *task) {
  if (!task->symbols) {
    GpfBzSpan span = {task->block->start, task->block->end};
    GpfBzPrescan prescan;
    task->symbols = task->owned_symbols = g_new(GpfBzSymbols, 1);
    if (!gpf_bz_decode_symbols(task->job->executor, task->job->window, span, &prescan,
                               task->symbols, &task->error))
      return;
  }
  task->parts = g_new(GpfBzPart, task->part_count);
  task->runs = allocate_buffer(task, gpf_bz_get_runs_bytes(task->symbols));
}

static void invert_mtf(GpfBzBlockTask *task, guint part_index) {
  gpf_bz_merge_zero_runs(task->symbols, part_index, task->part_count, (guint32 *)task->runs->data,
                         &task->parts[part_index]);
  gpf_bz_invert_mtf(&task->parts[part_index]);
}

static void prepare_links(GpfBzBlockTask *task) {
  g_clear_pointer(&task->symbols->bytes, gpf_bytes_unref);
  guint64 length = gpf_bz_assign_rows(task->symbols, task->parts, task->part_count);
  if (length > task->block->level * GPF_BZ_LEVEL_BYTES || task->symbols->origin >= length) {
    gpf_bz_set_block_error(task->block, GPF_BZ_BAD_SIZE, &task->error);
    return;
  }
  task->traversal = (GpfBzTraversal){
      .length = length, .origin = task->symbols->origin, .part_count = task->part_count};
  task->links = allocate_buffer(task, gpf_bz_get_links_bytes(length));
}

static void link_rows(GpfBzBlockTask *task, guint part_index) {
  gpf_bz_link_rows(&task->parts[part_index], (guint32 *)task->links->data);
}

static void prepare_traversal(GpfBzBlockTask *task) {
  g_clear_pointer(&task->runs, gpf_bytes_unref);
  task->scratch =
      allocate_buffer(task, gpf_bz_get_traversal_bytes(task->traversal.length, task->part_count));
  if (!task->scratch)
    return;
  task->traversal.links = (guint32 *)task->links->data;
  task->traversal.scratch = task->scratch->data;
  gpf_bz_mark_splitters(&task->traversal);
}

static void follow_links(GpfBzBlockTask *task, guint part_index) {
  gpf_bz_follow_links(&task->traversal, part_index);
}

/* Fills `buffer` from `reader`, updates `crc`, and returns the number of bytes. */
static gsize expand_and_update_crc(GpfBzRunReader *reader, GpfBytes *buffer, guint32 *crc) {
  gsize size = gpf_bz_expand_runs(reader, buffer->data, buffer->size);
  *crc = gpf_crc_bzip2_update(*crc, buffer->data, size);
  return size;
}

/* One block can expand to 46 MB. Output that overflows the second buffer is only verified here.
 * That buffer then retains the block data, which is expanded again when it is emitted. */
static void expand_remainder(GpfBzBlockTask *task, GpfBzRunReader *reader, guint32 *crc) {
  const GpfBzRunReader remainder = *reader;
  g_autoptr(GpfBytes) buffer = allocate_buffer(task, MAX_OUTPUT_BUFFER_BYTES);
  if (!buffer)
    return;
  gsize size = expand_and_update_crc(reader, buffer, crc);
  task->is_remainder_encoded = reader->size > 0;
  while (reader->size > 0)
    expand_and_update_crc(reader, buffer, crc);
  if (task->is_remainder_encoded)
    memcpy(buffer->data, remainder.data, remainder.size);
  task->remainder = gpf_bytes_slice(buffer, 0, task->is_remainder_encoded ? remainder.size : size);
  task->retained_bytes += buffer->size;
}

static void write_output(GpfBzBlockTask *task, guint part_index) {
  guint8 *block_data = task->links->data;
  guint32 length = task->traversal.length;
  gpf_bz_gather_block_data(&task->traversal, block_data);
  g_clear_pointer(&task->scratch, gpf_bytes_unref);
  if (task->symbols->randomised)
    gpf_bz_flip_randomised_bits(block_data, length);

  g_autoptr(GpfBytes) buffer = allocate_buffer(
      task, CLAMP(length + length / 4, MIN_OUTPUT_BUFFER_BYTES, MAX_OUTPUT_BUFFER_BYTES));
  if (!buffer)
    return;
  GpfBzRunReader reader = gpf_bz_open_runs(block_data, length);
  guint32 crc = 0;
  task->output = gpf_bytes_slice(buffer, 0, expand_and_update_crc(&reader, buffer, &crc));
  task->retained_bytes = buffer->size;
  if (reader.size > 0)
    expand_remainder(task, &reader, &crc);
  if (!task->error && (reader.is_count_missing || crc != task->block->crc))
    gpf_bz_set_block_error(task->block, GPF_BZ_BAD_CRC, &task->error);
}

static const Stage stages[] = {
    {prepare_mtf, invert_mtf, TRUE},
    {prepare_links, link_rows, TRUE},
    {prepare_traversal, follow_links, TRUE},
    {nullptr, write_output, FALSE},
};

static void release_working_memory(GpfBzBlockTask *task) {
  g_clear_pointer(&task->symbols->bytes, gpf_bytes_unref);
  g_clear_pointer(&task->owned_symbols, g_free);
  g_clear_pointer(&task->parts, g_free);
  g_clear_pointer(&task->runs, gpf_bytes_unref);
  g_clear_pointer(&task->links, gpf_bytes_unref);
  g_clear_pointer(&task->scratch, gpf_bytes_unref);
}

/* Returns the number of parts to run. */
static guint prepare_stage(const Stage *stage, GpfBzBlockTask *task) {
  if (stage->prepare && !task->error)
    stage->prepare(task);
  return task->error ? 0 : stage->has_parts ? task->part_count : 1;
}

void gpf_bz_decode_block(GpfBzBlockTask *task) {
  for (const Stage *stage = stages; stage < stages + G_N_ELEMENTS(stages); stage++) {
    for (guint i = 0, part_count = prepare_stage(stage, task); i < part_count; i++)
      stage->run(task, i);
  }
  release_working_memory(task);
}

typedef struct {
  GpfBzBlockTask *task;
  guint index;
} PartReference;

typedef struct {
  const Stage *stage;
  const PartReference *parts;
} StageLoop;

static void run_part(gpointer data, gsize index) {
  const StageLoop *loop = data;
  loop->stage->run(loop->parts[index].task, loop->parts[index].index);
}

void gpf_bz_decode_blocks_by_stage(GpfBzBlockTask *tasks, guint task_count) {
  g_autofree PartReference *parts = g_new(PartReference, task_count * GPF_BZ_MAX_PARTS);
  for (const Stage *stage = stages; stage < stages + G_N_ELEMENTS(stages); stage++) {
    gsize total_count = 0;
    for (GpfBzBlockTask *task = tasks; task < tasks + task_count; task++) {
      for (guint i = 0, part_count = prepare_stage(stage, task); i < part_count; i++)
        parts[total_count++] = (PartReference){task, i};
    }
    gpf_context_parallel_for(gpf_executor_get_context(tasks->job->executor), total_count, run_part,
                             &(StageLoop){stage, parts});
  }
  for (guint i = 0; i < task_count; i++)
    release_working_memory(&tasks[i]);
}

static gboolean emit_buffer(const GpfBzJob *job, GpfBytes *buffer, gboolean ends_block,
                            GError **error) {
  return job->emit(job->data, buffer, &buffer->size, ends_block, error);
}

static gboolean expand_and_emit(const GpfBzJob *job, GpfBytes *block_data, GError **error) {
  for (GpfBzRunReader reader = gpf_bz_open_runs(block_data->data, block_data->size);
       reader.size > 0;) {
    g_autoptr(GpfBytes) buffer = gpf_executor_alloc(job->executor, MAX_OUTPUT_BUFFER_BYTES, error);
    if (!buffer)
      return FALSE;
    g_autoptr(GpfBytes) output =
        gpf_bytes_slice(buffer, 0, gpf_bz_expand_runs(&reader, buffer->data, buffer->size));
    if (!emit_buffer(job, output, reader.size == 0, error))
      return FALSE;
  }
  return TRUE;
}

gboolean gpf_bz_emit_block(GpfBzBlockTask *task, GError **error) {
  if (task->error) {
    g_propagate_error(error, g_steal_pointer(&task->error));
    return FALSE;
  }
  if (!emit_buffer(task->job, task->output, !task->remainder, error))
    return FALSE;
  if (!task->remainder)
    return TRUE;
  return task->is_remainder_encoded ? expand_and_emit(task->job, task->remainder, error)
                                    : emit_buffer(task->job, task->remainder, TRUE, error);
}

void gpf_bz_clear_block_task(GpfBzBlockTask *task) {
  g_clear_error(&task->error);
  g_clear_pointer(&task->output, gpf_bytes_unref);
  g_clear_pointer(&task->remainder, gpf_bytes_unref);
}
