/* Length-limited Huffman codes, built by one warp inside a kernel. All 32 lanes of a warp of a
 * one-dimensional block must call these functions together. The results are visible on return. */
#pragma once

#include <cub/warp/warp_merge_sort.cuh>

#include "common/warp.cuh"

namespace gpf {

constexpr unsigned kHuffmanMaxSymbols = 288; /* deflate's literals and lengths */
constexpr unsigned kHuffmanMaxLength = 17;   /* the maximum that bzip2 writes */

/* Deflate omits symbols with a count of 0; bzip2 must assign them a code. */
enum class UnusedSymbols { kOmit, kAssignCode };

namespace huffman {

constexpr unsigned kSymbolBits = 9;
constexpr unsigned kSymbolsPerLane = kHuffmanMaxSymbols / kWarpSize;
constexpr uint32_t kSentinel = 0xffffffffu; /* sorts after every weight */
using Sort = cub::WarpMergeSort<uint32_t, kSymbolsPerLane>;

} // namespace huffman

/* 5.6 KiB of shared memory for one warp. */
struct HuffmanScratch {
  uint32_t leaves[kHuffmanMaxSymbols + 1]; /* ascending weights, then kSentinel */
  union {
    huffman::Sort::TempStorage sort;
    uint32_t packages[2][kHuffmanMaxSymbols + 1];
    uint32_t next_code[kWarpSize];
  };
  uint32_t is_leaf[kHuffmanMaxLength][kWarpSize]; /* one bit per item that a lane merges */
};

namespace huffman {

/* Sorts (weight, symbol) keys, kSymbolsPerLane consecutive ones per lane. Returns the number of
 * symbols that get a code. */
__device__ inline unsigned sort_leaves(const uint32_t *counts, unsigned symbol_count,
                                       UnusedSymbols unused, uint32_t (&keys)[kSymbolsPerLane],
                                       HuffmanScratch &scratch) {
  unsigned lane = get_lane_index();
  unsigned leaf_count = 0;
#pragma unroll
  for (unsigned i = 0; i < kSymbolsPerLane; i++) {
    unsigned symbol = i * kWarpSize + lane;
    bool has_code =
        symbol < symbol_count && (unused == UnusedSymbols::kAssignCode || counts[symbol] > 0);
    keys[i] = has_code ? counts[symbol] << kSymbolBits | symbol : kSentinel;
    leaf_count += __popc(__ballot_sync(kFullWarpMask, has_code));
  }
  /* Decoders reject an incomplete code, so unused symbols are added until there are two. */
  for (; leaf_count < 2; leaf_count++)
    if (lane + 1 == unsigned(__ffs(__ballot_sync(kFullWarpMask, keys[0] == kSentinel))))
      keys[0] = lane;

  Sort(scratch.sort).Sort(keys, [](uint32_t a, uint32_t b) { return a < b; });
#pragma unroll
  for (unsigned i = 0; i < kSymbolsPerLane; i++)
    scratch.leaves[lane * kSymbolsPerLane + i] =
        keys[i] == kSentinel ? kSentinel : keys[i] >> kSymbolBits;
  if (lane == 0)
    scratch.leaves[kHuffmanMaxSymbols] = kSentinel;
  __syncwarp();
  return leaf_count;
}

/* One level of package-merge. Each lane merges `items_per_lane` leaves and packages, pairs them
 * into `next_packages`, and returns a mask of the items that were leaves. */
__device__ inline uint32_t merge_level(const uint32_t *leaves, unsigned leaf_count,
                                       const uint32_t *packages, unsigned package_count,
                                       unsigned items_per_lane, uint32_t *next_packages) {
  unsigned item_count = leaf_count + package_count;
  unsigned first = min(get_lane_index() * items_per_lane, item_count);
  unsigned leaf = first - min(first, package_count);
  for (unsigned high = min(first, leaf_count); leaf < high;) {
    unsigned middle = (leaf + high) / 2;
    if (leaves[middle] <= packages[first - 1 - middle])
      leaf = middle + 1;
    else
      high = middle;
  }

  uint32_t is_leaf = 0;
  uint32_t previous = 0;
  for (unsigned item = first; item < min(first + items_per_lane, item_count); item++) {
    uint32_t package = item - leaf < package_count ? packages[item - leaf] : kSentinel;
    uint32_t weight = min(leaves[leaf], package);
    bool take_leaf = leaves[leaf] <= package;
    is_leaf |= uint32_t(take_leaf) << (item - first);
    leaf += take_leaf;
    if (item % 2)
      next_packages[item / 2] = previous + weight;
    previous = weight;
  }
  return is_leaf;
}

} // namespace huffman

/* Computes optimal code lengths of at most `max_length` bits by package-merge. The code is always
 * complete. Requires 2 <= symbol_count <= 1 << max_length, and `counts` that sum to less than 1 <<
 * 23. Bound by shared memory latency, so use one warp per table. */
__device__ inline void compute_huffman_lengths(const uint32_t *counts, unsigned symbol_count,
                                               unsigned max_length, UnusedSymbols unused,
                                               uint8_t *lengths, HuffmanScratch &scratch) {
  using namespace huffman;
  unsigned lane = get_lane_index();
  __syncwarp();
  for (unsigned symbol = lane; symbol < symbol_count; symbol += kWarpSize)
    lengths[symbol] = 0;
  uint32_t keys[kSymbolsPerLane];
  unsigned leaf_count = sort_leaves(counts, symbol_count, unused, keys, scratch);

  unsigned level_count = min(max_length, leaf_count - 1);
  unsigned items_per_lane = 2 * ceil_div(leaf_count, kWarpSize);
  for (unsigned level = 0, package_count = 0; level < level_count; level++) {
    scratch.is_leaf[level][lane] =
        merge_level(scratch.leaves, leaf_count, scratch.packages[level % 2], package_count,
                    items_per_lane, scratch.packages[(level + 1) % 2]);
    package_count = (leaf_count + package_count) / 2;
    __syncwarp();
  }

  /* Select the 2n - 2 lowest-weight items of the last level. A leaf's length increases by one at
   * each level where it is selected, and a selected package selects two items of the previous
   * level. */
  unsigned bits[kSymbolsPerLane] = {};
  for (unsigned level = level_count, selected_count = 2 * leaf_count - 2; level-- > 0;) {
    unsigned lane_selected_count =
        min(selected_count - min(selected_count, lane * items_per_lane), items_per_lane);
    unsigned selected_leaf_count =
        warp_reduce_sum(__popc(scratch.is_leaf[level][lane] & ((1u << lane_selected_count) - 1)));
#pragma unroll
    for (unsigned i = 0; i < kSymbolsPerLane; i++)
      bits[i] += lane * kSymbolsPerLane + i < selected_leaf_count;
    selected_count = 2 * (selected_count - selected_leaf_count);
  }
#pragma unroll
  for (unsigned i = 0; i < kSymbolsPerLane; i++)
    if (keys[i] != kSentinel)
      lengths[keys[i] % (1u << kSymbolBits)] = bits[i];
  __syncwarp();
}

/* Assigns the canonical codes of deflate and bzip2: ordered by length, then by symbol. The first
 * bit of a code is its most significant. A symbol of length 0 gets 0. */
__device__ inline void assign_huffman_codes(const uint8_t *lengths, unsigned symbol_count,
                                            uint32_t *codes, HuffmanScratch &scratch) {
  unsigned lane = get_lane_index();
  uint32_t *next_code = scratch.next_code;
  next_code[lane] = 0;
  __syncwarp();
  for (unsigned symbol = lane; symbol < symbol_count; symbol += kWarpSize)
    atomicAdd(&next_code[lengths[symbol]], 1);
  __syncwarp();
  uint32_t first = 0;
  for (unsigned length = 1; length < min(lane, kHuffmanMaxLength); length++)
    first = (first + next_code[length]) * 2;
  __syncwarp();
  next_code[lane] = first;
  __syncwarp();

  for (unsigned symbol = lane; symbol - lane < symbol_count; symbol += kWarpSize) {
    unsigned length = symbol < symbol_count ? lengths[symbol] : 0;
    unsigned peers = __match_any_sync(kFullWarpMask, length);
    uint32_t code = next_code[length] + __popc(peers & get_lower_lane_mask());
    __syncwarp();
    if (peers >> lane == 1)
      next_code[length] = code + 1;
    if (symbol < symbol_count)
      codes[symbol] = length ? code : 0;
    __syncwarp();
  }
}

} // namespace gpf
