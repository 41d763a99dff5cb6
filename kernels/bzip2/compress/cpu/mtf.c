/* Move-to-front transform. Only a run head, a byte that differs from the previous byte, changes the
 * list; the bytes between two heads encode as a zero run. Each chunk of the last column takes three
 * passes with almost no data-dependent branch: list the heads, transform them, write symbols. */
#include "bzip2/compress/cpu/byte_masks.h"
#include "bzip2/compress/cpu/stages.h"

#define CHUNK_BYTES 2048
#define BATCH_HEADS 16

/* The entries of the list are the block's byte values, numbered from 0. The portable code stores
 * the entry at each position, and the vector code the position of each entry, minus 128. */
typedef struct {
  alignas(32) guint8 bytes[GPF_BZ_BYTE_VALUES];
  guint entry_count;
} List;

/* Replaces each entry of `heads` by its position in the list. */
static inline void transform_heads_portable(List *list, guint8 *heads, guint head_count) {
  guint64 front = load_little_endian(list->bytes);
  for (guint i = 0; i < head_count; i++) {
    guint8 entry = heads[i];
    guint64 difference = front ^ entry * (BYTE_HIGH_BITS >> 7);
    guint64 matches = (difference - (BYTE_HIGH_BITS >> 7)) & ~difference & BYTE_HIGH_BITS;
    guint64 moved_mask = matches ^ (matches - 1);
    if (matches) {
      heads[i] = __builtin_ctzll(matches) / 8;
    } else {
      guint8 *back = list->bytes + sizeof front;
      gsize back_index = (guint8 *)memchr(back, entry, GPF_BZ_BYTE_VALUES - sizeof front) - back;
      memmove(back + 1, back, back_index);
      *back = front >> 56;
      heads[i] = sizeof front + back_index;
    }
    front = ((front << 8 | entry) & moved_mask) | (front & ~moved_mask);
  }
  front = GUINT64_TO_LE(front);
  memcpy(list->bytes, &front, sizeof front);
}

#ifdef __x86_64__
/* `batch` holds the current positions of the next BATCH_HEADS heads, so a step needs no search: it
 * increments all positions below that of its head. Only `batch` also resets the head's position;
 * the list gets those afterwards. Bound by the latency of a step. */
GPF_TARGET_AVX2 GPF_ALWAYS_INLINE void transform_batches(List *list, guint8 *heads,
                                                         guint head_count, guint vector_count) {
  for (guint8 *end = heads + head_count; heads < end; heads += BATCH_HEADS) {
    alignas(16) guint8 entries[BATCH_HEADS], positions[BATCH_HEADS];
    memcpy(entries, heads, BATCH_HEADS);
#pragma GCC unroll 16
    for (guint i = 0; i < BATCH_HEADS; i++)
      positions[i] = list->bytes[entries[i]];
    __m256i batch = _mm256_broadcastsi128_si256(_mm_load_si128((const __m128i *)positions));
    __m256i vectors[GPF_BZ_BYTE_VALUES / 32];
#pragma GCC unroll 8
    for (guint j = 0; j < vector_count; j++)
      vectors[j] = _mm256_load_si256((const __m256i *)list->bytes + j);

#pragma GCC unroll 16
    for (guint i = 0; i < BATCH_HEADS; i++) {
      __m256i position = _mm256_shuffle_epi8(batch, _mm256_set1_epi8(i));
      heads[i] = _mm_extract_epi8(_mm256_castsi256_si128(position), 0);
      __m256i reset =
          _mm256_xor_si256(_mm256_cmpeq_epi8(position, batch), _mm256_set1_epi8(G_MAXINT8));
      batch = _mm256_min_epi8(_mm256_sub_epi8(batch, _mm256_cmpgt_epi8(position, batch)), reset);
#pragma GCC unroll 8
      for (guint j = 0; j < vector_count; j++)
        vectors[j] = _mm256_sub_epi8(vectors[j], _mm256_cmpgt_epi8(position, vectors[j]));
    }

#pragma GCC unroll 8
    for (guint j = 0; j < vector_count; j++)
      _mm256_store_si256((__m256i *)list->bytes + j, vectors[j]);
    _mm_store_si128((__m128i *)positions, _mm256_castsi256_si128(batch));
#pragma GCC unroll 16
    for (guint i = 0; i < BATCH_HEADS; i++)
      list->bytes[entries[i]] = positions[i];
  }
}

