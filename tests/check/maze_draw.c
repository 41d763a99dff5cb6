/* Compares rendered pixels with a reference renderer that fills rectangles. */
#include <math.h>
#include <string.h>

#include "gpf/maze_image.h"
#include "maze_samples.h"
#include "png_reader.h"
#include "support.h"

typedef struct {
  GpfMazeSize size;
  guint maze_count;
  guint8 *cells;
  GpfMazeImage image;
  guint8 *expected_indexes; /* a GpfMazePaletteIndex per pixel of each image */
} RenderCase;

typedef struct {
  guint8 *origin;
  gsize stride;
} Surface;

static void fill_rectangle(Surface surface, guint x, guint y, guint width, guint height,
                           GpfMazePaletteIndex palette_index) {
  for (guint row = y; row < y + height; row++)
    memset(surface.origin + row * surface.stride + x, palette_index, width);
}

static void draw_walls(Surface surface, const guint8 *cells, GpfMazeSize size, GpfMazeScale scale) {
  guint wall = scale.wall;
  guint pitch = wall + scale.passage;
  for (guint y = 0; y <= size.height; y++) {
    for (guint x = 0; x <= size.width; x++) {
      fill_rectangle(surface, x * pitch, y * pitch, wall, wall, GPF_MAZE_COLOR_WALL);
      if (test_maze_is_blocked(cells, size, x, y, GPF_MAZE_WEST))
        fill_rectangle(surface, x * pitch, y * pitch, wall, pitch, GPF_MAZE_COLOR_WALL);
      if (test_maze_is_blocked(cells, size, x, y, GPF_MAZE_NORTH))
        fill_rectangle(surface, x * pitch, y * pitch, pitch, wall, GPF_MAZE_COLOR_WALL);
      if (x < size.width && y < size.height && cells[y * size.width + x] & GPF_MAZE_SOLID)
        fill_rectangle(surface, x * pitch, y * pitch, pitch, pitch, GPF_MAZE_COLOR_WALL);
    }
  }
}

static void draw_path(Surface surface, const guint8 *cells, GpfMazeSize size, GpfMazeScale scale) {
  guint pitch = scale.wall + scale.passage;
  guint inset = scale.wall + scale.passage / 4;
  guint line_width = scale.passage - scale.passage / 4 * 2;
  for (guint i = 0; i < size.width * size.height; i++) {
    guint x = i % size.width;
    guint y = i / size.width;
    if (!(cells[i] & GPF_MAZE_PATH))
      continue;
    gboolean east = x + 1 < size.width && cells[i + 1] & GPF_MAZE_PATH &&
                    !test_maze_is_blocked(cells, size, x + 1, y, GPF_MAZE_WEST);
    gboolean south = y + 1 < size.height && cells[i + size.width] & GPF_MAZE_PATH &&
                     !test_maze_is_blocked(cells, size, x, y + 1, GPF_MAZE_NORTH);
    fill_rectangle(surface, x * pitch + inset, y * pitch + inset, line_width + east * pitch,
                   line_width, GPF_MAZE_COLOR_PATH);
    fill_rectangle(surface, x * pitch + inset, y * pitch + inset, line_width,
                   line_width + south * pitch, GPF_MAZE_COLOR_PATH);
  }
}

static void draw_marks(Surface surface, const guint8 *cells, GpfMazeSize size, GpfMazeScale scale) {
  guint pitch = scale.wall + scale.passage;
  guint inset = scale.passage / 6;
  guint diameter = scale.passage - scale.passage / 10 * 2;
  for (guint i = 0; i < size.width * size.height; i++) {
    guint left = i % size.width * pitch + scale.wall;
    guint top = i / size.width * pitch + scale.wall;
    if ((cells[i] & (GPF_MAZE_START | GPF_MAZE_GOAL)) == GPF_MAZE_GOAL)
      fill_rectangle(surface, left + inset, top + inset, scale.passage - 2 * inset,
                     scale.passage - 2 * inset, GPF_MAZE_COLOR_GOAL);
    for (guint y = 0; cells[i] & GPF_MAZE_START && y < scale.passage; y++)
      for (guint x = 0; x < scale.passage; x++)
        if (hypot(x + 0.5 - scale.passage / 2.0, y + 0.5 - scale.passage / 2.0) < diameter / 2.0)
          fill_rectangle(surface, left + x, top + y, 1, 1, GPF_MAZE_COLOR_START);
  }
}

