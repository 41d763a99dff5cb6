/* The decoder's codec: carries the grammar's state from batch to batch. */
#include "gpf/base64.h"

#include <string.h>

#include "base64/batch_limits.h"
#include "base64/explanatory_text.h"

/* All that one batch passes to the next. Plain data. */
typedef struct {
  GpfBase64Reader reader;
  GpfBase64TextSkipper skipper;
  /* Trailing input that cannot be classified without more input. */
  gsize buffered_size;
  guint8 buffered_bytes[GPF_BASE64_MAX_BUFFERED_BYTES];
} DecoderState;

typedef struct {
  GpfCodec codec;
  guint8 kinds[256];
  gboolean strict;
  DecoderState state; /* in GPF_SECTION_INPUT */
} Decoder;

/* The back end's output for a batch, followed by the host's if the back end stopped at text. */
typedef struct {
  GpfBase64DecodeJob job;
  gsize output_size;
  GpfBytes *host_output; /* or nullptr */
  gsize host_output_size;
  guint host_end_count; /* these follow the back end's in `job.end_offsets` */
  GError *input_error;
} BatchResult;

static void clear_batch_result(BatchResult *result) {
  g_clear_pointer(&result->job.input, gpf_bytes_unref);
  g_clear_pointer(&result->job.output, gpf_bytes_unref);
  g_clear_pointer(&result->host_output, gpf_bytes_unref);
  g_clear_error(&result->input_error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BatchResult, clear_batch_result)

static const GpfBase64DecodeOps *get_backend_ops(const GpfBatch *batch) {
  return GPF_EXECUTOR_SELECT(batch->executor, &gpf_base64_decode_cpu, &gpf_base64_decode_cuda);
}

static gboolean allocate_output(GpfBatch *batch, GpfBase64DecodeJob *job, GError **error) {
  /* A group that started in an earlier batch yields one byte for each of its symbols in this one.
   */
  job->output = gpf_executor_alloc(batch->executor, job->input->size / 4 * 3 + 3, error);
  return job->output != nullptr;
}

/* Returns `reader` for a text and an output that both start at offset 0. */
static GpfBase64Reader rebase_reader(GpfBase64Reader reader) {
  reader.offset = 0;
  reader.summary.char_count %= 4;
  reader.summary.byte_count = -gpf_base64_get_decoded_size(reader.summary.char_count);
  return reader;
}

/* Stores `reader` for the next batch, and leaves the input section. */
static void publish_state(DecoderState *state, GpfBatch *batch, GpfBase64Reader reader) {
  state->reader = rebase_reader(reader);
  state->reader.status = GPF_BASE64_OK;
  /* The first symbol of a group completes no byte. */
  gpf_batch_set_buffered_bytes(batch,
                               state->buffered_size + (state->reader.summary.char_count == 1));
  gpf_batch_leave(batch, GPF_SECTION_INPUT);
}

static GpfBytes *download_remainder(GpfBatch *batch, GpfBytes *input, gsize offset,
                                    GError **error) {
  g_autoptr(GpfBytes) remainder = gpf_bytes_slice(input, offset, input->size - offset);
  return gpf_executor_download(batch->executor, remainder, error);
}

static gboolean buffer_undecided_input(DecoderState *state, GpfBatch *batch,
                                       const GpfBase64DecodeJob *job, GError **error) {
  if (job->reader.status != GPF_BASE64_NEED_INPUT)
    return TRUE;
  g_autoptr(GpfBytes) remainder = download_remainder(batch, job->input, job->reader.offset, error);
  if (!remainder)
    return FALSE;
  g_assert(remainder->size <= sizeof state->buffered_bytes);
  memcpy(state->buffered_bytes, remainder->data, remainder->size);
  state->buffered_size = remainder->size;
  return TRUE;
}

/* Prepends the buffered bytes to the segment. This copy is rare. */
static gboolean prepend_buffered_input(DecoderState *state, GpfBatch *batch,
                                       GpfBase64DecodeJob *job, GpfStreamSegment *segment,
                                       GError **error) {
  /* A copy, since the result may refer to its only non-empty slice. */
  gpointer copy = g_memdup2(state->buffered_bytes, state->buffered_size);
  g_autoptr(GpfBytes) buffered = gpf_bytes_wrap(copy, state->buffered_size, g_free, copy);
  GpfBytes *concatenated =
      gpf_executor_gather(batch->executor, (GpfBytes *[]){buffered, job->input}, 2, error);
  if (!concatenated)
    return FALSE;
  gpf_bytes_unref(job->input);
  job->input = concatenated;
  segment->position -= state->buffered_size;
  segment->size += state->buffered_size;
  state->buffered_size = 0;
  return TRUE;
}

/* Decodes the remainder of the batch on the host, from the job's reader, skipping text. One pass
 * over all of it is linear, where restarting the back end after each text would be quadratic. */
static gboolean decode_on_host(GpfBase64TextSkipper *skipper, GpfBatch *batch, BatchResult *result,
                               GError **error) {
  GpfBase64DecodeJob *job = &result->job;
  const GpfStreamSegment *first_segment = &job->segments[job->end_count];
  if (first_segment->position == 0) {
    job->reader = gpf_base64_make_reader();
    result->output_size = job->end_count > 0 ? job->end_offsets[job->end_count - 1] : 0;
  }
  guint32 start_offset = job->reader.offset;
  g_autoptr(GpfBytes) input =
      download_remainder(batch, job->input, first_segment->offset + start_offset, error);
  if (!input)
    return FALSE;
  result->host_output = gpf_bytes_new(gpf_executor_get_context(batch->executor), GPF_MEMORY_HOST,
                                      input->size / 4 * 3 + GPF_BASE64_MAX_BUFFERED_BYTES, error);
  if (!result->host_output)
    return FALSE;

  for (guint i = job->end_count; i < job->segment_count && !result->input_error; i++) {
    GpfBase64Text text = gpf_base64_get_segment_text(job, i);
    text.data = input->data + (job->segments[i].offset - first_segment->offset);
    text.size -= start_offset;
    text.position += start_offset;
    job->reader = text.position == 0 ? gpf_base64_make_reader() : rebase_reader(job->reader);
    bool is_valid = gpf_base64_decode_skipping_text(
        skipper, &text, &job->reader, result->host_output->data + result->host_output_size,
        &result->input_error);
    result->host_output_size += gpf_base64_get_output_size(&job->reader.summary);
    if (is_valid && text.is_last)
      job->end_offsets[job->end_count + result->host_end_count++] = result->host_output_size;
  }
  job->reader.offset += start_offset;
  return TRUE;
}

/* Decodes from the job's reader to the end of the batch. `skipper` is nullptr if the batch is known
 * to contain no text. Fails only if the back end does; invalid input sets `result->input_error`. */
static gboolean decode_batch(GpfBase64TextSkipper *skipper, GpfBatch *batch, BatchResult *result,
                             GError **error) {
  GpfBase64DecodeJob *job = &result->job;
  if (skipper && skipper->mode != GPF_BASE64_SKIP_NOTHING)
    return decode_on_host(skipper, batch, result, error);
  if (!get_backend_ops(batch)->decode(batch->executor, job, error))
    return FALSE;
  result->output_size = gpf_base64_get_output_size(&job->reader.summary);
  if (!job->reader.status)
    return TRUE;

  guint64 position = job->segments[job->end_count].position;
  if (skipper && !job->strict && gpf_base64_stopped_at_text(&job->reader, position))
    return decode_on_host(skipper, batch, result, error);
  if (job->reader.status != GPF_BASE64_NEED_INPUT)
    gpf_base64_set_error(&job->reader, position, &result->input_error);
  return TRUE;
}

static gboolean decode_whole_streams(GpfBatch *batch, BatchResult *result, GError **error) {
  /* Not zeroed, because clearing `prefix` for every frame is too slow. */
  GpfBase64TextSkipper skipper;
  skipper.mode = GPF_BASE64_SKIP_NOTHING;
  return allocate_output(batch, &result->job, error) &&
         decode_batch(&skipper, batch, result, error);
}

/* Decodes only the segment's first `size` bytes. */
static gboolean decode_prefix(GpfBatch *batch, GpfBase64DecodeJob *job, gsize size,
                              GError **error) {
  const GpfStreamSegment *segments = job->segments;
  GpfStreamSegment prefix = {.size = size, .position = segments->position};
  job->segments = &prefix;
  gboolean ok = get_backend_ops(batch)->decode(batch->executor, job, error);
  job->segments = segments;
  return ok;
}

/* Decodes a segment of a longer stream. After a prescan, the state at the segment's end is known as
 * soon as its prefix is decoded, so the next batch need not wait for the remainder. */
static gboolean decode_in_order(DecoderState *state, GpfBatch *batch, BatchResult *result,
                                GpfStreamSegment *segment, GError **error) {
  const GpfBase64DecodeOps *ops = get_backend_ops(batch);
  GpfBase64DecodeJob *job = &result->job;
  guint32 prescan_offset = 0;
  GpfBase64Reader remainder;
  gboolean is_prescanned = !segment->last && ops->prescan &&
                           ops->prescan(batch->executor, job, &prescan_offset, &remainder);

  if (!gpf_batch_enter(batch, GPF_SECTION_INPUT, error))
    return FALSE;
  if (segment->position > 0) {
    job->reader = state->reader;
  } else {
    state->skipper.mode = GPF_BASE64_SKIP_NOTHING;
    state->buffered_size = 0;
  }
  is_prescanned =
      is_prescanned && state->buffered_size == 0 && state->skipper.mode == GPF_BASE64_SKIP_NOTHING;
  if ((state->buffered_size > 0 && !prepend_buffered_input(state, batch, job, segment, error)) ||
      !allocate_output(batch, job, error) ||
      (is_prescanned && !decode_prefix(batch, job, prescan_offset, error)))
    return FALSE;

  if (is_prescanned && !job->reader.status &&
      job->reader.summary.encapsulation != GPF_BASE64_AFTER_PEM) {
    remainder.summary = gpf_base64_combine_summaries(job->reader.summary, remainder.summary);
    publish_state(state, batch, remainder);
    return decode_batch(nullptr, batch, result, error);
  }
  if (!decode_batch(&state->skipper, batch, result, error) ||
      !buffer_undecided_input(state, batch, job, error))
    return FALSE;
  publish_state(state, batch, job->reader);
  return TRUE;
}

static gboolean emit_output(GpfBatch *batch, GpfBytes *output, gsize size, const gsize *end_offsets,
                            guint end_count, GError **error) {
  g_autoptr(GpfBytes) slice = gpf_bytes_slice(output, 0, size);
  return gpf_batch_emit(batch, slice, end_offsets, end_count, error);
}

static gboolean emit_result(GpfBatch *batch, BatchResult *result, GError **error) {
  const GpfBase64DecodeJob *job = &result->job;
  if (!emit_output(batch, job->output, result->output_size, job->end_offsets, job->end_count,
                   error) ||
      (result->host_output &&
       !emit_output(batch, result->host_output, result->host_output_size,
                    job->end_offsets + job->end_count, result->host_end_count, error)))
    return FALSE;
  if (!result->input_error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&result->input_error));
  return FALSE;
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Decoder *self = (Decoder *)codec;
  GpfStreamSegment segment = batch->segments[0];
  gboolean has_whole_streams = segment.position == 0 && segment.last;
  g_autofree gsize *end_offsets = g_new(gsize, batch->segment_count);
  g_auto(BatchResult) result = {};
  result.job = (GpfBase64DecodeJob){
      .kinds = self->kinds,
      .strict = self->strict,
      .input = gpf_bytes_ref(batch->input),
      .segments = has_whole_streams ? batch->segments : &segment,
      .segment_count = batch->segment_count,
      .reader = gpf_base64_make_reader(),
      .end_offsets = end_offsets,
  };
  gboolean ok = has_whole_streams ? decode_whole_streams(batch, &result, error)
                                  : decode_in_order(&self->state, batch, &result, &segment, error);
  g_clear_pointer(&result.job.input, gpf_bytes_unref);
  return ok && emit_result(batch, &result, error);
}

static void free_decoder(GpfCodec *codec) {
  g_free(codec);
}

GpfCodec *gpf_base64_decoder_new(gboolean strict) {
  Decoder *self = g_new0(Decoder, 1);
  self->codec = (GpfCodec){
      .get_batch_limits = gpf_base64_get_batch_limits,
      .process = process_batch,
      .free = free_decoder,
      .break_even_cost = GPF_BASE64_BREAK_EVEN_COST,
      .state = {[GPF_SECTION_INPUT] = {.data = &self->state, .size = sizeof self->state}},
  };
  for (guint byte = 0; byte < G_N_ELEMENTS(self->kinds); byte++)
    self->kinds[byte] = gpf_base64_classify_byte(byte);
  self->strict = strict;
  return &self->codec;
}
