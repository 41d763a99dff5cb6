/* The fields of a block that precede its symbols, for both back ends. */
#pragma once

#include <stdbool.h>

#include "bzip2/format.h"

#define GPF_BZ_BYTE_VALUES 256

/* Pads the last group of a block. Its cost and its code length are 0. */
#define GPF_BZ_PADDING_SYMBOL GPF_BZ_MAX_SYMBOLS

/* Per-block results of the stages. */
typedef struct GpfBzBlockInfo {
  uint32_t used_bytes[GPF_BZ_BYTE_VALUES / 32]; /* block sort: bitmap of values, lowest first */
  uint32_t origin;                              /* block sort */
  uint32_t symbol_count; /* move-to-front; includes the end-of-block symbol */
  uint32_t table_count;  /* table selection */
} GpfBzBlockInfo;

GPF_HOST_DEVICE bool gpf_bz_uses_byte(const GpfBzBlockInfo *info, unsigned byte) {
  return info->used_bytes[byte / 32] >> byte % 32 & 1;
}

GPF_HOST_DEVICE uint32_t gpf_bz_get_group_count(const GpfBzBlockInfo *info) {
  return (info->symbol_count + GPF_BZ_GROUP_SYMBOLS - 1) / GPF_BZ_GROUP_SYMBOLS;
}

/* RUNA, RUNB, each list position except the first, and the end-of-block symbol. */
GPF_HOST_DEVICE unsigned gpf_bz_get_alphabet_size(const GpfBzBlockInfo *info) {
  unsigned size = 2;
  for (unsigned word = 0; word < GPF_BZ_BYTE_VALUES / 32; word++)
#ifdef __CUDA_ARCH__
    size += __popc(info->used_bytes[word]);
#else
    size += __builtin_popcount(info->used_bytes[word]);
#endif
  return size;
}

/* 0 to 32 bits. The higher bits of `value` are zero. */
typedef struct {
  uint32_t value;
  unsigned bit_count;
} GpfBzBits;

GPF_HOST_DEVICE GpfBzBits gpf_bz_make_bits(uint32_t value, unsigned bit_count) {
  GpfBzBits bits = {value, bit_count};
  return bits;
}

/* The symbol map has a bit for each range of 16 byte values, and then a bitmap for each range that
 * is in use. */
#define GPF_BZ_MAP_RANGES 16

GPF_HOST_DEVICE uint32_t gpf_bz_get_range_bitmap(const GpfBzBlockInfo *info, unsigned range) {
  uint32_t bits = info->used_bytes[range / 2] >> range % 2 * 16;
  bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
  bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
  bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
  return (bits & 0xff) << 8 | bits >> 8;
}

#define GPF_BZ_HEADER_FIELD_COUNT (GPF_BZ_MAP_RANGES + 3)

/* The fields between the block's CRC and its selectors, for `index` from 0. */
GPF_HOST_DEVICE GpfBzBits gpf_bz_get_header_field(const GpfBzBlockInfo *info, unsigned index) {
  if (index == 0) /* after a zero bit: the block is not randomised */
    return gpf_bz_make_bits(info->origin, 1 + GPF_BZ_ORIGIN_BITS);
  if (index == 1) {
    uint32_t used_ranges = 0;
    for (unsigned range = 0; range < GPF_BZ_MAP_RANGES; range++)
      used_ranges = used_ranges << 1 | (gpf_bz_get_range_bitmap(info, range) != 0);
    return gpf_bz_make_bits(used_ranges, GPF_BZ_MAP_RANGES);
  }
  if (index < 2 + GPF_BZ_MAP_RANGES) {
    uint32_t bitmap = gpf_bz_get_range_bitmap(info, index - 2);
    return gpf_bz_make_bits(bitmap, bitmap ? GPF_BZ_BYTE_VALUES / GPF_BZ_MAP_RANGES : 0);
  }
  return gpf_bz_make_bits(info->table_count << GPF_BZ_SELECTOR_COUNT_BITS |
                              gpf_bz_get_group_count(info),
                          GPF_BZ_TABLE_COUNT_BITS + GPF_BZ_SELECTOR_COUNT_BITS);
}

/* The move-to-front list of selectors has four bits per entry, with its front in the low bits. An
 * entry is its table index plus one, so a list may be partial: that of a range of selectors holds
 * only their tables. */
#define GPF_BZ_INITIAL_SELECTOR_LIST 0x654321u

/* Moves `table` to the front of `list`, and returns its previous position in unary. */
GPF_HOST_DEVICE GpfBzBits gpf_bz_encode_selector(uint32_t *list, unsigned table) {
  unsigned entry = table + 1, shift = 0;
  while (*list >> shift && (*list >> shift & 15) != entry)
    shift += 4;
  *list = *list >> (shift + 4) << (shift + 4) | (*list & ((1u << shift) - 1)) << 4 | entry;
  return gpf_bz_make_bits((2u << shift / 4) - 2, shift / 4 + 1);
}

/* A table starts with its first code length. Each further length is delta-coded, with 10 for each
 * increment or 11 for each decrement. The caller writes a zero bit after each result. */
GPF_HOST_DEVICE GpfBzBits gpf_bz_encode_code_length(const uint8_t *lengths, unsigned symbol) {
  if (symbol == 0)
    return gpf_bz_make_bits(lengths[0], GPF_BZ_FIRST_LENGTH_BITS);
  int delta = lengths[symbol] - lengths[symbol - 1];
  unsigned bit_count = 2 * (delta < 0 ? -delta : delta);
  uint64_t steps = delta < 0 ? 0xffffffffu : 0xaaaaaaaau;
  return gpf_bz_make_bits(steps >> (32 - bit_count), bit_count);
}
