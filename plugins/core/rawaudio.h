/* Non-interleaved raw audio, whose planes may lie anywhere in a buffer. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* A new reference to the content of `buffer`, with the planes of its GstAudioMeta, if it has one,
 * contiguous and in order. */
GstBuffer *gst_gpf_pack_audio_planes(GstBuffer *buffer);

/* If `caps`, which may be NULL, are non-interleaved audio, describes contiguous planes. */
void gst_gpf_add_planar_audio_meta(GstBuffer *buffer, const GstCaps *caps);

G_END_DECLS
