/* Prescan of a candidate block: parses its header, then skips over its Huffman codes to find its
 * end.
 *
 * This is the only serial part of decoding, so it does nothing else. It records where each chunk of
 * groups starts, so that the GPU can decode all chunks in parallel. The CPU shares the header's
 * parser, and decodes the codes instead of skipping them; see cpu_huffman.c. */
#pragma once

#include "bzip2/decompress/backend.h"
#include "bzip2/decompress/huffman.h"

/* The selectors of a chunk fill one word, four bits each. */
#define GPF_BZ_CHUNK_GROUPS 8
#define GPF_BZ_CHUNK_SYMBOLS (GPF_BZ_CHUNK_GROUPS * GPF_BZ_GROUP_SYMBOLS)

/* A block has at most one symbol per byte, plus end-of-block. Surplus selectors are ignored. */
#define GPF_BZ_MAX_CHUNKS (GPF_BZ_MAX_BLOCK_BYTES / GPF_BZ_CHUNK_SYMBOLS + 1)

/* Below this chunk count, filling the skip tables takes more time than they save. */
#define GPF_BZ_MIN_CHUNKS_TO_SKIP 16

typedef struct {
  guint32 start;
  guint32 selectors; /* the first in the low bits */
} GpfBzChunk;

typedef struct {
  guint32 randomised;
  guint32 origin;
  guint32 value_count;
  guint32 table_count;
  guint8 values[256]; /* the used byte values, ascending */
  GpfBzCode codes[GPF_BZ_MAX_TABLES];
} GpfBzHeader;

/* The tables of a thread group; in shared memory on the GPU. */
typedef struct {
  GpfBzHeader header;
  guint32 word_buffer[GPF_BZ_BUFFER_WORDS];
  guint8 lengths[GPF_BZ_MAX_SYMBOLS];
  guint8 skips[GPF_BZ_MAX_TABLES][1 << GPF_BZ_SKIP_INDEX_BITS];
} GpfBzTables;

typedef struct {
  GpfBzReader reader;
  GpfBzTables *tables;
  GpfBzChunk *chunks;
  guint32 limit;
  guint32 group_count; /* groups that have a selector and fit in `chunks` */
  gboolean use_skip_tables;
} GpfBzPrescanner;

/* Maximum chunk count of `span`, given that a code has at least one bit. */
GPF_HOST_DEVICE guint32 gpf_bz_get_chunk_capacity(GpfBzSpan span) {
  return MIN(GPF_BZ_MAX_CHUNKS, (span.limit - span.start) / GPF_BZ_CHUNK_SYMBOLS + 1);
}

GPF_HOST_DEVICE gboolean gpf_bz_is_past_limit(const GpfBzPrescanner *prescanner) {
  return gpf_bz_get_position(&prescanner->reader) > prescanner->limit;
}

/* Reads a bitmap of 16 ranges, then a bitmap of 16 byte values for each used range. */
GPF_HOST_DEVICE guint32 gpf_bz_read_values(GpfBzReader *reader, guint8 *values) {
  guint32 count = 0;
  guint32 rows = gpf_bz_read_bits(reader, 16);
  for (guint32 row = 0; row < 16; row++) {
    guint32 map = rows << row & 0x8000 ? gpf_bz_read_bits(reader, 16) << 16 : 0;
    for (guint32 value = 16 * row; map != 0; value++, map <<= 1) {
      if (map >> 31 && GPF_THREAD_GROUP_RANK == 0)
        values[count] = value;
      count += map >> 31;
    }
  }
  return count;
}

GPF_HOST_DEVICE guint32 gpf_bz_count_leading_ones(guint64 bits) {
#ifdef __CUDA_ARCH__
  return __clz(~(guint32)(bits >> 32));
#else
  return __builtin_clzll(~bits | 1);
#endif
}

