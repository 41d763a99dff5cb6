#pragma once

#include "gpf/png_decode.h"

/* Converts `width` pixels of an unfiltered row to the output format, and writes them `step` pixels
 * apart. */
void gpf_png_expand_row(const GpfPngDecodeRequest *request, const guint8 *source, guint width,
                        guint8 *destination, guint step);
