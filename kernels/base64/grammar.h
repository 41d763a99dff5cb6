/* The decoder's grammar and output, per token.
 *
 * The state is a summary of the preceding tokens. Summaries of adjacent ranges can be combined, so
 * ranges can be summarized in parallel, and then each decoded from its actual start state. */
#pragma once

#include "base64/first_line.h"

typedef enum {
  GPF_BASE64_NO_DATA,
  GPF_BASE64_UNENCAPSULATED,
  GPF_BASE64_INSIDE_URI, /* after a data: prefix, where percent escapes are valid */
  GPF_BASE64_INSIDE_PEM,
  GPF_BASE64_AFTER_PEM,
} GpfBase64EncapsulationState;

enum {
  GPF_BASE64_ENDS_SEQUENCE = 1 << 0, /* has padding or a header, which resets `alphabets` */
  GPF_BASE64_RESETS_GROUP = 1 << 1,  /* has a header, after which a new group starts */
  GPF_BASE64_STARTS_STREAM = 1 << 2, /* inherits only the output size */
};

/* "Chars" are symbols and padding. White space does not change a summary. */
typedef struct {
  guint64 last_position;      /* of the last token, in the stream */
  guint32 leading_char_count; /* before the first header, if there is one */
  guint32 byte_count;         /* decoded size of the chars between headers, minus 1 per `=` */
  guint32 char_count;         /* since the last header */
  guint8 last_kind;           /* of the last token */
  guint8 alphabets;
  guint8 encapsulation;
  guint8 flags;
} GpfBase64Summary;

typedef struct {
  GpfBase64Summary summary;
  guint32 offset;          /* in the text */
  guint32 header_capacity; /* see gpf_base64_read_token() */
  GpfBase64Status status;
  guint8 byte; /* at `offset`, if the reader stopped inside the text */
} GpfBase64Reader;

GPF_HOST_DEVICE guint32 gpf_base64_get_decoded_size(guint32 char_count) {
  return char_count - (char_count + 3) / 4;
}

/* The number of bytes decoded so far. */
GPF_HOST_DEVICE guint32 gpf_base64_get_output_size(const GpfBase64Summary *state) {
  return state->byte_count + gpf_base64_get_decoded_size(state->char_count);
}

GPF_HOST_DEVICE GpfBase64Summary gpf_base64_make_empty_summary(void) {
  GpfBase64Summary empty = {0, 0, 0, 0, GPF_BASE64_NO_TOKEN, 0, GPF_BASE64_NO_DATA, 0};
  return empty;
}

/* Associative, but not commutative. */
GPF_HOST_DEVICE GpfBase64Summary gpf_base64_combine_summaries(GpfBase64Summary left,
                                                              GpfBase64Summary right) {
  GpfBase64Summary combined = right;
  combined.flags |= left.flags;
  combined.byte_count += left.byte_count;
  combined.leading_char_count = left.leading_char_count;
  if (!(right.flags & GPF_BASE64_RESETS_GROUP))
    combined.char_count += left.char_count;
  else if (left.flags & GPF_BASE64_RESETS_GROUP)
    combined.byte_count += gpf_base64_get_decoded_size(left.char_count + right.leading_char_count);
  else
    combined.leading_char_count = left.char_count + right.leading_char_count;
  if (right.flags & GPF_BASE64_STARTS_STREAM)
    return combined;

  if (!(right.flags & GPF_BASE64_ENDS_SEQUENCE))
    combined.alphabets |= left.alphabets;
  if (right.encapsulation < GPF_BASE64_INSIDE_PEM)
    combined.encapsulation = MAX(left.encapsulation, right.encapsulation);
  if (right.last_kind == GPF_BASE64_NO_TOKEN) {
    combined.last_kind = left.last_kind;
    combined.last_position = left.last_position;
  }
  return combined;
}

/* A reader at the start of a stream. */
GPF_HOST_DEVICE GpfBase64Reader gpf_base64_make_reader(void) {
  GpfBase64Reader reader = {gpf_base64_make_empty_summary(), 0, GPF_BASE64_MAX_HEADER_SIZE,
                            GPF_BASE64_OK, 0};
  reader.summary.flags = GPF_BASE64_RESETS_GROUP | GPF_BASE64_STARTS_STREAM;
  return reader;
}

/* A reader with an empty summary, at a line start or at least GPF_BASE64_MAX_HEADER_SIZE bytes into
 * a line. `offset` is not 0. If it is inside a percent escape, the reader starts after the escape.
 */
GPF_HOST_DEVICE GpfBase64Reader gpf_base64_make_reader_at(const GpfBase64Text *text,
                                                          guint32 offset) {
  gboolean starts_line = text->kinds[text->data[offset - 1]] == GPF_BASE64_LINE_END;
  if (!starts_line)
    offset += text->data[offset - 1] == '%' ? 2 : text->data[offset - 2] == '%';
  GpfBase64Reader reader = {gpf_base64_make_empty_summary(), offset,
                            starts_line ? GPF_BASE64_MAX_HEADER_SIZE : 0u, GPF_BASE64_OK, 0};
  return reader;
}