/* Each selector is a position, in unary, in a move-to-front list of the tables. */
GPF_HOST_DEVICE GpfBzStatus gpf_bz_read_selectors(GpfBzPrescanner *prescanner, guint32 table_count,
                                                  guint32 capacity) {
  GpfBzReader *reader = &prescanner->reader;
  guint32 count = gpf_bz_read_bits(reader, GPF_BZ_SELECTOR_COUNT_BITS);
  guint32 list = 0x543210;
  prescanner->group_count = MIN(count, capacity * GPF_BZ_CHUNK_GROUPS);
  for (guint32 chunk = 0; count > 0 && !gpf_bz_is_past_limit(prescanner); chunk++) {
    gpf_bz_reserve_bits(reader, 32);
    guint64 bits = (guint64)gpf_bz_peek_bits(reader, reader->bit_offset) << 32 |
                   gpf_bz_peek_bits(reader, reader->bit_offset + 32);
    guint32 selectors = 0;
    for (guint32 group = 0; group < GPF_BZ_CHUNK_GROUPS && count > 0; group++, count--) {
      guint32 position = gpf_bz_count_leading_ones(bits);
      reader->bit_offset += MIN(position + 1, table_count);
      if (position >= table_count)
        return GPF_BZ_BAD_SELECTOR;
      bits <<= position + 1;
      guint32 selector = list >> 4 * position & 15;
      guint32 moved = (16U << 4 * position) - 1;
      list = (list & ~moved) | (list << 4 & moved) | selector;
      selectors |= selector << 4 * group;
    }
    if (chunk < capacity && GPF_THREAD_GROUP_RANK == 0)
      prescanner->chunks[chunk].selectors = selectors;
  }
  return GPF_BZ_OK;
}

/* Lengths are delta-coded: 10 increments, 11 decrements, and 0 ends a symbol's length. */
GPF_HOST_DEVICE GpfBzStatus gpf_bz_read_code(GpfBzPrescanner *prescanner, GpfBzCode *code,
                                             guint32 symbol_count) {
  GpfBzReader *reader = &prescanner->reader;
  guint32 length = gpf_bz_read_bits(reader, GPF_BZ_FIRST_LENGTH_BITS);
  for (guint32 symbol = 0; symbol < symbol_count;) {
    if (length < 1 || length > GPF_BZ_MAX_CODE_LENGTH || gpf_bz_is_past_limit(prescanner))
      return GPF_BZ_BAD_CODE_LENGTH;
    guint32 step = gpf_bz_read_bits(reader, 2);
    if (step >= 2) {
      length += step == 2 ? 1 : -1;
      continue;
    }
    reader->bit_offset--;
    if (GPF_THREAD_GROUP_RANK == 0)
      prescanner->tables->lengths[symbol] = length;
    symbol++;
  }
  gpf_bz_build_code(code, prescanner->tables->lengths, symbol_count);
  return GPF_BZ_OK;
}

/* Reads all fields between the CRC and the first symbol. */
GPF_HOST_DEVICE GpfBzStatus gpf_bz_read_header(GpfBzPrescanner *prescanner, guint32 capacity) {
  GpfBzReader *reader = &prescanner->reader;
  GpfBzHeader *header = &prescanner->tables->header;
  guint32 randomised = gpf_bz_read_bits(reader, 1);
  guint32 origin = gpf_bz_read_bits(reader, GPF_BZ_ORIGIN_BITS);
  guint32 value_count = gpf_bz_read_values(reader, header->values);
  if (value_count == 0)
    return GPF_BZ_NO_BYTE_VALUES;
  guint32 table_count = gpf_bz_read_bits(reader, GPF_BZ_TABLE_COUNT_BITS);
  if (table_count < GPF_BZ_MIN_TABLES || table_count > GPF_BZ_MAX_TABLES)
    return GPF_BZ_BAD_TABLE_COUNT;
  if (GPF_THREAD_GROUP_RANK == 0) {
    header->randomised = randomised;
    header->origin = origin;
    header->value_count = value_count;
    header->table_count = table_count;
  }

  GpfBzStatus status = gpf_bz_read_selectors(prescanner, table_count, capacity);
  for (guint32 i = 0; i < table_count && !status; i++)
    status = gpf_bz_read_code(prescanner, &header->codes[i], value_count + 2);
  return status;
}

