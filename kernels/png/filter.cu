/* Row filtering, which produces the scanlines for deflate. */
#include "common/unaligned_load.cuh"
#include "common/warp.cuh"
#include "png/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 256;
using Vector = UnalignedLoad<sizeof(uint4)>;

struct Filters {
  const uint8_t *by_band;
  unsigned band_height;
  unsigned band_count; /* per image */

  __device__ unsigned get_row_filter(unsigned y) const {
    const unsigned filter =
        by_band ? by_band[blockIdx.y * band_count + y / band_height] : unsigned(GPF_FILTER_NONE);
    return gpf_png_get_row_filter(filter, y);
  }
};

/* Returns the four scanline bytes at `offset`, which may span several rows. */
__device__ uint32_t filter_scanline_word(const GpfPngImage &image, Filters filters,
                                         unsigned offset) {
  unsigned y = offset / (image.row_bytes + 1);
  unsigned column = offset % (image.row_bytes + 1);
  uint32_t word = 0;
  for (unsigned byte_count = 0; byte_count < 4 && y < image.row_count; y++, column = 0) {
    const unsigned filter = filters.get_row_filter(y);
    if (column == 0)
      word |= filter << 8 * byte_count++;
    unsigned x = max(column, 1u) - 1;
    if (byte_count < 4)
      word |= gpf_png_filter_word(filter, gpf_png_load_neighbors(&image, x, y)) << 8 * byte_count;
    byte_count += image.row_bytes - x;
  }
  return word;
}

__device__ Vector load_vector(const uint8_t *source) {
  return {source - uintptr_t(source) % 4, unsigned(uintptr_t(source) % 4)};
}

/* Filters 16 bytes, all of which have the neighbors that `filter` needs. */
__device__ uint4 filter_vector(const GpfPngImage &image, unsigned filter, const uint8_t *source) {
  Vector current = load_vector(source);
  if (filter != GPF_FILTER_NONE) {
    const uint8_t *up = filter == GPF_FILTER_SUB ? source : source - image.stride;
    const Vector left = load_vector(source - image.pixel_bytes), above = load_vector(up),
                 corner = load_vector(up - image.pixel_bytes);
#pragma unroll
    for (unsigned i = 0; i < Vector::kWords; i++)
      current.words[i] = gpf_png_filter_word(
          filter, {current.words[i], left.words[i], above.words[i], corner.words[i]});
  }
  return {current.words[0], current.words[1], current.words[2], current.words[3]};
}

/* One thread per output vector. Vectors at a row's edge are distributed over the warp, one word per
 * lane. Bound by issue rate. */
__global__ void __launch_bounds__(kThreads)
    write_scanlines(GpfPngImage image, Filters filters, unsigned vector_count, uint4 *buffers) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= vector_count)
    return;
  image.data += blockIdx.y * image.pitch;
  uint4 *buffer = buffers + blockIdx.y * vector_count;
  const unsigned y = index * unsigned(sizeof(uint4)) / (image.row_bytes + 1);
  const unsigned column = index * unsigned(sizeof(uint4)) % (image.row_bytes + 1);
  const bool is_interior = y < image.row_count && column > image.pixel_bytes &&
                           column + sizeof(uint4) <= image.row_bytes + 1;
  if (is_interior)
    buffer[index] =
        filter_vector(image, filters.get_row_filter(y), image.data + y * image.stride + column - 1);

  const unsigned lane = get_lane_index();
  const unsigned edge_lanes = __ballot_sync(kFullWarpMask, !is_interior);
  for (unsigned i = lane; i < __popc(edge_lanes) * Vector::kWords; i += kWarpSize) {
    unsigned remaining_lanes = edge_lanes;
    for (unsigned skipped = 0; skipped < i / Vector::kWords; skipped++)
      remaining_lanes &= remaining_lanes - 1;
    const unsigned word =
        (index - lane + __ffs(remaining_lanes) - 1) * Vector::kWords + i % Vector::kWords;
    reinterpret_cast<uint32_t *>(buffer)[word] = filter_scanline_word(image, filters, 4 * word);
  }
}

} // namespace

deflate::Input filter_rows(StreamScope &scope, const GpfPngImage &image, unsigned image_count,
                           const uint8_t *filters) {
  NVTX3_FUNC_RANGE();
  unsigned size = image.row_count * (image.row_bytes + 1);
  unsigned vector_count = deflate::get_padded_size(size) / sizeof(uint4);
  auto *buffers = scope.allocate<uint4>(size_t(image_count) * vector_count +
                                        deflate::kOverreadBytes / sizeof(uint4));
  scope.launch(
      write_scanlines, {{ceil_div(vector_count, kThreads), image_count}, kThreads}, image,
      Filters{filters, gpf_png_get_band_height(image.row_bytes), gpf_png_count_bands(&image)},
      vector_count, buffers);
  return {.bytes = reinterpret_cast<uint8_t *>(buffers),
          .size = size,
          .buffer_count = image_count,
          .hints = {image.pixel_bytes, image.row_bytes + 1}};
}

} // namespace gpf::png
