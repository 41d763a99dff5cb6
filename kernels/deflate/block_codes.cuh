/* Builds a block's Huffman codes and header, which determine its exact size. The result equals that
 * of block_writer.c. */
#pragma once

#include <cub/block/block_scan.cuh>

#include "common/bit_writer.cuh"
#include "common/huffman.cuh"
#include "deflate/tokens.cuh"

namespace gpf::deflate::block_codes {

constexpr unsigned kThreads = kSymbolCount;
constexpr unsigned kCodeLengthSymbols = GPF_DEFLATE_CODE_LENGTH_SYMBOLS;
constexpr unsigned kNoSymbol = kCodeLengthSymbols;

using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
using Writer = BitWriter<BitOrder::kLsbFirst>;

template <unsigned kSize>
struct Alphabet {
  uint32_t counts[kSize];
  uint32_t codes[kSize];
  uint8_t lengths[kSize];

  __device__ void build_code(unsigned first, unsigned size, unsigned max_length,
                             HuffmanScratch &scratch) {
    compute_huffman_lengths(counts + first, size, max_length, UnusedSymbols::kOmit, lengths + first,
                            scratch);
    assign_huffman_codes(lengths + first, size, codes + first, scratch);
  }

  __device__ Code get_code(unsigned symbol) const {
    return {uint16_t(__brev(codes[symbol] << 16) >> (16 - lengths[symbol])), lengths[symbol]};
  }
};

struct SharedStorage {
  Alphabet<kSymbolCount> symbols;
  Alphabet<kCodeLengthSymbols + 1> code_length_symbols;
  unsigned literals_end, distances_end;  /* one past the last coded symbol of each */
  uint8_t length_sequence[kSymbolCount]; /* both codes' lengths, concatenated */
  uint32_t header[kHeaderWords];
  uint32_t dynamic_bits, fixed_bits; /* of the symbols' codes */
  uint32_t tile_bits[kMaxBlockTiles];
  HuffmanScratch scratch[2];
  Scan::TempStorage scan;
};

/* Returns the code length symbol for length_sequence[index], or kNoSymbol inside a run. */
__device__ inline Symbol get_code_length_symbol(const uint8_t *length_sequence,
                                                unsigned sequence_size, unsigned index) {
  if (index >= sequence_size)
    return {kNoSymbol, 0, 0};
  unsigned first = index, end = index + 1;
  while (first > 0 && length_sequence[first - 1] == length_sequence[index])
    first--;
  while (end < sequence_size && length_sequence[end] == length_sequence[index])
    end++;
  return gpf_deflate_encode_code_length(length_sequence, index, first, end);
}

/* Builds the length sequence and its code, and returns this thread's code length symbol. */
__device__ inline Symbol encode_code_lengths(SharedStorage &shared) {
  const unsigned symbol = threadIdx.x;
  if (shared.symbols.lengths[symbol] > 0)
    atomicMax(symbol < kFirstDistanceSymbol ? &shared.literals_end : &shared.distances_end,
              symbol + 1);
  __syncthreads();
  const unsigned gap = kFirstDistanceSymbol - shared.literals_end;
  const unsigned sequence_size = shared.distances_end - gap;
  if (symbol < sequence_size)
    shared.length_sequence[symbol] =
        shared.symbols.lengths[symbol + (symbol < shared.literals_end ? 0 : gap)];
  __syncthreads();

  const Symbol thread_symbol =
      get_code_length_symbol(shared.length_sequence, sequence_size, symbol);
  atomicAdd(&shared.code_length_symbols.counts[thread_symbol.index], 1);
  __syncthreads();
  if (threadIdx.x < kWarpSize)
    shared.code_length_symbols.build_code(0, kCodeLengthSymbols, GPF_DEFLATE_MAX_CODE_LENGTH_BITS,
                                          shared.scratch[0]);
  __syncthreads();
  return thread_symbol;
}

/* Returns the header's length in bits. */
__device__ inline unsigned write_header(SharedStorage &shared, bool is_final) {
  const Symbol thread_symbol = encode_code_lengths(shared);
  const uint8_t *lengths = shared.code_length_symbols.lengths;
  const unsigned length_count = gpf_deflate_count_header_lengths(lengths);
  if (threadIdx.x == 0) {
    Writer writer(shared.header, 0);
    writer.put(gpf_deflate_get_dynamic_prefix(is_final, shared.literals_end, shared.distances_end,
                                              length_count),
               GPF_DEFLATE_DYNAMIC_PREFIX_BITS);
    for (unsigned i = 0; i < length_count; i++)
      writer.put(lengths[gpf_deflate_get_header_symbol(i)], GPF_DEFLATE_HEADER_LENGTH_BITS);
    writer.finish();
  }

  const unsigned prefix_bits =
      GPF_DEFLATE_DYNAMIC_PREFIX_BITS + length_count * GPF_DEFLATE_HEADER_LENGTH_BITS;
  const Code code = thread_symbol.index == kNoSymbol
                        ? Code{}
                        : shared.code_length_symbols.get_code(thread_symbol.index);
  uint32_t start, total;
  Scan(shared.scan).ExclusiveSum(code.length + thread_symbol.extra_bit_count, start, total);
  Writer writer(shared.header, prefix_bits + start);
  writer.put(code.bits | thread_symbol.extra << code.length,
             code.length + thread_symbol.extra_bit_count);
  writer.finish();
  __syncthreads();
  return prefix_bits + total;
}

__device__ inline void build_symbol_codes(SharedStorage &shared, const TileHistogram *tiles,
                                          unsigned tile_count) {
  uint32_t count = threadIdx.x == kEndOfBlock;
#pragma unroll 8
  for (unsigned tile = 0; tile < tile_count; tile++)
    count += tiles[tile].by_symbol[threadIdx.x];
  shared.symbols.counts[threadIdx.x] = count;
  __syncthreads();
  const unsigned warp = threadIdx.x / kWarpSize;
  if (warp < 2)
    shared.symbols.build_code(warp * kFirstDistanceSymbol,
                              warp ? kSymbolCount - kFirstDistanceSymbol : kFirstDistanceSymbol,
                              GPF_DEFLATE_MAX_CODE_BITS, shared.scratch[warp]);
  __syncthreads();
}

__device__ inline void measure_tiles(SharedStorage &shared, const TileHistogram *tiles,
                                     unsigned tile_count) {
  const unsigned bits = shared.symbols.lengths[threadIdx.x] + get_extra_bit_count(threadIdx.x);
#pragma unroll 8
  for (unsigned tile = 0; tile < tile_count; tile++)
    atomic_add_warp_sum(&shared.tile_bits[tile], bits * tiles[tile].by_symbol[threadIdx.x]);
}

/* Replaces the dynamic codes unless they give a smaller block. Returns the header's length. */
__device__ inline unsigned select_fixed_codes(SharedStorage &shared, unsigned header_bits,
                                              bool is_final) {
  auto &symbols = shared.symbols;
  const unsigned thread = threadIdx.x, fixed_length = gpf_deflate_get_fixed_code_length(thread);
  atomic_add_warp_sum(&shared.dynamic_bits, symbols.counts[thread] * symbols.lengths[thread]);
  atomic_add_warp_sum(&shared.fixed_bits, symbols.counts[thread] * fixed_length);
  __syncthreads();
  if (header_bits + shared.dynamic_bits < kBlockHeaderBits + shared.fixed_bits)
    return header_bits;

  symbols.lengths[thread] = fixed_length;
  if (thread == 0)
    shared.header[0] = is_final | GPF_DEFLATE_FIXED_BLOCK << 1;
  __syncthreads();
  if (thread < kWarpSize)
    assign_huffman_codes(symbols.lengths, kFirstDistanceSymbol, symbols.codes, shared.scratch[0]);
  if (thread >= kFirstDistanceSymbol)
    symbols.codes[thread] = thread - kFirstDistanceSymbol;
  __syncthreads();
  return kBlockHeaderBits;
}

/* Sets `codes` for a block of `input_size` bytes, and returns its size in bytes. A thread block of
 * kThreads threads, one per symbol, calls it. Bound by the latency of the one warp that builds a
 * code. */
__device__ inline unsigned build_block_codes(const TileHistogram *tiles, unsigned tile_count,
                                             unsigned input_size, bool is_final,
                                             BlockCodes &codes) {
  __shared__ SharedStorage shared;
  const unsigned thread = threadIdx.x;
  if (thread == 0)
    shared.literals_end = shared.distances_end = shared.dynamic_bits = shared.fixed_bits = 0;
  if (thread <= kCodeLengthSymbols)
    shared.code_length_symbols.counts[thread] = 0;
  if (thread < kHeaderWords)
    shared.header[thread] = 0;
  if (thread < kMaxBlockTiles)
    shared.tile_bits[thread] = 0;

  build_symbol_codes(shared, tiles, tile_count);
  const unsigned header_bits = select_fixed_codes(shared, write_header(shared, is_final), is_final);
  measure_tiles(shared, tiles, tile_count);
  __syncthreads();
  uint32_t start, total;
  Scan(shared.scan).ExclusiveSum(thread < tile_count ? shared.tile_bits[thread] : 0, start, total);

  codes.by_symbol[thread] = shared.symbols.get_code(thread);
  if (thread < kHeaderWords)
    codes.header[thread] = shared.header[thread];
  if (thread <= tile_count)
    codes.tile_bit_offsets[thread] = header_bits + start;
  const unsigned stored_size = gpf_deflate_get_stored_size(input_size);
  const unsigned coded_size = gpf_deflate_get_coded_size(
      header_bits + total + shared.symbols.lengths[kEndOfBlock], is_final);
  if (thread == 0)
    codes.stored = stored_size <= coded_size;
  return min(stored_size, coded_size);
}

} // namespace gpf::deflate::block_codes
