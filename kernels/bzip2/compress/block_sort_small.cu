/* One warp sorts a small group. Each round sorts the remaining rotations by their next key, and
 * keeps only the subgroups of equal keys whose order affects the output. */
#include "bzip2/compress/block_sort.cuh"

namespace gpf::bzip2 {
namespace {

/* A sort key is the subgroup number, the high bits of the rotation's key, and the rotation's
 * index. */
constexpr unsigned kIndexBits = 9;
constexpr unsigned kSubgroupBits = kIndexBits - 1; /* a subgroup has at least two rotations */
static_assert(kMaxSmallGroupSize == 1 << kIndexBits);

/* A match limit of 2^k - 1 wastes no bit of the key. */
constexpr unsigned kInitialMatchBits = 127;

/* State of a rotation that is not yet sorted. A subgroup is a range of consecutive indexes. */
struct RotationState {
  uint32_t row : kIndexBits;      /* in the group */
  uint32_t subgroup : kIndexBits; /* its first index */
  uint32_t depth : 32 - 2 * kIndexBits;
};
static_assert(kDeepPrefixBits <= 1 << (32 - 2 * kIndexBits));

struct Storage {
  Rotation rotations[kMaxSmallGroupSize];
  RotationState states[kMaxSmallGroupSize];
  uint64_t padded_keys[kMaxSmallGroupSize + kMaxSmallGroupSize / 16];

  /* Padded, so that each lane can write consecutive keys without bank conflicts. */
  __device__ uint64_t &get_key(unsigned index) { return padded_keys[index + index / 16]; }
};

/* Lane r holds the bits for indexes 32 r to 32 r + 31. */
struct SubgroupMasks {
  unsigned starts = 0;
  unsigned changes =
      0; /* order relative to the previous rotation of the subgroup affects the output */
};

class SmallSort {
public:
  __device__ SmallSort(Storage &storage, const SortState &state, UnsortedGroup group,
                       GroupList next)
      : storage_(storage), bits_(state.bits[group.block]), order_(state.order + group.start),
        group_(group), next_(next), count_(group.size) {}

  /* The first round compares raw bits, since most rotations differ immediately. Later rounds match
   * against a pivot, with a growing match limit. */
  __device__ void sort_group() {
    if (!load_rotations())
      return;
    uint32_t match_limit = 0;
    for (unsigned subgroup_bits = 0; count_ > 0; subgroup_bits = kSubgroupBits) {
      KeyFormat format(match_limit);
      make_keys(format, subgroup_bits);
      sort_keys();
      compact_unsorted_subgroups(find_subgroups(format, subgroup_bits));
      match_limit = min(max(4 * match_limit + 3, kInitialMatchBits), kMaxWarpMatchBits);
    }
  }

private:
  __device__ bool load_rotations() {
    Rotation first = order_[0];
    bool affects_output = false;
#pragma unroll 4
    for (unsigned i = get_lane_index(); i < count_; i += kWarpSize) {
      Rotation rotation = storage_.rotations[i] = order_[i];
      storage_.states[i] = {i, 0, group_.depth};
      affects_output |= order_affects_output(rotation, first);
    }
    __syncwarp();
    return __any_sync(kFullWarpMask, affects_output);
  }

  __device__ void make_keys(KeyFormat format, unsigned subgroup_bits) {
    if (format.get_match_limit() == 0) {
#pragma unroll 4
      for (unsigned i = get_lane_index(); i < count_; i += kWarpSize)
        storage_.get_key(i) = bits_.load_bits(first_bit(storage_.rotations[i]) + group_.depth) &
                                  ~uint64_t(kMaxSmallGroupSize - 1) |
                              i;
      __syncwarp();
      return;
    }
    for (unsigned i = get_lane_index(); i - get_lane_index() < count_; i += kWarpSize) {
      unsigned index = min(i, count_ - 1);
      RotationState rotation_state = storage_.states[index];
      uint32_t bit = first_bit(storage_.rotations[index]) + rotation_state.depth;
      uint32_t pivot =
          i < count_ ? first_bit(storage_.rotations[rotation_state.subgroup]) + rotation_state.depth
                     : bit;
      uint32_t matched = bits_.count_equal_bits(bit, pivot, format.get_match_limit());
      uint64_t key = format.make_key(matched, bits_.load_bits(bit + matched)) >> subgroup_bits;
      storage_.get_key(i) = uint64_t(rotation_state.subgroup / 2) << (64 - kSubgroupBits) |
                            (key & ~uint64_t(kMaxSmallGroupSize - 1)) | i;
    }
    __syncwarp();
  }

