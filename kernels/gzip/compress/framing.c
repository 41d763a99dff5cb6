#include "gzip/compress/framing.h"

#include <zlib.h>

GpfGzipFraming gpf_gzip_framing_create(GpfGzipFormat format, guint level) {
  return (GpfGzipFraming){.format = format,
                          .level = level,
                          .chunk_offsets = g_array_new(FALSE, FALSE, sizeof(guint32)),
                          .fields = g_array_new(FALSE, FALSE, sizeof(GpfGzipField)),
                          .stream_ends = g_array_new(FALSE, FALSE, sizeof(gsize))};
}

void gpf_gzip_framing_clear(GpfGzipFraming *framing) {
  g_array_unref(framing->chunk_offsets);
  g_array_unref(framing->fields);
  g_array_unref(framing->stream_ends);
}

static void append_integer(GpfGzipField *field, guint32 value, guint byte_count) {
  for (guint i = 0; i < byte_count; i++)
    field->bytes[field->size++] = value >> 8 * i;
}

static GpfGzipField make_fixed_header(guint8 flags, guint8 extra_flags, guint8 operating_system) {
  return (GpfGzipField){.size = GPF_GZIP_HEADER_BYTES,
                        .bytes = {GPF_GZIP_ID1, GPF_GZIP_ID2, GPF_GZIP_METHOD_DEFLATE, flags,
                                  [8] = extra_flags, operating_system}};
}

static GpfGzipField make_gzip_header(guint level) {
  if (level == GPF_GZIP_MIN_LEVEL)
    return make_fixed_header(0, GPF_GZIP_XFL_FASTEST, GPF_GZIP_OS_UNIX);
  return make_fixed_header(0, level == GPF_GZIP_MAX_LEVEL ? GPF_GZIP_XFL_SMALLEST : 0,
                           GPF_GZIP_OS_UNIX);
}

/* Readers compare the end-of-file marker byte by byte, so XFL and OS are those of htslib. */
static GpfGzipField make_bgzf_header(guint32 compressed_size) {
  GpfGzipField header = make_fixed_header(GPF_GZIP_FLAG_EXTRA, 0, GPF_GZIP_OS_UNKNOWN);
  append_integer(&header, 6, 2);              /* XLEN */
  append_integer(&header, 'B' | 'C' << 8, 2); /* SI1 and SI2 */
  append_integer(&header, 2, 2);              /* SLEN */
  append_integer(&header, GPF_BGZF_HEADER_BYTES + compressed_size + GPF_GZIP_TRAILER_BYTES - 1, 2);
  return header;
}

static GpfGzipField make_trailer(const GpfGzipMemberState *member) {
  GpfGzipField trailer = {};
  append_integer(&trailer, member->crc, sizeof member->crc);
  append_integer(&trailer, member->size, sizeof member->size);
  return trailer;
}

static void append_field(GpfGzipFraming *framing, GpfGzipField field) {
  field.offset = framing->layout.size;
  g_array_append_val(framing->fields, field);
  framing->layout.size += field.size;
}

void gpf_gzip_framing_compute_layout(GpfGzipFraming *framing, const GpfGzipChunks *chunks,
                                     GpfGzipMemberState *member) {
  const gboolean is_bgzf = framing->format == GPF_GZIP_FORMAT_BGZF;
  GpfGzipLayout *layout = &framing->layout;
  for (guint i = 0; i < chunks->chunk_count; i++) {
    const GpfDeflateChunk *chunk = &chunks->chunks[i];
    if (chunk->history_size == 0) {
      append_field(framing, is_bgzf ? make_bgzf_header(chunks->compressed_sizes[i])
                                    : make_gzip_header(framing->level));
      *member = (GpfGzipMemberState){chunks->crcs[i], chunk->size};
    } else {
      member->crc = crc32_combine(member->crc, chunks->crcs[i], chunk->size);
      member->size += chunk->size;
    }
    const guint32 offset = layout->size;
    g_array_append_val(framing->chunk_offsets, offset);
    layout->size += chunks->compressed_sizes[i];
    if (chunk->is_final)
      append_field(framing, make_trailer(member));
    if (is_bgzf ? chunk->size == 0 : chunk->is_final)
      g_array_append_val(framing->stream_ends, layout->size);
  }
  layout->chunk_offsets = (const guint32 *)framing->chunk_offsets->data;
  layout->fields = (const GpfGzipField *)framing->fields->data;
  layout->field_count = framing->fields->len;
}
