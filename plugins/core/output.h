/* The source side of a byte filter: converts a codec's output into buffers, and keeps caps,
 * segments and other events in order with them.
 *
 * The sink callbacks run on the scheduler's threads, one at a time. The streaming thread calls the
 * other functions only after it has drained the scheduler, unless they say otherwise. */
#pragma once

#include "core/backend.h"
#include "core/latency.h"
#include "core/packetizer.h"
#include "core/preroll.h"
#include "gpf/session.h"

G_BEGIN_DECLS

/* Events that precede an error. On the first, an encoder downstream ends its stream, so that the
 * verified data is a valid file. After the second it never does. */
#define GST_GPF_FINISH_EVENT "GstGpfFinish"
#define GST_GPF_ABORT_EVENT "GstGpfAbort"

typedef struct {
  GstElement *element;
  GstPad *pad;
  GstGpfBackendState *backend_state;
  GstGpfPreroll preroll;
  GstGpfLatency latency;

  GstFlowReturn flow;             /* atomic: why the output has stopped */
  gboolean is_unlinked;           /* atomic: the last push returned GST_FLOW_NOT_LINKED */
  gboolean accepts_device_memory; /* atomic */
  gboolean sync_requested;        /* atomic: buffers get GST_BUFFER_FLAG_SYNC_AFTER */
  gboolean syncs_streams;         /* so does the last buffer of each stream */
  gsize offset;                   /* atomic: bytes since the start or the last flush */

  gboolean is_framed;
  GAsyncQueue *frames; /* for each frame in flight, an empty buffer with its metadata */

  gboolean has_caps;       /* FALSE while a decoder waits for output to typefind */
  GstCaps *caps;           /* NULL if downstream gets none */
  GstEvent *input_segment; /* NULL before the first */
  gboolean segment_sent;
  GQueue deferred_events; /* sticky events that must follow the caps and the segment */
  GQueue markers;         /* events from the encoder, each due at an offset */
  GstGpfPacketizer packetizer;
} GstGpfOutput;

void gst_gpf_output_init(GstGpfOutput *output, GstGpfBackendState *backend_state, GstPad *sinkpad,
                         GstPad *srcpad);
void gst_gpf_output_clear(GstGpfOutput *output);

/* Resets the state that a flush discards; or all state, when the element stops. */
void gst_gpf_output_flush(GstGpfOutput *output);
void gst_gpf_output_stop(GstGpfOutput *output);

/* The callbacks for a new scheduler. */
GpfSink gst_gpf_output_get_sink(GstGpfOutput *output);

/* Sets the format of the output that follows. With NULL `caps` it is typefound, unless earlier
 * output has caps. */
void gst_gpf_output_configure(GstGpfOutput *output, GstCaps *caps, gboolean is_framed,
                              GstEvent *input_segment);

/* Copies the metadata of `input` for the next frame without any. Needs no drain. */
void gst_gpf_output_add_frame(GstGpfOutput *output, GstBuffer *input, gboolean sync_after);

/* Takes a serialized `event`, and sends it now or as soon as it is in order. */
gboolean gst_gpf_output_push_event(GstGpfOutput *output, GstEvent *event);

/* Takes `event`, and sends it after `offset` bytes of output. */
void gst_gpf_output_schedule_event(GstGpfOutput *output, GstEvent *event, guint64 offset);

/* Stops the output with `flow`. Returns FALSE if it had stopped already. Any thread. */
gboolean gst_gpf_output_set_flow(GstGpfOutput *output, GstFlowReturn flow);

/* GST_FLOW_OK until the output has stopped. Any thread. */
gboolean gst_gpf_output_is_running(GstGpfOutput *output);

/* The flow return for upstream. GST_FLOW_NOT_LINKED lasts only until a RECONFIGURE. Any thread. */
GstFlowReturn gst_gpf_output_get_flow(GstGpfOutput *output);

/* Stops the output, and posts `error` once all output and the event `event_name` have reached the
 * sink. Does nothing if the output had stopped. */
void gst_gpf_output_fail(GstGpfOutput *output, const GError *error, const char *event_name);

G_END_DECLS
