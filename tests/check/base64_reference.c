#include <string.h>

#include "base64_oracle.h"

#define LETTERS_AND_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS
#define MAX_HEADER_SIZE 1024
#define PREFIX_SIZE 4096
#define UTF8_BOM "\xef\xbb\xbf"
#define SYMBOL "[A-Za-z0-9+/_-]"
#define BLANK "[ \\t\\x0b\\f]"

void base64_reference_encode(const GpfBase64Format *format, const guint8 *data, gsize size,
                             GString *text) {
  gsize begin = text->len;
  const char *line_ending = format->crlf ? "\r\n" : "\n";
  g_autofree char *symbols = g_base64_encode(data, size);
  if (format->url_alphabet)
    g_strdelimit(g_strdelimit(symbols, "+", '-'), "/", '_');
  if (!format->padding)
    g_strdelimit(symbols, "=", '\0');
  if (format->data_uri)
    g_string_append_printf(text, "data:%s;base64,", format->media_type);
  for (gsize i = 0; symbols[i]; i++) {
    if (i > 0 && format->line_length > 0 && i % format->line_length == 0)
      g_string_append(text, line_ending);
    g_string_append_c(text, symbols[i]);
  }
  if (format->final_newline && text->len > begin)
    g_string_append(text, line_ending);
}

typedef struct {
  const guint8 *text;
  gsize size;
  gboolean strict;
  GString *data;

  gsize offset;
  gsize line_start;
  gboolean line_has_text;
  enum { NO_DATA, UNENCAPSULATED, DATA_URI, INSIDE_PEM, AFTER_PEM } encapsulation;

  gsize last_offset; /* of the last symbol or `=` */
  gboolean is_padded;
  guint index_in_group;
  guint bits;
  gboolean has_standard_symbol;
  gboolean has_url_symbol;
} Reader;

static char *format_pattern(const char *prefix, gsize offset, const char *suffix) {
  return g_strdup_printf("*%s*byte offset %" G_GSIZE_FORMAT "%s*", prefix, offset, suffix);
}

static gboolean is_one_of(guint8 byte, const char *set) {
  return byte != 0 && strchr(set, byte);
}

static gboolean matches_at(const Reader *reader, gsize offset, const char *literal) {
  return offset + strlen(literal) <= reader->size &&
         g_ascii_strncasecmp((const char *)reader->text + offset, literal, strlen(literal)) == 0;
}

static char *reject_if_strict(const Reader *reader) {
  return reader->strict ? format_pattern("Invalid character", reader->offset, ": `strict`")
                        : nullptr;
}

static char *end_sequence(const Reader *reader) {
  if (reader->is_padded && reader->index_in_group == 3)
    return format_pattern("padding", reader->last_offset, " is misplaced or truncated");
  return reader->index_in_group == 1
             ? format_pattern("Truncated input", reader->last_offset, " has only one character")
             : nullptr;
}

/* The end offset of the header at `reader->offset`, or 0. */
static gsize find_header_end(const Reader *reader, const char *introducer, const char *terminator) {
  gsize limit = reader->line_has_text ? 0 : MIN(reader->size, reader->line_start + MAX_HEADER_SIZE);
  for (gsize offset = reader->offset + strlen(introducer);
       offset + strlen(terminator) <= limit && reader->text[offset] >= ' '; offset++)
    if (matches_at(reader, offset, terminator))
      return offset + strlen(terminator);
  return 0;
}

static char *consume_header(Reader *reader, gsize end, int encapsulation) {
  char *error_pattern = end_sequence(reader);
  error_pattern = error_pattern ? error_pattern : reject_if_strict(reader);
  reader->offset = end;
  reader->line_has_text = TRUE;
  reader->encapsulation = encapsulation;
  reader->index_in_group = 0;
  reader->is_padded = reader->has_standard_symbol = reader->has_url_symbol = FALSE;
  return error_pattern;
}

