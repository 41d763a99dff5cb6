/* Connected components of a bitmap, computed on its horizontal runs of set pixels. */
#pragma once

#include "maze/bitmap.h"

typedef enum { MAZE_4_CONNECTED, MAZE_8_CONNECTED } MazeConnectivity;

typedef struct {
  guint32 begin;
  guint32 end;
  guint32 label; /* the index of its component */
} MazeRun;

typedef struct {
  MazeRectangle bounds;
  guint32 run_count;
  guint32 area;
} MazeComponent;

/* Components are in the raster order of their first pixels. */
typedef struct {
  MazeRun *runs;        /* in raster order */
  guint32 *row_offsets; /* the first run of each row, and then the run count */
  guint height;
  MazeComponent *components;
  guint32 component_count;
} MazeLabeling;

#define MAZE_NO_LABEL G_MAXUINT32

/* Declares `run`, and iterates over the runs of row `y`. */
#define MAZE_FOR_EACH_RUN(run, labeling, y)                                                        \
  for (const MazeRun *(run) = (labeling)->runs + (labeling)->row_offsets[y];                       \
       (run) < (labeling)->runs + (labeling)->row_offsets[(y) + 1]; (run)++)

/* `labeling` is zero-initialized, and must be cleared after an error too. */
bool maze_label_components(GpfContext *context, const MazeBitmap *bitmap,
                           MazeConnectivity connectivity, MazeLabeling *labeling, GError **error);

void maze_labeling_clear(MazeLabeling *labeling);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeLabeling, maze_labeling_clear)

/* The component that contains `point`, or MAZE_NO_LABEL. */
guint32 maze_labeling_get_label(const MazeLabeling *labeling, GpfMazePoint point);

/* The larger of the width and the height. */
static inline guint maze_get_max_dimension(MazeRectangle rectangle) {
  return MAX(rectangle.right - rectangle.left, rectangle.bottom - rectangle.top);
}

static inline MazeRectangle maze_unite_rectangles(MazeRectangle a, MazeRectangle b) {
  return (MazeRectangle){MIN(a.left, b.left), MIN(a.top, b.top), MAX(a.right, b.right),
                         MAX(a.bottom, b.bottom)};
}
