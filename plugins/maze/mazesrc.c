/**
 * SECTION:element-mazesrc
 *
 * Makes mazes, each with its start at an entrance in the top row and its goal at an exit in the
 * bottom row. Maze n of a stream comes from `seed` + n, and is the same on the GPU and the CPU.
 * With `random-seed`, it posts an element message named `maze-seed`, whose `seed` repeats the
 * stream.
 *
 * |[
 * gst-launch-1.0 mazesrc width=40 height=25 seed=7 ! mazerender ! filesink location=maze.png
 * ]|
 */
#include <gst/base/gstpushsrc.h>

#include "elements.h"
#include "gpf/maze_file.h"
#include "maze/worker.h"

enum {
  PROP_WIDTH = GST_GPF_PROP_FIRST_SUBCLASS,
  PROP_HEIGHT,
  PROP_SEED,
  PROP_ALGORITHM,
  PROP_BRAID,
  PROP_NUM_BUFFERS,
  PROP_RANDOM_SEED,
  PROP_MASK,
};

#define DEFAULT_DIMENSION 32
#define DEFAULT_ALGORITHM GPF_MAZE_KRUSKAL
#define DEFAULT_NUM_BUFFERS 1
#define DEFAULT_FRAMERATE 30

/* A CPU's nanoseconds for a cell. Only Kruskal's last step, across the tiles, is on one thread. */
#define KRUSKAL_COST 60
#define KRUSKAL_SERIAL_COST 6
#define SIDEWINDER_COST 25
#define BRAID_COST 20

typedef struct {
  int width;
  int height;
  guint64 seed;
  GpfMazeAlgorithm algorithm;
  double braid;
  int num_buffers;
  gboolean has_random_seed;
  char *mask_filename;
} Properties;

/* Maze `index` is at `time`, and those after it follow at the rate. */
typedef struct {
  guint64 index;
  GstClockTime time;
  int rate_n;
  int rate_d;
} Timeline;

#define GST_TYPE_MAZE_SRC (gst_maze_src_get_type())
G_DECLARE_FINAL_TYPE(GstMazeSrc, gst_maze_src, GST, MAZE_SRC, GstPushSrc)

struct _GstMazeSrc {
  GstPushSrc parent;
  GstGpfMazeWorker worker;
  Properties properties; /* under the object lock */
  Timeline timeline;     /* written under it */

  GpfMazeGeneratorParameters parameters;
  GpfBytes *mask; /* written under the object lock */
  bool has_unreported_seed;
  guint64 total; /* G_MAXUINT64 for no end */
  guint64 next;
  GstBufferList *pending_mazes; /* the mazes from `next` on, or NULL */
  guint list_length;
  gint64 list_pushed_at;
  gboolean is_eos_requested; /* atomic */
};

G_DEFINE_TYPE_WITH_CODE(GstMazeSrc, gst_maze_src, GST_TYPE_PUSH_SRC,
                        G_IMPLEMENT_INTERFACE(GST_TYPE_GPF_ACCELERATED, nullptr))
GST_ELEMENT_REGISTER_DEFINE(mazesrc, "mazesrc", GST_RANK_NONE, GST_TYPE_MAZE_SRC)

