/* Coloured regions (blobs), which are open however dark they are, and the markers among them. */
#include <stdlib.h>

#include "maze/recognition/recognition.h"

static constexpr guint SAMPLED_ROWS = 128;
/* Outside an exact image, a blob of fewer pixels is chroma noise. */
static constexpr guint MIN_NOISY_AREA = 4;
/* The luma difference above which a blob can be told from a wall that its chroma has bled onto. */
static constexpr int MIN_WALL_CONTRAST = 48;
static constexpr guint MAX_RINGING_AREA = 16; /* a quarter of a JPEG block */
static constexpr guint FRINGE_WIDTH = 2;
/* Outside an exact image, a marker has 1 in this many of the pixels of the largest of its hue. */
static constexpr guint FRAGMENT_RATIO = 3;
/* In passage widths. A longer blob is a drawn path, unless it is compact. */
static constexpr guint MAX_THIN_MARKER_LENGTH = 4;
/* Blobs that lie near one of this many earlier markers are fragments of it. */
static constexpr guint MERGE_WINDOW = 16;

/* The MAZE_SATURATED flags of the hues that have a large share of a mostly coloured shade. */
static guint8 find_structural_hues(const MazePixels *pixels) {
  guint64 totals[2] = {};
  guint64 counts[2][MAZE_HUE_COUNT] = {};
  GpfMazeSize size = pixels->size;
  /* An odd step does not alias with a lattice of 1-pixel walls. */
  for (guint y = 0; y < size.height; y += size.height / SAMPLED_ROWS | 1) {
    for (guint x = 0; x < size.width; x++) {
      MazeShade shade = maze_bitmap_get(&pixels->dark_pixels, x, y) ? MAZE_DARK : MAZE_LIGHT;
      totals[shade]++;
      for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++)
        counts[shade][hue] += (pixels->hue_flags[y * size.width + x] & MAZE_TINTED(hue)) != 0;
    }
  }
  guint8 flags = 0;
  for (MazeShade shade = MAZE_DARK; shade <= MAZE_LIGHT; shade++) {
    const guint64 *count = counts[shade];
    if (3 * (count[MAZE_GREEN] + count[MAZE_RED] + count[MAZE_BLUE]) > 2 * totals[shade])
      for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++)
        flags |= 10 * count[hue] > totals[shade] ? MAZE_SATURATED(hue) : 0;
  }
  return flags;
}

guint8 maze_find_blob_hues(const MazePixels *pixels) {
  guint8 flags = pixels->present_hue_flags & ~(MAZE_SATURATED(0) - 1);
  return flags ? flags & ~find_structural_hues(pixels) : 0;
}

bool maze_find_blobs(const MazePixels *pixels, MazeBlobs *blobs, GError **error) {
  guint8 flags = maze_find_blob_hues(pixels);
  for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++) {
    g_auto(MazeBitmap) bitmap = {};
    if (flags & MAZE_SATURATED(hue) &&
        !(maze_bitmap_init_from_bytes(&bitmap, pixels->context, pixels->hue_flags, pixels->size,
                                      MAZE_SATURATED(hue), error) &&
          maze_label_components(pixels->context, &bitmap, MAZE_8_CONNECTED, &blobs->hues[hue],
                                error)))
      return false;
  }
  return true;
}

void maze_blobs_clear(MazeBlobs *blobs) {
  for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++)
    maze_labeling_clear(&blobs->hues[hue]);
}

/* The median luma of each blob, one bit per pass. The mean would include the paper that the blob's
 * chroma has bled onto. */
static guint8 *find_blob_luma(const MazePixels *pixels, const MazeLabeling *labeling) {
  guint8 *medians = g_malloc0(labeling->component_count);
  for (guint bit = 128; bit > 0; bit /= 2) {
    g_autofree guint32 *lower_counts = g_new0(guint32, labeling->component_count);
    for (guint y = 0; y < labeling->height; y++) {
      const guint8 *luma = pixels->luma + (gsize)y * pixels->size.width;
      MAZE_FOR_EACH_RUN (run, labeling, y) {
        guint8 limit = medians[run->label] | bit;
        guint32 count = 0;
        for (gsize x = run->begin; x < run->end; x++)
          count += luma[x] < limit;
        lower_counts[run->label] += count;
      }
    }
    for (guint32 label = 0; label < labeling->component_count; label++)
      medians[label] |= lower_counts[label] <= labeling->components[label].area / 2 ? bit : 0;
  }
  return medians;
}

/* The pixels around a run that have a tint of `hue`, and are no nearer to the walls' luma than
 * `limit`, are the blob's blurred edge. */
static void erase_fringe(const MazePixels *pixels, const MazeRun *run, guint y, MazeHue hue,
                         MazeShade shade, int limit, MazeBitmap *walls) {
  GpfMazeSize size = pixels->size;
  for (guint row = MAX(y, FRINGE_WIDTH) - FRINGE_WIDTH;
       row < MIN(y + FRINGE_WIDTH + 1, size.height); row++) {
    for (guint x = MAX(run->begin, FRINGE_WIDTH) - FRINGE_WIDTH;
         x < MIN(run->end + FRINGE_WIDTH, size.width); x++) {
      int luma = pixels->luma[row * size.width + x];
      if (pixels->hue_flags[row * size.width + x] & MAZE_TINTED(hue) &&
          (shade == MAZE_DARK ? luma >= limit : luma <= limit))
        maze_bitmap_fill(walls, row, x, x + 1, false);
    }
  }
}

