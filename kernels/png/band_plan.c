/* A band whose filtered bytes are mostly runs is graphics. Any other is a photo, unless it is gray
 * in RGB, or matches without a filter give less than its entropy with one. A photo's filter is
 * selected by entropy alone, because the statistics of filter_selection.h take longer than
 * compressing it. */
#include "png/band_plan.h"

#include "deflate/format.h"
#include "gpf/context.h"

/* A smaller band is quick with any compressor, and too small to sample. */
static constexpr gsize MIN_SAMPLED_BAND_BYTES = 8 * GPF_KIB;
/* Each filter is applied to spans of this size: a multiple of every pixel size. */
static constexpr gsize SPAN_BYTES = 96;
static constexpr gsize SAMPLE_INTERVAL = 192;
static constexpr gsize MIN_SAMPLE_BYTES = 3 * GPF_KIB;
static constexpr gsize MAX_SAMPLE_BYTES = 12 * GPF_KIB;
/* The unfiltered size is estimated from this many bytes, in the window of those before them. */
static constexpr gsize PROBE_BYTES = 8 * GPF_KIB;
static constexpr gsize PROBE_ROW_STRIDE = GPF_DEFLATE_WINDOW_BYTES;
static constexpr guint PROBE_HASH_BITS = 13;
static constexpr guint PROBE_MATCH_BITS = 20;
static constexpr guint PROBE_LITERAL_BITS = 7;
static constexpr gsize GRAY_SAMPLE_PIXELS = 64;
/* Thresholds, fitted to photos, decoded video, screenshots and test patterns. */
static constexpr double MAX_FLAT_FRACTION = 0.5;
static constexpr double MIN_UNFILTERED_RATIO = 0.9;
/* Gray pixels have more short matches than the estimate finds. */
static constexpr double MIN_GRAY_UNFILTERED_RATIO = 1.3;
static constexpr double MIN_PHOTO_FRACTION = 0.25;
/* A palette image has long matches if this fraction of its rows repeat the previous one. */
static constexpr double MIN_REPEATED_FRACTION = 0.6;
static constexpr guint32 PALETTE_SAMPLE_ROWS = 48;

typedef struct {
  double bits_per_byte;
  double flat_fraction; /* of spans whose pixels are all equal once filtered */
} FilterEstimate;

static FilterEstimate estimate_filter(const GpfPngImage *band, guint filter) {
  gsize sample_bytes = CLAMP((gsize)band->row_count * band->row_bytes / SAMPLE_INTERVAL,
                             MIN_SAMPLE_BYTES, MAX_SAMPLE_BYTES);
  guint32 span_count = sample_bytes / SPAN_BYTES, flat_count = 0;
  /* Several histograms, so that equal bytes do not wait for each other's increments. */
  guint16 counts[3][256] = {};
  for (gsize index = 0; index < span_count; index++) {
    gsize x = gpf_png_get_sample_column(index, (band->row_bytes - SPAN_BYTES) / band->pixel_bytes);
    guint8 span[SPAN_BYTES];
    gpf_png_filter_bytes(band, filter, x * band->pixel_bytes,
                         1 + index * (band->row_count - 1) / span_count, SPAN_BYTES, span);
    flat_count += memcmp(span, span + band->pixel_bytes, SPAN_BYTES - band->pixel_bytes) == 0;
    for (gsize i = 0; i < SPAN_BYTES; i += G_N_ELEMENTS(counts))
      for (gsize j = 0; j < G_N_ELEMENTS(counts); j++)
        counts[j][span[i + j]]++;
  }
  guint32 total = span_count * SPAN_BYTES, bit_count = 0;
  for (guint i = 0; i < G_N_ELEMENTS(counts[0]); i++)
    bit_count += gpf_compute_entropy_bits(counts[0][i] + counts[1][i] + counts[2][i], total);
  return (FilterEstimate){(double)bit_count / total, (double)flat_count / span_count};
}

/* The 6 bytes at `data`, of which 8 are readable. */
static guint64 load_key(const guint8 *data) {
  guint64 word;
  memcpy(&word, data, sizeof word);
  return GUINT64_FROM_LE(word) << 16;
}

static gsize hash_key(guint64 key) {
  return key * 0x9e3779b97f4a7c15 >> (64 - PROBE_HASH_BITS);
}

/* The last position of each hash: a row index, times PROBE_ROW_STRIDE, plus a column. */
typedef struct {
  const guint8 *first_row;
  gsize stride;
  gsize width; /* the number of bytes of a row at which a key can start */
  gsize step;
  guint32 positions[1 << PROBE_HASH_BITS];
} Probe;

/* Parses row `y` greedily, and returns its estimated size in bits. */
static gsize parse_row(Probe *probe, gsize y) {
  const guint8 *row = probe->first_row + y * probe->stride;
  gsize bit_count = 0;
  for (gsize x = 0; x < probe->width;) {
    guint32 *slot = &probe->positions[hash_key(load_key(row + x))];
    gsize match_x = *slot % PROBE_ROW_STRIDE, length = 0;
    const guint8 *match = probe->first_row + *slot / PROBE_ROW_STRIDE * probe->stride + match_x;
    *slot = y * PROBE_ROW_STRIDE + x;
    while (match < row + x && MAX(x, match_x) + length < probe->width &&
           load_key(match + length) == load_key(row + x + length))
      length += probe->step;
    bit_count += length > 0 ? PROBE_MATCH_BITS : PROBE_LITERAL_BITS * probe->step;
    x += length + probe->step;
  }
  return bit_count;
}

