#include "maze/mazefilter.h"

#include "core/memory.h"

#define GET_CLASS(filter) ((GstGpfMazeFilterClass *)G_OBJECT_GET_CLASS(filter))

static GstStaticPadTemplate sink_template = GST_STATIC_PAD_TEMPLATE(
    "sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS(GST_GPF_MAZE_CAPS));

G_DEFINE_ABSTRACT_TYPE_WITH_CODE(GstGpfMazeFilter, gst_gpf_maze_filter, GST_TYPE_ELEMENT,
                                 G_IMPLEMENT_INTERFACE(GST_TYPE_GPF_ACCELERATED, nullptr))

static gboolean negotiate(GstGpfMazeFilter *self, GstCaps *input) {
  g_autoptr(GError) error = nullptr;
  gst_gpf_backend_close_session(&self->worker.backend_state);
  g_autoptr(GstCaps) output = gst_gpf_maze_layout_from_caps(&self->layout, input, &error)
                                  ? GET_CLASS(self)->negotiate(self, input, &error)
                                  : nullptr;
  if (!output || !gst_pad_set_caps(self->srcpad, output)) {
    self->layout.size = (GpfMazeSize){0, 0};
    self->worker.has_rejected_caps = error != nullptr;
    if (error)
      gst_gpf_post_error(GST_ELEMENT(self), error);
    else
      gst_pad_mark_reconfigure(self->srcpad);
    return FALSE;
  }
  g_autoptr(GstQuery) query = gst_query_new_allocation(output, FALSE);
  gst_pad_peer_query(self->srcpad, query);
  gst_gpf_maze_worker_parse_allocation(&self->worker, GET_CLASS(self)->estimate_cost(self), query);
  return TRUE;
}

/* Pushes the output of one batch, up to the first maze that the subclass rejects with `error`. */
static GstFlowReturn push_batch(GstGpfMazeFilter *self, GstBuffer *const *inputs,
                                const GpfMazeRequest *requests, GstBufferList *outputs,
                                GError **error) {
  g_autoptr(GstBufferList) buffers = outputs;
  const GstGpfMazeFilterClass *klass = GET_CLASS(self);
  guint maze_count = gst_buffer_list_length(buffers);
  guint valid_count = 0;
  for (; valid_count < maze_count; valid_count++, self->outputs_done++) {
    GstBuffer *output = gst_buffer_list_get(buffers, valid_count);
    /* There is an input for each output. NOLINTNEXTLINE(clang-analyzer-security.ArrayBound) */
    gst_buffer_copy_into(output, inputs[valid_count], GST_BUFFER_COPY_METADATA, 0, -1);
    gst_gpf_maze_animation_stamp_frame(&self->animation, output);
    if (klass->finish_maze && !klass->finish_maze(self, &requests[valid_count], output, error))
      break;
  }
  if (valid_count == 0)
    return GST_FLOW_OK;
  if (valid_count < maze_count)
    gst_buffer_list_remove(buffers, valid_count, maze_count - valid_count);
  if (self->in_list && self->worker.accepts_lists)
    return gst_pad_push_list(self->srcpad, g_steal_pointer(&buffers));
  GstFlowReturn flow = GST_FLOW_OK;
  while (flow == GST_FLOW_OK && gst_buffer_list_length(buffers) > 0)
    flow = gst_pad_push(self->srcpad, gst_gpf_take_first_buffer(buffers));
  return flow;
}

/* Adds the cells of each buffer to `cells`, up to the first that is not a whole maze. */
static void collect_cells(GstGpfMazeFilter *self, GstBuffer *const *buffers, guint count,
                          GPtrArray *cells, GError **error) {
  gsize area = (gsize)self->layout.size.width * self->layout.size.height;
  for (guint i = 0; i < count; i++) {
    if (gst_buffer_get_size(buffers[i]) != area) {
      g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                  "Buffer %" G_GUINT64_FORMAT " has %zu bytes, but a maze of %ux%u cells has %zu. "
                  "Each buffer must be one whole maze.",
                  self->outputs_done / gst_gpf_maze_animation_count_frames(&self->animation) + i,
                  gst_buffer_get_size(buffers[i]), self->layout.size.width,
                  self->layout.size.height, area);
      return;
    }
    GpfBytes *bytes = gst_gpf_buffer_to_bytes(buffers[i], error);
    if (!bytes)
      return;
    g_ptr_array_add(cells, bytes);
  }
}

