/* The timeline of an element that turns each maze into frames in which its path grows. The frames
 * of all mazes are consecutive from time 0. While disabled, it has one frame per maze, and changes
 * neither buffers nor events. */
#pragma once

#include <gst/gst.h>

typedef struct {
  GstClockTime solve_duration; /* the settings; all else starts at zero */
  GstClockTime hold_duration;

  int rate_numerator;
  int rate_denominator;
  GstClockTime rate_start_time; /* when the rate last changed */
  guint64 frames_done;          /* since then */
} GstGpfMazeAnimation;

static inline bool gst_gpf_maze_animation_is_enabled(const GstGpfMazeAnimation *animation) {
  return animation->solve_duration > 0 || animation->hold_duration > 0;
}

/* Fixates the frame rate in the `fields` of the output caps, and adopts it. */
void gst_gpf_maze_animation_fixate_rate(GstGpfMazeAnimation *animation, GstStructure *fields);

/* The frames of each maze, and the `hidden_fraction` of a GpfMazeRequest for each. */
guint64 gst_gpf_maze_animation_count_frames(const GstGpfMazeAnimation *animation);
double gst_gpf_maze_animation_get_hidden_fraction(const GstGpfMazeAnimation *animation,
                                                  guint64 frame_index);

/* Sets the timestamps of the next frame. */
void gst_gpf_maze_animation_stamp_frame(GstGpfMazeAnimation *animation, GstBuffer *frame);

/* Takes a downstream event, and returns the one to forward or nullptr. */
GstEvent *gst_gpf_maze_animation_convert_event(GstGpfMazeAnimation *animation, GstEvent *event);
