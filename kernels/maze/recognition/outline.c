/* The outline of a maze of any shape. The margin is the area that a probe sweeps, coming from
 * beyond the image, if it is too large to enter a passage. Openings are where the passages touch
 * that area. A notch in the outline that the probe cannot enter is a pocket, which is harmless: it
 * is not connected to the passages, unless an opening leads into it. */
#include <string.h>

#include "maze/recognition/recognition.h"

/* In passage widths. An opening may be twice this wide. */
static constexpr guint PROBE_RADIUS = 2;
/* Of the outline's length. With more gaps, the walls are obstacles on an open map. */
static constexpr double MAX_GAP_FRACTION = 0.22;
static constexpr double MIN_PASSAGE_FRACTION = 0.05;
/* In passage widths. A narrower gap is a crack in a faint wall. */
static constexpr float MIN_OPENING_WIDTH = 0.3F;
/* Another region with 1 in this many of the runs of the passages is not a pocket. */
static constexpr guint POCKET_RATIO = 10;
/* Once two openings are found, it must also have this area, in squares of the passage width. */
static constexpr guint MAX_POCKET_CELLS = 24;

static void draw_components(const MazeLabeling *labeling, const guint8 *is_included,
                            MazeBitmap *bitmap) {
  for (guint y = 0; y < labeling->height; y++)
    MAZE_FOR_EACH_RUN (run, labeling, y)
      if (is_included[run->label])
        maze_bitmap_fill(bitmap, y, run->begin, run->end, true);
}

/* The probe is a union of three rectangles that approximates an octagon. The corner of a square
 * would reach through a diagonal opening to the wall behind it. */
static bool dilate_by_probe(MazeBitmap *bitmap, guint radius, GError **error) {
  guint flat_radius = (radius + 1) / 2;
  guint corner_radius = (3 * radius + 2) / 4;
  maze_bitmap_dilate(bitmap, flat_radius, flat_radius);
  g_auto(MazeBitmap) wide = {};
  g_auto(MazeBitmap) tall = {};
  if (!maze_bitmap_init_copy(&wide, bitmap, error) || !maze_bitmap_init_copy(&tall, bitmap, error))
    return false;
  maze_bitmap_dilate(&wide, radius - flat_radius, 0);
  maze_bitmap_dilate(&tall, 0, radius - flat_radius);
  maze_bitmap_dilate(bitmap, corner_radius - flat_radius, corner_radius - flat_radius);
  maze_bitmap_unite(bitmap, &wide);
  maze_bitmap_unite(bitmap, &tall);
  return true;
}

/* Works in a padded copy of `members`, in which the probe can pass on all sides. */
static bool find_margin(GpfContext *context, const MazeBitmap *members, guint radius,
                        MazeBitmap *margin, GError **error) {
  guint padding_rows = radius + 1;
  guint padding_words = radius / 64 + 1;
  gsize row_bytes = members->stride * sizeof(guint64);
  g_auto(MazeBitmap) padded = {};
  g_auto(MazeLabeling) centres = {};
  if (!maze_bitmap_init(&padded, members->width + 2 * 64 * padding_words,
                        members->height + 2 * padding_rows, error))
    return false;
  for (guint y = 0; y < members->height; y++)
    memcpy(maze_bitmap_get_row(&padded, padding_rows + y) + padding_words,
           maze_bitmap_get_row(members, y), row_bytes);
  if (!dilate_by_probe(&padded, radius, error))
    return false;
  maze_bitmap_invert(&padded);
  if (!maze_label_components(context, &padded, MAZE_4_CONNECTED, &centres, error) ||
      !maze_bitmap_init(margin, members->width, members->height, error))
    return false;

  /* The first component contains the top left corner. */
  memset(padded.words, 0, padded.stride * padded.height * sizeof(guint64));
  g_autofree guint8 *is_outside = g_malloc0(centres.component_count);
  is_outside[0] = true;
  draw_components(&centres, is_outside, &padded);
  if (!dilate_by_probe(&padded, radius, error))
    return false;
  for (guint y = 0; y < margin->height; y++) {
    memcpy(maze_bitmap_get_row(margin, y),
           maze_bitmap_get_row(&padded, padding_rows + y) + padding_words, row_bytes);
    maze_bitmap_fill(margin, y, margin->width, margin->stride * 64, false);
  }
  return true;
}

