#pragma once

#include <cstdint>

namespace gpf {

/* kBytes bytes at any `position` after the word-aligned `base`. Reads all aligned words that
 * overlap them, and up to one more. */
template <unsigned kBytes>
struct UnalignedLoad {
  static constexpr unsigned kWords = kBytes / 4;
  uint32_t words[kWords];

  __device__ UnalignedLoad(const uint8_t *base, unsigned position) {
    const uint32_t *source = reinterpret_cast<const uint32_t *>(base) + position / 4;
    uint32_t aligned[kWords + 1];
    for (unsigned i = 0; i <= kWords; i++)
      aligned[i] = __ldg(source + i);
    for (unsigned i = 0; i < kWords; i++)
      words[i] = __funnelshift_r(aligned[i], aligned[i + 1], 8 * position);
  }

  __device__ unsigned count_equal_bytes(const UnalignedLoad &other) const {
    uint32_t difference = 0;
    unsigned byte_offset = 4 * (kWords - 1);
    for (unsigned i = kWords; i-- > 0;)
      if (words[i] != other.words[i]) {
        difference = words[i] ^ other.words[i];
        byte_offset = 4 * i;
      }
    return byte_offset + __clz(__brev(difference)) / 8;
  }
};

} // namespace gpf
