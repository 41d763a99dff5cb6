/* LZ77 parsing in two passes: a sample of each block to estimate symbol costs, then all input. */
#include <algorithm>

#include "common/log2.h"
#include "common/warp.cuh"
#include "deflate/parser.cuh"

namespace gpf::deflate {
namespace {

struct Level {
  LevelParameters high_entropy;
  LevelParameters low_entropy; /* has few tokens, so a deep search is cheap */
};

constexpr Level kLevels[kMaxLevel] = {
    {{1, 1, false}, {1, 1, false}}, {{1, 1, false}, {1, 1, true}}, {{1, 1, false}, {1, 2, true}},
    {{1, 1, false}, {1, 3, true}},  {{1, 1, false}, {2, 4, true}}, {{1, 1, false}, {2, 6, true}},
    {{2, 4, true}, {4, 8, true}},   {{4, 8, true}, {8, 16, true}}, {{16, 16, true}, {16, 28, true}},
};

/* The sample size for every second tile. Sampling all input would gain only 0.3%. */
constexpr unsigned kSampleBytes = 384;
constexpr unsigned kMaxSampleWarps = kBlockTiles / 2;
/* A sample is low-entropy if its parsed size is under this percentage of its size as literals. */
constexpr unsigned kLowEntropyPercent = 70;
/* The costs for parsing the sample, which make the parser accept most matches. */
constexpr unsigned kInitialLiteralBits = 5;
constexpr unsigned kInitialMatchBits = 4;
/* The minimum gain of a match where literals alone are smaller: a match lengthens their codes. */
constexpr unsigned kRareMatchGainBits = 4;

/* Fewer registers cause spills; more leave too few resident warps to hide load latency. */
constexpr unsigned kParseRegisters = 48;
constexpr unsigned kTileWarps = 4;
static_assert(kBlockTiles % kTileWarps == 0, "a thread block must lie within one deflate block");

/* In the units of gpf_log2(), and at least one bit, like any Huffman code. `count` is smoothed by a
 * quarter of an occurrence for a literal, and by one for other symbols. */
__device__ unsigned estimate_symbol_cost(unsigned symbol, unsigned count, unsigned total) {
  unsigned scaled_count = 4 * count + (symbol < kEndOfBlock ? 1 : 4);
  return max(gpf_log2(4 * total + kSymbolCount) - gpf_log2(scaled_count), GPF_LOG2_SCALE);
}

/* The histograms of a block's sample, as parsed tokens and as raw bytes. */
struct Sample {
  uint32_t parsed[kSymbolCount];
  uint32_t raw[kSymbolCount];
  uint32_t token_count, match_count, byte_count;
  uint32_t parsed_size, raw_size; /* in the units of gpf_log2() */

