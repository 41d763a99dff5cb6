/* Computes the palette index of each pixel of a maze image, one pixel row at a time.
 *
 * A cell's patch is its own square plus its north and west walls. Along each axis a patch has four
 * zones: the wall, the inset before the path line, the line, and the inset after it. */
#pragma once

#include "gpf/maze_image.h"
#include "maze/cells.h"

/* Masks of a patch, which has two bits for each of its 4 by 4 zones and a byte for each row. */
#define MAZE_PATCH_POST 0x00000001U
#define MAZE_PATCH_NORTH_WALL 0x00000054U
#define MAZE_PATCH_WEST_WALL 0x01010100U
#define MAZE_PATCH_SQUARE 0x54545400U
#define MAZE_PATCH_CENTRE 0x00100000U
#define MAZE_PATCH_WEST_ARM 0x00050000U
#define MAZE_PATCH_NORTH_ARM 0x00001010U
#define MAZE_PATCH_EAST_ARM 0x00400000U
#define MAZE_PATCH_SOUTH_ARM 0x10000000U

typedef struct {
  GpfMazes mazes;
  GpfMazeScale scale;
  guint width; /* of one image, in pixels */
  guint height;
  guint left; /* the maze's rectangle in the image, in pixels */
  guint top;
  guint maze_width;
  guint maze_height;
  gboolean has_marks; /* these three as in GpfMazeImage */
  gboolean is_masked;
  gboolean fills_cells;
} MazeCanvas;

/* `palette` holds the bytes of each colour's pixel, in little-endian order. */
typedef struct {
  guint32 palette[GPF_MAZE_COLOR_COUNT];
  guint pixel_bytes;
  gsize stride;
} MazeFrameFormat;

typedef struct {
  const guint8 *cells; /* nullptr above and below the maze */
  guint row;           /* of cells; one past the last for the bottom wall */
  guint row_zone;
  guint x;         /* pixels from the maze's left edge; wraps around in the left margin */
  guint column;    /* like `row` */
  guint phase;     /* pixel offset within the patch */
  guint patch_row; /* the palette indexes of the four zones */
  guint row_phase;
  guint mark; /* the endpoint bits to draw in the current cell */
  bool has_drawn_mark;
} MazeRowRasterizer;

GPF_HOST_DEVICE guint maze_get_line_inset(guint passage) {
  return passage / 4;
}

/* The diameter of the start's disc, or the side of a goal's square. */
GPF_HOST_DEVICE guint maze_get_mark_size(guint passage, bool is_start) {
  return passage - 2 * (passage / (is_start ? 10 : 6));
}

GPF_HOST_DEVICE guint maze_get_zone(GpfMazeScale scale, guint phase) {
  guint inset = maze_get_line_inset(scale.passage);
  return (phase >= scale.wall) + (phase >= scale.wall + inset) +
         (phase >= scale.wall + scale.passage - inset);
}

/* The zones of the path line in a path cell. Connected cells of a shortest path are consecutive. */
GPF_HOST_DEVICE guint32 maze_get_path_mask(const guint8 *cell, GpfMazeSize size, guint x, guint y) {
  guint8 passages = maze_get_passages(cell, size.width, maze_get_inner_sides(size, x, y));
  guint32 path_mask = MAZE_PATCH_CENTRE;
  if (passages & GPF_MAZE_WEST && cell[-1] & GPF_MAZE_PATH)
    path_mask |= MAZE_PATCH_WEST_ARM;
  if (passages & GPF_MAZE_NORTH && *(cell - size.width) & GPF_MAZE_PATH)
    path_mask |= MAZE_PATCH_NORTH_ARM;
  if (passages & GPF_MAZE_EAST && cell[1] & GPF_MAZE_PATH)
    path_mask |= MAZE_PATCH_EAST_ARM;
  if (passages & GPF_MAZE_SOUTH && cell[size.width] & GPF_MAZE_PATH)
    path_mask |= MAZE_PATCH_SOUTH_ARM;
  return path_mask;
}

GPF_HOST_DEVICE guint32 maze_get_patch(const guint8 *cells, GpfMazeSize size, guint x, guint y,
                                       bool is_masked) {
  guint32 index = y * size.width + x;
  guint8 cell = x < size.width && y < size.height ? cells[index] : 0;
  guint8 walls = maze_get_drawn_walls(cells, size, x, y, is_masked);
  guint32 wall_mask = maze_has_post(cells, size, x, y, is_masked) * MAZE_PATCH_POST |
                      !!(walls & GPF_MAZE_NORTH) * MAZE_PATCH_NORTH_WALL |
                      !!(walls & GPF_MAZE_WEST) * MAZE_PATCH_WEST_WALL |
                      (cell & GPF_MAZE_SOLID && !is_masked) * MAZE_PATCH_SQUARE;
  gboolean on_path = (cell & (GPF_MAZE_PATH | GPF_MAZE_SOLID)) == GPF_MAZE_PATH;
  guint32 path_mask = on_path ? maze_get_path_mask(cells + index, size, x, y) : 0;
  return wall_mask * GPF_MAZE_COLOR_WALL | path_mask * GPF_MAZE_COLOR_PATH;
}

