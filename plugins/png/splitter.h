/* Splits a byte stream into PNG files. A file that lies within one buffer is not copied. */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

/* All zeros at the start of a stream. */
typedef struct {
  GQueue files;          /* GstBuffer: complete, for the caller to take */
  bool has_skipped_data; /* that follows a file and is part of none; the caller may reset it */

  GByteArray *pending; /* the bytes that follow the last complete file, or NULL */
  GstClockTime pending_pts;
  gsize previous_file_size;
  bool is_between_files;
  gsize scan_offset; /* see gpf_png_find_end() */
} GstGpfPngSplitter;

/* Fails if `buffer` cannot be mapped, or if a file exceeds GPF_MAX_FRAME_BYTES. */
gboolean gst_gpf_png_splitter_push(GstGpfPngSplitter *splitter, GstBuffer *buffer, GError **error);

/* Ends the stream. A truncated file is added to `files`, for the decoder to reject. */
void gst_gpf_png_splitter_finish(GstGpfPngSplitter *splitter);

/* Discards all input, and starts a new stream. */
void gst_gpf_png_splitter_reset(GstGpfPngSplitter *splitter);

G_END_DECLS
