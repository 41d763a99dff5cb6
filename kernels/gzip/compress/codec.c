/* Divides streams into chunks at fixed positions, so that the output does not depend on batches. */
#include "gpf/gzip_compress.h"

#include <string.h>

#include "gzip/compress/framing.h"

/* The input that one core compresses at each level during CUDA's initialization and shutdown,
 * which take about 0.55 s while all cores are busy. */
static constexpr guint64 BREAK_EVEN_MEGABYTES_PER_CORE[GPF_GZIP_MAX_LEVEL] = {56, 52, 48, 28, 26,
                                                                              24, 22, 20, 19};

typedef struct {
  GpfCodec codec;
  guint level;
  GpfGzipFormat format;
  gsize chunk_bytes;
  gsize history_bytes; /* of each chunk but the first of a stream */

  /* Accessed in GPF_SECTION_INPUT: the last chunk of an open stream, after its history. It is never
   * empty, and is deferred even if complete, because it may be the final chunk. */
  GpfBytes *pending_input;

  /* Accessed in GPF_SECTION_RESULT. */
  GpfGzipMemberState member;
} Compressor;

/* Contiguous bytes of a stream, from stream position `position`. */
typedef struct {
  GpfBytes *bytes;
  gsize offset; /* in `bytes` */
  guint64 position;
} StreamRange;

typedef struct {
  Compressor *compressor;
  GpfBatch *batch;
  GpfBytes *joined_input; /* the pending input and the first bytes of the batch, or NULL */
  GArray *chunk_array;    /* GpfDeflateChunk */
  GpfGzipChunks chunks;
  GpfGzipFraming framing;
} Job;

static void clear_job(Job *job) {
  g_clear_pointer(&job->joined_input, gpf_bytes_unref);
  g_array_unref(job->chunk_array);
  gpf_gzip_framing_clear(&job->framing);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, clear_job)

static gsize get_history_size(const Compressor *self, guint64 chunk_position) {
  return chunk_position > 0 ? self->history_bytes : 0;
}

/* The position of the first chunk that has not been compressed when `position` bytes were read. */
static guint64 get_pending_position(const Compressor *self, guint64 position) {
  return (MAX(position, 1) - 1) / self->chunk_bytes * self->chunk_bytes;
}

/* Joins the pending input with the bytes of each chunk whose history starts before `segment`. The
 * remainder of the batch is not copied. */
static gboolean join_pending_input(Job *job, const GpfStreamSegment *segment, StreamRange *joined,
                                   GError **error) {
  Compressor *self = job->compressor;
  g_autoptr(GpfBytes) pending_input = g_steal_pointer(&self->pending_input);
  const guint64 end =
      get_pending_position(self, segment->position + self->history_bytes) + self->chunk_bytes;
  g_autoptr(GpfBytes) head = gpf_bytes_slice(job->batch->input, segment->offset,
                                             MIN(segment->size, end - segment->position));
  job->joined_input =
      gpf_executor_gather(job->batch->executor, (GpfBytes *[]){pending_input, head}, 2, error);
  *joined = (StreamRange){job->joined_input, 0, segment->position - pending_input->size};
  return job->joined_input != nullptr;
}

/* Host input is copied, since it may be a buffer that the caller's pool is waiting for. */
static gboolean defer_input(Job *job, GpfBytes *bytes, gsize offset, gsize size, GError **error) {
  Compressor *self = job->compressor;
  if (bytes->memory_type == GPF_MEMORY_DEVICE) {
    self->pending_input = gpf_bytes_slice(bytes, offset, size);
    return TRUE;
  }
  self->pending_input = gpf_executor_alloc(job->batch->executor, size, error);
  if (self->pending_input)
    memcpy(self->pending_input->data, bytes->data + offset, size);
  return self->pending_input != nullptr;
}

