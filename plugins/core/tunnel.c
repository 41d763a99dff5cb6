#include "core/tunnel.h"

#include "core/caps.h"

/* gdppay stores markers, so these names and their fields are part of recordings. */
#define MARKER_NAME "GstGpfMarker"
#define TIMESTAMP_NAME "GstGpfTimestamp"

#define QUERY_NAME "GstGpfOriginalCaps"

static int get_depth(const GstStructure *fields) {
  int depth = 0;
  gst_structure_get_int(fields, "depth", &depth);
  return depth;
}

static void add_depth(GstStructure *fields, int increment) {
  gst_structure_set(fields, "depth", G_TYPE_INT, get_depth(fields) + increment, nullptr);
}

GstEvent *gst_gpf_marker_new(GstEvent *event, guint64 offset) {
  g_autoptr(GstStructure) fields = gst_structure_copy(gst_event_get_structure(event));
  /* The GstStream object of a STREAM_START event cannot be serialized. */
  gst_structure_remove_field(fields, "stream");
  GstEvent *marker = gst_event_new_custom(
      GST_EVENT_CUSTOM_DOWNSTREAM,
      gst_structure_new(MARKER_NAME, "offset", G_TYPE_UINT64, offset, "type", G_TYPE_INT,
                        GST_EVENT_TYPE(event), "fields", GST_TYPE_STRUCTURE, fields, nullptr));
  gst_event_set_seqnum(marker, gst_event_get_seqnum(event));
  gst_event_unref(event);
  return marker;
}

gboolean gst_gpf_event_is_marker(GstEvent *event) {
  return gst_event_has_name(event, MARKER_NAME);
}

GstEvent *gst_gpf_marker_add_depth(GstEvent *marker, int increment) {
  marker = gst_event_make_writable(marker);
  add_depth(gst_event_writable_structure(marker), increment);
  return marker;
}

GstEvent *gst_gpf_marker_unwrap(GstEvent *marker, guint64 *offset) {
  const GstStructure *marker_fields = gst_event_get_structure(marker);
  GstStructure *fields = nullptr;
  int type = 0;
  if (get_depth(marker_fields) > 0 ||
      !gst_structure_get(marker_fields, "offset", G_TYPE_UINT64, offset, "type", G_TYPE_INT, &type,
                         "fields", GST_TYPE_STRUCTURE, &fields, nullptr))
    return nullptr;
  GstEvent *event = gst_event_new_custom(type, fields);
  gst_event_set_seqnum(event, gst_event_get_seqnum(marker));
  return event;
}

GstEvent *gst_gpf_timestamp_event_new(GstClockTime time, gboolean is_discontinuous) {
  return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                              gst_structure_new(TIMESTAMP_NAME, "time", G_TYPE_UINT64, time,
                                                "discont", G_TYPE_BOOLEAN, is_discontinuous,
                                                nullptr));
}

gboolean gst_gpf_timestamp_event_parse(GstEvent *event, GstClockTime *time,
                                       gboolean *is_discontinuous) {
  return gst_event_has_name(event, TIMESTAMP_NAME) &&
         gst_structure_get(gst_event_get_structure(event), "time", G_TYPE_UINT64, time, "discont",
                           G_TYPE_BOOLEAN, is_discontinuous, nullptr);
}

GstCaps *gst_gpf_query_original_caps(GstPad *encoded_pad) {
  g_autoptr(GstQuery) query =
      gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(QUERY_NAME));
  g_autoptr(GstCaps) caps = nullptr;
  if (!gst_pad_peer_query(encoded_pad, query) ||
      !gst_structure_get(gst_query_get_structure(query), "caps", GST_TYPE_CAPS, &caps, nullptr))
    return nullptr;
  return gst_gpf_caps_strip_memory_features(caps);
}

gboolean gst_gpf_is_original_caps_query(GstQuery *query) {
  const GstStructure *fields = gst_query_get_structure(query);
  return GST_QUERY_TYPE(query) == GST_QUERY_CUSTOM && fields &&
         gst_structure_has_name(fields, QUERY_NAME);
}

gboolean gst_gpf_handle_original_caps_query(GstQuery *query, GstPad *opposite_pad,
                                            gboolean arrived_on_encoded_pad) {
  GstStructure *fields = gst_query_writable_structure(query);
  if (arrived_on_encoded_pad && get_depth(fields) == 0) {
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(opposite_pad, nullptr);
    gst_structure_set(fields, "caps", GST_TYPE_CAPS, caps, nullptr);
    return TRUE;
  }
  /* A tee sends the same query to its next branch if this one does not answer. */
  int increment = arrived_on_encoded_pad ? -1 : 1;
  add_depth(fields, increment);
  gboolean answered = gst_pad_peer_query(opposite_pad, query);
  add_depth(gst_query_writable_structure(query), -increment);
  return answered;
}
