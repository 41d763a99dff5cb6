/* Filter selection on the GPU; see filter_selection.h. */
#include "common/warp.cuh"
#include "png/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 1024;

/* A bit set of value hashes. Each thread clears and counts one word. */
struct HashSet {
  uint32_t words[kThreads];
  static_assert(kThreads * 32 == 1 << GPF_SAMPLE_HASH_BITS);

  /* Skips consecutive duplicates, which would make all lanes of a flat band contend for a word. */
  __device__ void add(uint32_t value) {
    const uint32_t hash = gpf_hash_sample(value);
    if (__shfl_up_sync(kFullWarpMask, hash, 1) != hash || get_lane_index() == 0)
      atomicOr(&words[hash / 32], 1u << hash % 32);
  }
};

constexpr unsigned kByteValues = 256;

/* The accumulated samples for one filter. */
struct Histogram {
  HashSet pixels, ngrams;
  uint32_t bytes[kByteValues];
  uint32_t byte_count;

  __device__ void clear() {
    pixels.words[threadIdx.x] = ngrams.words[threadIdx.x] = 0;
    if (threadIdx.x < kByteValues)
      bytes[threadIdx.x] = 0;
    if (threadIdx.x == 0)
      byte_count = 0;
  }

  /* Returns the number of the warp's samples that differ from the next. */
  __device__ unsigned accumulate_group(const GpfPngBand &band, uint32_t word) {
    uint32_t value = gpf_extract_pixel(&band, word);
    pixels.add(value);
    const uint32_t change_mask =
        __ballot_sync(kFullWarpMask, __shfl_sync(kFullWarpMask, value, threadIdx.x + 1) != value);
    if (gpf_ngram_has_change(change_mask, get_lane_index()))
      for (unsigned i = 0; i < sizeof word; i++)
        if (i < band.step)
          atomicAdd(&bytes[word >> 8 * i & 255], 1);
    for (unsigned length = 1; length < GPF_NGRAM_LENGTH; length *= 2)
      value = gpf_combine_ngram_hashes(
          value, __shfl_sync(kFullWarpMask, value, threadIdx.x + length), length);
    ngrams.add(value);
    return __popc(change_mask);
  }
};

/* One block per band, in which a warp applies every filter to some of the sample groups. Bound by
 * issue rate, and uses one multiprocessor per band. */
__global__ void __launch_bounds__(kThreads)
    select_band_filters(GpfPngImage image, uint8_t *filters) {
  static_assert(GPF_SAMPLE_GROUP_SIZE == kWarpSize);
  __shared__ Histogram histograms[GPF_FILTER_COUNT];
  __shared__ GpfPngBandStatistics statistics;
  for (Histogram &histogram : histograms)
    histogram.clear();
  if (threadIdx.x == 0)
    statistics = {};
  __syncthreads();

  image.data += blockIdx.y * image.pitch;
  const GpfPngBand band = gpf_png_get_band(&image, blockIdx.x);
  uint32_t change_counts[GPF_FILTER_COUNT] = {};
  for (unsigned sample = threadIdx.x; sample < band.sample_count; sample += kThreads) {
    GpfNeighbors neighbors = gpf_png_load_sample(&image, &band, sample);
#pragma unroll
    for (unsigned filter = 0; filter < GPF_FILTER_COUNT; filter++)
      change_counts[filter] +=
          histograms[filter].accumulate_group(band, gpf_png_filter_word(filter, neighbors));
  }
  __syncthreads();

#pragma unroll
  for (unsigned filter = 0; filter < GPF_FILTER_COUNT; filter++) {
    Histogram &histogram = histograms[filter];
    GpfPngFilterStatistics &filter_statistics = statistics.by_filter[filter];
    atomic_add_warp_sum(&filter_statistics.pixels, __popc(histogram.pixels.words[threadIdx.x]));
    atomic_add_warp_sum(&filter_statistics.ngrams, __popc(histogram.ngrams.words[threadIdx.x]));
    if (get_lane_index() == 0)
      atomicAdd(&filter_statistics.change_count, change_counts[filter]);
    if (threadIdx.x < kByteValues)
      atomic_add_warp_sum(&histogram.byte_count, histogram.bytes[threadIdx.x]);
  }
  __syncthreads();
  for (unsigned filter = 0; threadIdx.x < kByteValues && filter < GPF_FILTER_COUNT; filter++)
    atomic_add_warp_sum(&statistics.by_filter[filter].entropy_bits,
                        gpf_compute_entropy_bits(histograms[filter].bytes[threadIdx.x],
                                                 histograms[filter].byte_count));
  __syncthreads();
  if (threadIdx.x == 0)
    filters[blockIdx.y * gridDim.x + blockIdx.x] = gpf_png_select_filter(&statistics, &band);
}

} // namespace

const uint8_t *select_filters(StreamScope &scope, const GpfPngImage &image, unsigned image_count) {
  NVTX3_FUNC_RANGE();
  unsigned band_count = gpf_png_count_bands(&image);
  auto *filters = scope.allocate<uint8_t>(image_count * band_count);
  scope.launch(select_band_filters, {{band_count, image_count}, kThreads}, image, filters);
  return filters;
}

} // namespace gpf::png
