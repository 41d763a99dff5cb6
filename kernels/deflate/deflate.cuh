/* A raw deflate (RFC 1951) compressor for images in device memory. The caller adds any wrapper.
 * General data compresses better with deflate/chunks/encoder.cuh.
 *
 *   deflate::Encoding encoding = deflate::encode(scope, input, level);
 *   if (!scope.wait())
 *     return nullptr;
 *   uint32_t size = deflate::get_compressed_size(encoding, 0), offset = 0;
 *   uint8_t *output = scope.allocate<uint8_t>(size);
 *   scope.fill(output, 0, size);
 *   deflate::pack(scope, encoding, &offset, output);
 */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

namespace gpf::deflate {

constexpr unsigned kMaxLevel = 9;

/* The distance between input buffers of `size` bytes. The padding must be zero, because hash keys
 * near the end of a buffer include it. */
constexpr unsigned get_padded_size(unsigned size) {
  constexpr unsigned kMinZeroPadding = 16, kAlignment = 512;
  return ceil_div(size + kMinZeroPadding, kAlignment) * kAlignment;
}

/* Kernels read, and ignore, up to this many bytes after the padding of the last buffer. */
constexpr unsigned kOverreadBytes = 8192;

/* Describes image data, so that matches are also tried one pixel and one row back. If each row is
 * one prefix byte followed by whole pixels of 3 bytes or more, matches start on pixel boundaries,
 * which is faster. Hints affect only speed and compression ratio. */
struct Hints {
  unsigned pixel_bytes = 1; /* 1 to 8 */
  unsigned row_stride = 0;  /* 0 if the data has no rows */
};

/* Buffers of equal size, under 1 GiB in total with their padding. Each is compressed independently,
 * to a whole number of bytes. */
struct Input {
  const uint8_t *bytes;      /* 16-byte aligned */
  unsigned size;             /* of each buffer; at least 1 */
  unsigned buffer_count = 1; /* at most 65535 */
  bool is_final = true;      /* if false, the output of a later call continues each stream */
  Hints hints = {};
};

/* Valid while the scope and the input are. The pointers are private to the compressor. */
struct Encoding {
  Input input;
  const uint16_t *tokens;
  const struct TileHistogram *histograms;
  const struct BlockCodes *codes;
  const uint32_t *block_sizes;
};

/* Queues all stages but packing. `level` 0 stores, 1 is the fastest and kMaxLevel the smallest. */
Encoding encode(StreamScope &scope, const Input &input, unsigned level);

/* The exact output size of one buffer. Requires a successful scope.wait() after encode(). */
uint32_t get_compressed_size(const Encoding &encoding, unsigned buffer_index);

/* Queues the writing of buffer i's output at `output + offsets[i]`. `offsets` is a host array.
 * `output` is 4-byte aligned device memory, zeroed in those ranges. Requires the same wait. */
void pack(StreamScope &scope, const Encoding &encoding, const uint32_t *offsets, uint8_t *output);

} // namespace gpf::deflate
