/* One step of a sample sort: a sorted sample of a group's keys gives the splitters, and each
 * rotation goes to the bucket between two splitters, or to the bucket of the splitter that equals
 * its key. */
#pragma once

#include <cub/block/block_scan.cuh>

#include "bzip2/compress/block_sort.cuh"

namespace gpf::bzip2 {

/* A bucket up to this size is listed only if its order affects the output; one thread checks
 * that. */
constexpr unsigned kMaxCheckedBucketSize = 32;

__host__ __device__ constexpr uint32_t ceil_power_of_two(uint32_t value) {
  uint32_t power = 2;
  while (power < value)
    power *= 2;
  return power;
}

/* Splitters 1 to `leaf_count` - 1, stored as a binary heap. In sorted order, the first steps of all
 * searches would conflict in one shared-memory bank. */
struct SplitterTree {
  uint64_t *nodes;
  unsigned leaf_count;

  __device__ uint64_t &get_splitter(unsigned rank) const {
    return nodes[(leaf_count + rank) >> __ffs(rank)];
  }

  /* Bucket 2 i lies between splitters i and i + 1, and bucket 2 i + 1 equals the latter. */
  template <unsigned kKeys>
  __device__ void find_buckets(const uint64_t (&keys)[kKeys], unsigned (&buckets)[kKeys]) const {
#pragma unroll
    for (unsigned i = 0; i < kKeys; i++)
      buckets[i] = 1;
    for (unsigned level = 1; level < leaf_count; level *= 2) {
#pragma unroll
      for (unsigned i = 0; i < kKeys; i++)
        buckets[i] = 2 * buckets[i] + (keys[i] > nodes[buckets[i]]);
    }
#pragma unroll
    for (unsigned i = 0; i < kKeys; i++) {
      unsigned leaf = buckets[i] - leaf_count;
      buckets[i] = 2 * leaf + (keys[i] == get_splitter(leaf + 1));
    }
  }

  __device__ uint32_t get_depth(unsigned bucket, KeyFormat format) const {
    unsigned low = (bucket + 1) / 2, high = bucket / 2 + 1;
    return low == 0 || high == leaf_count
               ? 0
               : format.get_common_depth(get_splitter(low), get_splitter(high));
  }
};

/* A bitonic sort of `count` keys in shared memory. */
__device__ inline void sort_samples(uint64_t *keys, unsigned count) {
  for (unsigned half = 1; half < count; half *= 2) {
    for (unsigned stride = half; stride > 0; stride /= 2) {
      for (unsigned pair = threadIdx.x;; pair += blockDim.x) {
        unsigned low = 2 * pair - (pair & (stride - 1));
        unsigned high = low ^ (stride == half ? 2 * half - 1 : stride);
        if (low >= count)
          break;
        if (high < count && keys[high] < keys[low])
          cuda::std::swap(keys[low], keys[high]);
      }
      __syncthreads();
    }
  }
}

/* The phases of moving a group from `unsorted` to its buckets in `order`. Each is called by a whole
 * thread block of kThreads threads. The tree and the counts may be in shared or global memory.
 *
 * `keys(rotation, is_active)` is called by whole warps; its result is unspecified unless
 * `is_active`. */
template <unsigned kThreads>
class Splitter {
public:
  __device__ Splitter(const SortState &state, UnsortedGroup group, SplitterTree tree,
                      uint32_t *counts)
      : group_(group), unsorted_(state.unsorted + group.start), order_(state.order + group.start),
        buckets_(state.buckets + group.start), tree_(tree), counts_(counts) {}

  __device__ unsigned get_bucket_count() const { return 2 * tree_.leaf_count; }

  /* Each sample has a hashed index in its stratum, since a fixed stride would alias with fixed-size
   * records. */
  template <typename Keys>
  __device__ void choose_splitters(const Keys &keys, uint64_t *samples, unsigned max_samples) {
    unsigned sample_count = min(max_samples, group_.size);
    uint32_t stratum_size = group_.size / sample_count;
    for (unsigned i = get_thread_item_index(); __any_sync(kFullWarpMask, i < sample_count);
         i += kThreads) {
      uint32_t hash = (i + 1) * 0x9e3779b1u;
      hash = (hash ^ hash >> 15) * 0x85ebca6bu;
      uint32_t index = uint64_t(i) * group_.size / sample_count + __umulhi(hash, stratum_size);
      uint64_t key = keys(unsorted_[min(index, group_.size - 1)], i < sample_count);
      if (i < sample_count)
        samples[i] = key;
    }
    __syncthreads();
    sort_samples(samples, sample_count);
    for (unsigned rank = threadIdx.x + 1; rank < tree_.leaf_count; rank += kThreads)
      tree_.get_splitter(rank) = samples[rank * sample_count / tree_.leaf_count];
    __syncthreads();
  }

  __device__ void clear_counts() {
    for (unsigned bucket = threadIdx.x; bucket < get_bucket_count(); bucket += kThreads)
      counts_[bucket] = 0;
    __syncthreads();
  }

