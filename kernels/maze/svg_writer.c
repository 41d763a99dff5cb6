/* Each run of collinear walls is one stroke, and each run of solid cells one rectangle. */
#include "maze/svg_writer.h"

#include <math.h>

typedef struct {
  GpfContext *context;
  GString *text;
  const MazeOverlay *overlay;
  const GpfMazeImage *image;
  const guint8 *cells;
  GpfMazeSize size;
  guint pitch;
  GError *error;
} Writer;

/* Call once for each line of cells. Returns false if writing must stop. */
static bool check_progress(Writer *writer) {
  if (!writer->error && writer->text->len > GPF_MAX_FRAME_BYTES)
    g_set_error(&writer->error, GPF_ERROR, GPF_ERROR_LIMIT,
                "A maze of %ux%u cells exceeds the limit of 2 GiB as SVG. Render it as PNG.",
                writer->size.width, writer->size.height);
  return !writer->error && gpf_context_check_not_cancelled(writer->context, &writer->error);
}

/* Appends `prefix` and `value` to a tenth of a pixel. Unlike printf(), it ignores the locale. */
static void append_number(Writer *writer, const char *prefix, double value) {
  char digits[32];
  char *first = digits + sizeof digits;
  guint64 tenths = llround(fabs(value) * 10);
  if (tenths % 10) {
    *--first = '0' + tenths % 10;
    *--first = '.';
  }
  do
    *--first = '0' + (tenths /= 10) % 10;
  while (tenths >= 10);
  g_string_append(writer->text, prefix);
  if (value < 0)
    g_string_append_c(writer->text, '-');
  g_string_append_len(writer->text, first, digits + sizeof digits - first);
}

static void append_color(Writer *writer, const char *prefix, GpfMazePaletteIndex palette_index) {
  g_string_append_printf(writer->text, "%s\"#%06x\"", prefix, writer->image->colors[palette_index]);
}

static void append_move(Writer *writer, double x, double y) {
  append_number(writer, "M", x * writer->pitch);
  append_number(writer, " ", y * writer->pitch);
}

static guint8 get_walls(const Writer *writer, guint x, guint y) {
  return maze_get_drawn_walls(writer->cells, writer->size, x, y, writer->image->is_masked);
}

/* The horizontal walls for GPF_MAZE_NORTH, and the vertical ones for GPF_MAZE_WEST. */
static void append_walls(Writer *writer, guint8 wall) {
  bool is_horizontal = wall == GPF_MAZE_NORTH;
  guint line_count = (is_horizontal ? writer->size.height : writer->size.width) + 1;
  guint length = is_horizontal ? writer->size.width : writer->size.height;
  for (guint line = 0; line < line_count && check_progress(writer); line++) {
    for (guint begin = 0, end = 0; end <= length; end++) {
      if (end < length &&
          get_walls(writer, is_horizontal ? end : line, is_horizontal ? line : end) & wall)
        continue;
      if (end > begin) {
        append_move(writer, is_horizontal ? begin : line, is_horizontal ? line : begin);
        append_number(writer, is_horizontal ? "h" : "v", (double)(end - begin) * writer->pitch);
      }
      begin = end + 1;
    }
    g_string_append_c(writer->text, '\n');
  }
}

/* `width` by `height` cells from x,y, and the posts at its corners. */
static void append_rectangle(Writer *writer, guint x, guint y, guint width, guint height) {
  double wall = writer->image->scale.wall;
  append_move(writer, x - wall / 2 / writer->pitch, y - wall / 2 / writer->pitch);
  append_number(writer, "h", width * writer->pitch + wall);
  append_number(writer, "v", height * writer->pitch + wall);
  append_number(writer, "h", -(width * writer->pitch + wall));
  g_string_append_c(writer->text, 'z');
}

static void append_isolated_posts(Writer *writer) {
  for (guint y = 0; y <= writer->size.height && check_progress(writer); y++)
    for (guint x = 0; x <= writer->size.width; x++)
      if (!(get_walls(writer, x, y) & (GPF_MAZE_WEST | GPF_MAZE_NORTH)) &&
          !(x > 0 && get_walls(writer, x - 1, y) & GPF_MAZE_NORTH) &&
          !(y > 0 && get_walls(writer, x, y - 1) & GPF_MAZE_WEST) &&
          maze_has_post(writer->cells, writer->size, x, y, writer->image->is_masked))
        append_rectangle(writer, x, y, 0, 0);
}

/* Whether [begin, end) is a maximal run of solid cells in row `y`. */
static bool is_solid_run(const Writer *writer, guint y, guint begin, guint end) {
  const guint8 *row = writer->cells + (gsize)y * writer->size.width;
  guint8 common_bits = GPF_MAZE_SOLID;
  for (gsize x = begin; x < end; x++)
    common_bits &= row[x];
  return common_bits && !(begin > 0 && row[begin - 1] & GPF_MAZE_SOLID) &&
         !(end < writer->size.width && row[end] & GPF_MAZE_SOLID);
}

/* Equal runs in consecutive rows are merged. */
static void append_solid_cells(Writer *writer) {
  GpfMazeSize size = writer->size;
  for (guint y = 0; y < size.height && check_progress(writer); y++) {
    const guint8 *row = writer->cells + (gsize)y * size.width;
    for (guint begin = 0, end = 0; end <= size.width; end++) {
      if (end < size.width && row[end] & GPF_MAZE_SOLID)
        continue;
      if (end > begin && !(y > 0 && is_solid_run(writer, y - 1, begin, end))) {
        guint bottom = y + 1;
        while (bottom < size.height && is_solid_run(writer, bottom, begin, end))
          bottom++;
        append_rectangle(writer, begin, y, end - begin, bottom - y);
        g_string_append_c(writer->text, '\n');
      }
      begin = end + 1;
    }
  }
}

