/* Classifies the start of a stream as base64 or as possible text: a title or a PEM preamble.
 * Words consist of base64 symbols, so the grammar alone cannot distinguish the two. */
#pragma once

#include "base64/tokens.h"

/* The classification of a stream depends only on tokens that start within this many bytes. */
#define GPF_BASE64_PREFIX_SIZE 4096

/* A run of this many symbols is data. It is PEM's line length, and longer than any likely name. */
#define GPF_BASE64_MIN_DATA_SYMBOLS 64

#define GPF_BASE64_UUENCODE_HEADER "begin-base64 "

GPF_HOST_DEVICE bool gpf_base64_is_lowercase(guint8 byte) {
  return byte >= 'a' && byte <= 'z';
}

GPF_HOST_DEVICE bool gpf_base64_is_uppercase(guint8 byte) {
  return byte >= 'A' && byte <= 'Z';
}

GPF_HOST_DEVICE bool gpf_base64_is_letter(guint8 byte) {
  return gpf_base64_is_lowercase(gpf_base64_to_lowercase(byte));
}

GPF_HOST_DEVICE bool gpf_base64_is_digit(guint8 byte) {
  return byte >= '0' && byte <= '9';
}

GPF_HOST_DEVICE bool gpf_base64_is_vowel(guint8 byte) {
  byte = gpf_base64_to_lowercase(byte);
  return byte == 'a' || byte == 'e' || byte == 'i' || byte == 'o' || byte == 'u' || byte == 'y';
}

GPF_HOST_DEVICE bool gpf_base64_is_space(guint kind) {
  return kind == GPF_BASE64_BLANK || kind == GPF_BASE64_LINE_END;
}

/* Returns the offset of the first byte in [offset, limit) that is not white space, or `limit`. */
GPF_HOST_DEVICE guint32 gpf_base64_skip_space(const GpfBase64Text *text, guint32 offset,
                                              guint32 limit) {
  while (offset < limit && gpf_base64_is_space(text->kinds[text->data[offset]]))
    offset++;
  return offset;
}

/* Returns the number of letters in data[0, size) if that is one word with optional trailing digits,
 * else 0. A word is lowercase, Capitalized or camelCase with a vowel, or, if `allow_uppercase`,
 * UPPERCASE with two different letters. */
GPF_HOST_DEVICE guint32 gpf_base64_measure_word(const guint8 *data, guint32 size,
                                                bool allow_uppercase) {
  while (size > 0 && gpf_base64_is_digit(data[size - 1]))
    size--;
  bool is_uppercase = allow_uppercase;
  bool is_camel_case = size > 1 && gpf_base64_is_lowercase(data[1]);
  bool has_vowel = false;
  bool has_different_letters = false;
  for (guint32 i = 0; i < size; i++) {
    if (!gpf_base64_is_letter(data[i]))
      return 0;
    has_vowel |= gpf_base64_is_vowel(data[i]);
    has_different_letters |= data[i] != data[0];
    if (gpf_base64_is_lowercase(data[i]))
      is_uppercase = false;
    else if (i > 0)
      is_camel_case &= i + 2 < size && gpf_base64_is_lowercase(data[i + 1]) &&
                       gpf_base64_is_lowercase(data[i + 2]);
  }
  return (is_uppercase && has_different_letters) || (is_camel_case && has_vowel) ? size : 0;
}

/* Whether words contain at least three, and at least two thirds, of the letters in data[0, size).
 */
GPF_HOST_DEVICE bool gpf_base64_consists_of_words(const guint8 *data, guint32 size,
                                                  bool allow_uppercase) {
  guint32 letter_count = 0;
  guint32 word_letter_count = 0;
  for (guint32 begin = 0, end = 0; begin < size; begin = ++end) {
    for (; end < size && (gpf_base64_is_letter(data[end]) || gpf_base64_is_digit(data[end])); end++)
      letter_count += gpf_base64_is_letter(data[end]);
    word_letter_count += gpf_base64_measure_word(data + begin, end - begin, allow_uppercase);
  }
  return word_letter_count >= 3 && 3 * word_letter_count >= 2 * letter_count;
}

