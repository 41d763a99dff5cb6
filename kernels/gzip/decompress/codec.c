/* Decompression of one batch: decode speculatively, continue the file from where the previous batch
 * ended, resolve the output, verify it and emit it. Only the second step, the replacement of
 * markers and the combination of CRCs wait for the previous batch. */
#include "gpf/gzip_decompress.h"

#include "gzip/decompress/output.h"
#include "gzip/decompress/tuning.h"

typedef struct {
  GpfCodec codec;
  GpfBytes *handoff; /* of the latest batch, if its file continues; in GPF_SECTION_INPUT */
  GpfGzipTuning tuning;
} Decompressor;

typedef struct {
  Decompressor *codec;
  GpfBatch *batch;
  GpfBytes *previous_handoff; /* unless the batch starts a file */
  GpfBytes *handoff;          /* unless the batch ends a file */

  GpfGzipParser parser;
  GpfGzipOutput output;
  guint32 crc;
} BatchState;

static void clear_batch_state(BatchState *state) {
  if (state->handoff)
    gpf_gzip_handoff_publish(state->handoff, GPF_HANDOFF_CLOSED);
  g_clear_pointer(&state->handoff, gpf_bytes_unref);
  g_clear_pointer(&state->previous_handoff, gpf_bytes_unref);
  g_clear_pointer(&state->parser.inflater, gpf_inflater_free);
  gpf_gzip_output_clear(&state->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BatchState, clear_batch_state)

static gboolean exchange_handoffs(BatchState *state, GError **error) {
  if (!gpf_batch_enter(state->batch, GPF_SECTION_INPUT, error))
    return FALSE;
  state->previous_handoff = g_steal_pointer(&state->codec->handoff);
  if (!state->batch->segments[0].last) {
    state->handoff = gpf_gzip_handoff_new();
    state->codec->handoff = gpf_bytes_ref(state->handoff);
  }
  gpf_batch_leave(state->batch, GPF_SECTION_RESULT);
  return TRUE;
}

static const guint8 *wait_for_window(gpointer handoff, GError **error) {
  return gpf_gzip_handoff_wait(handoff, GPF_HANDOFF_RESOLVED, error)
             ? gpf_gzip_handoff_get_data(handoff)->window
             : nullptr;
}

static gboolean start_segment(BatchState *state, const GpfStreamSegment *segment, GError **error) {
  GpfGzipParser *parser = &state->parser;
  parser->framing = (GpfGzipFraming){};
  parser->offset = segment->offset;
  parser->end_offset = segment->offset + segment->size;
  parser->origin = segment->position - segment->offset;
  parser->is_last = segment->last;
  if (!state->previous_handoff)
    return TRUE;
  if (!gpf_gzip_handoff_wait(state->previous_handoff, GPF_HANDOFF_PARSED, error))
    return FALSE;
  const GpfGzipHandoff *previous = gpf_gzip_handoff_get_data(state->previous_handoff);
  parser->framing = previous->framing;
  return parser->framing.phase != GPF_GZIP_IN_DEFLATE ||
         gpf_inflater_resume_stream(parser->inflater, &previous->checkpoint,
                                    (GpfWindowSource){wait_for_window, state->previous_handoff},
                                    error);
}

static gboolean publish_parser_state(BatchState *state, GError **error) {
  GpfGzipHandoff *handoff = gpf_gzip_handoff_get_data(state->handoff);
  handoff->framing = state->parser.framing;
  const bool is_in_deflate = handoff->framing.phase == GPF_GZIP_IN_DEFLATE;
  if (is_in_deflate)
    gpf_inflater_save_checkpoint(state->parser.inflater, &handoff->checkpoint);
  gpf_batch_set_buffered_bytes(state->batch,
                               handoff->checkpoint.pending_size +
                                   gpf_gzip_framing_get_incomplete_size(&handoff->framing));
  gpf_gzip_handoff_publish(state->handoff, GPF_HANDOFF_PARSED);
  if (is_in_deflate && !gpf_inflater_get_window(state->parser.inflater, handoff->window, error))
    return FALSE;
  gpf_gzip_handoff_publish(state->handoff, GPF_HANDOFF_RESOLVED);
  return TRUE;
}

/* `completes_handoff` means that this is the last flush of a batch whose file continues. */
static gboolean flush_output(BatchState *state, gboolean completes_handoff, GError **error) {
  if (!gpf_gzip_output_collect(&state->output, state->batch->executor, state->parser.inflater,
                               error))
    return FALSE;
  if (state->previous_handoff) {
    if (!gpf_gzip_handoff_wait(state->previous_handoff, GPF_HANDOFF_VERIFIED, error))
      return FALSE;
    state->crc = gpf_gzip_handoff_get_data(state->previous_handoff)->crc;
    g_clear_pointer(&state->previous_handoff, gpf_bytes_unref);
  }

  g_autoptr(GError) mismatch = nullptr;
  if (gpf_gzip_output_verify(&state->output, &state->crc, &mismatch) && completes_handoff) {
    gpf_gzip_handoff_get_data(state->handoff)->crc = state->crc;
    gpf_gzip_handoff_publish(state->handoff, GPF_HANDOFF_VERIFIED);
  }
  if (!gpf_gzip_output_emit(&state->output, state->batch, error))
    return FALSE;
  if (!mismatch)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&mismatch));
  return FALSE;
}

