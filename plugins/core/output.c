#include "core/output.h"

#include <gst/audio/audio.h>

#include "core/caps.h"
#include "core/graph.h"
#include "core/memory.h"
#include "core/rawaudio.h"
#include "core/tunnel.h"

typedef struct {
  GstEvent *event;
  guint64 offset;
} Marker;

static void free_marker(gpointer data) {
  gst_event_unref(((Marker *)data)->event);
  g_free(data);
}

static void discard_frames(GstGpfOutput *output) {
  for (GstBuffer *frame; (frame = g_async_queue_try_pop(output->frames));)
    gst_buffer_unref(frame);
}

void gst_gpf_output_flush(GstGpfOutput *output) {
  discard_frames(output);
  g_queue_clear_full(&output->markers, free_marker);
  gst_clear_event(&output->input_segment);
  output->segment_sent = FALSE;
  gst_gpf_packetizer_reset(&output->packetizer);
  gst_gpf_preroll_reset(&output->preroll);
  g_atomic_pointer_set(&output->offset, 0);
  g_atomic_int_set(&output->is_unlinked, FALSE);
  g_atomic_int_set(&output->flow, GST_FLOW_OK);
}

void gst_gpf_output_stop(GstGpfOutput *output) {
  gst_gpf_output_flush(output);
  output->has_caps = FALSE;
  gst_clear_caps(&output->caps);
  gst_gpf_timeline_set_caps(&output->packetizer.timeline, nullptr);
  g_queue_clear_full(&output->deferred_events, (GDestroyNotify)gst_event_unref);
  gst_gpf_latency_reset(&output->latency, output->element);
}

void gst_gpf_output_init(GstGpfOutput *output, GstGpfBackendState *backend_state, GstPad *sinkpad,
                         GstPad *srcpad) {
  *output = (GstGpfOutput){.element = backend_state->element,
                           .pad = srcpad,
                           .backend_state = backend_state,
                           .frames = g_async_queue_new()};
  gst_gpf_preroll_init(&output->preroll, sinkpad, srcpad);
  gst_gpf_packetizer_init(&output->packetizer);
  gst_gpf_latency_reset(&output->latency, output->element);
}

void gst_gpf_output_clear(GstGpfOutput *output) {
  gst_gpf_preroll_clear(&output->preroll);
  gst_gpf_packetizer_clear(&output->packetizer);
  g_async_queue_unref(output->frames);
}

gboolean gst_gpf_output_set_flow(GstGpfOutput *output, GstFlowReturn flow) {
  return g_atomic_int_compare_and_exchange(&output->flow, GST_FLOW_OK, flow);
}

gboolean gst_gpf_output_is_running(GstGpfOutput *output) {
  return g_atomic_int_get(&output->flow) == GST_FLOW_OK;
}

GstFlowReturn gst_gpf_output_get_flow(GstGpfOutput *output) {
  GstFlowReturn flow = g_atomic_int_get(&output->flow);
  if (flow == GST_FLOW_OK && g_atomic_int_get(&output->is_unlinked) &&
      !gst_pad_needs_reconfigure(output->pad))
    return GST_FLOW_NOT_LINKED;
  return flow;
}

/* Returns FALSE if `flow` stops the output. Like a stock element, the filter keeps processing while
 * its pad is unlinked. */
static gboolean record_push_result(GstGpfOutput *output, GstFlowReturn flow) {
  g_atomic_int_set(&output->is_unlinked, flow == GST_FLOW_NOT_LINKED);
  if (flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED)
    return TRUE;
  gst_gpf_output_set_flow(output, flow);
  return FALSE;
}

static void push_remainder(GstGpfOutput *output) {
  GstFlowReturn flow = gst_gpf_packetizer_finish(&output->packetizer, output->pad);
  if (flow != GST_FLOW_OK)
    record_push_result(output, flow);
}

static gboolean is_raw_stream(const GstGpfOutput *output) {
  return !output->is_framed && output->packetizer.timeline.unit_size > 0;
}

