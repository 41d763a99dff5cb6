#include "common/crc.cuh"

#include <algorithm>

#include <nvtx3/nvtx3.hpp>

#include "common/crc_polynomial.h"
#include "common/preload.cuh"
#include "common/warp.cuh"

namespace gpf {
namespace {

constexpr unsigned kThreads = 256; /* one for each entry of a table */
constexpr unsigned kVectorBytes = sizeof(uint4);
constexpr unsigned kRowBytes = kWarpSize * kVectorBytes;
/* Combining the remainders of a warp costs as much as reading this many bytes. */
constexpr size_t kMinSliceBytes = 32 * 1024;
/* Several times the resident warp count of any GPU. */
constexpr size_t kTargetWarpCount = 1 << 15;
/* Lower limit of the slice budget per range, for one long range among many short ones. */
constexpr size_t kMinSliceCount = 32;

/* The generator is primitive, so powers of x repeat with this period. */
constexpr uint32_t kGeneratorPeriod = 0xffffffff;

/* x^(2^i). Passed by value, so that it sits in constant memory. */
struct Powers {
  uint32_t of_x[32];
};
constexpr unsigned kWordPower = 5, kVectorPower = 7, kRowPower = 12;

/* Multiplication by x^(8 kRowBytes), with one lookup table per byte of the factor. */
struct RowMultiplier {
  uint32_t table[4][256];

  __device__ void fill(const Powers &powers) {
    uint32_t entry = gpf_crc_multiply(powers.of_x[kRowPower], threadIdx.x);
    for (auto &column : table) {
      column[threadIdx.x] = entry;
      entry = gpf_crc_multiply(entry, 1 << 8);
    }
  }

  __device__ uint32_t operator()(uint32_t a) const {
    return table[0][a & 255] ^ table[1][a >> 8 & 255] ^ table[2][a >> 16 & 255] ^ table[3][a >> 24];
  }
};

/* The aligned vector at `offset` in the range, with zeros for bytes outside it. */
__device__ uint4 load_vector(const GpfCrcRange &range, int64_t offset) {
  if (offset >= 0 && offset + kVectorBytes <= int64_t(range.size))
    return __ldg(reinterpret_cast<const uint4 *>(range.data + offset));
  uint32_t words[4] = {};
  if (offset < int64_t(range.size)) {
#pragma unroll
    for (int i = 0; i < int(kVectorBytes); i++)
      if (uint64_t(offset + i) < range.size)
        words[i / 4] |= uint32_t(range.data[offset + i]) << i % 4 * 8;
  }
  return {words[0], words[1], words[2], words[3]};
}

__device__ uint32_t convert_to_polynomial(GpfCrcOrder order, uint32_t word) {
  return order == GPF_CRC_PNG ? __brev(word) : __byte_perm(word, 0, 0x0123);
}

/* a x^(8 bytes), by a whole warp: each lane supplies the factor for one bit of the exponent. A
 * negative `bytes` removes the zeros that padded a last row. */
__device__ uint32_t shift_remainder(uint32_t a, int64_t bytes, const Powers &powers) {
  const unsigned lane = get_lane_index();
  const uint32_t exponent = uint64_t(8 * (bytes + kGeneratorPeriod)) % kGeneratorPeriod;
  uint32_t factor = exponent >> lane & 1 ? powers.of_x[lane] : 1;
#pragma unroll 1
  for (unsigned step = 1; step < kWarpSize; step *= 2)
    factor = gpf_crc_multiply(factor, __shfl_xor_sync(kFullWarpMask, factor, step));
  return gpf_crc_multiply(a, factor);
}

/* The remainder of a row of 128 words, four from each lane. Valid in lane 0. */
__device__ uint32_t reduce_row(const uint32_t (&words)[4], const Powers &powers) {
  uint32_t sum = words[0];
  for (int i = 1; i < 4; i++)
    sum = gpf_crc_multiply(sum, powers.of_x[kWordPower]) ^ words[i];
#pragma unroll 1
  for (unsigned level = 0; 1u << level < kWarpSize; level++)
    sum = gpf_crc_multiply(sum, powers.of_x[kVectorPower + level]) ^
          __shfl_down_sync(kFullWarpMask, sum, 1 << level);
  return sum;
}

/* One warp processes one slice of one range, in rows of 512 bytes. A thread keeps the remainders of
 * four columns of words, so loads coalesce and the table lookups are independent. The CRC is
 * linear, so slices are combined by an atomic XOR. Bound by shared-memory bank conflicts. */
__global__ void __launch_bounds__(kThreads)
    compute_slice_crcs(GpfCrcOrder order, const GpfCrcRange *ranges, unsigned range_count,
                       unsigned slice_count, const __grid_constant__ Powers powers,
                       uint32_t *crcs) {
  __shared__ RowMultiplier multiply_row;
  multiply_row.fill(powers);
  __syncthreads();

  const size_t warp = (size_t(blockIdx.x) * kThreads + threadIdx.x) / kWarpSize;
  const unsigned lane = get_lane_index(), index = warp / slice_count, slice = warp % slice_count;
  if (index >= range_count)
    return;
  const GpfCrcRange range = ranges[index];
  const int64_t size = range.size, misalignment = uintptr_t(range.data) % kVectorBytes;
  const int64_t slice_bytes =
      ceil_div(ceil_div(misalignment + size, slice_count), kMinSliceBytes) * kMinSliceBytes;
  int64_t row = slice * slice_bytes - misalignment;
  const int64_t end = min(row + slice_bytes, size);
  if (row >= end)
    return;

  uint32_t columns[4] = {};
#pragma unroll 2
  for (; row < end; row += kRowBytes) {
    const uint4 vector = load_vector(range, row + lane * kVectorBytes);
    const uint32_t words[4] = {vector.x, vector.y, vector.z, vector.w};
    for (int i = 0; i < 4; i++)
      columns[i] = multiply_row(columns[i]) ^ convert_to_polynomial(order, words[i]);
  }

  uint32_t sum =
      shift_remainder(reduce_row(columns, powers), size - row + sizeof(uint32_t), powers);
  if (slice == 0)
    sum ^= ~shift_remainder(~0u, size, powers); /* all-ones initial value and final XOR */
  if (lane == 0)
    atomicXor(&crcs[index], order == GPF_CRC_PNG ? __brev(sum) : sum);
}

} // namespace

void load_crc_kernels(StreamScope &scope) {
  preload_kernels(scope, compute_slice_crcs);
}

void compute_crcs(StreamScope &scope, GpfCrcOrder order, const GpfCrcRange *ranges,
                  unsigned range_count, size_t max_range_size, uint32_t *crcs) {
  NVTX3_FUNC_RANGE();
  if (range_count == 0)
    return;
  Powers powers = {{2}};
  for (int i = 1; i < 32; i++)
    powers.of_x[i] = gpf_crc_multiply(powers.of_x[i - 1], powers.of_x[i - 1]);
  const size_t slice_count = std::min(ceil_div(max_range_size + kVectorBytes, kMinSliceBytes),
                                      std::max(kTargetWarpCount / range_count, kMinSliceCount));
  scope.fill(crcs, 0, range_count);
  scope.launch(compute_slice_crcs,
               {unsigned(ceil_div(range_count * slice_count, kThreads / kWarpSize)), kThreads},
               order, ranges, range_count, unsigned(slice_count), powers, crcs);
}

} // namespace gpf
