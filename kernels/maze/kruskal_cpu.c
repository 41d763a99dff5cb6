/* Kruskal's algorithm on each tile, then on each maze's graph of ports; see tiles.h. */
#include <string.h>

#include "maze/backend.h"
#include "maze/tiles.h"

/* Three passes sort the 31 bits of a weight. */
#define RADIX_BITS 11
#define RADIX (1 << RADIX_BITS)
#define RADIX_PASSES 3

typedef struct {
  const GpfContext *context;
  const GpfMazeGeneratorParameters *parameters;
  MazeTiling tiling;
  guint8 *cells;
  MazeEdge *edges;  /* maze_get_tile_edge_count() for each tile */
  MazeEdge *sorted; /* same length as `edges` */
  guint32 *parents; /* one for each port */
} Job;

/* Cells are numbered y * MAZE_TILE_SIZE + x. A tree with a port has that port as its root. */
typedef struct {
  MazeEdge edges[2 * MAZE_TILE_CELLS];
  MazeEdge sorted[2 * MAZE_TILE_CELLS];
  guint32 parents[MAZE_TILE_CELLS];
  guint32 ports[MAZE_TILE_CELLS];
  guint32 port_parents[MAZE_TILE_PORTS];
} Workspace;

/* Radix sort into `sorted`; overwrites `edges`. Returns false if cancelled. A single tile's edges
 * are too few to poll for cancellation. */
static bool sort_edges(const GpfContext *context, MazeEdge *edges, MazeEdge *sorted,
                       gsize edge_count) {
  for (guint pass = 0; pass < RADIX_PASSES; pass++) {
    const MazeEdge *input = pass % 2 ? sorted : edges;
    MazeEdge *output = pass % 2 ? edges : sorted;
    guint shift = pass * RADIX_BITS;
    guint32 offsets[RADIX] = {};
    for (gsize first = 0; first < edge_count; first += MAZE_POLL_INTERVAL) {
      if (first > 0 && gpf_context_is_cancelled(context))
        return false;
      for (gsize i = first; i < MIN(first + MAZE_POLL_INTERVAL, edge_count); i++)
        offsets[(input[i].weight >> shift) % RADIX]++;
    }
    for (guint32 digit = 0, total = 0; digit < RADIX; digit++) {
      total += offsets[digit];
      offsets[digit] = total - offsets[digit];
    }
    for (gsize first = 0; first < edge_count; first += MAZE_POLL_INTERVAL) {
      if (first > 0 && gpf_context_is_cancelled(context))
        return false;
      for (gsize i = first; i < MIN(first + MAZE_POLL_INTERVAL, edge_count); i++)
        output[offsets[(input[i].weight >> shift) % RADIX]++] = input[i];
    }
  }
  return true;
}

/* Most vertices are within three steps of their root, and those need no branch. */
static inline guint32 find_root(guint32 *parents, guint32 vertex) {
  guint32 root = parents[parents[parents[vertex]]];
  for (; parents[root] != root; root = parents[root])
    parents[root] = parents[parents[root]];
  parents[parents[vertex]] = root;
  return parents[vertex] = root;
}

/* Returns FALSE if `a` and `b` were already in the same set. */
static gboolean unite_sets(guint32 *parents, guint32 a, guint32 b) {
  a = find_root(parents, a);
  b = find_root(parents, b);
  parents[MAX(a, b)] = MIN(a, b);
  return a != b;
}

/* Makes each cell a singleton set, and sorts the tile's internal edges. Returns their count. */
static guint prepare_tile(const Job *job, MazeTile tile, guint64 key, Workspace *workspace) {
  MazeTiling tiling = job->tiling;
  guint edge_count = 0;
  for (guint y = 0; y < tile.height; y++) {
    for (guint x = 0; x < tile.width; x++) {
      guint32 cell = y * MAZE_TILE_SIZE + x;
      guint32 edge = 2 * maze_get_cell_index(tiling, tile, x, y);
      workspace->parents[cell] = cell;
      workspace->ports[cell] = maze_get_port(tiling, tile, x, y);
      if (x + 1 < tile.width)
        workspace->edges[edge_count++] = (MazeEdge){maze_get_weight(key, edge), cell, cell + 1};
      if (y + 1 < tile.height)
        workspace->edges[edge_count++] =
            (MazeEdge){maze_get_weight(key, edge + 1), cell, cell + MAZE_TILE_SIZE};
    }
  }
  for (guint port = 0; port < maze_get_tile_port_count(tiling); port++)
    workspace->port_parents[port] = port;
  sort_edges(job->context, workspace->edges, workspace->sorted, edge_count);
  return edge_count;
}

