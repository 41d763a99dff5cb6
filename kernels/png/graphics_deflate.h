/* A deflate compressor for the rows of screenshots, diagrams and palette images, on the CPU.
 *
 * Such rows are mostly long matches. Unlike the general compressor, this one does not hash their
 * interior, so its time depends on the number of matches rather than of bytes. It also always tries
 * the distances of one pixel and one row, which a hash chain of equal keys can hide. */
#pragma once

#include "deflate/block_writer.h"

typedef struct {
  const guint8 *data;   /* GPF_TAIL_PADDING bytes after the end are read, and ignored */
  guint32 size;         /* at least 1 */
  guint32 history_size; /* bytes of the stream before `data`, up to GPF_DEFLATE_WINDOW_BYTES */
  guint32 row_stride;
  guint32 pixel_bytes;
  bool is_final;
} GpfGraphicsInput;

gsize gpf_graphics_deflate_get_scratch_size(void);

/* The capacity that the output for `size` bytes needs. */
gsize gpf_graphics_deflate_get_max_output_size(gsize size);

/* Writes blocks that end at a byte boundary, and returns their size. `level` is at least 1.
 * `scratch` is aligned to 8 bytes, and needs no initialization. */
gsize gpf_graphics_deflate(const GpfGraphicsInput *input, guint level, gpointer scratch,
                           guint8 *output);
