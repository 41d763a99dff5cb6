/**
 * SECTION:element-mazeparse
 *
 * Reads a maze file in a text format or as `.maz`, detected from the content. Each stream, as from
 * `concat`, and each buffer from `multifilesrc` is one file. It also reads raw video, and finds the
 * walls, the outline and the endpoints of the maze in each frame.
 *
 * |[
 * gst-launch-1.0 filesrc location=contest.maz ! mazeparse ! mazesolve ! mazerender \
 *     ! filesink location=solved.png
 * gst-launch-1.0 filesrc location=maze.png ! pngdec ! mazeparse ! mazesolve ! mazerender \
 *     ! filesink location=solved.png
 * gst-launch-1.0 multifilesrc location=%d.maz ! mazeparse ! mazesolve ! mazerender \
 *     ! multifilesink location=solved%d.png
 * ]|
 */
#include "core/caps.h"
#include "core/errors.h"
#include "core/memory.h"
#include "core/preroll.h"
#include "core/upstream.h"
#include "elements.h"
#include "maze/frame.h"
#include "maze/layout.h"

static constexpr gsize MAX_FILE_SIZE = 2 * GPF_GIB;
/* Mazes per second in a sequence for which neither peer gives a frame rate. */
static constexpr int DEFAULT_FRAME_RATE = 30;

enum { PROP_DETECT_CELLS = 1, PROP_POLARITY, PROP_BLOCK_MARGIN };

typedef enum {
  INPUT_BYTES,  /* files without timestamps, each in any number of buffers */
  INPUT_FRAMED, /* one file per buffer, with a timestamp */
  INPUT_VIDEO,
} InputType;

#define GST_TYPE_MAZE_PARSE (gst_maze_parse_get_type())
G_DECLARE_FINAL_TYPE(GstMazeParse, gst_maze_parse, GST, MAZE_PARSE, GstElement)

struct _GstMazeParse {
  GstElement parent;
  GstPad *sinkpad;
  GstPad *srcpad;
  GstGpfPreroll preroll;
  GpfMazeParseOptions options; /* under the object lock */
  GpfContext *context;         /* from the first video frame until the element stops */

  InputType input_type;
  GstVideoInfo video; /* of other input, only the frame rate */
  GstEvent *segment;  /* pending until a maze determines the caps */

  /* The current input stream. */
  guint32 stream_seqnum; /* of its STREAM_START event */
  bool is_empty_file;    /* upstream reports a size of 0 */
  bool has_data;
  bool has_whole_files; /* from `multifilesrc` */
  GByteArray *file;     /* INPUT_BYTES that are not parsed yet */

  /* Since the start or the last flush. */
  guint64 maze_count;
  GstClockTime next_timestamp;
  GstFlowReturn flow; /* any value but GST_FLOW_OK rejects further INPUT_BYTES */
};

G_DEFINE_TYPE(GstMazeParse, gst_maze_parse, GST_TYPE_ELEMENT)
GST_ELEMENT_REGISTER_DEFINE(mazeparse, "mazeparse", GST_RANK_NONE, GST_TYPE_MAZE_PARSE)

static GstStaticPadTemplate sink_template =
    GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS_ANY);
static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_GPF_MAZE_CAPS ", " GST_GPF_FRAMERATES));

static GType gst_gpf_maze_polarity_get_type(void);
G_DEFINE_ENUM_TYPE(GstGpfMazePolarity, gst_gpf_maze_polarity,
                   {GPF_MAZE_POLARITY_AUTO, "Detected from the content", "auto"},
                   {GPF_MAZE_POLARITY_NORMAL, "Dark pixels and the digit 1 are walls", "normal"},
                   {GPF_MAZE_POLARITY_INVERTED, "Light pixels and the digit 0 are walls",
                    "inverted"})