static GstStaticPadTemplate src_template = GST_STATIC_PAD_TEMPLATE(
    "src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_GPF_MAZE_CAPS ", " GST_GPF_FRAMERATES));

static GType gst_gpf_maze_algorithm_get_type(void);
G_DEFINE_ENUM_TYPE(GstGpfMazeAlgorithm, gst_gpf_maze_algorithm,
                   {GPF_MAZE_KRUSKAL, "Kruskal: many short dead ends", "kruskal"},
                   {GPF_MAZE_SIDEWINDER,
                    "Sidewinder: every cell has a way up that never turns down", "sidewinder"},
                   {GPF_MAZE_BACKTRACKER, "Backtracker: long winding corridors (CPU only)",
                    "backtracker"},
                   {GPF_MAZE_WILSON, "Wilson: every maze is equally likely (CPU only)", "wilson"})

static gboolean load_mask(GstMazeSrc *self, GError **error) {
  g_autofree char *filename = nullptr;
  g_object_get(self, "mask", &filename, nullptr);
  g_autoptr(GpfContext) context = filename ? gpf_context_new(1) : nullptr;
  GpfBytes *mask =
      filename ? gpf_maze_load_mask(context, filename, self->parameters.size, error) : nullptr;
  GST_OBJECT_LOCK(self);
  g_clear_pointer(&self->mask, gpf_bytes_unref);
  self->mask = mask;
  GST_OBJECT_UNLOCK(self);
  return !filename || mask;
}

/* gst-launch-1.0 prints the details of an info message without any option. */
static void report_seed(GstMazeSrc *self) {
  guint64 seed = self->parameters.seed;
  self->has_unreported_seed = false;
  g_object_notify(G_OBJECT(self), "seed");
  gst_element_post_message(
      GST_ELEMENT(self),
      gst_message_new_element(
          GST_OBJECT(self), gst_structure_new("maze-seed", "seed", G_TYPE_UINT64, seed, nullptr)));
  g_autofree char *text =
      g_strdup_printf("To make these mazes again, set seed=%" G_GUINT64_FORMAT ".", seed);
  gst_element_post_message(
      GST_ELEMENT(self),
      gst_message_new_info(GST_OBJECT(self), &(GError){GST_CORE_ERROR, GST_CORE_ERROR_FAILED, text},
                           text));
}

static gboolean start(GstBaseSrc *source) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  GST_OBJECT_LOCK(self);
  self->has_unreported_seed = self->properties.has_random_seed;
  if (self->properties.has_random_seed)
    self->properties.seed = g_random_int();
  Properties set = self->properties;
  GpfBackend backend = self->worker.backend_state.backend;
  self->parameters =
      (GpfMazeGeneratorParameters){{set.width, set.height}, set.algorithm, set.seed, set.braid};
  self->total = set.num_buffers < 0 ? G_MAXUINT64 : (guint64)set.num_buffers;
  self->timeline = (Timeline){0, 0, self->total == 1 ? 0 : DEFAULT_FRAMERATE, 1};
  GST_OBJECT_UNLOCK(self);

  g_autoptr(GError) error = nullptr;
  if (!gpf_maze_check_size(set.width, set.height, &error) ||
      !gpf_maze_check_parameters(&self->parameters, backend, &error) || !load_mask(self, &error)) {
    gst_gpf_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  return gst_gpf_check_range(GST_ELEMENT(self), "num-buffers", set.num_buffers, -1, G_MAXINT) &&
         gst_gpf_backend_start(&self->worker.backend_state);
}

static gboolean stop(GstBaseSrc *source) {
  gst_clear_buffer_list(&GST_MAZE_SRC(source)->pending_mazes);
  gst_gpf_backend_stop(&GST_MAZE_SRC(source)->worker.backend_state);
  return TRUE;
}

static gboolean unlock(GstBaseSrc *source) {
  gst_gpf_backend_cancel(&GST_MAZE_SRC(source)->worker.backend_state);
  return TRUE;
}

/* GstBaseSrc holds the stream lock here, so no batch is running. */
static gboolean unlock_stop(GstBaseSrc *source) {
  g_atomic_int_set(&GST_MAZE_SRC(source)->is_eos_requested, FALSE);
  gst_gpf_backend_resume(&GST_MAZE_SRC(source)->worker.backend_state);
  return TRUE;
}

/* GstBaseSrc handles EOS by waiting for the streaming thread while it holds the state lock. In
 * PAUSED that deadlocks if a maze is being solved or drawn: the sink then blocks the thread until
 * PLAYING. So create() ends the stream instead, except in a segment seek, where it cannot. */
static gboolean send_event(GstElement *element, GstEvent *event) {
  GstMazeSrc *self = GST_MAZE_SRC(element);
  GST_OBJECT_LOCK(self);
  bool is_deferred = GST_EVENT_TYPE(event) == GST_EVENT_EOS &&
                     GST_STATE(self) == GST_STATE_PAUSED &&
                     !(GST_BASE_SRC(self)->segment.flags & GST_SEGMENT_FLAG_SEGMENT);
  GST_OBJECT_UNLOCK(self);
  if (!is_deferred)
    return GST_ELEMENT_CLASS(gst_maze_src_parent_class)->send_event(element, event);
  g_atomic_int_set(&self->is_eos_requested, TRUE);
  gst_gpf_backend_cancel(&self->worker.backend_state);
  gst_event_unref(event);
  return TRUE;
}

/* Still images, at a rate of 0, all have the same time. */
static GstClockTime get_timestamp(const Timeline *timeline, guint64 index) {
  if (timeline->rate_n == 0)
    return timeline->time;
  return timeline->time + gst_util_uint64_scale(index - timeline->index,
                                                timeline->rate_d * GST_SECOND, timeline->rate_n);
}

static GstCaps *get_caps(GstBaseSrc *source, GstCaps *filter) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  g_autoptr(GstCaps) caps = gst_caps_make_writable(gst_pad_get_pad_template_caps(source->srcpad));
  g_autoptr(GpfContext) running = gst_gpf_backend_ref_context(&self->worker.backend_state);
  GST_OBJECT_LOCK(self);
  if (running)
    gst_gpf_maze_layout_to_caps(
        &(GpfMazeLayout){self->parameters.size, .is_masked = self->mask != nullptr}, caps);
  GST_OBJECT_UNLOCK(self);
  return filter ? gst_caps_intersect_full(filter, caps, GST_CAPS_INTERSECT_FIRST)
                : g_steal_pointer(&caps);
}

