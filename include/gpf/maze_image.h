/* Maze rendering. Both back ends produce the same pixels. On a CPU executor, drawing polls
 * gpf_context_is_cancelled(). */
#pragma once

#include "gpf/maze.h"
#include "gpf/png.h"

G_BEGIN_DECLS

/* Indexes into `GpfMazeImage.colors`. */
typedef enum {
  GPF_MAZE_COLOR_PASSAGE,
  GPF_MAZE_COLOR_WALL,
  GPF_MAZE_COLOR_PATH,
  GPF_MAZE_COLOR_START,
  GPF_MAZE_COLOR_GOAL,
  GPF_MAZE_COLOR_COUNT
} GpfMazePaletteIndex;

typedef struct {
  gboolean grid;      /* cells are open or solid squares, with no walls between them */
  guint passage_size; /* pixels; 0 is automatic */
  guint wall_size;    /* pixels; 0 is automatic */
  guint margin;       /* pixels on each side */
} GpfMazeStyle;

/* The width in pixels of a cell and of a wall. `wall` is 0 in a grid. */
typedef struct {
  guint passage;
  guint wall;
} GpfMazeScale;

/* An image that is at least as large as the maze, which is centred. The margin has the passage
 * colour. */
typedef struct {
  GpfMazeScale scale;
  guint width;
  guint height;
  guint32 colors[GPF_MAZE_COLOR_COUNT]; /* 0xRRGGBB */
  gboolean has_marks;                   /* a disc on the start, and a square on each goal */
  gboolean is_masked;                   /* as in GpfMazeLayout */
  gboolean fills_cells; /* in a grid: the path and the marks cover their whole cells */
} GpfMazeImage;

/**
 * gpf_maze_get_luma:
 * @red: 0 to 255
 * @green: 0 to 255
 * @blue: 0 to 255
 *
 * Thread-safe.
 *
 * Returns: the luma, with the BT.601 coefficients rounded to multiples of 1/256
 */
static inline guint8 gpf_maze_get_luma(guint red, guint green, guint blue) {
  return (77 * red + 150 * green + 29 * blue + 128) / 256;
}

/**
 * gpf_maze_get_natural_scale:
 * @size: a size that passes gpf_maze_check_size()
 * @style: the requested sizes
 *
 * Thread-safe.
 *
 * Returns: the scale of @style, with its automatic sizes chosen for display on a screen
 */
GpfMazeScale gpf_maze_get_natural_scale(GpfMazeSize size, GpfMazeStyle style);

/**
 * gpf_maze_fit_scale:
 * @size: a size that passes gpf_maze_check_size()
 * @style: the requested sizes
 * @width: the maximum width in pixels
 * @height: the maximum height in pixels
 * @scale: (out): the largest scale in @style that fits, with its margin
 * @error: return location for an error
 *
 * Thread-safe.
 *
 * Returns: %FALSE if no scale fits
 */
gboolean gpf_maze_fit_scale(GpfMazeSize size, GpfMazeStyle style, guint width, guint height,
                            GpfMazeScale *scale, GError **error);

/**
 * gpf_maze_get_extent:
 * @scale: a scale
 * @cell_count: the number of cells in a row or column
 *
 * Thread-safe.
 *
 * Returns: the length in pixels of the row or column, including both outer walls
 */
guint64 gpf_maze_get_extent(GpfMazeScale scale, guint cell_count);

/**
 * gpf_maze_draw_png:
 * @executor: an executor that no other thread is using
 * @mazes: the mazes to draw
 * @image: the scale, size and colours; the maze must fit in it
 * @end_offsets: (out caller-allocates) (array): the end offset of each file, in host memory
 * @error: return location for an error
 *
 * Encodes one PNG file per maze.
 *
 * Returns: (transfer full): the concatenated files, or %NULL on error
 */
GpfBytes *gpf_maze_draw_png(GpfExecutor *executor, const GpfMazes *mazes, const GpfMazeImage *image,
                            gsize *end_offsets, GError **error);

/**
 * gpf_maze_draw_frames:
 * @executor: an executor that no other thread is using
 * @mazes: the mazes to draw
 * @image: the scale, size and colours; the maze must fit in it
 * @format: RGB, RGBA, BGRX or GRAY8
 * @error: return location for an error
 *
 * Draws one raw frame per maze. Rows are zero-padded to a multiple of 4 bytes.
 *
 * Returns: (transfer full): the concatenated frames in the executor's memory, or %NULL on error
 */
GpfBytes *gpf_maze_draw_frames(GpfExecutor *executor, const GpfMazes *mazes,
                               const GpfMazeImage *image, GpfPixelFormat format, GError **error);

/**
 * gpf_maze_get_frame_size:
 * @image: the image size
 * @format: RGB, RGBA, BGRX or GRAY8
 *
 * Thread-safe.
 *
 * Returns: the size in bytes of one frame from gpf_maze_draw_frames()
 */
guint64 gpf_maze_get_frame_size(const GpfMazeImage *image, GpfPixelFormat format);

G_END_DECLS
