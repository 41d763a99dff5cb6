/* Filters and compresses one band of rows on the CPU. */
#pragma once

#include "png/band_plan.h"

typedef struct {
  GpfPngImage image;           /* the rows of one image that are in the strip */
  const GpfPngBandPlan *plans; /* of each band of `image` */
  guint32 index;
  guint level;
  bool is_final; /* the band ends its deflate stream */
} GpfPngBandInput;

typedef struct {
  const guint8 *data; /* deflate blocks that end at a byte boundary, in the scratch memory */
  gsize size;
  guint32 scanline_bytes;
  guint32 adler; /* of the scanlines alone */
} GpfPngBandOutput;

/* Returns the rows of one band. */
GpfPngImage gpf_png_slice_band(const GpfPngImage *image, guint32 index);

/* The scratch memory for any band of `image`. */
gsize gpf_png_get_band_scratch_size(const GpfPngImage *image);

/* `scratch` is aligned to GPF_ALIGNMENT. */
GpfPngBandOutput gpf_png_deflate_band(const GpfPngBandInput *input, guint8 *scratch);
