/* Constants and symbols of the deflate format (RFC 1951), for both back ends. */
#pragma once

#include "common/log2.h"

#define GPF_DEFLATE_WINDOW_BYTES 32768u
#define GPF_DEFLATE_MIN_MATCH 3u
#define GPF_DEFLATE_MAX_MATCH 258u

/* Both alphabets share one index space: literals, end of block, lengths, then distances. */
#define GPF_DEFLATE_END_OF_BLOCK 256u
#define GPF_DEFLATE_FIRST_LENGTH_SYMBOL 257u
#define GPF_DEFLATE_LAST_LENGTH_SYMBOL 285u
#define GPF_DEFLATE_FIRST_DISTANCE_SYMBOL 288u
#define GPF_DEFLATE_SYMBOL_COUNT 320u
#define GPF_DEFLATE_MAX_CODE_BITS 15u

/* BFINAL and BTYPE. */
#define GPF_DEFLATE_BLOCK_HEADER_BITS 3u
#define GPF_DEFLATE_FIXED_BLOCK 1u
#define GPF_DEFLATE_DYNAMIC_BLOCK 2u

/* Starting at a byte boundary: the padded block header, LEN and NLEN. */
#define GPF_DEFLATE_STORED_HEADER_BYTES 5u
#define GPF_DEFLATE_MAX_STORED_BYTES 65535u

/* A length, a distance or a code length: its symbol, and the extra bits that follow its code. */
typedef struct GpfDeflateSymbol {
  unsigned index;
  unsigned extra_bit_count;
  unsigned extra;
} GpfDeflateSymbol;

GPF_HOST_DEVICE GpfDeflateSymbol gpf_deflate_make_symbol(unsigned index, unsigned extra_bit_count,
                                                         unsigned value) {
  const GpfDeflateSymbol symbol = {index, extra_bit_count, value & ((1u << extra_bit_count) - 1)};
  return symbol;
}

GPF_HOST_DEVICE GpfDeflateSymbol gpf_deflate_get_length_symbol(unsigned length) {
  const unsigned value = length - GPF_DEFLATE_MIN_MATCH;
  const unsigned extra_bit_count =
      length == GPF_DEFLATE_MAX_MATCH ? 0 : 29 - gpf_count_leading_zeros(value | 4);
  const unsigned index =
      GPF_DEFLATE_FIRST_LENGTH_SYMBOL + 4 * extra_bit_count + (value >> extra_bit_count);
  return gpf_deflate_make_symbol(MIN(index, GPF_DEFLATE_LAST_LENGTH_SYMBOL), extra_bit_count,
                                 value);
}

GPF_HOST_DEVICE GpfDeflateSymbol gpf_deflate_get_distance_symbol(unsigned distance) {
  const unsigned value = distance - 1;
  const unsigned extra_bit_count = 30 - gpf_count_leading_zeros(value | 2);
  return gpf_deflate_make_symbol(GPF_DEFLATE_FIRST_DISTANCE_SYMBOL + 2 * extra_bit_count +
                                     (value >> extra_bit_count),
                                 extra_bit_count, value);
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_extra_bit_count(unsigned symbol) {
  if (symbol >= GPF_DEFLATE_FIRST_DISTANCE_SYMBOL)
    return MAX((symbol - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL) / 2, 1u) - 1;
  if (symbol >= GPF_DEFLATE_FIRST_LENGTH_SYMBOL && symbol < GPF_DEFLATE_LAST_LENGTH_SYMBOL)
    return MAX((symbol - GPF_DEFLATE_FIRST_LENGTH_SYMBOL) / 4, 1u) - 1;
  return 0;
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_fixed_code_length(unsigned symbol) {
  if (symbol < GPF_DEFLATE_END_OF_BLOCK)
    return symbol < 144 ? 8 : 9;
  if (symbol < GPF_DEFLATE_FIRST_DISTANCE_SYMBOL)
    return symbol < 280 ? 7 : 8;
  return 5;
}
