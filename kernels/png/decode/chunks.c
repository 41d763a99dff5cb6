#include "png/decode/chunks.h"

#include <libdeflate.h>

static constexpr guint32 MAX_CHUNK_SIZE = G_MAXINT32;

static bool is_chunk_header_valid(const guint8 *header) {
  for (guint i = 0; i < GPF_PNG_CHUNK_TYPE_SIZE; i++)
    if (!g_ascii_isalpha(header[sizeof(guint32) + i]))
      return false;
  return gpf_png_read_uint32(header) <= MAX_CHUNK_SIZE;
}

gboolean gpf_png_find_end(const guint8 *data, gsize size, gsize *offset) {
  g_return_val_if_fail((data || size == 0) && offset, FALSE);
  if (*offset == 0 && size >= GPF_PNG_SIGNATURE_SIZE) {
    *offset = GPF_PNG_SIGNATURE_SIZE;
    if (memcmp(data, GPF_PNG_SIGNATURE, GPF_PNG_SIGNATURE_SIZE) != 0)
      return TRUE;
  }
  while (*offset + GPF_PNG_CHUNK_HEADER_SIZE <= size) {
    const guint8 *header = data + *offset;
    if (!is_chunk_header_valid(header)) {
      *offset += GPF_PNG_CHUNK_HEADER_SIZE;
      return TRUE;
    }
    gsize chunk_end = *offset + GPF_PNG_CHUNK_OVERHEAD + gpf_png_read_uint32(header);
    bool is_last = memcmp(header + sizeof(guint32), "IEND", GPF_PNG_CHUNK_TYPE_SIZE) == 0;
    if (is_last && chunk_end > size)
      return FALSE;
    *offset = chunk_end;
    if (is_last)
      return TRUE;
  }
  return FALSE;
}

gboolean gpf_png_read_chunk(const GpfBytes *file, gsize *offset, GpfPngChunk *chunk,
                            GError **error) {
  const guint8 *header = file->data + *offset;
  if (file->size - *offset < GPF_PNG_CHUNK_HEADER_SIZE) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Truncated input: unexpected end of file before IEND at byte offset %zu.",
                file->size);
    return FALSE;
  }
  *chunk = (GpfPngChunk){.offset = *offset,
                         .data = header + GPF_PNG_CHUNK_HEADER_SIZE,
                         .size = gpf_png_read_uint32(header)};
  memcpy(chunk->type, header + sizeof(guint32), GPF_PNG_CHUNK_TYPE_SIZE);
  if (!is_chunk_header_valid(header)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Invalid chunk header at byte offset %zu: length %u, type 0x%08x.", *offset,
                chunk->size, gpf_png_read_uint32(header + sizeof(guint32)));
    return FALSE;
  }
  *offset += GPF_PNG_CHUNK_OVERHEAD + chunk->size;
  if (*offset <= file->size)
    return TRUE;
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Truncated input: unexpected end of file in chunk %s at byte offset %zu.",
              chunk->type, file->size);
  return FALSE;
}

gboolean gpf_png_reject_chunk(const GpfPngChunk *chunk, GError **error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *cause = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT, "Invalid %s chunk at byte offset %zu: %s.",
              chunk->type, chunk->offset, cause);
  return FALSE;
}

gboolean gpf_png_check_crc(const GpfPngChunk *chunk, GError **error) {
  guint32 stored = gpf_png_read_uint32(chunk->data + chunk->size);
  guint32 computed = libdeflate_crc32(0, chunk->data - GPF_PNG_CHUNK_TYPE_SIZE,
                                      chunk->size + GPF_PNG_CHUNK_TYPE_SIZE);
  return stored == computed ||
         gpf_png_reject_chunk(chunk, error, "CRC mismatch (stored %08x, computed %08x)", stored,
                              computed);
}
