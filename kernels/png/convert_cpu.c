/* Pixel format conversion on the CPU. Each step is one loop over a span of a source row, with
 * constant strides, so that the compiler vectorizes it. */
#include <string.h>

#include "png/pixels.h"
#include "png/vectorize.h"

/* The arrays of a span fit the L1 cache. */
static constexpr gsize SPAN_PIXELS = 1024;

typedef guint16 Samples[SPAN_PIXELS];

GPF_VECTOR_INLINE void read_bytes(const guint8 *restrict source, gsize step, gsize count,
                                  guint16 *restrict samples) {
  for (gsize i = 0; i < count; i++)
    samples[i] = source[i * step];
}

GPF_VECTOR_INLINE void read_words(const guint8 *restrict source, gsize step, gsize count,
                                  guint16 *restrict samples) {
  for (gsize i = 0; i < count; i++) {
    guint16 word;
    memcpy(&word, source + i * step, sizeof word);
    samples[i] = GUINT16_FROM_LE(word);
  }
}

GPF_VECTOR_INLINE void read_samples(const GpfPixels *pixels, guint component_index, gsize x,
                                    gsize y, gsize count, guint16 *restrict samples) {
  const GpfComponent component = pixels->components[component_index];
  const guint8 *source = component.data + y * component.stride + x * component.step;
  const guint depth = pixels->depth;
  if (depth == 8) {
    if (component.step == 1)
      read_bytes(source, 1, count, samples);
    else if (component.step == 2)
      read_bytes(source, 2, count, samples);
    else if (component.step == 3)
      read_bytes(source, 3, count, samples);
    else if (component.step == 4)
      read_bytes(source, 4, count, samples);
    else
      read_bytes(source, component.step, count, samples);
    return;
  }
  if (component.step == 2)
    read_words(source, 2, count, samples);
  else if (component.step == 4)
    read_words(source, 4, count, samples);
  else
    read_words(source, component.step, count, samples);
  const bool is_big_endian = pixels->is_big_endian;
  for (gsize i = 0; i < count; i++)
    samples[i] = gpf_extract_sample(samples[i], is_big_endian, component.shift % 8, depth);
}

/* Interpolates vertically `count` chroma samples from column `first` on, for luma row `y`. */
GPF_VECTOR_INLINE void read_chroma_columns(const GpfPixels *pixels, guint component, gsize first,
                                           gsize y, gsize count, int *restrict columns) {
  const GpfChromaTaps taps = gpf_get_chroma_taps(&pixels->chroma_y, y);
  const guint last_row = taps.weight > 0;
  Samples rows[2];
#pragma GCC unroll 1
  for (guint i = 0; i <= last_row; i++)
    read_samples(pixels, component, first, i == 0 ? taps.first : taps.second, count, rows[i]);
  for (gsize i = 0; i < count; i++)
    columns[i] = gpf_interpolate_chroma(rows[0][i], rows[last_row][i], taps.weight);
}

/* Interpolates the chroma of `count` pixels from `x` on. Returns the first, in `storage`. */
GPF_VECTOR_INLINE const int *read_chroma(const GpfPixels *pixels, guint component, gsize x, gsize y,
                                         gsize count, int *restrict storage) {
  /* A subsampled span needs one more column on each side, which an edge replicates. */
  const GpfChromaAxis *axis = &pixels->chroma_x;
  const gsize margin = axis->subsampling;
  const gsize first = x >> margin, end = (x + count + margin) >> margin;
  const gsize left_margin = MIN(first, margin),
              right_margin = MIN(axis->sample_count - end, margin);
  int padded_columns[SPAN_PIXELS + 2];
  int *columns = padded_columns + 1;
  read_chroma_columns(pixels, component, first - left_margin, y,
                      end - first + left_margin + right_margin, columns - left_margin);
  if (axis->subsampling == 0) {
    for (gsize i = 0; i < count; i++)
      storage[i] = gpf_interpolate_chroma(columns[i], 0, 0);
    return storage;
  }
  padded_columns[0] = *(columns - left_margin);
  columns[end - first] = columns[end - first - 1 + right_margin];
  /* An even pixel is after the previous column, up to its own; an odd one is after its own. */
  const int odd_weight = gpf_get_chroma_taps(axis, 1).weight;
  const int even_weight = odd_weight + GPF_CHROMA_WEIGHT_SUM / 2;
  for (gsize i = 0; i < end - first; i++) {
    storage[2 * i] = gpf_interpolate_chroma(padded_columns[i], columns[i], even_weight);
    storage[2 * i + 1] = gpf_interpolate_chroma(columns[i], columns[i + 1], odd_weight);
  }
  return storage + x % 2;
}

/* NOLINTBEGIN(clang-analyzer-core.*): it cannot see that the layout has been validated. */

/* Replaces the luma in `channels[0]` with red, and sets green and blue. */
GPF_VECTOR_INLINE void convert_yuv(const GpfPixels *pixels, gsize x, gsize y, gsize count,
                                   Samples *restrict channels) {
  int storage[2][SPAN_PIXELS + 2];
  const int *chroma[2];
#pragma GCC unroll 1
  for (guint i = 0; i < 2; i++)
    chroma[i] = read_chroma(pixels, 1 + i, x, y, count, storage[i]);
  const GpfYuvWeights weights = pixels->yuv;
  const int max_level = pixels->depth > 8 ? G_MAXUINT16 : G_MAXUINT8;
  for (gsize i = 0; i < count; i++) {
    GpfRgb rgb = gpf_convert_yuv(&weights, channels[0][i], chroma[0][i], chroma[1][i], max_level);
    channels[0][i] = rgb.red;
    channels[1][i] = rgb.green;
    channels[2][i] = rgb.blue;
  }
}