static gboolean parse_file(GstBuffer *buffer, const GpfMazeParseOptions *options, GpfMazeFile *maze,
                           GError **error) {
  g_autoptr(GpfBytes) bytes = gst_gpf_buffer_to_bytes(buffer, error);
  g_autoptr(GpfBytes) host = bytes ? gpf_bytes_to_host(bytes, error) : nullptr;
  if (!host)
    return FALSE;
  g_autoptr(GError) parse_error = nullptr;
  if (gpf_maze_parse(host->data, host->size, options, maze, &parse_error))
    return TRUE;
  bool may_be_image = parse_error->code == GPF_ERROR_WRONG_TYPE && host->size > 0;
  g_set_error(error, parse_error->domain, parse_error->code, "%s%s", parse_error->message,
              may_be_image ? " For an image, put pngdec or jpegdec before mazeparse." : "");
  return FALSE;
}

/* Without a frame rate from upstream, files get the one nearest to the default that downstream
 * accepts. The default for a single file is 0/1, which denotes a still image. */
static void choose_frame_rate(GstMazeParse *self, bool in_sequence, int *numerator,
                              int *denominator) {
  *numerator = self->video.fps_n;
  *denominator = self->video.fps_d;
  if (*numerator > 0 || self->input_type != INPUT_BYTES)
    return;
  *numerator = in_sequence ? DEFAULT_FRAME_RATE : 0;
  *denominator = 1;
  g_autoptr(GstCaps) allowed = gst_pad_get_allowed_caps(self->srcpad);
  if (!allowed || gst_caps_get_size(allowed) == 0)
    return;
  g_autoptr(GstStructure) fields = gst_structure_copy(gst_caps_get_structure(allowed, 0));
  gst_structure_fixate_field_nearest_fraction(fields, "framerate", *numerator, *denominator);
  gst_structure_get_fraction(fields, "framerate", numerator, denominator);
}

static void push_caps_and_segment(GstMazeParse *self, const GpfMazeFile *maze, int rate_numerator,
                                  int rate_denominator) {
  g_autoptr(GstCaps) caps = gst_caps_new_empty_simple(GST_GPF_MAZE_TYPE);
  gst_gpf_maze_layout_to_caps(
      &(GpfMazeLayout){maze->size, maze->grid, maze->is_masked, maze->passage_width}, caps);
  gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, rate_numerator, rate_denominator,
                      nullptr);
  g_autoptr(GstCaps) current = gst_pad_get_current_caps(self->srcpad);
  if (!current || !gst_caps_is_equal(caps, current))
    gst_pad_set_caps(self->srcpad, caps);
  if (self->segment)
    gst_pad_push_event(self->srcpad, g_steal_pointer(&self->segment));
}

