/* Base64 in 32-byte vectors, after the method of Muła and Lemire. */
#include "base64/groups_avx2.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))
#define BROADCAST_128(...) _mm256_broadcastsi128_si256(_mm_setr_epi8(__VA_ARGS__))

/* Expands the first 12 bytes of each 128-bit lane to 16 values. Each group becomes the 16-bit words
 * (byte 0, byte 1) and (byte 1, byte 2), which multiplications shift by different amounts. */
AVX2 static __m256i split_groups(__m256i bytes) {
  __m256i words =
      _mm256_shuffle_epi8(bytes, BROADCAST_128(1, 0, 2, 1, 4, 3, 5, 4, 7, 6, 8, 7, 10, 9, 11, 10));
  __m256i even = _mm256_mulhi_epu16(_mm256_and_si256(words, _mm256_set1_epi32(0x0fc0fc00)),
                                    _mm256_set1_epi32(0x04000040));
  __m256i odd = _mm256_mullo_epi16(_mm256_and_si256(words, _mm256_set1_epi32(0x003f03f0)),
                                   _mm256_set1_epi32(0x01000010));
  return _mm256_or_si256(even, odd);
}

/* Encodes eight groups per iteration, for which it reads 28 bytes. */
AVX2 gsize gpf_base64_encode_avx2(const guint8 *bytes, gsize group_count, guint alphabet,
                                  guint8 *text) {
  /* The offset from value to symbol, by range: uppercase, lowercase, each digit, 62 and 63. */
  const char digit = '0' - 52;
  __m256i offsets = BROADCAST_128('A', 'a' - 26, digit, digit, digit, digit, digit, digit, digit,
                                  digit, digit, digit, gpf_base64_encode_symbol(62, alphabet) - 62,
                                  gpf_base64_encode_symbol(63, alphabet) - 63, 0, 0);
  gsize group_index = 0;
  for (; group_index + 10 <= group_count; group_index += 8) {
    const guint8 *source = bytes + 3 * group_index;
    __m256i values =
        split_groups(_mm256_loadu2_m128i((const __m128i *)(source + 12), (const __m128i *)source));
    __m256i range = _mm256_sub_epi8(_mm256_subs_epu8(values, _mm256_set1_epi8(51)),
                                    _mm256_cmpgt_epi8(values, _mm256_set1_epi8(25)));
    _mm256_storeu_si256((__m256i *)(text + 4 * group_index),
                        _mm256_add_epi8(values, _mm256_shuffle_epi8(offsets, range)));
  }
  return group_index;
}

/* Symbols 62 and 63 of a run, and their values. With no alphabet, `A` substitutes for both. */
typedef struct {
  __m256i symbols[2];
  __m256i values[2];
} AlphabetSymbols;

AVX2 static AlphabetSymbols get_alphabet_symbols(guint alphabet) {
  AlphabetSymbols alphabet_symbols;
  for (int i = 0; i < 2; i++) {
    guint value = alphabet ? 62 + i : 0;
    alphabet_symbols.symbols[i] = _mm256_set1_epi8(gpf_base64_encode_symbol(value, alphabet));
    alphabet_symbols.values[i] = _mm256_set1_epi8(value);
  }
  return alphabet_symbols;
}

AVX2 static __m256i get_high_nibbles(__m256i text) {
  return _mm256_and_si256(_mm256_srli_epi16(text, 4), _mm256_set1_epi8(0x0f));
}

/* A bit for each byte that is not one of the run's symbols. */
AVX2 static guint32 find_non_symbols(__m256i text, const AlphabetSymbols *alphabet_symbols) {
  /* Bit 0 represents the digits, bit 1 for A to O and bit 2 for P to Z, in either case. A byte is
   * one of them if both its nibbles allow it. */
  __m256i low_nibble_table = BROADCAST_128(5, 7, 7, 7, 7, 7, 7, 7, 7, 7, 6, 2, 2, 2, 2, 2);
  __m256i high_nibble_table = BROADCAST_128(0, 0, 0, 1, 2, 4, 2, 4, 0, 0, 0, 0, 0, 0, 0, 0);
  __m256i is_alphanumeric =
      _mm256_and_si256(_mm256_shuffle_epi8(low_nibble_table, text),
                       _mm256_shuffle_epi8(high_nibble_table, get_high_nibbles(text)));
  __m256i is_alphabet_symbol =
      _mm256_or_si256(_mm256_cmpeq_epi8(text, alphabet_symbols->symbols[0]),
                      _mm256_cmpeq_epi8(text, alphabet_symbols->symbols[1]));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(
      _mm256_or_si256(is_alphanumeric, is_alphabet_symbol), _mm256_setzero_si256()));
}

