/* The inner loop of photo_deflate.h with one unit per 32-bit lane. Only the hash table and the bit
 * writer are scalar. */
#include "png/photo_span.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX512_INLINE [[gnu::always_inline]] GPF_TARGET_AVX512 static inline

static constexpr int MAX_PUT_BITS = 56;
/* The table lookups run this many units ahead, so that their stores complete before a vector load.
 */
static constexpr gsize LOOKAHEAD_UNITS = 3 * PHOTO_GROUP_UNITS;

/* In each lane, some bits and their number. */
typedef struct {
  __m512i bits, count;
} Bits;

/* The code of a unit is the concatenation of both parts, each of up to 28 bits. */
typedef struct {
  Bits first, second;
} Token;

AVX512_INLINE __m512i broadcast(guint32 value) {
  return _mm512_set1_epi32((int)value);
}

AVX512_INLINE __m512i get_lane_indexes(void) {
  return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

/* The bytes of each lane that belong to its unit. */
AVX512_INLINE __mmask64 get_unit_mask(guint unit_bytes) {
  return unit_bytes == 3 ? 0x7777777777777777 : G_MAXUINT64;
}

AVX512_INLINE __m512i load_units(const guint8 *data, guint unit_bytes) {
  const __m512i bytes = _mm512_loadu_si512(data);
  if (unit_bytes == 4)
    return bytes;
  const __m512i sources = _mm512_add_epi32(
      _mm512_mullo_epi32(get_lane_indexes(), broadcast(0x030303)), broadcast(0x020100));
  return _mm512_maskz_permutexvar_epi8(get_unit_mask(3), sources, bytes);
}

/* Returns the table entries, and stores their indexes. A lane without a unit gets the unused index.
 */
AVX512_INLINE __m512i hash_units(__m512i units, __m512i positions, __mmask16 is_present,
                                 guint32 *indexes) {
  const __m512i hashes = _mm512_mullo_epi32(units, broadcast(PHOTO_HASH_FACTOR));
  _mm512_store_si512(indexes, _mm512_mask_srli_epi32(broadcast(PHOTO_UNUSED_INDEX), is_present,
                                                     hashes, 32 - PHOTO_INDEX_BITS));
  const __m512i entries = _mm512_or_si512(
      _mm512_slli_epi32(positions, PHOTO_TAG_BITS),
      _mm512_and_si512(_mm512_srli_epi32(hashes, 8), broadcast(PHOTO_UNMATCHABLE - 1)));
  return _mm512_mask_or_epi32(entries, _mm512_test_epi32_mask(units, broadcast(0xff000000)),
                              entries, broadcast(PHOTO_UNMATCHABLE));
}

AVX512_INLINE __m512i look_up_bytes(const guint8 table[256], __m512i indexes) {
  const __m512i *quarters = (const __m512i *)table;
  const __mmask64 has_bit_7 = _mm512_movepi8_mask(indexes);
  const __mmask64 has_bit_6 = _mm512_movepi8_mask(_mm512_add_epi8(indexes, indexes));
  __m512i result = _mm512_permutexvar_epi8(indexes, quarters[0]);
  result = _mm512_mask_permutexvar_epi8(result, has_bit_6, indexes, quarters[1]);
  result = _mm512_mask_permutexvar_epi8(result, has_bit_7, indexes, quarters[2]);
  return _mm512_mask_permutexvar_epi8(result, _kand_mask64(has_bit_6, has_bit_7), indexes,
                                      quarters[3]);
}

AVX512_INLINE __m512i look_up_words(const guint32 table[32], __m512i indexes) {
  const __m512i *halves = (const __m512i *)table;
  return _mm512_permutex2var_epi32(halves[0], indexes, halves[1]);
}

/* The first part codes bytes 0 and 1, and the second part bytes 2 and 3. */
AVX512_INLINE Token encode_literals(const GpfPhotoEncoder *encoder, __m512i units,
                                    guint unit_bytes) {
  const __m512i lengths = _mm512_maskz_mov_epi8(get_unit_mask(unit_bytes),
                                                look_up_bytes(encoder->literal_lengths, units));
  const __m512i low = look_up_bytes(encoder->literal_low_bits, units);
  const __m512i high = look_up_bytes(encoder->literal_high_bits, units);
  /* The 16-bit codes of bytes 0 and 2, and of bytes 1 and 3. */
  const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaa;
  const __m512i even = _mm512_mask_blend_epi8(odd_bytes, low, _mm512_slli_epi16(high, 8));
  const __m512i odd = _mm512_mask_blend_epi8(odd_bytes, _mm512_srli_epi16(low, 8), high);
  const __m512i even_lengths = _mm512_and_si512(lengths, broadcast(0x00ff00ff));
  const __m512i counts = _mm512_maddubs_epi16(lengths, broadcast(0x01010101));
  const __m512i low_word = broadcast(0xffff);
  Token token = {{_mm512_or_si512(_mm512_and_si512(even, low_word),
                                  _mm512_sllv_epi32(_mm512_and_si512(odd, low_word),
                                                    _mm512_and_si512(even_lengths, low_word))),
                  _mm512_and_si512(counts, low_word)},
                 {_mm512_srli_epi32(even, 16), _mm512_srli_epi32(counts, 16)}};
  if (unit_bytes == 4)
    token.second.bits =
        _mm512_or_si512(token.second.bits, _mm512_sllv_epi32(_mm512_srli_epi32(odd, 16),
                                                             _mm512_srli_epi32(even_lengths, 16)));
  return token;
}

/* The position of each lane's highest set bit, from the exponent of a float. */
AVX512_INLINE __m512i find_highest_bits(__m512i values) {
  const __m512i floats = _mm512_castps_si512(_mm512_cvtepi32_ps(values));
  return _mm512_sub_epi32(_mm512_srli_epi32(floats, 23), broadcast(127));
}

/* gpf_deflate_get_distance_symbol(), and its code. */
AVX512_INLINE Bits encode_distances(const GpfPhotoEncoder *encoder, __m512i distances) {
  const __m512i one = broadcast(1), values = _mm512_sub_epi32(distances, one);
  const __m512i extra_counts =
      _mm512_sub_epi32(find_highest_bits(_mm512_or_si512(values, broadcast(2))), one);
  const __m512i symbols = _mm512_add_epi32(_mm512_add_epi32(extra_counts, extra_counts),
                                           _mm512_srlv_epi32(values, extra_counts));
  const __m512i extras =
      _mm512_andnot_si512(_mm512_sllv_epi32(broadcast(G_MAXUINT32), extra_counts), values);
  const __m512i lengths = look_up_words(encoder->distance_lengths, symbols);
  return (Bits){_mm512_or_si512(look_up_words(encoder->distance_bits, symbols),
                                _mm512_sllv_epi32(extras, lengths)),
                _mm512_add_epi32(lengths, extra_counts)};
}

/* `continues` has the lanes that extend the previous lane's match. */
AVX512_INLINE Bits encode_lengths(const GpfPhotoEncoder *encoder, __mmask16 continues) {
  const __m512i later_starts =
      _mm512_srlv_epi32(broadcast(~(guint32)continues >> 1), get_lane_indexes());
  const __m512i next_start =
      _mm512_and_si512(later_starts, _mm512_sub_epi32(_mm512_setzero_si512(), later_starts));
  const __m512i indexes = find_highest_bits(next_start);
  return (Bits){_mm512_permutexvar_epi32(indexes, _mm512_load_si512(encoder->length_bits)),
                _mm512_permutexvar_epi32(indexes, _mm512_load_si512(encoder->length_bit_counts))};
}

AVX512_INLINE Bits select_bits(__mmask16 is_match, Bits literals, Bits match) {
  return (Bits){_mm512_mask_mov_epi32(literals.bits, is_match, match.bits),
                _mm512_mask_mov_epi32(literals.count, is_match, match.count)};
}

AVX512_INLINE __m512i count_bits(Token token) {
  return _mm512_add_epi32(token.first.count, token.second.count);
}

/* The codes of the even and of the odd units of a group, in 64-bit lanes. */
typedef struct {
  Bits even, odd;
} GroupCodes;

AVX512_INLINE GroupCodes join_parts(Token token, __mmask16 has_bits) {
  const __m512i low = _mm512_maskz_or_epi32(
      has_bits, token.first.bits, _mm512_sllv_epi32(token.second.bits, token.first.count));
  const __m512i high = _mm512_maskz_srlv_epi32(has_bits, token.second.bits,
                                               _mm512_sub_epi32(broadcast(32), token.first.count));
  const __m512i counts = _mm512_maskz_mov_epi32(has_bits, count_bits(token));
  const __mmask16 even_lanes = 0x5555, odd_lanes = 0xaaaa;
  return (GroupCodes){{_mm512_mask_shuffle_epi32(low, odd_lanes, high, _MM_PERM_CDAB),
                       _mm512_maskz_mov_epi32(even_lanes, counts)},
                      {_mm512_mask_shuffle_epi32(high, even_lanes, low, _MM_PERM_CDAB),
                       _mm512_srli_epi64(counts, 32)}};
}

AVX512_INLINE GroupCodes encode_group(const GpfPhotoEncoder *encoder, __m512i units,
                                      __m512i entries, __m512i previous_entries,
                                      __mmask16 is_present, guint unit_bytes) {
  const __m512i distances =
      _mm512_ror_epi32(_mm512_sub_epi32(entries, previous_entries), PHOTO_TAG_BITS);
  __mmask16 has_match =
      _mm512_mask_cmple_epu32_mask(is_present, distances, broadcast(GPF_DEFLATE_WINDOW_BYTES));
  if (unit_bytes == 4)
    has_match = _mm512_mask_testn_epi32_mask(has_match, entries, broadcast(PHOTO_UNMATCHABLE));
  const __m512i match_distances = _mm512_maskz_mov_epi32(has_match, distances);
  const __mmask16 continues = _mm512_mask_cmpeq_epi32_mask(
      has_match, distances, _mm512_alignr_epi32(match_distances, _mm512_setzero_si512(), 15));

  const Token literals = encode_literals(encoder, units, unit_bytes);
  const Token match = {encode_lengths(encoder, continues), encode_distances(encoder, distances)};
  const __mmask16 is_match =
      _mm512_mask_cmplt_epu32_mask(has_match, count_bits(match), count_bits(literals)) |
      continues >> 1;
  return join_parts((Token){select_bits(is_match, literals.first, match.first),
                            select_bits(is_match, literals.second, match.second)},
                    is_present & ~continues);
}

/* Stores one item for each pair of units if all pairs fit, else one for each unit. Returns the
 * number of items. */
AVX512_INLINE gsize store_group(GroupCodes codes, guint64 *bits, guint64 *bit_counts) {
  const Bits even = codes.even, odd = codes.odd;
  const Bits pairs = {_mm512_or_si512(even.bits, _mm512_sllv_epi64(odd.bits, even.count)),
                      _mm512_add_epi64(even.count, odd.count)};
  if (G_LIKELY(_mm512_cmpgt_epu64_mask(pairs.count, _mm512_set1_epi64(MAX_PUT_BITS)) == 0)) {
    _mm512_store_si512(bits, pairs.bits);
    _mm512_store_si512(bit_counts, pairs.count);
    return PHOTO_GROUP_UNITS / 2;
  }
  for (gsize half = 0; half < 2; half++) {
    const __m512i order = _mm512_add_epi64(_mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11),
                                           _mm512_set1_epi64(4 * (gint64)half));
    _mm512_store_si512(bits + 8 * half, _mm512_permutex2var_epi64(even.bits, order, odd.bits));
    _mm512_store_si512(bit_counts + 8 * half,
                       _mm512_permutex2var_epi64(even.count, order, odd.count));
  }
  return PHOTO_GROUP_UNITS;
}

