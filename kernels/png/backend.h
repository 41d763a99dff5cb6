/* The interface between the PNG encoder and its back ends. */
#pragma once

#include "gpf/codec.h"
#include "png/filter_selection.h"
#include "png/pixels.h"

G_BEGIN_DECLS

/* A back end encodes one strip at a time, which holds a 4K RGBA frame. Strips affect the output, so
 * their size cannot depend on the available memory. */
#define GPF_PNG_STRIP_BYTES (32 * GPF_MIB)

/* Images of one size and format, and the source of their rows. */
typedef struct {
  guint width;
  guint height;
  guint image_count;
  guint depth;       /* bits per sample */
  guint channels;    /* 1 for a palette */
  guint pixel_bytes; /* 1 if several pixels share a byte */
  gsize row_bytes;
  guint level;
  const GpfPaletteImages *palette_images; /* nullptr for frames */
  const GpfFrame *frame;                  /* the first; nullptr for palette images */
  GpfPixels pixels;                       /* of frames */
} GpfPngJob;

/* Filters predict intensities, so they do not help palette indexes. Nor do they help at level 0. */
static inline gboolean gpf_png_may_filter(const GpfPngJob *job) {
  return !job->palette_images && job->level > 0;
}

typedef struct {
  /* Returns the concatenated files in the executor's memory, and their end offsets in `ends`. */
  GpfBytes *(*encode)(GpfExecutor *executor, const GpfPngJob *job, gsize *ends, GError **error);
  /* For frames of `frame_bytes` bytes. `max_in_flight` may be 0. */
  GpfBatchLimits (*get_batch_limits)(const GpfContext *context, gsize frame_bytes);
} GpfPngBackend;

extern const GpfPngBackend gpf_png_cpu;
extern const GpfPngBackend gpf_png_cuda;

/* Returns the size of a frame's rows in PNG's pixel format. */
gsize gpf_png_get_frame_bytes(const GpfFrame *frame);

/* A range of a job's rows, numbered as in GpfPngStrip: whole images, or a part of one. */
typedef struct {
  guint64 first_row;
  guint64 row_count;
  GpfPixels pixels;  /* starts at `first_row`, or at the top of its frame */
  guint64 first_y;   /* the row of `pixels` that is `first_row` */
  GpfBytes *storage; /* owns `pixels`, unless the job does */
} GpfPngRows;

/* Gets the strip that starts at `first_row`: as many whole images as fit in GPF_PNG_STRIP_BYTES, or
 * else that many rows of one image. The caller releases `rows->storage`. */
gboolean gpf_png_get_rows(GpfExecutor *executor, const GpfPngJob *job, guint64 first_row,
                          GpfPngRows *rows, GError **error);

/* Describes the first image of `rows`. If they need conversion, `converted` is its destination. */
GpfPngImage gpf_png_get_image(const GpfPngJob *job, const GpfPngRows *rows,
                              const guint8 *converted);

G_END_DECLS