static GstCaps *fixate(GstBaseSrc *source, GstCaps *caps) {
  const Timeline *timeline = &GST_MAZE_SRC(source)->timeline;
  caps = gst_caps_make_writable(caps);
  gst_structure_fixate_field_nearest_fraction(gst_caps_get_structure(caps, 0), "framerate",
                                              timeline->rate_n, timeline->rate_d);
  return gst_caps_fixate(caps);
}

static gboolean set_caps(GstBaseSrc *source, GstCaps *caps) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  Timeline timeline = {self->next, get_timestamp(&self->timeline, self->next), 0, 1};
  gst_structure_get_fraction(gst_caps_get_structure(caps, 0), "framerate", &timeline.rate_n,
                             &timeline.rate_d);
  GST_OBJECT_LOCK(self);
  self->timeline = timeline;
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

static GstGpfMazeCost estimate_cost(const GpfMazeGeneratorParameters *parameters) {
  double cells = (double)parameters->size.width * parameters->size.height;
  double braid = parameters->braid > 0 ? BRAID_COST : 0;
  if (parameters->algorithm == GPF_MAZE_KRUSKAL)
    return (GstGpfMazeCost){(KRUSKAL_COST + braid) * cells, KRUSKAL_SERIAL_COST * cells};
  return (GstGpfMazeCost){(SIDEWINDER_COST + braid) * cells, 0};
}

/* Our memory comes from the context, so no pool or allocator is used. */
static gboolean decide_allocation(GstBaseSrc *source, GstQuery *handle_query) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  gst_gpf_maze_worker_parse_allocation(&self->worker, estimate_cost(&self->parameters),
                                       handle_query);
  while (gst_query_get_n_allocation_pools(handle_query) > 0)
    gst_query_remove_nth_allocation_pool(handle_query, 0);
  return !self->worker.has_rejected_caps;
}

static gboolean is_seekable(GstBaseSrc *source) {
  return TRUE;
}

