/* Hash chains: for each cell, the distance to the previous cell that starts with the same key. */
#include "deflate/stages.cuh"

namespace gpf::deflate {
namespace {

/* Keys are prefetched one group of this many steps ahead of the table accesses. */
constexpr unsigned kSteps = 16;
constexpr unsigned kGroupCells = kSteps * kWarpSize;
static_assert(2 * kGroupCells * 4 < kOverreadBytes);

/* Each segment first hashes the preceding window, so shorter segments duplicate more work. */
constexpr unsigned kSegmentWindows = 2;
__host__ __device__ constexpr unsigned get_window_cells(unsigned cell_bytes) {
  return kWindowBytes / cell_bytes / kGroupCells * kGroupCells;
}

/* A hash table of 32 KiB. Half that size makes photos 1% larger. */
constexpr unsigned kSlotBits = 13;
/* An entry is a position relative to the preceding window, above a tag of further hash bits. The
 * tag rejects most false positives, each of which would cost the parser an uncoalesced load. */
constexpr unsigned kTagBits = 14;
constexpr unsigned kTagMask = (1 << kTagBits) - 1;
/* Biases positions, so that an empty entry is outside every window. */
constexpr unsigned kFirstPosition = 2 * kWindowBytes;
static_assert(kFirstPosition + (1 + kSegmentWindows) * kWindowBytes < 1 << (32 - kTagBits));

/* The keys of a lane's cells, one per step, as the aligned words that contain them. */
template <unsigned kCell, unsigned kKey>
class Keys {
public:
  __device__ Keys(const TiledInput &input, unsigned first_cell)
      : words_(reinterpret_cast<const uint32_t *>(input.bytes + input.get_buffer_offset()) +
               first_cell * kCell / 4),
        row_stride_(input.hints.row_stride) {
    if constexpr (kCell > 1) {
      const unsigned last_byte = (first_cell + threadIdx.x + 1) * kCell - 1;
      column_ = last_byte % row_stride_;
      shift_ = (last_byte / row_stride_ + 1) % kCell;
    }
  }

  __device__ void load_group() {
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      offsets_[step] = threadIdx.x * kCell + shift_;
      for (unsigned i = 0; i < kWords; i++)
        loaded_[step][i] = __ldg(words_ + offsets_[step] / 4 + step * kWarpSize * kCell / 4 + i);
      if constexpr (kCell > 1)
        advance_step();
    }
    words_ += kGroupCells * kCell / 4;
  }

  /* Relative to the start of the group. */
  __device__ unsigned get_position(unsigned step) const {
    return step * kWarpSize * kCell + offsets_[step];
  }

  /* Multiplication by odd constants keeps distinct short keys distinct. Shifting a multiplier left
   * discards the bytes after the key. */
  __device__ uint32_t get_hash(unsigned step) const {
    constexpr uint32_t kLowMultiplier = 0x9e3779b1, kHighMultiplier = 0x85ebca6b;
    const uint32_t *source = loaded_[step];
    uint32_t low_word = __funnelshift_r(source[0], source[1], 8 * offsets_[step]);
    if constexpr (kKey <= 4)
      return low_word * (kLowMultiplier << 8 * (4 - kKey));
    else
      return low_word * kLowMultiplier + __funnelshift_r(source[1], source[2], 8 * offsets_[step]) *
                                             (kHighMultiplier << 8 * (8 - kKey));
  }

private:
  static constexpr unsigned kWords = ceil_div(kKey + 3, 4);

  /* Each row's prefix byte shifts the cell boundaries by one. */
  __device__ void advance_step() {
    column_ += kWarpSize * kCell;
    if (column_ >= row_stride_) {
      column_ -= row_stride_;
      shift_ = shift_ + 1 == kCell ? 0 : shift_ + 1;
    }
  }

