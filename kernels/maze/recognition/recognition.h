/* The stages of gpf_maze_parse_image(), in the order in which they run. Each output struct starts
 * zero-initialized, and must be cleared after an error too. */
#pragma once

#include <math.h>

#include "gpf/maze_file.h"
#include "maze/components.h"

static inline float maze_get_distance(GpfMazePoint a, GpfMazePoint b) {
  return hypotf((float)a.x - b.x, (float)a.y - b.y);
}

/* In the order of precedence as the start. */
typedef enum { MAZE_GREEN, MAZE_RED, MAZE_BLUE, MAZE_HUE_COUNT } MazeHue;

/* The flags of a pixel in which one primary exceeds both others slightly, and clearly. */
#define MAZE_TINTED(hue) (0x01 << (hue))
#define MAZE_SATURATED(hue) (0x08 << (hue))

typedef enum { MAZE_DARK, MAZE_LIGHT } MazeShade;

/* Allocates `copy`. Converts dark pixels to those of `shade`, or the reverse. */
static inline bool maze_copy_shade(MazeShade shade, MazeBitmap *copy, const MazeBitmap *source,
                                   GError **error) {
  if (!maze_bitmap_init_copy(copy, source, error))
    return false;
  if (shade == MAZE_LIGHT)
    maze_bitmap_invert(copy);
  return true;
}

typedef struct {
  GpfContext *context;
  GpfMazeSize size;
  const guint8 *luma;
  const guint8 *hue_flags;
  guint8 present_hue_flags; /* the union of all `hue_flags` */

  /* Set by maze_threshold_pixels(). */
  MazeBitmap dark_pixels;
  guint8 levels[2];    /* the typical luma of each MazeShade */
  bool is_exact;       /* there are only a few luma values, so there is no noise */
  bool is_paper_light; /* unless `is_exact`: whether light pixels are the majority among walls */
  bool has_uneven_contrast;
} MazePixels;

typedef struct {
  guint32 counts[G_MAXUINT8 + 1];
} MazeHistogram;

/* threshold.c: the means of the lower and the upper class, at the split with the largest variance
 * between the two. Returns the fraction of the samples that are in the upper. */
float maze_split_histogram(const MazeHistogram *histogram, float means[2]);

/* threshold.c: separates dark from light pixels. */
bool maze_threshold_pixels(MazePixels *pixels, GError **error);

/* How far each pixel is from the paper around it, towards `shade`. */
typedef struct {
  GpfMazeSize size;
  guint radius; /* of the window in which paper is found */
  GpfBytes *depths;
  float typical_depth; /* of a wall */
} MazeRidges;

/* ridges.c */
bool maze_measure_ridges(const MazePixels *pixels, MazeShade shade, MazeRidges *ridges,
                         GError **error);
void maze_ridges_clear(MazeRidges *ridges);

/* Allocates `walls`, and sets the pixels that have at least `min_depth`. */
bool maze_threshold_ridges(GpfContext *context, const MazeRidges *ridges, guint8 min_depth,
                           MazeBitmap *walls, GError **error);

/* The saturated regions of each hue; none for a hue that is that of the walls or the passages. */
typedef struct {
  MazeLabeling hues[MAZE_HUE_COUNT];
} MazeBlobs;

/* markers.c: the MAZE_SATURATED flags of the hues that have blobs. */
guint8 maze_find_blob_hues(const MazePixels *pixels);
bool maze_find_blobs(const MazePixels *pixels, MazeBlobs *blobs, GError **error);
void maze_blobs_clear(MazeBlobs *blobs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeBlobs, maze_blobs_clear)

/* Allocates `walls`, and sets the pixels of `shade` that belong to no blob. */
bool maze_extract_walls(const MazePixels *pixels, const MazeBlobs *blobs, MazeShade shade,
                        MazeBitmap *walls, GError **error);

/* The components of the wall bitmap that form one maze, as opposed to captions and frames. */
typedef struct {
  guint8 *is_member; /* for each component */
  guint member_count;
  MazeRectangle bounds;
  guint passage_width;
  guint wall_width;
  bool omits_frame; /* a component that closely surrounds the others is not a member */
} MazeCluster;

/* cluster.c: the maze around the component `seed`. */
void maze_find_cluster(const MazeBitmap *walls, const MazeLabeling *labeling, guint32 seed,
                       bool includes_frame, MazeCluster *cluster);
void maze_cluster_clear(MazeCluster *cluster);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeCluster, maze_cluster_clear)

static inline bool maze_is_strictly_inside(MazeRectangle inner, MazeRectangle outer) {
  return outer.left < inner.left && outer.top < inner.top && inner.right < outer.right &&
         inner.bottom < outer.bottom;
}

typedef struct {
  bool is_enclosed;      /* walls cover most of the outline; otherwise the image is an open map */
  MazeBitmap margin;     /* the pixels outside the outline; not allocated if none can be reached */
  GArray *openings;      /* a GpfMazePoint in the middle of each gap, in raster order */
  MazeLabeling interior; /* the open regions inside the outline */
  guint32 passage_label; /* the longest of them */
  double wall_fraction;  /* of the area inside the outline */
} MazeOutline;

/* outline.c */
bool maze_find_outline(GpfContext *context, const MazeBitmap *walls, const MazeLabeling *labeling,
                       const MazeCluster *cluster, MazeOutline *outline, GError **error);
void maze_outline_clear(MazeOutline *outline);

typedef struct {
  GpfMazePoint point;
  MazeHue hue;
} MazeMarker;

/* markers.c: a MazeMarker for each blob that has the size and shape of one, by hue. */
GArray *maze_find_markers(const MazePixels *pixels, const MazeBlobs *blobs, const MazeBitmap *walls,
                          guint passage_width);

/* The centre lines of the walls, as floats, from the first outer wall to the last. */
typedef struct {
  GArray *lines[2]; /* the x of vertical walls, and the y of horizontal walls */
} MazeLattice;

/* lattice.c: finds `lattice`, and fills `file` with its cells. `margin` may be unallocated. */
bool maze_detect_cells(const MazePixels *pixels, const MazeBitmap *walls, const MazeBitmap *margin,
                       const MazeCluster *cluster, MazeLattice *lattice, GpfMazeFile *file,
                       GError **error);
void maze_lattice_clear(MazeLattice *lattice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeLattice, maze_lattice_clear)

/* The cell that is nearest to a pixel. */
GpfMazePoint maze_lattice_get_cell(const MazeLattice *lattice, GpfMazePoint pixel);
