/* Compresses chunks of general data on the GPU, to the same bytes as deflate/encoder.h.
 *
 *   chunks::Encoder encoder(scope, chunks, level);
 *   if (!scope.wait())
 *     return nullptr;
 *   ... assign offsets from encoder.get_compressed_size(), and allocate and zero the output ...
 *   encoder.pack(offsets, output);
 */
#pragma once

#include <span>
#include <vector>

#include "deflate/chunks/stages.cuh"

namespace gpf::deflate::chunks {

/* The scratch memory per byte of input, and the further amount for a chunk of any size. */
constexpr size_t kScratchPerByte = 13;
constexpr size_t kScratchPerChunk = 12 * GPF_KIB;

class Encoder {
public:
  /* Queues all stages but packing. There are 1 to 65535 chunks in device memory, of less than 1 GiB
   * in total. Each history size is a multiple of 16, and 8 bytes after each chunk are readable.
   * `level` is at least 1. `shared_memory_limit` selects the kernels of a smaller GPU. */
  Encoder(StreamScope &scope, std::span<const GpfDeflateChunk> chunks, unsigned level,
          size_t shared_memory_limit = SIZE_MAX);

  /* The exact output size of one chunk. Requires a successful scope.wait(). */
  uint32_t get_compressed_size(unsigned chunk_index) const;

  /* Queues the writing of chunk i at `output + offsets[i]`. `offsets` is a host array. `output` is
   * 4-byte aligned device memory, zeroed in those ranges. Requires the same wait. */
  void pack(const uint32_t *offsets, uint8_t *output) const;

private:
  StreamScope &scope_;
  std::vector<Chunk> chunks_;
  Workspace workspace_ = {};
  ParseResult parse_ = {};
  Blocks blocks_ = {};
};

} // namespace gpf::deflate::chunks
