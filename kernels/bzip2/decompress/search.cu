/* Finds block and end magics at every bit offset. */
#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kLowBits = GPF_BZ_MAGIC_BITS - 32;

/* One thread tests the 32 positions in one word, comparing only the first 32 bits of each magic
 * unless they match. Bound by issue rate. */
__global__ void __launch_bounds__(kThreads)
    search_words(const uint8_t *window, uint32_t size, GpfBzMagic *magics, unsigned capacity,
                 unsigned *count) {
  const uint32_t word = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t first = gpf_bz_load_word(window, size, word);
  const uint32_t second = gpf_bz_load_word(window, size, word + 1);
  bool has_prefix_match = false;
#pragma unroll
  for (unsigned shift = 0; shift < 32; shift++) {
    const uint32_t high = __funnelshift_l(second, first, shift);
    has_prefix_match |= high == GPF_BZ_BLOCK_MAGIC >> kLowBits;
    has_prefix_match |= high == GPF_BZ_END_MAGIC >> kLowBits;
  }
  if (!has_prefix_match)
    return;

  const uint32_t third = gpf_bz_load_word(window, size, word + 2);
#pragma unroll 1
  for (unsigned shift = 0; shift < 32; shift++) {
    const uint32_t position = 32 * word + shift;
    const uint64_t bits = uint64_t(__funnelshift_l(second, first, shift)) << kLowBits |
                          __funnelshift_l(third, second, shift) >> (32 - kLowBits);
    if ((bits != GPF_BZ_BLOCK_MAGIC && bits != GPF_BZ_END_MAGIC) ||
        position + GPF_BZ_MAGIC_BITS > 8 * size)
      continue;
    const unsigned index = atomicAdd(count, 1);
    if (index < capacity)
      magics[index] = gpf_bz_make_magic(position, bits == GPF_BZ_END_MAGIC);
  }
}

} // namespace

void find_magics(StreamScope &scope, const GpfBytes &window, GpfBzMagic *magics, unsigned capacity,
                 unsigned *count) {
  NVTX3_FUNC_RANGE();
  scope.fill(count, 0, 1);
  scope.launch(search_words, {unsigned(ceil_div(window.size, 4 * kThreads)), kThreads}, window.data,
               uint32_t(window.size), magics, capacity, count);
}

} // namespace gpf::bunzip
