/* Run-length encoding. A byte's index in its run determines its output: the first four bytes are
 * copied, and the last byte of a run of four or more appends the count. Tiles therefore depend on
 * each other only through two scans, of run starts and of output sizes. */
#include "bzip2/compress/rle.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_scan.cuh>

#include "common/cub.cuh"
#include "common/warp.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kBytesPerThread = sizeof(uint4);
constexpr unsigned kTileBytes = kThreads * kBytesPerThread;
/* The worst case is runs of exactly four bytes. */
constexpr unsigned kMaxTileOutputBytes = kTileBytes + kTileBytes / GPF_BZ_RUN_THRESHOLD + 1;

using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
using Maximum = cuda::maximum<uint32_t>;

/* One tile always contains the end of the input, even if that tile is empty. */
__host__ __device__ uint32_t count_tiles(const RunIndex &runs) {
  return runs.size / kTileBytes + 1;
}

/* The output of one input byte. */
struct EncodedByte {
  uint32_t position;
  uint8_t byte;
  unsigned index_in_run; /* runs restart after GPF_BZ_MAX_RUN_LENGTH bytes */
  bool adds_byte;
  bool adds_count;
  uint32_t offset; /* in the block data */

  __device__ uint32_t end() const { return offset + adds_byte + adds_count; }
};

/* One thread's bytes of a tile. */
class ThreadSlice {
public:
  __device__ ThreadSlice(const RunIndex &runs, uint32_t tile)
      : first_(tile * kTileBytes + threadIdx.x * kBytesPerThread),
        size_(min(runs.size - min(first_, runs.size), kBytesPerThread)) {
    if (size_ == 0)
      return;
    *reinterpret_cast<uint4 *>(bytes_) =
        __ldg(reinterpret_cast<const uint4 *>(runs.input + first_));
    uint8_t previous_byte = __ldg(runs.input + max(first_, 1u) - 1);
    uint8_t next_byte = __ldg(runs.input + first_ + kBytesPerThread);
#pragma unroll
    for (unsigned i = 0; i <= kBytesPerThread; i++)
      starts_ |=
          ((i ? bytes_[i - 1] : previous_byte) != (i < kBytesPerThread ? bytes_[i] : next_byte))
          << i;
    split_runs_at_segments(runs);
  }

  /* Returns 0 if no run starts in this slice. */
  __device__ uint32_t get_last_run_start() const {
    unsigned slice_starts = starts_ & ((1u << size_) - 1);
    return slice_starts ? first_ + floor_log2(slice_starts) : 0;
  }

  /* Called by the whole thread block before for_each_byte(). Returns the tile's output size. */
  __device__ uint32_t scan_offsets(uint32_t tile_run_start, uint32_t tile_offset) {
    __shared__ Scan::TempStorage scans[2];
    uint32_t run_start, size = 0, tile_size;
    Scan(scans[0]).ExclusiveScan(get_last_run_start(), run_start, tile_run_start, Maximum());
    index_in_run_ = (first_ - run_start) % GPF_BZ_MAX_RUN_LENGTH;
    if (is_literal())
      size = kBytesPerThread;
    else
      for_each_byte([&](EncodedByte encoded) { size = encoded.end(); });
    Scan(scans[1]).ExclusiveSum(size, offset_, tile_size);
    offset_ += tile_offset;
    return tile_size;
  }

  template <typename Visit>
  __device__ void for_each_byte(Visit visit) const {
    uint32_t offset = offset_;
    unsigned index_in_run = index_in_run_;
#pragma unroll
    for (unsigned i = 0; i < kBytesPerThread; i++, index_in_run++) {
      if (starts_ >> i & 1 || index_in_run == GPF_BZ_MAX_RUN_LENGTH)
        index_in_run = 0;
      bool ends_unit = starts_ >> (i + 1) & 1 || index_in_run + 1 == GPF_BZ_MAX_RUN_LENGTH;
      EncodedByte encoded = {first_ + i,
                             bytes_[i],
                             index_in_run,
                             i < size_ && index_in_run < GPF_BZ_RUN_THRESHOLD,
                             i < size_ && ends_unit && index_in_run + 1 >= GPF_BZ_RUN_THRESHOLD,
                             offset};
      visit(encoded);
      offset = encoded.end();
    }
  }

private:
  /* Whether the bytes are copied to the output unchanged. */
  __device__ bool is_literal() const {
    unsigned repeats = ~starts_ & ((1u << kBytesPerThread) - 1);
    return size_ == kBytesPerThread && !(repeats & repeats >> 1 & repeats >> 2) &&
           index_in_run_ * (repeats & 1) + __ffs(starts_ | 1u << kBytesPerThread) <=
               GPF_BZ_RUN_THRESHOLD;
  }