/* Subsampled chroma bleeds onto the walls beside a blob. Their luma still identifies them, unless
 * the blob has about the same. */
static void erase_blobs(const MazePixels *pixels, const MazeLabeling *labeling, MazeHue hue,
                        MazeShade shade, MazeBitmap *walls) {
  if (pixels->is_exact) {
    for (guint y = 0; y < labeling->height; y++)
      MAZE_FOR_EACH_RUN (run, labeling, y)
        maze_bitmap_fill(walls, y, run->begin, run->end, false);
    return;
  }
  g_autofree guint8 *blob_luma = find_blob_luma(pixels, labeling);
  int wall_luma = pixels->levels[shade];
  int direction = shade == MAZE_DARK ? 1 : -1;
  for (guint y = 0; y < labeling->height; y++) {
    MAZE_FOR_EACH_RUN (run, labeling, y) {
      guint32 area = labeling->components[run->label].area;
      int contrast = direction * (blob_luma[run->label] - wall_luma);
      /* A small blob with the walls' luma is chroma ringing on a wall. */
      bool is_ringing = area <= MAX_RINGING_AREA && contrast < MIN_WALL_CONTRAST;
      if (area < MIN_NOISY_AREA || is_ringing)
        continue;
      if (contrast < MIN_WALL_CONTRAST)
        maze_bitmap_fill(walls, y, run->begin, run->end, false);
      erase_fringe(pixels, run, y, hue, shade,
                   wall_luma + direction * MAX(contrast, MIN_WALL_CONTRAST) / 2, walls);
    }
  }
}

bool maze_extract_walls(const MazePixels *pixels, const MazeBlobs *blobs, MazeShade shade,
                        MazeBitmap *walls, GError **error) {
  if (!maze_copy_shade(shade, walls, &pixels->dark_pixels, error))
    return false;
  for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++)
    erase_blobs(pixels, &blobs->hues[hue], hue, shade, walls);
  return true;
}

typedef struct {
  GpfMazePoint point;
  guint64 offset; /* 1 + the squared distance from the centre, in half pixels; 0 for no point */
} BlobCentre;

/* The open pixel of each blob that is nearest to the centre of its bounds. */
static BlobCentre *find_centres(const MazeLabeling *labeling, const MazeBitmap *walls) {
  BlobCentre *centres = g_new0(BlobCentre, labeling->component_count);
  for (guint y = 0; y < labeling->height; y++) {
    MAZE_FOR_EACH_RUN (run, labeling, y) {
      MazeRectangle bounds = labeling->components[run->label].bounds;
      guint x = CLAMP((bounds.left + bounds.right - 1) / 2, run->begin, run->end - 1);
      gint64 dx = 2 * (gint64)x + 1 - bounds.left - bounds.right;
      gint64 dy = 2 * (gint64)y + 1 - bounds.top - bounds.bottom;
      BlobCentre *centre = &centres[run->label];
      guint64 offset = 1 + dx * dx + dy * dy;
      if (!maze_bitmap_get(walls, x, y) && (centre->offset == 0 || offset < centre->offset))
        *centre = (BlobCentre){{x, y}, offset};
    }
  }
  return centres;
}

static bool is_fragment(const GArray *markers, MazeMarker marker, guint passage_width) {
  for (guint i = MAX(markers->len, MERGE_WINDOW) - MERGE_WINDOW; i < markers->len; i++) {
    MazeMarker other = g_array_index(markers, MazeMarker, i);
    if (other.hue == marker.hue && maze_get_distance(other.point, marker.point) < passage_width)
      return true;
  }
  return false;
}

static bool is_drawn_path(const MazeComponent *blob, guint64 passage_width) {
  guint64 length = maze_get_max_dimension(blob->bounds);
  return length > MAX_THIN_MARKER_LENGTH * passage_width &&
         2 * (guint64)blob->area < length * length;
}

/* JPEG ringing leaves small blobs beside each marker, and breaks pieces off a drawn path. */
static guint64 get_min_marker_area(const MazeLabeling *labeling, guint64 passage_width) {
  guint64 square = passage_width * passage_width;
  guint64 min_area = MAX(CLAMP(square / 6, MIN_NOISY_AREA, MAX_RINGING_AREA), square / 64);
  for (guint32 label = 0; label < labeling->component_count; label++) {
    const MazeComponent *blob = &labeling->components[label];
    guint64 area = is_drawn_path(blob, passage_width) ? blob->area : MIN(blob->area, square);
    min_area = MAX(min_area, area / FRAGMENT_RATIO);
  }
  return min_area;
}

GArray *maze_find_markers(const MazePixels *pixels, const MazeBlobs *blobs, const MazeBitmap *walls,
                          guint passage_width) {
  GArray *markers = g_array_new(FALSE, FALSE, sizeof(MazeMarker));
  for (MazeHue hue = 0; hue < MAZE_HUE_COUNT; hue++) {
    const MazeLabeling *labeling = &blobs->hues[hue];
    g_autofree BlobCentre *centres = find_centres(labeling, walls);
    guint64 min_area = pixels->is_exact ? 1 : get_min_marker_area(labeling, passage_width);
    for (guint32 label = 0; label < labeling->component_count; label++) {
      const MazeComponent *blob = &labeling->components[label];
      MazeMarker marker = {centres[label].point, hue};
      if (blob->area >= min_area && centres[label].offset > 0 &&
          !is_drawn_path(blob, passage_width) && !is_fragment(markers, marker, passage_width))
        g_array_append_val(markers, marker);
    }
  }
  return markers;
}
