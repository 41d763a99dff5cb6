/* Resolves matches. The symbols are divided into equal segments, regardless of blocks and streams,
 * so the parallelism follows the output size. Within a segment, each symbol becomes a byte or a
 * marker for the window before the segment. The end of each segment then maps one window to the
 * next; a scan composes these maps, and the markers are replaced. */
#include <nvtx3/nvtx3.hpp>

#include "common/warp.cuh"
#include "deflate/inflate/stages.cuh"

namespace gpf::inflate {
namespace {

constexpr int kWindowSize = GPF_DEFLATE_WINDOW_BYTES;
/* Longer segments have fewer windows to compose, and shorter ones more parallelism. */
constexpr unsigned kSegmentSize = 8 * kWindowSize;

constexpr unsigned kResolveThreads = 512;
constexpr unsigned kRowsPerWarp = kMaxContinuationSpan / kWarpSize;
constexpr unsigned kStepSize = kResolveThreads * kRowsPerWarp;
/* With this flag and without GPF_SYMBOL_REFERENCE, a symbol is an index in the current step. */
constexpr unsigned kStepIndexFlag = 0x4000;
static_assert(kStepSize <= kStepIndexFlag && kSegmentSize % kStepSize == 0);

constexpr unsigned kScanRadix = 4;
constexpr unsigned kLinearThreads = 256;
constexpr unsigned kVectorSize = sizeof(uint4) / sizeof(uint16_t);

/* The window before each segment. */
struct Windows {
  const uint16_t *first;
  unsigned stride;

