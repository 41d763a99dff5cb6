/* Inspects the elements that are linked to a pad, directly or not. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Calls `visit` for each element's sink pad upstream of a sink pad or downstream of a source pad.
 * Returns whether any call returned true. */
bool gst_gpf_visit_sink_pads(GstPad *origin, bool (*visit)(GstElement *, GstPad *, gpointer),
                             gpointer data);

/* Whether buffers from `srcpad` may have GST_BUFFER_FLAG_SYNC_AFTER. It makes `filesink` call
 * fsync(), which fails on a pipe or a device. */
bool gst_gpf_downstream_can_sync(GstPad *srcpad);

G_END_DECLS
