#include "core/packetizer.h"

void gst_gpf_packetizer_init(GstGpfPacketizer *packetizer) {
  *packetizer = (GstGpfPacketizer){.remainder = gst_adapter_new()};
  gst_gpf_packetizer_reset(packetizer);
}

void gst_gpf_packetizer_clear(GstGpfPacketizer *packetizer) {
  g_object_unref(packetizer->remainder);
}

void gst_gpf_packetizer_reset(GstGpfPacketizer *packetizer) {
  gst_adapter_clear(packetizer->remainder);
  packetizer->unit_count = 0;
  gst_gpf_packetizer_set_time(packetizer, 0, TRUE);
}

void gst_gpf_packetizer_set_time(GstGpfPacketizer *packetizer, GstClockTime time,
                                 gboolean is_discontinuous) {
  gst_gpf_timeline_set_time(&packetizer->timeline, time);
  packetizer->is_discontinuous = is_discontinuous;
}

static GstFlowReturn push_units(GstGpfPacketizer *packetizer, GstPad *srcpad, gsize size) {
  GstGpfTimeline *timeline = &packetizer->timeline;
  GstBuffer *buffer =
      gst_buffer_make_writable(gst_adapter_take_buffer(packetizer->remainder, size));
  GST_BUFFER_OFFSET(buffer) = packetizer->unit_count;
  GST_BUFFER_OFFSET_END(buffer) = packetizer->unit_count += size / timeline->unit_size;
  GST_BUFFER_PTS(buffer) = gst_gpf_timeline_get_time(timeline);
  timeline->byte_count += size;
  GstClockTime end = gst_gpf_timeline_get_time(timeline);
  if (GST_CLOCK_TIME_IS_VALID(end))
    GST_BUFFER_DURATION(buffer) = end - GST_BUFFER_PTS(buffer);
  if (packetizer->is_discontinuous)
    GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
  packetizer->is_discontinuous = FALSE;
  return gst_pad_push(srcpad, buffer);
}

GstFlowReturn gst_gpf_packetizer_push(GstGpfPacketizer *packetizer, GstPad *srcpad,
                                      GstBuffer *buffer) {
  const gsize unit_size = packetizer->timeline.unit_size;
  if (unit_size == 0)
    return gst_pad_push(srcpad, buffer);
  gst_adapter_push(packetizer->remainder, buffer);

  /* An unlinked pad drops its units, so that they do not accumulate. */
  GstFlowReturn flow = GST_FLOW_OK;
  for (gsize size; (flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED) &&
                   (size = gst_adapter_available(packetizer->remainder)) >= unit_size;)
    flow = push_units(packetizer, srcpad,
                      packetizer->timeline.is_video ? unit_size : size - size % unit_size);
  return flow;
}

GstFlowReturn gst_gpf_packetizer_finish(GstGpfPacketizer *packetizer, GstPad *srcpad) {
  gsize size = gst_adapter_available(packetizer->remainder);
  return size > 0 ? push_units(packetizer, srcpad, size) : GST_FLOW_OK;
}
