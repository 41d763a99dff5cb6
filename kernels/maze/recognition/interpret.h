/* Chooses among the ways to read an image as a maze. */
#pragma once

#include "maze/recognition/recognition.h"

typedef struct {
  MazeBitmap walls;
  MazeCluster cluster; /* zero if there are no walls */
  MazeOutline outline;
  GArray *markers; /* the MazeMarker of those that are not in the margin */
  bool has_endpoint[2];
  GpfMazePoint endpoints[2]; /* the start and the goal */
} MazeInterpretation;

/* `best` is zero-initialized, and must be cleared after an error too. */
bool maze_interpret_pixels(const MazePixels *pixels, const GpfMazeParseOptions *options,
                           MazeInterpretation *best, GError **error);

/* refine.c: replaces `interpretation` if another binarization gives a more plausible maze. */
bool maze_refine_interpretation(const MazePixels *pixels, const GpfMazeParseOptions *options,
                                MazeInterpretation *interpretation, GError **error);

/* Whether there is an outline, and both endpoints are in its longest region. */
bool maze_has_connected_endpoints(const MazeInterpretation *interpretation);

/* Whether the maze is at least `cell_count` cells wide and high. */
bool maze_spans_cells(const MazeInterpretation *interpretation, guint cell_count);

void maze_swap_interpretations(MazeInterpretation *a, MazeInterpretation *b);
void maze_interpretation_clear(MazeInterpretation *interpretation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeInterpretation, maze_interpretation_clear)