/* Estimates the size of a few rows in the middle of the band, with matches and no filter. */
static double estimate_unfiltered_bits_per_byte(const GpfPngImage *band) {
  gsize probe_rows = MIN(PROBE_BYTES / band->row_bytes + 1, band->row_count / 2);
  gsize history_rows =
      MIN(GPF_DEFLATE_WINDOW_BYTES / band->row_bytes, band->row_count - probe_rows);
  Probe probe = {band->data + (band->row_count - history_rows - probe_rows) / 2 * band->stride,
                 band->stride,
                 MIN(band->row_bytes, PROBE_ROW_STRIDE) - sizeof(guint64),
                 band->pixel_bytes * (band->pixel_bytes < 3 ? 2 + (band->pixel_bytes == 1) : 1),
                 {}};
  for (gsize y = 0; y < history_rows; y++) {
    const guint8 *row = probe.first_row + y * probe.stride;
    for (gsize x = 0; x < probe.width; x += probe.step)
      probe.positions[hash_key(load_key(row + x))] = y * PROBE_ROW_STRIDE + x;
  }
  gsize bit_count = 0;
  for (gsize y = history_rows; y < history_rows + probe_rows; y++)
    bit_count += parse_row(&probe, y);
  return (double)bit_count / (double)(probe_rows * probe.width);
}

/* Whether a sample of RGB or RGBA pixels is gray. Literals would code each level three times. */
static bool has_equal_channels(const GpfPngImage *band) {
  gsize sample_bytes = band->pixel_bytes > 4 ? 2 : 1;
  for (gsize index = 0; index < GRAY_SAMPLE_PIXELS; index++) {
    gsize x = gpf_png_get_sample_column(index, band->row_bytes / band->pixel_bytes - 1);
    const guint8 *pixel = band->data + index * band->row_count / GRAY_SAMPLE_PIXELS * band->stride +
                          x * band->pixel_bytes;
    if (memcmp(pixel, pixel + sample_bytes, 2 * sample_bytes) != 0)
      return false;
  }
  return true;
}

static bool is_photo(const GpfPngImage *band, double filtered_bits_per_byte) {
  bool is_gray = band->pixel_bytes < 3;
  return (is_gray || !has_equal_channels(band)) &&
         estimate_unfiltered_bits_per_byte(band) >=
             (is_gray ? MIN_GRAY_UNFILTERED_RATIO : MIN_UNFILTERED_RATIO) * filtered_bits_per_byte;
}

GpfPngBandPlan gpf_png_classify_band(const GpfPngImage *band) {
  GpfPngBandPlan plan = {};
  if (band->row_count < 2 || band->row_bytes < SPAN_BYTES ||
      (gsize)band->row_count * band->row_bytes < MIN_SAMPLED_BAND_BYTES)
    return plan;
  FilterEstimate best = {G_MAXDOUBLE, 0};
  for (guint filter = GPF_FILTER_SUB; filter < GPF_FILTER_COUNT; filter++) {
    FilterEstimate estimate = estimate_filter(band, filter);
    if (estimate.bits_per_byte < best.bits_per_byte) {
      best = estimate;
      plan.filter = filter;
    }
  }
  if (best.flat_fraction <= MAX_FLAT_FRACTION)
    plan.compressor =
        is_photo(band, best.bits_per_byte) ? GPF_COMPRESSOR_PHOTO : GPF_COMPRESSOR_GENERAL;
  return plan;
}

GpfPngBandPlan gpf_png_plan_band(const GpfPngImage *band) {
  GpfPngBandPlan plan = gpf_png_classify_band(band);
  if (plan.compressor != GPF_COMPRESSOR_PHOTO) {
    GpfPngBand sampling = gpf_png_get_band(band, 0);
    GpfPngBandStatistics statistics = gpf_png_compute_band_statistics(band, &sampling);
    plan.filter = gpf_png_select_filter(&statistics, &sampling);
  }
  return plan;
}

void gpf_png_reconcile_plans(GpfPngBandPlan *plans, gsize band_count) {
  gsize photo_count = 0;
  for (gsize i = 0; i < band_count; i++)
    photo_count += plans[i].compressor == GPF_COMPRESSOR_PHOTO;
  for (gsize i = 0; i < band_count; i++)
    if (plans[i].compressor == GPF_COMPRESSOR_PHOTO &&
        (double)photo_count < MIN_PHOTO_FRACTION * (double)band_count)
      plans[i].compressor = GPF_COMPRESSOR_GENERAL;
}

GpfPngBandPlan gpf_png_plan_palette_band(const GpfPngImage *band) {
  guint32 repeated_count = 0, sample_count = MIN(band->row_count - 1, PALETTE_SAMPLE_ROWS);
  for (gsize y = 1; y <= sample_count; y++) {
    const guint8 *row = band->data + y * band->stride;
    repeated_count += memcmp(row, row - band->stride, band->row_bytes) == 0;
  }
  bool is_dense = repeated_count < MIN_REPEATED_FRACTION * sample_count &&
                  (gsize)band->row_count * band->row_bytes >= MIN_SAMPLED_BAND_BYTES;
  return (GpfPngBandPlan){GPF_FILTER_NONE,
                          is_dense ? GPF_COMPRESSOR_GENERAL : GPF_COMPRESSOR_GRAPHICS};
}