/* On failure, sets `error`, which takes precedence over the flow return. */
static GstFlowReturn process_batches(GstGpfMazeFilter *self, GstBuffer *const *buffers,
                                     GpfBytes *const *cells, guint maze_count, GError **error) {
  GstGpfMazeWorker *worker = &self->worker;
  if (!worker->backend_state.session)
    gst_gpf_maze_worker_open_session(worker, GET_CLASS(self)->new_codec(self));
  guint64 cpu_cost = gst_gpf_maze_worker_estimate_cost(worker, self->in_list);
  guint64 frames_per_maze = gst_gpf_maze_animation_count_frames(&self->animation);
  guint64 frame_count = frames_per_maze * maze_count;

  GstFlowReturn flow = GST_FLOW_OK;
  for (guint64 first = 0, batch_size = 0; flow == GST_FLOW_OK && !*error && first < frame_count;
       first += batch_size) {
    batch_size = gpf_codec_session_get_batch_limits(worker->backend_state.session).max_segments;
    batch_size = MIN(batch_size, frame_count - first);
    g_autofree GstBuffer **batch_buffers = g_new(GstBuffer *, batch_size);
    g_autofree GpfBytes **batch_cells = g_new(GpfBytes *, batch_size);
    g_autofree GpfMazeRequest *requests = g_new(GpfMazeRequest, batch_size);
    for (guint64 i = 0, frame = first; i < batch_size; i++, frame++) {
      batch_buffers[i] = buffers[frame / frames_per_maze];
      batch_cells[i] = cells[frame / frames_per_maze];
      requests[i] = (GpfMazeRequest){.cpu_cost = cpu_cost,
                                     .hidden_fraction = gst_gpf_maze_animation_get_hidden_fraction(
                                         &self->animation, frame % frames_per_maze)};
    }
    g_autoptr(GError) batch_error = nullptr;
    GstBufferList *outputs =
        gst_gpf_maze_worker_process(worker, batch_cells, requests, batch_size, &batch_error);
    flow = push_batch(self, batch_buffers, requests, outputs, error);
    if (batch_error && !*error)
      g_propagate_error(error, g_steal_pointer(&batch_error));
  }
  return flow;
}

static GstFlowReturn process_buffers(GstGpfMazeFilter *self, GstBuffer *const *buffers,
                                     guint count) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(self->sinkpad);
  if (caps && gst_pad_check_reconfigure(self->srcpad))
    negotiate(self, caps);
  if (self->layout.size.width == 0)
    return GST_PAD_IS_FLUSHING(self->srcpad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;

  g_autoptr(GPtrArray) cells = g_ptr_array_new_full(count, (GDestroyNotify)gpf_bytes_unref);
  g_autoptr(GError) bad_input = nullptr;
  g_autoptr(GError) error = nullptr;
  collect_cells(self, buffers, count, cells, &bad_input);
  GstFlowReturn flow = GST_FLOW_OK;
  if (cells->len > 0)
    flow = process_batches(self, buffers, (GpfBytes **)cells->pdata, cells->len, &error);
  if (!error && !bad_input)
    return flow;
  return gst_gpf_maze_worker_report_error(&self->worker, error ? error : bad_input);
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  GST_GPF_MAZE_FILTER(parent)->in_list = FALSE;
  GstFlowReturn flow = process_buffers(GST_GPF_MAZE_FILTER(parent), &buffer, 1);
  gst_buffer_unref(buffer);
  return flow;
}

static GstFlowReturn chain_list(GstPad *pad, GstObject *parent, GstBufferList *list) {
  guint count = gst_buffer_list_length(list);
  g_autofree GstBuffer **buffers = g_new0(GstBuffer *, count);
  for (guint i = 0; i < count; i++)
    buffers[i] = gst_buffer_list_get(list, i);
  GST_GPF_MAZE_FILTER(parent)->in_list = TRUE;
  GstFlowReturn flow = process_buffers(GST_GPF_MAZE_FILTER(parent), buffers, count);
  gst_buffer_list_unref(list);
  return flow;
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstGpfMazeFilter *self = GST_GPF_MAZE_FILTER(parent);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_START)
    gst_gpf_backend_cancel(&self->worker.backend_state);
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    gst_gpf_backend_resume(&self->worker.backend_state);
  if (GST_EVENT_TYPE(event) != GST_EVENT_CAPS) {
    event = gst_gpf_maze_animation_convert_event(&self->animation, event);
    return !event || gst_pad_event_default(pad, parent, event);
  }
  GstCaps *caps = nullptr;
  gst_event_parse_caps(event, &caps);
  gst_pad_check_reconfigure(self->srcpad);
  gboolean negotiated = negotiate(self, caps);
  gst_event_unref(event);
  /* An event that fails is sent again, and would repeat the error. */
  return negotiated || self->worker.has_rejected_caps;
}

/* Any maze, at the frame rates that downstream takes. An animation has its own rate. */
static GstCaps *get_allowed_input(GstGpfMazeFilter *self) {
  g_autoptr(GstCaps) template_caps = gst_pad_get_pad_template_caps(self->srcpad);
  g_autoptr(GstCaps) outputs = gst_pad_peer_query_caps(self->srcpad, template_caps);
  GstCaps *inputs = gst_caps_new_empty();
  for (guint i = 0; i < gst_caps_get_size(outputs); i++) {
    GstCaps *input = gst_caps_make_writable(gst_pad_get_pad_template_caps(self->sinkpad));
    const GValue *rate = gst_structure_get_value(gst_caps_get_structure(outputs, i), "framerate");
    if (rate && !gst_gpf_maze_animation_is_enabled(&self->animation))
      gst_caps_set_value(input, "framerate", rate);
    inputs = gst_caps_merge(inputs, input);
  }
  return inputs;
}

