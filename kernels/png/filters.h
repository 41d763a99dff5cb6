/* PNG's row filters, for both back ends. They process words of four consecutive bytes. */
#pragma once

#include <string.h>

#include "gpf/error.h"
#include "gpf/host_device.h"

G_BEGIN_DECLS

typedef enum {
  GPF_FILTER_NONE,
  GPF_FILTER_SUB,
  GPF_FILTER_UP,
  GPF_FILTER_AVERAGE,
  GPF_FILTER_PAETH,
  GPF_FILTER_COUNT,
} GpfPngFilter;

/* Unfiltered rows in PNG's pixel format. */
typedef struct {
  const guint8 *data;
  gsize stride;
  guint32 row_bytes;
  guint32 row_count;
  guint32 pixel_bytes;
  gsize pitch; /* to the next image, if there are several */
} GpfPngImage;

/* A word and the words that predict it, all little-endian. */
typedef struct {
  guint32 current, left, above, above_left;
} GpfNeighbors;

/* On the GPU this reads the two aligned words around `source`. */
GPF_HOST_DEVICE guint32 gpf_load_word(const guint8 *source) {
#ifdef __CUDA_ARCH__
  const guint32 *words = (const guint32 *)(source - (guintptr)source % 4);
  return __funnelshift_r(__ldg(words), __ldg(words + 1), 8 * (guint32)(guintptr)source);
#else
  guint32 word;
  memcpy(&word, source, sizeof word);
  return GUINT32_FROM_LE(word);
#endif
}

/* Bytes outside the image are zero, as are the neighbors of bytes past the end of the row. */
GPF_HOST_DEVICE GpfNeighbors gpf_png_load_neighbors(const GpfPngImage *image, guint32 x,
                                                    guint32 y) {
  const guint8 *current = image->data + y * image->stride + x;
  gssize left = -(gssize)image->pixel_bytes;
  gssize above = -(gssize)image->stride;
  if (y > 0 && x >= image->pixel_bytes && x + 4 <= image->row_bytes) {
    GpfNeighbors interior = {gpf_load_word(current), gpf_load_word(current + left),
                             gpf_load_word(current + above), gpf_load_word(current + above + left)};
    return interior;
  }
  GpfNeighbors edge = {0, 0, 0, 0};
  for (guint32 i = 0; i < 4 && x + i < image->row_bytes; i++, current++) {
    gboolean has_left = x + i >= image->pixel_bytes;
    edge.current |= (guint32)*current << 8 * i;
    edge.left |= has_left ? (guint32)current[left] << 8 * i : 0;
    edge.above |= y > 0 ? (guint32)current[above] << 8 * i : 0;
    edge.above_left |= has_left && y > 0 ? (guint32)current[above + left] << 8 * i : 0;
  }
  return edge;
}

GPF_HOST_DEVICE guint32 gpf_blend(guint32 mask, guint32 where_set, guint32 where_clear) {
  return (where_set & mask) | (where_clear & ~mask);
}

/* The corner is selected only if it is between the others; `corner_distance` is exact then. All
 * values fit 8 bits, so that a loop over this function vectorizes well. */
static inline guint8 gpf_png_predict_paeth_byte(guint8 left, guint8 above, guint8 corner) {
  guint8 left_distance = MAX(above, corner) - MIN(above, corner);
  guint8 above_distance = MAX(left, corner) - MIN(left, corner);
  guint8 min_distance = MIN(left_distance, above_distance);
  guint8 corner_distance = MAX(left_distance, above_distance) - min_distance;
  guint8 span = MAX(left, above) - MIN(left, above);
  guint8 nearer = left_distance <= above_distance ? left : above;
  bool skips_corner = (corner_distance == span) | (min_distance <= corner_distance);
  return skips_corner ? nearer : corner;
}

GPF_HOST_DEVICE guint32 gpf_png_predict_paeth(GpfNeighbors neighbors) {
#ifdef __CUDA_ARCH__
  /* gpf_png_predict_paeth_byte() on four bytes at once. */
  guint32 left_distance = __vabsdiffu4(neighbors.above, neighbors.above_left);
  guint32 above_distance = __vabsdiffu4(neighbors.left, neighbors.above_left);
  guint32 corner_distance = __vabsdiffu4(left_distance, above_distance);
  guint32 use_left = __vcmpleu4(left_distance, above_distance);
  guint32 skip_corner =
      __vcmpeq4(corner_distance, __vabsdiffu4(neighbors.left, neighbors.above)) |
      __vcmpleu4(gpf_blend(use_left, left_distance, above_distance), corner_distance);
  return gpf_blend(skip_corner, gpf_blend(use_left, neighbors.left, neighbors.above),
                   neighbors.above_left);
#else
  guint32 word = 0;
  for (int shift = 0; shift < 32; shift += 8)
    word |= (guint32)gpf_png_predict_paeth_byte(neighbors.left >> shift, neighbors.above >> shift,
                                                neighbors.above_left >> shift)
            << shift;
  return word;
#endif
}

/* Predicts four bytes at once. */
GPF_HOST_DEVICE guint32 gpf_png_predict_word(guint filter, GpfNeighbors neighbors) {
  const guint32 low_bits = 0x7f7f7f7f;
  return filter == GPF_FILTER_NONE      ? 0
         : filter == GPF_FILTER_SUB     ? neighbors.left
         : filter == GPF_FILTER_UP      ? neighbors.above
         : filter == GPF_FILTER_AVERAGE ? (neighbors.left & neighbors.above) +
                                              ((neighbors.left ^ neighbors.above) >> 1 & low_bits)
                                        : gpf_png_predict_paeth(neighbors);
}

/* Filters four bytes at once. Handling the high bits separately prevents carries between bytes. */
GPF_HOST_DEVICE guint32 gpf_png_filter_word(guint filter, GpfNeighbors neighbors) {
  const guint32 high_bits = 0x80808080;
  guint32 prediction = gpf_png_predict_word(filter, neighbors);
  return ((neighbors.current | high_bits) - (prediction & ~high_bits)) ^
         ((neighbors.current ^ ~prediction) & high_bits);
}

/* The column, up to `max_column`, of a sample. Multiples of the golden ratio are spread evenly. */
static inline gsize gpf_png_get_sample_column(gsize index, gsize max_column) {
  return (gsize)((guint64)(guint32)(index * 0x9e3779b1) * (max_column + 1) >> 32);
}

/* Filters `size` bytes of row `y` from byte `x` on, on the CPU. Row 0 allows only None and Sub. */
void gpf_png_filter_bytes(const GpfPngImage *image, guint filter, gsize x, gsize y, gsize size,
                          guint8 *destination);

G_END_DECLS