GPF_HOST_DEVICE void gpf_bz_fill_skips(GpfBzTables *tables) {
  for (guint32 code = 0; code < tables->header.table_count; code++)
    for (guint32 i = GPF_THREAD_GROUP_RANK; i < 1 << GPF_BZ_SKIP_INDEX_BITS;
         i += GPF_THREAD_GROUP_SIZE)
      tables->skips[code][i] = gpf_bz_make_skip(&tables->header.codes[code], i);
  GPF_THREAD_GROUP_SYNC();
}

GPF_HOST_DEVICE guint32 gpf_bz_look_up_skip(const volatile guint8 *skips, guint32 bits) {
  guint32 skip = skips[bits >> (32 - GPF_BZ_SKIP_INDEX_BITS)];
  __asm__("" : "+r"(skip)); /* stops nvcc from narrowing it to 16 bits, which waits for the load */
  return skip;
}

/* Skips as many of `remaining_codes` as whole skip-table entries cover, and returns how many
 * remain.
 *
 * The latency of this loop determines the time per block. So only two shifts separate one lookup
 * from the next, and all loads are issued before the exit branch, where `volatile` keeps them. */
GPF_HOST_DEVICE guint32 gpf_bz_skip_codes(GpfBzReader *reader, const guint8 *skips,
                                          guint32 remaining_codes) {
  const volatile guint32 *word_buffer = reader->word_buffer;
  guint32 skip_budget = remaining_codes * GPF_BZ_SKIP_ONE_CODE;
  guint32 first = word_buffer[reader->bit_offset / 32];
  guint32 second = word_buffer[reader->bit_offset / 32 + 1];
  guint32 skip = gpf_bz_look_up_skip(skips, gpf_bz_funnel_shift(first, second, reader->bit_offset));
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
  for (;;) {
    guint32 length = skip % GPF_BZ_SKIP_ONE_CODE;
    guint32 next = gpf_bz_look_up_skip(skips, gpf_bz_funnel_shift(first, second, reader->bit_offset)
                                                  << length);
    first = word_buffer[(reader->bit_offset + length) / 32];
    second = word_buffer[(reader->bit_offset + length) / 32 + 1];
    if (skip - GPF_BZ_SKIP_ONE_CODE >= skip_budget)
      return skip_budget / GPF_BZ_SKIP_ONE_CODE;
    reader->bit_offset += length;
    skip_budget -= skip - length;
    skip = next;
  }
}

/* Skips one group. GPF_BZ_NO_END_OF_BLOCK means that the block continues. */
GPF_HOST_DEVICE GpfBzStatus gpf_bz_prescan_group(GpfBzPrescanner *prescanner, guint32 selector,
                                                 guint32 *symbol_count) {
  GpfBzReader *reader = &prescanner->reader;
  const GpfBzCode *code = &prescanner->tables->header.codes[selector];
  gpf_bz_reserve_bits(reader, GPF_BZ_GROUP_SYMBOLS * GPF_BZ_MAX_CODE_LENGTH + 32);
  *symbol_count += GPF_BZ_GROUP_SYMBOLS;
  for (guint32 remaining_codes = GPF_BZ_GROUP_SYMBOLS; remaining_codes > 0; remaining_codes--) {
    if (prescanner->use_skip_tables &&
        !(remaining_codes =
              gpf_bz_skip_codes(reader, prescanner->tables->skips[selector], remaining_codes)))
      break;
    guint32 peeked_bits = gpf_bz_peek_bits(reader, reader->bit_offset) >> (32 - GPF_BZ_PEEK_BITS);
    guint32 length = gpf_bz_get_code_length(code, peeked_bits);
    reader->bit_offset += length;
    if (length == GPF_BZ_NO_CODE || peeked_bits - code->end_first < code->end_count) {
      *symbol_count -= remaining_codes;
      return length == GPF_BZ_NO_CODE ? GPF_BZ_BAD_CODE : GPF_BZ_OK;
    }
  }
  return GPF_BZ_NO_END_OF_BLOCK;
}

