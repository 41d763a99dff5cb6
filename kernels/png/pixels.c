/* Validates a frame's layout, and derives the parameters of its conversion. */
#include "png/pixels.h"

#include <math.h>

static bool is_chroma(const GpfPixelLayout *layout, guint component) {
  return layout->is_yuv && (component == 1 || component == 2);
}

/* For axis 0, the number of samples in a row; for axis 1, of rows. */
static guint count_samples(const GpfFrame *frame, guint component, guint axis) {
  guint subsampling =
      is_chroma(&frame->layout, component) ? frame->layout.chroma_subsampling[axis] : 0;
  return ((axis == 0 ? frame->width : frame->height) + subsampling) >> subsampling;
}

guint gpf_layout_count_planes(const GpfPixelLayout *layout) {
  guint plane_count = 0;
  for (guint i = 0; i < layout->component_count; i++)
    plane_count = MAX(plane_count, layout->components[i].plane + 1u);
  return plane_count;
}

static bool is_valid_layout(const GpfPixelLayout *layout) {
  guint sample_bytes = gpf_get_sample_bytes(layout->depth), used_planes = 0;
  bool is_valid = (layout->component_count == 3 || layout->component_count == 4 ||
                   (layout->component_count == 1 && !layout->is_yuv)) &&
                  layout->depth >= 8 && layout->chroma_subsampling[0] <= 1 &&
                  layout->chroma_subsampling[1] <= 1;
  for (guint i = 0; is_valid && i < layout->component_count; i++) {
    const GpfComponentLayout *component = &layout->components[i];
    is_valid = component->plane < GPF_MAX_PLANES && component->step >= sample_bytes &&
               component->shift + layout->depth <= 8 * sample_bytes;
    used_planes |= 1u << component->plane % GPF_MAX_PLANES;
  }
  return is_valid && used_planes + 1 == 1u << gpf_layout_count_planes(layout);
}

bool gpf_frame_is_valid(const GpfFrame *frame) {
  bool is_valid =
      frame && is_valid_layout(&frame->layout) && frame->orientation < GPF_ORIENTATION_COUNT &&
      (!frame->layout.is_yuv || (frame->kr >= 0 && frame->kb >= 0 && frame->kr + frame->kb <= 0.5));
  for (guint i = 0; is_valid && i < gpf_layout_count_planes(&frame->layout); i++)
    is_valid = frame->planes[i].bytes != nullptr;
  return is_valid;
}

/* Returns the bytes from a plane's start to the end of its last sample. */
static GpfBytes *slice_plane(const GpfFrame *frame, guint index, GError **error) {
  gsize row_count = 0, row_bytes = 0;
  for (guint i = 0; i < frame->layout.component_count; i++) {
    const GpfComponentLayout *component = &frame->layout.components[i];
    if (component->plane != index)
      continue;
    gsize last_offset =
        component->offset + (gsize)(count_samples(frame, i, 0) - 1) * component->step;
    row_bytes = MAX(row_bytes, last_offset + gpf_get_sample_bytes(frame->layout.depth));
    row_count = MAX(row_count, count_samples(frame, i, 1));
  }
  const GpfPlane *plane = &frame->planes[index];
  gsize size = (row_count - 1) * plane->stride + row_bytes;
  if (plane->stride < row_bytes || plane->stride > G_MAXINT || plane->offset > plane->bytes->size ||
      size > plane->bytes->size - plane->offset) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Invalid layout of plane %u: %zu rows of %zu bytes do not fit a `stride` of %zd "
                "and an `offset` of %zu in a buffer of %zu bytes.",
                index, row_count, row_bytes, (gssize)plane->stride, plane->offset,
                plane->bytes->size);
    return nullptr;
  }
  return gpf_bytes_slice(plane->bytes, plane->offset, size);
}

