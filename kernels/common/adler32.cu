#include "common/adler32.cuh"

#include <cub/block/block_reduce.cuh>
#include <nvtx3/nvtx3.hpp>

namespace gpf {

/* A chunk's contribution to the two sums of Adler-32, before the modulo. */
struct Adler32ChunkSum {
  uint64_t sum;
  uint64_t weighted_sum; /* of each byte times its distance from the chunk's end */
};

namespace {

constexpr unsigned kThreads = 512;
constexpr unsigned kModulus = 65521;
/* A multiple of 16 that gives a 4K frame about one block per multiprocessor of a large GPU. */
constexpr unsigned kChunkBytes = 258 * 1024;

__host__ __device__ unsigned get_chunk_size(unsigned buffer_size, unsigned chunk) {
  return MIN(kChunkBytes, buffer_size - chunk * kChunkBytes);
}

/* The word at `offset` of a chunk, with zeros for the bytes past the chunk's end. */
__device__ uint32_t mask_word(uint32_t word, unsigned offset, unsigned size) {
  return offset + 4 <= size ? word : offset < size ? word & ~0u >> 8 * (offset + 4 - size) : 0;
}

/* One block per chunk, in which a thread sums every kThreads-th vector. Bound by L2 bandwidth. */
__device__ void sum_chunk(const uint8_t *chunk, unsigned size, Adler32ChunkSum *result) {
  Adler32ChunkSum partial = {};
#pragma unroll 4
  for (unsigned offset = threadIdx.x * sizeof(uint4); offset < size;
       offset += kThreads * sizeof(uint4)) {
    const uint4 vector = __ldg(reinterpret_cast<const uint4 *>(chunk + offset));
    const uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
    uint32_t sum = 0;
    uint32_t index_weighted_sum = 0;
    for (unsigned i = 0; i < 4; i++) {
      const uint32_t word = mask_word(words[i], offset + 4 * i, size);
      sum = __dp4a(word, 0x01010101u, sum);
      index_weighted_sum = __dp4a(word, 0x03020100u + i * 0x04040404u, index_weighted_sum);
    }
    partial.sum += sum;
    partial.weighted_sum += uint64_t(sum) * (size - offset) - index_weighted_sum;
  }

  using Reduce = cub::BlockReduce<Adler32ChunkSum, kThreads>;
  __shared__ Reduce::TempStorage storage;
  Adler32ChunkSum total = Reduce(storage).Reduce(partial, [](Adler32ChunkSum a, Adler32ChunkSum b) {
    return Adler32ChunkSum{a.sum + b.sum, a.weighted_sum + b.weighted_sum};
  });
  if (threadIdx.x == 0)
    *result = total;
}

__global__ void __launch_bounds__(kThreads)
    sum_chunks(const uint8_t *bytes, unsigned buffer_size, unsigned stride, Adler32ChunkSum *sums) {
  sum_chunk(bytes + size_t(blockIdx.y) * stride + blockIdx.x * kChunkBytes,
            get_chunk_size(buffer_size, blockIdx.x), &sums[blockIdx.y * gridDim.x + blockIdx.x]);
}

__global__ void __launch_bounds__(kThreads)
    sum_listed_chunks(const Adler32Buffer *chunks, Adler32ChunkSum *sums) {
  sum_chunk(chunks[blockIdx.x].bytes, chunks[blockIdx.x].size, &sums[blockIdx.x]);
}

} // namespace

std::vector<Adler32Sums> compute_adler32_sums(StreamScope &scope,
                                              std::span<const Adler32Buffer> buffers) {
  NVTX3_FUNC_RANGE();
  std::vector<Adler32Buffer> chunks;
  for (const Adler32Buffer &buffer : buffers)
    for (unsigned i = 0; i < ceil_div(buffer.size, kChunkBytes); i++)
      chunks.push_back({buffer.bytes + size_t(i) * kChunkBytes, get_chunk_size(buffer.size, i)});
  auto *sums = scope.allocate<Adler32ChunkSum>(chunks.size(), GPF_MEMORY_PINNED);
  scope.launch(sum_listed_chunks, {unsigned(chunks.size()), kThreads},
               scope.upload(chunks.data(), chunks.size()), sums);

  std::vector<Adler32Sums> results;
  for (const Adler32Buffer &buffer : buffers) {
    results.push_back({sums, buffer.size});
    sums += sums ? ceil_div(buffer.size, kChunkBytes) : 0;
  }
  return results;
}

Adler32Sums compute_adler32_sums(StreamScope &scope, const uint8_t *bytes, unsigned size,
                                 unsigned buffer_count, unsigned stride) {
  NVTX3_FUNC_RANGE();
  const unsigned chunk_count = ceil_div(size, kChunkBytes);
  auto *sums = scope.allocate<Adler32ChunkSum>(buffer_count * chunk_count, GPF_MEMORY_PINNED);
  scope.launch(sum_chunks, {{chunk_count, buffer_count}, kThreads}, bytes, size, stride, sums);
  return {sums, size};
}

uint32_t update_adler32(uint32_t adler, const Adler32Sums &sums, unsigned buffer_index) {
  const unsigned chunk_count = ceil_div(sums.buffer_size, kChunkBytes);
  for (unsigned i = 0; i < chunk_count; i++) {
    const Adler32ChunkSum &chunk = sums.chunks[buffer_index * chunk_count + i];
    const uint64_t low = adler & 0xffff;
    const uint64_t high =
        (adler >> 16) + low * get_chunk_size(sums.buffer_size, i) + chunk.weighted_sum;
    adler = high % kModulus << 16 | (low + chunk.sum) % kModulus;
  }
  return adler;
}

} // namespace gpf
