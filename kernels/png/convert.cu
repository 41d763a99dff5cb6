/* Pixel format conversion and orientation on the GPU; see pixels.h. */
#include "png/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 256;

template <unsigned kSampleBytes>
__device__ int read_sample(const GpfPixels &pixels, unsigned component_index, unsigned x,
                           unsigned y) {
  const GpfComponent &component = pixels.components[component_index];
  const uint8_t *source =
      component.data + blockIdx.y * component.pitch + y * component.stride + x * component.step;
  if constexpr (kSampleBytes == 1)
    return __ldg(source);
  else
    return gpf_extract_sample(__ldg(source) | __ldg(source + 1) << 8, pixels.is_big_endian,
                              component.shift, pixels.depth);
}

template <unsigned kSampleBytes>
__device__ int read_chroma(const GpfPixels &pixels, unsigned component, GpfChromaTaps columns,
                           GpfChromaTaps rows) {
  auto read_column = [&](unsigned x) {
    return gpf_interpolate_chroma(read_sample<kSampleBytes>(pixels, component, x, rows.first),
                                  read_sample<kSampleBytes>(pixels, component, x, rows.second),
                                  rows.weight);
  };
  return gpf_interpolate_chroma(read_column(columns.first), read_column(columns.second),
                                columns.weight);
}

/* One thread per output pixel, and one row of blocks per image. Bound by the rate of byte-wide
 * loads, which allow any stride and offset. */
template <unsigned kSampleBytes>
__global__ void __launch_bounds__(kThreads)
    convert_pixels(const __grid_constant__ GpfPixels pixels, unsigned width, unsigned pixel_count,
                   unsigned first_y, uint8_t *converted) {
  const unsigned pixel = blockIdx.x * kThreads + threadIdx.x;
  if (pixel >= pixel_count)
    return;
  const unsigned column = pixel % width, row = first_y + pixel / width;
  const bool is_transposed = pixels.orientation & GPF_ORIENTATION_TRANSPOSE;
  unsigned x = is_transposed ? row : column, y = is_transposed ? column : row;
  if (pixels.orientation & GPF_ORIENTATION_FLIP_X)
    x = pixels.width - 1 - x;
  if (pixels.orientation & GPF_ORIENTATION_FLIP_Y)
    y = pixels.height - 1 - y;

  const unsigned first_channel = (blockIdx.y * pixel_count + pixel) * pixels.component_count;
  auto write_channel = [&](unsigned channel, uint16_t level) {
    if constexpr (kSampleBytes == 1)
      converted[first_channel + channel] = level;
    else
      reinterpret_cast<uint16_t *>(converted)[first_channel + channel] = level << 8 | level >> 8;
  };
  if (pixels.is_yuv) {
    const GpfChromaTaps columns = gpf_get_chroma_taps(&pixels.chroma_x, x);
    const GpfChromaTaps rows = gpf_get_chroma_taps(&pixels.chroma_y, y);
    const GpfRgb rgb = gpf_convert_yuv(&pixels.yuv, read_sample<kSampleBytes>(pixels, 0, x, y),
                                       read_chroma<kSampleBytes>(pixels, 1, columns, rows),
                                       read_chroma<kSampleBytes>(pixels, 2, columns, rows),
                                       (1 << 8 * kSampleBytes) - 1);
    write_channel(0, rgb.red);
    write_channel(1, rgb.green);
    write_channel(2, rgb.blue);
  }
#pragma unroll
  for (unsigned i = 0; i < GPF_MAX_COMPONENTS; i++) {
    if (i >= pixels.component_count || (pixels.is_yuv && i < 3))
      continue;
    const unsigned sample = read_sample<kSampleBytes>(pixels, i, x, y);
    write_channel(i, kSampleBytes == 1 ? sample : gpf_scale_sample(pixels.depth_scale, sample));
  }
}

} // namespace

GpfPngImage convert_rows(StreamScope &scope, const GpfPngJob &job, const GpfPngRows &rows) {
  NVTX3_FUNC_RANGE();
  if (!rows.pixels.needs_conversion)
    return gpf_png_get_image(&job, &rows, nullptr);
  auto *converted = scope.allocate<uint8_t>(rows.row_count * job.row_bytes);
  const GpfPngImage image = gpf_png_get_image(&job, &rows, converted);
  const unsigned pixel_count = image.row_count * job.width;
  scope.launch(
      job.depth == 8 ? convert_pixels<1> : convert_pixels<2>,
      {{ceil_div(pixel_count, kThreads), unsigned(rows.row_count / image.row_count)}, kThreads},
      rows.pixels, job.width, pixel_count, unsigned(rows.first_y), converted);
  return image;
}

} // namespace gpf::png
