#include "deflate/inflate/inflater.h"

#include "deflate/inflate/backend.h"

/* A shorter stored block goes through the serial decoder, which bounds the number of ranges. */
static constexpr guint MIN_APPENDED_STORED_BYTES = 512;

struct GpfInflater {
  GpfInflateJob *job;
  guint next_chunk_index; /* the first chunk that does not start before `position` */
  gsize output_size;
  GpfInflaterStatistics statistics;

  guint64 position;
  guint history_size;
  /* The header of the current block; GPF_NO_HEADER also if that is in an earlier range. */
  guint64 header_position;
  bool is_header_stale; /* a chunk ended inside a block, whose header `decoder` has not read */

  /* Input from earlier ranges, followed by the start of this one. While `pending_size` is not 0,
   * `position` is relative to this buffer. */
  guint8 joined_input[2 * GPF_INFLATE_MAX_HEADER_BYTES];
  gsize pending_size;
  GpfBitReader reader; /* of the last serial step, on a part of the input or on that buffer */

  GpfInflateDecoder decoder;
};

static int compare_chunks(gconstpointer a, gconstpointer b) {
  guint64 first = ((const GpfInflateChunk *)a)->start;
  guint64 second = ((const GpfInflateChunk *)b)->start;
  return (first > second) - (first < second);
}

GpfInflater *gpf_inflater_new(GpfExecutor *executor, GpfBytes *input,
                              const GpfInflaterOptions *options, GError **error) {
  const GpfInflateBackend *backend = gpf_inflate_select_backend(executor);
  GpfInflateJob *job = g_malloc0(backend->job_size);
  *job = (GpfInflateJob){backend, executor,
                         .chunks = g_array_new(FALSE, FALSE, sizeof(GpfInflateChunk))};
  g_autoptr(GpfInflater) self = g_new(GpfInflater, 1);
  memset(self, 0, offsetof(GpfInflater, decoder.tables));
  self->job = job;
  if (!backend->speculate(job, input, options, error))
    return nullptr;
  if (options->output_capacity)
    job->output_capacity = options->output_capacity;
  g_array_sort(job->chunks, compare_chunks);
  return g_steal_pointer(&self);
}

void gpf_inflater_free(GpfInflater *self) {
  self->job->backend->clear(self->job);
  g_array_unref(self->job->chunks);
  g_free(self->job);
  g_free(self);
}

static gboolean map_input(GpfInflater *self, gsize offset, gsize min_size, gsize end_offset,
                          GpfInputRange *range, GError **error) {
  *range = (GpfInputRange){(const guint8 *)"", 0};
  if (offset < end_offset &&
      !self->job->backend->map_input(self->job, offset, MIN(min_size, end_offset - offset), range,
                                     error))
    return FALSE;
  range->size = MIN(range->size, end_offset - offset);
  return TRUE;
}

gboolean gpf_inflater_map_input(GpfInflater *self, gsize offset, gsize end_offset,
                                GpfInputRange *range, GError **error) {
  return map_input(self, offset, 1, end_offset, range, error);
}

void gpf_inflater_start_stream(GpfInflater *self, gsize offset) {
  gpf_inflate_decoder_reset(&self->decoder);
  self->position = 8 * (guint64)offset;
  self->history_size = 0;
  self->header_position = GPF_NO_HEADER;
  self->is_header_stale = false;
  self->pending_size = 0;
}

gboolean gpf_inflater_resume_stream(GpfInflater *self, const GpfInflateCheckpoint *checkpoint,
                                    GpfWindowSource window_source, GError **error) {
  gpf_inflater_start_stream(self, 0);
  self->decoder.block = checkpoint->block;
  self->history_size = checkpoint->history_size;
  self->position = checkpoint->pending_bit_offset;
  self->pending_size = checkpoint->pending_size;
  memcpy(self->joined_input, checkpoint->pending, checkpoint->pending_size);
  return self->job->backend->set_window(self->job, window_source, error);
}

static void count_output(GpfInflater *self, gsize size) {
  self->output_size += size;
  self->statistics.output_size += size;
  self->history_size = MIN(self->history_size + size, GPF_DEFLATE_WINDOW_BYTES);
}