/* Consumes `symbol_count` symbols and the white space between them. The last has `offset` and
 * `kind`, and only it may introduce a new alphabet. */
GPF_HOST_DEVICE void gpf_base64_consume_symbols(const GpfBase64Text *text, GpfBase64Reader *reader,
                                                guint32 symbol_count, guint32 offset, guint kind) {
  GpfBase64Summary symbols = gpf_base64_make_empty_summary();
  symbols.last_position = text->position + offset;
  symbols.char_count = symbol_count;
  symbols.last_kind = kind;
  symbols.alphabets = kind & GPF_BASE64_ALPHABET_MASK;
  symbols.encapsulation = GPF_BASE64_UNENCAPSULATED;
  reader->summary = gpf_base64_combine_summaries(reader->summary, symbols);
  reader->offset = offset + 1;
  reader->header_capacity = 0;
}

GPF_HOST_DEVICE GpfBase64Summary gpf_base64_summarize_delimiter(guint kind, guint64 position) {
  GpfBase64Summary delimiter = gpf_base64_make_empty_summary();
  delimiter.last_position = position;
  delimiter.last_kind = kind;
  delimiter.encapsulation = kind == GPF_BASE64_PEM_BEGIN  ? GPF_BASE64_INSIDE_PEM
                            : kind == GPF_BASE64_PEM_END  ? GPF_BASE64_AFTER_PEM
                            : kind == GPF_BASE64_DATA_URI ? GPF_BASE64_INSIDE_URI
                                                          : GPF_BASE64_UNENCAPSULATED;
  delimiter.flags = GPF_BASE64_ENDS_SEQUENCE;
  if (kind == GPF_BASE64_PAD) {
    delimiter.char_count = 1;
    delimiter.byte_count = G_MAXUINT32; /* minus one */
  } else {
    delimiter.flags |= GPF_BASE64_RESETS_GROUP;
  }
  return delimiter;
}

GPF_HOST_DEVICE void gpf_base64_consume_token(const GpfBase64Text *text, GpfBase64Reader *reader,
                                              GpfBase64Token token) {
  if (token.kind < GPF_BASE64_NON_SYMBOL) {
    gpf_base64_consume_symbols(text, reader, 1, reader->offset, token.kind);
    reader->offset += token.size - 1;
    return;
  }
  if (token.kind == GPF_BASE64_LINE_END) {
    reader->header_capacity = GPF_BASE64_MAX_HEADER_SIZE;
  } else if (token.kind == GPF_BASE64_BLANK || token.kind == GPF_BASE64_BOM) {
    reader->header_capacity -= MIN(reader->header_capacity, token.size);
  } else {
    reader->summary = gpf_base64_combine_summaries(
        reader->summary,
        gpf_base64_summarize_delimiter(token.kind, text->position + reader->offset));
    reader->header_capacity = 0;
  }
  reader->offset += token.size;
}

GPF_HOST_DEVICE gboolean gpf_base64_has_incomplete_padding(const GpfBase64Summary *state) {
  return state->last_kind == GPF_BASE64_PAD && state->char_count % 4 == 3;
}

/* Checks that a symbol or a `=` is valid in `state`. */
GPF_HOST_DEVICE GpfBase64Status gpf_base64_check_char(const GpfBase64Summary *state, guint kind) {
  if (state->encapsulation == GPF_BASE64_AFTER_PEM)
    return GPF_BASE64_DATA_AFTER_PEM;
  if (kind == GPF_BASE64_PAD)
    return state->char_count % 4 < 2 ? GPF_BASE64_MISPLACED_PADDING : GPF_BASE64_OK;
  if (gpf_base64_has_incomplete_padding(state))
    return GPF_BASE64_INCOMPLETE_PADDING;
  return (state->alphabets | kind) >= GPF_BASE64_NON_SYMBOL ? GPF_BASE64_MIXED_ALPHABETS
                                                            : GPF_BASE64_OK;
}

/* Checks that a header, or the end of the stream, is valid in `state`. */
GPF_HOST_DEVICE GpfBase64Status gpf_base64_check_delimiter(const GpfBase64Summary *state,
                                                           guint kind) {
  if (state->encapsulation == GPF_BASE64_INSIDE_PEM) {
    if (kind != GPF_BASE64_PEM_END)
      return GPF_BASE64_MISSING_PEM_END;
  } else if (kind == GPF_BASE64_PEM_END) {
    return GPF_BASE64_MISSING_PEM_BEGIN;
  }
  if (kind == GPF_BASE64_PEM_BEGIN && (state->encapsulation == GPF_BASE64_UNENCAPSULATED ||
                                       state->encapsulation == GPF_BASE64_INSIDE_URI))
    return GPF_BASE64_DATA_BEFORE_PEM;
  if (state->encapsulation == GPF_BASE64_AFTER_PEM && kind == GPF_BASE64_DATA_URI)
    return GPF_BASE64_DATA_AFTER_PEM;
  if (gpf_base64_has_incomplete_padding(state))
    return GPF_BASE64_INCOMPLETE_PADDING;
  return state->char_count % 4 == 1 ? GPF_BASE64_TRUNCATED_GROUP : GPF_BASE64_OK;
}

