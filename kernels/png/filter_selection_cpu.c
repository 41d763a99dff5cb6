/* Band statistics on the CPU; see filter_selection.h. */
#include "png/filter_selection.h"

typedef struct {
  guint8 bits[(1 << GPF_SAMPLE_HASH_BITS) / 8];
} HashSet;

/* Returns whether the value is new. */
static gboolean add_to_set(HashSet *set, guint32 value) {
  guint32 hash = gpf_hash_sample(value);
  gboolean is_new = !(set->bits[hash / 8] >> hash % 8 & 1);
  set->bits[hash / 8] |= 1 << hash % 8;
  return is_new;
}

/* The accumulated samples for one filter. */
typedef struct {
  HashSet pixels, ngrams;
  guint32 bytes[256];
  guint32 byte_count;
} Histogram;

static void accumulate_group(const GpfPngBand *band, const GpfNeighbors *group, guint filter,
                             Histogram *histogram, GpfPngFilterStatistics *filter_statistics) {
  enum { GROUP_SIZE = GPF_SAMPLE_GROUP_SIZE };
  guint32 words[GROUP_SIZE], values[GROUP_SIZE + GPF_NGRAM_LENGTH];
  for (guint i = 0; i < GROUP_SIZE; i++) {
    words[i] = gpf_png_filter_word(filter, group[i]);
    values[i] = gpf_extract_pixel(band, words[i]);
  }
  memcpy(values + GROUP_SIZE, values, GPF_NGRAM_LENGTH * sizeof *values);
  guint32 change_mask = 0;
  for (guint i = 0; i < GROUP_SIZE; i++) {
    filter_statistics->pixels += add_to_set(&histogram->pixels, values[i]);
    change_mask |= (guint32)(values[i] != values[i + 1]) << i;
  }
  filter_statistics->change_count += __builtin_popcount(change_mask);
  for (guint i = 0; i < GROUP_SIZE; i++) {
    guint byte_count = gpf_ngram_has_change(change_mask, i) ? band->step : 0;
    for (guint byte = 0; byte < byte_count; byte++)
      histogram->bytes[words[i] >> 8 * byte & 255]++;
    histogram->byte_count += byte_count;
  }
  for (guint length = 1; length < GPF_NGRAM_LENGTH; length *= 2)
    for (guint i = 0; i + length < G_N_ELEMENTS(values); i++)
      values[i] = gpf_combine_ngram_hashes(values[i], values[i + length], length);
  for (guint i = 0; i < GROUP_SIZE; i++)
    filter_statistics->ngrams += add_to_set(&histogram->ngrams, values[i]);
}

GpfPngBandStatistics gpf_png_compute_band_statistics(const GpfPngImage *image,
                                                     const GpfPngBand *band) {
  Histogram histograms[GPF_FILTER_COUNT] = {0};
  GpfPngBandStatistics statistics = {0};
  GpfNeighbors flat = {0};
  gboolean has_flat = FALSE;
  for (guint32 first_sample = 0; first_sample < band->sample_count;
       first_sample += GPF_SAMPLE_GROUP_SIZE) {
    GpfNeighbors group[GPF_SAMPLE_GROUP_SIZE];
    for (guint32 i = 0; i < GPF_SAMPLE_GROUP_SIZE; i++)
      group[i] = gpf_png_load_sample(image, band, first_sample + i);
    /* Most groups of a synthetic image have one color, and repeating such a group adds nothing. */
    if (memcmp(group, group + 1, sizeof group - sizeof *group) == 0) {
      if (has_flat && memcmp(group, &flat, sizeof flat) == 0)
        continue;
      flat = group[0];
      has_flat = TRUE;
    }
    for (guint filter = 0; filter < GPF_FILTER_COUNT; filter++)
      accumulate_group(band, group, filter, &histograms[filter], &statistics.by_filter[filter]);
  }
  for (guint filter = 0; filter < GPF_FILTER_COUNT; filter++)
    for (guint byte = 0; byte < G_N_ELEMENTS(histograms->bytes); byte++)
      statistics.by_filter[filter].entropy_bits +=
          gpf_compute_entropy_bits(histograms[filter].bytes[byte], histograms[filter].byte_count);
  return statistics;
}
