/* Neither the shade of the walls nor the component that is the maze can be told beforehand: a dark
 * border may be an outer wall, a frame or the ground. So the likely combinations are tried in turn,
 * until one has an outline with two openings. */
#include "maze/recognition/interpret.h"

static constexpr guint MAX_SEEDS = 3;
/* A seed has at least 1 in this many of the runs of the first. */
static constexpr guint SEED_RATIO = 8;
/* The cells across any but the default interpretation. Less could be a letter. */
static constexpr guint MIN_ALTERNATIVE_CELLS = 3;
/* A marker is at an opening within this many cells. */
static constexpr guint MARKER_REACH = 2;
/* Above this fraction of dark pixels, light walls are tried first. */
static constexpr double MAX_DARK_FRACTION = 0.7;
/* Of the area inside the outline, for walls that are clearly thinner than the passages. */
static constexpr double MAX_THIN_WALL_FRACTION = 0.4;

enum { START, GOAL };

typedef enum {
  QUALITY_OPEN_MAP,
  QUALITY_CLOSED,       /* an outline without an opening, such as a frame */
  QUALITY_AMBIGUOUS,    /* an outline with openings */
  QUALITY_MARKED,       /* markers in the passages determine the endpoints */
  QUALITY_TWO_OPENINGS, /* and the endpoints are determined */
} Quality;

void maze_interpretation_clear(MazeInterpretation *interpretation) {
  maze_bitmap_clear(&interpretation->walls);
  maze_cluster_clear(&interpretation->cluster);
  maze_outline_clear(&interpretation->outline);
  g_clear_pointer(&interpretation->markers, g_array_unref);
}

static guint get_pitch(const MazeInterpretation *interpretation) {
  return interpretation->cluster.passage_width + interpretation->cluster.wall_width;
}

static void set_endpoint(MazeInterpretation *interpretation, guint role, GpfMazePoint point) {
  interpretation->has_endpoint[role] = true;
  interpretation->endpoints[role] = point;
}

/* A single marker is paired with the only opening that it is not at. */
static void pair_marker_with_opening(MazeInterpretation *interpretation, MazeMarker marker) {
  const GArray *openings = interpretation->outline.openings;
  guint role = marker.hue == MAZE_GREEN ? START : GOAL;
  set_endpoint(interpretation, role, marker.point);
  guint distant_count = 0;
  for (guint i = 0; i < openings->len; i++) {
    GpfMazePoint opening = g_array_index(openings, GpfMazePoint, i);
    if (maze_get_distance(opening, marker.point) > MARKER_REACH * get_pitch(interpretation)) {
      interpretation->endpoints[!role] = opening;
      distant_count++;
    }
  }
  interpretation->has_endpoint[!role] = distant_count == 1;
}

/* Takes ownership of `markers`. */
static void choose_endpoints(MazeInterpretation *interpretation, GArray *markers) {
  const MazeBitmap *margin = &interpretation->outline.margin;
  const GArray *openings = interpretation->outline.openings;
  guint green_count = 0; /* in the margin */
  GpfMazePoint green = {};
  guint inside_count = 0;
  for (guint i = 0; i < markers->len; i++) {
    MazeMarker marker = g_array_index(markers, MazeMarker, i);
    if (!margin->words || !maze_bitmap_get(margin, marker.point.x, marker.point.y))
      g_array_index(markers, MazeMarker, inside_count++) = marker;
    else if (marker.hue == MAZE_GREEN && green_count++ == 0)
      green = marker.point;
  }
  interpretation->markers = g_array_set_size(markers, inside_count);

  if (inside_count == 2) {
    for (guint role = START; role <= GOAL; role++)
      set_endpoint(interpretation, role, g_array_index(markers, MazeMarker, role).point);
  } else if (inside_count == 1) {
    pair_marker_with_opening(interpretation, g_array_index(markers, MazeMarker, 0));
  } else if (inside_count == 0 && openings->len <= 2) {
    const GpfMazePoint *points = (const GpfMazePoint *)openings->data;
    bool is_reversed = openings->len == 2 && green_count == 1 &&
                       maze_get_distance(points[1], green) < maze_get_distance(points[0], green);
    for (guint i = 0; i < openings->len; i++)
      set_endpoint(interpretation, i ^ is_reversed, points[i]);
  }
}

