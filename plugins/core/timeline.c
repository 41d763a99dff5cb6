#include "core/timeline.h"

#include <gst/audio/audio.h>
#include <gst/video/video.h>

#include "core/caps.h"

void gst_gpf_timeline_set_caps(GstGpfTimeline *timeline, const GstCaps *caps) {
  GstClockTime time = gst_gpf_timeline_get_time(timeline);
  GstAudioInfo audio;
  GstVideoInfo video;
  if (gst_gpf_caps_have_type(caps, "video/x-raw") && gst_video_info_from_caps(&video, caps))
    *timeline = (GstGpfTimeline){video.size, TRUE, video.fps_n, video.fps_d, time, 0};
  else if (gst_gpf_caps_have_type(caps, "audio/x-raw") && gst_audio_info_from_caps(&audio, caps))
    *timeline = (GstGpfTimeline){audio.bpf, FALSE, audio.rate, 1, time, 0};
  else
    *timeline = (GstGpfTimeline){.origin = time};
}

void gst_gpf_timeline_set_time(GstGpfTimeline *timeline, GstClockTime time) {
  timeline->origin = time;
  timeline->byte_count = 0;
}

GstClockTime gst_gpf_timeline_get_time(const GstGpfTimeline *timeline) {
  if (timeline->unit_size == 0 || timeline->byte_count == 0)
    return timeline->origin;
  if (timeline->rate_numerator == 0 || !GST_CLOCK_TIME_IS_VALID(timeline->origin))
    return GST_CLOCK_TIME_NONE;
  return timeline->origin + gst_util_uint64_scale(timeline->byte_count / timeline->unit_size,
                                                  timeline->rate_denominator * GST_SECOND,
                                                  timeline->rate_numerator);
}
