/* Decides which components of the wall bitmap belong to a maze. Its solution splits the walls into
 * at least two large components, which interlock; all others lie within their convex hull. */
#include <stdlib.h>

#include "maze/recognition/recognition.h"

static constexpr guint SAMPLE_COUNT = 2048;
static constexpr guint MIN_SAMPLE_COUNT = 256;
/* Junctions and corners measure more than one width, so the estimate is below the median. */
static constexpr guint WIDTH_PERCENTILE = 30;
/* A component is large if it has 1 in this many of the seed's width or height. */
static constexpr guint LARGE_RATIO = 4;

/* The shorter of the horizontal and the vertical run through x,y, or 0 if both are open runs that
 * reach the edge of `bounds`. */
static guint measure_width(const MazeBitmap *walls, MazeRectangle bounds, guint x, guint y) {
  bool is_wall = maze_bitmap_get(walls, x, y);
  const guint64 *row = maze_bitmap_get_row(walls, y);
  guint left = maze_bitmap_find_previous(row, bounds.left, x, !is_wall);
  guint right = maze_bitmap_find(row, x, bounds.right, !is_wall);
  guint width = is_wall || (left > bounds.left && right < bounds.right) ? right - left : G_MAXUINT;
  guint top = y;
  guint bottom = y + 1;
  while (top > bounds.top && bottom - top < width && maze_bitmap_get(walls, x, top - 1) == is_wall)
    top--;
  while (bottom < bounds.bottom && bottom - top < width &&
         maze_bitmap_get(walls, x, bottom) == is_wall)
    bottom++;
  if (is_wall || (top > bounds.top && bottom < bounds.bottom))
    width = MIN(width, bottom - top);
  return width == G_MAXUINT ? 0 : width;
}

