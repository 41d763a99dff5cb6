/* Compresses chunks of general data on the CPU. See deflate/chunk.h. */
#pragma once

#include "deflate/block_writer.h"
#include "deflate/chunk.h"

G_BEGIN_DECLS

/* The capacity that the output of a chunk of `size` bytes needs. */
static inline gsize gpf_deflate_get_max_output_size(unsigned size) {
  return size + gpf_deflate_count_tiles(size) * GPF_DEFLATE_STORED_HEADER_BYTES +
         GPF_BIT_WRITER_PADDING;
}

/* The scratch memory for a chunk of up to `size` bytes with any history. */
gsize gpf_deflate_get_scratch_size(unsigned size);

/* Writes the blocks of `chunk` to `output`, and returns their size. `level` 0 stores the data.
 * `scratch` is aligned to 8 bytes, and needs no initialization. Reads no byte outside the chunk and
 * its history. Thread-safe. */
gsize gpf_deflate_encode_chunk(const GpfDeflateChunk *chunk, unsigned level, gpointer scratch,
                               guint8 *output);

G_END_DECLS
