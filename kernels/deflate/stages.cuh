/* The stages of the compressor, in order, and their intermediate results.
 *
 * An input buffer is divided into deflate blocks, each with its own Huffman codes and a whole
 * number of output bytes. A block is divided into tiles, each parsed and packed by one warp.
 * Matches may refer to earlier tiles and blocks.
 *
 * A cell is the input that one lane processes in a step, and matches start on cell boundaries. In
 * color images a cell is a pixel, or half of a 16-bit one, because few good matches start inside a
 * pixel. Otherwise it is a byte. */
#pragma once

#include <nvtx3/nvtx3.hpp>
#include <type_traits>

#include "deflate/deflate.cuh"
#include "deflate/tokens.cuh"

namespace gpf::deflate {

/* A multiple of the maximum match. A 4K frame has about one tile per warp of a large GPU. */
constexpr unsigned kTileBytes = 16 * kMaxMatch;
/* With fewer tiles, block headers measurably increase the size of a screenshot. */
constexpr unsigned kBlockTiles = kMaxBlockTiles;
constexpr unsigned kBlockBytes = kBlockTiles * kTileBytes;

/* A step of a warp may cross only one row boundary, so shorter rows use 1-byte cells. */
constexpr unsigned kMinPixelRowBytes = 4 * kWarpSize;

/* The input with its tile and block geometry. In kernels, blockIdx.y is the buffer index. */
struct TiledInput : Input {
  unsigned stride; /* between buffers, in the input and in the token array */

  explicit TiledInput(const Input &input) : Input(input), stride(get_padded_size(input.size)) {}

  __host__ __device__ unsigned get_tile_count() const { return ceil_div(size, kTileBytes); }
  __host__ __device__ unsigned get_block_count() const { return ceil_div(size, kBlockBytes); }
  unsigned get_cell_bytes() const {
    const unsigned cell_bytes = MIN(hints.pixel_bytes, 4);
    const bool has_pixel_rows = cell_bytes >= kMinMatch && hints.row_stride >= kMinPixelRowBytes &&
                                hints.row_stride % cell_bytes == 1;
    return has_pixel_rows ? cell_bytes : 1;
  }
  __device__ unsigned get_block_size(unsigned block) const {
    return MIN(kBlockBytes, size - block * kBlockBytes);
  }
  __device__ size_t get_buffer_offset() const { return size_t(blockIdx.y) * stride; }
  __device__ unsigned get_tile_index(unsigned tile) const {
    return blockIdx.y * get_tile_count() + tile;
  }
  __device__ unsigned get_block_index(unsigned block) const {
    return blockIdx.y * get_block_count() + block;
  }
  __device__ bool is_final_block(unsigned block) const {
    return is_final && block + 1 == get_block_count();
  }
};

/* Returns select(cell), where cell() is the input's cell size as a compile-time constant. */
template <typename Select>
auto select_by_cell_size(const TiledInput &input, Select select) {
  return input.get_cell_bytes() == 1   ? select(std::integral_constant<unsigned, 1>())
         : input.get_cell_bytes() == 3 ? select(std::integral_constant<unsigned, 3>())
                                       : select(std::integral_constant<unsigned, 4>());
}

/* A long key is twice this size. */
__host__ __device__ constexpr unsigned get_short_key_bytes(unsigned cell_bytes) {
  return MAX(cell_bytes, kMinMatch);
}
/* For each cell, at index position / cell size, the distance to the previous cell that starts with
 * the same key, or 0. Hashes collide, so the parser verifies each entry against the input. */
struct HashChains {
  uint16_t *short_key;
  uint16_t *long_key;
  unsigned stride; /* between buffers */
};
HashChains build_hash_chains(StreamScope &scope, const TiledInput &input);

struct ParseResult {
  uint16_t *tokens;
  TileHistogram *histograms;
};
ParseResult parse_tiles(StreamScope &scope, const TiledInput &input, const HashChains &chains,
                        unsigned level);

struct HuffmanResult {
  BlockCodes *codes;
  uint32_t *block_sizes; /* in bytes; pinned, so the host can read them after scope.wait() */
};
/* With an empty `parse`, every block is stored. */
HuffmanResult build_huffman_codes(StreamScope &scope, const TiledInput &input,
                                  const ParseResult &parse);

/* Writes each block at its offset in the zeroed `output`. */
void pack_blocks(StreamScope &scope, const Encoding &encoding, const uint32_t *block_offsets,
                 uint8_t *output);

} // namespace gpf::deflate
