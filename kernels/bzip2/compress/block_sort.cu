/* Burrows-Wheeler transform, as a string sort with early termination.
 *
 * Only the last column is needed, so a group of rotations that all end in the same byte needs no
 * sorting, however long their common prefix is. That removes most of the cost of repeats: the
 * common prefixes of adjacent rotations with different last bytes (the irreducible LCP values) sum
 * to at most 2 n log n. So there is no prefix doubling, and no rank array to scatter. All keys come
 * from the block data, which is small enough to stay in L2.
 *
 *   block_sort_encode.cu  recodes a block so that a 64-bit key spans more bytes
 *   block_sort_first.cu   splits each block into unsorted groups by a sample sort
 *   block_sort_large.cu   splits a group that is large or has a long common prefix
 *   block_sort_small.cu   sorts a small group in one warp */
#include <utility>

#include "bzip2/compress/block_sort.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kRowsPerThread = 16;

/* Bounds on the group count. A round's groups are disjoint, and each is one of these: a bucket of a
 * shallow split, which creates at most one per 32 rotations, or three for a tiny block; a group of
 * over 32 rotations; or a deep group with two distinct last bytes, which the bound on the LCP sum
 * allows once per 24 rotations. */
constexpr unsigned kRotationsPerGroup = 12;
constexpr unsigned kGroupsPerTinyBlock = 4;

/* A thread copies the last bytes of kRowsPerThread rows. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kThreads)
    write_last_column(Blocks blocks, const Rotation *__restrict__ order,
                      uint8_t *__restrict__ column) {
  Block block = blocks.ranges[blockIdx.y];
  uint32_t first = blockIdx.x * kThreads * kRowsPerThread + threadIdx.x;
  Rotation rotations[kRowsPerThread];
#pragma unroll
  for (unsigned i = 0; i < kRowsPerThread; i++)
    rotations[i] = order[block.start + min(first + i * kThreads, block.size - 1)];
#pragma unroll
  for (unsigned i = 0; i < kRowsPerThread; i++) {
    uint32_t row = first + i * kThreads;
    if (row < block.size) {
      column[block.start + row] = uint8_t(rotations[i]);
      if (is_origin(rotations[i]))
        blocks.infos[blockIdx.y].origin = row;
    }
  }
}

GroupList allocate_group_list(StreamScope &scope, const Blocks &blocks) {
  uint32_t capacity = blocks.get_entry_count(kRotationsPerGroup, kGroupsPerTinyBlock);
  return {scope.allocate<UnsortedGroup>(capacity), capacity, scope.allocate<GroupCounts>(1)};
}

} // namespace

void sort_blocks(StreamScope &scope, const Blocks &blocks, uint8_t *block_data) {
  NVTX3_FUNC_RANGE();
  SortState state = {
      scope.allocate<BitString>(blocks.count), scope.allocate<Rotation>(blocks.capacity),
      scope.allocate<Rotation>(blocks.capacity), scope.allocate<uint16_t>(blocks.capacity)};
  GroupList list = allocate_group_list(scope, blocks);
  GroupList next = allocate_group_list(scope, blocks);
  auto *remaining = scope.allocate<GroupCounts>(1, GPF_MEMORY_PINNED);

  recode_blocks(scope, blocks, block_data, state);
  scope.fill(list.counts, 0, 1);
  split_blocks(scope, blocks, state, list);
  for (;; std::swap(list, next)) {
    scope.copy(remaining, list.counts, 1);
    if (!scope.wait() || remaining->small + remaining->large == 0)
      break;
    scope.fill(next.counts, 0, 1);
    split_large_groups(scope, state, list, remaining->large, next);
    sort_small_groups(scope, state, list, remaining->small, next);
  }
  scope.launch(
      write_last_column,
      {{ceil_div(blocks.max_block_size, kThreads * kRowsPerThread), blocks.count}, kThreads},
      blocks, state.order, block_data);
}

} // namespace gpf::bzip2
