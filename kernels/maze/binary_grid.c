/* Grids of 0 and 1, with or without separators, as in a spreadsheet or an array literal. */
#include <string.h>

#include "maze/reader.h"

#define SEPARATORS " \t,;[]{}()\"'"

/* A .num file has six numbers in a line, and only 0 and 1 if it has at most four lines. */
static constexpr guint MAX_BINARY_NUM_LINES = 4;
/* A line of this length, mostly of 0 and 1, is a corrupt row and not a title. */
static constexpr gsize MIN_CORRUPT_ROW_LENGTH = 12;

typedef struct {
  gsize digit_count;
  gsize cell_count;
  gsize token_count;    /* runs of cells without a separator */
  gsize invalid_offset; /* of the first invalid character, or the line's trimmed length */
} RowSummary;

/* The last offset of the digit at `offset`, which may be written as 1.0 or 1.000e+00. */
static gsize skip_zero_fraction(MazeLine line, gsize offset) {
  gsize digit_offset = offset;
  static const char *const prefixes[] = {".", "e+"};
  for (gsize i = 0; i < G_N_ELEMENTS(prefixes); i++) {
    gsize length = strlen(prefixes[i]);
    if (offset + length >= line.trimmed_length ||
        g_ascii_strncasecmp(line.text + offset + 1, prefixes[i], length) != 0)
      continue;
    for (offset += length; offset + 1 < line.trimmed_length && line.text[offset + 1] == '0';)
      offset++;
    /* As in 0.1, which must be rejected at its point. */
    if (offset + 1 < line.trimmed_length && line.text[offset + 1] == '1')
      return digit_offset;
  }
  return offset;
}

static RowSummary summarize_row(MazeLine line) {
  RowSummary row = {};
  for (bool was_cell = false; row.invalid_offset < line.trimmed_length; row.invalid_offset++) {
    char character = line.text[row.invalid_offset];
    bool is_digit = character == '0' || character == '1';
    if (!is_digit && !maze_get_mark(character) && !maze_is_one_of(character, SEPARATORS))
      break;
    row.digit_count += is_digit;
    bool is_cell = is_digit || maze_get_mark(character);
    row.cell_count += is_cell;
    row.token_count += is_cell && !was_cell;
    was_cell = is_cell;
    if (is_digit)
      row.invalid_offset = skip_zero_fraction(line, row.invalid_offset);
  }
  return row;
}

/* Skips the lines that have only separators, such as the brackets around an array. */
static gboolean read_row(MazeText *text, MazeLine *line, RowSummary *row) {
  while (maze_read_nonblank_line(text, line)) {
    *row = summarize_row(*line);
    if (row->cell_count > 0 || row->invalid_offset < line->trimmed_length)
      return TRUE;
  }
  return FALSE;
}

static bool is_num_file(MazeLine line, MazeText remaining_text) {
  if (!maze_num_format.is_first_line(line, remaining_text))
    return false;
  guint line_count = 0;
  do {
    if (maze_line_contains_any(line, "23456789"))
      return true;
    line_count++;
  } while (maze_read_nonblank_line(&remaining_text, &line));
  return line_count <= MAX_BINARY_NUM_LINES;
}

static gboolean is_first_line(MazeLine line, MazeText remaining_text) {
  RowSummary row = summarize_row(line);
  if (row.digit_count < 2 || is_num_file(line, remaining_text))
    return FALSE;
  if (row.invalid_offset < line.trimmed_length)
    return line.trimmed_length >= MIN_CORRUPT_ROW_LENGTH && maze_line_is_mostly(line, "01,;");
  /* A row of another length than the next is corrupt, unless it is a size such as "10 11". */
  bool is_size = row.token_count > 1 && row.token_count < row.cell_count;
  RowSummary next_row;
  return read_row(&remaining_text, &line, &next_row) && next_row.digit_count > 0 &&
         (!is_size || row.token_count == next_row.token_count);
}

static gboolean measure_and_allocate(MazeText text, GpfMazeFile *file, GError **error) {
  gsize width = 0;
  gsize height = 0;
  MazeLine line;
  for (RowSummary row; read_row(&text, &line, &row); height++) {
    if (row.invalid_offset < line.trimmed_length)
      return maze_reject_character(line, row.invalid_offset, "0, 1, S, A, G, E or B", error);
    if (height > 0 && row.cell_count != width)
      return maze_reject_input(error, "Line %zu has %zu cells, but the lines above have %zu.",
                               line.number, row.cell_count, width);
    width = row.cell_count;
  }
  return maze_file_allocate(file, width, height, error);
}

/* Reads the digits as marks and as 1 for solid. */
static gboolean read_cells(MazeText text, guint8 *cell, guint8 *found_marks, GError **error) {
  for (MazeLine line; maze_read_nonblank_line(&text, &line);) {
    for (gsize offset = 0; offset < line.trimmed_length; offset++) {
      char character = line.text[offset];
      if (character == '0' || character == '1') {
        *cell++ = character == '1' ? GPF_MAZE_SOLID : 0;
        offset = skip_zero_fraction(line, offset);
      } else if (maze_get_mark(character) && !maze_add_mark(line, offset, maze_get_mark(character),
                                                            cell++, found_marks, error)) {
        return FALSE;
      }
    }
  }
  return TRUE;
}

/* Whether the border is all 0 but for two cells, which is an outer wall with two openings. */
static bool has_border_of_zeros(const GpfMazeFile *file) {
  GpfMazeSize size = file->size;
  guint one_count = 0;
  for (guint y = 0; y < size.height; y++) {
    guint step = y == 0 || y + 1 == size.height ? 1 : MAX(size.width - 1, 1);
    for (guint x = 0; x < size.width; x += step)
      one_count += *maze_file_get_cell(file, (GpfMazePoint){x, y}) != 0;
  }
  return one_count == 2 && size.width > 2 && size.height > 2;
}

static gboolean read_binary_grid(MazeText text, GpfMazePolarity polarity, GpfMazeFile *file,
                                 GError **error) {
  guint8 found_marks = 0;
  if (!measure_and_allocate(text, file, error) ||
      !read_cells(text, file->cells->data, &found_marks, error))
    return FALSE;
  if (polarity == GPF_MAZE_POLARITY_INVERTED ||
      (polarity == GPF_MAZE_POLARITY_AUTO && !found_marks && has_border_of_zeros(file)))
    for (gsize i = 0; i < file->cells->size; i++)
      file->cells->data[i] ^= file->cells->data[i] & MAZE_ENDPOINT_BITS ? 0 : GPF_MAZE_SOLID;
  file->grid = TRUE;
  maze_mark_missing_endpoints(file, found_marks, false);
  return TRUE;
}

const MazeTextFormat maze_binary_grid_format = {is_first_line, read_binary_grid};
