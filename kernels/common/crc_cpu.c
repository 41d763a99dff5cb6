#include "common/crc_cpu.h"

#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/crc_polynomial.h"
#include "runtime/isa.h"

#define WORD_BYTES 8
#define VECTOR_BYTES 16
/* Enough independent remainders to hide the latency of a carry-less multiplication. */
#define ROW_VECTORS 8
#define ROW_BYTES (ROW_VECTORS * VECTOR_BYTES)

typedef struct {
  guint32 byte_remainders[WORD_BYTES][256]; /* of each byte value, followed by 0 to 7 zero bytes */
  guint32 byte_powers[64];                  /* x^(8 * 2^i) */
  /* The factors that move the low and the high half of a vector by one vector, and by one row. */
  guint64 vector_factors[2];
  guint64 row_factors[2];
} Tables;

static guint32 append_zero_bytes(const Tables *tables, guint32 remainder, guint64 count) {
  for (; count > 0; count &= count - 1)
    remainder = gpf_crc_multiply(remainder, tables->byte_powers[__builtin_ctzll(count)]);
  return remainder;
}

static void fill_tables(Tables *tables) {
  guint32 power = GPF_CRC_GENERATOR;
  for (guint i = 0; i < WORD_BYTES; i++)
    for (guint bit = 1; bit < 256; bit *= 2, power = gpf_crc_multiply(power, 2))
      for (guint low_bits = 0; low_bits < bit; low_bits++)
        tables->byte_remainders[i][bit + low_bits] = tables->byte_remainders[i][low_bits] ^ power;

  power = 1 << 8;
  for (guint i = 0; i < G_N_ELEMENTS(tables->byte_powers); i++) {
    tables->byte_powers[i] = power;
    power = gpf_crc_multiply(power, power);
  }
  for (guint half = 0; half < 2; half++) {
    tables->vector_factors[half] = append_zero_bytes(tables, 1, VECTOR_BYTES + half * WORD_BYTES);
    tables->row_factors[half] = append_zero_bytes(tables, 1, ROW_BYTES + half * WORD_BYTES);
  }
}

static const Tables *get_tables(void) {
  static Tables tables;
  static gsize is_filled;
  if (g_once_init_enter(&is_filled)) {
    fill_tables(&tables);
    g_once_init_leave(&is_filled, TRUE);
  }
  return &tables;
}

/* Slicing by 8: one independent table lookup for each byte of a word. */
static guint32 update_portable(const Tables *tables, guint32 remainder, const guint8 *data,
                               gsize size) {
  for (; size >= WORD_BYTES; data += WORD_BYTES, size -= WORD_BYTES) {
    guint64 word;
    memcpy(&word, data, sizeof word);
    word = GUINT64_FROM_BE(word) ^ (guint64)remainder << 32;
    remainder = 0;
    for (guint i = 0; i < WORD_BYTES; i++)
      remainder ^= tables->byte_remainders[i][word >> 8 * i & 255];
  }
  for (gsize i = 0; i < size; i++)
    remainder = remainder << 8 ^ tables->byte_remainders[0][remainder >> 24 ^ data[i]];
  return remainder;
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline __m128i reverse_bytes(__m128i vector) {
  return _mm_shuffle_epi8(vector,
                          _mm_set_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
}

GPF_TARGET_AVX2 static inline __m128i load_polynomial(const guint8 *data, gsize vector_index) {
  return reverse_bytes(_mm_loadu_si128((const __m128i_u *)data + vector_index));
}

/* A polynomial of 128 bits that is congruent to `sum`, moved by `factors`, plus `next`. */
GPF_TARGET_AVX2 static inline __m128i fold(__m128i sum, const guint64 *factors, __m128i next) {
  __m128i factor_pair = _mm_loadu_si128((const __m128i_u *)factors);
  return _mm_clmulepi64_si128(sum, factor_pair, 0x00) ^
         _mm_clmulepi64_si128(sum, factor_pair, 0x11) ^ next;
}

/* Folds the rows into one row, and that into one vector with the same remainder. */
GPF_TARGET_AVX2 static guint32 update_rows_avx2(const Tables *tables, guint32 remainder,
                                                const guint8 *data, gsize row_count) {
  __m128i sums[ROW_VECTORS];
  for (guint i = 0; i < ROW_VECTORS; i++)
    sums[i] = load_polynomial(data, i);
  sums[0] ^= _mm_set_epi32(remainder, 0, 0, 0);
  for (gsize row = 1; row < row_count; row++)
    for (guint i = 0; i < ROW_VECTORS; i++)
      sums[i] = fold(sums[i], tables->row_factors, load_polynomial(data, row * ROW_VECTORS + i));

  __m128i sum = sums[0];
  for (guint i = 1; i < ROW_VECTORS; i++)
    sum = fold(sum, tables->vector_factors, sums[i]);
  sum = reverse_bytes(sum);
  return update_portable(tables, 0, (const guint8 *)&sum, sizeof sum);
}
#endif

guint32 gpf_crc_bzip2_update(guint32 crc, const guint8 *data, gsize size) {
  const Tables *tables = get_tables();
  guint32 remainder = ~crc;
#ifdef __x86_64__
  if (size >= ROW_BYTES && gpf_get_isa() >= GPF_ISA_AVX2) {
    remainder = update_rows_avx2(tables, remainder, data, size / ROW_BYTES);
    data += size - size % ROW_BYTES;
    size %= ROW_BYTES;
  }
#endif
  return ~update_portable(tables, remainder, data, size);
}

/* The first range's final XOR cancels the second range's initial value. */
guint32 gpf_crc_bzip2_combine(guint32 first_crc, guint32 second_crc, guint64 second_size) {
  return append_zero_bytes(get_tables(), first_crc, second_size) ^ second_crc;
}
