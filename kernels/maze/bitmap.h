/* Binary images with one bit per pixel, and their morphology. Host memory only. */
#pragma once

#include "maze/backend.h"

/* Pixel x of a row is bit x % 64 of word x / 64. The bits beyond `width` are 0. */
typedef struct {
  guint64 *words;
  guint width;
  guint height;
  gsize stride; /* in words */
} MazeBitmap;

/* Pixels [left, right) by [top, bottom). */
typedef struct {
  guint left;
  guint top;
  guint right;
  guint bottom;
} MazeRectangle;

/* A position in pixels, where integers are pixel centres. */
typedef struct {
  float x;
  float y;
} MazeVector;

/* Both allocate `bitmap`; the first clears all pixels. */
bool maze_bitmap_init(MazeBitmap *bitmap, guint width, guint height, GError **error);
bool maze_bitmap_init_copy(MazeBitmap *bitmap, const MazeBitmap *source, GError **error);

/* Allocates `bitmap`, and sets the pixels whose byte has a bit of `mask`. */
bool maze_bitmap_init_from_bytes(MazeBitmap *bitmap, GpfContext *context, const guint8 *bytes,
                                 GpfMazeSize size, guint8 mask, GError **error);

void maze_bitmap_clear(MazeBitmap *bitmap);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MazeBitmap, maze_bitmap_clear)

static inline guint64 *maze_bitmap_get_row(const MazeBitmap *bitmap, guint y) {
  return bitmap->words + y * bitmap->stride;
}

static inline bool maze_bitmap_get(const MazeBitmap *bitmap, guint x, guint y) {
  return maze_bitmap_get_row(bitmap, y)[x / 64] >> x % 64 & 1;
}

/* The first pixel in [x, end) of `row` that equals `value`, or else `end`. */
static inline guint maze_bitmap_find(const guint64 *row, guint x, guint end, bool value) {
  for (; x < end; x = (x | 63) + 1) {
    guint64 bits = (value ? row[x / 64] : ~row[x / 64]) >> x % 64;
    if (bits)
      return MIN(x + __builtin_ctzll(bits), end);
  }
  return end;
}

/* One past the last pixel in [begin, x) of `row` that equals `value`, or else `begin`. */
static inline guint maze_bitmap_find_previous(const guint64 *row, guint begin, guint x,
                                              bool value) {
  for (; x > begin; x = (x - 1) & ~63U) {
    guint64 bits = (value ? row[(x - 1) / 64] : ~row[(x - 1) / 64]) << -x % 64;
    if (bits)
      return MAX(x - __builtin_clzll(bits), begin);
  }
  return begin;
}

/* Sets pixels [begin, end) of row `y` to `value`. */
void maze_bitmap_fill(MazeBitmap *bitmap, guint y, guint begin, guint end, bool value);

/* Sets each pixel of row `y` to whether its byte has a bit of `mask`. */
void maze_bitmap_pack_row(MazeBitmap *bitmap, guint y, const guint8 *bytes, guint8 mask);

/* Overwrites with `value` the bytes of the pixels that are set in row `y`. */
void maze_bitmap_paint_row(const MazeBitmap *bitmap, guint y, guint8 value, guint8 *bytes);

/* The number of pixels that are set in `area`. */
guint64 maze_bitmap_count(const MazeBitmap *bitmap, MazeRectangle area);

void maze_bitmap_invert(MazeBitmap *bitmap);

/* `other` has the size of `bitmap`. */
void maze_bitmap_unite(MazeBitmap *bitmap, const MazeBitmap *other);
void maze_bitmap_intersect(MazeBitmap *bitmap, const MazeBitmap *other);

/* Dilates by a rectangle of (2 * radius_x + 1) by (2 * radius_y + 1) pixels, in a number of passes
 * that is logarithmic in the radii. For erosion, pixels beyond the edge count as set. */
void maze_bitmap_dilate(MazeBitmap *bitmap, guint radius_x, guint radius_y);
void maze_bitmap_erode(MazeBitmap *bitmap, guint radius_x, guint radius_y);

/* The Euclidean distance from `position`, which is inside the bitmap, to the nearest set pixel, or
 * `limit` if that is less. Only then is `nearest`, which may be nullptr, left unchanged. */
float maze_bitmap_find_nearest(const MazeBitmap *bitmap, MazeVector position, float limit,
                               MazeVector *nearest);
