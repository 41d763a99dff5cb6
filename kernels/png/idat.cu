/* Wraps deflate data as a zlib stream in IDAT chunks. */
#include "common/crc.cuh"
#include "png/container.h"
#include "png/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 128;
constexpr unsigned kFieldBytes = GPF_PNG_FIELD_BYTES;

/* One thread per chunk writes its length, type and zlib wrapper, and the range of its CRC. */
__global__ void write_chunk_headers(Strip strip, const IdatChunks::Idat *idats, uint8_t *output,
                                    GpfCrcRange *ranges) {
  const unsigned image = blockIdx.x * kThreads + threadIdx.x;
  if (image >= strip.image_count)
    return;
  const IdatChunks::Idat idat = idats[image];
  uint8_t *type = output + idat.offset + kFieldBytes;
  uint8_t *data = type + kFieldBytes;
  gpf_png_store_field(type - kFieldBytes, idat.size, kFieldBytes);
  gpf_png_store_field(type, GPF_PNG_IDAT_TYPE, kFieldBytes);
  if (strip.starts_image)
    gpf_png_store_field(data, GPF_PNG_ZLIB_HEADER, GPF_PNG_ZLIB_HEADER_BYTES);
  if (strip.ends_image)
    gpf_png_store_field(data + idat.size - kFieldBytes, idat.adler, kFieldBytes);
  ranges[image] = {type, kFieldBytes + idat.size};
}

/* One block per chunk writes its CRC, and copies the container around it. */
__global__ void write_chunk_trailers(Strip strip, const IdatChunks::Idat *idats,
                                     const uint32_t *crcs, const uint8_t *container,
                                     unsigned header_size, uint8_t *output) {
  const IdatChunks::Idat idat = idats[blockIdx.x];
  uint8_t *crc = output + idat.offset + 2 * kFieldBytes + idat.size;
  if (threadIdx.x == 0)
    gpf_png_store_field(crc, crcs[blockIdx.x], kFieldBytes);
  for (unsigned i = threadIdx.x; strip.starts_image && i < header_size; i += kThreads)
    output[idat.offset - header_size + i] = container[i];
  if (strip.ends_image && threadIdx.x < GPF_PNG_IEND_BYTES)
    crc[kFieldBytes + threadIdx.x] = container[header_size + threadIdx.x];
}

} // namespace

IdatChunks::IdatChunks(const Strip &strip, const GpfBytes &container,
                       const deflate::Encoding &encoding, const Adler32Sums &sums, uint32_t &adler)
    : strip_(strip), container_(container) {
  for (unsigned image = 0; image < strip.image_count; image++) {
    uint32_t offset = image > 0 ? get_image_end(image - 1) : 0;
    uint32_t size = 0;
    if (strip.starts_image) {
      offset += container.size - GPF_PNG_IEND_BYTES;
      size += GPF_PNG_ZLIB_HEADER_BYTES;
      adler = kInitialAdler32;
    }
    deflate_offsets_.push_back(offset + 2 * kFieldBytes + size);
    size += deflate::get_compressed_size(encoding, image);
    adler = update_adler32(adler, sums, image);
    idats_.push_back({offset, size + (strip.ends_image ? kFieldBytes : 0), adler});
  }
}

uint32_t IdatChunks::get_image_end(unsigned image) const {
  return idats_[image].offset + idats_[image].size + 3 * kFieldBytes +
         (strip_.ends_image ? GPF_PNG_IEND_BYTES : 0);
}

void IdatChunks::write_chunks(StreamScope &scope, uint8_t *output) const {
  NVTX3_FUNC_RANGE();
  const unsigned count = strip_.image_count;
  const Idat *idats = scope.upload(idats_.data(), count);
  auto *ranges = scope.allocate<GpfCrcRange>(count);
  auto *crcs = scope.allocate<uint32_t>(count);
  scope.launch(write_chunk_headers, make_linear_shape(count, kThreads), strip_, idats, output,
               ranges);
  compute_crcs(scope, GPF_CRC_PNG, ranges, count, idats_[0].size, crcs);
  scope.launch(write_chunk_trailers, {count, kThreads}, strip_, idats, crcs,
               scope.upload(container_.data, container_.size),
               unsigned(container_.size - GPF_PNG_IEND_BYTES), output);
}

} // namespace gpf::png
