/* Recodes each block with an order-preserving prefix code that is shorter for frequent bytes.
 * Rotations sort in the same order, but 64 bits span 13 bytes of English text instead of 8. */
#include <cub/block/block_scan.cuh>

#include "bzip2/compress/block_sort.cuh"
#include "common/bit_writer.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = kByteValues;
constexpr unsigned kBytesPerThread = 16;
constexpr unsigned kTileBytes = kThreads * kBytesPerThread;
constexpr unsigned kMaxTiles = ceil_div(GPF_BZ_MAX_BLOCK_BYTES, kTileBytes);
static_assert(kMaxTiles <= kThreads, "make_code scans one tile per thread");

/* Each used byte value has a weight of at least the block size divided by this, which keeps codes
 * under 18 bits. */
constexpr unsigned kMinWeightDivisor = 1024;

/* A recoded block is never longer than the original. */
constexpr unsigned kBytesPerWord = 4;
constexpr unsigned kPaddingWords = 1; /* read_cyclic_bits() reads two words at a time */
constexpr unsigned kBytesPerWindow = 8;
constexpr unsigned kPaddingWindows = kOverreadBits / 64 + 1;

using Scan = cub::BlockScan<uint32_t, kThreads>;

struct Code {
  uint32_t value : 24;
  uint32_t length : 8;
};

struct Tile {
  uint16_t counts[kByteValues];
  uint32_t first_bit;
};

__device__ void load_tile(const uint8_t *block_data, uint32_t size, uint8_t *bytes) {
#pragma unroll
  for (unsigned i = 0; i < kBytesPerThread; i++) {
    unsigned index = i * kThreads + threadIdx.x;
    bytes[index] = index < size ? __ldg(block_data + index) : 0;
  }
}

/* One thread block computes the byte histogram of one tile. Bound by shared-memory atomics. */
__global__ void __launch_bounds__(kThreads)
    count_bytes(Blocks blocks, const uint8_t *__restrict__ block_data, Tile *tiles) {
  __shared__ uint32_t counts[kByteValues];
  Block block = blocks.ranges[blockIdx.y];
  uint32_t first = blockIdx.x * kTileBytes;
  if (first >= block.size)
    return;
  unsigned bytes[kBytesPerThread];
#pragma unroll
  for (unsigned i = 0; i < kBytesPerThread; i++) {
    uint32_t index = first + i * kThreads + threadIdx.x;
    bytes[i] = index < block.size ? block_data[block.start + index] : kByteValues;
  }
  counts[threadIdx.x] = 0;
  __syncthreads();
#pragma unroll
  for (unsigned byte : bytes)
    if (byte < kByteValues)
      atomicAdd(&counts[byte], 1);
  __syncthreads();
  tiles[blocks.get_first_entry(blockIdx.y, kTileBytes) + blockIdx.x].counts[threadIdx.x] =
      counts[threadIdx.x];
}

/* The path to `leaf` in the tree that splits the weight as evenly as possible at each node. `sums`
 * holds the exclusive prefix sums of the leaf weights, followed by the total. */
__device__ Code build_balanced_code(const uint32_t *sums, unsigned leaf_count, unsigned leaf) {
  Code code = {0, leaf_count == 1};
  for (unsigned low = 0, high = leaf_count; high - low > 1;) {
    unsigned split = low + 1;
    while (split + 1 < high && sums[split] + sums[split + 1] < sums[low] + sums[high])
      split++;
    code.value = code.value * 2 + (leaf >= split);
    code.length++;
    (leaf >= split ? low : high) = split;
  }
  return code;
}

