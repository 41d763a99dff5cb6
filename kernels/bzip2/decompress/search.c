#include "bzip2/decompress/search.h"

/* At any shift, the 5 bytes after a magic's first byte are entirely inside it. They contain 4 pairs
 * of adjacent bytes, so it suffices to test the pair at every fourth offset. */
#define PAIR_SPACING 4
#define SHIFT_COUNT (8 * PAIR_SPACING)

static void check_position(const GpfBytes *window, guint32 position, GArray *found) {
  guint64 bits = gpf_bz_load_bits(window, position) >> (64 - GPF_BZ_MAGIC_BITS);
  GpfBzMagic magic = gpf_bz_make_magic(position, bits == GPF_BZ_END_MAGIC);
  if ((bits == GPF_BZ_BLOCK_MAGIC || bits == GPF_BZ_END_MAGIC) &&
      position + GPF_BZ_MAGIC_BITS <= 8 * window->size)
    g_array_append_val(found, magic);
}

GArray *gpf_bz_find_magics(const GpfBytes *window, gsize first, gsize end) {
  /* For each value of a pair's two bytes: a bitmap of the shifts at which a magic has that value.
   * The end magic has the high 32 bits. At shift 0, a magic starts 4 bytes before the pair. */
  guint64 shifts[2][256] = {};
  for (guint i = 0; i < 2 * SHIFT_COUNT; i++) {
    guint64 pair = (i < SHIFT_COUNT ? GPF_BZ_BLOCK_MAGIC : GPF_BZ_END_MAGIC) >> i % SHIFT_COUNT;
    shifts[0][pair >> 8 & 255] |= UINT64_C(1) << i;
    shifts[1][pair & 255] |= UINT64_C(1) << i;
  }

  GArray *found = g_array_new(FALSE, FALSE, sizeof(GpfBzMagic));
  const guint8 *bytes = window->data;
  const gsize limit = MIN(end + PAIR_SPACING + 1, window->size);
  for (gsize offset = first; offset + PAIR_SPACING + 1 < limit; offset += PAIR_SPACING) {
    const guint8 *pair = bytes + offset + PAIR_SPACING;
    guint64 matches = shifts[0][pair[0]] & shifts[1][pair[1]];
    if (G_LIKELY(matches == 0))
      continue;
    for (guint32 mask = matches | matches >> SHIFT_COUNT; mask != 0; mask &= mask - 1) {
      guint32 position = 8 * offset + __builtin_ctz(mask);
      if (position < 8 * end)
        check_position(window, position, found);
    }
  }
  return found;
}