/* A maze whose input has no timestamp follows the previous maze by one frame. */
static void set_timestamps(GstMazeParse *self, GstBuffer *output, GstBuffer *input,
                           int rate_numerator, int rate_denominator) {
  int frame_count = rate_numerator > 0 ? rate_numerator : DEFAULT_FRAME_RATE;
  GstClockTime period = (rate_numerator > 0 ? rate_denominator : 1) * GST_SECOND;
  GstClockTime duration = gst_util_uint64_scale(self->maze_count + 1, period, frame_count) -
                          gst_util_uint64_scale(self->maze_count, period, frame_count);
  if (GST_BUFFER_PTS_IS_VALID(input)) {
    gst_buffer_copy_into(output, input, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  } else {
    GST_BUFFER_PTS(output) = self->next_timestamp;
    GST_BUFFER_DURATION(output) = rate_numerator > 0 ? duration : GST_CLOCK_TIME_NONE;
  }
  self->next_timestamp = GST_BUFFER_PTS(output) + duration;
}

/* Posts `error`, with the index of the current input if there are several. */
static GstFlowReturn post_input_error(GstMazeParse *self, GError *error, bool in_sequence) {
  if (in_sequence || self->maze_count > 0)
    g_prefix_error(&error, "Input %s %" G_GUINT64_FORMAT ", counted from 0: ",
                   self->input_type == INPUT_VIDEO ? "frame" : "file", self->maze_count);
  gst_gpf_post_error(GST_ELEMENT(self), error);
  return self->flow = GST_FLOW_ERROR;
}

static GstFlowReturn push_maze(GstMazeParse *self, GstBuffer *input, bool in_sequence) {
  g_auto(GpfMazeFile) maze = {};
  g_autoptr(GError) error = nullptr;
  GST_OBJECT_LOCK(self);
  GpfMazeParseOptions options = self->options;
  GST_OBJECT_UNLOCK(self);
  if (self->input_type == INPUT_VIDEO && !self->context)
    self->context = gpf_context_new(0);
  if (self->input_type == INPUT_VIDEO
          ? !gst_gpf_maze_parse_frame(self->context, &self->video, input, &options, &maze, &error)
          : !parse_file(input, &options, &maze, &error))
    return post_input_error(self, error, in_sequence);
  int rate_numerator = 0;
  int rate_denominator = 1;
  choose_frame_rate(self, in_sequence || self->maze_count > 0, &rate_numerator, &rate_denominator);
  push_caps_and_segment(self, &maze, rate_numerator, rate_denominator);
  GstBuffer *output = gst_gpf_buffer_new(maze.cells);
  if (maze.endpoint_findings)
    gst_gpf_buffer_add_endpoint_findings(output, maze.endpoint_findings);
  set_timestamps(self, output, input, rate_numerator, rate_denominator);
  self->maze_count++;
  gst_gpf_preroll_record_output(&self->preroll);
  return gst_pad_push(self->srcpad, output);
}

static GstFlowReturn append_to_file(GstMazeParse *self, GstBuffer *buffer) {
  gsize offset = self->file->len;
  gsize size = gst_buffer_get_size(buffer);
  guint64 file_size = offset == 0 ? gst_gpf_get_upstream_size(self->sinkpad) : 0;
  if (size > MAX_FILE_SIZE - offset || file_size > MAX_FILE_SIZE) {
    g_autoptr(GError) error = g_error_new_literal(
        GPF_ERROR, GPF_ERROR_LIMIT, "The input exceeds the limit of 2 GiB for a maze file.");
    return post_input_error(self, error, false);
  }
  g_byte_array_set_size(self->file, offset + size);
  if (size == 0 || gst_buffer_extract(buffer, 0, self->file->data + offset, size) == size)
    return GST_FLOW_OK;
  GST_ELEMENT_ERROR(self, RESOURCE, READ, ("An input buffer cannot be mapped for reading."),
                    (nullptr));
  return self->flow = GST_FLOW_ERROR;
}

static GstFlowReturn chain_buffer(GstPad *pad, GstObject *parent, GstBuffer *owned_buffer) {
  GstMazeParse *self = GST_MAZE_PARSE(parent);
  g_autoptr(GstBuffer) buffer = owned_buffer;
  gst_gpf_preroll_record_input(&self->preroll);
  if (self->input_type != INPUT_BYTES)
    return push_maze(self, buffer, false);
  if (self->flow != GST_FLOW_OK)
    return self->flow;
  self->has_data = true;
  self->has_whole_files = self->file->len == 0 && gst_gpf_buffer_is_whole_file(pad, buffer);
  return self->has_whole_files ? push_maze(self, buffer, true) : append_to_file(self, buffer);
}

/* Returns the bytes of the current file, and begins a new one. */
static GstBuffer *take_file(GstMazeParse *self) {
  g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(self->file);
  self->file = g_byte_array_new();
  self->has_data = false;
  self->has_whole_files = false;
  return g_bytes_get_size(bytes) > 0 ? gst_buffer_new_wrapped_bytes(bytes) : gst_buffer_new();
}

/* Parses the file that ends with the current stream, at EOS or at the next STREAM_START. */
static void finish_stream(GstMazeParse *self, bool at_eos) {
  bool is_parsed = self->has_whole_files && self->file->len == 0;
  /* Some elements, such as `gdpdepay`, send several STREAM_START events before their data. */
  bool is_file = at_eos || self->has_data || self->is_empty_file || self->maze_count > 0;
  g_autoptr(GstBuffer) file = take_file(self);
  if (self->input_type != INPUT_BYTES || self->flow != GST_FLOW_OK || is_parsed || !is_file)
    return;
  GstFlowReturn flow = push_maze(self, file, !at_eos);
  /* A pad that is not linked may be linked before the next file ends. */
  if (!at_eos && (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_FLUSHING))
    return;
  gst_gpf_report_last_flow(GST_ELEMENT(self), flow);
  if (!at_eos)
    self->flow = flow;
}

static void start_stream(GstMazeParse *self, GstEvent *event) {
  /* Relinking upstream repeats the current stream's event. */
  if (gst_event_get_seqnum(event) == self->stream_seqnum)
    return;
  if (self->stream_seqnum != GST_SEQNUM_INVALID)
    finish_stream(self, false);
  self->stream_seqnum = gst_event_get_seqnum(event);
  gint64 size = -1;
  self->is_empty_file =
      gst_pad_peer_query_duration(self->sinkpad, GST_FORMAT_BYTES, &size) && size == 0;
}

static void flush_input(GstMazeParse *self) {
  gst_gpf_preroll_reset(&self->preroll);
  gst_buffer_unref(take_file(self));
  self->maze_count = 0;
  self->next_timestamp = 0;
  self->flow = GST_FLOW_OK;
}

static gboolean set_caps(GstMazeParse *self, GstEvent *event) {
  GstCaps *caps = nullptr;
  gst_event_parse_caps(event, &caps);
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  if (gst_structure_has_name(fields, "video/x-raw")) {
    self->input_type = INPUT_VIDEO;
    return gst_video_info_from_caps(&self->video, caps) && self->video.finfo->unpack_func;
  }
  gboolean framed = FALSE;
  gst_structure_get_boolean(fields, "framed", &framed);
  self->input_type = framed ? INPUT_FRAMED : INPUT_BYTES;
  gst_video_info_init(&self->video);
  gst_structure_get_fraction(fields, "framerate", &self->video.fps_n, &self->video.fps_d);
  return TRUE;
}

/* Frames keep their segment. The mazes of all files are in one segment that starts at time 0. */
static void set_segment(GstMazeParse *self, GstEvent *event) {
  GstSegment segment;
  gst_event_copy_segment(event, &segment);
  if (self->input_type == INPUT_BYTES || segment.format != GST_FORMAT_TIME)
    gst_segment_init(&segment, GST_FORMAT_TIME);
  else
    self->next_timestamp = MAX(self->next_timestamp, segment.start);
  gst_clear_event(&self->segment);
  self->segment = gst_event_new_segment(&segment);
  gst_event_set_seqnum(self->segment, gst_event_get_seqnum(event));
}

static gboolean handle_sink_event(GstPad *pad, GstObject *parent, GstEvent *owned_event) {
  GstMazeParse *self = GST_MAZE_PARSE(parent);
  g_autoptr(GstEvent) event = owned_event;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_STREAM_START:
    start_stream(self, event);
    break;
  case GST_EVENT_CAPS:
    return set_caps(self, event);
  case GST_EVENT_SEGMENT:
    set_segment(self, event);
    return TRUE;
  case GST_EVENT_GAP:
    if (self->segment)
      return TRUE;
    break;
  case GST_EVENT_FLUSH_STOP:
    flush_input(self);
    break;
  case GST_EVENT_EOS:
    finish_stream(self, true);
    self->stream_seqnum = GST_SEQNUM_INVALID;
    break;
  default:
    break;
  }
  return gst_pad_event_default(pad, parent, g_steal_pointer(&event));
}

