/* The decoder's error messages. */
#include "base64/decode.h"

#define AT_OFFSET "at byte offset %" G_GUINT64_FORMAT
#define MAX_HEADER_SIZE G_STRINGIFY(GPF_BASE64_MAX_HEADER_SIZE)
#define STRICT_REASON ": `strict` requires canonical base64."

static char *describe_byte(guint8 byte) {
  return g_ascii_isgraph(byte) ? g_strdup_printf("'%c'", byte) : g_strdup_printf("0x%02x", byte);
}

/* Names the wrapper or the likely cause of a byte that is not base64. */
static const char *get_invalid_byte_hint(guint8 byte, GpfBase64EncapsulationState encapsulation) {
  switch (byte) {
  case ':':
    return encapsulation == GPF_BASE64_INSIDE_PEM
               ? "The block has header fields, as OpenPGP armor and encrypted PEM (Proc-Type) do. "
                 "Convert it with `gpg --dearmor` or `openssl`."
               : "If it belongs to a data: prefix, that must start a line.";
  case '%':
    return encapsulation == GPF_BASE64_INSIDE_URI
               ? "A percent escape must be two hexadecimal digits for a base64 character."
               : "Percent escapes (URL encoding) are valid only in a data: URI.";
  case '\\':
    return encapsulation == GPF_BASE64_INSIDE_PEM
               ? "The PEM block has backslash escapes, as in a JSON string. Replace each \\n with "
                 "a line break."
               : "The input has backslash escapes, as in a JSON string. Unescape it first.";
  case '"':
  case '\'':
  case '{':
  case '[':
    return "The input is JSON or a quoted string. Extract the value first, as `jq -r` does.";
  case '<':
    return "The input is XML or HTML. Extract the value first.";
  default:
    return "The input is corrupt, or contains other text.";
  }
}

static char *format_invalid_byte_message(guint8 byte, guint64 position,
                                         GpfBase64EncapsulationState encapsulation) {
  if (byte == 0 && position < 2)
    return g_strdup_printf(
        "Invalid character 0x00 " AT_OFFSET
        ": the input is binary data or UTF-16 text. Base64 must be saved as ASCII or UTF-8.",
        position);
  g_autofree char *character = describe_byte(byte);
  return g_strdup_printf("Invalid base64 character %s " AT_OFFSET ". %s", character, position,
                         get_invalid_byte_hint(byte, encapsulation));
}

/* `position` is the stream offset at which `reader` stopped. */
static char *format_message(const GpfBase64Reader *reader, guint64 position) {
  guint64 last_position = reader->summary.last_position;
  g_autofree char *character = describe_byte(reader->byte);
  switch (reader->status) {
  case GPF_BASE64_INVALID_BYTE:
    return format_invalid_byte_message(reader->byte, position, reader->summary.encapsulation);
  case GPF_BASE64_UTF16:
    return g_strdup("The input is UTF-16 text: it has that byte order mark at byte offset 0. Save "
                    "it as ASCII or UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`.");
  case GPF_BASE64_INVALID_URI:
    return g_strdup_printf(
        "The data: URI " AT_OFFSET
        " is not base64: \";base64,\" does not follow within the first " MAX_HEADER_SIZE
        " bytes of its line.",
        position);
  case GPF_BASE64_INVALID_PEM_BOUNDARY:
    return g_strdup_printf(
        "The PEM boundary " AT_OFFSET
        " is malformed. It must start a line and end with five dashes, within " MAX_HEADER_SIZE
        " bytes. If the PEM block is on one line or in a quoted string, restore its line breaks.",
        position);
  case GPF_BASE64_MIXED_ALPHABETS:
    return g_strdup_printf("The character %s " AT_OFFSET
                           " mixes the standard and the URL alphabet in one sequence. The input is "
                           "corrupt, or is not base64.",
                           character, position);
  case GPF_BASE64_MISPLACED_PADDING:
    if (reader->summary.encapsulation == GPF_BASE64_INSIDE_PEM && reader->header_capacity > 0)
      return g_strdup_printf("The padding " AT_OFFSET
                             " is misplaced: it starts a line, as the checksum in OpenPGP armor "
                             "does. Decode OpenPGP armor with `gpg --dearmor`.",
                             position);
    return g_strdup_printf(
        "The padding " AT_OFFSET
        " is misplaced: '=' can only follow two or three characters of a group of four.",
        position);
  case GPF_BASE64_INCOMPLETE_PADDING:
    return g_strdup_printf("The padding " AT_OFFSET
                           " is misplaced or truncated: a second '=' must follow it.",
                           last_position);
  case GPF_BASE64_TRUNCATED_GROUP:
    return g_strdup_printf("Truncated input: the group " AT_OFFSET
                           " has only one character, which encodes no complete byte.",
                           last_position);
  case GPF_BASE64_DATA_BEFORE_PEM:
    return g_strdup_printf("Base64 data precedes the PEM block " AT_OFFSET
                           ". Remove it, or decode it separately.",
                           position);
  case GPF_BASE64_DATA_AFTER_PEM:
    return g_strdup_printf("A data: URI follows a PEM block, " AT_OFFSET
                           ". Remove it, or decode it separately.",
                           position);
  case GPF_BASE64_DATA_OUTSIDE_PEM:
    return g_strdup_printf("The base64 data " AT_OFFSET
                           " is outside any PEM block: its BEGIN line is missing or corrupt.",
                           last_position);
  case GPF_BASE64_MISSING_PEM_BEGIN:
    return g_strdup_printf("The PEM END line " AT_OFFSET " has no BEGIN line before it.", position);
  case GPF_BASE64_MISSING_PEM_END:
    return g_strdup_printf("Truncated input: a PEM block ends " AT_OFFSET ", with no END line.",
                           position);
  case GPF_BASE64_NOT_CANONICAL:
    return g_strdup_printf("Invalid character %s " AT_OFFSET STRICT_REASON, character, position);
  case GPF_BASE64_DATA_AFTER_PADDING:
    return g_strdup_printf("Data after the padding " AT_OFFSET STRICT_REASON, position);
  case GPF_BASE64_NONZERO_PAD_BITS:
    return g_strdup_printf("Nonzero pad bits in the character " AT_OFFSET STRICT_REASON,
                           last_position);
  case GPF_BASE64_MISSING_PADDING:
    return g_strdup_printf("Missing padding " AT_OFFSET STRICT_REASON, position);
  default:
    g_return_val_if_reached(nullptr);
  }
}

void gpf_base64_set_error(const GpfBase64Reader *reader, guint64 position, GError **error) {
  g_autofree char *message = format_message(reader, position + reader->offset);
  g_set_error_literal(error, GPF_ERROR,
                      reader->status == GPF_BASE64_UTF16 ? GPF_ERROR_WRONG_TYPE : GPF_ERROR_CORRUPT,
                      message);
}
