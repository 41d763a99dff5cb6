/* Binarization. An exact image has one threshold. Any other has one for each tile, by Otsu's
 * method, which follows uneven lighting; tiles without walls take that of their neighbours. */
#include <stdlib.h>
#include <string.h>

#include "maze/recognition/recognition.h"

static constexpr guint LEVEL_COUNT = G_MAXUINT8 + 1;
static constexpr guint MAX_EXACT_LEVELS = 6;
/* A level of an exact image counts if it has 1 in this many of the pixels that are not paper. */
static constexpr guint RARE_LEVEL_RATIO = 50;
static constexpr guint MAX_TILES = 24; /* per dimension */
static constexpr guint MIN_TILE_SIZE = 32;
/* Sensor and JPEG noise split into classes whose means differ by less than this. */
static constexpr float MIN_CONTRAST = 24;
/* Relative to the image's typical contrast. Less is a watermark or the edge of a shadow. */
static constexpr float MIN_RELATIVE_CONTRAST = 0.35F;
/* The lowest contrast of a tile relative to the highest, in even light. */
static constexpr float MIN_EVEN_CONTRAST = 0.5F;
/* From the median of its neighbours, as a fraction. More is not lighting, but another object. */
static constexpr float MAX_DEVIATION = 0.2F;
/* The threshold moves from the midpoint towards the more common shade by up to this fraction of the
 * contrast, because a thin wall loses contrast to blur, and a gap in it would be a shortcut. */
static constexpr float MAX_BIAS = 0.12F;
static constexpr float NO_THRESHOLD = -1;

typedef struct {
  MazePixels *pixels;
  guint tile_size;
  guint column_count;
  guint row_count;
  MazeHistogram *histograms;
  float thresholds[MAX_TILES][MAX_TILES]; /* the least luma that is light */
} Tiles;

static void count_tile(gpointer data, gsize index) {
  const Tiles *tiles = data;
  GpfMazeSize size = tiles->pixels->size;
  guint left = index % tiles->column_count * tiles->tile_size;
  guint top = index / tiles->column_count * tiles->tile_size;
  guint width = MIN(tiles->tile_size, size.width - left);
  /* Interleaved, so that a run of one value does not serialize the increments. */
  guint32 counts[4][LEVEL_COUNT] = {};
  for (guint y = top; y < MIN(top + tiles->tile_size, size.height); y++) {
    const guint8 *luma = tiles->pixels->luma + (gsize)y * size.width + left;
    for (guint x = 0; x < width; x++)
      counts[x % 4][luma[x]]++;
  }
  for (guint level = 0; level < LEVEL_COUNT; level++)
    tiles->histograms[index].counts[level] =
        counts[0][level] + counts[1][level] + counts[2][level] + counts[3][level];
}

float maze_split_histogram(const MazeHistogram *histogram, float means[2]) {
  double total_count = 0;
  double total_sum = 0;
  for (guint level = 0; level < LEVEL_COUNT; level++) {
    total_count += histogram->counts[level];
    total_sum += (double)histogram->counts[level] * level;
  }
  means[MAZE_DARK] = means[MAZE_LIGHT] = total_sum / total_count;
  double count = 0;
  double sum = 0;
  double max_variance = 0;
  float light_fraction = 0;
  for (guint level = 0; level < LEVEL_COUNT; level++) {
    count += histogram->counts[level];
    sum += (double)histogram->counts[level] * level;
    if (histogram->counts[level] == 0 || count == total_count)
      continue;
    double dark = sum / count;
    double light = (total_sum - sum) / (total_count - count);
    double variance = count * (total_count - count) * (light - dark) * (light - dark);
    if (variance > max_variance) {
      max_variance = variance;
      means[MAZE_DARK] = dark;
      means[MAZE_LIGHT] = light;
      light_fraction = 1 - count / total_count;
    }
  }
  return light_fraction;
}

/* Sets `levels` to the darkest and the lightest, so that an intermediate one, such as a drawn path
 * or the unknown area of a robot's map, joins the nearer. Returns false if there are many. */
