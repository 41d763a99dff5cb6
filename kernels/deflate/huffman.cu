/* Builds the Huffman codes of each block of an image. */
#include "deflate/block_codes.cuh"
#include "deflate/stages.cuh"

namespace gpf::deflate {
namespace {

constexpr unsigned kThreads = block_codes::kThreads;

/* One thread block per deflate block. See build_block_codes(). */
__global__ void __launch_bounds__(kThreads)
    build_codes(TiledInput input, const TileHistogram *histograms, HuffmanResult result) {
  const unsigned size = input.get_block_size(blockIdx.x);
  const unsigned index = input.get_block_index(blockIdx.x);
  const unsigned output_size =
      histograms ? block_codes::build_block_codes(
                       histograms + input.get_tile_index(blockIdx.x * kBlockTiles),
                       ceil_div(size, kTileBytes), size, input.is_final_block(blockIdx.x),
                       result.codes[index])
                 : gpf_deflate_get_stored_size(size);
  if (threadIdx.x == 0) {
    result.block_sizes[index] = output_size;
    if (!histograms)
      result.codes[index].stored = true;
  }
}

} // namespace

HuffmanResult build_huffman_codes(StreamScope &scope, const TiledInput &input,
                                  const ParseResult &parse) {
  NVTX3_FUNC_RANGE();
  unsigned block_count = input.buffer_count * input.get_block_count();
  HuffmanResult result = {scope.allocate<BlockCodes>(block_count),
                          scope.allocate<uint32_t>(block_count, GPF_MEMORY_PINNED)};
  scope.launch(build_codes, {{input.get_block_count(), input.buffer_count}, kThreads}, input,
               parse.histograms, result);
  return result;
}

} // namespace gpf::deflate
