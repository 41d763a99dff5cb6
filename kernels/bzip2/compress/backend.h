/* Back-end interface of the compressor: split a batch into blocks, encode the blocks, and write
 * them at the bit offsets that the framing assigns. */
#pragma once

#include "bzip2/format.h"
#include "gpf/codec.h"

G_BEGIN_DECLS

/* Run-length encoding splits the input greedily into runs of 1 to this many equal bytes. A block
 * holds as many whole runs as fit, so block boundaries depend only on the input. */
#define GPF_BZ_MAX_RUN_LENGTH 255

GPF_HOST_DEVICE unsigned gpf_bz_get_encoded_run_size(unsigned run_length) {
  return run_length < GPF_BZ_RUN_THRESHOLD ? run_length : GPF_BZ_RUN_THRESHOLD + 1;
}

/* libbz2 ends a block at this size, so input up to this size gives exactly one block. */
GPF_HOST_DEVICE uint32_t gpf_bz_get_block_limit(unsigned level) {
  return level * GPF_BZ_LEVEL_BYTES - 19;
}

typedef struct {
  guint segment; /* `split_input` sets this, `offset` and `size` */
  gsize offset;  /* in the batch's input; only on the GPU */
  gsize size;
  guint32 crc; /* `encode_blocks` sets this and `bit_count` */
  guint32 bit_count;
  guint64 first_bit; /* set by the framing: the first bit after the block's CRC */
} GpfBzBlock;

typedef struct {
  guint64 first_bit;
  guint32 value;
  guint32 bit_count;
} GpfBzField;

/* Output layout of a batch: the blocks and the framing fields. All other bits are zero. */
typedef struct {
  const GpfBzBlock *blocks;
  guint block_count;
  const GpfBzField *fields;
  guint field_count;
  gsize size;
} GpfBzLayout;

/* The incomplete last block of an open stream. */
typedef struct {
  GpfBytes *bytes; /* nullable: from the GPU its input, and from the CPU its run-length encoding */
  struct {
    gsize input_size; /* this and `crc` exclude the last run, as `bytes` does */
    guint32 crc;
    guint8 run_byte;  /* the last run, which may still grow */
    guint run_length; /* 0 unless the block is encoded */
  } encoded;
} GpfBzPendingBlock;

/* The state that a compressor's jobs share. */
typedef struct {
  guint level;
  GpfBzPendingBlock pending; /* accessed in GPF_SECTION_INPUT */
  int busy_block_count;      /* atomic: the blocks that the CPU is encoding */
  guint run_length_gain;     /* atomic: input per encoded byte in the last batch on the CPU */
} GpfBzCompressState;

/* Back-end state for one batch. */
typedef struct GpfBzJob GpfBzJob;

typedef struct {
  /* All arguments must outlive the job. All later calls report to `error`. */
  GpfBzJob *(*create_job)(const GpfBatch *batch, GpfBzCompressState *state, GError **error);
  /* Appends GpfBzBlock entries that cover the whole input, and an encoded pending block. */
  gboolean (*split_input)(GpfBzJob *job, GArray *blocks);
  /* Makes `block`, the last one, the pending block. Keeps no reference to host input, which may be
   * a buffer that the caller's pool is waiting for. */
  gboolean (*defer_last_block)(GpfBzJob *job, const GpfBzBlock *block);
  /* Encodes the first `block_count` blocks; `block_count` is at least 1. */
  gboolean (*encode_blocks)(GpfBzJob *job, GpfBzBlock *blocks, guint block_count);
  GpfBytes *(*write_output)(GpfBzJob *job, const GpfBzLayout *layout);
  void (*free_job)(GpfBzJob *job);
  GpfBatchLimits (*get_batch_limits)(const GpfContext *context, const GpfBzCompressState *state);
} GpfBzCompressBackend;

extern const GpfBzCompressBackend gpf_bz_compress_cpu;
extern const GpfBzCompressBackend gpf_bz_compress_cuda;

G_END_DECLS
