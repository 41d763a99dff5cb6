/* The sink side of a byte filter: decides where streams and frames begin and end, and feeds them to
 * the scheduler. Functions run under the sink pad's stream lock, unless they say otherwise. */
#pragma once

#include <gst/video/video.h>

#include "core/bytefilter.h"
#include "core/output.h"

G_BEGIN_DECLS

typedef struct {
  GstGpfByteFilter *element;
  GstPad *pad;
  GstGpfBackendState *backend_state;
  GstGpfOutput *output;
  GstGpfFraming framing;
  GstClockTime flush_interval; /* GST_CLOCK_TIME_NONE is automatic */

  GstCaps *caps;
  gboolean is_image_sequence;  /* each buffer is an image file */
  gboolean caps_are_typefound; /* from each of those files */
  GstVideoInfo video;          /* of `caps`, if `is_video` */
  gboolean is_video;
  GstEvent *segment; /* NULL before the first, and after a flush */
  GstFormat format;
  gboolean is_framed; /* other threads read it atomically */
  gboolean is_stream_open;
  gboolean follows_stream;    /* a change of caps has ended the preceding stream */
  guint64 upstream_offset;    /* in its BYTES segment; GST_BUFFER_OFFSET_NONE if any is valid */
  guint64 offset;             /* bytes since the start or the last flush */
  GstGpfTimeline timeline;    /* what a decoder computes from the markers so far */
  GstClockTime sync_interval; /* between frames that get GST_BUFFER_FLAG_SYNC_AFTER, or NONE */
  GstClockTime next_sync_time;
  gboolean flow_returned;  /* upstream has received a fatal flow return, and posts the error */
  GstElement *pipe_source; /* from gst_gpf_enlarge_pipe_reads() */
} GstGpfInput;

void gst_gpf_input_init(GstGpfInput *input, GstGpfByteFilter *element, GstPad *sinkpad,
                        GstGpfOutput *output);

/* Warns of lost input, and resets all state of the input and the output. */
void gst_gpf_input_stop(GstGpfInput *input);

/* These take ownership of `buffer` and `event`. */
GstFlowReturn gst_gpf_input_chain(GstGpfInput *input, GstBuffer *buffer);
gboolean gst_gpf_input_handle_event(GstGpfInput *input, GstEvent *event);

/* For pull mode: memory to read into, or NULL after a failure; and the data that was read. */
GpfBytes *gst_gpf_input_allocate(GstGpfInput *input, gboolean is_parallel_read);
void gst_gpf_input_write(GstGpfInput *input, GpfBytes *bytes, GpfWriteFlags flags);

/* Interrupts every wait, until the next flush. Any thread. */
void gst_gpf_input_cancel(GstGpfInput *input);

/* The flush interval in effect, or 0. Any thread. */
GstClockTime gst_gpf_input_get_flush_interval(const GstGpfInput *input, gboolean is_live);

G_END_DECLS