  template <unsigned kItems = kMaxSmallGroupSize / kWarpSize>
  __device__ void sort_keys() {
    if constexpr (kItems > 1) {
      if (count_ <= kItems * kWarpSize / 2)
        return sort_keys<kItems / 2>();
    }
    uint64_t keys[kItems];
    unsigned first = get_lane_index() * kItems;
#pragma unroll
    for (unsigned i = 0; i < kItems; i++)
      keys[i] = first + i < count_ ? (&storage_.get_key(first))[i] : UINT64_MAX;
    warp_sort(keys, ceil_div(count_, kItems));
#pragma unroll
    for (unsigned i = 0; i < kItems; i++)
      (&storage_.get_key(first))[i] = keys[i];
    __syncwarp();
  }

  /* Writes the new order, and replaces each key by its rotation's new depth and the rotation. */
  __device__ SubgroupMasks find_subgroups(KeyFormat format, unsigned subgroup_bits) {
    SubgroupMasks masks;
    uint64_t key_carry = ~storage_.get_key(0);
    Rotation rotation_carry = 0;
    __syncwarp();
    for (unsigned word_index = 0; word_index * kWarpSize < count_; word_index++) {
      unsigned i = word_index * kWarpSize + get_lane_index();
      uint64_t key = storage_.get_key(i);
      Rotation rotation = storage_.rotations[key % kMaxSmallGroupSize];
      bool starts =
          (key ^ shuffle_up_with_carry(key, key_carry)) >= kMaxSmallGroupSize || i >= count_;
      bool affects_output =
          order_affects_output(rotation, shuffle_up_with_carry(rotation, rotation_carry));
      unsigned start_lanes = __ballot_sync(kFullWarpMask, starts);
      unsigned change_lanes = __ballot_sync(kFullWarpMask, affects_output && !starts);
      if (get_lane_index() == word_index)
        masks = {start_lanes, change_lanes};
      if (i < count_) {
        RotationState rotation_state = storage_.states[i];
        order_[rotation_state.row] = rotation;
        uint32_t depth = rotation_state.depth +
                         format.get_depth(key << subgroup_bits, 64 - subgroup_bits - kIndexBits);
        storage_.get_key(i) = uint64_t(depth) << 32 | rotation;
      }
    }
    __syncwarp();
    return masks;
  }

  /* Propagates each bit of `set` upwards, to just below the next bit of `stops`. The lanes hold the
   * words of a 1024-bit integer; adding 1 to a run of ones clears the run and carries past it. */
  __device__ static unsigned propagate_bits_up(unsigned set, unsigned stops) {
    unsigned passes = ~stops | set;
    unsigned sum = passes + set;
    unsigned generate = __ballot_sync(kFullWarpMask, sum < passes);
    unsigned propagate = __ballot_sync(kFullWarpMask, sum == ~0u) | generate;
    sum += ((propagate + generate) ^ propagate ^ generate) >> get_lane_index() & 1;
    return (~sum & passes) | set;
  }

  /* Reverses the 1024 bits of the warp's words. */
  __device__ static unsigned reverse_warp_bits(unsigned word) {
    return __brev(__shfl_xor_sync(kFullWarpMask, word, kWarpSize - 1));
  }

