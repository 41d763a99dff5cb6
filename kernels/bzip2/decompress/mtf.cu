/* Decodes Huffman codes to the last column: symbols, inverse move-to-front and zero runs.
 *
 * A chunk's initial list is unknown. So it is decoded with the identity list, which gives indexes
 * into the true list and the permutation that the chunk applies to it. Composing the permutations
 * gives each chunk its initial list. Each digit of a zero run is written as a separate run. */
#include <cub/block/block_scan.cuh>

#include "bzip2/decompress/runs.cuh"
#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

constexpr unsigned kListBytes = 256, kListVectors = kListBytes / sizeof(uint4);
constexpr unsigned kDecodeThreads = 128; /* their lists take 32 KiB */
constexpr unsigned kExpandThreads = 256;
/* A digit with this exponent makes a run too long for any block, so the exponent saturates
 * there. */
constexpr unsigned kMaxExponent = 20;

/* `digit << exponent` times the byte at `index`. A chunk's first digits may continue a run of the
 * previous chunk, and are then `leading`: their true exponent is higher. */
struct Run {
  uint32_t index, digit, exponent, leading;

  __device__ uint32_t pack() const { return index | digit << 8 | exponent << 10 | leading << 15; }
  __device__ static Run unpack(uint32_t bits) {
    return {bits & 255, bits >> 8 & 3, bits >> 10 & 31, bits >> 15};
  }
};
constexpr unsigned kRunsPerVector = sizeof(uint4) / sizeof(uint16_t);
static_assert(GPF_BZ_CHUNK_SYMBOLS % kRunsPerVector == 0);

struct alignas(16) Extent {
  uint32_t leading_bytes; /* assuming that the previous chunk has no trailing digits */
  uint32_t other_bytes;
  uint32_t trailing_digits;
  uint32_t offset; /* in the block data */
};

struct Scratch {
  PerBlock<uint16_t> runs;
  PerBlock<uint8_t> lists; /* a chunk's permutation, and later its initial list */
  PerBlock<Extent> extents;

  Scratch(ScratchAllocator &allocator, unsigned stride)
      : runs(allocator.allocate<uint16_t>(count_chunks(stride) * GPF_BZ_CHUNK_SYMBOLS)),
        lists(allocator.allocate<uint8_t>(count_chunks(stride) * kListBytes)),
        extents(allocator.allocate<Extent>(count_chunks(stride))) {}

  __host__ __device__ static unsigned count_chunks(unsigned symbols) {
    return ceil_div(symbols, GPF_BZ_CHUNK_SYMBOLS);
  }
};

/* One thread's reader of the Huffman codes of a chunk. */
class SymbolReader {
public:
  __device__ SymbolReader(const uint8_t *window, uint32_t size, GpfBzChunk chunk)
      : window_(window), size_(size), word_(chunk.start / 32), bit_offset_(chunk.start % 32),
        selectors_(chunk.selectors) {
    for (uint32_t &word : words_)
      word = gpf_bz_load_word(window_, size_, word_++);
  }

  __device__ uint32_t read_symbol(const GpfBzCode *codes) {
    const GpfBzCode *code = &codes[selectors_ & 15];
    const uint32_t peeked_bits =
        __funnelshift_l(words_[1], words_[0], bit_offset_) >> (32 - GPF_BZ_PEEK_BITS);
    const uint32_t length = gpf_bz_get_code_length(code, peeked_bits);
    if ((bit_offset_ += length) >= 32) {
      bit_offset_ -= 32;
      words_[0] = words_[1];
      words_[1] = words_[2];
      words_[2] = gpf_bz_load_word(window_, size_, word_++);
    }
    if (--remaining_symbols_ == 0) {
      remaining_symbols_ = GPF_BZ_GROUP_SYMBOLS;
      selectors_ >>= 4;
    }
    return gpf_bz_get_code_symbol(code, peeked_bits, length);
  }

private:
  const uint8_t *window_;
  uint32_t size_, word_, bit_offset_, selectors_;
  uint32_t words_[3]; /* the third is prefetched */
  uint32_t remaining_symbols_ = GPF_BZ_GROUP_SYMBOLS;
};

/* One thread's list: a column of vectors in shared memory, so that threads never share a bank. */
class ThreadMtfList {
public:
  __device__ explicit ThreadMtfList(uint4 *column) : column_(column) {
    for (uint32_t i = 0, word = 0x03020100; i < kListVectors; i++, word += 0x10101010)
      get_vector(i) = {word, word + 0x04040404, word + 0x08080808, word + 0x0c0c0c0c};
  }

