/* Every input is either rejected with an ASCII message, or parsed to a well-formed maze. A maze
 * with walls and both endpoints must also round-trip through micromouse text. */
#include <stdint.h>

#include "gpf/maze_file.h"
#include "maze/cells.h"

static void assert_well_formed(const GpfMazeFile *file) {
  GpfMazeSize size = file->size;
  g_assert_cmpuint(file->cells->size, ==, maze_get_area(size));
  guint start_count = 0;
  for (guint i = 0; i < maze_get_area(size); i++) {
    const guint8 *cell = file->cells->data + i;
    guint8 inner_sides = maze_get_inner_sides(size, i % size.width, i / size.width);
    start_count += *cell & GPF_MAZE_START;
    g_assert_false(*cell & (GPF_MAZE_PATH | (file->grid ? GPF_MAZE_WALLS : GPF_MAZE_SOLID)));
    g_assert_true(file->grid ||
                  !((*cell ^ maze_get_facing_walls(cell, size.width, inner_sides)) & inner_sides));
  }
  g_assert_cmpuint(start_count, <=, 1);
}

static void assert_text_round_trip(const GpfMazeFile *file) {
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CPU, nullptr);
  g_autoptr(GpfBytes) text = gpf_maze_write_text(executor, file->cells, file->size, 0, nullptr);
  g_auto(GpfMazeFile) reparsed = {};
  g_assert_true(
      gpf_maze_parse(text->data, text->size, &(GpfMazeParseOptions){}, &reparsed, nullptr));
  g_assert_cmpmem(reparsed.cells->data, reparsed.cells->size, file->cells->data, file->cells->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  g_auto(GpfMazeFile) file = {};
  g_autoptr(GError) error = nullptr;
  if (!gpf_maze_parse(data, size, &(GpfMazeParseOptions){}, &file, &error)) {
    g_assert_true(g_str_is_ascii(error->message));
    return 0;
  }
  assert_well_formed(&file);
  if (!file.grid && !file.endpoint_findings)
    assert_text_round_trip(&file);
  return 0;
}
