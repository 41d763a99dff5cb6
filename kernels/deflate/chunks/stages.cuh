/* The stages that compress chunks, in order, and their intermediate results. In kernels, blockIdx.y
 * is the chunk index. */
#pragma once

#include <nvtx3/nvtx3.hpp>

#include "deflate/match_finder.h"
#include "deflate/tokens.cuh"
#include "gpf/cuda/stream_scope.cuh"

namespace gpf::deflate::chunks {

constexpr unsigned kTileBytes = GPF_DEFLATE_TILE_BYTES;
constexpr unsigned kVectorBytes = sizeof(uint4);
/* Kernels read, and ignore, up to this many bytes after the data of the last chunk. */
constexpr unsigned kOverreadBytes = 1024;
static_assert(GPF_DEFLATE_CHUNK_TILES <= kMaxBlockTiles && kTileBytes % kWarpSize == 0);

/* A chunk's range in the arrays that have an element per position. Its positions count from
 * `offset`: first the history, then the data from `begin` to `end`, then zeros. */
struct Chunk {
  const uint8_t *source; /* the input at position 0 */
  unsigned offset;
  unsigned begin;
  unsigned end;
  unsigned first_tile; /* the index in the arrays that have an element per tile */
  bool is_final;

  __host__ __device__ unsigned get_tile_count() const {
    return gpf_deflate_count_tiles(end - begin);
  }
  /* The position at which a tile starts, or `end` if there is no such tile. */
  __device__ unsigned get_tile_begin(unsigned tile) const {
    return min(begin + tile * kTileBytes, end);
  }
  /* A multiple of kVectorBytes, with the padding. */
  __host__ __device__ static unsigned get_padded_size(unsigned size) {
    return ceil_div(size + GPF_DEFLATE_KEY_PADDING, kVectorBytes) * kVectorBytes;
  }
};

struct Workspace {
  const Chunk *chunks;
  uint8_t *data; /* an aligned and padded copy of the input */
  unsigned chunk_count;
  unsigned position_count;    /* of all chunks */
  unsigned tile_count;        /* of all chunks */
  unsigned max_tile_count;    /* of one chunk */
  size_t shared_memory_limit; /* per thread block */

  __device__ Chunk get_chunk() const { return chunks[blockIdx.y]; }
};

struct HashChains {
  uint16_t *distances[GPF_DEFLATE_CHAIN_COUNT];
};
HashChains build_hash_chains(StreamScope &scope, const Workspace &workspace,
                             const GpfDeflateLevel &level);

/* Returns the best match at each position. */
const GpfDeflateMatch *find_matches(StreamScope &scope, const Workspace &workspace,
                                    const HashChains &chains, const GpfDeflateLevel &level);

struct ParseResult {
  uint16_t *tokens;
  TileHistogram *histograms;
};
/* Writes to `tokens`, which has an element per position. */
ParseResult parse_tiles(StreamScope &scope, const Workspace &workspace,
                        const GpfDeflateMatch *matches, const GpfDeflateLevel &level,
                        uint16_t *tokens);

struct Blocks {
  uint32_t *start_masks; /* for each chunk, a bit for each tile that starts a block */
  BlockCodes *codes;     /* at the index of each block's first tile */
  uint32_t *sizes;       /* likewise, and 0 for other tiles; pinned, for the host */
};
Blocks build_blocks(StreamScope &scope, const Workspace &workspace, const ParseResult &parse);

/* Writes each block at the offset that `block_offsets` has for its first tile. */
void pack_blocks(StreamScope &scope, const Workspace &workspace, const ParseResult &parse,
                 const Blocks &blocks, const uint32_t *block_offsets, uint8_t *output);

} // namespace gpf::deflate::chunks
