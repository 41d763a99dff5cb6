/* Splits base64 text into tokens: single bytes, percent escapes, and the headers that may start a
 * line.
 *
 * A header contains no line end and lies within GPF_BASE64_MAX_HEADER_SIZE bytes of the start of
 * its line. Tokenization therefore needs no earlier state at a line start, or at any larger column
 * outside an escape. */
#pragma once

#include "base64/alphabet.h"

/* Enough for a media type with a percent-encoded file name as a parameter. */
#define GPF_BASE64_MAX_HEADER_SIZE 1024

#define GPF_BASE64_UTF8_BOM "\xef\xbb\xbf"
#define GPF_BASE64_ESCAPE_SIZE 3

/* The reason that a reader stopped. All values but the first two are errors. */
typedef enum {
  GPF_BASE64_OK,
  GPF_BASE64_NEED_INPUT, /* the text ends in a possible header or escape */

  GPF_BASE64_POSSIBLE_TEXT, /* see gpf_base64_may_start_with_text(); never reported */
  GPF_BASE64_INVALID_BYTE,
  GPF_BASE64_UTF16,
  GPF_BASE64_INVALID_URI,
  GPF_BASE64_INVALID_PEM_BOUNDARY,
  GPF_BASE64_MIXED_ALPHABETS,
  GPF_BASE64_MISPLACED_PADDING,
  GPF_BASE64_INCOMPLETE_PADDING,
  GPF_BASE64_TRUNCATED_GROUP,
  GPF_BASE64_DATA_BEFORE_PEM,
  GPF_BASE64_DATA_AFTER_PEM,
  GPF_BASE64_DATA_OUTSIDE_PEM,
  GPF_BASE64_MISSING_PEM_BEGIN,
  GPF_BASE64_MISSING_PEM_END,

  /* Only with `strict`. */
  GPF_BASE64_NOT_CANONICAL,
  GPF_BASE64_DATA_AFTER_PADDING,
  GPF_BASE64_NONZERO_PAD_BITS,
  GPF_BASE64_MISSING_PADDING,
} GpfBase64Status;

/* The input of one segment of a batch. */
typedef struct {
  const guint8 *kinds; /* gpf_base64_classify_byte() as a table */
  const guint8 *data;
  guint32 size;
  guint64 position; /* of `data` in its stream */
  gboolean is_last;
  gboolean strict;
} GpfBase64Text;

typedef struct {
  guint kind;
  guint32 size;
  GpfBase64Status status; /* unless GPF_BASE64_OK, there is no token */
} GpfBase64Token;

typedef enum { GPF_BASE64_MISMATCH, GPF_BASE64_PARTIAL_MATCH, GPF_BASE64_MATCH } GpfBase64Match;

GPF_HOST_DEVICE GpfBase64Token gpf_base64_make_token(guint kind, guint32 size) {
  GpfBase64Token token = {kind, size, GPF_BASE64_OK};
  return token;
}

GPF_HOST_DEVICE GpfBase64Token gpf_base64_make_status_token(GpfBase64Status status) {
  GpfBase64Token token = {GPF_BASE64_NO_TOKEN, 0, status};
  return token;
}

GPF_HOST_DEVICE guint8 gpf_base64_to_lowercase(guint8 byte) {
  return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
}

/* Compares the text at `offset` with `literal`, which is lowercase, ignoring case. */
GPF_HOST_DEVICE GpfBase64Match gpf_base64_match_literal(const GpfBase64Text *text, guint32 offset,
                                                        const char *literal) {
  for (; *literal; literal++, offset++) {
    if (offset == text->size)
      return text->is_last ? GPF_BASE64_MISMATCH : GPF_BASE64_PARTIAL_MATCH;
    if (gpf_base64_to_lowercase(text->data[offset]) != (guint8)*literal)
      return GPF_BASE64_MISMATCH;
  }
  return GPF_BASE64_MATCH;
}

/* Reads a header from its known first `header.size` bytes through `terminator`. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_header(const GpfBase64Text *text, guint32 offset,
                                                      guint32 header_capacity,
                                                      GpfBase64Token header, const char *terminator,
                                                      guint32 terminator_size,
                                                      GpfBase64Status error_status) {
  for (guint32 size = header.size; size + terminator_size <= header_capacity; size++) {
    GpfBase64Match terminator_match = gpf_base64_match_literal(text, offset + size, terminator);
    if (terminator_match == GPF_BASE64_MATCH)
      return gpf_base64_make_token(header.kind, size + terminator_size);
    if (terminator_match == GPF_BASE64_PARTIAL_MATCH)
      return gpf_base64_make_status_token(GPF_BASE64_NEED_INPUT);
    if (offset + size == text->size || text->data[offset + size] < ' ')
      break;
  }
  return gpf_base64_make_status_token(error_status);
}

/* For a `d` at the start of a line: returns `symbol`, unless a data URI starts there. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_uri_or_symbol(const GpfBase64Text *text,
                                                             guint32 offset,
                                                             guint32 header_capacity,
                                                             GpfBase64Token symbol) {
  GpfBase64Match uri = gpf_base64_match_literal(text, offset, "data:");
  if (uri != GPF_BASE64_MATCH)
    return uri == GPF_BASE64_MISMATCH ? symbol
                                      : gpf_base64_make_status_token(GPF_BASE64_NEED_INPUT);
  return gpf_base64_read_header(text, offset, header_capacity,
                                gpf_base64_make_token(GPF_BASE64_DATA_URI, 5), ";base64,", 8,
                                GPF_BASE64_INVALID_URI);
}

/* For a `-`: returns `symbol`, unless a PEM boundary starts there. A boundary consists of symbols
 * and spaces, so it is also matched within a line, where it would otherwise be decoded as data. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_pem_boundary_or_symbol(const GpfBase64Text *text,
                                                                      guint32 offset,
                                                                      guint32 header_capacity,
                                                                      GpfBase64Token symbol) {
  GpfBase64Match begin = gpf_base64_match_literal(text, offset, "-----begin ");
  GpfBase64Match end = gpf_base64_match_literal(text, offset, "-----end ");
  if (begin == GPF_BASE64_PARTIAL_MATCH || end == GPF_BASE64_PARTIAL_MATCH)
    return gpf_base64_make_status_token(GPF_BASE64_NEED_INPUT);
  if (begin == GPF_BASE64_MISMATCH && end == GPF_BASE64_MISMATCH)
    return symbol;

  GpfBase64Token boundary = begin == GPF_BASE64_MATCH
                                ? gpf_base64_make_token(GPF_BASE64_PEM_BEGIN, 11)
                                : gpf_base64_make_token(GPF_BASE64_PEM_END, 9);
  boundary = gpf_base64_read_header(text, offset, header_capacity, boundary, "-----", 5,
                                    GPF_BASE64_INVALID_PEM_BOUNDARY);
  if (boundary.status)
    return boundary;
  /* A sixth dash would be decoded as a symbol. */
  GpfBase64Match dash = gpf_base64_match_literal(text, offset + boundary.size, "-");
  if (dash == GPF_BASE64_MISMATCH)
    return boundary;
  return gpf_base64_make_status_token(dash == GPF_BASE64_MATCH ? GPF_BASE64_INVALID_PEM_BOUNDARY
                                                               : GPF_BASE64_NEED_INPUT);
}

