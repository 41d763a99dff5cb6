/* An incremental parser of a member's header, which has no maximum size. */
#pragma once

#include "gpf/error.h"
#include "gzip/format.h"

typedef enum {
  GPF_GZIP_FIELD_FIXED,
  GPF_GZIP_FIELD_EXTRA_SIZE,
  GPF_GZIP_FIELD_EXTRA,
  GPF_GZIP_FIELD_NAME,
  GPF_GZIP_FIELD_COMMENT,
  GPF_GZIP_FIELD_HEADER_CRC,
  GPF_GZIP_FIELD_END,
} GpfGzipField;

/* Plain data. Set `start_offset` and zero the other members. */
typedef struct {
  guint64 start_offset; /* in the file */
  guint64 size;         /* parsed so far */
  GpfGzipField field;
  guint field_size; /* parsed so far, unless the field is a string */
  guint8 fixed[GPF_GZIP_HEADER_BYTES];
  guint8 extra_size[2];
  guint8 stored_crc[2];
  guint32 crc;
  guint64 name_offset; /* in the header, or 0 */
} GpfGzipHeaderParser;

static inline guint32 gpf_gzip_load_le(const guint8 *bytes, guint size) {
  guint32 value = 0;
  for (guint i = 0; i < size; i++)
    value |= (guint32)bytes[i] << 8 * i;
  return value;
}

/* Parses until `field` is GPF_GZIP_FIELD_END or the `*size` bytes of `data` end, and sets `*size`
 * to the bytes consumed. If `is_last`, the file ends there, and an incomplete header is an error.
 */
gboolean gpf_gzip_header_parser_feed(GpfGzipHeaderParser *parser, const guint8 *data, gsize *size,
                                     gboolean is_last, GError **error);

/* Sets GPF_ERROR_TRAILING_GARBAGE for the data after the last member, and returns FALSE. */
gboolean gpf_gzip_set_garbage_error(guint64 offset, GError **error);
