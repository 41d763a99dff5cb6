/* Replacement of markers on the CPU. */
#pragma once

#include <glib.h>

/* Converts 16-bit symbols to bytes. Markers refer to the last `history_size` bytes before
 * `window_end`. `destination` may overlap `symbols` if it does not start after them. */
void gpf_replace_markers(guint8 *destination, const guint16 *symbols, gsize symbol_count,
                         const guint8 *window_end, gsize history_size);