/* Returns the offset after the byte order mark and any white space, at most `limit`. */
GPF_HOST_DEVICE guint32 gpf_base64_find_first_line(const GpfBase64Text *text, guint32 limit) {
  bool has_bom = gpf_base64_match_literal(text, 0, GPF_BASE64_UTF8_BOM) == GPF_BASE64_MATCH;
  return gpf_base64_skip_space(text, has_bom ? MIN(3, limit) : 0, limit);
}

GPF_HOST_DEVICE guint32 gpf_base64_find_line_end(const GpfBase64Text *text, guint32 offset,
                                                 guint32 limit) {
  while (offset < limit && text->kinds[text->data[offset]] != GPF_BASE64_LINE_END)
    offset++;
  return offset;
}

/* Whether the line [begin, end), which is not empty, is a title if longer base64 lines follow. */
GPF_HOST_DEVICE bool gpf_base64_is_title_candidate(const GpfBase64Text *text, guint32 begin,
                                                   guint32 end) {
  if (text->data[end - 1] == '=')
    return false;
  return gpf_base64_match_literal(text, begin, GPF_BASE64_UUENCODE_HEADER) == GPF_BASE64_MATCH ||
         gpf_base64_consists_of_words(text->data + begin, end - begin, true);
}

/* Whether the `=` at `offset` pads the symbols from `begin`, as opposed to following a key such as
 * "subject". */
GPF_HOST_DEVICE GpfBase64Match gpf_base64_match_padding(const GpfBase64Text *text, guint32 begin,
                                                        guint32 offset) {
  guint32 group_index = (offset - begin) % 4;
  if (group_index != 3)
    return group_index == 2 ? gpf_base64_match_literal(text, offset, "==") : GPF_BASE64_MISMATCH;
  if (gpf_base64_measure_word(text->data + begin, offset - begin, true) == 0)
    return GPF_BASE64_MATCH;
  if (offset + 1 == text->size)
    return text->is_last ? GPF_BASE64_MISMATCH : GPF_BASE64_PARTIAL_MATCH;
  return text->kinds[text->data[offset + 1]] == GPF_BASE64_LINE_END ? GPF_BASE64_MATCH
                                                                    : GPF_BASE64_MISMATCH;
}

/* Whether a fragment ends before `end`: one lowercase letter, or two that follow no uppercase one.
 * Random symbols have one about every six bytes, and names rarely have more than two. */
GPF_HOST_DEVICE bool gpf_base64_ends_fragment(const guint8 *data, guint32 begin, guint32 end) {
  if (end == begin || !gpf_base64_is_lowercase(data[end - 1]))
    return false;
  if (end - begin < 2 || !gpf_base64_is_lowercase(data[end - 2]))
    return true;
  return end - begin < 3 || !gpf_base64_is_letter(data[end - 3]);
}

/* Whether the symbols from `begin` are data: long enough, in one line or in lines of equal length;
 * padded; or with more fragments than a name has. A partial match if `limit` is reached first. */
