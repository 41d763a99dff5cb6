/* The gzip decompression codec. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

/**
 * gpf_gzip_decompressor_new:
 *
 * Creates a codec that decompresses any number of concatenated gzip members, which zero bytes may
 * follow. It verifies the CRC-32 and the size of each member. A member is emitted as it is decoded,
 * so all but its end is emitted before it is verified. Does not start CUDA. Thread-safe.
 *
 * Invalid input fails after all output that precedes the error has been emitted: with
 * %GPF_ERROR_WRONG_TYPE if it does not start with a member, with %GPF_ERROR_TRAILING_GARBAGE if
 * other data follows the members, and otherwise with %GPF_ERROR_CORRUPT.
 *
 * Returns: (transfer full): the codec, for use by one #GpfCodecSession, which takes ownership
 */
GpfCodec *gpf_gzip_decompressor_new(void);

/**
 * GpfGzipHeader:
 * @size: the size of the header in bytes, with all optional fields
 * @mtime: the original file's modification time in seconds since the Unix epoch, or 0
 * @name: (nullable): the original file's name, which points into the parsed data. It is untrusted:
 *   it may be empty, and may contain slashes and any bytes.
 */
typedef struct {
  gsize size;
  guint32 mtime;
  const char *name;
} GpfGzipHeader;

/**
 * gpf_gzip_parse_header:
 * @data: (array length=size): the start of a gzip file, in host memory
 * @size: the size of @data in bytes
 * @header: (out): the first member's header
 * @error: set to %GPF_ERROR_WRONG_TYPE, or to %GPF_ERROR_CORRUPT if the header is corrupt or does
 *   not end within @data
 *
 * Thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_gzip_parse_header(const guint8 *data, gsize size, GpfGzipHeader *header,
                               GError **error);

G_END_DECLS