  __device__ unsigned get_parsed_cost(unsigned symbol) const {
    return estimate_symbol_cost(symbol, parsed[symbol],
                                symbol < kFirstDistanceSymbol ? token_count : match_count);
  }
  __device__ unsigned get_raw_cost(unsigned symbol) const {
    return estimate_symbol_cost(symbol, raw[symbol], byte_count);
  }
};

template <unsigned kCell>
__device__ void parse_sample(const TiledInput &input, const HashChains &chains,
                             const CostModel &initial_model, Sample &sample) {
  /* The jitter keeps the samples from aligning with one column of an image. */
  const unsigned warp = get_warp_index();
  const unsigned bytes_per_warp =
      ceil_div(input.get_block_size(blockIdx.x), blockDim.x / kWarpSize);
  const unsigned jitter =
      __umulhi((warp + 1) * 0x9e3779b1u, bytes_per_warp - min(bytes_per_warp, kSampleBytes));
  const unsigned begin = blockIdx.x * kBlockBytes + warp * bytes_per_warp + jitter;
  const unsigned end = min(begin + kSampleBytes, input.size);
  for (unsigned offset = begin + get_lane_index(); offset < end; offset += kWarpSize)
    atomicAdd(&sample.raw[input.bytes[input.get_buffer_offset() + offset]], 1);
  for (Parser<kCell> parser(input, chains, initial_model, begin, end); !parser.is_finished();)
    parser.parse_step().add_to_histogram(sample.parsed);
}

__device__ void estimate_sample_sizes(Sample &sample) {
  for (unsigned symbol = threadIdx.x; symbol < kSymbolCount; symbol += blockDim.x) {
    atomic_add_warp_sum(symbol < kFirstDistanceSymbol ? &sample.token_count : &sample.match_count,
                        sample.parsed[symbol]);
    atomic_add_warp_sum(&sample.byte_count, sample.raw[symbol]);
  }
  __syncthreads();
  for (unsigned symbol = threadIdx.x; symbol < kSymbolCount; symbol += blockDim.x) {
    atomic_add_warp_sum(&sample.parsed_size,
                        sample.parsed[symbol] * (sample.get_parsed_cost(symbol) +
                                                 get_extra_bit_count(symbol) * GPF_LOG2_SCALE));
    atomic_add_warp_sum(&sample.raw_size, sample.raw[symbol] * sample.get_raw_cost(symbol));
  }
  __syncthreads();
}

/* One thread block per deflate block, and one warp per sample. Bound by latency. */
template <unsigned kCell>
__global__ void __launch_bounds__(kMaxSampleWarps *kWarpSize)
    estimate_cost_models(TiledInput input, HashChains chains, Level level, CostModel *models) {
  __shared__ CostModel initial_model;
  __shared__ Sample sample;
  for (unsigned symbol = threadIdx.x; symbol < kSymbolCount; symbol += blockDim.x) {
    initial_model.costs[symbol] =
        kCostPerBit * (symbol < kEndOfBlock ? kInitialLiteralBits : kInitialMatchBits);
    sample.parsed[symbol] = sample.raw[symbol] = 0;
  }
  if (threadIdx.x == 0) {
    initial_model.min_gain = 0;
    initial_model.parameters = level.high_entropy;
    sample.token_count = sample.match_count = sample.byte_count = 0;
    sample.parsed_size = sample.raw_size = 0;
  }
  __syncthreads();
  parse_sample<kCell>(input, chains, initial_model, sample);
  __syncthreads();
  estimate_sample_sizes(sample);

  CostModel &model = models[input.get_block_index(blockIdx.x)];
  const bool prefer_matches = sample.parsed_size < sample.raw_size;
  for (unsigned symbol = threadIdx.x; symbol < kSymbolCount; symbol += blockDim.x) {
    unsigned cost = prefer_matches || symbol >= kEndOfBlock ? sample.get_parsed_cost(symbol)
                                                            : sample.get_raw_cost(symbol);
    model.costs[symbol] = (cost * kCostPerBit + GPF_LOG2_SCALE / 2) / GPF_LOG2_SCALE;
  }
  if (threadIdx.x == 0) {
    const bool is_low_entropy = sample.parsed_size < sample.raw_size / 100 * kLowEntropyPercent;
    model.parameters = is_low_entropy ? level.low_entropy : level.high_entropy;
    model.min_gain = prefer_matches ? 0 : kCostPerBit * kRareMatchGainBits;
  }
}

/* Appends a step's tokens, and returns their count. */
template <unsigned kCell>
__device__ unsigned store_tokens(const Token<kCell> &token, uint16_t *destination) {
  const unsigned count = token.match.length ? 2 : token.literal_count;
  unsigned offset = 0, total = 0;
  for (unsigned bit = 1; bit <= MAX(kCell, 2); bit *= 2) {
    const unsigned lanes = __ballot_sync(kFullWarpMask, count & bit);
    offset += bit * __popc(lanes & get_lower_lane_mask());
    total += bit * __popc(lanes);
  }
  for (unsigned i = 0; i < MAX(kCell, 2); i++) {
    const unsigned match_token = i == 0 ? kLengthToken + token.match.length - kMinMatch
                                        : kDistanceToken + token.match.distance - 1;
    if (i < count)
      destination[offset + i] = i < 2 && token.match.length ? match_token : token.get_literal(i);
  }
  return total;
}

/* One warp per tile. High-entropy input is bound by issue rate, and low-entropy input by the load
 * latency of its slowest tile. */
template <unsigned kCell>
__global__ void __maxnreg__(kParseRegisters)
    tokenize_tiles(TiledInput input, HashChains chains, const CostModel *models,
                   ParseResult parse) {
  __shared__ CostModel model;
  __shared__ uint32_t warp_histograms[kTileWarps][kSymbolCount];
  const unsigned lane = get_lane_index();
  const unsigned tile = blockIdx.x * kTileWarps + get_warp_index();
  uint32_t *counts = warp_histograms[get_warp_index()];
  if (threadIdx.x < sizeof(CostModel) / sizeof(uint32_t))
    reinterpret_cast<uint32_t *>(&model)[threadIdx.x] = reinterpret_cast<const uint32_t *>(
        &models[input.get_block_index(tile / kBlockTiles)])[threadIdx.x];
  for (unsigned symbol = lane; symbol < kSymbolCount; symbol += kWarpSize)
    counts[symbol] = 0;
  __syncthreads();
  if (tile >= input.get_tile_count())
    return;

  const unsigned begin = tile * kTileBytes;
  uint16_t *tokens = parse.tokens + input.get_buffer_offset() + begin;
  unsigned token_count = 0;
  for (Parser<kCell> parser(input, chains, model, begin, min(begin + kTileBytes, input.size));
       !parser.is_finished();) {
    const Token<kCell> token = parser.parse_step();
    token.add_to_histogram(counts);
    token_count += store_tokens(token, tokens + token_count);
  }
  __syncwarp();

  TileHistogram &result = parse.histograms[input.get_tile_index(tile)];
  for (unsigned symbol = lane; symbol < kSymbolCount; symbol += kWarpSize)
    result.by_symbol[symbol] = counts[symbol];
  if (lane == 0)
    result.token_count = token_count;
}

} // namespace

ParseResult parse_tiles(StreamScope &scope, const TiledInput &input, const HashChains &chains,
                        unsigned level) {
  NVTX3_FUNC_RANGE();
  auto *models = scope.allocate<CostModel>(input.buffer_count * input.get_block_count());
  ParseResult parse = {scope.allocate<uint16_t>(size_t(input.buffer_count) * input.stride),
                       scope.allocate<TileHistogram>(input.buffer_count * input.get_tile_count())};
  scope.launch(select_by_cell_size(input, [](auto cell) { return &estimate_cost_models<cell()>; }),
               {{input.get_block_count(), input.buffer_count},
                std::min(input.get_tile_count(), kMaxSampleWarps) * kWarpSize},
               input, chains, kLevels[level - 1], models);
  scope.launch(
      select_by_cell_size(input, [](auto cell) { return &tokenize_tiles<cell()>; }),
      {{ceil_div(input.get_tile_count(), kTileWarps), input.buffer_count}, kTileWarps * kWarpSize},
      input, chains, models, parse);
  return parse;
}

} // namespace gpf::deflate
