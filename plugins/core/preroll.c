#include "core/preroll.h"

#include <gst/base/gstbasesink.h>
#include <gst/video/gstvideosink.h>

#include "core/graph.h"

GST_DEBUG_CATEGORY_STATIC(preroll_debug);
#define GST_CAT_DEFAULT preroll_debug

/* A stall is a blocked upstream at two consecutive polls, with no input or output between them. */
static constexpr GTimeSpan POLL_INTERVAL = 250 * G_TIME_SPAN_MILLISECOND;

/* Whether another thread is in the pad's chain or event function. */
static bool is_pad_busy(GstPad *pad) {
  if (!GST_PAD_STREAM_TRYLOCK(pad))
    return true;
  GST_PAD_STREAM_UNLOCK(pad);
  return false;
}

static bool has_branches(GstElement *element, GstPad *sinkpad, gpointer data) {
  GST_OBJECT_LOCK(element);
  bool branches = element->numsrcpads > 1;
  GST_OBJECT_UNLOCK(element);
  return branches;
}

static bool has_busy_branches(GstElement *element, GstPad *sinkpad, gpointer data) {
  return has_branches(element, sinkpad, data) && is_pad_busy(sinkpad);
}

static bool is_waiting_for_blocked_upstream(GstPad *sinkpad) {
  GST_OBJECT_LOCK(sinkpad);
  bool expects_input = !GST_PAD_IS_EOS(sinkpad) && !GST_PAD_IS_FLUSHING(sinkpad);
  GST_OBJECT_UNLOCK(sinkpad);
  return expects_input && !is_pad_busy(sinkpad) &&
         gst_gpf_visit_sink_pads(sinkpad, has_busy_branches, nullptr);
}

/* An audio sink, for one, posts an error for a GAP event before caps. */
static bool accepts_gap(GstElement *sink, GstPad *sinkpad) {
  g_autoptr(GstCaps) template_caps = gst_pad_get_pad_template_caps(sinkpad);
  return gst_caps_is_any(template_caps) || GST_IS_VIDEO_SINK(sink) ||
         gst_pad_has_current_caps(sinkpad);
}

/* A thread function that owns `data`, a sink's pad. The sink blocks it, like any streaming thread,
 * until the pipeline plays, flushes or stops. A busy pad is already receiving data. */
static gpointer send_gap(gpointer data) {
  g_autoptr(GstPad) sinkpad = data;
  g_autoptr(GstElement) sink = gst_pad_get_parent_element(sinkpad);
  if (!sink || !GST_PAD_STREAM_TRYLOCK(sinkpad))
    return nullptr;
  /* The earliest running time that the sink does not clip. */
  GST_OBJECT_LOCK(sink);
  const GstSegment *segment = &GST_BASE_SINK(sink)->segment;
  bool reverse = segment->rate < 0 && segment->stop > segment->start;
  GstClockTime timestamp = reverse ? segment->stop - 1 : segment->start;
  GST_OBJECT_UNLOCK(sink);
  gst_pad_send_event(sinkpad, gst_event_new_gap(timestamp, 0));
  GST_PAD_STREAM_UNLOCK(sinkpad);
  return nullptr;
}

static bool preroll_sink(GstElement *element, GstPad *sinkpad, gpointer data) {
  GstGpfPreroll *preroll = data;
  GstState state = GST_STATE_VOID_PENDING;
  if (!GST_IS_BASE_SINK(element) ||
      gst_element_get_state(element, &state, nullptr, 0) != GST_STATE_CHANGE_ASYNC)
    return false;
  /* Output since the start or a flush may be in transit to the sink. A sink that is pausing, and so
   * still in PLAYING, has consumed earlier output and needs another buffer. */
  if ((g_atomic_int_get(&preroll->has_output) && state != GST_STATE_PLAYING) ||
      !accepts_gap(element, sinkpad))
    return false;
  GST_INFO_OBJECT(preroll->sinkpad,
                  "Upstream is blocked; prerolling %" GST_PTR_FORMAT " with a GAP", element);
  GThread *thread = g_thread_try_new("gpf-gap", send_gap, gst_object_ref(sinkpad), nullptr);
  if (!thread) {
    gst_object_unref(sinkpad); /* The next poll retries. */
    return false;
  }
  g_thread_unref(thread);
  return true;
}

/* Returns false if the watchdog must stop. */
static bool wait_for_next_poll(GstGpfPreroll *preroll) {
  gint64 deadline = g_get_monotonic_time() + POLL_INTERVAL;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&preroll->lock);
  while (!preroll->stopping)
    if (!g_cond_wait_until(&preroll->stop_condition, &preroll->lock, deadline))
      return true;
  return false;
}

static gpointer run_watchdog(gpointer data) {
  GstGpfPreroll *preroll = data;
  bool was_blocked = false;
  guint previous_count = 0;
  while (wait_for_next_poll(preroll)) {
    bool blocked = is_waiting_for_blocked_upstream(preroll->sinkpad);
    guint activity_count = g_atomic_int_get(&preroll->activity_count);
    if (blocked && was_blocked && activity_count == previous_count)
      gst_gpf_visit_sink_pads(preroll->srcpad, preroll_sink, preroll);
    was_blocked = blocked;
    previous_count = activity_count;
  }
  return nullptr;
}

void gst_gpf_preroll_init(GstGpfPreroll *preroll, GstPad *sinkpad, GstPad *srcpad) {
  GST_DEBUG_CATEGORY_INIT(preroll_debug, "gpfpreroll", 0, "Preroll without data");
  *preroll = (GstGpfPreroll){.sinkpad = sinkpad, .srcpad = srcpad};
  g_mutex_init(&preroll->lock);
  g_cond_init(&preroll->stop_condition);
}

void gst_gpf_preroll_clear(GstGpfPreroll *preroll) {
  gst_gpf_preroll_reset(preroll);
  g_cond_clear(&preroll->stop_condition);
  g_mutex_clear(&preroll->lock);
}

void gst_gpf_preroll_record_input(GstGpfPreroll *preroll) {
  if (preroll->watchdog)
    g_atomic_int_inc(&preroll->activity_count);
  if (G_LIKELY(preroll->has_input))
    return;
  preroll->has_input = TRUE;
  if (!gst_gpf_visit_sink_pads(preroll->sinkpad, has_branches, nullptr))
    return;
  g_autoptr(GError) error = nullptr;
  preroll->watchdog = g_thread_try_new("gpf-preroll", run_watchdog, preroll, &error);
  if (error)
    GST_ELEMENT_WARNING(GST_PAD_PARENT(preroll->sinkpad), CORE, THREAD,
                        ("Cannot create the thread that resolves preroll deadlocks. If the "
                         "pipeline does not start, set async=false on its sinks."),
                        ("%s", error->message));
}

void gst_gpf_preroll_record_output(GstGpfPreroll *preroll) {
  g_atomic_int_set(&preroll->has_output, TRUE);
  g_atomic_int_inc(&preroll->activity_count);
}

void gst_gpf_preroll_reset(GstGpfPreroll *preroll) {
  if (preroll->watchdog) {
    g_mutex_lock(&preroll->lock);
    preroll->stopping = TRUE;
    g_cond_signal(&preroll->stop_condition);
    g_mutex_unlock(&preroll->lock);
    g_thread_join(g_steal_pointer(&preroll->watchdog));
    preroll->stopping = FALSE;
  }
  preroll->has_input = FALSE;
  g_atomic_int_set(&preroll->has_output, FALSE);
}
