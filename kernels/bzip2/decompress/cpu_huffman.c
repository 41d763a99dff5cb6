/* Huffman decoding, which is the CPU's prescan: finding a block's end takes nearly as long as
 * decoding its symbols. Bound by the latency from one table lookup to the next. */
#include <string.h>

#include "bzip2/decompress/cpu_stages.h"
#include "bzip2/decompress/prescan.h"
#include "runtime/isa.h"

/* Larger tables lose more to L1 cache misses than they gain. */
#define MAX_INDEX_BITS 11
#define MIN_INDEX_BITS 6
#define ENTRY_SYMBOLS 4
/* A load has at least 57 bits, and also serves the last lookup of the previous load. */
#define LOOKUPS_PER_LOAD (57 / MAX_INDEX_BITS - 1)
/* A step is count * ONE_SYMBOL + length, so that one sum tracks both through a group. A 64-bit
 * shift ignores the high bits of its operand, so it takes a step as it is. */
#define ONE_SYMBOL (1U << 11)
#define GROUP_END (GPF_BZ_GROUP_SYMBOLS * ONE_SYMBOL)
/* The loads of one group, from any bit of its first byte. */
#define MAX_GROUP_BYTES (GPF_BZ_GROUP_SYMBOLS * GPF_BZ_MAX_CODE_LENGTH / 8 + 16)
static_assert(8 * MAX_GROUP_BYTES < ONE_SYMBOL);

/* An entry holds the whole codes at the start of its index, which may be none. It stops before a
 * symbol that needs an escape, and before the end-of-block symbol. */
typedef struct {
  guint16 steps[1 << MAX_INDEX_BITS];
  guint8 symbols[1 << MAX_INDEX_BITS][ENTRY_SYMBOLS];
  guint8 lengths[256]; /* of the symbols in the entries */
} Table;

typedef struct {
  const GpfBzPrescanner *prescanner;
  const Table *tables;
  guint32 index_bits;
  guint32 position;
  guint8 *destination;
  guint32 escape_count;
} Decoder;

/* Filling an entry takes longer than decoding a few symbols without it. */
static guint32 select_index_bits(guint32 symbols_per_table) {
  return CLAMP(g_bit_storage(symbols_per_table / 32), MIN_INDEX_BITS, MAX_INDEX_BITS);
}

static void fill_table(Table *table, const GpfBzCode *code, guint32 end_symbol,
                       guint32 index_bits) {
  const guint32 entry_count = 1U << index_bits;
  guint16 first_codes[1 << MAX_INDEX_BITS]; /* length << 8 | symbol */
  memset(table->lengths, 0, sizeof table->lengths);
  for (guint32 index = 0; index < entry_count; index++) {
    guint32 peeked_bits = index << (GPF_BZ_PEEK_BITS - index_bits);
    guint32 length = gpf_bz_get_code_length(code, peeked_bits);
    guint32 symbol =
        length <= index_bits ? gpf_bz_get_code_symbol(code, peeked_bits, length) : end_symbol;
    first_codes[index] = GPF_BZ_NO_CODE << 8;
    if (symbol < MIN(end_symbol, GPF_BZ_ESCAPE)) {
      first_codes[index] = length << 8 | symbol;
      table->lengths[symbol] = length;
    }
  }

  for (guint32 index = 0; index < entry_count; index++) {
    guint32 step = 0;
    for (guint32 i = 0, length = 0; i < ENTRY_SYMBOLS; i++) {
      guint32 next_code = first_codes[((guint64)index << length % 64) & (entry_count - 1)];
      table->symbols[index][i] = next_code;
      length += next_code >> 8;
      step += (ONE_SYMBOL + (next_code >> 8)) & -(length <= index_bits);
    }
    table->steps[index] = step;
  }
}

/* The 57 or more bits from `position`, in the high bits. */
static inline guint64 load_bits(const guint8 *bytes, guint32 position) {
  guint64 bits;
  memcpy(&bits, bytes + position / 8, sizeof bits);
  return GUINT64_FROM_BE(bits) << position % 8;
}

/* Decodes whole entries from `*progress`, which has the form of a step. Returns TRUE at the end of
 * the group, and FALSE at an empty entry. */
[[gnu::always_inline]] static inline gboolean
decode_entries(const Table *table, guint32 index_shift, const guint8 *bytes, guint8 *destination,
               guint32 *progress) {
  guint32 sum = *progress;
  guint64 bits = load_bits(bytes, sum % ONE_SYMBOL);
  guint32 step = 0;
  gsize index = 0;
  do {
#pragma GCC unroll 8
    for (guint i = 0; i < LOOKUPS_PER_LOAD; i++) {
      index = bits >> index_shift;
      /* This load overlaps the lookup. */
      if (i == LOOKUPS_PER_LOAD - 1)
        bits = load_bits(bytes, sum % ONE_SYMBOL);
      step = table->steps[index];
      memcpy(destination + sum / ONE_SYMBOL, table->symbols[index], ENTRY_SYMBOLS);
      bits <<= step % 64;
      if (G_UNLIKELY((sum += step) >= GROUP_END))
        goto end_of_group;
    }
  } while (G_LIKELY(step != 0));
  *progress = sum;
  return FALSE;

end_of_group:
  /* The symbols past the end of the group belong to another table. */
  sum -= step;
  guint32 count = GPF_BZ_GROUP_SYMBOLS - sum / ONE_SYMBOL;
  for (guint32 i = 0; i < ENTRY_SYMBOLS; i++)
    sum += (ONE_SYMBOL + table->lengths[table->symbols[index][i]]) & -(i < count);
  *progress = sum;
  return TRUE;
}

