#include "gzip/decompress/header.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <string.h>

#include "gpf/gzip_decompress.h"

enum { METHOD_OFFSET = 2, FLAGS_OFFSET = 3, MTIME_OFFSET = 4 };

gboolean gpf_gzip_set_garbage_error(guint64 offset, GError **error) {
  g_set_error(error, GPF_ERROR, GPF_ERROR_TRAILING_GARBAGE,
              "Trailing garbage: the data after the last gzip member, from byte offset %" PRIu64
              ", is neither a member nor zero padding.",
              offset);
  return FALSE;
}

static gboolean set_wrong_type_error(const guint8 *bytes, gsize size, GError **error) {
  static const struct {
    const char *magic;
    const char *name;
  } formats[] = {
      {"PK\3\4", "a zip archive"},
      {"PK\5\6", "a zip archive"},
      {"\3757zXZ", "xz data"},
      {"\x28\xb5\x2f\xfd", "zstd data"},
      {"BZh", "bzip2 data"},
      {"\x04\x22\x4d\x18", "LZ4 data"},
      {"\x1f\x9d", "compress (.Z) data"},
  };
  for (guint i = 0; i < G_N_ELEMENTS(formats); i++) {
    gsize magic_size = strlen(formats[i].magic);
    if (size >= magic_size && memcmp(bytes, formats[i].magic, magic_size) == 0) {
      g_set_error(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
                  "The input is not gzip data: the magic at byte offset 0 is that of %s.",
                  formats[i].name);
      return FALSE;
    }
  }
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
                      "The input is not gzip data: expected the bytes 1f 8b at byte offset 0.");
  return FALSE;
}

/* Checks the magic once the fixed field is complete or the file ends. */
static gboolean check_magic(const GpfGzipHeaderParser *parser, GError **error) {
  static const guint8 magic[] = {GPF_GZIP_ID1, GPF_GZIP_ID2};
  if (memcmp(parser->fixed, magic, MIN(parser->size, sizeof magic)) == 0)
    return TRUE;
  return parser->start_offset == 0 ? set_wrong_type_error(parser->fixed, parser->size, error)
                                   : gpf_gzip_set_garbage_error(parser->start_offset, error);
}

static gboolean check_field(const GpfGzipHeaderParser *parser, GError **error) {
  g_autofree char *cause = nullptr;
  if (parser->field == GPF_GZIP_FIELD_FIXED) {
    if (!check_magic(parser, error))
      return FALSE;
    if (parser->fixed[METHOD_OFFSET] != GPF_GZIP_METHOD_DEFLATE)
      cause = g_strdup_printf("the compression method is %u; expected %u (deflate)",
                              parser->fixed[METHOD_OFFSET], GPF_GZIP_METHOD_DEFLATE);
    else if (parser->fixed[FLAGS_OFFSET] & GPF_GZIP_FLAGS_RESERVED)
      cause = g_strdup_printf("the flags 0x%02x have a reserved bit", parser->fixed[FLAGS_OFFSET]);
  } else if (parser->field == GPF_GZIP_FIELD_HEADER_CRC &&
             gpf_gzip_load_le(parser->stored_crc, 2) != (parser->crc & 0xffff)) {
    cause = g_strdup_printf("the header CRC is 0x%04x; expected 0x%04x", parser->crc & 0xffff,
                            gpf_gzip_load_le(parser->stored_crc, 2));
  }
  if (cause)
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Corrupt gzip header at byte offset %" PRIu64 ": %s.", parser->start_offset, cause);
  return !cause;
}