static gboolean handle_sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  if (GST_QUERY_TYPE(query) == GST_QUERY_CAPS || GST_QUERY_TYPE(query) == GST_QUERY_ACCEPT_CAPS)
    return gst_gpf_query_readable_caps(pad, query, GST_CAPS_ANY);
  return gst_pad_query_default(pad, parent, query);
}

/* A seek into the middle of a file would leave no maze to read. */
static gboolean handle_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_SEEK || GST_MAZE_PARSE(parent)->input_type != INPUT_BYTES)
    return gst_pad_event_default(pad, parent, event);
  gst_event_unref(event);
  return FALSE;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstMazeParse *self = GST_MAZE_PARSE(element);
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_maze_parse_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
    self->input_type = INPUT_BYTES;
    self->stream_seqnum = GST_SEQNUM_INVALID;
    gst_video_info_init(&self->video);
    gst_clear_event(&self->segment);
    g_clear_pointer(&self->context, gpf_context_unref);
    flush_input(self);
  }
  return result;
}

static void finalize(GObject *object) {
  gst_gpf_preroll_clear(&GST_MAZE_PARSE(object)->preroll);
  g_byte_array_unref(GST_MAZE_PARSE(object)->file);
  G_OBJECT_CLASS(gst_maze_parse_parent_class)->finalize(object);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GpfMazeParseOptions *options = &GST_MAZE_PARSE(object)->options;
  GST_OBJECT_LOCK(object);
  if (id == PROP_DETECT_CELLS)
    options->detect_cells = g_value_get_boolean(value);
  else if (id == PROP_POLARITY)
    options->polarity = g_value_get_enum(value);
  else
    options->keeps_margin = !g_value_get_boolean(value);
  GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  const GpfMazeParseOptions *options = &GST_MAZE_PARSE(object)->options;
  GST_OBJECT_LOCK(object);
  if (id == PROP_POLARITY)
    g_value_set_enum(value, options->polarity);
  else
    g_value_set_boolean(value,
                        id == PROP_DETECT_CELLS ? options->detect_cells : !options->keeps_margin);
  GST_OBJECT_UNLOCK(object);
}