GPF_HOST_DEVICE void maze_load_patch_row(MazeRowRasterizer *rasterizer, const MazeCanvas *canvas) {
  GpfMazeSize size = canvas->mazes.size;
  guint x = rasterizer->column;
  guint y = rasterizer->row;
  guint8 cell = x < size.width && y < size.height ? rasterizer->cells[y * size.width + x] : 0;
  if (canvas->fills_cells)
    rasterizer->patch_row = 0x55 * (cell & GPF_MAZE_SOLID  ? GPF_MAZE_COLOR_WALL
                                    : cell & GPF_MAZE_PATH ? GPF_MAZE_COLOR_PATH
                                                           : GPF_MAZE_COLOR_PASSAGE);
  else
    rasterizer->patch_row = maze_get_patch(rasterizer->cells, size, x, y, canvas->is_masked) >>
                            8 * rasterizer->row_zone;
  rasterizer->mark = canvas->has_marks ? cell & MAZE_ENDPOINT_BITS : 0;
  rasterizer->has_drawn_mark |= rasterizer->mark != 0;
}

/* Offsets from the centre of the cell are in half pixels. */
GPF_HOST_DEVICE bool maze_is_in_mark(const MazeRowRasterizer *rasterizer,
                                     const MazeCanvas *canvas) {
  bool is_start = rasterizer->mark & GPF_MAZE_START;
  gint64 size = maze_get_mark_size(canvas->scale.passage, is_start);
  gint64 centre = 2 * (gint64)canvas->scale.wall + canvas->scale.passage - 1;
  gint64 dx = 2 * (gint64)rasterizer->phase - centre;
  gint64 dy = 2 * (gint64)rasterizer->row_phase - centre;
  return canvas->fills_cells ||
         (is_start ? dx * dx + dy * dy : MAX(dx * dx, dy * dy)) < size * size;
}

/* A rasterizer at pixel `x` of `row`, which is indexed across all images of the batch. */
GPF_HOST_DEVICE MazeRowRasterizer maze_make_rasterizer(const MazeCanvas *canvas, guint32 row,
                                                       guint x) {
  guint pitch = canvas->scale.passage + canvas->scale.wall;
  guint y = row % canvas->height - canvas->top;
  MazeRowRasterizer rasterizer = {nullptr, 0, 0, x - canvas->left, 0, 0, 0, 0, 0, false};
  if (y >= canvas->maze_height)
    return rasterizer;
  rasterizer.cells = canvas->mazes.cells + row / canvas->height * maze_get_area(canvas->mazes.size);
  rasterizer.row = y / pitch;
  rasterizer.row_phase = y % pitch;
  rasterizer.row_zone = maze_get_zone(canvas->scale, rasterizer.row_phase);
  if (rasterizer.x < canvas->maze_width) {
    rasterizer.column = rasterizer.x / pitch;
    rasterizer.phase = rasterizer.x % pitch;
    if (rasterizer.phase > 0)
      maze_load_patch_row(&rasterizer, canvas);
  }
  return rasterizer;
}

/* Returns the current pixel's palette index and advances. Returns 0 beyond the image's edge. */
GPF_HOST_DEVICE guint maze_rasterize_pixel(MazeRowRasterizer *rasterizer,
                                           const MazeCanvas *canvas) {
  if (rasterizer->x++ >= canvas->maze_width || !rasterizer->cells)
    return GPF_MAZE_COLOR_PASSAGE;
  if (rasterizer->phase == 0)
    maze_load_patch_row(rasterizer, canvas);
  guint palette_index =
      rasterizer->patch_row >> 2 * maze_get_zone(canvas->scale, rasterizer->phase) & 3;
  if (G_UNLIKELY(rasterizer->mark) && maze_is_in_mark(rasterizer, canvas))
    palette_index = rasterizer->mark & GPF_MAZE_START ? GPF_MAZE_COLOR_START : GPF_MAZE_COLOR_GOAL;
  if (++rasterizer->phase == canvas->scale.passage + canvas->scale.wall) {
    rasterizer->phase = 0;
    rasterizer->column++;
  }
  return palette_index;
}

/* The next 32 bits of a PNG row, in memory byte order. */
GPF_HOST_DEVICE guint32 maze_rasterize_word(MazeRowRasterizer *rasterizer, const MazeCanvas *canvas,
                                            guint depth) {
  guint32 bits = 0;
  for (guint bit_count = 0; bit_count < 32; bit_count += depth)
    bits = bits << depth | maze_rasterize_pixel(rasterizer, canvas);
  return GUINT32_SWAP_LE_BE_CONSTANT(bits);
}

/* Writes pixels [x, end) of a frame row, and the row padding if `end` is the image width. */
GPF_HOST_DEVICE void maze_rasterize_span(MazeRowRasterizer *rasterizer, const MazeCanvas *canvas,
                                         const MazeFrameFormat *format, guint x, guint end,
                                         guint8 *row) {
  guint8 *output = row + (gsize)x * format->pixel_bytes;
  for (; x < end; x++) {
    guint palette_index = maze_rasterize_pixel(rasterizer, canvas);
    guint32 bytes = palette_index == GPF_MAZE_COLOR_PASSAGE
                        ? format->palette[GPF_MAZE_COLOR_PASSAGE]
                    : palette_index == GPF_MAZE_COLOR_WALL  ? format->palette[GPF_MAZE_COLOR_WALL]
                    : palette_index == GPF_MAZE_COLOR_PATH  ? format->palette[GPF_MAZE_COLOR_PATH]
                    : palette_index == GPF_MAZE_COLOR_START ? format->palette[GPF_MAZE_COLOR_START]
                                                            : format->palette[GPF_MAZE_COLOR_GOAL];
    for (guint i = 0; i < format->pixel_bytes; i++, bytes >>= 8)
      *output++ = bytes;
  }
  while (end == canvas->width && output < row + format->stride)
    *output++ = 0;
}
