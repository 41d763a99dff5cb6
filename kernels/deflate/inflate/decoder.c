#include "deflate/inflate/decoder.h"

#include "deflate/inflate/fast_loop.h"

static GpfInflateStatus end_block(GpfBlockState *block) {
  block->phase = block->header.is_final ? GPF_PHASE_ENDED : GPF_PHASE_HEADER;
  return block->header.is_final ? GPF_INFLATE_STREAM_END : GPF_INFLATE_OK;
}

GpfInflateStatus gpf_inflate_decode_header(GpfInflateDecoder *decoder, GpfBitReader *reader) {
  decoder->has_tables = false;
  GpfInflateStatus status = gpf_read_block_header(reader, &decoder->block.header);
  if (status == GPF_INFLATE_OK)
    decoder->block.phase = GPF_PHASE_BODY;
  return status;
}

GpfInflateStatus gpf_inflate_skip_stored(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                         gsize max_size) {
  GpfBlockHeader *header = &decoder->block.header;
  gsize available_size = MIN(header->stored_size, reader->size - reader->position / 8);
  gsize size = MIN(available_size, max_size);
  reader->position += 8 * size;
  header->stored_size -= size;
  if (header->stored_size == 0)
    return end_block(&decoder->block);
  return size < available_size ? GPF_INFLATE_OUTPUT_FULL : GPF_INFLATE_TRUNCATED;
}

static GpfInflateStatus copy_stored(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                    GpfInflateOutput *output) {
  gsize offset = reader->position / 8;
  GpfInflateStatus status =
      gpf_inflate_skip_stored(decoder, reader, output->capacity - output->size);
  gsize size = reader->position / 8 - offset;
  if (size == 0)
    return status;
  const guint8 *restrict source = reader->data + offset;
  if (output->format == GPF_OUTPUT_BYTES) {
    memcpy((guint8 *)output->data + output->size, source, size);
  } else {
    guint16 *restrict symbols = (guint16 *)output->data + output->size;
    for (gsize i = 0; i < size; i++)
      symbols[i] = source[i];
  }
  output->size += size;
  return status;
}

/* Consumes one code and its extra bits. Returns the entry, and sets `value` unless the entry is
 * exceptional. */
static guint32 read_code(GpfBitReader *reader, const guint32 *table, guint table_bits,
                         guint *value) {
  guint32 bits = gpf_bit_reader_peek(reader);
  guint32 entry = table[gpf_get_low_bits(bits, table_bits)];
  if (entry & GPF_ENTRY_LONG_CODE)
    entry = gpf_look_up_long_code(table, table_bits, entry, bits);
  *value = gpf_entry_get_value(entry, bits);
  reader->position += MAX(gpf_entry_get_bit_count(entry), gpf_entry_get_code_length(entry));
  return entry;
}

static GpfInflateStatus decode_match(const GpfInflateTables *tables, GpfBitReader *reader,
                                     guint length, GpfInflateOutput *output) {
  guint distance;
  guint32 entry = read_code(reader, tables->distances, GPF_DISTANCE_TABLE_BITS, &distance);
  if (gpf_bit_reader_is_past_end(reader))
    return GPF_INFLATE_TRUNCATED;
  if (entry & GPF_ENTRY_EXCEPTIONAL)
    return GPF_INFLATE_BAD_DISTANCE_CODE;
  if (distance > output->size + output->history_size)
    return GPF_INFLATE_BAD_DISTANCE;
  gsize free_size = output->capacity - output->size;
  gpf_write_exact_match(output, output->size, MIN(length, free_size), distance);
  if (length > free_size)
    return GPF_INFLATE_OUTPUT_FULL;
  output->size += length;
  return GPF_INFLATE_OK;
}

/* Decodes one literal, match or end-of-block symbol, with all bounds checked. */
static GpfInflateStatus decode_symbol(const GpfInflateTables *tables, GpfBlockState *block,
                                      GpfBitReader *reader, GpfInflateOutput *output) {
  guint value;
  guint32 entry = read_code(reader, tables->literals, GPF_LITERAL_TABLE_BITS, &value);
  if (gpf_bit_reader_is_past_end(reader))
    return GPF_INFLATE_TRUNCATED;
  if (entry & GPF_ENTRY_EXCEPTIONAL)
    return entry & GPF_ENTRY_END_OF_BLOCK ? end_block(block) : GPF_INFLATE_BAD_LITERAL_CODE;
  if (!(entry & GPF_ENTRY_LITERAL))
    return decode_match(tables, reader, value, output);
  if (output->size == output->capacity)
    return GPF_INFLATE_OUTPUT_FULL;
  if (output->format == GPF_OUTPUT_BYTES)
    ((guint8 *)output->data)[output->size++] = value;
  else
    ((guint16 *)output->data)[output->size++] = value;
  return GPF_INFLATE_OK;
}

static const GpfInflateTables *ensure_tables(GpfInflateDecoder *decoder) {
  if (decoder->block.header.type == GPF_BLOCK_FIXED)
    return gpf_inflate_get_fixed_tables();
  if (!decoder->has_tables)
    gpf_inflate_build_tables(&decoder->tables, decoder->block.header.code_lengths);
  decoder->has_tables = true;
  return &decoder->tables;
}

GpfInflateStatus gpf_inflate_decode_body(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                         GpfInflateOutput *output) {
  if (decoder->block.header.type == GPF_BLOCK_STORED)
    return copy_stored(decoder, reader, output);
  const GpfInflateTables *tables = ensure_tables(decoder);
  gpf_inflate_run_fast_loop(tables, reader, output);
  GpfInflateStatus status = GPF_INFLATE_OK;
  while (status == GPF_INFLATE_OK && decoder->block.phase == GPF_PHASE_BODY) {
    guint64 symbol_position = reader->position;
    status = decode_symbol(tables, &decoder->block, reader, output);
    if (status != GPF_INFLATE_OK && status != GPF_INFLATE_STREAM_END)
      reader->position = symbol_position;
  }
  return status;
}

GpfInflateStatus gpf_inflate_decode(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                    GpfInflateOutput *output) {
  GpfInflateStatus status =
      decoder->block.phase == GPF_PHASE_ENDED ? GPF_INFLATE_STREAM_END : GPF_INFLATE_OK;
  while (status == GPF_INFLATE_OK)
    status = decoder->block.phase == GPF_PHASE_HEADER
                 ? gpf_inflate_decode_header(decoder, reader)
                 : gpf_inflate_decode_body(decoder, reader, output);
  return status;
}