GPF_VECTOR_INLINE void read_channels(const GpfPixels *pixels, gsize x, gsize y, gsize count,
                                     Samples *restrict channels) {
  const gint64 depth_scale = pixels->depth_scale;
#pragma GCC unroll 1
  for (guint component = 0; component < pixels->component_count; component++) {
    bool is_yuv = pixels->is_yuv && component < 3;
    if (!is_yuv || component == 0)
      read_samples(pixels, component, x, y, count, channels[component]);
    if (!is_yuv && pixels->depth % 8 != 0)
      for (gsize i = 0; i < count; i++)
        channels[component][i] = gpf_scale_sample(depth_scale, channels[component][i]);
  }
  if (pixels->is_yuv)
    convert_yuv(pixels, x, y, count, channels);
}

GPF_VECTOR_INLINE void write_pixels(Samples *restrict channels, gsize channel_count,
                                    gsize sample_bytes, gssize count, guint8 *restrict destination,
                                    gssize step) {
  for (gssize i = 0; i < count; i++) {
    for (gsize channel = 0; channel < channel_count; channel++) {
      guint16 word = GUINT16_TO_BE(channels[channel][i]);
      if (sample_bytes == 2)
        memcpy(destination + i * step + 2 * channel, &word, sizeof word);
      else
        (destination + i * step)[channel] = (guint8)channels[channel][i];
    }
  }
}

GPF_VECTOR_INLINE void write_span(Samples *channels, guint channel_count, guint sample_bytes,
                                  gssize count, guint8 *destination, gssize step) {
  const gssize pixel_bytes = (gssize)channel_count * sample_bytes;
  if (step == pixel_bytes)
    write_pixels(channels, channel_count, sample_bytes, count, destination, pixel_bytes);
  else
    write_pixels(channels, channel_count, sample_bytes, count, destination, step);
}

/* `step` is the distance between the destinations of consecutive pixels. */
GPF_VECTOR_INLINE void convert_span(const GpfPixels *pixels, gsize x, gsize y, gssize count,
                                    guint8 *destination, gssize step) {
  alignas(GPF_ALIGNMENT) Samples channels[GPF_MAX_COMPONENTS];
  read_channels(pixels, x, y, count, channels);
  switch (pixels->component_count * gpf_get_sample_bytes(pixels->depth)) {
  case 1:
    write_span(channels, 1, 1, count, destination, step);
    break;
  case 2:
    write_span(channels, 1, 2, count, destination, step);
    break;
  case 3:
    write_span(channels, 3, 1, count, destination, step);
    break;
  case 4:
    write_span(channels, 4, 1, count, destination, step);
    break;
  case 6:
    write_span(channels, 3, 2, count, destination, step);
    break;
  default:
    write_span(channels, 4, 2, count, destination, step);
    break;
  }
}

/* NOLINTEND(clang-analyzer-core.*) */

/* A range of source columns or rows, and the destination of each relative to the first output. */
typedef struct {
  gssize first, count, offset, step;
} SourceRange;

/* `first` and `count` select output columns or rows, which are `step` bytes apart. */
static SourceRange map_range(gssize first, gssize count, gssize step, gssize source_size,
                             bool is_flipped) {
  return is_flipped ? (SourceRange){source_size - first - count, count, (count - 1) * step, -step}
                    : (SourceRange){first, count, 0, step};
}

GPF_VECTOR_INLINE void convert_rows(const GpfPixels *pixels, guint first_row, guint row_count,
                                    guint8 *destination) {
  const bool flips_x = pixels->orientation & GPF_ORIENTATION_FLIP_X;
  const bool flips_y = pixels->orientation & GPF_ORIENTATION_FLIP_Y;
  const gssize width = pixels->width, height = pixels->height;
  const gssize pixel_bytes = (gssize)pixels->component_count * gpf_get_sample_bytes(pixels->depth);
  SourceRange columns = map_range(0, width, pixel_bytes, width, flips_x);
  SourceRange rows = map_range(first_row, row_count, width * pixel_bytes, height, flips_y);
  if (pixels->orientation & GPF_ORIENTATION_TRANSPOSE) {
    columns = map_range(first_row, row_count, height * pixel_bytes, width, flips_x);
    rows = map_range(0, height, pixel_bytes, height, flips_y);
  }
  destination += columns.offset + rows.offset;
  for (gssize y = 0; y < rows.count; y++)
    for (gssize x = 0; x < columns.count; x += SPAN_PIXELS)
      convert_span(pixels, columns.first + x, rows.first + y,
                   MIN(columns.count - x, (gssize)SPAN_PIXELS),
                   destination + (y * rows.step + x * columns.step), columns.step);
}

GPF_DEFINE_VECTORIZED(gpf_pixels_convert_rows, convert_rows,
                      (const GpfPixels *pixels, guint first_row, guint row_count,
                       guint8 *destination),
                      (pixels, first_row, row_count, destination))