static void append_line(Writer *writer, guint point_count) {
  guint passage_width = writer->overlay->layout.passage_width;
  guint passage = writer->image->scale.passage;
  append_color(writer, "<path id=\"path\" fill=\"none\" stroke=", GPF_MAZE_COLOR_PATH);
  append_number(writer, " stroke-width=\"",
                passage_width > 1 ? 2 * MAZE_LINE_RADIUS * passage_width * passage
                                  : passage - 2 * maze_get_line_inset(passage));
  g_string_append(writer->text, passage_width > 1
                                    ? "\" stroke-linecap=\"round\" stroke-linejoin=\"round\" d=\""
                                    : "\" stroke-linecap=\"square\" d=\"");
  const MazeLinePoint *points = (const MazeLinePoint *)writer->overlay->line->data;
  MazeVector last = points[0].position;
  append_move(writer, last.x + 0.5, last.y + 0.5);
  for (guint i = point_count > 1; i < point_count; i++) {
    MazeVector point = points[i].position;
    MazeVector next = points[MIN(i + 1, point_count - 1)].position;
    bool is_collinear =
        (point.x == last.x && next.x == last.x) || (point.y == last.y && next.y == last.y);
    if (is_collinear && i + 1 < point_count)
      continue;
    append_number(writer, i % 8 ? "L" : "\nL", (point.x + 0.5) * writer->pitch);
    append_number(writer, " ", (point.y + 0.5) * writer->pitch);
    last = point;
  }
  g_string_append(writer->text, "\"/>\n");
}

static void append_mark(Writer *writer, guint32 index) {
  GpfMazePoint point = maze_get_point(writer->size, index);
  bool is_start = writer->cells[index] & GPF_MAZE_START;
  guint passage_width = writer->overlay->layout.passage_width;
  guint passage = writer->image->scale.passage;
  double radius = passage_width > 1
                      ? (is_start ? MAZE_START_RADIUS : MAZE_GOAL_RADIUS) * passage_width * passage
                      : maze_get_mark_size(passage, is_start) / 2.0;
  double corner_offset = is_start ? 0 : radius;
  append_number(writer, is_start ? "<circle class=\"start\" cx=\"" : "<rect class=\"goal\" x=\"",
                (point.x + 0.5) * writer->pitch - corner_offset);
  append_number(writer, is_start ? "\" cy=\"" : "\" y=\"",
                (point.y + 0.5) * writer->pitch - corner_offset);
  append_number(writer, is_start ? "\" r=\"" : "\" width=\"", radius + corner_offset);
  if (!is_start)
    append_number(writer, "\" height=\"", 2 * radius);
  append_color(writer, "\" fill=", is_start ? GPF_MAZE_COLOR_START : GPF_MAZE_COLOR_GOAL);
  g_string_append(writer->text, "/>\n");
}

/* Within the group, the origin is the centre of the top left post. */
static void append_header(Writer *writer) {
  const GpfMazeImage *image = writer->image;
  guint64 left = (image->width - gpf_maze_get_extent(image->scale, writer->size.width)) / 2;
  guint64 top = (image->height - gpf_maze_get_extent(image->scale, writer->size.height)) / 2;
  g_string_append_printf(writer->text,
                         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
                         "viewBox=\"0 0 %u %u\">\n<rect width=\"%u\" height=\"%u\"",
                         image->width, image->height, image->width, image->height, image->width,
                         image->height);
  append_color(writer, " fill=", GPF_MAZE_COLOR_PASSAGE);
  append_number(writer, "/>\n<g transform=\"translate(", left + image->scale.wall / 2.0);
  append_number(writer, " ", top + image->scale.wall / 2.0);
  g_string_append(writer->text, ")\">\n");
}

GpfBytes *maze_write_svg(GpfContext *context, const MazeOverlay *overlay, const GpfMazeImage *image,
                         double hidden_fraction, GError **error) {
  g_autoptr(GString) text = g_string_new(nullptr);
  Writer writer = {context,
                   text,
                   overlay,
                   image,
                   overlay->cells->data,
                   overlay->layout.size,
                   image->scale.passage + image->scale.wall,
                   nullptr};
  append_header(&writer);
  guint point_count = maze_overlay_count_points(overlay, hidden_fraction);
  if (point_count > 0)
    append_line(&writer, point_count);
  for (guint i = 0; image->has_marks && i < overlay->endpoints->len; i++)
    append_mark(&writer, g_array_index(overlay->endpoints, guint32, i));
  if (image->scale.wall > 0) {
    append_color(&writer, "<path id=\"walls\" fill=\"none\" stroke=", GPF_MAZE_COLOR_WALL);
    append_number(&writer, " stroke-linecap=\"square\" stroke-width=\"", image->scale.wall);
    g_string_append(text, "\" d=\"");
    append_walls(&writer, GPF_MAZE_NORTH);
    append_walls(&writer, GPF_MAZE_WEST);
    g_string_append(text, "\"/>\n");
  }
  append_color(&writer, "<path id=\"solid\" fill=", GPF_MAZE_COLOR_WALL);
  g_string_append(text, " d=\"");
  if (image->scale.wall > 0)
    append_isolated_posts(&writer);
  if (!image->is_masked)
    append_solid_cells(&writer);
  g_string_append(text, "\"/>\n</g>\n</svg>\n");
  if (!check_progress(&writer)) {
    g_propagate_error(error, writer.error);
    return nullptr;
  }
  gsize size = text->len;
  char *data = g_string_free(g_steal_pointer(&text), FALSE);
  return gpf_bytes_wrap(data, size, g_free, data);
}