  __device__ uint32_t move_to_front(unsigned position) {
    const unsigned last = position / sizeof(uint4), byte = position % sizeof(uint4);
    const uint4 kept = get_vector(last);
    const uint32_t value =
        __byte_perm(byte < 8 ? kept.x : kept.z, byte < 8 ? kept.y : kept.w, byte % 8) & 255;
    uint32_t previous_word = value << 24;
#pragma unroll 2
    for (unsigned i = 0; i < last; i++) {
      const uint4 moved = get_vector(i);
      get_vector(i) = shift_bytes_up(previous_word, moved);
      previous_word = moved.w;
    }
    const uint4 pushed = shift_bytes_up(previous_word, kept);
    const int bits = 8 * (byte + 1);
    get_vector(last) = {splice(pushed.x, kept.x, bits), splice(pushed.y, kept.y, bits - 32),
                        splice(pushed.z, kept.z, bits - 64), splice(pushed.w, kept.w, bits - 96)};
    return value;
  }

  __device__ void store(uint8_t *destination) {
    for (unsigned i = 0; i < kListVectors; i++)
      reinterpret_cast<uint4 *>(destination)[i] = get_vector(i);
  }

private:
  /* Shifts all bytes up by one, and shifts in the high byte of `previous_word`. */
  __device__ static uint4 shift_bytes_up(uint32_t previous_word, uint4 v) {
    return {__funnelshift_l(previous_word, v.x, 8), __funnelshift_l(v.x, v.y, 8),
            __funnelshift_l(v.y, v.z, 8), __funnelshift_l(v.z, v.w, 8)};
  }

  /* The low `bits` bits of `low` and the remaining bits of `high`. `bits` is clamped to 0 to 32. */
  __device__ static uint32_t splice(uint32_t low, uint32_t high, int bits) {
    const uint32_t from_low = __funnelshift_lc(~0u, 0, max(bits, 0));
    return (low & from_low) | (high & ~from_low);
  }

  __device__ uint4 &get_vector(unsigned i) { return column_[i * kDecodeThreads]; }
  uint4 *column_;
};

/* Converts `symbol` to a run, and adds the run to `extent`. */
__device__ Run decode_symbol(uint32_t symbol, ThreadMtfList &list, Extent &extent) {
  const bool is_digit = symbol <= GPF_BZ_RUNB;
  const Run run = {list.move_to_front(is_digit ? 0 : symbol - 1), is_digit ? symbol + 1 : 1,
                   is_digit ? extent.trailing_digits : 0, is_digit && extent.other_bytes == 0};
  extent.leading_bytes += run.leading ? run.digit << run.exponent : 0;
  extent.other_bytes += run.leading ? 0 : run.digit << run.exponent;
  extent.trailing_digits = is_digit ? min(run.exponent + 1, kMaxExponent) : 0;
  return run;
}

/* One thread decodes one chunk, and a thread block shares one bzip2 block's codes. Bound by shared
 * memory: a warp moves as many vectors as its largest list position needs. */
__global__ void __launch_bounds__(kDecodeThreads)
    decode_chunks(const uint8_t *window, uint32_t size, BlockBatch block_batch, Scratch scratch) {
  __shared__ GpfBzCode codes[GPF_BZ_MAX_TABLES];
  __shared__ uint4 lists[kListVectors][kDecodeThreads];
  const Block &block = block_batch.blocks[blockIdx.y];
  const unsigned chunk_count = Scratch::count_chunks(block.symbol_count);
  if (blockIdx.x * kDecodeThreads >= chunk_count)
    return;
  copy_words(&codes, &block.header->codes);
  __syncthreads();
  const unsigned chunk = blockIdx.x * kDecodeThreads + threadIdx.x;
  if (chunk >= chunk_count)
    return;

  SymbolReader symbols(window, size, get_chunks(block.header)[chunk]);
  ThreadMtfList list(&lists[0][threadIdx.x]);
  Extent extent = {};
  const unsigned first = chunk * GPF_BZ_CHUNK_SYMBOLS;
  const unsigned count = min(GPF_BZ_CHUNK_SYMBOLS, block.symbol_count - first);
  auto *vectors = reinterpret_cast<uint4 *>(scratch.runs[blockIdx.y] + first);
  for (unsigned decoded_count = 0; decoded_count < count; decoded_count += kRunsPerVector) {
    uint32_t words[4] = {};
#pragma unroll
    for (unsigned i = 0; i < kRunsPerVector; i++)
      if (decoded_count + i < count)
        words[i / 2] |= decode_symbol(symbols.read_symbol(codes), list, extent).pack()
                        << i % 2 * 16;
    *vectors++ = {words[0], words[1], words[2], words[3]};
  }
  list.store(scratch.lists[blockIdx.y] + chunk * kListBytes);
  scratch.extents[blockIdx.y][chunk] = extent;
}

__device__ unsigned count_preceding_digits(const Extent *extents, unsigned chunk) {
  return chunk > 0 ? extents[chunk - 1].trailing_digits : 0;
}

