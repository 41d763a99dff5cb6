/* Conversion of a frame's pixels to PNG's pixel format, for both back ends. All arithmetic is on
 * integers, so both give the same pixels. */
#pragma once

#include "gpf/host_device.h"
#include "gpf/png.h"

G_BEGIN_DECLS

/* The most that leaves 64 bits enough for an unclamped 16-bit channel. A channel of d-bit input is
 * within 2^(d - 38) of its exact value. No 8-bit input comes that close to a rounding boundary
 * without being on it, which tests/check/png_yuv.c checks for every input. */
#define GPF_PIXEL_FRACTION_BITS 44
/* Interpolation weights are in eighths, so chroma is scaled by 64 after both axes. */
#define GPF_CHROMA_WEIGHT_SUM 8
#define GPF_CHROMA_SCALE (GPF_CHROMA_WEIGHT_SUM * GPF_CHROMA_WEIGHT_SUM)

/* A channel is its offset + luma * Y + its weights * (U, V), in fixed point, of the luma as stored
 * and the interpolated chroma less `chroma_zero`. */
typedef struct {
  gint64 offset, luma, red_v, green_u, green_v, blue_u;
  int chroma_zero;
} GpfYuvWeights;

/* The positions of the chroma samples along one axis. */
typedef struct {
  guint sample_count;
  guint subsampling; /* log2 */
  guint phase;       /* the first sample's position, in half pixels: 0 or 1 */
  guint field_mask;  /* 1 if samples alternate between two fields, else 0 */
} GpfChromaAxis;

typedef struct {
  const guint8 *data; /* the first sample, in the executor's memory */
  gsize stride;
  gsize pitch; /* from one image to the next */
  guint step;
  guint shift;
} GpfComponent;

/* Images of one layout. `width` and `height` are those before orientation. */
typedef struct {
  GpfComponent components[GPF_MAX_COMPONENTS];
  guint width;
  guint height;
  guint component_count;
  guint depth;
  guint orientation;
  bool is_big_endian;
  bool is_yuv;
  bool needs_conversion; /* if not, the rows of the first component are PNG's */
  gint64 depth_scale;    /* from a sample that is not YUV to a channel, in fixed point */
  GpfYuvWeights yuv;
  GpfChromaAxis chroma_x, chroma_y;
} GpfPixels;

GPF_HOST_DEVICE void gpf_pixels_skip_images(GpfPixels *pixels, gsize count) {
  for (guint i = 0; i < GPF_MAX_COMPONENTS; i++)
    if (pixels->components[i].data)
      pixels->components[i].data += count * pixels->components[i].pitch;
}

/* Of a sample in the frame, and of a channel in the file. */
GPF_HOST_DEVICE guint gpf_get_sample_bytes(guint depth) {
  return depth > 8 ? 2 : 1;
}

/* `word` is the 16 bits that hold the sample, read as little-endian. */
GPF_HOST_DEVICE guint16 gpf_extract_sample(guint16 word, bool is_big_endian, guint shift,
                                           guint depth) {
  guint16 value = is_big_endian ? (guint16)(word << 8 | word >> 8) : word;
  return value >> shift & ((1 << depth) - 1);
}

/* Two chroma samples, and the weight of the second. */
typedef struct {
  guint first, second;
  int weight;
} GpfChromaTaps;

/* Linear interpolation between the nearest samples of the same field. Beyond the field's first or
 * last sample, that sample is replicated. */
GPF_HOST_DEVICE GpfChromaTaps gpf_get_chroma_taps(const GpfChromaAxis *axis, guint position) {
  GpfChromaTaps taps = {position, position, 0};
  if (axis->subsampling == 0)
    return taps;
  guint field = position & axis->field_mask;
  int last = (int)((axis->sample_count - 1 - field) >> axis->field_mask);
  /* From the field's first sample. Its samples are 4 half pixels apart, or 8 if interlaced. */
  int eighths = (int)(2 * position - axis->phase - 4 * field) * (2 >> axis->field_mask);
  int index = eighths >> 3;
  taps.first = ((guint)CLAMP(index, 0, last) << axis->field_mask) + field;
  taps.second = ((guint)CLAMP(index + 1, 0, last) << axis->field_mask) + field;
  taps.weight = eighths & (GPF_CHROMA_WEIGHT_SUM - 1);
  return taps;
}

GPF_HOST_DEVICE int gpf_interpolate_chroma(int first, int second, int weight) {
  return first * (GPF_CHROMA_WEIGHT_SUM - weight) + second * weight;
}

/* The shift is in two steps, because AVX2 has no arithmetic shift of 64 bits. */
GPF_HOST_DEVICE guint16 gpf_clamp_level(gint64 fixed_point, int max_level) {
  int level = (int)((guint64)fixed_point >> 32) >> (GPF_PIXEL_FRACTION_BITS - 32);
  return (guint16)MIN(MAX(level, 0), max_level);
}

typedef struct {
  guint16 red, green, blue;
} GpfRgb;

GPF_HOST_DEVICE GpfRgb gpf_convert_yuv(const GpfYuvWeights *weights, int y, int u, int v,
                                       int max_level) {
  gint64 luma = weights->offset + weights->luma * y;
  u -= weights->chroma_zero;
  v -= weights->chroma_zero;
  GpfRgb rgb = {gpf_clamp_level(luma + weights->red_v * v, max_level),
                gpf_clamp_level(luma + weights->green_u * u + weights->green_v * v, max_level),
                gpf_clamp_level(luma + weights->blue_u * u, max_level)};
  return rgb;
}

/* Scales a sample that is not YUV to the nearest level of the file's depth. */
GPF_HOST_DEVICE guint16 gpf_scale_sample(gint64 depth_scale, guint sample) {
  return (guint16)(((guint64)depth_scale * sample + (1ull << (GPF_PIXEL_FRACTION_BITS - 1))) >>
                   GPF_PIXEL_FRACTION_BITS);
}

/* Whether the library can read `frame`. Its planes may still be too small. */
bool gpf_frame_is_valid(const GpfFrame *frame);

guint gpf_layout_count_planes(const GpfPixelLayout *layout);

/* Describes frames of one layout, and adds the memory that `pixels` refers to, in the executor's
 * memory, to `planes`. For one frame in host memory, `executor` may be null. */
gboolean gpf_pixels_init(GpfPixels *pixels, GpfExecutor *executor, const GpfFrame *frames,
                         guint frame_count, GPtrArray *planes, GError **error);

/* Writes `row_count` unpadded rows of the oriented image from `first_row` on, on the CPU. */
void gpf_pixels_convert_rows(const GpfPixels *pixels, guint first_row, guint row_count,
                             guint8 *destination);

G_END_DECLS
