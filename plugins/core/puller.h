/* Reads a source in pull mode. `filesrc` pushes 4 KiB at a time; pulling reads large ranges
 * directly into the memory that the back end uses. Pull mode has no events, so the puller creates
 * them. */
#pragma once

#include "core/input.h"

G_BEGIN_DECLS

typedef struct {
  GstGpfInput *input;
  int file; /* see largefile.h; else -1 */
} GstGpfPuller;

/* Whether pulling from the peer of `sinkpad` gives the bytes that it would push. */
gboolean gst_gpf_can_pull(GstPad *sinkpad);

void gst_gpf_puller_init(GstGpfPuller *puller, GstGpfInput *input);

/* Start and stop the task of the input's pad. Starting also resumes it after a flush. */
gboolean gst_gpf_puller_start(GstGpfPuller *puller);
gboolean gst_gpf_puller_stop(GstGpfPuller *puller);

G_END_DECLS
