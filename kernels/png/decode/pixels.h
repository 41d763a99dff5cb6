/* Conversion from PNG's pixel formats to the output formats, for both back ends. */
#pragma once

#include "gpf/host_device.h"
#include "gpf/png_decode.h"

G_BEGIN_DECLS

/* A conversion. The CPU passes constants, so that each combination compiles to its own loop. */
typedef struct {
  GpfPngColorType color_type;
  guint depth;
  GpfPngOutputFormat format;
} GpfPngConversion;

GPF_HOST_DEVICE guint gpf_png_get_channel_count(GpfPngColorType color_type) {
  return color_type == GPF_PNG_COLOR_RGBA         ? 4
         : color_type == GPF_PNG_COLOR_RGB        ? 3
         : color_type == GPF_PNG_COLOR_GRAY_ALPHA ? 2
                                                  : 1;
}

GPF_HOST_DEVICE guint gpf_png_get_output_pixel_bytes(GpfPngOutputFormat format) {
  return format == GPF_PNG_OUTPUT_GRAY8       ? 1
         : format == GPF_PNG_OUTPUT_GRAY16_BE ? 2
         : format == GPF_PNG_OUTPUT_RGB       ? 3
         : format == GPF_PNG_OUTPUT_RGBA      ? 4
                                              : 8;
}

GPF_HOST_DEVICE guint gpf_png_load_sample(const guint8 *row, gsize index, guint depth) {
  if (depth == 16)
    return row[2 * index] << 8 | row[2 * index + 1];
  if (depth == 8)
    return row[index];
  return row[index * depth / 8] >> (8 - depth - index * depth % 8) & ((1 << depth) - 1);
}

typedef struct {
  guint red, green, blue, alpha;
} GpfPngColor;

/* Pixel `x` of an unfiltered row. Samples of fewer than 8 bits are scaled to 8. */
GPF_HOST_DEVICE GpfPngColor gpf_png_load_pixel(const GpfPngHeader *header,
                                               GpfPngConversion conversion, const guint8 *row,
                                               gsize x) {
  const guint depth = conversion.depth;
  const guint channel_count = gpf_png_get_channel_count(conversion.color_type);
  const gsize index = x * channel_count;
  const guint first = gpf_png_load_sample(row, index, depth);
  if (conversion.color_type == GPF_PNG_COLOR_PALETTE) {
    const guint8 *entry = header->palette[first];
    GpfPngColor color = {entry[0], entry[1], entry[2], entry[3]};
    return color;
  }

  GpfPngColor color = {first, first, first, depth == 16 ? 0xffffU : 0xffU};
  if (channel_count >= 3) {
    color.green = gpf_png_load_sample(row, index + 1, depth);
    color.blue = gpf_png_load_sample(row, index + 2, depth);
  }
  const guint16 *key = header->transparent_color;
  if (channel_count % 2 == 0)
    color.alpha = gpf_png_load_sample(row, index + channel_count - 1, depth);
  else if (header->has_transparency && color.red == key[0] && color.green == key[1] &&
           color.blue == key[2])
    color.alpha = 0;
  if (depth < 8)
    color.red = color.green = color.blue = first * (0xff / ((1 << depth) - 1));
  return color;
}

/* `destination` is aligned to 2 bytes for a 16-bit format. */
GPF_HOST_DEVICE void gpf_png_store_pixel(GpfPngOutputFormat format, GpfPngColor color,
                                         guint8 *destination) {
  const guint rgba[] = {color.red, color.green, color.blue, color.alpha};
  const guint pixel_bytes = gpf_png_get_output_pixel_bytes(format);
  for (guint i = 0; i < 4; i++) {
    if (format == GPF_PNG_OUTPUT_ARGB64) {
      ((guint16 *)destination)[(i + 1) % 4] = rgba[i];
    } else if (format == GPF_PNG_OUTPUT_GRAY16_BE || format == GPF_PNG_OUTPUT_RGBA64_BE) {
      if (2 * i < pixel_bytes)
        ((guint16 *)destination)[i] = GUINT16_TO_BE(rgba[i]);
    } else if (i < pixel_bytes) {
      destination[i] = rgba[i];
    }
  }
}

G_END_DECLS