static void gst_maze_parse_class_init(GstMazeParseClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  GParamSpec *specs[] = {
      g_param_spec_boolean(
          "detect-cells", "Detect cells",
          "Recover the cells of a rectangular maze from an image (false: a cell per pixel)", FALSE,
          GST_GPF_PARAM_FLAGS),
      g_param_spec_enum("polarity", "Polarity", "Which pixels or digits are walls",
                        gst_gpf_maze_polarity_get_type(), GPF_MAZE_POLARITY_AUTO,
                        GST_GPF_PARAM_FLAGS),
      g_param_spec_boolean(
          "block-margin", "Block margin",
          "Block what lies outside the outline of a maze in an image (false: it is a map)", TRUE,
          GST_GPF_PARAM_FLAGS),
  };
  for (guint i = 0; i < G_N_ELEMENTS(specs); i++)
    g_object_class_install_property(object_class, PROP_DETECT_CELLS + i, specs[i]);

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->change_state = change_state;
  gst_gpf_errors_install(element_class);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "Maze parser", "Codec/Parser/Maze",
                                        "Reads maze files, and images of mazes",
                                        "The gst-gpufilters authors");
}

static void gst_maze_parse_init(GstMazeParse *self) {
  gst_video_info_init(&self->video);
  self->file = g_byte_array_new();

  self->sinkpad = gst_pad_new_from_static_template(&sink_template, "sink");
  gst_pad_set_chain_function(self->sinkpad, chain_buffer);
  gst_pad_set_event_function(self->sinkpad, handle_sink_event);
  gst_pad_set_query_function(self->sinkpad, handle_sink_query);
  gst_element_add_pad(GST_ELEMENT(self), self->sinkpad);

  self->srcpad = gst_pad_new_from_static_template(&src_template, "src");
  gst_pad_set_event_function(self->srcpad, handle_src_event);
  gst_pad_use_fixed_caps(self->srcpad);
  gst_element_add_pad(GST_ELEMENT(self), self->srcpad);
  gst_gpf_preroll_init(&self->preroll, self->sinkpad, self->srcpad);
}
