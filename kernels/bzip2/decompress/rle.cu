/* Run-length decoding.
 *
 * A byte is a count if the four preceding bytes are equal and none of them is a count. So the only
 * state that enters a row of 32 bytes is `literal_count`, the number of its leading bytes that
 * cannot be counts: 0 to 4. Each row maps that state to the next row's, and a scan composes the
 * maps. */
#include <cub/block/block_scan.cuh>

#include "bzip2/decompress/randomised.h"
#include "bzip2/decompress/runs.cuh"
#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

constexpr unsigned kRowBytes = 32;
constexpr unsigned kPageBytes = kWarpSize * kRowBytes; /* input of one warp in expand_pages() */
constexpr unsigned kMeasureThreads = 512;
constexpr unsigned kExpandThreads = 256;
constexpr unsigned kRunBytes = GPF_BZ_RUN_THRESHOLD + 1;

struct Index {
  PerBlock<uint32_t> counts;  /* per row: bitmap of the bytes that are counts */
  PerBlock<uint32_t> offsets; /* of each page in its block's output */

  Index(ScratchAllocator &allocator, unsigned stride)
      : counts(allocator.allocate<uint32_t>(stride / kRowBytes)),
        offsets(allocator.allocate<uint32_t>(stride / kPageBytes)) {}
};

/* A map has four bits for each value of `literal_count`. */
constexpr uint32_t kIdentityMap = 0x43210;

__device__ uint32_t apply_map(uint32_t map, uint32_t literal_count) {
  return map >> 4 * literal_count & 15;
}

struct Compose {
  __device__ uint32_t operator()(uint32_t first, uint32_t second) const {
    uint32_t map = 0;
    for (unsigned literal_count = 0; literal_count < kRunBytes; literal_count++)
      map |= apply_map(second, apply_map(first, literal_count)) << 4 * literal_count;
    return map;
  }
};

