/* A file during decoding, and the checks of its zlib stream, which both back ends share. */
#pragma once

#include "deflate/inflate/streams.h"
#include "png/decode/chunks.h"
#include "png/decode/layout.h"

G_BEGIN_DECLS

typedef struct {
  const GpfPngDecodeRequest *request;
  GpfPngLayout layout;
  GArray *idat_chunks; /* GpfPngChunk */
  gsize zlib_size;     /* of their data */
  gsize zlib_offset;   /* in the concatenated streams of a job */
  gsize output_offset;
  GError *error;   /* why the file is rejected, or nullptr */
  GError *warning; /* the first defect that does not affect the pixels, or nullptr */
} GpfPngFile;

/* Lists the IDAT chunks, checks all other chunks, and checks the image size against the limits.
 * Returns FALSE if it sets `file->error`. Call gpf_png_file_clear() in either case. */
gboolean gpf_png_file_init(GpfPngFile *file, const GpfBytes *bytes,
                           const GpfPngDecodeRequest *request);

void gpf_png_file_clear(GpfPngFile *file);

/* The number of leading files that have no error. */
static inline guint gpf_png_count_valid_files(const GpfPngFile *files, guint file_count) {
  guint valid_count = 0;
  while (valid_count < file_count && !files[valid_count].error)
    valid_count++;
  return valid_count;
}

/* Sets the error of each file that has a wrong CRC or an invalid zlib header. If `zlib_streams` is
 * not nullptr, also copies each file's stream to its `zlib_offset` there, on all threads. */
void gpf_png_check_idat(GpfContext *context, GpfPngFile *files, guint file_count,
                        GpfBytes *zlib_streams);

#define GPF_PNG_ZLIB_HEADER_SIZE 2

/* A position in a file's zlib stream. */
typedef struct {
  guint chunk_index;
  gsize offset; /* from the start of that chunk's data, which it may exceed */
} GpfPngIdatCursor;

/* Copies up to `size` bytes and advances `cursor`. Returns their number. */
gsize gpf_png_read_idat(const GpfPngFile *file, GpfPngIdatCursor *cursor, guint8 *destination,
                        gsize size);

/* The deflate stream of a file, with `scanlines` as its output. */
GpfInflateStream gpf_png_get_deflate_stream(const GpfPngFile *file, guint8 *scanlines);

/* Returns FALSE, and sets `file->error`, unless the stream gave exactly the file's scanlines and is
 * followed by an Adler-32. */
gboolean gpf_png_check_inflated_stream(GpfPngFile *file, const GpfInflateStream *stream);

/* A scanline's offset in the decompressed data, times 256, plus its filter type. */
typedef guint64 GpfPngFilterPosition;
#define GPF_PNG_NO_INVALID_FILTER G_MAXUINT64

/* For a stream that passed the check above. Sets `file->error` if `adler` differs from the stored
 * checksum, or else if there is an invalid filter type. */
void gpf_png_check_scanlines(GpfPngFile *file, const GpfInflateStream *stream, guint32 adler,
                             GpfPngFilterPosition first_invalid_filter);

G_END_DECLS