/* The pixels that are adjacent to the margin, or to the edge of the image. */
static bool find_rim(const MazeBitmap *margin, MazeBitmap *rim, GError **error) {
  if (!maze_bitmap_init_copy(rim, margin, error))
    return false;
  maze_bitmap_dilate(rim, 1, 1);
  for (guint y = 0; y < rim->height; y++) {
    maze_bitmap_fill(rim, y, 0, y == 0 || y + 1 == rim->height ? rim->width : 1, true);
    maze_bitmap_fill(rim, y, rim->width - 1, rim->width, true);
  }
  return true;
}

/* The region with the most runs, or MAZE_NO_LABEL. */
static guint32 find_longest_region(const MazeLabeling *regions) {
  guint32 longest = MAZE_NO_LABEL;
  for (guint32 label = 0; label < regions->component_count; label++)
    if (label == 0 || regions->components[label].run_count > regions->components[longest].run_count)
      longest = label;
  return longest;
}

typedef struct {
  GpfContext *context;
  const MazeBitmap *walls;
  const MazeCluster *cluster;
  MazeBitmap rim;
  guint64 gap_length; /* of all gaps so far, including cracks */
  guint64 max_gap_length;
} GapSearch;

typedef struct {
  GpfMazePoint point;
  float clearance;
} GapCentre;

