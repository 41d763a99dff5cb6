/* The results of inflating. */
#pragma once

#include <glib.h>

#include "gpf/host_device.h"

G_BEGIN_DECLS

typedef enum {
  GPF_INFLATE_OK,          /* a step succeeded, and the stream continues */
  GPF_INFLATE_STREAM_END,  /* the final block has ended */
  GPF_INFLATE_TRUNCATED,   /* the input ends inside the stream */
  GPF_INFLATE_OUTPUT_FULL, /* the next symbol exceeds the output's capacity */
  GPF_INFLATE_FAILED,      /* out of memory or a CUDA error, which a GError describes */

  GPF_INFLATE_BAD_BLOCK_TYPE,
  GPF_INFLATE_BAD_STORED_SIZE,
  GPF_INFLATE_BAD_SYMBOL_COUNT,
  GPF_INFLATE_BAD_PRECODE,
  GPF_INFLATE_BAD_REPEAT,
  GPF_INFLATE_BAD_LITERAL_LENGTHS,
  GPF_INFLATE_BAD_DISTANCE_LENGTHS,
  GPF_INFLATE_BAD_LITERAL_CODE,
  GPF_INFLATE_BAD_DISTANCE_CODE,
  GPF_INFLATE_BAD_DISTANCE,
} GpfInflateStatus;

GPF_HOST_DEVICE bool gpf_inflate_status_is_corrupt(GpfInflateStatus status) {
  return status >= GPF_INFLATE_BAD_BLOCK_TYPE;
}

/* A lower-case phrase for an error message. */
const char *gpf_inflate_get_status_text(GpfInflateStatus status);

G_END_DECLS
