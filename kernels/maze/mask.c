/* Mazes that fill a shape. Cutting a rectangular maze to the shape leaves a forest, which Kruskal's
 * algorithm joins again. For a minimum spanning tree, the result is that of the shape. */
#include "maze/mask.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "gpf/maze_file.h"
#include "maze/components.h"
#include "runtime/pages.h"

/* The bytes of a mask. */
enum { OUTSIDE, INSIDE, IN_LARGEST_PART = INSIDE | 2 };

/* A cell is inside if most of this many by this many samples are. */
static constexpr guint SAMPLES = 3;

typedef struct {
  guint8 luma;
  guint8 alpha;
} Pixel;

/* The shape is what is opaque or, without transparency, what is dark. Stores it in `alpha`. */
static void classify_pixels(Pixel *pixels, gsize pixel_count) {
  guint8 min_alpha = 255;
  guint8 min_luma = 255;
  guint8 max_luma = 0;
  for (gsize i = 0; i < pixel_count; i++) {
    min_alpha = MIN(min_alpha, pixels[i].alpha);
    min_luma = MIN(min_luma, pixels[i].luma);
    max_luma = MAX(max_luma, pixels[i].luma);
  }
  guint threshold = min_luma < max_luma ? (min_luma + max_luma + 1) / 2 : 128;
  for (gsize i = 0; i < pixel_count; i++)
    pixels[i].alpha = min_alpha < 128 ? pixels[i].alpha >= 128 : pixels[i].luma < threshold;
}

/* The image keeps its aspect ratio, and is centred. */
static void sample_shape(const Pixel *pixels, GpfMazeSize image, GpfMazeSize size, guint8 *mask) {
  double scale = MAX((double)image.width / size.width, (double)image.height / size.height);
  for (guint y = 0; y < size.height; y++) {
    for (guint x = 0; x < size.width; x++) {
      guint inside_count = 0;
      for (guint row = 0; row < SAMPLES; row++) {
        for (guint column = 0; column < SAMPLES; column++) {
          double u = (x + (column + 0.5) / SAMPLES - size.width / 2.0) * scale + image.width / 2.0;
          double v = (y + (row + 0.5) / SAMPLES - size.height / 2.0) * scale + image.height / 2.0;
          if (u >= 0 && v >= 0 && u < image.width && v < image.height)
            inside_count += pixels[(gsize)v * image.width + (gsize)u].alpha;
        }
      }
      *mask++ = 2 * inside_count > SAMPLES * SAMPLES ? INSIDE : OUTSIDE;
    }
  }
}

static bool read_shape(const char *filename, GpfMazeSize size, guint8 *mask, GError **error) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  Pixel *pixels = nullptr;
  bool is_read = png_image_begin_read_from_file(&image, filename);
  if (is_read) {
    image.format = PNG_FORMAT_GA;
    pixels = gpf_pages_new((gsize)image.width * image.height * sizeof *pixels, error);
    is_read = pixels && png_image_finish_read(&image, nullptr, pixels, 0, nullptr);
  }
  if (is_read) {
    classify_pixels(pixels, (gsize)image.width * image.height);
    sample_shape(pixels, (GpfMazeSize){image.width, image.height}, size, mask);
  } else if (PNG_IMAGE_FAILED(image)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The `mask` cannot be read as a PNG file: %s.", image.message);
  }
  png_image_free(&image);
  g_clear_pointer(&pixels, gpf_pages_free);
  return is_read;
}

