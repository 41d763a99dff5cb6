#include "maze/bitmap.h"

#include <math.h>
#include <string.h>

#include "runtime/pages.h"

static constexpr guint64 LOW_BITS = 0x0101010101010101;

static gsize count_words(const MazeBitmap *bitmap) {
  return bitmap->stride * bitmap->height;
}

bool maze_bitmap_init(MazeBitmap *bitmap, guint width, guint height, GError **error) {
  *bitmap = (MazeBitmap){nullptr, width, height, width / 64 + 1};
  bitmap->words = gpf_pages_new(count_words(bitmap) * sizeof(guint64), error);
  if (bitmap->words)
    memset(bitmap->words, 0, count_words(bitmap) * sizeof(guint64));
  return bitmap->words;
}

bool maze_bitmap_init_copy(MazeBitmap *bitmap, const MazeBitmap *source, GError **error) {
  if (!maze_bitmap_init(bitmap, source->width, source->height, error))
    return false;
  maze_bitmap_unite(bitmap, source);
  return true;
}

void maze_bitmap_clear(MazeBitmap *bitmap) {
  g_clear_pointer(&bitmap->words, gpf_pages_free);
}

void maze_bitmap_fill(MazeBitmap *bitmap, guint y, guint begin, guint end, bool value) {
  guint64 *row = maze_bitmap_get_row(bitmap, y);
  for (guint x = begin; x < end; x = (x | 63) + 1) {
    guint64 mask = G_MAXUINT64 >> (64 - MIN(end - x, 64)) << x % 64;
    row[x / 64] = value ? row[x / 64] | mask : row[x / 64] & ~mask;
  }
}

void maze_bitmap_pack_row(MazeBitmap *bitmap, guint y, const guint8 *bytes, guint8 mask) {
  guint64 *row = maze_bitmap_get_row(bitmap, y);
  guint width = bitmap->width;
  for (guint x = 0; x + 64 <= width; x += 64) {
    guint64 flags[8];
    for (guint i = 0; i < 64; i++)
      ((guint8 *)flags)[i] = (bytes[x + i] & mask) != 0;
    guint64 word = 0;
    /* The multiplication gathers the low bit of each byte in the top byte. */
    for (guint i = 0; i < 8; i++)
      word |= GUINT64_FROM_LE(flags[i]) * 0x0102040810204080 >> 56 << 8 * i;
    row[x / 64] = word;
  }
  row[width / 64] = 0;
  for (guint x = width / 64 * 64; x < width; x++)
    row[x / 64] |= (guint64)((bytes[x] & mask) != 0) << x % 64;
}

typedef struct {
  MazeBitmap *bitmap;
  const guint8 *bytes;
  guint8 mask;
} PackJob;

static void pack_rows(gpointer data, gsize first, gsize end) {
  const PackJob *job = data;
  for (gsize y = first; y < end; y++)
    maze_bitmap_pack_row(job->bitmap, y, job->bytes + y * job->bitmap->width, job->mask);
}

bool maze_bitmap_init_from_bytes(MazeBitmap *bitmap, GpfContext *context, const guint8 *bytes,
                                 GpfMazeSize size, guint8 mask, GError **error) {
  return maze_bitmap_init(bitmap, size.width, size.height, error) &&
         maze_run_ranges(context, size.height, size.width / 8 + 1, pack_rows,
                         &(PackJob){bitmap, bytes, mask}, error);
}

void maze_bitmap_paint_row(const MazeBitmap *bitmap, guint y, guint8 value, guint8 *bytes) {
  const guint64 *row = maze_bitmap_get_row(bitmap, y);
  guint width = bitmap->width;
  guint x = 0;
  for (; x + 8 <= width; x += 8) {
    /* Byte i keeps bit i of the 8 pixels, which the addition then carries to its top bit. */
    guint64 bits = (row[x / 64] >> x % 64 & 0xff) * LOW_BITS & 0x8040201008040201;
    guint64 mask = GUINT64_TO_LE(((bits + 0x7f * LOW_BITS) >> 7 & LOW_BITS) * 0xff);
    guint64 group = 0;
    memcpy(&group, bytes + x, sizeof group);
    group = (group & ~mask) | (value * LOW_BITS & mask);
    memcpy(bytes + x, &group, sizeof group);
  }
  for (; x < width; x++)
    bytes[x] = maze_bitmap_get(bitmap, x, y) ? value : bytes[x];
}

static void clear_padding(MazeBitmap *bitmap) {
  for (guint y = 0; y < bitmap->height; y++)
    maze_bitmap_get_row(bitmap, y)[bitmap->stride - 1] &= ~(G_MAXUINT64 << bitmap->width % 64);
}