static void send_caps(GstGpfOutput *output, GstCaps *caps) {
  output->has_caps = TRUE;
  if (!caps || (output->caps && gst_caps_is_equal(caps, output->caps)))
    return;
  gboolean was_raw = output->packetizer.timeline.unit_size > 0;
  push_remainder(output);
  gst_caps_replace(&output->caps, caps);
  gst_gpf_timeline_set_caps(&output->packetizer.timeline, caps);
  if (!output->is_framed && was_raw != is_raw_stream(output))
    output->segment_sent = FALSE;
  gst_pad_push_event(output->pad, gst_event_new_caps(caps));
  gst_pad_mark_reconfigure(output->pad);
}

static gboolean keeps_input_segment(const GstGpfOutput *output) {
  const GstSegment *segment = nullptr;
  gst_event_parse_segment(output->input_segment, &segment);
  return output->is_framed && segment->format != GST_FORMAT_BYTES;
}

static void send_segment(GstGpfOutput *output, GstEvent *event) {
  output->segment_sent = TRUE;
  gst_pad_push_event(output->pad, event);
  while ((event = g_queue_pop_head(&output->deferred_events)))
    gst_pad_push_event(output->pad, event);
}

/* Byte offsets of the input do not apply to the output, and a file sink would seek to them. */
static void send_segment_if_pending(GstGpfOutput *output) {
  if (output->segment_sent || !output->input_segment)
    return;
  if (keeps_input_segment(output)) {
    send_segment(output, gst_event_ref(output->input_segment));
    return;
  }
  GstSegment segment;
  gst_segment_init(&segment, is_raw_stream(output) ? GST_FORMAT_TIME : GST_FORMAT_BYTES);
  if (!is_raw_stream(output))
    segment.start = segment.time = segment.position = g_atomic_pointer_get(&output->offset);
  GstEvent *event = gst_event_new_segment(&segment);
  gst_event_set_seqnum(event, gst_event_get_seqnum(output->input_segment));
  send_segment(output, event);
}

/* Sends an event that is next in order. Times apply to frames and to raw media only. */
static gboolean send_event(GstGpfOutput *output, GstEvent *event) {
  g_autoptr(GstEvent) owned = event;
  GstClockTime time = 0;
  gboolean is_discontinuous = FALSE;
  if (gst_gpf_timestamp_event_parse(event, &time, &is_discontinuous)) {
    gst_gpf_packetizer_set_time(&output->packetizer, time, is_discontinuous);
    return TRUE;
  }
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_STREAM_START:
    return gst_pad_push_event(output->pad, g_steal_pointer(&owned));
  case GST_EVENT_SEGMENT:
    if (is_raw_stream(output))
      send_segment(output, g_steal_pointer(&owned));
    return TRUE;
  case GST_EVENT_GAP:
    if (!output->segment_sent || !(output->is_framed || is_raw_stream(output)))
      return TRUE;
    break;
  default:
    if (!output->segment_sent && GST_EVENT_IS_STICKY(event)) {
      g_queue_push_tail(&output->deferred_events, g_steal_pointer(&owned));
      return TRUE;
    }
  }
  return gst_pad_push_event(output->pad, g_steal_pointer(&owned));
}

/* Sends the markers up to `offset`, and returns the offset of the next one or G_MAXUINT64. */
static guint64 send_due_markers(GstGpfOutput *output, guint64 offset) {
  for (Marker *marker; (marker = g_queue_peek_head(&output->markers));) {
    if (marker->offset > offset)
      return marker->offset;
    send_event(output, gst_event_ref(marker->event));
    free_marker(g_queue_pop_head(&output->markers));
  }
  return G_MAXUINT64;
}

void gst_gpf_output_schedule_event(GstGpfOutput *output, GstEvent *event, guint64 offset) {
  Marker marker = {event, offset};
  g_queue_push_tail(&output->markers, g_memdup2(&marker, sizeof marker));
  send_due_markers(output, g_atomic_pointer_get(&output->offset));
}