static bool mark_largest_part(GpfContext *context, GpfMazeSize size, guint8 *mask, GError **error) {
  g_auto(MazeBitmap) bitmap = {};
  g_auto(MazeLabeling) parts = {};
  if (!maze_bitmap_init_from_bytes(&bitmap, context, mask, size, INSIDE, error) ||
      !maze_label_components(context, &bitmap, MAZE_4_CONNECTED, &parts, error))
    return false;
  if (parts.component_count == 0) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "The `mask` covers no cell of a maze of %ux%u cells. Its shape must be dark on a "
                "light ground, or opaque on a transparent one.",
                size.width, size.height);
    return false;
  }
  guint32 largest = 0;
  for (guint32 label = 1; label < parts.component_count; label++)
    largest = parts.components[label].area > parts.components[largest].area ? label : largest;
  for (guint y = 0; y < size.height; y++)
    MAZE_FOR_EACH_RUN (run, &parts, y)
      if (run->label == largest)
        memset(mask + y * size.width + run->begin, IN_LARGEST_PART, run->end - run->begin);
  return true;
}

GpfBytes *gpf_maze_load_mask(GpfContext *context, const char *filename, GpfMazeSize size,
                             GError **error) {
  g_return_val_if_fail(context && filename && gpf_maze_check_size(size.width, size.height, nullptr),
                       nullptr);
  g_autoptr(GpfBytes) mask = gpf_bytes_new(context, GPF_MEMORY_HOST, maze_get_area(size), error);
  return mask && read_shape(filename, size, mask->data, error) &&
                 mark_largest_part(context, size, mask->data, error)
             ? g_steal_pointer(&mask)
             : nullptr;
}

typedef struct {
  const GpfContext *context;
  GpfMazeGeneratorParameters parameters;
  const guint8 *mask;
  guint8 *cells;
  guint32 *scratch; /* for each cell: a union-find parent, and the weights of two edges */
} Job;

static guint32 find_root(guint32 *parents, guint32 cell) {
  while (parents[cell] != cell)
    cell = parents[cell] = parents[parents[cell]];
  return cell;
}

static void open_wall(guint8 *cell, guint width, guint side) {
  *cell &= ~maze_get_wall_bit(side);
  cell[maze_get_index_delta(side, width)] &= ~maze_get_wall_bit(maze_get_opposite_side(side));
}

/* The wall bits of the sides on which cell `index` has a neighbour inside the mask. */
static guint8 get_shared_sides(const Job *job, guint32 index) {
  GpfMazeSize size = job->parameters.size;
  GpfMazePoint point = maze_get_point(size, index);
  guint8 sides = job->mask[index] ? maze_get_inner_sides(size, point.x, point.y) : 0;
  for (guint side = 0; side < MAZE_SIDE_COUNT; side++)
    if (sides & maze_get_wall_bit(side) &&
        !job->mask[index + maze_get_index_delta(side, size.width)])
      sides &= ~maze_get_wall_bit(side);
  return sides;
}

static int compare_weights(const void *a, const void *b) {
  return (int)(*(const guint32 *)a - *(const guint32 *)b);
}

static void cut_and_join(const Job *job, guint64 key, guint8 *cells, guint32 *parents) {
  guint width = job->parameters.size.width;
  guint32 area = maze_get_area(job->parameters.size);
  for (guint32 i = 0; i < area && !maze_poll_cancelled(job->context, i); i++) {
    cells[i] =
        job->mask[i] ? (cells[i] | ~get_shared_sides(job, i)) & GPF_MAZE_WALLS : GPF_MAZE_SOLID;
    parents[i] = i;
    for (guint side = MAZE_WEST; side <= MAZE_NORTH; side++)
      if (job->mask[i] && !(cells[i] & maze_get_wall_bit(side)))
        parents[find_root(parents, i)] = find_root(parents, i + maze_get_index_delta(side, width));
  }
  guint32 *weights = parents + area;
  gsize edge_count = 0;
  for (guint32 i = 0; i < area && !gpf_context_is_cancelled(job->context); i++) {
    guint8 sides = get_shared_sides(job, i) & cells[i];
    for (guint side = MAZE_EAST; side <= MAZE_SOUTH; side++)
      if (sides & maze_get_wall_bit(side) &&
          find_root(parents, i) != find_root(parents, i + maze_get_index_delta(side, width)))
        weights[edge_count++] = maze_get_weight(key, 2 * i + (side == MAZE_SOUTH));
  }
  qsort(weights, edge_count, sizeof *weights, compare_weights);
  for (gsize i = 0; i < edge_count; i++) {
    guint32 edge = maze_weight_to_edge(key, weights[i]);
    guint side = MAZE_EAST + edge % 2;
    guint32 root = find_root(parents, edge / 2);
    guint32 other_root = find_root(parents, edge / 2 + maze_get_index_delta(side, width));
    if (root != other_root)
      open_wall(cells + edge / 2, width, side);
    parents[root] = other_root;
  }
}

