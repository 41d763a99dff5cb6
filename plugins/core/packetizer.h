/* Pushes a decoded stream, which is split at arbitrary offsets, in buffers that its caps allow:
 * whole samples of raw audio or single frames of raw video, with timestamps. */
#pragma once

#include <gst/base/gstadapter.h>

#include "core/timeline.h"

G_BEGIN_DECLS

typedef struct {
  GstGpfTimeline timeline;
  GstAdapter *remainder; /* less than one unit */
  guint64 unit_count;    /* pushed since the last reset */
  gboolean is_discontinuous;
} GstGpfPacketizer;

void gst_gpf_packetizer_init(GstGpfPacketizer *packetizer);
void gst_gpf_packetizer_clear(GstGpfPacketizer *packetizer);

/* Discards the remainder, and restarts at time 0. */
void gst_gpf_packetizer_reset(GstGpfPacketizer *packetizer);

/* Sets the timestamp of the next buffer. */
void gst_gpf_packetizer_set_time(GstGpfPacketizer *packetizer, GstClockTime time,
                                 gboolean is_discontinuous);

/* Takes ownership of `buffer`, and pushes it unchanged unless the timeline has raw caps. */
GstFlowReturn gst_gpf_packetizer_push(GstGpfPacketizer *packetizer, GstPad *srcpad,
                                      GstBuffer *buffer);

/* Pushes the remainder of a stream that ends inside a unit. */
GstFlowReturn gst_gpf_packetizer_finish(GstGpfPacketizer *packetizer, GstPad *srcpad);

G_END_DECLS