static gsize get_pixel_count(const RenderCase *render_case) {
  return (gsize)render_case->image.width * render_case->image.height;
}

/* Every third maze is left unsolved. */
static RenderCase make_render_case(GRand *random, guint iteration) {
  static const GpfMazeScale scales[] = {{1, 1}, {1, 0}, {2, 1}, {5, 0}, {9, 2}, {1, 3}, {20, 4}};
  GpfMazeScale scale = scales[iteration % G_N_ELEMENTS(scales)];
  guint max_cells = 150 / (scale.passage + scale.wall);
  RenderCase render_case = {
      .size = {g_rand_int_range(random, 1, max_cells), g_rand_int_range(random, 1, max_cells / 2)},
      .maze_count = g_rand_int_range(random, 1, 5)};
  guint maze_width = gpf_maze_get_extent(scale, render_case.size.width);
  guint maze_height = gpf_maze_get_extent(scale, render_case.size.height);
  guint margin = iteration % 2 * g_rand_int_range(random, 0, 70);
  render_case.image = (GpfMazeImage){scale, maze_width + margin, maze_height + margin / 3,
                                     .colors = {0xf0e0d0, 0x102030, 0xc04080, 0x20c040, 0x4060f0},
                                     .has_marks = iteration % 3 == 1};

  gsize area = (gsize)render_case.size.width * render_case.size.height;
  render_case.cells = g_malloc(area * render_case.maze_count);
  render_case.expected_indexes = g_malloc0(get_pixel_count(&render_case) * render_case.maze_count);
  for (guint i = 0; i < render_case.maze_count; i++) {
    guint8 *cells = render_case.cells + i * area;
    test_maze_fill_random(random, render_case.size, scale.wall ? 0.15 : 0, 0.1, 1, cells);
    if ((iteration + i) % 3)
      test_maze_solve(cells, render_case.size);
    gsize stride = render_case.image.width;
    Surface surface = {render_case.expected_indexes + i * get_pixel_count(&render_case) +
                           margin / 6 * stride + margin / 2,
                       stride};
    draw_walls(surface, cells, render_case.size, scale);
    draw_path(surface, cells, render_case.size, scale);
    if (render_case.image.has_marks)
      draw_marks(surface, cells, render_case.size, scale);
  }
  return render_case;
}

static void for_each_render_case(void (*check)(GpfExecutor *, const RenderCase *,
                                               const GpfMazes *)) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint iteration = 0; iteration < 28; iteration++) {
    RenderCase render_case = make_render_case(random, iteration);
    g_autoptr(GpfBytes) cells = test_upload(executor, render_case.cells,
                                            (gsize)render_case.size.width *
                                                render_case.size.height * render_case.maze_count);
    check(executor, &render_case,
          &(GpfMazes){cells->data, render_case.size, render_case.maze_count});
    g_free(render_case.cells);
    g_free(render_case.expected_indexes);
  }
}

static void assert_png(const RenderCase *render_case, const guint8 *expected_indexes,
                       const guint8 *file, gsize size) {
  g_auto(TestImage) png = test_read_png(file, size);
  g_assert_cmpuint(png.width, ==, render_case->image.width);
  g_assert_cmpuint(png.height, ==, render_case->image.height);
  g_assert_cmpuint(png.depth, ==,
                   render_case->image.has_marks ? 4
                   : memchr(expected_indexes, GPF_MAZE_COLOR_PATH, get_pixel_count(render_case))
                       ? 2
                       : 1);
  const guint8 *row = g_bytes_get_data(png.rows, nullptr);
  for (guint y = 0; y < png.height; y++, row += (png.width * png.depth + 7) / 8) {
    for (guint bit = 0; bit < png.width * png.depth; bit += png.depth) {
      guint index = (guint8)(row[bit / 8] << bit % 8) >> (8 - png.depth);
      g_assert_cmphex(png.palette[index], ==, render_case->image.colors[*expected_indexes++]);
    }
  }
}

