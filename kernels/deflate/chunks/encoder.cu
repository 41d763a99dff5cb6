/* Lays out the workspace, and runs the stages in order. */
#include "deflate/chunks/encoder.cuh"

#include <numeric>

#include "common/unaligned_load.cuh"

namespace gpf::deflate::chunks {
namespace {

constexpr unsigned kCopyThreads = 256;

/* One thread per 16 bytes, and one thread block per tile of input. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kCopyThreads) copy_chunks(Workspace workspace) {
  const Chunk chunk = workspace.get_chunk();
  const unsigned misalignment = uintptr_t(chunk.source) % sizeof(uint32_t);
  for (unsigned position = (blockIdx.x * kCopyThreads + threadIdx.x) * kVectorBytes;
       position < Chunk::get_padded_size(chunk.end);
       position += gridDim.x * kCopyThreads * kVectorBytes) {
    uint32_t words[4] = {};
    if (position + kVectorBytes <= chunk.end) {
      const UnalignedLoad<kVectorBytes> load(chunk.source - misalignment, misalignment + position);
      memcpy(words, load.words, sizeof words);
    } else {
#pragma unroll
      for (unsigned i = 0; i < kVectorBytes; i++)
        if (position + i < chunk.end)
          words[i / 4] |= uint32_t(chunk.source[position + i]) << i % 4 * 8;
    }
    *reinterpret_cast<uint4 *>(workspace.data + chunk.offset + position) = {words[0], words[1],
                                                                            words[2], words[3]};
  }
}

Workspace create_workspace(StreamScope &scope, std::span<const GpfDeflateChunk> inputs,
                           std::vector<Chunk> &chunks) {
  NVTX3_FUNC_RANGE();
  Workspace workspace = {};
  for (const GpfDeflateChunk &input : inputs) {
    g_assert(input.history_size % kVectorBytes == 0);
    const Chunk &chunk = chunks.emplace_back(
        Chunk{input.data - input.history_size, workspace.position_count, input.history_size,
              input.history_size + input.size, workspace.tile_count, input.is_final});
    workspace.position_count += Chunk::get_padded_size(chunk.end);
    workspace.tile_count += chunk.get_tile_count();
    workspace.max_tile_count = MAX(workspace.max_tile_count, chunk.get_tile_count());
  }
  workspace.chunk_count = chunks.size();
  workspace.chunks = scope.upload(chunks.data(), chunks.size());
  workspace.data = scope.allocate<uint8_t>(workspace.position_count + kOverreadBytes);
  scope.launch(copy_chunks, {{workspace.max_tile_count, workspace.chunk_count}, kCopyThreads},
               workspace);
  return workspace;
}

} // namespace

Encoder::Encoder(StreamScope &scope, std::span<const GpfDeflateChunk> chunks, unsigned level,
                 size_t shared_memory_limit)
    : scope_(scope) {
  const GpfDeflateLevel parameters = gpf_deflate_get_level(level);
  workspace_ = create_workspace(scope, chunks, chunks_);
  workspace_.shared_memory_limit = MIN(shared_memory_limit, scope.get_shared_memory_limit());
  const HashChains chains = build_hash_chains(scope, workspace_, parameters);
  const GpfDeflateMatch *matches = find_matches(scope, workspace_, chains, parameters);
  /* The chains are no longer needed, so the tokens overwrite one. */
  parse_ =
      parse_tiles(scope, workspace_, matches, parameters, chains.distances[GPF_DEFLATE_CHAIN_LONG]);
  blocks_ = build_blocks(scope, workspace_, parse_);
}

uint32_t Encoder::get_compressed_size(unsigned chunk_index) const {
  const uint32_t *sizes = blocks_.sizes + chunks_[chunk_index].first_tile;
  return std::reduce(sizes, sizes + chunks_[chunk_index].get_tile_count());
}

void Encoder::pack(const uint32_t *offsets, uint8_t *output) const {
  std::vector<uint32_t> block_offsets(workspace_.tile_count);
  for (const Chunk &chunk : chunks_) {
    const uint32_t *sizes = blocks_.sizes + chunk.first_tile;
    std::exclusive_scan(sizes, sizes + chunk.get_tile_count(), &block_offsets[chunk.first_tile],
                        *offsets++);
  }
  pack_blocks(scope_, workspace_, parse_, blocks_,
              scope_.upload(block_offsets.data(), block_offsets.size()), output);
}

} // namespace gpf::deflate::chunks