/* Returns the value of a hexadecimal digit, or 256 for any other byte. */
GPF_HOST_DEVICE guint gpf_base64_parse_hex_digit(guint8 byte) {
  byte = gpf_base64_to_lowercase(byte);
  return byte >= '0' && byte <= '9'   ? byte - '0'
         : byte >= 'a' && byte <= 'f' ? byte - 'a' + 10
                                      : 256;
}

/* For a `%`: returns the token of the escaped byte. An escaped line break does not start a line. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_escape(const GpfBase64Text *text, guint32 offset) {
  if (text->size - offset < GPF_BASE64_ESCAPE_SIZE)
    return gpf_base64_make_status_token(text->is_last ? GPF_BASE64_INVALID_BYTE
                                                      : GPF_BASE64_NEED_INPUT);
  guint byte = 16 * gpf_base64_parse_hex_digit(text->data[offset + 1]) +
               gpf_base64_parse_hex_digit(text->data[offset + 2]);
  if (byte > 0xff || text->kinds[byte] == GPF_BASE64_INVALID)
    return gpf_base64_make_status_token(GPF_BASE64_INVALID_BYTE);
  guint kind = text->kinds[byte];
  return gpf_base64_make_token(kind == GPF_BASE64_LINE_END ? (guint)GPF_BASE64_BLANK : kind,
                               GPF_BASE64_ESCAPE_SIZE);
}

/* For a byte that is not base64: an error, unless it starts the stream's UTF-8 byte order mark. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_bom(const GpfBase64Text *text, guint32 offset) {
  if (text->position + offset > 0)
    return gpf_base64_make_status_token(GPF_BASE64_INVALID_BYTE);
  GpfBase64Match utf8 = gpf_base64_match_literal(text, offset, GPF_BASE64_UTF8_BOM);
  GpfBase64Match utf16 =
      gpf_base64_match_literal(text, offset, text->data[offset] == 0xff ? "\xff\xfe" : "\xfe\xff");
  if (utf8 == GPF_BASE64_MATCH)
    return gpf_base64_make_token(GPF_BASE64_BOM, 3);
  if (utf8 == GPF_BASE64_PARTIAL_MATCH || utf16 == GPF_BASE64_PARTIAL_MATCH)
    return gpf_base64_make_status_token(GPF_BASE64_NEED_INPUT);
  return gpf_base64_make_status_token(utf16 == GPF_BASE64_MATCH ? GPF_BASE64_UTF16
                                                                : GPF_BASE64_INVALID_BYTE);
}

/* Reads the token at `offset`, which is inside the text. `header_capacity` is the maximum size of a
 * header there: 0 unless only blanks precede it in its line. */
GPF_HOST_DEVICE GpfBase64Token gpf_base64_read_token(const GpfBase64Text *text, guint32 offset,
                                                     guint32 header_capacity) {
  guint8 byte = text->data[offset];
  GpfBase64Token token = gpf_base64_make_token(text->kinds[byte], 1);
  if (token.kind == GPF_BASE64_INVALID)
    return byte == '%' ? gpf_base64_read_escape(text, offset) : gpf_base64_read_bom(text, offset);
  if (byte == '-')
    return gpf_base64_read_pem_boundary_or_symbol(text, offset, header_capacity, token);
  if (header_capacity > 0 && gpf_base64_to_lowercase(byte) == 'd')
    return gpf_base64_read_uri_or_symbol(text, offset, header_capacity, token);
  return token;
}

/* The maximum number of symbols that a header starts with: those of "-----BEGIN". */
#define GPF_BASE64_MAX_HEADER_SYMBOLS 10

/* For bulk decoding: FALSE only if the symbol at `offset` cannot start a header. */
GPF_HOST_DEVICE gboolean gpf_base64_may_start_header(const GpfBase64Text *text, guint32 offset) {
  guint8 byte = text->data[offset];
  if (byte == '-')
    return offset + 1 >= text->size || text->data[offset + 1] == '-';
  return gpf_base64_to_lowercase(byte) == 'd' &&
         (offset + 4 >= text->size || text->data[offset + 4] == ':');
}
