/* What a sink pad can learn of its upstream. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* A reference to the element that `sinkpad` is linked to, or NULL. */
GstElement *gst_gpf_get_upstream_element(GstPad *sinkpad);

/* Whether `element` is a GstBaseSrc of bytes without `num-buffers`, a range or a pending seek. */
gboolean gst_gpf_is_unlimited_source(GstElement *element);

/* Whether `sinkpad` or its peer has a probe, which expects to see the source's own buffers. */
gboolean gst_gpf_link_is_probed(GstPad *sinkpad);

/* The bytes in the whole input, or 0 if upstream does not know. */
guint64 gst_gpf_get_upstream_size(GstPad *sinkpad);

/* Whether the URI of the source has `scheme`, such as "file". The query passes
 * through queues, but not through byte filters. */
gboolean gst_gpf_upstream_has_scheme(GstPad *sinkpad, const char *scheme);

/* Whether `buffer`, which has reached `sinkpad`, is one whole file from `multifilesrc`. */
gboolean gst_gpf_buffer_is_whole_file(GstPad *sinkpad, GstBuffer *buffer);

/* Whether the source is live. */
gboolean gst_gpf_upstream_is_live(GstPad *sinkpad);

G_END_DECLS
