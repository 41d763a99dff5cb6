/* The stages of bzip2 compression on the GPU. Each processes all blocks of a batch at once. */
#pragma once

#include <nvtx3/nvtx3.hpp>

#include "bzip2/compress/backend.h"
#include "bzip2/compress/block_header.h"
#include "gpf/cuda/stream_scope.cuh"

namespace gpf::bzip2 {

constexpr unsigned kByteValues = GPF_BZ_BYTE_VALUES;

/* A non-empty range of the batch's block data, which is its input after run-length encoding. */
struct Block {
  uint32_t start;
  uint32_t size;
};

using BlockInfo = GpfBzBlockInfo;

/* Blocks in ascending order, with device arrays of `count` entries. */
struct Blocks {
  const Block *ranges;
  BlockInfo *infos;
  uint32_t count;
  uint32_t max_block_size;
  uint32_t capacity; /* at least the end of the last block; sizes all scratch memory */

  /* An array with one entry per `unit` bytes of each block, rounded up, plus `extra` entries per
   * block needs no offset table. These functions return its length and a block's first index. */
  size_t get_entry_count(unsigned unit, unsigned extra = 0) const {
    return capacity / unit + size_t(count) * (extra + 1);
  }
  __host__ __device__ uint32_t get_first_entry(unsigned block, unsigned unit,
                                               unsigned extra = 0) const {
    return ranges[block].start / unit + block * (extra + 1);
  }
};

/* A block has at most one symbol per byte, plus the end-of-block symbol, stored in whole groups. */
struct Symbols {
  uint16_t *data;

  static size_t get_group_capacity(const Blocks &blocks) {
    return blocks.get_entry_count(GPF_BZ_GROUP_SYMBOLS);
  }
  static __host__ __device__ uint32_t get_first_group(const Blocks &blocks, unsigned block) {
    return blocks.get_first_entry(block, GPF_BZ_GROUP_SYMBOLS);
  }
  __host__ __device__ uint16_t *get_block_symbols(const Blocks &blocks, unsigned block) const {
    return data + get_first_group(blocks, block) * GPF_BZ_GROUP_SYMBOLS;
  }
};

constexpr unsigned kPaddingSymbol = GPF_BZ_PADDING_SYMBOL;

/* One group's symbols, in a thread's registers. */
class SymbolGroup {
public:
  __device__ SymbolGroup(const uint16_t *symbols, uint32_t group) {
#pragma unroll
    for (unsigned i = 0; i < kPairs; i++)
      pairs_[i] = __ldg(reinterpret_cast<const uint32_t *>(symbols) + group * kPairs + i);
  }

  template <typename Visit>
  __device__ void for_each(Visit visit) const {
#pragma unroll
    for (uint32_t pair : pairs_) {
      visit(pair & 0xffff);
      visit(pair >> 16);
    }
  }

private:
  static constexpr unsigned kPairs = GPF_BZ_GROUP_SYMBOLS / 2;
  uint32_t pairs_[kPairs];
};

struct Tables {
  uint8_t lengths[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
  uint32_t codes[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
};

struct HuffmanCoding {
  Tables *tables;       /* one per block */
  uint8_t *selectors;   /* one per group */
  uint16_t *group_bits; /* one per group */
};

/* The input of pack_blocks(). */
struct EncodedBlocks {
  Blocks blocks;
  Symbols symbols;
  HuffmanCoding coding;
  uint32_t *group_starts; /* in bits, from the start of their block */
  uint32_t *block_bits;   /* pinned */
};

/* `ranges` is in host memory; `count` is at least 1. */
Blocks upload_blocks(StreamScope &scope, const Block *ranges, uint32_t count);

/* Replaces each block of `block_data` by the last column of its sorted rotations. Among equal
 * rotations, the origin comes first. Synchronizes the stream. */
void sort_blocks(StreamScope &scope, const Blocks &blocks, uint8_t *block_data);

/* Move-to-front transform and zero-run coding. */
Symbols move_to_front(StreamScope &scope, const Blocks &blocks, const uint8_t *last_column);

HuffmanCoding select_tables(StreamScope &scope, const Blocks &blocks, Symbols symbols);

EncodedBlocks measure_blocks(StreamScope &scope, const Blocks &blocks, Symbols symbols,
                             HuffmanCoding coding);

/* `scope` owns the returned bytes. */
GpfBytes *pack_blocks(StreamScope &scope, const EncodedBlocks &encoded, const GpfBzLayout &layout);

} // namespace gpf::bzip2
