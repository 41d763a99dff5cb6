/* The stages of the inflater's CUDA back end, in order. */
#pragma once

#include <span>
#include <vector>

#include "deflate/inflate/backend.h"
#include "gpf/cuda/stream_scope.cuh"

namespace gpf::inflate {

/* A tile is a part of a block's body that one thread block decodes at once, and is the GPU's chunk.
 * Each thread has a subsequence of the same odd number of words, so that the threads start in
 * different banks of shared memory. */
constexpr unsigned kTileThreads = 256;
constexpr unsigned kMinSubsequenceWords = 9;
constexpr unsigned kMaxSubsequenceWords = 31;
constexpr unsigned kMaxTileWords = kTileThreads * kMaxSubsequenceWords;

/* What decoding a tile again needs. */
struct Tile {
  uint64_t first_word;
  uint32_t word_count;
  uint32_t subsequence_words;
  uint8_t code_lengths[GPF_DEFLATE_SYMBOL_COUNT];
  struct Entry {
    uint32_t output_offset : 26;
    uint32_t bit_offset : 6; /* of the first symbol in the subsequence */
  } entries[kTileThreads];
};

/* Enough for what usually lies between two blocks: an empty stored block, or the trailer and the
 * header of a container. */
constexpr unsigned kLookaheadBytes = 64;

/* What the host needs of a tile. */
struct MeasuredTile {
  GpfInflateChunk chunk;                    /* `storage_index` is the index of the tile */
  uint8_t lookahead_bytes[kLookaheadBytes]; /* from the byte in which the chunk ends */
};

/* The scope owns both arrays. */
struct Measurements {
  GpfBytes *tiles;          /* Tile, in device memory */
  GpfBytes *measured_tiles; /* MeasuredTile, in pinned memory */
  unsigned tile_count;
};

/* Before matches are resolved, a symbol that continues the preceding match may have this value,
 * unless its index is a multiple of kMaxContinuationSpan. */
constexpr uint16_t kContinuation = 0x4040;
constexpr unsigned kMaxContinuationSpan = 256;

/* Ranges of the symbol array, by their source. */
struct TileRange {
  uint32_t tile_index;
  uint32_t offset;
  uint32_t size;
};

struct CopiedRange {
  const void *source; /* in device or pinned memory */
  uint32_t element_size;
  int32_t offset;
  uint32_t size;
};

/* The bit positions of valid dynamic block headers, unsorted. Omits some if there is more than one
 * for every 512 bytes. Synchronizes the stream. */
std::vector<uint64_t> find_candidates(StreamScope &scope, const GpfBytes *input);

/* Decodes the block at each of the sorted `candidates` without writing output. Synchronizes the
 * stream. */
Measurements measure_blocks(StreamScope &scope, const GpfBytes *input,
                            std::span<const uint64_t> candidates);

/* Allocates the symbols for `size` bytes of output, which are preceded by those of a window. */
uint16_t *allocate_symbols(StreamScope &scope, size_t size);

void expand_tiles(StreamScope &scope, const GpfBytes *input, const Tile *tiles,
                  std::span<const TileRange> ranges, uint16_t *symbols);
void copy_symbols(StreamScope &scope, std::span<const CopiedRange> ranges, uint16_t *symbols);

/* Resolves the matches of `size` symbols as far as is possible without the window. */
void resolve_matches(StreamScope &scope, uint16_t *symbols, size_t size);

/* Converts those symbols to bytes, once the window's are written. `output` is aligned to 8 bytes,
 * and has GPF_TAIL_PADDING. */
void resolve_markers(StreamScope &scope, const uint16_t *symbols, size_t size, uint8_t *output);

} // namespace gpf::inflate
