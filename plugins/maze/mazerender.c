/**
 * SECTION:element-mazerender
 *
 * Draws each maze, with its path if it has been solved, as a PNG or SVG file, as raw video or as
 * micromouse text. Given a size in the caps, it fits the maze in the centre. With `solve-duration`,
 * each maze becomes an animation in which its path grows.
 *
 * |[
 * gst-launch-1.0 mazesrc width=200 height=120 ! mazerender ! filesink location=maze.png
 * gst-launch-1.0 mazesrc num-buffers=300 ! mazesolve ! mazerender \
 *     ! video/x-raw,width=1280,height=720 ! videoconvert ! vp8enc ! webmmux \
 *     ! filesink location=mazes.webm
 * ]|
 */
#include <gst/video/video.h>

#include "core/rawvideo.h"
#include "elements.h"
#include "gpf/maze_file.h"
#include "gpf/maze_image.h"
#include "maze/mazefilter.h"

/* In the order of GpfMazePaletteIndex. */
enum {
  PROP_PASSAGE_COLOR = GST_GPF_PROP_FIRST_SUBCLASS,
  PROP_WALL_COLOR,
  PROP_PATH_COLOR,
  PROP_START_COLOR,
  PROP_GOAL_COLOR,
  PROP_PASSAGE_SIZE,
  PROP_WALL_SIZE,
  PROP_MARGIN,
  PROP_MARKS,
  PROP_SOLVE_DURATION,
  PROP_HOLD_DURATION,
};

#define DEFAULT_PASSAGE_COLOR 0xffffffffU
#define DEFAULT_WALL_COLOR 0xff000000U
/* Just light enough that mazeparse reads the path as open. */
#define DEFAULT_PATH_COLOR 0xffff5533U
/* Green and blue, which mazeparse reads as markers. */
#define DEFAULT_START_COLOR 0xff00a040U
#define DEFAULT_GOAL_COLOR 0xff2060ffU

/* The pixels of `margin` that a line of text, or two of its columns, stands for. */
static constexpr guint TEXT_LINE_PIXELS = 16;
static constexpr gint64 MAX_DURATION = 24 * 3600 * GST_SECOND;

/* A CPU's nanoseconds to draw and deflate a cell's part of a PNG, and for each pixel besides. */
#define CELL_COST 50
#define PIXEL_COST 1.5

#define GST_TYPE_MAZE_RENDER (gst_maze_render_get_type())
G_DECLARE_FINAL_TYPE(GstMazeRender, gst_maze_render, GST, MAZE_RENDER, GstGpfMazeFilter)

typedef struct {
  int passage_size;
  int wall_size;
  int margin;
  gboolean has_marks;
  gint64 solve_duration;
  gint64 hold_duration;
  guint colors[GPF_MAZE_COLOR_COUNT];
} Settings;

struct _GstMazeRender {
  GstGpfMazeFilter parent;
  Settings properties; /* under the object lock */
  Settings settings;   /* as they were at start */

  GpfMazeOutput output;
};

G_DEFINE_TYPE(GstMazeRender, gst_maze_render, GST_TYPE_GPF_MAZE_FILTER)
GST_ELEMENT_REGISTER_DEFINE(mazerender, "mazerender", GST_RANK_NONE, GST_TYPE_MAZE_RENDER)

#define SIZES "width = (int) [ 1, 16777216 ], height = (int) [ 1, 16777216 ], " GST_GPF_FRAMERATES

static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS,
    GST_STATIC_CAPS("image/png, " SIZES "; "
                    "video/x-raw, format = (string) { RGB, RGBA, BGRx, GRAY8 }, " SIZES "; "
                    "text/plain, framed = (boolean) true, " GST_GPF_FRAMERATES "; "
                    "image/svg+xml, " SIZES));

