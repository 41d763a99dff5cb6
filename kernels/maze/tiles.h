/* Partitions mazes into tiles that fit in shared memory or in a CPU cache.
 *
 * A port is a cell with a neighbour in another tile. The minimum spanning tree is computed in two
 * phases. Within a tile, each tree without a port adds its minimum-weight edge, which is safe by
 * the cut property, until every tree contains a port. Then the trees, each identified by its port,
 * are the vertices of a graph sixteen times smaller. Its edges are those between tiles, and those
 * of a tile that close no cycle of lower-weight edges in that tile. */
#pragma once

#include "maze/generate.h"

#define MAZE_TILE_SIZE 64
#define MAZE_TILE_CELLS (MAZE_TILE_SIZE * MAZE_TILE_SIZE)
#define MAZE_TILE_PORTS (4 * MAZE_TILE_SIZE)
#define MAZE_NO_PORT G_MAXUINT32

typedef struct {
  GpfMazeSize size;
  guint column_count;
  guint row_count;
  guint row_ports;    /* port indexes reserved for a tile's top row, and for its bottom row */
  guint column_ports; /* the same for its left and right columns */
} MazeTiling;

typedef struct {
  guint index; /* within the batch */
  guint maze;
  guint left;
  guint top;
  guint width;
  guint height;
} MazeTile;

/* An edge between the trees of two ports. An unused entry has a == b. */
typedef struct {
  guint32 weight;
  guint32 a;
  guint32 b;
} MazeEdge;

GPF_HOST_DEVICE MazeTiling maze_make_tiling(GpfMazeSize size) {
  guint column_count = (size.width + MAZE_TILE_SIZE - 1) / MAZE_TILE_SIZE;
  guint row_count = (size.height + MAZE_TILE_SIZE - 1) / MAZE_TILE_SIZE;
  MazeTiling tiling = {size, column_count, row_count,
                       row_count > 1 ? MIN(size.width, MAZE_TILE_SIZE) : 0,
                       column_count > 1 ? MIN(size.height, MAZE_TILE_SIZE) : 0};
  return tiling;
}

GPF_HOST_DEVICE guint maze_get_tile_count(MazeTiling tiling) {
  return tiling.column_count * tiling.row_count;
}

GPF_HOST_DEVICE guint maze_get_tile_port_count(MazeTiling tiling) {
  return 2 * (tiling.row_ports + tiling.column_ports);
}

/* A crossing is an edge from a tile to its south or east neighbour. */
GPF_HOST_DEVICE guint maze_get_crossing_count(MazeTiling tiling) {
  return tiling.row_ports + tiling.column_ports;
}

/* The crossings, then one edge for each port. */
GPF_HOST_DEVICE guint maze_get_tile_edge_count(MazeTiling tiling) {
  return maze_get_crossing_count(tiling) + maze_get_tile_port_count(tiling);
}

GPF_HOST_DEVICE MazeTile maze_get_tile(MazeTiling tiling, guint index) {
  guint left = index % tiling.column_count * MAZE_TILE_SIZE;
  guint top = index / tiling.column_count % tiling.row_count * MAZE_TILE_SIZE;
  MazeTile tile = {index,
                   index / maze_get_tile_count(tiling),
                   left,
                   top,
                   MIN(tiling.size.width - left, MAZE_TILE_SIZE),
                   MIN(tiling.size.height - top, MAZE_TILE_SIZE)};
  return tile;
}

/* The index in its maze of the cell at x,y in a tile. */
GPF_HOST_DEVICE guint32 maze_get_cell_index(MazeTiling tiling, MazeTile tile, guint x, guint y) {
  return (tile.top + y) * tiling.size.width + tile.left + x;
}

/* The tile-local index of the port at x,y, or MAZE_NO_PORT. */
GPF_HOST_DEVICE guint32 maze_get_port(MazeTiling tiling, MazeTile tile, guint x, guint y) {
  if (y == 0 && tile.top > 0)
    return x;
  if (y == MAZE_TILE_SIZE - 1 && tile.top + MAZE_TILE_SIZE < tiling.size.height)
    return tiling.row_ports + x;
  if (x == 0 && tile.left > 0)
    return 2 * tiling.row_ports + y;
  if (x == MAZE_TILE_SIZE - 1 && tile.left + MAZE_TILE_SIZE < tiling.size.width)
    return 2 * tiling.row_ports + tiling.column_ports + y;
  return MAZE_NO_PORT;
}

/* The batch-wide index of the port at x,y. */
GPF_HOST_DEVICE guint32 maze_get_vertex(MazeTiling tiling, MazeTile tile, guint x, guint y) {
  return tile.index * maze_get_tile_port_count(tiling) + maze_get_port(tiling, tile, x, y);
}

GPF_HOST_DEVICE MazeEdge maze_get_crossing(MazeTiling tiling, MazeTile tile, guint64 key,
                                           guint crossing) {
  gboolean is_south = crossing < tiling.row_ports;
  guint x = is_south ? crossing : MAZE_TILE_SIZE - 1;
  guint y = is_south ? MAZE_TILE_SIZE - 1 : crossing - tiling.row_ports;
  MazeEdge edge = {0, 0, 0};
  if (tile.left + x + !is_south < tiling.size.width &&
      tile.top + y + is_south < tiling.size.height) {
    MazeTile neighbour = maze_get_tile(tiling, tile.index + (is_south ? tiling.column_count : 1));
    edge.weight = maze_get_weight(key, 2 * maze_get_cell_index(tiling, tile, x, y) + is_south);
    edge.a = maze_get_vertex(tiling, tile, x, y);
    edge.b = maze_get_vertex(tiling, neighbour, is_south ? x : 0, is_south ? 0 : y);
  }
  return edge;
}
