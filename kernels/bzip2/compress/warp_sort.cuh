/* A sort in one warp's registers. */
#pragma once

#include "common/warp.cuh"

namespace gpf::bzip2 {

namespace bitonic {

/* Compare-exchanges each key of a lane with the key whose index differs in the bits of kFlip. */
template <unsigned kFlip, typename Key, unsigned kItems>
__device__ void compare_within_lane(Key (&keys)[kItems]) {
#pragma unroll
  for (unsigned i = 0; i < kItems; i++) {
    if (i < (i ^ kFlip)) {
      Key a = keys[i];
      Key b = keys[i ^ kFlip];
      keys[i] = a < b ? a : b;
      keys[i ^ kFlip] = a < b ? b : a;
    }
  }
}

template <unsigned kItemFlip, typename Key, unsigned kItems>
__device__ void compare_across_lanes(Key (&keys)[kItems], unsigned lane_flip) {
  bool upper = get_lane_index() > (get_lane_index() ^ lane_flip);
  Key others[kItems];
#pragma unroll
  for (unsigned i = 0; i < kItems; i++)
    others[i] = __shfl_xor_sync(kFullWarpMask, keys[i ^ kItemFlip], lane_flip);
#pragma unroll
  for (unsigned i = 0; i < kItems; i++)
    keys[i] = (others[i] < keys[i]) != upper ? others[i] : keys[i];
}

template <unsigned kStride, typename Key, unsigned kItems>
__device__ void merge_lane(Key (&keys)[kItems]) {
  if constexpr (kStride > 0) {
    compare_within_lane<kStride>(keys);
    merge_lane<kStride / 2>(keys);
  }
}

template <unsigned kSize, typename Key, unsigned kItems>
__device__ void sort_lane(Key (&keys)[kItems]) {
  if constexpr (kSize > 1) {
    sort_lane<kSize / 2>(keys);
    compare_within_lane<kSize - 1>(keys);
    merge_lane<kSize / 4>(keys);
  }
}

} // namespace bitonic

/* Sorts the keys of the first `lane_count` lanes; lane 0 receives the smallest kItems. Lanes up to
 * the next power of two participate. A bitonic network stays in registers, whereas CUB's merge sort
 * is bound by bank conflicts. */
template <typename Key, unsigned kItems>
__device__ void warp_sort(Key (&keys)[kItems], unsigned lane_count = kWarpSize) {
  bitonic::sort_lane<kItems>(keys);
#pragma unroll 1
  for (unsigned half = 1; half < lane_count; half *= 2) {
    bitonic::compare_across_lanes<kItems - 1>(keys, 2 * half - 1);
#pragma unroll 1
    for (unsigned stride = half / 2; stride > 0; stride /= 2)
      bitonic::compare_across_lanes<0>(keys, stride);
    bitonic::merge_lane<kItems / 2>(keys);
  }
}

} // namespace gpf::bzip2
