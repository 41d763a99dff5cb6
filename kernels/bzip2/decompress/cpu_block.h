/* Decodes confirmed blocks on the CPU, from their symbols to verified output. */
#pragma once

#include "bzip2/decompress/cpu_stages.h"

typedef struct {
  /* Set by the caller, with all other fields zero. */
  const GpfBzJob *job;
  const GpfBzBlock *block;
  GpfBzSymbols *symbols; /* its bytes are consumed; nullptr to decode them from the window */
  guint part_count;

  /* Valid between stages. */
  GpfBzSymbols *owned_symbols;
  GpfBzPart *parts;
  GpfBytes *runs;
  GpfBytes *links;
  GpfBytes *scratch;
  GpfBzTraversal traversal;

  /* The result: at most 2 MiB, however much the block expands. */
  GError *error;
  GpfBytes *output;
  GpfBytes *remainder; /* what does not fit in `output`, or nullptr */
  gboolean is_remainder_encoded;
  gsize retained_bytes;
} GpfBzBlockTask;

/* Runs all stages of `task` on the calling thread. */
void gpf_bz_decode_block(GpfBzBlockTask *task);

/* Runs one stage at a time for all parts of all `tasks`, on the worker threads. */
void gpf_bz_decode_blocks_by_stage(GpfBzBlockTask *tasks, guint task_count);

/* Emits the output of a decoded `task`, or propagates its error. */
gboolean gpf_bz_emit_block(GpfBzBlockTask *task, GError **error);

void gpf_bz_clear_block_task(GpfBzBlockTask *task);
