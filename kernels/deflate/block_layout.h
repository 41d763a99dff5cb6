/* The headers and sizes of the blocks that both back ends write. Each block starts at a byte
 * boundary, so blocks can be written independently. */
#pragma once

#include "deflate/format.h"

/* A dynamic header stores the lengths of both codes in the code length alphabet, which has three
 * run symbols: the previous length 3 to 6 times, 3 to 10 zeros, and 11 to 138 zeros. */
#define GPF_DEFLATE_REPEAT_PREVIOUS 16u
#define GPF_DEFLATE_SHORT_ZERO_RUN 17u
#define GPF_DEFLATE_LONG_ZERO_RUN 18u
#define GPF_DEFLATE_CODE_LENGTH_SYMBOLS 19u
#define GPF_DEFLATE_MAX_CODE_LENGTH_BITS 7u

/* BFINAL, BTYPE, HLIT, HDIST and HCLEN. The code length code follows, with 3 bits per symbol. */
#define GPF_DEFLATE_DYNAMIC_PREFIX_BITS 17u
#define GPF_DEFLATE_HEADER_LENGTH_BITS 3u
#define GPF_DEFLATE_MAX_HEADER_BITS                                                                \
  (GPF_DEFLATE_DYNAMIC_PREFIX_BITS +                                                               \
   GPF_DEFLATE_HEADER_LENGTH_BITS * GPF_DEFLATE_CODE_LENGTH_SYMBOLS +                              \
   GPF_DEFLATE_MAX_CODE_LENGTH_BITS * GPF_DEFLATE_SYMBOL_COUNT)

/* The code length symbol at `index` in the order of the header. */
GPF_HOST_DEVICE unsigned gpf_deflate_get_header_symbol(unsigned index) {
  return (unsigned)"\20\21\22\0\10\7\11\6\12\5\13\4\14\3\15\2\16\1\17"[index];
}

/* How many of the code length code's `lengths` the header stores. */
GPF_HOST_DEVICE unsigned gpf_deflate_count_header_lengths(const guint8 *lengths) {
  unsigned length_count = GPF_DEFLATE_CODE_LENGTH_SYMBOLS;
  while (length_count > 4 && lengths[gpf_deflate_get_header_symbol(length_count - 1)] == 0)
    length_count--;
  return length_count;
}

/* `literals_end` and `distances_end` are one past the last coded symbol of each alphabet. */
GPF_HOST_DEVICE guint32 gpf_deflate_get_dynamic_prefix(bool is_final, unsigned literals_end,
                                                       unsigned distances_end,
                                                       unsigned header_length_count) {
  return (unsigned)is_final | GPF_DEFLATE_DYNAMIC_BLOCK << 1 |
         (literals_end - GPF_DEFLATE_FIRST_LENGTH_SYMBOL) << 3 |
         (distances_end - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL - 1) << 8 |
         (header_length_count - 4) << 13;
}

/* Encodes lengths[index], given that lengths[first] to lengths[end - 1] are the maximal run of
 * equal values around it. Returns the index GPF_DEFLATE_CODE_LENGTH_SYMBOLS if the symbol of an
 * earlier entry covers this one. */
GPF_HOST_DEVICE GpfDeflateSymbol gpf_deflate_encode_code_length(const guint8 *lengths,
                                                                unsigned index, unsigned first,
                                                                unsigned end) {
  const unsigned length = lengths[index];
  if (length > 0 && index == first++)
    return gpf_deflate_make_symbol(length, 0, 0);
  const unsigned offset = length > 0 ? (index - first) % 6 : (index - first) % 138;
  const unsigned run = MIN(end - (index - offset), length > 0 ? 6u : 138u);
  if (run < 3)
    return gpf_deflate_make_symbol(length, 0, 0);
  if (offset > 0)
    return gpf_deflate_make_symbol(GPF_DEFLATE_CODE_LENGTH_SYMBOLS, 0, 0);
  return length > 0  ? gpf_deflate_make_symbol(GPF_DEFLATE_REPEAT_PREVIOUS, 2, run - 3)
         : run <= 10 ? gpf_deflate_make_symbol(GPF_DEFLATE_SHORT_ZERO_RUN, 3, run - 3)
                     : gpf_deflate_make_symbol(GPF_DEFLATE_LONG_ZERO_RUN, 7, run - 11);
}

/* The size in bytes of a Huffman-coded block. Unless it is final, an empty stored block follows it,
 * which ends at a byte boundary. */
GPF_HOST_DEVICE unsigned gpf_deflate_get_coded_size(unsigned bit_count, bool is_final) {
  return is_final ? (bit_count + 7) / 8
                  : (bit_count + GPF_DEFLATE_BLOCK_HEADER_BITS + 7) / 8 +
                        GPF_DEFLATE_STORED_HEADER_BYTES - 1;
}

/* The size of `size` bytes as stored blocks, of which there is at least one. */
GPF_HOST_DEVICE unsigned gpf_deflate_get_stored_size(unsigned size) {
  return size +
         ((MAX(size, 1u) - 1) / GPF_DEFLATE_MAX_STORED_BYTES + 1) * GPF_DEFLATE_STORED_HEADER_BYTES;
}

/* The little-endian header of the stored block that starts `remaining_bytes` before the end. */
GPF_HOST_DEVICE guint64 gpf_deflate_get_stored_header(unsigned remaining_bytes, bool is_final) {
  const guint32 size = MIN(remaining_bytes, GPF_DEFLATE_MAX_STORED_BYTES);
  return (guint64)(~size << 16 | size) << 8 | (unsigned)(is_final && size == remaining_bytes);
}