/* The code of this thread's byte value, which occurs `count` times. */
__device__ Code select_code(uint32_t count, uint32_t block_size, Scan::TempStorage &scan) {
  __shared__ uint32_t sums[kByteValues + 1];
  uint32_t leaf, leaf_count, sum, bits;
  Scan(scan).ExclusiveSum(count > 0, leaf, leaf_count);
  __syncthreads();
  Scan(scan).InclusiveSum(count ? count + ceil_div(block_size, kMinWeightDivisor) : 0, sum);
  if (count)
    sums[leaf + 1] = sum;
  if (threadIdx.x == 0)
    sums[0] = 0;
  __syncthreads();
  Code code = count ? build_balanced_code(sums, leaf_count, leaf) : Code{0, 0};
  Scan(scan).ExclusiveSum(count * code.length, sum, bits);
  return bits <= 8 * block_size ? code : Code{threadIdx.x, 8};
}

/* One thread block builds one block's code, one thread per byte value, and then computes the bit
 * offset of each tile. Bound by latency. */
__global__ void __launch_bounds__(kThreads)
    make_code(Blocks blocks, Tile *tiles, const uint4 *windows, Code *codes, BitString *bits) {
  __shared__ Scan::TempStorage scan;
  __shared__ uint32_t lengths[kByteValues];
  uint32_t size = blocks.ranges[blockIdx.x].size;
  unsigned tile_count = ceil_div(size, kTileBytes);
  tiles += blocks.get_first_entry(blockIdx.x, kTileBytes);

  uint32_t count = 0;
#pragma unroll 16
  for (unsigned tile = 0; tile < tile_count; tile++)
    count += tiles[tile].counts[threadIdx.x];
  unsigned used_bytes = __ballot_sync(kFullWarpMask, count > 0);
  if (get_lane_index() == 0)
    blocks.infos[blockIdx.x].used_bytes[threadIdx.x / kWarpSize] = used_bytes;
  Code code = select_code(count, size, scan);
  codes[blockIdx.x * kByteValues + threadIdx.x] = code;
  lengths[threadIdx.x] = code.length;
  __syncthreads();

  uint32_t tile_bits = 0, first_bit, bit_count;
  if (threadIdx.x < tile_count)
    for (unsigned byte = 0; byte < kByteValues; byte++)
      tile_bits += tiles[threadIdx.x].counts[byte] * lengths[byte];
  Scan(scan).ExclusiveSum(tile_bits, first_bit, bit_count);
  if (threadIdx.x < tile_count)
    tiles[threadIdx.x].first_bit = first_bit;
  if (threadIdx.x == 0)
    bits[blockIdx.x] = {
        windows + blocks.get_first_entry(blockIdx.x, kBytesPerWindow, kPaddingWindows), bit_count};
}

/* One thread block encodes one tile, kBytesPerThread consecutive bytes per thread, and lists the
 * rotations that start in it. Bound by issue rate. */
__global__ void __launch_bounds__(kThreads)
    encode_tiles(Blocks blocks, const uint8_t *block_data, const Tile *tiles, const Code *all_codes,
                 uint32_t *words, Rotation *rotations) {
  __shared__ Scan::TempStorage scan;
  __shared__ Code codes[kByteValues];
  __shared__ alignas(16) uint8_t bytes[kTileBytes];
  __shared__ Rotation
      staged[kTileBytes + kTileBytes / kWarpSize]; /* padded against bank conflicts */
  Block block = blocks.ranges[blockIdx.y];
  uint32_t first = blockIdx.x * kTileBytes;
  if (first >= block.size)
    return;
  uint32_t size = min(kTileBytes, block.size - first);
  load_tile(block_data + block.start + first, size, bytes);
  codes[threadIdx.x] = all_codes[blockIdx.y * kByteValues + threadIdx.x];
  uint8_t previous_byte = block_data[block.start + (first ? first : block.size) - 1];
  uint32_t tile_bit = tiles[blocks.get_first_entry(blockIdx.y, kTileBytes) + blockIdx.x].first_bit;
  __syncthreads();

  unsigned thread_offset = threadIdx.x * kBytesPerThread;
  alignas(16) uint8_t thread_bytes[kBytesPerThread];
  *reinterpret_cast<uint4 *>(thread_bytes) = *reinterpret_cast<uint4 *>(bytes + thread_offset);
  Code thread_codes[kBytesPerThread];
  uint32_t bit = 0;
#pragma unroll
  for (unsigned i = 0; i < kBytesPerThread; i++) {
    thread_codes[i] = thread_offset + i < size ? codes[thread_bytes[i]] : Code{0, 0};
    bit += thread_codes[i].length;
  }
  Scan(scan).ExclusiveSum(bit, bit);
  bit += tile_bit;

  BitWriter<BitOrder::kMsbFirst> writer(
      words + blocks.get_first_entry(blockIdx.y, kBytesPerWord, kPaddingWords), bit);
  previous_byte = thread_offset ? bytes[thread_offset - 1] : previous_byte;
#pragma unroll
  for (unsigned i = 0; i < kBytesPerThread; i++) {
    staged[thread_offset + thread_offset / kWarpSize + i] =
        make_rotation(bit, i ? thread_bytes[i - 1] : previous_byte);
    writer.put(thread_codes[i].value, thread_codes[i].length);
    bit += thread_codes[i].length;
  }
  writer.finish();
  __syncthreads();
  for (unsigned i = threadIdx.x; i < size; i += kThreads)
    rotations[block.start + first + i] = staged[i + i / kWarpSize];
}

