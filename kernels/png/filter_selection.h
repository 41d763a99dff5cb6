/* Filter selection, for both back ends.
 *
 * A band of rows shares one filter, because rows match each other only if they have the same
 * filter. Selection uses a sample of the band. Low entropy favors Huffman coding, and few distinct
 * pixels and pixel n-grams favor matches. Synthetic images have the fewest without a filter,
 * because a filter spreads each edge to the neighboring pixels. */
#pragma once

#include "common/log2.h"
#include "png/filters.h"

G_BEGIN_DECLS

/* Fewer samples miss the repetition in line art. */
#define GPF_BAND_SAMPLES 16384
/* Samples are taken in groups of consecutive pixels, one per lane of a warp. */
#define GPF_SAMPLE_GROUP_SIZE 32
/* An n-gram is this many consecutive samples, wrapping around within their group. */
#define GPF_NGRAM_LENGTH 4
/* Distinct values are counted by hash, in a bit set with twice as many bits as samples. */
#define GPF_SAMPLE_HASH_BITS 15

/* A change of filter loses the matches with earlier rows, so a band is several windows long. */
GPF_HOST_DEVICE guint32 gpf_png_get_band_height(guint32 row_bytes) {
  return MAX(48, 128 * 1024 / row_bytes);
}

GPF_HOST_DEVICE guint32 gpf_png_count_bands(const GpfPngImage *image) {
  return (image->row_count - 1) / gpf_png_get_band_height(image->row_bytes) + 1;
}

/* The row above a strip is unavailable, so its first row uses only None or Sub. */
GPF_HOST_DEVICE guint gpf_png_get_row_filter(guint band_filter, guint32 y) {
  return y > 0 ? band_filter : MIN(band_filter, (guint)GPF_FILTER_SUB);
}

typedef struct {
  guint32 first_row;
  guint32 step; /* between words, which are pixel-aligned so that equal pixels compare equal */
  guint32 words_per_row;
  guint32 word_count;
  guint32 sample_count;
} GpfPngBand;

GPF_HOST_DEVICE GpfPngBand gpf_png_get_band(const GpfPngImage *image, guint32 index) {
  GpfPngBand band;
  guint32 rows = gpf_png_get_band_height(image->row_bytes);
  band.first_row = index * rows;
  band.step = image->pixel_bytes % 3 == 0 ? 3 : 4;
  band.words_per_row = (image->row_bytes + band.step - 1) / band.step;
  band.word_count = band.words_per_row * MIN(rows, image->row_count - band.first_row);
  band.sample_count =
      MIN(band.word_count, GPF_BAND_SAMPLES) / GPF_SAMPLE_GROUP_SIZE * GPF_SAMPLE_GROUP_SIZE;
  return band;
}

GPF_HOST_DEVICE GpfNeighbors gpf_png_load_sample(const GpfPngImage *image, const GpfPngBand *band,
                                                 guint32 index) {
  guint32 index_in_group = index % GPF_SAMPLE_GROUP_SIZE;
  guint64 sampled_range = MAX(band->word_count, GPF_BAND_SAMPLES);
  guint32 word =
      (guint32)((index - index_in_group) * sampled_range / GPF_BAND_SAMPLES) + index_in_group;
  return gpf_png_load_neighbors(image, word % band->words_per_row * band->step,
                                band->first_row + word / band->words_per_row);
}

/* Removes the byte that belongs to the next pixel, if `word` has one. */
GPF_HOST_DEVICE guint32 gpf_extract_pixel(const GpfPngBand *band, guint32 word) {
  return word << 8 * (4 - band->step);
}

/* Fibonacci hashing. */
GPF_HOST_DEVICE guint32 gpf_hash_sample(guint32 word) {
  return word * 0x9e3779b1u >> (32 - GPF_SAMPLE_HASH_BITS);
}

/* Combines the hashes of two adjacent n-grams, each of `length` samples. */
GPF_HOST_DEVICE guint32 gpf_combine_ngram_hashes(guint32 first, guint32 second, guint32 length) {
  return first + (second ^ second >> 15) * (0x85ebca6bu + 0x3cc6e3cau * length);
}

