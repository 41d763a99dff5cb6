#include "core/errors.h"

#include "core/graph.h"
#include "gpf/error.h"

/* Workarounds for two races between an error and the stop that it causes. GStreamer 1.22 to 1.28
 * have both; tests/pipelines/test_upstream_bugs.py reproduces them with stock elements. */

/* How long an application has to stop the pipeline before it receives the error again, or EOS. */
static constexpr guint REPOST_DELAY_MS = 100;
static constexpr GstClockTime EOS_DELAY = GST_SECOND;

static constexpr char REPOST_SOURCE_KEY[] = "gpf-repost-source";

static gboolean post_message_directly(GstElement *element, GstMessage *message) {
  return GST_ELEMENT_CLASS(g_type_class_peek(GST_TYPE_ELEMENT))->post_message(element, message);
}

static gboolean repost_error(gpointer message) {
  post_message_directly(GST_ELEMENT(GST_MESSAGE_SRC(message)), gst_message_ref(message));
  return G_SOURCE_REMOVE;
}

static void destroy_source(gpointer source) {
  g_source_destroy(source);
  g_source_unref(source);
}

/* gst-launch-1.0 quits its main loop from the thread that posts an error, and hangs if the loop is
 * not running yet. So post the error again from that loop, unless the element stops first. */
static void schedule_repost(GstElement *element, GstMessage *message) {
  GSource *source = g_timeout_source_new(REPOST_DELAY_MS);
  g_source_set_callback(source, repost_error, gst_message_copy(message),
                        (GDestroyNotify)gst_message_unref);
  g_source_attach(source, nullptr);
  g_object_set_data_full(G_OBJECT(element), REPOST_SOURCE_KEY, source, destroy_source);
}

static GstState get_pipeline_target_state(GstElement *element) {
  g_autoptr(GstObject) parent = gst_element_get_parent(element);
  if (parent)
    return get_pipeline_target_state(GST_ELEMENT(parent));
  GST_OBJECT_LOCK(element);
  GstState state = GST_STATE_TARGET(element);
  GST_OBJECT_UNLOCK(element);
  return state;
}

static bool is_filesink(GstElement *element, GstPad *sinkpad, gpointer unused) {
  return g_str_equal(G_OBJECT_TYPE_NAME(element), "GstFileSink");
}

static GstPadProbeReturn block_eos(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  return GST_EVENT_TYPE(info->data) == GST_EVENT_EOS ? GST_PAD_PROBE_OK : GST_PAD_PROBE_PASS;
}

typedef struct {
  GstPad *pad;
  gulong id;
} Probe;

static gboolean remove_probe(GstClock *clock, GstClockTime time, GstClockID id, gpointer data) {
  const Probe *probe = data;
  gst_pad_remove_probe(probe->pad, probe->id);
  return TRUE;
}

static void free_probe(gpointer probe) {
  gst_object_unref(((Probe *)probe)->pad);
  g_free(probe);
}

/* filesink discards its buffer if it handles EOS during a state change, but writes it on a stop
 * without EOS. So block EOS until the pad is flushed or deactivated, or for EOS_DELAY. */
static void delay_eos(GstPad *pad) {
  Probe probe = {gst_object_ref(pad),
                 gst_pad_add_probe(pad,
                                   GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM,
                                   block_eos, nullptr, nullptr)};
  g_autoptr(GstClock) clock = gst_system_clock_obtain();
  GstClockID timer = gst_clock_new_single_shot_id(clock, gst_clock_get_time(clock) + EOS_DELAY);
  if (gst_clock_id_wait_async(timer, remove_probe, g_memdup2(&probe, sizeof probe), free_probe) !=
      GST_CLOCK_OK)
    gst_pad_remove_probe(pad, probe.id);
  gst_clock_id_unref(timer);
}

static gboolean post_message(GstElement *element, GstMessage *message) {
  g_autoptr(GstPad) srcpad = gst_element_get_static_pad(element, "src");
  bool is_streaming = srcpad && gst_pad_is_active(srcpad);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR && is_streaming) {
    /* gst-launch-1.0 requests PLAYING from its main loop, so by then the loop is running. */
    if (get_pipeline_target_state(element) == GST_STATE_PAUSED)
      schedule_repost(element, message);
    if (gst_gpf_visit_sink_pads(srcpad, is_filesink, nullptr))
      delay_eos(srcpad);
  } else if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_STATE_CHANGED && !is_streaming) {
    g_object_set_data(G_OBJECT(element), REPOST_SOURCE_KEY, nullptr);
  }
  return post_message_directly(element, message);
}

void gst_gpf_errors_install(GstElementClass *klass) {
  klass->post_message = post_message;
}

/* Returns the property that sets the library parameter `parameter`, or nullptr. */
static GParamSpec *find_property(GstElement *element, const char *parameter) {
  static const char *const aliases[][2] = {
      {"device_id", "cuda-device-id"}, {"frames", "framing"}, {"thread_count", "threads"}};
  for (gsize i = 0; i < G_N_ELEMENTS(aliases); i++) {
    if (g_str_equal(parameter, aliases[i][0]))
      parameter = aliases[i][1];
  }
  /* GLib matches `_` with `-`. GstObject's own properties, such as "name", set no parameter. */
  GParamSpec *property = g_object_class_find_property(G_OBJECT_GET_CLASS(element), parameter);
  return property && property->owner_type != GST_TYPE_OBJECT ? property : nullptr;
}