static gboolean decode_segment(BatchState *state, const GpfStreamSegment *segment, GError **error) {
  if (!start_segment(state, segment, error))
    return FALSE;
  g_autoptr(GError) parse_error = nullptr;
  GpfGzipResult result;
  while ((result = gpf_gzip_parse_segment(&state->parser, &parse_error)) == GPF_GZIP_OUTPUT_FULL)
    if (!flush_output(state, FALSE, error))
      return FALSE;
  if (result != GPF_GZIP_SEGMENT_END) {
    if (result == GPF_GZIP_BACKEND_FAILED || flush_output(state, FALSE, error))
      g_propagate_error(error, g_steal_pointer(&parse_error));
    return FALSE;
  }
  if (segment->last) {
    GpfGzipSegmentEnd end = {gpf_inflater_get_output_size(state->parser.inflater),
                             state->output.member_ends->len};
    g_array_append_val(state->output.segment_ends, end);
  }
  return TRUE;
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  g_auto(BatchState) state = {.codec = (Decompressor *)codec, .batch = batch};
  gpf_gzip_output_init(&state.output);
  if (!exchange_handoffs(&state, error))
    return FALSE;
  GpfInflaterOptions options = {.is_serial =
                                    state.previous_handoff &&
                                    g_atomic_int_get(&state.codec->tuning.is_unsplittable)};
  state.parser.member_ends = state.output.member_ends;
  state.parser.inflater = gpf_inflater_new(batch->executor, batch->input, &options, error);
  if (!state.parser.inflater)
    return FALSE;
  for (guint i = 0; i < batch->segment_count; i++)
    if (!decode_segment(&state, &batch->segments[i], error))
      return FALSE;
  gpf_gzip_tuning_update(&state.codec->tuning, batch->input->size,
                         gpf_inflater_get_statistics(state.parser.inflater));
  return (!state.handoff || publish_parser_state(&state, error)) &&
         flush_output(&state, state.handoff != nullptr, error);
}

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  return gpf_gzip_tuning_get_batch_limits(&((const Decompressor *)codec)->tuning, context, backend);
}

static guint64 estimate_cpu_cost(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor) {
  return gpf_gzip_tuning_estimate_cpu_cost(&((Decompressor *)codec)->tuning, input);
}

static void free_decompressor(GpfCodec *codec) {
  Decompressor *self = (Decompressor *)codec;
  g_clear_pointer(&self->handoff, gpf_bytes_unref);
  g_free(self);
}

GpfCodec *gpf_gzip_decompressor_new(void) {
  Decompressor *self = g_new0(Decompressor, 1);
  self->codec = (GpfCodec){
      .get_batch_limits = get_batch_limits,
      .process = process_batch,
      .free = free_decompressor,
      .break_even_cost = gpf_gzip_get_break_even_cost(),
      .estimate_cpu_cost = estimate_cpu_cost,
      .state[GPF_SECTION_INPUT] = {.bytes = &self->handoff},
      .has_identical_backends = TRUE,
  };
  return &self->codec;
}
