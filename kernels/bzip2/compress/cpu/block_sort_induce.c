/* Induces the order of all rotations from that of the LMS rotations.
 *
 * The rows that start with one byte hold its L-type rotations and then its S-type rotations. One
 * pass reads the rows in ascending order, and appends each L-type predecessor to the rows of its
 * first byte. A second pass does the same for S-type predecessors, in descending order. Each pass
 * first selects the rows of a chunk that have such a predecessor, so it has no branch on types.
 * Bound by the dependent updates of the row pointers, and by cache misses in the text. */
#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/byte_masks.h"

#define CHUNK_ROWS 512
/* The processor does not follow 256 streams of stores. */
#define PREFETCH_ROWS 24

/* A rotation's position plus one, above its last byte. Positions up to `origin_lms` are those of
 * the text's second copy, so no induced position wraps around. */
typedef guint32 Row;

typedef struct {
  const guint8 *text;
  Row *next_rows[GPF_BZ_BYTE_VALUES];
  Row selected[CHUNK_ROWS + 8];
} Inducer;

#ifdef __x86_64__
/* For each mask of four rows, the byte shuffle that moves those with a set bit to the front. */
#define ROW(index) (0x03020100U + 0x04040404U * (index))
#define ROWS(a, b, c, d) {ROW(a), ROW(b), ROW(c), ROW(d)}
alignas(16) static const guint32 selection_shuffles[16][4] = {
    ROWS(0, 0, 0, 0), ROWS(0, 0, 0, 0), ROWS(1, 0, 0, 0), ROWS(0, 1, 0, 0),
    ROWS(2, 0, 0, 0), ROWS(0, 2, 0, 0), ROWS(1, 2, 0, 0), ROWS(0, 1, 2, 0),
    ROWS(3, 0, 0, 0), ROWS(0, 3, 0, 0), ROWS(1, 3, 0, 0), ROWS(0, 1, 3, 0),
    ROWS(2, 3, 0, 0), ROWS(0, 2, 3, 0), ROWS(1, 2, 3, 0), ROWS(0, 1, 2, 3)};

GPF_TARGET_AVX2 static inline Row *select_eight_rows_avx2(const Row *rows, int limit, bool is_below,
                                                          Row *selected) {
  __m256i last_bytes =
      _mm256_and_si256(_mm256_loadu_si256((const __m256i *)rows), _mm256_set1_epi32(0xff));
  __m256i is_selected = is_below ? _mm256_cmpgt_epi32(_mm256_set1_epi32(limit), last_bytes)
                                 : _mm256_cmpgt_epi32(last_bytes, _mm256_set1_epi32(limit - 1));
  gsize masks = (guint8)_mm256_movemask_ps(_mm256_castsi256_ps(is_selected));
  for (guint half = 0; half < 2; half++) {
    gsize mask = masks >> 4 * half & 15;
    _mm_storeu_si128((__m128i *)selected,
                     _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)rows + half),
                                      _mm_load_si128((const __m128i *)selection_shuffles[mask])));
    selected += __builtin_popcountll(mask);
  }
  return selected;
}
#endif

/* Copies the rows whose last byte is below `limit` if `is_below`, and otherwise the others. Returns
 * their number. */
GPF_ALWAYS_INLINE gsize select_rows(GpfIsa isa, const Row *rows, const Row *end, guint limit,
                                    bool is_below, Row *selected) {
  const Row *first_selected = selected;
#ifdef __x86_64__
  for (; isa >= GPF_ISA_AVX2 && end - rows >= 8; rows += 8)
    selected = select_eight_rows_avx2(rows, limit, is_below, selected);
#endif
  for (; rows < end; rows++) {
    *selected = *rows;
    selected += ((guint8)*rows < limit) == is_below;
  }
  return selected - first_selected;
}

/* A row, and the first byte of its rotation. */
typedef struct {
  gsize first_byte;
  Row row;
} Predecessor;

GPF_ALWAYS_INLINE Predecessor get_predecessor(const guint8 *text, Row row) {
  gsize position = (row >> 8) - 1;
  return (Predecessor){(guint8)row, position << 8 | (text - 2)[position]};
}

GPF_ALWAYS_INLINE Predecessor get_lms_predecessor(const guint8 *text, guint32 size,
                                                  guint32 origin_lms, GpfBzItem item) {
  gsize position = gpf_bz_get_position(item);
  return (Predecessor){(text - 1)[position], (position + (position <= origin_lms ? size : 0)) << 8 |
                                                 (text - 2)[position]};
}

/* `direction` is 1 in the ascending pass and -1 in the descending pass. */
GPF_ALWAYS_INLINE void append_row(Inducer *self, gssize direction, Predecessor predecessor) {
  *self->next_rows[predecessor.first_byte] = predecessor.row;
  self->next_rows[predecessor.first_byte] += direction;
}

/* Consecutive rows mostly update the same pointer. Loading both pointers first halves that chain of
 * dependent loads and stores. */
