/* Groups tiles into blocks, builds their codes, and writes them. */
#include "deflate/block_codes.cuh"
#include "deflate/block_packer.cuh"
#include "deflate/chunks/stages.cuh"

namespace gpf::deflate::chunks {
namespace {

static_assert(GPF_DEFLATE_CHUNK_TILES <= 32, "a chunk's block starts must fit one mask");

/* The tiles of the block that contains a given tile, and their positions. */
struct BlockRange {
  unsigned first_tile, end_tile;
  unsigned begin, end;

  __device__ BlockRange(const Chunk &chunk, uint32_t start_mask, unsigned tile) {
    const uint32_t later_starts = start_mask & ~1u << tile;
    first_tile = floor_log2(start_mask ^ later_starts);
    end_tile = later_starts ? __ffs(later_starts) - 1 : chunk.get_tile_count();
    begin = chunk.get_tile_begin(first_tile);
    end = chunk.get_tile_begin(end_tile);
  }
};

/* One warp per chunk, which visits the tiles in order. A lane has every 32nd symbol, and its last
 * one is a distance. Bound by latency. */
__global__ void __launch_bounds__(kWarpSize)
    split_chunks(Workspace workspace, const TileHistogram *histograms, uint32_t *start_masks) {
  constexpr unsigned kLaneSymbols = kSymbolCount / kWarpSize;
  const Chunk chunk = workspace.get_chunk();
  unsigned block_counts[kLaneSymbols] = {}, block_totals[2] = {};
  uint32_t start_mask = 1;
  for (unsigned tile = 0; tile < chunk.get_tile_count(); tile++) {
    const TileHistogram &histogram = histograms[chunk.first_tile + tile];
    unsigned counts[kLaneSymbols];
    for (unsigned i = 0; i < kLaneSymbols; i++)
      counts[i] = histogram.by_symbol[i * kWarpSize + threadIdx.x];
    const unsigned match_count = warp_reduce_sum(counts[kLaneSymbols - 1]);
    const unsigned totals[] = {histogram.token_count - match_count, match_count};

    int excess = 0;
#pragma unroll
    for (unsigned i = 0; i < kLaneSymbols; i++) {
      const unsigned alphabet = i == kLaneSymbols - 1;
      if (counts[i] > 0)
        excess += gpf_deflate_get_excess_entropy(counts[i], totals[alphabet], block_counts[i],
                                                 block_totals[alphabet]);
    }
    const bool starts_block = int(warp_reduce_sum(excess)) > GPF_DEFLATE_SPLIT_ENTROPY;
    start_mask |= uint32_t(starts_block) << tile;
    for (unsigned i = 0; i < kLaneSymbols; i++)
      block_counts[i] = counts[i] + (starts_block ? 0 : block_counts[i]);
    for (unsigned i = 0; i < G_N_ELEMENTS(totals); i++)
      block_totals[i] = totals[i] + (starts_block ? 0 : block_totals[i]);
  }
  if (threadIdx.x == 0)
    start_masks[blockIdx.y] = start_mask;
}

/* One thread block per tile, which works only if its tile starts a block. See
 * build_block_codes(). */
__global__ void __launch_bounds__(block_codes::kThreads)
    build_codes(Workspace workspace, const TileHistogram *histograms, Blocks blocks) {
  const Chunk chunk = workspace.get_chunk();
  const unsigned tile = blockIdx.x, index = chunk.first_tile + tile;
  if (tile >= chunk.get_tile_count())
    return;
  const BlockRange range(chunk, blocks.start_masks[blockIdx.y], tile);
  const unsigned size =
      tile == range.first_tile
          ? block_codes::build_block_codes(
                histograms + index, range.end_tile - tile, range.end - range.begin,
                chunk.is_final && range.end == chunk.end, blocks.codes[index])
          : 0;
  if (threadIdx.x == 0)
    blocks.sizes[index] = size;
}

/* One warp per tile, with its own copy of the codes. See pack_tile(). */
__global__ void __launch_bounds__(block_packer::kThreads)
    pack_tiles(Workspace workspace, ParseResult parse, Blocks blocks, const uint32_t *block_offsets,
               uint8_t *output) {
  using namespace block_packer;
  __shared__ TokenCodes warp_codes[kWarps];
  const Chunk chunk = workspace.get_chunk();
  const unsigned tile = blockIdx.x * kWarps + get_warp_index();
  if (tile >= chunk.get_tile_count())
    return;
  const BlockRange range(chunk, blocks.start_masks[blockIdx.y], tile);
  const unsigned index = chunk.first_tile + range.first_tile;
  const Block block = {blocks.codes[index], workspace.data + chunk.offset + range.begin,
                       range.end - range.begin, chunk.is_final && range.end == chunk.end,
                       block_offsets[index]};
  TokenCodes &token_codes = warp_codes[get_warp_index()];
  token_codes.fill(block.codes, get_lane_index(), kWarpSize);
  __syncwarp();
  pack_tile<kTileBytes>(block, tile - range.first_tile, token_codes,
                        parse.tokens + chunk.offset + chunk.get_tile_begin(tile),
                        parse.histograms + chunk.first_tile + tile, output);
}

} // namespace

Blocks build_blocks(StreamScope &scope, const Workspace &workspace, const ParseResult &parse) {
  NVTX3_FUNC_RANGE();
  const Blocks blocks = {scope.allocate<uint32_t>(workspace.chunk_count),
                         scope.allocate<BlockCodes>(workspace.tile_count),
                         scope.allocate<uint32_t>(workspace.tile_count, GPF_MEMORY_PINNED)};
  scope.launch(split_chunks, {{1, workspace.chunk_count}, kWarpSize}, workspace, parse.histograms,
               blocks.start_masks);
  scope.launch(build_codes,
               {{workspace.max_tile_count, workspace.chunk_count}, block_codes::kThreads},
               workspace, parse.histograms, blocks);
  return blocks;
}

void pack_blocks(StreamScope &scope, const Workspace &workspace, const ParseResult &parse,
                 const Blocks &blocks, const uint32_t *block_offsets, uint8_t *output) {
  NVTX3_FUNC_RANGE();
  scope.launch(pack_tiles,
               {{ceil_div(workspace.max_tile_count, block_packer::kWarps), workspace.chunk_count},
                block_packer::kThreads},
               workspace, parse, blocks, block_offsets, output);
}

} // namespace gpf::deflate::chunks
