/* The input of a block on the CPU, which may have started in an earlier batch. */
#pragma once

#include "bzip2/compress/cpu/stages.h"

/* Three consecutive parts, each of which may be empty. */
typedef struct {
  GpfBytes *prefix; /* nullable: the runs that ended in earlier batches, run-length encoded */
  guint32 prefix_crc;
  gsize prefix_input_size;

  guint8 run_byte; /* the run at the start of the batch */
  guint run_length;

  const guint8 *input; /* whole runs in the batch */
  GpfBzExtent extent;
} GpfBzBlockSource;

guint32 gpf_bz_get_encoded_size(const GpfBzBlockSource *source);

/* Run-length encodes `source`, and returns its CRC. May overwrite 64 bytes after the output. */
guint32 gpf_bz_encode_source(const GpfBzBlockSource *source, guint8 *output);

/* Takes `pending`, which is empty or encoded, and extends its last run into `input`. The result's
 * `input` starts after that run, and its `extent` is empty. */
GpfBzBlockSource gpf_bz_resume_pending_block(GpfBzPendingBlock *pending, const guint8 *input,
                                             gsize input_size);

/* Copies `source`, which reaches the end of its batch, to the empty `pending`. */
gboolean gpf_bz_store_pending_block(GpfBzPendingBlock *pending, GpfBzBlockSource source,
                                    GpfContext *context, GError **error);

/* If `pending` is encoded, replaces it by its input, for the GPU. */
gboolean gpf_bz_decode_pending_block(GpfBzPendingBlock *pending, GpfContext *context,
                                     GError **error);
