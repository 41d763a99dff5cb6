/* First half of the inverse Burrows-Wheeler transform: a counting sort of the last column links
 * each row to the row of the preceding byte. The rows of a run have consecutive links, so the
 * column itself is never written. */
#include <string.h>

#include "bzip2/decompress/cpu_stages.h"
#include "runtime/isa.h"

#define ROW_STEP (1U << 8)
/* Each run stores this many links. Few runs are longer, so their branch is predictable. */
#define STORE_LINKS 8

guint64 gpf_bz_assign_rows(const GpfBzSymbols *symbols, GpfBzPart *parts, guint part_count) {
  /* Composes the parts' permutations. `next_links` first gets ranks among equal values. */
  guint32 value_counts[256] = {};
  guint8 list[256];
  memcpy(list, symbols->values, sizeof list);
  guint64 length = 0;
  for (GpfBzPart *part = parts; part < parts + part_count; part++) {
    part->first_row = length;
    for (guint i = 0; i < 256; i++) {
      part->next_links[i] = value_counts[list[i]] * ROW_STEP + list[i];
      value_counts[list[i]] += part->counts[i];
      length += part->counts[i];
    }
    for (guint i = 0; i < 256; i++)
      list[i] = part->next_links[part->list[i]];
  }

  guint32 first_rows[256];
  for (guint32 value = 0, row = 0; value < 256; row += value_counts[value++])
    first_rows[value] = row;
  for (GpfBzPart *part = parts; part < parts + part_count; part++)
    for (guint i = 0; i < 256; i++)
      part->next_links[i] += first_rows[part->next_links[i] % ROW_STEP] * ROW_STEP;
  return length;
}

static inline guint32 take_links(GpfBzPart *part, guint32 run) {
  guint32 link = part->next_links[run % 256];
  part->next_links[run % 256] = link + (run >> 8) * ROW_STEP;
  return link;
}

static inline void store_links_portable(guint32 *destination, guint32 first_link) {
  typedef guint32 Vector [[gnu::vector_size(16)]];
  for (guint32 i = 0; i < STORE_LINKS; i += 4) {
    Vector links = ((Vector){0, 1, 2, 3} + i) * ROW_STEP + first_link;
    memcpy(destination + i, &links, sizeof links);
  }
}

/* Bound by stores, and by mispredicting long runs. */
[[gnu::always_inline]] static inline void link_rows(GpfBzPart *part, guint32 *links,
                                                    void (*store_links)(guint32 *, guint32)) {
  const guint32 *run = part->runs;
  const guint32 *end = run + part->run_count;
  /* The last runs are written exactly, since the rows after them belong to another thread. */
  const guint32 *vector_end = end - MIN(part->run_count, STORE_LINKS);
  guint32 *out = links + part->first_row;
  for (; run < vector_end; run++) {
    guint32 length = *run >> 8;
    guint32 link = take_links(part, *run);
    store_links(out, link);
    for (guint32 i = STORE_LINKS; G_UNLIKELY(i < length); i += STORE_LINKS)
      store_links(out + i, link + i * ROW_STEP);
    out += length;
  }
  for (; run < end; run++)
    for (guint32 link = take_links(part, *run), i = 0; i < *run >> 8; i++)
      *out++ = link + i * ROW_STEP;
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline void store_links_avx2(guint32 *destination, guint32 first_link) {
  typedef guint32 Vector [[gnu::vector_size(32)]];
  for (guint32 i = 0; i < STORE_LINKS; i += 8) {
    Vector links = ((Vector){0, 1, 2, 3, 4, 5, 6, 7} + i) * ROW_STEP + first_link;
    memcpy(destination + i, &links, sizeof links);
  }
}

GPF_TARGET_AVX2 static void link_rows_avx2(GpfBzPart *part, guint32 *links) {
  link_rows(part, links, store_links_avx2);
}
#endif

void gpf_bz_link_rows(GpfBzPart *part, guint32 *links) {
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2) {
    link_rows_avx2(part, links);
    return;
  }
#endif
  link_rows(part, links, store_links_portable);
}
