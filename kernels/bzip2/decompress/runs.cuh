/* Run expansion, for both the zero runs and the run-length encoding of bzip2. */
#pragma once

#include "common/warp.cuh"

namespace gpf::bunzip {

/* Each lane of a warp supplies a run of `count` times `value`. Writes the runs in order from `out`,
 * and returns their end. A short run is written by its lane, a long run by the whole warp. */
__device__ inline uint8_t *write_runs(uint8_t *out, uint32_t value, uint32_t count) {
  constexpr unsigned kShortRun = 4;
  const unsigned lane = get_lane_index();
  uint32_t end = count;
  for (unsigned step = 1; step < kWarpSize; step *= 2) {
    const uint32_t before = __shfl_up_sync(kFullWarpMask, end, step);
    end += lane >= step ? before : 0;
  }
  const uint32_t start = end - count;

  for (unsigned i = 0; i < kShortRun; i++)
    if (i < count && count <= kShortRun)
      out[start + i] = value;
  for (unsigned owners = __ballot_sync(kFullWarpMask, count > kShortRun); owners;
       owners &= owners - 1) {
    const unsigned owner = __ffs(owners) - 1;
    const uint32_t run_end = __shfl_sync(kFullWarpMask, end, owner);
    const uint32_t run_value = __shfl_sync(kFullWarpMask, value, owner);
#pragma unroll 1
    for (uint32_t i = __shfl_sync(kFullWarpMask, start, owner) + lane; i < run_end; i += kWarpSize)
      out[i] = run_value;
  }
  return out + __shfl_sync(kFullWarpMask, end, kWarpSize - 1);
}

} // namespace gpf::bunzip