  __device__ void split_runs_at_segments(const RunIndex &runs) {
    unsigned segment = 0;
    for (unsigned high = runs.segment_count; segment < high;) {
      unsigned middle = (segment + high) / 2;
      if (runs.segment_starts[middle] < first_)
        segment = middle + 1;
      else
        high = middle;
    }
    for (;
         segment <= runs.segment_count && runs.segment_starts[segment] <= first_ + kBytesPerThread;
         segment++)
      starts_ |= 1u << (runs.segment_starts[segment] - first_);
  }

  uint32_t first_;
  unsigned size_;
  alignas(uint4) uint8_t bytes_[kBytesPerThread] = {};
  unsigned starts_ = 0;       /* bitmap of run starts, including the byte after the slice */
  unsigned index_in_run_ = 0; /* of the first byte, if it starts no run */
  uint32_t offset_ = 0;
};

/* In the next three kernels, a thread block owns a tile and a thread owns a ThreadSlice. Bound by
 * issue rate. */
__global__ void __launch_bounds__(kThreads) find_last_runs(RunIndex runs) {
  using Reduce = cub::BlockReduce<uint32_t, kThreads>;
  __shared__ Reduce::TempStorage reduce;
  uint32_t last =
      Reduce(reduce).Reduce(ThreadSlice(runs, blockIdx.x).get_last_run_start(), Maximum());
  if (threadIdx.x == 0)
    runs.run_starts[blockIdx.x] = last;
}

__global__ void __launch_bounds__(kThreads) measure_tiles(RunIndex runs) {
  uint32_t size = ThreadSlice(runs, blockIdx.x).scan_offsets(runs.run_starts[blockIdx.x], 0);
  if (threadIdx.x == 0)
    runs.offsets[blockIdx.x] = size;
}

__global__ void __launch_bounds__(kThreads)
    write_tiles(RunIndex runs, uint8_t *block_data, uint32_t block_data_size) {
  __shared__ uint8_t staged[kMaxTileOutputBytes];
  uint32_t first = runs.offsets[blockIdx.x];
  ThreadSlice slice(runs, blockIdx.x);
  uint32_t size = slice.scan_offsets(runs.run_starts[blockIdx.x], 0);
  slice.for_each_byte([&](EncodedByte encoded) {
    if (encoded.adds_byte)
      staged[encoded.offset] = encoded.byte;
    if (encoded.adds_count)
      staged[encoded.end() - 1] = encoded.index_in_run + 1 - GPF_BZ_RUN_THRESHOLD;
  });
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < size && first + i < block_data_size; i += kThreads)
    block_data[first + i] = staged[i];
}

/* A boundary between two runs: its input position and its offset in the block data. */
struct Boundary {
  uint32_t position;
  uint32_t offset;
};

/* The boundary before the run of the one byte in `tile` that satisfies `predicate`. */
template <typename Predicate>
__device__ Boundary find_boundary(const RunIndex &runs, uint32_t tile, Predicate predicate) {
  __shared__ Boundary boundary;
  ThreadSlice slice(runs, tile);
  slice.scan_offsets(runs.run_starts[tile], runs.offsets[tile]);
  slice.for_each_byte([&](EncodedByte encoded) {
    if (predicate(encoded))
      boundary = {encoded.position - encoded.index_in_run,
                  encoded.offset - min(encoded.index_in_run, GPF_BZ_RUN_THRESHOLD)};
  });
  __syncthreads();
  return boundary;
}

__device__ Boundary find_segment_boundary(const RunIndex &runs, uint32_t segment) {
  uint32_t position = runs.segment_starts[segment];
  if (position == runs.size)
    return {position, runs.offsets[count_tiles(runs)]};
  return find_boundary(runs, position / kTileBytes,
                       [=](EncodedByte encoded) { return encoded.position == position; });
}

