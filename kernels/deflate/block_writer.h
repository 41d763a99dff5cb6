/* Writes deflate blocks on the CPU, with the same bytes as block_codes.cuh and block_packer.cuh.
 *
 *   GpfDeflateCodes codes;
 *   gpf_deflate_build_codes(counts, GPF_DEFLATE_MAX_CODE_BITS, is_final, &codes);
 *   GpfBitWriter writer = gpf_deflate_start_block(&codes, output);
 *   ... gpf_bit_writer_put() and gpf_bit_writer_flush() for each symbol ...
 *   output = gpf_deflate_end_block(&codes, writer);
 */
#pragma once

#include <string.h>

#include "deflate/block_layout.h"

G_BEGIN_DECLS

/* A GpfBitWriter overwrites up to this many bytes after its last bit. */
#define GPF_BIT_WRITER_PADDING 8u

/* Fills each byte from its least significant bit. */
typedef struct {
  guint8 *destination;
  guint64 bits;
  unsigned bit_count;
} GpfBitWriter;

/* At most 56 bits may be put between two flushes. The higher bits of `value` must be zero. */
static inline void gpf_bit_writer_put(GpfBitWriter *writer, guint64 value, unsigned bit_count) {
  writer->bits |= value << writer->bit_count;
  writer->bit_count += bit_count;
}

/* Stores all bits, and advances past the whole bytes. */
static inline void gpf_bit_writer_flush(GpfBitWriter *writer) {
  const guint64 bits = GUINT64_TO_LE(writer->bits);
  memcpy(writer->destination, &bits, sizeof bits);
  writer->destination += writer->bit_count / 8;
  writer->bits >>= writer->bit_count & 56;
  writer->bit_count %= 8;
}

typedef struct {
  guint16 bits; /* least significant bit first */
  guint8 length;
  guint8 total_length; /* with the symbol's extra bits */
} GpfDeflateCode;

typedef struct {
  GpfDeflateCode by_symbol[GPF_DEFLATE_SYMBOL_COUNT];
  guint8 header[GPF_DEFLATE_MAX_HEADER_BITS / 8 + GPF_BIT_WRITER_PADDING];
  unsigned header_bit_count;
  unsigned size; /* of the whole block in bytes, if it has exactly the counted symbols */
  bool is_final;
} GpfDeflateCodes;

/* Builds optimal codes for the symbols with a nonzero count and one end-of-block symbol, or selects
 * the fixed codes if they give a smaller block. `max_length` is from 9 to 15 bits. The sum of
 * `counts` must be less than 1 << 23. */
void gpf_deflate_build_codes(const guint32 counts[GPF_DEFLATE_SYMBOL_COUNT], unsigned max_length,
                             bool is_final, GpfDeflateCodes *codes);

/* Writes the header, and returns a flushed writer for the symbols. */
GpfBitWriter gpf_deflate_start_block(const GpfDeflateCodes *codes, guint8 *output);

/* Ends the block at a byte boundary, and returns its end. `writer` must be flushed. */
guint8 *gpf_deflate_end_block(const GpfDeflateCodes *codes, GpfBitWriter writer);

/* Writes gpf_deflate_get_stored_size(size) bytes, and returns their end. */
guint8 *gpf_deflate_write_stored(const guint8 *data, unsigned size, bool is_final, guint8 *output);

G_END_DECLS
