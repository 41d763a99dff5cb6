#include "bzip2/decompress/framing.h"

#include <string.h>

#define U64 "%" G_GUINT64_FORMAT
#define RECOVERY_HINT "bzip2recover may recover the other blocks."

/* State of one call of gpf_bz_framing_parse(). */
typedef struct {
  GpfBzFraming *framing;
  GpfBzWindow *window;
  GArray *blocks;
  guint32 position; /* this and `end` are bit offsets in the window */
  guint32 end;
  gboolean last;
} Parser;

typedef enum { STEP_FAILED, STEP_ADVANCED, STEP_NEEDS_INPUT } StepResult;

gboolean gpf_bz_set_block_error(const GpfBzBlock *block, GpfBzStatus status, GError **error) {
  static const char *const causes[] = {
      [GPF_BZ_NO_BYTE_VALUES] = "the bitmap of byte values is empty",
      [GPF_BZ_BAD_TABLE_COUNT] = "the Huffman table count is outside 2 to 6",
      [GPF_BZ_BAD_SELECTOR] = "a selector exceeds the Huffman table count",
      [GPF_BZ_BAD_CODE_LENGTH] = "a code length is outside 1 to 20",
      [GPF_BZ_BAD_CODE] = "invalid Huffman code",
      [GPF_BZ_NO_END_OF_BLOCK] =
          "no end-of-block symbol within the selector count or the maximum block size",
      [GPF_BZ_BAD_SIZE] =
          "the length exceeds the stream's block size, or the origin pointer is out of range",
      [GPF_BZ_BAD_CRC] = "CRC mismatch",
  };
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Corrupt block " U64 " at byte offset " U64 ": %s. " RECOVERY_HINT, block->number,
              block->offset, causes[status]);
  return FALSE;
}

/* Converts a bit position in the window to a byte offset in the file or frame. */
static guint64 get_byte_offset(const Parser *parser, guint32 position) {
  return parser->window->origin + position / 8 - parser->framing->start;
}

/* Requests more input, or reports truncation if the stream has ended. */
static StepResult require_input(const Parser *parser, const char *preposition, guint64 block,
                                GError **error) {
  if (!parser->last)
    return STEP_NEEDS_INPUT;
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Truncated input: unexpected end of stream %s block " U64 " at byte offset " U64 ".",
              preposition, block, get_byte_offset(parser, parser->end));
  return STEP_FAILED;
}

static StepResult require_input_between_blocks(const Parser *parser, GError **error) {
  guint64 parsed_blocks = parser->framing->block_count;
  return require_input(parser, parsed_blocks > 0 ? "after" : "before", MAX(parsed_blocks, 1),
                       error);
}

static gboolean is_header_prefix(const guint8 *bytes, gsize size) {
  return memcmp(bytes, GPF_BZ_STREAM_MAGIC, MIN(size, strlen(GPF_BZ_STREAM_MAGIC))) == 0 &&
         (size < GPF_BZ_HEADER_BYTES ||
          (bytes[3] >= '0' + GPF_BZ_MIN_LEVEL && bytes[3] <= '0' + GPF_BZ_MAX_LEVEL));
}

static StepResult parse_header(Parser *parser, GError **error) {
  GpfBzFraming *framing = parser->framing;
  guint64 offset = get_byte_offset(parser, parser->position);
  gsize size = MIN((parser->end - parser->position) / 8, GPF_BZ_HEADER_BYTES);
  if (size == 0 && (offset > 0 || !parser->last))
    return STEP_NEEDS_INPUT;
  if (size == 0) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "The input is empty: unexpected end of stream before block 1 at byte offset 0. The "
                "minimum size of a .bz2 stream is 14 bytes.");
    return STEP_FAILED;
  }

  const guint8 *bytes = gpf_bz_window_peek(parser->window, parser->position / 8, size, error);
  if (!bytes)
    return STEP_FAILED;
  if (!is_header_prefix(bytes, size)) {
    framing->state = GPF_BZ_AFTER_STREAMS;
    framing->streams_end = offset;
    if (offset > 0)
      return STEP_ADVANCED;
    g_set_error(
        error, GPF_ERROR, GPF_ERROR_WRONG_TYPE,
        "The input is not bzip2 data: expected \"BZh\" and a digit from 1 to 9 at byte offset 0.");
    return STEP_FAILED;
  }
  if (size < GPF_BZ_HEADER_BYTES)
    return require_input_between_blocks(parser, error);

  framing->state = GPF_BZ_AT_MAGIC;
  framing->level = bytes[3] - '0';
  framing->crc = 0;
  parser->position += 8 * GPF_BZ_HEADER_BYTES;
  return STEP_ADVANCED;
}

static StepResult parse_block(Parser *parser, GError **error) {
  GpfBzFraming *framing = parser->framing;
  GpfBzBlock block = {.start = parser->position,
                      .level = framing->level,
                      .number = framing->block_count + 1,
                      .offset = get_byte_offset(parser, parser->position)};
  GpfBzSpan span = {parser->position,
                    MIN(parser->end, parser->position + 8 * GPF_BZ_MAX_CODED_BYTES)};
  gboolean may_grow = span.limit - span.start < 8 * GPF_BZ_MAX_CODED_BYTES;
  if (may_grow && !parser->last &&
      !gpf_bz_window_find_magic(parser->window, parser->position + 1, parser->end))
    return STEP_NEEDS_INPUT;

  const GpfBzPrescan *prescan = gpf_bz_window_get_prescan(parser->window, span, error);
  if (!prescan)
    return STEP_FAILED;
  if (prescan->status == GPF_BZ_TRUNCATED && may_grow)
    return require_input(parser, "in", block.number, error);
  if (prescan->status == GPF_BZ_TRUNCATED)
    g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
                "Block " U64 " at byte offset " U64
                " exceeds the compressed size limit of %d MiB. If the file is valid, recompress it "
                "with bzip2.",
                block.number, block.offset, (int)(GPF_BZ_MAX_CODED_BYTES / GPF_MIB));
  else if (prescan->status)
    gpf_bz_set_block_error(&block, prescan->status, error);
  if (prescan->status)
    return STEP_FAILED;

  block.end = prescan->end;
  block.crc = prescan->crc;
  block.symbol_count = prescan->symbol_count;
  block.metadata_offset = prescan->metadata_offset;
  g_array_append_val(parser->blocks, block);
  framing->block_count++;
  /* The stored CRC is sufficient: no block is emitted until its data is verified against it. */
  framing->crc = gpf_bz_combine_crc(framing->crc, block.crc);
  parser->position = block.end;
  return STEP_ADVANCED;
}

