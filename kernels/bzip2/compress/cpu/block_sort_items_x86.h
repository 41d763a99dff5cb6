/* The vector versions of the two steps in block_sort_items.c. Neither accesses an item outside its
 * range, which another thread may own. */
#pragma once

#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/byte_masks.h"

#define MAX_RANKED_ITEMS_VECTOR 32

#ifdef __x86_64__
/* For each mask of four items, the permutation that moves those with a clear bit to the front. */
#define LANE(index) 2 * (index), 2 * (index) + 1
#define LANES(a, b, c, d) {LANE(a), LANE(b), LANE(c), LANE(d)}
alignas(32) static const guint32 partition_permutations[16][8] = {
    LANES(0, 1, 2, 3), LANES(1, 2, 3, 0), LANES(0, 2, 3, 1), LANES(2, 3, 0, 1),
    LANES(0, 1, 3, 2), LANES(1, 3, 0, 2), LANES(0, 3, 1, 2), LANES(3, 0, 1, 2),
    LANES(0, 1, 2, 3), LANES(1, 2, 0, 3), LANES(0, 2, 1, 3), LANES(2, 0, 1, 3),
    LANES(0, 1, 2, 3), LANES(1, 0, 2, 3), LANES(0, 1, 2, 3), LANES(0, 1, 2, 3)};

GPF_TARGET_AVX2 static inline void store_partitioned(GpfBzItem *destination, __m256i items,
                                                     gsize mask) {
  __m256i permutation = _mm256_load_si256((const __m256i *)partition_permutations[mask]);
  _mm256_storeu_si256((__m256i *)destination, _mm256_permutevar8x32_epi32(items, permutation));
}

GPF_TARGET_AVX2 static inline gsize get_greater_mask(__m256i items, __m256i pivots) {
  return (guint)_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(items, pivots)));
}

/* Each vector is stored at both ends of the unwritten range. The partial vector comes first, so the
 * range has exactly four items at the last store. Requires at least 8 items. */
GPF_TARGET_AVX2 static inline guint32 partition_avx2(const GpfBzItem *source,
                                                     GpfBzItem *destination, guint32 item_count,
                                                     GpfBzItem pivot) {
  __m256i pivots = _mm256_set1_epi64x(pivot);
  gsize partial_count = item_count % 4, partial_mask = (1U << partial_count) - 1;
  __m256i items = _mm256_loadu_si256((const __m256i *)source);
  gsize mask = get_greater_mask(items, pivots) & partial_mask;
  store_partitioned(destination, items, mask);
  store_partitioned(destination + item_count - 4, items, mask);

  gssize high_offset = -__builtin_popcountll(mask);
  GpfBzItem *high_end = destination + item_count - 4;
#pragma GCC unroll 2
  for (gsize i = partial_count; i < item_count; i += 4) {
    items = _mm256_loadu_si256((const __m256i *)(source + i));
    mask = get_greater_mask(items, pivots);
    store_partitioned(destination + i + high_offset, items, mask);
    store_partitioned(high_end + high_offset, items, mask);
    high_offset -= __builtin_popcountll(mask);
  }
  return item_count + high_offset;
}

/* Compares `item` with 8 items, and returns a 32-bit lane for each. */
GPF_TARGET_AVX2 static inline __m256i compare_eight(__m256i item, const __m256i *vectors) {
  return _mm256_blend_epi32(_mm256_cmpgt_epi64(item, vectors[0]),
                            _mm256_cmpgt_epi64(item, vectors[1]), 0xaa);
}

GPF_TARGET_AVX2 static inline __m256i compare_sixteen(__m256i item, const __m256i *vectors) {
  return _mm256_packs_epi32(compare_eight(item, vectors), compare_eight(item, vectors + 2));
}

