/* The names of deflate/format.h in namespace gpf::deflate. */
#pragma once

#include <cstdint>

#include "deflate/format.h"

namespace gpf::deflate {

constexpr unsigned kWindowBytes = GPF_DEFLATE_WINDOW_BYTES;
constexpr unsigned kMinMatch = GPF_DEFLATE_MIN_MATCH;
constexpr unsigned kMaxMatch = GPF_DEFLATE_MAX_MATCH;

constexpr unsigned kEndOfBlock = GPF_DEFLATE_END_OF_BLOCK;
constexpr unsigned kFirstLengthSymbol = GPF_DEFLATE_FIRST_LENGTH_SYMBOL;
constexpr unsigned kLastLengthSymbol = GPF_DEFLATE_LAST_LENGTH_SYMBOL;
constexpr unsigned kFirstDistanceSymbol = GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
constexpr unsigned kSymbolCount = GPF_DEFLATE_SYMBOL_COUNT;

constexpr unsigned kBlockHeaderBits = GPF_DEFLATE_BLOCK_HEADER_BITS;
constexpr unsigned kDynamicBlock = GPF_DEFLATE_DYNAMIC_BLOCK;
constexpr unsigned kStoredHeaderBytes = GPF_DEFLATE_STORED_HEADER_BYTES;

using Symbol = GpfDeflateSymbol;

__device__ inline Symbol get_length_symbol(unsigned length) {
  return gpf_deflate_get_length_symbol(length);
}

__device__ inline Symbol get_distance_symbol(unsigned distance) {
  return gpf_deflate_get_distance_symbol(distance);
}

__device__ inline unsigned get_extra_bit_count(unsigned symbol) {
  return gpf_deflate_get_extra_bit_count(symbol);
}

} // namespace gpf::deflate
