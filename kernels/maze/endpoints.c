/* The start and the goal of a maze file that does not mark them. */
#include "maze/reader.h"

void maze_append_points(GString *text, const char *noun, const GpfMazePoint *points, guint count) {
  if (count == 0)
    g_string_append_printf(text, "no %ss", noun);
  else
    g_string_append_printf(text, "%u %s%s", count, noun, count == 1 ? "" : "s");
  for (guint i = 0; i < MIN(count, MAZE_MAX_LISTED_POINTS); i++)
    g_string_append_printf(text, "%s%u,%u", i == 0 ? " (at " : "; ", points[i].x, points[i].y);
  if (count > 0)
    g_string_append(text, count > MAZE_MAX_LISTED_POINTS ? "; ...)" : ")");
}

bool maze_is_at_endpoint(const GpfMazeFile *file, GpfMazePoint point) {
  const guint8 *cell = maze_file_get_cell(file, point);
  guint8 marks = *cell;
  guint8 sides = file->grid ? maze_get_inner_sides(file->size, point.x, point.y) : 0;
  for (guint side = 0; side < MAZE_SIDE_COUNT; side++)
    if (sides & maze_get_wall_bit(side))
      marks |= cell[maze_get_index_delta(side, file->size.width)];
  return marks & MAZE_ENDPOINT_BITS;
}

/* A border cell without its outer wall or, in a grid, a run of open border cells. */
typedef struct {
  guint32 first_index;
  guint32 last_index;
  bool is_at_endpoint;
} Opening;

/* Border cell number `step`, clockwise from the top left. */
static GpfMazePoint get_border_point(GpfMazeSize size, guint step) {
  guint right = size.width - 1;
  guint bottom = size.height - 1;
  if (step <= right + bottom)
    return (GpfMazePoint){MIN(step, right), step - MIN(step, right)};
  step -= right + bottom;
  return (GpfMazePoint){right - MIN(step, right), bottom - (step - MIN(step, right))};
}

static void merge_openings(Opening *opening, Opening other) {
  *opening = (Opening){MIN(opening->first_index, other.first_index),
                       MAX(opening->last_index, other.last_index),
                       opening->is_at_endpoint || other.is_at_endpoint};
}

static int compare_openings(gconstpointer a, gconstpointer b) {
  return (int)(((const Opening *)a)->first_index - ((const Opening *)b)->first_index);
}

/* In raster order, without those at a marked endpoint. */
static GArray *find_unmarked_openings(const GpfMazeFile *file) {
  GpfMazeSize size = file->size;
  bool is_line = size.width == 1 || size.height == 1;
  guint step_count = is_line ? maze_get_area(size) : 2 * (size.width + size.height - 2);
  GArray *openings = g_array_new(FALSE, FALSE, sizeof(Opening));
  bool is_continued = false;
  for (guint step = 0; step < step_count; step++) {
    GpfMazePoint point = get_border_point(size, step);
    guint32 index = point.y * size.width + point.x;
    bool is_open = (maze_get_walls(file->cells->data[index]) |
                    maze_get_inner_sides(size, point.x, point.y)) != GPF_MAZE_WALLS;
    Opening opening = {index, index, maze_is_at_endpoint(file, point)};
    if (is_open && is_continued)
      merge_openings(&g_array_index(openings, Opening, openings->len - 1), opening);
    else if (is_open)
      g_array_append_val(openings, opening);
    is_continued = is_open && file->grid;
  }
  Opening *list = (Opening *)openings->data;
  guint count = openings->len;
  if (is_continued && !is_line && count > 1 && list[0].first_index == 0)
    merge_openings(&list[0], list[--count]);

  guint unmarked_count = 0;
  for (guint i = 0; i < count; i++)
    if (!list[i].is_at_endpoint)
      list[unmarked_count++] = list[i];
  g_array_sort(g_array_set_size(openings, unmarked_count), compare_openings);
  return openings;
}

void maze_mark_contest_endpoints(GpfMazeFile *file, guint8 found_marks) {
  GpfMazeSize size = file->size;
  if (!(found_marks & GPF_MAZE_START))
    file->cells->data[(size.height - 1) * size.width] |= GPF_MAZE_START;
  if (found_marks & GPF_MAZE_GOAL)
    return;
  for (guint y = (size.height - 1) / 2; y <= size.height / 2; y++)
    for (guint x = (size.width - 1) / 2; x <= size.width / 2; x++)
      file->cells->data[y * size.width + x] |= GPF_MAZE_GOAL;
}

static char *describe_findings(const GpfMazeFile *file, const GArray *openings,
                               guint8 found_marks) {
  GpfMazePoint points[MAZE_MAX_LISTED_POINTS] = {};
  for (guint i = 0; i < MIN(openings->len, G_N_ELEMENTS(points)); i++)
    points[i] = maze_get_point(file->size, g_array_index(openings, Opening, i).first_index);
  GString *text = g_string_new(nullptr);
  maze_append_points(text, found_marks ? "unmarked opening" : "opening", points, openings->len);
  g_string_append(text, found_marks == GPF_MAZE_START ? " and a start mark"
                        : found_marks                 ? " and a goal mark"
                                                      : " and no marks");
  return g_string_free(text, FALSE);
}

void maze_mark_missing_endpoints(GpfMazeFile *file, guint8 found_marks, bool may_be_contest) {
  if (found_marks == MAZE_ENDPOINT_BITS)
    return;
  g_autoptr(GArray) openings = find_unmarked_openings(file);
  const Opening *list = (const Opening *)openings->data;
  guint missing_count = found_marks ? 1 : 2;
  bool has_contest_entrance = !found_marks && openings->len == 1 &&
                              list[0].first_index == (file->size.height - 1) * file->size.width;
  if (may_be_contest && (openings->len == 0 || has_contest_entrance)) {
    maze_mark_contest_endpoints(file, found_marks);
    return;
  }
  if (!(found_marks & GPF_MAZE_START) && openings->len > 0 && openings->len <= missing_count)
    file->cells->data[list[0].first_index] |= GPF_MAZE_START;
  if (openings->len != missing_count)
    file->endpoint_findings = describe_findings(file, openings, found_marks);
  else if (!(found_marks & GPF_MAZE_GOAL))
    file->cells->data[list[missing_count - 1].last_index] |= GPF_MAZE_GOAL;
}
