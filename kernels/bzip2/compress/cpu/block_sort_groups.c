/* Sorts the LMS rotations of each bucket as strings, with early termination.
 *
 * A group is a range of items whose keys are equal. It gets new keys, relative to one of its
 * rotations, so that one round skips a common prefix of any length. A group needs no order if the
 * same bytes precede all its rotations, back to and including the last byte of the previous LMS
 * rotation: every order then induces the same last column. That removes most of the cost of
 * repeats. */
#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/byte_masks.h"

/* The bytes that one round compares with the pivot: at least this many, and up to about 4 times the
 * group's depth. A group that is not periodic has at most size / depth rotations, so this bounds
 * the cost of its round. */
#define MIN_MATCH_LIMIT 255

/* A smaller or shallower group is not tested for a period. */
#define MIN_PERIODIC_GROUP_SIZE 16
#define MIN_PERIODIC_DEPTH 128

typedef struct {
  const guint8 *text;
  guint32 size;
  guint32 origin_lms;
  guint32 bucket_depth; /* the bytes that equal keys in a bucket have in common */
  GpfBzItem *scratch;
  GpfBzItemSort sort_items;
} Slice;

typedef struct {
  GpfBzItem *items;
  guint32 size;
  guint32 depth; /* lower bound of the common prefix length, in bytes */
} Group;

/* The format of keys that sort rotations by their first difference from a pivot: first the smaller
 * rotations, by ascending match length; then those that match for all `match_limit` bytes; then the
 * larger ones, by descending match length. The low bits are the bytes after the match. With a
 * `match_limit` of 0, they are the whole key. */
typedef struct {
  guint32 match_limit;
  guint rank_bits;
  guint32 depth; /* of a group with equal keys, excluding the match */
} KeyFormat;

GPF_ALWAYS_INLINE KeyFormat make_key_format(guint32 depth, guint32 match_limit) {
  guint rank_bits = 32 - __builtin_clz(2 * match_limit);
  return (KeyFormat){match_limit, rank_bits, depth + (GPF_BZ_KEY_BITS - rank_bits) / 8};
}

/* `next` and `pivot_next` point to the bytes after the match. */
GPF_ALWAYS_INLINE GpfBzItem make_matched_item(KeyFormat format, guint32 position,
                                              guint32 match_length, const guint8 *next,
                                              const guint8 *pivot_next) {
  guint32 is_larger = -(guint32)(*next > *pivot_next);
  guint64 rank = match_length + (is_larger & 2 * (format.match_limit - match_length));
  return gpf_bz_make_item(
      rank << (64 - format.rank_bits) | load_big_endian(next) >> format.rank_bits, position);
}

GPF_ALWAYS_INLINE guint32 get_subgroup_depth(KeyFormat format, GpfBzItem item) {
  guint32 rank = gpf_bz_get_key(item) >> 32 >> (32 - format.rank_bits);
  return format.depth + MIN(rank, 2 * format.match_limit - rank);
}

/* The number of bytes before the LMS rotation at `position` that it induces in the last column.
 * Read backwards, they rise to a maximum, fall to the previous LMS rotation, and rise once more. */
GPF_ALWAYS_INLINE guint32 measure_context(GpfIsa isa, const Slice *slice, guint32 position) {
  if (isa >= GPF_ISA_AVX2) {
    const guint8 *window = slice->text + position - 32;
    guint32 falls = get_less_mask(isa, window, window + 1, 32);
    guint32 rises = get_less_mask(isa, window + 1, window, 32);
    rises &= G_MAXUINT32 >> __builtin_clz(falls | 1) >> 1;
    if (G_LIKELY(rises))
      return __builtin_clz(rises) + 1;
  }
  const guint8 *end = slice->text + position + (position <= slice->origin_lms ? slice->size : 0);
  const guint8 *start = end;
  while (start[-1] >= start[0])
    start--;
  while (start[-1] <= start[0])
    start--;
  return end - start + 1;
}