static gboolean do_seek(GstBaseSrc *source, GstSegment *segment) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  if (segment->rate < 0)
    return FALSE;
  GST_OBJECT_LOCK(self);
  self->timeline.index = 0;
  self->timeline.time = 0;
  GST_OBJECT_UNLOCK(self);
  /* Times are rounded down, so a maze's own time is up to a nanosecond before it. */
  guint64 after = gst_util_uint64_scale_ceil(segment->position + 1, self->timeline.rate_n,
                                             self->timeline.rate_d * GST_SECOND);
  self->next = MAX(after, 1) - 1;
  gst_clear_buffer_list(&self->pending_mazes);
  self->list_length = 0;
  segment->time = segment->start;
  return TRUE;
}

static gboolean handle_query(GstBaseSrc *source, GstQuery *query) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  GstFormat format = GST_FORMAT_UNDEFINED;
  if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION)
    gst_query_parse_duration(query, &format, nullptr);
  if (format != GST_FORMAT_TIME)
    return GST_BASE_SRC_CLASS(gst_maze_src_parent_class)->query(source, query);
  GST_OBJECT_LOCK(self);
  gboolean known = self->total != G_MAXUINT64 && self->timeline.rate_n > 0;
  gst_query_set_duration(query, format,
                         known ? get_timestamp(&self->timeline, self->total) : GST_CLOCK_TIME_NONE);
  GST_OBJECT_UNLOCK(self);
  return TRUE;
}

/* A finite stream runs entirely on one back end, so each maze counts for the whole stream or not at
 * all. Only an endless stream moves to the GPU. */
static guint64 estimate_request_cost(const GstMazeSrc *self) {
  if (!gpf_maze_algorithm_is_parallel(self->parameters.algorithm) || self->mask)
    return 0;
  guint64 cost = gst_gpf_maze_worker_estimate_cost(&self->worker, self->total > 1);
  if (self->total == G_MAXUINT64)
    return cost;
  return cost * self->total > GPF_MAZE_BREAK_EVEN_COST ? cost * self->total : 0;
}

static guint get_next_list_length(GstMazeSrc *self, guint limit) {
  gint64 took = g_get_monotonic_time() - self->list_pushed_at;
  if (took < GST_GPF_MAX_LIST_MICROSECONDS)
    self->list_length *= 4;
  else if (took > 4 * GST_GPF_MAX_LIST_MICROSECONDS)
    self->list_length /= 4;
  self->list_length = CLAMP(self->list_length, 1, limit);
  return self->list_length;
}

static gboolean is_past_end(GstMazeSrc *self, guint64 index) {
  return index >= self->total ||
         get_timestamp(&self->timeline, index) >= GST_BASE_SRC(self)->segment.stop;
}

static void set_timestamps(GstMazeSrc *self, GstBuffer *buffer, guint64 index) {
  GST_BUFFER_OFFSET(buffer) = index;
  GST_BUFFER_OFFSET_END(buffer) = index + 1;
  GST_BUFFER_PTS(buffer) = get_timestamp(&self->timeline, index);
  if (self->timeline.rate_n > 0)
    GST_BUFFER_DURATION(buffer) =
        get_timestamp(&self->timeline, index + 1) - GST_BUFFER_PTS(buffer);
}

/* Returns at least one maze, or NULL. */
static GstBufferList *generate_list(GstMazeSrc *self, GError **error) {
  GstGpfMazeWorker *worker = &self->worker;
  if (!worker->backend_state.session)
    gst_gpf_maze_worker_open_session(worker, gpf_maze_generator_new(&self->parameters, self->mask));
  guint maze_count = get_next_list_length(
      self, gpf_codec_session_get_batch_limits(worker->backend_state.session).max_segments);
  while (is_past_end(self, self->next + maze_count - 1))
    maze_count--;
  guint64 cpu_cost = estimate_request_cost(self);
  g_autofree GpfMazeRequest *requests = g_new(GpfMazeRequest, maze_count);
  for (guint i = 0; i < maze_count; i++)
    requests[i] = (GpfMazeRequest){.cpu_cost = cpu_cost, .index = self->next + i};
  g_autoptr(GstBufferList) mazes =
      gst_gpf_maze_worker_process(worker, nullptr, requests, maze_count, error);
  self->list_pushed_at = g_get_monotonic_time();
  return *error ? nullptr : g_steal_pointer(&mazes);
}

