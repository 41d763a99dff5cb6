/* Resolves the preroll deadlock of an element that buffers much input before its next output.
 *
 * A `tee` or a demuxer blocks when the sink of one branch has prerolled and that branch's queue is
 * full. An element in another branch then gets no more input, so its own sink never prerolls. A
 * watchdog thread detects this state and prerolls the sinks downstream with a GAP event. The event
 * goes directly to each sink, because parsers, encoders and muxers drop or reject it without caps.
 *
 * The thread exists only if upstream branches. The element does not have to handle any event. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* All fields are private. */
typedef struct {
  GstPad *sinkpad;
  GstPad *srcpad;
  gboolean has_input;
  guint activity_count; /* atomic: input and output buffers */
  gboolean has_output;  /* atomic */

  GThread *watchdog;
  GMutex lock;
  GCond stop_condition;
  gboolean stopping; /* protected by `lock` */
} GstGpfPreroll;

/* For instance initialization and finalization. Takes no reference to the element's pads. */
void gst_gpf_preroll_init(GstGpfPreroll *preroll, GstPad *sinkpad, GstPad *srcpad);
void gst_gpf_preroll_clear(GstGpfPreroll *preroll);

/* Call for each input buffer, with the sink pad's stream lock held, as in a chain function. */
void gst_gpf_preroll_record_input(GstGpfPreroll *preroll);

/* Call before pushing each output buffer, from any thread. */
void gst_gpf_preroll_record_output(GstGpfPreroll *preroll);

/* Call on FLUSH_STOP, and in PAUSED_TO_READY once the pads are inactive. Never waits for a sink. */
void gst_gpf_preroll_reset(GstGpfPreroll *preroll);

G_END_DECLS