/* The last boundary at or before `offset`, searching from `tile`. */
__device__ Boundary find_boundary_before(const RunIndex &runs, uint32_t tile, uint32_t offset) {
  for (unsigned skipped_tiles = kThreads; skipped_tiles == kThreads; tile += skipped_tiles) {
    uint32_t next = tile + 1 + threadIdx.x;
    skipped_tiles = __syncthreads_count(next < count_tiles(runs) && runs.offsets[next] <= offset);
  }
  return find_boundary(runs, tile, [=](EncodedByte encoded) {
    return encoded.offset <= offset && offset < encoded.end();
  });
}

/* Index of a segment's first entry in the boundary array, from the minimum input of a full
 * block. */
__host__ __device__ uint32_t get_first_boundary(uint32_t segment, uint32_t segment_start,
                                                uint32_t limit) {
  uint32_t min_input = (limit / (GPF_BZ_RUN_THRESHOLD + 1) - 1) * GPF_BZ_RUN_THRESHOLD;
  return segment_start / min_input + 2 * segment;
}

/* One thread block splits one segment into blocks. Each boundary depends on the previous one, so
 * the kernel is bound by latency. */
__global__ void __launch_bounds__(kThreads)
    split_segments(RunIndex runs, uint32_t limit, Boundary *boundaries) {
  Boundary boundary = find_segment_boundary(runs, blockIdx.x);
  Boundary end = find_segment_boundary(runs, blockIdx.x + 1);
  for (boundaries += get_first_boundary(blockIdx.x, boundary.position, limit);; boundaries++) {
    if (threadIdx.x == 0)
      *boundaries = boundary;
    if (boundary.position == end.position)
      break;
    boundary =
        end.offset - boundary.offset <= limit
            ? end
            : find_boundary_before(runs, boundary.position / kTileBytes, boundary.offset + limit);
  }
}

template <typename Operator>
void scan_in_place(StreamScope &scope, uint32_t *values, uint32_t count, Operator combine) {
  run_cub(scope, "scanning", [&](void *scratch, size_t &size, cudaStream_t stream) {
    return cub::DeviceScan::ExclusiveScan(scratch, size, values, combine, 0u, count, stream);
  });
}

} // namespace

RunIndex measure_runs(StreamScope &scope, const GpfBatch &batch) {
  NVTX3_FUNC_RANGE();
  std::vector<uint32_t> starts(batch.segment_count + 1, batch.input->size);
  for (guint i = 0; i < batch.segment_count; i++)
    starts[i] = batch.segments[i].offset;

  RunIndex runs = {batch.input->data,   starts.back(), scope.upload(starts.data(), starts.size()),
                   batch.segment_count, nullptr,       nullptr};
  uint32_t tile_count = count_tiles(runs);
  runs.run_starts = scope.allocate<uint32_t>(tile_count);
  runs.offsets = scope.allocate<uint32_t>(tile_count + 1);
  scope.launch(find_last_runs, {tile_count, kThreads}, runs);
  scan_in_place(scope, runs.run_starts, tile_count, Maximum());
  scope.launch(measure_tiles, {tile_count, kThreads}, runs);
  scan_in_place(scope, runs.offsets, tile_count + 1, cuda::std::plus<uint32_t>());
  return runs;
}

std::vector<Block> split_input(StreamScope &scope, const RunIndex &runs, const GpfBatch &batch,
                               uint32_t limit, GArray *blocks) {
  NVTX3_FUNC_RANGE();
  Boundary *boundaries = scope.allocate<Boundary>(
      get_first_boundary(runs.segment_count, runs.size, limit), GPF_MEMORY_PINNED);
  scope.launch(split_segments, {runs.segment_count, kThreads}, runs, limit, boundaries);
  std::vector<Block> ranges;
  if (!scope.wait())
    return ranges;
  for (guint i = 0; i < batch.segment_count; i++) {
    const GpfStreamSegment &segment = batch.segments[i];
    for (Boundary *boundary = boundaries + get_first_boundary(i, segment.offset, limit);
         boundary->position < segment.offset + segment.size; boundary++) {
      GpfBzBlock block = {i, boundary->position, boundary[1].position - boundary->position, 0, 0,
                          0};
      g_array_append_val(blocks, block);
      ranges.push_back({boundary->offset, boundary[1].offset - boundary->offset});
    }
  }
  return ranges;
}

void encode_runs(StreamScope &scope, const RunIndex &runs, uint8_t *block_data, uint32_t size) {
  NVTX3_FUNC_RANGE();
  scope.launch(write_tiles, {count_tiles(runs), kThreads}, runs, block_data, size);
}

} // namespace gpf::bzip2