static gboolean start(GstGpfMazeFilter *filter) {
  GstMazeRender *self = GST_MAZE_RENDER(filter);
  GST_OBJECT_LOCK(self);
  self->settings = self->properties;
  GST_OBJECT_UNLOCK(self);
  for (guint palette_index = 0; palette_index < GPF_MAZE_COLOR_COUNT; palette_index++)
    self->output.image.colors[palette_index] = self->settings.colors[palette_index] & 0xffffff;
  self->output.image.has_marks = self->settings.has_marks;
  self->output.text_margin = (self->settings.margin + TEXT_LINE_PIXELS - 1) / TEXT_LINE_PIXELS;
  filter->animation = (GstGpfMazeAnimation){.solve_duration = self->settings.solve_duration,
                                            .hold_duration = self->settings.hold_duration};
  return gst_gpf_check_range(GST_ELEMENT(self), "margin", self->settings.margin, 0,
                             GPF_PNG_MAX_DIMENSION) &&
         gst_gpf_check_range(GST_ELEMENT(self), "solve-duration", self->settings.solve_duration, 0,
                             MAX_DURATION) &&
         gst_gpf_check_range(GST_ELEMENT(self), "hold-duration", self->settings.hold_duration, 0,
                             MAX_DURATION) &&
         gst_gpf_check_range(GST_ELEMENT(self), "passage-size", self->settings.passage_size, 0,
                             GPF_PNG_MAX_DIMENSION) &&
         gst_gpf_check_range(GST_ELEMENT(self), "wall-size", self->settings.wall_size, 0,
                             GPF_PNG_MAX_DIMENSION);
}

/* The value of a field that is nearest to `requested`. */
static guint get_nearest_value(const GstStructure *allowed, const char *field, guint64 requested) {
  g_autoptr(GstStructure) fixed = gst_structure_copy(allowed);
  int value = 0;
  gst_structure_fixate_field_nearest_int(fixed, field, MIN(requested, G_MAXINT));
  gst_structure_get_int(fixed, field, &value);
  return value;
}

/* The limit of a width or height: downstream's value nearest to `natural`, or else its maximum. */
static guint get_max_dimension(const GstStructure *allowed, const char *field, guint64 natural) {
  guint max_dimension = get_nearest_value(allowed, field, natural);
  return max_dimension != natural ? max_dimension : get_nearest_value(allowed, field, G_MAXINT);
}

/* Downstream may allow only some lengths, so the nearest can be too short. */
static guint select_dimension(const GstStructure *allowed, const char *field, guint64 extent,
                              guint max_dimension) {
  guint dimension = get_nearest_value(allowed, field, extent);
  return dimension >= extent ? dimension : max_dimension;
}

static gboolean choose_size(GstMazeRender *self, GstStructure *fields, GError **error) {
  GpfMazeSize size = self->parent.layout.size;
  GpfMazeStyle style = {self->parent.layout.grid, self->settings.passage_size,
                        self->settings.wall_size, self->settings.margin};
  GpfMazeImage *image = &self->output.image;
  image->scale = gpf_maze_get_natural_scale(size, style);
  guint64 margins = 2 * (guint64)style.margin;
  guint64 width = gpf_maze_get_extent(image->scale, size.width) + margins;
  guint64 height = gpf_maze_get_extent(image->scale, size.height) + margins;
  guint max_width = get_max_dimension(fields, "width", width);
  guint max_height = get_max_dimension(fields, "height", height);
  if ((get_nearest_value(fields, "width", width) != width ||
       get_nearest_value(fields, "height", height) != height) &&
      !gpf_maze_fit_scale(size, style, max_width, max_height, &image->scale, error))
    return FALSE;

  image->width = select_dimension(
      fields, "width", gpf_maze_get_extent(image->scale, size.width) + margins, max_width);
  image->height = select_dimension(
      fields, "height", gpf_maze_get_extent(image->scale, size.height) + margins, max_height);
  gst_structure_set(fields, "width", G_TYPE_INT, image->width, "height", G_TYPE_INT, image->height,
                    nullptr);
  if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
    gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
  return TRUE;
}

static gboolean choose_format(GstMazeRender *self, GstStructure *fields, GError **error) {
  gst_structure_fixate_field_string(fields, "format", "RGB");
  gst_structure_fixate_field(fields, "format");
  GstVideoFormat format = gst_video_format_from_string(gst_structure_get_string(fields, "format"));
  self->output.format = gst_gpf_get_pixel_format(format);
  if (gpf_maze_get_frame_size(&self->output.image, self->output.format) <= GPF_MAX_FRAME_BYTES)
    return TRUE;
  g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
              "A raw frame of %ux%u pixels is past the limit of 2 GiB. Draw the maze as image/png.",
              self->output.image.width, self->output.image.height);
  return FALSE;
}

