#include "deflate/inflate/tables.h"

/* The entries of one alphabet, sorted by code length. */
typedef struct {
  guint32 entries[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL];
  guint ends[GPF_DEFLATE_MAX_CODE_BITS + 1]; /* of each length's range in `entries` */
  guint max_length;
} SortedCodes;

static void sort_codes(SortedCodes *codes, const guint8 *lengths, guint first_symbol,
                       guint end_symbol) {
  guint counts[GPF_DEFLATE_MAX_CODE_BITS + 1] = {};
  for (guint symbol = first_symbol; symbol < end_symbol; symbol++)
    counts[lengths[symbol]]++;
  codes->max_length = 0;
  for (guint length = 0, offset = 0; length <= GPF_DEFLATE_MAX_CODE_BITS; length++) {
    codes->ends[length] = offset;
    offset += counts[length];
    codes->max_length = counts[length] > 0 ? length : codes->max_length;
  }
  for (guint symbol = first_symbol; symbol < end_symbol; symbol++)
    codes->entries[codes->ends[lengths[symbol]]++] =
        gpf_entry_add_code_length(gpf_make_entry(symbol), lengths[symbol]);
}

/* Fills the subtables with the codes longer than `table_bits`, the first of which is `code`. */
static void build_subtables(guint32 *table, guint table_bits, const SortedCodes *codes,
                            guint code) {
  guint subtable_bits = codes->max_length - table_bits;
  guint next_offset = 1u << table_bits;
  guint32 *subtable = nullptr;
  guint prefix = 0;
  for (guint length = table_bits + 1; length <= codes->max_length; length++) {
    for (guint i = codes->ends[length - 1]; i < codes->ends[length]; i++) {
      if (!subtable || gpf_get_low_bits(code, table_bits) != prefix) {
        prefix = gpf_get_low_bits(code, table_bits);
        table[prefix] =
            next_offset << 16 | GPF_ENTRY_EXCEPTIONAL | GPF_ENTRY_LONG_CODE | subtable_bits << 8;
        subtable = table + next_offset;
        next_offset += 1u << subtable_bits;
      }
      for (guint j = code >> table_bits; j < 1u << subtable_bits; j += 1u << (length - table_bits))
        subtable[j] = codes->entries[i];
      code = gpf_get_next_reversed_code(code, length);
    }
  }
}

/* The table for n + 1 index bits is two copies of that for n, plus the codes of length n + 1. */
static void build_table(guint32 *table, guint table_bits, const guint8 *lengths, guint first_symbol,
                        guint end_symbol) {
  SortedCodes codes;
  sort_codes(&codes, lengths, first_symbol, end_symbol);
  table[0] = GPF_ENTRY_UNUSED;
  guint code = 0;
  for (guint length = 1; length <= table_bits; length++) {
    memcpy(table + (1u << (length - 1)), table, sizeof *table << (length - 1));
    for (guint i = codes.ends[length - 1]; i < codes.ends[length]; i++) {
      table[code] = codes.entries[i];
      code = gpf_get_next_reversed_code(code, length);
    }
  }
  if (codes.max_length > table_bits)
    build_subtables(table, table_bits, &codes, code);
}

void gpf_inflate_build_tables(GpfInflateTables *tables, const guint8 *code_lengths) {
  build_table(tables->literals, GPF_LITERAL_TABLE_BITS, code_lengths, 0,
              GPF_DEFLATE_FIRST_DISTANCE_SYMBOL);
  build_table(tables->distances, GPF_DISTANCE_TABLE_BITS, code_lengths,
              GPF_DEFLATE_FIRST_DISTANCE_SYMBOL, GPF_DEFLATE_SYMBOL_COUNT);
}

const GpfInflateTables *gpf_inflate_get_fixed_tables(void) {
  static GpfInflateTables storage;
  static const GpfInflateTables *tables;
  if (g_once_init_enter(&tables)) {
    guint8 code_lengths[GPF_DEFLATE_SYMBOL_COUNT];
    for (guint symbol = 0; symbol < GPF_DEFLATE_SYMBOL_COUNT; symbol++)
      code_lengths[symbol] = gpf_deflate_get_fixed_code_length(symbol);
    gpf_inflate_build_tables(&storage, code_lengths);
    g_once_init_leave(&tables, &storage);
  }
  return tables;
}
