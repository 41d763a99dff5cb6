/* The chunks before the image data. An ancillary chunk that is misplaced or has an invalid length
 * is ignored, as libpng ignores it. */
#include "gpf/png.h"
#include "png/decode/chunks.h"

static constexpr guint32 IHDR_SIZE = 13;
static constexpr guint32 PHYS_SIZE = 9;
static constexpr guint32 CICP_SIZE = 4;
static constexpr guint32 MAX_PALETTE_SIZE = 256;

static bool is_depth_valid(GpfPngColorType color_type, guint depth) {
  bool is_packed = depth == 1 || depth == 2 || depth == 4;
  switch (color_type) {
  case GPF_PNG_COLOR_GRAY:
    return is_packed || depth == 8 || depth == 16;
  case GPF_PNG_COLOR_PALETTE:
    return is_packed || depth == 8;
  case GPF_PNG_COLOR_RGB:
  case GPF_PNG_COLOR_GRAY_ALPHA:
  case GPF_PNG_COLOR_RGBA:
    return depth == 8 || depth == 16;
  }
  return false;
}

static gboolean read_ihdr(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error) {
  if (!gpf_png_chunk_has_type(chunk, "IHDR"))
    return gpf_png_reject_chunk(chunk, error, "the first chunk must be IHDR");
  if (chunk->size != IHDR_SIZE)
    return gpf_png_reject_chunk(chunk, error, "length %u; expected %u", chunk->size, IHDR_SIZE);
  if (!gpf_png_check_crc(chunk, error))
    return FALSE;

  const guint8 *data = chunk->data;
  *header = (GpfPngHeader){.width = gpf_png_read_uint32(data),
                           .height = gpf_png_read_uint32(data + 4),
                           .depth = data[8],
                           .color_type = data[9],
                           .is_interlaced = data[12] == 1};
  for (guint i = 0; i < MAX_PALETTE_SIZE; i++)
    header->palette[i][3] = G_MAXUINT8;
  if (!is_depth_valid(header->color_type, header->depth))
    return gpf_png_reject_chunk(chunk, error, "color type %u with bit depth %u", data[9], data[8]);
  if (data[10] != 0 || data[11] != 0 || data[12] > 1)
    return gpf_png_reject_chunk(chunk, error,
                                "compression method %u, filter method %u, interlace method %u",
                                data[10], data[11], data[12]);
  return gpf_png_check_size(header->width, header->height, error);
}

/* With another color type, the palette is only a suggestion for quantizing. */
static gboolean read_plte(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error) {
  bool is_required = header->color_type == GPF_PNG_COLOR_PALETTE;
  bool is_valid = chunk->size % 3 == 0 && chunk->size <= 3 * MAX_PALETTE_SIZE;
  if (chunk->size == 0 || (is_required && !is_valid))
    return gpf_png_reject_chunk(chunk, error, "length %u; expected 1 to %u entries of 3 bytes",
                                chunk->size, MAX_PALETTE_SIZE);
  if (!is_required)
    return !header->has_transparency || gpf_png_reject_chunk(chunk, error, "it must precede tRNS");
  header->palette_size = MIN(chunk->size / 3, 1U << header->depth);
  for (guint i = 0; i < header->palette_size; i++)
    memcpy(header->palette[i], chunk->data + 3 * i, 3);
  return TRUE;
}

static gboolean read_trns(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error) {
  if (header->has_transparency)
    return TRUE;
  bool is_gray = header->color_type == GPF_PNG_COLOR_GRAY;
  if (is_gray || header->color_type == GPF_PNG_COLOR_RGB) {
    header->has_transparency = chunk->size == (is_gray ? 2 : 6);
    for (guint i = 0; header->has_transparency && i < 3; i++) {
      const guint8 *sample = chunk->data + (is_gray ? 0 : 2 * i);
      header->transparent_color[i] = (sample[0] << 8 | sample[1]) & ((1 << header->depth) - 1);
    }
  } else if (chunk->size > 0 && chunk->size <= header->palette_size) {
    header->has_transparency = true;
    for (guint i = 0; i < chunk->size; i++)
      header->palette[i][3] = chunk->data[i];
  }
  return TRUE;
}

static gboolean read_phys(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error) {
  if (chunk->size != PHYS_SIZE || header->pixels_per_unit[0] != 0)
    return TRUE;
  guint32 horizontal = gpf_png_read_uint32(chunk->data);
  guint32 vertical = gpf_png_read_uint32(chunk->data + 4);
  if (MIN(horizontal, vertical) > 0 && MAX(horizontal, vertical) <= G_MAXINT32) {
    header->pixels_per_unit[0] = horizontal;
    header->pixels_per_unit[1] = vertical;
  }
  return TRUE;
}

/* The matrix coefficients must be 0, for RGB. */
static gboolean read_cicp(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error) {
  if (chunk->size != CICP_SIZE || header->has_cicp || chunk->data[2] != 0 || chunk->data[3] > 1)
    return TRUE;
  header->has_cicp = true;
  header->color_primaries = chunk->data[0];
  header->transfer_function = chunk->data[1];
  header->is_full_range = chunk->data[3];
  return TRUE;
}

static gboolean read_metadata_chunk(const GpfPngChunk *chunk, GpfPngHeader *header,
                                    GError **error) {
  static const struct {
    const char *type;
    gboolean (*read)(const GpfPngChunk *chunk, GpfPngHeader *header, GError **error);
  } readers[] = {
      {"PLTE", read_plte}, {"tRNS", read_trns}, {"pHYs", read_phys}, {"cICP", read_cicp}};
  for (gsize i = 0; i < G_N_ELEMENTS(readers); i++)
    if (gpf_png_chunk_has_type(chunk, readers[i].type))
      return gpf_png_check_crc(chunk, error) && readers[i].read(chunk, header, error);
  return !gpf_png_chunk_has_type(chunk, "IEND") ||
         gpf_png_reject_chunk(chunk, error, "no IDAT chunk precedes it");
}

static gboolean check_signature(const GpfBytes *file, GError **error) {
  for (gsize i = 0; i < MIN(file->size, GPF_PNG_SIGNATURE_SIZE); i++) {
    guint8 expected = GPF_PNG_SIGNATURE[i];
    if (file->data[i] != expected) {
      g_set_error(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
                  "Invalid PNG signature: 0x%02x at byte offset %zu; expected 0x%02x.",
                  file->data[i], i, expected);
      return FALSE;
    }
  }
  if (file->size >= GPF_PNG_SIGNATURE_SIZE)
    return TRUE;
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Truncated input: unexpected end of file in the signature at byte offset %zu.",
              file->size);
  return FALSE;
}

gboolean gpf_png_read_header(const GpfBytes *file, GpfPngHeader *header, GError **error) {
  g_return_val_if_fail(file && file->memory_type != GPF_MEMORY_DEVICE && header, FALSE);
  gsize offset = GPF_PNG_SIGNATURE_SIZE;
  GpfPngChunk chunk;
  if (!check_signature(file, error) || !gpf_png_read_chunk(file, &offset, &chunk, error) ||
      !read_ihdr(&chunk, header, error))
    return FALSE;
  while (gpf_png_read_chunk(file, &offset, &chunk, error)) {
    if (gpf_png_chunk_has_type(&chunk, "IDAT"))
      return header->color_type != GPF_PNG_COLOR_PALETTE || header->palette_size > 0 ||
             gpf_png_reject_chunk(&chunk, error, "no PLTE chunk precedes it");
    if (!read_metadata_chunk(&chunk, header, error))
      return FALSE;
  }
  return FALSE;
}
