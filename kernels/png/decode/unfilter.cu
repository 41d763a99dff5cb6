/* Reverses the row filters along a diagonal wavefront.
 *
 * A pixel depends on its left, upper and upper-left neighbors. So a lane takes one row, and runs
 * one group of four pixels behind the lane of the row above. A group is a whole number of words for
 * every pixel size. A tile is the groups whose input a lane loads at once. */
#include <vector>

#include <cub/thread/thread_search.cuh>

#include "png/decode/stages.cuh"
#include "png/filters.h"

namespace gpf::png {
namespace {

constexpr unsigned kGroupPixels = 4;
constexpr unsigned kBandRows = kWarpSize;
constexpr unsigned kPollNanoseconds = 100;

/* A word of a band's last row, for the next band. One store writes the word and this flag, so they
 * need no fence. */
using BoundaryWord = uint64_t;
constexpr BoundaryWord kWrittenFlag = BoundaryWord(1) << 32;

struct PassBands {
  PassBuffers pass;
  size_t boundary_offset; /* of one row of words for each band but the last */
};

/* A lane's row. */
struct Row {
  const uint32_t *source; /* the aligned word that holds its first residual */
  unsigned source_shift;
  uint32_t *destination;
  unsigned word_count; /* 0 below the image */
  uint32_t last_word_mask;
  unsigned filter;
};

/* The same for all lanes of a band. */
struct Boundaries {
  const volatile BoundaryWord *above; /* nullptr for the first band */
  volatile BoundaryWord *below;       /* nullptr for the last band */
  unsigned word_count;
};

/* The state of a lane. A pixel of more than four bytes is two words. */
template <unsigned kPixelBytes>
class RowUnfilter {
public:
  static constexpr unsigned kGroupWords = kGroupPixels * kPixelBytes / 4;
  using Group = uint32_t[kGroupWords + 1];

  __device__ explicit RowUnfilter(unsigned filter)
      : left_mask_(filter == GPF_FILTER_SUB || filter == GPF_FILTER_PAETH ? ~0u : 0),
        above_mask_(filter == GPF_FILTER_UP || filter == GPF_FILTER_PAETH ? ~0u : 0),
        average_mask_(filter == GPF_FILTER_AVERAGE ? ~0u : 0) {}

  __device__ void unfilter_group(const Group &residuals, const Group &above, Group &result) {
    for (uint32_t &word : result)
      word = 0;
#pragma unroll
    for (unsigned i = 0; i < kGroupPixels * kPixelWords; i++) {
      const unsigned part = i % kPixelWords;
      const unsigned offset = i / kPixelWords * kPixelBytes + 4 * part;
      const uint32_t above_word = extract_word(above, offset);
      left_[part] = __vadd4(extract_word(residuals, offset),
                            predict_word({0, left_[part], above_word, above_left_[part]}));
      above_left_[part] = above_word;
      insert_bytes(left_[part], offset, MIN(kPixelBytes - 4 * part, 4), result);
    }
  }

private:
  static constexpr unsigned kPixelWords = ceil_div(kPixelBytes, 4);

  /* Lanes have different filters, so this has no branch: with zeros for the neighbors that they do
   * not use, None, Sub and Up equal Paeth. */
  __device__ uint32_t predict_word(GpfNeighbors neighbors) const {
    const GpfNeighbors masked = {0, neighbors.left & left_mask_, neighbors.above & above_mask_,
                                 neighbors.above_left & left_mask_ & above_mask_};
    return gpf_png_predict_word(GPF_FILTER_PAETH, masked) |
           (gpf_png_predict_word(GPF_FILTER_AVERAGE, neighbors) & average_mask_);
  }

  /* Bytes beyond the pixel do no harm, since the filters treat each byte separately. */
  __device__ static uint32_t extract_word(const Group &group, unsigned byte_offset) {
    return __funnelshift_r(group[byte_offset / 4], group[byte_offset / 4 + 1], 8 * byte_offset);
  }

