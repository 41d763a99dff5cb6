#include "deflate/block_writer.h"

#include <stdlib.h>

static constexpr unsigned MAX_LEAVES = GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
static constexpr unsigned DISTANCE_SYMBOLS = GPF_DEFLATE_SYMBOL_COUNT - MAX_LEAVES;
static constexpr unsigned SYMBOL_BITS = 9;

static int compare_keys(const void *a, const void *b) {
  return (*(const guint32 *)a > *(const guint32 *)b) - (*(const guint32 *)a < *(const guint32 *)b);
}

/* Sets `keys` to the ascending (count, symbol) pairs that get a code, and returns their number. */
static unsigned sort_leaves(const guint32 *counts, unsigned symbol_count, guint32 *keys) {
  unsigned leaf_count = 0;
  for (unsigned symbol = 0; symbol < symbol_count; symbol++) {
    keys[leaf_count] = counts[symbol] << SYMBOL_BITS | symbol;
    leaf_count += counts[symbol] > 0;
  }
  /* Decoders reject an incomplete code, so unused symbols are added until there are two. */
  for (unsigned symbol = 0; leaf_count < 2; symbol++)
    if (counts[symbol] == 0)
      keys[leaf_count++] = symbol;
  qsort(keys, leaf_count, sizeof *keys, compare_keys);
  return leaf_count;
}

/* Package-merge. It breaks ties as common/huffman.cuh does: a leaf precedes an equal package. */
static void compute_lengths(const guint32 *counts, unsigned symbol_count, unsigned max_length,
                            guint8 *lengths) {
  guint32 keys[MAX_LEAVES], leaves[MAX_LEAVES + 1], packages[2][MAX_LEAVES + 1];
  /* For each level, the number of leaves in the packages up to each index. */
  guint16 packaged_leaves[GPF_DEFLATE_MAX_CODE_BITS][MAX_LEAVES + 1];
  const unsigned leaf_count = sort_leaves(counts, symbol_count, keys);
  for (unsigned i = 0; i < leaf_count; i++)
    leaves[i] = keys[i] >> SYMBOL_BITS;
  leaves[leaf_count] = packages[0][0] = G_MAXUINT32;

  const unsigned level_count = MIN(max_length, leaf_count - 1);
  for (unsigned level = 0, package_count = 0; level < level_count; level++) {
    const guint32 *leaf = leaves, *package = packages[level % 2];
    guint32 *next_packages = packages[(level + 1) % 2];
    package_count = (leaf_count + package_count) / 2;
    packaged_leaves[level][0] = 0;
    for (unsigned i = 0; i < package_count; i++) {
      next_packages[i] = *leaf <= *package ? *leaf++ : *package++;
      next_packages[i] += *leaf <= *package ? *leaf++ : *package++;
      packaged_leaves[level][i + 1] = leaf - leaves;
    }
    next_packages[package_count] = G_MAXUINT32;
  }

  memset(lengths, 0, symbol_count);
  for (unsigned level = level_count, selected_count = leaf_count - 1; level-- > 0;) {
    const unsigned selected_leaves = packaged_leaves[level][selected_count];
    for (unsigned i = 0; i < selected_leaves; i++)
      lengths[keys[i] % (1u << SYMBOL_BITS)]++;
    selected_count = 2 * selected_count - selected_leaves;
  }
}

static unsigned reverse_bits(unsigned value, unsigned bit_count) {
  value = (value & 0x5555) << 1 | (value >> 1 & 0x5555);
  value = (value & 0x3333) << 2 | (value >> 2 & 0x3333);
  value = (value & 0x0f0f) << 4 | (value >> 4 & 0x0f0f);
  return GUINT16_SWAP_LE_BE(value) >> (16 - bit_count);
}

