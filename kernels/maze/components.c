/* Union-find on runs. Threads label bands of rows, which are then joined at their seams. Until the
 * final pass, a run's `label` is the index of its parent, which never exceeds its own index. */
#include "maze/components.h"

#include "runtime/pages.h"

static constexpr guint BAND_ROWS = 64;

typedef struct {
  const MazeBitmap *bitmap;
  MazeConnectivity connectivity;
  MazeLabeling *labeling;
} Job;

/* The pixels of word `index` that differ from their left neighbours. */
static guint64 get_edges(const guint64 *row, gsize index) {
  return row[index] ^ (row[index] << 1 | (index > 0 ? row[index - 1] >> 63 : 0));
}

static void count_runs(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  for (gsize y = first; y < end; y++) {
    const guint64 *row = maze_bitmap_get_row(job->bitmap, y);
    guint32 edge_count = 0;
    for (gsize i = 0; i < job->bitmap->stride; i++)
      edge_count += __builtin_popcountll(get_edges(row, i));
    job->labeling->row_offsets[y + 1] = edge_count / 2;
  }
}

static void extract_runs(const Job *job, guint y) {
  const guint64 *row = maze_bitmap_get_row(job->bitmap, y);
  MazeRun *runs = job->labeling->runs;
  guint32 index = job->labeling->row_offsets[y];
  bool is_inside = false;
  for (gsize i = 0; i < job->bitmap->stride; i++) {
    for (guint64 edges = get_edges(row, i); edges; edges &= edges - 1, is_inside = !is_inside) {
      guint32 x = i * 64 + __builtin_ctzll(edges);
      if (is_inside)
        runs[index++].end = x;
      else
        runs[index] = (MazeRun){x, x, index};
    }
  }
}

static guint32 find_root(MazeRun *runs, guint32 index) {
  while (runs[index].label != index)
    index = runs[index].label = runs[runs[index].label].label;
  return index;
}

/* Unites the runs of row `y` with those that they touch in the row above. */
static void join_rows(const Job *job, guint y) {
  MazeRun *runs = job->labeling->runs;
  const guint32 *offsets = job->labeling->row_offsets;
  guint32 reach = job->connectivity == MAZE_8_CONNECTED;
  for (guint32 upper = offsets[y - 1], lower = offsets[y];
       upper < offsets[y] && lower < offsets[y + 1];) {
    if (runs[upper].begin < runs[lower].end + reach &&
        runs[lower].begin < runs[upper].end + reach) {
      guint32 upper_root = find_root(runs, upper);
      guint32 lower_root = find_root(runs, lower);
      runs[MAX(upper_root, lower_root)].label = MIN(upper_root, lower_root);
    }
    bool upper_ends_first = runs[upper].end < runs[lower].end;
    upper += upper_ends_first;
    lower += !upper_ends_first;
  }
}

static void label_bands(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  for (guint y = first * BAND_ROWS; y < MIN(end * BAND_ROWS, job->bitmap->height); y++) {
    extract_runs(job, y);
    if (y % BAND_ROWS > 0)
      join_rows(job, y);
  }
}

static bool measure_components(MazeLabeling *labeling, GError **error) {
  MazeRun *runs = labeling->runs;
  guint32 component_count = 0;
  for (guint32 i = 0, run_count = labeling->row_offsets[labeling->height]; i < run_count; i++)
    runs[i].label = runs[i].label == i ? component_count++ : runs[runs[i].label].label;

  MazeComponent *components = gpf_pages_new((component_count + 1) * sizeof *components, error);
  if (!components)
    return false;
  for (guint32 i = 0; i < component_count; i++)
    components[i] = (MazeComponent){.bounds = {G_MAXUINT, G_MAXUINT, 0, 0}};
  for (guint y = 0; y < labeling->height; y++) {
    MAZE_FOR_EACH_RUN (run, labeling, y) {
      MazeComponent *component = &components[run->label];
      component->bounds =
          maze_unite_rectangles(component->bounds, (MazeRectangle){run->begin, y, run->end, y + 1});
      component->run_count++;
      component->area += run->end - run->begin;
    }
  }
  labeling->components = components;
  labeling->component_count = component_count;
  return true;
}

bool maze_label_components(GpfContext *context, const MazeBitmap *bitmap,
                           MazeConnectivity connectivity, MazeLabeling *labeling, GError **error) {
  Job job = {bitmap, connectivity, labeling};
  guint height = labeling->height = bitmap->height;
  guint32 *offsets = labeling->row_offsets = gpf_pages_new((height + 1) * sizeof *offsets, error);
  if (!offsets || !maze_run_ranges(context, height, bitmap->stride * 4, count_runs, &job, error))
    return false;
  offsets[0] = 0;
  for (guint y = 0; y < height; y++)
    offsets[y + 1] += offsets[y];

  labeling->runs = gpf_pages_new((offsets[height] + 1) * sizeof(MazeRun), error);
  if (!labeling->runs || !maze_run_ranges(context, (height + BAND_ROWS - 1) / BAND_ROWS,
                                          BAND_ROWS * bitmap->stride * 8, label_bands, &job, error))
    return false;
  for (guint y = BAND_ROWS; y < height; y += BAND_ROWS)
    join_rows(&job, y);
  return measure_components(labeling, error);
}

void maze_labeling_clear(MazeLabeling *labeling) {
  g_clear_pointer(&labeling->runs, gpf_pages_free);
  g_clear_pointer(&labeling->row_offsets, gpf_pages_free);
  g_clear_pointer(&labeling->components, gpf_pages_free);
  labeling->component_count = 0;
}

guint32 maze_labeling_get_label(const MazeLabeling *labeling, GpfMazePoint point) {
  MAZE_FOR_EACH_RUN (run, labeling, point.y)
    if (run->begin <= point.x && point.x < run->end)
      return run->label;
  return MAZE_NO_LABEL;
}