static Quality get_quality(const MazeInterpretation *interpretation) {
  const MazeOutline *outline = &interpretation->outline;
  if (!outline->is_enclosed)
    return QUALITY_OPEN_MAP;
  for (guint role = START; role <= GOAL; role++)
    if (!interpretation->has_endpoint[role] ||
        maze_labeling_get_label(&outline->interior, interpretation->endpoints[role]) !=
            outline->passage_label)
      return outline->openings->len > 0 ? QUALITY_AMBIGUOUS : QUALITY_CLOSED;
  return outline->openings->len == 2 ? QUALITY_TWO_OPENINGS : QUALITY_MARKED;
}

bool maze_has_connected_endpoints(const MazeInterpretation *interpretation) {
  return get_quality(interpretation) >= QUALITY_MARKED;
}

bool maze_spans_cells(const MazeInterpretation *interpretation, guint cell_count) {
  MazeRectangle bounds = interpretation->cluster.bounds;
  return MIN(bounds.right - bounds.left, bounds.bottom - bounds.top) >=
         cell_count * get_pitch(interpretation);
}

static bool is_large_enough(const MazeInterpretation *interpretation) {
  return maze_spans_cells(interpretation, MIN_ALTERNATIVE_CELLS);
}

typedef struct {
  const MazePixels *pixels;
  const GpfMazeParseOptions *options;
  MazeBlobs blobs;
} Job;

/* Sets all but `walls`. `seed` is MAZE_NO_LABEL if there are no walls. */
static bool interpret_seed(const Job *job, const MazeBitmap *walls, const MazeLabeling *labeling,
                           guint32 seed, bool includes_frame, MazeInterpretation *interpretation,
                           GError **error) {
  if (seed != MAZE_NO_LABEL)
    maze_find_cluster(walls, labeling, seed, includes_frame, &interpretation->cluster);
  if (seed == MAZE_NO_LABEL || job->options->keeps_margin)
    interpretation->outline.openings = g_array_new(FALSE, FALSE, sizeof(GpfMazePoint));
  else if (!maze_find_outline(job->pixels->context, walls, labeling, &interpretation->cluster,
                              &interpretation->outline, error))
    return false;
  choose_endpoints(interpretation,
                   maze_find_markers(job->pixels, &job->blobs, walls,
                                     MAX(interpretation->cluster.passage_width, 1)));
  return true;
}

/* The component with the most runs among those that are not `is_tried`, or MAZE_NO_LABEL. */
static guint32 find_seed(const MazeLabeling *labeling, const guint8 *is_tried, guint min_runs) {
  guint32 seed = MAZE_NO_LABEL;
  for (guint32 label = 0; label < labeling->component_count; label++) {
    if (!is_tried[label] && labeling->components[label].run_count >= min_runs) {
      seed = label;
      min_runs = labeling->components[label].run_count + 1;
    }
  }
  return seed;
}

void maze_swap_interpretations(MazeInterpretation *a, MazeInterpretation *b) {
  MazeInterpretation saved = *a;
  *a = *b;
  *b = saved;
}

/* Replaces `best`, which may still be zero, if the maze around `seed` is better. */
static bool try_seed(const Job *job, const MazeBitmap *walls, const MazeLabeling *labeling,
                     guint32 seed, guint8 *is_tried, MazeInterpretation *best, GError **error) {
  bool should_retry = true;
  for (guint attempt = 0; should_retry; attempt++) {
    g_auto(MazeInterpretation) candidate = {};
    if (!interpret_seed(job, walls, labeling, seed, attempt > 0, &candidate, error))
      return false;
    /* The seed may be a frame, so what it surrounds remains to be tried. */
    for (guint32 label = 0; label < labeling->component_count; label++)
      is_tried[label] |= candidate.cluster.is_member[label] &&
                         !maze_is_strictly_inside(labeling->components[label].bounds,
                                                  labeling->components[seed].bounds);
    should_retry = candidate.cluster.omits_frame && get_quality(&candidate) < QUALITY_TWO_OPENINGS;
    if (!best->markers ||
        (get_quality(&candidate) > get_quality(best) && is_large_enough(&candidate)))
      maze_swap_interpretations(best, &candidate);
  }
  return true;
}

/* Noise that is smaller than a post would deflect the drawn path. */
static void erase_specks(const MazeLabeling *labeling, const MazeCluster *cluster,
                         MazeBitmap *walls) {
  guint min_dimension = MIN(cluster->passage_width / 3, MAX(cluster->wall_width, 2));
  for (guint y = 0; y < labeling->height; y++)
    MAZE_FOR_EACH_RUN (run, labeling, y)
      if (maze_get_max_dimension(labeling->components[run->label].bounds) < min_dimension)
        maze_bitmap_fill(walls, y, run->begin, run->end, false);
}