static void answer_caps_query(GstGpfMazeFilter *self, GstQuery *query) {
  GstCaps *filter = nullptr;
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) allowed = get_allowed_input(self);
  g_autoptr(GstCaps) result =
      filter ? gst_caps_intersect_full(filter, allowed, GST_CAPS_INTERSECT_FIRST)
             : gst_caps_ref(allowed);
  gst_query_set_caps_result(query, result);
}

static gboolean sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  GstGpfMazeFilter *self = GST_GPF_MAZE_FILTER(parent);
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_CAPS:
    answer_caps_query(self, query);
    return TRUE;
  case GST_QUERY_ALLOCATION:
    gst_gpf_maze_worker_propose_allocation(&self->worker, query);
    return TRUE;
  default:
    return gst_pad_query_default(pad, parent, query);
  }
}

/* Upstream's times are not those of an animation. */
static gboolean handle_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  if (!gst_gpf_maze_animation_is_enabled(&GST_GPF_MAZE_FILTER(parent)->animation) ||
      (GST_EVENT_TYPE(event) != GST_EVENT_SEEK && GST_EVENT_TYPE(event) != GST_EVENT_QOS))
    return gst_pad_event_default(pad, parent, event);
  gst_event_unref(event);
  return FALSE;
}

static gboolean handle_src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  bool is_about_time = GST_QUERY_TYPE(query) == GST_QUERY_DURATION ||
                       GST_QUERY_TYPE(query) == GST_QUERY_POSITION ||
                       GST_QUERY_TYPE(query) == GST_QUERY_SEEKING;
  return !(is_about_time &&
           gst_gpf_maze_animation_is_enabled(&GST_GPF_MAZE_FILTER(parent)->animation)) &&
         gst_pad_query_default(pad, parent, query);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstGpfMazeFilter *self = GST_GPF_MAZE_FILTER(element);
  if (transition == GST_STATE_CHANGE_READY_TO_PAUSED) {
    self->layout.size = (GpfMazeSize){0, 0};
    self->outputs_done = 0;
    if (!GET_CLASS(self)->start(self) || !gst_gpf_backend_start(&self->worker.backend_state))
      return GST_STATE_CHANGE_FAILURE;
  }
  /* Deactivating the sink pad waits for the running batch. */
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    gst_gpf_backend_cancel(&self->worker.backend_state);
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_gpf_maze_filter_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
    gst_gpf_backend_stop(&self->worker.backend_state);
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  gst_gpf_backend_set_property(&GST_GPF_MAZE_FILTER(object)->worker.backend_state, id, value, spec);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  gst_gpf_backend_get_property(&GST_GPF_MAZE_FILTER(object)->worker.backend_state, id, value, spec);
}

/* Only now is the subclass, with its template, known. */
static void constructed(GObject *object) {
  GstGpfMazeFilter *self = GST_GPF_MAZE_FILTER(object);
  G_OBJECT_CLASS(gst_gpf_maze_filter_parent_class)->constructed(object);
  self->srcpad =
      gst_pad_new_from_template(gst_element_get_pad_template(GST_ELEMENT(self), "src"), "src");
  gst_pad_set_event_function(self->srcpad, handle_src_event);
  gst_pad_set_query_function(self->srcpad, handle_src_query);
  gst_element_add_pad(GST_ELEMENT(self), self->srcpad);
}

static void gst_gpf_maze_filter_class_init(GstGpfMazeFilterClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->constructed = constructed;
  gst_gpf_backend_class_init(GST_ELEMENT_CLASS(klass));

  GST_ELEMENT_CLASS(klass)->change_state = change_state;
  gst_element_class_add_static_pad_template(GST_ELEMENT_CLASS(klass), &sink_template);
  gst_type_mark_as_plugin_api(GST_TYPE_GPF_MAZE_FILTER, 0);
}

static void gst_gpf_maze_filter_init(GstGpfMazeFilter *self) {
  gst_gpf_backend_init(&self->worker.backend_state, GST_ELEMENT(self));
  self->sinkpad = gst_pad_new_from_static_template(&sink_template, "sink");
  gst_pad_set_chain_function(self->sinkpad, chain);
  gst_pad_set_chain_list_function(self->sinkpad, chain_list);
  gst_pad_set_event_function(self->sinkpad, sink_event);
  gst_pad_set_query_function(self->sinkpad, sink_query);
  GST_PAD_SET_ACCEPT_TEMPLATE(self->sinkpad);
  GST_PAD_SET_ACCEPT_INTERSECT(self->sinkpad);
  gst_element_add_pad(GST_ELEMENT(self), self->sinkpad);
}
