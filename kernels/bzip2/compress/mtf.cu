/* Move-to-front transform, in chunks. Only a run head, a byte that differs from the previous byte,
 * changes the list; the bytes between two heads encode as a zero run. The initial list of a chunk
 * is the byte values ordered by their most recent heads, which a scan over the chunks computes. */
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "bzip2/compress/stages.cuh"
#include "bzip2/compress/warp_sort.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kChunkBytes = 4096;
constexpr unsigned kWarps = 4;
constexpr unsigned kValuesPerLane = kByteValues / kWarpSize;
static_assert(GPF_BZ_MAX_BLOCK_BYTES <= kChunkBytes * kByteValues,
              "join_chunks scans one chunk per thread");

/* A position in the block, above the byte at that position in the low 8 bits. */
using RunHead = uint32_t;

/* find_run_heads() stores values for the chunk itself; scan_chunks() replaces them by their
 * exclusive prefix over the chunks. */
struct Chunk {
  uint32_t recency[kByteValues]; /* higher for a later head; 0 for none */
  uint32_t run_start;            /* the position after the last head; 0 for none */
  uint32_t symbol_count;         /* of the chunk itself: excludes the run before its first head */
  uint32_t head_count;           /* always of the chunk itself */
};

/* A run is encoded as its length plus one, in binary from the lowest bit, without the highest
 * bit. */
__device__ unsigned count_digits(uint32_t run) {
  return floor_log2(run + 1);
}

__device__ uint16_t *write_run(uint16_t *symbols, uint32_t run) {
  static_assert(GPF_BZ_RUNA == 0 && GPF_BZ_RUNB == 1);
  for (run++; run > 1; run /= 2)
    *symbols++ = run % 2;
  return symbols;
}

/* The front of the list at the start of a block. */
__device__ unsigned find_lowest_used_byte(const BlockInfo &info) {
  unsigned word = 0;
  while (info.used_bytes[word] == 0)
    word++;
  return 32 * word + __ffs(info.used_bytes[word]) - 1;
}

__device__ unsigned get_chunk_index() {
  return blockIdx.x * kWarps + threadIdx.x / kWarpSize;
}

/* One warp lists the heads of one chunk. Bound by issue rate. */
__global__ void __launch_bounds__(kWarps *kWarpSize)
    find_run_heads(Blocks blocks, const uint8_t *__restrict__ column, RunHead *__restrict__ heads,
                   Chunk *chunks) {
  constexpr unsigned kLoads = 8;
  __shared__ uint32_t recencies[kWarps][kByteValues];
  Block block = blocks.ranges[blockIdx.y];
  uint32_t first = get_chunk_index() * kChunkBytes;
  if (first >= block.size)
    return;
  uint32_t end = min(first + kChunkBytes, block.size);
  column += block.start;
  heads += block.start + first;
  uint32_t *recency = recencies[threadIdx.x / kWarpSize];
  for (unsigned value = get_lane_index(); value < kByteValues; value += kWarpSize)
    recency[value] = 0;

  /* Lanes past the end reread the last byte, which creates no head. */
  unsigned carry = first ? column[first - 1] : find_lowest_used_byte(blocks.infos[blockIdx.y]);
  unsigned head_count = 0;
  for (uint32_t row_start = first; row_start < end; row_start += kLoads * kWarpSize) {
    unsigned bytes[kLoads];
#pragma unroll
    for (unsigned i = 0; i < kLoads; i++)
      bytes[i] = column[min(row_start + i * kWarpSize + get_lane_index(), end - 1)];
#pragma unroll
    for (unsigned i = 0; i < kLoads; i++) {
      bool is_head = bytes[i] != shuffle_up_with_carry(bytes[i], carry);
      unsigned lanes = __ballot_sync(kFullWarpMask, is_head);
      if (is_head)
        heads[head_count + __popc(lanes & get_lower_lane_mask())] =
            (row_start + i * kWarpSize + get_lane_index()) << 8 | bytes[i];
      head_count += __popc(lanes);
    }
  }
  __syncwarp();

  uint32_t digit_count = 0;
#pragma unroll 4
  for (unsigned i = get_lane_index(); i < head_count; i += kWarpSize) {
    RunHead head = heads[i];
    digit_count += i ? count_digits((head >> 8) - (heads[i - 1] >> 8) - 1) : 0;
    atomicMax(&recency[uint8_t(head)], (head >> 8) + kByteValues + 1);
  }
  digit_count = warp_reduce_sum(digit_count);
  __syncwarp();

  Chunk &chunk = chunks[blocks.get_first_entry(blockIdx.y, kChunkBytes) + get_chunk_index()];
  for (unsigned value = get_lane_index(); value < kByteValues; value += kWarpSize)
    chunk.recency[value] = recency[value];
  if (get_lane_index() == 0) {
    chunk.run_start = head_count ? (heads[head_count - 1] >> 8) + 1 : 0;
    chunk.symbol_count = head_count + digit_count;
    chunk.head_count = head_count;
  }
}

