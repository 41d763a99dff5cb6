/* Text scanning and error helpers for the maze file parsers. */
#pragma once

#include "gpf/maze_file.h"
#include "maze/cells.h"

typedef struct {
  const char *text;
  gsize length;         /* excluding the line terminator */
  gsize trimmed_length; /* also excluding trailing white space; 0 for a blank line */
  gsize number;         /* from 1 */
} MazeLine;

/* A cursor over the unread text. Copy it to save the position. */
typedef struct {
  const char *next;
  const char *end;
  gsize lines_read;
} MazeText;

gboolean maze_read_line(MazeText *text, MazeLine *line);
gboolean maze_read_nonblank_line(MazeText *text, MazeLine *line);

/* Parses decimal digits at `offset`, and advances it. Saturates far above any size limit. */
gboolean maze_read_number(MazeLine line, gsize *offset, gint64 *number);

static inline gboolean maze_is_one_of(char character, const char *set) {
  while (*set && *set != character)
    set++;
  return *set != '\0';
}

gboolean maze_line_contains_any(MazeLine line, const char *set);

/* Whether at least 3/4 of the non-space characters are in `set`, which tells a row from a title. */
gboolean maze_line_is_mostly(MazeLine line, const char *set);

/* The leading spaces of a line, and those that all non-blank lines have. */
gsize maze_get_indent(MazeLine line);
gsize maze_get_common_indent(MazeText text);

/* The characters for which maze_get_mark() is not 0. */
#define MAZE_MARKS "SAGEBsageb"

/* GPF_MAZE_START, GPF_MAZE_GOAL or 0. */
static inline guint8 maze_get_mark(char character) {
  return maze_is_one_of(character, "SAsa")     ? GPF_MAZE_START
         : maze_is_one_of(character, "GEBgeb") ? GPF_MAZE_GOAL
                                               : 0;
}

/* Sets `mark`, from `offset` in `line`, in `cell` and `found_marks`. Rejects a second start. */
gboolean maze_add_mark(MazeLine line, gsize offset, guint8 mark, guint8 *cell, guint8 *found_marks,
                       GError **error);

/* Rows whose lines end early. Editors strip the spaces of an opening in the east border, so such a
 * row is valid if it ends at an endpoint, and truncated otherwise. */
typedef struct {
  guint rows[2];
  guint row_count;
} MazeShortRows;

/* Returns false if there are too many. */
bool maze_add_short_row(MazeShortRows *short_rows, guint row);
bool maze_are_short_rows_openings(const MazeShortRows *short_rows, const GpfMazeFile *file);

/* These set a GPF_ERROR_CORRUPT and return FALSE. */
gboolean maze_reject_input(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
gboolean maze_reject_character(MazeLine line, gsize offset, const char *expected, GError **error);
gboolean maze_reject_line_lengths(MazeText text, GError **error); /* which must differ */

/* Validates the size, and allocates zeroed cells for `file`. */
gboolean maze_file_allocate(GpfMazeFile *file, gint64 width, gint64 height, GError **error);

static inline guint8 *maze_file_get_cell(const GpfMazeFile *file, GpfMazePoint point) {
  return file->cells->data + point.y * file->size.width + point.x;
}

/* Adds the west or north wall of `point`, whose x may equal the width and y the height. */
void maze_file_add_wall(GpfMazeFile *file, GpfMazePoint point, guint side);

/* The micromouse contest defaults: the start is the bottom left cell, and the goals are the centre
 * cells. Each applies only if its bit is clear in `found_marks`. */
void maze_mark_contest_endpoints(GpfMazeFile *file, guint8 found_marks);

/* Takes the endpoints that are not in `found_marks` from the openings in the border, if there are
 * exactly as many. Otherwise sets `endpoint_findings`, or applies the contest defaults if
 * `may_be_contest` and the border is closed. */
void maze_mark_missing_endpoints(GpfMazeFile *file, guint8 found_marks, bool may_be_contest);

/* Whether `point` is an endpoint or, in a grid, is adjacent to one. */
bool maze_is_at_endpoint(const GpfMazeFile *file, GpfMazePoint point);

#define MAZE_MAX_LISTED_POINTS 8

/* Appends such as "2 openings (at 1,0; 7,8)". Reads at most MAZE_MAX_LISTED_POINTS `points`. */
void maze_append_points(GString *text, const char *noun, const GpfMazePoint *points, guint count);

/* A text format. `read` receives the text from the first line that `is_first_line` accepts. */
typedef struct {
  gboolean (*is_first_line)(MazeLine line, MazeText remaining_text);
  gboolean (*read)(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file, GError **error);
} MazeTextFormat;

extern const MazeTextFormat maze_micromouse_format;
extern const MazeTextFormat maze_num_format;
extern const MazeTextFormat maze_movingai_format;
extern const MazeTextFormat maze_hash_grid_format;
extern const MazeTextFormat maze_binary_grid_format;
extern const MazeTextFormat maze_box_drawing_format;

gboolean maze_read_maz(const guint8 *data, gsize size, GpfMazeFile *file, GError **error);
