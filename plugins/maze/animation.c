#include "maze/animation.h"

static constexpr int DEFAULT_FRAME_RATE = 30;

static GstClockTime get_next_timestamp(const GstGpfMazeAnimation *animation) {
  if (animation->frames_done == 0)
    return animation->rate_start_time;
  return animation->rate_start_time +
         gst_util_uint64_scale(animation->frames_done, animation->rate_denominator * GST_SECOND,
                               animation->rate_numerator);
}

void gst_gpf_maze_animation_fixate_rate(GstGpfMazeAnimation *animation, GstStructure *fields) {
  if (!gst_gpf_maze_animation_is_enabled(animation))
    return;
  animation->rate_start_time = get_next_timestamp(animation);
  animation->frames_done = 0;
  gst_structure_fixate_field_nearest_fraction(fields, "framerate", DEFAULT_FRAME_RATE, 1);
  gst_structure_get_fraction(fields, "framerate", &animation->rate_numerator,
                             &animation->rate_denominator);
}

static guint64 convert_to_frames(const GstGpfMazeAnimation *animation, GstClockTime duration) {
  if (duration == 0)
    return 0;
  return gst_util_uint64_scale_round(duration, animation->rate_numerator,
                                     animation->rate_denominator * GST_SECOND);
}

guint64 gst_gpf_maze_animation_count_frames(const GstGpfMazeAnimation *animation) {
  return MAX(convert_to_frames(animation, animation->solve_duration + animation->hold_duration), 1);
}

/* The first frame has no path, and the last one of `solve_duration` has all of it. */
double gst_gpf_maze_animation_get_hidden_fraction(const GstGpfMazeAnimation *animation,
                                                  guint64 frame_index) {
  guint64 frame_count = convert_to_frames(animation, animation->solve_duration);
  return frame_index + 1 >= frame_count ? 0 : 1 - (double)frame_index / (double)(frame_count - 1);
}

void gst_gpf_maze_animation_stamp_frame(GstGpfMazeAnimation *animation, GstBuffer *frame) {
  if (!gst_gpf_maze_animation_is_enabled(animation))
    return;
  GST_BUFFER_PTS(frame) = get_next_timestamp(animation);
  GST_BUFFER_DTS(frame) = GST_CLOCK_TIME_NONE;
  GST_BUFFER_OFFSET(frame) = GST_BUFFER_OFFSET_END(frame) = GST_BUFFER_OFFSET_NONE;
  if (GST_BUFFER_PTS(frame) > 0)
    GST_BUFFER_FLAG_UNSET(frame, GST_BUFFER_FLAG_DISCONT);
  animation->frames_done++;
  GST_BUFFER_DURATION(frame) = get_next_timestamp(animation) - GST_BUFFER_PTS(frame);
}

GstEvent *gst_gpf_maze_animation_convert_event(GstGpfMazeAnimation *animation, GstEvent *event) {
  if (!gst_gpf_maze_animation_is_enabled(animation))
    return event;
  if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
    animation->rate_start_time = animation->frames_done = 0;
  if (GST_EVENT_TYPE(event) != GST_EVENT_SEGMENT && GST_EVENT_TYPE(event) != GST_EVENT_GAP)
    return event;
  g_autoptr(GstEvent) original = event;
  if (GST_EVENT_TYPE(original) == GST_EVENT_GAP)
    return nullptr;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  GstEvent *replacement = gst_event_new_segment(&segment);
  gst_event_set_seqnum(replacement, gst_event_get_seqnum(original));
  return replacement;
}
