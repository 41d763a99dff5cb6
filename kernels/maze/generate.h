/* The random choices of both back ends. Each is a pure function of the seed and a cell or edge
 * index, so the result depends on neither the evaluation order nor the back end. */
#pragma once

#include "maze/cells.h"

/* SplitMix64's increment (gamma) and output function. */
#define MAZE_GAMMA G_GUINT64_CONSTANT(0x9e3779b97f4a7c15)

GPF_HOST_DEVICE guint64 maze_mix_bits(guint64 bits) {
  bits = (bits ^ bits >> 30) * G_GUINT64_CONSTANT(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * G_GUINT64_CONSTANT(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

/* The hash key for the random choices in maze number `maze` of a batch. */
GPF_HOST_DEVICE guint64 maze_get_key(const GpfMazeGeneratorParameters *parameters, guint maze) {
  return maze_mix_bits((parameters->seed + maze + 1) * MAZE_GAMMA);
}

typedef enum {
  MAZE_CHOOSE_OPENING,
  MAZE_CHOOSE_RUN_END,
  MAZE_CHOOSE_RUN_EXIT,
  MAZE_CHOOSE_DEAD_END,
  MAZE_CHOOSE_BRAID_WALL,
} MazeChoice;

GPF_HOST_DEVICE guint32 maze_get_random(guint64 key, MazeChoice choice, guint32 index) {
  return maze_mix_bits(key + ((guint64)choice << 32 | index) * MAZE_GAMMA) >> 32;
}

GPF_HOST_DEVICE guint32 maze_scale_random(guint32 random, guint32 bound) {
  return (guint64)random * bound >> 32;
}

/* Selects uniformly among the sides whose bits are set in `walls`. */
GPF_HOST_DEVICE guint maze_select_side(guint8 walls, guint32 random) {
  for (guint skip = maze_scale_random(random, maze_count_sides(walls)); skip > 0; skip--)
    walls &= walls - 1;
  return maze_get_first_side(walls);
}

/* Edge 2i is the east wall of cell i, and edge 2i + 1 is its south wall. Weights are a keyed
 * permutation of these 31-bit numbers. They are distinct, so the minimum spanning tree is unique
 * and a weight identifies its edge. */
#define MAZE_WEIGHT_MASK 0x7fffffffU

GPF_HOST_DEVICE guint32 maze_get_weight(guint64 key, guint32 edge) {
  guint32 bits = (edge ^ (guint32)key) * 0x9e3779b1U & MAZE_WEIGHT_MASK;
  bits = ((bits ^ bits >> 16) + (guint32)(key >> 32)) * 0x7feb352dU & MAZE_WEIGHT_MASK;
  return (bits ^ bits >> 16) * 0x846ca68bU & MAZE_WEIGHT_MASK;
}

/* The inverse of maze_get_weight(), using the modular inverses of its multipliers. */
GPF_HOST_DEVICE guint32 maze_weight_to_edge(guint64 key, guint32 weight) {
  guint32 bits = weight * 0x43021123U & MAZE_WEIGHT_MASK;
  bits = ((bits ^ bits >> 16) * 0x1d69e2a5U - (guint32)(key >> 32)) & MAZE_WEIGHT_MASK;
  return ((bits ^ bits >> 16) * 0x0e8b2f51U ^ (guint32)key) & MAZE_WEIGHT_MASK;
}

GPF_HOST_DEVICE guint8 maze_edge_to_wall_bit(guint32 edge) {
  return GPF_MAZE_EAST << (edge & 1);
}

/* Position x,y in the maze of `key`. `cell` points into the output of the previous pass. */
typedef struct {
  GpfMazeSize size;
  guint64 key;
  guint x;
  guint y;
  const guint8 *cell;
} MazeCellCursor;

GPF_HOST_DEVICE gboolean maze_is_run_end(MazeCellCursor cursor, guint x) {
  return x + 1 == cursor.size.width ||
         maze_get_random(cursor.key, MAZE_CHOOSE_RUN_END, cursor.y * cursor.size.width + x) & 1;
}

/* The top row is one corridor. Random bits split each other row into runs, and one cell of each run
 * opens north. */
GPF_HOST_DEVICE guint8 maze_carve_sidewinder(MazeCellCursor cursor) {
  if (cursor.y == 0)
    return GPF_MAZE_WALLS & ~(cursor.x > 0 ? GPF_MAZE_WEST : 0);
  guint first_x = cursor.x;
  guint last_x = cursor.x;
  while (first_x > 0 && !maze_is_run_end(cursor, first_x - 1))
    first_x--;
  while (!maze_is_run_end(cursor, last_x))
    last_x++;
  guint32 random =
      maze_get_random(cursor.key, MAZE_CHOOSE_RUN_EXIT, cursor.y * cursor.size.width + first_x);
  guint exit_x = first_x + maze_scale_random(random, last_x - first_x + 1);
  return GPF_MAZE_WALLS & ~(cursor.x > first_x ? GPF_MAZE_WEST : 0) &
         ~(cursor.x == exit_x ? GPF_MAZE_NORTH : 0);
}

/* Clears each wall bit that the adjacent cell has cleared. */
GPF_HOST_DEVICE guint8 maze_mirror_walls(MazeCellCursor cursor) {
  guint8 inner = maze_get_inner_sides(cursor.size, cursor.x, cursor.y);
  return *cursor.cell & GPF_MAZE_WALLS &
         (maze_get_facing_walls(cursor.cell, cursor.size.width, inner) | ~inner);
}

GPF_HOST_DEVICE gboolean maze_is_dead_end(guint8 cell) {
  return maze_count_sides(cell) == 3;
}

/* A dead end whose random number is below `threshold` opens a wall. It avoids opening into a dead
 * end that was not selected, so that no more than the requested fraction is removed. */
GPF_HOST_DEVICE guint8 maze_braid_cell(MazeCellCursor cursor, guint64 threshold) {
  guint32 index = cursor.y * cursor.size.width + cursor.x;
  guint8 walls = *cursor.cell & maze_get_inner_sides(cursor.size, cursor.x, cursor.y);
  if (!maze_is_dead_end(*cursor.cell) || !walls ||
      maze_get_random(cursor.key, MAZE_CHOOSE_DEAD_END, index) >= threshold)
    return *cursor.cell;

  guint8 preferred_walls = walls;
  for (guint side = 0; side < MAZE_SIDE_COUNT; side++) {
    int delta = maze_get_index_delta(side, cursor.size.width);
    if (walls & maze_get_wall_bit(side) && maze_is_dead_end(cursor.cell[delta]) &&
        maze_get_random(cursor.key, MAZE_CHOOSE_DEAD_END, index + delta) >= threshold)
      preferred_walls &= ~maze_get_wall_bit(side);
  }
  guint32 random = maze_get_random(cursor.key, MAZE_CHOOSE_BRAID_WALL, index);
  return *cursor.cell &
         ~maze_get_wall_bit(maze_select_side(preferred_walls ? preferred_walls : walls, random));
}

GPF_HOST_DEVICE gboolean maze_is_opening(MazeCellCursor cursor, guint side) {
  return cursor.x == maze_scale_random(maze_get_random(cursor.key, MAZE_CHOOSE_OPENING, side),
                                       cursor.size.width);
}

GPF_HOST_DEVICE guint8 maze_finalize_cell(MazeCellCursor cursor) {
  guint8 cell = maze_mirror_walls(cursor);
  if (cursor.y == 0 && maze_is_opening(cursor, MAZE_NORTH))
    cell = (cell & ~GPF_MAZE_NORTH) | GPF_MAZE_START;
  if (cursor.y + 1 == cursor.size.height && maze_is_opening(cursor, MAZE_SOUTH))
    cell = (cell & ~GPF_MAZE_SOUTH) | GPF_MAZE_GOAL;
  return cell;
}

/* Stencil passes: each output cell depends only on the input cell and its neighbours. Tree carving,
 * SIDEWINDER and BRAID clear a wall bit in one cell; MIRROR and FINALIZE clear it in the other. */
typedef enum {
  MAZE_PASS_SIDEWINDER,
  MAZE_PASS_MIRROR,
  MAZE_PASS_BRAID,
  MAZE_PASS_FINALIZE
} MazePass;

GPF_HOST_DEVICE guint8 maze_apply_pass(MazePass pass, const GpfMazeGeneratorParameters *parameters,
                                       MazeCellCursor cursor) {
  switch (pass) {
  case MAZE_PASS_SIDEWINDER:
    return maze_carve_sidewinder(cursor);
  case MAZE_PASS_MIRROR:
    return maze_mirror_walls(cursor);
  case MAZE_PASS_BRAID:
    return maze_braid_cell(cursor, (guint64)(parameters->braid * 4294967296.0));
  default:
    return maze_finalize_cell(cursor);
  }
}