static gboolean choose_output(GstMazeRender *self, GstStructure *fields, GError **error) {
  if (gst_structure_has_name(fields, "text/plain")) {
    self->output.type = GPF_MAZE_OUTPUT_TEXT;
    return TRUE;
  }
  self->output.type = gst_structure_has_name(fields, "image/png")       ? GPF_MAZE_OUTPUT_PNG
                      : gst_structure_has_name(fields, "image/svg+xml") ? GPF_MAZE_OUTPUT_SVG
                                                                        : GPF_MAZE_OUTPUT_FRAME;
  return choose_size(self, fields, error) &&
         (self->output.type != GPF_MAZE_OUTPUT_FRAME || choose_format(self, fields, error));
}

/* Downstream's first choice that the maze fits in. If there is none, the error of the first. */
static GstCaps *negotiate(GstGpfMazeFilter *filter, GstCaps *input, GError **error) {
  int rate_n = 0;
  int rate_d = 1;
  gst_structure_get_fraction(gst_caps_get_structure(input, 0), "framerate", &rate_n, &rate_d);
  g_autoptr(GstCaps) template_caps =
      gst_caps_make_writable(gst_pad_get_pad_template_caps(filter->srcpad));
  if (gst_gpf_maze_animation_is_enabled(&filter->animation))
    gst_caps_set_simple(template_caps, "framerate", GST_TYPE_FRACTION_RANGE, 1, G_MAXINT, G_MAXINT,
                        1, nullptr);
  else
    gst_caps_set_simple(template_caps, "framerate", GST_TYPE_FRACTION, rate_n, rate_d, nullptr);
  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(filter->srcpad, template_caps);

  for (guint i = 0; i < gst_caps_get_size(allowed); i++) {
    g_autoptr(GstCaps) caps = gst_caps_copy_nth(allowed, i);
    GstStructure *fields = gst_caps_get_structure(caps, 0);
    /* Text and SVG are selected only if downstream prefers them, never as a fallback. */
    if (i > 0 && (gst_structure_has_name(fields, "text/plain") ||
                  gst_structure_has_name(fields, "image/svg+xml")))
      continue;
    if (choose_output(GST_MAZE_RENDER(filter), fields, i == 0 ? error : nullptr)) {
      g_clear_error(error);
      gst_gpf_maze_animation_fixate_rate(&filter->animation, fields);
      return gst_caps_fixate(g_steal_pointer(&caps));
    }
  }
  return nullptr;
}

static guint64 count_pixels(const GstMazeRender *self) {
  return (guint64)self->output.image.width * self->output.image.height;
}

/* The CPU draws raw video in about the time that a download would take. The wide path of a maze
 * from an image is painted on the host, and its runs of equal pixels deflate quickly. */
static GstGpfMazeCost estimate_cost(GstGpfMazeFilter *filter) {
  GstMazeRender *self = GST_MAZE_RENDER(filter);
  double cells = (double)filter->layout.size.width * filter->layout.size.height;
  if (self->output.type != GPF_MAZE_OUTPUT_PNG || filter->layout.passage_width > 1)
    return (GstGpfMazeCost){0, 0};
  return (GstGpfMazeCost){CELL_COST * cells + PIXEL_COST * (double)count_pixels(self), 0};
}

