/* Wilson's algorithm on a long, thin maze, with the same result as the plain walk.
 *
 * The walks take about length^2 steps. Each step moves the position in the random stream, which
 * every later choice depends on, so none can be omitted. But the tree takes only the last exit from
 * each cell of a path. So, away from the tree, blocks of steps are skipped: SIMD lanes compute only
 * where a block ends and which range of the long axis it covers. The few blocks that can hold the
 * last exit from a cell of the path are replayed when the path reaches that cell. */
#include "maze/walker.h"
#include "runtime/isa.h"

/* A block is up to LANE_COUNT consecutive segments of the walk, one for each SIMD lane. */
enum { LANE_COUNT = 64, SEGMENT_STEPS = 256 };
/* A segment must not be able to reach both ends of the long axis. */
constexpr guint MIN_LENGTH = 4 * SEGMENT_STEPS;
/* Below this ratio of length to breadth, most steps are near the tree. */
constexpr guint MIN_ASPECT_RATIO = 64;
/* Closer to the tree than this, a block usually ends too early to amortize its computation. */
constexpr int MIN_SKIP_DISTANCE = 48;
/* Cells of the long axis that share one stack of skipped blocks. */
constexpr guint BUCKET_LENGTH = 64;

/* Coordinates on the long axis, both inclusive. */
typedef struct {
  int min;
  int max;
} Interval;

typedef struct {
  gint16 long_offset[LANE_COUNT]; /* displacements that ignore the border */
  gint16 min_long_offset[LANE_COUNT];
  gint16 max_long_offset[LANE_COUNT];
  gint16 short_offset[LANE_COUNT];
  gint16 min_short_end[LANE_COUNT]; /* the end coordinate if the segment starts at 0 */
  gint16 max_short_end[LANE_COUNT]; /* and if it starts at breadth - 1 */
} Segments;

typedef struct {
  guint64 random_state;
  guint32 start_index;
  guint32 step_count; /* 0 once replayed */
} Block;

typedef struct {
  MazeWalker walker;
  bool is_vertical; /* y is the long axis */
  int length;
  int breadth;
  Interval tree_extent;
  GArray *blocks;     /* Block, in the order of the walk */
  GPtrArray *buckets; /* for each, a GArray of the indexes of the blocks that overlap it */
  /* For each cell, when its side was recorded: 2i + 1 in block i, 2i just before that block. */
  guint32 *timestamps;
} ThinWalk;

/* Written for the vectorizer. Bound by the two 64-bit multiplications of each random number. */
[[gnu::always_inline]] static inline Segments compute_segments(const ThinWalk *walk) {
  Segments segments = {};
  guint64 random_states[LANE_COUNT];
  gint16 max_short = (gint16)(walk->breadth - 1);
  gint16 long_parity = walk->is_vertical;
  for (guint lane = 0; lane < LANE_COUNT; lane++) {
    random_states[lane] = walk->walker.random_state + (guint64)lane * SEGMENT_STEPS * MAZE_GAMMA;
    segments.max_short_end[lane] = max_short;
  }
  for (guint step = 0; step < SEGMENT_STEPS; step++) {
    gint16 sides[LANE_COUNT];
    for (guint lane = 0; lane < LANE_COUNT; lane++)
      sides[lane] = (gint16)maze_hash_random_state(random_states[lane] += MAZE_GAMMA);
    for (guint lane = 0; lane < LANE_COUNT; lane++) {
      gint16 direction = (gint16)((sides[lane] & 2) - 1);
      gint16 long_step = (gint16)((sides[lane] & 1) == long_parity ? direction : 0);
      gint16 short_step = (gint16)(direction - long_step);
      gint16 offset = segments.long_offset[lane] = (gint16)(segments.long_offset[lane] + long_step);
      segments.min_long_offset[lane] = (gint16)MIN(segments.min_long_offset[lane], offset);
      segments.max_long_offset[lane] = (gint16)MAX(segments.max_long_offset[lane], offset);
      segments.short_offset[lane] = (gint16)(segments.short_offset[lane] + short_step);
      gint16 min_end = (gint16)(segments.min_short_end[lane] + short_step);
      gint16 max_end = (gint16)(segments.max_short_end[lane] + short_step);
      min_end = (gint16)MAX(min_end, 0);
      max_end = (gint16)MAX(max_end, 0);
      segments.min_short_end[lane] = (gint16)MIN(min_end, max_short);
      segments.max_short_end[lane] = (gint16)MIN(max_end, max_short);
    }
  }
  return segments;
}

