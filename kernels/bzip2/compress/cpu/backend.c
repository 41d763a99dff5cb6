/* CPU back end of the compressor: calls the stages in order. One thread encodes one block; if most
 * threads would be idle, they share each block's sort. */
#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/pending_block.h"

/* The batches in flight hold two blocks per thread, so a thread that ends one finds the next. Small
 * batches start early, and take little memory. */
#define BLOCKS_IN_FLIGHT_PER_THREAD 2
#define MIN_BATCH_BLOCKS 2
/* Input of long runs needs larger batches to fill as many blocks. */
#define MAX_BATCH_GROWTH 4
#define MAX_BATCH_BYTES (48 * GPF_MIB)
#define MAX_BATCH_SEGMENTS 1024

/* The sort of this many bytes takes about as long as waking, or starting, a thread. */
#define MIN_SLICE_BYTES (32 * GPF_KIB)
#define MIN_SHARED_BATCH_BYTES (8 * MIN_SLICE_BYTES)

typedef struct {
  GpfBzBlockSource source;
  GpfBytes *workspace;
  GpfBzSorter sorter;
  GError *error;
} Encoder;

struct GpfBzJob {
  const GpfBatch *batch;
  GpfContext *context;
  GpfBzCompressState *state;
  GError **error;
  GArray *encoders; /* Encoder, one per block */

  GpfBzBlock *blocks;
  GpfBytes **payloads;
  guint block_count;
  guint slices_per_block;
};

static void clear_encoder(gpointer data) {
  Encoder *encoder = data;
  g_clear_pointer(&encoder->source.prefix, gpf_bytes_unref);
  g_clear_pointer(&encoder->workspace, gpf_bytes_unref);
  g_clear_error(&encoder->error);
}

static GpfBzJob *create_job(const GpfBatch *batch, GpfBzCompressState *state, GError **error) {
  GpfBzJob job = {.batch = batch,
                  .context = gpf_executor_get_context(batch->executor),
                  .state = state,
                  .error = error,
                  .encoders = g_array_new(FALSE, FALSE, sizeof(Encoder))};
  g_array_set_clear_func(job.encoders, clear_encoder);
  return g_memdup2(&job, sizeof job);
}

static void free_job(GpfBzJob *job) {
  for (guint i = 0; i < job->block_count; i++)
    g_clear_pointer(&job->payloads[i], gpf_bytes_unref);
  g_free(job->payloads);
  g_array_unref(job->encoders);
  g_free(job);
}

static Encoder *get_encoder(const GpfBzJob *job, gsize index) {
  return &g_array_index(job->encoders, Encoder, index);
}

static void append_block(GpfBzJob *job, guint segment, GpfBzBlockSource source, GArray *blocks) {
  GpfBzBlock block = {.segment = segment,
                      .size =
                          source.prefix_input_size + source.run_length + source.extent.input_size};
  Encoder encoder = {.source = source};
  g_array_append_val(blocks, block);
  g_array_append_val(job->encoders, encoder);
}

static void split_segment(GpfBzJob *job, guint index, GArray *blocks) {
  const GpfStreamSegment *segment = &job->batch->segments[index];
  const guint8 *input = job->batch->input->data + segment->offset, *end = input + segment->size;
  guint32 limit = gpf_bz_get_block_limit(job->state->level);

  GpfBzBlockSource source = gpf_bz_resume_pending_block(&job->state->pending, input, segment->size);
  if (gpf_bz_get_encoded_size(&source) > limit) {
    GpfBzBlockSource run = {
        .run_byte = source.run_byte, .run_length = source.run_length, .input = source.input};
    source.run_length = 0;
    append_block(job, index, source, blocks);
    source = run;
  }
  while (source.input < end || source.run_length > 0) {
    source.extent = gpf_bz_measure_runs(source.input, end - source.input,
                                        limit - gpf_bz_get_encoded_size(&source));
    append_block(job, index, source, blocks);
    source = (GpfBzBlockSource){.input = source.input + source.extent.input_size};
  }
}

static gboolean split_input(GpfBzJob *job, GArray *blocks) {
  for (guint i = 0; i < job->batch->segment_count; i++)
    split_segment(job, i, blocks);
  gsize encoded_size = 1;
  for (guint i = 0; i < job->encoders->len; i++)
    encoded_size += get_encoder(job, i)->source.extent.encoded_size;
  g_atomic_int_set(&job->state->run_length_gain, job->batch->input->size / encoded_size);
  return TRUE;
}

static gboolean defer_last_block(GpfBzJob *job, const GpfBzBlock *block) {
  return gpf_bz_store_pending_block(&job->state->pending,
                                    get_encoder(job, job->encoders->len - 1)->source, job->context,
                                    job->error);
}

static void start_block(gpointer data, gsize index) {
  const GpfBzJob *job = data;
  Encoder *encoder = get_encoder(job, index);
  guint32 size = gpf_bz_get_encoded_size(&encoder->source);
  if (gpf_context_check_not_cancelled(job->context, &encoder->error))
    encoder->workspace = gpf_bytes_new(job->context, GPF_MEMORY_HOST,
                                       gpf_bz_get_sorter_workspace_size(size), &encoder->error);
  if (!encoder->workspace)
    return;
  gpf_bz_init_sorter(&encoder->sorter, size, encoder->workspace->data);
  job->blocks[index].crc = gpf_bz_encode_source(&encoder->source, encoder->sorter.text);
  gpf_bz_distribute_rotations(&encoder->sorter);
}

