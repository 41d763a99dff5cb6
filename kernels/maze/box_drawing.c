/* Mazes of box-drawing characters. Either lines of posts alternate with lines of cells, as in
 * micromouse text, or every line is one of posts, whose arms show the vertical walls. */
#include "maze/reader.h"

static constexpr gunichar FIRST_BOX_CHARACTER = 0x2500;
/* For each character from that one, a hexadecimal digit with the wall bits of its arms. */
static const char box_arms[] = "55aa55aa55aacccc999966663333eeeeeeeebbbbbbbbdddddddd77777777ffff"
                               "ffffffffffff55aa5accc999666333eeebbbddd777fffc936000124812485a5a";

static constexpr guint8 HORIZONTAL_ARMS = GPF_MAZE_WEST | GPF_MAZE_EAST;
static constexpr guint8 VERTICAL_ARMS = GPF_MAZE_NORTH | GPF_MAZE_SOUTH;
/* A glyph is its arms, its endpoint bit, or this. */
static constexpr guint8 INVALID_GLYPH = GPF_MAZE_SOLID;

/* Decodes the character at `offset`, and advances it. */
static guint8 read_glyph(MazeLine line, gsize *offset) {
  const char *text = line.text + *offset;
  gunichar character = g_utf8_get_char_validated(text, line.trimmed_length - *offset);
  *offset += g_unichar_validate(character) ? g_utf8_next_char(text) - text : 1;
  if (character - FIRST_BOX_CHARACTER < sizeof box_arms - 1)
    return g_ascii_xdigit_value(box_arms[character - FIRST_BOX_CHARACTER]) * GPF_MAZE_WEST;
  if (character == ' ' || character == '*' || character == '.')
    return 0;
  return maze_get_mark(*text) ? maze_get_mark(*text) : INVALID_GLYPH;
}

static gboolean is_first_line(MazeLine line, MazeText remaining_text) {
  if (!maze_line_contains_any(line, "\xe2"))
    return FALSE;
  guint8 arms = 0;
  gssize balance = 0;
  for (gsize offset = 0; offset < line.trimmed_length;) {
    guint8 glyph = read_glyph(line, &offset);
    arms |= glyph;
    balance += glyph & GPF_MAZE_WALLS ? 1 : glyph ? -3 : 0;
  }
  return arms & VERTICAL_ARMS && balance >= 0;
}

typedef struct {
  gsize line_count;
  gsize indent;
  gsize column_count; /* including the indent */
  gsize cell_columns;
  gsize cell_lines;
} Layout;

static gsize compute_gcd(gsize a, gsize b) {
  return b == 0 ? a : compute_gcd(b, a % b);
}

/* Only a horizontal line is found between the columns of posts, and only a vertical one between
 * their lines. */
static gboolean measure_layout(MazeText text, Layout *layout, GError **error) {
  *layout = (Layout){.indent = maze_get_common_indent(text), .cell_lines = 2};
  for (MazeLine line; maze_read_nonblank_line(&text, &line); layout->line_count++) {
    gsize column = 0;
    for (gsize offset = 0; offset < line.trimmed_length; column++) {
      guint8 glyph = read_glyph(line, &offset);
      if (glyph == INVALID_GLYPH)
        return maze_reject_input(
            error,
            "Line %zu has an unknown character in column %zu; expected a box-drawing "
            "character, a space, S, A, G, E or B.",
            line.number, column + 1);
      if (glyph & GPF_MAZE_WALLS && glyph != HORIZONTAL_ARMS)
        layout->cell_columns = compute_gcd(layout->cell_columns, column - layout->indent);
      if (glyph & HORIZONTAL_ARMS && layout->line_count % 2 == 1)
        layout->cell_lines = 1;
    }
    layout->column_count = MAX(layout->column_count, column);
  }
  if (layout->cell_columns < layout->cell_lines || layout->line_count < 2 ||
      (layout->column_count - layout->indent - 1) % layout->cell_columns != 0)
    return maze_reject_input(error, "The vertical walls of the box drawing are not evenly spaced.");
  if ((layout->line_count - 1) % layout->cell_lines != 0)
    return maze_reject_input(
        error, "Truncated input or missing line: the maze ends at line %zu without a bottom wall.",
        text.lines_read);
  return TRUE;
}