/* Counts the symbols before the end-of-block symbol. */
GPF_HOST_DEVICE GpfBzStatus gpf_bz_prescan_symbols(GpfBzPrescanner *prescanner,
                                                   guint32 *symbol_count) {
  prescanner->use_skip_tables =
      prescanner->group_count >= GPF_BZ_MIN_CHUNKS_TO_SKIP * GPF_BZ_CHUNK_GROUPS;
  if (prescanner->use_skip_tables)
    gpf_bz_fill_skips(prescanner->tables);

  GpfBzStatus status = GPF_BZ_NO_END_OF_BLOCK;
  guint32 selectors = 0;
  for (guint32 group = 0; status == GPF_BZ_NO_END_OF_BLOCK && group < prescanner->group_count;
       group++) {
    if (group % GPF_BZ_CHUNK_GROUPS == 0) {
      if (gpf_bz_is_past_limit(prescanner))
        break;
      GpfBzChunk *chunk = &prescanner->chunks[group / GPF_BZ_CHUNK_GROUPS];
      selectors = chunk->selectors;
      if (GPF_THREAD_GROUP_RANK == 0)
        chunk->start = gpf_bz_get_position(&prescanner->reader);
    }
    status = gpf_bz_prescan_group(prescanner, selectors & 15, symbol_count);
    selectors >>= 4;
  }
  return status;
}

/* Reads the CRC and the header. `chunks` has gpf_bz_get_chunk_capacity() entries. */
GPF_HOST_DEVICE GpfBzPrescan gpf_bz_begin_prescan(GpfBzPrescanner *prescanner, const guint8 *window,
                                                  guint32 size, GpfBzSpan span, GpfBzTables *tables,
                                                  GpfBzChunk *chunks) {
  const GpfBzPrescanner initial = {
      {window, size, tables->word_buffer, 0, 0}, tables, chunks, span.limit, 0, FALSE};
  *prescanner = initial;
  GpfBzPrescan prescan = {GPF_BZ_OK, 0, 0, 0, 0, {0}};
  gpf_bz_seek(&prescanner->reader, span.start + GPF_BZ_MAGIC_BITS);
  prescan.crc = gpf_bz_read_bits(&prescanner->reader, GPF_BZ_CRC_BITS);
  prescan.status = gpf_bz_read_header(prescanner, gpf_bz_get_chunk_capacity(span));
  return prescan;
}

/* Completes `prescan`, which has stopped at the position `end`. */
GPF_HOST_DEVICE void gpf_bz_end_prescan(const GpfBzPrescanner *prescanner, guint32 end,
                                        GpfBzPrescan *prescan) {
  const GpfBzReader *reader = &prescanner->reader;
  /* Bits past the limit are not part of the block, so they override any other status. */
  if (end > prescanner->limit)
    prescan->status = GPF_BZ_TRUNCATED;
  prescan->end = end;
  for (guint32 i = 0; i < GPF_BZ_LOOKAHEAD_BYTES; i++)
    prescan->lookahead_bytes[i] = end / 8 + i < reader->size ? reader->data[end / 8 + i] : 0;
}

/* The time is at most linear in the span length. */
GPF_HOST_DEVICE GpfBzPrescan gpf_bz_prescan_block(const guint8 *window, guint32 size,
                                                  GpfBzSpan span, GpfBzTables *tables,
                                                  GpfBzChunk *chunks) {
  GpfBzPrescanner prescanner;
  GpfBzPrescan prescan = gpf_bz_begin_prescan(&prescanner, window, size, span, tables, chunks);
  if (!prescan.status)
    prescan.status = gpf_bz_prescan_symbols(&prescanner, &prescan.symbol_count);
  gpf_bz_end_prescan(&prescanner, gpf_bz_get_position(&prescanner.reader), &prescan);
  return prescan;
}
