/* The serial decoder, which runs on one host thread. It can stop and resume between any two
 * symbols, and it alone determines errors, for both back ends. */
#pragma once

#include "deflate/inflate/tables.h"

G_BEGIN_DECLS

typedef enum {
  GPF_OUTPUT_BYTES,     /* guint8; the window is the start of the buffer */
  GPF_OUTPUT_MARKERS,   /* guint16; a byte from before the buffer becomes a marker */
  GPF_OUTPUT_DISTANCES, /* guint16; each byte of a match holds the distance, and none is copied */
} GpfOutputFormat;

/* Sizes count elements. Those between `size` and `capacity` may be overwritten. */
typedef struct {
  GpfOutputFormat format;
  gpointer data;
  gsize size;
  gsize capacity;
  guint history_size;     /* how far a match may reach before `data`; 0 for GPF_OUTPUT_BYTES */
  guint required_history; /* how far one has reached */
} GpfInflateOutput;

typedef enum { GPF_PHASE_HEADER, GPF_PHASE_BODY, GPF_PHASE_ENDED } GpfBlockPhase;

/* Plain data; all zeros at the start of a stream. */
typedef struct {
  GpfBlockPhase phase;
  GpfBlockHeader header; /* in GPF_PHASE_BODY; `stored_size` counts the remaining bytes */
} GpfBlockState;

typedef struct {
  GpfBlockState block;
  bool has_tables; /* whether `tables` are those of `block.header` */
  GpfInflateTables tables;
} GpfInflateDecoder;

/* Prepares for a block header. */
static inline void gpf_inflate_decoder_reset(GpfInflateDecoder *decoder) {
  decoder->block.phase = GPF_PHASE_HEADER;
}

/* Call in GPF_PHASE_HEADER. Returns GPF_INFLATE_OK, and is then in GPF_PHASE_BODY. */
GpfInflateStatus gpf_inflate_decode_header(GpfInflateDecoder *decoder, GpfBitReader *reader);

/* Call in GPF_PHASE_BODY. Returns GPF_INFLATE_OK or GPF_INFLATE_STREAM_END at the end of the block.
 * Otherwise `reader` is at the first symbol that was not decoded. If that is a match that exceeds
 * the capacity, the part that fits is written, but is not counted in the size. */
GpfInflateStatus gpf_inflate_decode_body(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                         GpfInflateOutput *output);

/* Advances over as much of a stored block's body as the input has, up to `max_size` bytes. */
GpfInflateStatus gpf_inflate_skip_stored(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                         gsize max_size);

/* Decodes blocks until the status is not GPF_INFLATE_OK. */
GpfInflateStatus gpf_inflate_decode(GpfInflateDecoder *decoder, GpfBitReader *reader,
                                    GpfInflateOutput *output);

G_END_DECLS
