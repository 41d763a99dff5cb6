/* Bidirectional breadth-first search (BFS) with one state byte per cell. The threads first compute
 * each cell's passages and, given MIN_FILL_THREADS, fill the dead ends. Each BFS direction then
 * runs on one thread, with no data-dependent branch. */
#include "maze/backend.h"

/* A cell's state holds its passages in the wall bits. Its label holds the BFS direction that
 * visited it, and 1 + its distance modulo 3, which suffices to identify its predecessors. */
#define FROM_START GPF_MAZE_START
#define FROM_GOALS 0
#define DISTANCE_MASK 0x0c
#define DISTANCE_SHIFT 2
#define LABEL_MASK (DISTANCE_MASK | FROM_START)
#define NO_LABEL 0

/* Rows per preparation task. Filling a dead end stops at the band boundary. */
#define BAND_ROWS 96
/* Filling a cell costs as much as searching it, so it is faster only on several threads. */
#define MIN_FILL_THREADS 4
/* Frontiers closer than twice this are expanded alternately, with an adjacency test. */
#define MIN_INDEPENDENT_LEVELS 8
/* Minimum step count that amortizes waking threads. */
#define MIN_PARALLEL_STEPS 8192
/* BFS levels between polls for cancellation. A level takes from nanoseconds to a millisecond. */
#define POLL_INTERVAL_LEVELS 16

/* A step is 4 * the index of the cell that it enters + the entry side. */
typedef guint32 StepVector __attribute__((vector_size(16), aligned(4)));

typedef struct {
  guint32 *steps;
  gsize step_count;
  gsize capacity;
} Frontier;

/* One direction of the search. Cache-line aligned, because each runs on its own thread. */
typedef struct {
  _Alignas(GPF_ALIGNMENT) guint8 origin; /* FROM_START or FROM_GOALS */
  guint32 distance;                      /* of the most recently labelled cells */
  Frontier frontier;                     /* the steps out of those cells */
  Frontier next_frontier;
} Bfs;

typedef struct {
  const GpfContext *context; /* polled for cancellation */
  GpfMazes mazes;
  GpfMazeEndpoints endpoints;
  guint8 *solved;
  guint8 *states;
  GpfMazeSolveResult *results;
  guint band_count; /* per maze */
  gboolean should_fill;
  GpfContext *parallel_context; /* set if one maze's two directions may run in parallel */
  /* For each passage mask, the values to add to 4 * cell index to get its steps. */
  StepVector step_table[16];
} Job;

static void build_step_table(Job *job) {
  for (guint passages = 0; passages < G_N_ELEMENTS(job->step_table); passages++)
    for (guint side = 0, step_count = 0; side < MAZE_SIDE_COUNT; side++)
      if (passages >> side & 1)
        job->step_table[passages][step_count++] =
            (guint32)maze_get_index_delta(side, job->mazes.size.width) * 4 +
            maze_get_opposite_side(side);
}

static inline void prepare_cells(const guint8 *restrict cells, gsize cell_count, guint width,
                                 guint8 inner_sides, guint8 preserved_bits, guint8 *restrict solved,
                                 guint8 *restrict states) {
  for (gsize i = 0; i < cell_count; i++) {
    solved[i] = cells[i] & preserved_bits;
    states[i] = maze_get_passages(cells + i, width, inner_sides) | (solved[i] & MAZE_ENDPOINT_BITS);
  }
}

/* Three spans, so that the middle one has constant `inner_sides` and is vectorised. */
static void prepare_row(const Job *job, gsize row) {
  GpfMazeSize size = job->mazes.size;
  guint8 preserved_bits = maze_get_preserved_bits(job->endpoints);
  guint boundaries[] = {0, 1, MAX(size.width - 1, 1), size.width};
  for (guint span = 0; span < 3; span++) {
    for (gsize x = boundaries[span]; x < boundaries[span + 1]; x += MAZE_POLL_INTERVAL) {
      if (x > boundaries[span] && gpf_context_is_cancelled(job->context))
        return;
      gsize first = row * size.width + x;
      prepare_cells(job->mazes.cells + first, MIN(boundaries[span + 1] - x, MAZE_POLL_INTERVAL),
                    size.width, maze_get_inner_sides(size, x, row % size.height), preserved_bits,
                    job->solved + first, job->states + first);
    }
  }
}

