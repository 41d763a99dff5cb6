/* One canonical Huffman code, laid out for decoding. `peeked_bits` is the next 20 bits of input.
 *
 * As in libbz2, the lengths need not form a complete code. An unassigned bit pattern is an error
 * only if it occurs, and symbols past the end of an oversubscribed code are unreachable. */
#pragma once

#include "bzip2/decompress/bit_reader.h"
#include "bzip2/format.h"

#define GPF_BZ_PEEK_BITS GPF_BZ_MAX_CODE_LENGTH
#define GPF_BZ_NO_CODE (GPF_BZ_MAX_CODE_LENGTH + 1)

/* A skip-table entry covers up to 7 codes whose lengths the next 11 bits determine: their count in
 * the high three bits, and their total length in the low five. The length is at most 21, so that
 * one 32-bit peek holds both the skipped codes and the index of the next entry. */
#define GPF_BZ_SKIP_INDEX_BITS 11
#define GPF_BZ_SKIP_LENGTH_BITS 5
#define GPF_BZ_SKIP_ONE_CODE (1U << GPF_BZ_SKIP_LENGTH_BITS)
#define GPF_BZ_SKIP_MAX_CODES 7

typedef struct {
  guint32 limit[GPF_BZ_NO_CODE + 1]; /* patterns below this have a code of at most that length */
  guint32 bias[GPF_BZ_NO_CODE];      /* a code of that length, plus this, indexes `symbols` */
  guint32 end_first;                 /* the range of patterns of the end-of-block symbol */
  guint32 end_count;
  guint16 symbols[GPF_BZ_MAX_SYMBOLS];
  guint8 min_length[256]; /* indexed by the first 8 bits of a pattern */
} GpfBzCode;

/* The length of the code at the start of `peeked_bits`, or GPF_BZ_NO_CODE. */
GPF_HOST_DEVICE guint32 gpf_bz_get_code_length(const GpfBzCode *code, guint32 peeked_bits) {
  guint32 length = code->min_length[peeked_bits >> (GPF_BZ_PEEK_BITS - 8)];
  while (peeked_bits >= code->limit[length])
    length++;
  return length;
}

GPF_HOST_DEVICE guint32 gpf_bz_get_code_symbol(const GpfBzCode *code, guint32 peeked_bits,
                                               guint32 length) {
  return code->symbols[(peeked_bits >> (GPF_BZ_PEEK_BITS - length)) + code->bias[length]];
}

/* Counting sort of the symbols by code length. Called by one thread of the thread group. */
GPF_HOST_DEVICE void gpf_bz_assign_codes(GpfBzCode *code, const guint8 *lengths,
                                         guint32 symbol_count) {
  guint32 *counts = code->bias;
  for (guint32 length = 0; length < GPF_BZ_NO_CODE; length++)
    counts[length] = 0;
  for (guint32 symbol = 0; symbol < symbol_count; symbol++)
    counts[lengths[symbol]]++;

  code->limit[0] = 0;
  code->limit[GPF_BZ_NO_CODE] = G_MAXUINT32;
  for (guint32 length = 1, first = 0; length < GPF_BZ_NO_CODE; length++) {
    guint32 count = counts[length];
    code->limit[length] = code->limit[length - 1] + (count << (GPF_BZ_PEEK_BITS - length));
    counts[length] = first;
    first += count;
  }
  for (guint32 symbol = 0; symbol < symbol_count; symbol++)
    code->symbols[counts[lengths[symbol]]++] = symbol;
  for (guint32 length = 1; length < GPF_BZ_NO_CODE; length++)
    code->bias[length] = counts[length] - (code->limit[length] >> (GPF_BZ_PEEK_BITS - length));

  /* The end-of-block symbol is the last symbol, so it has the last code of its length. */
  guint32 end_length = lengths[symbol_count - 1];
  code->end_count = 1U << (GPF_BZ_PEEK_BITS - end_length);
  code->end_first = code->limit[end_length] - code->end_count;
}

GPF_HOST_DEVICE void gpf_bz_build_code(GpfBzCode *code, const guint8 *lengths,
                                       guint32 symbol_count) {
  if (GPF_THREAD_GROUP_RANK == 0)
    gpf_bz_assign_codes(code, lengths, symbol_count);
  GPF_THREAD_GROUP_SYNC();
  for (guint32 byte = GPF_THREAD_GROUP_RANK, length = 1; byte < 256;
       byte += GPF_THREAD_GROUP_SIZE) {
    while (byte << (GPF_BZ_PEEK_BITS - 8) >= code->limit[length])
      length++;
    code->min_length[byte] = length;
  }
  GPF_THREAD_GROUP_SYNC();
}

/* A length is determined if the unknown bits cannot change it, so for codes of uniform length an
 * entry extends well past its index bits. It stops before the end-of-block symbol and before
 * unassigned patterns. */
GPF_HOST_DEVICE guint8 gpf_bz_make_skip(const GpfBzCode *code, guint32 index) {
  guint32 count = 0;
  guint32 bits = 0;
  for (; count < GPF_BZ_SKIP_MAX_CODES && bits < GPF_BZ_SKIP_INDEX_BITS; count++) {
    guint32 unknown = GPF_BZ_PEEK_BITS - GPF_BZ_SKIP_INDEX_BITS + bits;
    guint32 lowest = index << unknown & ((1U << GPF_BZ_PEEK_BITS) - 1);
    guint32 highest = lowest | ((1U << unknown) - 1);
    guint32 length = gpf_bz_get_code_length(code, lowest);
    gboolean may_end = highest >= code->end_first && lowest < code->end_first + code->end_count;
    if (length == GPF_BZ_NO_CODE || highest >= code->limit[length] || may_end ||
        bits + length > 32 - GPF_BZ_SKIP_INDEX_BITS)
      break;
    bits += length;
  }
  return count * GPF_BZ_SKIP_ONE_CODE + bits;
}
