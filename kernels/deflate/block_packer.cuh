/* Writes a block's tiles to zeroed memory: Huffman-coded tokens, or stored input bytes. One warp
 * writes a tile, in a thread block of kThreads threads. */
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "common/bit_writer.cuh"
#include "common/warp.cuh"
#include "deflate/tokens.cuh"

namespace gpf::deflate::block_packer {

constexpr unsigned kWarps = 8;
constexpr unsigned kThreads = kWarps * kWarpSize;

constexpr unsigned kLaneTokens = sizeof(uint4) / sizeof(uint16_t);
/* A token has fewer than 32 bits, so the first token's bit offset also fits. */
constexpr unsigned kStagingWords = kWarpSize * kLaneTokens;

using Writer = BitWriter<BitOrder::kLsbFirst>;
using Scan = cub::WarpScan<uint32_t>;

struct Bits {
  uint32_t value;
  unsigned count;
};

__device__ inline Bits encode_symbol(Code code, Symbol symbol) {
  return {code.bits | symbol.extra << code.length, code.length + symbol.extra_bit_count};
}

/* The encoding of every token. Entries for lengths include their extra bits. */
struct TokenCodes {
  static constexpr unsigned kCountShift = 24;
  uint32_t literals_and_lengths[2 * kLengthToken];
  Code distances[kSymbolCount - kFirstDistanceSymbol];

  __device__ void fill(const BlockCodes &codes, unsigned thread, unsigned thread_count) {
    for (unsigned token = thread; token < 2 * kLengthToken; token += thread_count) {
      Symbol symbol = token < kLengthToken ? Symbol{token, 0, 0}
                                           : get_length_symbol(token - kLengthToken + kMinMatch);
      Bits bits = encode_symbol(codes.by_symbol[symbol.index], symbol);
      literals_and_lengths[token] = bits.count << kCountShift | bits.value;
    }
    if (thread < G_N_ELEMENTS(distances))
      distances[thread] = codes.by_symbol[kFirstDistanceSymbol + thread];
  }

