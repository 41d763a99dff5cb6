/* Tests every bit position for the header of a dynamic block, in three filters of rising cost.
 * About 1 in 5 positions of compressed data passes the first, and 1 in 1000 the second. */
#pragma once

#include "deflate/inflate/block_header.h"

enum {
  GPF_SEARCH_STEP_BITS = 32,
  GPF_CODE_SPACE_INDEX_BITS = 12, /* four precode lengths */
  GPF_CODE_SPACE_TABLE_SIZE = 1 << GPF_CODE_SPACE_INDEX_BITS,
};

/* Filter 1. Bit i of the result tells whether BTYPE, HLIT and HDIST are valid for a header that
 * starts at bit i of `bits`. A count is invalid if its upper four bits are all set. */
GPF_HOST_DEVICE guint32 gpf_match_header_fields(guint64 bits) {
  guint64 two_ones = bits & bits >> 1;
  guint64 four_ones = two_ones & two_ones >> 2;
  return ~(bits >> 1) & bits >> 2 & ~(four_ones >> 4) & ~(four_ones >> 9);
}

/* The entry of the table for filter 2: the code space of four lengths, saturated at 255. */
GPF_HOST_DEVICE guint8 gpf_get_precode_space(guint lengths) {
  guint space = 0;
  for (; lengths; lengths >>= 3)
    space += (GPF_INFLATE_PRECODE_TABLE_SIZE >> lengths % 8) % GPF_INFLATE_PRECODE_TABLE_SIZE;
  return MIN(space, 255u);
}

/* Filter 2. `bits` are the first 17 bits of a header, and `lengths` the next 57. */
GPF_HOST_DEVICE bool gpf_is_precode_complete(const guint8 *space_table, guint32 bits,
                                             guint64 lengths) {
  lengths &= (1ull << 3 * (4 + (bits >> 13 & 15))) - 1;
  guint space = 0;
  for (guint shift = 0; shift < 3 * GPF_INFLATE_PRECODE_SYMBOLS; shift += GPF_CODE_SPACE_INDEX_BITS)
    space += space_table[(lengths >> shift) % GPF_CODE_SPACE_TABLE_SIZE];
  return space == GPF_INFLATE_PRECODE_TABLE_SIZE;
}

/* Filter 3. */
GPF_HOST_DEVICE bool gpf_is_header_valid(const guint8 *data, gsize size, guint64 position) {
  GpfBitReader reader = {data, size, position};
  GpfBlockHeader header;
  return gpf_read_block_header(&reader, &header) == GPF_INFLATE_OK;
}

G_BEGIN_DECLS

/* Advances `reader`, in host memory, to the next candidate before bit `end`, or returns false.
 * Ignores the last 16 bytes of the input. */
bool gpf_inflate_find_candidate(GpfBitReader *reader, guint64 end);

G_END_DECLS
