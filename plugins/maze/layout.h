/* What accompanies a maze's cells between elements: its caps, and the parser's findings. */
#pragma once

#include <gst/gst.h>

#include "gpf/maze.h"

#define GST_GPF_MAZE_TYPE "application/x-maze"
#define GST_GPF_MAZE_CAPS GST_GPF_MAZE_TYPE ", width = (int) [ 1, MAX ], height = (int) [ 1, MAX ]"
#define GST_GPF_FRAMERATES "framerate = (fraction) [ 0/1, MAX ]"

/* Sets the fields of the writable `caps`; those that have their default are omitted. */
void gst_gpf_maze_layout_to_caps(const GpfMazeLayout *layout, GstCaps *caps);
gboolean gst_gpf_maze_layout_from_caps(GpfMazeLayout *layout, const GstCaps *caps, GError **error);

/* The `endpoint_findings` of a GpfMazeFile, as a meta. The getter returns nullptr without one. */
void gst_gpf_buffer_add_endpoint_findings(GstBuffer *buffer, const char *findings);
const char *gst_gpf_buffer_get_endpoint_findings(GstBuffer *buffer);
