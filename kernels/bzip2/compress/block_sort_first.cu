/* The first split: whole blocks, by the first 64 bits of each rotation. Many thread blocks share a
 * bzip2 block, one slice each, so only a few blocks are written at a time and those stay in L2. */
#include <algorithm>

#include "bzip2/compress/block_sort_split.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 1024;
constexpr unsigned kRegisters = 32; /* two thread blocks fit on a multiprocessor */
constexpr unsigned kSliceSize = 16 * kThreads;
constexpr unsigned kMaxStagedSliceSize =
    12 * kThreads;                        /* so that two fit in Hopper's shared memory */
constexpr unsigned kMeanBucketSize = 256; /* upper bound, so most buckets are small groups */
constexpr unsigned kSamplesPerLeaf = 2;
constexpr unsigned kMaxLeaves = ceil_power_of_two(GPF_BZ_MAX_BLOCK_BYTES / kMeanBucketSize);
/* A leaf stores a node and two counts, or its samples. A full block uses all of Turing's 64 KiB. */
constexpr size_t kSharedBytesPerLeaf = sizeof(uint64_t) + 2 * sizeof(uint32_t);
static_assert(kSamplesPerLeaf * sizeof(uint64_t) <= kSharedBytesPerLeaf);
static_assert(kMaxLeaves * kSharedBytesPerLeaf <= 64 * GPF_KIB);

/* Upper bound of count_leaves(), as arguments of Blocks::get_entry_count(). */
constexpr unsigned kBytesPerLeaf = kMeanBucketSize / 2;
constexpr unsigned kPaddingLeaves = 2;

__host__ __device__ unsigned count_leaves(uint32_t block_size) {
  return ceil_power_of_two(block_size / kMeanBucketSize);
}

struct Slice {
  uint32_t begin, end;
};

struct PlainKeys {
  BitString bits;

  __device__ uint64_t operator()(Rotation rotation, bool) const {
    return bits.load_bits(first_bit(rotation));
  }
};

/* The splits of all blocks. The methods refer to block blockIdx.y and its slice blockIdx.x. */
struct Splits {
  Blocks blocks;
  SortState state;
  uint64_t *all_nodes;
  uint32_t *all_counts;

  __device__ uint32_t get_block_size() const { return blocks.ranges[blockIdx.y].size; }
  __device__ Slice get_slice(uint32_t slice_size) const {
    return {blockIdx.x * slice_size, min((blockIdx.x + 1) * slice_size, get_block_size())};
  }
  __device__ PlainKeys get_keys() const { return {state.bits[blockIdx.y]}; }
  __device__ unsigned get_leaf_count() const { return count_leaves(get_block_size()); }
  __device__ uint64_t *get_nodes() const { return all_nodes + get_first_leaf(); }
  __device__ uint32_t *get_counts() const { return all_counts + 2 * get_first_leaf(); }

  __device__ Splitter<kThreads> make_splitter(uint64_t *nodes, uint32_t *counts) const {
    return {state,
            {blocks.ranges[blockIdx.y].start, get_block_size(), 0, blockIdx.y},
            {nodes, get_leaf_count()},
            counts};
  }
  __device__ Splitter<kThreads> make_splitter() const {
    return make_splitter(get_nodes(), get_counts());
  }

  __device__ uint32_t get_first_leaf() const {
    return blocks.get_first_entry(blockIdx.y, kBytesPerLeaf, kPaddingLeaves);
  }
};

/* One thread block sorts one block's sample. Bound by shared-memory bandwidth. */
__global__ void __launch_bounds__(kThreads) sample_blocks(Splits splits) {
  extern __shared__ uint64_t shared[];
  auto splitter = splits.make_splitter();
  splitter.choose_splitters(splits.get_keys(), shared, splits.get_leaf_count() * kSamplesPerLeaf);
  splitter.clear_counts();
}

/* One thread block classifies one slice. Bound by the bank conflicts of the tree search. */
__global__ void __maxnreg__(kRegisters) classify_slices(Splits splits) {
  extern __shared__ uint64_t shared[];
  Slice slice = splits.get_slice(kSliceSize);
  if (slice.begin >= slice.end)
    return;
  auto *counts = reinterpret_cast<uint32_t *>(shared + splits.get_leaf_count());
  const uint64_t *nodes = splits.get_nodes();
  for (unsigned node = threadIdx.x; node < splits.get_leaf_count(); node += kThreads)
    shared[node] = nodes[node];
  auto splitter = splits.make_splitter(shared, counts);
  splitter.clear_counts();
  splitter.classify<2>(splits.get_keys(), slice.begin, slice.end);

  uint32_t *totals = splits.get_counts();
  for (unsigned bucket = threadIdx.x; bucket < splitter.get_bucket_count(); bucket += kThreads)
    if (counts[bucket])
      atomicAdd(&totals[bucket], counts[bucket]);
}

/* One thread block scans one block's bucket counts. Bound by latency. */
__global__ void __launch_bounds__(kThreads) scan_bucket_counts(Splits splits) {
  splits.make_splitter().scan_bucket_counts();
}