/* The pixel of each gap that is farthest from the walls. */
static GapCentre *find_gap_centres(const GapSearch *search, const MazeLabeling *gaps) {
  guint passage_width = search->cluster->passage_width;
  GapCentre *centres = g_new0(GapCentre, gaps->component_count);
  for (guint y = 0; y < gaps->height; y++) {
    MAZE_FOR_EACH_RUN (run, gaps, y) {
      for (guint x = run->begin; x < run->end; x++) {
        float clearance = maze_bitmap_find_nearest(search->walls, (MazeVector){x, y},
                                                   PROBE_RADIUS * passage_width, nullptr);
        /* Labels are below the count. NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
        if (clearance > centres[run->label].clearance)
          centres[run->label] = (GapCentre){{x, y}, clearance};
      }
    }
  }
  return centres;
}

/* Adds the openings of some interior regions, unless the gaps exceed `max_gap_length`. */
static bool find_openings(GapSearch *search, const guint8 *is_included, MazeOutline *outline,
                          GError **error) {
  g_auto(MazeBitmap) contact = {};
  g_auto(MazeLabeling) gaps = {};
  if (!maze_bitmap_init(&contact, search->rim.width, search->rim.height, error))
    return false;
  draw_components(&outline->interior, is_included, &contact);
  maze_bitmap_intersect(&contact, &search->rim);
  if (!maze_label_components(search->context, &contact, MAZE_8_CONNECTED, &gaps, error))
    return false;
  for (guint32 i = 0; i < gaps.component_count; i++)
    search->gap_length +=
        MAX(maze_get_max_dimension(gaps.components[i].bounds), gaps.components[i].area / 2);
  if (search->gap_length > search->max_gap_length)
    return true;

  guint passage_width = search->cluster->passage_width;
  g_autofree GapCentre *centres = find_gap_centres(search, &gaps);
  GArray *openings = outline->openings;
  for (guint32 i = 0; i < gaps.component_count; i++) {
    /* An arrow splits an opening in two. */
    bool is_duplicate = openings->len > 0 &&
                        maze_get_distance(g_array_index(openings, GpfMazePoint, openings->len - 1),
                                          centres[i].point) < passage_width;
    if (2 * centres[i].clearance - 1 >= MIN_OPENING_WIDTH * passage_width && !is_duplicate)
      g_array_append_val(openings, centres[i].point);
  }
  return true;
}

/* Other regions than the longest have openings if the maze has no solution, or a wall is lost. */
static bool find_all_openings(GapSearch *search, MazeOutline *outline, GError **error) {
  const MazeComponent *regions = outline->interior.components;
  guint32 longest = outline->passage_label;
  g_autofree guint8 *is_included = g_malloc0(outline->interior.component_count);
  is_included[longest] = true;
  if (!find_openings(search, is_included, outline, error))
    return false;
  guint64 passage_width = search->cluster->passage_width;
  guint64 min_area =
      outline->openings->len < 2 ? 0 : MAX_POCKET_CELLS * passage_width * passage_width;
  bool has_other_region = false;
  for (guint32 label = 0; label < outline->interior.component_count; label++) {
    is_included[label] =
        label != longest && regions[label].area >= min_area &&
        (guint64)POCKET_RATIO * regions[label].run_count >= regions[longest].run_count;
    has_other_region |= is_included[label];
  }
  return !has_other_region || find_openings(search, is_included, outline, error);
}

static int compare_points(gconstpointer a, gconstpointer b) {
  const GpfMazePoint *first = a;
  const GpfMazePoint *second = b;
  return first->y != second->y ? (int)(first->y - second->y) : (int)(first->x - second->x);
}

static bool find_interior(GpfContext *context, const MazeBitmap *walls,
                          const MazeLabeling *labeling, const MazeCluster *cluster,
                          MazeOutline *outline, GError **error) {
  MazeRectangle bounds = cluster->bounds;
  guint radius = MIN(PROBE_RADIUS * cluster->passage_width,
                     MIN(bounds.right - bounds.left, bounds.bottom - bounds.top));
  g_auto(MazeBitmap) bitmap = {};
  if (!maze_bitmap_init(&bitmap, walls->width, walls->height, error))
    return false;
  draw_components(labeling, cluster->is_member, &bitmap);
  if (!find_margin(context, &bitmap, radius, &outline->margin, error))
    return false;
  maze_bitmap_unite(&bitmap, &outline->margin);
  maze_bitmap_invert(&bitmap);
  return maze_label_components(context, &bitmap, MAZE_4_CONNECTED, &outline->interior, error);
}

static double sum_areas(const MazeLabeling *labeling, const guint8 *is_included) {
  double area = 0;
  for (guint32 label = 0; label < labeling->component_count; label++)
    area += !is_included || is_included[label] ? labeling->components[label].area : 0;
  return area;
}

bool maze_find_outline(GpfContext *context, const MazeBitmap *walls, const MazeLabeling *labeling,
                       const MazeCluster *cluster, MazeOutline *outline, GError **error) {
  outline->openings = g_array_new(FALSE, FALSE, sizeof(GpfMazePoint));
  if (!find_interior(context, walls, labeling, cluster, outline, error))
    return false;
  const MazeComponent *regions = outline->interior.components;
  guint32 label = outline->passage_label = find_longest_region(&outline->interior);
  double wall_area = sum_areas(labeling, cluster->is_member);
  double area = wall_area + sum_areas(&outline->interior, nullptr);
  outline->wall_fraction = wall_area / area;

  MazeRectangle bounds = cluster->bounds;
  guint64 perimeter = 2 * ((guint64)bounds.right - bounds.left + bounds.bottom - bounds.top);
  GapSearch search = {context, walls, cluster, .max_gap_length = MAX_GAP_FRACTION * perimeter};
  bool succeeded = true;
  if (label != MAZE_NO_LABEL && regions[label].area >= MIN_PASSAGE_FRACTION * area) {
    succeeded = find_rim(&outline->margin, &search.rim, error) &&
                find_all_openings(&search, outline, error);
    outline->is_enclosed = search.gap_length <= search.max_gap_length;
    maze_bitmap_clear(&search.rim);
  }
  if (!outline->is_enclosed)
    g_array_set_size(outline->openings, 0);
  if (!outline->is_enclosed || search.gap_length == 0)
    maze_bitmap_clear(&outline->margin);
  g_array_sort(outline->openings, compare_points);
  return succeeded;
}

void maze_outline_clear(MazeOutline *outline) {
  maze_bitmap_clear(&outline->margin);
  maze_labeling_clear(&outline->interior);
  g_clear_pointer(&outline->openings, g_array_unref);
}
