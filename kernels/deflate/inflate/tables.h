/* Huffman decoding tables for the CPU. */
#pragma once

#include "deflate/inflate/symbols.h"

enum { GPF_LITERAL_TABLE_BITS = 11, GPF_DISTANCE_TABLE_BITS = 8 };

/* Each primary table is followed by subtables, at most one for every two symbols. A
 * GPF_ENTRY_LONG_CODE entry has the offset of its subtable as its value, and the subtable's index
 * bit count as its code length. */
#define GPF_TABLE_SIZE(bits, symbol_count)                                                         \
  ((1 << (bits)) + ((symbol_count) / 2 << (GPF_DEFLATE_MAX_CODE_BITS - (bits))))

typedef struct {
  guint32 distances[GPF_TABLE_SIZE(GPF_DISTANCE_TABLE_BITS, GPF_INFLATE_MAX_DISTANCE_SYMBOLS)];
  guint32 literals[GPF_TABLE_SIZE(GPF_LITERAL_TABLE_BITS, GPF_INFLATE_MAX_LITERAL_SYMBOLS)];
} GpfInflateTables;

G_BEGIN_DECLS

/* `code_lengths` must be from a valid header. */
void gpf_inflate_build_tables(GpfInflateTables *tables, const guint8 *code_lengths);

const GpfInflateTables *gpf_inflate_get_fixed_tables(void);

G_END_DECLS
