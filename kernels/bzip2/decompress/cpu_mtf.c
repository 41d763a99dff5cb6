/* Inverse move-to-front transform of the runs of the last column. */
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "bzip2/decompress/cpu_stages.h"
#include "runtime/isa.h"

/* The byte of a run that holds its position, and then its index. */
static inline guint8 *get_low_byte(guint32 *run) {
  return (guint8 *)run + (G_BYTE_ORDER == G_BIG_ENDIAN ? sizeof *run - 1 : 0);
}

/* Returns the true position of a run that may have an escape, and corrects its length. */
static inline gsize resolve_escape(guint32 *run, gsize position) {
  if (G_UNLIKELY(position == GPF_BZ_ESCAPE - 1)) {
    position += *run >> 8 & 1;
    *run >>= 1;
  }
  return position;
}

static inline void record_run(GpfBzPart *part, guint32 *run, guint8 index) {
  part->counts[index] += *run >> 8;
  *get_low_byte(run) = index;
}

/* The first 8 entries of the list are in `head`, from its low byte. */
static void invert_mtf_portable(GpfBzPart *part) {
  guint64 head = 0x0706050403020100;
  for (guint32 *run = part->runs, *end = run + part->run_count; run < end; run++) {
    gsize position = resolve_escape(run, *get_low_byte(run));
    if (position < sizeof head) {
      guint64 moved = (G_GUINT64_CONSTANT(256) << 8 * position) - 1;
      head = (head & ~moved) | (head << 8 & moved) | (head >> 8 * position & 255);
    } else {
      guint8 index = part->list[position];
      memmove(part->list + sizeof head + 1, part->list + sizeof head, position - sizeof head);
      part->list[sizeof head] = head >> 56;
      head = head << 8 | index;
    }
    record_run(part, run, head);
  }
  head = GUINT64_TO_LE(head);
  memcpy(part->list, &head, sizeof head);
}

#ifdef __x86_64__
#define HEAD_BYTES 16
#define TAIL_VECTORS 8

/* The list after its head. Consecutive entries are in the same lane of consecutive vectors, so
 * moving all of them up by one needs a shuffle only from the last vector to the first. */
typedef union {
  __m256i vectors[TAIL_VECTORS];
  guint8 bytes[TAIL_VECTORS][sizeof(__m256i)];
} Tail;

static inline guint8 *get_tail_entry(Tail *tail, gsize position) {
  return &tail->bytes[position % TAIL_VECTORS][(position - HEAD_BYTES) / TAIL_VECTORS];
}

/* Moves the entries of the tail up by one, as far as `position`, without a branch. */
GPF_TARGET_AVX2 static inline void shift_tail(Tail *tail, __m128i head, gsize position) {
  const __m256i lanes =
      _mm256_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                       22, 23, 24, 25, 26, 27, 28, 29, 30, 31);
  /* The comparison is signed. */
  const __m256i limit = _mm256_set1_epi8(position - HEAD_BYTES - 127);
  __m256i last = tail->vectors[TAIL_VECTORS - 1];
  __m256i previous = _mm256_alignr_epi8(last, _mm256_set_m128i(_mm256_castsi256_si128(last), head),
                                        sizeof head - 1);
  for (int i = 0; i < TAIL_VECTORS; i++) {
    __m256i entries = tail->vectors[i];
    __m256i positions = _mm256_add_epi8(_mm256_slli_epi16(lanes, 3), _mm256_set1_epi8(i - 128));
    tail->vectors[i] = _mm256_blendv_epi8(entries, previous, _mm256_cmpgt_epi8(limit, positions));
    previous = entries;
  }
}

/* The head of the list is in a register. Bound by issue rate, and by mispredicting which positions
 * are beyond the head. */
GPF_TARGET_AVX2 static void invert_mtf_avx2(GpfBzPart *part) {
  const __m128i lanes = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  __m128i shuffles[HEAD_BYTES];
  for (int position = 0; position < HEAD_BYTES; position++)
    shuffles[position] = _mm_insert_epi8(
        _mm_add_epi8(lanes, _mm_cmpgt_epi8(_mm_set1_epi8(position + 1), lanes)), position, 0);
  __m128i head = lanes;
  Tail tail = {};
  for (gsize position = HEAD_BYTES; position < 256; position++)
    *get_tail_entry(&tail, position) = position;

  for (guint32 *run = part->runs, *end = run + part->run_count; run < end; run++) {
    gsize position = *get_low_byte(run);
    if (G_LIKELY(position < HEAD_BYTES)) {
      head = _mm_shuffle_epi8(head, shuffles[position]);
    } else {
      position = resolve_escape(run, position);
      __m128i front = _mm_set1_epi8(*get_tail_entry(&tail, position));
      shift_tail(&tail, head, position);
      head = _mm_alignr_epi8(head, front, sizeof head - 1);
    }
    record_run(part, run, _mm_cvtsi128_si32(head));
  }

  _mm_storeu_si128((__m128i_u *)part->list, head);
  for (gsize position = HEAD_BYTES; position < 256; position++)
    part->list[position] = *get_tail_entry(&tail, position);
}

