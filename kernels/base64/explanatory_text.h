/* Decodes, on the host, input that has text outside its base64: what RFC 7468 calls explanatory
 * text around PEM blocks, which is skipped, or a title or wrapper line, which is an error. The back
 * ends stop at such text, so input without it never reaches this code. */
#pragma once

#include "base64/decode.h"

/* The prefix, and the remainder of a header that starts at its end. */
#define GPF_BASE64_MAX_BUFFERED_BYTES (GPF_BASE64_PREFIX_SIZE + 2 * GPF_BASE64_MAX_HEADER_SIZE)

typedef enum {
  GPF_BASE64_SKIP_NOTHING,
  GPF_BASE64_SKIP_PREAMBLE, /* an error unless a PEM block follows */
  GPF_BASE64_SKIP_AFTER_BLOCK,
} GpfBase64SkipMode;

/* Consecutive lines in skipped text that consist of symbols, or a run of symbols within a line. */
typedef struct {
  guint64 position; /* of the first symbol, in the stream */
  guint64 symbol_count;
  guint64 column;
  bool starts_mid_line;
  bool has_lowercase;
  bool has_uppercase;
} GpfBase64SymbolLines;

/* Plain data, carried from batch to batch. */
typedef struct {
  GpfBase64SkipMode mode;
  bool in_comment;
  GpfBase64SymbolLines symbol_lines;
  /* With GPF_BASE64_SKIP_PREAMBLE: the start of the stream, which contains the deferred error. */
  guint32 prefix_size;
  guint8 prefix[GPF_BASE64_MAX_BUFFERED_BYTES];
} GpfBase64TextSkipper;

/* Whether a back end's `reader` stopped at what may be text, in a segment at stream offset
 * `position`. If `position` is 0, the segment must be decoded again from its start. */
bool gpf_base64_stopped_at_text(const GpfBase64Reader *reader, guint64 position);

/* Decodes the remainder of `text` from `reader`, which is new if `text` starts a stream. `output`
 * needs GPF_BASE64_MAX_BUFFERED_BYTES more capacity than `text` alone does. Returns false and sets
 * `error` for invalid input; `reader` still gives the size of the output. */
bool gpf_base64_decode_skipping_text(GpfBase64TextSkipper *skipper, const GpfBase64Text *text,
                                     GpfBase64Reader *reader, guint8 *output, GError **error);
