/* The state that one batch passes to the next.
 *
 * An ordered section cannot hold it, because a batch leaves all sections at its first output, and a
 * highly compressed batch must emit before it has decoded all its input. So batches exchange only
 * references in a section. Each batch writes its own handoff once, which also lets the scheduler
 * repeat a batch from its predecessor's. */
#pragma once

#include "gzip/decompress/framing.h"

typedef enum {
  GPF_HANDOFF_EMPTY,
  GPF_HANDOFF_PARSED,   /* `framing` and `checkpoint` are set */
  GPF_HANDOFF_RESOLVED, /* `window` is set too */
  GPF_HANDOFF_VERIFIED, /* `crc` is set too */
  GPF_HANDOFF_CLOSED,   /* nothing more will be set */
} GpfHandoffStage;

typedef struct {
  GpfGzipFraming framing;
  GpfInflateCheckpoint checkpoint; /* this and `window` only in GPF_GZIP_IN_DEFLATE */
  guint8 window[GPF_DEFLATE_WINDOW_BYTES];
  guint32 crc; /* of the current member's output so far */

  GMutex lock;
  GCond changed;
  GpfHandoffStage stage;
  gboolean is_closed;
} GpfGzipHandoff;

/* A GpfGzipHandoff in a GpfBytes, which is the type of reference that GpfCodecState saves. */
GpfBytes *gpf_gzip_handoff_new(void);

static inline GpfGzipHandoff *gpf_gzip_handoff_get_data(const GpfBytes *handoff) {
  return (GpfGzipHandoff *)handoff->data;
}

void gpf_gzip_handoff_publish(GpfBytes *handoff, GpfHandoffStage stage);

/* Fails with GPF_ERROR_CANCELLED if the handoff is closed before it reaches `stage`. */
gboolean gpf_gzip_handoff_wait(GpfBytes *handoff, GpfHandoffStage stage, GError **error);