static gboolean is_dead_end(guint8 state) {
  return (maze_count_sides(state) == 1) & !(state & MAZE_ENDPOINT_BITS);
}

/* Fills the dead ends among `cell_count` cells. Also modifies the adjacent cells. */
static void fill_dead_ends(const GpfContext *context, guint8 *states, guint32 cell_count,
                           guint width) {
  g_autofree guint32 *queue = g_try_new(guint32, (gsize)cell_count + 1);
  if (!queue)
    return;
  gsize tail = 0;
  for (guint32 cell = 0; cell < cell_count && !maze_poll_cancelled(context, cell); cell++) {
    queue[tail] = cell;
    tail += is_dead_end(states[cell]);
  }
  int steps[MAZE_SIDE_COUNT] = {-1, -(int)width, 1, (int)width};
  for (gsize head = 0; head < tail && !maze_poll_cancelled(context, head); head++) {
    int cell = queue[head];
    if (!states[cell])
      continue; /* an isolated corridor, already filled from its other end */
    guint side = maze_get_first_side(states[cell]);
    int next = cell + steps[side];
    states[cell] = 0;
    states[next] &= ~maze_get_wall_bit(maze_get_opposite_side(side));
    /* No cell is queued twice. NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
    queue[tail] = next;
    tail += is_dead_end(states[next]) & ((guint32)next < cell_count);
  }
}

static void mark_endpoint(const Job *job, gsize maze, guint32 index, guint8 mark, guint32 first,
                          guint32 cell_count) {
  if (index - first < cell_count) {
    job->solved[maze * maze_get_area(job->mazes.size) + index] |= mark;
    job->states[maze * maze_get_area(job->mazes.size) + index] |= mark;
  }
}

static void prepare_bands(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  GpfMazeSize size = job->mazes.size;
  for (gsize band = first; band < end; band++) {
    gsize maze = band / job->band_count;
    guint top = band % job->band_count * BAND_ROWS;
    guint row_count = MIN(BAND_ROWS, size.height - top);
    gsize first_row = maze * size.height + top;
    for (guint row = 0; row < row_count; row++)
      prepare_row(job, first_row + row);
    if (gpf_context_is_cancelled(job->context))
      return;
    mark_endpoint(job, maze, job->endpoints.start, GPF_MAZE_START, top * size.width,
                  row_count * size.width);
    mark_endpoint(job, maze, job->endpoints.goal, GPF_MAZE_GOAL, top * size.width,
                  row_count * size.width);
    if (job->should_fill && row_count > 2)
      fill_dead_ends(job->context, job->states + (first_row + 1) * size.width,
                     (row_count - 2) * size.width, size.width);
  }
}

/* Reserves capacity for `extra_count` steps, plus the unused elements of the last StepVector. */
static void reserve_steps(Frontier *frontier, gsize extra_count) {
  if (frontier->step_count + extra_count + MAZE_SIDE_COUNT > frontier->capacity) {
    frontier->capacity = 2 * (frontier->step_count + extra_count + MAZE_SIDE_COUNT);
    frontier->steps = g_renew(guint32, frontier->steps, frontier->capacity);
  }
}

static inline guint32 *append_steps(const Job *job, guint32 *tail, guint32 cell, guint8 passages) {
  *(StepVector *)tail = job->step_table[passages >> 4] + cell * 4;
  return tail + maze_count_sides(passages);
}

static guint8 make_label(guint8 origin, guint32 distance) {
  return origin | (1 + distance % 3) << DISTANCE_SHIFT;
}

typedef struct {
  const Job *job;
  guint8 *cells;
  guint8 *states;
  Bfs *directions; /* indexed by origin */
  guint32 independent_levels;
} Search;

static void add_origin(const Search *search, Bfs *bfs, guint32 cell) {
  Frontier *frontier = &bfs->frontier;
  search->states[cell] |= make_label(bfs->origin, 0);
  reserve_steps(frontier, MAZE_SIDE_COUNT);
  frontier->step_count = append_steps(search->job, frontier->steps + frontier->step_count, cell,
                                      search->states[cell]) -
                         frontier->steps;
}

static void record_endpoints(guint8 cell, guint32 index, GpfMazeSolveResult *result) {
  if (cell & GPF_MAZE_START) {
    result->start_count++;
    result->start_index = index;
    result->solid_start = cell & GPF_MAZE_SOLID ? index + 1 : result->solid_start;
  }
  if (cell & GPF_MAZE_GOAL) {
    result->goal_count++;
    result->solid_goal = cell & GPF_MAZE_SOLID ? index + 1 : result->solid_goal;
  }
}

/* Records the endpoints in `result`, and initializes the frontier of the goals. */
static void find_endpoints(const Search *search, GpfMazeSolveResult *result) {
  enum { CHUNK_LENGTH = 256 }; /* cells tested by one vectorised loop */
  const guint8 *cells = search->cells;
  gsize area = maze_get_area(search->job->mazes.size);
  for (gsize first = 0; first < area; first += CHUNK_LENGTH) {
    if (first % MAZE_POLL_INTERVAL == 0 && gpf_context_is_cancelled(search->job->context))
      return;
    gsize end = MIN(first + CHUNK_LENGTH, area);
    guint8 marks = 0;
    for (gsize i = first; i < end; i++)
      marks |= cells[i];
    for (gsize i = first; marks & MAZE_ENDPOINT_BITS && i < end; i++) {
      record_endpoints(cells[i], i, result);
      if (cells[i] & GPF_MAZE_GOAL)
        add_origin(search, &search->directions[FROM_GOALS], i);
    }
  }
}

/* Expands one level: relabels the frontier cells that have `unvisited_label`, and collects their
 * steps. Returns false if cancelled, which leaves the labels incomplete. */
static bool expand_frontier(const Search *search, Bfs *bfs, guint8 unvisited_label) {
  const Job *job = search->job;
  guint8 *states = search->states;
  guint8 label_delta = unvisited_label ^ make_label(bfs->origin, ++bfs->distance);
  Frontier current = bfs->frontier;
  Frontier next = bfs->next_frontier;
  next.step_count = 0;
  reserve_steps(&next, (MAZE_SIDE_COUNT - 1) * current.step_count);
  guint32 *tail = next.steps;
  gsize i = 0;
  for (; i < current.step_count && !maze_poll_cancelled(job->context, i); i++) {
    guint32 cell = current.steps[i] / 4;
    guint8 state = states[cell];
    guint8 unvisited_mask = -((state & LABEL_MASK) == unvisited_label);
    states[cell] = state ^ (label_delta & unvisited_mask);
    tail = append_steps(job, tail, cell,
                        (state ^ maze_get_wall_bit(current.steps[i] % 4)) & unvisited_mask);
  }
  next.step_count = tail - next.steps;
  bfs->frontier = next;
  bfs->next_frontier = current;
  return i == current.step_count &&
         (bfs->distance % POLL_INTERVAL_LEVELS != 0 || !gpf_context_is_cancelled(job->context));
}

/* A lower bound on the distance between the frontiers, from their extents along four axes. */
static int get_min_frontier_distance(const Search *search) {
  enum { AXIS_COUNT = 4 };
  guint width = search->job->mazes.size.width;
  gint64 min[2][AXIS_COUNT];
  gint64 max[2][AXIS_COUNT];
  for (guint origin = 0; origin < 2; origin++) {
    const Frontier *frontier = &search->directions[origin].frontier;
    if (frontier->step_count == 0)
      return 0;
    for (gsize i = 0; i < frontier->step_count; i++) {
      if (maze_poll_cancelled(search->job->context, i))
        return 0;
      gint64 x = frontier->steps[i] / 4 % width;
      gint64 y = frontier->steps[i] / 4 / width;
      gint64 projections[AXIS_COUNT] = {x, y, x + y, x - y};
      for (guint axis = 0; axis < AXIS_COUNT; axis++) {
        min[origin][axis] = i == 0 ? projections[axis] : MIN(min[origin][axis], projections[axis]);
        max[origin][axis] = i == 0 ? projections[axis] : MAX(max[origin][axis], projections[axis]);
      }
    }
  }
  gint64 gap = 0;
  for (guint axis = 0; axis < AXIS_COUNT; axis++)
    gap = MAX(gap, MAX(min[0][axis] - max[1][axis], min[1][axis] - max[0][axis]));
  return gap;
}

static void expand_independently(gpointer data, gsize origin) {
  const Search *search = data;
  for (guint32 level = 0; level < search->independent_levels; level++)
    if (!expand_frontier(search, &search->directions[origin], NO_LABEL))
      return;
}

/* Expands both directions independently while they are too distant to access the same cell. */
static void expand_while_disjoint(Search *search) {
  while (!gpf_context_is_cancelled(search->job->context) &&
         (search->independent_levels = get_min_frontier_distance(search) / 2) >=
             MIN_INDEPENDENT_LEVELS) {
    gsize step_count = search->directions[FROM_START].frontier.step_count +
                       search->directions[FROM_GOALS].frontier.step_count;
    if (step_count * search->independent_levels >= MIN_PARALLEL_STEPS) {
      gpf_context_parallel_for(search->job->parallel_context, 2, expand_independently, search);
    } else {
      /* The frontiers may soon be large enough for threads. */
      search->independent_levels = MIN_INDEPENDENT_LEVELS;
      expand_independently(search, FROM_START);
      expand_independently(search, FROM_GOALS);
    }
  }
}

static gboolean is_adjacent_to_opposite(const Search *search, const Bfs *bfs) {
  const Bfs *opposite = &search->directions[!bfs->origin];
  guint8 label = make_label(opposite->origin, opposite->distance);
  gboolean is_adjacent = FALSE;
  for (gsize i = 0; i < bfs->frontier.step_count && !maze_poll_cancelled(search->job->context, i);
       i++)
    is_adjacent |= (search->states[bfs->frontier.steps[i] / 4] & LABEL_MASK) == label;
  return is_adjacent;
}

/* Expands the smaller frontier until the two labelled regions are adjacent. Returns FALSE if a
 * frontier becomes empty first, or if cancelled. */
static gboolean expand_until_adjacent(const Search *search) {
  Bfs *directions = search->directions;
  for (;;) {
    Bfs *bfs = &directions[directions[FROM_START].frontier.step_count <
                           directions[FROM_GOALS].frontier.step_count];
    if (bfs->frontier.step_count == 0)
      return FALSE;
    if (is_adjacent_to_opposite(search, bfs))
      return TRUE;
    if (!expand_frontier(search, bfs, NO_LABEL))
      return FALSE;
  }
}

static void mark_path(const GpfContext *context, guint8 *cells, const guint8 *states, guint width,
                      guint32 distance) {
  for (*cells |= GPF_MAZE_PATH; distance > 0 && !maze_poll_cancelled(context, distance);
       *cells |= GPF_MAZE_PATH) {
    guint8 predecessor_label = make_label(FROM_GOALS, --distance);
    guint8 sides = *states & GPF_MAZE_WALLS;
    while ((states[maze_get_index_delta(maze_get_first_side(sides), width)] & LABEL_MASK) !=
           predecessor_label)
      sides &= sides - 1;
    cells += maze_get_index_delta(maze_get_first_side(sides), width);
    states += maze_get_index_delta(maze_get_first_side(sides), width);
  }
}

/* Returns the distance from the start to the nearest goal, or -1. */
static int label_shortest_paths(Search *search, guint32 start) {
  if (search->cells[start] & GPF_MAZE_GOAL)
    return 0;
  add_origin(search, &search->directions[FROM_START], start);
  if (search->job->parallel_context)
    expand_while_disjoint(search);
  if (!expand_until_adjacent(search))
    return -1;
  /* The search from the goals continues, restricted to decreasing distances from the start. */
  Bfs *bfs = &search->directions[FROM_GOALS];
  for (guint32 remaining_levels = search->directions[FROM_START].distance + 1; remaining_levels > 0;
       remaining_levels--)
    if (!expand_frontier(search, bfs, make_label(FROM_START, remaining_levels - 1)))
      return -1;
  return bfs->distance;
}

static void search_maze(const Job *job, gsize maze, Bfs directions[2]) {
  gsize offset = maze * maze_get_area(job->mazes.size);
  Search search = {job, job->solved + offset, job->states + offset, directions, 0};
  for (guint origin = 0; origin < 2; origin++)
    directions[origin].distance = directions[origin].frontier.step_count = 0;
  GpfMazeSolveResult *result = &job->results[maze];
  *result = (GpfMazeSolveResult){.length = -1};
  find_endpoints(&search, result);
  if (maze_has_valid_endpoints(result))
    result->length = label_shortest_paths(&search, result->start_index);
  /* mark_path() relies on complete labels to stay within the maze. */
  if (result->length >= 0 && !gpf_context_is_cancelled(job->context))
    mark_path(job->context, search.cells + result->start_index, search.states + result->start_index,
              job->mazes.size.width, result->length);
}

static void search_mazes(gpointer data, gsize first, gsize end) {
  Bfs directions[2] = {[FROM_GOALS] = {.origin = FROM_GOALS},
                       [FROM_START] = {.origin = FROM_START}};
  for (gsize maze = first; maze < end; maze++)
    search_maze(data, maze, directions);
  for (guint origin = 0; origin < 2; origin++) {
    g_free(directions[origin].frontier.steps);
    g_free(directions[origin].next_frontier.steps);
  }
}

gboolean maze_solve_cpu(GpfExecutor *executor, const GpfMazes *mazes, GpfMazeEndpoints endpoints,
                        guint8 *solved, GpfMazeSolveResult *results, GError **error) {
  gsize area = maze_get_area(mazes->size);
  g_autoptr(GpfBytes) states = gpf_executor_alloc(executor, area * mazes->count, error);
  if (!states)
    return FALSE;
  GpfContext *context = gpf_executor_get_context(executor);
  guint band_count = (mazes->size.height + BAND_ROWS - 1) / BAND_ROWS;
  guint thread_count = MIN(gpf_context_get_thread_count(context), band_count) / mazes->count;
  Job job = {.context = context,
             .mazes = *mazes,
             .endpoints = endpoints,
             .solved = solved,
             .states = states->data,
             .results = results,
             .band_count = band_count,
             .should_fill = thread_count >= MIN_FILL_THREADS,
             .parallel_context = mazes->count == 1 && thread_count > 1 ? context : nullptr};
  build_step_table(&job);
  if (!maze_run_ranges(context, (gsize)job.band_count * mazes->count, area / job.band_count,
                       prepare_bands, &job, error))
    return FALSE;
  if (!job.parallel_context)
    return maze_run_ranges(context, mazes->count, area, search_mazes, &job, error);
  search_mazes(&job, 0, 1);
  return gpf_context_check_not_cancelled(context, error);
}
