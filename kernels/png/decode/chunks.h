/* PNG's chunk structure: a length, a type, the data and a CRC-32 of type and data. */
#pragma once

#include <string.h>

#include "gpf/png_decode.h"

G_BEGIN_DECLS

#define GPF_PNG_CHUNK_TYPE_SIZE 4
#define GPF_PNG_CHUNK_HEADER_SIZE 8
#define GPF_PNG_CHUNK_OVERHEAD 12

typedef struct {
  gsize offset; /* of the length field in the file */
  char type[GPF_PNG_CHUNK_TYPE_SIZE + 1];
  const guint8 *data;
  guint32 size;
} GpfPngChunk;

static inline guint32 gpf_png_read_uint32(const guint8 *bytes) {
  guint32 value;
  memcpy(&value, bytes, sizeof value);
  return GUINT32_FROM_BE(value);
}

static inline bool gpf_png_chunk_has_type(const GpfPngChunk *chunk, const char *type) {
  return memcmp(chunk->type, type, GPF_PNG_CHUNK_TYPE_SIZE) == 0;
}

static inline bool gpf_png_chunk_is_critical(const GpfPngChunk *chunk) {
  return g_ascii_isupper(chunk->type[0]);
}

/* Reads the chunk at `offset`, and advances `offset` to the next. Does not check the CRC. */
gboolean gpf_png_read_chunk(const GpfBytes *file, gsize *offset, GpfPngChunk *chunk,
                            GError **error);

gboolean gpf_png_check_crc(const GpfPngChunk *chunk, GError **error);

/* Sets GPF_ERROR_CORRUPT, with the chunk's type and offset before the cause. Returns FALSE. */
gboolean gpf_png_reject_chunk(const GpfPngChunk *chunk, GError **error, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

G_END_DECLS
