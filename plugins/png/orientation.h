/* The image-orientation tag of a stream. */
#pragma once

#include <gst/gst.h>

/* GPF_ORIENTATION_ flags from the tags of each scope. All zero is the state without a tag. */
typedef struct {
  guint by_scope[GST_TAG_SCOPE_GLOBAL + 1];
  bool has_stream_tag;
} GstGpfOrientationTags;

/* A stream's own tag overrides a global one. */
guint gst_gpf_get_orientation(const GstGpfOrientationTags *tags);

/* Updates `tags` from a TAG or STREAM_START event, which it takes. Returns the event to forward, in
 * which the orientation is `rotate-0`, so that downstream does not apply it again. */
GstEvent *gst_gpf_consume_orientation(GstGpfOrientationTags *tags, GstEvent *event);
