/* Writes the blocks of an image. */
#include "deflate/block_packer.cuh"
#include "deflate/stages.cuh"

namespace gpf::deflate {
namespace {

using namespace block_packer;
static_assert(kBlockTiles % kWarps == 0, "a thread block must lie within one deflate block");

/* One warp per tile. See pack_tile(). */
__global__ void __launch_bounds__(kThreads)
    pack_tiles(TiledInput input, const uint16_t *tokens, const TileHistogram *histograms,
               const BlockCodes *codes, const uint32_t *offsets, uint8_t *output) {
  __shared__ TokenCodes token_codes;
  const unsigned tile = blockIdx.x * kWarps + get_warp_index();
  const unsigned index = tile / kBlockTiles;
  const Block block = {codes[input.get_block_index(index)],
                       input.bytes + input.get_buffer_offset() + index * kBlockBytes,
                       input.get_block_size(index), input.is_final_block(index),
                       offsets[input.get_block_index(index)]};
  if (!block.codes.stored)
    token_codes.fill(block.codes, threadIdx.x, kThreads);
  __syncthreads();
  if (tile < input.get_tile_count())
    pack_tile<kTileBytes>(block, tile % kBlockTiles, token_codes,
                          tokens + input.get_buffer_offset() + tile * kTileBytes,
                          histograms + input.get_tile_index(tile), output);
}

} // namespace

void pack_blocks(StreamScope &scope, const Encoding &encoding, const uint32_t *block_offsets,
                 uint8_t *output) {
  NVTX3_FUNC_RANGE();
  const TiledInput input(encoding.input);
  scope.launch(pack_tiles,
               {{ceil_div(input.get_tile_count(), kWarps), input.buffer_count}, kThreads}, input,
               encoding.tokens, encoding.histograms, encoding.codes, block_offsets, output);
}

} // namespace gpf::deflate
