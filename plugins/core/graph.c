#include "core/graph.h"

/* A GstPadForwardFunction: adds `pad`, its peer and all pads beyond that peer to the array. */
static gboolean collect_pads(GstPad *pad, gpointer pads) {
  if (g_ptr_array_find(pads, pad, nullptr))
    return FALSE;
  g_ptr_array_add(pads, gst_object_ref(pad));
  GstPad *peer = gst_pad_get_peer(pad);
  if (peer) {
    g_ptr_array_add(pads, peer);
    gst_pad_forward(peer, collect_pads, pads);
  }
  return FALSE;
}

bool gst_gpf_visit_sink_pads(GstPad *origin, bool (*visit)(GstElement *, GstPad *, gpointer),
                             gpointer data) {
  g_autoptr(GPtrArray) pads = g_ptr_array_new_with_free_func(gst_object_unref);
  collect_pads(origin, pads);
  bool matched = false;
  for (guint i = 1; i < pads->len; i++) {
    GstPad *pad = pads->pdata[i];
    g_autoptr(GstElement) element = gst_pad_get_parent_element(pad);
    if (element && GST_PAD_IS_SINK(pad))
      matched |= visit(element, pad, data);
  }
  return matched;
}

static bool writes_special_file(GstElement *element, GstPad *sinkpad, gpointer unused) {
  if (!GST_IS_URI_HANDLER(element))
    return false;
  g_autofree char *uri = gst_uri_handler_get_uri(GST_URI_HANDLER(element));
  g_autofree char *path = uri ? g_filename_from_uri(uri, nullptr, nullptr) : nullptr;
  return path && g_file_test(path, G_FILE_TEST_EXISTS) &&
         !g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

bool gst_gpf_downstream_can_sync(GstPad *srcpad) {
  return !gst_gpf_visit_sink_pads(srcpad, writes_special_file, nullptr);
}