/* Assigns the canonical codes. */
static void assign_codes(const guint8 *lengths, unsigned symbol_count, GpfDeflateCode *codes) {
  unsigned length_counts[GPF_DEFLATE_MAX_CODE_BITS + 1] = {};
  unsigned next_code[GPF_DEFLATE_MAX_CODE_BITS + 1] = {};
  for (unsigned symbol = 0; symbol < symbol_count; symbol++)
    length_counts[lengths[symbol]]++;
  for (unsigned length = 1; length < GPF_DEFLATE_MAX_CODE_BITS; length++)
    next_code[length + 1] = (next_code[length] + length_counts[length]) * 2;
  for (unsigned symbol = 0; symbol < symbol_count; symbol++) {
    const unsigned length = lengths[symbol];
    codes[symbol] = (GpfDeflateCode){reverse_bits(next_code[length]++, length), length, length};
  }
}

static unsigned find_coded_end(const guint8 *lengths, unsigned end) {
  while (lengths[end - 1] == 0)
    end--;
  return end;
}

static void write_bits(GpfBitWriter *writer, guint64 value, unsigned bit_count) {
  gpf_bit_writer_put(writer, value, bit_count);
  gpf_bit_writer_flush(writer);
}

/* Returns the header's length in bits. */
static unsigned write_dynamic_header(const guint8 *lengths, bool is_final, guint8 *header) {
  const unsigned literals_end = find_coded_end(lengths, GPF_DEFLATE_FIRST_DISTANCE_SYMBOL);
  const unsigned distances_end = find_coded_end(lengths, GPF_DEFLATE_SYMBOL_COUNT);
  const unsigned sequence_size = literals_end + distances_end - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
  guint8 sequence[GPF_DEFLATE_SYMBOL_COUNT];
  memcpy(sequence, lengths, literals_end);
  memcpy(sequence + literals_end, lengths + GPF_DEFLATE_FIRST_DISTANCE_SYMBOL,
         sequence_size - literals_end);

  GpfDeflateSymbol symbols[GPF_DEFLATE_SYMBOL_COUNT];
  guint32 counts[GPF_DEFLATE_CODE_LENGTH_SYMBOLS + 1] = {};
  for (unsigned i = 0, first = 0, end = 0; i < sequence_size; i++) {
    if (i == end)
      first = i;
    while (end < sequence_size && sequence[end] == sequence[first])
      end++;
    symbols[i] = gpf_deflate_encode_code_length(sequence, i, first, end);
    counts[symbols[i].index]++;
  }
  guint8 code_lengths[GPF_DEFLATE_CODE_LENGTH_SYMBOLS];
  GpfDeflateCode codes[GPF_DEFLATE_CODE_LENGTH_SYMBOLS + 1] = {};
  compute_lengths(counts, GPF_DEFLATE_CODE_LENGTH_SYMBOLS, GPF_DEFLATE_MAX_CODE_LENGTH_BITS,
                  code_lengths);
  assign_codes(code_lengths, GPF_DEFLATE_CODE_LENGTH_SYMBOLS, codes);

  GpfBitWriter writer = {.destination = header};
  const unsigned length_count = gpf_deflate_count_header_lengths(code_lengths);
  write_bits(&writer,
             gpf_deflate_get_dynamic_prefix(is_final, literals_end, distances_end, length_count),
             GPF_DEFLATE_DYNAMIC_PREFIX_BITS);
  for (unsigned i = 0; i < length_count; i++)
    write_bits(&writer, code_lengths[gpf_deflate_get_header_symbol(i)],
               GPF_DEFLATE_HEADER_LENGTH_BITS);
  for (unsigned i = 0; i < sequence_size; i++) {
    const GpfDeflateCode code = codes[symbols[i].index];
    write_bits(&writer, code.bits | symbols[i].extra << code.length,
               code.length + symbols[i].extra_bit_count);
  }
  return 8 * (writer.destination - header) + writer.bit_count;
}