/* Checks the additional rules of canonical RFC 4648. */
GPF_HOST_DEVICE GpfBase64Status gpf_base64_check_canonical(const GpfBase64Summary *state,
                                                           guint kind) {
  guint group_index = state->char_count % 4;
  gboolean is_padded = state->last_kind == GPF_BASE64_PAD;
  if (kind == GPF_BASE64_END_OF_STREAM)
    return group_index == 0 ? GPF_BASE64_OK : GPF_BASE64_MISSING_PADDING;
  if (kind == GPF_BASE64_PAD)
    return !is_padded && (state->last_kind & (group_index == 2 ? 0xf : 0x3))
               ? GPF_BASE64_NONZERO_PAD_BITS
               : GPF_BASE64_OK;
  if (kind >= GPF_BASE64_URL)
    return GPF_BASE64_NOT_CANONICAL;
  return is_padded ? GPF_BASE64_DATA_AFTER_PADDING : GPF_BASE64_OK;
}

GPF_HOST_DEVICE GpfBase64Status gpf_base64_check_token(const GpfBase64Text *text,
                                                       const GpfBase64Summary *state, guint kind) {
  GpfBase64Status status = GPF_BASE64_OK;
  if (kind < GPF_BASE64_NON_SYMBOL || kind == GPF_BASE64_PAD)
    status = gpf_base64_check_char(state, kind);
  else if (kind >= GPF_BASE64_DATA_URI && kind != GPF_BASE64_BOM)
    status = gpf_base64_check_delimiter(state, kind);
  return status || !text->strict ? status : gpf_base64_check_canonical(state, kind);
}

/* Writes the byte that a symbol completes, as all but the first of a group do. `symbol_index`
 * counts from the first symbol after `state`. */
GPF_HOST_DEVICE void gpf_base64_write_byte(const GpfBase64Summary *state, guint32 symbol_index,
                                           guint previous_kind, guint kind, guint8 *output) {
  guint32 char_count = state->char_count + symbol_index;
  guint bits = previous_kind << 6 | (kind & GPF_BASE64_VALUE_MASK);
  if (char_count % 4 > 0)
    output[state->byte_count + gpf_base64_get_decoded_size(char_count)] =
        bits >> (6 - 2 * (char_count % 4));
}

/* Consumes one token without checking it against the state, which may be unknown. FALSE if the
 * reader stops. */
GPF_HOST_DEVICE gboolean gpf_base64_summarize_token(const GpfBase64Text *text,
                                                    GpfBase64Reader *reader) {
  GpfBase64Token token = gpf_base64_read_token(text, reader->offset, reader->header_capacity);
  reader->status = token.status;
  if (!token.status)
    gpf_base64_consume_token(text, reader, token);
  return !token.status;
}

/* Checks one token and decodes it into `output`, which may be nullptr. FALSE if the reader stops.
 */
GPF_HOST_DEVICE gboolean gpf_base64_decode_token(const GpfBase64Text *text, GpfBase64Reader *reader,
                                                 guint8 *output) {
  GpfBase64Token token = gpf_base64_read_token(text, reader->offset, reader->header_capacity);
  if (token.size > 1 && text->data[reader->offset] == '%' &&
      reader->summary.encapsulation != GPF_BASE64_INSIDE_URI)
    token.status = GPF_BASE64_INVALID_BYTE;
  reader->status =
      token.status ? token.status : gpf_base64_check_token(text, &reader->summary, token.kind);
  if (reader->status) {
    reader->byte = text->data[reader->offset];
    return FALSE;
  }
  if (token.kind < GPF_BASE64_NON_SYMBOL && output)
    gpf_base64_write_byte(&reader->summary, 0, reader->summary.last_kind, token.kind, output);
  gpf_base64_consume_token(text, reader, token);
  return TRUE;
}

/* For a reader that has stopped or reached the end of `text`. TRUE if a valid stream ends there. */
GPF_HOST_DEVICE gboolean gpf_base64_finish_segment(const GpfBase64Text *text,
                                                   GpfBase64Reader *reader) {
  if (!reader->status && text->position == 0 && !text->strict &&
      gpf_base64_may_start_with_text(text))
    reader->status = GPF_BASE64_POSSIBLE_TEXT;
  if (reader->status || !text->is_last)
    return FALSE;
  reader->status = gpf_base64_check_token(text, &reader->summary, GPF_BASE64_END_OF_STREAM);
  return !reader->status;
}

/* After a symbol, any symbol of the current alphabets is valid unless it starts a header, and so is
 * white space without `strict`. Back ends decode such runs in bulk. They start one only directly
 * after a symbol, so that long white space is read once. */
GPF_HOST_DEVICE gboolean gpf_base64_is_after_symbol(const GpfBase64Text *text,
                                                    const GpfBase64Reader *reader) {
  return reader->summary.last_kind < GPF_BASE64_NON_SYMBOL &&
         reader->summary.last_position + 1 == text->position + reader->offset;
}
