/* Selects matches from left to right, and converts each tile to tokens. */
#include "common/warp.cuh"
#include "deflate/chunks/stages.cuh"

namespace gpf::deflate::chunks {
namespace {

constexpr unsigned kWarps = 4;

/* Each lane has the `length` of its token, which is 1 for a literal. Returns the lanes whose tokens
 * the parse reaches from lane 0, and sets `advance` to the total length of these tokens. */
__device__ unsigned select_tokens(unsigned length, unsigned &advance) {
  const unsigned lane = get_lane_index();
  /* Pointer jumping: after round i, `lanes` has the first 2^i tokens from this lane. */
  unsigned next = lane + length, lanes = 1u << lane;
#pragma unroll
  for (unsigned round = 0; 1u << round < kWarpSize; round++) {
    const unsigned source = next < kWarpSize ? next : lane;
    lanes |= __shfl_sync(kFullWarpMask, lanes, source);
    next = __shfl_sync(kFullWarpMask, next, source);
  }
  advance = __shfl_sync(kFullWarpMask, next, 0);
  return __shfl_sync(kFullWarpMask, lanes, 0);
}

/* One warp per tile, and one lane for each of the next 32 positions. Bound by issue rate. */
__global__ void __launch_bounds__(kWarps *kWarpSize)
    tokenize_tiles(Workspace workspace, const GpfDeflateMatch *all_matches, unsigned lazy_length,
                   ParseResult parse) {
  __shared__ uint32_t warp_counts[kWarps][kSymbolCount];
  const Chunk chunk = workspace.get_chunk();
  const unsigned lane = get_lane_index(), tile = blockIdx.x * kWarps + get_warp_index();
  if (tile >= chunk.get_tile_count())
    return;
  uint32_t *counts = warp_counts[get_warp_index()];
  for (unsigned symbol = lane; symbol < kSymbolCount; symbol += kWarpSize)
    counts[symbol] = 0;
  __syncwarp();

  const unsigned begin = chunk.offset + chunk.get_tile_begin(tile);
  const unsigned end = chunk.offset + chunk.get_tile_begin(tile + 1);
  unsigned tokens_end = begin;
  for (unsigned first_position = begin, advance; first_position < end; first_position += advance) {
    const unsigned position = first_position + lane;
    const GpfDeflateMatch match = position < end ? __ldg(all_matches + position) : 0;
    const GpfDeflateMatch next_match = position + 1 < end ? __ldg(all_matches + position + 1) : 0;
    const unsigned literal = position < end ? __ldg(workspace.data + position) : 0;
    const unsigned length = gpf_deflate_get_match_length(match);
    const bool is_match =
        match && !(length < lazy_length && gpf_deflate_prefers_next_match(match, next_match));

    const unsigned token_lanes = select_tokens(is_match ? length : 1, advance) &
                                 __ballot_sync(kFullWarpMask, position < end);
    const unsigned match_lanes = token_lanes & __ballot_sync(kFullWarpMask, is_match);
    uint16_t *tokens = parse.tokens + tokens_end + __popc(token_lanes & get_lower_lane_mask()) +
                       __popc(match_lanes & get_lower_lane_mask());
    tokens_end += __popc(token_lanes) + __popc(match_lanes);
    if (token_lanes >> lane & 1) {
      tokens[0] = is_match ? kLengthToken + length - kMinMatch : literal;
      atomicAdd(&counts[is_match ? get_length_symbol(length).index : literal], 1);
    }
    if (match_lanes >> lane & 1) {
      const unsigned distance = gpf_deflate_get_match_distance(match);
      tokens[1] = kDistanceToken + distance - 1;
      atomicAdd(&counts[get_distance_symbol(distance).index], 1);
    }
  }
  __syncwarp();

  TileHistogram &histogram = parse.histograms[chunk.first_tile + tile];
  for (unsigned symbol = lane; symbol < kSymbolCount; symbol += kWarpSize)
    histogram.by_symbol[symbol] = counts[symbol];
  if (lane == 0)
    histogram.token_count = tokens_end - begin;
}

} // namespace

ParseResult parse_tiles(StreamScope &scope, const Workspace &workspace,
                        const GpfDeflateMatch *matches, const GpfDeflateLevel &level,
                        uint16_t *tokens) {
  NVTX3_FUNC_RANGE();
  const ParseResult parse = {tokens, scope.allocate<TileHistogram>(workspace.tile_count)};
  scope.launch(
      tokenize_tiles,
      {{ceil_div(workspace.max_tile_count, kWarps), workspace.chunk_count}, kWarps * kWarpSize},
      workspace, matches, level.lazy_length, parse);
  return parse;
}

} // namespace gpf::deflate::chunks