void gpf_deflate_build_codes(const guint32 counts[GPF_DEFLATE_SYMBOL_COUNT], unsigned max_length,
                             bool is_final, GpfDeflateCodes *codes) {
  g_assert(max_length >= SYMBOL_BITS && max_length <= GPF_DEFLATE_MAX_CODE_BITS);
  guint32 all_counts[GPF_DEFLATE_SYMBOL_COUNT];
  guint8 dynamic_lengths[GPF_DEFLATE_SYMBOL_COUNT], fixed_lengths[GPF_DEFLATE_SYMBOL_COUNT];
  memcpy(all_counts, counts, sizeof all_counts);
  all_counts[GPF_DEFLATE_END_OF_BLOCK] = 1;
  compute_lengths(all_counts, MAX_LEAVES, max_length, dynamic_lengths);
  compute_lengths(all_counts + MAX_LEAVES, DISTANCE_SYMBOLS, max_length,
                  dynamic_lengths + MAX_LEAVES);
  codes->header_bit_count = write_dynamic_header(dynamic_lengths, is_final, codes->header);

  unsigned dynamic_bits = codes->header_bit_count, fixed_bits = GPF_DEFLATE_BLOCK_HEADER_BITS;
  unsigned extra_bits = 0;
  for (unsigned symbol = 0; symbol < GPF_DEFLATE_SYMBOL_COUNT; symbol++) {
    fixed_lengths[symbol] = gpf_deflate_get_fixed_code_length(symbol);
    dynamic_bits += all_counts[symbol] * dynamic_lengths[symbol];
    fixed_bits += all_counts[symbol] * fixed_lengths[symbol];
    extra_bits += all_counts[symbol] * gpf_deflate_get_extra_bit_count(symbol);
  }
  const guint8 *lengths = dynamic_lengths;
  if (fixed_bits <= dynamic_bits) {
    lengths = fixed_lengths;
    codes->header[0] = is_final | GPF_DEFLATE_FIXED_BLOCK << 1;
    codes->header_bit_count = GPF_DEFLATE_BLOCK_HEADER_BITS;
  }
  assign_codes(lengths, MAX_LEAVES, codes->by_symbol);
  assign_codes(lengths + MAX_LEAVES, DISTANCE_SYMBOLS, codes->by_symbol + MAX_LEAVES);
  for (unsigned symbol = GPF_DEFLATE_FIRST_LENGTH_SYMBOL; symbol < GPF_DEFLATE_SYMBOL_COUNT;
       symbol++)
    codes->by_symbol[symbol].total_length += gpf_deflate_get_extra_bit_count(symbol);
  codes->size = gpf_deflate_get_coded_size(MIN(fixed_bits, dynamic_bits) + extra_bits, is_final);
  codes->is_final = is_final;
}

GpfBitWriter gpf_deflate_start_block(const GpfDeflateCodes *codes, guint8 *output) {
  const unsigned byte_count = codes->header_bit_count / 8;
  memcpy(output, codes->header, byte_count);
  return (GpfBitWriter){output + byte_count, codes->header[byte_count],
                        codes->header_bit_count % 8};
}

guint8 *gpf_deflate_end_block(const GpfDeflateCodes *codes, GpfBitWriter writer) {
  const GpfDeflateCode code = codes->by_symbol[GPF_DEFLATE_END_OF_BLOCK];
  gpf_bit_writer_put(&writer, code.bits, code.length);
  if (!codes->is_final)
    gpf_bit_writer_put(&writer, 0, GPF_DEFLATE_BLOCK_HEADER_BITS);
  write_bits(&writer, 0, -writer.bit_count % 8);
  if (!codes->is_final)
    write_bits(&writer, gpf_deflate_get_stored_header(0, false) >> 8, 32);
  return writer.destination;
}

guint8 *gpf_deflate_write_stored(const guint8 *data, unsigned size, bool is_final, guint8 *output) {
  do {
    const unsigned block_size = MIN(size, GPF_DEFLATE_MAX_STORED_BYTES);
    const guint64 header = GUINT64_TO_LE(gpf_deflate_get_stored_header(size, is_final));
    memcpy(output, &header, GPF_DEFLATE_STORED_HEADER_BYTES);
    output += GPF_DEFLATE_STORED_HEADER_BYTES;
    if (block_size > 0) {
      memcpy(output, data, block_size);
      data += block_size;
    }
    output += block_size;
    size -= block_size;
  } while (size > 0);
  return output;
}
