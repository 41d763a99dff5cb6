#include "base64/explanatory_text.h"

#include <string.h>

/* Lines of at least MIN_DATA_LINE_LENGTH symbols, with MIN_UNENCLOSED_SYMBOLS in all and both
 * letter cases, are data that skipping would lose. Fingerprints and separator lines do not qualify.
 */
constexpr guint32 MIN_DATA_LINE_LENGTH = 32;
constexpr guint32 MIN_UNENCLOSED_SYMBOLS = 128;
/* The same for a run after other text in its line. It is longer than a public key in a comment. */
constexpr guint32 MIN_MID_LINE_SYMBOLS = 4096;

/* Records one byte of skipped text. Returns true if it completes base64 data. */
static bool track_symbol_lines(GpfBase64SymbolLines *lines, const GpfBase64Text *text,
                               const GpfBase64Reader *reader) {
  guint8 byte = text->data[reader->offset];
  guint kind = text->kinds[byte];
  bool starts_line = reader->header_capacity > 0;
  if (kind < GPF_BASE64_NON_SYMBOL) {
    if (lines->symbol_count++ == 0) {
      lines->position = text->position + reader->offset;
      lines->starts_mid_line = !starts_line;
    }
    guint32 min_symbols = lines->starts_mid_line ? MIN_MID_LINE_SYMBOLS : MIN_UNENCLOSED_SYMBOLS;
    lines->has_lowercase |= gpf_base64_is_lowercase(byte);
    lines->has_uppercase |= gpf_base64_is_uppercase(byte);
    return ++lines->column >= MIN_DATA_LINE_LENGTH && lines->symbol_count >= min_symbols &&
           lines->has_lowercase && lines->has_uppercase;
  }
  if (kind == GPF_BASE64_LINE_END && lines->column >= MIN_DATA_LINE_LENGTH &&
      !lines->starts_mid_line)
    lines->column = 0;
  else if (!gpf_base64_is_space(kind) || !starts_line)
    *lines = (GpfBase64SymbolLines){};
  return false;
}

/* Returns the next token of skipped text: a BEGIN line, white space, or one other byte. Returns an
 * error status for any token that indicates that data would be lost. */
static GpfBase64Token read_text_token(const GpfBase64TextSkipper *skipper,
                                      const GpfBase64Text *text, const GpfBase64Reader *reader) {
  guint8 byte = text->data[reader->offset];
  if (byte == '\0')
    return gpf_base64_make_status_token(GPF_BASE64_INVALID_BYTE);
  if (gpf_base64_is_space(text->kinds[byte]))
    return gpf_base64_make_token(text->kinds[byte], 1);

  /* Concatenated files each have their own byte order mark. */
  GpfBase64Match bom = reader->header_capacity > 0
                           ? gpf_base64_match_literal(text, reader->offset, GPF_BASE64_UTF8_BOM)
                           : GPF_BASE64_MISMATCH;
  if (bom != GPF_BASE64_MISMATCH)
    return bom == GPF_BASE64_MATCH ? gpf_base64_make_token(GPF_BASE64_BOM, 3)
                                   : gpf_base64_make_status_token(GPF_BASE64_NEED_INPUT);

  if (!skipper->in_comment && text->kinds[byte] < GPF_BASE64_NON_SYMBOL) {
    GpfBase64Token token = gpf_base64_read_token(text, reader->offset, reader->header_capacity);
    if (token.kind == GPF_BASE64_PEM_END)
      return gpf_base64_make_status_token(GPF_BASE64_MISSING_PEM_BEGIN);
    if (token.kind == GPF_BASE64_DATA_URI)
      return gpf_base64_make_status_token(GPF_BASE64_DATA_AFTER_PEM);
    /* `openssl x509 -text` prints a line "Data:". */
    if (token.status != GPF_BASE64_INVALID_URI)
      return token;
  }
  return gpf_base64_make_token(GPF_BASE64_INVALID, 1);
}

/* Advances `reader` to the next BEGIN line and returns true, or else to `limit` or an error. */
static bool skip_to_block(GpfBase64TextSkipper *skipper, const GpfBase64Text *text,
                          GpfBase64Reader *reader, guint32 limit) {
  while (reader->offset < limit) {
    GpfBase64Token token = read_text_token(skipper, text, reader);
    reader->byte = text->data[reader->offset];
    reader->status = token.status;
    if (token.status || token.kind == GPF_BASE64_PEM_BEGIN)
      return !token.status;
    if (track_symbol_lines(&skipper->symbol_lines, text, reader)) {
      reader->status = GPF_BASE64_DATA_OUTSIDE_PEM;
      reader->summary.last_position = skipper->symbol_lines.position;
      return false;
    }
    if (gpf_base64_is_space(token.kind) || token.kind == GPF_BASE64_BOM) {
      skipper->in_comment &= token.kind != GPF_BASE64_LINE_END;
      gpf_base64_consume_token(text, reader, token);
    } else {
      skipper->in_comment |= reader->byte == '#' && reader->header_capacity > 0;
      reader->header_capacity = 0;
      reader->offset++;
    }
  }
  return false;
}

