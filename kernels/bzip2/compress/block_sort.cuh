/* Types shared by the files of the block sort. block_sort.cu describes the algorithm. */
#pragma once

#include "bzip2/compress/stages.cuh"
#include "bzip2/compress/warp_sort.cuh"

namespace gpf::bzip2 {

/* A rotation: its starting bit offset in the block, above its last byte in the low 8 bits. */
using Rotation = uint32_t;

__device__ inline Rotation make_rotation(uint32_t first_bit, uint8_t last_byte) {
  return first_bit << 8 | last_byte;
}

__device__ inline uint32_t first_bit(Rotation rotation) {
  return rotation >> 8;
}

__device__ inline bool is_origin(Rotation rotation) {
  return first_bit(rotation) == 0;
}

/* Whether swapping two rotations would change the output. */
__device__ inline bool order_affects_output(Rotation a, Rotation b) {
  return uint8_t(a) != uint8_t(b) || is_origin(min(a, b));
}

/* Maximum rotation count that one warp sorts: 16 keys per lane fill its register budget. */
constexpr unsigned kMaxSmallGroupSize = 512;
/* A group whose common prefix has this many bits is "deep". It is sorted by a whole thread block,
 * which handles periodic data. */
constexpr unsigned kDeepPrefixBits = 1 << 14;
/* Maximum number of bits that a warp compares with a pivot in one round. */
constexpr unsigned kMaxWarpMatchBits = 2047;
/* Reads may extend this many bits past twice the length of a block. */
constexpr unsigned kOverreadBits = kMaxWarpMatchBits + 1 + 128;

/* A block as a cyclic bit string, whose rotations sort in the same order as those of its bytes. */
struct BitString {
  const uint4 *windows; /* window i holds 128 bits from bit 64 i, so any 64 need one load */
  uint32_t size;

  __device__ uint32_t wrap(uint32_t bit) const { return min(bit, bit - size); }

  __device__ uint64_t load_bits(uint32_t bit) const {
    bit = wrap(bit);
    uint4 window = __ldg(windows + bit / 64);
    if (bit & 32)
      window = {window.y, window.z, window.w, 0};
    return uint64_t(__funnelshift_l(window.y, window.x, bit)) << 32 |
           __funnelshift_l(window.z, window.y, bit);
  }

  /* Length of the common prefix at bit offsets `a` and `b`, up to `limit`. Called by the whole
   * warp. Each lane compares independently until few lanes remain; the warp then processes those
   * one by one, with kLoads loads in flight per lane. */
  template <unsigned kLoads = 1>
  __device__ uint32_t count_equal_bits(uint32_t a, uint32_t b, uint32_t limit) const {
    uint32_t length = a == b ? limit : 0;
    bool is_matching = length < limit;
    unsigned pending_lanes = __ballot_sync(kFullWarpMask, is_matching);
    for (unsigned step = 0; pending_lanes && step <= 2 * unsigned(__popc(pending_lanes)); step++) {
      if (is_matching) {
        unsigned equal = __clzll(load_bits(a + length) ^ load_bits(b + length));
        length += equal;
        is_matching = equal == 64 && length < limit;
      }
      pending_lanes = __ballot_sync(kFullWarpMask, is_matching);
    }
    for (; pending_lanes; pending_lanes &= pending_lanes - 1) {
      unsigned lane = __ffs(pending_lanes) - 1;
      uint32_t extra_length =
          count_equal_bits_in_warp<kLoads>(__shfl_sync(kFullWarpMask, a + length, lane),
                                           __shfl_sync(kFullWarpMask, b + length, lane),
                                           __shfl_sync(kFullWarpMask, limit - length, lane));
      length += lane == get_lane_index() ? extra_length : 0;
    }
    return min(length, limit);
  }

private:
  template <unsigned kLoads>
  __device__ uint32_t count_equal_bits_in_warp(uint32_t a, uint32_t b, uint32_t limit) const {
    constexpr unsigned kBitsPerWarpLoad = 64 * kWarpSize;
    for (uint32_t first = 64 * get_lane_index();; first += kLoads * kBitsPerWarpLoad) {
      unsigned equal[kLoads];
#pragma unroll
      for (unsigned i = 0; i < kLoads; i++) {
        uint32_t thread_offset = min(first + i * kBitsPerWarpLoad, limit);
        unsigned equal_bits = __clzll(load_bits(a + thread_offset) ^ load_bits(b + thread_offset));
        equal[i] = thread_offset < limit ? equal_bits : 0;
      }
#pragma unroll
      for (unsigned i = 0; i < kLoads; i++)
        if (unsigned mismatch_lanes = __ballot_sync(kFullWarpMask, equal[i] < 64))
          return __shfl_sync(kFullWarpMask, first + i * kBitsPerWarpLoad + equal[i],
                             __ffs(mismatch_lanes) - 1);
    }
  }
};

/* A 64-bit key that sorts rotations by their first difference from a pivot: first the smaller
 * rotations, by ascending match length; then those that match for all `match_limit` bits; then the
 * larger ones, by descending match length. The low bits of the key are the bits after the match.
 * With a `match_limit` of 0, they are the whole key. */
class KeyFormat {
public:
  __device__ explicit KeyFormat(uint32_t match_limit)
      : match_limit_(match_limit), rank_bits_(floor_log2(4 * match_limit + 1)) {}

