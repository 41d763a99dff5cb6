/* Test mazes and reference functions, in host memory. */
#pragma once

#include "gpf/maze.h"

#define TEST_MAZE_MARKED_ENDPOINTS ((GpfMazeEndpoints){GPF_MAZE_AS_MARKED, GPF_MAZE_AS_MARKED})

GBytes *test_maze_generate(GpfExecutor *executor, GpfMazeGeneratorParameters parameters,
                           guint maze_count);

/* Sets each wall bit and solid bit independently, so walls may be one-sided. The start and the
 * `goal_count` goals are open cells, and may coincide. */
void test_maze_fill_random(GRand *random, GpfMazeSize size, double wall_probability,
                           double solid_probability, guint goal_count, guint8 *cells);

/* Whether a wall bit or a solid cell blocks the west or north boundary of x,y, where x may equal
 * the width and y the height. */
gboolean test_maze_is_blocked(const guint8 *cells, GpfMazeSize size, guint x, guint y, guint8 wall);

/* The reference solver: marks the expected path, and returns its length or -1. */
int test_maze_solve(guint8 *cells, GpfMazeSize size);
