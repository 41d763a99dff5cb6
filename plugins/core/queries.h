/* A byte filter's answers to queries, and to seeks. They may come from any thread. */
#pragma once

#include "core/input.h"

G_BEGIN_DECLS

gboolean gst_gpf_handle_sink_query(GstGpfInput *input, GstQuery *query);
gboolean gst_gpf_handle_src_query(GstGpfInput *input, GstQuery *query);

/* Takes ownership of `event`. */
gboolean gst_gpf_handle_src_event(GstGpfInput *input, GstEvent *event);

G_END_DECLS
