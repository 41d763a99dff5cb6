/* Row filtering on the CPU. */
#include "png/filters.h"
#include "png/vectorize.h"

/* A multiple of every vector size, so that a loop over one block has no scalar remainder. */
static constexpr gsize BLOCK_BYTES = 64;

GPF_VECTOR_INLINE guint8 predict_byte(guint filter, guint8 left, guint8 above, guint8 corner) {
  switch (filter) {
  case GPF_FILTER_SUB:
    return left;
  case GPF_FILTER_UP:
    return above;
  case GPF_FILTER_AVERAGE:
    return (left + above) / 2;
  default:
    return gpf_png_predict_paeth_byte(left, above, corner);
  }
}

GPF_VECTOR_INLINE void filter_block(guint filter, const guint8 *restrict current,
                                    const guint8 *restrict above, gsize pixel_bytes, gsize size,
                                    guint8 *restrict destination) {
  const guint8 *left = current - pixel_bytes, *corner = above - pixel_bytes;
  for (gsize i = 0; i < size; i++)
    destination[i] = current[i] - predict_byte(filter, left[i], above[i], corner[i]);
}

/* All bytes have a left neighbor. The last block overlaps the previous one. */
GPF_VECTOR_INLINE void filter_interior(guint filter, const guint8 *current, const guint8 *above,
                                       gsize pixel_bytes, gsize size, guint8 *destination) {
  if (size < BLOCK_BYTES) {
    filter_block(filter, current, above, pixel_bytes, size, destination);
    return;
  }
  for (gsize i = 0; i < size; i += BLOCK_BYTES) {
    gsize x = MIN(i, size - BLOCK_BYTES);
    filter_block(filter, current + x, above + x, pixel_bytes, BLOCK_BYTES, destination + x);
  }
}

GPF_VECTOR_INLINE void filter_bytes(const GpfPngImage *image, guint filter, gsize x, gsize y,
                                    gsize size, guint8 *destination) {
  const guint8 *current = image->data + y * image->stride + x;
  if (filter == GPF_FILTER_NONE) {
    memcpy(destination, current, size);
    return;
  }
  const guint8 *above = filter == GPF_FILTER_SUB ? current : current - image->stride;
  const gsize pixel_bytes = image->pixel_bytes;
  for (; x < pixel_bytes && size > 0; x++, size--)
    *destination++ = *current++ - predict_byte(filter, 0, *above++, 0);
  if (size == 0)
    return;
  if (filter == GPF_FILTER_SUB)
    filter_interior(GPF_FILTER_SUB, current, above, pixel_bytes, size, destination);
  else if (filter == GPF_FILTER_UP)
    filter_interior(GPF_FILTER_UP, current, above, pixel_bytes, size, destination);
  else if (filter == GPF_FILTER_AVERAGE)
    filter_interior(GPF_FILTER_AVERAGE, current, above, pixel_bytes, size, destination);
  else
    filter_interior(GPF_FILTER_PAETH, current, above, pixel_bytes, size, destination);
}

GPF_DEFINE_VECTORIZED(gpf_png_filter_bytes, filter_bytes,
                      (const GpfPngImage *image, guint filter, gsize x, gsize y, gsize size,
                       guint8 *destination),
                      (image, filter, x, y, size, destination))
