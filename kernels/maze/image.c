#include <string.h>

#include "maze/backend.h"

/* Upper bounds, in pixels, on the automatic image size and cell pitch. */
#define SCREEN_WIDTH 1600
#define SCREEN_HEIGHT 1000
#define MAX_NATURAL_PITCH 24
/* Passage width divided by wall width, when either is automatic. */
#define PASSAGE_TO_WALL_RATIO 5
/* At this pitch or less the image has high entropy: the default compression level takes five times
 * as long, to save 4 to 10%. */
#define MAX_DENSE_PITCH 6
#define DENSE_COMPRESSION_LEVEL 4

guint64 gpf_maze_get_extent(GpfMazeScale scale, guint cell_count) {
  return (guint64)cell_count * (scale.passage + scale.wall) + scale.wall;
}

/* The scale in `style` whose cell pitch is nearest to `pitch` pixels. */
static GpfMazeScale get_nearest_scale(GpfMazeStyle style, guint pitch) {
  GpfMazeScale scale = {style.passage_size, style.wall_size};
  if (style.grid)
    scale.wall = 0;
  else if (!style.wall_size)
    scale.wall = MAX(style.passage_size ? style.passage_size / PASSAGE_TO_WALL_RATIO
                                        : pitch / (PASSAGE_TO_WALL_RATIO + 1),
                     1);
  if (!style.passage_size)
    scale.passage = MAX(pitch, scale.wall + 1) - scale.wall;
  return scale;
}

static gboolean is_within_bounds(GpfMazeSize size, GpfMazeScale scale, guint width, guint height) {
  return gpf_maze_get_extent(scale, size.width) <= width &&
         gpf_maze_get_extent(scale, size.height) <= height;
}

GpfMazeScale gpf_maze_get_natural_scale(GpfMazeSize size, GpfMazeStyle style) {
  g_return_val_if_fail(size.width > 0 && size.height > 0, (GpfMazeScale){});
  guint pitch = MIN(SCREEN_WIDTH / size.width, SCREEN_HEIGHT / size.height);
  pitch = MIN(pitch, MAX_NATURAL_PITCH);
  return get_nearest_scale(style, MAX(pitch, style.grid ? 0 : 2 * style.wall_size));
}

gboolean gpf_maze_fit_scale(GpfMazeSize size, GpfMazeStyle style, guint width, guint height,
                            GpfMazeScale *scale, GError **error) {
  g_return_val_if_fail(size.width > 0 && size.height > 0 && scale, FALSE);
  *scale = get_nearest_scale(style, 0);
  guint64 margins = 2 * (guint64)style.margin;
  if (margins >= MIN(width, height) ||
      !is_within_bounds(size, *scale, width - margins, height - margins)) {
    g_set_error(
        error, GPF_ERROR, GPF_ERROR_SETTINGS,
        "A maze of %ux%u cells cannot fit in %ux%u pixels: it needs %" G_GUINT64_FORMAT
        "x%" G_GUINT64_FORMAT ". Increase the image size%s.",
        size.width, size.height, width, height, gpf_maze_get_extent(*scale, size.width) + margins,
        gpf_maze_get_extent(*scale, size.height) + margins,
        style.passage_size > 1 || style.wall_size > 1 ? ", or reduce `passage_size` and `wall_size`"
        : margins > 0                                 ? ", or reduce `margin`"
                                                      : "");
    return FALSE;
  }
  width -= margins;
  height -= margins;
  guint pitch = MIN(width / size.width, height / size.height);
  while (!is_within_bounds(size, get_nearest_scale(style, pitch), width, height))
    pitch--;
  *scale = get_nearest_scale(style, pitch);
  return TRUE;
}

static bool is_drawable(const GpfMazes *mazes, const GpfMazeImage *image) {
  return maze_is_valid_batch(mazes) && image && image->scale.passage > 0 &&
         is_within_bounds(mazes->size, image->scale, image->width, image->height);
}

static MazeCanvas make_canvas(const GpfMazes *mazes, const GpfMazeImage *image) {
  guint maze_width = gpf_maze_get_extent(image->scale, mazes->size.width);
  guint maze_height = gpf_maze_get_extent(image->scale, mazes->size.height);
  return (MazeCanvas){.mazes = *mazes,
                      .scale = image->scale,
                      .width = image->width,
                      .height = image->height,
                      .left = (image->width - maze_width) / 2,
                      .top = (image->height - maze_height) / 2,
                      .maze_width = maze_width,
                      .maze_height = maze_height,
                      .has_marks = image->has_marks,
                      .is_masked = image->is_masked,
                      .fills_cells = image->fills_cells};
}

typedef struct {
  MazeCanvas canvas;
  guint depth;
} RenderContext;

static gboolean draw_strip(gpointer data, GpfExecutor *executor, const GpfPngStrip *strip,
                           GError **error) {
  const RenderContext *render_context = data;
  return maze_get_backend(executor)->draw_strip(executor, &render_context->canvas,
                                                render_context->depth, strip, error);
}