/* The intermediate results of a span. */
typedef struct {
  alignas(GPF_ALIGNMENT) guint32 indexes[PHOTO_SPAN_UNITS];
  guint32 entries[PHOTO_SPAN_UNITS], previous_entries[PHOTO_SPAN_UNITS];
  guint64 bits[PHOTO_SPAN_UNITS], bit_counts[PHOTO_SPAN_UNITS];
} Stages;

AVX512_INLINE __mmask16 get_present_lanes(GpfPhotoSpan span, gsize first_unit) {
  return _bzhi_u32(0xffff, MIN(span.unit_count - first_unit, PHOTO_GROUP_UNITS));
}

/* Gathers and scatters would be no faster, since equal indexes within a group must be resolved. */
AVX512_INLINE void exchange_entries(guint32 *table, Stages *stages, gsize first_unit) {
#pragma GCC unroll 8
  for (gsize i = first_unit; i < first_unit + PHOTO_GROUP_UNITS; i += 2) {
    guint64 index_pair;
    memcpy(&index_pair, stages->indexes + i, sizeof index_pair);
    for (gsize j = 0; j < 2; j++) {
      guint32 *slot = &table[(guint32)(index_pair >> 32 * j)];
      stages->previous_entries[i + j] = *slot;
      *slot = stages->entries[i + j];
    }
  }
}