/* Reserves ranges in the block's buckets, whose next free indexes are `starts`. On entry, `ends`
 * holds the ends of the slice's buckets; on return, the offsets from slice index to block index. */
__device__ void reserve_bucket_ranges(uint32_t *starts, uint32_t *ends, unsigned get_bucket_count) {
  constexpr unsigned kBucketsPerThread = 2 * kMaxLeaves / kThreads;
  uint32_t shifts[kBucketsPerThread] = {};
#pragma unroll
  for (unsigned i = 0; i < kBucketsPerThread; i++) {
    if (unsigned bucket = i * kThreads + threadIdx.x; bucket < get_bucket_count) {
      uint32_t start = bucket ? ends[bucket - 1] : 0;
      if (ends[bucket] > start)
        shifts[i] = atomicAdd(&starts[bucket], ends[bucket] - start) - start;
    }
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < kBucketsPerThread; i++)
    if (unsigned bucket = i * kThreads + threadIdx.x; bucket < get_bucket_count)
      ends[bucket] = shifts[i];
  __syncthreads();
}

/* One thread block orders one slice by bucket in shared memory, and then copies contiguous ranges
 * to the block's buckets. Bound by scattered stores, which the contiguous ranges reduce. */
__global__ void __maxnreg__(kRegisters) distribute_slices(Splits splits, uint32_t slice_size) {
  extern __shared__ uint32_t counts[];
  Slice slice = splits.get_slice(slice_size);
  if (slice.begin >= slice.end)
    return;
  auto splitter = splits.make_splitter(nullptr, counts);
  Rotation *staged = counts + splitter.get_bucket_count();
  auto *staged_buckets = reinterpret_cast<uint16_t *>(staged + slice_size);
  uint32_t block_start = splits.blocks.ranges[blockIdx.y].start;

  splitter.clear_counts();
#pragma unroll 8
  for (uint32_t i = slice.begin + threadIdx.x; i < slice.end; i += kThreads)
    atomicAdd(&counts[__ldg(splits.state.buckets + block_start + i)], 1);
  __syncthreads();
  splitter.scan_bucket_counts();
  splitter.distribute(slice.begin, slice.end,
                      [&](uint32_t index, Rotation rotation, unsigned bucket) {
                        staged[index] = rotation;
                        staged_buckets[index] = bucket;
                      });
  reserve_bucket_ranges(splits.get_counts(), counts, splitter.get_bucket_count());
#pragma unroll 4
  for (uint32_t i = threadIdx.x; i < slice.end - slice.begin; i += kThreads)
    splits.state.order[block_start + i + counts[staged_buckets[i]]] = staged[i];
}

/* One thread block lists one block's buckets. Bound by latency. */
__global__ void __launch_bounds__(kThreads) list_buckets(Splits splits, GroupList next) {
  splits.make_splitter().list_buckets(splits.get_keys().bits, KeyFormat(0), next);
}

void launch_distribution(StreamScope &scope, const Splits &splits, unsigned leaf_count) {
  constexpr size_t kStaticBytes = GPF_KIB; /* more than the scan takes */
  constexpr size_t kBytesPerRotation = sizeof(Rotation) + sizeof(uint16_t);
  size_t count_bytes = 2 * leaf_count * sizeof(uint32_t);
  size_t slice_capacity =
      (scope.get_shared_memory_limit() - kStaticBytes - count_bytes) / kBytesPerRotation;
  auto slice_size = uint32_t(
      std::min<size_t>({slice_capacity, kMaxStagedSliceSize, splits.blocks.max_block_size}));
  scope.launch(distribute_slices,
               {{ceil_div(splits.blocks.max_block_size, slice_size), splits.blocks.count},
                kThreads,
                count_bytes + slice_size * kBytesPerRotation},
               splits, slice_size);
}

} // namespace

void split_blocks(StreamScope &scope, const Blocks &blocks, const SortState &state,
                  GroupList next) {
  NVTX3_FUNC_RANGE();
  unsigned leaf_count = count_leaves(blocks.max_block_size);
  size_t total_leaf_count = blocks.get_entry_count(kBytesPerLeaf, kPaddingLeaves);
  Splits splits = {blocks, state, scope.allocate<uint64_t>(total_leaf_count),
                   scope.allocate<uint32_t>(2 * total_leaf_count)};

  dim3 block_grid = {1, blocks.count};
  dim3 slice_grid = {ceil_div(blocks.max_block_size, kSliceSize), blocks.count};
  scope.launch(sample_blocks, {block_grid, kThreads, leaf_count * kSharedBytesPerLeaf}, splits);
  scope.launch(classify_slices, {slice_grid, kThreads, leaf_count * kSharedBytesPerLeaf}, splits);
  scope.launch(scan_bucket_counts, {block_grid, kThreads}, splits);
  launch_distribution(scope, splits, leaf_count);
  scope.launch(list_buckets, {block_grid, kThreads}, splits, next);
}

} // namespace gpf::bzip2
