#pragma once

#include "png/filters.h"

/* Reverses `filter` on one row. `above` is the preceding unfiltered row, or zeros. Up to 8 bytes
 * past the end of each row are read, and written in `destination`, which must not overlap `source`
 * even with those. */
void gpf_png_unfilter_row(GpfPngFilter filter, const guint8 *source, const guint8 *above,
                          guint8 *destination, gsize row_bytes, guint pixel_bytes);
