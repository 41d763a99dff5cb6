#include "png/decode/file.h"

/* Deflate's shortest code for a match of 258 bytes has 2 bits. */
static constexpr gsize MAX_DEFLATE_RATIO = 1032;

/* IHDR and PLTE have been read with the header. */
static gboolean check_other_chunk(GpfPngFile *file, const GpfPngChunk *chunk,
                                  guint *palette_count) {
  if (!gpf_png_chunk_is_critical(chunk)) {
    gpf_png_check_crc(chunk, file->warning ? nullptr : &file->warning);
    return TRUE;
  }
  if (!gpf_png_check_crc(chunk, &file->error))
    return FALSE;
  if (gpf_png_chunk_has_type(chunk, "IHDR"))
    return chunk->offset == GPF_PNG_SIGNATURE_SIZE ||
           gpf_png_reject_chunk(chunk, &file->error, "duplicate header");
  if (gpf_png_chunk_has_type(chunk, "PLTE"))
    return ++*palette_count == 1 || gpf_png_reject_chunk(chunk, &file->error, "duplicate palette");
  return gpf_png_chunk_has_type(chunk, "IEND") ||
         gpf_png_reject_chunk(chunk, &file->error, "unknown critical chunk type");
}

static gboolean list_idat_chunks(GpfPngFile *file, const GpfBytes *bytes) {
  gsize offset = GPF_PNG_SIGNATURE_SIZE;
  guint palette_count = 0;
  GpfPngChunk chunk = {};
  while (!gpf_png_chunk_has_type(&chunk, "IEND")) {
    bool may_be_idat = file->idat_chunks->len == 0 || gpf_png_chunk_has_type(&chunk, "IDAT");
    if (!gpf_png_read_chunk(bytes, &offset, &chunk, &file->error))
      return FALSE;
    if (!gpf_png_chunk_has_type(&chunk, "IDAT")) {
      if (!check_other_chunk(file, &chunk, &palette_count))
        return FALSE;
    } else if (may_be_idat) {
      g_array_append_val(file->idat_chunks, chunk);
      file->zlib_size += chunk.size;
    } else {
      return gpf_png_reject_chunk(&chunk, &file->error, "the IDAT chunks are not consecutive");
    }
  }
  if (offset < bytes->size && !file->warning)
    g_set_error(&file->warning, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Ignored %zu bytes that follow the IEND chunk, at byte offset %zu.",
                bytes->size - offset, offset);
  return TRUE;
}

static gboolean check_image_size(GpfPngFile *file) {
  const GpfPngHeader *header = &file->request->header;
  if (file->layout.output_size > GPF_MAX_FRAME_BYTES)
    g_set_error(&file->error, GPF_ERROR, GPF_ERROR_LIMIT,
                "A frame of %u by %u pixels takes %zu bytes, which exceeds the limit of 2 GiB.",
                header->width, header->height, file->layout.output_size);
  else if (file->layout.scanline_bytes > file->zlib_size * MAX_DEFLATE_RATIO)
    g_set_error(&file->error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Invalid IHDR chunk at byte offset %u: %u by %u pixels require %zu bytes, but %zu "
                "bytes of image data decompress to at most %zu.",
                GPF_PNG_SIGNATURE_SIZE, header->width, header->height, file->layout.scanline_bytes,
                file->zlib_size, file->zlib_size * MAX_DEFLATE_RATIO);
  return !file->error;
}

gboolean gpf_png_file_init(GpfPngFile *file, const GpfBytes *bytes,
                           const GpfPngDecodeRequest *request) {
  *file = (GpfPngFile){request, gpf_png_get_layout(request),
                       .idat_chunks = g_array_new(FALSE, FALSE, sizeof(GpfPngChunk))};
  return list_idat_chunks(file, bytes) && check_image_size(file);
}

void gpf_png_file_clear(GpfPngFile *file) {
  g_array_unref(file->idat_chunks);
  g_clear_error(&file->error);
  g_clear_error(&file->warning);
}