static GpfBytes *encode_pngs(GpfExecutor *executor, const GpfMazes *mazes,
                             const GpfMazeImage *image, gboolean has_path, gsize *end_offsets,
                             GError **error) {
  RenderContext render_context = {make_canvas(mazes, image), image->has_marks ? 4
                                                             : has_path       ? 2
                                                                              : 1};
  GpfPaletteImages images = {
      .width = image->width,
      .height = image->height,
      .count = mazes->count,
      .depth = render_context.depth,
      .color_count = image->has_marks ? GPF_MAZE_COLOR_COUNT
                     : has_path       ? GPF_MAZE_COLOR_START
                                      : GPF_MAZE_COLOR_PATH,
      .draw = draw_strip,
      .data = &render_context,
  };
  G_STATIC_ASSERT(sizeof images.palette >= sizeof image->colors);
  memcpy(images.palette, image->colors, sizeof image->colors);
  gboolean is_dense = image->scale.passage + image->scale.wall <= MAX_DENSE_PITCH;
  return gpf_png_encode_palette_images(executor, &images,
                                       is_dense ? DENSE_COMPRESSION_LEVEL : GPF_PNG_DEFAULT_LEVEL,
                                       end_offsets, error);
}

/* A maze without a path or marks has 1 bit per pixel, regardless of the other mazes in its batch.
 * So each run of mazes with equal `has_path` is encoded separately. */
GpfBytes *gpf_maze_draw_png(GpfExecutor *executor, const GpfMazes *mazes, const GpfMazeImage *image,
                            gsize *end_offsets, GError **error) {
  g_return_val_if_fail(executor && is_drawable(mazes, image) && end_offsets, nullptr);
  g_autofree guint8 *has_path = g_malloc(mazes->count);
  if (!maze_get_backend(executor)->find_paths(executor, mazes, has_path, error))
    return nullptr;

  g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (guint first = 0, end = 0; first < mazes->count; first = end) {
    while (end < mazes->count && has_path[end] == has_path[first])
      end++;
    GpfMazes run = {mazes->cells + first * maze_get_area(mazes->size), mazes->size, end - first};
    GpfBytes *files =
        encode_pngs(executor, &run, image, has_path[first], end_offsets + first, error);
    if (!files)
      return nullptr;
    g_ptr_array_add(runs, files);
    for (guint maze = first; first > 0 && maze < end; maze++)
      end_offsets[maze] += end_offsets[first - 1];
  }
  return gpf_executor_gather(executor, (GpfBytes **)runs->pdata, runs->len, error);
}

static bool is_supported_format(GpfPixelFormat format) {
  return format == GPF_PIXELS_RGB || format == GPF_PIXELS_RGBA || format == GPF_PIXELS_BGRX ||
         format == GPF_PIXELS_GRAY8;
}

static guint32 pack_color(guint32 color, GpfPixelFormat format) {
  guint32 red = color >> 16 & 0xff;
  guint32 green = color >> 8 & 0xff;
  guint32 blue = color & 0xff;
  if (format == GPF_PIXELS_GRAY8)
    return gpf_maze_get_luma(red, green, blue);
  return 0xff000000U | (format == GPF_PIXELS_BGRX ? color : blue << 16 | green << 8 | red);
}

static MazeFrameFormat make_format(const GpfMazeImage *image, GpfPixelFormat format) {
  MazeFrameFormat frame_format = {.pixel_bytes = format == GPF_PIXELS_GRAY8 ? 1
                                                 : format == GPF_PIXELS_RGB ? 3
                                                                            : 4};
  frame_format.stride = ((gsize)image->width * frame_format.pixel_bytes + 3) / 4 * 4;
  for (guint palette_index = 0; palette_index < GPF_MAZE_COLOR_COUNT; palette_index++)
    frame_format.palette[palette_index] = pack_color(image->colors[palette_index], format);
  return frame_format;
}

guint64 gpf_maze_get_frame_size(const GpfMazeImage *image, GpfPixelFormat format) {
  g_return_val_if_fail(image && is_supported_format(format), 0);
  return make_format(image, format).stride * image->height;
}

GpfBytes *gpf_maze_draw_frames(GpfExecutor *executor, const GpfMazes *mazes,
                               const GpfMazeImage *image, GpfPixelFormat format, GError **error) {
  g_return_val_if_fail(executor && is_drawable(mazes, image) && is_supported_format(format),
                       nullptr);
  MazeFrameFormat frame_format = make_format(image, format);
  MazeCanvas canvas = make_canvas(mazes, image);
  g_autoptr(GpfBytes) frames =
      gpf_executor_alloc(executor, frame_format.stride * image->height * mazes->count, error);
  if (!frames || !maze_get_backend(executor)->draw_frames(executor, &canvas, &frame_format,
                                                          frames->data, error))
    return nullptr;
  return g_steal_pointer(&frames);
}
