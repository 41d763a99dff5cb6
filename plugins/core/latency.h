/* The latency of an element that learns the duration of its batches as it runs. All functions may
 * be called from any thread. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* The fields are protected by the element's object lock. */
typedef struct {
  GstElement *element;
  GstClockTime max_batch_duration;
  GstClockTime reported; /* to a live pipeline; GST_CLOCK_TIME_NONE if no update is needed */
} GstGpfLatency;

void gst_gpf_latency_reset(GstGpfLatency *latency, GstElement *element);

/* Posts a LATENCY message if the latency now exceeds the reported one by a third. */
void gst_gpf_latency_record_batch(GstGpfLatency *latency, GstClockTime duration);

/* Returns the latency of a frame, for the answer to a LATENCY query. */
GstClockTime gst_gpf_latency_report(GstGpfLatency *latency, gboolean is_live);

G_END_DECLS
