/* Converts unfiltered rows to the output format, and interleaves the passes of Adam7. */
#include <algorithm>

#include "png/decode/pixels.h"
#include "png/decode/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 256;
constexpr size_t kPixelsPerThread = 8;

/* A row of the grid owns a pass, and a thread one pixel at a time. The thread of a row's last pixel
 * clears its padding. Bound by the rate of byte stores. */
__global__ void __launch_bounds__(kThreads) expand_pixels(const Expansion *expansions) {
  const Expansion expansion = expansions[blockIdx.y];
  const GpfPngPass &pass = expansion.pass.geometry;
  const GpfPngHeader &header = expansion.request->header;
  const GpfPngConversion conversion = {header.color_type, header.depth, expansion.request->format};
  const unsigned pixel_bytes = gpf_png_get_output_pixel_bytes(conversion.format);

  /* An output of at most 2 GiB has at most 2^31 pixels. */
  for (unsigned index = blockIdx.x * kThreads + threadIdx.x; index < pass.width * pass.height;
       index += gridDim.x * kThreads) {
    const unsigned pass_x = index % pass.width, pass_y = index / pass.width;
    const auto *source = reinterpret_cast<const uint8_t *>(
        expansion.pass.rows + size_t(pass_y) * expansion.pass.get_row_word_count());
    const unsigned x = pass.first_x + pass_x * pass.step_x;
    uint8_t *row =
        expansion.output + (pass.first_y + pass_y * pass.step_y) * expansion.output_stride;
    gpf_png_store_pixel(conversion.format, gpf_png_load_pixel(&header, conversion, source, pass_x),
                        row + x * pixel_bytes);
    if (x == header.width - 1)
      for (size_t i = header.width * pixel_bytes; i < expansion.output_stride; i++)
        row[i] = 0;
  }
}

} // namespace

void expand_passes(StreamScope &scope, std::span<const Expansion> expansions) {
  NVTX3_FUNC_RANGE();
  if (expansions.empty())
    return;
  size_t max_pixel_count = 0;
  for (const Expansion &expansion : expansions)
    max_pixel_count = std::max(max_pixel_count, size_t(expansion.pass.geometry.width) *
                                                    expansion.pass.geometry.height);
  const unsigned block_count = std::min<size_t>(
      ceil_div(max_pixel_count, kThreads * kPixelsPerThread), 8 * scope.get_multiprocessor_count());
  scope.launch(expand_pixels, {{block_count, unsigned(expansions.size())}, kThreads},
               scope.upload(expansions.data(), expansions.size()));
}

} // namespace gpf::png