static bool find_exact_levels(const MazeHistogram *histogram, guint32 area, guint8 levels[2]) {
  guint level_count = 0;
  guint32 max_count = 0;
  for (guint level = 0; level < LEVEL_COUNT; level++) {
    level_count += histogram->counts[level] > 0;
    max_count = MAX(max_count, histogram->counts[level]);
  }
  levels[MAZE_DARK] = 255;
  levels[MAZE_LIGHT] = 0;
  for (guint level = 0; level < LEVEL_COUNT; level++) {
    if (histogram->counts[level] > (area - max_count) / RARE_LEVEL_RATIO) {
      levels[MAZE_DARK] = MIN(levels[MAZE_DARK], level);
      levels[MAZE_LIGHT] = level;
    }
  }
  if (levels[MAZE_LIGHT] - levels[MAZE_DARK] < MIN_CONTRAST) {
    levels[MAZE_DARK] = 0;
    levels[MAZE_LIGHT] = 255;
  }
  return level_count <= MAX_EXACT_LEVELS;
}

static int compare_floats(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float select_lower_median(float *values, guint count) {
  qsort(values, count, sizeof *values, compare_floats);
  return values[(count - 1) / 2];
}

/* Gives the median of the thresholds around it to each tile that has none if `is_filling`, and
 * otherwise to each outlier. Returns whether a tile still has none. */
static bool filter_thresholds(Tiles *tiles, bool is_filling) {
  float source[MAX_TILES][MAX_TILES];
  memcpy(source, tiles->thresholds, sizeof source);
  bool has_gap = false;
  for (guint row = 0; row < tiles->row_count; row++) {
    for (guint column = 0; column < tiles->column_count; column++) {
      float values[9];
      guint value_count = 0;
      for (guint y = MAX(row, 1) - 1; y < MIN(row + 2, tiles->row_count); y++)
        for (guint x = MAX(column, 1) - 1; x < MIN(column + 2, tiles->column_count); x++)
          if (source[y][x] != NO_THRESHOLD)
            values[value_count++] = source[y][x];
      float median = value_count > 0 ? select_lower_median(values, value_count) : NO_THRESHOLD;
      if (source[row][column] == NO_THRESHOLD
              ? is_filling
              : !is_filling && fabsf(source[row][column] - median) > MAX_DEVIATION * median)
        tiles->thresholds[row][column] = median;
      has_gap |= tiles->thresholds[row][column] == NO_THRESHOLD;
    }
  }
  return has_gap;
}

/* A blank tile may be in deeper shadow than the neighbours whose threshold it has taken. It stays
 * paper if it is nearer to that threshold than any wall would be. */
static float keep_blank_tile(float threshold, const float means[2], bool is_paper_light) {
  float mean = (means[MAZE_DARK] + means[MAZE_LIGHT]) / 2;
  if (threshold == NO_THRESHOLD || fabsf(mean - threshold) >= MIN_CONTRAST / 2)
    return threshold;
  return CLAMP(mean + (is_paper_light ? -MIN_CONTRAST : MIN_CONTRAST) * 0.75F, 0, 255);
}

/* Returns false if no tile has enough contrast. */
static bool compute_local_thresholds(Tiles *tiles) {
  float means[MAX_TILES * MAX_TILES][2];
  float weights[MAX_TILES * MAX_TILES]; /* of the light mean in the threshold */
  float contrasts[MAX_TILES * MAX_TILES];
  guint tile_count = tiles->column_count * tiles->row_count;
  guint contrast_count = 0;
  float light_excess = 0;
  for (guint i = 0; i < tile_count; i++) {
    float light_fraction = maze_split_histogram(&tiles->histograms[i], means[i]);
    weights[i] = 0.5F + CLAMP((light_fraction - 0.5F) / 2, -MAX_BIAS, MAX_BIAS);
    float contrast = means[i][MAZE_LIGHT] - means[i][MAZE_DARK];
    light_excess += (light_fraction - 0.5F) * contrast;
    if (contrast >= MIN_CONTRAST)
      contrasts[contrast_count++] = contrast;
  }
  tiles->pixels->is_paper_light = light_excess >= 0;
  if (contrast_count == 0)
    return false;
  float min_contrast =
      MAX(MIN_CONTRAST, MIN_RELATIVE_CONTRAST * select_lower_median(contrasts, contrast_count));
  /* Selection has sorted `contrasts`. */
  tiles->pixels->has_uneven_contrast =
      contrasts[0] < MIN_EVEN_CONTRAST * contrasts[contrast_count - 1];
  for (guint i = 0; i < tile_count; i++)
    tiles->thresholds[i / tiles->column_count][i % tiles->column_count] =
        means[i][MAZE_LIGHT] - means[i][MAZE_DARK] >= min_contrast
            ? means[i][MAZE_DARK] + weights[i] * (means[i][MAZE_LIGHT] - means[i][MAZE_DARK])
            : NO_THRESHOLD;
  for (bool has_gap = filter_thresholds(tiles, false); has_gap;) {
    has_gap = filter_thresholds(tiles, true);
    for (guint i = 0; i < tile_count; i++) {
      float *threshold = &tiles->thresholds[i / tiles->column_count][i % tiles->column_count];
      if (means[i][MAZE_LIGHT] - means[i][MAZE_DARK] < min_contrast)
        *threshold = keep_blank_tile(*threshold, means[i], tiles->pixels->is_paper_light);
    }
  }
  return true;
}

/* Thresholds are interpolated between the centres of the tiles, in steps of GROUP_PIXELS. */
static void threshold_rows(gpointer data, gsize first, gsize end) {
  constexpr guint GROUP_PIXELS = 16;
  const Tiles *tiles = data;
  guint width = tiles->pixels->size.width;
  g_autofree guint8 *is_dark = g_malloc(width);
  for (gsize y = first; y < end; y++) {
    const guint8 *luma = tiles->pixels->luma + y * width;
    float row = CLAMP((float)y / tiles->tile_size - 0.5F, 0, tiles->row_count - 1);
    const float *upper = tiles->thresholds[(guint)row];
    const float *lower = tiles->thresholds[MIN((guint)row + 1, tiles->row_count - 1)];
    float thresholds[MAX_TILES + 1] = {};
    for (guint i = 0; i < tiles->column_count; i++)
      thresholds[i] = upper[i] + (lower[i] - upper[i]) * (row - (guint)row);

    for (guint left = 0; left < width; left += GROUP_PIXELS) {
      float column =
          CLAMP((left + GROUP_PIXELS / 2.0F) / tiles->tile_size - 0.5F, 0, tiles->column_count - 1);
      const float *pair = thresholds + (guint)column;
      guint8 threshold = pair[0] + (pair[1] - pair[0]) * (column - (guint)column) + 0.75F;
      for (gsize x = left, right = MIN(left + GROUP_PIXELS, width); x < right; x++)
        is_dark[x] = luma[x] < threshold;
    }
    maze_bitmap_pack_row(&tiles->pixels->dark_pixels, y, is_dark, 1);
  }
}

bool maze_threshold_pixels(MazePixels *pixels, GError **error) {
  GpfMazeSize size = pixels->size;
  guint tile_size = MAX((MAX(size.width, size.height) - 1) / MAX_TILES + 1, MIN_TILE_SIZE);
  Tiles tiles = {.pixels = pixels,
                 .tile_size = tile_size,
                 .column_count = (size.width - 1) / tile_size + 1,
                 .row_count = (size.height - 1) / tile_size + 1};
  guint tile_count = tiles.column_count * tiles.row_count;
  g_autofree MazeHistogram *histograms = tiles.histograms = g_new(MazeHistogram, tile_count);
  gpf_context_parallel_for(pixels->context, tile_count, count_tile, &tiles);
  MazeHistogram total = {};
  for (guint i = 0; i < tile_count; i++)
    for (guint level = 0; level < LEVEL_COUNT; level++)
      total.counts[level] += histograms[i].counts[level];

  pixels->is_exact = find_exact_levels(&total, maze_get_area(size), pixels->levels);
  if (!pixels->is_exact && compute_local_thresholds(&tiles)) {
    float means[2];
    maze_split_histogram(&total, means);
    pixels->levels[MAZE_DARK] = means[MAZE_DARK];
    pixels->levels[MAZE_LIGHT] = means[MAZE_LIGHT];
  } else {
    for (guint i = 0; i < tile_count; i++)
      tiles.thresholds[i / tiles.column_count][i % tiles.column_count] =
          (pixels->levels[MAZE_DARK] + pixels->levels[MAZE_LIGHT]) / 2.0F;
  }
  return maze_bitmap_init(&pixels->dark_pixels, size.width, size.height, error) &&
         maze_run_ranges(pixels->context, size.height, size.width / 4 + 1, threshold_rows, &tiles,
                         error);
}
