/* Maze file parsing and writing. These functions run on the CPU. */
#pragma once

#include "gpf/maze.h"

G_BEGIN_DECLS

typedef struct {
  GpfBytes *cells;
  GpfMazeSize size;
  gboolean grid; /* these three as in GpfMazeLayout */
  gboolean is_masked;
  guint passage_width;
  /* If the start or the goal could not be determined: the openings and marks that were found. */
  char *endpoint_findings;
} GpfMazeFile;

typedef enum {
  GPF_MAZE_POLARITY_AUTO,
  GPF_MAZE_POLARITY_NORMAL,   /* dark pixels and the digit 1 are walls */
  GPF_MAZE_POLARITY_INVERTED, /* light pixels and the digit 0 are */
} GpfMazePolarity;

/* Zero gives the defaults. All but `polarity` apply only to images. */
typedef struct {
  GpfMazePolarity polarity;
  gboolean detect_cells; /* recover the lattice of a rectangular maze */
  gboolean keeps_margin; /* look for no outline: the image is a map */
} GpfMazeParseOptions;

/**
 * gpf_maze_file_clear:
 * @file: a parsed or zero-initialized file that no other thread is using
 *
 * Releases the contents of @file.
 */
void gpf_maze_file_clear(GpfMazeFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GpfMazeFile, gpf_maze_file_clear)

/**
 * gpf_maze_parse:
 * @data: (array length=size): the contents of a file
 * @size: the size of @data in bytes
 * @options: the options
 * @file: (out caller-allocates): zero-initialized; release it with gpf_maze_file_clear(), also
 *   after an error
 * @error: return location for an error
 *
 * Parses micromouse text, wall art, a box drawing, .maz, .num, a grid of `#` or of 0 and 1, or a
 * MovingAI map. The format is detected from the content. Thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_maze_parse(const guint8 *data, gsize size, const GpfMazeParseOptions *options,
                        GpfMazeFile *file, GError **error);

/* The capacity of the buffer of a GpfMazeReadRow, which suffices to unpack 16-bit pixels in it. */
#define GPF_MAZE_ROW_BYTES(width) (8 * ((gsize)(width) + 8))

/**
 * GpfMazeReadRow:
 * @data: the user data
 * @y: the row index
 * @argb: (out caller-allocates) (array): GPF_MAZE_ROW_BYTES() bytes
 *
 * Writes the alpha, red, green and blue byte of each pixel of row @y. Called on several threads.
 */
typedef void (*GpfMazeReadRow)(gpointer data, guint y, guint8 *argb);

/**
 * gpf_maze_parse_image:
 * @context: the threads and memory to use; it is polled for cancellation
 * @size: the size of the image in pixels
 * @read_row: (scope call): called once for each row
 * @data: user data for @read_row
 * @options: the options
 * @file: (out caller-allocates): zero-initialized; release it with gpf_maze_file_clear(), also
 *   after an error
 * @error: return location for an error
 *
 * Finds the walls, the outline and the endpoints of the maze in an image. The result is a grid with
 * one cell per pixel, unless `detect_cells` is set. Thread-safe.
 *
 * Returns: %TRUE on success, even if the endpoints could not be determined
 */
gboolean gpf_maze_parse_image(GpfContext *context, GpfMazeSize size, GpfMazeReadRow read_row,
                              gpointer data, const GpfMazeParseOptions *options, GpfMazeFile *file,
                              GError **error);

/**
 * gpf_maze_load_mask:
 * @context: the threads and memory to use
 * @filename: (type filename): a PNG file with a shape that is dark, or opaque on a transparent
 * ground
 * @size: a size that passes gpf_maze_check_size()
 * @error: return location for an error
 *
 * Fits the image in the centre of a maze of @size. Thread-safe.
 *
 * Returns: (transfer full): a mask for gpf_maze_generator_new(), or %NULL on error
 */
GpfBytes *gpf_maze_load_mask(GpfContext *context, const char *filename, GpfMazeSize size,
                             GError **error);

/**
 * gpf_maze_write_text:
 * @executor: an executor that no other thread is using
 * @cells: (transfer none): whole mazes, in host or device memory
 * @size: a size that passes gpf_maze_check_size()
 * @margin: the blank lines above and below each maze, and half the spaces to its left
 * @error: return location for an error
 *
 * Writes each maze as gpf_maze_get_text_size() bytes of micromouse text. @executor may have either
 * back end.
 *
 * Returns: (transfer full): the concatenated texts in host memory, or %NULL on error
 */
GpfBytes *gpf_maze_write_text(GpfExecutor *executor, GpfBytes *cells, GpfMazeSize size,
                              guint margin, GError **error);

/**
 * gpf_maze_get_text_size:
 * @size: a size that passes gpf_maze_check_size()
 * @margin: as for gpf_maze_write_text()
 *
 * Thread-safe.
 *
 * Returns: the size in bytes of one maze as micromouse text
 */
guint64 gpf_maze_get_text_size(GpfMazeSize size, guint margin);

G_END_DECLS