  /* The indexes of all subgroups that have a bit set in `masks.changes`. */
  __device__ static unsigned find_unsorted_indexes(SubgroupMasks masks) {
    unsigned ends =
        __funnelshift_r(masks.starts, __shfl_down_sync(kFullWarpMask, masks.starts, 1), 1);
    unsigned tails = propagate_bits_up(masks.changes, masks.starts);
    return reverse_warp_bits(propagate_bits_up(reverse_warp_bits(tails), reverse_warp_bits(ends)));
  }

  __device__ void compact_unsorted_subgroups(SubgroupMasks masks) {
    if (get_lane_index() * kWarpSize >= count_)
      masks = {~0u, 0};
    unsigned unsorted_mask = find_unsorted_indexes(masks);
    unsigned kept_count = 0, subgroup_start = 0;
    for (unsigned pending_words = __ballot_sync(kFullWarpMask, unsorted_mask); pending_words;
         pending_words &= pending_words - 1) {
      unsigned word_index = __ffs(pending_words) - 1, i = word_index * kWarpSize + get_lane_index();
      unsigned starts = __shfl_sync(kFullWarpMask, masks.starts, word_index);
      bool keep = __shfl_sync(kFullWarpMask, unsorted_mask, word_index) >> get_lane_index() & 1;
      uint64_t key = storage_.get_key(i);
      uint32_t row = storage_.states[i].row, depth = key >> 32;
      bool deep = keep && UnsortedGroup{0, 0, depth, 0}.is_deep(bits_);
      if (__any_sync(kFullWarpMask, deep))
        defer_deep_subgroups(masks, deep && starts >> get_lane_index() & 1, i, row, depth);

      unsigned kept_lanes = __ballot_sync(kFullWarpMask, keep && !deep);
      unsigned earlier_starts = starts & kept_lanes & ~get_higher_lane_mask();
      if (earlier_starts)
        subgroup_start = kept_count + __popc(kept_lanes & ((1u << floor_log2(earlier_starts)) - 1));
      __syncwarp();
      if (keep && !deep) {
        unsigned index = kept_count + __popc(kept_lanes & get_lower_lane_mask());
        storage_.rotations[index] = Rotation(key);
        storage_.states[index] = {row, subgroup_start, depth};
      }
      subgroup_start = __shfl_sync(kFullWarpMask, subgroup_start, kWarpSize - 1);
      kept_count += __popc(kept_lanes);
    }
    count_ = kept_count;
    __syncwarp();
  }

  /* Appends the subgroups that start at lanes with `starts_deep_subgroup` to the next round's
   * list. */
  __device__ void defer_deep_subgroups(SubgroupMasks masks, bool starts_deep_subgroup,
                                       unsigned index, uint32_t row, uint32_t depth) const {
    unsigned end = count_;
    for (unsigned word_index = ceil_div(count_, kWarpSize); word_index-- > index / kWarpSize;) {
      unsigned starts = __shfl_sync(kFullWarpMask, masks.starts, word_index);
      starts &= word_index == index / kWarpSize ? get_higher_lane_mask() : kFullWarpMask;
      end = starts ? word_index * kWarpSize + __ffs(starts) - 1 : end;
    }
    if (starts_deep_subgroup)
      next_.get_large_group(atomicAdd(&next_.counts->large, 1)) = {group_.start + row, end - index,
                                                                   depth, group_.block};
  }

  Storage &storage_;
  BitString bits_;
  Rotation *order_;
  UnsortedGroup group_;
  GroupList next_;
  unsigned count_;
};

/* A block is one warp, so that the hardware evens out groups of very different cost. Bound by issue
 * rate, most of it in the sorting network. The registers allow as many warps as shared memory. */
__global__ void __maxnreg__(80) sort_small_group(SortState state, GroupList list, GroupList next) {
  __shared__ Storage storage;
  SmallSort(storage, state, list.get_small_group(blockIdx.x), next).sort_group();
}

} // namespace

void sort_small_groups(StreamScope &scope, const SortState &state, GroupList list, uint32_t count,
                       GroupList next) {
  NVTX3_FUNC_RANGE();
  scope.launch(sort_small_group, {count, kWarpSize}, state, list, next);
}

} // namespace gpf::bzip2
