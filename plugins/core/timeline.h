/* Converts byte counts of raw audio or video to timestamps. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* A unit is an audio sample of all channels, or a video frame. */
typedef struct {
  gsize unit_size; /* 0 unless the caps are raw audio or video */
  gboolean is_video;
  int rate_numerator; /* units per second; 0 for video with a variable frame rate */
  int rate_denominator;
  GstClockTime origin; /* the latest known timestamp */
  guint64 byte_count;  /* since `origin` */
} GstGpfTimeline;

/* Sets the format from `caps`, which may be NULL. The current time is kept. */
void gst_gpf_timeline_set_caps(GstGpfTimeline *timeline, const GstCaps *caps);

/* Sets the timestamp of the next byte. */
void gst_gpf_timeline_set_time(GstGpfTimeline *timeline, GstClockTime time);

/* The timestamp of the next byte, or GST_CLOCK_TIME_NONE. */
GstClockTime gst_gpf_timeline_get_time(const GstGpfTimeline *timeline);

G_END_DECLS