GPF_TARGET_AVX2 GPF_ALWAYS_INLINE void sort_vectors_by_rank(const GpfBzItem *source,
                                                            GpfBzItem *destination,
                                                            guint32 item_count,
                                                            guint vector_count) {
  alignas(32) GpfBzItem items[MAX_RANKED_ITEMS_VECTOR];
  __m256i vectors[MAX_RANKED_ITEMS_VECTOR / 4];
  __m256i counts = _mm256_set1_epi64x(item_count);
#pragma GCC unroll 8
  for (guint i = 0; i < vector_count; i++) {
    if (i < vector_count / 2) {
      vectors[i] = _mm256_loadu_si256((const __m256i *)source + i);
    } else {
      __m256i is_item =
          _mm256_cmpgt_epi64(counts, _mm256_setr_epi64x(4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3));
      vectors[i] =
          _mm256_or_si256(_mm256_maskload_epi64((const long long *)source + 4 * i, is_item),
                          _mm256_andnot_si256(is_item, _mm256_set1_epi64x(G_MAXINT64)));
    }
    _mm256_store_si256((__m256i *)items + i, vectors[i]);
  }
  for (gsize i = 0; i < item_count; i++) {
    __m256i item = _mm256_set1_epi64x(items[i]);
    __m256i is_smaller = vector_count == 1   ? _mm256_cmpgt_epi64(item, vectors[0])
                         : vector_count == 2 ? compare_eight(item, vectors)
                         : vector_count == 4
                             ? compare_sixteen(item, vectors)
                             : _mm256_packs_epi16(compare_sixteen(item, vectors),
                                                  compare_sixteen(item, vectors + 4));
    gsize byte_offset = __builtin_popcount(_mm256_movemask_epi8(is_smaller)) * vector_count;
    _mm_storel_epi64((__m128i *)((guint8 *)destination + byte_offset),
                     _mm256_castsi256_si128(item));
  }
}

GPF_TARGET_AVX2 static inline void sort_by_rank_avx2(const GpfBzItem *source,
                                                     GpfBzItem *destination, guint32 item_count) {
  if (item_count > 16)
    sort_vectors_by_rank(source, destination, item_count, 8);
  else if (item_count > 8)
    sort_vectors_by_rank(source, destination, item_count, 4);
  else if (item_count > 4)
    sort_vectors_by_rank(source, destination, item_count, 2);
  else
    sort_vectors_by_rank(source, destination, item_count, 1);
}

/* The low items are stored as whole vectors, which never reach past the unwritten range. */
GPF_TARGET_AVX512 static inline guint32 partition_avx512(const GpfBzItem *source,
                                                         GpfBzItem *destination, guint32 item_count,
                                                         GpfBzItem pivot) {
  __m512i pivots = _mm512_set1_epi64(pivot);
  GpfBzItem *low = destination, *high = destination + item_count;
  __mmask8 is_item = _bzhi_u32(0xff, item_count % 8);
  for (const GpfBzItem *end = source + item_count; source < end; is_item = 0xff) {
    __m512i items = _mm512_loadu_si512(source);
    __mmask8 is_low = _mm512_mask_cmple_epi64_mask(is_item, items, pivots);
    __mmask8 is_high = is_low ^ is_item;
    gsize low_count = __builtin_popcount(is_low), high_count = __builtin_popcount(is_high);
    _mm512_storeu_si512(low, _mm512_mask_compress_epi64(items, is_low, items));
    high -= high_count;
    _mm512_mask_storeu_epi64(high, _bzhi_u32(0xff, high_count),
                             _mm512_mask_compress_epi64(items, is_high, items));
    low += low_count;
    source += __builtin_popcount(is_item);
  }
  return low - destination;
}

GPF_TARGET_AVX512 GPF_ALWAYS_INLINE void sort_wide_vectors_by_rank(const GpfBzItem *source,
                                                                   GpfBzItem *destination,
                                                                   guint32 item_count,
                                                                   guint vector_count) {
  __m512i vectors[MAX_RANKED_ITEMS_VECTOR / 8], ranks[MAX_RANKED_ITEMS_VECTOR / 8];
  guint32 is_item = _bzhi_u32(G_MAXUINT32, item_count);
#pragma GCC unroll 4
  for (guint i = 0; i < vector_count; i++) {
    vectors[i] = _mm512_maskz_loadu_epi64(is_item >> 8 * i, source + 8 * i);
    ranks[i] = _mm512_setzero_si512();
  }
  for (gsize j = 0; j < item_count; j++) {
    __m512i item = _mm512_set1_epi64(source[j]);
#pragma GCC unroll 4
    for (guint i = 0; i < vector_count; i++)
      ranks[i] = _mm512_mask_add_epi64(ranks[i], _mm512_cmpgt_epi64_mask(vectors[i], item),
                                       ranks[i], _mm512_set1_epi64(1));
  }
#pragma GCC unroll 4
  for (guint i = 0; i < vector_count; i++)
    _mm512_mask_i64scatter_epi64(destination, is_item >> 8 * i, ranks[i], vectors[i],
                                 sizeof *destination);
}

GPF_TARGET_AVX512 static inline void
sort_by_rank_avx512(const GpfBzItem *source, GpfBzItem *destination, guint32 item_count) {
  if (item_count > 16)
    sort_wide_vectors_by_rank(source, destination, item_count, 4);
  else if (item_count > 8)
    sort_wide_vectors_by_rank(source, destination, item_count, 2);
  else
    sort_wide_vectors_by_rank(source, destination, item_count, 1);
}
#endif
