/* The frames that a video encoder or decoder has written to its session, and the flow return that
 * their pushes give it for upstream. Functions are for the streaming thread, unless they are marked
 * as thread-safe. */
#pragma once

#include <gst/video/video.h>

#include "core/backend.h"

G_BEGIN_DECLS

typedef struct {
  GstGpfBackendState *backend_state;
  GstPad *srcpad;
  GAsyncQueue *frames;         /* GstVideoCodecFrame, in the order of the session's output */
  GstFlowReturn flow;          /* atomic: the result of the last push */
  GstFlowReturn returned_flow; /* atomic: the last flow return to upstream */
  GstClockTime latency;        /* under the element's object lock */
} GstGpfFrameQueue;

void gst_gpf_frame_queue_init(GstGpfFrameQueue *queue, GstGpfBackendState *backend_state,
                              GstPad *srcpad);
void gst_gpf_frame_queue_clear(GstGpfFrameQueue *queue);

/* Closes the session, discards the frames and resets the flow return. Returns the size of their
 * input. */
gsize gst_gpf_frame_queue_reset(GstGpfFrameQueue *queue);

/* Records the result of a push, and returns FALSE if it is a fatal error. Thread-safe. */
gboolean gst_gpf_frame_queue_record_flow(GstGpfFrameQueue *queue, GstFlowReturn flow);

/* The flow return for the frame that was just written. The caller must not hold the stream lock. */
GstFlowReturn gst_gpf_frame_queue_get_flow(GstGpfFrameQueue *queue);

/* After the last drain, posts an error if upstream has not received a fatal flow return. */
void gst_gpf_frame_queue_report_last_flow(GstGpfFrameQueue *queue);

/* Records the duration of a batch. Returns the latency to report, or GST_CLOCK_TIME_NONE if it has
 * not grown. Thread-safe. */
GstClockTime gst_gpf_frame_queue_update_latency(GstGpfFrameQueue *queue, gint64 microseconds);

G_END_DECLS