static gboolean split_segment(Job *job, const GpfStreamSegment *segment, GError **error) {
  const Compressor *self = job->compressor;
  const gboolean is_bgzf = self->format == GPF_GZIP_FORMAT_BGZF;
  const StreamRange input = {job->batch->input, segment->offset, segment->position};
  StreamRange joined = input;
  if (segment->position > 0 && !join_pending_input(job, segment, &joined, error))
    return FALSE;

  const guint64 end = segment->position + segment->size;
  for (guint64 position = get_pending_position(self, segment->position); position < end;) {
    const gsize history_size = get_history_size(self, position);
    const gsize size = MIN(end - position, self->chunk_bytes);
    const StreamRange *range = position - history_size < input.position ? &joined : &input;
    const gsize offset = range->offset + (position - range->position);
    position += size;
    if (position == end && !segment->last) {
      gpf_batch_set_buffered_bytes(job->batch, size);
      return defer_input(job, range->bytes, offset - history_size, history_size + size, error);
    }
    const GpfDeflateChunk chunk = {range->bytes->data + offset, size, history_size,
                                   is_bgzf || position == end};
    g_array_append_val(job->chunk_array, chunk);
  }
  /* BGZF's end-of-file marker is an empty member. */
  if (is_bgzf || end == 0)
    g_array_append_vals(job->chunk_array, &(GpfDeflateChunk){.is_final = true}, 1);
  return TRUE;
}

static const GpfGzipLayout *compute_layout(gpointer data, GError **error) {
  Job *job = data;
  if (!gpf_batch_enter(job->batch, GPF_SECTION_RESULT, error))
    return nullptr;
  gpf_gzip_framing_compute_layout(&job->framing, &job->chunks, &job->compressor->member);
  gpf_batch_leave(job->batch, GPF_SECTION_RESULT);
  return &job->framing.layout;
}

static const GpfGzipCompressBackend *select_backend(GpfBackend backend) {
  return GPF_BACKEND_SELECT(backend, &gpf_gzip_compress_cpu, &gpf_gzip_compress_cuda);
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Compressor *self = (Compressor *)codec;
  g_auto(Job) job = {.compressor = self,
                     .batch = batch,
                     .chunk_array = g_array_new(FALSE, FALSE, sizeof(GpfDeflateChunk)),
                     .framing = gpf_gzip_framing_create(self->format, self->level)};
  if (!gpf_batch_enter(batch, GPF_SECTION_INPUT, error))
    return FALSE;
  for (guint i = 0; i < batch->segment_count; i++)
    if (!split_segment(&job, &batch->segments[i], error))
      return FALSE;
  gpf_batch_leave(batch, GPF_SECTION_INPUT);

  const guint chunk_count = job.chunk_array->len;
  if (chunk_count == 0)
    return TRUE;
  g_autofree guint32 *compressed_sizes = g_new(guint32, chunk_count);
  g_autofree guint32 *crcs = g_new(guint32, chunk_count);
  job.chunks = (GpfGzipChunks){(GpfDeflateChunk *)job.chunk_array->data, chunk_count,
                               compressed_sizes, crcs};
  g_autoptr(GpfBytes) output =
      select_backend(gpf_executor_get_backend(batch->executor))
          ->compress_chunks(batch->executor, &job.chunks, self->level, compute_layout, &job, error);
  const GArray *ends = job.framing.stream_ends;
  return output && gpf_batch_emit(batch, output, (const gsize *)ends->data, ends->len, error);
}

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  GpfBatchLimits limits = select_backend(backend)->get_batch_limits(context);
  limits.min_bytes = ((const Compressor *)codec)->chunk_bytes;
  return limits;
}

static void free_compressor(GpfCodec *codec) {
  g_clear_pointer(&((Compressor *)codec)->pending_input, gpf_bytes_unref);
  g_free(codec);
}

GpfCodec *gpf_gzip_compressor_new(guint level, GpfGzipFormat format) {
  g_return_val_if_fail(level >= GPF_GZIP_MIN_LEVEL && level <= GPF_GZIP_MAX_LEVEL, nullptr);
  g_return_val_if_fail(format == GPF_GZIP_FORMAT_GZIP || format == GPF_GZIP_FORMAT_BGZF, nullptr);

  const gboolean is_bgzf = format == GPF_GZIP_FORMAT_BGZF;
  Compressor *self = g_new(Compressor, 1);
  *self = (Compressor){
      .codec = {get_batch_limits, process_batch, free_compressor,
                BREAK_EVEN_MEGABYTES_PER_CORE[level - 1] * 1000 * 1000 * gpf_get_cpu_count(),
                .state = {[GPF_SECTION_INPUT] = {.bytes = &self->pending_input},
                          [GPF_SECTION_RESULT] = {.data = &self->member,
                                                  .size = sizeof self->member}},
                .has_identical_backends = TRUE},
      .level = level,
      .format = format,
      .chunk_bytes = is_bgzf ? GPF_BGZF_INPUT_BYTES : GPF_DEFLATE_MAX_CHUNK_BYTES,
      .history_bytes = is_bgzf ? 0 : GPF_DEFLATE_WINDOW_BYTES};
  return &self->codec;
}
