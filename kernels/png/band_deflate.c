#include "png/band_deflate.h"

#include <libdeflate.h>

#include "deflate/encoder.h"
#include "gpf/png.h"
#include "png/graphics_deflate.h"
#include "png/photo_deflate.h"

/* Rows that the photo compressor shrinks by more than this have long matches, which it lacks. */
static constexpr gsize MAX_PHOTO_RATIO = 16;

/* The offsets of the parts of the scratch memory, which starts with the compressors' tables. */
typedef struct {
  gsize scanlines;  /* preceded by `history_rows` more */
  gsize outputs[2]; /* of the first compressor, and of one that is compared with it */
  gsize size;
  guint32 history_rows;
} ScratchLayout;

GpfPngImage gpf_png_slice_band(const GpfPngImage *image, guint32 index) {
  guint32 band_height = gpf_png_get_band_height(image->row_bytes);
  GpfPngImage band = *image;
  band.data += (gsize)index * band_height * image->stride;
  band.row_count = MIN(band_height, image->row_count - index * band_height);
  return band;
}

static gsize count_chunks(gsize size) {
  return (size - 1) / GPF_DEFLATE_MAX_CHUNK_BYTES + 1;
}

static ScratchLayout get_scratch_layout(const GpfPngImage *image) {
  gsize stride = image->row_bytes + 1, size = gpf_png_slice_band(image, 0).row_count * stride;
  guint chunk_size = MIN(size, GPF_DEFLATE_MAX_CHUNK_BYTES);
  ScratchLayout layout = {.history_rows = gpf_png_count_bands(image) > 1
                                              ? (GPF_DEFLATE_WINDOW_BYTES - 1) / stride + 1
                                              : 0};
  layout.scanlines =
      MAX(gpf_deflate_get_scratch_size(chunk_size), gpf_graphics_deflate_get_scratch_size()) +
      layout.history_rows * stride;
  gsize output_size = MAX(MAX(gpf_photo_deflate_get_max_output_size(size),
                              gpf_graphics_deflate_get_max_output_size(size)),
                          count_chunks(size) * gpf_deflate_get_max_output_size(chunk_size));
  layout.outputs[0] = layout.scanlines + size + GPF_TAIL_PADDING;
  layout.outputs[1] = layout.outputs[0] + output_size;
  layout.size = layout.outputs[1] + output_size;
  return layout;
}

gsize gpf_png_get_band_scratch_size(const GpfPngImage *image) {
  return get_scratch_layout(image).size;
}

static void write_scanlines(const GpfPngImage *image, guint band_filter, guint32 first_row,
                            guint32 row_count, guint8 *destination) {
  for (guint32 y = first_row; y < first_row + row_count; y++, destination += image->row_bytes + 1) {
    *destination = gpf_png_get_row_filter(band_filter, y);
    gpf_png_filter_bytes(image, *destination, 0, y, image->row_bytes, destination + 1);
  }
}

/* A band's scanlines, and the memory to compress them in. */
typedef struct {
  const GpfPngBandInput *input;
  guint8 *scratch;
  guint8 *scanlines;
  gsize size;
  guint32 first_row, row_count, history_rows;
} Band;

/* Filters the end of the previous band again, so that matches can refer to it. Returns its size. */
static gsize write_history(const Band *band) {
  const GpfPngBandInput *input = band->input;
  if (input->index == 0)
    return 0;
  gsize size = (gsize)band->history_rows * (input->image.row_bytes + 1);
  write_scanlines(&input->image, input->plans[input->index - 1].filter,
                  band->first_row - band->history_rows, band->history_rows, band->scanlines - size);
  return MIN(size, GPF_DEFLATE_WINDOW_BYTES);
}

static gsize deflate_general(const Band *band, guint level, guint8 *output) {
  gsize history_size = level > 0 ? write_history(band) : 0, output_size = 0;
  gsize chunk_size = (band->size - 1) / count_chunks(band->size) + 1;
  for (gsize offset = 0; offset < band->size; offset += chunk_size) {
    GpfDeflateChunk chunk = {.data = band->scanlines + offset,
                             .size = MIN(chunk_size, band->size - offset),
                             .history_size = MIN(history_size + offset, GPF_DEFLATE_WINDOW_BYTES),
                             .is_final =
                                 band->input->is_final && offset + chunk_size >= band->size};
    output_size += gpf_deflate_encode_chunk(&chunk, level, band->scratch, output + output_size);
  }
  return output_size;
}

static gsize deflate_scanlines(const Band *band, GpfPngCompressor compressor, guint level,
                               guint8 *output) {
  const GpfPngImage *image = &band->input->image;
  if (level == 0 || compressor == GPF_COMPRESSOR_GENERAL)
    return deflate_general(band, level, output);
  if (compressor == GPF_COMPRESSOR_GRAPHICS) {
    GpfGraphicsInput input = {band->scanlines,      band->size,         write_history(band),
                              image->row_bytes + 1, image->pixel_bytes, band->input->is_final};
    return gpf_graphics_deflate(&input, level, band->scratch, output);
  }
  guint8 *end = output;
  gpf_photo_deflate(
      &(GpfScanlines){band->scanlines, image->row_bytes, band->row_count, image->pixel_bytes},
      band->input->is_final, &end);
  return end - output;
}

static void keep_smaller(const Band *band, GpfPngCompressor compressor, guint level,
                         guint8 *destination, GpfPngBandOutput *output) {
  gsize size = deflate_scanlines(band, compressor, level, destination);
  if (size < output->size) {
    output->data = destination;
    output->size = size;
  }
}

GpfPngBandOutput gpf_png_deflate_band(const GpfPngBandInput *input, guint8 *scratch) {
  const GpfPngImage *image = &input->image;
  const GpfPngBandPlan plan = input->plans[input->index];
  const ScratchLayout layout = get_scratch_layout(image);
  const guint32 row_count = gpf_png_slice_band(image, input->index).row_count;
  const Band band = {input,
                     scratch,
                     scratch + layout.scanlines,
                     (gsize)row_count * (image->row_bytes + 1),
                     input->index * gpf_png_get_band_height(image->row_bytes),
                     row_count,
                     layout.history_rows};
  write_scanlines(image, plan.filter, band.first_row, row_count, band.scanlines);
  GpfPngBandOutput output = {nullptr, G_MAXSIZE, band.size,
                             libdeflate_adler32(1, band.scanlines, band.size)};
  keep_smaller(&band, plan.compressor, input->level, scratch + layout.outputs[0], &output);

  guint8 *alternative = scratch + layout.outputs[1];
  const bool is_photo = plan.compressor == GPF_COMPRESSOR_PHOTO;
  if (input->level > GPF_PNG_DEFAULT_LEVEL && plan.compressor != GPF_COMPRESSOR_GENERAL)
    keep_smaller(&band, GPF_COMPRESSOR_GENERAL, input->level, alternative, &output);
  else if (is_photo && output.size >= band.size)
    keep_smaller(&band, GPF_COMPRESSOR_GENERAL, 0, alternative, &output);
  else if (is_photo && output.size < band.size / MAX_PHOTO_RATIO)
    keep_smaller(&band, GPF_COMPRESSOR_GRAPHICS, input->level, alternative, &output);
  return output;
}