AVX512_INLINE void put_items(const Stages *stages, gsize first, gsize end, GpfBitWriter *writer) {
  for (gsize i = first; i < end; i += PHOTO_GROUP_UNITS / 2) {
    for (gsize j = 0; j < PHOTO_GROUP_UNITS / 2; j++) {
      gpf_bit_writer_put(writer, stages->bits[i + j], stages->bit_counts[i + j]);
      gpf_bit_writer_flush(writer);
    }
  }
}

/* One iteration has the vector work of one group and the scalar work of two others, so that they
 * overlap on the execution ports. */
AVX512_INLINE GpfBitWriter encode_span(GpfPhotoEncoder *restrict encoder, GpfPhotoSpan span,
                                       GpfBitWriter writer, guint unit_bytes) {
  Stages stages;
  __m512i positions = _mm512_add_epi32(
      _mm512_mullo_epi32(get_lane_indexes(), broadcast(unit_bytes)), broadcast(span.position));
  for (gsize i = 0; i < span.unit_count; i += PHOTO_GROUP_UNITS) {
    const __m512i units = load_units(span.data + i * unit_bytes, unit_bytes);
    _mm512_store_si512(stages.entries + i, hash_units(units, positions, get_present_lanes(span, i),
                                                      stages.indexes + i));
    positions = _mm512_add_epi32(positions, broadcast(PHOTO_GROUP_UNITS * unit_bytes));
  }
  for (gsize i = 0; i < MIN(span.unit_count, LOOKAHEAD_UNITS); i += PHOTO_GROUP_UNITS)
    exchange_entries(encoder->table, &stages, i);

  gsize item_count = 0, written_count = 0;
  for (gsize i = 0; i < span.unit_count; i += PHOTO_GROUP_UNITS) {
    const GroupCodes codes = encode_group(
        encoder, load_units(span.data + i * unit_bytes, unit_bytes),
        _mm512_load_si512(stages.entries + i), _mm512_load_si512(stages.previous_entries + i),
        get_present_lanes(span, i), unit_bytes);
    if (i + LOOKAHEAD_UNITS < span.unit_count)
      exchange_entries(encoder->table, &stages, i + LOOKAHEAD_UNITS);
    put_items(&stages, written_count, item_count, &writer);
    written_count = item_count;
    item_count += store_group(codes, stages.bits + item_count, stages.bit_counts + item_count);
  }
  put_items(&stages, written_count, item_count, &writer);
  return writer;
}

GPF_TARGET_AVX512 GpfBitWriter gpf_photo_encode_span_avx512(GpfPhotoEncoder *encoder,
                                                            GpfPhotoSpan span,
                                                            GpfBitWriter writer) {
  return encoder->unit_bytes == 3 ? encode_span(encoder, span, writer, 3)
                                  : encode_span(encoder, span, writer, 4);
}
#endif