/* Whether the order of the group's rotations can affect the last column or the origin. */
GPF_ALWAYS_INLINE bool order_affects_output(GpfIsa isa, const Slice *slice, Group group) {
  guint32 first = gpf_bz_get_position(group.items[0]);
  guint32 context_size = measure_context(isa, slice, first);
  const guint8 *words = slice->text - sizeof(guint64);
  guint64 context = load_little_endian(words + first);
  guint64 context_mask = G_MAXUINT64 << (64 - 8 * MIN(context_size, sizeof(guint64)));
  for (guint32 i = 0; i < group.size; i++) {
    guint32 position = gpf_bz_get_position(group.items[i]);
    if ((load_little_endian(words + position) ^ context) & context_mask ||
        position == slice->origin_lms)
      return true;
  }
  if (G_LIKELY(context_size <= sizeof(guint64)))
    return false;
  context_size = MIN(context_size, slice->size);
  for (guint32 i = 1; i < group.size; i++) {
    guint32 position = gpf_bz_get_position(group.items[i]);
    const guint8 *contexts =
        slice->text + (MIN(first, position) < context_size ? slice->size : 0) - context_size;
    if (memcmp(contexts + first, contexts + position, context_size) != 0)
      return true;
  }
  return false;
}

/* Orders equal rotations. */
static void move_origin_to_front(const Slice *slice, Group group) {
  for (guint32 i = 1; i < group.size; i++) {
    GpfBzItem item = group.items[i];
    if (gpf_bz_get_position(item) == slice->origin_lms) {
      group.items[i] = group.items[0];
      group.items[0] = item;
    }
  }
}

GPF_ALWAYS_INLINE void sort_pair(GpfIsa isa, const Slice *slice, Group group) {
  GpfBzItem items[] = {group.items[0], group.items[1]};
  const guint8 *first = slice->text + gpf_bz_get_position(items[0]) + group.depth;
  const guint8 *second = slice->text + gpf_bz_get_position(items[1]) + group.depth;
  guint32 length = count_equal_bytes(isa, first, second, slice->size - group.depth);
  bool is_swapped = first[length] > second[length];
  group.items[0] = items[is_swapped];
  group.items[1] = items[!is_swapped];
  if (G_UNLIKELY(first[length] == second[length]))
    move_origin_to_front(slice, group);
}

/* Sorts the group by position. Returns the shortest distance between two of its rotations; if that
 * is at most the depth, it is a period of their common prefix. */
static guint32 find_min_distance(const Slice *slice, Group group) {
  for (guint32 i = 0; i < group.size; i++) {
    guint32 position = gpf_bz_get_position(group.items[i]);
    group.items[i] = gpf_bz_make_item((guint64)position << 32, position);
  }
  slice->sort_items(group.items, slice->scratch, group.size);
  guint32 min_distance = G_MAXUINT32;
  for (guint32 i = 1; i < group.size; i++)
    min_distance = MIN(min_distance, gpf_bz_get_position(group.items[i] - group.items[i - 1]));
  return min_distance;
}

/* The pivot is the infinite repetition of the period. Overlapping rotations share the position at
 * which the period breaks, so the text is read once. The group is sorted by position. */
GPF_ALWAYS_INLINE KeyFormat make_periodic_keys(GpfIsa isa, const Slice *slice, Group group,
                                               guint32 period) {
  KeyFormat format = make_key_format(group.depth, slice->size - group.depth);
  const guint8 *match_end = slice->text;
  for (guint32 i = 0; i < group.size; i++) {
    guint32 position = gpf_bz_get_position(group.items[i]);
    const guint8 *start = slice->text + position + group.depth;
    match_end = MAX(match_end, start);
    match_end += count_equal_bytes(isa, match_end, match_end - period,
                                   start + format.match_limit - match_end);
    group.items[i] =
        make_matched_item(format, position, match_end - start, match_end, match_end - period);
  }
  return format;
}

