/* Encodes a batch in one launch. The work is divided by output, so every store is a whole vector,
 * wherever lines and frames end. */
#include <nvtx3/nvtx3.hpp>

#include "base64/encode.h"
#include "base64/segment_table.cuh"
#include "base64/vectors.cuh"

namespace gpf::base64 {
namespace {

constexpr unsigned kThreadsPerBlock = 256;
/* Enough loads in flight to hide the memory latency. */
constexpr unsigned kVectorsPerThread = 4;
constexpr unsigned kStrideBytes = kThreadsPerBlock * kVectorBytes;
constexpr unsigned kTileBytes = kStrideBytes * kVectorsPerThread;

/* A carried group is four symbols, and a final group may have three that the fast path cannot
 * write. Either can contain or adjoin a CRLF. */
constexpr unsigned kEdgeBytes = 6;

__device__ unsigned find_span(const SegmentTable<GpfBase64Span> &spans, unsigned low,
                              uint32_t offset) {
  for (unsigned high = spans.row_count - 1; low < high;) {
    unsigned middle = (low + high) / 2;
    if (spans[middle].end <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Whether encode_vector() can write this range of the output. */
__device__ bool is_interior(const GpfBase64EncodeParameters &parameters, const GpfBase64Span &span,
                            uint32_t offset, uint32_t size) {
  return parameters.line_length >= kVectorBytes && offset >= span.body_offset + kEdgeBytes &&
         offset + size + kEdgeBytes <= span.tail_offset;
}

/* The 16 symbols whose bits start `bit_offset` bits below the top of `input[byte_offset]`. */
__device__ void load_symbols(const uint8_t *input, uint32_t byte_offset, unsigned bit_offset,
                             const uint8_t *symbols, uint32_t (&text)[4]) {
  auto *words = reinterpret_cast<const uint32_t *>(input) + byte_offset / 4;
  uint32_t big_endian[4];
  for (int i = 0; i < 4; i++)
    big_endian[i] = __byte_perm(__ldg(words + i), 0, 0x0123);
  uint32_t bits[3];
  for (int i = 0; i < 3; i++)
    bits[i] = __funnelshift_l(big_endian[i + 1], big_endian[i], byte_offset % 4 * 8 + bit_offset);

  uint32_t groups[4] = {bits[0] >> 8, __funnelshift_r(bits[1], bits[0], 16),
                        __funnelshift_r(bits[2], bits[1], 24), bits[2]};
  for (int i = 0; i < 4; i++)
    text[i] = pack_bytes(symbols[groups[i] >> 18 & 63], symbols[groups[i] >> 12 & 63],
                         symbols[groups[i] >> 6 & 63], symbols[groups[i] & 63]);
}

/* Inserts the last `size` bytes of a CRLF at `byte_index`, shifting the following bytes. */
__device__ void insert_break(uint32_t (&text)[4], unsigned byte_index, unsigned size) {
  uint32_t line_ending = size == 1 ? 0x0a0a0a0a : byte_index % 2 ? 0x0d0a0d0a : 0x0a0d0a0d;
  for (int i = 3; i >= 0; i--) {
    uint32_t shifted = __funnelshift_l(i > 0 ? text[i - 1] : 0, text[i], 8 * size);
    text[i] = select_bits(get_prefix_mask(byte_index, i), text[i],
                          select_bits(get_prefix_mask(byte_index + size, i), line_ending, shifted));
  }
}

template <bool kIsWrapped>
__device__ uint4 encode_vector(const GpfBase64EncodeParameters &parameters,
                               const GpfBase64Span &span, const uint8_t *input,
                               const uint8_t *symbols, uint32_t offset) {
  uint32_t symbol_index = offset - span.body_offset;
  unsigned break_index = kVectorBytes;
  unsigned break_size = parameters.break_size;
  if (kIsWrapped) {
    uint32_t pitch = parameters.line_length + parameters.break_size;
    uint32_t line_index = (symbol_index + span.column) / pitch;
    int break_distance = parameters.line_length - (symbol_index + span.column - line_index * pitch);
    bool is_after_cr = break_distance < 0;
    symbol_index -= line_index * parameters.break_size + is_after_cr;
    break_index = min(max(break_distance, 0), int(kVectorBytes));
    break_size -= is_after_cr;
  }

  uint32_t text[4];
  uint32_t byte_offset =
      span.input_offset - span.carried_count + symbol_index - (symbol_index + 3) / 4;
  load_symbols(input, byte_offset, symbol_index * 6 % 8, symbols, text);
  if (kIsWrapped)
    insert_break(text, break_index, break_size);
  return {text[0], text[1], text[2], text[3]};
}

/* Encodes a vector that contains a prefix, padding, span boundaries or lines shorter than itself.
 */
__device__ __noinline__ uint4 encode_edge(const GpfBase64EncodeParameters &parameters,
                                          const SegmentTable<GpfBase64Span> &spans,
                                          unsigned span_index, const uint8_t *input,
                                          uint32_t offset, uint32_t size) {
  GpfBase64Span span = spans[span_index];
  uint64_t low = 0;
  uint64_t high = 0;
  for (unsigned i = 0; i < kVectorBytes && offset + i < size; i++) {
    while (span.end <= offset + i)
      span = spans[++span_index];
    uint64_t byte = gpf_base64_encode_byte_at(&parameters, &span, input, offset + i);
    (i < 8 ? low : high) |= byte << (i % 8 * 8);
  }
  return {uint32_t(low), uint32_t(low >> 32), uint32_t(high), uint32_t(high >> 32)};
}

/* A block writes a tile of 16 KiB, a warp 512 contiguous bytes per step, and a thread 16 of them.
 * The 64 symbols occupy half the shared memory banks, so lookups have no bank conflicts. Bound by
 * memory bandwidth, though with line breaks it does not saturate an H200. */
template <bool kIsWrapped>
__global__ void __launch_bounds__(kThreadsPerBlock)
    encode_tiles(const __grid_constant__ GpfBase64EncodeParameters parameters,
                 const __grid_constant__ SegmentTable<GpfBase64Span> spans, const uint8_t *input,
                 uint4 *__restrict__ output, uint32_t size) {
  __shared__ uint8_t symbols[64];
  if (threadIdx.x < 64)
    symbols[threadIdx.x] = gpf_base64_encode_symbol(threadIdx.x, parameters.alphabet);
  uint32_t tile_offset = blockIdx.x * kTileBytes;
  unsigned span_index = find_span(spans, 0, tile_offset);
  GpfBase64Span span = spans[span_index];
  __syncthreads();

  uint32_t first_offset = tile_offset + threadIdx.x * kVectorBytes;
  if (is_interior(parameters, span, tile_offset, kTileBytes)) {
#pragma unroll
    for (unsigned i = 0; i < kVectorsPerThread; i++)
      output[first_offset / kVectorBytes + i * kThreadsPerBlock] = encode_vector<kIsWrapped>(
          parameters, span, input, symbols, first_offset + i * kStrideBytes);
    return;
  }
#pragma unroll 1
  for (uint32_t offset = first_offset; offset < min(size, tile_offset + kTileBytes);
       offset += kStrideBytes) {
    span_index = find_span(spans, span_index, offset);
    span = spans[span_index];
    output[offset / kVectorBytes] =
        is_interior(parameters, span, offset, kVectorBytes)
            ? encode_vector<kIsWrapped>(parameters, span, input, symbols, offset)
            : encode_edge(parameters, spans, span_index, input, offset, size);
  }
}

gboolean encode_base64(GpfExecutor *executor, const GpfBase64EncodeJob *job, GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  uint32_t size = job->output->size;
  bool is_wrapped = job->parameters->line_length != GPF_BASE64_UNWRAPPED;
  scope.launch(is_wrapped ? encode_tiles<true> : encode_tiles<false>,
               {ceil_div(size, kTileBytes), kThreadsPerBlock}, *job->parameters,
               upload_segment_table(scope, job->spans, job->span_count), job->input->data,
               reinterpret_cast<uint4 *>(job->output->data), size);
  return scope.wait();
}

} // namespace
} // namespace gpf::base64

const GpfBase64EncodeOps gpf_base64_encode_cuda = {gpf::base64::encode_base64};