GPF_HOST_DEVICE GpfBase64Match gpf_base64_match_data_symbols(const GpfBase64Text *text,
                                                             guint32 begin, guint32 limit) {
  guint32 symbol_count = 0; /* excludes dashes, which also form separator lines */
  guint32 fragment_count = 0;
  bool has_uppercase = false;
  guint32 offset = begin;
  for (; offset < limit && text->kinds[text->data[offset]] < GPF_BASE64_NON_SYMBOL; offset++) {
    guint8 byte = text->data[offset];
    symbol_count += byte != '-';
    has_uppercase |= gpf_base64_is_uppercase(byte);
    if (gpf_base64_is_uppercase(byte) || gpf_base64_is_digit(byte))
      fragment_count += gpf_base64_ends_fragment(text->data, begin, offset);
    if (symbol_count == GPF_BASE64_MIN_DATA_SYMBOLS || (has_uppercase && fragment_count >= 3))
      return GPF_BASE64_MATCH;
  }
  if (offset == limit)
    return GPF_BASE64_PARTIAL_MATCH;
  if (text->data[offset] == '=')
    return gpf_base64_match_padding(text, begin, offset);
  if (text->kinds[text->data[offset]] != GPF_BASE64_LINE_END)
    return GPF_BASE64_MISMATCH;

  guint32 line_length = offset - begin;
  fragment_count += gpf_base64_ends_fragment(text->data, begin, offset);
  if (line_length % 4 == 0 && has_uppercase && fragment_count >= 2)
    return GPF_BASE64_MATCH;
  for (guint32 column = 0; offset < limit; offset++) {
    guint kind = text->kinds[text->data[offset]];
    if (kind < GPF_BASE64_NON_SYMBOL && column++ < line_length) {
      symbol_count += text->data[offset] != '-';
      continue;
    }
    if (kind != GPF_BASE64_LINE_END || (column != 0 && column != line_length))
      return GPF_BASE64_MISMATCH;
    if (symbol_count >= GPF_BASE64_MIN_DATA_SYMBOLS)
      return GPF_BASE64_MATCH;
    column = 0;
  }
  return GPF_BASE64_PARTIAL_MATCH;
}

/* Whether `text`, the start of a stream, starts with a header or with symbols that cannot be text.
 * A partial match means that more input is needed; further input changes no other result. */
GPF_HOST_DEVICE GpfBase64Match gpf_base64_match_data_start(const GpfBase64Text *text) {
  if (gpf_base64_match_literal(text, 0, GPF_BASE64_UTF8_BOM) == GPF_BASE64_PARTIAL_MATCH)
    return GPF_BASE64_PARTIAL_MATCH;
  guint32 limit = MIN(text->size, GPF_BASE64_PREFIX_SIZE);
  guint32 begin = gpf_base64_find_first_line(text, limit);
  if (begin < limit) {
    guint32 indent = 0;
    while (indent < begin && text->kinds[text->data[begin - indent - 1]] != GPF_BASE64_LINE_END)
      indent++;
    GpfBase64Token token = gpf_base64_read_token(
        text, begin, GPF_BASE64_MAX_HEADER_SIZE - MIN(indent, GPF_BASE64_MAX_HEADER_SIZE));
    if (token.status)
      return token.status == GPF_BASE64_NEED_INPUT ? GPF_BASE64_PARTIAL_MATCH : GPF_BASE64_MISMATCH;
    if (token.kind == GPF_BASE64_DATA_URI || token.kind == GPF_BASE64_PEM_BEGIN)
      return GPF_BASE64_MATCH;
  }
  GpfBase64Match match = gpf_base64_match_data_symbols(text, begin, limit);
  bool is_prefix_complete = text->is_last || text->size > GPF_BASE64_PREFIX_SIZE;
  return match == GPF_BASE64_PARTIAL_MATCH && is_prefix_complete ? GPF_BASE64_MISMATCH : match;
}

/* Whether `text`, the start of a stream, may start with text although the grammar accepts it. In a
 * whole stream that can only be a title, since the grammar rejects symbols before a PEM block. */
GPF_HOST_DEVICE bool gpf_base64_may_start_with_text(const GpfBase64Text *text) {
  if (gpf_base64_match_data_start(text) == GPF_BASE64_MATCH)
    return false;
  if (!text->is_last)
    return true;
  guint32 limit = MIN(text->size, GPF_BASE64_PREFIX_SIZE);
  guint32 begin = gpf_base64_find_first_line(text, limit);
  guint32 end = gpf_base64_find_line_end(text, begin, limit);
  bool is_only_line =
      gpf_base64_skip_space(text, end, limit) == text->size && limit < GPF_BASE64_PREFIX_SIZE;
  return begin < limit && !is_only_line && gpf_base64_is_title_candidate(text, begin, end);
}