  __device__ Bits operator()(unsigned token) const {
    if (token < kDistanceToken)
      return {literals_and_lengths[token] & ((1 << kCountShift) - 1),
              literals_and_lengths[token] >> kCountShift};
    Symbol symbol = get_distance_symbol(token - kDistanceToken + 1);
    return encode_symbol(distances[symbol.index - kFirstDistanceSymbol], symbol);
  }
};

/* Packs in shared memory, so that global memory receives coalesced whole words. */
__device__ inline void pack_tokens(const TokenCodes &codes, const uint16_t *tokens,
                                   unsigned token_count, uint32_t *output, uint64_t position) {
  __shared__ uint32_t staging_buffers[kWarps][kStagingWords];
  __shared__ Scan::TempStorage scans[kWarps];
  const unsigned lane = get_lane_index(), warp = get_warp_index();
  uint32_t *staging = staging_buffers[warp];
  for (unsigned i = lane; i < kStagingWords; i += kWarpSize)
    staging[i] = 0;

  for (unsigned first_token = lane * kLaneTokens; first_token - lane * kLaneTokens < token_count;
       first_token += kWarpSize * kLaneTokens) {
    const uint4 vector = first_token < token_count
                             ? __ldg(reinterpret_cast<const uint4 *>(tokens + first_token))
                             : uint4{};
    const uint32_t pairs[] = {vector.x, vector.y, vector.z, vector.w};
    Bits bits[kLaneTokens];
    uint32_t count = 0;
#pragma unroll
    for (unsigned i = 0; i < kLaneTokens; i++) {
      bits[i] =
          first_token + i < token_count ? codes(uint16_t(pairs[i / 2] >> i % 2 * 16)) : Bits{};
      count += bits[i].count;
    }
    uint32_t start, total;
    Scan(scans[warp]).ExclusiveSum(count, start, total);

    __syncwarp();
    Writer writer(staging, position % 32 + start);
    for (Bits token : bits)
      writer.put(token.value, token.count);
    writer.finish();
    __syncwarp();
    for (unsigned i = lane; i * 32 < position % 32 + total; i += kWarpSize) {
      atomicOr(&output[position / 32 + i], staging[i]);
      staging[i] = 0;
    }
    position += total;
  }
}

__device__ inline void write_bits(uint32_t *output, uint64_t position, uint32_t value,
                                  unsigned count) {
  Writer writer(output, position);
  writer.put(value, count);
  writer.finish();
}

__device__ inline void write_block_header(const BlockCodes &codes, uint32_t *output,
                                          uint64_t position) {
  const unsigned size = codes.tile_bit_offsets[0];
  for (unsigned offset = get_lane_index() * 32; offset < size; offset += kWarpSize * 32)
    write_bits(output, position + offset, codes.header[offset / 32], min(size - offset, 32u));
}

/* Writes the end-of-block code and the empty stored block, whose only nonzero field is NLEN. */
__device__ inline void write_block_trailer(const BlockCodes &codes, unsigned tile_count,
                                           bool is_final, uint32_t *output, uint64_t position) {
  const Code code = codes.by_symbol[kEndOfBlock];
  const unsigned end_offset = codes.tile_bit_offsets[tile_count];
  write_bits(output, position + end_offset, code.bits, code.length);
  if (!is_final)
    write_bits(output,
               position + 8 * gpf_deflate_get_coded_size(end_offset + code.length, false) - 16,
               0xffff, 16);
}

/* The block that a tile belongs to. */
struct Block {
  const BlockCodes &codes;
  const uint8_t *input;
  unsigned input_size;
  bool is_final;
  uint32_t output_offset;
};

/* Copies the block's input from `begin` to `end`, with the header of a stored block that starts in
 * that range. */
__device__ inline void store_range(const Block &block, unsigned begin, unsigned end,
                                   uint8_t *output) {
  constexpr unsigned kMaxStoredBytes = GPF_DEFLATE_MAX_STORED_BYTES;
  const unsigned lane = get_lane_index();
  const unsigned next_index = ceil_div(begin, kMaxStoredBytes);
  const unsigned next_begin = next_index * kMaxStoredBytes;
  uint8_t *destination = output + block.output_offset + next_index * kStoredHeaderBytes;
  if (next_begin < max(end, 1u) && lane < kStoredHeaderBytes)
    destination[next_begin + lane] =
        gpf_deflate_get_stored_header(block.input_size - next_begin, block.is_final) >> 8 * lane;
#pragma unroll 8
  for (unsigned i = begin + lane; i < end; i += kWarpSize)
    destination[i + (i < next_begin ? 0 : kStoredHeaderBytes)] = __ldg(block.input + i);
}

/* Writes the block's tile at `tile_index`. The first tile includes the header and the trailer.
 * `output` is 4-byte aligned. Packs eight tokens per lane at a time. Bound by issue rate. */
template <unsigned kTileBytes>
__device__ void pack_tile(const Block &block, unsigned tile_index, const TokenCodes &token_codes,
                          const uint16_t *tokens, const TileHistogram *histogram, uint8_t *output) {
  if (block.codes.stored)
    return store_range(block, tile_index * kTileBytes,
                       min((tile_index + 1) * kTileBytes, block.input_size), output);
  auto *words = reinterpret_cast<uint32_t *>(output);
  const uint64_t position = 8 * uint64_t(block.output_offset);
  if (tile_index == 0) {
    write_block_header(block.codes, words, position);
    if (get_lane_index() == 0)
      write_block_trailer(block.codes, ceil_div(max(block.input_size, 1u), kTileBytes),
                          block.is_final, words, position);
  }
  pack_tokens(token_codes, tokens, histogram->token_count, words,
              position + block.codes.tile_bit_offsets[tile_index]);
}

} // namespace gpf::deflate::block_packer
