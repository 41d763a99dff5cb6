/* Maze generation and solving. Both back ends produce the same cells. On a CPU executor, both
 * operations poll gpf_context_is_cancelled(). */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

/* A cell is one byte. A wall is set in both cells that share it. */
enum {
  GPF_MAZE_START = 0x01,
  GPF_MAZE_GOAL = 0x02,
  GPF_MAZE_PATH = 0x04,
  GPF_MAZE_SOLID = 0x08,
  GPF_MAZE_WEST = 0x10,
  GPF_MAZE_NORTH = 0x20,
  GPF_MAZE_EAST = 0x40,
  GPF_MAZE_SOUTH = 0x80,
  GPF_MAZE_WALLS = 0xf0,
  /* In a grid, whose walls are not drawn: a blank cell that lies outside the maze. */
  GPF_MAZE_MARGIN = GPF_MAZE_WALLS,
};

/* A cell's index and one of its four sides fit in 32 bits. */
#define GPF_MAZE_MAX_CELLS ((guint64)1 << 30)

typedef struct {
  guint width;
  guint height;
} GpfMazeSize;

/* From 0,0 at the top left. */
typedef struct {
  guint x;
  guint y;
} GpfMazePoint;

/* How to interpret the cells of a maze. */
typedef struct {
  GpfMazeSize size;
  gboolean grid;       /* cells are squares without walls: open, solid or GPF_MAZE_MARGIN */
  gboolean is_masked;  /* not for a grid: solid cells are outside the maze's shape, and blank */
  guint passage_width; /* for a grid from an image: the typical one in cells; otherwise 0 */
} GpfMazeLayout;

/* A batch of `count` >= 1 mazes of one size, contiguous in the executor's memory, each in row-major
 * order from the top left. The batch has at most GPF_MAZE_MAX_CELLS cells. */
typedef struct {
  const guint8 *cells;
  GpfMazeSize size;
  guint count;
} GpfMazes;

/**
 * gpf_maze_check_size:
 * @width: the number of columns
 * @height: the number of rows
 * @error: return location for an error
 *
 * Fails with %GPF_ERROR_LIMIT unless the maze has from 1 to %GPF_MAZE_MAX_CELLS cells. Thread-safe.
 *
 * Returns: whether the size is valid
 */
gboolean gpf_maze_check_size(gint64 width, gint64 height, GError **error);

/**
 * gpf_maze_get_batch_limit:
 * @context: a context
 * @backend: the back end that will run the batch
 * @size: a size that passes gpf_maze_check_size()
 *
 * Thread-safe.
 *
 * Returns: the maximum number of mazes to pass to one call on @backend; at least 1
 */
guint gpf_maze_get_batch_limit(const GpfContext *context, GpfBackend backend, GpfMazeSize size);

typedef enum {
  GPF_MAZE_KRUSKAL,
  GPF_MAZE_SIDEWINDER,
  GPF_MAZE_BACKTRACKER,
  GPF_MAZE_WILSON,
} GpfMazeAlgorithm;

typedef struct {
  GpfMazeSize size;
  GpfMazeAlgorithm algorithm;
  guint64 seed;
  double braid; /* the fraction of dead ends to remove, from 0 to 1 */
} GpfMazeGeneratorParameters;

/**
 * gpf_maze_algorithm_is_parallel:
 * @algorithm: an algorithm
 *
 * Thread-safe.
 *
 * Returns: %FALSE for the sequential algorithms, which require a CPU executor
 */
gboolean gpf_maze_algorithm_is_parallel(GpfMazeAlgorithm algorithm);

/**
 * gpf_maze_check_parameters:
 * @parameters: the parameters to validate
 * @backend: the back end to generate on, or %GPF_BACKEND_AUTO
 * @error: return location for an error
 *
 * Thread-safe.
 *
 * Returns: whether @parameters are valid and supported by @backend
 */
gboolean gpf_maze_check_parameters(const GpfMazeGeneratorParameters *parameters, GpfBackend backend,
                                   GError **error);

/**
 * gpf_maze_generate:
 * @executor: an executor that no other thread is using
 * @parameters: validated as by gpf_maze_check_parameters()
 * @maze_count: at least 1, for a total of at most %GPF_MAZE_MAX_CELLS cells
 * @error: return location for an error
 *
 * Generates maze i from the seed `parameters->seed + i`. Its start is at an entrance in the top
 * row, and its goal is at an exit in the bottom row.
 *
 * Returns: (transfer full): the cells, laid out as in #GpfMazes, or %NULL on error
 */
GpfBytes *gpf_maze_generate(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                            guint maze_count, GError **error);

#define GPF_MAZE_AS_MARKED G_MAXUINT32

/* Cell indexes that override a maze's start and goal bits, or GPF_MAZE_AS_MARKED. */
typedef struct {
  guint32 start;
  guint32 goal;
} GpfMazeEndpoints;

typedef struct {
  guint32 start_count;
  guint32 goal_count;
  guint32 start_index; /* meaningful if `start_count` is 1 */
  guint32 solid_start; /* 1 + the index of the last solid start, or 0 */
  guint32 solid_goal;  /* the same for goals */
  gint32 length;       /* moves from the start to the nearest goal, or -1 */
} GpfMazeSolveResult;

/**
 * gpf_maze_solve:
 * @executor: an executor that no other thread is using
 * @mazes: the mazes to solve
 * @endpoints: the overrides for every maze
 * @results: (out caller-allocates) (array): one result per maze, in host memory
 * @error: return location for an error
 *
 * Marks a shortest path in a copy of each maze. Ties are broken at each step in the order west,
 * north, east, south. A wall bit in either adjacent cell blocks a move. A maze whose result fails
 * gpf_maze_check_result() gets no path.
 *
 * Returns: (transfer full): the cells, laid out as in @mazes, or %NULL on error
 */
GpfBytes *gpf_maze_solve(GpfExecutor *executor, const GpfMazes *mazes, GpfMazeEndpoints endpoints,
                         GpfMazeSolveResult *results, GError **error);

/**
 * gpf_maze_check_result:
 * @result: a result of gpf_maze_solve()
 * @size: the size of the maze
 * @error: return location for an error
 *
 * Thread-safe. An unreachable goal is not an error.
 *
 * Returns: whether the maze had one start and at least one goal, none of them solid
 */
gboolean gpf_maze_check_result(const GpfMazeSolveResult *result, GpfMazeSize size, GError **error);

/**
 * gpf_maze_check_grid_endpoints:
 * @cells: (array): the cells of one grid from the solver, in host memory
 * @size: the size of the grid
 * @result: its result, which passes gpf_maze_check_result()
 * @clearance: as for gpf_maze_solver_new()
 * @error: return location for an error
 *
 * Finds an endpoint that explains why there is no path. Thread-safe.
 *
 * Returns: %FALSE if the start or the only goal is in the margin, or lacks @clearance
 */
gboolean gpf_maze_check_grid_endpoints(const guint8 *cells, GpfMazeSize size,
                                       const GpfMazeSolveResult *result, guint clearance,
                                       GError **error);

/**
 * gpf_maze_trace_path:
 * @cells: (array): the cells of one maze from the solver, in host memory
 * @size: the size of the maze
 * @start_index: the index of its start
 *
 * Thread-safe.
 *
 * Returns: (transfer full) (element-type GpfMazePoint): the cells of the path in order, including
 *   both endpoints; empty if there is none
 */
GArray *gpf_maze_trace_path(const guint8 *cells, GpfMazeSize size, guint32 start_index);

G_END_DECLS