static const GpfInflateChunk *find_chunk(GpfInflater *self, gsize end_offset) {
  bool is_inside_block = self->decoder.block.phase == GPF_PHASE_BODY;
  if (self->pending_size > 0 || (is_inside_block && self->header_position == GPF_NO_HEADER))
    return nullptr;
  const GpfInflateChunk *chunks = (const GpfInflateChunk *)self->job->chunks->data;
  const guint chunk_count = self->job->chunks->len;
  while (self->next_chunk_index < chunk_count &&
         chunks[self->next_chunk_index].start < self->position)
    self->next_chunk_index++;
  for (guint i = self->next_chunk_index; i < chunk_count && chunks[i].start == self->position; i++)
    if (chunks[i].start_header == (is_inside_block ? self->header_position : GPF_NO_HEADER) &&
        chunks[i].end <= 8 * (guint64)end_offset &&
        chunks[i].required_history <= self->history_size &&
        chunks[i].output_size <= self->job->output_capacity)
      return &chunks[i];
  return nullptr;
}

static GpfInflateStatus append_chunk(GpfInflater *self, const GpfInflateChunk *chunk,
                                     GError **error) {
  if (self->output_size + chunk->output_size > self->job->output_capacity)
    return GPF_INFLATE_OUTPUT_FULL;
  if (!self->job->backend->append_chunk(self->job, chunk, error))
    return GPF_INFLATE_FAILED;
  count_output(self, chunk->output_size);
  self->statistics.chunk_count++;
  self->statistics.splittable_bits += chunk->end - chunk->start;
  self->position = chunk->end;
  self->header_position = chunk->end_header;
  self->is_header_stale = chunk->end_header != GPF_NO_HEADER;
  self->decoder.block.phase = chunk->ends_stream      ? GPF_PHASE_ENDED
                              : self->is_header_stale ? GPF_PHASE_BODY
                                                      : GPF_PHASE_HEADER;
  return chunk->ends_stream ? GPF_INFLATE_STREAM_END : GPF_INFLATE_OK;
}

/* The stored bytes are not read, so they need not be mapped. */
static GpfInflateStatus append_stored(GpfInflater *self, gsize end_offset) {
  gsize offset = self->position / 8;
  GpfBitReader reader = {nullptr, end_offset, self->position};
  GpfInflateStatus status = gpf_inflate_skip_stored(&self->decoder, &reader, G_MAXSIZE);
  self->position = reader.position;
  self->reader = (GpfBitReader){};
  gsize size = self->position / 8 - offset;
  if (size > 0)
    self->job->backend->append_stored(self->job, offset, size);
  count_output(self, size);
  return status;
}

static GpfInflateStatus decode_body(GpfInflater *self, GError **error) {
  const GpfInflateBackend *backend = self->job->backend;
  GpfInflateOutput output;
  GpfInflateStatus status =
      backend->begin_serial_output(self->job, self->history_size, &output, error);
  if (status != GPF_INFLATE_OK)
    return status;
  gsize initial_size = output.size;
  guint64 initial_position = self->reader.position;
  status = gpf_inflate_decode_body(&self->decoder, &self->reader, &output);
  if (output.size > initial_size)
    backend->end_serial_output(self->job, output.size - initial_size);
  count_output(self, output.size - initial_size);
  if (self->decoder.block.header.type == GPF_BLOCK_DYNAMIC &&
      self->header_position != GPF_NO_HEADER)
    self->statistics.splittable_bits += self->reader.position - initial_position;
  return status == GPF_INFLATE_OUTPUT_FULL ? GPF_INFLATE_OK : status;
}

/* Decodes one header, or as much of a body as `reader` has and one buffer takes. */
static GpfInflateStatus decode_step(GpfInflater *self, GError **error) {
  if (self->decoder.block.phase == GPF_PHASE_BODY)
    return decode_body(self, error);
  self->header_position = self->pending_size > 0 ? GPF_NO_HEADER : self->position;
  return gpf_inflate_decode_header(&self->decoder, &self->reader);
}

