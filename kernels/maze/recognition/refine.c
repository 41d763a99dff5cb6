/* Repairs an interpretation whose threshold has lost walls or blocked passages. A gap splits a wall
 * in two, and a blockage splits the passages, so of several binarizations the correct one has the
 * fewest components. Faint lines that are not walls, as on squared paper, only add components. */
#include "maze/recognition/interpret.h"

/* Of the typical depth of a ridge, in the order in which they are tried. The first is low enough to
 * find every wall that the original interpretation has. */
static const float depth_fractions[] = {0.17F, 0.25F, 0.35F, 0.5F, 0.11F};
/* Less is the quantization of smooth paper. */
static constexpr guint8 MIN_DEPTH = 4;
/* Walls are thickened on each side by 1 in this many of the pixels across a passage. */
static constexpr guint THICKENING_RATIO = 8;
/* With fewer cells across, an image may be a map, or the outline of a maze without its walls. */
static constexpr guint MIN_CELL_COUNT = 5;

static bool is_maze(const MazeInterpretation *interpretation) {
  return interpretation->outline.is_enclosed && maze_spans_cells(interpretation, MIN_CELL_COUNT);
}

static guint64 get_cell_area(const MazeInterpretation *interpretation) {
  return (guint64)interpretation->cluster.passage_width * interpretation->cluster.passage_width;
}

/* Of the walls and the passages. Holes in a thick or textured wall are not counted. */
static guint count_components(const MazeInterpretation *interpretation) {
  const MazeLabeling *regions = &interpretation->outline.interior;
  guint count = interpretation->cluster.member_count;
  for (guint32 label = 0; label < regions->component_count; label++)
    count += 2 * (guint64)regions->components[label].area >= get_cell_area(interpretation);
  return count;
}

/* Whether the passages are connected and have no cycle. */
static bool is_perfect_maze(const MazeInterpretation *interpretation) {
  return is_maze(interpretation) && maze_has_connected_endpoints(interpretation) &&
         count_components(interpretation) <= 1 + CLAMP(interpretation->outline.openings->len, 1, 2);
}

/* Whether the maze has a solution, or would be perfect but for its third opening. */
static bool is_plausible(const MazeInterpretation *interpretation) {
  return maze_has_connected_endpoints(interpretation) ||
         (interpretation->outline.openings->len == 3 && count_components(interpretation) == 4);
}

typedef struct {
  const MazePixels *pixels;
  GpfMazeParseOptions options; /* with the polarity of `shade` */
  MazeShade shade;
  MazeRidges ridges;
  MazeBitmap original_walls;      /* the pixels of `shade` */
  const MazeInterpretation *best; /* the original, or `refined` */
  MazeInterpretation refined;
  bool has_false_walls;       /* `best` takes a shadow for walls */
  bool is_confirmed;          /* another candidate has as many components as `best` */
  guint min_unsolvable_count; /* of the components of the candidates that have no solution */
} Refinement;

static void clear_refinement(Refinement *self) {
  maze_ridges_clear(&self->ridges);
  maze_bitmap_clear(&self->original_walls);
  maze_interpretation_clear(&self->refined);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Refinement, clear_refinement)

static bool interpret_walls(const Refinement *self, const MazeBitmap *walls,
                            MazeInterpretation *candidate, GError **error) {
  MazePixels pixels = *self->pixels;
  if (!maze_copy_shade(self->shade, &pixels.dark_pixels, walls, error))
    return false;
  bool succeeded = maze_interpret_pixels(&pixels, &self->options, candidate, error);
  maze_bitmap_clear(&pixels.dark_pixels);
  return succeeded;
}

/* Counts the pixels in the passages of `candidate` whose whole square of `radius` was a wall, and
 * is not in `walls`. */
static bool count_removed_pixels(const Refinement *self, const MazeInterpretation *candidate,
                                 const MazeBitmap *walls, guint radius, guint64 *count,
                                 GError **error) {
  g_auto(MazeBitmap) removed = {};
  if (!maze_bitmap_init_copy(&removed, walls, error))
    return false;
  maze_bitmap_invert(&removed);
  maze_bitmap_intersect(&removed, &self->original_walls);
  maze_bitmap_erode(&removed, radius, radius);
  const MazeLabeling *regions = &candidate->outline.interior;
  *count = 0;
  for (guint y = 0; y < regions->height; y++)
    MAZE_FOR_EACH_RUN (run, regions, y)
      *count += maze_bitmap_count(&removed, (MazeRectangle){run->begin, y, run->end, y + 1});
  return true;
}

static bool is_better(const Refinement *self, const MazeInterpretation *candidate) {
  if (is_perfect_maze(candidate) || is_perfect_maze(self->best))
    return is_perfect_maze(candidate);
  if (!is_maze(self->best) || self->has_false_walls)
    return is_plausible(candidate);
  return count_components(candidate) < count_components(self->best) &&
         (is_plausible(candidate) || !is_plausible(self->best));
}

