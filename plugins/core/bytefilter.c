#include "core/bytefilter.h"

#include "core/puller.h"
#include "core/queries.h"

/* Calls go one way: from the puller and the queries to the input, and from there to the output. */
typedef struct {
  GstGpfBackendState backend_state;
  GstGpfPuller puller;
  GstGpfInput input;
  GstGpfOutput output;
} GstGpfByteFilterPrivate;

enum { PROP_FRAMING = GST_GPF_PROP_FIRST_SUBCLASS };

static GType gst_gpf_framing_get_type(void);
G_DEFINE_ENUM_TYPE(GstGpfFraming, gst_gpf_framing,
                   {GST_GPF_FRAMING_AUTO,
                    "Frames where buffer boundaries carry meaning; else a stream", "auto"},
                   {GST_GPF_FRAMING_STREAM, "All buffers are one stream of bytes", "stream"},
                   {GST_GPF_FRAMING_FRAME, "Each buffer gives one complete buffer", "frame"})

G_DEFINE_ABSTRACT_TYPE_WITH_CODE(GstGpfByteFilter, gst_gpf_byte_filter, GST_TYPE_ELEMENT,
                                 G_ADD_PRIVATE(GstGpfByteFilter)
                                     G_IMPLEMENT_INTERFACE(GST_TYPE_GPF_ACCELERATED, nullptr))

static GstGpfByteFilterPrivate *get_private(gpointer element) {
  return gst_gpf_byte_filter_get_instance_private(element);
}

void gst_gpf_byte_filter_set_flush_interval(GstGpfByteFilter *filter, GstClockTime interval) {
  g_return_if_fail(GST_IS_GPF_BYTE_FILTER(filter));
  get_private(filter)->input.flush_interval = interval;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  return gst_gpf_input_chain(&get_private(parent)->input, buffer);
}

static gboolean handle_sink_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  GstGpfByteFilterPrivate *self = get_private(parent);
  gboolean resumes_pulling =
      GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP && GST_PAD_MODE(pad) == GST_PAD_MODE_PULL;
  return gst_gpf_input_handle_event(&self->input, event) &&
         (!resumes_pulling || gst_gpf_puller_start(&self->puller));
}

static gboolean handle_sink_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  return gst_gpf_handle_sink_query(&get_private(parent)->input, query);
}

static gboolean handle_src_event(GstPad *pad, GstObject *parent, GstEvent *event) {
  return gst_gpf_handle_src_event(&get_private(parent)->input, event);
}

static gboolean handle_src_query(GstPad *pad, GstObject *parent, GstQuery *query) {
  return gst_gpf_handle_src_query(&get_private(parent)->input, query);
}

/* With framing=frame, the size of upstream's buffers matters. */
static gboolean activate_sink(GstPad *pad, GstObject *parent) {
  gboolean pull =
      get_private(parent)->input.framing != GST_GPF_FRAMING_FRAME && gst_gpf_can_pull(pad);
  return (pull && gst_pad_activate_mode(pad, GST_PAD_MODE_PULL, TRUE)) ||
         gst_pad_activate_mode(pad, GST_PAD_MODE_PUSH, TRUE);
}

static gboolean activate_sink_mode(GstPad *pad, GstObject *parent, GstPadMode mode,
                                   gboolean active) {
  GstGpfByteFilterPrivate *self = get_private(parent);
  if (!active)
    gst_gpf_input_cancel(&self->input);
  return mode != GST_PAD_MODE_PULL ||
         (active ? gst_gpf_puller_start : gst_gpf_puller_stop)(&self->puller);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition) {
  GstGpfByteFilterPrivate *self = get_private(element);
  const GstGpfByteFilterClass *klass = GST_GPF_BYTE_FILTER_GET_CLASS(element);
  gboolean is_starting = transition == GST_STATE_CHANGE_READY_TO_PAUSED;
  if (is_starting && ((klass->start && !klass->start(GST_GPF_BYTE_FILTER(element))) ||
                      !gst_gpf_backend_start(&self->backend_state)))
    return GST_STATE_CHANGE_FAILURE;
  GstStateChangeReturn result =
      GST_ELEMENT_CLASS(gst_gpf_byte_filter_parent_class)->change_state(element, transition);
  if (transition == GST_STATE_CHANGE_PAUSED_TO_READY ||
      (is_starting && result == GST_STATE_CHANGE_FAILURE)) {
    gst_gpf_input_stop(&self->input);
    gst_gpf_backend_stop(&self->backend_state);
  }
  return result;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstGpfByteFilterPrivate *self = get_private(object);
  if (id == PROP_FRAMING)
    self->input.framing = g_value_get_enum(value);
  else
    gst_gpf_backend_set_property(&self->backend_state, id, value, spec);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstGpfByteFilterPrivate *self = get_private(object);
  if (id == PROP_FRAMING)
    g_value_set_enum(value, self->input.framing);
  else
    gst_gpf_backend_get_property(&self->backend_state, id, value, spec);
}

static GstPad *add_pad(GstElement *element, const char *name) {
  GstPad *pad = gst_pad_new_from_template(gst_element_get_pad_template(element, name), name);
  gst_element_add_pad(element, pad);
  return pad;
}

/* Pads are made here, because during init the class is not yet the subclass with the templates. */
static void constructed(GObject *object) {
  GstGpfByteFilterPrivate *self = get_private(object);
  G_OBJECT_CLASS(gst_gpf_byte_filter_parent_class)->constructed(object);
  GstPad *sinkpad = add_pad(GST_ELEMENT(object), "sink");
  GstPad *srcpad = add_pad(GST_ELEMENT(object), "src");
  gst_pad_set_chain_function(sinkpad, chain);
  gst_pad_set_event_function(sinkpad, handle_sink_event);
  gst_pad_set_query_function(sinkpad, handle_sink_query);
  gst_pad_set_activate_function(sinkpad, activate_sink);
  gst_pad_set_activatemode_function(sinkpad, activate_sink_mode);
  gst_pad_set_event_function(srcpad, handle_src_event);
  gst_pad_set_query_function(srcpad, handle_src_query);
  gst_gpf_output_init(&self->output, &self->backend_state, sinkpad, srcpad);
  gst_gpf_input_init(&self->input, GST_GPF_BYTE_FILTER(object), sinkpad, &self->output);
  gst_gpf_puller_init(&self->puller, &self->input);
}

static void finalize(GObject *object) {
  GstGpfByteFilterPrivate *self = get_private(object);
  gst_gpf_output_clear(&self->output);
  G_OBJECT_CLASS(gst_gpf_byte_filter_parent_class)->finalize(object);
}

static void gst_gpf_byte_filter_class_init(GstGpfByteFilterClass *klass) {
  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->constructed = constructed;
  object_class->finalize = finalize;
  GST_ELEMENT_CLASS(klass)->change_state = change_state;

  gst_gpf_backend_class_init(GST_ELEMENT_CLASS(klass));
  g_object_class_install_property(
      object_class, PROP_FRAMING,
      g_param_spec_enum("framing", "Framing", "Whether buffers are one stream or each a whole",
                        gst_gpf_framing_get_type(), GST_GPF_FRAMING_AUTO, GST_GPF_PARAM_FLAGS));
}

static void gst_gpf_byte_filter_init(GstGpfByteFilter *filter) {
  gst_gpf_backend_init(&get_private(filter)->backend_state, GST_ELEMENT(filter));
}