GPF_TARGET_AVX2 static inline void transform_heads_avx2(List *list, guint8 *heads,
                                                        guint head_count) {
  /* Repeats of the last head fill its batch, and leave the list unchanged. */
  memset(heads + head_count, heads[head_count - 1], BATCH_HEADS);
  if (list->entry_count <= 4 * 32)
    transform_batches(list, heads, head_count, 4);
  else
    transform_batches(list, heads, head_count, 8);
}
#endif

GPF_ALWAYS_INLINE guint8 get_position_bias(GpfIsa isa) {
  return isa >= GPF_ISA_AVX2 ? 128 : 0;
}

GPF_ALWAYS_INLINE void transform_heads(GpfIsa isa, List *list, guint8 *heads, guint head_count) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2) {
    transform_heads_avx2(list, heads, head_count);
    return;
  }
#endif
  transform_heads_portable(list, heads, head_count);
}

/* A zero run is encoded as its length plus one, in binary from the lowest bit, without the highest
 * bit. May overwrite 4 more symbols. */
GPF_ALWAYS_INLINE guint16 *write_zero_run(guint16 *symbols, guint32 length_plus_one) {
  static_assert(GPF_BZ_RUNA == 0 && GPF_BZ_RUNB == 1);
#define DIGITS(n) {(n) & 1, (n) >> 1 & 1, (n) >> 2 & 1, (n) >> 3}
#define DIGITS4(n) DIGITS(n), DIGITS((n) + 1), DIGITS((n) + 2), DIGITS((n) + 3)
  static const guint16 digits[16][4] = {DIGITS4(0), DIGITS4(4), DIGITS4(8), DIGITS4(12)};
  for (; G_UNLIKELY(length_plus_one >= 32); length_plus_one /= 16, symbols += 4)
    memcpy(symbols, digits[length_plus_one % 16], sizeof *digits);
  memcpy(symbols, digits[length_plus_one % 16], sizeof *digits);
  return symbols + (31 - __builtin_clz(length_plus_one));
}

GPF_ALWAYS_INLINE void move_to_front(GpfIsa isa, guint8 *last_column, guint32 size,
                                     GpfBzBlockInfo *info, guint16 *symbols) {
  List list = {};
  guint8 entries[GPF_BZ_BYTE_VALUES];
  for (guint byte = 0; byte < GPF_BZ_BYTE_VALUES; byte++) {
    list.bytes[byte] = byte ^ get_position_bias(isa);
    entries[byte] = list.entry_count;
    if (list.entry_count == 0)
      last_column[-1] = byte; /* finally the front of the initial list */
    list.entry_count += gpf_bz_uses_byte(info, byte);
  }
  memset(last_column + size, last_column[size - 1], 64);

  guint16 *output = symbols;
  guint32 previous_row = -1;
  for (guint32 first = 0; first < size; first += CHUNK_BYTES) {
    guint32 rows[CHUNK_BYTES + 8];
    guint8 heads[CHUNK_BYTES + BATCH_HEADS];
    guint head_count = 0;
    for (guint32 row = first; row < MIN(first + CHUNK_BYTES, size); row += 64)
      head_count += list_set_bits(get_unequal_mask(isa, last_column + row, last_column + row - 1),
                                  row, rows + head_count);
    if (head_count == 0)
      continue;
    for (guint i = 0; i < head_count; i++)
      heads[i] = entries[last_column[rows[i]]];
    transform_heads(isa, &list, heads, head_count);
    for (guint i = 0; i < head_count; previous_row = rows[i++]) {
      output = write_zero_run(output, rows[i] - previous_row);
      *output++ = (heads[i] ^ get_position_bias(isa)) + 1;
    }
  }
  output = write_zero_run(output, size - previous_row);
  *output++ = gpf_bz_get_alphabet_size(info) - 1;
  info->symbol_count = output - symbols;
  while ((output - symbols) % GPF_BZ_GROUP_SYMBOLS)
    *output++ = GPF_BZ_PADDING_SYMBOL;
}

GPF_DEFINE_DISPATCHED(void, gpf_bz_move_to_front, move_to_front,
                      (guint8 * last_column, guint32 size, GpfBzBlockInfo *info, guint16 *symbols),
                      last_column, size, info, symbols)