#ifdef __x86_64__
GPF_TARGET_AVX512 static Segments compute_segments_avx512(const ThinWalk *walk) {
  return compute_segments(walk);
}

GPF_TARGET_AVX2 static Segments compute_segments_avx2(const ThinWalk *walk) {
  return compute_segments(walk);
}
#endif

static Segments dispatch_compute_segments(const ThinWalk *walk) {
#ifdef __x86_64__
  if (gpf_get_isa() == GPF_ISA_AVX512)
    return compute_segments_avx512(walk);
  if (gpf_get_isa() == GPF_ISA_AVX2)
    return compute_segments_avx2(walk);
#endif
  return compute_segments(walk);
}

static int get_long_coordinate(const ThinWalk *walk, const MazeWalker *walker) {
  return (int)(walk->is_vertical ? walker->y : walker->x);
}

static bool is_near_tree(const ThinWalk *walk, Interval interval, int distance) {
  return interval.min <= walk->tree_extent.max + distance &&
         interval.max >= walk->tree_extent.min - distance;
}

/* Skips the segments before the first that could reach the tree. Returns false if that is none. */
static bool skip_block(ThinWalk *walk) {
  MazeWalker *walker = &walk->walker;
  Segments segments = dispatch_compute_segments(walk);
  Block block = {walker->random_state, maze_walker_get_index(walker), 0};
  int long_position = get_long_coordinate(walk, walker);
  int short_position = (int)(walk->is_vertical ? walker->x : walker->y);
  Interval covered = {long_position, long_position};
  for (guint lane = 0; lane < LANE_COUNT; lane++, block.step_count += SEGMENT_STEPS) {
    /* A border shifts the remainder of a segment by as much as the segment would overshoot it. */
    int min = long_position + segments.min_long_offset[lane];
    int max = long_position + segments.max_long_offset[lane];
    int shift = MAX(-min, 0) - MAX(max - (walk->length - 1), 0);
    Interval extended = {MIN(covered.min, MAX(min + MIN(shift, 0), 0)),
                         MAX(covered.max, MIN(max + MAX(shift, 0), walk->length - 1))};
    if (is_near_tree(walk, extended, 0))
      break;
    covered = extended;
    long_position += segments.long_offset[lane] + shift;
    short_position = CLAMP(short_position + segments.short_offset[lane],
                           segments.min_short_end[lane], segments.max_short_end[lane]);
  }
  if (block.step_count == 0)
    return false;

  walker->random_state += block.step_count * MAZE_GAMMA;
  walker->x = walk->is_vertical ? short_position : long_position;
  walker->y = walk->is_vertical ? long_position : short_position;
  for (guint bucket = covered.min / BUCKET_LENGTH; bucket <= covered.max / BUCKET_LENGTH; bucket++)
    g_array_append_val(walk->buckets->pdata[bucket], walk->blocks->len);
  g_array_append_val(walk->blocks, block);
  return true;
}

/* Takes up to SEGMENT_STEPS recorded steps, and stops at the tree. */
static void walk_segment(ThinWalk *walk) {
  MazeWalker walker = walk->walker;
  guint32 timestamp = 2 * walk->blocks->len;
  for (guint step = 0; step < SEGMENT_STEPS; step++) {
    guint32 index = maze_walker_get_index(&walker);
    if (walker.cells[index] & MAZE_IN_TREE)
      break;
    walker.cells[index] = maze_walker_step_randomly(&walker);
    walk->timestamps[index] = timestamp;
  }
  walk->walker = walker;
}

