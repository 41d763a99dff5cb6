/* The stages of bzip2 decompression on the GPU. Each enqueues its kernels and returns; cuda.cu
 * calls them in order. */
#pragma once

#include <nvtx3/nvtx3.hpp>

#include "bzip2/decompress/prescan.h"
#include "common/crc.cuh"
#include "common/preload.cuh"
#include "common/warp.cuh"

namespace gpf::bunzip {

/* The prescan metadata of a candidate is a GpfBzHeader followed by its chunks. */
inline size_t get_metadata_size(GpfBzSpan span) {
  return sizeof(GpfBzHeader) + gpf_bz_get_chunk_capacity(span) * sizeof(GpfBzChunk);
}

__device__ inline const GpfBzChunk *get_chunks(const GpfBzHeader *header) {
  return reinterpret_cast<const GpfBzChunk *>(header + 1);
}

/* Copies a struct with all threads of a thread block. */
template <typename T>
__device__ void copy_words(T *destination, const T *source) {
  for (unsigned i = threadIdx.x; i < sizeof(T) / sizeof(uint32_t); i += blockDim.x)
    reinterpret_cast<uint32_t *>(destination)[i] = reinterpret_cast<const uint32_t *>(source)[i];
}

/* Decoding state of one block. An error sets `length` to 0, so later stages skip the block. */
struct Block {
  const GpfBzHeader *header;
  uint32_t symbol_count;
  uint32_t capacity; /* maximum block data length at its stream's level */

  uint32_t length; /* of the block data; invert_mtf() sets this and the next two */
  uint32_t origin;
  uint32_t randomised;

  uint32_t period; /* of the block data, in bytes; set by invert_block_sort() */

  uint32_t size;              /* of its output; set by measure_runs() */
  uint32_t missing_run_count; /* the block data ends where a run count must follow */
};

/* Block data is padded to whole tiles, by at least one byte. */
constexpr unsigned kTileBytes = 4096;

constexpr unsigned get_block_stride(unsigned capacity) {
  return (capacity / kTileBytes + 1) * kTileBytes;
}

/* Blocks that share kernel launches. Their data is `stride` bytes apart, and holds first the last
 * column of the sorted rotations, and then the run-length encoded block. */
struct BlockBatch {
  Block *blocks;
  uint8_t *block_data;
  unsigned count;
  unsigned stride;

  BlockBatch get_slice(unsigned first, unsigned size) const {
    return {blocks + first, block_data + size_t(first) * stride, size, stride};
  }
  __device__ uint8_t *get_data(unsigned block) const { return block_data + size_t(block) * stride; }
};

/* Bump allocator of per-block arrays in scratch memory. With null `memory`, it only measures. */
class ScratchAllocator {
public:
  ScratchAllocator(uint8_t *memory, unsigned blocks) : memory_(memory), blocks_(blocks) {}

  template <typename T>
  struct Arrays {
    T *first;
    unsigned stride;
    __device__ T *operator[](unsigned block) const { return first + size_t(block) * stride; }
  };

  template <typename T>
  Arrays<T> allocate(unsigned count) {
    T *first = memory_ ? reinterpret_cast<T *>(memory_ + allocated_bytes_) : nullptr;
    allocated_bytes_ += ceil_div(size_t(blocks_) * count * sizeof(T), kCacheLine) * kCacheLine;
    return {first, count};
  }

  size_t get_allocated_bytes() const { return allocated_bytes_; }

private:
  static constexpr size_t kCacheLine = 128;
  uint8_t *memory_;
  unsigned blocks_;
  size_t allocated_bytes_ = 0;
};

template <typename T>
using PerBlock = ScratchAllocator::Arrays<T>;

/* See common/preload.cuh. */
void load_mtf_kernels(StreamScope &scope);
void load_sort_kernels(StreamScope &scope);
void load_rle_kernels(StreamScope &scope);

/* search.cu. Counts all magics, but stores at most `capacity`. */
void find_magics(StreamScope &scope, const GpfBytes &window, GpfBzMagic *magics, unsigned capacity,
                 unsigned *count);

/* prescan.cu. get_metadata_size() bytes are reserved at `metadata_offset` in `metadata`. */
struct Candidate {
  GpfBzSpan span;
  uint32_t metadata_offset;
};
void prescan_candidates(StreamScope &scope, const GpfBytes &window, const Candidate *candidates,
                        unsigned count, uint8_t *metadata, GpfBzPrescan *prescans);

/* mtf.cu: Huffman codes, move-to-front and zero runs. Scratch sizes are per block. */
size_t get_mtf_scratch_bytes(unsigned stride);
void invert_mtf(StreamScope &scope, const GpfBytes &window, const BlockBatch &block_batch,
                uint8_t *scratch);

/* block_sort.cu. Writes the first `period` bytes of each block's data. */
size_t get_sort_scratch_bytes(unsigned stride);
void invert_block_sort(StreamScope &scope, const BlockBatch &block_batch, uint8_t *scratch);

/* rle.cu. measure_runs() completes each block's data and fills `index`, with which expand_runs()
 * writes `count` blocks from `first`, each to its entry of `outputs`. */
size_t get_run_index_bytes(unsigned stride);
void measure_runs(StreamScope &scope, const BlockBatch &block_batch, uint8_t *index);
void expand_runs(StreamScope &scope, const BlockBatch &block_batch, uint8_t *index, unsigned first,
                 unsigned count, const GpfCrcRange *outputs);

} // namespace gpf::bunzip