static GpfCodec *new_codec(GstGpfMazeFilter *filter) {
  return gpf_maze_renderer_new(&filter->layout, &GST_MAZE_RENDER(filter)->output);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  Settings *properties = &GST_MAZE_RENDER(object)->properties;
  GST_OBJECT_LOCK(object);
  if (id == PROP_PASSAGE_SIZE)
    properties->passage_size = g_value_get_int(value);
  else if (id == PROP_WALL_SIZE)
    properties->wall_size = g_value_get_int(value);
  else if (id == PROP_MARGIN)
    properties->margin = g_value_get_int(value);
  else if (id == PROP_MARKS)
    properties->has_marks = g_value_get_boolean(value);
  else if (id == PROP_SOLVE_DURATION)
    properties->solve_duration = g_value_get_int64(value);
  else if (id == PROP_HOLD_DURATION)
    properties->hold_duration = g_value_get_int64(value);
  else
    properties->colors[id - PROP_PASSAGE_COLOR] = g_value_get_uint(value);
  GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  const Settings *properties = &GST_MAZE_RENDER(object)->properties;
  GST_OBJECT_LOCK(object);
  if (id == PROP_PASSAGE_SIZE)
    g_value_set_int(value, properties->passage_size);
  else if (id == PROP_WALL_SIZE)
    g_value_set_int(value, properties->wall_size);
  else if (id == PROP_MARGIN)
    g_value_set_int(value, properties->margin);
  else if (id == PROP_MARKS)
    g_value_set_boolean(value, properties->has_marks);
  else if (id == PROP_SOLVE_DURATION)
    g_value_set_int64(value, properties->solve_duration);
  else if (id == PROP_HOLD_DURATION)
    g_value_set_int64(value, properties->hold_duration);
  else
    g_value_set_uint(value, properties->colors[id - PROP_PASSAGE_COLOR]);
  GST_OBJECT_UNLOCK(object);
}

static void install_size(GObjectClass *klass, guint id, const char *name, const char *nick,
                         const char *blurb) {
  g_object_class_install_property(
      klass, id, g_param_spec_int(name, nick, blurb, G_MININT, G_MAXINT, 0, GST_GPF_PARAM_FLAGS));
}

static void install_color(GObjectClass *klass, guint id, const char *name, const char *nick,
                          guint color) {
  g_object_class_install_property(
      klass, id,
      g_param_spec_uint(name, nick, "As 0xRRGGBB or 0xAARRGGBB; the image is always opaque", 0,
                        G_MAXUINT, color, GST_GPF_PARAM_FLAGS));
}

static void gst_maze_render_class_init(GstMazeRenderClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  install_size(object_class, PROP_PASSAGE_SIZE, "passage-size", "Passage size",
               "Pixels across a cell (0: automatic)");
  install_size(object_class, PROP_WALL_SIZE, "wall-size", "Wall size",
               "Pixels across a wall; a grid map has none (0: automatic)");
  install_color(object_class, PROP_WALL_COLOR, "wall-color", "Wall color", DEFAULT_WALL_COLOR);
  install_color(object_class, PROP_PASSAGE_COLOR, "passage-color", "Passage color",
                DEFAULT_PASSAGE_COLOR);
  install_color(object_class, PROP_PATH_COLOR, "path-color", "Path color", DEFAULT_PATH_COLOR);
  install_color(object_class, PROP_START_COLOR, "start-color", "Start color", DEFAULT_START_COLOR);
  install_color(object_class, PROP_GOAL_COLOR, "goal-color", "Goal color", DEFAULT_GOAL_COLOR);
  install_size(object_class, PROP_MARGIN, "margin", "Margin", "Pixels on each side of the maze");
  g_object_class_install_property(
      object_class, PROP_MARKS,
      g_param_spec_boolean("marks", "Marks", "Draw a disc on the start and a square on each goal",
                           FALSE, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_SOLVE_DURATION,
      g_param_spec_int64("solve-duration", "Solve duration",
                         "Nanoseconds of frames in which the path grows (0: none)", G_MININT64,
                         G_MAXINT64, 0, GST_GPF_PARAM_FLAGS));
  g_object_class_install_property(
      object_class, PROP_HOLD_DURATION,
      g_param_spec_int64("hold-duration", "Hold duration",
                         "Nanoseconds of further frames with the whole path", G_MININT64,
                         G_MAXINT64, 0, GST_GPF_PARAM_FLAGS));

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "Maze renderer", "Filter/Converter/Maze",
                                        "Draws a maze as PNG, SVG, video or text, on the GPU",
                                        "The gst-gpufilters authors");

  GstGpfMazeFilterClass *filter_class = &klass->parent_class;
  filter_class->start = start;
  filter_class->negotiate = negotiate;
  filter_class->estimate_cost = estimate_cost;
  filter_class->new_codec = new_codec;
}

static void gst_maze_render_init(GstMazeRender *self) {
  self->properties =
      (Settings){.colors = {DEFAULT_PASSAGE_COLOR, DEFAULT_WALL_COLOR, DEFAULT_PATH_COLOR,
                            DEFAULT_START_COLOR, DEFAULT_GOAL_COLOR}};
}