#define LIST_VECTORS 4
#define LANE_COUNT 64

/* A merge of bytes under a mask register would have three times the latency. */
GPF_TARGET_AVX512 static inline __m512i select_bits(__m512i mask, __m512i if_set,
                                                    __m512i if_clear) {
  return _mm512_ternarylogic_epi32(if_set, if_clear, mask, 0xe4);
}

/* The whole list is in four registers, with consecutive entries in the same lane of consecutive
 * registers. Every position takes the same instructions, so this is bound by the vector ports. */
GPF_TARGET_AVX512 static void invert_mtf_avx512(GpfBzPart *part) {
  /* From index LIST_VECTORS - 1 - i: whether each of four positions is in register i. */
  static const gint32 is_in_register[2 * LIST_VECTORS - 1] = {[LIST_VECTORS - 1] = -1};
  guint8 entries[LIST_VECTORS][LANE_COUNT];
  guint8 previous_lanes[LANE_COUNT];
  guint32 lanes[LANE_COUNT];
  __m512i first_lanes[LANE_COUNT + 1]; /* masks, by their number of lanes */
  first_lanes[0] = _mm512_setzero_si512();
  for (guint lane = 0; lane < LANE_COUNT; lane++) {
    for (guint i = 0; i < LIST_VECTORS; i++)
      entries[i][lane] = lane * LIST_VECTORS + i;
    previous_lanes[lane] = lane - 1;
    lanes[lane] = lane;
    first_lanes[lane + 1] = _mm512_movm_epi8(G_MAXUINT64 >> (LANE_COUNT - 1 - lane));
  }
  const __m512i rotation = _mm512_loadu_si512(previous_lanes);
  const __m512i front_lane = first_lanes[1];
  __m512i list[LIST_VECTORS];
  for (guint i = 0; i < LIST_VECTORS; i++)
    list[i] = _mm512_loadu_si512(entries[i]);

  for (guint32 *run = part->runs, *end = run + part->run_count; run < end; run++) {
    gsize position = resolve_escape(run, *get_low_byte(run));
    const gint32 *is_source = &is_in_register[position % LIST_VECTORS];
    __m512i source = list[LIST_VECTORS - 1];
    for (int i = LIST_VECTORS - 2; i >= 0; i--)
      source = select_bits(_mm512_set1_epi32(is_source[LIST_VECTORS - 1 - i]), list[i], source);
    __m512i front =
        _mm512_permutexvar_epi8(_mm512_set1_epi32(lanes[position / LIST_VECTORS]), source);
    __m512i rotated = _mm512_permutexvar_epi8(rotation, list[LIST_VECTORS - 1]);
    for (int i = LIST_VECTORS - 1; i >= 0; i--)
      list[i] = select_bits(first_lanes[(position + LIST_VECTORS - i) / LIST_VECTORS],
                            i > 0 ? list[i - 1] : rotated, list[i]);
    list[0] = select_bits(front_lane, front, list[0]);
    record_run(part, run, _mm_cvtsi128_si32(_mm512_castsi512_si128(front)));
  }

  for (guint i = 0; i < LIST_VECTORS; i++)
    _mm512_storeu_si512(entries[i], list[i]);
  for (guint position = 0; position < 256; position++)
    part->list[position] = entries[position % LIST_VECTORS][position / LIST_VECTORS];
}

/* Whether enough positions are beyond the head for their mispredictions to cost more than moving
 * the whole list for each run. */
static gboolean has_many_tail_positions(const GpfBzPart *part) {
  constexpr guint sample_count = 256;
  guint tail_count = 0;
  for (guint i = 0; i < sample_count && part->run_count > 0; i++)
    tail_count += *get_low_byte(&part->runs[i * part->run_count / sample_count]) >= HEAD_BYTES;
  return tail_count > sample_count / 16;
}
#endif

void gpf_bz_invert_mtf(GpfBzPart *part) {
  for (guint i = 0; i < 256; i++) {
    part->counts[i] = 0;
    part->list[i] = i;
  }
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX512 && has_many_tail_positions(part)) {
    invert_mtf_avx512(part);
    return;
  }
  if (gpf_get_isa() >= GPF_ISA_AVX2) {
    invert_mtf_avx2(part);
    return;
  }
#endif
  invert_mtf_portable(part);
}