/* Returns the value as it is typed in gst-launch-1.0, or nullptr for an unset string. */
static char *format_property_value(GstElement *element, const GParamSpec *property) {
  g_auto(GValue) value = G_VALUE_INIT;
  g_object_get_property(G_OBJECT(element), property->name, &value);
  if (G_VALUE_HOLDS_STRING(&value))
    return g_value_dup_string(&value);
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  if (G_VALUE_HOLDS_DOUBLE(&value)) /* GStreamer would write 0.1 as 0.10000000000000001. */
    return g_strdup(g_ascii_formatd(digits, sizeof digits, "%.15g", g_value_get_double(&value)));
  return gst_value_serialize(&value);
}

char *gst_gpf_describe_error(GstElement *element, const GError *error) {
  GString *text = g_string_new(error->message);
  g_autoptr(GHashTable) described = g_hash_table_new(nullptr, nullptr);
  g_autoptr(GRegex) regex = g_regex_new("`(\\w+)`", G_REGEX_RAW, 0, nullptr);
  g_autoptr(GMatchInfo) match = nullptr;
  for (g_regex_match(regex, error->message, 0, &match); g_match_info_matches(match);
       g_match_info_next(match, nullptr)) {
    g_autofree char *parameter = g_match_info_fetch(match, 1);
    GParamSpec *property = find_property(element, parameter);
    if (!property || !g_hash_table_add(described, property))
      continue;
    g_autofree char *value = format_property_value(element, property);
    g_string_append_printf(text, " See the property %s%s%s.", property->name, value ? "=" : "",
                           value ? value : "");
  }
  return g_string_free(text, FALSE);
}

void gst_gpf_post_error(GstElement *element, const GError *error) {
  GQuark domain = GST_STREAM_ERROR;
  int code = GST_STREAM_ERROR_FAILED;
  switch (error->domain == GPF_ERROR ? error->code : -1) {
  case GPF_ERROR_CANCELLED:
    return;
  case GPF_ERROR_NO_GPU:
    domain = GST_RESOURCE_ERROR, code = GST_RESOURCE_ERROR_NOT_FOUND;
    break;
  case GPF_ERROR_GPU:
    domain = GST_RESOURCE_ERROR, code = GST_RESOURCE_ERROR_FAILED;
    break;
  case GPF_ERROR_MEMORY:
    domain = GST_RESOURCE_ERROR, code = GST_RESOURCE_ERROR_NO_SPACE_LEFT;
    break;
  case GPF_ERROR_SETTINGS:
    domain = GST_RESOURCE_ERROR, code = GST_RESOURCE_ERROR_SETTINGS;
    break;
  case GPF_ERROR_WRONG_TYPE:
    code = GST_STREAM_ERROR_WRONG_TYPE;
    break;
  case GPF_ERROR_CORRUPT:
  case GPF_ERROR_TRAILING_GARBAGE:
    code = GST_STREAM_ERROR_DECODE;
    break;
  case GPF_ERROR_LIMIT:
    code = GST_STREAM_ERROR_FORMAT;
    break;
  default:
    break;
  }
  gst_element_message_full(element, GST_MESSAGE_ERROR, domain, code,
                           gst_gpf_describe_error(element, error), nullptr, __FILE__, GST_FUNCTION,
                           __LINE__);
}

void gst_gpf_report_last_flow(GstElement *element, GstFlowReturn flow) {
  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_NOT_NEGOTIATED)
    GST_ELEMENT_FLOW_ERROR(element, flow);
}

/* Applications have usually stopped reading their bus by now, so the warning also goes to GLib's
 * log. */
void gst_gpf_warn_of_lost_input(GstElement *element, guint64 lost_bytes, GstFlowReturn flow) {
  if (lost_bytes == 0 || (flow != GST_FLOW_OK && flow != GST_FLOW_FLUSHING))
    return;
  g_autofree char *text = g_strdup_printf(
      "Stopped before the end of the stream, with %" G_GUINT64_FORMAT " byte%s of input not "
      "delivered. Send EOS before stopping; gst-launch-1.0 does with -e.",
      lost_bytes, lost_bytes == 1 ? "" : "s");
  GST_ELEMENT_WARNING(element, STREAM, FAILED, ("%s", text), (nullptr));
  g_log("gpufilters", G_LOG_LEVEL_MESSAGE, "%s: %s", GST_ELEMENT_NAME(element), text);
}

gboolean gst_gpf_check_range(GstElement *element, const char *property, gint64 value, gint64 min,
                             gint64 max) {
  if (value >= min && value <= max)
    return TRUE;
  GST_ELEMENT_ERROR(element, RESOURCE, SETTINGS,
                    ("%s=%" G_GINT64_FORMAT " is out of range. Give a value from %" G_GINT64_FORMAT
                     " to %" G_GINT64_FORMAT ".",
                     property, value, min, max),
                    (nullptr));
  return FALSE;
}