static StepResult parse_stream_end(Parser *parser, GError **error) {
  guint32 start = parser->position + GPF_BZ_MAGIC_BITS;
  guint32 end = start + GPF_BZ_CRC_BITS;
  if (end > parser->end)
    return require_input_between_blocks(parser, error);
  gsize size = (end + 7) / 8 - start / 8;
  const guint8 *bytes = gpf_bz_window_peek(parser->window, start / 8, size, error);
  if (!bytes)
    return STEP_FAILED;

  guint64 bits = 0;
  for (gsize i = 0; i < size; i++)
    bits = bits << 8 | bytes[i];
  guint32 padding = -end % 8;
  if ((guint32)(bits >> padding) != parser->framing->crc) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Corrupt stream: combined CRC mismatch after block " U64 " at byte offset " U64
                ". Blocks may be missing or out of order.",
                parser->framing->block_count, get_byte_offset(parser, start));
    return STEP_FAILED;
  }
  parser->framing->state = GPF_BZ_AT_HEADER;
  parser->position = end + padding;
  return STEP_ADVANCED;
}

static StepResult parse_magic(Parser *parser, GError **error) {
  guint32 end = parser->position + GPF_BZ_MAGIC_BITS;
  if (end > parser->end)
    return require_input_between_blocks(parser, error);
  const GpfBzMagic *magic = gpf_bz_window_find_magic(parser->window, parser->position, end);
  if (magic)
    return gpf_bz_is_end_magic(*magic) ? parse_stream_end(parser, error)
                                       : parse_block(parser, error);
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Corrupt stream: expected the magic of block " U64
              " or the end magic at byte offset " U64 ". " RECOVERY_HINT,
              parser->framing->block_count + 1, get_byte_offset(parser, parser->position));
  return STEP_FAILED;
}

static gboolean detect_trailing_garbage(Parser *parser, GError **error) {
  static const guint8 zeros[4096];
  for (gsize offset = parser->position / 8;
       offset < parser->end / 8 && !parser->framing->has_trailing_garbage;) {
    gsize size = MIN(sizeof zeros, parser->end / 8 - offset);
    const guint8 *bytes = gpf_bz_window_peek(parser->window, offset, size, error);
    if (!bytes)
      return FALSE;
    parser->framing->has_trailing_garbage = memcmp(bytes, zeros, size) != 0;
    offset += size;
  }
  return TRUE;
}

/* bzip2 ignores everything after the last stream, even if that loses data. */
static StepResult parse_trailing_bytes(Parser *parser, GError **error) {
  const GpfBzMagic *magic = nullptr;
  for (guint32 position = parser->position;
       (magic = gpf_bz_window_find_magic(parser->window, position, parser->end));
       position = gpf_bz_get_magic_position(*magic) + 1) {
    if (gpf_bz_is_end_magic(*magic))
      continue;
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Trailing garbage at byte offset " U64 " is followed by the magic of block " U64
                " at byte offset " U64 ". Its data would be lost; bzip2recover may recover it.",
                parser->framing->streams_end, parser->framing->block_count + 1,
                get_byte_offset(parser, gpf_bz_get_magic_position(*magic)));
    return STEP_FAILED;
  }
  if (!detect_trailing_garbage(parser, error))
    return STEP_FAILED;
  /* Retain the bits that may be the start of a magic. */
  parser->position = parser->end - MIN(parser->end - parser->position, GPF_BZ_MAGIC_BITS);
  return STEP_NEEDS_INPUT;
}

gboolean gpf_bz_framing_parse(GpfBzFraming *framing, GpfBzWindow *window,
                              const GpfStreamSegment *segment, gsize end, GArray *blocks,
                              char **warning, GError **error) {
  static StepResult (*const parse_functions[])(Parser *, GError **) = {
      [GPF_BZ_AT_HEADER] = parse_header,
      [GPF_BZ_AT_MAGIC] = parse_magic,
      [GPF_BZ_AFTER_STREAMS] = parse_trailing_bytes,
  };
  if (segment->position == 0) {
    guint64 start = window->origin + end - segment->size;
    *framing = (GpfBzFraming){.state = GPF_BZ_AT_HEADER, .position = 8 * start, .start = start};
  }

  Parser parser = {framing, window,       blocks, framing->position - 8 * window->origin,
                   8 * end, segment->last};
  StepResult result = STEP_ADVANCED;
  while (result == STEP_ADVANCED)
    result = parse_functions[framing->state](&parser, error);
  framing->position = 8 * window->origin + parser.position;

  if (result != STEP_FAILED && segment->last && framing->has_trailing_garbage)
    *warning = g_strdup_printf(
        "Ignored " U64 " bytes after the last stream, at byte offset " U64 ": not bzip2 data.",
        get_byte_offset(&parser, parser.end) - framing->streams_end, framing->streams_end);
  return result != STEP_FAILED;
}