/* Records the block's steps in the cells that have no later record. */
static void replay_block(ThinWalk *walk, guint32 block_index) {
  Block *block = &g_array_index(walk->blocks, Block, block_index);
  guint32 timestamp = 2 * block_index + 1;
  MazeWalker walker = walk->walker;
  walker.random_state = block->random_state;
  maze_walker_set_index(&walker, block->start_index);
  for (guint32 step = block->step_count; step > 0; step--) {
    guint32 index = maze_walker_get_index(&walker);
    guint8 record = maze_walker_step_randomly(&walker);
    if (walk->timestamps[index] <= timestamp) {
      walk->timestamps[index] = timestamp;
      walker.cells[index] = record;
    }
  }
  block->step_count = 0;
}

/* Replays blocks, the latest first, until the walker's cell has the record of its last exit. */
static void resolve_last_exit(ThinWalk *walk) {
  GArray *bucket = walk->buckets->pdata[get_long_coordinate(walk, &walk->walker) / BUCKET_LENGTH];
  const guint32 *timestamp = &walk->timestamps[maze_walker_get_index(&walk->walker)];
  while (bucket->len > 0 && !gpf_context_is_cancelled(walk->walker.context)) {
    guint32 block_index = g_array_index(bucket, guint32, bucket->len - 1);
    if (2 * block_index + 1 <= *timestamp)
      break;
    replay_block(walk, block_index);
    g_array_set_size(bucket, bucket->len - 1);
  }
}

/* Returns false if cancelled. */
static bool connect_to_tree(ThinWalk *walk, guint32 start_index) {
  MazeWalker *walker = &walk->walker;
  maze_walker_set_index(walker, start_index);
  while (!(*maze_walker_get_cell(walker) & MAZE_IN_TREE)) {
    if (gpf_context_is_cancelled(walker->context))
      return false;
    int position = get_long_coordinate(walk, walker);
    if (is_near_tree(walk, (Interval){position, position}, MIN_SKIP_DISTANCE) || !skip_block(walk))
      walk_segment(walk);
  }
  maze_walker_set_index(walker, start_index);
  while (!(*maze_walker_get_cell(walker) & MAZE_IN_TREE)) {
    resolve_last_exit(walk);
    if (gpf_context_is_cancelled(walker->context))
      return false;
    int position = get_long_coordinate(walk, walker);
    walk->tree_extent.min = MIN(walk->tree_extent.min, position);
    walk->tree_extent.max = MAX(walk->tree_extent.max, position);
    maze_walker_attach_cell(walker);
  }
  return true;
}

bool maze_try_thin_wilson(MazeWalker walker) {
  guint length = MAX(walker.size.width, walker.size.height);
  guint breadth = MIN(walker.size.width, walker.size.height);
  if (length < MIN_LENGTH || length / breadth < MIN_ASPECT_RATIO)
    return false;
  g_autofree guint32 *timestamps = g_try_new0(guint32, maze_get_area(walker.size));
  if (!timestamps)
    return false;
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(Block));
  g_autoptr(GPtrArray) buckets = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  while (buckets->len * BUCKET_LENGTH < length)
    g_ptr_array_add(buckets, g_array_new(FALSE, FALSE, sizeof(guint32)));

  ThinWalk walk = {.walker = walker,
                   .is_vertical = walker.size.height == length,
                   .length = (int)length,
                   .breadth = (int)breadth,
                   .blocks = blocks,
                   .buckets = buckets,
                   .timestamps = timestamps};
  walk.tree_extent.min = walk.tree_extent.max = get_long_coordinate(&walk, &walker);
  for (guint32 index = 0; index < maze_get_area(walker.size); index++)
    if (!(walker.cells[index] & MAZE_IN_TREE) && !connect_to_tree(&walk, index))
      break;
  return true;
}