static GstFlowReturn create(GstPushSrc *source, GstBuffer **buffer) {
  GstMazeSrc *self = GST_MAZE_SRC(source);
  if (is_past_end(self, self->next) || g_atomic_int_get(&self->is_eos_requested))
    return GST_FLOW_EOS;
  g_autoptr(GError) error = nullptr;
  if (self->has_unreported_seed)
    report_seed(self);
  if (!self->pending_mazes)
    self->pending_mazes = generate_list(self, &error);
  if (!self->pending_mazes) {
    GstFlowReturn flow = gst_gpf_maze_worker_report_error(&self->worker, error);
    return flow == GST_FLOW_FLUSHING && g_atomic_int_get(&self->is_eos_requested) ? GST_FLOW_EOS
                                                                                  : flow;
  }
  guint count = gst_buffer_list_length(self->pending_mazes);
  if (self->total > 1 && self->worker.accepts_lists) {
    for (guint i = 0; i < count; i++)
      set_timestamps(self, gst_buffer_list_get(self->pending_mazes, i), self->next++);
    gst_base_src_submit_buffer_list(GST_BASE_SRC(self), g_steal_pointer(&self->pending_mazes));
    return GST_FLOW_OK;
  }
  *buffer = gst_gpf_take_first_buffer(self->pending_mazes);
  set_timestamps(self, *buffer, self->next++);
  if (count == 1)
    gst_clear_buffer_list(&self->pending_mazes);
  return GST_FLOW_OK;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstMazeSrc *self = GST_MAZE_SRC(object);
  if (id < GST_GPF_PROP_FIRST_SUBCLASS) {
    gst_gpf_backend_set_property(&self->worker.backend_state, id, value, spec);
    return;
  }
  GST_OBJECT_LOCK(self);
  switch (id) {
  case PROP_WIDTH:
    self->properties.width = g_value_get_int(value);
    break;
  case PROP_HEIGHT:
    self->properties.height = g_value_get_int(value);
    break;
  case PROP_SEED:
    self->properties.seed = g_value_get_uint64(value);
    break;
  case PROP_ALGORITHM:
    self->properties.algorithm = g_value_get_enum(value);
    break;
  case PROP_BRAID:
    self->properties.braid = g_value_get_double(value);
    break;
  case PROP_RANDOM_SEED:
    self->properties.has_random_seed = g_value_get_boolean(value);
    break;
  case PROP_MASK:
    g_free(self->properties.mask_filename);
    self->properties.mask_filename = g_value_dup_string(value);
    break;
  default:
    self->properties.num_buffers = g_value_get_int(value);
  }
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstMazeSrc *self = GST_MAZE_SRC(object);
  GST_OBJECT_LOCK(self);
  Properties set = self->properties;
  GST_OBJECT_UNLOCK(self);
  switch (id) {
  case PROP_WIDTH:
    g_value_set_int(value, set.width);
    break;
  case PROP_HEIGHT:
    g_value_set_int(value, set.height);
    break;
  case PROP_SEED:
    g_value_set_uint64(value, set.seed);
    break;
  case PROP_ALGORITHM:
    g_value_set_enum(value, set.algorithm);
    break;
  case PROP_BRAID:
    g_value_set_double(value, set.braid);
    break;
  case PROP_NUM_BUFFERS:
    g_value_set_int(value, set.num_buffers);
    break;
  case PROP_RANDOM_SEED:
    g_value_set_boolean(value, set.has_random_seed);
    break;
  case PROP_MASK:
    GST_OBJECT_LOCK(self);
    g_value_set_string(value, self->properties.mask_filename);
    GST_OBJECT_UNLOCK(self);
    break;
  default:
    gst_gpf_backend_get_property(&self->worker.backend_state, id, value, spec);
  }
}

