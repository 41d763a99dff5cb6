/* The mapping from the encoder's output bytes to its input, and the back ends. Offsets are 32-bit,
 * since they lie within one batch. */
#pragma once

#include "base64/alphabet.h"
#include "gpf/executor.h"

G_BEGIN_DECLS

/* "data:", a media type of 127 + 1 + 127 characters (RFC 6838), ";base64," and a terminator. */
#define GPF_BASE64_PREFIX_CAPACITY 272

/* A line length that no batch reaches. */
#define GPF_BASE64_UNWRAPPED G_MAXINT32

typedef struct {
  guint32 alphabet;
  guint32 line_length;
  guint32 break_size; /* 1 for LF, 2 for CRLF */
  char prefix[GPF_BASE64_PREFIX_CAPACITY];
} GpfBase64EncodeParameters;

/* The output of one segment. A line break is written with the symbol that follows it, so a body
 * never ends with one. */
typedef struct {
  guint32 input_offset; /* of the segment in the batch's input */
  guint32 byte_count;   /* to encode, the carried ones included */
  guint8 carried[2];    /* the previous batch's incomplete group */
  guint16 carried_count;
  guint32 column; /* symbols already on the first line, which may be full */

  guint32 begin;       /* in the output: the prefix, */
  guint32 body_offset; /* the symbols, padding and line breaks, */
  guint32 tail_offset; /* and the final newline */
  guint32 end;
} GpfBase64Span;

/* The output offset of the span's symbol `index`. */
GPF_HOST_DEVICE guint32 gpf_base64_get_symbol_offset(const GpfBase64EncodeParameters *parameters,
                                                     const GpfBase64Span *span, guint32 index) {
  return span->body_offset + index +
         (span->column + index) / parameters->line_length * parameters->break_size;
}

GPF_HOST_DEVICE guint gpf_base64_get_input_byte(const GpfBase64Span *span, const guint8 *input,
                                                guint32 index) {
  if (index < span->carried_count)
    return index == 0 ? span->carried[0] : span->carried[1];
  return index < span->byte_count ? input[span->input_offset + index - span->carried_count] : 0;
}

/* The output byte at `offset`. This defines the format; back ends have fast paths for complete
 * groups in the interior of a span. */
GPF_HOST_DEVICE guint8 gpf_base64_encode_byte_at(const GpfBase64EncodeParameters *parameters,
                                                 const GpfBase64Span *span, const guint8 *input,
                                                 guint32 offset) {
  if (offset < span->body_offset)
    return parameters->prefix[offset - span->begin];
  if (offset >= span->tail_offset)
    return offset + 1 == span->end ? '\n' : '\r';

  guint32 pitch = parameters->line_length + parameters->break_size;
  guint32 wrapped_offset = offset - span->body_offset + span->column;
  if (wrapped_offset % pitch >= parameters->line_length)
    return wrapped_offset % pitch + 1 == pitch ? '\n' : '\r';

  guint32 symbol_index =
      offset - span->body_offset - wrapped_offset / pitch * parameters->break_size;
  guint32 byte_index = symbol_index / 4 * 3 + symbol_index % 4 * 3 / 4;
  if (symbol_index / 4 * 3 + symbol_index % 4 > span->byte_count)
    return '=';
  guint bits = gpf_base64_get_input_byte(span, input, byte_index) << 8 |
               gpf_base64_get_input_byte(span, input, byte_index + 1);
  return gpf_base64_encode_symbol(bits >> (10 - symbol_index * 6 % 8) & GPF_BASE64_VALUE_MASK,
                                  parameters->alphabet);
}

/* The spans are on the host and cover `output`, in order. */
typedef struct {
  const GpfBase64EncodeParameters *parameters;
  const GpfBase64Span *spans;
  guint span_count;
  const GpfBytes *input;
  GpfBytes *output;
} GpfBase64EncodeJob;

typedef struct {
  gboolean (*encode)(GpfExecutor *executor, const GpfBase64EncodeJob *job, GError **error);
} GpfBase64EncodeOps;

extern const GpfBase64EncodeOps gpf_base64_encode_cpu;
extern const GpfBase64EncodeOps gpf_base64_encode_cuda;

G_END_DECLS
