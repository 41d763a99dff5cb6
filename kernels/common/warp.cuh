/* Lane masks and warp-wide collectives. Thread blocks must be one-dimensional. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

namespace gpf {

__device__ inline unsigned get_lane_index() {
  return threadIdx.x % kWarpSize;
}

/* The shuffle tells the compiler that the value is warp-uniform. */
__device__ inline unsigned get_warp_index() {
  return __shfl_sync(kFullWarpMask, threadIdx.x / kWarpSize, 0);
}

__device__ inline unsigned get_lower_lane_mask() {
  return (1u << get_lane_index()) - 1;
}

__device__ inline unsigned get_higher_lane_mask() {
  return ~1u << get_lane_index();
}

/* The index of the highest set bit. */
__device__ inline unsigned floor_log2(unsigned value) {
  return 31 - __clz(value);
}

/* Returns the previous lane's `value`. Lane 0 gets `carry`, which is then set to the last
 * lane's. */
template <typename T>
__device__ T shuffle_up_with_carry(T value, T &carry) {
  T rotated = __shfl_sync(kFullWarpMask, value, (get_lane_index() + kWarpSize - 1) % kWarpSize);
  T previous = get_lane_index() == 0 ? carry : rotated;
  carry = rotated;
  return previous;
}

__device__ inline uint32_t warp_reduce_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kFullWarpMask, value);
#else
  for (unsigned step = 1; step < kWarpSize; step *= 2)
    value += __shfl_xor_sync(kFullWarpMask, value, step);
  return value;
#endif
}

__device__ inline uint32_t warp_reduce_min(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kFullWarpMask, value);
#else
  for (unsigned step = 1; step < kWarpSize; step *= 2)
    value = min(value, __shfl_xor_sync(kFullWarpMask, value, step));
  return value;
#endif
}

__device__ inline void atomic_add_warp_sum(uint32_t *total, uint32_t value) {
  uint32_t sum = warp_reduce_sum(value);
  if (get_lane_index() == 0)
    atomicAdd(total, sum);
}

} // namespace gpf
