/* The path as a line, for the outputs that its cells do not suffice for: SVG, a frame of an
 * animation, and a maze from an image, whose shortest path is one pixel wide and hugs the walls.
 * It is computed on the host, so it is the same for both back ends. */
#pragma once

#include "maze/bitmap.h"

typedef struct {
  MazeVector position; /* in cells */
  float clearance;     /* the distance to the nearest solid cell, in a centred line */
} MazeLinePoint;

typedef struct {
  GpfMazeLayout layout;
  GpfBytes *source;  /* the cells that the following describe, in any memory */
  GpfBytes *cells;   /* the same in host memory */
  GArray *endpoints; /* as from maze_find_endpoint_cells() */
  GArray *path;      /* as from gpf_maze_trace_path() */
  GArray *line;      /* of MazeLinePoint, from the start */
} MazeOverlay;

/* Analyses one maze, unless it is that of the previous call. Only `layout` is set at first. */
bool maze_overlay_load(MazeOverlay *overlay, GpfExecutor *executor, GpfBytes *cells,
                       GError **error);
void maze_overlay_clear(MazeOverlay *overlay);

/* The points of `line` that are drawn when `hidden_fraction` of it is not. */
guint maze_overlay_count_points(const MazeOverlay *overlay, double hidden_fraction);

/* The cells in host memory, with the path bit in those that the visible line covers. In a maze from
 * an image, `has_marks` also enlarges the endpoints. */
GpfBytes *maze_overlay_paint(const MazeOverlay *overlay, GpfExecutor *executor,
                             double hidden_fraction, bool has_marks, GError **error);

/* In a maze from an image, as fractions of the passage width. */
#define MAZE_LINE_RADIUS 0.25F
#define MAZE_START_RADIUS 0.42F
#define MAZE_GOAL_RADIUS 0.36F

/* centre_line.c: moves `line`, a path of adjacent cells, to the middle of its passages. Its ends
 * stay, and it passes each wall on the same side as before. */
bool maze_centre_line(GpfContext *context, const MazeBitmap *walls, guint passage_width,
                      GArray **line, GError **error);
