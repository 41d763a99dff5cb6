#include "core/rawaudio.h"

#include <gst/audio/audio.h>

#include "core/caps.h"

GstBuffer *gst_gpf_pack_audio_planes(GstBuffer *buffer) {
  const GstAudioMeta *meta = gst_buffer_get_audio_meta(buffer);
  if (!meta || !meta->offsets)
    return gst_buffer_ref(buffer);
  GstBuffer *packed = gst_buffer_new();
  for (int channel = 0; channel < meta->info.channels; channel++)
    gst_buffer_copy_into(packed, buffer, GST_BUFFER_COPY_MEMORY, meta->offsets[channel],
                         meta->samples * GST_AUDIO_INFO_WIDTH(&meta->info) / 8);
  return packed;
}

void gst_gpf_add_planar_audio_meta(GstBuffer *buffer, const GstCaps *caps) {
  GstAudioInfo info;
  if (gst_gpf_caps_have_type(caps, "audio/x-raw") && gst_audio_info_from_caps(&info, caps) &&
      info.layout == GST_AUDIO_LAYOUT_NON_INTERLEAVED)
    gst_buffer_add_audio_meta(buffer, &info, gst_buffer_get_size(buffer) / info.bpf, nullptr);
}