static char *read_uri(Reader *reader) {
  gsize end = find_header_end(reader, "data:", ";base64,");
  if (!end)
    return format_pattern("data: URI", reader->offset, " is not base64");
  if (reader->encapsulation == INSIDE_PEM)
    return format_pattern("PEM block ends", reader->offset, ",");
  return consume_header(reader, end, DATA_URI);
}

static char *read_pem_boundary(Reader *reader, gboolean is_begin) {
  gsize end = find_header_end(reader, is_begin ? "-----BEGIN " : "-----END ", "-----");
  if (!end || matches_at(reader, end, "-"))
    return format_pattern("PEM boundary", reader->offset, " is malformed");
  if (is_begin && reader->encapsulation == INSIDE_PEM)
    return format_pattern("PEM block ends", reader->offset, ",");
  if (is_begin && (reader->encapsulation == UNENCAPSULATED || reader->encapsulation == DATA_URI))
    return format_pattern("precedes the PEM block", reader->offset, ".");
  if (!is_begin && reader->encapsulation != INSIDE_PEM)
    return format_pattern("END line", reader->offset, " has no BEGIN");
  return consume_header(reader, end, is_begin ? INSIDE_PEM : AFTER_PEM);
}

static char *read_pad(Reader *reader) {
  if (reader->index_in_group < 2)
    return format_pattern("padding", reader->offset, " is misplaced:");
  if (reader->strict && !reader->is_padded &&
      reader->bits % (reader->index_in_group == 2 ? 16 : 4) != 0)
    return format_pattern("Nonzero pad bits", reader->last_offset, ": `strict`");
  reader->is_padded = TRUE;
  reader->has_standard_symbol = reader->has_url_symbol = FALSE;
  return nullptr;
}

static char *read_symbol(Reader *reader, guint8 byte) {
  if (reader->is_padded && reader->index_in_group == 3)
    return end_sequence(reader);
  reader->has_standard_symbol |= is_one_of(byte, "+/");
  reader->has_url_symbol |= is_one_of(byte, "-_");
  if (reader->has_standard_symbol && reader->has_url_symbol)
    return format_pattern("", reader->offset, " mixes");
  if (reader->strict && reader->has_url_symbol)
    return reject_if_strict(reader);
  if (reader->strict && reader->is_padded)
    return format_pattern("after the padding", reader->offset, ": `strict`");

  const char *alphabet = reader->has_url_symbol ? LETTERS_AND_DIGITS "-_" : LETTERS_AND_DIGITS "+/";
  reader->bits = reader->bits << 6 | (strchr(alphabet, byte) - alphabet);
  if (reader->index_in_group > 0)
    g_string_append_c(reader->data, (char)(reader->bits >> (6 - 2 * reader->index_in_group)));
  reader->is_padded = FALSE;
  return nullptr;
}

static char *read_char(Reader *reader, guint8 byte, gsize size) {
  char *error_pattern = byte == '=' ? read_pad(reader) : read_symbol(reader, byte);
  reader->index_in_group = (reader->index_in_group + 1) % 4;
  reader->last_offset = reader->offset;
  reader->offset += size;
  reader->line_has_text = TRUE;
  reader->encapsulation = MAX(reader->encapsulation, UNENCAPSULATED);
  return error_pattern;
}

static char *read_space(Reader *reader, gsize size) {
  char *error_pattern = reject_if_strict(reader);
  if (is_one_of(reader->text[reader->offset], "\r\n")) {
    reader->line_start = reader->offset + 1;
    reader->line_has_text = FALSE;
  }
  reader->offset += size;
  return error_pattern;
}

static char *read_escape(Reader *reader) {
  const char *escape = (const char *)reader->text + reader->offset;
  g_autofree char *byte = reader->offset + 3 <= reader->size
                              ? g_uri_unescape_segment(escape, escape + 3, nullptr)
                              : nullptr;
  if (byte && is_one_of(*byte, LETTERS_AND_DIGITS "+/-_="))
    return read_char(reader, *byte, 3);
  if (byte && is_one_of(*byte, " \t\n\v\f\r"))
    return read_space(reader, 3);
  return format_pattern("Invalid base64 character", reader->offset, ". A percent escape");
}

