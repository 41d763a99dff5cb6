/* The entries of the decoding tables, and the 16-bit symbols of speculative output. */
#pragma once

#include "deflate/inflate/block_header.h"

/* An entry is a guint32:
 *   bits 0 to 7    the bits to consume: code and extra bits; 0 in an exceptional entry
 *   bits 8 to 11   the code length
 *   bits 12 to 15  these flags
 *   bits 16 to 31  the literal, or the base length or distance */
enum {
  GPF_ENTRY_END_OF_BLOCK = 1 << 12,
  GPF_ENTRY_LONG_CODE = 1 << 13,   /* the code is longer than the table's index */
  GPF_ENTRY_EXCEPTIONAL = 1 << 14, /* one of the two above, or else an invalid code */
  GPF_ENTRY_LITERAL = 1 << 15,
  /* For the unused half of an incomplete code. */
  GPF_ENTRY_UNUSED = GPF_ENTRY_EXCEPTIONAL | 1 << 8,
};

GPF_HOST_DEVICE guint gpf_entry_get_bit_count(guint32 entry) {
  return entry & 0xff;
}

GPF_HOST_DEVICE guint gpf_entry_get_code_length(guint32 entry) {
  return entry >> 8 & 15;
}

/* The literal, length or distance whose code and extra bits start `bits`. */
GPF_HOST_DEVICE guint gpf_entry_get_value(guint32 entry, guint32 bits) {
  return (entry >> 16) + (gpf_get_low_bits(bits, gpf_entry_get_bit_count(entry)) >>
                          gpf_entry_get_code_length(entry));
}

/* The entry of `symbol` with a code length of 0, to which gpf_entry_add_code_length() adds. */
GPF_HOST_DEVICE guint32 gpf_make_entry(guint symbol) {
  if (symbol < GPF_DEFLATE_END_OF_BLOCK)
    return symbol << 16 | GPF_ENTRY_LITERAL;
  if (symbol == GPF_DEFLATE_END_OF_BLOCK)
    return GPF_ENTRY_EXCEPTIONAL | GPF_ENTRY_END_OF_BLOCK;
  if (symbol == GPF_DEFLATE_LAST_LENGTH_SYMBOL)
    return GPF_DEFLATE_MAX_MATCH << 16;
  guint extra_bit_count = gpf_deflate_get_extra_bit_count(symbol);
  if (symbol < GPF_DEFLATE_LAST_LENGTH_SYMBOL) {
    guint index = symbol - GPF_DEFLATE_FIRST_LENGTH_SYMBOL - 4 * extra_bit_count;
    return (GPF_DEFLATE_MIN_MATCH + (index << extra_bit_count)) << 16 | extra_bit_count;
  }
  guint index = symbol - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
  if (index >= GPF_INFLATE_MAX_DISTANCE_SYMBOLS)
    return GPF_ENTRY_EXCEPTIONAL;
  return (1 + ((index - 2 * extra_bit_count) << extra_bit_count)) << 16 | extra_bit_count;
}

GPF_HOST_DEVICE guint32 gpf_entry_add_code_length(guint32 entry, guint length) {
  return entry + (length << 8) + (entry & GPF_ENTRY_EXCEPTIONAL ? 0 : length);
}

/* A 16-bit symbol stands for one byte of output. A value below 256 is that byte. With this flag,
 * the low 15 bits are either the distance of a match minus 1, or, once matches are resolved, a
 * marker: the index of a byte in the window that precedes the symbols. */
enum { GPF_SYMBOL_REFERENCE = 0x8000 };
