/* Splits the groups that are too large or too deep for a warp. */
#include "bzip2/compress/block_sort_keys.cuh"
#include "bzip2/compress/block_sort_split.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kMeanBucketSize = 128;
constexpr unsigned kMaxLeaves = 256;
constexpr unsigned kSamplesPerLeaf = 4;
/* A round compares at most this multiple of the block's length, but at least kMinMatchBits per
 * rotation. Rotations that still match the pivot then overlap, which reveals their period. */
constexpr unsigned kBlockLengthsPerRound = 4;
constexpr unsigned kMinMatchBits = 255;

/* Copies `group` to `state.unsorted`, and sets `distance` to the bit distance from `pivot` to the
 * nearest other rotation. Returns whether the group's order affects the output. */
__device__ bool copy_and_inspect_group(const SortState &state, UnsortedGroup group, Rotation pivot,
                                       uint32_t &distance) {
  __shared__ uint32_t min_distance;
  if (threadIdx.x == 0)
    min_distance = UINT32_MAX;
  bool affects_output = false;
  distance = UINT32_MAX;
#pragma unroll 4
  for (uint32_t row = group.start + threadIdx.x; row < group.start + group.size;
       row += blockDim.x) {
    Rotation rotation = state.unsorted[row] = __ldg(state.order + row);
    affects_output |= order_affects_output(rotation, pivot);
    if (rotation != pivot)
      distance = min(distance, __usad(first_bit(rotation), first_bit(pivot), 0));
  }
  if (!__syncthreads_or(affects_output))
    return false;
  if (distance <= group.depth)
    atomicMin(&min_distance, distance);
  __syncthreads();
  distance = min_distance;
  return true;
}

/* For a group whose common prefix is the whole block, so that all its rotations are equal. */
__device__ void move_origin_to_front(const SortState &state, UnsortedGroup group) {
  for (uint32_t row = group.start + threadIdx.x; row < group.start + group.size; row += blockDim.x)
    if (is_origin(state.unsorted[row]))
      cuda::std::swap(state.order[row], state.order[group.start]);
}

/* One thread block splits one large or deep group. Bound by the latency of gathers from L2. */
__global__ void __launch_bounds__(kThreads)
    split_group(SortState state, GroupList list, GroupList next) {
  __shared__ uint64_t shared[kMaxLeaves * (1 + kSamplesPerLeaf)];
  __shared__ PeriodBreaks::Storage breaks;
  UnsortedGroup group = list.get_large_group(blockIdx.x);
  BitString bits = state.bits[group.block];
  Rotation pivot = state.order[group.start + group.size / 2];
  uint32_t period;
  if (!copy_and_inspect_group(state, group, pivot, period))
    return;
  if (group.depth >= bits.size) {
    move_origin_to_front(state, group);
    return;
  }

  bool periodic = period <= group.depth && uint64_t(group.size) * group.depth > bits.size;
  uint32_t match_limit =
      periodic ? bits.size : max(kBlockLengthsPerRound * bits.size / group.size, kMinMatchBits);
  PivotKeys keys = {
      bits, KeyFormat(min(match_limit, bits.size - group.depth)), group.depth, pivot, {}};
  if (periodic)
    keys.breaks.build(bits, period, breaks);
  unsigned leaf_count = ceil_power_of_two(
      min(group.is_deep(bits) ? group.size + 1 : group.size / kMeanBucketSize, kMaxLeaves));
  uint64_t *samples = shared + leaf_count; /* reused for the bucket counts */
  Splitter<kThreads> splitter(state, group, {shared, leaf_count},
                              reinterpret_cast<uint32_t *>(samples));
  splitter.choose_splitters(keys, samples, leaf_count * kSamplesPerLeaf);
  splitter.clear_counts();
  splitter.classify<1>(keys, 0, group.size);
  splitter.scan_bucket_counts();
  splitter.distribute(0, group.size, [&](uint32_t index, Rotation rotation, unsigned) {
    state.order[group.start + index] = rotation;
  });
  splitter.list_buckets(bits, keys.format, next);
}

} // namespace

void split_large_groups(StreamScope &scope, const SortState &state, GroupList list, uint32_t count,
                        GroupList next) {
  NVTX3_FUNC_RANGE();
  scope.launch(split_group, {count, kThreads}, state, list, next);
}

} // namespace gpf::bzip2
