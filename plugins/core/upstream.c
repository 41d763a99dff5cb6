#include "core/upstream.h"

#include <gst/base/gstbasesrc.h>

GstElement *gst_gpf_get_upstream_element(GstPad *sinkpad) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(sinkpad);
  return peer ? gst_pad_get_parent_element(peer) : nullptr;
}

gboolean gst_gpf_is_unlimited_source(GstElement *element) {
  if (!GST_IS_BASE_SRC(element))
    return FALSE;
  const GstBaseSrc *source = GST_BASE_SRC(element);
  GST_OBJECT_LOCK(element);
  gboolean is_unlimited = source->num_buffers < 0 && !source->pending_seek &&
                          source->segment.format == GST_FORMAT_BYTES &&
                          source->segment.start == 0 && source->segment.stop == G_MAXUINT64;
  GST_OBJECT_UNLOCK(element);
  return is_unlimited;
}

gboolean gst_gpf_link_is_probed(GstPad *sinkpad) {
  g_autoptr(GstPad) peer = gst_pad_get_peer(sinkpad);
  return !peer || g_atomic_int_get(&peer->num_probes) > 0 ||
         g_atomic_int_get(&sinkpad->num_probes) > 0;
}

guint64 gst_gpf_get_upstream_size(GstPad *sinkpad) {
  gint64 total = 0;
  return gst_pad_peer_query_duration(sinkpad, GST_FORMAT_BYTES, &total) ? MAX(total, 0) : 0;
}

gboolean gst_gpf_upstream_has_scheme(GstPad *sinkpad, const char *scheme) {
  g_autoptr(GstQuery) query = gst_query_new_uri();
  g_autofree char *uri = nullptr;
  if (gst_pad_peer_query(sinkpad, query))
    gst_query_parse_uri(query, &uri);
  return uri && gst_uri_has_protocol(uri, scheme);
}

gboolean gst_gpf_upstream_is_live(GstPad *sinkpad) {
  g_autoptr(GstQuery) query = gst_query_new_latency();
  gboolean is_live = FALSE;
  if (gst_pad_peer_query(sinkpad, query))
    gst_query_parse_latency(query, &is_live, nullptr, nullptr);
  return is_live;
}

/* Elements such as `bz2dec` forward the URI query but not the buffer boundaries. Only a buffer that
 * is still as `multifilesrc` made it has both of its byte offsets. GStreamer 1.22 and 1.28 misspell
 * the scheme. */
gboolean gst_gpf_buffer_is_whole_file(GstPad *sinkpad, GstBuffer *buffer) {
  return GST_BUFFER_OFFSET_END_IS_VALID(buffer) &&
         GST_BUFFER_OFFSET_END(buffer) - GST_BUFFER_OFFSET(buffer) == gst_buffer_get_size(buffer) &&
         (gst_gpf_upstream_has_scheme(sinkpad, "multifle") ||
          gst_gpf_upstream_has_scheme(sinkpad, "multifile"));
}