/* Whether the n-gram at sample `index` has more than one value. Bit i of `change_mask` is set if
 * sample i of the group differs from the next. */
GPF_HOST_DEVICE gboolean gpf_ngram_has_change(guint32 change_mask, guint32 index) {
  guint64 cyclic_changes = (guint64)change_mask << GPF_SAMPLE_GROUP_SIZE | change_mask;
  return cyclic_changes >> index & ((1 << (GPF_NGRAM_LENGTH - 1)) - 1) ? TRUE : FALSE;
}

/* The entropy contribution, in whole bits, of a byte value with `count` of `total` occurrences. */
GPF_HOST_DEVICE guint32 gpf_compute_entropy_bits(guint32 count, guint32 total) {
  return count ? count * (gpf_log2(total) - gpf_log2(count)) / GPF_LOG2_SCALE : 0;
}

/* The statistics of a band's samples under one filter. */
typedef struct {
  guint32 pixels;       /* distinct pixels */
  guint32 ngrams;       /* distinct n-grams */
  guint32 change_count; /* samples that differ from the next */
  guint32 entropy_bits; /* of the samples whose n-gram has a change */
} GpfPngFilterStatistics;

typedef struct {
  GpfPngFilterStatistics by_filter[GPF_FILTER_COUNT];
} GpfPngBandStatistics;

/* The CPU implementation. */
GpfPngBandStatistics gpf_png_compute_band_statistics(const GpfPngImage *image,
                                                     const GpfPngBand *band);

/* Models the bits per sample with matches as a product of powers of the per-sample statistics. The
 * fields are in hundredths: three exponents, then log2 of the factor for None and for other
 * filters. */
typedef struct {
  int pixels, ngrams, entropy_bits, unfiltered, filtered;
} GpfPngSizeModel;

/* log2 of `count` per sample, with additive smoothing because small counts are unreliable. */
GPF_HOST_DEVICE int gpf_png_get_log_frequency(guint32 count, const GpfPngBand *band) {
  const guint32 smoothing_count = 8;
  return (int)gpf_log2(count + smoothing_count) - (int)gpf_log2(band->sample_count + 1);
}

/* Estimates the smaller of the sizes with matches and with literals only. The models are fitted to
 * the band sizes, under every filter, of 90 photos, screenshots and test patterns. Synthetic and
 * grayscale images have their own model, because with few colors every pixel has a nearby match. */
GPF_HOST_DEVICE int gpf_png_estimate_log_size(const GpfPngBandStatistics *statistics,
                                              const GpfPngBand *band, guint filter) {
  const GpfPngSizeModel few_colors = {-4, 61, 13, 191, 213}, many_colors = {40, 95, -9, 565, 569};
  const GpfPngSizeModel model =
      statistics->by_filter[GPF_FILTER_NONE].pixels <= 256 ? few_colors : many_colors;
  const GpfPngFilterStatistics *filter_statistics = &statistics->by_filter[filter];
  int matches =
      model.pixels * gpf_png_get_log_frequency(filter_statistics->pixels, band) +
      model.ngrams * gpf_png_get_log_frequency(filter_statistics->ngrams, band) +
      model.entropy_bits * gpf_png_get_log_frequency(filter_statistics->entropy_bits, band) +
      (filter == GPF_FILTER_NONE ? model.unfiltered : model.filtered) * (int)GPF_LOG2_SCALE;
  /* Runs cost one bit per sample. */
  int literals =
      100 * gpf_png_get_log_frequency(filter_statistics->entropy_bits + band->sample_count -
                                          filter_statistics->change_count,
                                      band);
  return MIN(matches, literals);
}

GPF_HOST_DEVICE guint gpf_png_select_filter(const GpfPngBandStatistics *statistics,
                                            const GpfPngBand *band) {
  guint best = GPF_FILTER_NONE;
  for (guint filter = best + 1; filter < GPF_FILTER_COUNT; filter++)
    if (gpf_png_estimate_log_size(statistics, band, filter) <
        gpf_png_estimate_log_size(statistics, band, best))
      best = filter;
  return best;
}

G_END_DECLS
