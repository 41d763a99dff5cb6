/* The state of a sequential maze algorithm: a position and a stream of random numbers. */
#pragma once

#include "maze/backend.h"

/* Per-cell state, stored in the mark bits, which the next pass clears. */
#define MAZE_RECORDED_SIDE 0x03
#define MAZE_IN_TREE 0x04

typedef struct {
  const GpfContext *context; /* polled for cancellation */
  GpfMazeSize size;
  guint8 *cells;
  guint64 random_state; /* advances by MAZE_GAMMA for each number */
  guint x;
  guint y;
} MazeWalker;

static inline guint32 maze_hash_random_state(guint64 random_state) {
  return maze_mix_bits(random_state) >> 32;
}

static inline guint32 maze_walker_next_random(MazeWalker *walker) {
  return maze_hash_random_state(walker->random_state += MAZE_GAMMA);
}

static inline guint32 maze_walker_get_index(const MazeWalker *walker) {
  return walker->y * walker->size.width + walker->x;
}

static inline guint8 *maze_walker_get_cell(const MazeWalker *walker) {
  return walker->cells + maze_walker_get_index(walker);
}

static inline void maze_walker_set_index(MazeWalker *walker, guint32 index) {
  walker->x = index % walker->size.width;
  walker->y = index / walker->size.width;
}

static inline void maze_walker_move(MazeWalker *walker, guint side) {
  walker->x += (side == MAZE_EAST) - (side == MAZE_WEST);
  walker->y += (side == MAZE_SOUTH) - (side == MAZE_NORTH);
}

/* One step of a random walk. A step through the border consumes its random number and does not
 * move. Returns the value that records the step in the cell that it started from. A later step
 * always overwrites the record of a step that did not move. */
static inline guint8 maze_walker_step_randomly(MazeWalker *walker) {
  guint side = maze_walker_next_random(walker) % MAZE_SIDE_COUNT;
  guint x = walker->x + (side == MAZE_EAST) - (side == MAZE_WEST);
  guint y = walker->y + (side == MAZE_SOUTH) - (side == MAZE_NORTH);
  walker->x = x < walker->size.width ? x : walker->x;
  walker->y = y < walker->size.height ? y : walker->y;
  return GPF_MAZE_WALLS | side;
}

/* Adds the walker's cell to the tree, opens its recorded side and moves through it. */
static inline void maze_walker_attach_cell(MazeWalker *walker) {
  guint8 *cell = maze_walker_get_cell(walker);
  guint side = *cell & MAZE_RECORDED_SIDE;
  *cell = (GPF_MAZE_WALLS & ~maze_get_wall_bit(side)) | MAZE_IN_TREE;
  maze_walker_move(walker, side);
}

/* Wilson's algorithm for a long, thin maze, whose tree so far is the walker's cell. Returns false,
 * having changed nothing, if the maze is not thin or its scratch memory cannot be allocated. */
bool maze_try_thin_wilson(MazeWalker walker);
