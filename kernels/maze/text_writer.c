/* Writes micromouse text. */
#include <string.h>

#include "gpf/maze_file.h"
#include "maze/cells.h"

#define CELL_COLUMNS 4
#define PATH_MARK '*'

static gsize get_line_length(GpfMazeSize size, guint margin) {
  return 2 * (gsize)margin + (gsize)size.width * CELL_COLUMNS + 2;
}

guint64 gpf_maze_get_text_size(GpfMazeSize size, guint margin) {
  return get_line_length(size, margin) * (2 * (guint64)size.height + 1) + 2 * (guint64)margin;
}

/* Writes the two lines of row `y`, or the bottom wall if `y` equals the height. */
static char *write_row(const guint8 *cells, GpfMazeSize size, guint margin, guint y, char *output) {
  gsize line_length = get_line_length(size, margin);
  gboolean is_bottom = y == size.height;
  if (!is_bottom)
    memset(output + line_length, ' ', 2 * (gsize)margin);
  output = (char *)memset(output, ' ', 2 * (gsize)margin) + 2 * (gsize)margin;
  for (guint x = 0; x <= size.width; x++, output += CELL_COLUMNS) {
    guint8 walls = maze_get_north_west_walls(cells, size, x, y);
    gboolean is_last = x == size.width;
    memcpy(output,
           is_last                  ? "o\n"
           : walls & GPF_MAZE_NORTH ? "o---"
                                    : "o   ",
           is_last ? 2 : CELL_COLUMNS);
    if (is_bottom)
      continue;
    guint8 cell = is_last ? 0 : cells[y * size.width + x];
    char text[CELL_COLUMNS] = {walls & GPF_MAZE_WEST ? '|' : ' ', is_last ? '\n' : ' ',
                               cell & GPF_MAZE_START  ? 'S'
                               : cell & GPF_MAZE_GOAL ? 'G'
                               : cell & GPF_MAZE_PATH ? PATH_MARK
                                                      : ' ',
                               (cell & MAZE_ENDPOINT_BITS) == MAZE_ENDPOINT_BITS ? 'G' : ' '};
    memcpy(output + line_length, text, is_last ? 2 : CELL_COLUMNS);
  }
  return output - 2 + (is_bottom ? 0 : line_length);
}

GpfBytes *gpf_maze_write_text(GpfExecutor *executor, GpfBytes *cells, GpfMazeSize size,
                              guint margin, GError **error) {
  g_return_val_if_fail(executor && gpf_maze_check_size(size.width, size.height, nullptr), nullptr);
  g_return_val_if_fail(cells && cells->size % maze_get_area(size) == 0, nullptr);
  if (gpf_maze_get_text_size(size, margin) > GPF_MAX_FRAME_BYTES) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
                "A maze of %ux%u cells exceeds the limit of 2 GiB as text. Render it as PNG.",
                size.width, size.height);
    return nullptr;
  }
  gsize maze_count = cells->size / maze_get_area(size);
  g_autoptr(GpfBytes) host = gpf_executor_download(executor, cells, error);
  g_autoptr(GpfBytes) text =
      host ? gpf_bytes_new(gpf_executor_get_context(executor), GPF_MEMORY_HOST,
                           gpf_maze_get_text_size(size, margin) * maze_count, error)
           : nullptr;
  if (!text)
    return nullptr;
  char *output = (char *)text->data;
  for (gsize maze = 0; maze < maze_count; maze++) {
    output = (char *)memset(output, '\n', margin) + margin;
    for (guint y = 0; y <= size.height; y++) {
      if (!gpf_context_check_not_cancelled(gpf_executor_get_context(executor), error))
        return nullptr;
      output = write_row(host->data + maze * maze_get_area(size), size, margin, y, output);
    }
    output = (char *)memset(output, '\n', margin) + margin;
  }
  return g_steal_pointer(&text);
}
