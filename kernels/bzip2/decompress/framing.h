/* Parser for the framing of concatenated .bz2 streams: header, blocks, end magic, and trailing
 * bytes. Both back ends share it, and it formats all error messages about corrupt input. */
#pragma once

#include "bzip2/decompress/window.h"

typedef enum { GPF_BZ_AT_HEADER, GPF_BZ_AT_MAGIC, GPF_BZ_AFTER_STREAMS } GpfBzParserState;

/* State that passes from one batch to the next. Positions are relative to the codec's first
 * input. */
typedef struct {
  GpfBzParserState state;
  guint64 position; /* in bits; no earlier input is needed again */
  guint64 start;    /* the first byte of this file or frame */
  guint64 block_count;
  guint32 level;
  guint32 crc;                   /* combined CRC of this stream's blocks so far */
  guint64 streams_end;           /* in GPF_BZ_AFTER_STREAMS: offset of the first trailing byte */
  gboolean has_trailing_garbage; /* whether any trailing byte was nonzero */
} GpfBzFraming;

/* Parses `segment`, which ends at byte `end` of `window`, and appends its GpfBzBlock entries to
 * `blocks`. Blocks before an error remain valid. May set `warning` for a `last` segment. */
gboolean gpf_bz_framing_parse(GpfBzFraming *framing, GpfBzWindow *window,
                              const GpfStreamSegment *segment, gsize end, GArray *blocks,
                              char **warning, GError **error);