guint64 maze_bitmap_count(const MazeBitmap *bitmap, MazeRectangle area) {
  guint64 count = 0;
  for (guint y = area.top; y < area.bottom; y++) {
    const guint64 *row = maze_bitmap_get_row(bitmap, y);
    for (guint x = area.left; x < area.right;) {
      guint begin = maze_bitmap_find(row, x, area.right, true);
      x = maze_bitmap_find(row, begin, area.right, false);
      count += x - begin;
    }
  }
  return count;
}

void maze_bitmap_invert(MazeBitmap *bitmap) {
  for (gsize i = 0, word_count = count_words(bitmap); i < word_count; i++)
    bitmap->words[i] = ~bitmap->words[i];
  clear_padding(bitmap);
}

void maze_bitmap_unite(MazeBitmap *bitmap, const MazeBitmap *other) {
  for (gsize i = 0, word_count = count_words(bitmap); i < word_count; i++)
    bitmap->words[i] |= other->words[i];
}

void maze_bitmap_intersect(MazeBitmap *bitmap, const MazeBitmap *other) {
  for (gsize i = 0, word_count = count_words(bitmap); i < word_count; i++)
    bitmap->words[i] &= other->words[i];
}

/* Unites a row with its copies at `step` pixels to the left and to the right. `copy` has capacity
 * for the row, and is preceded and followed by more than `step` zero bits. */
static void spread_row(guint64 *restrict row, guint64 *restrict copy, gsize word_count,
                       guint step) {
  memcpy(copy, row, word_count * sizeof *row);
  const guint64 *right = copy + step / 64;
  const guint64 *left = copy - step / 64;
  guint shift = step % 64;
  for (gssize i = 0; i < (gssize)word_count; i++)
    row[i] |= right[i] >> shift | right[i + 1] << 1 << (63 - shift) | left[i] << shift |
              left[i - 1] >> 1 >> (63 - shift);
}

/* Each pass extends the covered radius r by at most r + 1, which leaves no gap, even at an edge. */
void maze_bitmap_dilate(MazeBitmap *bitmap, guint radius_x, guint radius_y) {
  radius_x = MIN(radius_x, bitmap->width - 1);
  radius_y = MIN(radius_y, bitmap->height - 1);
  gsize stride = bitmap->stride;
  g_autofree guint64 *scratch = g_new0(guint64, 3 * stride + 2);
  for (guint y = 0; y < bitmap->height; y++) {
    for (guint covered = 0, step = 0; covered < radius_x; covered += step) {
      step = MIN(covered + 1, radius_x - covered);
      spread_row(maze_bitmap_get_row(bitmap, y), scratch + stride + 1, stride, step);
    }
  }
  clear_padding(bitmap);

  guint64 *words = bitmap->words;
  gsize word_count = count_words(bitmap);
  for (guint covered = 0, step = 0; covered < radius_y; covered += step) {
    step = MIN(covered + 1, radius_y - covered);
    for (gsize i = step * stride; i < word_count; i++)
      words[i - step * stride] |= words[i];
    for (gsize i = word_count; i-- > step * stride;)
      words[i] |= words[i - step * stride];
  }
}

void maze_bitmap_erode(MazeBitmap *bitmap, guint radius_x, guint radius_y) {
  maze_bitmap_invert(bitmap);
  maze_bitmap_dilate(bitmap, radius_x, radius_y);
  maze_bitmap_invert(bitmap);
}

/* Visits the rows by increasing distance, until no later one can have a nearer pixel. */
float maze_bitmap_find_nearest(const MazeBitmap *bitmap, MazeVector position, float limit,
                               MazeVector *nearest) {
  guint split = (guint)position.x + 1;
  guint reach = (guint)limit + 1;
  guint begin = split > reach ? split - reach : 0;
  guint end = MIN(split + reach, bitmap->width);
  float min_square = limit * limit;
  int centre_y = (int)(position.y + 0.5F);
  for (int i = 0, distance = 0; distance <= (int)(limit + 0.5F); i++, distance = (i + 1) / 2) {
    int y = centre_y + (i % 2 ? distance : -distance);
    if ((guint)y >= bitmap->height)
      continue;
    const guint64 *row = maze_bitmap_get_row(bitmap, y);
    guint candidates[] = {maze_bitmap_find_previous(row, begin, split, true) - 1,
                          maze_bitmap_find(row, split, end, true)};
    for (guint side = 0; side < 2; side++) {
      MazeVector offset = {(float)candidates[side] - position.x, (float)y - position.y};
      float square = offset.x * offset.x + offset.y * offset.y;
      if (candidates[side] - begin >= end - begin || square >= min_square)
        continue;
      min_square = square;
      limit = sqrtf(square);
      if (nearest)
        *nearest = (MazeVector){(float)candidates[side], (float)y};
    }
  }
  return limit;
}
