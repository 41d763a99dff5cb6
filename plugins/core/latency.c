#include "core/latency.h"

void gst_gpf_latency_reset(GstGpfLatency *latency, GstElement *element) {
  GST_OBJECT_LOCK(element);
  *latency = (GstGpfLatency){.element = element, .reported = GST_CLOCK_TIME_NONE};
  GST_OBJECT_UNLOCK(element);
}

/* A frame waits for the preceding batch, and then for its own. */
static GstClockTime compute_frame_latency(const GstGpfLatency *latency) {
  return (2 * latency->max_batch_duration / GST_MSECOND + 1) * GST_MSECOND;
}

void gst_gpf_latency_record_batch(GstGpfLatency *latency, GstClockTime duration) {
  GST_OBJECT_LOCK(latency->element);
  latency->max_batch_duration = MAX(latency->max_batch_duration, duration);
  gboolean is_outdated = GST_CLOCK_TIME_IS_VALID(latency->reported) &&
                         compute_frame_latency(latency) > latency->reported + latency->reported / 3;
  if (is_outdated)
    latency->reported = GST_CLOCK_TIME_NONE;
  GST_OBJECT_UNLOCK(latency->element);
  if (is_outdated)
    gst_element_post_message(latency->element,
                             gst_message_new_latency(GST_OBJECT(latency->element)));
}

GstClockTime gst_gpf_latency_report(GstGpfLatency *latency, gboolean is_live) {
  GST_OBJECT_LOCK(latency->element);
  GstClockTime frame_latency = compute_frame_latency(latency);
  latency->reported = is_live ? frame_latency : GST_CLOCK_TIME_NONE;
  GST_OBJECT_UNLOCK(latency->element);
  return frame_latency;
}
