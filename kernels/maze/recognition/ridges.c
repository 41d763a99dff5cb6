/* Binarization by ridges: a wall is whatever is darker than the paper on both of its sides. The
 * paper's luma is the morphological closing of the image, which follows the edge of a hard shadow
 * exactly, and the depth of a pixel is its distance from that. Light walls are inverted first. */
#include <string.h>

#include "maze/recognition/recognition.h"

/* The closing's radius is 1 in this many of the image's larger dimension. Its window must be wider
 * than a wall, and narrower than a shadow. */
static constexpr guint RADIUS_RATIO = 16;
/* The blurred edge of a wall, and JPEG ringing, reach 1 in this many of that dimension. */
static constexpr guint EDGE_RATIO = 400;
static constexpr guint MIN_EDGE_RADIUS = 1;
/* Of the greatest depth nearby. A pixel with less is in the edge of a deeper ridge. */
static constexpr guint EDGE_PERCENT = 33;
static constexpr gsize STRIP_WIDTH = 256;

typedef struct {
  GpfMazeSize size;
  const guint8 *source;
  guint8 source_mask; /* 255 inverts `source` */
  guint radius;
  guint8 *maxima; /* may be `source` */
} Dilation;

static void merge_maxima(guint8 *restrict maxima, const guint8 *restrict values, gsize count) {
  for (gsize i = 0; i < count; i++)
    maxima[i] = MAX(maxima[i], values[i]);
}

/* The shift that extends a window of `reach` pixels on each side without leaving a gap. */
static guint get_shift(guint reach, guint radius) {
  return MIN(reach + 1, radius - reach);
}

static void dilate_rows(gpointer data, gsize first, gsize end) {
  const Dilation *job = data;
  gsize width = job->size.width;
  guint radius = MIN(job->radius, width - 1);
  g_autofree guint8 *copy = g_malloc(width);
  for (gsize y = first; y < end; y++) {
    const guint8 *source = job->source + y * width;
    guint8 *row = job->maxima + y * width;
    guint8 mask = job->source_mask;
    for (gsize x = 0; x < width; x++)
      copy[x] = source[x] ^ mask;
    memcpy(row, copy, width);
    for (guint reach = 0; reach < radius; reach += get_shift(reach, radius)) {
      guint shift = get_shift(reach, radius);
      merge_maxima(row, copy + shift, width - shift);
      merge_maxima(row + shift, copy, width - shift);
      memcpy(copy, row, width);
    }
  }
}

static void dilate_strips(gpointer data, gsize first, gsize end) {
  const Dilation *job = data;
  gsize stride = job->size.width;
  gsize height = job->size.height;
  guint radius = MIN(job->radius, height - 1);
  for (gsize left = first * STRIP_WIDTH; left < end * STRIP_WIDTH; left += STRIP_WIDTH) {
    guint8 *strip = job->maxima + left;
    gsize width = MIN(STRIP_WIDTH, stride - left);
    for (guint reach = 0; reach < radius; reach += get_shift(reach, radius)) {
      guint shift = get_shift(reach, radius);
      for (gsize y = 0; y + shift < height; y++)
        merge_maxima(strip + y * stride, strip + (y + shift) * stride, width);
      for (gsize y = height - 1; y >= shift; y--)
        merge_maxima(strip + y * stride, strip + (y - shift) * stride, width);
    }
  }
}

/* Each pixel becomes the maximum of the square that reaches `radius` pixels from it. */
static bool dilate(GpfContext *context, Dilation job, GError **error) {
  return maze_run_ranges(context, job.size.height, job.size.width, dilate_rows, &job, error) &&
         maze_run_ranges(context, (job.size.width - 1) / STRIP_WIDTH + 1,
                         STRIP_WIDTH * job.size.height, dilate_strips, &job, error);
}

