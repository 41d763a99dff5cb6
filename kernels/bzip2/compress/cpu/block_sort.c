/* Burrows-Wheeler transform, by induced sorting of rotations.
 *
 * A rotation is S-type if it is smaller than the next one, and otherwise L-type. An S-type rotation
 * that follows an L-type one is LMS (leftmost S). About three in ten are, and two linear passes
 * induce the order of all rotations from theirs (Nong, Zhang and Chan's SA-IS). The LMS rotations
 * are sorted as strings, with the GPU's early termination, instead of by recursion.
 *
 *   block_sort.c        finds the LMS rotations, and distributes them to buckets
 *   block_sort_groups.c sorts the buckets as strings
 *   block_sort_items.c  sorts 64-bit keys
 *   block_sort_induce.c induces the last column */
#include "bzip2/compress/cpu/block_sort.h"

#include "bzip2/compress/cpu/byte_masks.h"

/* Space around each array, for whole vectors. */
#define PADDING_BYTES 192

#define MAX_BUCKET_BITS 16

/* The bits that a bucket's rotations share: at least the first byte, and enough for about 4
 * rotations per bucket. */
static guint get_bucket_bits(guint32 block_size) {
  return CLAMP(g_bit_storage(block_size), 8 + 4, MAX_BUCKET_BITS + 4) - 4;
}

static gsize reserve_array(gsize *workspace_size, gsize array_size) {
  gsize offset = *workspace_size;
  *workspace_size += (array_size + PADDING_BYTES + 63) / 64 * 64;
  return offset;
}

typedef struct {
  gsize text, bucket_ends, items, scratch, size;
} WorkspaceLayout;

static WorkspaceLayout get_workspace_layout(gsize block_size) {
  WorkspaceLayout layout = {.size = PADDING_BYTES};
  layout.scratch = reserve_array(&layout.size, block_size * sizeof(guint32));
  layout.bucket_ends = reserve_array(&layout.size, sizeof(guint32) << get_bucket_bits(block_size));
  layout.text = reserve_array(&layout.size, 2 * block_size + 64) + 64;
  layout.items = reserve_array(&layout.size, block_size / 2 * sizeof(GpfBzItem));
  return layout;
}

gsize gpf_bz_get_sorter_workspace_size(guint32 block_size) {
  return get_workspace_layout(block_size).size;
}

void gpf_bz_init_sorter(GpfBzSorter *sorter, guint32 block_size, guint8 *workspace) {
  WorkspaceLayout layout = get_workspace_layout(block_size);
  *sorter = (GpfBzSorter){.text = workspace + layout.text,
                          .size = block_size,
                          .items = (GpfBzItem *)(workspace + layout.items),
                          .bucket_bits = get_bucket_bits(block_size),
                          .bucket_ends = (guint32 *)(workspace + layout.bucket_ends),
                          .scratch = workspace + layout.scratch};
}

static void repeat_text(guint8 *text, gint32 size) {
  memcpy(text + size, text, size);
  for (gint32 i = 0; i < PADDING_BYTES; i++)
    text[2 * size + i] = text[size + i];
  for (gint32 i = -1; i >= -64; i--)
    text[i] = text[size + i];
}

/* Separate histograms keep equal bytes from waiting for each other's increments. */
static void count_bytes(const guint8 *text, guint32 size, guint32 *byte_counts) {
  guint32 counts[4][GPF_BZ_BYTE_VALUES] = {};
  guint32 i = 0;
  for (; i + 4 <= size; i += 4)
    for (guint j = 0; j < 4; j++)
      counts[j][text[i + j]]++;
  for (; i < size; i++)
    counts[0][text[i]]++;
  for (guint byte = 0; byte < GPF_BZ_BYTE_VALUES; byte++)
    byte_counts[byte] = counts[0][byte] + counts[1][byte] + counts[2][byte] + counts[3][byte];
}

/* Sets a bit for each LMS rotation. A rotation whose first two bytes are equal has the type of the
 * next one, so types propagate to lower bits and words. */
GPF_ALWAYS_INLINE void mark_lms_rotations(GpfIsa isa, const GpfBzSorter *sorter,
                                          guint64 *lms_bitmap) {
  guint32 word_count = (sorter->size + 63) / 64;
  const guint8 *end = sorter->text + 64 * word_count;
  end += count_equal_bytes(isa, end, end + 1, sorter->size);
  guint64 next_is_s_type = end[0] < end[1];
  for (guint32 word = word_count; word-- > 0;) {
    const guint8 *text = sorter->text + 64 * word;
    guint64 equal = ~get_unequal_mask(isa, text, text + 1);
    guint64 s_type = get_less_mask(isa, text, text + 1, 64) | (equal & next_is_s_type << 63);
    for (guint shift = 1; shift < 64; shift *= 2) {
      s_type |= equal & s_type >> shift;
      equal &= equal >> shift;
    }
    next_is_s_type = s_type & 1;
    lms_bitmap[word] = s_type & get_less_mask(isa, text, text - 1, 64);
  }
  lms_bitmap[word_count - 1] &= G_MAXUINT64 >> (-sorter->size % 64);
}

GPF_ALWAYS_INLINE void distribute_rotations(GpfIsa isa, GpfBzSorter *sorter) {
  repeat_text(sorter->text, sorter->size);
  count_bytes(sorter->text, sorter->size, sorter->byte_counts);
  guint64 *lms_bitmap = (guint64 *)sorter->items;
  mark_lms_rotations(isa, sorter, lms_bitmap);

  guint32 *positions = sorter->scratch;
  guint32 lms_count = 0;
  for (guint32 word = 0; 64 * word < sorter->size; word++)
    lms_count += list_set_bits(lms_bitmap[word], 64 * word, positions + lms_count);
  sorter->lms_count = lms_count;
  sorter->origin_lms = positions[lms_count > 1 && positions[0] == 0];

  const guint8 *text = sorter->text;
  GpfBzItem *items = sorter->items;
  guint32 *buckets = sorter->bucket_ends;
  guint bucket_bits = sorter->bucket_bits;
  memset(buckets, 0, sizeof *buckets << bucket_bits);
  for (guint32 i = 0; i < lms_count; i++)
    buckets[load_big_endian(text + positions[i]) >> (64 - bucket_bits)]++;
  for (guint32 bucket = 0, start = 0; bucket < 1U << bucket_bits; bucket++) {
    guint32 item_count = buckets[bucket];
    buckets[bucket] = start;
    start += item_count;
  }
  for (guint32 i = 0; i < lms_count; i++) {
    guint32 position = positions[i];
    guint64 key = load_big_endian(text + position);
    GpfBzItem *item = &items[buckets[key >> (64 - bucket_bits)]++];
    __builtin_prefetch(item + 8, 1);
    *item = gpf_bz_make_item(key << bucket_bits, position);
  }
}

GPF_DEFINE_DISPATCHED(void, gpf_bz_distribute_rotations, distribute_rotations,
                      (GpfBzSorter * sorter), sorter)
