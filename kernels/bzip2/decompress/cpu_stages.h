/* The stages of bzip2 decompression on the CPU; cpu_block.c calls them in order.
 *
 * The stages from move-to-front to the traversal operate on parts of a block, which are independent
 * and may run on different threads. */
#pragma once

#include "bzip2/decompress/backend.h"

#define GPF_BZ_MAX_PARTS 8

/* Host memory with GPF_TAIL_PADDING. A batch of tiny blocks holds thousands of allocations, for
 * which the pool is slower than malloc. */
static inline GpfBytes *gpf_bz_allocate(GpfExecutor *executor, gsize size, GError **error) {
  gpointer data = size <= 32 * GPF_KIB ? g_try_malloc(size + GPF_TAIL_PADDING) : nullptr;
  return data ? gpf_bytes_wrap(data, size, g_free, data)
              : gpf_executor_alloc(executor, size, error);
}

/* cpu_huffman.c. A symbol takes one byte. The symbols 255 and 256 are GPF_BZ_ESCAPE, followed by a
 * byte of 0 or 1. The end-of-block symbol is omitted. */
#define GPF_BZ_ESCAPE 255

typedef struct {
  GpfBytes *bytes; /* nullptr unless the prescan has succeeded */
  guint32 size;    /* the number of bytes in use */
  guint32 randomised;
  guint32 origin;
  guint8 values[256]; /* the used byte values, ascending: the initial move-to-front list */
} GpfBzSymbols;

/* Sets `prescan` as gpf_bz_prescan_block() does, and `symbols`. Fails only to allocate memory. */
gboolean gpf_bz_decode_symbols(GpfExecutor *executor, const GpfBytes *window, GpfBzSpan span,
                               GpfBzPrescan *prescan, GpfBzSymbols *symbols, GError **error);

/* A run is length << 8 | list position. With the position GPF_BZ_ESCAPE - 1, the low bit of the
 * length is instead an addend of the position. */
typedef struct {
  guint32 *runs;
  guint32 run_count;

  guint64 counts[256]; /* for each index, the sum of its run lengths */
  guint8 list[256];    /* the indexes, in their order at the end of the part */

  guint32 first_row;
  guint32 next_links[256]; /* for each index */
} GpfBzPart;

/* cpu_zero_runs.c */
gsize gpf_bz_get_runs_bytes(const GpfBzSymbols *symbols);
/* Sets the runs of part `part_index` of `part_count`, in memory that all parts share. A length that
 * does not fit is replaced by another above any block size. */
void gpf_bz_merge_zero_runs(const GpfBzSymbols *symbols, guint part_index, guint part_count,
                            guint32 *runs, GpfBzPart *part);

/* cpu_mtf.c. A part's initial list is unknown, so it is decoded with the identity list. That
 * converts the position of each run to an index into the true list. Sets `counts` and `list`. */
void gpf_bz_invert_mtf(GpfBzPart *part);

/* cpu_links.c. The link of a row is the row of the preceding byte << 8 | the row's byte.
 * Returns the block's length, and sets `first_row` and `next_links` if that is a valid size. */
guint64 gpf_bz_assign_rows(const GpfBzSymbols *symbols, GpfBzPart *parts, guint part_count);
void gpf_bz_link_rows(GpfBzPart *part, guint32 *links);

/* cpu_traversal.c */
typedef struct {
  guint32 *links; /* gpf_bz_get_links_bytes() */
  guint32 length;
  guint32 origin;
  guint part_count;
  guint8 *scratch;  /* gpf_bz_get_traversal_bytes() */
  guint page_count; /* atomic; initially 0 */
} GpfBzTraversal;

gsize gpf_bz_get_links_bytes(guint32 length);
gsize gpf_bz_get_traversal_bytes(guint32 length, guint part_count);
void gpf_bz_mark_splitters(GpfBzTraversal *traversal);
void gpf_bz_follow_links(GpfBzTraversal *traversal, guint part_index);
/* `block_data` may be the memory of `links`. */
void gpf_bz_gather_block_data(const GpfBzTraversal *traversal, guint8 *block_data);

/* cpu_rle.c. The block data that has not been expanded yet. */
typedef struct {
  const guint8 *data;
  guint32 size;
  gboolean is_count_missing; /* the block data has ended where a run count must follow */
} GpfBzRunReader;

/* A reader loads this many bytes past the end of the block data. */
#define GPF_BZ_RUN_PADDING 40
/* gpf_bz_expand_runs() may leave this many bytes of its destination unused. */
#define GPF_BZ_RUN_MARGIN 320

/* Writes the padding after `block_data`, which is not empty. */
GpfBzRunReader gpf_bz_open_runs(guint8 *block_data, guint32 length);
/* Returns the number of bytes written. `capacity` exceeds GPF_BZ_RUN_MARGIN. */
gsize gpf_bz_expand_runs(GpfBzRunReader *reader, guint8 *destination, gsize capacity);
