/* Parses a block header, for both back ends. It accepts exactly the headers that zlib accepts. */
#pragma once

#include "deflate/format.h"
#include "deflate/inflate/bits.h"
#include "deflate/inflate/status.h"

enum {
  GPF_INFLATE_MAX_LITERAL_SYMBOLS = 286,
  GPF_INFLATE_MAX_DISTANCE_SYMBOLS = 30,
  /* The precode is the code of the code lengths. */
  GPF_INFLATE_PRECODE_SYMBOLS = 19,
  GPF_INFLATE_MAX_PRECODE_BITS = 7,
  GPF_INFLATE_PRECODE_TABLE_SIZE = 1 << GPF_INFLATE_MAX_PRECODE_BITS,
  /* 17 bits of fields, 19 lengths of 3 bits and 316 codes of 7 bits, at any bit offset. */
  GPF_INFLATE_MAX_HEADER_BYTES = 288,
};

typedef enum { GPF_BLOCK_STORED, GPF_BLOCK_FIXED, GPF_BLOCK_DYNAMIC } GpfBlockType;

typedef struct {
  GpfBlockType type;
  bool is_final;
  guint16 stored_size;
  guint8 code_lengths[GPF_DEFLATE_SYMBOL_COUNT]; /* of a dynamic block */
} GpfBlockHeader;

/* The canonical successor of a `length`-bit code, both in the order of the bit stream. Appending
 * zeros to lengthen such a code does not change its value. */
GPF_HOST_DEVICE guint gpf_get_next_reversed_code(guint code, guint length) {
  guint zeros = (code ^ ((1u << length) - 1)) | 1;
  guint carry = 0x80000000u >> gpf_count_leading_zeros(zeros);
  return (code & (carry - 1)) | carry;
}

/* Reads the precode, and sets each entry of `table` to 8 * symbol + length. Returns whether the
 * code is complete. */
GPF_HOST_DEVICE bool gpf_read_precode(GpfBitReader *reader, guint length_count, guint8 *table) {
  /* The order of the symbols, 5 bits each: 16 17 18 0 8 7 9 6 10 5 11 4, then 12 3 13 2 14 1 15. */
  const guint64 first_symbols = 0x22caa324e804a30;
  const guint64 last_symbols = 0x3c2e1346c;
  guint32 symbols_by_length[GPF_INFLATE_MAX_PRECODE_BITS + 1] = {};
  guint code_space = 0;
  for (guint i = 0; i < length_count; i++) {
    guint length = gpf_bit_reader_read(reader, 3);
    guint symbol = (i < 12 ? first_symbols >> 5 * i : last_symbols >> 5 * (i - 12)) & 31;
    symbols_by_length[length] |= 1u << symbol;
    code_space += (GPF_INFLATE_PRECODE_TABLE_SIZE >> length) % GPF_INFLATE_PRECODE_TABLE_SIZE;
  }
  if (code_space != GPF_INFLATE_PRECODE_TABLE_SIZE)
    return false;

  guint code = 0;
  for (guint length = 1; length <= GPF_INFLATE_MAX_PRECODE_BITS; length++) {
    for (guint32 symbols = symbols_by_length[length]; symbols; symbols &= symbols - 1) {
#ifdef __CUDA_ARCH__
      guint symbol = __ffs(symbols) - 1;
#else
      guint symbol = __builtin_ctz(symbols);
#endif
      for (guint i = code; i < GPF_INFLATE_PRECODE_TABLE_SIZE; i += 1u << length)
        table[i] = 8 * symbol + length;
      code = gpf_get_next_reversed_code(code, length);
    }
  }
  return true;
}

/* The run-length decoder of the code lengths. A run may continue from one alphabet to the next. */
typedef struct {
  guint8 precode_table[GPF_INFLATE_PRECODE_TABLE_SIZE];
  int length; /* of the current run; -1 before the first */
  guint remaining_count;
} GpfLengthDecoder;

/* Reads the lengths of one alphabet into `lengths`, which is zero-filled. Returns `bad_code_status`
 * unless the code is complete, or is empty, or has one code of 1 bit. */