  __device__ static void insert_bytes(uint32_t word, unsigned byte_offset, unsigned byte_count,
                                      Group &group) {
    const uint64_t bits = uint64_t(word & ~0u >> (32 - 8 * byte_count)) << 8 * (byte_offset % 4);
    group[byte_offset / 4] |= uint32_t(bits);
    group[byte_offset / 4 + 1] |= uint32_t(bits >> 32);
  }

  uint32_t left_mask_, above_mask_, average_mask_;
  uint32_t left_[kPixelWords] = {};
  uint32_t above_left_[kPixelWords] = {};
};

/* Columns count words. A negative one is outside the row, as it is too large when unsigned. */
template <unsigned kWordCount>
__device__ void load_aligned_words(const Row &row, int first_column,
                                   uint32_t (&words)[kWordCount]) {
  const uint32_t *source = row.source + first_column;
#pragma unroll
  for (unsigned i = 0; i < kWordCount; i++)
    words[i] = first_column + i <= row.word_count ? __ldg(source + i) : 0;
}

__device__ uint32_t wait_for_word_above(const Boundaries &boundaries, unsigned column) {
  if (!boundaries.above || column >= boundaries.word_count)
    return 0;
  BoundaryWord word;
  while (!((word = boundaries.above[column]) & kWrittenFlag))
    __nanosleep(kPollNanoseconds);
  return uint32_t(word);
}

template <unsigned kPixelBytes>
__device__ void unfilter_band(const Row &row, const Boundaries &boundaries) {
  using Unfilter = RowUnfilter<kPixelBytes>;
  constexpr unsigned kGroupWords = Unfilter::kGroupWords;
  constexpr unsigned kTileWords = (kPixelBytes <= 4 ? 8 : 4) * kGroupWords;
  static_assert(kTileWords <= kWarpSize);

  const unsigned lane = threadIdx.x;
  const unsigned boundary_word_count =
      lane == kBandRows - 1 && boundaries.below ? row.word_count : 0;
  Unfilter unfilter(row.filter);
  typename Unfilter::Group result = {};
  uint32_t next_words[kTileWords + 1];
  int column = -int(lane * kGroupWords);
  load_aligned_words(row, column, next_words);

  const unsigned end_column = boundaries.word_count + (kBandRows - 1) * kGroupWords;
  for (unsigned tile_column = 0; tile_column < end_column;
       tile_column += kTileWords, column += kTileWords) {
    const uint32_t band_above =
        lane < kTileWords ? wait_for_word_above(boundaries, tile_column + lane) : 0;
    uint32_t tile[kTileWords];
    for (unsigned i = 0; i < kTileWords; i++)
      tile[i] = column + int(i) < 0
                    ? 0
                    : __funnelshift_r(next_words[i], next_words[i + 1], row.source_shift);
    load_aligned_words(row, column + kTileWords, next_words);

    uint32_t *destination = row.destination + column;
    volatile BoundaryWord *boundary = boundaries.below + column;
#pragma unroll
    for (unsigned first = 0; first < kTileWords; first += kGroupWords) {
      typename Unfilter::Group residuals = {}, above = {};
      for (unsigned i = 0; i < kGroupWords; i++) {
        const uint32_t from_band = __shfl_sync(kFullWarpMask, band_above, first + i);
        const uint32_t from_lane = __shfl_up_sync(kFullWarpMask, result[i], 1);
        above[i] = lane == 0 ? from_band : from_lane;
        residuals[i] = tile[first + i];
      }
      unfilter.unfilter_group(residuals, above, result);
      for (unsigned i = first; i < first + kGroupWords; i++) {
        const uint32_t mask = column + i + 1 == row.word_count ? row.last_word_mask : ~0u;
        if (column + i < row.word_count)
          destination[i] = result[i - first] & mask;
        if (column + i < boundary_word_count)
          boundary[i] = kWrittenFlag | result[i - first];
      }
    }
  }
}

/* A lane below the image reads the first word of the last row, and writes nothing. */
__device__ Row get_row(const PassBuffers &pass, unsigned y) {
  const bool is_inside = y < pass.geometry.height;
  y = min(y, pass.geometry.height - 1);
  const size_t offset = pass.geometry.offset + size_t(y) * (pass.geometry.row_bytes + 1);
  const unsigned filter = pass.scanlines[offset];
  if (filter >= GPF_FILTER_COUNT)
    atomicMin(reinterpret_cast<unsigned long long *>(pass.first_invalid_filter),
              offset << 8 | filter);
  const unsigned word_count = pass.get_row_word_count();
  return {.source = reinterpret_cast<const uint32_t *>(pass.scanlines) + (offset + 1) / 4,
          .source_shift = unsigned(8 * ((offset + 1) % 4)),
          .destination = pass.rows + size_t(y) * word_count,
          .word_count = is_inside ? word_count : 0,
          .last_word_mask = ~0u >> 8 * (4 * word_count - pass.geometry.row_bytes),
          .filter = filter};
}

/* A block is one warp, which owns a band of 32 rows; a lane owns a row. Bands are numbered in the
 * order in which the blocks start, so the band that one waits for is always running. Bound by the
 * latency of the chain of pixels from the first corner of an image to the opposite one. */
__global__ void __launch_bounds__(kWarpSize)
    unfilter_bands(const PassBands *passes, const unsigned *first_bands, unsigned pass_count,
                   unsigned *started_band_count, BoundaryWord *boundary_words) {
  const unsigned started_index =
      __shfl_sync(kFullWarpMask, threadIdx.x == 0 ? atomicAdd(started_band_count, 1) : 0, 0);
  const unsigned pass_index = cub::UpperBound(first_bands, pass_count, started_index) - 1;
  const unsigned band_index = started_index - first_bands[pass_index];
  const auto [pass, boundary_offset] = passes[pass_index];
  const unsigned word_count = pass.get_row_word_count();
  BoundaryWord *below = boundary_words + boundary_offset + size_t(band_index) * word_count;
  const Boundaries boundaries = {
      band_index > 0 ? below - word_count : nullptr,
      (band_index + 1) * kBandRows < pass.geometry.height ? below : nullptr, word_count};
  const Row row = get_row(pass, band_index * kBandRows + threadIdx.x);
  switch (pass.pixel_bytes) {
  case 1:
    return unfilter_band<1>(row, boundaries);
  case 2:
    return unfilter_band<2>(row, boundaries);
  case 3:
    return unfilter_band<3>(row, boundaries);
  case 4:
    return unfilter_band<4>(row, boundaries);
  case 6:
    return unfilter_band<6>(row, boundaries);
  default:
    return unfilter_band<8>(row, boundaries);
  }
}

} // namespace

void unfilter_passes(StreamScope &scope, std::span<const PassBuffers> passes) {
  NVTX3_FUNC_RANGE();
  std::vector<PassBands> pass_bands;
  std::vector<unsigned> first_bands;
  unsigned total_band_count = 0;
  size_t boundary_word_count = 0;
  for (const PassBuffers &pass : passes) {
    const unsigned band_count = ceil_div(pass.geometry.height, kBandRows);
    pass_bands.push_back({pass, boundary_word_count});
    first_bands.push_back(total_band_count);
    total_band_count += band_count;
    boundary_word_count += size_t(band_count - 1) * pass.get_row_word_count();
  }
  auto *started_band_count = scope.allocate<unsigned>(1);
  auto *boundary_words = scope.allocate<BoundaryWord>(boundary_word_count);
  scope.fill(started_band_count, 0, 1);
  scope.fill(boundary_words, 0, boundary_word_count);
  const PassBands *device_passes = scope.upload(pass_bands.data(), passes.size());
  const unsigned *device_first_bands = scope.upload(first_bands.data(), passes.size());
  scope.launch(unfilter_bands, {total_band_count, kWarpSize}, device_passes, device_first_bands,
               unsigned(passes.size()), started_band_count, boundary_words);
}

} // namespace gpf::png
