/* The key functions with which a thread block splits a group. They are called by whole warps. */
#pragma once

#include "bzip2/compress/block_sort.cuh"

namespace gpf::bzip2 {

/* Index of the positions where a block deviates from a period, so that a query need not scan to
 * them. */
class PeriodBreaks {
public:
  static constexpr unsigned kCells = 1024;
  using Storage = uint32_t[kCells + 1]; /* the first break at or after the start of each cell */

  /* Called by the whole thread block. */
  __device__ void build(const BitString &bits, uint32_t period, Storage &next) {
    period_ = period;
    cell_bits_ = bits.size / kCells + 1;
    next_ = next;
    for (unsigned cell = threadIdx.x; cell < kCells; cell += blockDim.x)
      next[cell] = find_break(bits, min(cell * cell_bits_, bits.size), true);
    __syncthreads();
    if (threadIdx.x == 0) {
      unsigned cell = 0;
      while (cell + 1 < kCells && next[cell] == kNone)
        cell++;
      uint32_t nearest = next[kCells] = next[cell] + bits.size;
      for (cell = kCells; cell-- > 0;)
        next[cell] = nearest = min(nearest, next[cell]);
    }
    __syncthreads();
  }

  __device__ bool is_built() const { return period_ > 0; }

  /* Number of bits from `bit` that equal the bits one period earlier. Called by the whole warp. */
  __device__ uint32_t count_periodic_bits(const BitString &bits, uint32_t bit,
                                          bool is_active) const {
    bit = bits.wrap(bit - period_);
    unsigned cell = bit / cell_bits_;
    bool is_past_break = next_[cell] < bit;
    return min(find_break(bits, bit, is_past_break && is_active), next_[cell + is_past_break]) -
           bit;
  }

private:
  static constexpr uint32_t kNone = 1u << 30;

  /* The first break from `bit` to the end of its cell. */
  __device__ uint32_t find_break(const BitString &bits, uint32_t bit, bool is_active) const {
    uint32_t limit = is_active ? min(cell_bits_ - bit % cell_bits_, bits.size - bit) : 0;
    uint32_t length = bits.count_equal_bits(bit, bit + period_, limit);
    return length < limit ? bit + length : kNone;
  }

  uint32_t period_ = 0;
  uint32_t cell_bits_ = 0;
  const uint32_t *next_ = nullptr;
};

/* Keys relative to one rotation of the group or, if the common prefix is periodic, to the infinite
 * repetition of its period. Otherwise many overlapping rotations would each read the same run. */
struct PivotKeys {
  /* A match may be megabits long, and one warp compares all of it. */
  static constexpr unsigned kLoads = 4;

  BitString bits;
  KeyFormat format;
  uint32_t depth;
  Rotation pivot;
  PeriodBreaks breaks;

  __device__ uint64_t operator()(Rotation rotation, bool is_active) const {
    uint32_t bit = first_bit(rotation) + depth;
    uint32_t matched =
        breaks.is_built()
            ? min(breaks.count_periodic_bits(bits, bit, is_active), format.get_match_limit())
            : bits.count_equal_bits<kLoads>(bit, first_bit(pivot) + depth,
                                            is_active ? format.get_match_limit() : 0);
    return format.make_key(matched, bits.load_bits(bit + matched));
  }
};

} // namespace gpf::bzip2
