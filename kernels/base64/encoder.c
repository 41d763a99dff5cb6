/* The encoder's codec: computes each segment's output layout, and calls a back end to write it. */
#include "gpf/base64.h"

#include <string.h>

#include "base64/batch_limits.h"
#include "base64/encode.h"

/* RFC 6838's limit on a type, and on a subtype. */
#define MAX_TYPE_NAME_LENGTH 127

typedef struct {
  GpfCodec codec;
  GpfBase64EncodeParameters parameters;
  gboolean padding;
  gboolean final_newline;
  guint8 last_bytes[2]; /* of the input so far; in GPF_SECTION_INPUT */
} Encoder;

/* Accepts the name characters of RFC 6838, except those that are special in a URI or in HTML. */
static const char *skip_type_name(const char *text) {
  gsize size = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.+");
  return size > 0 && size <= MAX_TYPE_NAME_LENGTH ? text + size : nullptr;
}

static const char *sanitize_media_type(const char *type) {
  const char *slash = type ? skip_type_name(type) : nullptr;
  const char *end = slash && *slash == '/' ? skip_type_name(slash + 1) : nullptr;
  return end && *end == '\0' ? type : "application/octet-stream";
}

/* The span of a segment whose output starts at offset `begin`. */
static GpfBase64Span compute_span(const Encoder *self, const GpfStreamSegment *segment,
                                  guint32 begin) {
  const GpfBase64EncodeParameters *parameters = &self->parameters;
  GpfBase64Span span = {
      .input_offset = segment->offset, .carried_count = segment->position % 3, .begin = begin};
  span.byte_count = span.carried_count + segment->size;
  if (!segment->last)
    span.byte_count -= span.byte_count % 3;

  guint64 preceding_symbols = segment->position / 3 * 4;
  if (preceding_symbols > 0 && parameters->line_length != GPF_BASE64_UNWRAPPED)
    span.column = (preceding_symbols - 1) % parameters->line_length + 1;

  guint32 remainder_size = span.byte_count % 3;
  guint32 symbol_count = span.byte_count / 3 * 4 + (remainder_size == 0 ? 0
                                                    : self->padding     ? 4
                                                                        : remainder_size + 1);
  span.body_offset = begin + (segment->position == 0 ? strlen(parameters->prefix) : 0);
  span.tail_offset = symbol_count > 0
                         ? gpf_base64_get_symbol_offset(parameters, &span, symbol_count - 1) + 1
                         : span.body_offset;

  /* Like coreutils, write nothing for no input. */
  gboolean has_text = segment->position > 0 || span.tail_offset > begin;
  span.end = span.tail_offset +
             (segment->last && self->final_newline && has_text ? parameters->break_size : 0);
  return span;
}

/* Loads the previous batch's incomplete group, and stores this batch's for the next. */
static gboolean carry_remainder(Encoder *self, GpfBatch *batch, GpfBase64Span *span,
                                GError **error) {
  const GpfStreamSegment *segment = batch->segments;
  if (segment->position == 0 && segment->last)
    return TRUE;

  gsize remainder_size =
      segment->last ? 0 : MIN(segment->size, (segment->position + segment->size) % 3);
  g_autoptr(GpfBytes) remainder = nullptr;
  if (remainder_size > 0) {
    g_autoptr(GpfBytes) trailing_slice = gpf_bytes_slice(
        batch->input, segment->offset + segment->size - remainder_size, remainder_size);
    if (!(remainder = gpf_executor_download(batch->executor, trailing_slice, error)))
      return FALSE;
  }

  if (!gpf_batch_enter(batch, GPF_SECTION_INPUT, error))
    return FALSE;
  memcpy(span->carried, self->last_bytes + 2 - span->carried_count, span->carried_count);
  for (gsize i = 0; i < remainder_size; i++) {
    self->last_bytes[0] = self->last_bytes[1];
    self->last_bytes[1] = remainder->data[i];
  }
  gpf_batch_leave(batch, GPF_SECTION_INPUT);
  gpf_batch_set_buffered_bytes(batch, segment->last ? 0 : (segment->position + segment->size) % 3);
  return TRUE;
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Encoder *self = (Encoder *)codec;
  g_autofree GpfBase64Span *spans = g_new(GpfBase64Span, batch->segment_count);
  g_autofree gsize *end_offsets = g_new(gsize, batch->segment_count);
  guint end_count = 0;
  guint32 size = 0;
  for (guint i = 0; i < batch->segment_count; i++) {
    spans[i] = compute_span(self, &batch->segments[i], size);
    size = spans[i].end;
    if (batch->segments[i].last)
      end_offsets[end_count++] = size;
  }
  if (!carry_remainder(self, batch, spans, error))
    return FALSE;

  const GpfBase64EncodeOps *ops =
      GPF_EXECUTOR_SELECT(batch->executor, &gpf_base64_encode_cpu, &gpf_base64_encode_cuda);
  g_autoptr(GpfBytes) output = gpf_executor_alloc(batch->executor, size, error);
  GpfBase64EncodeJob job = {&self->parameters, spans, batch->segment_count, batch->input, output};
  return output && ops->encode(batch->executor, &job, error) &&
         gpf_batch_emit(batch, output, end_offsets, end_count, error);
}

static void free_encoder(GpfCodec *codec) {
  g_free(codec);
}

GpfCodec *gpf_base64_encoder_new(const GpfBase64Format *format) {
  g_return_val_if_fail(format && format->line_length <= G_MAXINT, nullptr);
  Encoder *self = g_new0(Encoder, 1);
  self->codec = (GpfCodec){
      .get_batch_limits = gpf_base64_get_batch_limits,
      .process = process_batch,
      .free = free_encoder,
      .break_even_cost = GPF_BASE64_BREAK_EVEN_COST,
      .state = {[GPF_SECTION_INPUT] = {.data = self->last_bytes, .size = sizeof self->last_bytes}},
  };
  self->parameters.alphabet = format->url_alphabet ? GPF_BASE64_URL : GPF_BASE64_STANDARD;
  self->parameters.line_length =
      format->line_length > 0 ? format->line_length : GPF_BASE64_UNWRAPPED;
  self->parameters.break_size = format->crlf ? 2 : 1;
  if (format->data_uri)
    g_snprintf(self->parameters.prefix, sizeof self->parameters.prefix, "data:%s;base64,",
               sanitize_media_type(format->media_type));
  self->padding = format->padding;
  self->final_newline = format->final_newline;
  return &self->codec;
}
