/* Detects the format of a maze file. */
#include <string.h>

#include "maze/reader.h"

/* Maximum number of non-blank title lines before the maze. */
#define MAX_TITLE_LINES 100

#define UTF8_BOM "\xef\xbb\xbf"

/* The grid is probed last, because it is the most likely to match a title line. */
static const MazeTextFormat *const text_formats[] = {
    &maze_movingai_format,    &maze_box_drawing_format, &maze_micromouse_format,
    &maze_binary_grid_format, &maze_num_format,         &maze_hash_grid_format,
};

/* Recognized formats that get a specific error message. */
static const struct {
  const char *magic;
  const char *message;
} unsupported_formats[] = {
    {"\x89PNG", "The input is a PNG file. Decode it to raw pixels first."},
    {"\xff\xd8\xff", "The input is a JPEG file. Decode it to raw pixels first."},
    {"\xff\xfe", "The input is UTF-16 text. Save it as UTF-8 or ASCII."},
    {"\xfe\xff", "The input is UTF-16 text. Save it as UTF-8 or ASCII."},
};

static gboolean has_prefix(const guint8 *data, gsize size, const char *prefix) {
  return size >= strlen(prefix) && memcmp(data, prefix, strlen(prefix)) == 0;
}

/* A .maz file has only bytes below 0x10. Text can too, but only if it is all white space. */
static gboolean is_maz(const guint8 *data, gsize size) {
  gboolean is_blank = TRUE;
  for (gsize i = 0; i < size; i++) {
    if (data[i] > 0x0f)
      return FALSE;
    is_blank &= g_ascii_isspace(data[i]) != 0;
  }
  return !is_blank;
}

/* Advances `text` to the first line of `format`. Returns FALSE if there is none. */
static gboolean skip_title(const MazeTextFormat *format, MazeText *text) {
  MazeText remaining_text = *text;
  MazeLine line;
  for (guint i = 0; i <= MAX_TITLE_LINES && maze_read_nonblank_line(&remaining_text, &line); i++) {
    if (format->is_first_line(line, remaining_text)) {
      *text = (MazeText){line.text, remaining_text.end, line.number - 1};
      return TRUE;
    }
  }
  return FALSE;
}

static gboolean reject_type(const char *message, GError **error) {
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE, message);
  return FALSE;
}

/* Characters that stand for ASCII ones: filled blocks, light shades, and the no-break space. */
static const struct {
  const char *character;
  char replacement;
} substitutions[] = {
    {"\u2588", '#'}, {"\u2593", '#'}, {"\u25a0", '#'}, {"\u2b1b", '#'},
    {"\u2591", '.'}, {"\u2b1c", '.'}, {"\u00b7", '.'}, {"\u00a0", ' '},
};

/* Returns the text with those substitutions, or nullptr if it cannot have any. */
static GString *substitute_characters(MazeText text) {
  gsize size = text.end - text.next;
  if (!memchr(text.next, 0xe2, size) && !memchr(text.next, 0xc2, size))
    return nullptr;
  GString *result = g_string_sized_new(size);
  while (text.next < text.end) {
    char character = *text.next;
    gsize length = 1;
    for (gsize i = 0; character & 0x80 && i < G_N_ELEMENTS(substitutions); i++) {
      if (has_prefix((const guint8 *)text.next, text.end - text.next, substitutions[i].character)) {
        character = substitutions[i].replacement;
        length = strlen(substitutions[i].character);
      }
    }
    g_string_append_c(result, character);
    text.next += length;
  }
  return result;
}

gboolean gpf_maze_parse(const guint8 *data, gsize size, const GpfMazeParseOptions *options,
                        GpfMazeFile *file, GError **error) {
  g_return_val_if_fail((data || size == 0) && options && file && !file->cells, FALSE);
  if (size == 0)
    return reject_type("The input is empty; expected a maze file.", error);
  for (gsize i = 0; i < G_N_ELEMENTS(unsupported_formats); i++)
    if (has_prefix(data, size, unsupported_formats[i].magic))
      return reject_type(unsupported_formats[i].message, error);
  if (is_maz(data, size))
    return maze_read_maz(data, size, file, error);

  MazeText text = {(const char *)data, (const char *)data + size, 0};
  text.next += has_prefix(data, size, UTF8_BOM) ? strlen(UTF8_BOM) : 0;
  g_autoptr(GString) substituted = substitute_characters(text);
  if (substituted)
    text = (MazeText){substituted->str, substituted->str + substituted->len, 0};
  for (gsize i = 0; i < G_N_ELEMENTS(text_formats); i++)
    if (skip_title(text_formats[i], &text))
      return text_formats[i]->read(text, options->polarity, file, error);
  return reject_type(
      "The input is not a maze. Supported formats are micromouse text, wall art, box drawings, "
      ".maz, .num, grids of # or of 0 and 1, and MovingAI maps, with text in UTF-8 or ASCII.",
      error);
}

void gpf_maze_file_clear(GpfMazeFile *file) {
  g_return_if_fail(file);
  g_clear_pointer(&file->cells, gpf_bytes_unref);
  g_clear_pointer(&file->endpoint_findings, g_free);
}
