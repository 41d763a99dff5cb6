/* gpf_maze_parse_image(): reads the pixels, and turns their best interpretation into cells. */
#include <string.h>

#include "maze/reader.h"
#include "maze/recognition/interpret.h"

/* By how much one primary exceeds both others in a tinted pixel, and in a saturated one. */
static constexpr guint8 MIN_TINT = 20;
static constexpr guint8 MIN_SATURATION = 48;

typedef struct {
  GpfMazeSize size;
  GpfMazeReadRow read_row;
  gpointer data;
  guint8 *luma;
  guint8 *hue_flags;
  guint present_hue_flags; /* atomic */
} ReadJob;

static inline guint8 composite_on_white(guint8 sample, guint8 alpha) {
  return 255 - (guint16)((255 - sample) * alpha + 255) / 256;
}

static inline guint8 get_hue_flags(MazeHue hue, guint8 primary, guint8 second, guint8 third) {
  guint8 max_other = MAX(second, third);
  guint8 excess = MAX(primary, max_other) - max_other;
  return (excess >= MIN_TINT ? MAZE_TINTED(hue) : 0) |
         (excess >= MIN_SATURATION ? MAZE_SATURATED(hue) : 0);
}

/* Returns the union of the row's `hue_flags`. */
static guint8 convert_row(const guint8 *restrict argb, gsize width, guint8 *restrict luma,
                          guint8 *restrict hue_flags) {
  guint8 present_flags = 0;
  for (gsize x = 0; x < width; x++) {
    guint8 red = composite_on_white(argb[4 * x + 1], argb[4 * x]);
    guint8 green = composite_on_white(argb[4 * x + 2], argb[4 * x]);
    guint8 blue = composite_on_white(argb[4 * x + 3], argb[4 * x]);
    luma[x] = gpf_maze_get_luma(red, green, blue);
    hue_flags[x] = get_hue_flags(MAZE_RED, red, green, blue) |
                   get_hue_flags(MAZE_GREEN, green, red, blue) |
                   get_hue_flags(MAZE_BLUE, blue, red, green);
    present_flags |= hue_flags[x];
  }
  return present_flags;
}

static void read_rows(gpointer data, gsize first, gsize end) {
  ReadJob *job = data;
  gsize width = job->size.width;
  g_autofree guint8 *argb = g_malloc(GPF_MAZE_ROW_BYTES(width));
  for (gsize y = first; y < end; y++) {
    job->read_row(job->data, y, argb);
    g_atomic_int_or(&job->present_hue_flags,
                    convert_row(argb, width, job->luma + y * width, job->hue_flags + y * width));
  }
}

typedef struct {
  const MazeInterpretation *interpretation;
  guint8 *cells;
} WriteJob;

static void write_rows(gpointer data, gsize first, gsize end) {
  const WriteJob *job = data;
  const MazeBitmap *walls = &job->interpretation->walls;
  const MazeBitmap *margin = &job->interpretation->outline.margin;
  for (gsize y = first; y < end; y++) {
    guint8 *row = job->cells + y * walls->width;
    memset(row, 0, walls->width);
    if (margin->words)
      maze_bitmap_paint_row(margin, y, GPF_MAZE_MARGIN, row);
    maze_bitmap_paint_row(walls, y, GPF_MAZE_SOLID, row);
  }
}

/* `lattice` is nullptr if the cells are pixels. */
static GpfMazePoint convert_to_cell(const MazeLattice *lattice, GpfMazePoint pixel) {
  return lattice ? maze_lattice_get_cell(lattice, pixel) : pixel;
}