GPF_HOST_DEVICE GpfInflateStatus gpf_read_code_lengths(GpfBitReader *reader,
                                                       GpfLengthDecoder *decoder, guint8 *lengths,
                                                       guint symbol_count,
                                                       GpfInflateStatus bad_code_status) {
  const guint total_space = 1u << GPF_DEFLATE_MAX_CODE_BITS;
  guint code_space = 0;
  guint code_count = 0;
  for (guint i = 0; i < symbol_count;) {
    if (decoder->remaining_count == 0) {
      guint32 bits = gpf_bit_reader_peek(reader);
      guint entry = decoder->precode_table[bits % GPF_INFLATE_PRECODE_TABLE_SIZE];
      guint symbol = entry / 8;
      reader->position += entry % 8;
      decoder->remaining_count = 1;
      if (symbol < 16) {
        decoder->length = symbol;
      } else {
        guint extra_bit_count = symbol == 18 ? 7 : symbol - 14;
        decoder->remaining_count =
            (symbol == 18 ? 11 : 3) + gpf_get_low_bits(bits >> entry % 8, extra_bit_count);
        reader->position += extra_bit_count;
        decoder->length = symbol == 16 ? decoder->length : 0;
      }
      if (decoder->length < 0 || gpf_bit_reader_is_past_end(reader))
        return GPF_INFLATE_BAD_REPEAT;
    }
    if (decoder->length == 0) {
      guint run_length = MIN(decoder->remaining_count, symbol_count - i);
      decoder->remaining_count -= run_length;
      i += run_length;
      continue;
    }
    lengths[i++] = decoder->length;
    decoder->remaining_count--;
    code_count++;
    code_space += total_space >> decoder->length;
    if (code_space > total_space)
      return bad_code_status;
  }
  return code_space == total_space || code_count == 0 ||
                 (code_count == 1 && code_space == total_space / 2)
             ? GPF_INFLATE_OK
             : bad_code_status;
}

GPF_HOST_DEVICE GpfInflateStatus gpf_read_dynamic_header(GpfBitReader *reader, guint8 *lengths) {
  guint literal_count = 257 + gpf_bit_reader_read(reader, 5);
  guint distance_count = 1 + gpf_bit_reader_read(reader, 5);
  guint precode_length_count = 4 + gpf_bit_reader_read(reader, 4);
  if (literal_count > GPF_INFLATE_MAX_LITERAL_SYMBOLS ||
      distance_count > GPF_INFLATE_MAX_DISTANCE_SYMBOLS || gpf_bit_reader_is_past_end(reader))
    return GPF_INFLATE_BAD_SYMBOL_COUNT;
  GpfLengthDecoder decoder;
  decoder.length = -1;
  decoder.remaining_count = 0;
  if (!gpf_read_precode(reader, precode_length_count, decoder.precode_table))
    return GPF_INFLATE_BAD_PRECODE;

  memset(lengths, 0, GPF_DEFLATE_SYMBOL_COUNT);
  GpfInflateStatus status = gpf_read_code_lengths(reader, &decoder, lengths, literal_count,
                                                  GPF_INFLATE_BAD_LITERAL_LENGTHS);
  if (status != GPF_INFLATE_OK)
    return status;
  if (lengths[GPF_DEFLATE_END_OF_BLOCK] == 0)
    return GPF_INFLATE_BAD_LITERAL_LENGTHS;
  status = gpf_read_code_lengths(reader, &decoder, lengths + GPF_DEFLATE_FIRST_DISTANCE_SYMBOL,
                                 distance_count, GPF_INFLATE_BAD_DISTANCE_LENGTHS);
  return status == GPF_INFLATE_OK && decoder.remaining_count > 0 ? GPF_INFLATE_BAD_REPEAT : status;
}

/* Advances `reader` only on success. The status does not depend on bits past the end, so it is the
 * same however the input is split. */
GPF_HOST_DEVICE GpfInflateStatus gpf_read_block_header(GpfBitReader *reader,
                                                       GpfBlockHeader *header) {
  GpfBitReader next = *reader;
  GpfInflateStatus status = GPF_INFLATE_OK;
  header->is_final = gpf_bit_reader_read(&next, 1);
  guint type = gpf_bit_reader_read(&next, 2);
  if (type == GPF_BLOCK_STORED) {
    next.position = (next.position + 7) / 8 * 8;
    header->stored_size = gpf_bit_reader_read(&next, 16);
    if ((header->stored_size ^ gpf_bit_reader_read(&next, 16)) != 0xffff)
      status = GPF_INFLATE_BAD_STORED_SIZE;
  } else if (type == GPF_BLOCK_DYNAMIC) {
    status = gpf_read_dynamic_header(&next, header->code_lengths);
  } else if (type != GPF_BLOCK_FIXED) {
    status = GPF_INFLATE_BAD_BLOCK_TYPE;
  }
  if (gpf_bit_reader_is_past_end(&next))
    return GPF_INFLATE_TRUNCATED;
  if (status == GPF_INFLATE_OK) {
    header->type = (GpfBlockType)type;
    *reader = next;
  }
  return status;
}
