#include <algorithm>

#include <nvtx3/nvtx3.hpp>

#include "deflate/inflate/search.h"
#include "deflate/inflate/stages.cuh"

namespace gpf::inflate {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kBlockWords = 4096;
/* About 130 positions of a thread block pass the first two filters, unless the data is periodic. */
constexpr unsigned kQueueCapacity = 2048;
constexpr size_t kMinBytesPerCandidate = 512;
constexpr size_t kMinCandidateCapacity = 64;

/* A thread block owns 16 KiB of input. A thread applies the first two filters to the 32 positions
 * of one word at a time, and then parses whole headers from the block's queue of those that passed.
 * Bound by instruction issue rate. */
__global__ void __launch_bounds__(kThreads)
    search_headers(const uint8_t *input, size_t size, uint64_t *candidates, unsigned capacity,
                   unsigned *candidate_count) {
  __shared__ uint8_t space_table[GPF_CODE_SPACE_TABLE_SIZE];
  __shared__ uint32_t queue[kQueueCapacity];
  __shared__ unsigned queue_size;
  for (unsigned i = threadIdx.x; i < GPF_CODE_SPACE_TABLE_SIZE; i += kThreads)
    space_table[i] = gpf_get_precode_space(i);
  if (threadIdx.x == 0)
    queue_size = 0;
  __syncthreads();

  const size_t first_word = size_t(blockIdx.x) * kBlockWords;
  const uint32_t *words = reinterpret_cast<const uint32_t *>(input) + first_word;
  const unsigned word_count = min(size_t(kBlockWords), ceil_div(size, 4) - first_word);
  for (unsigned i = threadIdx.x; i < word_count; i += kThreads) {
    const uint32_t w0 = words[i], w1 = words[i + 1], w2 = words[i + 2], w3 = words[i + 3];
    /* The precode lengths start 17 bits into a header. */
    const uint32_t l0 = __funnelshift_r(w0, w1, 17), l1 = __funnelshift_r(w1, w2, 17),
                   l2 = __funnelshift_r(w2, w3, 17);
    for (uint32_t matches = gpf_match_header_fields(w0 | uint64_t(w1) << 32); matches;
         matches &= matches - 1) {
      const unsigned bit = __ffs(matches) - 1;
      const uint64_t lengths = __funnelshift_r(l0, l1, bit) | uint64_t(__funnelshift_r(l1, l2, bit))
                                                                  << 32;
      if (gpf_is_precode_complete(space_table, __funnelshift_r(w0, w1, bit), lengths))
        if (const unsigned index = atomicAdd(&queue_size, 1); index < kQueueCapacity)
          queue[index] = 32 * i + bit;
    }
  }
  __syncthreads();

  for (unsigned i = threadIdx.x; i < min(queue_size, kQueueCapacity); i += kThreads) {
    const uint64_t position = 32 * first_word + queue[i];
    if (gpf_is_header_valid(input, size, position))
      if (const unsigned index = atomicAdd(candidate_count, 1); index < capacity)
        candidates[index] = position;
  }
}

} // namespace

std::vector<uint64_t> find_candidates(StreamScope &scope, const GpfBytes *input) {
  NVTX3_FUNC_RANGE();
  const unsigned capacity = input->size / kMinBytesPerCandidate + kMinCandidateCapacity;
  auto *candidates = scope.allocate<uint64_t>(capacity, GPF_MEMORY_PINNED);
  auto *device_count = scope.allocate<unsigned>(1);
  scope.fill(device_count, 0, 1);
  scope.launch(search_headers, {unsigned(ceil_div(input->size, 4 * kBlockWords)), kThreads},
               input->data, input->size, candidates, capacity, device_count);
  unsigned count = 0;
  if (!scope.read(&count, device_count))
    return {};
  return {candidates, candidates + std::min(count, capacity)};
}

} // namespace gpf::inflate
