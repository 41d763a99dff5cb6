/* The Huffman tables and the input of one tile, in shared memory. */
#pragma once

#include "common/warp.cuh"
#include "deflate/inflate/stages.cuh"

namespace gpf::inflate {

/* A lookup table for the short codes of one alphabet, and a canonical decoder for the others. */
template <unsigned kFirstSymbol, unsigned kSymbolCount, unsigned kTableBits>
class HuffmanCode {
public:
  /* Called by one warp. */
  __device__ void sort_symbols(const uint8_t *code_lengths) {
    const unsigned lane = get_lane_index();
    if (lane <= kMaxBits)
      next_index_[lane] = 0;
    __syncwarp();
    for (unsigned i = lane; i < kSymbolCount; i += kWarpSize)
      atomicAdd(&next_index_[code_lengths[kFirstSymbol + i]], 1);
    __syncwarp();
    if (lane == 0)
      assign_code_ranges();
    for (unsigned symbol = kFirstSymbol + lane; symbol < kFirstSymbol + kSymbolCount;
         symbol += kWarpSize) {
      __syncwarp();
      const unsigned length = code_lengths[symbol];
      const unsigned peers = __match_any_sync(kFullWarpMask, length);
      const unsigned index = next_index_[length] + __popc(peers & get_lower_lane_mask());
      sorted_entries_[index] = gpf_entry_add_code_length(gpf_make_entry(symbol), length);
      __syncwarp();
      if ((peers & get_higher_lane_mask()) == 0)
        next_index_[length] = index + 1;
    }
  }

  /* Called by the thread block, after a barrier. */
  __device__ void fill_table() {
    for (unsigned i = threadIdx.x; i < 1u << kTableBits; i += kTileThreads)
      table_[i] = search_code(i, 1, kTableBits, GPF_ENTRY_LONG_CODE);
  }

  __device__ uint32_t look_up(uint32_t bits) const {
    const uint32_t entry = table_[bits % (1u << kTableBits)];
    return entry == GPF_ENTRY_LONG_CODE
               ? search_code(bits, kTableBits + 1, kMaxBits, GPF_ENTRY_UNUSED)
               : entry;
  }

private:
  static constexpr unsigned kMaxBits = GPF_DEFLATE_MAX_CODE_BITS;
  static_assert(kSymbolCount % kWarpSize == 0);

  /* Turns the counts in `next_index_` into indexes. */
  __device__ void assign_code_ranges() {
    unsigned index = next_index_[0];
    next_index_[0] = 0;
    for (unsigned length = 1, code = 0; length <= kMaxBits; length++, code *= 2) {
      const unsigned count = next_index_[length];
      next_index_[length] = index;
      index_bias_[length] = index - code;
      index += count;
      code += count;
      code_limit_[length] = code;
    }
  }

  __device__ uint32_t search_code(uint32_t bits, unsigned min_length, unsigned max_length,
                                  uint32_t default_entry) const {
    for (unsigned length = min_length; length <= max_length; length++)
      if (const unsigned code = __brev(bits) >> (32 - length); code < code_limit_[length])
        return sorted_entries_[code + index_bias_[length]];
    return default_entry;
  }

  uint32_t table_[1u << kTableBits];
  uint32_t sorted_entries_[kSymbolCount];
  unsigned code_limit_[kMaxBits + 1];
  unsigned index_bias_[kMaxBits + 1];
  unsigned next_index_[kMaxBits + 1];
};

/* A literal or a match; or, with a size of 0, the end of the block or an invalid code. */
struct Token {
  unsigned size;
  unsigned distance; /* 0 for a literal */
  unsigned literal;
  unsigned end; /* the position after the token */
  bool is_end_of_block;
};

/* Positions count bits from the tile's first word. All threads call the first two functions, and
 * need a barrier before they decode. */
class TileDecoder {
public:
  __device__ void build_tables(const uint8_t *code_lengths) {
    if (const unsigned warp = get_warp_index(); warp == 0)
      literals_.sort_symbols(code_lengths);
    else if (warp == 1)
      distances_.sort_symbols(code_lengths);
    __syncthreads();
    literals_.fill_table();
    distances_.fill_table();
  }

  __device__ void load_input(const uint8_t *input, size_t size, uint64_t first_word,
                             unsigned word_count) {
    const uint32_t *words = reinterpret_cast<const uint32_t *>(input) + first_word;
    const uint64_t available_count = ceil_div(size, 4) - first_word;
    for (unsigned i = threadIdx.x; i < word_count + kLookaheadWords; i += kTileThreads)
      words_[i] = i < available_count ? __ldg(words + i) : 0;
  }

  __device__ Token decode_token(unsigned position) const {
    uint32_t bits = peek_bits(position);
    uint32_t entry = literals_.look_up(bits);
    if (entry & GPF_ENTRY_EXCEPTIONAL)
      return {0, 0, 0, position + gpf_entry_get_code_length(entry),
              (entry & GPF_ENTRY_END_OF_BLOCK) != 0};
    position += gpf_entry_get_bit_count(entry);
    if (entry & GPF_ENTRY_LITERAL)
      return {1, 0, entry >> 16, position, false};
    const unsigned length = gpf_entry_get_value(entry, bits);
    bits = peek_bits(position);
    entry = distances_.look_up(bits);
    return {entry & GPF_ENTRY_EXCEPTIONAL ? 0 : length, gpf_entry_get_value(entry, bits), 0,
            position + gpf_entry_get_bit_count(entry), false};
  }

private:
  /* For a token that starts in the last word: its distance may start in the next. */
  static constexpr unsigned kLookaheadWords = 2;

  __device__ uint32_t peek_bits(unsigned position) const {
    return __funnelshift_r(words_[position / 32], words_[position / 32 + 1], position);
  }

  HuffmanCode<0, GPF_DEFLATE_FIRST_DISTANCE_SYMBOL, 11> literals_;
  HuffmanCode<GPF_DEFLATE_FIRST_DISTANCE_SYMBOL, kWarpSize, 8> distances_;
  uint32_t words_[kMaxTileWords + kLookaheadWords];
};

} // namespace gpf::inflate
