/* The PNG encoder. Its output is in the executor's memory: device memory on the CUDA back end. */
#pragma once

#include <stdbool.h>

#include "gpf/executor.h"

G_BEGIN_DECLS

#define GPF_PNG_MAX_DIMENSION (1 << 24)
#define GPF_PNG_DEFAULT_LEVEL 6
#define GPF_PNG_MAX_LEVEL 9

/* Packed formats in which an image can be drawn. The names are GStreamer's. */
typedef enum {
  GPF_PIXELS_RGB,
  GPF_PIXELS_RGBA,
  GPF_PIXELS_BGRX,
  GPF_PIXELS_GRAY8,
  GPF_PIXEL_FORMAT_COUNT,
} GpfPixelFormat;

#define GPF_MAX_PLANES 4
#define GPF_MAX_COMPONENTS 4

/* The location of one component's samples. A sample of more than 8 bits is in a 16-bit word. */
typedef struct {
  guint8 plane;
  guint8 offset; /* of the first sample in a row, in bytes */
  guint8 step;   /* from one sample to the next, in bytes */
  guint8 shift;  /* the number of unused low bits in the word */
} GpfComponentLayout;

/* A pixel format. A depth above 8 gives a 16-bit file, and YUV gives RGB. */
typedef struct {
  guint8 component_count; /* 1 for gray, 3 for RGB or YUV, or 4 with alpha */
  guint8 depth;           /* bits per sample: 8 to 16 */
  bool is_big_endian;
  bool is_yuv;
  guint8 chroma_subsampling[2]; /* of YUV, horizontally and vertically: 1 halves, 0 does not */
  GpfComponentLayout components[GPF_MAX_COMPONENTS];
} GpfPixelLayout;

/* The flips apply to the frame before the transposition. The combinations are all eight rotations
 * and reflections: a clockwise quarter turn is %GPF_ORIENTATION_FLIP_Y |
 * %GPF_ORIENTATION_TRANSPOSE.
 */
enum {
  GPF_ORIENTATION_FLIP_X = 1 << 0, /* reverses each row */
  GPF_ORIENTATION_FLIP_Y = 1 << 1, /* reverses each column */
  GPF_ORIENTATION_TRANSPOSE = 1 << 2,
  GPF_ORIENTATION_COUNT = 1 << 3,
};

typedef struct {
  GpfBytes *bytes; /* of any memory type; planes may share it */
  gsize offset;
  gsize stride;
} GpfPlane;

/* All fields describe the frame as it is stored, before `orientation` is applied. */
typedef struct { /* NOLINT(clang-analyzer-optin.performance.Padding): grouped by meaning */
  GpfPixelLayout layout;
  guint width;
  guint height;
  GpfPlane planes[GPF_MAX_PLANES];
  guint orientation;           /* GPF_ORIENTATION_ flags */
  guint pixel_aspect_ratio[2]; /* a pixel's width and height; pHYs is omitted if they are equal */
  guint8 color_primaries;      /* the code point of ITU-T H.273 for cICP, or 0 to omit the chunk */
  guint8 transfer_function;    /* likewise */

  /* Of YUV only. */
  bool full_range;           /* luma spans all values, not 16 to 235 times 2^(depth - 8) */
  bool is_interlaced;        /* luma rows and chroma rows both alternate between two fields */
  bool is_chroma_cosited[2]; /* with even columns, and even rows; else it is between two */
  double kr, kb;             /* the weights of red and blue in luma; at most 0.5 in total */
} GpfFrame;

/**
 * gpf_png_check_size:
 * @width: the width in pixels
 * @height: the height in pixels
 * @error: (out) (optional): set to %GPF_ERROR_LIMIT on failure
 *
 * Thread-safe.
 *
 * Returns: whether @width and @height are both from 1 to %GPF_PNG_MAX_DIMENSION
 */
gboolean gpf_png_check_size(guint64 width, guint64 height, GError **error);

/**
 * gpf_png_frames_have_same_layout:
 * @frame: a frame
 * @other: another frame
 *
 * Compares all fields, and each plane's buffer size instead of its address.
 * Thread-safe.
 *
 * Returns: whether one call of gpf_png_encode_frames() accepts both frames
 */
gboolean gpf_png_frames_have_same_layout(const GpfFrame *frame, const GpfFrame *other);

/**
 * gpf_png_encode_frames:
 * @executor: the executor to run on, which no other thread may use during the call
 * @frames: (array length=frame_count) (transfer none): frames that have the same layout
 * @frame_count: the number of frames, at least 1
 * @level: 0 stores, 1 is the fastest, and %GPF_PNG_MAX_LEVEL or more the smallest
 * @ends: (out caller-allocates) (array length=frame_count): the end offset of each file
 * @error: (out) (optional): set to %GPF_ERROR_LIMIT for invalid dimensions, %GPF_ERROR_CORRUPT if
 *   a plane's rows do not fit its buffer, or the back end's error
 *
 * Encodes each frame as one PNG file, whose bytes do not depend on the other frames. Calls with
 * different executors may run concurrently.
 *
 * Returns: (transfer full) (nullable): the concatenated files, or %NULL on failure
 */
GpfBytes *gpf_png_encode_frames(GpfExecutor *executor, const GpfFrame *frames, guint frame_count,
                                guint level, gsize *ends, GError **error);

/* Rows to draw, numbered across all images: row r is row r % height of image r / height. A strip
 * holds either whole images or a part of one. */
typedef struct {
  guint8 *rows; /* in the executor's memory, 16-byte aligned */
  gsize stride; /* a multiple of 16; a row's padding may be written */
  guint64 first_row;
  guint64 row_count;
} GpfPngStrip;

/**
 * GpfPngDraw:
 * @data: the `data` field of the #GpfPaletteImages
 * @executor: the encoder's executor, which the callback may use
 * @strip: the rows to write
 * @error: (out) (optional): set on failure
 *
 * Writes every row in PNG's packing: the leftmost pixel in a byte's highest bits, and zeros in the
 * unused bits of the last byte. Runs on the thread that calls gpf_png_encode_palette_images().
 *
 * Returns: %TRUE on success
 */
typedef gboolean (*GpfPngDraw)(gpointer data, GpfExecutor *executor, const GpfPngStrip *strip,
                               GError **error);

/* Palette images of one size, whose pixels exist only one strip at a time. */
typedef struct {
  guint width;
  guint height;
  guint count;
  guint depth;         /* bits per pixel: 1, 2 or 4 */
  guint color_count;   /* 1 to 1 << depth */
  guint32 palette[16]; /* 0xRRGGBB */
  GpfPngDraw draw;
  gpointer data;
} GpfPaletteImages;

/**
 * gpf_png_encode_palette_images:
 * @executor: the executor to run on, which no other thread may use during the call
 * @images: (transfer none): at least one image
 * @level: as for gpf_png_encode_frames()
 * @ends: (out caller-allocates) (array): the end offset of each of the `images->count` files
 * @error: (out) (optional): set to %GPF_ERROR_LIMIT for invalid dimensions, or the error of the
 *   callback or the back end
 *
 * Encodes each image as one PNG file. Calls with different executors may run concurrently.
 *
 * Returns: (transfer full) (nullable): the concatenated files, or %NULL on failure
 */
GpfBytes *gpf_png_encode_palette_images(GpfExecutor *executor, const GpfPaletteImages *images,
                                        guint level, gsize *ends, GError **error);

G_END_DECLS
