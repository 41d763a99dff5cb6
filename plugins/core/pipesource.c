#include "core/pipesource.h"

#include <fcntl.h>
#include <gst/base/gstbasesrc.h>

#include "core/upstream.h"

static constexpr guint DEFAULT_BLOCKSIZE = 4096;
/* Fits a core's L2 cache, and is large enough for a session to borrow the buffer without a copy. */
static constexpr guint LARGE_BLOCKSIZE = 256 * 1024;
/* The default limit for a process without privileges. */
static constexpr int PIPE_BYTES = 1024 * 1024;

GstElement *gst_gpf_enlarge_pipe_reads(GstPad *sinkpad) {
  g_autoptr(GstElement) source = gst_gpf_get_upstream_element(sinkpad);
  if (!source || !g_str_equal(G_OBJECT_TYPE_NAME(source), "GstFdSrc") ||
      !gst_gpf_is_unlimited_source(source) || gst_gpf_link_is_probed(sinkpad) ||
      gst_base_src_get_blocksize(GST_BASE_SRC(source)) != DEFAULT_BLOCKSIZE)
    return nullptr;
  int descriptor = -1;
  g_object_get(source, "fd", &descriptor, nullptr);
  int pipe_size = fcntl(descriptor, F_GETPIPE_SZ);
  if (pipe_size < 0)
    return nullptr;
  if (pipe_size < PIPE_BYTES)
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
  gst_base_src_set_blocksize(GST_BASE_SRC(source), LARGE_BLOCKSIZE);
  return g_steal_pointer(&source);
}

void gst_gpf_restore_pipe_reads(GstElement *source) {
  if (gst_base_src_get_blocksize(GST_BASE_SRC(source)) == LARGE_BLOCKSIZE)
    gst_base_src_set_blocksize(GST_BASE_SRC(source), DEFAULT_BLOCKSIZE);
  gst_object_unref(source);
}
