/* The results of parsing and of Huffman coding, for images and for general data. One warp parses
 * and packs a tile, and consecutive tiles form a deflate block. */
#pragma once

#include "deflate/block_layout.h"
#include "deflate/format.cuh"

namespace gpf::deflate {

/* A token is a literal, or kLengthToken + length - kMinMatch, which is followed by
 * kDistanceToken + distance - 1. A tile's first token is at the index of its first input byte. */
constexpr unsigned kLengthToken = 256;
constexpr unsigned kDistanceToken = 0x8000;
struct TileHistogram {
  uint16_t by_symbol[kSymbolCount];
  uint32_t token_count;
};

constexpr unsigned kMaxBlockTiles = 64;
constexpr unsigned kHeaderWords = GPF_DEFLATE_MAX_HEADER_BITS / 32 + 1;
struct Code {
  uint16_t bits; /* least significant bit first */
  uint16_t length;
};
struct BlockCodes {
  Code by_symbol[kSymbolCount];
  uint32_t header[kHeaderWords];
  uint32_t tile_bit_offsets[kMaxBlockTiles + 1]; /* the first is the header's length */
  bool stored;
};

} // namespace gpf::deflate
