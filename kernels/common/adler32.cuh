/* Adler-32 of buffers in device memory. The GPU sums each chunk, and the host combines the sums. */
#pragma once

#include <span>
#include <vector>

#include "gpf/cuda/stream_scope.cuh"

namespace gpf {

/* The Adler-32 of no bytes. */
constexpr uint32_t kInitialAdler32 = 1;

struct Adler32Sums {
  const struct Adler32ChunkSum *chunks; /* pinned; valid while the scope is */
  unsigned buffer_size;
};

/* Aligned to 16 bytes, and readable up to a multiple of 16 bytes. */
struct Adler32Buffer {
  const uint8_t *bytes;
  unsigned size;
};

/* Queues the sums of buffers of any sizes. Each result covers one buffer, whose index is 0. */
std::vector<Adler32Sums> compute_adler32_sums(StreamScope &scope,
                                              std::span<const Adler32Buffer> buffers);

/* Queues the sums of `buffer_count` such buffers of `size` bytes, `stride` bytes apart. */
Adler32Sums compute_adler32_sums(StreamScope &scope, const uint8_t *bytes, unsigned size,
                                 unsigned buffer_count, unsigned stride);

/* Updates `adler` with one buffer. Requires a successful scope.wait(). */
uint32_t update_adler32(uint32_t adler, const Adler32Sums &sums, unsigned buffer_index);

} // namespace gpf