static void start_skipping(GpfBase64TextSkipper *skipper, GpfBase64SkipMode mode) {
  skipper->mode = mode;
  skipper->in_comment = false;
  skipper->symbol_lines = (GpfBase64SymbolLines){};
}

/* Whether skip_to_block() has established that the start of the stream is not a PEM preamble. */
static bool excludes_preamble(const GpfBase64Text *text, const GpfBase64Reader *reader) {
  if (!reader->status)
    return text->is_last && reader->offset == text->size;
  return reader->status == GPF_BASE64_DATA_OUTSIDE_PEM ||
         reader->status == GPF_BASE64_DATA_AFTER_PEM || reader->status == GPF_BASE64_INVALID_BYTE;
}

static bool contains_blank(const GpfBase64Text *text, guint32 begin, guint32 end) {
  while (begin < end && text->kinds[text->data[begin]] != GPF_BASE64_BLANK)
    begin++;
  return begin < end;
}

/* Returns the maximum number of symbols that start a line in [offset, limit). */
static guint32 measure_longest_line(const GpfBase64Text *text, guint32 offset, guint32 limit) {
  guint32 max_length = 0;
  while (offset < limit) {
    guint32 begin = offset = gpf_base64_skip_space(text, offset, limit);
    while (offset < limit && text->kinds[text->data[offset]] < GPF_BASE64_NON_SYMBOL)
      offset++;
    max_length = MAX(max_length, offset - begin);
    offset = gpf_base64_find_line_end(text, offset, limit);
  }
  return max_length;
}

/* Whether the title candidate [begin, end) is a title, by the bytes before `limit`. */
static bool is_title(const GpfBase64Text *text, guint32 begin, guint32 end, guint32 limit) {
  while (text->kinds[text->data[end - 1]] == GPF_BASE64_BLANK)
    end--;
  guint32 length = end - begin;
  if (contains_blank(text, begin, end))
    length = MIN(length, MIN_DATA_LINE_LENGTH - 1);
  return measure_longest_line(text, end, limit) > length ||
         (limit == GPF_BASE64_PREFIX_SIZE && contains_blank(text, begin, limit) &&
          gpf_base64_consists_of_words(text->data, limit, false));
}

/* Returns what the first line is if it is not base64, as the end of an error message, or nullptr.
 */
static const char *describe_first_line(const GpfBase64Text *prefix, guint32 begin, guint32 limit,
                                       bool precedes_uri) {
  static const char *const mime_fields[] = {
      "mime-version:", "content-type:", "content-transfer-encoding:", "content-disposition:"};
  for (gsize i = 0; i < G_N_ELEMENTS(mime_fields); i++)
    if (gpf_base64_match_literal(prefix, begin, mime_fields[i]) == GPF_BASE64_MATCH)
      return "is a MIME header, not base64. Remove the headers, up to the first empty line.";

  guint32 end = gpf_base64_find_line_end(prefix, begin, limit);
  if (begin == limit || !gpf_base64_is_title_candidate(prefix, begin, end))
    return nullptr;
  if (gpf_base64_match_literal(prefix, begin, GPF_BASE64_UUENCODE_HEADER) == GPF_BASE64_MATCH &&
      gpf_base64_skip_space(prefix, end, limit) < limit)
    return "is a uuencode header (begin-base64). Decode the input with `uudecode`, or remove that "
           "line and the final \"====\".";
  if (precedes_uri || is_title(prefix, begin, end, limit))
    return "consists of words: it is a title line or other text, not base64. Remove it.";
  return nullptr;
}

/* Fails if the first line that is not blank is a title or a wrapper's header. Reads only the first
 * `limit` bytes, so the result does not depend on the size of `text`. */
static bool check_first_line(const GpfBase64Text *text, guint32 limit, bool precedes_uri,
                             GError **error) {
  GpfBase64Text prefix = *text;
  prefix.size = limit;
  prefix.is_last = true;
  guint32 begin = gpf_base64_find_first_line(&prefix, limit);
  const char *description = describe_first_line(&prefix, begin, limit, precedes_uri);
  if (!description)
    return true;
  guint line_number = 1;
  for (guint32 i = 0; i < begin; i++)
    line_number += text->data[i] == '\n' || (text->data[i] == '\r' && text->data[i + 1] != '\n');
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT, "The text in line %u, at byte offset %u, %s",
              line_number, begin, description);
  return false;
}