/* Concatenates plane `index` of every frame in the executor's memory. */
static GpfBytes *gather_plane(GpfExecutor *executor, const GpfFrame *frames, guint frame_count,
                              guint index, GError **error) {
  g_autoptr(GPtrArray) slices = g_ptr_array_new_full(frame_count, (GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < frame_count; i++) {
    GpfBytes *slice = slice_plane(&frames[i], index, error);
    if (!slice)
      return nullptr;
    g_ptr_array_add(slices, slice);
  }
  return executor ? gpf_executor_gather(executor, (GpfBytes **)slices->pdata, frame_count, error)
                  : gpf_bytes_ref(slices->pdata[0]);
}

static bool has_png_layout(const GpfPixelLayout *layout) {
  bool is_png =
      !layout->is_yuv && (layout->depth == 8 || (layout->depth == 16 && layout->is_big_endian));
  guint sample_bytes = gpf_get_sample_bytes(layout->depth);
  for (guint i = 0; is_png && i < layout->component_count; i++) {
    const GpfComponentLayout *component = &layout->components[i];
    is_png = component->plane == 0 && component->offset == i * sample_bytes &&
             component->step == layout->component_count * sample_bytes;
  }
  return is_png;
}

static gint64 convert_to_fixed_point(double value) {
  return llround(ldexp(value, GPF_PIXEL_FRACTION_BITS));
}

static GpfYuvWeights compute_yuv_weights(const GpfFrame *frame, double max_level) {
  int level_count = 1 << frame->layout.depth, unit = level_count / 256;
  double luma_span = frame->full_range ? level_count - 1 : 219 * unit;
  double chroma_span = frame->full_range ? level_count - 1 : 224 * unit;
  double red_v = 2 * (1 - frame->kr) * max_level / (chroma_span * GPF_CHROMA_SCALE);
  double blue_u = 2 * (1 - frame->kb) * max_level / (chroma_span * GPF_CHROMA_SCALE);
  double kg = 1 - frame->kr - frame->kb;
  gint64 luma = convert_to_fixed_point(max_level / luma_span);
  gint64 black_level = frame->full_range ? 0 : luma * 16 * unit;
  /* Exceeds the error of three weights, about half a unit each, times their largest factors, so an
   * exact tie always rounds up. */
  gint64 tie_bias = (gint64)level_count * (GPF_CHROMA_SCALE / 2 + 2);
  return (GpfYuvWeights){.offset = convert_to_fixed_point(0.5) + tie_bias - black_level,
                         .luma = luma,
                         .red_v = convert_to_fixed_point(red_v),
                         .green_u = convert_to_fixed_point(-blue_u * frame->kb / kg),
                         .green_v = convert_to_fixed_point(-red_v * frame->kr / kg),
                         .blue_u = convert_to_fixed_point(blue_u),
                         .chroma_zero = level_count / 2 * GPF_CHROMA_SCALE};
}

/* With one chroma row, both fields share it. */
static GpfChromaAxis get_chroma_axis(const GpfFrame *frame, guint axis) {
  guint sample_count = count_samples(frame, 1, axis);
  return (GpfChromaAxis){.sample_count = sample_count,
                         .subsampling = frame->layout.chroma_subsampling[axis],
                         .phase = !frame->is_chroma_cosited[axis],
                         .field_mask = axis == 1 && frame->is_interlaced && sample_count > 1};
}

gboolean gpf_pixels_init(GpfPixels *pixels, GpfExecutor *executor, const GpfFrame *frames,
                         guint frame_count, GPtrArray *planes, GError **error) {
  const GpfFrame *frame = &frames[0];
  const GpfPixelLayout *layout = &frame->layout;
  for (guint i = 0; i < gpf_layout_count_planes(layout); i++) {
    GpfBytes *plane = gather_plane(executor, frames, frame_count, i, error);
    if (!plane)
      return FALSE;
    g_ptr_array_add(planes, plane);
  }

  double max_level = layout->depth > 8 ? G_MAXUINT16 : G_MAXUINT8;
  *pixels = (GpfPixels){
      .width = frame->width,
      .height = frame->height,
      .component_count = layout->component_count,
      .depth = layout->depth,
      .orientation = frame->orientation,
      .is_big_endian = layout->is_big_endian,
      .is_yuv = layout->is_yuv,
      .needs_conversion = frame->orientation != 0 || !has_png_layout(layout),
      .depth_scale = convert_to_fixed_point(max_level / ((1 << layout->depth) - 1)),
  };
  for (guint i = 0; i < layout->component_count; i++) {
    const GpfComponentLayout *component = &layout->components[i];
    const GpfBytes *plane = planes->pdata[component->plane];
    pixels->components[i] =
        (GpfComponent){plane->data + component->offset, frame->planes[component->plane].stride,
                       plane->size / frame_count, component->step, component->shift};
  }
  if (layout->is_yuv) {
    pixels->yuv = compute_yuv_weights(frame, max_level);
    pixels->chroma_x = get_chroma_axis(frame, 0);
    pixels->chroma_y = get_chroma_axis(frame, 1);
  }
  return TRUE;
}
