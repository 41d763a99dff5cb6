#include "maze/reader.h"

#include <string.h>

#include "runtime/pages.h"

#define MAX_NUMBER G_GINT64_CONSTANT(999999999999)

static gboolean is_line_end(char character) {
  return (character == '\n') | (character == '\r');
}

static const char *find_line_end(const char *position, const char *end) {
  enum { CHUNK_LENGTH = 64 }; /* characters tested by one vectorised loop */
  for (; end - position >= CHUNK_LENGTH; position += CHUNK_LENGTH) {
    guint8 found = 0;
    for (guint i = 0; i < CHUNK_LENGTH; i++)
      found |= is_line_end(position[i]);
    if (found)
      break;
  }
  while (position < end && !is_line_end(*position))
    position++;
  return position;
}

gboolean maze_read_line(MazeText *text, MazeLine *line) {
  if (text->next == text->end)
    return FALSE;
  const char *end = find_line_end(text->next, text->end);
  *line = (MazeLine){text->next, end - text->next, end - text->next, ++text->lines_read};
  while (line->trimmed_length > 0 && g_ascii_isspace(line->text[line->trimmed_length - 1]))
    line->trimmed_length--;

  end += end < text->end && *end == '\r';
  text->next = end + (end < text->end && *end == '\n');
  return TRUE;
}

gboolean maze_read_nonblank_line(MazeText *text, MazeLine *line) {
  while (maze_read_line(text, line))
    if (line->trimmed_length > 0)
      return TRUE;
  return FALSE;
}

gboolean maze_read_number(MazeLine line, gsize *offset, gint64 *number) {
  gsize start_offset = *offset;
  for (*number = 0; *offset < line.trimmed_length && g_ascii_isdigit(line.text[*offset]); ++*offset)
    *number = MIN(*number * 10 + g_ascii_digit_value(line.text[*offset]), MAX_NUMBER);
  return *offset > start_offset;
}

gboolean maze_line_contains_any(MazeLine line, const char *set) {
  for (; *set; set++)
    if (memchr(line.text, *set, line.trimmed_length))
      return TRUE;
  return FALSE;
}

gboolean maze_line_is_mostly(MazeLine line, const char *set) {
  gsize match_count = 0;
  gsize mismatch_count = 0;
  for (gsize i = 0; i < line.trimmed_length; i++) {
    if (line.text[i] != ' ')
      ++*(maze_is_one_of(line.text[i], set) ? &match_count : &mismatch_count);
  }
  return match_count > 0 && match_count >= 3 * mismatch_count;
}

gsize maze_get_indent(MazeLine line) {
  gsize indent = 0;
  while (indent < line.trimmed_length && line.text[indent] == ' ')
    indent++;
  return indent;
}

gsize maze_get_common_indent(MazeText text) {
  gsize indent = G_MAXSIZE;
  for (MazeLine line; indent > 0 && maze_read_nonblank_line(&text, &line);)
    indent = MIN(indent, maze_get_indent(line));
  return indent;
}

gboolean maze_add_mark(MazeLine line, gsize offset, guint8 mark, guint8 *cell, guint8 *found_marks,
                       GError **error) {
  if (mark & *found_marks & GPF_MAZE_START)
    return maze_reject_input(error, "Line %zu has a second start, in column %zu.", line.number,
                             offset + 1);
  *cell |= mark;
  *found_marks |= mark;
  return TRUE;
}

bool maze_add_short_row(MazeShortRows *short_rows, guint row) {
  if (short_rows->row_count == G_N_ELEMENTS(short_rows->rows))
    return false;
  short_rows->rows[short_rows->row_count++] = row;
  return true;
}

bool maze_are_short_rows_openings(const MazeShortRows *short_rows, const GpfMazeFile *file) {
  for (guint i = 0; i < short_rows->row_count; i++)
    if (!maze_is_at_endpoint(file, (GpfMazePoint){file->size.width - 1, short_rows->rows[i]}))
      return false;
  return true;
}

/* Trailing spaces may or may not be cells, so the lines so far allow a range of lengths. */
gboolean maze_reject_line_lengths(MazeText text, GError **error) {
  gsize min_length = 0;
  gsize max_length = G_MAXSIZE;
  MazeLine line = {};
  while (maze_read_nonblank_line(&text, &line) && line.trimmed_length <= max_length &&
         line.length >= min_length) {
    min_length = MAX(min_length, line.trimmed_length);
    max_length = MIN(max_length, line.length);
  }
  return maze_reject_input(error, "Line %zu has %zu characters, but the lines above have %zu.",
                           line.number, MIN(line.length, MAX(line.trimmed_length, min_length)),
                           min_length);
}

gboolean maze_reject_input(GError **error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_propagate_error(error, g_error_new_valist(GPF_ERROR, GPF_ERROR_CORRUPT, format, arguments));
  va_end(arguments);
  return FALSE;
}

gboolean maze_reject_character(MazeLine line, gsize offset, const char *expected, GError **error) {
  guint8 byte = line.text[offset];
  g_autofree char *found = g_ascii_isprint(byte) ? g_strdup_printf("'%c'", byte)
                           : byte == '\t'        ? g_strdup("a tab")
                                                 : g_strdup_printf("the byte 0x%02x", byte);
  return maze_reject_input(error, "Line %zu has %s in column %zu; expected %s.", line.number, found,
                           offset + 1, expected);
}

gboolean maze_file_allocate(GpfMazeFile *file, gint64 width, gint64 height, GError **error) {
  guint8 *cells =
      gpf_maze_check_size(width, height, error) ? gpf_pages_new(width * height, error) : nullptr;
  if (!cells)
    return FALSE;
  memset(cells, 0, width * height);
  file->cells = gpf_bytes_wrap(cells, width * height, gpf_pages_free, cells);
  file->size = (GpfMazeSize){width, height};
  return TRUE;
}

void maze_file_add_wall(GpfMazeFile *file, GpfMazePoint point, guint side) {
  if (point.x < file->size.width && point.y < file->size.height)
    *maze_file_get_cell(file, point) |= maze_get_wall_bit(side);
  if ((side == MAZE_WEST ? point.x-- : point.y--) > 0)
    *maze_file_get_cell(file, point) |= maze_get_wall_bit(maze_get_opposite_side(side));
}
