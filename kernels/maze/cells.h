/* Wall bits and adjacency of cells. */
#pragma once

#include "gpf/host_device.h"
#include "gpf/maze.h"

/* In wall-bit order, which is also the tie-breaking order among shortest paths. */
enum { MAZE_WEST, MAZE_NORTH, MAZE_EAST, MAZE_SOUTH, MAZE_SIDE_COUNT };

#define MAZE_ENDPOINT_BITS (GPF_MAZE_START | GPF_MAZE_GOAL)

GPF_HOST_DEVICE guint maze_get_area(GpfMazeSize size) {
  return size.width * size.height;
}

GPF_HOST_DEVICE GpfMazePoint maze_get_point(GpfMazeSize size, guint32 index) {
  GpfMazePoint point = {index % size.width, index / size.width};
  return point;
}

GPF_HOST_DEVICE guint8 maze_get_wall_bit(guint side) {
  return GPF_MAZE_WEST << side;
}

GPF_HOST_DEVICE guint maze_get_opposite_side(guint side) {
  return side ^ 2;
}

/* The lowest side set in `walls`, which must have a wall bit. */
GPF_HOST_DEVICE guint maze_get_first_side(guint8 walls) {
  return 0x12131210U >> 2 * (walls >> 4) & 3; /* trailing zero count of each nibble */
}

GPF_HOST_DEVICE guint maze_count_sides(guint8 walls) {
  return G_GUINT64_CONSTANT(0x4332322132212110) >> 4 * (walls >> 4) & 7;
}

/* The index of the neighbour on `side` minus the index of the cell. */
GPF_HOST_DEVICE int maze_get_index_delta(guint side, guint width) {
  int distance = side & 1 ? (int)width : 1;
  return side & 2 ? distance : -distance;
}

/* The wall bits of the sides on which a cell has a neighbour. */
GPF_HOST_DEVICE guint8 maze_get_inner_sides(GpfMazeSize size, guint x, guint y) {
  return (x > 0 ? GPF_MAZE_WEST : 0) | (y > 0 ? GPF_MAZE_NORTH : 0) |
         (x + 1 < size.width ? GPF_MAZE_EAST : 0) | (y + 1 < size.height ? GPF_MAZE_SOUTH : 0);
}

/* A solid cell has all four walls. */
GPF_HOST_DEVICE guint8 maze_get_walls(guint8 cell) {
  return (cell | (cell & GPF_MAZE_SOLID ? GPF_MAZE_WALLS : 0)) & GPF_MAZE_WALLS;
}

/* The shared walls as stored in the neighbours of `cell`. Bits outside `inner_sides` are
 * undefined. */
GPF_HOST_DEVICE guint8 maze_get_facing_walls(const guint8 *cell, guint width, guint8 inner_sides) {
  guint8 west = maze_get_walls(*(cell - (inner_sides & GPF_MAZE_WEST ? 1 : 0)));
  guint8 north = maze_get_walls(*(cell - (inner_sides & GPF_MAZE_NORTH ? width : 0)));
  guint8 east = maze_get_walls(*(cell + (inner_sides & GPF_MAZE_EAST ? 1 : 0)));
  guint8 south = maze_get_walls(*(cell + (inner_sides & GPF_MAZE_SOUTH ? width : 0)));
  return ((west & GPF_MAZE_EAST) | (north & GPF_MAZE_SOUTH)) >> 2 |
         ((east & GPF_MAZE_WEST) | (south & GPF_MAZE_NORTH)) << 2;
}

/* The wall bits of the sides that are open to an adjacent cell. */
GPF_HOST_DEVICE guint8 maze_get_passages(const guint8 *cell, guint width, guint8 inner_sides) {
  return inner_sides & ~(maze_get_walls(*cell) | maze_get_facing_walls(cell, width, inner_sides));
}

/* The west and north walls of x,y, where x may equal the width and y the height. */
GPF_HOST_DEVICE guint8 maze_get_north_west_walls(const guint8 *cells, GpfMazeSize size, guint x,
                                                 guint y) {
  guint32 index = y * size.width + x;
  guint8 cell_walls = x < size.width && y < size.height ? maze_get_walls(cells[index]) : 0;
  guint8 west = x > 0 && y < size.height ? maze_get_walls(cells[index - 1]) : 0;
  guint8 north = y > 0 && x < size.width ? maze_get_walls(cells[index - size.width]) : 0;
  return cell_walls | ((west & GPF_MAZE_EAST) | (north & GPF_MAZE_SOUTH)) >> 2;
}

/* Whether x,y, where -1 wraps around, is a cell of a masked maze. */
GPF_HOST_DEVICE bool maze_is_in_mask(const guint8 *cells, GpfMazeSize size, guint x, guint y) {
  return x < size.width && y < size.height && !(cells[y * size.width + x] & GPF_MAZE_SOLID);
}

/* As maze_get_north_west_walls(), but the solid cells of a masked maze have no walls. */
GPF_HOST_DEVICE guint8 maze_get_drawn_walls(const guint8 *cells, GpfMazeSize size, guint x, guint y,
                                            bool is_masked) {
  if (!is_masked)
    return maze_get_north_west_walls(cells, size, x, y);
  guint32 index = y * size.width + x;
  guint8 cell = maze_is_in_mask(cells, size, x, y) ? cells[index] : 0;
  guint8 west = maze_is_in_mask(cells, size, x - 1, y) ? cells[index - 1] : 0;
  guint8 north = maze_is_in_mask(cells, size, x, y - 1) ? cells[index - size.width] : 0;
  return cell | ((west & GPF_MAZE_EAST) | (north & GPF_MAZE_SOUTH)) >> 2;
}

/* Whether the north-west corner of x,y is drawn. */
GPF_HOST_DEVICE bool maze_has_post(const guint8 *cells, GpfMazeSize size, guint x, guint y,
                                   bool is_masked) {
  return !is_masked || maze_is_in_mask(cells, size, x, y) ||
         maze_is_in_mask(cells, size, x - 1, y) || maze_is_in_mask(cells, size, x, y - 1) ||
         maze_is_in_mask(cells, size, x - 1, y - 1);
}

/* The cell bits that the solver preserves: all but GPF_MAZE_PATH and those `endpoints`
 * overrides. */
GPF_HOST_DEVICE guint8 maze_get_preserved_bits(GpfMazeEndpoints endpoints) {
  return ~(GPF_MAZE_PATH | (endpoints.start != GPF_MAZE_AS_MARKED ? GPF_MAZE_START : 0) |
           (endpoints.goal != GPF_MAZE_AS_MARKED ? GPF_MAZE_GOAL : 0));
}

GPF_HOST_DEVICE gboolean maze_has_valid_endpoints(const GpfMazeSolveResult *result) {
  return result->start_count == 1 && result->goal_count > 0 && !result->solid_start &&
         !result->solid_goal;
}