static void check_pngs(GpfExecutor *executor, const RenderCase *render_case,
                       const GpfMazes *mazes) {
  g_autofree gsize *offsets = g_new0(gsize, render_case->maze_count + 1);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) drawn =
      gpf_maze_draw_png(executor, mazes, &render_case->image, offsets + 1, &error);
  g_assert_no_error(error);
  g_autoptr(GBytes) files = test_download(drawn);
  for (guint i = 0; i < render_case->maze_count; i++)
    assert_png(render_case, render_case->expected_indexes + i * get_pixel_count(render_case),
               (const guint8 *)g_bytes_get_data(files, nullptr) + offsets[i],
               offsets[i + 1] - offsets[i]);
}

static void check_frames(GpfExecutor *executor, const RenderCase *render_case,
                         const GpfMazes *mazes) {
  static const struct {
    GpfPixelFormat format;
    guint size;
    guint8 palette[GPF_MAZE_COLOR_COUNT][4];
  } formats[] = {
      {GPF_PIXELS_RGB,
       3,
       {"\xf0\xe0\xd0", "\x10\x20\x30", "\xc0\x40\x80", "\x20\xc0\x40", "\x40\x60\xf0"}},
      {GPF_PIXELS_RGBA,
       4,
       {{0xf0, 0xe0, 0xd0, 255},
        {0x10, 0x20, 0x30, 255},
        {0xc0, 0x40, 0x80, 255},
        {0x20, 0xc0, 0x40, 255},
        {0x40, 0x60, 0xf0, 255}}},
      {GPF_PIXELS_BGRX,
       4,
       {{0xd0, 0xe0, 0xf0, 255},
        {0x30, 0x20, 0x10, 255},
        {0x80, 0x40, 0xc0, 255},
        {0x40, 0xc0, 0x20, 255},
        {0xf0, 0x60, 0x40, 255}}},
      {GPF_PIXELS_GRAY8, 1, {{227}, {29}, {110}, {129}, {103}}},
  };
  guint width = render_case->image.width;
  for (gsize f = 0; f < G_N_ELEMENTS(formats); f++) {
    gsize stride = GST_ROUND_UP_4(width * formats[f].size);
    gsize size = stride * render_case->image.height * render_case->maze_count;
    guint8 *bytes = g_malloc0(size);
    for (gsize i = 0; i < get_pixel_count(render_case) * render_case->maze_count; i++)
      memcpy(bytes + i / width * stride + i % width * formats[f].size,
             formats[f].palette[render_case->expected_indexes[i]], formats[f].size);
    g_autoptr(GBytes) expected = g_bytes_new_take(bytes, size);

    g_autoptr(GError) error = nullptr;
    g_autoptr(GpfBytes) drawn =
        gpf_maze_draw_frames(executor, mazes, &render_case->image, formats[f].format, &error);
    g_assert_no_error(error);
    g_autoptr(GBytes) actual = test_download(drawn);
    test_assert_equal(actual, expected);
  }
}

static void test_png_pixels_match_reference(void) {
  for_each_render_case(check_pngs);
}

static void test_frame_pixels_match_reference(void) {
  for_each_render_case(check_frames);
}

static void test_fitted_scale_is_maximal(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (guint iteration = 0; iteration < 2000; iteration++) {
    GpfMazeSize size = {g_rand_int_range(random, 1, 60), g_rand_int_range(random, 1, 60)};
    GpfMazeStyle style = {.grid = iteration % 2};
    guint dimension = g_rand_int_range(random, 1, 500);
    guint cell_count = MAX(size.width, size.height);
    GpfMazeScale scale;
    gboolean fits = gpf_maze_fit_scale(size, style, dimension, dimension, &scale, nullptr);
    g_assert_cmpint(fits, ==, dimension >= (style.grid ? cell_count : 2 * cell_count + 1));
    if (fits) {
      g_assert_cmpuint(gpf_maze_get_extent(scale, cell_count), <=, dimension);
      g_assert_cmpuint(gpf_maze_get_extent(scale, cell_count) + cell_count + 1, >=, dimension);
    }
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/draw/png-pixels-match-reference", test_png_pixels_match_reference);
  test_add("/maze/draw/frame-pixels-match-reference", test_frame_pixels_match_reference);
  test_add("/maze/draw/fitted-scale-is-maximal", test_fitted_scale_is_maximal);
  return g_test_run();
}