static void remove_dead_ends(const Job *job, guint64 key, guint8 *cells) {
  guint64 threshold = job->parameters.braid * 4294967296.0;
  guint32 area = maze_get_area(job->parameters.size);
  for (guint32 i = 0; threshold > 0 && i < area && !maze_poll_cancelled(job->context, i); i++) {
    guint8 walls = maze_is_dead_end(cells[i]) ? cells[i] & get_shared_sides(job, i) : 0;
    if (walls && maze_get_random(key, MAZE_CHOOSE_DEAD_END, i) < threshold)
      open_wall(cells + i, job->parameters.size.width,
                maze_select_side(walls, maze_get_random(key, MAZE_CHOOSE_BRAID_WALL, i)));
  }
}

/* Opens `side`, north or south, of a random cell in that outermost row of the largest part. */
static void add_opening(const Job *job, guint64 key, guint side, guint8 *cells) {
  GpfMazeSize size = job->parameters.size;
  const guint8 *outermost = side == MAZE_NORTH
                                ? memchr(job->mask, IN_LARGEST_PART, maze_get_area(size))
                                : memrchr(job->mask, IN_LARGEST_PART, maze_get_area(size));
  gsize row = (outermost - job->mask) / size.width * size.width;
  guint candidate_count = 0;
  for (guint x = 0; x < size.width; x++)
    candidate_count += job->mask[row + x] == IN_LARGEST_PART;
  guint choice =
      maze_scale_random(maze_get_random(key, MAZE_CHOOSE_OPENING, side), candidate_count);
  for (gsize i = row; i < row + size.width; i++)
    if (job->mask[i] == IN_LARGEST_PART && choice-- == 0)
      cells[i] = (cells[i] & ~maze_get_wall_bit(side)) |
                 (side == MAZE_NORTH ? GPF_MAZE_START : GPF_MAZE_GOAL);
}

static void apply_mask(gpointer data, gsize first, gsize end) {
  const Job *job = data;
  gsize area = maze_get_area(job->parameters.size);
  for (gsize maze = first; maze < end; maze++) {
    guint64 key = maze_get_key(&job->parameters, maze);
    guint8 *cells = job->cells + maze * area;
    cut_and_join(job, key, cells, job->scratch + 3 * maze * area);
    remove_dead_ends(job, key, cells);
    add_opening(job, key, MAZE_NORTH, cells);
    add_opening(job, key, MAZE_SOUTH, cells);
  }
}

GpfBytes *maze_generate_in_mask(GpfExecutor *executor, const GpfMazeGeneratorParameters *parameters,
                                const GpfBytes *mask, guint maze_count, GError **error) {
  GpfContext *context = gpf_executor_get_context(executor);
  GpfMazeGeneratorParameters tree_parameters = *parameters;
  tree_parameters.braid = 0;
  g_autoptr(GpfBytes) trees = gpf_maze_generate(executor, &tree_parameters, maze_count, error);
  g_autoptr(GpfBytes) cells = trees ? gpf_executor_download(executor, trees, error) : nullptr;
  g_autoptr(GpfBytes) scratch =
      cells ? gpf_bytes_new(context, GPF_MEMORY_HOST, 3 * cells->size * sizeof(guint32), error)
            : nullptr;
  if (!scratch)
    return nullptr;
  Job job = {context, *parameters, mask->data, cells->data, (guint32 *)scratch->data};
  return maze_run_ranges(context, maze_count, mask->size, apply_mask, &job, error)
             ? g_steal_pointer(&cells)
             : nullptr;
}
