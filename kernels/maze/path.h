/* Host-side operations on cells. */
#pragma once

#include "gpf/maze.h"

/* The guint32 index of each cell that is a start or a goal. */
GArray *maze_find_endpoint_cells(const guint8 *cells, GpfMazeSize size);

/* A writable host copy of `cells`, which may be in any memory. */
GpfBytes *maze_copy_to_host(GpfExecutor *executor, GpfBytes *cells, GError **error);

/* As gpf_maze_solve() for the grids in `cells`, but avoiding each cell that has a solid one within
 * `clearance` cells in both x and y. The result is in host memory. */
GpfBytes *maze_solve_with_clearance(GpfExecutor *executor, GpfBytes *cells, GpfMazeSize size,
                                    GpfMazeEndpoints endpoints, guint clearance,
                                    GpfMazeSolveResult *results, GError **error);