AVX2 static guint32 find_line_ends(__m256i text) {
  return _mm256_movemask_epi8(_mm256_or_si256(_mm256_cmpeq_epi8(text, _mm256_set1_epi8('\n')),
                                              _mm256_cmpeq_epi8(text, _mm256_set1_epi8('\r'))));
}

/* The 24 bytes of eight groups, in the low part of the vector. */
AVX2 static __m256i pack_groups(__m256i text, const AlphabetSymbols *alphabet_symbols) {
  __m256i offsets =
      BROADCAST_128(0, 0, 0, 52 - '0', -'A', -'A', 26 - 'a', 26 - 'a', 0, 0, 0, 0, 0, 0, 0, 0);
  __m256i values = _mm256_add_epi8(text, _mm256_shuffle_epi8(offsets, get_high_nibbles(text)));
  for (int i = 0; i < 2; i++)
    values = _mm256_blendv_epi8(values, alphabet_symbols->values[i],
                                _mm256_cmpeq_epi8(text, alphabet_symbols->symbols[i]));
  __m256i pairs = _mm256_maddubs_epi16(values, _mm256_set1_epi16(0x0140));
  __m256i groups = _mm256_madd_epi16(pairs, _mm256_set1_epi32(0x00011000));
  __m256i halves = _mm256_shuffle_epi8(
      groups, BROADCAST_128(2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, -1, -1, -1, -1));
  return _mm256_permutevar8x32_epi32(halves, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
}

/* Loads 32 bytes from `source`, skipping `size` bytes at `break_index`. */
AVX2 static __m256i load_without_break(const guint8 *source, __m256i text, guint break_index,
                                       guint size) {
  __m256i byte_indexes = _mm256_setr_epi64x(0x0706050403020100, 0x0f0e0d0c0b0a0908,
                                            0x1716151413121110, 0x1f1e1d1c1b1a1918);
  return _mm256_blendv_epi8(_mm256_loadu_si256((const __m256i *)(source + size)), text,
                            _mm256_cmpgt_epi8(_mm256_set1_epi8(break_index), byte_indexes));
}

/* Continues after `extent`, 32 symbols per iteration, with at most one line break before or among
 * them. */
AVX2 GpfBase64Extent gpf_base64_decode_avx2(GpfBase64Run run, GpfBase64Extent extent,
                                            guint8 *bytes) {
  AlphabetSymbols alphabet_symbols = get_alphabet_symbols(run.alphabet);
  bytes += extent.symbol_count / 4 * 3;
  for (; extent.size + 34 <= run.size; extent.size += 32, extent.symbol_count += 32, bytes += 24) {
    const guint8 *source = run.data + extent.size;
    __m256i text = _mm256_loadu_si256((const __m256i *)source);
    guint32 non_symbol_mask = find_non_symbols(text, &alphabet_symbols);
    if (non_symbol_mask) {
      guint break_index = __builtin_ctz(non_symbol_mask);
      if (source[break_index] == '\n') {
        text = load_without_break(source, text, break_index, 1);
        if (find_non_symbols(text, &alphabet_symbols))
          break;
        extent.size += 1;
      } else {
        text = load_without_break(source, text, break_index, 2);
        if (source[break_index] != '\r' || source[break_index + 1] != '\n' ||
            find_non_symbols(text, &alphabet_symbols))
          break;
        extent.size += 2;
      }
    }
    _mm256_storeu_si256((__m256i *)bytes, pack_groups(text, &alphabet_symbols));
  }
  return extent;
}

AVX2 GpfBase64Extent gpf_base64_count_avx2(GpfBase64Run run) {
  AlphabetSymbols alphabet_symbols = get_alphabet_symbols(run.alphabet);
  GpfBase64Extent extent = {0, 0};
  for (; extent.size + 32 <= run.size; extent.size += 32) {
    __m256i text = _mm256_loadu_si256((const __m256i *)(run.data + extent.size));
    guint32 non_symbol_mask = find_non_symbols(text, &alphabet_symbols);
    if (non_symbol_mask != find_line_ends(text))
      break;
    extent.symbol_count += 32 - __builtin_popcount(non_symbol_mask);
  }
  return extent;
}