/* Replaces the inverse of the paper's luma by the depth, in `depths`. */
static void subtract_paper(guint8 *restrict depths, const guint8 *restrict luma, guint8 mask,
                           gsize count) {
  for (gsize i = 0; i < count; i++)
    depths[i] = (depths[i] ^ 255) - (luma[i] ^ mask);
}

/* The closing is the upper envelope of the noise, so the depth of paper is above 0. */
static void remove_noise_offset(MazeRidges *ridges) {
  /* A prime does not alias with a lattice. */
  constexpr gsize SAMPLE_STEP = 7;
  guint8 *depths = ridges->depths->data;
  gsize count = ridges->depths->size;
  MazeHistogram histogram = {};
  for (gsize i = 0; i < count; i += SAMPLE_STEP)
    histogram.counts[depths[i]]++;
  float means[2];
  maze_split_histogram(&histogram, means);
  guint8 offset = means[0];
  ridges->typical_depth = means[1] - offset;
  for (gsize i = 0; i < count; i++)
    depths[i] = MAX(depths[i], offset) - offset;
}

static void erase_edges(guint8 *restrict depths, const guint8 *restrict maxima, gsize count) {
  for (gsize i = 0; i < count; i++)
    depths[i] = (guint16)(100 * depths[i]) >= (guint16)(EDGE_PERCENT * maxima[i]) ? depths[i] : 0;
}

bool maze_measure_ridges(const MazePixels *pixels, MazeShade shade, MazeRidges *ridges,
                         GError **error) {
  GpfContext *context = pixels->context;
  GpfMazeSize size = pixels->size;
  gsize area = maze_get_area(size);
  guint dimension = MAX(size.width, size.height);
  ridges->size = size;
  ridges->radius = dimension / RADIUS_RATIO + 1;
  ridges->depths = gpf_bytes_new(context, GPF_MEMORY_HOST, area, error);
  g_autoptr(GpfBytes) maxima =
      ridges->depths ? gpf_bytes_new(context, GPF_MEMORY_HOST, area, error) : nullptr;
  if (!maxima)
    return false;

  guint8 *depths = ridges->depths->data;
  guint8 mask = shade == MAZE_DARK ? 0 : 255;
  if (!dilate(context, (Dilation){size, pixels->luma, mask, ridges->radius, depths}, error) ||
      !dilate(context, (Dilation){size, depths, 255, ridges->radius, depths}, error))
    return false;
  subtract_paper(depths, pixels->luma, mask, area);
  remove_noise_offset(ridges);
  guint edge_radius = dimension / EDGE_RATIO + MIN_EDGE_RADIUS;
  if (!dilate(context, (Dilation){size, depths, 0, edge_radius, maxima->data}, error))
    return false;
  erase_edges(depths, maxima->data, area);
  return true;
}

void maze_ridges_clear(MazeRidges *ridges) {
  g_clear_pointer(&ridges->depths, gpf_bytes_unref);
}

typedef struct {
  const guint8 *depths;
  guint8 min_depth;
  MazeBitmap *walls;
} ThresholdJob;

static void threshold_rows(gpointer data, gsize first, gsize end) {
  const ThresholdJob *job = data;
  gsize width = job->walls->width;
  guint8 min_depth = job->min_depth;
  g_autofree guint8 *is_wall = g_malloc(width);
  for (gsize y = first; y < end; y++) {
    const guint8 *depths = job->depths + y * width;
    for (gsize x = 0; x < width; x++)
      is_wall[x] = depths[x] >= min_depth;
    maze_bitmap_pack_row(job->walls, y, is_wall, 1);
  }
}

bool maze_threshold_ridges(GpfContext *context, const MazeRidges *ridges, guint8 min_depth,
                           MazeBitmap *walls, GError **error) {
  GpfMazeSize size = ridges->size;
  return maze_bitmap_init(walls, size.width, size.height, error) &&
         maze_run_ranges(context, size.height, size.width / 4 + 1, threshold_rows,
                         &(ThresholdJob){ridges->depths->data, min_depth, walls}, error);
}