/* Sets each chunk's offset. Returns the block data length, or an out-of-range value on overflow. */
__device__ uint32_t compute_chunk_offsets(Extent *extents, unsigned chunk_count) {
  using Scan = cub::BlockScan<uint32_t, kListBytes, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  uint32_t length = 0;
  for (unsigned first = 0; first < chunk_count; first += kListBytes) {
    const unsigned chunk = first + threadIdx.x;
    uint64_t bytes = 0;
    if (chunk < chunk_count)
      bytes = (uint64_t(extents[chunk].leading_bytes) << count_preceding_digits(extents, chunk)) +
              extents[chunk].other_bytes;
    uint32_t offset, total;
    Scan(storage).ExclusiveSum(uint32_t(min(bytes, uint64_t(1) << kMaxExponent)), offset, total);
    if (chunk < chunk_count)
      extents[chunk].offset = length + offset;
    length += total;
    __syncthreads();
  }
  return length;
}

/* One thread block iterates over the chunks of one bzip2 block, one thread per list entry. Bound by
 * the latency of one barrier per chunk. */
__global__ void __launch_bounds__(kListBytes)
    compose_chunk_lists(BlockBatch block_batch, Scratch scratch) {
  constexpr unsigned kLoadsInFlight = 16; /* even, since the two lists alternate */
  __shared__ uint8_t lists[2][kListBytes];
  Block &block = block_batch.blocks[blockIdx.x];
  const unsigned chunk_count = Scratch::count_chunks(block.symbol_count);
  const uint32_t length = compute_chunk_offsets(scratch.extents[blockIdx.x], chunk_count);
  if (threadIdx.x == 0) {
    block.origin = block.header->origin;
    block.randomised = block.header->randomised;
    block.length = length <= block.capacity && block.origin < length ? length : 0;
  }

  uint8_t *entries = scratch.lists[blockIdx.x] + threadIdx.x;
  uint8_t value = block.header->values[threadIdx.x];
  for (unsigned first = 0; first < chunk_count; first += kLoadsInFlight) {
    uint8_t sources[kLoadsInFlight];
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++)
      sources[i] = first + i < chunk_count ? entries[(first + i) * kListBytes] : 0;
#pragma unroll
    for (unsigned i = 0; i < kLoadsInFlight; i++) {
      if (first + i < chunk_count)
        entries[(first + i) * kListBytes] = value;
      lists[i % 2][threadIdx.x] = value;
      __syncthreads();
      value = lists[i % 2][sources[i]];
    }
  }
}

/* One warp writes the bytes of one chunk at a time, one run per lane. Bound by issue rate. */
__global__ void __launch_bounds__(kExpandThreads)
    expand_chunks(BlockBatch block_batch, Scratch scratch) {
  const Block &block = block_batch.blocks[blockIdx.y];
  const Extent *extents = scratch.extents[blockIdx.y];
  const unsigned chunk_count = block.length > 0 ? Scratch::count_chunks(block.symbol_count) : 0;
  for (unsigned chunk = (blockIdx.x * kExpandThreads + threadIdx.x) / kWarpSize;
       chunk < chunk_count; chunk += gridDim.x * kExpandThreads / kWarpSize) {
    const uint8_t *list = scratch.lists[blockIdx.y] + chunk * kListBytes;
    const unsigned carried = count_preceding_digits(extents, chunk);
    const unsigned end = min((chunk + 1) * GPF_BZ_CHUNK_SYMBOLS, block.symbol_count);
    uint8_t *out = block_batch.get_data(blockIdx.y) + extents[chunk].offset;
    for (unsigned first = chunk * GPF_BZ_CHUNK_SYMBOLS; first < end; first += kWarpSize) {
      const unsigned i = first + get_lane_index();
      const Run run = Run::unpack(i < end ? __ldg(scratch.runs[blockIdx.y] + i) : 0);
      out = write_runs(out, __ldg(list + run.index),
                       run.digit << (run.exponent + (run.leading ? carried : 0)));
    }
  }
}

} // namespace

void load_mtf_kernels(StreamScope &scope) {
  preload_kernels(scope, decode_chunks, compose_chunk_lists, expand_chunks);
}

size_t get_mtf_scratch_bytes(unsigned stride) {
  ScratchAllocator allocator(nullptr, 1);
  const Scratch measured(allocator, stride);
  return allocator.get_allocated_bytes();
}

void invert_mtf(StreamScope &scope, const GpfBytes &window, const BlockBatch &block_batch,
                uint8_t *memory) {
  NVTX3_FUNC_RANGE();
  ScratchAllocator allocator(memory, block_batch.count);
  const Scratch scratch(allocator, block_batch.stride);
  const dim3 grid(ceil_div(Scratch::count_chunks(block_batch.stride), kDecodeThreads),
                  block_batch.count);
  scope.launch(decode_chunks, {grid, kDecodeThreads}, window.data, uint32_t(window.size),
               block_batch, scratch);
  scope.launch(compose_chunk_lists, {block_batch.count, kListBytes}, block_batch, scratch);
  /* Up to four chunks for each warp. */
  const unsigned expand_grid_width =
      ceil_div(Scratch::count_chunks(block_batch.stride), 4 * kExpandThreads / kWarpSize);
  scope.launch(expand_chunks, {{expand_grid_width, block_batch.count}, kExpandThreads}, block_batch,
               scratch);
}

} // namespace gpf::bunzip