GPF_ALWAYS_INLINE void append_two_rows(Inducer *self, gssize direction, Predecessor first,
                                       Predecessor second) {
  Row *first_row = self->next_rows[first.first_byte];
  Row *second_row =
      self->next_rows[second.first_byte] + direction * (first.first_byte == second.first_byte);
  self->next_rows[first.first_byte] = first_row + direction;
  self->next_rows[second.first_byte] = second_row + direction;
  __builtin_prefetch(first_row + direction * PREFETCH_ROWS, 1);
  __builtin_prefetch(second_row + direction * PREFETCH_ROWS, 1);
  *first_row = first.row;
  *second_row = second.row;
}

/* Appends the predecessors of the selected rows, in `direction`. */
GPF_ALWAYS_INLINE void append_predecessors(Inducer *self, gssize direction, gsize row_count) {
  const guint8 *text = self->text;
  const Row *row = self->selected + (direction < 0 ? (gssize)row_count - 1 : 0);
  for (gsize i = 0; i < row_count / 2; i++, row += 2 * direction)
    append_two_rows(self, direction, get_predecessor(text, row[0]),
                    get_predecessor(text, row[direction]));
  if (row_count % 2)
    append_row(self, direction, get_predecessor(text, *row));
}

GPF_ALWAYS_INLINE void induce_l_type_rows(GpfIsa isa, Inducer *self, const GpfBzSorter *sorter) {
  Row *rows = sorter->scratch;
  for (guint32 byte = 0, start = 0; byte < GPF_BZ_BYTE_VALUES; start += sorter->byte_counts[byte++])
    self->next_rows[byte] = rows + start;

  const guint8 *text = sorter->text;
  guint32 size = sorter->size, origin_lms = sorter->origin_lms;
  const GpfBzItem *item = sorter->items;
  for (guint byte = 0; byte < GPF_BZ_BYTE_VALUES; rows += sorter->byte_counts[byte++]) {
    for (const Row *start = rows, *end; start < self->next_rows[byte]; start = end) {
      end = start + MIN(self->next_rows[byte] - start, CHUNK_ROWS);
      append_predecessors(self, 1, select_rows(isa, start, end, byte, false, self->selected));
    }
    guint32 lms_end = sorter->bucket_ends[((byte + 1) << (sorter->bucket_bits - 8)) - 1];
    const GpfBzItem *end = sorter->items + lms_end;
    for (; end - item >= 2; item += 2)
      append_two_rows(self, 1, get_lms_predecessor(text, size, origin_lms, item[0]),
                      get_lms_predecessor(text, size, origin_lms, item[1]));
    if (item < end)
      append_row(self, 1, get_lms_predecessor(text, size, origin_lms, *item++));
  }
}

GPF_ALWAYS_INLINE void induce_s_type_rows(GpfIsa isa, Inducer *self, const GpfBzSorter *sorter) {
  Row *rows = sorter->scratch;
  for (guint byte = 0; byte < GPF_BZ_BYTE_VALUES; byte++)
    self->next_rows[byte] = (rows += sorter->byte_counts[byte]) - 1;

  for (guint byte = GPF_BZ_BYTE_VALUES; byte-- > 0;) {
    const Row *end = rows;
    rows -= sorter->byte_counts[byte];
    for (const Row *start; end > rows; end = start) {
      /* The L-type rows follow once no S-type row is left to read. */
      bool is_s_type = self->next_rows[byte] + 1 < end;
      start = is_s_type ? self->next_rows[byte] + 1 : rows;
      start = end - MIN(end - start, CHUNK_ROWS);
      append_predecessors(self, -1,
                          select_rows(isa, start, end, byte + is_s_type, true, self->selected));
    }
  }
}

/* Returns the origin's row. The origin is not among the positions only if it is the one LMS
 * rotation, and so the first row. */
GPF_ALWAYS_INLINE guint32 extract_last_column(const GpfBzSorter *sorter,
                                              guint8 *restrict last_column) {
  Row *restrict rows = sorter->scratch;
  guint32 size = sorter->size, origin = 0;
  Row origin_row = (size + 1) << 8 | sorter->text[-1];
  for (guint32 i = 0; i < size; i++) {
    last_column[i] = rows[i];
    origin |= rows[i] == origin_row ? i : 0;
  }
  return origin;
}

GPF_ALWAYS_INLINE guint8 *induce_last_column(GpfIsa isa, const GpfBzSorter *sorter,
                                             GpfBzBlockInfo *info) {
  *info = (GpfBzBlockInfo){};
  for (guint byte = 0; byte < GPF_BZ_BYTE_VALUES; byte++)
    info->used_bytes[byte / 32] |= (guint32)(sorter->byte_counts[byte] > 0) << byte % 32;
  guint8 *last_column = (guint8 *)sorter->items;
  if (sorter->lms_count == 0) /* all bytes are equal */
    return memcpy(last_column, sorter->text, sorter->size);
  Inducer inducer = {.text = sorter->text};
  induce_l_type_rows(isa, &inducer, sorter);
  induce_s_type_rows(isa, &inducer, sorter);
  info->origin = extract_last_column(sorter, last_column);
  return last_column;
}

GPF_DEFINE_DISPATCHED(guint8 *, gpf_bz_induce_last_column, induce_last_column,
                      (const GpfBzSorter *sorter, GpfBzBlockInfo *info), sorter, info)