/* Writes the last run, the end-of-block symbol and the padding, after `symbol_count` symbols. */
__device__ void end_block(BlockInfo &info, uint16_t *symbols, uint32_t symbol_count, uint32_t run) {
  symbol_count = write_run(symbols + symbol_count, run) - symbols;
  symbols[symbol_count++] = gpf_bz_get_alphabet_size(&info) - 1;
  info.symbol_count = symbol_count;
  while (symbol_count % GPF_BZ_GROUP_SYMBOLS)
    symbols[symbol_count++] = kPaddingSymbol;
}

/* One thread block scans the chunks of one block: first one thread per byte value, then one thread
 * per chunk. Bound by latency. */
__global__ void __launch_bounds__(kByteValues)
    scan_chunks(Blocks blocks, const RunHead *heads, Chunk *chunks, Symbols symbols) {
  constexpr unsigned kLoads = 16;
  using Scan = cub::BlockScan<uint32_t, kByteValues>;
  __shared__ Scan::TempStorage scans[2];
  Block block = blocks.ranges[blockIdx.x];
  BlockInfo &info = blocks.infos[blockIdx.x];
  unsigned chunk_count = ceil_div(block.size, kChunkBytes);
  chunks += blocks.get_first_entry(blockIdx.x, kChunkBytes);

  uint32_t latest = gpf_bz_uses_byte(&info, threadIdx.x) ? kByteValues - threadIdx.x : 0;
  for (unsigned first = 0; first < chunk_count; first += kLoads) {
    uint32_t chunk_recency[kLoads];
#pragma unroll
    for (unsigned i = 0; i < kLoads; i++)
      chunk_recency[i] = first + i < chunk_count ? chunks[first + i].recency[threadIdx.x] : 0;
#pragma unroll
    for (unsigned i = 0; i < kLoads; i++) {
      if (first + i < chunk_count)
        chunks[first + i].recency[threadIdx.x] = latest;
      latest = max(latest, chunk_recency[i]);
    }
  }

  Chunk *chunk = threadIdx.x < chunk_count ? chunks + threadIdx.x : nullptr;
  uint32_t run_start, last_run_start, prefix, symbol_count = 0;
  Scan(scans[0]).ExclusiveScan(chunk ? chunk->run_start : 0, run_start, 0u,
                               cuda::maximum<uint32_t>(), last_run_start);
  if (chunk && chunk->head_count)
    symbol_count = chunk->symbol_count +
                   count_digits((heads[block.start + threadIdx.x * kChunkBytes] >> 8) - run_start);
  Scan(scans[1]).ExclusiveSum(symbol_count, prefix, symbol_count);
  if (chunk) {
    chunk->run_start = run_start;
    chunk->symbol_count = prefix;
  }
  if (threadIdx.x == 0)
    end_block(info, symbols.get_block_symbols(blocks, blockIdx.x), symbol_count,
              block.size - last_run_start);
}

/* A warp's move-to-front list, which processes 32 bytes per step. */
class WarpMtfList {
public:
  __device__ void initialize(const uint32_t *recency) {
    uint32_t keys[kValuesPerLane];
#pragma unroll
    for (unsigned i = 0; i < kValuesPerLane; i++)
      keys[i] =
          ~recency[i * kWarpSize + get_lane_index()] << 8 | (i * kWarpSize + get_lane_index());
    warp_sort(keys);
#pragma unroll
    for (unsigned i = 0; i < kValuesPerLane; i++)
      set_entry(get_lane_index() * kValuesPerLane + i, uint8_t(keys[i]));
    __syncwarp();
  }

  /* Returns the list position of each lane's byte, as if the lanes ran sequentially: the number of
   * distinct values since its previous occurrence or, for a first occurrence, its old position plus
   * the number of values that earlier lanes moved in front of it. */
  __device__ unsigned move_to_front(uint8_t byte) {
    unsigned old_position = positions_[byte];
    unsigned equal_lanes = kFullWarpMask, deeper_lanes = 0;
#pragma unroll
    for (int bit = 7; bit >= 0; bit--) {
      unsigned bit_mask = old_position >> bit & 1 ? kFullWarpMask : 0;
      unsigned differing_lanes = __ballot_sync(kFullWarpMask, bit_mask) ^ bit_mask;
      deeper_lanes |= equal_lanes & differing_lanes & ~bit_mask;
      equal_lanes &= ~differing_lanes;
    }
    unsigned earlier = equal_lanes & get_lower_lane_mask();
    unsigned previous_occurrence = earlier ? 1u << floor_log2(earlier) : 0;
    unsigned first_lanes = __ballot_sync(kFullWarpMask, !earlier);

    unsigned repeated =
        previous_occurrence; /* lanes whose values occur again at or before this lane */
#pragma unroll
    for (unsigned step = 1; step < kWarpSize; step *= 2)
      repeated |= __shfl_up_sync(kFullWarpMask, repeated, step);
    unsigned position =
        earlier ? __popc(~repeated & get_lower_lane_mask() & -previous_occurrence)
                : old_position + __popc(deeper_lanes & first_lanes & get_lower_lane_mask());

    bool is_last = !(equal_lanes & get_higher_lane_mask());
    unsigned last_lanes = __ballot_sync(kFullWarpMask, is_last);
    remove_entries(old_position, is_last, __ballot_sync(kFullWarpMask, !deeper_lanes));
    if (is_last)
      set_entry(__popc(last_lanes & get_higher_lane_mask()), byte);
    __syncwarp();
    return position;
  }

private:
  static constexpr uint16_t kRemoved = kByteValues;

