/* A single-pass deflate compressor for the filtered rows of photos, on the CPU.
 *
 * A row is a sequence of units of 3 or 4 bytes, which are pixels in 8-bit RGB or RGBA. A unit is
 * coded as literals, or as a match with the previous equal unit. Consecutive units whose distances
 * are equal share one match, within a group of 16. So no decision depends on an earlier one, and a
 * group is one vector. The codes come from a sample of the rows. */
#pragma once

#include "deflate/block_writer.h"
#include "gpf/bytes.h"

/* Scanlines, each of a filter type byte and a row. GPF_TAIL_PADDING bytes after them are read. */
typedef struct {
  const guint8 *data;
  gsize row_bytes; /* at least 4 */
  gsize row_count;
  guint pixel_bytes;
} GpfScanlines;

/* The capacity that the output for `size` bytes of scanlines needs. */
gsize gpf_photo_deflate_get_max_output_size(gsize size);

/* Writes one block that ends at a byte boundary, and advances `output` to its end. Every
 * instruction set gives the same bytes. */
void gpf_photo_deflate(const GpfScanlines *scanlines, bool is_final, guint8 **output);
