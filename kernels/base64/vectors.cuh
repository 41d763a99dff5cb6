/* Sixteen bytes of text in four registers, in little-endian order. */
#pragma once

#include <cstdint>

namespace gpf::base64 {

constexpr unsigned kVectorBytes = 16;

/* The bytes of word `word_index` that lie before byte `byte_index` of the vector, as a mask. */
__device__ __forceinline__ uint32_t get_prefix_mask(unsigned byte_index, int word_index) {
  return __funnelshift_lc(~0u, 0, max(8 * int(byte_index) - 32 * word_index, 0));
}

/* The bits of `if_set` where `mask` is set, and those of `if_clear` elsewhere. */
__device__ __forceinline__ uint32_t select_bits(uint32_t mask, uint32_t if_set, uint32_t if_clear) {
  return (if_set & mask) | (if_clear & ~mask);
}

/* Packs four bytes with multiplications, which leave the busier integer pipe free. */
__device__ __forceinline__ uint32_t pack_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
  return (a + b * 0x100) + (c + d * 0x100) * 0x10000;
}

} // namespace gpf::base64