  const uint32_t *words_;
  const unsigned row_stride_;
  unsigned column_ = 0;
  unsigned shift_ = 0;
  unsigned offsets_[kSteps];
  uint32_t loaded_[kSteps][kWords];
};

/* Looks up and then inserts 32 consecutive cells. A lookup therefore never returns a cell of the
 * same step, and a slot keeps the highest position regardless of lane order. */
__device__ unsigned lookup_and_insert(uint32_t *table, uint32_t hash, unsigned position) {
  uint32_t *slot = table + (hash >> (32 - kSlotBits));
  uint32_t entry = position << kTagBits | (hash >> (32 - kSlotBits - kTagBits) & kTagMask);
  uint32_t difference = entry - *slot;
  __syncwarp();
  /* Within a run all lanes would contend for one slot, which a later pixel overwrites anyway. */
  if (__shfl_down_sync(kFullWarpMask, hash, 2) != hash || threadIdx.x + 2 >= kWarpSize)
    atomicMax(slot, entry);
  __syncwarp();
  /* A tag mismatch rotates into the high bits. */
  uint32_t distance = __funnelshift_r(difference, difference, kTagBits);
  return distance <= kWindowBytes ? distance : 0;
}

/* Returns the distance in lanes to the nearest lower lane with the same `hash`, or 0. */
__device__ unsigned find_previous_lane(uint32_t hash) {
  const unsigned lower_peers =
      __funnelshift_rc(0, __match_any_sync(kFullWarpMask, hash), threadIdx.x);
  return (__clz(lower_peers) + 1) % (kWarpSize + 1);
}

template <unsigned kCell, unsigned kKey>
__device__ void build_segment_chain(const TiledInput &input, uint32_t *table, uint16_t *chain) {
  const unsigned begin = blockIdx.x * kSegmentWindows * get_window_cells(kCell);
  const unsigned end =
      min(begin + kSegmentWindows * get_window_cells(kCell), ceil_div(input.size, kCell));
  const unsigned origin = begin - min(begin, get_window_cells(kCell));

  Keys<kCell, kKey> keys(input, origin);
  keys.load_group();
  for (unsigned first_cell = origin; first_cell < end; first_cell += kGroupCells) {
    uint32_t hashes[kSteps];
    unsigned positions[kSteps];
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      hashes[step] = keys.get_hash(step);
      positions[step] = kFirstPosition + (first_cell - origin) * kCell + keys.get_position(step);
    }
    keys.load_group();

    unsigned distances[kSteps];
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++)
      distances[step] = lookup_and_insert(table, hashes[step], positions[step]);
    if (first_cell < begin)
      continue;
    /* Matches within a step are recorded only for the short key. */
#pragma unroll
    for (unsigned step = 0; step < kSteps; step++) {
      const unsigned lane_distance =
          kKey == get_short_key_bytes(kCell) ? find_previous_lane(hashes[step]) : 0;
      chain[first_cell + step * kWarpSize + threadIdx.x] =
          lane_distance ? lane_distance * kCell : distances[step];
    }
  }
}

/* One single-warp block per segment and key size. Only a few hash tables fit in a multiprocessor,
 * so the kernel is bound by the issue rate of one warp. */
template <unsigned kCell>
__global__ void __launch_bounds__(kWarpSize) build_chains(TiledInput input, HashChains chains) {
  __shared__ uint4 table[(1 << kSlotBits) / 4];
  for (unsigned i = threadIdx.x; i < G_N_ELEMENTS(table); i += kWarpSize)
    table[i] = {};
  __syncwarp();
  const unsigned offset = blockIdx.y * chains.stride;
  if (blockIdx.z == 0)
    build_segment_chain<kCell, get_short_key_bytes(kCell)>(input, &table->x,
                                                           chains.short_key + offset);
  else
    build_segment_chain<kCell, 2 * get_short_key_bytes(kCell)>(input, &table->x,
                                                               chains.long_key + offset);
}

} // namespace

HashChains build_hash_chains(StreamScope &scope, const TiledInput &input) {
  NVTX3_FUNC_RANGE();
  const unsigned cell_count = ceil_div(input.size, input.get_cell_bytes());
  const unsigned stride = ceil_div(cell_count, kGroupCells) * kGroupCells;
  const unsigned segment_count =
      ceil_div(cell_count, kSegmentWindows * get_window_cells(input.get_cell_bytes()));
  const size_t count = size_t(input.buffer_count) * stride;
  HashChains chains = {scope.allocate<uint16_t>(count), scope.allocate<uint16_t>(count), stride};
  scope.launch(select_by_cell_size(input, [](auto cell) { return &build_chains<cell()>; }),
               {{segment_count, input.buffer_count, 2}, kWarpSize}, input, chains);
  return chains;
}

} // namespace gpf::deflate