GPF_ALWAYS_INLINE KeyFormat make_pivot_keys(GpfIsa isa, const Slice *slice, Group group) {
  KeyFormat format = make_key_format(
      group.depth, MIN(4 * group.depth | MIN_MATCH_LIMIT, slice->size - group.depth));
  /* A pseudo-random pivot takes O(log size) rounds. It is moved to the end, and not compared with
   * itself. */
  guint32 hash = (gpf_bz_get_position(group.items[0]) + group.depth) * 0x9e3779b1U;
  GpfBzItem *pivot_item = &group.items[(guint64)hash * group.size >> 32];
  guint32 pivot_position = gpf_bz_get_position(*pivot_item);
  *pivot_item = group.items[group.size - 1];

  const guint8 *text = slice->text + group.depth, *pivot = text + pivot_position;
  for (guint32 i = 0; i < group.size - 1; i++) {
    guint32 position = gpf_bz_get_position(group.items[i]);
    guint32 length = count_equal_bytes(isa, text + position, pivot, format.match_limit);
    group.items[i] =
        make_matched_item(format, position, length, text + position + length, pivot + length);
  }
  pivot += format.match_limit;
  group.items[group.size - 1] =
      make_matched_item(format, pivot_position, format.match_limit, pivot, pivot);
  return format;
}

GPF_ALWAYS_INLINE KeyFormat make_keys(GpfIsa isa, const Slice *slice, Group group) {
  if (G_UNLIKELY(group.depth >= MIN_PERIODIC_DEPTH && group.size >= MIN_PERIODIC_GROUP_SIZE)) {
    guint32 distance = find_min_distance(slice, group);
    if (distance <= group.depth)
      return make_periodic_keys(isa, slice, group, distance);
  }
  return make_pivot_keys(isa, slice, group);
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline guint64 get_equal_key_mask_avx2(const GpfBzItem *items,
                                                              guint32 pair_count) {
  guint64 mask = 0;
  __m256i remaining =
      _mm256_sub_epi64(_mm256_setr_epi64x(0, 1, 2, 3), _mm256_set1_epi64x(pair_count));
  for (guint32 i = 0; i < pair_count; i += 4) {
    __m256i differences =
        _mm256_xor_si256(_mm256_maskload_epi64((const long long *)items + i, remaining),
                         _mm256_maskload_epi64((const long long *)items + i + 1, remaining));
    __m256i is_equal = _mm256_cmpeq_epi64(_mm256_srli_epi64(differences, GPF_BZ_POSITION_BITS),
                                          _mm256_setzero_si256());
    mask |= (guint64)_mm256_movemask_pd(_mm256_castsi256_pd(is_equal)) << i;
    remaining = _mm256_add_epi64(remaining, _mm256_set1_epi64x(4));
  }
  return _bzhi_u64(mask, pair_count);
}
#endif

/* Bit i is set if items i and i + 1 have equal keys, for up to 64 pairs. */
GPF_ALWAYS_INLINE guint64 get_equal_key_mask(GpfIsa isa, const GpfBzItem *items,
                                             guint32 pair_count) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2)
    return get_equal_key_mask_avx2(items, pair_count);
#endif
  guint64 mask = 0;
  for (guint32 i = pair_count; i-- > 0;)
    mask = 2 * mask + ((guint64)(items[i] ^ items[i + 1]) <= GPF_BZ_POSITION_MASK);
  return mask;
}

/* Iterates over the ranges of equal keys in a sorted group, 64 pairs of items at a time. */
typedef struct {
  guint32 window_start;
  guint64 equal_mask; /* the pairs of the window that remain */
} SubgroupIterator;

/* In the first round, the text of each rotation is a cache miss. */
GPF_ALWAYS_INLINE void load_window(GpfIsa isa, const Slice *slice, Group group,
                                   SubgroupIterator *iterator, guint32 window_start) {
  const GpfBzItem *items = group.items + window_start;
  *iterator = (SubgroupIterator){
      window_start, get_equal_key_mask(isa, items, MIN(group.size - 1 - window_start, 64))};
  if (group.depth == 0)
    for (guint64 mask = iterator->equal_mask | iterator->equal_mask << 1; mask; mask &= mask - 1)
      __builtin_prefetch(slice->text + gpf_bz_get_position(items[__builtin_ctzll(mask)]));
}