static void sort_slice(gpointer data, gsize index) {
  const GpfBzJob *job = data;
  const Encoder *encoder = get_encoder(job, index / job->slices_per_block);
  if (encoder->workspace)
    gpf_bz_sort_buckets(&encoder->sorter, index % job->slices_per_block, job->slices_per_block);
}

static void finish_block(gpointer data, gsize index) {
  const GpfBzJob *job = data;
  Encoder *encoder = get_encoder(job, index);
  g_autoptr(GpfBytes) workspace = g_steal_pointer(&encoder->workspace);
  if (!workspace)
    return;
  GpfBzBlockInfo info;
  GpfBzCoding coding;
  guint8 *last_column = gpf_bz_induce_last_column(&encoder->sorter, &info);
  guint16 *symbols = encoder->sorter.scratch;
  gpf_bz_move_to_front(last_column, encoder->sorter.size, &info, symbols);
  gpf_bz_select_tables(symbols, &info, &coding);
  GpfBytes *payload = job->payloads[index] = gpf_bytes_new(
      job->context, GPF_MEMORY_HOST, gpf_bz_get_packed_capacity(&info, &coding), &encoder->error);
  if (payload)
    job->blocks[index].bit_count = gpf_bz_pack_block(symbols, &info, &coding, payload->data);
}

static void encode_block(gpointer data, gsize index) {
  start_block(data, index);
  sort_slice(data, index);
  finish_block(data, index);
}

/* `busy_count` is the number of blocks that all batches are encoding. A shared sort keeps its
 * workspace while it waits for threads, so their number is limited too. */
static guint count_slices_per_block(const GpfBzJob *job, guint busy_count) {
  gsize encoded_size = 0;
  for (guint i = 0; i < job->block_count; i++)
    encoded_size += gpf_bz_get_encoded_size(&get_encoder(job, i)->source);
  if (2 * busy_count > gpf_context_get_thread_count(job->context) ||
      encoded_size < MIN_SHARED_BATCH_BYTES)
    return 1;
  return MAX(encoded_size / job->block_count / MIN_SLICE_BYTES, 1);
}

static gboolean encode_blocks(GpfBzJob *job, GpfBzBlock *blocks, guint block_count) {
  job->blocks = blocks;
  job->block_count = block_count;
  job->payloads = g_new0(GpfBytes *, block_count);
  job->slices_per_block = count_slices_per_block(
      job, g_atomic_int_add(&job->state->busy_block_count, block_count) + block_count);
  if (job->slices_per_block == 1) {
    gpf_context_parallel_for(job->context, block_count, encode_block, job);
  } else {
    gpf_context_parallel_for(job->context, block_count, start_block, job);
    gpf_context_parallel_for(job->context, block_count * job->slices_per_block, sort_slice, job);
    gpf_context_parallel_for(job->context, block_count, finish_block, job);
  }
  g_atomic_int_add(&job->state->busy_block_count, -(int)block_count);

  for (guint i = 0; i < block_count; i++) {
    if (get_encoder(job, i)->error) {
      g_propagate_error(job->error, g_steal_pointer(&get_encoder(job, i)->error));
      return FALSE;
    }
  }
  return TRUE;
}

static GpfBytes *write_output(GpfBzJob *job, const GpfBzLayout *layout) {
  GpfBytes *output = gpf_executor_alloc(job->batch->executor, layout->size, job->error);
  if (output)
    gpf_bz_write_layout(layout, job->payloads, output->data);
  return output;
}

static GpfBatchLimits get_batch_limits(const GpfContext *context, const GpfBzCompressState *state) {
  gsize thread_count = gpf_context_get_thread_count(context);
  gsize batch_blocks =
      MAX(BLOCKS_IN_FLIGHT_PER_THREAD * thread_count / GPF_MAX_BATCHES_IN_FLIGHT, MIN_BATCH_BLOCKS);
  /* Powers of two let the pool reuse the buffers. */
  batch_blocks <<=
      g_bit_storage(MIN(g_atomic_int_get(&state->run_length_gain), MAX_BATCH_GROWTH)) - 1;
  /* A batch of one block is encoded on its own thread, so `max_in_flight` also limits threads. */
  return (GpfBatchLimits){.max_in_flight = MIN(2 * thread_count - 1, GPF_MAX_BATCHES_IN_FLIGHT),
                          .max_bytes = MIN(batch_blocks * GPF_BZ_MAX_BLOCK_BYTES, MAX_BATCH_BYTES),
                          .max_segments = MAX_BATCH_SEGMENTS,
                          .min_bytes = (gsize)state->level * GPF_BZ_LEVEL_BYTES};
}

const GpfBzCompressBackend gpf_bz_compress_cpu = {create_job,      split_input,  defer_last_block,
                                                  encode_blocks,   write_output, free_job,
                                                  get_batch_limits};
