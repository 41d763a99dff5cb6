/* Bit packing. Each block is packed from a byte boundary, and later shifted to its bit offset in
 * the stream. */
#include "bzip2/compress/cpu/byte_masks.h"
#include "bzip2/compress/cpu/stages.h"

/* Each flush stores 8 bytes, of which those after the last bit are zero. */
typedef struct {
  guint8 *next_byte;
  guint64 bits;    /* the low `bit_count` bits are pending */
  gsize bit_count; /* under 8 after a flush, and at most 63 */
} BitWriter;

GPF_ALWAYS_INLINE void append_bits(BitWriter *writer, guint64 value, gsize bit_count) {
  writer->bits = writer->bits << bit_count | value;
  writer->bit_count += bit_count;
}

GPF_ALWAYS_INLINE void flush_bits(BitWriter *writer) {
  store_big_endian(writer->next_byte, writer->bits << 1 << (63 - writer->bit_count));
  writer->next_byte += writer->bit_count / 8;
  writer->bit_count %= 8;
}

GPF_ALWAYS_INLINE void write_bits(BitWriter *writer, GpfBzBits bits) {
  append_bits(writer, bits.value, bits.bit_count);
  flush_bits(writer);
}

typedef struct {
  guint32 codes[GPF_BZ_PADDING_SYMBOL + 1];
  guint8 lengths[GPF_BZ_PADDING_SYMBOL + 1];
} Table;

/* Canonical codes: ordered by length, then by symbol. */
static void assign_codes(const guint8 *lengths, guint alphabet_size, Table *table) {
  guint32 next_codes[GPF_BZ_MAX_WRITTEN_CODE_LENGTH + 2] = {};
  for (guint symbol = 0; symbol < alphabet_size; symbol++)
    next_codes[lengths[symbol] + 1]++;
  for (guint length = 2; length <= GPF_BZ_MAX_WRITTEN_CODE_LENGTH; length++)
    next_codes[length] = 2 * (next_codes[length - 1] + next_codes[length]);
  for (guint symbol = 0; symbol < alphabet_size; symbol++)
    table->codes[symbol] = next_codes[lengths[symbol]]++;
  memcpy(table->lengths, lengths, alphabet_size);
  table->codes[GPF_BZ_PADDING_SYMBOL] = table->lengths[GPF_BZ_PADDING_SYMBOL] = 0;
}

gsize gpf_bz_get_packed_capacity(const GpfBzBlockInfo *info, const GpfBzCoding *coding) {
  gsize header_bits =
      GPF_BZ_HEADER_FIELD_COUNT * 32 + gpf_bz_get_group_count(info) * info->table_count +
      info->table_count * gpf_bz_get_alphabet_size(info) * 2 * GPF_BZ_MAX_WRITTEN_CODE_LENGTH;
  return (header_bits + coding->symbol_bits) / 8 + 2 * sizeof(guint64);
}

GPF_ALWAYS_INLINE guint32 pack_block(GpfIsa isa, const guint16 *symbols, const GpfBzBlockInfo *info,
                                     const GpfBzCoding *coding, guint8 *output) {
  BitWriter writer = {.next_byte = output};
  guint32 group_count = gpf_bz_get_group_count(info);
  guint alphabet_size = gpf_bz_get_alphabet_size(info);
  for (guint i = 0; i < GPF_BZ_HEADER_FIELD_COUNT; i++)
    write_bits(&writer, gpf_bz_get_header_field(info, i));
  uint32_t selector_list = GPF_BZ_INITIAL_SELECTOR_LIST;
  for (guint32 group = 0; group < group_count; group++)
    write_bits(&writer, gpf_bz_encode_selector(&selector_list, coding->selectors[group]));

  Table tables[GPF_BZ_MAX_TABLES];
  for (guint table = 0; table < info->table_count; table++) {
    assign_codes(coding->lengths[table], alphabet_size, &tables[table]);
    for (guint symbol = 0; symbol < alphabet_size; symbol++) {
      write_bits(&writer, gpf_bz_encode_code_length(coding->lengths[table], symbol));
      write_bits(&writer, gpf_bz_make_bits(0, 1));
    }
  }

  static_assert(7 + 3 * GPF_BZ_MAX_WRITTEN_CODE_LENGTH <= 63);
  for (guint32 group = 0; group < group_count; group++, symbols += GPF_BZ_GROUP_SYMBOLS) {
    const Table *table = &tables[coding->selectors[group]];
#pragma GCC unroll 50
    for (guint i = 0; i < GPF_BZ_GROUP_SYMBOLS; i++) {
      append_bits(&writer, table->codes[symbols[i]], table->lengths[symbols[i]]);
      if (i % 3 == 2 || i + 1 == GPF_BZ_GROUP_SYMBOLS)
        flush_bits(&writer);
    }
  }
  flush_bits(&writer);
  memset(writer.next_byte + sizeof(guint64), 0, sizeof(guint64));
  return 8 * (writer.next_byte - output) + writer.bit_count;
}

GPF_DEFINE_DISPATCHED(guint32, gpf_bz_pack_block, pack_block,
                      (const guint16 *symbols, const GpfBzBlockInfo *info,
                       const GpfBzCoding *coding, guint8 *output),
                      symbols, info, coding, output)

static void write_payload(BitWriter *writer, const guint8 *payload, guint32 bit_count) {
  for (; bit_count >= 56; bit_count -= 56, payload += 7) {
    append_bits(writer, load_big_endian(payload) >> 8, 56);
    flush_bits(writer);
  }
  append_bits(writer, load_big_endian(payload) >> 1 >> (63 - bit_count), bit_count);
  flush_bits(writer);
}

void gpf_bz_write_layout(const GpfBzLayout *layout, GpfBytes *const *payloads, guint8 *output) {
  BitWriter writer = {.next_byte = output};
  guint block_index = 0;
  for (const GpfBzField *field = layout->fields; field < layout->fields + layout->field_count;
       field++) {
    guint padding_bits = field->first_bit - 8 * (writer.next_byte - output) - writer.bit_count;
    write_bits(&writer, gpf_bz_make_bits(0, padding_bits));
    write_bits(&writer, gpf_bz_make_bits(field->value, field->bit_count));
    if (block_index < layout->block_count &&
        layout->blocks[block_index].first_bit == field->first_bit + field->bit_count) {
      write_payload(&writer, payloads[block_index]->data, layout->blocks[block_index].bit_count);
      block_index++;
    }
  }
}