/* Returns the status of decoding the tokens that start in the prefix. */
static GpfBase64Status validate_prefix(const GpfBase64Text *text) {
  GpfBase64Reader reader = gpf_base64_make_reader();
  while (reader.offset < GPF_BASE64_PREFIX_SIZE &&
         gpf_base64_decode_token(text, &reader, nullptr)) {
  }
  return reader.status;
}

/* Decides how a stream starts. Leaves `reader` where decoding or skipping continues, or at offset 0
 * with GPF_BASE64_NEED_INPUT if more input is needed. */
static bool classify_start(GpfBase64TextSkipper *skipper, const GpfBase64Text *text,
                           GpfBase64Reader *reader, GError **error) {
  start_skipping(skipper, GPF_BASE64_SKIP_NOTHING);
  GpfBase64Match starts_with_data = gpf_base64_match_data_start(text);
  if (starts_with_data != GPF_BASE64_MISMATCH) {
    reader->status =
        starts_with_data == GPF_BASE64_PARTIAL_MATCH ? GPF_BASE64_NEED_INPUT : GPF_BASE64_OK;
    return true;
  }

  GpfBase64Reader cursor = *reader;
  bool found_block = skip_to_block(skipper, text, &cursor, MIN(text->size, GPF_BASE64_PREFIX_SIZE));
  bool exceeds_prefix = cursor.offset >= GPF_BASE64_PREFIX_SIZE;
  if (!exceeds_prefix && excludes_preamble(text, &cursor))
    return check_first_line(text, cursor.offset, cursor.status == GPF_BASE64_DATA_AFTER_PEM, error);
  if (found_block || cursor.status > GPF_BASE64_NEED_INPUT) {
    *reader = cursor;
    return true;
  }

  GpfBase64Status prefix_status = exceeds_prefix ? validate_prefix(text) : GPF_BASE64_NEED_INPUT;
  if (prefix_status == GPF_BASE64_NEED_INPUT) {
    reader->status = GPF_BASE64_NEED_INPUT;
  } else if (prefix_status || !check_first_line(text, GPF_BASE64_PREFIX_SIZE, false, nullptr)) {
    skipper->mode = GPF_BASE64_SKIP_PREAMBLE;
    skipper->prefix_size = MIN(text->size, sizeof skipper->prefix);
    memcpy(skipper->prefix, text->data, skipper->prefix_size);
    *reader = cursor;
  }
  return true;
}

/* Sets the error that was deferred in case a PEM block followed. */
static void report_deferred_error(const GpfBase64TextSkipper *skipper, const guint8 *kinds,
                                  GpfBase64Reader *reader, guint8 *output, GError **error) {
  GpfBase64Text prefix = {
      .kinds = kinds, .data = skipper->prefix, .size = skipper->prefix_size, .is_last = true};
  *reader = gpf_base64_make_reader();
  if (!check_first_line(&prefix, GPF_BASE64_PREFIX_SIZE, false, error))
    return;
  gpf_base64_decode_text(&prefix, reader, output);
  gpf_base64_set_error(reader, 0, error);
}

static bool stopped_after_block(const GpfBase64Reader *reader) {
  return reader->status > GPF_BASE64_NEED_INPUT &&
         reader->summary.encapsulation == GPF_BASE64_AFTER_PEM;
}

bool gpf_base64_stopped_at_text(const GpfBase64Reader *reader, guint64 position) {
  return position == 0 ? reader->status != GPF_BASE64_OK : stopped_after_block(reader);
}

bool gpf_base64_decode_skipping_text(GpfBase64TextSkipper *skipper, const GpfBase64Text *text,
                                     GpfBase64Reader *reader, guint8 *output, GError **error) {
  if (text->position == 0 && !classify_start(skipper, text, reader, error))
    return false;

  while (!reader->status || stopped_after_block(reader)) {
    if (reader->status)
      start_skipping(skipper, GPF_BASE64_SKIP_AFTER_BLOCK);
    if (skipper->mode != GPF_BASE64_SKIP_NOTHING &&
        !skip_to_block(skipper, text, reader, text->size))
      break;
    skipper->mode = GPF_BASE64_SKIP_NOTHING;
    gpf_base64_decode_text(text, reader, output);
    if (!reader->status)
      break;
  }

  if (skipper->mode == GPF_BASE64_SKIP_PREAMBLE && excludes_preamble(text, reader)) {
    report_deferred_error(skipper, text->kinds, reader, output, error);
    return false;
  }
  if (!reader->status && text->is_last)
    reader->status = gpf_base64_check_token(text, &reader->summary, GPF_BASE64_END_OF_STREAM);
  if (reader->status > GPF_BASE64_NEED_INPUT)
    gpf_base64_set_error(reader, text->position, error);
  return reader->status <= GPF_BASE64_NEED_INPUT;
}
