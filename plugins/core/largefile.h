/* `filesrc` reads on one thread, which is slower than the GPU works. So a large file is
 * read on several, through a duplicate of its descriptor, beside `filesrc`, which still reports
 * EOS and flushes. */
#pragma once

#include <gst/gst.h>

#include "gpf/bytes.h"

G_BEGIN_DECLS

/* A descriptor, for pread() only, of the file of the `filesrc` that `sinkpad` pulls from, if it is
 * large; else -1. */
int gst_gpf_file_open(GstPad *sinkpad);

/* Fills `destination` from `offset`. FALSE if the range must be pulled instead, which also reports
 * the cause. */
gboolean gst_gpf_file_read(int file, GstPad *sinkpad, GpfContext *context, guint64 offset,
                           GpfBytes *destination);

G_END_DECLS