static bool is_at_line_start(const Reader *reader) {
  return !reader->line_has_text && reader->offset < reader->line_start + MAX_HEADER_SIZE;
}

static char *read_token(Reader *reader) {
  guint8 byte = reader->text[reader->offset];
  if (is_at_line_start(reader) && matches_at(reader, reader->offset, "data:"))
    return read_uri(reader);
  if (byte == '-' && (matches_at(reader, reader->offset, "-----BEGIN ") ||
                      matches_at(reader, reader->offset, "-----END ")))
    return read_pem_boundary(reader, matches_at(reader, reader->offset, "-----B"));
  if (is_one_of(byte, LETTERS_AND_DIGITS "+/-_="))
    return read_char(reader, byte, 1);
  if (byte == '%' && reader->encapsulation == DATA_URI)
    return read_escape(reader);
  if (is_one_of(byte, " \t\n\v\f\r"))
    return read_space(reader, 1);
  if (reader->offset == 0 && matches_at(reader, 0, UTF8_BOM))
    return read_space(reader, 3);
  if (reader->offset == 0 &&
      (matches_at(reader, 0, "\xff\xfe") || matches_at(reader, 0, "\xfe\xff")))
    return format_pattern("UTF-16", 0, ".");
  return byte == 0 && reader->offset < 2
             ? format_pattern("", reader->offset, ":*UTF-16")
             : format_pattern("Invalid base64 character", reader->offset, ".");
}

/* Returns the matches of `pattern` in the bytes [begin, end). */
static GStrv find_matches(const Reader *reader, gsize begin, gsize end, const char *pattern) {
  g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, nullptr);
  g_autoptr(GStrvBuilder) matches = g_strv_builder_new();
  g_autoptr(GMatchInfo) info = nullptr;
  g_regex_match_full(regex, (const char *)reader->text + begin, (gssize)(end - begin), 0, 0, &info,
                     nullptr);
  for (; g_match_info_matches(info); g_match_info_next(info, nullptr)) {
    g_autofree char *match = g_match_info_fetch(info, 0);
    g_strv_builder_add(matches, match);
  }
  return g_strv_builder_end(matches);
}

static gsize count_matches(const Reader *reader, gsize begin, gsize end, const char *pattern) {
  g_auto(GStrv) matches = find_matches(reader, begin, end, pattern);
  return g_strv_length(matches);
}

/* Returns the total size of the matches. */
static gsize measure_matches(const Reader *reader, gsize begin, gsize end, const char *pattern) {
  g_auto(GStrv) matches = find_matches(reader, begin, end, pattern);
  g_autofree char *joined = g_strjoinv("", matches);
  return strlen(joined);
}

#define WHOLE_WORD(letters) "(?<![A-Za-z0-9])(?:" letters ")(?=[0-9]*+(?![A-Za-z]))"
#define CAMEL_CASE "(?=[A-Za-z]*[AEIOUYaeiouy])[A-Za-z][a-z]+(?:[A-Z][a-z]{2,})*"
#define ANY_WORD WHOLE_WORD(CAMEL_CASE "|([A-Z])\\1*+[A-Z]+")
#define FRAGMENT "(?<![a-z])(?:[a-z]|(?<![A-Z])[a-z]{2})"

static bool consists_of_words(const Reader *reader, gsize begin, gsize end,
                              const char *word_pattern) {
  gsize word_size = measure_matches(reader, begin, end, word_pattern);
  return word_size >= 3 && 3 * word_size >= 2 * measure_matches(reader, begin, end, "[A-Za-z]+");
}

static bool is_at_uri(const Reader *reader) {
  return is_at_line_start(reader) && matches_at(reader, reader->offset, "data:") &&
         find_header_end(reader, "data:", ";base64,");
}

static bool is_at_pem_boundary(const Reader *reader) {
  return matches_at(reader, reader->offset, "-----BEGIN ") ||
         matches_at(reader, reader->offset, "-----END ");
}