static char *describe_findings(const MazeInterpretation *interpretation,
                               const MazeLattice *lattice) {
  static const char *const marker_names[] = {
      [MAZE_GREEN] = "green marker", [MAZE_RED] = "red marker", [MAZE_BLUE] = "blue marker"};
  GString *text = g_string_new(nullptr);
  const GArray *openings = interpretation->outline.openings;
  GpfMazePoint points[MAZE_MAX_LISTED_POINTS] = {};
  for (guint i = 0; i < MIN(openings->len, G_N_ELEMENTS(points)); i++)
    points[i] = convert_to_cell(lattice, g_array_index(openings, GpfMazePoint, i));
  if (interpretation->outline.is_enclosed)
    maze_append_points(text, "opening", points, openings->len);
  else
    g_string_append(text, "no outline");

  for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++) {
    guint count = 0;
    for (guint i = 0; i < interpretation->markers->len; i++) {
      MazeMarker marker = g_array_index(interpretation->markers, MazeMarker, i);
      if (marker.hue == hue && count++ < G_N_ELEMENTS(points))
        points[count - 1] = convert_to_cell(lattice, marker.point);
    }
    if (count > 0)
      maze_append_points(g_string_append(text, " and "), marker_names[hue], points, count);
  }
  if (interpretation->markers->len == 0)
    g_string_append(text, " and no markers");
  return g_string_free(text, FALSE);
}

static void mark_endpoints(const MazeInterpretation *interpretation, const MazeLattice *lattice,
                           GpfMazeFile *file) {
  for (guint role = 0; role < 2; role++) {
    if (interpretation->has_endpoint[role])
      *maze_file_get_cell(file, convert_to_cell(lattice, interpretation->endpoints[role])) |=
          role == 0 ? GPF_MAZE_START : GPF_MAZE_GOAL;
    else if (!file->endpoint_findings)
      file->endpoint_findings = describe_findings(interpretation, lattice);
  }
}

/* `hue_flags` is the storage of the cells, once the flags are no longer needed. */
static bool write_cells(const MazePixels *pixels, const MazeInterpretation *interpretation,
                        const GpfMazeParseOptions *options, GpfBytes *hue_flags, GpfMazeFile *file,
                        GError **error) {
  const MazeBitmap *walls = &interpretation->walls;
  if (options->detect_cells) {
    g_auto(MazeLattice) lattice = {};
    if (!maze_detect_cells(pixels, walls, &interpretation->outline.margin, &interpretation->cluster,
                           &lattice, file, error))
      return false;
    mark_endpoints(interpretation, &lattice, file);
    return true;
  }
  *file = (GpfMazeFile){gpf_bytes_ref(hue_flags),
                        {walls->width, walls->height},
                        .grid = TRUE,
                        .passage_width = interpretation->cluster.passage_width};
  if (!maze_run_ranges(pixels->context, walls->height, walls->width / 4 + 1, write_rows,
                       &(WriteJob){interpretation, hue_flags->data}, error))
    return false;
  mark_endpoints(interpretation, nullptr, file);
  return true;
}

gboolean gpf_maze_parse_image(GpfContext *context, GpfMazeSize size, GpfMazeReadRow read_row,
                              gpointer data, const GpfMazeParseOptions *options, GpfMazeFile *file,
                              GError **error) {
  g_return_val_if_fail(context && read_row && options && file && !file->cells, FALSE);
  if (!gpf_maze_check_size(size.width, size.height, error))
    return FALSE;
  g_autoptr(GpfBytes) luma = gpf_bytes_new(context, GPF_MEMORY_HOST, maze_get_area(size), error);
  g_autoptr(GpfBytes) hue_flags =
      luma ? gpf_bytes_new(context, GPF_MEMORY_HOST, maze_get_area(size), error) : nullptr;
  if (!hue_flags)
    return FALSE;
  ReadJob job = {size, read_row, data, luma->data, hue_flags->data, 0};
  if (!maze_run_ranges(context, size.height, size.width / 2 + 1, read_rows, &job, error))
    return FALSE;

  MazePixels pixels = {context, size, luma->data, hue_flags->data,
                       .present_hue_flags = job.present_hue_flags};
  g_auto(MazeInterpretation) interpretation = {};
  bool succeeded = maze_threshold_pixels(&pixels, error) &&
                   maze_interpret_pixels(&pixels, options, &interpretation, error) &&
                   maze_refine_interpretation(&pixels, options, &interpretation, error) &&
                   write_cells(&pixels, &interpretation, options, hue_flags, file, error);
  maze_bitmap_clear(&pixels.dark_pixels);
  return succeeded;
}
