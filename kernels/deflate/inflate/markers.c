#include "deflate/inflate/markers.h"

#include "deflate/inflate/symbols.h"
#include "runtime/isa.h"

#ifdef GPF_TARGET_AVX2
#include <immintrin.h>

/* Returns the number of symbols that it has converted. */
GPF_TARGET_AVX2 static gsize replace_with_avx2(guint8 *destination, const guint16 *symbols,
                                               gsize symbol_count, const guint8 *table) {
  const __m256i low_half = _mm256_set1_epi32(0xffff);
  gsize i = 0;
  for (; i + 32 <= symbol_count; i += 32) {
    __m256i vectors[2];
    memcpy(vectors, symbols + i, sizeof vectors);
    if (_mm256_movemask_epi8(vectors[0] | vectors[1]) & 0xaaaaaaaa) {
      for (int j = 0; j < 2; j++) {
        __m256i even = _mm256_i32gather_epi32((const int *)table, vectors[j] & low_half, 1);
        __m256i odd =
            _mm256_i32gather_epi32((const int *)table, _mm256_srli_epi32(vectors[j], 16), 1);
        vectors[j] =
            _mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xaa) & _mm256_set1_epi16(0xff);
      }
    }
    __m256i bytes = _mm256_permute4x64_epi64(_mm256_packus_epi16(vectors[0], vectors[1]), 0xd8);
    memcpy(destination + i, &bytes, sizeof bytes);
  }
  return i;
}
#endif

void gpf_replace_markers(guint8 *destination, const guint16 *symbols, gsize symbol_count,
                         const guint8 *window_end, gsize history_size) {
  /* Indexed by symbol, so that a lookup needs no branch. A gather reads 4 bytes. */
  guint8 table[GPF_SYMBOL_REFERENCE + GPF_DEFLATE_WINDOW_BYTES + 3];
  for (guint byte = 0; byte < 256; byte++)
    table[byte] = byte;
  if (history_size > 0)
    memcpy(table + GPF_SYMBOL_REFERENCE + GPF_DEFLATE_WINDOW_BYTES - history_size,
           window_end - history_size, history_size);

  gsize i = 0;
#ifdef GPF_TARGET_AVX2
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    i = replace_with_avx2(destination, symbols, symbol_count, table);
#endif
  for (; i < symbol_count; i++)
    destination[i] = table[symbols[i]];
}