typedef struct {
  Layout layout;
  GpfMazeFile *file;
  guint8 found_marks;
  MazeLine line;
  const guint8 *glyphs;          /* of `line`, from the indent, and padded with spaces */
  const guint8 *previous_glyphs; /* of the line before */
} Reader;

static gboolean reject_column(const Reader *reader, gsize column, const char *problem,
                              GError **error) {
  return maze_reject_input(error, "Line %zu has %s in column %zu.", reader->line.number, problem,
                           reader->layout.indent + column + 1);
}

static gboolean read_post_line(const Reader *reader, guint y, GError **error) {
  gsize pitch = reader->layout.cell_columns;
  for (guint x = 0; x <= reader->file->size.width; x++) {
    const guint8 *post = reader->glyphs + x * pitch;
    bool arm_from_above = reader->previous_glyphs[x * pitch] & GPF_MAZE_SOUTH;
    bool arm_from_below = *post & GPF_MAZE_NORTH;
    if (pitch == 1 && arm_from_above != arm_from_below && y > 0)
      return reject_column(reader, x, "a vertical wall that does not meet the line above", error);
    if (reader->layout.cell_lines == 1 && arm_from_above && arm_from_below)
      maze_file_add_wall(reader->file, (GpfMazePoint){x, y - 1}, MAZE_WEST);
    for (gsize i = 0; i < pitch; i++) {
      if (post[i] & MAZE_ENDPOINT_BITS)
        return reject_column(reader, x * pitch + i, "a mark that is not inside a cell", error);
      if (i > 1 && !post[i] != !post[1])
        return reject_column(reader, x * pitch + i, "only part of a wall", error);
    }
    if (x < reader->file->size.width && post[1] & GPF_MAZE_WEST &&
        (pitch > 1 || *post & GPF_MAZE_EAST))
      maze_file_add_wall(reader->file, (GpfMazePoint){x, y}, MAZE_NORTH);
  }
  return TRUE;
}

static gboolean read_cell_line(Reader *reader, guint y, GError **error) {
  gsize pitch = reader->layout.cell_columns;
  guint width = reader->file->size.width;
  for (gsize column = 0; column <= width * pitch; column++) {
    /* `glyphs` is longer than any line. NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
    guint8 glyph = reader->glyphs[column];
    GpfMazePoint point = {column / pitch, y};
    if (glyph & VERTICAL_ARMS)
      maze_file_add_wall(reader->file, point, MAZE_WEST);
    else if (glyph && column % pitch == 0)
      return reject_column(reader, column, "a mark that is not inside a cell", error);
    else if (glyph &&
             !maze_add_mark(reader->line, reader->layout.indent + column, glyph,
                            maze_file_get_cell(reader->file, point), &reader->found_marks, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean read_box_drawing(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                                 GError **error) {
  Reader reader = {.file = file};
  const Layout *layout = &reader.layout;
  if (!measure_layout(text, &reader.layout, error))
    return FALSE;
  g_assert(layout->line_count > 0 && layout->cell_columns > 0);
  /* Bounds the allocation and the work by the size of the file. */
  if (layout->column_count > 8 * (gsize)(text.end - text.next) / layout->line_count)
    return maze_reject_input(error,
                             "Most lines are far shorter than the longest, of %zu characters.",
                             layout->column_count);
  if (!maze_file_allocate(file, (layout->column_count - layout->indent - 1) / layout->cell_columns,
                          (layout->line_count - 1) / layout->cell_lines, error))
    return FALSE;

  gsize stride = layout->column_count + layout->cell_columns;
  g_autofree guint8 *glyphs = g_malloc0_n(2, stride);
  for (gsize row = 0; maze_read_nonblank_line(&text, &reader.line); row++) {
    guint8 *current = glyphs + row % 2 * stride;
    for (gsize offset = layout->indent, column = 0; column < stride; column++)
      current[column] = offset < reader.line.trimmed_length ? read_glyph(reader.line, &offset) : 0;
    reader.glyphs = current;
    reader.previous_glyphs = glyphs + (row + 1) % 2 * stride;
    if (row % layout->cell_lines == 0 ? !read_post_line(&reader, row / layout->cell_lines, error)
                                      : !read_cell_line(&reader, row / 2, error))
      return FALSE;
  }
  maze_mark_missing_endpoints(file, reader.found_marks, false);
  return TRUE;
}

const MazeTextFormat maze_box_drawing_format = {is_first_line, read_box_drawing};
