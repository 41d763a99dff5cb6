/* Comparisons of 32 or 64 bytes at a time. Bit i of a mask is the result for byte i.
 *
 * A stage is written once, as an inline function with a `GpfIsa` parameter, and instantiated with a
 * constant for each level. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "runtime/isa.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define GPF_ALWAYS_INLINE [[gnu::always_inline]] static inline

/* Defines `name`, which calls `body(isa, arguments...)` compiled for the processor's level. */
#ifdef __x86_64__
#define GPF_DEFINE_DISPATCHED(type, name, body, parameters, ...)                                   \
  GPF_TARGET_AVX2 [[gnu::flatten]] static type name##_avx2 parameters {                            \
    return body(GPF_ISA_AVX2, __VA_ARGS__);                                                        \
  }                                                                                                \
  type name parameters {                                                                           \
    return gpf_get_isa() >= GPF_ISA_AVX2 ? name##_avx2(__VA_ARGS__)                                \
                                         : body(GPF_ISA_PORTABLE, __VA_ARGS__);                    \
  }
#else
#define GPF_DEFINE_DISPATCHED(type, name, body, parameters, ...)                                   \
  type name parameters {                                                                           \
    return body(GPF_ISA_PORTABLE, __VA_ARGS__);                                                    \
  }
#endif

static inline guint64 load_little_endian(const guint8 *data) {
  guint64 word;
  memcpy(&word, data, sizeof word);
  return GUINT64_FROM_LE(word);
}

static inline guint64 load_big_endian(const guint8 *data) {
  return __builtin_bswap64(load_little_endian(data));
}

static inline void store_big_endian(guint8 *data, guint64 word) {
  word = GUINT64_TO_BE(word);
  memcpy(data, &word, sizeof word);
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline guint32 compare_equal_avx2(const guint8 *a, const guint8 *b) {
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)a),
                                                _mm256_loadu_si256((const __m256i *)b)));
}

GPF_TARGET_AVX2 static inline guint32 compare_less_avx2(const guint8 *a, const guint8 *b) {
  __m256i left = _mm256_loadu_si256((const __m256i *)a);
  __m256i maximum = _mm256_max_epu8(left, _mm256_loadu_si256((const __m256i *)b));
  return ~_mm256_movemask_epi8(_mm256_cmpeq_epi8(left, maximum));
}
#endif

#define BYTE_HIGH_BITS UINT64_C(0x8080808080808080)

static inline guint64 gather_high_bits(guint64 word) {
  return (word & BYTE_HIGH_BITS) * UINT64_C(0x0002040810204081) >> 56;
}

/* Bit i is a[i] != b[i], for 64 bytes. */
GPF_ALWAYS_INLINE guint64 get_unequal_mask(GpfIsa isa, const guint8 *a, const guint8 *b) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2)
    return ~((guint64)compare_equal_avx2(a + 32, b + 32) << 32 | compare_equal_avx2(a, b));
#endif
  guint64 mask = 0;
  for (guint i = 0; i < 64; i += 8) {
    guint64 difference = load_little_endian(a + i) ^ load_little_endian(b + i);
    mask |= gather_high_bits(((difference | BYTE_HIGH_BITS) - (BYTE_HIGH_BITS >> 7)) | difference)
            << i;
  }
  return mask;
}

/* Bit i is a[i] < b[i], for `size` bytes: 32 or 64. */
GPF_ALWAYS_INLINE guint64 get_less_mask(GpfIsa isa, const guint8 *a, const guint8 *b, guint size) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2)
    return (size > 32 ? (guint64)compare_less_avx2(a + 32, b + 32) << 32 : 0) |
           compare_less_avx2(a, b);
#endif
  guint64 mask = 0;
  for (guint i = 0; i < size; i += 8) {
    guint64 left = load_little_endian(a + i), right = load_little_endian(b + i);
    guint64 low_bits_not_less = (left | BYTE_HIGH_BITS) - (right & ~BYTE_HIGH_BITS);
    mask |= gather_high_bits((~left & right) | (~(left ^ right) & ~low_bits_not_less)) << i;
  }
  return mask;
}

/* The length of the common prefix of `a` and `b`, up to `limit`. Reads up to `limit` + 64 bytes. */
GPF_ALWAYS_INLINE guint32 count_equal_bytes(GpfIsa isa, const guint8 *a, const guint8 *b,
                                            guint32 limit) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2) {
    for (guint32 length = 0;; length += 32) {
      guint32 unequal = ~compare_equal_avx2(a + length, b + length);
      if (G_LIKELY(unequal))
        return MIN(length + __builtin_ctz(unequal), limit);
      if (length >= limit)
        return limit;
    }
  }
#endif
  for (guint32 length = 0;; length += 8) {
    guint64 difference = load_little_endian(a + length) ^ load_little_endian(b + length);
    if (difference)
      return MIN(length + __builtin_ctzll(difference) / 8, limit);
    if (length >= limit)
      return limit;
  }
}

/* Writes `offset` plus the index of each set bit, and returns the number of bits. Writes whole
 * groups of 8 entries, which saves most branch mispredictions. */
GPF_ALWAYS_INLINE guint list_set_bits(guint64 mask, guint32 offset, guint32 *indexes) {
  guint bit_count = __builtin_popcountll(mask);
  do {
#pragma GCC unroll 8
    for (guint i = 0; i < 8; i++) {
      *indexes++ = offset + (mask ? __builtin_ctzll(mask) : 64);
      mask &= mask - 1;
    }
  } while (mask);
  return bit_count;
}