static void select_next_field(GpfGzipHeaderParser *parser) {
  static const guint8 flags[GPF_GZIP_FIELD_END] = {
      [GPF_GZIP_FIELD_EXTRA_SIZE] = GPF_GZIP_FLAG_EXTRA,
      [GPF_GZIP_FIELD_EXTRA] = GPF_GZIP_FLAG_EXTRA,
      [GPF_GZIP_FIELD_NAME] = GPF_GZIP_FLAG_NAME,
      [GPF_GZIP_FIELD_COMMENT] = GPF_GZIP_FLAG_COMMENT,
      [GPF_GZIP_FIELD_HEADER_CRC] = GPF_GZIP_FLAG_HEADER_CRC,
  };
  do
    parser->field++;
  while (parser->field < GPF_GZIP_FIELD_END &&
         !(parser->fixed[FLAGS_OFFSET] & flags[parser->field]));
  parser->field_size = 0;
  if (parser->field == GPF_GZIP_FIELD_NAME)
    parser->name_offset = parser->size;
}

/* The functions below reduce `*size` to the bytes of `data` that belong to the current field, and
 * return whether the field ends there. */
static bool read_array(GpfGzipHeaderParser *parser, guint8 *destination, gsize total_size,
                       const guint8 *data, gsize *size) {
  *size = MIN(*size, total_size - parser->field_size);
  if (destination && *size > 0)
    memcpy(destination + parser->field_size, data, *size);
  parser->field_size += *size;
  return parser->field_size == total_size;
}

static bool read_string(const guint8 *data, gsize *size) {
  const guint8 *terminator = *size > 0 ? memchr(data, 0, *size) : nullptr;
  if (terminator)
    *size = terminator + 1 - data;
  return terminator;
}

static bool read_field(GpfGzipHeaderParser *parser, const guint8 *data, gsize *size) {
  switch (parser->field) {
  case GPF_GZIP_FIELD_FIXED:
    return read_array(parser, parser->fixed, sizeof parser->fixed, data, size);
  case GPF_GZIP_FIELD_EXTRA_SIZE:
    return read_array(parser, parser->extra_size, sizeof parser->extra_size, data, size);
  case GPF_GZIP_FIELD_EXTRA:
    return read_array(parser, nullptr, gpf_gzip_load_le(parser->extra_size, 2), data, size);
  case GPF_GZIP_FIELD_HEADER_CRC:
    return read_array(parser, parser->stored_crc, sizeof parser->stored_crc, data, size);
  default:
    return read_string(data, size);
  }
}

static gboolean set_truncation_error(const GpfGzipHeaderParser *parser, GError **error) {
  if (parser->start_offset + parser->size == 0)
    g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                        "The input is empty: unexpected end of stream at byte offset 0. The "
                        "minimum size of a gzip file is 20 bytes.");
  else if (check_magic(parser, error))
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Truncated input: unexpected end of stream in a gzip header at byte offset %" PRIu64
                ".",
                parser->start_offset + parser->size);
  return FALSE;
}

gboolean gpf_gzip_header_parser_feed(GpfGzipHeaderParser *parser, const guint8 *data, gsize *size,
                                     gboolean is_last, GError **error) {
  const gsize available_size = *size;
  for (*size = 0; parser->field != GPF_GZIP_FIELD_END;) {
    gsize field_size = available_size - *size;
    const guint8 *field_data = field_size > 0 ? data + *size : nullptr;
    bool is_complete = read_field(parser, field_data, &field_size);
    if (parser->field != GPF_GZIP_FIELD_HEADER_CRC && field_size > 0)
      parser->crc = libdeflate_crc32(parser->crc, field_data, field_size);
    parser->size += field_size;
    *size += field_size;
    if (!is_complete)
      return !is_last || set_truncation_error(parser, error);
    if (!check_field(parser, error))
      return FALSE;
    select_next_field(parser);
  }
  return TRUE;
}

gboolean gpf_gzip_parse_header(const guint8 *data, gsize size, GpfGzipHeader *header,
                               GError **error) {
  g_return_val_if_fail((data || size == 0) && header, FALSE);
  GpfGzipHeaderParser parser = {};
  if (!gpf_gzip_header_parser_feed(&parser, data, &size, TRUE, error))
    return FALSE;
  *header = (GpfGzipHeader){size, gpf_gzip_load_le(parser.fixed + MTIME_OFFSET, 4),
                            parser.name_offset ? (const char *)data + parser.name_offset : nullptr};
  return TRUE;
}
