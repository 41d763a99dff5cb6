/* What caps mean to the byte filters. NULL stands for no caps throughout. */
#pragma once

#include <gst/gst.h>

#include "gpf/bytes.h"

gboolean gst_gpf_caps_have_type(const GstCaps *caps, const char *media_type);

/* Whether the caps are equal but for `streamheader`, which muxers update within one stream. */
gboolean gst_gpf_caps_have_same_format(const GstCaps *caps, const GstCaps *other);

/* `caps` without `memory:` features, which is how a byte filter sees mapped buffers. */
GstCaps *gst_gpf_caps_strip_memory_features(const GstCaps *caps);

/* Answers a CAPS or ACCEPT_CAPS query to `sinkpad` with `allowed`, or with the template caps if
 * that is NULL, in each type of memory that can be mapped to host bytes. */
gboolean gst_gpf_query_readable_caps(GstPad *sinkpad, GstQuery *query, GstCaps *allowed);

/* An encoder's output caps. */
GstCaps *gst_gpf_caps_encode(const char *type, const GstCaps *input, gboolean framed);

/* The `original-caps` field of an encoder's output caps. */
GstCaps *gst_gpf_caps_get_original(const GstCaps *encoded);

/* Caps that `srcpad`'s peer accepts for a stream that begins with `start`. */
GstCaps *gst_gpf_caps_typefind(GstPad *srcpad, GpfBytes *start);
