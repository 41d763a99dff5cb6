#pragma once

#include "maze/overlay.h"

/* The maze of `overlay` as an SVG file in host memory, with the geometry of the raster images. */
GpfBytes *maze_write_svg(GpfContext *context, const MazeOverlay *overlay, const GpfMazeImage *image,
                         double hidden_fraction, GError **error);
