/* The formats that list the four walls of each cell, counting rows from the bottom: .maz and .num.
 */
#include "maze/reader.h"

#define MAZ_DIMENSION 16

/* During parsing, the path bit flags the cells that have an entry. */
#define LISTED GPF_MAZE_PATH

/* X, Y, and then the walls. */
#define NUM_FIELD_COUNT 6
#define NUM_SEPARATORS " \t,;"

/* In the order of both formats. */
static const guint8 listed_walls[MAZE_SIDE_COUNT] = {GPF_MAZE_NORTH, GPF_MAZE_EAST, GPF_MAZE_SOUTH,
                                                     GPF_MAZE_WEST};

static guint8 *get_cell(const GpfMazeFile *file, gsize x, gsize y) {
  return file->cells->data + (file->size.height - 1 - y) * file->size.width + x;
}

static gboolean check_wall(const GpfMazeFile *file, guint x, guint y, guint side, GError **error) {
  guint neighbour_x = x + (side == MAZE_EAST);
  guint neighbour_y = y + (side == MAZE_NORTH);
  if (neighbour_x == file->size.width || neighbour_y == file->size.height ||
      !(*get_cell(file, x, y) & maze_get_wall_bit(side)) ==
          !(*get_cell(file, neighbour_x, neighbour_y) &
            maze_get_wall_bit(maze_get_opposite_side(side))))
    return TRUE;
  return maze_reject_input(
      error,
      "Cells %u,%u and %u,%u, counted from the bottom left, disagree about the wall "
      "between them.",
      x, y, neighbour_x, neighbour_y);
}

static gboolean validate_and_mark_endpoints(GpfMazeFile *file, GError **error) {
  for (guint y = 0; y < file->size.height; y++) {
    for (guint x = 0; x < file->size.width; x++) {
      if (!check_wall(file, x, y, MAZE_EAST, error) || !check_wall(file, x, y, MAZE_NORTH, error))
        return FALSE;
      *get_cell(file, x, y) &= GPF_MAZE_WALLS;
    }
  }
  maze_mark_contest_endpoints(file, 0);
  return TRUE;
}

gboolean maze_read_maz(const guint8 *data, gsize size, GpfMazeFile *file, GError **error) {
  if (size != MAZ_DIMENSION * MAZ_DIMENSION)
    return maze_reject_input(error, "The input has %zu bytes, but a .maz file has %d.", size,
                             MAZ_DIMENSION * MAZ_DIMENSION);
  if (!maze_file_allocate(file, MAZ_DIMENSION, MAZ_DIMENSION, error))
    return FALSE;
  for (guint i = 0; i < size; i++)
    for (guint bit = 0; bit < MAZE_SIDE_COUNT; bit++)
      *get_cell(file, i / MAZ_DIMENSION, i % MAZ_DIMENSION) |=
          data[i] >> bit & 1 ? listed_walls[bit] : 0;
  return validate_and_mark_endpoints(file, error);
}

typedef struct {
  gint64 x;
  gint64 y;
  guint8 walls;
} Entry;

static gboolean read_entry(MazeLine line, Entry *entry, GError **error) {
  gint64 fields[NUM_FIELD_COUNT];
  gsize field_count = 0;
  for (gsize offset = 0; offset < line.trimmed_length;) {
    gint64 number = 0;
    if (maze_is_one_of(line.text[offset], NUM_SEPARATORS))
      offset++;
    else if (!maze_read_number(line, &offset, &number))
      return maze_reject_character(line, offset, "a non-negative integer", error);
    else if (field_count++ < NUM_FIELD_COUNT)
      fields[field_count - 1] = number;
  }
  if (field_count != NUM_FIELD_COUNT)
    return maze_reject_input(error, "Line %zu has %zu numbers; expected six: X Y N E S W.",
                             line.number, field_count);
  *entry = (Entry){fields[0], fields[1], 0};
  for (guint side = 0; side < MAZE_SIDE_COUNT; side++) {
    if (fields[2 + side] > 1)
      return maze_reject_input(error, "Line %zu has %" G_GINT64_FORMAT " for a wall, not 0 or 1.",
                               line.number, fields[2 + side]);
    entry->walls |= fields[2 + side] * listed_walls[side];
  }
  return TRUE;
}

static gboolean is_num_start(MazeLine line, MazeText remaining_text) {
  Entry entry;
  return read_entry(line, &entry, nullptr);
}

/* Bounds the allocation by the number of entries in the file. */
static gboolean measure_and_allocate_num(MazeText text, GpfMazeFile *file, GError **error) {
  gint64 width = 0;
  gint64 height = 0;
  gint64 entry_count = 0;
  Entry entry = {};
  for (MazeLine line; maze_read_nonblank_line(&text, &line); entry_count++) {
    if (!read_entry(line, &entry, error))
      return FALSE;
    width = MAX(width, entry.x + 1);
    height = MAX(height, entry.y + 1);
  }
  if (!gpf_maze_check_size(width, height, error))
    return FALSE;
  if (width * height > 2 * entry_count)
    return maze_reject_input(error,
                             "The file lists %" G_GINT64_FORMAT
                             " cells, but they span %" G_GINT64_FORMAT "x%" G_GINT64_FORMAT
                             ". It needs a line for each cell.",
                             entry_count, width, height);
  return maze_file_allocate(file, width, height, error);
}

static gboolean read_num(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                         GError **error) {
  if (!measure_and_allocate_num(text, file, error))
    return FALSE;
  Entry entry = {};
  for (MazeLine line; maze_read_nonblank_line(&text, &line) && read_entry(line, &entry, nullptr);) {
    guint8 *cell = get_cell(file, entry.x, entry.y);
    if (*cell & LISTED)
      return maze_reject_input(error, "Line %zu lists cell %u,%u a second time.", line.number,
                               (guint)entry.x, (guint)entry.y);
    *cell = entry.walls | LISTED;
  }
  for (guint x = 0; x < file->size.width; x++)
    for (guint y = 0; y < file->size.height; y++)
      if (!(*get_cell(file, x, y) & LISTED))
        return maze_reject_input(error, "Cell %u,%u has no line, or its line is corrupt.", x, y);
  return validate_and_mark_endpoints(file, error);
}

const MazeTextFormat maze_num_format = {is_num_start, read_num};
