/* Decodes text in regular lines, in one pass. See lines.h. */
#include <algorithm>
#include <nvtx3/nvtx3.hpp>

#include "base64/decode_cuda.cuh"
#include "base64/lines.h"
#include "base64/vectors.cuh"
#include "common/warp.cuh"

namespace gpf::base64 {
namespace {

constexpr unsigned kThreadsPerBlock = 256;
/* Enough loads in flight to hide the memory latency. */
constexpr unsigned kVectorsPerThread = 4;
constexpr unsigned kVectorsPerTile = kThreadsPerBlock * kVectorsPerThread;
static_assert(kVectorBytes == GPF_BASE64_VECTOR_SIZE &&
              kVectorBytes >= GPF_BASE64_MAX_HEADER_SYMBOLS);

/* For a smaller text, decode_chunks() takes less time than reading the sample. */
constexpr size_t kMinTextBytes = 64 * GPF_KIB;

/* The index of the first vector that sets each alphabet's bit. A non-symbol or a missing line break
 * sets both, so the text is valid up to the larger index. */
struct FirstVectors {
  uint32_t standard;
  uint32_t url;
};

/* Loads the 16 symbols of a vector, omitting the line break that the layout predicts before or
 * among them. Returns GPF_BASE64_NON_SYMBOL if that line break is missing. */
template <bool kIsWrapped>
__device__ unsigned load_symbols(const GpfBase64LineLayout &layout, const uint8_t *text,
                                 const uint8_t *kinds, uint32_t vector_index,
                                 uint32_t (&symbols)[4]) {
  uint32_t offset = layout.start + vector_index * kVectorBytes;
  unsigned break_index = kVectorBytes;
  if (kIsWrapped) {
    uint32_t symbol_index = layout.column + vector_index * kVectorBytes;
    uint32_t line_index = symbol_index / layout.line_length;
    offset += line_index * layout.break_size;
    break_index = min((line_index + 1) * layout.line_length - 1 - symbol_index, kVectorBytes);
  }

  constexpr int kWordCount = kIsWrapped ? 6 : 5;
  uint32_t words[kWordCount];
  for (int i = 0; i < kWordCount; i++)
    words[i] = __ldg(reinterpret_cast<const uint32_t *>(text) + offset / 4 + i);
  for (int i = 0; i < kWordCount - 1; i++)
    words[i] = __funnelshift_r(words[i], words[i + 1], offset * 8);
  for (int i = 0; i < 4; i++)
    symbols[i] = !kIsWrapped
                     ? words[i]
                     : select_bits(get_prefix_mask(break_index, i), words[i],
                                   __funnelshift_r(words[i], words[i + 1], 8 * layout.break_size));

  if (!kIsWrapped || break_index == kVectorBytes)
    return 0;
  const uint8_t *line_break = text + offset + break_index;
  bool is_break = (kinds[__ldg(line_break)] == GPF_BASE64_LINE_END) &
                  (kinds[__ldg(line_break + layout.break_size - 1)] == GPF_BASE64_LINE_END);
  return is_break ? 0 : GPF_BASE64_NON_SYMBOL;
}

/* Writes 12 bytes, and returns the OR of the kinds, packed in four bytes. */
__device__ uint32_t decode_symbols(const uint32_t (&symbols)[4], const uint8_t *kinds,
                                   uint32_t *bytes) {
  uint32_t kind_union = 0;
  uint32_t groups[4];
  for (int i = 0; i < 4; i++) {
    uint32_t packed_kinds =
        pack_bytes(kinds[symbols[i] & 0xff], kinds[__byte_perm(symbols[i], 0, 0x4441)],
                   kinds[__byte_perm(symbols[i], 0, 0x4442)], kinds[symbols[i] >> 24]);
    kind_union |= packed_kinds;
    packed_kinds &= 0x01010101u * GPF_BASE64_VALUE_MASK;
    groups[i] = __dp4a(packed_kinds, 0x01400000u, __dp4a(packed_kinds, 0x00000140u, 0u) << 12);
  }
  bytes[0] = __byte_perm(groups[0], groups[1], 0x6012);
  bytes[1] = __byte_perm(groups[1], groups[2], 0x5601);
  bytes[2] = __byte_perm(groups[2], groups[3], 0x4560);
  return kind_union;
}

/* Lowers `*first_vector` to the warp's first vector with the bit `alphabet`, unless `known_first`
 * is in an earlier tile. That avoids atomics in all but the first blocks. */
__device__ void record_first_vector(const uint32_t (&kind_union)[kVectorsPerThread],
                                    unsigned alphabet, uint32_t tile_start, uint32_t known_first,
                                    uint32_t *first_vector) {
  uint32_t mask = known_first < tile_start ? 0 : 0x01010101u * alphabet;
  uint32_t all_kinds = 0;
  for (uint32_t kinds : kind_union)
    all_kinds |= kinds;
  if (!__any_sync(kFullWarpMask, all_kinds & mask))
    return;
#pragma unroll
  for (unsigned i = 0; i < kVectorsPerThread; i++) {
    unsigned lane_mask = __ballot_sync(kFullWarpMask, kind_union[i] & mask);
    if (lane_mask) {
      if (int(get_lane_index()) == __ffs(lane_mask) - 1)
        atomicMin(first_vector, tile_start + i * kThreadsPerBlock + threadIdx.x);
      return;
    }
  }
}

/* A block decodes a tile of 16,384 symbols, a warp 512 contiguous symbols per step, and a thread 16
 * of them. Their 12 bytes are staged in shared memory, to be stored as whole vectors. Bound by
 * memory bandwidth, though it does not saturate an H200. */
template <bool kIsWrapped>
__global__ void __launch_bounds__(kThreadsPerBlock)
    decode_tiles(const __grid_constant__ GpfBase64LineLayout layout, const uint8_t *text,
                 uint8_t *output, FirstVectors *first_vectors) {
  __shared__ uint8_t kinds[256];
  __shared__ uint4 decoded[kVectorsPerTile * 3 / 4];
  uint32_t tile_start = blockIdx.x * kVectorsPerTile;
  FirstVectors known_first_vectors = {__ldcg(&first_vectors->standard),
                                      __ldcg(&first_vectors->url)};
  fill_kind_table(kinds);
  __syncthreads();

  uint32_t kind_union[kVectorsPerThread];
  uint32_t symbols[kVectorsPerThread][4];
#pragma unroll
  for (unsigned i = 0; i < kVectorsPerThread; i++) {
    uint32_t vector_index =
        min(tile_start + i * kThreadsPerBlock + threadIdx.x, layout.vector_count - 1);
    kind_union[i] = load_symbols<kIsWrapped>(layout, text, kinds, vector_index, symbols[i]);
  }
#pragma unroll
  for (unsigned i = 0; i < kVectorsPerThread; i++)
    kind_union[i] |= decode_symbols(symbols[i], kinds,
                                    reinterpret_cast<uint32_t *>(decoded) +
                                        3 * (i * kThreadsPerBlock + threadIdx.x));
  __syncthreads();

  auto *destination = reinterpret_cast<uint4 *>(output + layout.prologue_size) + tile_start / 4 * 3;
  unsigned store_count = ceil_div(min(layout.vector_count - tile_start, kVectorsPerTile) * 3, 4);
#pragma unroll
  for (unsigned i = 0; i < kVectorsPerThread * 3 / 4; i++)
    if (i * kThreadsPerBlock + threadIdx.x < store_count)
      destination[i * kThreadsPerBlock + threadIdx.x] = decoded[i * kThreadsPerBlock + threadIdx.x];
  if (blockIdx.x == 0 && threadIdx.x < layout.prologue_size)
    output[threadIdx.x] = layout.prologue[threadIdx.x];
  record_first_vector(kind_union, GPF_BASE64_STANDARD, tile_start, known_first_vectors.standard,
                      &first_vectors->standard);
  record_first_vector(kind_union, GPF_BASE64_URL, tile_start, known_first_vectors.url,
                      &first_vectors->url);
}

/* Consumes the valid vectors except the last, which may contain the start of a header. */
void consume_valid_vectors(const GpfBase64Text &text, const GpfBase64LineLayout &layout,
                           FirstVectors first_vectors, GpfBase64Reader *reader) {
  if (reader->summary.alphabets & GPF_BASE64_STANDARD)
    first_vectors.standard = 0;
  if (reader->summary.alphabets & GPF_BASE64_URL)
    first_vectors.url = 0;
  uint32_t valid_count =
      text.strict ? first_vectors.url : std::max(first_vectors.standard, first_vectors.url);
  valid_count = std::min(valid_count, layout.vector_count);
  if (valid_count <= 1)
    return;

  /* The last symbol ends a group, so its value is not needed. */
  uint32_t consumed_count = valid_count - 1;
  unsigned alphabet = first_vectors.standard < consumed_count ? GPF_BASE64_STANDARD
                      : first_vectors.url < consumed_count    ? GPF_BASE64_URL
                                                              : 0;
  gpf_base64_consume_symbols(
      &text, reader, consumed_count * kVectorBytes,
      gpf_base64_get_layout_offset(&layout, consumed_count * kVectorBytes) - 1, alphabet);
}

} // namespace

void decode_lines(StreamScope &scope, GpfBase64DecodeJob *job) {
  NVTX3_FUNC_RANGE();
  GpfBase64Text text = gpf_base64_get_segment_text(job, 0);
  if (text.size < kMinTextBytes)
    return;
  auto *device_first_vectors = scope.allocate<FirstVectors>(1);
  scope.fill(device_first_vectors, 0xff, 1);
  GpfBase64Text sample = text;
  sample.data = reinterpret_cast<const uint8_t *>(
      read_words(scope, reinterpret_cast<const uint32_t *>(text.data), GPF_BASE64_SAMPLE_SIZE / 4));
  sample.size = GPF_BASE64_SAMPLE_SIZE;
  sample.is_last = false;

  GpfBase64Reader reader = job->reader;
  GpfBase64LineLayout layout;
  if (!sample.data || !gpf_base64_predict_layout(&sample, text.size, &reader, &layout))
    return;

  scope.launch(layout.break_size > 0 ? decode_tiles<true> : decode_tiles<false>,
               {ceil_div(layout.vector_count, kVectorsPerTile), kThreadsPerBlock}, layout,
               text.data, job->output->data, device_first_vectors);
  const uint32_t *first_vectors = read_words(scope, &device_first_vectors->standard, 2);
  if (!first_vectors)
    return;
  consume_valid_vectors(text, layout, {first_vectors[0], first_vectors[1]}, &reader);
  job->reader = reader;
}

} // namespace gpf::base64