/* Returns a group of size 0 at the end. The caller may change the items of each result. */
GPF_ALWAYS_INLINE Group find_next_subgroup(GpfIsa isa, const Slice *slice, Group group,
                                           SubgroupIterator *iterator) {
  while (!iterator->equal_mask) {
    if (iterator->window_start + 64 + 1 >= group.size)
      return (Group){};
    load_window(isa, slice, group, iterator, iterator->window_start + 64);
  }
  guint32 start = iterator->window_start + __builtin_ctzll(iterator->equal_mask);
  guint64 carried = iterator->equal_mask + (iterator->equal_mask & -iterator->equal_mask);
  for (; G_UNLIKELY(!carried); carried = iterator->equal_mask + 1)
    load_window(isa, slice, group, iterator, iterator->window_start + 64);
  iterator->equal_mask &= carried;
  guint32 end = iterator->window_start + __builtin_ctzll(carried) + 1;
  return (Group){.items = group.items + start, .size = end - start};
}

typedef void (*SortFunction)(const Slice *slice, Group group);

/* Sorts a group and then its subgroups. A group of depth 0 is a bucket, whose items have keys.
 * `recurse` is the instance of this function. It is not called for a subgroup of more than half the
 * size, which bounds the stack. */
GPF_ALWAYS_INLINE void sort_group(GpfIsa isa, SortFunction recurse, const Slice *slice,
                                  Group group) {
  for (Group largest; group.size > 0; group = largest) {
    KeyFormat format =
        group.depth == 0 ? (KeyFormat){.depth = slice->bucket_depth} : make_keys(isa, slice, group);
    slice->sort_items(group.items, slice->scratch, group.size);
    largest = (Group){};
    SubgroupIterator iterator;
    load_window(isa, slice, group, &iterator, 0);
    for (Group subgroup; (subgroup = find_next_subgroup(isa, slice, group, &iterator)).size > 0;) {
      if (!order_affects_output(isa, slice, subgroup))
        continue;
      subgroup.depth = get_subgroup_depth(format, subgroup.items[0]);
      if (G_UNLIKELY(subgroup.depth >= slice->size))
        move_origin_to_front(slice, subgroup);
      else if (subgroup.size == 2)
        sort_pair(isa, slice, subgroup);
      else if (subgroup.size > group.size / 2)
        largest = subgroup;
      else
        recurse(slice, subgroup);
    }
  }
}

static void sort_group_portable(const Slice *slice, Group group) {
  sort_group(GPF_ISA_PORTABLE, sort_group_portable, slice, group);
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static void sort_group_avx2(const Slice *slice, Group group) {
  sort_group(GPF_ISA_AVX2, sort_group_avx2, slice, group);
}
#endif

void gpf_bz_sort_buckets(const GpfBzSorter *sorter, guint slice_index, guint slice_count) {
  SortFunction sort = sort_group_portable;
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    sort = sort_group_avx2;
#endif
  /* A slice has the buckets that start in its range of items. */
  guint32 slice_start = (guint64)sorter->lms_count * slice_index / slice_count;
  guint32 slice_end = (guint64)sorter->lms_count * (slice_index + 1) / slice_count;
  const guint32 *bucket_end = sorter->bucket_ends;
  guint32 start = 0;
  while (start < slice_start)
    start = *bucket_end++;

  Slice slice = {sorter->text,
                 sorter->size,
                 sorter->origin_lms,
                 (sorter->bucket_bits + GPF_BZ_KEY_BITS) / 8,
                 (GpfBzItem *)sorter->scratch + start,
                 gpf_bz_select_item_sort()};
  for (; start < slice_end; start = *bucket_end++)
    if (*bucket_end - start > 1)
      sort(&slice, (Group){sorter->items + start, *bucket_end - start, 0});
}
