/* The compressor's stages in order, and the layout of their output. */
#include <numeric>
#include <vector>

#include "deflate/stages.cuh"

namespace gpf::deflate {

Encoding encode(StreamScope &scope, const Input &input, unsigned level) {
  g_assert(input.size > 0 && level <= kMaxLevel);
  g_assert(input.hints.pixel_bytes >= 1 && input.hints.pixel_bytes <= 8);
  const TiledInput tiled(input);
  ParseResult parse = {};
  if (level > 0)
    parse = parse_tiles(scope, tiled, build_hash_chains(scope, tiled), level);
  const HuffmanResult huffman = build_huffman_codes(scope, tiled, parse);
  return {input, parse.tokens, parse.histograms, huffman.codes, huffman.block_sizes};
}

uint32_t get_compressed_size(const Encoding &encoding, unsigned buffer_index) {
  const unsigned block_count = TiledInput(encoding.input).get_block_count();
  const uint32_t *sizes = encoding.block_sizes + buffer_index * block_count;
  return std::reduce(sizes, sizes + block_count);
}

void pack(StreamScope &scope, const Encoding &encoding, const uint32_t *offsets, uint8_t *output) {
  const unsigned block_count = TiledInput(encoding.input).get_block_count();
  std::vector<uint32_t> block_offsets(encoding.input.buffer_count * block_count);
  for (unsigned i = 0; i < encoding.input.buffer_count; i++) {
    const uint32_t *sizes = encoding.block_sizes + i * block_count;
    std::exclusive_scan(sizes, sizes + block_count, &block_offsets[i * block_count], offsets[i]);
  }
  pack_blocks(scope, encoding, scope.upload(block_offsets.data(), block_offsets.size()), output);
}

} // namespace gpf::deflate
