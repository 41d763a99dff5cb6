/* `fdsrc` reads 4 KiB at a time from a pipe that holds 64 KiB. The system calls and context
 * switches for those sizes, not the elements, limit such a pipeline to about 1 GB/s. */
#pragma once

#include <gst/gst.h>

/* If `sinkpad` is linked to an `fdsrc` on a pipe, with the default `blocksize` and nothing that
 * counts or observes its buffers, enlarges the pipe and the reads. A read still returns as soon as
 * any data is available. Returns a reference to that source, or NULL. */
GstElement *gst_gpf_enlarge_pipe_reads(GstPad *sinkpad);

/* Restores the `blocksize` of such a source, and releases the reference. */
void gst_gpf_restore_pipe_reads(GstElement *source);
