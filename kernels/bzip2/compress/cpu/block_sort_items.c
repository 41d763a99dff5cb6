/* A quicksort of 64-bit items with no branch on their values. Each partition moves the items
 * between their array and the scratch array, and a short range is sorted by counting ranks. */
#include <stdlib.h>

#include "bzip2/compress/cpu/block_sort_items_x86.h"

#define MAX_RANKED_ITEMS_PORTABLE 8

/* Copies the items up to `pivot` to the start of `destination` and the others to its end. Returns
 * the number of the former. */
static inline guint32 partition_portable(const GpfBzItem *source, GpfBzItem *destination,
                                         guint32 item_count, GpfBzItem pivot) {
  gsize low_count = 0;
  for (gsize i = 0; i < item_count; i++) {
    GpfBzItem item = source[i];
    destination[low_count] = destination[item_count - 1 - i + low_count] = item;
    low_count += item <= pivot;
  }
  return low_count;
}

/* Items are distinct, so an item's index is the number of smaller ones. */
static inline void sort_by_rank_portable(const GpfBzItem *source, GpfBzItem *destination,
                                         guint32 item_count) {
  GpfBzItem items[MAX_RANKED_ITEMS_PORTABLE];
  for (guint i = 0; i < MAX_RANKED_ITEMS_PORTABLE; i++)
    items[i] = i < item_count ? source[i] : G_MAXINT64;
  for (guint i = 0; i < item_count; i++) {
    guint rank = 0;
    for (guint j = 0; j < MAX_RANKED_ITEMS_PORTABLE; j++)
      rank += items[j] < items[i];
    destination[rank] = items[i];
  }
}

GPF_ALWAYS_INLINE guint32 partition_items(GpfIsa isa, const GpfBzItem *source,
                                          GpfBzItem *destination, guint32 item_count,
                                          GpfBzItem pivot) {
#ifdef __x86_64__
  if (isa == GPF_ISA_AVX512)
    return partition_avx512(source, destination, item_count, pivot);
  if (isa == GPF_ISA_AVX2)
    return partition_avx2(source, destination, item_count, pivot);
#endif
  return partition_portable(source, destination, item_count, pivot);
}

GPF_ALWAYS_INLINE void sort_by_rank(GpfIsa isa, const GpfBzItem *source, GpfBzItem *destination,
                                    guint32 item_count) {
#ifdef __x86_64__
  if (isa == GPF_ISA_AVX512)
    sort_by_rank_avx512(source, destination, item_count);
  if (isa == GPF_ISA_AVX2)
    sort_by_rank_avx2(source, destination, item_count);
#endif
  if (isa == GPF_ISA_PORTABLE)
    sort_by_rank_portable(source, destination, item_count);
}

static inline GpfBzItem get_median(GpfBzItem a, GpfBzItem b, GpfBzItem c) {
  GpfBzItem low = MIN(a, b), high = MAX(a, b), middle = MIN(high, c);
  return MAX(low, middle);
}

static inline GpfBzItem select_pivot(const GpfBzItem *items, gsize item_count) {
  if (item_count < 128)
    return get_median(items[item_count / 8], items[item_count / 2], items[item_count * 7 / 8]);
  GpfBzItem medians[3];
  for (gsize i = 0, stride = item_count / 9; i < 3; i++)
    medians[i] = get_median(items[i * stride], items[(i + 3) * stride], items[(i + 6) * stride]);
  return get_median(medians[0], medians[1], medians[2]);
}

static int compare_items(const void *a, const void *b) {
  return (*(const GpfBzItem *)a > *(const GpfBzItem *)b) -
         (*(const GpfBzItem *)a < *(const GpfBzItem *)b);
}

/* Only input that defeats the pivot selection is partitioned this many times. */
#define MAX_PARTITION_DEPTH 64

typedef struct {
  guint32 start;
  guint32 size;
  guint32 depth; /* the number of partitions so far; if odd, the items are in the scratch array */
} Range;

GPF_ALWAYS_INLINE void sort_items(GpfIsa isa, GpfBzItem *items, GpfBzItem *scratch,
                                  guint32 item_count) {
  guint32 max_ranked_items =
      isa >= GPF_ISA_AVX2 ? MAX_RANKED_ITEMS_VECTOR : MAX_RANKED_ITEMS_PORTABLE;
  GpfBzItem *arrays[] = {items, scratch};
  Range stack[MAX_PARTITION_DEPTH];
  guint stack_size = 0;
  for (Range range = {0, item_count, 0};; range = stack[--stack_size]) {
    while (range.size > max_ranked_items && range.depth < MAX_PARTITION_DEPTH) {
      GpfBzItem *source = arrays[range.depth % 2] + range.start;
      GpfBzItem *destination = arrays[++range.depth % 2] + range.start;
      GpfBzItem pivot = select_pivot(source, range.size) | GPF_BZ_POSITION_MASK;
      guint32 low_count = partition_items(isa, source, destination, range.size, pivot);
      if (low_count < range.size) {
        stack[stack_size++] = (Range){range.start + low_count, range.size - low_count, range.depth};
      } else {
        /* The pivot has the highest key. The items with that key need no sorting. Both arrays now
         * hold all items, so either can be the source. */
        low_count = pivot == (G_MININT64 | GPF_BZ_POSITION_MASK)
                        ? 0
                        : partition_items(isa, scratch + range.start, items + range.start,
                                          range.size, pivot - GPF_BZ_POSITION_MASK - 1);
        range.depth += range.depth % 2;
      }
      range.size = low_count;
    }
    if (G_LIKELY(range.size <= max_ranked_items))
      sort_by_rank(isa, arrays[range.depth % 2] + range.start, items + range.start, range.size);
    else
      qsort(items + range.start, range.size, sizeof *items, compare_items);
    if (stack_size == 0)
      return;
  }
}

static void sort_items_portable(GpfBzItem *items, GpfBzItem *scratch, guint32 item_count) {
  sort_items(GPF_ISA_PORTABLE, items, scratch, item_count);
}

#ifdef __x86_64__
GPF_TARGET_AVX2 [[gnu::flatten]] static void sort_items_avx2(GpfBzItem *items, GpfBzItem *scratch,
                                                             guint32 item_count) {
  sort_items(GPF_ISA_AVX2, items, scratch, item_count);
}

GPF_TARGET_AVX512 [[gnu::flatten]] static void
sort_items_avx512(GpfBzItem *items, GpfBzItem *scratch, guint32 item_count) {
  sort_items(GPF_ISA_AVX512, items, scratch, item_count);
}
#endif

GpfBzItemSort gpf_bz_select_item_sort(void) {
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    return gpf_get_isa() == GPF_ISA_AVX512 ? sort_items_avx512 : sort_items_avx2;
#endif
  return sort_items_portable;
}
