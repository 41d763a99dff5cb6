#include "png/decode/layout.h"

#include "png/decode/pixels.h"

static constexpr gsize ROW_ALIGNMENT = 4;

static const GpfPngPass adam7_passes[GPF_PNG_MAX_PASSES] = {
    {.first_x = 0, 0, 8, 8}, {.first_x = 4, 0, 8, 8}, {.first_x = 0, 4, 4, 8},
    {.first_x = 2, 0, 4, 4}, {.first_x = 0, 2, 2, 4}, {.first_x = 1, 0, 2, 2},
    {.first_x = 0, 1, 1, 2},
};
static const GpfPngPass only_pass = {.step_x = 1, .step_y = 1};

gboolean gpf_png_can_decode_to(const GpfPngHeader *header, GpfPngOutputFormat format) {
  g_return_val_if_fail(header && format < GPF_PNG_OUTPUT_FORMAT_COUNT, FALSE);
  if ((header->depth == 16) != (format >= GPF_PNG_OUTPUT_GRAY16_BE))
    return FALSE;
  if (format == GPF_PNG_OUTPUT_GRAY8 || format == GPF_PNG_OUTPUT_GRAY16_BE)
    return header->color_type == GPF_PNG_COLOR_GRAY;
  bool has_alpha = header->color_type == GPF_PNG_COLOR_PALETTE
                       ? header->has_transparency
                       : gpf_png_get_channel_count(header->color_type) % 2 == 0;
  return !has_alpha || format != GPF_PNG_OUTPUT_RGB;
}

GpfPngOutputFormat gpf_png_get_default_format(const GpfPngHeader *header) {
  g_return_val_if_fail(header, GPF_PNG_OUTPUT_RGBA);
  if (header->has_transparency)
    return header->depth == 16 ? GPF_PNG_OUTPUT_RGBA64_BE : GPF_PNG_OUTPUT_RGBA;
  GpfPngOutputFormat format = 0;
  while (!gpf_png_can_decode_to(header, format))
    format++;
  return format;
}

static gsize get_output_row_bytes(const GpfPngDecodeRequest *request) {
  return (gsize)request->header.width * gpf_png_get_output_pixel_bytes(request->format);
}

gsize gpf_png_get_output_stride(const GpfPngDecodeRequest *request) {
  g_return_val_if_fail(request, 0);
  return (get_output_row_bytes(request) + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT;
}

GpfPngLayout gpf_png_get_layout(const GpfPngDecodeRequest *request) {
  const GpfPngHeader *header = &request->header;
  guint pixel_bits = header->depth * gpf_png_get_channel_count(header->color_type);
  GpfPngLayout layout = {
      .pixel_bytes = MAX(pixel_bits / 8, 1),
      .output_row_bytes = get_output_row_bytes(request),
      .output_stride = gpf_png_get_output_stride(request),
      .output_size = gpf_png_get_output_stride(request) * header->height,
      .needs_expansion = header->is_interlaced || header->color_type == GPF_PNG_COLOR_PALETTE ||
                         request->format == GPF_PNG_OUTPUT_ARGB64 ||
                         pixel_bits != 8 * gpf_png_get_output_pixel_bytes(request->format),
  };
  for (guint i = 0; i < (header->is_interlaced ? GPF_PNG_MAX_PASSES : 1); i++) {
    GpfPngPass pass = header->is_interlaced ? adam7_passes[i] : only_pass;
    pass.width = (header->width + pass.step_x - 1 - pass.first_x) / pass.step_x;
    pass.height = (header->height + pass.step_y - 1 - pass.first_y) / pass.step_y;
    if (pass.width == 0 || pass.height == 0)
      continue;
    pass.row_bytes = ((gsize)pass.width * pixel_bits + 7) / 8;
    pass.offset = layout.scanline_bytes;
    layout.scanline_bytes += (gsize)pass.height * (1 + pass.row_bytes);
    layout.passes[layout.pass_count++] = pass;
  }
  return layout;
}