  /* Computes and counts the buckets of rotations `begin` to `end`, kBatch in flight per thread. */
  template <unsigned kBatch, typename Keys>
  __device__ void classify(const Keys &keys, uint32_t begin, uint32_t end) {
    for (uint32_t first = begin + get_thread_item_index(); __any_sync(kFullWarpMask, first < end);
         first += kThreads * kBatch) {
      uint64_t thread_keys[kBatch];
      unsigned buckets[kBatch];
#pragma unroll
      for (unsigned i = 0; i < kBatch; i++) {
        uint32_t index = first + i * kThreads;
        thread_keys[i] = keys(unsorted_[min(index, end - 1)], index < end);
      }
      tree_.find_buckets(thread_keys, buckets);
#pragma unroll
      for (unsigned i = 0; i < kBatch; i++) {
        if (uint32_t index = first + i * kThreads; index < end) {
          buckets_[index] = buckets[i];
          atomicAdd(&counts_[buckets[i]], 1);
        }
      }
    }
    __syncthreads();
  }

  /* Converts the bucket counts to start offsets. */
  __device__ void scan_bucket_counts() {
    __shared__ typename Scan::TempStorage scan;
    unsigned first = get_first_bucket(threadIdx.x), end = get_first_bucket(threadIdx.x + 1);
    uint32_t start = 0;
    for (unsigned bucket = first; bucket < end; bucket++)
      start += counts_[bucket];
    Scan(scan).ExclusiveSum(start, start);
    for (unsigned bucket = first; bucket < end; bucket++) {
      uint32_t count = counts_[bucket];
      counts_[bucket] = start;
      start += count;
    }
    __syncthreads();
  }

  /* Calls `store(index, rotation, bucket)` for rotations `begin` to `end`, and advances the start
   * offsets to end offsets. */
  template <typename Store>
  __device__ void distribute(uint32_t begin, uint32_t end, Store store) {
    constexpr unsigned kBatch = 4;
    for (uint32_t first = begin + threadIdx.x; first < end; first += kThreads * kBatch) {
      Rotation rotations[kBatch];
      unsigned buckets[kBatch];
#pragma unroll
      for (unsigned i = 0; i < kBatch; i++) {
        uint32_t index = min(first + i * kThreads, end - 1);
        rotations[i] = __ldcs(unsorted_ + index);
        buckets[i] = __ldcs(buckets_ + index);
      }
#pragma unroll
      for (unsigned i = 0; i < kBatch; i++)
        if (first + i * kThreads < end)
          store(atomicAdd(&counts_[buckets[i]], 1), rotations[i], buckets[i]);
    }
    __syncthreads();
  }

  /* The buckets are contiguous in the list, so that the next round reads one block at a time. */
  __device__ void list_buckets(const BitString &bits, KeyFormat format, GroupList next) {
    __shared__ typename Scan::TempStorage scan;
    __shared__ GroupCounts base;
    unsigned first = get_first_bucket(threadIdx.x), end = get_first_bucket(threadIdx.x + 1);
    unsigned small = 0, large = 0; /* one bit per bucket of this thread */
    for (unsigned bucket = first; bucket < end; bucket++) {
      UnsortedGroup group = get_bucket_group(bucket, format);
      if (!is_sorted(group))
        (group.size > kMaxSmallGroupSize || group.is_deep(bits) ? large : small) |=
            1 << (bucket - first);
    }
    uint32_t prefix, total;
    Scan(scan).ExclusiveSum(__popc(large) << 16 | __popc(small), prefix, total);
    if (threadIdx.x == 0)
      base = {atomicAdd(&next.counts->small, total & 0xffff),
              atomicAdd(&next.counts->large, total >> 16)};
    __syncthreads();
    for (uint32_t index = base.small + (prefix & 0xffff); small; small &= small - 1)
      next.get_small_group(index++) = get_bucket_group(first + __ffs(small) - 1, format);
    for (uint32_t index = base.large + (prefix >> 16); large; large &= large - 1)
      next.get_large_group(index++) = get_bucket_group(first + __ffs(large) - 1, format);
  }

private:
  using Scan = cub::BlockScan<uint32_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

  /* One key may occupy a whole warp for a long time, so a small group is interleaved across
   * warps. */
  __device__ unsigned get_thread_item_index() const {
    return group_.size < kThreads
               ? get_lane_index() * (kThreads / kWarpSize) + threadIdx.x / kWarpSize
               : threadIdx.x;
  }

  __device__ unsigned get_first_bucket(unsigned thread) const {
    return min(thread * ceil_div(get_bucket_count(), kThreads), get_bucket_count());
  }

  __device__ UnsortedGroup get_bucket_group(unsigned bucket, KeyFormat format) const {
    uint32_t start = bucket ? counts_[bucket - 1] : 0;
    return {group_.start + start, counts_[bucket] - start,
            group_.depth + tree_.get_depth(bucket, format), group_.block};
  }

  __device__ bool is_sorted(UnsortedGroup bucket) const {
    if (bucket.size > kMaxCheckedBucketSize)
      return false;
    const Rotation *rotations = order_ + (bucket.start - group_.start);
    for (unsigned i = 1; i < bucket.size; i++)
      if (order_affects_output(rotations[0], rotations[i]))
        return false;
    return true;
  }

  UnsortedGroup group_;
  const Rotation *unsorted_;
  const Rotation *order_;
  uint16_t *buckets_;
  SplitterTree tree_;
  uint32_t *counts_;
};

} // namespace gpf::bzip2
