/* The sequential algorithms. Mazes are distributed over threads, one thread per maze. */
#include <string.h>

#include "maze/walker.h"

static guint8 get_sides_out_of_tree(const MazeWalker *walker) {
  const guint8 *cell = maze_walker_get_cell(walker);
  guint8 sides = maze_get_inner_sides(walker->size, walker->x, walker->y);
  for (guint side = 0; side < MAZE_SIDE_COUNT; side++)
    if (sides & maze_get_wall_bit(side))
      sides &= ~(cell[maze_get_index_delta(side, walker->size.width)] & MAZE_IN_TREE
                     ? maze_get_wall_bit(side)
                     : 0);
  return sides;
}

/* Depth-first search. Each cell records the side of its parent, so there is no stack. */
static void run_backtracker(MazeWalker walker) {
  guint32 remaining_cells = maze_get_area(walker.size) - 1;
  for (gsize step = 0; remaining_cells > 0 && !maze_poll_cancelled(walker.context, step); step++) {
    guint8 sides = get_sides_out_of_tree(&walker);
    if (!sides) {
      maze_walker_move(&walker, *maze_walker_get_cell(&walker) & MAZE_RECORDED_SIDE);
      continue;
    }
    guint side = maze_select_side(sides, maze_walker_next_random(&walker));
    *maze_walker_get_cell(&walker) &= ~maze_get_wall_bit(side);
    maze_walker_move(&walker, side);
    *maze_walker_get_cell(&walker) |= MAZE_IN_TREE | maze_get_opposite_side(side);
    remaining_cells--;
  }
}

/* From each cell, a random walk to the tree. A cell records only the last side by which the walk
 * left it, which erases the loops. */
static void run_wilson(MazeWalker walker) {
  gsize step = 0;
  for (guint32 index = 0; index < maze_get_area(walker.size); index++) {
    if (walker.cells[index] & MAZE_IN_TREE)
      continue;
    maze_walker_set_index(&walker, index);
    MazeWalker path = walker;
    for (guint8 *cell; !(*(cell = maze_walker_get_cell(&walker)) & MAZE_IN_TREE);) {
      if (maze_poll_cancelled(walker.context, step++))
        return;
      *cell = maze_walker_step_randomly(&walker);
    }
    while (!(*maze_walker_get_cell(&path) & MAZE_IN_TREE))
      maze_walker_attach_cell(&path);
  }
}

typedef struct {
  const GpfContext *context;
  const GpfMazeGeneratorParameters *parameters;
  guint8 *cells;
} Job;

static void close_walls(gpointer cells, gsize first, gsize end) {
  memset((guint8 *)cells + first, GPF_MAZE_WALLS, end - first);
}

static void walk_mazes(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  guint area = maze_get_area(job->parameters->size);
  for (gsize maze = first; maze < end; maze++) {
    /* Mixed again, or the walk would reuse the random numbers of the entrance and exit. */
    MazeWalker walker = {.context = job->context,
                         .size = job->parameters->size,
                         .cells = job->cells + maze * area,
                         .random_state = maze_mix_bits(maze_get_key(job->parameters, maze))};
    maze_walker_set_index(&walker, maze_scale_random(maze_walker_next_random(&walker), area));
    *maze_walker_get_cell(&walker) |= MAZE_IN_TREE;
    if (job->parameters->algorithm == GPF_MAZE_BACKTRACKER)
      run_backtracker(walker);
    else if (!maze_try_thin_wilson(walker))
      run_wilson(walker);
  }
}

gboolean maze_walk_cpu(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                       guint maze_count, guint8 *cells, GError **error) {
  GpfContext *context = gpf_executor_get_context(executor);
  Job job = {context, parameters, cells};
  gsize area = maze_get_area(parameters->size);
  return maze_run_ranges(context, maze_count * area, 1, close_walls, cells, error) &&
         maze_run_ranges(context, maze_count, area, walk_mazes, &job, error);
}
