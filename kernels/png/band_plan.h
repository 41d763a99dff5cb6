/* Selects a band's filter and compressor on the CPU. */
#pragma once

#include "png/filter_selection.h"

typedef enum {
  GPF_COMPRESSOR_GRAPHICS, /* graphics_deflate.h */
  GPF_COMPRESSOR_PHOTO,    /* photo_deflate.h */
  GPF_COMPRESSOR_GENERAL,  /* deflate/encoder.h */
} GpfPngCompressor;

typedef struct {
  GpfPngFilter filter;
  GpfPngCompressor compressor;
} GpfPngBandPlan;

/* The quick part of gpf_png_plan_band(): the compressor, and the filter of a photo. */
GpfPngBandPlan gpf_png_classify_band(const GpfPngImage *band);

/* `band` has the rows of one band. Reads no other row, since another thread may be writing it. */
GpfPngBandPlan gpf_png_plan_band(const GpfPngImage *band);

/* Filters predict intensities, so they do not help palette indexes. */
GpfPngBandPlan gpf_png_plan_palette_band(const GpfPngImage *band);

/* Takes the plans of one image. If few of its bands are photos, those get the general compressor:
 * they hardly affect the time, but can be most of the size. */
void gpf_png_reconcile_plans(GpfPngBandPlan *plans, gsize band_count);
