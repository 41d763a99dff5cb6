/* Reads a maze from a raw video frame in any format. */
#pragma once

#include <gst/video/video.h>

#include "gpf/maze_file.h"

/* As gpf_maze_parse_image(). The format of `info` must have an unpack function. */
gboolean gst_gpf_maze_parse_frame(GpfContext *context, const GstVideoInfo *info, GstBuffer *buffer,
                                  const GpfMazeParseOptions *options, GpfMazeFile *maze,
                                  GError **error);