static void carve_tile(const Job *job, MazeTile tile, Workspace *workspace) {
  MazeTiling tiling = job->tiling;
  guint64 key = maze_get_key(job->parameters, tile.maze);
  guint8 *cells = job->cells + tile.maze * maze_get_area(tiling.size);
  for (guint y = 0; y < tile.height; y++)
    memset(cells + maze_get_cell_index(tiling, tile, 0, y), GPF_MAZE_WALLS, tile.width);

  MazeEdge *candidate = job->edges + (gsize)tile.index * maze_get_tile_edge_count(tiling);
  memset(candidate, 0, maze_get_tile_edge_count(tiling) * sizeof *candidate);
  for (guint crossing = 0; crossing < maze_get_crossing_count(tiling); crossing++)
    *candidate++ = maze_get_crossing(tiling, tile, key, crossing);

  guint32 first_port = tile.index * maze_get_tile_port_count(tiling);
  guint edge_count = prepare_tile(job, tile, key, workspace);
  for (const MazeEdge *edge = workspace->sorted; edge < workspace->sorted + edge_count; edge++) {
    guint32 a = find_root(workspace->parents, edge->a);
    guint32 b = find_root(workspace->parents, edge->b);
    guint32 port_a = workspace->ports[a];
    guint32 port_b = workspace->ports[b];
    if ((a != b) & (port_a != MAZE_NO_PORT) & (port_b != MAZE_NO_PORT)) {
      if (unite_sets(workspace->port_parents, port_a, port_b))
        *candidate++ = (MazeEdge){edge->weight, first_port + port_a, first_port + port_b};
      continue;
    }
    /* Branchless, because a != b is unpredictable: a no-op if the roots are equal. */
    guint32 root = port_a < port_b ? a : b;
    workspace->parents[a] = workspace->parents[b] = root;
    cells[maze_get_cell_index(tiling, tile, edge->a % MAZE_TILE_SIZE, edge->a / MAZE_TILE_SIZE)] &=
        ~((a != b) * maze_edge_to_wall_bit(edge->b - edge->a == MAZE_TILE_SIZE));
  }
}

static void carve_tiles(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  g_autofree Workspace *workspace = g_new(Workspace, 1);
  for (gsize tile = first; tile < end; tile++)
    carve_tile(job, maze_get_tile(job->tiling, tile), workspace);
}

static void join_tiles(gpointer data, gsize maze) {
  const Job *job = data;
  if (gpf_context_is_cancelled(job->context))
    return;
  gsize tile_count = maze_get_tile_count(job->tiling);
  gsize port_count = tile_count * maze_get_tile_port_count(job->tiling);
  for (gsize port = maze * port_count; port < (maze + 1) * port_count; port++) {
    if (maze_poll_cancelled(job->context, port))
      return;
    job->parents[port] = port;
  }

  gsize edge_count = tile_count * maze_get_tile_edge_count(job->tiling);
  MazeEdge *sorted = job->sorted + maze * edge_count;
  if (!sort_edges(job->context, job->edges + maze * edge_count, sorted, edge_count))
    return;

  guint64 key = maze_get_key(job->parameters, maze);
  guint8 *cells = job->cells + maze * maze_get_area(job->tiling.size);
  for (gsize i = 0; i < edge_count && !maze_poll_cancelled(job->context, i); i++) {
    if (sorted[i].a != sorted[i].b && unite_sets(job->parents, sorted[i].a, sorted[i].b)) {
      guint32 edge = maze_weight_to_edge(key, sorted[i].weight);
      cells[edge / 2] &= ~maze_edge_to_wall_bit(edge);
    }
  }
}

gboolean maze_kruskal_cpu(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                          guint maze_count, guint8 *cells, GError **error) {
  MazeTiling tiling = maze_make_tiling(parameters->size);
  gsize tile_count = (gsize)maze_get_tile_count(tiling) * maze_count;
  gsize edge_count = tile_count * maze_get_tile_edge_count(tiling);
  gsize port_count = tile_count * maze_get_tile_port_count(tiling);
  g_autoptr(GpfBytes) scratch = gpf_executor_alloc(
      executor, 2 * edge_count * sizeof(MazeEdge) + port_count * sizeof(guint32), error);
  if (!scratch)
    return FALSE;

  MazeEdge *edges = (MazeEdge *)scratch->data;
  GpfContext *context = gpf_executor_get_context(executor);
  Job job = {context,
             parameters,
             tiling,
             cells,
             edges,
             edges + edge_count,
             (guint32 *)(edges + 2 * edge_count)};
  if (!maze_run_ranges(context, tile_count, MIN(maze_get_area(parameters->size), MAZE_TILE_CELLS),
                       carve_tiles, &job, error))
    return FALSE;
  if (port_count > 0)
    gpf_context_parallel_for(context, maze_count, join_tiles, &job);
  return gpf_context_check_not_cancelled(context, error);
}
