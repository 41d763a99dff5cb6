/* The geometry of an image's scanlines and of its output. */
#pragma once

#include "gpf/png_decode.h"

G_BEGIN_DECLS

#define GPF_PNG_MAX_PASSES 7

/* A reduced image of Adam7, or the whole image. Each scanline is a filter type and a row. */
typedef struct {
  guint32 width;
  guint32 height;
  guint32 row_bytes;
  guint8 first_x, first_y, step_x, step_y; /* of its pixels in the image */
  gsize offset;                            /* in the decompressed data */
} GpfPngPass;

typedef struct {
  GpfPngPass passes[GPF_PNG_MAX_PASSES]; /* without the empty ones */
  guint pass_count;
  guint pixel_bytes;    /* 1 if several pixels share a byte */
  gsize scanline_bytes; /* of all passes */
  gsize output_row_bytes;
  gsize output_stride;
  gsize output_size;
  bool needs_expansion; /* if not, the unfiltered rows are the output rows */
} GpfPngLayout;

GpfPngLayout gpf_png_get_layout(const GpfPngDecodeRequest *request);

G_END_DECLS
