/* Grids in which # is a solid cell, with or without a space between the cells. */
#include "maze/reader.h"

#define OPEN_CHARACTERS " .-_"

/* Whether the characters at even distances from `indent` are the only ones that are not spaces. */
static bool is_spaced(MazeLine line, gsize indent) {
  for (gsize offset = indent + 1; offset < line.trimmed_length; offset += 2)
    if (line.text[offset] != ' ')
      return false;
  return true;
}

/* A line with # at both ends and the length of the next line is a row, even if it is corrupt. */
static gboolean is_first_line(MazeLine line, MazeText remaining_text) {
  MazeLine next_line;
  gboolean has_same_length =
      maze_read_nonblank_line(&remaining_text, &next_line) && next_line.length == line.length;
  if (maze_line_is_mostly(line, "#." MAZE_MARKS))
    return has_same_length || maze_line_contains_any(line, "#.");
  gsize indent = maze_get_indent(line);
  if (has_same_length && maze_line_is_mostly(line, "#" OPEN_CHARACTERS MAZE_MARKS))
    return maze_line_contains_any(line, "#" MAZE_MARKS) || is_spaced(line, indent);
  return has_same_length && line.text[indent] == '#' && line.text[line.trimmed_length - 1] == '#';
}

typedef struct {
  MazeText text; /* up to the end of the last non-blank line */
  gsize indent;  /* of all rows: a margin, not a passage */
  gsize length;  /* of the longest row, including the indent */
  guint cell_columns;
} Layout;

static Layout measure_layout(MazeText text) {
  Layout layout = {text, maze_get_common_indent(text), 0, 2};
  bool has_open_character = false;
  for (MazeLine line; maze_read_nonblank_line(&text, &line); layout.text.end = text.next) {
    layout.length = MAX(layout.length, line.trimmed_length);
    if (layout.cell_columns == 2 && !is_spaced(line, layout.indent))
      layout.cell_columns = 1;
    has_open_character = has_open_character || maze_line_contains_any(line, ".-_");
  }
  /* "# #" is a corridor. */
  if (layout.length - layout.indent <= 3 && !has_open_character)
    layout.cell_columns = 1;
  return layout;
}

/* Skips a blank line, unless it is as long as a row: it is then a row of open cells. */
static gboolean read_row(MazeText *text, const Layout *layout, MazeLine *line) {
  while (maze_read_line(text, line))
    if (line->trimmed_length > 0 || line->length >= layout->length)
      return TRUE;
  return FALSE;
}

static gboolean read_cells(MazeLine line, const Layout *layout, guint8 *cell, guint8 *found_marks,
                           GError **error) {
  for (gsize offset = layout->indent; offset < line.trimmed_length;
       offset += layout->cell_columns, cell++) {
    char character = line.text[offset];
    if (character == '#' || maze_is_one_of(character, OPEN_CHARACTERS))
      *cell = character == '#' ? GPF_MAZE_SOLID : 0;
    else if (!maze_get_mark(character))
      return maze_reject_character(line, offset, "#, a space, a dot, S, A, G, E or B", error);
    else if (!maze_add_mark(line, offset, maze_get_mark(character), cell, found_marks, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean read_hash_grid(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                               GError **error) {
  Layout layout = measure_layout(text);
  MazeShortRows short_rows = {};
  MazeLine line;
  gsize height = 0;
  for (MazeText rows = layout.text; read_row(&rows, &layout, &line); height++) {
    bool is_inner = height > 0 && rows.next < rows.end;
    if (line.length < layout.length && !(is_inner && maze_add_short_row(&short_rows, height)))
      return maze_reject_line_lengths(text, error);
  }
  gsize width = (layout.length - layout.indent - 1) / layout.cell_columns + 1;
  if (!maze_file_allocate(file, width, height, error))
    return FALSE;

  guint8 found_marks = 0;
  MazeText rows = layout.text;
  for (gsize y = 0; read_row(&rows, &layout, &line); y++)
    if (!read_cells(line, &layout, file->cells->data + y * width, &found_marks, error))
      return FALSE;
  file->grid = TRUE;
  maze_mark_missing_endpoints(file, found_marks, false);
  return maze_are_short_rows_openings(&short_rows, file) || maze_reject_line_lengths(text, error);
}

const MazeTextFormat maze_hash_grid_format = {is_first_line, read_hash_grid};
