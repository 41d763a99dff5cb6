/* An elastic band: each point is pulled towards its neighbours and pushed away from the nearest
 * wall. A point moves only within the wall-free disc around it, and consecutive discs overlap, so
 * the band never crosses a wall. */
#include <math.h>

#include "maze/overlay.h"

/* Besides those in which the clearance doubles from 1 to its target. */
static constexpr guint SMOOTHING_ITERATIONS = 12;
/* Just under half the passage, so that the points are not in conflict with both walls. */
static constexpr float TARGET_CLEARANCE = 0.48F;
static constexpr float POINTS_PER_PASSAGE_WIDTH = 3;
/* Below this distance from the centres of wall pixels, a point could pass between diagonal ones. */
static constexpr float MIN_CLEARANCE = 0.75F;

typedef struct {
  const MazeBitmap *walls;
  float target_clearance;
  float spacing;
  MazeLinePoint *points;
  guint parity; /* of the points that move, while their neighbours stay */
} Band;

static float get_distance(MazeVector a, MazeVector b) {
  return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static MazeVector interpolate(MazeVector from, MazeVector to, float fraction) {
  return (MazeVector){from.x + (to.x - from.x) * fraction, from.y + (to.y - from.y) * fraction};
}

static MazeLinePoint make_point(const Band *band, MazeVector position, MazeVector *nearest_wall) {
  position.x = CLAMP(position.x, 0, band->walls->width - 1);
  position.y = CLAMP(position.y, 0, band->walls->height - 1);
  return (MazeLinePoint){position, maze_bitmap_find_nearest(band->walls, position,
                                                            band->target_clearance, nearest_wall)};
}

/* A step that overshoots the middle of a narrow passage is shortened. */
static MazeLinePoint push_from_wall(const Band *band, MazeVector position) {
  MazeVector wall = {};
  MazeLinePoint point = make_point(band, position, &wall);
  float step = MIN(band->target_clearance - point.clearance, 0.9F * point.clearance);
  if (step < 0.01F || point.clearance < MIN_CLEARANCE)
    return point;
  for (guint divisor = 1; divisor <= 4; divisor *= 2) {
    MazeLinePoint pushed = make_point(
        band, interpolate(point.position, wall, -step / (divisor * point.clearance)), nullptr);
    if (pushed.clearance > point.clearance)
      return pushed;
  }
  return point;
}

static void move_points(gpointer data, gsize first, gsize end) {
  const Band *band = data;
  for (gsize i = first; i < end; i++) {
    MazeLinePoint *point = band->points + 2 * i + 1 + band->parity;
    MazeVector middle = interpolate(point[-1].position, point[1].position, 0.5F);
    float distance = get_distance(point->position, middle);
    float fraction = 2 * distance > point->clearance ? point->clearance / (2 * distance) : 1;
    MazeLinePoint moved = push_from_wall(band, interpolate(point->position, middle, fraction));
    bool is_acceptable = moved.clearance >= MAX(0.95F * point->clearance, MIN_CLEARANCE);
    *point = is_acceptable ? moved : push_from_wall(band, point->position);
  }
}

/* The distance that two consecutive points should not exceed. */
static float get_max_spacing(const Band *band, MazeLinePoint a, MazeLinePoint b) {
  return MAX(MIN(band->spacing, (a.clearance + b.clearance) / 3), 1);
}

/* Drops the points that their neighbours make redundant, and bisects long segments. */
static void resample_line(const Band *band, GArray **line) {
  g_autoptr(GArray) source = *line;
  const MazeLinePoint *points = (const MazeLinePoint *)source->data;
  *line = g_array_sized_new(FALSE, FALSE, sizeof *points, source->len);
  MazeLinePoint last = points[0];
  g_array_append_val(*line, last);
  for (guint i = 1; i < source->len; i++) {
    if (i + 1 < source->len && get_distance(last.position, points[i + 1].position) <
                                   1.2F * get_max_spacing(band, last, points[i + 1]))
      continue;
    if (get_distance(last.position, points[i].position) >
        1.6F * get_max_spacing(band, last, points[i])) {
      MazeLinePoint middle =
          make_point(band, interpolate(last.position, points[i].position, 0.5F), nullptr);
      g_array_append_val(*line, middle);
    }
    last = points[i];
    g_array_append_val(*line, last);
  }
}

/* One round of Chaikin's corner cutting. */
static void round_corners(GArray **line) {
  g_autoptr(GArray) source = *line;
  const MazeLinePoint *points = (const MazeLinePoint *)source->data;
  *line = g_array_sized_new(FALSE, FALSE, sizeof *points, 2 * source->len);
  g_array_append_val(*line, points[0]);
  for (guint i = 1; i < source->len; i++) {
    MazeLinePoint pair[] = {
        {interpolate(points[i - 1].position, points[i].position, 0.25F), points[i - 1].clearance},
        {interpolate(points[i - 1].position, points[i].position, 0.75F), points[i].clearance}};
    g_array_append_vals(*line, pair, 2);
  }
  g_array_append_val(*line, points[source->len - 1]);
}

static void measure_points(gpointer data, gsize first, gsize end) {
  const Band *band = data;
  for (gsize i = first; i < end; i++)
    band->points[i] = make_point(band, band->points[i].position, nullptr);
}

bool maze_centre_line(GpfContext *context, const MazeBitmap *walls, guint passage_width,
                      GArray **line, GError **error) {
  Band band = {walls, TARGET_CLEARANCE * (passage_width + 1),
               passage_width / POINTS_PER_PASSAGE_WIDTH, (MazeLinePoint *)(*line)->data, 0};
  gsize point_cost = 8 * (gsize)passage_width + 32;
  if (!maze_run_ranges(context, (*line)->len, point_cost / 4, measure_points, &band, error))
    return false;
  if ((*line)->len < 3)
    return true;
  for (guint i = 0; i < SMOOTHING_ITERATIONS + g_bit_storage(passage_width); i++) {
    resample_line(&band, line);
    band.points = (MazeLinePoint *)(*line)->data;
    for (band.parity = 0; band.parity < 2; band.parity++)
      if (!maze_run_ranges(context, ((*line)->len - 1 - band.parity) / 2, point_cost, move_points,
                           &band, error))
        return false;
  }
  round_corners(line);
  return true;
}
