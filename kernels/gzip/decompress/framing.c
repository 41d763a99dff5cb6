#include "gzip/decompress/framing.h"

#include <inttypes.h>

/* Bounds the memory for members that have little or no output. */
static constexpr guint MAX_MEMBERS_PER_FLUSH = 1 << 15;

static GpfGzipResult require_input(const GpfGzipParser *parser, GError **error) {
  if (!parser->is_last)
    return GPF_GZIP_SEGMENT_END;
  g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Truncated input: unexpected end of stream in %smember %" PRIu64
              " at byte offset %" PRIu64 ".",
              parser->framing.phase == GPF_GZIP_IN_TRAILER ? "the trailer of " : "",
              parser->framing.completed_members + 1, parser->origin + parser->end_offset);
  return GPF_GZIP_INVALID_INPUT;
}

static GpfGzipResult parse_deflate(GpfGzipParser *parser, GError **error) {
  GpfGzipFraming *framing = &parser->framing;
  gsize initial_size = gpf_inflater_get_output_size(parser->inflater);
  GpfInflateStatus status = gpf_inflater_advance(parser->inflater, parser->end_offset, error);
  framing->output_size += gpf_inflater_get_output_size(parser->inflater) - initial_size;
  switch (status) {
  case GPF_INFLATE_STREAM_END:
    parser->offset = gpf_inflater_get_offset(parser->inflater);
    framing->trailer_size = 0;
    framing->phase = GPF_GZIP_IN_TRAILER;
    return GPF_GZIP_ADVANCED;
  case GPF_INFLATE_TRUNCATED:
    return require_input(parser, error);
  case GPF_INFLATE_OUTPUT_FULL:
    return GPF_GZIP_OUTPUT_FULL;
  case GPF_INFLATE_FAILED:
    return GPF_GZIP_BACKEND_FAILED;
  default:
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Corrupt member %" PRIu64 " at byte offset %" PRIu64 ": %s.",
                framing->completed_members + 1,
                parser->origin + gpf_inflater_get_offset(parser->inflater),
                gpf_inflate_get_status_text(status));
    return GPF_GZIP_INVALID_INPUT;
  }
}

/* Each function below parses in one phase, and consumes some of `input`, which starts at the
 * parser's offset. `input` is empty only at the end of the segment. */
static GpfGzipResult parse_header(GpfGzipParser *parser, GpfInputRange input, GError **error) {
  GpfGzipFraming *framing = &parser->framing;
  gsize size = input.size;
  if (!gpf_gzip_header_parser_feed(&framing->header, input.data, &size,
                                   parser->is_last && input.size == 0, error))
    return GPF_GZIP_INVALID_INPUT;
  parser->offset += size;
  if (framing->header.field != GPF_GZIP_FIELD_END)
    return input.size > 0 ? GPF_GZIP_ADVANCED : GPF_GZIP_SEGMENT_END;
  gpf_inflater_start_stream(parser->inflater, parser->offset);
  framing->output_size = 0;
  framing->phase = GPF_GZIP_IN_DEFLATE;
  return GPF_GZIP_ADVANCED;
}

static GpfGzipResult parse_trailer(GpfGzipParser *parser, GpfInputRange input, GError **error) {
  GpfGzipFraming *framing = &parser->framing;
  if (input.size == 0)
    return require_input(parser, error);
  gsize size = MIN(input.size, GPF_GZIP_TRAILER_BYTES - framing->trailer_size);
  memcpy(framing->trailer + framing->trailer_size, input.data, size);
  framing->trailer_size += size;
  parser->offset += size;
  if (framing->trailer_size < GPF_GZIP_TRAILER_BYTES)
    return GPF_GZIP_ADVANCED;

  GpfGzipMemberEnd end = {
      .output_offset = gpf_inflater_get_output_size(parser->inflater),
      .number = ++framing->completed_members,
      .trailer_offset = parser->origin + parser->offset - GPF_GZIP_TRAILER_BYTES,
      .expected_crc = gpf_gzip_load_le(framing->trailer, 4),
      .expected_size = gpf_gzip_load_le(framing->trailer + 4, 4),
      .actual_size = framing->output_size,
  };
  g_array_append_val(parser->member_ends, end);
  framing->header = (GpfGzipHeaderParser){.start_offset = parser->origin + parser->offset};
  framing->phase = GPF_GZIP_AFTER_MEMBER;
  return parser->member_ends->len < MAX_MEMBERS_PER_FLUSH ? GPF_GZIP_ADVANCED
                                                          : GPF_GZIP_OUTPUT_FULL;
}

static GpfGzipResult parse_padding(GpfGzipParser *parser, GpfInputRange input, GError **error) {
  if (input.size == 0)
    return GPF_GZIP_SEGMENT_END;
  if (parser->framing.phase == GPF_GZIP_AFTER_MEMBER) {
    parser->framing.phase = input.data[0] == 0 ? GPF_GZIP_IN_PADDING : GPF_GZIP_IN_HEADER;
    return GPF_GZIP_ADVANCED;
  }
  guint8 bits = 0;
  for (gsize i = 0; i < input.size; i++)
    bits |= input.data[i];
  parser->offset += input.size;
  if (bits == 0)
    return GPF_GZIP_ADVANCED;
  gpf_gzip_set_garbage_error(parser->framing.header.start_offset, error);
  return GPF_GZIP_INVALID_INPUT;
}

static GpfGzipResult parse_step(GpfGzipParser *parser, GError **error) {
  if (parser->framing.phase == GPF_GZIP_IN_DEFLATE)
    return parse_deflate(parser, error);
  GpfInputRange input;
  if (!gpf_inflater_map_input(parser->inflater, parser->offset, parser->end_offset, &input, error))
    return GPF_GZIP_BACKEND_FAILED;
  switch (parser->framing.phase) {
  case GPF_GZIP_IN_HEADER:
    return parse_header(parser, input, error);
  case GPF_GZIP_IN_TRAILER:
    return parse_trailer(parser, input, error);
  default:
    return parse_padding(parser, input, error);
  }
}

GpfGzipResult gpf_gzip_parse_segment(GpfGzipParser *parser, GError **error) {
  GpfGzipResult result = GPF_GZIP_ADVANCED;
  while (result == GPF_GZIP_ADVANCED)
    result = parse_step(parser, error);
  return result;
}

guint64 gpf_gzip_framing_get_incomplete_size(const GpfGzipFraming *framing) {
  if (framing->phase == GPF_GZIP_IN_TRAILER)
    return framing->trailer_size;
  return framing->phase == GPF_GZIP_IN_HEADER ? framing->header.size : 0;
}

gboolean gpf_gzip_verify_member(const GpfGzipMemberEnd *end, guint32 actual_crc, GError **error) {
  if (actual_crc != end->expected_crc)
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Corrupt member %" PRIu64 ": CRC mismatch: the output has 0x%08x, but the trailer "
                "at byte offset %" PRIu64 " has 0x%08x.",
                end->number, actual_crc, end->trailer_offset, end->expected_crc);
  else if (end->actual_size != end->expected_size)
    g_set_error(error, GPF_ERROR, GPF_ERROR_CORRUPT,
                "Corrupt member %" PRIu64 ": size mismatch: the output has %u bytes modulo 2^32, "
                "but the trailer at byte offset %" PRIu64 " has %u.",
                end->number, end->actual_size, end->trailer_offset, end->expected_size);
  else
    return TRUE;
  return FALSE;
}