static bool interpret_shade(const Job *job, MazeShade shade, MazeInterpretation *best,
                            GError **error) {
  g_auto(MazeBitmap) walls = {};
  g_auto(MazeLabeling) labeling = {};
  if (!maze_extract_walls(job->pixels, &job->blobs, shade, &walls, error) ||
      !maze_label_components(job->pixels->context, &walls, MAZE_8_CONNECTED, &labeling, error))
    return false;
  g_autofree guint8 *is_tried = g_malloc0(labeling.component_count + 1);
  guint32 seed = find_seed(&labeling, is_tried, 0);
  guint min_runs = seed == MAZE_NO_LABEL ? 0 : labeling.components[seed].run_count / SEED_RATIO;
  for (guint i = 0; i < MAX_SEEDS && (i == 0 || seed != MAZE_NO_LABEL); i++) {
    if (!try_seed(job, &walls, &labeling, seed, is_tried, best, error))
      return false;
    if (get_quality(best) == QUALITY_TWO_OPENINGS)
      break;
    seed = find_seed(&labeling, is_tried, min_runs);
  }
  if (!job->pixels->is_exact && best->outline.is_enclosed)
    erase_specks(&labeling, &best->cluster, &walls);
  best->walls = walls;
  walls.words = nullptr;
  return true;
}

static bool is_mostly_dark(const MazePixels *pixels) {
  const MazeBitmap *bitmap = &pixels->dark_pixels;
  guint64 dark_count = 0;
  for (gsize i = 0; i < bitmap->stride * bitmap->height; i++)
    dark_count += __builtin_popcountll(bitmap->words[i]);
  return dark_count > MAX_DARK_FRACTION * maze_get_area(pixels->size);
}

/* Dark walls are the convention, so light ones need evidence. Read in the wrong shade, a closed
 * maze has thick walls, or an opening wherever a wall joins the outer one. */
static bool prefers_light_walls(const MazeInterpretation *dark, const MazeInterpretation *light) {
  Quality quality = get_quality(light);
  if (get_quality(dark) == QUALITY_TWO_OPENINGS || quality == QUALITY_OPEN_MAP ||
      !is_large_enough(light))
    return false;
  return quality == QUALITY_TWO_OPENINGS ||
         (light->outline.wall_fraction < MAX_THIN_WALL_FRACTION &&
          dark->outline.wall_fraction > 1 - MAX_THIN_WALL_FRACTION &&
          (light->outline.openings->len <= 2 || !dark->outline.margin.words)) ||
         (quality == QUALITY_MARKED && light->outline.openings->len < 2 &&
          (dark->outline.openings->len > 2 || !dark->outline.is_enclosed));
}

static bool interpret_either_shade(const Job *job, MazeInterpretation *best, GError **error) {
  g_auto(MazeInterpretation) light = {};
  if (is_mostly_dark(job->pixels) && !interpret_shade(job, MAZE_LIGHT, &light, error))
    return false;
  bool is_light =
      light.markers && get_quality(&light) == QUALITY_TWO_OPENINGS && is_large_enough(&light);
  if (!is_light && !interpret_shade(job, MAZE_DARK, best, error))
    return false;
  if (!light.markers && get_quality(best) < QUALITY_TWO_OPENINGS &&
      !interpret_shade(job, MAZE_LIGHT, &light, error))
    return false;
  if (is_light || (light.markers && prefers_light_walls(best, &light)))
    maze_swap_interpretations(best, &light);
  return true;
}

bool maze_interpret_pixels(const MazePixels *pixels, const GpfMazeParseOptions *options,
                           MazeInterpretation *best, GError **error) {
  Job job = {pixels, options, .blobs = {}};
  MazeShade shade = options->polarity == GPF_MAZE_POLARITY_INVERTED ? MAZE_LIGHT : MAZE_DARK;
  bool succeeded = maze_find_blobs(pixels, &job.blobs, error) &&
                   (options->polarity == GPF_MAZE_POLARITY_AUTO && !options->keeps_margin
                        ? interpret_either_shade(&job, best, error)
                        : interpret_shade(&job, shade, best, error));
  maze_blobs_clear(&job.blobs);
  return succeeded;
}
