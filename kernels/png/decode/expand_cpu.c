/* The functions here turn each field of a conversion into a constant, for the loop over a row. */
#include "png/decode/expand_cpu.h"

#include "png/decode/pixels.h"

typedef struct {
  const GpfPngHeader *header;
  const guint8 *source;
  guint width;
  guint8 *destination;
  guint step;
} Row;

[[gnu::always_inline]] static inline void convert_pixels(const GpfPngHeader *restrict header,
                                                         GpfPngConversion conversion, Row row) {
  gsize step_bytes = row.step * gpf_png_get_output_pixel_bytes(conversion.format);
  for (gsize x = 0; x < row.width; x++)
    gpf_png_store_pixel(conversion.format, gpf_png_load_pixel(header, conversion, row.source, x),
                        row.destination + x * step_bytes);
}

[[gnu::always_inline]] static inline void convert_to_8_bits(GpfPngColorType color_type, guint depth,
                                                            GpfPngOutputFormat format, Row row) {
  if (format == GPF_PNG_OUTPUT_GRAY8)
    convert_pixels(row.header, (GpfPngConversion){color_type, depth, GPF_PNG_OUTPUT_GRAY8}, row);
  else if (format == GPF_PNG_OUTPUT_RGB)
    convert_pixels(row.header, (GpfPngConversion){color_type, depth, GPF_PNG_OUTPUT_RGB}, row);
  else
    convert_pixels(row.header, (GpfPngConversion){color_type, depth, GPF_PNG_OUTPUT_RGBA}, row);
}

[[gnu::always_inline]] static inline void convert_to_16_bits(GpfPngColorType color_type,
                                                             GpfPngOutputFormat format, Row row) {
  if (format == GPF_PNG_OUTPUT_GRAY16_BE)
    convert_pixels(row.header, (GpfPngConversion){color_type, 16, GPF_PNG_OUTPUT_GRAY16_BE}, row);
  else if (format == GPF_PNG_OUTPUT_RGBA64_BE)
    convert_pixels(row.header, (GpfPngConversion){color_type, 16, GPF_PNG_OUTPUT_RGBA64_BE}, row);
  else
    convert_pixels(row.header, (GpfPngConversion){color_type, 16, GPF_PNG_OUTPUT_ARGB64}, row);
}

[[gnu::always_inline]] static inline void convert_color_type(GpfPngColorType color_type,
                                                             GpfPngOutputFormat format, Row row) {
  if (row.header->depth == 16)
    convert_to_16_bits(color_type, format, row);
  else if (row.header->depth == 8 || gpf_png_get_channel_count(color_type) > 1)
    convert_to_8_bits(color_type, 8, format, row);
  else
    convert_to_8_bits(color_type, row.header->depth % 8, format, row);
}

void gpf_png_expand_row(const GpfPngDecodeRequest *request, const guint8 *source, guint width,
                        guint8 *destination, guint step) {
  Row row = {&request->header, source, width, destination, step};
  switch (request->header.color_type) {
  case GPF_PNG_COLOR_GRAY:
    convert_color_type(GPF_PNG_COLOR_GRAY, request->format, row);
    break;
  case GPF_PNG_COLOR_RGB:
    convert_color_type(GPF_PNG_COLOR_RGB, request->format, row);
    break;
  case GPF_PNG_COLOR_PALETTE:
    convert_color_type(GPF_PNG_COLOR_PALETTE, request->format, row);
    break;
  case GPF_PNG_COLOR_GRAY_ALPHA:
    convert_color_type(GPF_PNG_COLOR_GRAY_ALPHA, request->format, row);
    break;
  case GPF_PNG_COLOR_RGBA:
    convert_color_type(GPF_PNG_COLOR_RGBA, request->format, row);
    break;
  }
}
