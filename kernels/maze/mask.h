#pragma once

#include "gpf/maze.h"

/* As gpf_maze_generate(), within `mask` from gpf_maze_load_mask(). The result is in host memory. */
GpfBytes *maze_generate_in_mask(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                                const GpfBytes *mask, guint maze_count, GError **error);
