/* Back-end interface of the decompressor: find magics, prescan candidate blocks, decode blocks.
 *
 * All three operate on a window, which is the tail of the previous batch followed by a batch's
 * input. Positions are bit offsets from the start of the window. */
#pragma once

#include "bzip2/format.h"
#include "gpf/codec.h"

G_BEGIN_DECLS

/* A block's selectors and symbols take at most 2.3 MB. Only padded code lengths make a block
 * longer; without a limit, they would make the tail grow without bound. */
#define GPF_BZ_MAX_CODED_BYTES (3 * GPF_MIB)

/* The speculative prescan of a candidate stops this many magics later, which keeps the time linear
 * for any number of false positives. A block that contains more is prescanned again, alone. */
#define GPF_BZ_MAX_SPAN_MAGICS 4

/* The end magic, a CRC, padding and the next stream's header, from any bit of the first byte. */
#define GPF_BZ_LOOKAHEAD_BYTES 16

typedef enum {
  GPF_BZ_OK,
  GPF_BZ_TRUNCATED, /* the block extends past the limit of its span */
  GPF_BZ_NO_BYTE_VALUES,
  GPF_BZ_BAD_TABLE_COUNT,
  GPF_BZ_BAD_SELECTOR,
  GPF_BZ_BAD_CODE_LENGTH,
  GPF_BZ_BAD_CODE,
  GPF_BZ_NO_END_OF_BLOCK,
  GPF_BZ_BAD_SIZE,
  GPF_BZ_BAD_CRC,
} GpfBzStatus;

/* An occurrence of a magic: position << 1, plus 1 for the end magic, so it sorts by position. */
typedef guint32 GpfBzMagic;

GPF_HOST_DEVICE GpfBzMagic gpf_bz_make_magic(guint32 position, gboolean ends_stream) {
  return position << 1 | (ends_stream ? 1 : 0);
}

GPF_HOST_DEVICE guint32 gpf_bz_get_magic_position(GpfBzMagic magic) {
  return magic >> 1;
}

GPF_HOST_DEVICE gboolean gpf_bz_is_end_magic(GpfBzMagic magic) {
  return magic & 1;
}

/* A candidate block: the position of its magic, and the position at which reading must stop. */
typedef struct GpfBzSpan {
  guint32 start;
  guint32 limit;
} GpfBzSpan;

/* The result of reading a candidate's header and Huffman codes. */
typedef struct GpfBzPrescan {
  GpfBzStatus status;
  guint32 end; /* or the position of the error */
  guint32 crc; /* as stored */
  guint32 symbol_count;
  guint32 metadata_offset; /* of the block's entry in the back end's metadata */
  /* The window from the byte that contains `end`, so that the framing parser needs no download. */
  guint8 lookahead_bytes[GPF_BZ_LOOKAHEAD_BYTES];
} GpfBzPrescan;

/* A candidate that the framing parser has confirmed as a block. */
typedef struct GpfBzBlock {
  guint32 start;
  guint32 end;
  guint32 crc;
  guint32 symbol_count;
  guint32 metadata_offset;
  guint32 level;
  guint64 number; /* for error messages: 1-based, over all concatenated streams */
  guint64 offset; /* for error messages: in bytes, over all concatenated streams */
} GpfBzBlock;

/* Receives verified output in order. `ends` are the offsets in `output` at which blocks end. */
typedef gboolean (*GpfBzEmitFunc)(gpointer data, GpfBytes *output, const gsize *ends,
                                  guint end_count, GError **error);

typedef struct {
  GpfExecutor *executor;
  GpfBytes *window;
  GpfBytes *metadata; /* from a single `prescan` call that covered all blocks, or nullptr */
  const GpfBzBlock *blocks;
  guint block_count;
  GpfBzEmitFunc emit;
  gpointer data;
} GpfBzJob;

typedef struct {
  GpfBatchLimits (*get_batch_limits)(const GpfContext *context);

  /* Approximate maximum number of level-9 blocks per batch. */
  guint (*get_target_block_count)(const GpfContext *context);

  /* How many of the last magics of the previous batch are prescanned again. The last one starts an
   * incomplete block, unless that block contains false magics. */
  guint lookback_magic_count;

  /* Maximum span count of one `prescan` call. */
  guint (*get_prescan_capacity)(const GpfContext *context);

  /* Fills the empty array `magics` with every GpfBzMagic entirely inside the window, in any
   * order. */
  gboolean (*find_magics)(GpfExecutor *executor, GpfBytes *window, GArray *magics, GError **error);

  /* May set `metadata`, which accelerates `decode`. */
  gboolean (*prescan)(GpfExecutor *executor, GpfBytes *window, const GpfBzSpan *spans, guint count,
                      GpfBzPrescan *prescans, GpfBytes **metadata, GError **error);

  /* Emits the blocks before the first corrupt one, in bounded memory. */
  gboolean (*decode)(const GpfBzJob *job, GError **error);
} GpfBzDecoder;

extern const GpfBzDecoder gpf_bz_decoder_cpu;
extern const GpfBzDecoder gpf_bz_decoder_cuda;

/* Sets `error` for a `status` other than GPF_BZ_OK and GPF_BZ_TRUNCATED. Returns FALSE. */
gboolean gpf_bz_set_block_error(const GpfBzBlock *block, GpfBzStatus status, GError **error);

G_END_DECLS