gboolean gst_gpf_output_push_event(GstGpfOutput *output, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_EOS) {
    send_due_markers(output, G_MAXUINT64);
    send_segment_if_pending(output);
    if (gst_gpf_output_is_running(output)) {
      push_remainder(output);
      gst_gpf_report_last_flow(output->element, g_atomic_int_get(&output->flow));
    }
    return gst_pad_push_event(output->pad, event);
  }
  /* A tag, for one, belongs to the stream that a pending marker starts. */
  const Marker *last_marker = g_queue_peek_tail(&output->markers);
  if (!last_marker || !GST_EVENT_IS_STICKY(event))
    return send_event(output, event);
  gst_gpf_output_schedule_event(output, event, last_marker->offset);
  return TRUE;
}

void gst_gpf_output_configure(GstGpfOutput *output, GstCaps *caps, gboolean is_framed,
                              GstEvent *input_segment) {
  if (is_framed != output->is_framed) {
    push_remainder(output);
    output->is_framed = is_framed;
    output->segment_sent = FALSE;
  }
  if (gst_event_replace(&output->input_segment, input_segment) && keeps_input_segment(output))
    output->segment_sent = FALSE;
  if (caps)
    send_caps(output, caps);
  /* The segment of raw media may follow in a marker. */
  if (output->has_caps && !is_raw_stream(output))
    send_segment_if_pending(output);
}

/* A meta that describes the content travels with its encoding, so that a decoder restores it. One
 * that describes the memory layout does not. */
static gboolean copy_content_meta(GstBuffer *source, GstMeta **meta, gpointer destination) {
  const GstMetaInfo *info = (*meta)->info;
  gboolean describes_memory =
      info->api == GST_AUDIO_META_API_TYPE ||
      gst_meta_api_type_has_tag(info->api, g_quark_from_static_string(GST_META_TAG_MEMORY_STR)) ||
      gst_meta_api_type_has_tag(info->api,
                                g_quark_from_static_string(GST_META_TAG_MEMORY_REFERENCE_STR));
  GstMetaTransformCopy whole_buffer = {FALSE, 0, -1};
  if (info->transform_func && !describes_memory)
    info->transform_func(destination, *meta, source, _gst_meta_transform_copy, &whole_buffer);
  return TRUE;
}

void gst_gpf_output_add_frame(GstGpfOutput *output, GstBuffer *input, gboolean sync_after) {
  GstBuffer *frame = gst_buffer_new();
  gst_buffer_copy_into(frame, input, GST_BUFFER_COPY_FLAGS | GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  GST_BUFFER_FLAG_UNSET(frame, GST_BUFFER_FLAG_SYNC_AFTER);
  if (sync_after)
    GST_BUFFER_FLAG_SET(frame, GST_BUFFER_FLAG_SYNC_AFTER);
  gst_buffer_foreach_meta(input, copy_content_meta, frame);
  g_async_queue_push(output->frames, frame);
}

static void negotiate_memory(GstGpfOutput *output) {
  g_atomic_int_set(&output->is_unlinked, FALSE);
  gst_pad_check_reconfigure(output->pad);
  g_atomic_int_set(&output->accepts_device_memory, gst_gpf_peer_accepts_device_memory(output->pad));
}

static void prepare(gpointer data, GpfBytes *first_output) {
  GstGpfOutput *output = data;
  if (!output->has_caps) {
    g_autoptr(GstCaps) caps = gst_gpf_caps_typefind(output->pad, first_output);
    send_caps(output, caps);
  }
  send_segment_if_pending(output);
  negotiate_memory(output);
}

static GstFlowReturn push_frame(GstGpfOutput *output, GpfBytes *bytes) {
  GstBuffer *buffer = g_async_queue_pop(output->frames);
  if (bytes->size > 0)
    gst_buffer_append_memory(buffer, gst_gpf_memory_new(bytes));
  if (GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_SYNC_AFTER) &&
      !gst_gpf_downstream_can_sync(output->pad))
    GST_BUFFER_FLAG_UNSET(buffer, GST_BUFFER_FLAG_SYNC_AFTER);
  gst_gpf_add_planar_audio_meta(buffer, output->caps);
  g_atomic_pointer_add(&output->offset, bytes->size);
  return gst_pad_push(output->pad, buffer);
}