/* Returns a copy of `reader` at the first byte after the byte order mark and white space. */
static Reader find_first_line(Reader reader, gsize limit) {
  reader.offset = matches_at(&reader, 0, UTF8_BOM) ? MIN(3, limit) : 0;
  while (reader.offset < limit && is_one_of(reader.text[reader.offset], " \t\n\v\f\r"))
    read_space(&reader, 1);
  return reader;
}

static gsize count_data_symbols(const Reader *reader, gsize begin, gsize end) {
  return measure_matches(reader, begin, end, "[A-Za-z0-9+/_]+");
}

static bool starts_with_data(const Reader *stream) {
  gsize limit = MIN(stream->size, PREFIX_SIZE);
  Reader reader = find_first_line(*stream, limit);
  if (reader.offset == limit)
    return false;
  if (is_at_uri(&reader) || matches_at(&reader, reader.offset, "-----BEGIN "))
    return true;

  gsize begin = reader.offset;
  gsize length = measure_matches(&reader, begin, limit, "^" SYMBOL "+");
  gsize end = begin + length;
  bool has_uppercase = count_matches(&reader, begin, end, "[A-Z]+") > 0;
  if (count_data_symbols(&reader, begin, end) >= 64 ||
      (has_uppercase && count_matches(&reader, begin, end, FRAGMENT "(?=[A-Z0-9])") >= 3))
    return true;
  if (end == limit || length == 0)
    return false;
  if (reader.text[end] == '=' && length % 4 == 3)
    return count_matches(&reader, begin, end, "^" ANY_WORD "[0-9]*$") == 0 ||
           matches_at(&reader, end, "=\n") || matches_at(&reader, end, "=\r");
  if (reader.text[end] == '=')
    return length % 4 == 2 && matches_at(&reader, end, "==");
  if (is_one_of(reader.text[end], "\r\n") && length % 4 == 0 && has_uppercase &&
      count_matches(&reader, begin, end, FRAGMENT "(?=[A-Z0-9]|$)") >= 2)
    return true;
  g_autofree char *equal_lines = g_strdup_printf("^(?:" SYMBOL "{%zu}[\\r\\n]++)++", length);
  return count_data_symbols(&reader, begin,
                            begin + measure_matches(&reader, begin, limit, equal_lines)) >= 64;
}

/* Returns the error for a title or a wrapper's header in the first `limit` bytes, or nullptr. */
static char *check_first_line(const Reader *stream, gsize limit, bool precedes_uri) {
  Reader reader = find_first_line(*stream, limit);
  gsize begin = reader.offset;
  gsize end = begin;
  while (end < limit && !is_one_of(reader.text[end], "\r\n"))
    end++;
  g_autofree char *line =
      g_strdup_printf("line %zu,", 1 + count_matches(&reader, 0, begin, "\\r\\n|\\r|\\n"));
  if (count_matches(&reader, begin, end,
                    "(?i)^(mime-version|content-(type|transfer-encoding|disposition)):"))
    return format_pattern(line, begin, ", is a MIME header");
  if (begin == end || reader.text[end - 1] == '=')
    return nullptr;
  bool is_uuencode = count_matches(&reader, begin, end, "(?i)^begin-base64 ") > 0;
  if (is_uuencode && count_matches(&reader, end, limit, "[^ \\t-\\r]"))
    return format_pattern(line, begin, ", is a uuencode header");
  if (!is_uuencode && !consists_of_words(&reader, begin, end, ANY_WORD))
    return nullptr;

  gsize length = end - begin - measure_matches(&reader, begin, end, BLANK "++$");
  if (count_matches(&reader, begin, begin + length, BLANK))
    length = MIN(length, 31);
  g_autofree char *longer_line = g_strdup_printf("[\\r\\n]" BLANK "*+" SYMBOL "{%zu}", length + 1);
  bool is_prose = limit == PREFIX_SIZE && count_matches(&reader, begin, limit, BLANK "+") &&
                  consists_of_words(&reader, 0, limit, WHOLE_WORD(CAMEL_CASE));
  return precedes_uri || is_prose || count_matches(&reader, end, limit, longer_line)
             ? format_pattern(line, begin, ",*title line")
             : nullptr;
}

