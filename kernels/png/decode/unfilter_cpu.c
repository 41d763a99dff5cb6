#include "png/decode/unfilter_cpu.h"

#include "runtime/isa.h"

typedef struct {
  const guint8 *source;
  const guint8 *above;
  guint8 *destination;
  gsize size;
  gsize pixel_bytes;
} Row;

[[gnu::always_inline]] static inline void unfilter_bytes(GpfPngFilter filter, Row row) {
  for (gsize i = 0; i < row.pixel_bytes; i++)
    row.destination[i] =
        row.source[i] + gpf_png_predict_word(filter, (GpfNeighbors){.above = row.above[i]});
  for (gsize i = row.pixel_bytes; i < row.size; i++) {
    GpfNeighbors neighbors = {.left = row.destination[i - row.pixel_bytes],
                              .above = row.above[i],
                              .above_left = row.above[i - row.pixel_bytes]};
    row.destination[i] = row.source[i] + gpf_png_predict_word(filter, neighbors);
  }
}

static void unfilter_portable(GpfPngFilter filter, Row row) {
  if (filter == GPF_FILTER_SUB)
    unfilter_bytes(GPF_FILTER_SUB, row);
  else if (filter == GPF_FILTER_UP)
    unfilter_bytes(GPF_FILTER_UP, row);
  else if (filter == GPF_FILTER_AVERAGE)
    unfilter_bytes(GPF_FILTER_AVERAGE, row);
  else
    unfilter_bytes(GPF_FILTER_PAETH, row);
}

#ifdef __x86_64__
#include <immintrin.h>

/* Each pixel depends on the one to its left, so these loops are bound by the latency of one pixel.
 * They move 8 bytes for any pixel size, and the next pixel overwrites the excess. */

/* A multiple of every pixel size. */
static constexpr gsize RUN_BYTES = 48;

GPF_TARGET_AVX2 static inline __m128i load_pixel(const guint8 *source) {
  return _mm_loadl_epi64((const __m128i *)source);
}

GPF_TARGET_AVX2 static inline void store_pixel(guint8 *destination, __m128i pixel) {
  _mm_storel_epi64((__m128i *)destination, pixel);
}

GPF_TARGET_AVX2 static void unfilter_sub(Row row) {
  __m128i pixel = _mm_setzero_si128();
#pragma GCC unroll 4
  for (gsize i = 0; i < row.size; i += row.pixel_bytes) {
    pixel = _mm_add_epi8(pixel, load_pixel(row.source + i));
    store_pixel(row.destination + i, pixel);
  }
}

/* The instruction rounds up, so on the complements of the pixels it rounds down. */
GPF_TARGET_AVX2 static void unfilter_average(Row row) {
  const __m128i ones = _mm_set1_epi8(-1);
  __m128i complement = ones;
  for (gsize i = 0; i < row.size; i += row.pixel_bytes) {
    complement = _mm_avg_epu8(complement, _mm_xor_si128(load_pixel(row.above + i), ones));
    complement = _mm_sub_epi8(complement, load_pixel(row.source + i));
    store_pixel(row.destination + i, _mm_xor_si128(complement, ones));
  }
}

/* On 16-bit lanes. With t = 3 above_left - left - above, the predictor is the larger of left and
 * above if t is at most the smaller, the smaller if t is at least the larger, and else above_left.
 */
GPF_TARGET_AVX2 static inline __m128i predict_paeth(__m128i left, __m128i above,
                                                    __m128i above_left) {
  __m128i threshold = _mm_sub_epi16(
      _mm_add_epi16(_mm_add_epi16(above_left, above_left), _mm_sub_epi16(above_left, above)), left);
  __m128i smaller = _mm_min_epi16(left, above);
  __m128i larger = _mm_max_epi16(left, above);
  /* Maxima are faster than blends. Whenever above_left is not masked, it is at most `larger`. */
  __m128i candidate =
      _mm_max_epi16(smaller, _mm_and_si128(above_left, _mm_cmpgt_epi16(larger, threshold)));
  return _mm_max_epi16(candidate, _mm_andnot_si128(_mm_cmpgt_epi16(threshold, smaller), larger));
}

GPF_TARGET_AVX2 static inline bool is_run_zero(const guint8 *source) {
  __m256i bits = _mm256_or_si256(_mm256_loadu_si256((const __m256i *)source),
                                 _mm256_loadu_si256((const __m256i *)(source + RUN_BYTES - 32)));
  return _mm256_testz_si256(bits, bits);
}

/* Where left equals above_left, the predictor is above. So after such a pixel, residuals of zero
 * repeat the row above, as they do in most of a screenshot. */
GPF_TARGET_AVX2 static void unfilter_paeth(Row row) {
  const guint pixel_mask = (1U << 2 * row.pixel_bytes) - 1;
  __m128i left = _mm_setzero_si128();
  __m128i above_left = left;
  for (gsize i = 0; i < row.size;) {
    if ((~_mm_movemask_epi8(_mm_cmpeq_epi16(left, above_left)) & pixel_mask) == 0) {
      gsize run_start = i;
      for (; i + RUN_BYTES <= row.size && is_run_zero(row.source + i); i += RUN_BYTES)
        memcpy(row.destination + i, row.above + i, RUN_BYTES);
      if (i > run_start)
        left = above_left = _mm_cvtepu8_epi16(load_pixel(row.above + i - row.pixel_bytes));
    }
    for (gsize end = MIN(i + RUN_BYTES, row.size); i < end; i += row.pixel_bytes) {
      __m128i above = _mm_cvtepu8_epi16(load_pixel(row.above + i));
      left = _mm_add_epi8(predict_paeth(left, above, above_left),
                          _mm_cvtepu8_epi16(load_pixel(row.source + i)));
      above_left = above;
      store_pixel(row.destination + i, _mm_packus_epi16(left, left));
    }
  }
}

GPF_TARGET_AVX2 static void unfilter_avx2(GpfPngFilter filter, Row row) {
  if (filter == GPF_FILTER_SUB)
    unfilter_sub(row);
  else if (filter == GPF_FILTER_UP)
    unfilter_bytes(GPF_FILTER_UP, row);
  else if (filter == GPF_FILTER_AVERAGE)
    unfilter_average(row);
  else
    unfilter_paeth(row);
}
#endif

void gpf_png_unfilter_row(GpfPngFilter filter, const guint8 *source, const guint8 *above,
                          guint8 *destination, gsize row_bytes, guint pixel_bytes) {
  Row row = {source, above, destination, row_bytes, pixel_bytes};
  if (filter == GPF_FILTER_NONE)
    memcpy(destination, source, row_bytes);
#ifdef __x86_64__
  else if (gpf_get_isa() >= GPF_ISA_AVX2)
    unfilter_avx2(filter, row);
#endif
  else
    unfilter_portable(filter, row);
}
