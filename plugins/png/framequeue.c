#include "png/framequeue.h"

void gst_gpf_frame_queue_init(GstGpfFrameQueue *queue, GstGpfBackendState *backend_state,
                              GstPad *srcpad) {
  *queue = (GstGpfFrameQueue){backend_state, srcpad, .frames = g_async_queue_new()};
}

void gst_gpf_frame_queue_clear(GstGpfFrameQueue *queue) {
  g_async_queue_unref(queue->frames);
}

gsize gst_gpf_frame_queue_reset(GstGpfFrameQueue *queue) {
  gst_gpf_backend_resume(queue->backend_state);
  gsize discarded_bytes = 0;
  for (GstVideoCodecFrame *frame; (frame = g_async_queue_try_pop(queue->frames));) {
    discarded_bytes += gst_buffer_get_size(frame->input_buffer);
    gst_video_codec_frame_unref(frame);
  }
  queue->flow = queue->returned_flow = GST_FLOW_OK;
  return discarded_bytes;
}

/* A synchronous element would have returned EOS to upstream before it pushed another frame, so an
 * element that has finished, such as imagefreeze, may reject those in flight while it stops. */
gboolean gst_gpf_frame_queue_record_flow(GstGpfFrameQueue *queue, GstFlowReturn flow) {
  if (flow == GST_FLOW_NOT_NEGOTIATED && g_atomic_int_get(&queue->flow) == GST_FLOW_EOS &&
      g_atomic_int_get(&queue->returned_flow) != GST_FLOW_EOS)
    flow = GST_FLOW_EOS;
  g_atomic_int_set(&queue->flow, flow);
  return flow > GST_FLOW_NOT_NEGOTIATED;
}

/* Normally the flow return is an earlier frame's, so that frames overlap. But NOT_LINKED, FLUSHING
 * and EOS stop upstream's task, and downstream may have recovered since: they are returned only as
 * the result of this frame's own push. */
GstFlowReturn gst_gpf_frame_queue_get_flow(GstGpfFrameQueue *queue) {
  GstFlowReturn flow = g_atomic_int_get(&queue->flow);
  if (flow == GST_FLOW_NOT_LINKED || flow == GST_FLOW_FLUSHING || flow == GST_FLOW_EOS ||
      !gst_pad_is_linked(queue->srcpad)) {
    gst_gpf_backend_drain(queue->backend_state);
    flow = g_atomic_int_get(&queue->flow);
  }
  g_atomic_int_set(&queue->returned_flow, flow);
  return flow;
}

void gst_gpf_frame_queue_report_last_flow(GstGpfFrameQueue *queue) {
  bool is_relinked = queue->flow == GST_FLOW_NOT_LINKED && gst_pad_needs_reconfigure(queue->srcpad);
  if (queue->flow != queue->returned_flow && !is_relinked)
    gst_gpf_report_last_flow(queue->backend_state->element, queue->flow);
}

/* Reporting twice the longest batch so far keeps LATENCY messages rare. */
GstClockTime gst_gpf_frame_queue_update_latency(GstGpfFrameQueue *queue, gint64 microseconds) {
  GstClockTime duration = microseconds * GST_USECOND;
  GST_OBJECT_LOCK(queue->backend_state->element);
  bool has_grown = duration > queue->latency;
  if (has_grown)
    queue->latency = 2 * duration;
  GST_OBJECT_UNLOCK(queue->backend_state->element);
  return has_grown ? 2 * duration : GST_CLOCK_TIME_NONE;
}
