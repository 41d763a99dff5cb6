/* Compares the bitmap operations and the component labelling with per-pixel definitions. */
#include <math.h>

#include "maze/components.h"
#include "support.h"

typedef void (*Check)(GpfContext *context, GRand *random, const guint8 *pixels, MazeBitmap *bitmap);

/* The sizes cross word and band boundaries. */
static void for_each_bitmap(Check check) {
  static const GpfMazeSize sizes[] = {{1, 1}, {1, 70}, {63, 3}, {64, 9}, {65, 130}, {200, 7}};
  static const double densities[] = {0, 0.004, 0.45, 0.6, 1};
  g_autoptr(GpfContext) context = gpf_context_new(3);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (gsize i = 0; i < G_N_ELEMENTS(sizes) * G_N_ELEMENTS(densities); i++) {
    GpfMazeSize size = sizes[i / G_N_ELEMENTS(densities)];
    g_autofree guint8 *pixels = g_malloc(maze_get_area(size));
    for (guint index = 0; index < maze_get_area(size); index++)
      pixels[index] = g_rand_double(random) < densities[i % G_N_ELEMENTS(densities)];
    g_auto(MazeBitmap) bitmap = {};
    g_assert_true(maze_bitmap_init_from_bytes(&bitmap, context, pixels, size, 1, nullptr));
    check(context, random, pixels, &bitmap);
  }
}

static void check_dilation(GpfContext *context, GRand *random, const guint8 *pixels,
                           MazeBitmap *bitmap) {
  int width = bitmap->width;
  int height = bitmap->height;
  int radius_x = g_rand_int_range(random, 0, g_rand_boolean(random) ? 4 : 170);
  int radius_y = g_rand_int_range(random, 0, 7);
  maze_bitmap_dilate(bitmap, radius_x, radius_y);
  for (int y = 0; y < height; y++) {
    g_autofree guint8 *actual = g_malloc0(width);
    maze_bitmap_paint_row(bitmap, y, 1, actual);
    for (int x = 0; x < width; x++) {
      guint8 expected = 0;
      for (int v = MAX(y - radius_y, 0); v <= MIN(y + radius_y, height - 1); v++)
        for (int u = MAX(x - radius_x, 0); u <= MIN(x + radius_x, width - 1); u++)
          /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the bitmap has this size */
          expected |= pixels[v * width + u];
      g_assert_cmpuint(actual[x], ==, expected);
    }
  }
}

static void check_distances(GpfContext *context, GRand *random, const guint8 *pixels,
                            MazeBitmap *bitmap) {
  for (guint trial = 0; trial < 20; trial++) {
    MazeVector position = {g_rand_double(random) * (bitmap->width - 1),
                           g_rand_double(random) * (bitmap->height - 1)};
    float limit = g_rand_double_range(random, 0.5, 90);
    float expected = limit;
    for (guint y = 0; y < bitmap->height; y++)
      for (guint x = 0; x < bitmap->width; x++)
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the sizes are equal */
        if (pixels[y * bitmap->width + x])
          expected = fminf(expected, hypotf(x - position.x, y - position.y));
    g_assert_cmpfloat_with_epsilon(maze_bitmap_find_nearest(bitmap, position, limit, nullptr),
                                   expected, 1e-3);
  }
}

/* Clears the component of pixel `index` in `pixels`, and checks its labels. Returns its area. */
static guint flood_component(guint8 *pixels, GpfMazeSize size, guint32 index,
                             MazeConnectivity connectivity, const MazeLabeling *labeling,
                             guint32 expected_label) {
  g_autofree guint32 *queue = g_new(guint32, maze_get_area(size));
  guint area = 0;
  queue[area++] = index;
  pixels[index] = 0;
  for (guint head = 0; head < area; head++) {
    GpfMazePoint point = maze_get_point(size, queue[head]);
    g_assert_cmpuint(maze_labeling_get_label(labeling, point), ==, expected_label);
    for (guint neighbour = 0; neighbour < 9; neighbour++) {
      guint x = point.x + neighbour % 3 - 1;
      guint y = point.y + neighbour / 3 - 1;
      if (x < size.width && y < size.height && pixels[y * size.width + x] &&
          (connectivity == MAZE_8_CONNECTED || neighbour % 2 == 1)) {
        queue[area++] = y * size.width + x;
        pixels[y * size.width + x] = 0;
      }
    }
  }
  return area;
}

static void check_components(GpfContext *context, GRand *random, const guint8 *pixels,
                             MazeBitmap *bitmap) {
  GpfMazeSize size = {bitmap->width, bitmap->height};
  for (MazeConnectivity connectivity = MAZE_4_CONNECTED; connectivity <= MAZE_8_CONNECTED;
       connectivity++) {
    g_auto(MazeLabeling) labeling = {};
    g_assert_true(maze_label_components(context, bitmap, connectivity, &labeling, nullptr));
    g_autofree guint8 *unvisited = g_memdup2(pixels, maze_get_area(size));
    guint32 label = 0;
    for (guint32 index = 0; index < maze_get_area(size); index++) {
      if (!unvisited[index])
        continue;
      guint area = flood_component(unvisited, size, index, connectivity, &labeling, label);
      g_assert_cmpuint(labeling.components[label++].area, ==, area);
    }
    g_assert_cmpuint(labeling.component_count, ==, label);
  }
}

static void test_dilation_matches_definition(void) {
  for_each_bitmap(check_dilation);
}

static void test_nearest_pixel_matches_exhaustive_search(void) {
  for_each_bitmap(check_distances);
}

static void test_components_match_flood_fill(void) {
  for_each_bitmap(check_components);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/maze/bitmap/dilation", test_dilation_matches_definition);
  test_add("/maze/bitmap/nearest-pixel", test_nearest_pixel_matches_exhaustive_search);
  test_add("/maze/bitmap/components", test_components_match_flood_fill);
  return g_test_run();
}