/* Bitmap of the bytes of the row at `start` that follow four equal bytes. */
__device__ uint32_t find_candidates(const uint8_t *block_data, uint32_t start) {
  const auto *vectors = reinterpret_cast<const uint4 *>(block_data + start);
  const uint4 low = vectors[0], high = vectors[1];
  const uint32_t before =
      start > 0 ? reinterpret_cast<const uint32_t *>(block_data + start)[-1] : 0;
  const uint32_t words[] = {0, before, low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
  uint64_t repeats = 0; /* bit i + 4 is set if byte i equals the previous byte */
#pragma unroll
  for (unsigned i = 0; i <= kRowBytes / 4; i++) {
    const uint32_t equal = __vcmpeq4(words[i + 1], __funnelshift_l(words[i], words[i + 1], 8));
    repeats |= uint64_t((equal & 0x01010101) * 0x01020408 >> 24) << 4 * i;
  }
  return repeats >> 1 & repeats >> 2 & repeats >> 3;
}

__device__ uint32_t select_counts(uint32_t candidates, uint32_t literal_count) {
  uint32_t counts = 0;
  for (candidates &= ~0u << literal_count; candidates;) {
    const uint32_t first = candidates & -candidates;
    counts |= first;
    candidates &= -(first << kRunBytes);
  }
  return counts;
}

__device__ uint32_t make_map(uint32_t candidates) {
  uint32_t map = 0;
  for (unsigned literal_count = 0; literal_count < kRunBytes; literal_count++)
    map |= max(0, GPF_BZ_RUN_THRESHOLD - __clz(select_counts(candidates, literal_count)))
           << 4 * literal_count;
  return map;
}

__device__ void complete_block_data(const Block &block, uint8_t *block_data) {
  const uint32_t length = block.length, period = block.period;
  for (uint32_t i = period + threadIdx.x; i < length; i += kMeasureThreads)
    block_data[i] = block_data[i % period];
  __syncthreads();
  if (block.randomised && threadIdx.x == 0)
    gpf_bz_flip_randomised_bits(block_data, length);
  __syncthreads();
}

/* One thread block iterates over one bzip2 block, one thread per row. It tests one byte past the
 * end, to detect a missing count. Bound by the latency of its two scans. */
__global__ void __launch_bounds__(kMeasureThreads)
    find_counts(BlockBatch block_batch, Index index) {
  using Scan = cub::BlockScan<uint32_t, kMeasureThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage map_storage, size_storage;
  Block &block = block_batch.blocks[blockIdx.x];
  uint8_t *block_data = block_batch.get_data(blockIdx.x);
  const uint32_t length = block.length;
  if (length == 0)
    return;
  complete_block_data(block, block_data);

  uint32_t literal_count = GPF_BZ_RUN_THRESHOLD, size = 0;
  for (uint32_t first = 0; first <= length; first += kMeasureThreads * kRowBytes) {
    const uint32_t start = first + threadIdx.x * kRowBytes;
    const uint32_t candidates = start <= length ? find_candidates(block_data, start) : 0;
    uint32_t prefix_map, total_map;
    Scan(map_storage)
        .ExclusiveScan(make_map(candidates), prefix_map, kIdentityMap, Compose(), total_map);
    uint32_t counts = select_counts(candidates, apply_map(prefix_map, literal_count));
    literal_count = apply_map(total_map, literal_count);

    uint32_t bytes = start <= length ? min(kRowBytes, length - start) : 0;
    if (start <= length && bytes < kRowBytes) {
      block.missing_run_count = counts >> bytes & 1;
      counts &= (1u << bytes) - 1;
    }
    for (uint32_t remaining_counts = counts; remaining_counts;
         remaining_counts &= remaining_counts - 1)
      bytes += block_data[start + __ffs(remaining_counts) - 1] - 1;
    uint32_t offset, total;
    Scan(size_storage).ExclusiveSum(bytes, offset, total);
    if (start < length) {
      index.counts[blockIdx.x][start / kRowBytes] = counts;
      if (start % kPageBytes == 0)
        index.offsets[blockIdx.x][start / kPageBytes] = size + offset;
    }
    size += total;
  }
  if (threadIdx.x == 0)
    block.size = size;
}

/* One warp expands one page, a row at a time, one byte per lane. Bound by memory latency. */
__global__ void __launch_bounds__(kExpandThreads)
    expand_pages(BlockBatch block_batch, Index index, unsigned first_block,
                 const GpfCrcRange *outputs) {
  constexpr unsigned kLoadsInFlight = 4; /* loads in flight */
  const unsigned block = first_block + blockIdx.y, lane = get_lane_index();
  const uint32_t start = (blockIdx.x * kExpandThreads + threadIdx.x) / kWarpSize * kPageBytes;
  const uint32_t length = block_batch.blocks[block].length;
  if (start >= length)
    return;
  const uint8_t *block_data = block_batch.get_data(block);
  const uint32_t thread_counts =
      start + lane * kRowBytes < length ? index.counts[block][start / kRowBytes + lane] : 0;
  uint8_t *out =
      const_cast<uint8_t *>(outputs[blockIdx.y].data) + index.offsets[block][start / kPageBytes];

  for (unsigned first_row = 0; first_row < kWarpSize && start + first_row * kRowBytes < length;
       first_row += kLoadsInFlight) {
    uint32_t bytes[kLoadsInFlight];
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++)
      bytes[i] = __ldg(block_data + start + (first_row + i) * kRowBytes + lane);
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++) {
      const uint32_t position = start + (first_row + i) * kRowBytes + lane;
      const uint32_t counts = __shfl_sync(kFullWarpMask, thread_counts, first_row + i);
      if (counts == 0) {
        if (position < length)
          out[lane] = bytes[i];
        out += kRowBytes;
      } else {
        const bool is_count = counts >> lane & 1;
        out = write_runs(out, is_count ? __ldg(block_data + position - 1) : bytes[i],
                         is_count ? bytes[i] : position < length);
      }
    }
  }
}

} // namespace

void load_rle_kernels(StreamScope &scope) {
  preload_kernels(scope, find_counts, expand_pages);
}

size_t get_run_index_bytes(unsigned stride) {
  ScratchAllocator allocator(nullptr, 1);
  const Index measured(allocator, stride);
  return allocator.get_allocated_bytes();
}

void measure_runs(StreamScope &scope, const BlockBatch &block_batch, uint8_t *index) {
  NVTX3_FUNC_RANGE();
  ScratchAllocator allocator(index, block_batch.count);
  scope.launch(find_counts, {block_batch.count, kMeasureThreads}, block_batch,
               Index(allocator, block_batch.stride));
}

void expand_runs(StreamScope &scope, const BlockBatch &block_batch, uint8_t *index, unsigned first,
                 unsigned count, const GpfCrcRange *outputs) {
  NVTX3_FUNC_RANGE();
  ScratchAllocator allocator(index, block_batch.count);
  const dim3 grid(ceil_div(block_batch.stride / kPageBytes, kExpandThreads / kWarpSize), count);
  scope.launch(expand_pages, {grid, kExpandThreads}, block_batch,
               Index(allocator, block_batch.stride), first, outputs);
}

} // namespace gpf::bunzip
