/* Runs a codec with no element around it, in batches of a chosen size. */
#pragma once

#include "gpf/session.h"

typedef struct {
  GpfContext *context; /* if its GPU is open, the codec runs there and its output stays there */
  gsize batch_bytes;
  guint max_in_flight; /* 0 runs each input on the calling thread, if it fits one batch */
} CodecSetup;

typedef struct {
  GPtrArray *output; /* GpfBytes, as emitted */
  GArray *ends;      /* gsize: where each stream ends in the whole output */
  gsize size;
  char *error;         /* or NULL */
  gint64 microseconds; /* in the codec; only if `max_in_flight` is 0 */
} CodecResult;

/* A policy for the GPU if `context` has opened one, and otherwise for the CPU. */
GpfPolicy *create_fixed_policy(GpfContext *context);

/* Each input is a whole stream. Takes the codec. */
CodecResult codec_run(CodecSetup setup, GpfCodec *codec, GpfBytes *const *inputs,
                      guint input_count);

/* The concatenated output, in host memory. */
GBytes *codec_result_get_bytes(const CodecResult *result);

void codec_result_clear(CodecResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CodecResult, codec_result_clear)