static GpfInflateStatus decode_pending(GpfInflater *self, gsize end_offset, GError **error) {
  GpfInputRange range;
  if (!map_input(self, 0, GPF_INFLATE_MAX_HEADER_BYTES, end_offset, &range, error))
    return GPF_INFLATE_FAILED;
  range.size = MIN(range.size, GPF_INFLATE_MAX_HEADER_BYTES);
  memcpy(self->joined_input + self->pending_size, range.data, range.size);
  self->reader =
      (GpfBitReader){self->joined_input, self->pending_size + range.size, self->position};
  GpfInflateStatus status = decode_step(self, error);
  self->position = self->reader.position;
  if (self->position < 8 * self->pending_size)
    return status;
  self->position -= 8 * self->pending_size;
  self->pending_size = 0;
  return status == GPF_INFLATE_TRUNCATED ? GPF_INFLATE_OK : status;
}

static gboolean read_stale_header(GpfInflater *self, gsize end_offset, GError **error) {
  GpfInputRange range;
  if (!map_input(self, self->header_position / 8, GPF_INFLATE_MAX_HEADER_BYTES, end_offset, &range,
                 error))
    return FALSE;
  gpf_inflate_decode_header(&self->decoder,
                            &(GpfBitReader){range.data, range.size, self->header_position % 8});
  self->is_header_stale = false;
  return TRUE;
}

static GpfInflateStatus decode_serially(GpfInflater *self, gsize end_offset, GError **error) {
  if (self->pending_size > 0)
    return decode_pending(self, end_offset, error);
  if (self->is_header_stale && !read_stale_header(self, end_offset, error))
    return GPF_INFLATE_FAILED;
  const GpfBlockState *block = &self->decoder.block;
  if (block->phase == GPF_PHASE_BODY && block->header.type == GPF_BLOCK_STORED &&
      block->header.stored_size >= MIN_APPENDED_STORED_BYTES && self->job->backend->append_stored)
    return append_stored(self, end_offset);

  /* Any input that is at hand usually suffices. */
  for (gsize min_size = 1;; min_size = GPF_INFLATE_MAX_HEADER_BYTES) {
    const gsize offset = self->position / 8;
    GpfInputRange range;
    if (!map_input(self, offset, min_size, end_offset, &range, error))
      return GPF_INFLATE_FAILED;
    self->reader = (GpfBitReader){range.data, range.size, self->position % 8};
    GpfInflateStatus status = decode_step(self, error);
    self->position = 8 * offset + self->reader.position;
    if (status != GPF_INFLATE_TRUNCATED || offset + range.size == end_offset)
      return status;
  }
}

GpfInflateStatus gpf_inflater_advance(GpfInflater *self, gsize end_offset, GError **error) {
  GpfInflateStatus status = GPF_INFLATE_OK;
  while (status == GPF_INFLATE_OK) {
    if (self->output_size >= self->job->output_capacity)
      return GPF_INFLATE_OUTPUT_FULL;
    const GpfInflateChunk *chunk = find_chunk(self, end_offset);
    status = chunk ? append_chunk(self, chunk, error) : decode_serially(self, end_offset, error);
  }
  return status;
}

gint64 gpf_inflater_get_offset(const GpfInflater *self) {
  guint padding_bits = self->decoder.block.phase == GPF_PHASE_ENDED ? 7 : 0;
  return (gint64)((self->position + padding_bits) / 8) - (gint64)self->pending_size;
}

gsize gpf_inflater_get_output_size(const GpfInflater *self) {
  return self->output_size;
}

GpfInflaterStatistics gpf_inflater_get_statistics(const GpfInflater *self) {
  return self->statistics;
}

void gpf_inflater_save_checkpoint(const GpfInflater *self, GpfInflateCheckpoint *checkpoint) {
  checkpoint->block = self->decoder.block;
  checkpoint->history_size = self->history_size;
  checkpoint->pending_bit_offset = self->position % 8;
  checkpoint->pending_size = self->reader.size - self->reader.position / 8;
  g_assert(checkpoint->pending_size <= sizeof checkpoint->pending);
  if (checkpoint->pending_size > 0)
    memcpy(checkpoint->pending, self->reader.data + self->reader.position / 8,
           checkpoint->pending_size);
}

gboolean gpf_inflater_get_window(GpfInflater *self, guint8 *window, GError **error) {
  return self->job->backend->get_window(self->job, window, error);
}

GPtrArray *gpf_inflater_flush(GpfInflater *self, GError **error) {
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  self->output_size = 0;
  if (!gpf_context_check_not_cancelled(gpf_executor_get_context(self->job->executor), error) ||
      !self->job->backend->flush(self->job, outputs, error))
    return nullptr;
  return g_steal_pointer(&outputs);
}