  __device__ uint32_t get_match_limit() const { return match_limit_; }

  __device__ uint64_t make_key(uint32_t matched, uint64_t next_bits) const {
    uint32_t rank = next_bits >> 63 ? 2 * match_limit_ - matched : matched;
    return uint64_t(rank) << (32 - rank_bits_) << 32 | next_bits >> rank_bits_;
  }

  /* Common prefix length of all rotations whose keys share the first `key_bits` bits of `key`. */
  __device__ uint32_t get_depth(uint64_t key, unsigned key_bits) const {
    return get_matched_bits(key) + key_bits - rank_bits_;
  }

  /* Common prefix length of all rotations whose keys are between `low` and `high`. */
  __device__ uint32_t get_common_depth(uint64_t low, uint64_t high) const {
    unsigned equal = __clzll(low ^ high);
    return equal >= rank_bits_ ? get_depth(low, equal)
                               : min(get_matched_bits(low), get_matched_bits(high));
  }

private:
  __device__ uint32_t get_matched_bits(uint64_t key) const {
    uint32_t rank = key >> 32 >> (32 - rank_bits_);
    return min(rank, 2 * match_limit_ - rank);
  }

  uint32_t match_limit_;
  unsigned rank_bits_;
};

/* A range of rows whose set of rotations is known, but not their order. */
struct UnsortedGroup {
  uint32_t start;
  uint32_t size;
  uint32_t depth; /* lower bound of the common prefix length, in bits */
  uint32_t block;

  __device__ bool is_deep(const BitString &bits) const {
    return depth >= min(kDeepPrefixBits, bits.size);
  }
};

struct GroupCounts {
  uint32_t small; /* sorted by a warp */
  uint32_t large; /* large or deep: split by a thread block */
};

/* The groups of one round. Small groups fill the array from the front, large ones from the back. */
struct GroupList {
  UnsortedGroup *groups;
  uint32_t capacity;
  GroupCounts *counts;

  __device__ UnsortedGroup &get_small_group(uint32_t index) const { return groups[index]; }
  __device__ UnsortedGroup &get_large_group(uint32_t index) const {
    return groups[capacity - 1 - index];
  }
};

/* The last three arrays have one entry per byte of block data. */
struct SortState {
  BitString *bits; /* one per block */
  Rotation *order;
  Rotation *unsorted;
  uint16_t *buckets;
};

/* Sets `state.bits`, `state.unsorted` and each block's `used_bytes`. */
void recode_blocks(StreamScope &scope, const Blocks &blocks, const uint8_t *block_data,
                   const SortState &state);

/* Each of these refines the order, and appends the remaining unsorted groups to `next`. */
void split_blocks(StreamScope &scope, const Blocks &blocks, const SortState &state, GroupList next);
void split_large_groups(StreamScope &scope, const SortState &state, GroupList list, uint32_t count,
                        GroupList next);
void sort_small_groups(StreamScope &scope, const SortState &state, GroupList list, uint32_t count,
                       GroupList next);

} // namespace gpf::bzip2
