/* CPU back end of the compressor: one task per chunk. */
#include <libdeflate.h>

#include "deflate/encoder.h"
#include "gzip/compress/backend.h"

/* One read of the session, so that a batch needs no gathering. */
static constexpr gsize BATCH_BYTES = GPF_MIB;
static constexpr guint CHUNKS_PER_BATCH = 4;
/* Each running chunk has 3 MiB of scratch memory, so this bounds the total to 250 MiB. */
static constexpr guint MAX_BATCHES_IN_FLIGHT = 16;
static constexpr guint MAX_SEGMENTS = 256;

typedef struct {
  GpfExecutor *executor;
  const GpfGzipChunks *chunks;
  guint level;
  guint8 *slots; /* the output of each chunk, with the capacity for its worst case */
  const gsize *slot_offsets;
  GError *error; /* atomic: the first of any task */
} Job;

static void compress_chunk(gpointer data, gsize index) {
  Job *job = data;
  const GpfDeflateChunk *chunk = &job->chunks->chunks[index];
  GError *error = nullptr;
  g_autoptr(GpfBytes) scratch = nullptr;
  if (gpf_context_check_not_cancelled(gpf_executor_get_context(job->executor), &error))
    scratch = gpf_executor_alloc(job->executor, gpf_deflate_get_scratch_size(chunk->size), &error);
  if (!scratch) {
    if (!g_atomic_pointer_compare_and_exchange(&job->error, nullptr, error))
      g_error_free(error);
    return;
  }
  job->chunks->crcs[index] = libdeflate_crc32(0, chunk->data, chunk->size);
  job->chunks->compressed_sizes[index] = gpf_deflate_encode_chunk(
      chunk, job->level, scratch->data, job->slots + job->slot_offsets[index]);
}

static GpfBytes *write_output(const Job *job, const GpfGzipLayout *layout, GError **error) {
  GpfBytes *output = gpf_executor_alloc(job->executor, layout->size, error);
  if (!output)
    return nullptr;
  for (guint i = 0; i < job->chunks->chunk_count; i++)
    memcpy(output->data + layout->chunk_offsets[i], job->slots + job->slot_offsets[i],
           job->chunks->compressed_sizes[i]);
  for (guint i = 0; i < layout->field_count; i++)
    memcpy(output->data + layout->fields[i].offset, layout->fields[i].bytes,
           layout->fields[i].size);
  return output;
}

static GpfBytes *compress_chunks(GpfExecutor *executor, const GpfGzipChunks *chunks, guint level,
                                 GpfGzipComputeLayout compute_layout, gpointer data,
                                 GError **error) {
  g_autofree gsize *slot_offsets = g_new(gsize, chunks->chunk_count);
  gsize capacity = 0;
  for (guint i = 0; i < chunks->chunk_count; i++) {
    slot_offsets[i] = capacity;
    capacity += gpf_deflate_get_max_output_size(chunks->chunks[i].size);
  }
  g_autoptr(GpfBytes) slots = gpf_executor_alloc(executor, capacity, error);
  if (!slots)
    return nullptr;

  Job job = {executor, chunks, level, slots->data, slot_offsets, nullptr};
  gpf_context_parallel_for(gpf_executor_get_context(executor), chunks->chunk_count, compress_chunk,
                           &job);
  if (job.error) {
    g_propagate_error(error, job.error);
    return nullptr;
  }
  const GpfGzipLayout *layout = compute_layout(data, error);
  return layout ? write_output(&job, layout, error) : nullptr;
}

/* Twice as many chunks as threads keep the threads busy while a batch waits to emit. */
static GpfBatchLimits get_batch_limits(const GpfContext *context) {
  const guint batch_count = 2 * gpf_context_get_thread_count(context) / CHUNKS_PER_BATCH + 1;
  return (GpfBatchLimits){.max_in_flight = MIN(batch_count, MAX_BATCHES_IN_FLIGHT),
                          .max_bytes = BATCH_BYTES,
                          .max_segments = MAX_SEGMENTS};
}

const GpfGzipCompressBackend gpf_gzip_compress_cpu = {compress_chunks, get_batch_limits};
