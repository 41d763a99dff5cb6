/* Micromouse text, and wall art with other cell widths: lines of posts and walls alternate with
 * lines of cells.
 *
 *   o---o---o
 *   | S   G |
 *   o---o---o
 */
#include <string.h>

#include "maze/reader.h"

#define CONTEST_CELL_COLUMNS 4
#define POSTS "o+.O"
#define PATH_MARK '*'

/* The distance between the first two posts, or that of micromouse text if the line has none. */
static gsize measure_cell_columns(MazeLine line) {
  gsize post = maze_get_indent(line);
  gsize end = post + 1;
  while (end < line.trimmed_length && maze_is_one_of(line.text[end], "- "))
    end++;
  return end > post + 1 && end < line.trimmed_length && maze_is_one_of(line.text[end], POSTS)
             ? end - post
             : CONTEST_CELL_COLUMNS;
}

/* Also accepts a corrupt row, so that it is reported instead of skipped as a title. */
static gboolean is_first_line(MazeLine line, MazeText remaining_text) {
  if (maze_line_is_mostly(line, "|SG"))
    return maze_line_contains_any(line, "|");
  if (!maze_line_is_mostly(line, POSTS "-") || !maze_line_contains_any(line, POSTS) ||
      maze_line_contains_any(line, "#"))
    return FALSE;
  if (maze_line_contains_any(line, "-"))
    return TRUE;
  gsize post = maze_get_indent(line);
  gsize cell_columns = measure_cell_columns(line);
  if (line.trimmed_length <= post + cell_columns || line.text[post + 1] != ' ' ||
      (line.text[post] != '+' && cell_columns != CONTEST_CELL_COLUMNS))
    return FALSE;
  /* A line of only dots could be a row of a # grid. */
  gsize remaining_bytes = remaining_text.end - remaining_text.next;
  return line.text[post] != '.' || memchr(remaining_text.next, '|', remaining_bytes) ||
         memchr(remaining_text.next, '-', remaining_bytes);
}

typedef struct {
  MazeText text;
  gsize indent;
  gsize cell_columns;
  gsize rows_read; /* wall rows and cell rows */
} RowReader;

/* Skips a blank line, unless it represents a row of cells without walls. */
static gboolean read_row(RowReader *reader, MazeLine *line) {
  MazeText saved_text = reader->text;
  if (!maze_read_nonblank_line(&reader->text, line))
    return FALSE;
  if (reader->rows_read++ % 2 == 1 && line->trimmed_length > reader->indent &&
      maze_is_one_of(line->text[reader->indent], POSTS)) {
    MazeLine blank;
    while (maze_read_line(&saved_text, &blank) && blank.trimmed_length == 0) {
      if (blank.length >= line->trimmed_length) {
        reader->text = saved_text;
        *line = blank;
        break;
      }
    }
  }
  return TRUE;
}

static gboolean measure_and_allocate(RowReader reader, MazeShortRows *short_rows, GpfMazeFile *file,
                                     GError **error) {
  MazeText text = reader.text;
  MazeLine line;
  read_row(&reader, &line);
  gsize length = line.trimmed_length;
  gsize column_count = length - reader.indent;
  if (column_count % reader.cell_columns != 1 || column_count == 1)
    return maze_reject_input(
        error,
        "Line %zu has %zu characters, but a row of posts has %zu for each cell, and one more.",
        line.number, column_count, reader.cell_columns);
  gsize last_line = line.number;
  for (; read_row(&reader, &line); last_line = line.number) {
    if (line.trimmed_length > length)
      return maze_reject_input(error, "Line %zu has %zu characters, but the lines above have %zu.",
                               line.number, line.trimmed_length, length);
    if (line.length >= length)
      continue;
    bool is_aligned = line.trimmed_length == 0 || line.text[line.trimmed_length - 1] != '|' ||
                      (line.trimmed_length - 1 - reader.indent) % reader.cell_columns == 0;
    if (reader.rows_read % 2 == 1 || !is_aligned ||
        !maze_add_short_row(short_rows, reader.rows_read / 2 - 1))
      return maze_reject_line_lengths(text, error);
  }
  if (reader.rows_read % 2 == 0 || reader.rows_read == 1)
    return maze_reject_input(
        error, "Truncated input or missing line: the maze ends at line %zu without a bottom wall.",
        last_line);
  return maze_file_allocate(file, column_count / reader.cell_columns, reader.rows_read / 2, error);
}

