/* The block sort of the CPU back end. block_sort.c describes the algorithm. */
#pragma once

#include <glib.h>

#include "bzip2/compress/block_header.h"

/* The position of a rotation in the low bits, below a sort key. Signed, as vector comparisons
 * are. */
typedef gint64 GpfBzItem;

#define GPF_BZ_POSITION_BITS 20
#define GPF_BZ_POSITION_MASK ((1 << GPF_BZ_POSITION_BITS) - 1)
#define GPF_BZ_KEY_BITS (64 - GPF_BZ_POSITION_BITS)
static_assert(GPF_BZ_MAX_BLOCK_BYTES <= GPF_BZ_POSITION_MASK);

/* Keeps the high GPF_BZ_KEY_BITS of `key`. */
static inline GpfBzItem gpf_bz_make_item(guint64 key, guint32 position) {
  return (key & ~(guint64)GPF_BZ_POSITION_MASK) ^ (UINT64_C(1) << 63 | position);
}

static inline guint64 gpf_bz_get_key(GpfBzItem item) {
  return item ^ UINT64_C(1) << 63;
}

static inline guint32 gpf_bz_get_position(GpfBzItem item) {
  return item & GPF_BZ_POSITION_MASK;
}

/* The state of one block's sort. All arrays are parts of one workspace. */
typedef struct {
  guint8 *text; /* the block, repeated cyclically from just before 0 to just after 2 * size */
  guint32 size;
  guint32 byte_counts[GPF_BZ_BYTE_VALUES];

  guint32 lms_count;
  guint32 origin_lms; /* the position of the LMS rotation that induces the origin */
  GpfBzItem *items;   /* the LMS rotations; at the end, the last column */

  guint bucket_bits; /* a bucket holds the items that start with the same bits */
  guint32 *bucket_ends;

  void *scratch; /* 4 bytes per row; free for other uses after the sort */
} GpfBzSorter;

gsize gpf_bz_get_sorter_workspace_size(guint32 block_size);

/* Afterwards, the caller writes the block to `sorter->text`, and may overwrite 64 bytes more.
 * `workspace` is aligned to 64 bytes. */
void gpf_bz_init_sorter(GpfBzSorter *sorter, guint32 block_size, guint8 *workspace);

/* Step 1: finds the LMS rotations, and distributes them to buckets. */
void gpf_bz_distribute_rotations(GpfBzSorter *sorter);

/* Step 2: sorts one of `slice_count` ranges of buckets. Slices may be sorted concurrently. */
void gpf_bz_sort_buckets(const GpfBzSorter *sorter, guint slice, guint slice_count);

/* Step 3: sets `info->used_bytes` and `info->origin`; among equal rotations, the origin comes
 * first. Returns the last column, which has 64 accessible bytes before and after it. */
guint8 *gpf_bz_induce_last_column(const GpfBzSorter *sorter, GpfBzBlockInfo *info);

/* Sorts by key; the order of equal keys is unspecified. `scratch` holds `item_count` items. */
typedef void (*GpfBzItemSort)(GpfBzItem *items, GpfBzItem *scratch, guint32 item_count);

GpfBzItemSort gpf_bz_select_item_sort(void);