  __device__ const uint16_t *operator[](unsigned segment) const { return first + segment * stride; }
};

__device__ bool is_step_index(unsigned symbol) {
  return symbol / kStepIndexFlag == 1;
}

/* Replaces each continuation in a warp's rows by the symbol that it continues. */
__device__ void fill_continuations(unsigned (&rows)[kRowsPerWarp]) {
  unsigned carry = 0;
#pragma unroll
  for (unsigned &symbol : rows) {
    const unsigned heads =
        __ballot_sync(kFullWarpMask, symbol != kContinuation) & ~get_higher_lane_mask();
    const unsigned head = __shfl_sync(kFullWarpMask, symbol, floor_log2(heads | 1));
    symbol = heads ? head : carry;
    carry = __shfl_sync(kFullWarpMask, symbol, kWarpSize - 1);
  }
}

/* Pointer jumping: each round doubles the number of matches that an index has followed. */
__device__ void resolve_step_indexes(unsigned (&rows)[kRowsPerWarp], unsigned first_index) {
  __shared__ uint16_t step[kStepSize];
  for (bool is_unresolved = true;;) {
    if (is_unresolved) {
      is_unresolved = false;
#pragma unroll
      for (unsigned row = 0; row < kRowsPerWarp; row++) {
        step[first_index + row * kWarpSize] = rows[row];
        is_unresolved |= is_step_index(rows[row]);
      }
    }
    if (!__syncthreads_or(is_unresolved))
      return;
    if (is_unresolved) {
#pragma unroll
      for (unsigned &symbol : rows)
        if (is_step_index(symbol))
          symbol = step[symbol - kStepIndexFlag];
    }
    __syncthreads();
  }
}

/* A thread block owns a segment, and takes it in steps of 4,096 symbols. A warp owns 8 rows of 32,
 * so the lanes of one match read adjacent symbols. Bound by instruction issue rate and barriers. */
__global__ void __launch_bounds__(kResolveThreads)
    resolve_segments(uint16_t *symbols, unsigned size) {
  uint16_t *segment = symbols + blockIdx.x * kSegmentSize;
  const int segment_size = min(size - blockIdx.x * kSegmentSize, kSegmentSize);
  const int first_index = get_warp_index() * kMaxContinuationSpan + get_lane_index();
  for (int step_start = 0; step_start < segment_size; step_start += kStepSize) {
    uint16_t *column = segment + step_start + first_index;
    unsigned rows[kRowsPerWarp];
#pragma unroll
    for (unsigned row = 0; row < kRowsPerWarp; row++)
      rows[row] = column[row * kWarpSize];
    fill_continuations(rows);

#pragma unroll
    for (int row = 0; row < int(kRowsPerWarp); row++) {
      if (!(rows[row] & GPF_SYMBOL_REFERENCE))
        continue;
      const int distance = rows[row] - GPF_SYMBOL_REFERENCE + 1;
      const int source = step_start + first_index + row * int(kWarpSize) - distance;
      rows[row] = source >= step_start ? kStepIndexFlag | (source - step_start)
                  : source >= 0        ? segment[source]
                                       : GPF_SYMBOL_REFERENCE | (kWindowSize + source);
    }
    resolve_step_indexes(rows, first_index);

#pragma unroll
    for (unsigned row = 0; row < kRowsPerWarp; row++)
      column[row * kWarpSize] = rows[row];
    __syncthreads();
  }
}

/* One pass of the scan, with a thread for each symbol. A marker in `input` refers to the window
 * `span` segments earlier, and one in `output` to that kScanRadix times as far. The first window
 * has no markers. Bound by memory latency. */
__global__ void __launch_bounds__(kLinearThreads)
    compose_windows(Windows input, unsigned span, uint16_t *output) {
  const unsigned index = blockIdx.x * kLinearThreads + threadIdx.x;
  const unsigned segment = index / kWindowSize;
  unsigned symbol = input[segment][index % kWindowSize];
  for (unsigned hop = 1; hop < kScanRadix && symbol & GPF_SYMBOL_REFERENCE; hop++)
    symbol = input[segment - hop * span][symbol - GPF_SYMBOL_REFERENCE];
  output[index] = symbol;
}

/* A thread owns 8 symbols. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kLinearThreads)
    replace_markers(const uint16_t *symbols, unsigned size, Windows windows, uint8_t *output) {
  const unsigned index = (blockIdx.x * kLinearThreads + threadIdx.x) * kVectorSize;
  if (index >= size)
    return;
  const uint16_t *window = windows[index / kSegmentSize];
  const uint4 vector = *reinterpret_cast<const uint4 *>(symbols + index);
  const uint32_t pairs[] = {vector.x, vector.y, vector.z, vector.w};
  uint32_t words[2] = {};
#pragma unroll
  for (unsigned i = 0; i < kVectorSize; i++) {
    const unsigned symbol = pairs[i / 2] >> i % 2 * 16 & 0xffff;
    words[i / 4] |= (symbol & GPF_SYMBOL_REFERENCE ? window[symbol - GPF_SYMBOL_REFERENCE] : symbol)
                    << i % 4 * 8;
  }
  *reinterpret_cast<uint2 *>(output + index) = {words[0], words[1]};
}

} // namespace

uint16_t *allocate_symbols(StreamScope &scope, size_t size) {
  static_assert(kContinuation % 256 == kContinuation / 256);
  const size_t padded_size = ceil_div(size, kStepSize) * kStepSize;
  uint16_t *window = scope.allocate<uint16_t>(kWindowSize + padded_size);
  if (!window)
    return nullptr;
  scope.fill(window + kWindowSize, kContinuation % 256, padded_size);
  return window + kWindowSize;
}

void resolve_matches(StreamScope &scope, uint16_t *symbols, size_t size) {
  NVTX3_FUNC_RANGE();
  scope.launch(resolve_segments, {unsigned(ceil_div(size, kSegmentSize)), kResolveThreads}, symbols,
               unsigned(size));
}

void resolve_markers(StreamScope &scope, const uint16_t *symbols, size_t size, uint8_t *output) {
  NVTX3_FUNC_RANGE();
  const unsigned segment_count = ceil_div(size, kSegmentSize);
  const size_t window_symbols = size_t(segment_count) * kWindowSize;
  uint16_t *buffers = scope.allocate<uint16_t>(2 * window_symbols);
  if (!scope.is_ok())
    return;

  Windows windows = {symbols - kWindowSize, kSegmentSize};
  for (unsigned span = 1, pass = 0; span < segment_count; span *= kScanRadix, pass++) {
    uint16_t *composed = buffers + pass % 2 * window_symbols;
    scope.launch(compose_windows, make_linear_shape(window_symbols, kLinearThreads), windows, span,
                 composed);
    windows = {composed, kWindowSize};
  }
  scope.launch(replace_markers, make_linear_shape(ceil_div(size, kVectorSize), kLinearThreads),
               symbols, unsigned(size), windows, output);
}

} // namespace gpf::inflate
