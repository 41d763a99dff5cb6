/* Builds the hash chains that deflate/match_finder.h describes. */
#include <bit>

#include "deflate/chunks/lane_order.cuh"
#include "deflate/chunks/stages.cuh"

namespace gpf::deflate::chunks {
namespace {

/* A warp processes a group of kSteps steps of 32 consecutive positions. */
constexpr unsigned kSteps = 16;
constexpr unsigned kGroupPositions = kSteps * kWarpSize;
/* Each warp has a hardware barrier, of which 15 are free. */
constexpr unsigned kWarps = 15;
constexpr unsigned kThreads = kWarps * kWarpSize;
/* A table entry is a position plus this bias, so that 0 is outside every window. */
constexpr unsigned kEntryBias = GPF_DEFLATE_NO_DISTANCE;

/* The groups access the table in order. Each waits at the barrier of its warp. */
__device__ void wait_for_previous_group(unsigned group) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group % kWarps), "n"(2 * kWarpSize) : "memory");
}

__device__ void signal_next_group(unsigned group) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + (group + 1) % kWarps), "n"(2 * kWarpSize) : "memory");
}

/* One thread block per chunk, chain and range of `entry_count` hashes, whose table is in shared
 * memory. The warps hash their groups in parallel, and access the table sequentially. Bound by the
 * bank conflicts of these accesses. */
template <bool kIsPartial>
__global__ void __launch_bounds__(kThreads)
    build_chains(Workspace workspace, const __grid_constant__ HashChains chains,
                 unsigned first_chain, bool has_all_chains, unsigned entry_count) {
  extern __shared__ uint32_t table[];
  for (unsigned i = threadIdx.x; i < entry_count; i += kThreads)
    table[i] = 0;
  __syncthreads();
  const auto chain = GpfDeflateChain(first_chain + blockIdx.x);
  const Chunk chunk = workspace.get_chunk();
  const unsigned group_count = ceil_div(chunk.end, kGroupPositions);

  for (unsigned group = get_warp_index(); group < group_count; group += kWarps) {
    const unsigned first_position = group * kGroupPositions + get_lane_index();
    const uint8_t *data = workspace.data + chunk.offset + (first_position & ~3u);
    unsigned indexes[kSteps], replaced_entries[kSteps], hash_union = 0;
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      const unsigned hash =
          gpf_deflate_hash_key(gpf_deflate_load_bytes(data + step * kWarpSize, first_position % 4),
                               chain, has_all_chains);
      indexes[step] = hash - (kIsPartial ? blockIdx.z * entry_count : 0);
      hash_union |= hash;
    }
    /* The added term is 0. The dependency keeps the compiler from hashing after the barrier. */
    if (group > 0)
      wait_for_previous_group(group + (hash_union >> GPF_DEFLATE_MAX_HASH_BITS));
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      /* An operation without effect is faster than a branch, which would wait for the result. */
      const bool is_in_range = !kIsPartial || indexes[step] < entry_count;
      replaced_entries[step] =
          atomicMax(&table[is_in_range ? indexes[step] : get_lane_index()],
                    is_in_range ? kEntryBias + first_position + step * kWarpSize : 0);
      __syncwarp();
    }
    if (group + 1 < group_count)
      signal_next_group(group);

    uint16_t *distances = chains.distances[chain] + chunk.offset + first_position;
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      const unsigned position = first_position + step * kWarpSize, entry = kEntryBias + position;
      const bool is_in_range = !kIsPartial || indexes[step] < entry_count;
      const unsigned previous_entry =
          restore_lane_order(indexes[step], entry, is_in_range ? replaced_entries[step] : 0);
      if (position < chunk.end && is_in_range)
        distances[step * kWarpSize] = min(entry - previous_entry, GPF_DEFLATE_NO_DISTANCE);
    }
  }
}

} // namespace

HashChains build_hash_chains(StreamScope &scope, const Workspace &workspace,
                             const GpfDeflateLevel &level) {
  NVTX3_FUNC_RANGE();
  static_assert(kGroupPositions + kVectorBytes <= kOverreadBytes);
  const bool has_all_chains = level.short_depth > 0;
  HashChains chains = {};
  for (unsigned chain = 0; chain < (has_all_chains ? GPF_DEFLATE_CHAIN_COUNT : 1); chain++)
    chains.distances[chain] = scope.allocate<uint16_t>(workspace.position_count);
  const unsigned max_entry_count = std::bit_floor(workspace.shared_memory_limit / sizeof(uint32_t));
  /* One launch for each table size. */
  auto launch = [&](GpfDeflateChain first_chain, unsigned chain_count) {
    const unsigned hash_count = 1 << gpf_deflate_get_hash_bits(first_chain);
    const unsigned entry_count = MIN(hash_count, max_entry_count);
    scope.launch(entry_count < hash_count ? build_chains<true> : build_chains<false>,
                 {{chain_count, workspace.chunk_count, hash_count / entry_count},
                  kThreads,
                  entry_count * sizeof(uint32_t)},
                 workspace, chains, first_chain, has_all_chains, entry_count);
  };
  launch(GPF_DEFLATE_CHAIN_LONG, has_all_chains ? 2 : 1);
  launch(GPF_DEFLATE_CHAIN_TRIPLE, has_all_chains ? 1 : 0);
  return chains;
}

} // namespace gpf::deflate::chunks