/* `above` and `below` are the rows of cells on either side, or nullptr. */
static gboolean read_walls(const RowReader *reader, MazeLine line, guint width, guint8 *above,
                           guint8 *below, GError **error) {
  gsize cell_columns = reader->cell_columns;
  for (gsize x = 0, offset = reader->indent;; x++) {
    if (!maze_is_one_of(line.text[offset], POSTS))
      return maze_reject_character(line, offset, "a post (o, + or .)", error);
    if (x == width)
      return TRUE;
    gboolean has_wall = line.text[++offset] == '-';
    for (gsize i = 1; i < cell_columns; i++, offset++)
      if (line.text[offset] != (has_wall ? '-' : ' '))
        return maze_reject_character(line, offset, "only dashes or only spaces between posts",
                                     error);
    if (above)
      above[x] |= has_wall * GPF_MAZE_SOUTH;
    if (below)
      below[x] |= has_wall * GPF_MAZE_NORTH;
  }
}

/* Sets the bits of the endpoints that it parses in `found_marks`. */
static gboolean read_cells(const RowReader *reader, MazeLine line, guint width, guint8 *cells,
                           guint8 *found_marks, GError **error) {
  gsize cell_columns = reader->cell_columns;
  for (gsize x = 0, offset = reader->indent; offset < line.trimmed_length; x++) {
    gboolean has_wall = line.text[offset] == '|';
    if (!has_wall & (line.text[offset] != ' '))
      return maze_reject_character(line, offset, "a wall (|) or a space", error);
    if (x > 0)
      cells[x - 1] |= has_wall * GPF_MAZE_EAST;
    if (x < width)
      cells[x] |= has_wall * GPF_MAZE_WEST;
    gsize end = MIN(offset + cell_columns, line.trimmed_length);
    while (++offset < end) {
      char character = line.text[offset];
      if (character == ' ' || character == PATH_MARK)
        continue;
      if (!maze_get_mark(character))
        return maze_reject_character(line, offset, "S, A, G, E, B or a space", error);
      if (!maze_add_mark(line, offset, maze_get_mark(character), cells + x, found_marks, error))
        return FALSE;
    }
  }
  return TRUE;
}

static gboolean read_text(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                          GError **error) {
  MazeText remaining_text = text;
  MazeLine line;
  maze_read_line(&remaining_text, &line);
  RowReader reader = {text, maze_get_indent(line), measure_cell_columns(line), 0};
  MazeShortRows short_rows = {};
  if (!measure_and_allocate(reader, &short_rows, file, error))
    return FALSE;

  GpfMazeSize size = file->size;
  guint8 found_marks = 0;
  for (gsize row = 0; read_row(&reader, &line); row++) {
    gsize y = row / 2;
    guint8 *cells = file->cells->data + y * size.width;
    if (maze_get_indent(line) < MIN(reader.indent, line.trimmed_length))
      return maze_reject_character(line, maze_get_indent(line), "the indent of the lines above",
                                   error);
    if (row % 2 ? !read_cells(&reader, line, size.width, cells, &found_marks, error)
                : !read_walls(&reader, line, size.width, y > 0 ? cells - size.width : nullptr,
                              y < size.height ? cells : nullptr, error))
      return FALSE;
  }
  maze_mark_missing_endpoints(file, found_marks, reader.cell_columns == CONTEST_CELL_COLUMNS);
  return maze_are_short_rows_openings(&short_rows, file) || maze_reject_line_lengths(text, error);
}

const MazeTextFormat maze_micromouse_format = {is_first_line, read_text};