static void install_properties(GObjectClass *klass) {
  GParamSpec *specs[] = {
      g_param_spec_int("width", "Width", "Cells in a row", G_MININT, G_MAXINT, DEFAULT_DIMENSION,
                       GST_GPF_PARAM_FLAGS),
      g_param_spec_int("height", "Height", "Cells in a column", G_MININT, G_MAXINT,
                       DEFAULT_DIMENSION, GST_GPF_PARAM_FLAGS),
      g_param_spec_uint64("seed", "Seed", "Picks the maze; maze n of a stream uses seed + n", 0,
                          G_MAXUINT64, 0, GST_GPF_PARAM_FLAGS),
      g_param_spec_enum("algorithm", "Algorithm", "How passages are carved",
                        gst_gpf_maze_algorithm_get_type(), DEFAULT_ALGORITHM, GST_GPF_PARAM_FLAGS),
      g_param_spec_double("braid", "Braid",
                          "The share of dead ends to remove by adding loops, from 0 to 1",
                          -G_MAXDOUBLE, G_MAXDOUBLE, 0, GST_GPF_PARAM_FLAGS),
      /* Hides that of GstBaseSrc, which would count a whole list as one buffer. */
      g_param_spec_int("num-buffers", "Number of buffers", "Mazes to make (-1: no end)", G_MININT,
                       G_MAXINT, DEFAULT_NUM_BUFFERS, GST_GPF_PARAM_FLAGS),
      g_param_spec_boolean("random-seed", "Random seed", "Draw a seed at each start, and report it",
                           FALSE, GST_GPF_PARAM_FLAGS),
      g_param_spec_string("mask", "Mask",
                          "A PNG file with a dark or opaque shape for the maze to fill", nullptr,
                          GST_GPF_PARAM_FLAGS),
  };
  for (guint i = 0; i < G_N_ELEMENTS(specs); i++)
    g_object_class_install_property(klass, PROP_WIDTH + i, specs[i]);
  gst_gpf_backend_class_init(GST_ELEMENT_CLASS(klass));
}

static void finalize(GObject *object) {
  g_clear_pointer(&GST_MAZE_SRC(object)->mask, gpf_bytes_unref);
  g_free(GST_MAZE_SRC(object)->properties.mask_filename);
  G_OBJECT_CLASS(gst_maze_src_parent_class)->finalize(object);
}

static void gst_maze_src_class_init(GstMazeSrcClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  install_properties(object_class);

  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  element_class->send_event = send_event;
  gst_element_class_add_static_pad_template(element_class, &src_template);
  gst_element_class_set_static_metadata(element_class, "Maze source", "Source/Maze",
                                        "Generates mazes, on the GPU",
                                        "The gst-gpufilters authors");

  GstBaseSrcClass *source_class = GST_BASE_SRC_CLASS(klass);
  source_class->start = start;
  source_class->stop = stop;
  source_class->unlock = unlock;
  source_class->unlock_stop = unlock_stop;
  source_class->get_caps = get_caps;
  source_class->fixate = fixate;
  source_class->set_caps = set_caps;
  source_class->decide_allocation = decide_allocation;
  source_class->is_seekable = is_seekable;
  source_class->do_seek = do_seek;
  source_class->query = handle_query;
  GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_maze_src_init(GstMazeSrc *self) {
  gst_gpf_backend_init(&self->worker.backend_state, GST_ELEMENT(self));
  self->properties = (Properties){.width = DEFAULT_DIMENSION,
                                  .height = DEFAULT_DIMENSION,
                                  .algorithm = DEFAULT_ALGORITHM,
                                  .num_buffers = DEFAULT_NUM_BUFFERS};
  gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
