/* Makes the results of a warp's atomicMax() independent of the order of its lanes. CUDA does not
 * define that order, although it is usually ascending. */
#pragma once

#include "common/warp.cuh"

namespace gpf::deflate::chunks {

/* One lane per address has replaced a value from before the operation. */
__device__ __noinline__ inline unsigned reorder_results(unsigned address, unsigned value,
                                                        unsigned result) {
  const unsigned first_value = value - get_lane_index();
  const unsigned peers = __match_any_sync(kFullWarpMask, address);
  const unsigned first_lanes = __ballot_sync(kFullWarpMask, result < first_value);
  const unsigned old_value = __shfl_sync(kFullWarpMask, result, __ffs(peers & first_lanes) - 1);
  const unsigned lower_peers = peers & get_lower_lane_mask();
  return lower_peers ? first_value + floor_log2(lower_peers) : old_value;
}

/* Each lane's atomicMax() of `value` at `address` has returned `result`. The lanes' values are
 * consecutive, and greater than those in memory before. Returns the result for ascending order. */
__device__ inline unsigned restore_lane_order(unsigned address, unsigned value, unsigned result) {
  return __any_sync(kFullWarpMask, result > value) ? reorder_results(address, value, result)
                                                   : result;
}

} // namespace gpf::deflate::chunks