/* Splits `bytes` at the offsets of markers. */
static GstFlowReturn push_stream(GstGpfOutput *output, GpfBytes *bytes, gboolean sync_after) {
  GstFlowReturn flow = GST_FLOW_OK;
  const guint64 start = g_atomic_pointer_get(&output->offset);
  const guint64 end = start + bytes->size;
  for (guint64 offset = start; flow == GST_FLOW_OK || flow == GST_FLOW_NOT_LINKED;) {
    guint64 marker_offset = send_due_markers(output, offset);
    if (offset == end)
      break;
    g_autoptr(GpfBytes) slice =
        gpf_bytes_slice(bytes, offset - start, MIN(marker_offset, end) - offset);
    GstBuffer *buffer = gst_gpf_buffer_new(slice);
    GST_BUFFER_OFFSET(buffer) = offset;
    GST_BUFFER_OFFSET_END(buffer) = offset += slice->size;
    if (sync_after && gst_gpf_downstream_can_sync(output->pad))
      GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_SYNC_AFTER);
    g_atomic_pointer_set(&output->offset, offset);
    flow = gst_gpf_packetizer_push(&output->packetizer, output->pad, buffer);
  }
  return flow;
}

static gboolean emit(gpointer data, GpfBytes *bytes, gboolean ends_stream) {
  GstGpfOutput *output = data;
  if (bytes->size == 0 && !output->is_framed)
    return TRUE;
  if (gst_pad_needs_reconfigure(output->pad))
    negotiate_memory(output);
  send_segment_if_pending(output);
  gst_gpf_preroll_record_output(&output->preroll);
  gboolean sync_after =
      (ends_stream && output->syncs_streams) || g_atomic_int_get(&output->sync_requested);
  return record_push_result(output, output->is_framed ? push_frame(output, bytes)
                                                      : push_stream(output, bytes, sync_after));
}

/* Applications stop at the first error, so all output must have reached the sink before it. */
void gst_gpf_output_fail(GstGpfOutput *output, const GError *error, const char *event_name) {
  if (!gst_gpf_output_set_flow(output, GST_FLOW_ERROR))
    return;
  push_remainder(output);
  gboolean has_output = g_atomic_pointer_get(&output->offset) > 0;
  gst_pad_push_event(
      output->pad,
      gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                           gst_structure_new_empty(has_output ? event_name : GST_GPF_ABORT_EVENT)));
  if (has_output) {
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    gst_pad_peer_query(output->pad, drain);
  }
  gst_gpf_post_error(output->element, error);
}

static void fail(gpointer data, const GError *error) {
  gst_gpf_output_fail(data, error, GST_GPF_FINISH_EVENT);
}

static void warn(gpointer data, guint64 stream_index, const char *message) {
  GST_ELEMENT_WARNING(((GstGpfOutput *)data)->element, STREAM, DECODE, ("%s", message), (nullptr));
}

static gboolean accepts_device_memory(gpointer data) {
  return g_atomic_int_get(&((GstGpfOutput *)data)->accepts_device_memory);
}

static void report_latency(gpointer data, gint64 microseconds) {
  gst_gpf_latency_record_batch(&((GstGpfOutput *)data)->latency, microseconds * GST_USECOND);
}

GpfSink gst_gpf_output_get_sink(GstGpfOutput *output) {
  discard_frames(output);
  return (GpfSink){prepare,
                   emit,
                   fail,
                   warn,
                   accepts_device_memory,
                   output->is_framed ? report_latency : nullptr,

                   .data = output,
                   .frames = output->is_framed};
}
