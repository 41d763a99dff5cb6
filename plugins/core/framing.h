/* What `framing=auto` decides: whether the boundaries of input buffers carry meaning. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* Whether each buffer that reaches `sinkpad` with `caps`, which may be NULL, in a segment of
 * `format` is a frame. */
gboolean gst_gpf_input_is_framed(GstPad *sinkpad, const GstCaps *caps, GstFormat format);

/* The media type of `buffer`, which is a whole file, as caps without fields. Never NULL. */
GstCaps *gst_gpf_find_file_type(GstPad *sinkpad, GstBuffer *buffer);

G_END_DECLS
