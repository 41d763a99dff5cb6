/* The PNG decoder, as a codec for gpf_codec_session_write_frame(). Byte offsets in its messages are
 * relative to the start of the file. */
#pragma once

#include <stdbool.h>

#include "gpf/codec.h"

G_BEGIN_DECLS

/* The values of IHDR's color type. */
typedef enum {
  GPF_PNG_COLOR_GRAY = 0,
  GPF_PNG_COLOR_RGB = 2,
  GPF_PNG_COLOR_PALETTE = 3,
  GPF_PNG_COLOR_GRAY_ALPHA = 4,
  GPF_PNG_COLOR_RGBA = 6,
} GpfPngColorType;

/* The content of the chunks that precede the image data. */
typedef struct {
  guint32 width;
  guint32 height;
  guint depth; /* bits per sample */
  GpfPngColorType color_type;
  bool is_interlaced;

  bool has_transparency;        /* whether a tRNS chunk applies */
  guint16 transparent_color[3]; /* RGB; a gray level is in all three */
  guint palette_size;
  guint8 palette[256][4]; /* RGBA; opaque black from `palette_size` on */

  guint32 pixels_per_unit[2]; /* from pHYs: horizontal and vertical; or zeros */
  bool has_cicp;
  guint8 color_primaries; /* these three from cICP, as in ITU-T H.273 */
  guint8 transfer_function;
  bool is_full_range;
} GpfPngHeader;

/* The names are GStreamer's. So is the layout: rows are padded with zeros to a multiple of 4 bytes.
 */
typedef enum {
  GPF_PNG_OUTPUT_GRAY8,
  GPF_PNG_OUTPUT_RGB,
  GPF_PNG_OUTPUT_RGBA,
  GPF_PNG_OUTPUT_GRAY16_BE,
  GPF_PNG_OUTPUT_RGBA64_BE,
  GPF_PNG_OUTPUT_ARGB64, /* in the host's byte order */
  GPF_PNG_OUTPUT_FORMAT_COUNT,
} GpfPngOutputFormat;

/* The descriptor of a file. */
typedef struct GpfPngDecodeRequest {
  GpfPngHeader header;       /* from gpf_png_read_header() */
  GpfPngOutputFormat format; /* one that gpf_png_can_decode_to() accepts */
} GpfPngDecodeRequest;

#define GPF_PNG_SIGNATURE "\x89PNG\r\n\x1a\n"
#define GPF_PNG_SIGNATURE_SIZE 8

/**
 * gpf_png_find_end:
 * @data: (array length=size): the start of a file
 * @size: the number of bytes so far
 * @offset: (inout): 0 at the first call for a file, and unchanged between calls with more data
 *
 * Follows the chunk lengths, to split a stream of several files. Thread-safe.
 *
 * Returns: %TRUE if the first @offset bytes suffice to decode the file or to reject it; %FALSE if
 *   at least 8 bytes from @offset on are required
 */
gboolean gpf_png_find_end(const guint8 *data, gsize size, gsize *offset);

/**
 * gpf_png_read_header:
 * @file: (transfer none): a whole file in host memory
 * @header: (out caller-allocates): the result
 * @error: (out) (optional): set to %GPF_ERROR_WRONG_TYPE, %GPF_ERROR_CORRUPT or %GPF_ERROR_LIMIT
 *
 * Thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_png_read_header(const GpfBytes *file, GpfPngHeader *header, GError **error);

/**
 * gpf_png_can_decode_to:
 * @header: the header of a file
 * @format: an output format
 *
 * The transparent color of a gray or RGB image is not a channel: a format without alpha ignores it.
 * Thread-safe.
 *
 * Returns: whether @format has every channel of the image, and its depth or, below 8 bits, 8
 */
gboolean gpf_png_can_decode_to(const GpfPngHeader *header, GpfPngOutputFormat format);

/**
 * gpf_png_get_default_format:
 * @header: the header of a file
 *
 * Thread-safe.
 *
 * Returns: the smallest format that gpf_png_can_decode_to() accepts and that has any transparency
 */
GpfPngOutputFormat gpf_png_get_default_format(const GpfPngHeader *header);

/**
 * gpf_png_get_output_stride:
 * @request: the descriptor of a file
 *
 * Thread-safe.
 *
 * Returns: the size in bytes of a decoded row, with its padding
 */
gsize gpf_png_get_output_stride(const GpfPngDecodeRequest *request);

/**
 * gpf_png_decoder_new:
 *
 * Each frame is one whole file in host memory, and its descriptor a #GpfPngDecodeRequest. Files may
 * differ in size and type. Bytes after IEND are ignored.
 *
 * Returns: (transfer full): a codec that emits the pixels of each file
 */
GpfCodec *gpf_png_decoder_new(void);

/**
 * gpf_png_copy_rows_on_gpu:
 * @executor: a CUDA executor, which no other thread may use during the call
 * @request: the descriptor of a file
 * @pixels: (transfer none): the decoder's output for @request, in device memory
 * @destination: (transfer none): device memory, which may belong to another CUDA context or GPU
 * @stride: the distance in bytes between the rows of @destination
 * @error: (out) (optional): set on failure
 *
 * Copies a decoded frame, and waits for the copy.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_png_copy_rows_on_gpu(GpfExecutor *executor, const GpfPngDecodeRequest *request,
                                  const GpfBytes *pixels, GpfBytes *destination, gsize stride,
                                  GError **error);

G_END_DECLS