/* Swaps `candidate` with `refined` if it is the best so far. */
static bool rank_candidate(Refinement *self, MazeInterpretation *candidate, GError **error) {
  if (!is_maze(candidate))
    return true;
  /* An obstacle that fills the window of the ridges disappears like a shadow. Unlike a shadow on a
   * maze, it has no ridge across it. */
  guint64 obstacle_area;
  if (!count_removed_pixels(self, candidate, &candidate->walls, self->ridges.radius, &obstacle_area,
                            error))
    return false;
  if (obstacle_area > 0)
    return true;

  guint count = count_components(candidate);
  bool is_connected = maze_has_connected_endpoints(candidate);
  if (!is_connected && candidate->has_endpoint[0] && candidate->has_endpoint[1] &&
      candidate->cluster.passage_width <= self->best->cluster.passage_width)
    self->min_unsolvable_count = MIN(self->min_unsolvable_count, count);
  if (is_better(self, candidate)) {
    maze_swap_interpretations(&self->refined, candidate);
    self->best = &self->refined;
    self->has_false_walls = self->is_confirmed = false;
  } else if (count == count_components(self->best) &&
             is_connected == maze_has_connected_endpoints(self->best)) {
    self->is_confirmed = true;
  }
  return true;
}

/* Tries the ridges as they are, and then thickened, which closes the cracks in a thin wall. */
static bool try_depth(Refinement *self, guint index, GError **error) {
  guint8 min_depth = MAX(depth_fractions[index] * self->ridges.typical_depth, MIN_DEPTH);
  g_auto(MazeBitmap) ridge_pixels = {};
  g_auto(MazeBitmap) walls = {}; /* without the markers */
  g_auto(MazeInterpretation) candidate = {};
  if (!maze_threshold_ridges(self->pixels->context, &self->ridges, min_depth, &ridge_pixels,
                             error) ||
      !interpret_walls(self, &ridge_pixels, &candidate, error) ||
      !maze_bitmap_init_copy(&walls, &candidate.walls, error))
    return false;
  if (index == 0) {
    guint64 shadow_area;
    if (!count_removed_pixels(self, &candidate, &ridge_pixels, 1, &shadow_area, error))
      return false;
    self->has_false_walls = shadow_area > get_cell_area(&candidate);
  }
  guint radius = candidate.cluster.passage_width / THICKENING_RATIO;
  if (!rank_candidate(self, &candidate, error))
    return false;
  if (radius == 0 || is_perfect_maze(self->best))
    return true;
  maze_bitmap_dilate(&walls, radius, radius);
  g_auto(MazeInterpretation) thickened = {};
  return interpret_walls(self, &walls, &thickened, error) &&
         rank_candidate(self, &thickened, error);
}

/* If a more plausible maze has no solution, that of the best passes through a wall. */
static bool check_solvability(const Refinement *self, GError **error) {
  if (!maze_has_connected_endpoints(self->best) || is_perfect_maze(self->best) ||
      count_components(self->best) <= self->min_unsolvable_count)
    return true;
  g_set_error(error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
              "The walls in the image are too thin or too faint: whether the maze has a solution "
              "depends on the threshold. Use a larger or sharper image.");
  return false;
}

bool maze_refine_interpretation(const MazePixels *pixels, const GpfMazeParseOptions *options,
                                MazeInterpretation *interpretation, GError **error) {
  /* With uneven contrast, a perfect maze may still have lost the end of a wall. */
  if (pixels->is_exact || options->keeps_margin ||
      (is_perfect_maze(interpretation) && !pixels->has_uneven_contrast))
    return true;
  g_auto(Refinement)
      self = {pixels, *options, .best = interpretation, .min_unsolvable_count = G_MAXUINT};
  if (options->polarity == GPF_MAZE_POLARITY_AUTO)
    self.options.polarity =
        pixels->is_paper_light ? GPF_MAZE_POLARITY_NORMAL : GPF_MAZE_POLARITY_INVERTED;
  self.shade = self.options.polarity == GPF_MAZE_POLARITY_INVERTED ? MAZE_LIGHT : MAZE_DARK;
  if (!maze_copy_shade(self.shade, &self.original_walls, &pixels->dark_pixels, error) ||
      !maze_measure_ridges(pixels, self.shade, &self.ridges, error))
    return false;

  bool was_connected = maze_has_connected_endpoints(interpretation);
  bool is_finished = false;
  for (guint i = 0; i < G_N_ELEMENTS(depth_fractions) && !is_finished; i++) {
    if (!try_depth(&self, i, error))
      return false;
    is_finished = is_perfect_maze(self.best) ||
                  (i == 0 && was_connected && self.is_confirmed && self.best == interpretation);
  }

  /* One binarization may have two openings by chance, which is no reason to report a solution. */
  if (!was_connected && !self.is_confirmed && !is_perfect_maze(self.best))
    return true;
  if (!check_solvability(&self, error))
    return false;
  if (self.best == &self.refined)
    maze_swap_interpretations(interpretation, &self.refined);
  return true;
}
