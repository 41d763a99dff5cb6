/* Runs the match finder at every position. */
#include "deflate/chunks/stages.cuh"

namespace gpf::deflate::chunks {
namespace {

constexpr unsigned kThreads = 1024;
constexpr unsigned kTiles = 4; /* per thread block */
constexpr unsigned kLiteralCount = kEndOfBlock;
static_assert(kThreads == kTiles * kLiteralCount);

/* The data and the long chain of a thread block's tiles and their window. */
constexpr unsigned kStagedPositions = kWindowBytes + kTiles * kTileBytes + kVectorBytes;
constexpr size_t kStagingBytes = kStagedPositions * (sizeof(uint8_t) + sizeof(uint16_t));

struct LiteralCosts {
  uint32_t sample_counts[kTiles][kLiteralCount];
  uint8_t by_tile[kTiles][kLiteralCount];
};

template <typename T>
__device__ const T *stage_array(uint4 *destination, const T *source, unsigned element_count) {
  for (unsigned i = threadIdx.x; i < element_count * sizeof(T) / kVectorBytes; i += kThreads)
    destination[i] = __ldg(reinterpret_cast<const uint4 *>(source) + i);
  return reinterpret_cast<const T *>(destination);
}

/* `data` points to the first tile, and `size` is that of all tiles. */
__device__ void estimate_literal_costs(const uint8_t *data, unsigned size, LiteralCosts &costs) {
  const unsigned tile = threadIdx.x / kLiteralCount, literal = threadIdx.x % kLiteralCount;
  const unsigned tile_size = min(size - min(size, tile * kTileBytes), kTileBytes);
  costs.sample_counts[tile][literal] = 0;
  __syncthreads();
  for (unsigned i = literal * GPF_DEFLATE_SAMPLE_INTERVAL; i < tile_size;
       i += kLiteralCount * GPF_DEFLATE_SAMPLE_INTERVAL)
    atomicAdd(&costs.sample_counts[tile][data[tile * kTileBytes + i]], 1);
  __syncthreads();
  costs.by_tile[tile][literal] =
      gpf_deflate_estimate_literal_cost(costs.sample_counts[tile][literal], tile_size);
  __syncthreads();
}

/* One thread block per kTiles tiles, and one thread per position. Adjacent positions are mostly in
 * the same match, so a warp's lanes visit the same candidates. With kIsStaged, the random accesses
 * go to shared memory, and the kernel is bound by issue rate; otherwise by the L1 cache. */
template <bool kIsStaged, bool kHasAllChains>
__global__ void __launch_bounds__(kThreads, 1)
    search_tiles(Workspace workspace, HashChains chains, GpfDeflateLevel level,
                 GpfDeflateMatch *matches) {
  extern __shared__ uint4 shared_memory[];
  __shared__ LiteralCosts costs;
  const Chunk chunk = workspace.get_chunk();
  /* From here on, positions count from the start of the first tile's window. */
  const unsigned first_position = chunk.get_tile_begin(blockIdx.x * kTiles);
  const unsigned begin = min(first_position, kWindowBytes), origin = first_position - begin;
  const unsigned end = chunk.get_tile_begin((blockIdx.x + 1) * kTiles) - origin;
  if (begin == end)
    return;

  const unsigned offset = chunk.offset + origin;
  GpfMatchFinder finder = {workspace.data + offset, {}, nullptr, 0, level};
  for (unsigned chain = 0; chain < (kHasAllChains ? GPF_DEFLATE_CHAIN_COUNT : 1); chain++)
    finder.chains[chain] = chains.distances[chain] + offset;
  if (kIsStaged) {
    const uint16_t *&long_chain = finder.chains[GPF_DEFLATE_CHAIN_LONG];
    /* The shuffle keeps the address in a register. Otherwise each loop iteration recomputes it. */
    auto *staging_buffer = static_cast<uint4 *>(__cvta_shared_to_generic(
        __shfl_sync(kFullWarpMask, unsigned(__cvta_generic_to_shared(shared_memory)), 0)));
    finder.data = stage_array(staging_buffer, finder.data, Chunk::get_padded_size(end));
    long_chain = stage_array(staging_buffer + kStagedPositions / kVectorBytes, long_chain,
                             Chunk::get_padded_size(end));
  }
  estimate_literal_costs(finder.data + begin, end - begin, costs);

  for (unsigned position = begin + threadIdx.x; position < end; position += kThreads) {
    const unsigned tile = (position - begin) / kTileBytes;
    finder.literal_costs = costs.by_tile[tile];
    finder.tile_end = min(begin + (tile + 1) * kTileBytes, end);
    matches[offset + position] = gpf_deflate_find_match(&finder, position, kHasAllChains);
  }
}

template <bool kIsStaged>
auto select_kernel(const GpfDeflateLevel &level) {
  return level.short_depth > 0 ? search_tiles<kIsStaged, true> : search_tiles<kIsStaged, false>;
}

} // namespace

const GpfDeflateMatch *find_matches(StreamScope &scope, const Workspace &workspace,
                                    const HashChains &chains, const GpfDeflateLevel &level) {
  NVTX3_FUNC_RANGE();
  auto *matches = scope.allocate<GpfDeflateMatch>(workspace.position_count);
  const bool is_staged = workspace.shared_memory_limit >= kStagingBytes + sizeof(LiteralCosts);
  scope.launch(is_staged ? select_kernel<true>(level) : select_kernel<false>(level),
               {{ceil_div(workspace.max_tile_count, kTiles), workspace.chunk_count},
                kThreads,
                is_staged ? kStagingBytes : 0},
               workspace, chains, level, matches);
  return matches;
}

} // namespace gpf::deflate::chunks