static int compare_widths(const void *a, const void *b) {
  return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

static guint select_typical_width(guint *widths, guint count) {
  qsort(widths, count, sizeof *widths, compare_widths);
  return count > 0 ? widths[count * WIDTH_PERCENTILE / 100] : 1;
}

/* Samples are spread over the area, so specks of noise have little weight. */
static void estimate_widths(const MazeBitmap *walls, MazeRectangle bounds, MazeCluster *cluster) {
  guint widths[2][SAMPLE_COUNT];
  guint counts[2] = {};
  guint64 area = (guint64)(bounds.right - bounds.left) * (bounds.bottom - bounds.top);
  for (guint i = 0; i < MIN(SAMPLE_COUNT, area / 4 + MIN_SAMPLE_COUNT); i++) {
    guint64 random = maze_mix_bits((i + 1) * MAZE_GAMMA);
    guint x = bounds.left + maze_scale_random(random, bounds.right - bounds.left);
    guint y = bounds.top + maze_scale_random(random >> 32, bounds.bottom - bounds.top);
    bool is_wall = maze_bitmap_get(walls, x, y);
    widths[is_wall][counts[is_wall]] = measure_width(walls, bounds, x, y);
    counts[is_wall] += widths[is_wall][counts[is_wall]] > 0;
  }
  cluster->passage_width = select_typical_width(widths[false], counts[false]);
  cluster->wall_width = select_typical_width(widths[true], counts[true]);
}

/* A convex hull, as its extent in each row of `bounds`. */
typedef struct {
  MazeRectangle bounds;
  int *left;
  int *negated_right; /* so that both sides are minima */
} Hull;

static void clear_hull(Hull *hull) {
  g_free(hull->left);
  g_free(hull->negated_right);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hull, clear_hull)

/* Replaces `values` by their lower convex envelope. G_MAXINT is an absent value, which the first
 * and the last are not. */
static void make_convex(int *values, guint count) {
  g_autofree guint *vertices = g_new0(guint, count);
  guint vertex_count = 0;
  for (guint i = 0; i < count; i++) {
    if (values[i] == G_MAXINT)
      continue;
    for (; vertex_count >= 2; vertex_count--) {
      guint a = vertices[vertex_count - 2];
      guint b = vertices[vertex_count - 1];
      if (((gint64)values[b] - values[a]) * (i - a) < ((gint64)values[i] - values[a]) * (b - a))
        break;
    }
    vertices[vertex_count++] = i;
  }
  for (guint vertex = 1; vertex < vertex_count; vertex++) {
    guint a = vertices[vertex - 1];
    guint b = vertices[vertex];
    for (guint i = a + 1; i < b; i++)
      values[i] = values[a] + ((gint64)values[b] - values[a]) * (i - a) / (b - a);
  }
}

static Hull compute_hull(const MazeLabeling *labeling, const MazeCluster *cluster) {
  guint height = cluster->bounds.bottom - cluster->bounds.top;
  Hull hull = {cluster->bounds, g_new(int, height), g_new(int, height)};
  for (guint i = 0; i < height; i++) {
    hull.left[i] = hull.negated_right[i] = G_MAXINT;
    MAZE_FOR_EACH_RUN (run, labeling, hull.bounds.top + i) {
      if (cluster->is_member[run->label]) {
        hull.left[i] = MIN(hull.left[i], (int)run->begin);
        hull.negated_right[i] = -(int)run->end;
      }
    }
  }
  make_convex(hull.left, height);
  make_convex(hull.negated_right, height);
  return hull;
}

typedef struct {
  gint64 begin;
  gint64 end;
} Span;

/* The extent in row `y` of the hull, grown by about `distance` pixels. */
static Span get_hull_span(const Hull *hull, guint y, guint distance) {
  Span span = {G_MAXINT64, G_MININT64};
  if (y + distance < hull->bounds.top || y >= hull->bounds.bottom + distance)
    return span;
  for (int step = -1; step <= 1; step++) {
    gint64 row = CLAMP(y + (gint64)step * distance, hull->bounds.top, hull->bounds.bottom - 1);
    span.begin = MIN(span.begin, (gint64)hull->left[row - hull->bounds.top] - distance);
    span.end = MAX(span.end, (gint64)distance - hull->negated_right[row - hull->bounds.top]);
  }
  return span;
}

enum { OVERLAPS_HULL = 1, OVERLAPS_GROWN_HULL = 2, EXCEEDS_GROWN_HULL = 4 };

/* Those flags for each component, against the hull of the members so far. */
static guint8 *compare_with_hull(const MazeLabeling *labeling, const MazeCluster *cluster,
                                 guint distance) {
  g_auto(Hull) hull = compute_hull(labeling, cluster);
  guint8 *flags = g_malloc0(labeling->component_count);
  for (guint y = 0; y < labeling->height; y++) {
    Span exact = get_hull_span(&hull, y, 0);
    Span grown = get_hull_span(&hull, y, distance);
    MAZE_FOR_EACH_RUN (run, labeling, y) {
      if (!cluster->is_member[run->label])
        flags[run->label] |=
            (run->begin < exact.end && exact.begin < run->end ? OVERLAPS_HULL : 0) |
            (run->begin < grown.end && grown.begin < run->end ? OVERLAPS_GROWN_HULL : 0) |
            (run->begin < grown.begin || grown.end < run->end ? EXCEEDS_GROWN_HULL : 0);
    }
  }
  return flags;
}

static void add_member(const MazeLabeling *labeling, guint32 label, MazeCluster *cluster) {
  cluster->is_member[label] = true;
  cluster->member_count++;
  cluster->bounds = maze_unite_rectangles(cluster->bounds, labeling->components[label].bounds);
}

void maze_find_cluster(const MazeBitmap *walls, const MazeLabeling *labeling, guint32 seed,
                       bool includes_frame, MazeCluster *cluster) {
  MazeRectangle seed_bounds = cluster->bounds = labeling->components[seed].bounds;
  cluster->is_member = g_malloc0(labeling->component_count);
  add_member(labeling, seed, cluster);
  estimate_widths(walls, seed_bounds, cluster);

  guint pitch = cluster->passage_width + cluster->wall_width;
  g_autofree guint8 *seed_flags = compare_with_hull(labeling, cluster, pitch + pitch / 2);
  for (guint32 label = 0; label < labeling->component_count; label++) {
    MazeRectangle bounds = labeling->components[label].bounds;
    if (!(seed_flags[label] & OVERLAPS_GROWN_HULL) ||
        LARGE_RATIO * maze_get_max_dimension(bounds) < maze_get_max_dimension(seed_bounds))
      continue;
    if (!includes_frame && !(seed_flags[label] & OVERLAPS_HULL) &&
        maze_is_strictly_inside(seed_bounds, bounds))
      cluster->omits_frame = true;
    else
      add_member(labeling, label, cluster);
  }

  g_autofree guint8 *flags = compare_with_hull(labeling, cluster, cluster->wall_width / 2 + 1);
  for (guint32 label = 0; label < labeling->component_count; label++)
    if (flags[label] & OVERLAPS_HULL && !(flags[label] & EXCEEDS_GROWN_HULL) &&
        2 * maze_get_max_dimension(labeling->components[label].bounds) >= cluster->passage_width)
      add_member(labeling, label, cluster);
}

void maze_cluster_clear(MazeCluster *cluster) {
  g_clear_pointer(&cluster->is_member, g_free);
}