/* Decodes one group, which starts in the first of `bytes`. GPF_BZ_NO_END_OF_BLOCK means that the
 * block continues. */
[[gnu::always_inline]] static inline GpfBzStatus decode_group(Decoder *decoder, const guint8 *bytes,
                                                              guint32 selector) {
  const GpfBzCode *code = &decoder->prescanner->tables->header.codes[selector];
  GpfBzStatus status = GPF_BZ_NO_END_OF_BLOCK;
  guint32 progress = decoder->position % 8;
  while (progress < GROUP_END &&
         !decode_entries(&decoder->tables[selector], 64 - decoder->index_bits, bytes,
                         decoder->destination, &progress)) {
    guint32 peeked_bits = load_bits(bytes, progress % ONE_SYMBOL) >> (64 - GPF_BZ_PEEK_BITS);
    guint32 length = gpf_bz_get_code_length(code, peeked_bits);
    progress += length;
    if (length == GPF_BZ_NO_CODE || peeked_bits - code->end_first < code->end_count) {
      status = length == GPF_BZ_NO_CODE ? GPF_BZ_BAD_CODE : GPF_BZ_OK;
      break;
    }
    guint32 symbol = gpf_bz_get_code_symbol(code, peeked_bits, length);
    if (G_UNLIKELY(symbol >= GPF_BZ_ESCAPE)) {
      decoder->destination++ [progress / ONE_SYMBOL] = GPF_BZ_ESCAPE;
      decoder->escape_count++;
      symbol -= GPF_BZ_ESCAPE;
    }
    decoder->destination[progress / ONE_SYMBOL] = symbol;
    progress += ONE_SYMBOL;
  }
  decoder->position += progress % ONE_SYMBOL - decoder->position % 8;
  decoder->destination += progress / ONE_SYMBOL;
  return status;
}

[[gnu::always_inline]] static inline GpfBzStatus decode_groups(Decoder *restrict decoder) {
  const GpfBzPrescanner *prescanner = decoder->prescanner;
  GpfBzStatus status = GPF_BZ_NO_END_OF_BLOCK;
  for (guint32 group = 0; status == GPF_BZ_NO_END_OF_BLOCK && group < prescanner->group_count &&
                          decoder->position <= prescanner->limit;
       group++) {
    const guint8 *bytes = prescanner->reader.data + decoder->position / 8;
    gsize remaining_bytes = prescanner->reader.size - decoder->position / 8;
    guint8 padded_bytes[MAX_GROUP_BYTES];
    if (G_UNLIKELY(remaining_bytes < MAX_GROUP_BYTES))
      bytes = memcpy(memset(padded_bytes, 0, sizeof padded_bytes), bytes, remaining_bytes);
    guint32 selectors = prescanner->chunks[group / GPF_BZ_CHUNK_GROUPS].selectors;
    status = decode_group(decoder, bytes, selectors >> 4 * (group % GPF_BZ_CHUNK_GROUPS) & 15);
  }
  return status;
}

#ifdef __x86_64__
/* For the shifts of BMI2 and the loads of MOVBE. */
GPF_TARGET_AVX2 static GpfBzStatus decode_groups_avx2(Decoder *restrict decoder) {
  return decode_groups(decoder);
}
#endif

static GpfBzStatus dispatch_decode_groups(Decoder *decoder) {
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    return decode_groups_avx2(decoder);
#endif
  return decode_groups(decoder);
}

static gboolean decode_codes(GpfExecutor *executor, const GpfBzPrescanner *prescanner,
                             GpfBzPrescan *prescan, GpfBzSymbols *symbols, GError **error) {
  const GpfBzHeader *header = &prescanner->tables->header;
  guint32 max_symbol_count = prescanner->group_count * GPF_BZ_GROUP_SYMBOLS;
  g_autoptr(GpfBytes) bytes = gpf_bz_allocate(
      executor, max_symbol_count * (header->value_count >= GPF_BZ_ESCAPE ? 2 : 1), error);
  if (!bytes)
    return FALSE;

  Table tables[GPF_BZ_MAX_TABLES];
  Decoder decoder = {.prescanner = prescanner,
                     .tables = tables,
                     .index_bits = select_index_bits(max_symbol_count / header->table_count),
                     .position = gpf_bz_get_position(&prescanner->reader),
                     .destination = bytes->data};
  for (guint32 i = 0; i < header->table_count; i++)
    fill_table(&tables[i], &header->codes[i], header->value_count + 1, decoder.index_bits);
  prescan->status = dispatch_decode_groups(&decoder);
  symbols->size = decoder.destination - bytes->data;
  prescan->symbol_count = symbols->size - decoder.escape_count;
  gpf_bz_end_prescan(prescanner, decoder.position, prescan);

  symbols->bytes = prescan->status ? nullptr : g_steal_pointer(&bytes);
  symbols->randomised = header->randomised;
  symbols->origin = header->origin;
  memcpy(symbols->values, header->values, header->value_count);
  return TRUE;
}

gboolean gpf_bz_decode_symbols(GpfExecutor *executor, const GpfBytes *window, GpfBzSpan span,
                               GpfBzPrescan *prescan, GpfBzSymbols *symbols, GError **error) {
  GpfBzTables tables;
  GpfBzChunk chunks[GPF_BZ_MAX_CHUNKS];
  GpfBzPrescanner prescanner;
  *symbols = (GpfBzSymbols){};
  *prescan = gpf_bz_begin_prescan(&prescanner, window->data, window->size, span, &tables, chunks);
  if (!prescan->status)
    return decode_codes(executor, &prescanner, prescan, symbols, error);
  gpf_bz_end_prescan(&prescanner, gpf_bz_get_position(&prescanner.reader), prescan);
  return TRUE;
}
