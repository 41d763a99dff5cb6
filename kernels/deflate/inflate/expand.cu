/* Writes the 16-bit symbols of the output, with matches still unresolved. */
#include <algorithm>

#include <nvtx3/nvtx3.hpp>

#include "deflate/inflate/tile_decoder.cuh"

namespace gpf::inflate {
namespace {

constexpr unsigned kCopyThreads = 256;
constexpr unsigned kMaxCopySize = 8192;

/* A thread block owns a tile, and a thread a subsequence, whose start and output offset are known.
 * It stores one symbol for each token, so a long match costs no more than a literal. Bound by those
 * scattered stores. */
__global__ void __launch_bounds__(kTileThreads)
    write_tile_symbols(const uint8_t *input, size_t size, const Tile *tiles,
                       const TileRange *ranges, uint16_t *symbols) {
  __shared__ TileDecoder decoder;
  const TileRange range = ranges[blockIdx.x];
  const Tile &tile = tiles[range.tile_index];
  decoder.load_input(input, size, tile.first_word, tile.word_count);
  decoder.build_tables(tile.code_lengths);
  __syncthreads();

  const unsigned thread = threadIdx.x;
  const Tile::Entry entry = tile.entries[thread];
  const unsigned end =
      range.offset +
      (thread + 1 < kTileThreads ? tile.entries[thread + 1].output_offset : range.size);
  unsigned position = 32 * tile.subsequence_words * thread + entry.bit_offset;
  for (unsigned index = range.offset + entry.output_offset; index < end;) {
    const Token token = decoder.decode_token(position);
    const uint16_t symbol =
        token.distance ? GPF_SYMBOL_REFERENCE | (token.distance - 1) : token.literal;
    const unsigned token_end = index + token.size;
    for (; index < token_end; index = (index | (kMaxContinuationSpan - 1)) + 1)
      symbols[index] = symbol;
    index = token_end;
    position = token.end;
  }
}

/* A thread block owns a range. Bound by memory or PCIe bandwidth. */
__global__ void __launch_bounds__(kCopyThreads)
    write_copied_symbols(const CopiedRange *ranges, uint16_t *symbols) {
  const CopiedRange range = ranges[blockIdx.x];
  uint16_t *destination = symbols + range.offset;
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < range.size; i += kCopyThreads)
    destination[i] = range.element_size == 1
                         ? __ldg(static_cast<const uint8_t *>(range.source) + i)
                         : __ldg(static_cast<const uint16_t *>(range.source) + i);
}

} // namespace

void expand_tiles(StreamScope &scope, const GpfBytes *input, const Tile *tiles,
                  std::span<const TileRange> ranges, uint16_t *symbols) {
  NVTX3_FUNC_RANGE();
  scope.launch(write_tile_symbols, {unsigned(ranges.size()), kTileThreads}, input->data,
               input->size, tiles, scope.upload(ranges.data(), ranges.size()), symbols);
}

void copy_symbols(StreamScope &scope, std::span<const CopiedRange> ranges, uint16_t *symbols) {
  NVTX3_FUNC_RANGE();
  std::vector<CopiedRange> parts;
  for (const CopiedRange &range : ranges)
    for (unsigned i = 0; i < range.size; i += kMaxCopySize)
      parts.push_back({static_cast<const uint8_t *>(range.source) + size_t(i) * range.element_size,
                       range.element_size, range.offset + int(i),
                       std::min(range.size - i, kMaxCopySize)});
  scope.launch(write_copied_symbols, {unsigned(parts.size()), kCopyThreads},
               scope.upload(parts.data(), parts.size()), symbols);
}

} // namespace gpf::inflate
