/* Every image is either rejected or parsed to a maze with at most one start, and its path can be
 * centred. The input is a byte each for the options, the width and the zoom, and then the pixels.
 */
#include <stdint.h>
#include <string.h>

#include "gpf/maze_file.h"
#include "maze/overlay.h"

static constexpr gsize HEADER_SIZE = 3;
static constexpr gsize MAX_PIXELS = 1024;

typedef struct {
  const guint8 *pixels; /* two bits each of red, green, blue and noise */
  guint width;
  guint zoom;
} Image;

static void read_row(gpointer data, guint y, guint8 *argb) {
  const Image *image = data;
  for (guint x = 0; x < image->width * image->zoom; x++) {
    guint8 pixel = image->pixels[y / image->zoom * image->width + x / image->zoom];
    *argb++ = 255;
    for (guint channel = 0; channel < 3; channel++)
      *argb++ = (pixel >> 2 * channel & 3) * 80 + (pixel >> 6) * (x % 5);
  }
}

static void solve_and_paint(GpfContext *context, const GpfMazeFile *file) {
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CPU, nullptr);
  GpfMazeSolveResult result;
  g_autoptr(GpfBytes) solved =
      gpf_maze_solve(executor, &(GpfMazes){file->cells->data, file->size, 1},
                     (GpfMazeEndpoints){GPF_MAZE_AS_MARKED, GPF_MAZE_AS_MARKED}, &result, nullptr);
  g_assert_cmpuint(result.start_count, <=, 1);
  g_assert_true(file->endpoint_findings || (result.start_count == 1 && result.goal_count == 1));
  MazeOverlay overlay = {.layout = {file->size, file->grid, file->is_masked, file->passage_width}};
  g_assert_true(maze_overlay_load(&overlay, executor, solved, nullptr));
  g_assert_cmpint(overlay.path->len, ==, result.length + 1);
  gpf_bytes_unref(maze_overlay_paint(&overlay, executor, 0, true, nullptr));
  maze_overlay_clear(&overlay);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size <= HEADER_SIZE)
    return 0;
  gsize pixel_count = MIN(size - HEADER_SIZE, MAX_PIXELS);
  Image image = {data + HEADER_SIZE, MIN(data[1] % 32U + 1, pixel_count), data[2] % 4 + 1};
  GpfMazeParseOptions options = {data[0] % 3, data[0] >> 6 & 1, data[0] >> 7};
  GpfMazeSize image_size = {image.width * image.zoom, pixel_count / image.width * image.zoom};
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_auto(GpfMazeFile) file = {};
  g_autoptr(GError) error = nullptr;
  if (gpf_maze_parse_image(context, image_size, read_row, &image, &options, &file, &error))
    solve_and_paint(context, &file);
  else
    g_assert_true(error->code == GPF_ERROR_WRONG_TYPE &&
                  (options.detect_cells || strstr(error->message, "too thin or too faint")));
  return 0;
}
