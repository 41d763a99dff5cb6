/* The grid maps of the MovingAI pathfinding benchmarks. */
#include <string.h>

#include "maze/reader.h"

static gsize skip_spaces(MazeLine line, gsize offset) {
  while (offset < line.trimmed_length && g_ascii_isspace(line.text[offset]))
    offset++;
  return offset;
}

/* Whether the first token is `keyword`, ignoring case. If so, `offset` is that of the next
 * token. */
static gboolean has_keyword(MazeLine line, const char *keyword, gsize *offset) {
  gsize first = skip_spaces(line, 0);
  gsize end = first + strlen(keyword);
  if (end > line.trimmed_length ||
      g_ascii_strncasecmp(line.text + first, keyword, strlen(keyword)) != 0)
    return FALSE;
  *offset = skip_spaces(line, end);
  return *offset > end || end == line.trimmed_length;
}

static gboolean read_dimension(MazeLine line, const char *keyword, gint64 *dimension) {
  gsize offset = 0;
  return has_keyword(line, keyword, &offset) && maze_read_number(line, &offset, dimension) &&
         offset == line.trimmed_length;
}

/* The `type` line is irrelevant here, and is skipped as a title. */
static gboolean is_movingai_start(MazeLine line, MazeText remaining_text) {
  gint64 dimension = 0;
  MazeLine next_line;
  return maze_read_nonblank_line(&remaining_text, &next_line) &&
         ((read_dimension(line, "height", &dimension) &&
           read_dimension(next_line, "width", &dimension)) ||
          (read_dimension(line, "width", &dimension) &&
           read_dimension(next_line, "height", &dimension)));
}

static gboolean read_movingai_header(MazeText *text, gint64 *width, gint64 *height,
                                     GError **error) {
  MazeLine line;
  for (guint i = 0; i < 2 && maze_read_nonblank_line(text, &line); i++)
    if (!read_dimension(line, "height", height))
      read_dimension(line, "width", width);
  gsize offset = 0;
  if (!maze_read_nonblank_line(text, &line) || !has_keyword(line, "map", &offset) ||
      offset < line.trimmed_length)
    return maze_reject_input(
        error, "Line %zu should be the word map, which ends a MovingAI header.", text->lines_read);
  return gpf_maze_check_size(*width, *height, error);
}

static gboolean check_movingai_rows(MazeText text, gint64 width, gint64 height, GError **error) {
  gint64 row_count = 0;
  for (MazeLine line; maze_read_nonblank_line(&text, &line); row_count++) {
    if (row_count == height)
      return maze_reject_input(error,
                               "Line %zu comes after the %" G_GINT64_FORMAT " rows of the map.",
                               line.number, height);
    if ((gint64)line.trimmed_length != width)
      return maze_reject_input(
          error,
          "Line %zu has %zu characters, but the header gives a width of %" G_GINT64_FORMAT ".",
          line.number, line.trimmed_length, width);
  }
  return row_count == height ||
         maze_reject_input(error,
                           "Truncated input: the map ends at line %zu, after %" G_GINT64_FORMAT
                           " of its %" G_GINT64_FORMAT " rows.",
                           text.lines_read, row_count, height);
}

static gboolean read_movingai(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                              GError **error) {
  gint64 width = 0;
  gint64 height = 0;
  if (!read_movingai_header(&text, &width, &height, error) ||
      !check_movingai_rows(text, width, height, error) ||
      !maze_file_allocate(file, width, height, error))
    return FALSE;

  guint8 *cell = file->cells->data;
  for (MazeLine line; maze_read_nonblank_line(&text, &line);) {
    for (gsize x = 0; x < line.trimmed_length; x++, cell++) {
      char terrain = g_ascii_toupper(line.text[x]);
      if (maze_is_one_of(terrain, "@OTW"))
        *cell = GPF_MAZE_SOLID;
      else if (!maze_is_one_of(terrain, ".GS"))
        return maze_reject_character(line, x, "one of . G S @ O T W", error);
    }
  }
  file->grid = TRUE;
  return TRUE;
}

const MazeTextFormat maze_movingai_format = {is_movingai_start, read_movingai};