/* Reads 32 bits of a cyclic string of `size` bits. In `words`, zeros follow the string. */
__device__ uint32_t read_cyclic_bits(const uint32_t *words, uint32_t size, uint32_t bit) {
  uint32_t result = 0;
  bit = bit < size ? bit : bit % size;
  for (uint32_t filled_bits = 0; filled_bits < 32; filled_bits += size - bit, bit = 0)
    result |= __funnelshift_l(__byte_perm(words[bit / 32 + 1], 0, 0x0123),
                              __byte_perm(words[bit / 32], 0, 0x0123), bit) >>
              filled_bits;
  return result;
}

/* A thread fills a few windows. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kThreads)
    make_windows(Blocks blocks, const uint32_t *words, const BitString *bits, uint4 *windows) {
  uint32_t size = bits[blockIdx.y].size;
  words += blocks.get_first_entry(blockIdx.y, kBytesPerWord, kPaddingWords);
  windows += blocks.get_first_entry(blockIdx.y, kBytesPerWindow, kPaddingWindows);
  for (uint32_t bit = 64 * (blockIdx.x * kThreads + threadIdx.x); bit <= size + kOverreadBits;
       bit += 64 * gridDim.x * kThreads)
    windows[bit / 64] = {
        read_cyclic_bits(words, size, bit), read_cyclic_bits(words, size, bit + 32),
        read_cyclic_bits(words, size, bit + 64), read_cyclic_bits(words, size, bit + 96)};
}

} // namespace

void recode_blocks(StreamScope &scope, const Blocks &blocks, const uint8_t *block_data,
                   const SortState &state) {
  NVTX3_FUNC_RANGE();
  size_t word_count = blocks.get_entry_count(kBytesPerWord, kPaddingWords);
  auto *tiles = scope.allocate<Tile>(blocks.get_entry_count(kTileBytes));
  auto *codes = scope.allocate<Code>(blocks.count * kByteValues);
  auto *words = scope.allocate<uint32_t>(word_count);
  auto *windows = scope.allocate<uint4>(blocks.get_entry_count(kBytesPerWindow, kPaddingWindows));
  Shape tile_shape = {{ceil_div(blocks.max_block_size, kTileBytes), blocks.count}, kThreads};

  scope.fill(words, 0, word_count);
  scope.launch(count_bytes, tile_shape, blocks, block_data, tiles);
  scope.launch(make_code, {blocks.count, kThreads}, blocks, tiles, windows, codes, state.bits);
  scope.launch(encode_tiles, tile_shape, blocks, block_data, tiles, codes, words, state.unsorted);
  scope.launch(make_windows, tile_shape, blocks, words, state.bits, windows);
}

} // namespace gpf::bzip2
