/* Validates the input, and describes it to a back end. */
#include <string.h>

#include "png/backend.h"

static constexpr gsize STRIP_ALIGNMENT = 16;
/* The per-image tables of the GPU use about as much memory as this many bytes of scanlines. */
static constexpr gsize IMAGE_OVERHEAD = 2 * GPF_KIB;

gboolean gpf_png_check_size(guint64 width, guint64 height, GError **error) {
  g_return_val_if_fail(!error || !*error, FALSE);
  if (MIN(width, height) >= 1 && MAX(width, height) <= GPF_PNG_MAX_DIMENSION)
    return TRUE;
  g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
              "Invalid image size %" G_GUINT64_FORMAT "x%" G_GUINT64_FORMAT
              ": `width` and `height` must be from 1 to %d.",
              width, height, GPF_PNG_MAX_DIMENSION);
  return FALSE;
}

static GpfPngJob make_job(guint width, guint height, guint channels, guint depth, guint level) {
  return (GpfPngJob){.width = width,
                     .height = height,
                     .image_count = 1,
                     .depth = depth,
                     .channels = channels,
                     .pixel_bytes = MAX(channels * depth / 8, 1),
                     .row_bytes = ((gsize)width * channels * depth + 7) / 8,
                     .level = MIN(level, GPF_PNG_MAX_LEVEL)};
}

static GpfPngJob make_frame_job(const GpfFrame *frame, guint level) {
  bool is_transposed = frame->orientation & GPF_ORIENTATION_TRANSPOSE;
  GpfPngJob job = make_job(
      is_transposed ? frame->height : frame->width, is_transposed ? frame->width : frame->height,
      frame->layout.component_count, 8 * gpf_get_sample_bytes(frame->layout.depth), level);
  job.frame = frame;
  return job;
}

gsize gpf_png_get_frame_bytes(const GpfFrame *frame) {
  GpfPngJob job = make_frame_job(frame, 0);
  return job.row_bytes * job.height;
}

static GpfBytes *encode_job(GpfExecutor *executor, const GpfPngJob *job, gsize *ends,
                            GError **error) {
  return GPF_EXECUTOR_SELECT(executor, &gpf_png_cpu, &gpf_png_cuda)
      ->encode(executor, job, ends, error);
}

#define HAVE_EQUAL_FIELD(a, b, field) (memcmp(&(a)->field, &(b)->field, sizeof(a)->field) == 0)

/* Also compares plane sizes, so that either both frames or neither fit their buffers. */
gboolean gpf_png_frames_have_same_layout(const GpfFrame *frame, const GpfFrame *other) {
  g_return_val_if_fail(gpf_frame_is_valid(frame) && gpf_frame_is_valid(other), FALSE);
  bool is_equal = HAVE_EQUAL_FIELD(frame, other, layout) && frame->width == other->width &&
                  frame->height == other->height && frame->orientation == other->orientation &&
                  HAVE_EQUAL_FIELD(frame, other, pixel_aspect_ratio) &&
                  frame->color_primaries == other->color_primaries &&
                  frame->transfer_function == other->transfer_function &&
                  frame->full_range == other->full_range &&
                  frame->is_interlaced == other->is_interlaced &&
                  HAVE_EQUAL_FIELD(frame, other, is_chroma_cosited) && frame->kr == other->kr &&
                  frame->kb == other->kb;
  for (guint i = 0; is_equal && i < gpf_layout_count_planes(&frame->layout); i++) {
    const GpfPlane *a = &frame->planes[i], *b = &other->planes[i];
    is_equal = a->offset == b->offset && a->stride == b->stride && a->bytes->size == b->bytes->size;
  }
  return is_equal;
}

GpfBytes *gpf_png_encode_frames(GpfExecutor *executor, const GpfFrame *frames, guint frame_count,
                                guint level, gsize *ends, GError **error) {
  g_return_val_if_fail(executor && frames && frame_count > 0 && ends, nullptr);
  for (guint i = 0; i < frame_count; i++)
    g_return_val_if_fail(gpf_png_frames_have_same_layout(&frames[i], &frames[0]), nullptr);
  if (!gpf_png_check_size(frames->width, frames->height, error))
    return nullptr;
  GpfPngJob job = make_frame_job(&frames[0], level);
  job.image_count = frame_count;
  g_autoptr(GPtrArray) planes = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  return gpf_pixels_init(&job.pixels, executor, frames, frame_count, planes, error)
             ? encode_job(executor, &job, ends, error)
             : nullptr;
}

GpfBytes *gpf_png_encode_palette_images(GpfExecutor *executor, const GpfPaletteImages *images,
                                        guint level, gsize *ends, GError **error) {
  g_return_val_if_fail(executor && images && ends, nullptr);
  g_return_val_if_fail(images->count > 0 && images->draw, nullptr);
  g_return_val_if_fail(images->depth == 1 || images->depth == 2 || images->depth == 4, nullptr);
  g_return_val_if_fail(images->color_count > 0 && images->color_count <= 1u << images->depth,
                       nullptr);
  if (!gpf_png_check_size(images->width, images->height, error))
    return nullptr;
  GpfPngJob job = make_job(images->width, images->height, 1, images->depth, level);
  job.image_count = images->count;
  job.palette_images = images;
  return encode_job(executor, &job, ends, error);
}

static guint64 count_strip_rows(const GpfPngJob *job, guint64 first_row) {
  gsize scanline_bytes = job->row_bytes + 1;
  guint64 image_count = GPF_PNG_STRIP_BYTES / (scanline_bytes * job->height + IMAGE_OVERHEAD);
  if (image_count > 0)
    return MIN(image_count, job->image_count - first_row / job->height) * job->height;
  return CLAMP(GPF_PNG_STRIP_BYTES / scanline_bytes, 1, job->height - first_row % job->height);
}

gboolean gpf_png_get_rows(GpfExecutor *executor, const GpfPngJob *job, guint64 first_row,
                          GpfPngRows *rows, GError **error) {
  guint64 row_count = count_strip_rows(job, first_row);
  *rows = (GpfPngRows){first_row, row_count, job->pixels, first_row % job->height, nullptr};
  if (!job->palette_images) {
    gpf_pixels_skip_images(&rows->pixels, first_row / job->height);
    return TRUE;
  }

  gsize stride = (job->row_bytes + STRIP_ALIGNMENT - 1) / STRIP_ALIGNMENT * STRIP_ALIGNMENT;
  g_autoptr(GpfBytes) storage = gpf_executor_alloc(executor, row_count * stride, error);
  if (!storage || !job->palette_images->draw(
                      job->palette_images->data, executor,
                      &(GpfPngStrip){storage->data, stride, first_row, row_count}, error))
    return FALSE;
  rows->pixels.components[0] =
      (GpfComponent){.data = storage->data, .stride = stride, .pitch = stride * job->height};
  rows->first_y = 0;
  rows->storage = g_steal_pointer(&storage);
  return TRUE;
}

GpfPngImage gpf_png_get_image(const GpfPngJob *job, const GpfPngRows *rows,
                              const guint8 *converted) {
  GpfPngImage image = {.data = converted,
                       .stride = job->row_bytes,
                       .row_bytes = job->row_bytes,
                       .row_count = MIN(rows->row_count, job->height),
                       .pixel_bytes = job->pixel_bytes};
  image.pitch = image.row_count * image.stride;
  if (!rows->pixels.needs_conversion) {
    const GpfComponent *first = &rows->pixels.components[0];
    image.data = first->data + rows->first_y * first->stride;
    image.stride = first->stride;
    image.pitch = first->pitch;
  }
  return image;
}
