/* Parallel output of one bit stream. Each thread counts its bits, a prefix sum turns the counts
 * into bit offsets, and each thread writes from its offset. */
#pragma once

#include <cstdint>

namespace gpf {

/* The order in which a byte is filled and a value's bits are written. */
enum class BitOrder {
  kLsbFirst, /* deflate */
  kMsbFirst, /* bzip2 */
};

/* Writes one thread's range of a zero-initialized bit stream in shared or global memory. Words are
 * merged with atomic ORs, so ranges may meet at any bit and finish in any order. Call put() for
 * each value, and then finish(). */
template <BitOrder kOrder>
class BitWriter {
public:
  __device__ BitWriter(uint32_t *words, uint64_t position)
      : word_(words + position / 32), bit_count_(position % 32) {}

  /* Appends `bit_count` bits, at most 32. The higher bits of `value` must be zero. */
  __device__ void put(uint32_t value, unsigned bit_count) {
    if (kOrder == BitOrder::kLsbFirst)
      bit_buffer_ |= uint64_t(value) << bit_count_;
    else
      bit_buffer_ = bit_buffer_ << bit_count | value;
    bit_count_ += bit_count;
    if (bit_count_ >= 32) {
      bit_count_ -= 32;
      merge_word(uint32_t(kOrder == BitOrder::kLsbFirst ? bit_buffer_ : bit_buffer_ >> bit_count_));
      word_++;
      if (kOrder == BitOrder::kLsbFirst)
        bit_buffer_ >>= 32;
    }
  }

  /* Flushes the buffered bits. Accesses no word after the last bit written. */
  __device__ void finish() {
    uint32_t remainder =
        uint32_t(kOrder == BitOrder::kLsbFirst ? bit_buffer_ : bit_buffer_ << (32 - bit_count_));
    if (remainder)
      merge_word(remainder);
  }

private:
  __device__ void merge_word(uint32_t bits) {
    atomicOr(word_, kOrder == BitOrder::kLsbFirst ? bits : __byte_perm(bits, 0, 0x0123));
  }

  uint32_t *word_;
  uint64_t bit_buffer_ = 0;
  unsigned bit_count_;
};

} // namespace gpf
