#include "core/queries.h"

#include "core/caps.h"
#include "core/memory.h"
#include "core/tunnel.h"
#include "core/upstream.h"

static gboolean is_encoder(const GstGpfInput *input) {
  return GST_GPF_BYTE_FILTER_GET_CLASS(input->element)->encoded_type != nullptr;
}

/* An encoder accepts what the element after its decoder accepts. */
static gboolean query_sink_caps(GstGpfInput *input, GstQuery *query) {
  g_autoptr(GstCaps) allowed =
      is_encoder(input) ? gst_gpf_query_original_caps(input->output->pad) : nullptr;
  return gst_gpf_query_readable_caps(input->pad, query, allowed);
}

/* A decoder produces what the element before its encoder produces. */
static gboolean query_src_caps(GstGpfInput *input, GstQuery *query) {
  g_autoptr(GstCaps) original =
      is_encoder(input) ? nullptr : gst_gpf_query_original_caps(input->pad);
  if (!original)
    return gst_pad_query_default(input->output->pad, GST_OBJECT(input->element), query);
  GstCaps *filter = nullptr;
  gst_query_parse_caps(query, &filter);
  g_autoptr(GstCaps) result =
      filter ? gst_caps_intersect_full(filter, original, GST_CAPS_INTERSECT_FIRST)
             : gst_caps_ref(original);
  gst_query_set_caps_result(query, result);
  return TRUE;
}

static gboolean reject_seeking_query(GstQuery *query) {
  GstFormat format = GST_FORMAT_UNDEFINED;
  gst_query_parse_seeking(query, &format, nullptr, nullptr, nullptr);
  gst_query_set_seeking(query, format, FALSE, 0, -1);
  return TRUE;
}

gboolean gst_gpf_handle_sink_query(GstGpfInput *input, GstQuery *query) {
  if (gst_gpf_is_original_caps_query(query))
    return gst_gpf_handle_original_caps_query(query, input->output->pad, !is_encoder(input));
  GstFormat format = GST_FORMAT_UNDEFINED;
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_CAPS:
    return query_sink_caps(input, query);
  case GST_QUERY_ACCEPT_CAPS:
    return gst_gpf_query_readable_caps(input->pad, query, nullptr);
  case GST_QUERY_ALLOCATION:
    gst_gpf_propose_allocation(input->backend_state, query);
    return TRUE;
  case GST_QUERY_SEEKING:
    return reject_seeking_query(query);
  case GST_QUERY_POSITION: /* downstream counts other bytes than upstream means */
    gst_query_parse_position(query, &format, nullptr);
    if (format != GST_FORMAT_TIME)
      return FALSE;
    break;
  default:
    /* Unlike events, queries also reach a pad that is being deactivated. */
    if (GST_QUERY_IS_SERIALIZED(query) && !GST_PAD_IS_FLUSHING(input->pad))
      gst_gpf_backend_drain(input->backend_state);
  }
  return gst_pad_query_default(input->pad, GST_OBJECT(input->element), query);
}

static gboolean query_latency(GstGpfInput *input, GstQuery *query) {
  if (!gst_pad_peer_query(input->pad, query))
    return FALSE;
  gboolean is_live = FALSE;
  GstClockTime min = 0;
  GstClockTime max = 0;
  gst_query_parse_latency(query, &is_live, &min, &max);
  /* A live pipeline may query before the framing is known; the first batch then asks for an update.
   */
  GstClockTime frame_latency = gst_gpf_latency_report(&input->output->latency, is_live);
  GstClockTime added = g_atomic_int_get(&input->is_framed)
                           ? frame_latency
                           : gst_gpf_input_get_flush_interval(input, is_live);
  gst_query_set_latency(query, is_live, min + added,
                        GST_CLOCK_TIME_IS_VALID(max) ? max + added : max);
  return TRUE;
}

/* The output's size is unknown until it is produced, and an estimate would mislead a demuxer. So
 * progress is given in percent of the input. */
static gboolean query_progress(GstGpfInput *input, GstQuery *query) {
  gboolean is_position = GST_QUERY_TYPE(query) == GST_QUERY_POSITION;
  GstFormat format = GST_FORMAT_UNDEFINED;
  (is_position ? gst_query_parse_position : gst_query_parse_duration)(query, &format, nullptr);

  guint64 total_size = format == GST_FORMAT_PERCENT ? gst_gpf_get_upstream_size(input->pad) : 0;
  if (total_size > 0) {
    guint64 completed_size =
        MIN(gst_gpf_backend_get_progress(input->backend_state).completed_bytes, total_size);
    if (is_position)
      gst_query_set_position(
          query, format, gst_util_uint64_scale(completed_size, GST_FORMAT_PERCENT_MAX, total_size));
    else
      gst_query_set_duration(query, format, GST_FORMAT_PERCENT_MAX);
    return TRUE;
  }
  if (format == GST_FORMAT_BYTES && is_position) {
    gst_query_set_position(query, format, g_atomic_pointer_get(&input->output->offset));
    return TRUE;
  }
  return (format == GST_FORMAT_TIME || format == GST_FORMAT_PERCENT) &&
         gst_pad_peer_query(input->pad, query);
}

gboolean gst_gpf_handle_src_query(GstGpfInput *input, GstQuery *query) {
  if (gst_gpf_is_original_caps_query(query))
    return gst_gpf_handle_original_caps_query(query, input->pad, is_encoder(input));
  GstFormat format = GST_FORMAT_UNDEFINED;
  switch (GST_QUERY_TYPE(query)) {
  case GST_QUERY_CAPS:
    return query_src_caps(input, query);
  case GST_QUERY_LATENCY:
    return query_latency(input, query);
  case GST_QUERY_POSITION:
  case GST_QUERY_DURATION:
    return query_progress(input, query);
  case GST_QUERY_SEEKING:
    gst_query_parse_seeking(query, &format, nullptr, nullptr, nullptr);
    return (format == GST_FORMAT_TIME && gst_pad_peer_query(input->pad, query)) ||
           reject_seeking_query(query);
  case GST_QUERY_SCHEDULING:
    gst_query_add_scheduling_mode(query, GST_PAD_MODE_PUSH);
    return TRUE;
  case GST_QUERY_CONVERT: /* these would be answered in upstream's bytes */
  case GST_QUERY_SEGMENT:
  case GST_QUERY_URI:
    return FALSE;
  default:
    return gst_pad_query_default(input->output->pad, GST_OBJECT(input->element), query);
  }
}

/* No byte offset of the output maps to the input. Frames are independent, and a flush starts a new
 * stream; but SEGMENT_DONE would not end one. */
static gboolean can_forward_seek(GstGpfInput *input, GstEvent *event) {
  GstFormat format = GST_FORMAT_UNDEFINED;
  GstSeekFlags flags = GST_SEEK_FLAG_NONE;
  gst_event_parse_seek(event, nullptr, &format, &flags, nullptr, nullptr, nullptr, nullptr);
  return format == GST_FORMAT_TIME &&
         (g_atomic_int_get(&input->is_framed) ||
          (flags & (GST_SEEK_FLAG_FLUSH | GST_SEEK_FLAG_SEGMENT)) == GST_SEEK_FLAG_FLUSH);
}

gboolean gst_gpf_handle_src_event(GstGpfInput *input, GstEvent *event) {
  if (GST_EVENT_TYPE(event) != GST_EVENT_SEEK || can_forward_seek(input, event))
    return gst_pad_event_default(input->output->pad, GST_OBJECT(input->element), event);
  gst_event_unref(event);
  return FALSE;
}