/* Advances to a PEM boundary or the end of the stream and returns nullptr, or stops at a NUL byte,
 * a data URI or lines of base64 and returns the error for that. */
static char *skip_text(Reader *reader) {
  gsize symbol_count = 0; /* in consecutive long lines */
  gsize symbols_offset = 0;
  gsize min_symbol_count = 0;
  gsize column = 0;
  bool is_comment = false;
  bool has_lowercase = false;
  bool has_uppercase = false;
  while (reader->offset < reader->size && (is_comment || !is_at_pem_boundary(reader))) {
    guint8 byte = reader->text[reader->offset];
    bool at_line_start = is_at_line_start(reader);
    if (byte == 0)
      return format_pattern("Invalid base64 character", reader->offset, ".");
    if (is_at_uri(reader))
      return format_pattern("follows a PEM block", reader->offset, ".");

    if (is_one_of(byte, LETTERS_AND_DIGITS "+/-_")) {
      if (symbol_count++ == 0) {
        symbols_offset = reader->offset;
        min_symbol_count = at_line_start ? 128 : 4096;
        has_lowercase = has_uppercase = false;
      }
      has_lowercase |= g_ascii_islower(byte);
      has_uppercase |= g_ascii_isupper(byte);
      if (++column >= 32 && symbol_count >= min_symbol_count && has_lowercase && has_uppercase)
        return format_pattern("", symbols_offset, " is outside any PEM block");
    } else {
      bool continues_run = is_one_of(byte, "\r\n")
                               ? at_line_start || (column >= 32 && min_symbol_count == 128)
                               : at_line_start && is_one_of(byte, " \t\v\f");
      symbol_count = continues_run ? symbol_count : 0;
      column = 0;
    }

    is_comment = (is_comment || (at_line_start && byte == '#')) && !is_one_of(byte, "\r\n");
    if (at_line_start && matches_at(reader, reader->offset, UTF8_BOM)) {
      read_space(reader, 3);
    } else {
      reader->line_has_text |= !is_one_of(byte, " \t\n\v\f\r");
      read_space(reader, 1);
    }
  }
  return nullptr;
}

static bool has_error_in_prefix(Reader reader) {
  g_autoptr(GString) discarded = g_string_new(nullptr);
  reader.data = discarded;
  g_autofree char *error_pattern = nullptr;
  while (!error_pattern && reader.offset < PREFIX_SIZE)
    error_pattern = read_token(&reader);
  return error_pattern != nullptr;
}

/* Skips the text before the first PEM block, if that is how the stream starts. */
static char *skip_preamble(Reader *reader) {
  Reader probe = *reader;
  g_autofree char *skip_error = skip_text(&probe);
  g_autofree char *title_error = check_first_line(reader, MIN(probe.offset, PREFIX_SIZE),
                                                  probe.offset < PREFIX_SIZE && is_at_uri(&probe));
  if (probe.offset >= PREFIX_SIZE && !title_error && !has_error_in_prefix(*reader))
    return nullptr;
  if (skip_error || probe.offset == reader->size)
    return g_steal_pointer(&title_error);
  *reader = probe;
  return nullptr;
}

char *base64_reference_decode(const guint8 *text, gsize size, gboolean strict, GString *data) {
  Reader reader = {.text = text, .size = size, .strict = strict, .data = data};
  char *error_pattern = strict || starts_with_data(&reader) ? nullptr : skip_preamble(&reader);
  while (!error_pattern && reader.offset < size) {
    if (reader.encapsulation == AFTER_PEM)
      error_pattern = skip_text(&reader);
    if (!error_pattern && reader.offset < size)
      error_pattern = read_token(&reader);
  }
  if (!error_pattern && reader.encapsulation == INSIDE_PEM)
    error_pattern = format_pattern("PEM block ends", size, ",");
  error_pattern = error_pattern ? error_pattern : end_sequence(&reader);
  return error_pattern || !strict || reader.index_in_group == 0
             ? error_pattern
             : format_pattern("Missing padding", size, ": `strict`");
}