  __device__ void set_entry(unsigned position, uint8_t byte) {
    values_[position] = byte;
    positions_[byte] = position;
  }

  /* Removes entries and compacts the list towards the back, from the position of `deepest_lanes` to
   * the front. */
  __device__ void remove_entries(unsigned position, bool is_removed, unsigned deepest_lanes) {
    __syncwarp();
    if (is_removed)
      values_[position] = kRemoved;
    __syncwarp();
    unsigned gaps_behind = 0;
    for (int row = __shfl_sync(kFullWarpMask, position, floor_log2(deepest_lanes)) / kWarpSize;
         row >= 0; row--) {
      unsigned index = row * kWarpSize + get_lane_index();
      unsigned value = values_[index];
      unsigned gaps = __ballot_sync(kFullWarpMask, value == kRemoved);
      __syncwarp();
      if (value != kRemoved)
        set_entry(index + gaps_behind + __popc(gaps & get_higher_lane_mask()), value);
      gaps_behind += __popc(gaps);
    }
    __syncwarp();
  }

  uint16_t values_[kByteValues];
  uint8_t positions_[kByteValues];
};

/* One warp writes the symbols of one chunk, one run head per lane. Bound by issue rate. */
__global__ void __launch_bounds__(kWarps *kWarpSize)
    write_symbols(Blocks blocks, const RunHead *__restrict__ heads, const Chunk *chunks,
                  Symbols symbols) {
  using Scan = cub::WarpScan<uint32_t>;
  __shared__ WarpMtfList lists[kWarps];
  __shared__ Scan::TempStorage scans[kWarps];
  Block block = blocks.ranges[blockIdx.y];
  if (get_chunk_index() * kChunkBytes >= block.size)
    return;
  const Chunk &chunk = chunks[blocks.get_first_entry(blockIdx.y, kChunkBytes) + get_chunk_index()];
  unsigned head_count = chunk.head_count;
  if (head_count == 0)
    return;
  heads += block.start + get_chunk_index() * kChunkBytes;
  uint16_t *output = symbols.get_block_symbols(blocks, blockIdx.y) + chunk.symbol_count;
  uint32_t carry = chunk.run_start;
  WarpMtfList &list = lists[threadIdx.x / kWarpSize];
  list.initialize(chunk.recency);

  RunHead next = heads[min(get_lane_index(), head_count - 1)];
  for (unsigned i = get_lane_index(); i - get_lane_index() < head_count; i += kWarpSize) {
    RunHead head = next;
    next = heads[min(i + kWarpSize, head_count - 1)];
    unsigned position = list.move_to_front(uint8_t(head));
    uint32_t run = (head >> 8) - shuffle_up_with_carry((head >> 8) + 1, carry);
    uint32_t prefix, total;
    Scan(scans[threadIdx.x / kWarpSize])
        .ExclusiveSum(i < head_count ? count_digits(run) + 1 : 0, prefix, total);
    if (i < head_count)
      *write_run(output + prefix, run) = position + 1;
    output += total;
  }
}

} // namespace

Symbols move_to_front(StreamScope &scope, const Blocks &blocks, const uint8_t *last_column) {
  NVTX3_FUNC_RANGE();
  Symbols symbols = {
      scope.allocate<uint16_t>(Symbols::get_group_capacity(blocks) * GPF_BZ_GROUP_SYMBOLS)};
  auto *heads = scope.allocate<RunHead>(blocks.capacity);
  auto *chunks = scope.allocate<Chunk>(blocks.get_entry_count(kChunkBytes));
  Shape chunk_shape = {{ceil_div(blocks.max_block_size, kChunkBytes * kWarps), blocks.count},
                       kWarps * kWarpSize};
  scope.launch(find_run_heads, chunk_shape, blocks, last_column, heads, chunks);
  scope.launch(scan_chunks, {blocks.count, kByteValues}, blocks, heads, chunks, symbols);
  scope.launch(write_symbols, chunk_shape, blocks, heads, chunks, symbols);
  return symbols;
}

} // namespace gpf::bzip2
