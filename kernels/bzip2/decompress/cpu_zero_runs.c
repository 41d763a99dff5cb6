/* Merges each list position with the RUNA and RUNB digits that follow it, into one run of the last
 * column. The run's length in binary is a 1 and then those digits, from last to first. No branch
 * depends on the data, so this is bound by issue rate. */
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "bzip2/decompress/cpu_stages.h"
#include "runtime/isa.h"

/* Further digits are ignored: the run is too long for any block, even if one is an escape's. */
#define MAX_DIGITS 22
#define VECTOR_RUNS 8
/* A vector step loads the symbols that it converts, and those that may be their digits. */
#define VECTOR_SYMBOLS 32
static_assert(VECTOR_RUNS + MAX_DIGITS <= VECTOR_SYMBOLS);

/* A part starts at a list position, so no run or escape spans two parts. */
static guint32 find_part_start(const GpfBzSymbols *symbols, guint part_index, guint part_count) {
  guint32 offset = symbols->size * part_index / part_count;
  while (offset > 0 && offset < symbols->size && symbols->bytes->data[offset] <= GPF_BZ_RUNB)
    offset++;
  return offset;
}

/* The length of the run whose digits start at `digits`. */
static guint32 read_length(const guint8 *digits, const guint8 *end) {
  guint32 length = 1;
  for (guint i = 0; i < MAX_DIGITS && digits + i < end && digits[i] <= GPF_BZ_RUNB; i++)
    length += (digits[i] + 1) << i;
  return length;
}

/* Returns the end of the runs. Leading digits are skipped: they go to `runs[-1]`, times 0. */
static guint32 *merge_portable(const guint8 *symbol, const guint8 *end, guint32 *runs) {
  guint32 *last_run = runs - 1;
  guint32 run = *last_run;
  guint32 weight = 0;
  for (; symbol < end; symbol++) {
    guint32 digit_mask = -(guint32)(*symbol <= GPF_BZ_RUNB);
    guint32 new_run = (1 << 8) + *symbol - 1;
    run = ((run + (*symbol + 1) * weight) & digit_mask) | (new_run & ~digit_mask);
    weight = (2 * weight & digit_mask & ((1U << (MAX_DIGITS + 8)) - 1)) | (1 << 8 & ~digit_mask);
    last_run += 1 + (gint32)digit_mask;
    *last_run = run;
  }
  return last_run + 1;
}

#ifdef __x86_64__
/* For each bitmap of lanes, the indexes of its lanes in ascending order, one in each byte. */
GPF_TARGET_AVX2 static void fill_compaction_table(guint64 *table) {
  table[0] = 0;
  for (guint lanes = 1; lanes < 1 << VECTOR_RUNS; lanes++)
    table[lanes] = table[lanes & (lanes - 1)] << 8 | __builtin_ctz(lanes);
}

/* Each lane computes the run that its symbol would start; the lanes of digits are then dropped. */
GPF_TARGET_AVX2 static guint32 *merge_vectors_avx2(const guint8 *symbols, gsize vector_count,
                                                   guint32 *runs) {
  guint64 compactions[1 << VECTOR_RUNS];
  fill_compaction_table(compactions);
  const __m256i shifts = _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8);
  const __m256i digit_limit = _mm256_set1_epi32(1 << MAX_DIGITS);
  const __m256i one = _mm256_set1_epi32(1);
  for (gsize i = 0; i < vector_count; i++, symbols += VECTOR_RUNS) {
    __m256i bytes = _mm256_loadu_si256((const __m256i_u *)symbols);
    /* Only a list position reaches the sign bit. */
    guint32 starts = _mm256_movemask_epi8(_mm256_adds_epu8(bytes, _mm256_set1_epi8(126)));
    guint32 low_bits = _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 7));
    __m256i next_starts = _mm256_srlv_epi32(_mm256_set1_epi32(starts), shifts) | digit_limit;
    __m256i digits = _mm256_srlv_epi32(_mm256_set1_epi32(low_bits), shifts);
    /* The bits up to the next start, which becomes the leading 1. */
    __m256i lengths = (digits | next_starts) & (next_starts ^ _mm256_sub_epi32(next_starts, one));
    __m256i positions =
        _mm256_sub_epi32(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)symbols)), one);
    __m256i lanes =
        _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)&compactions[starts & 255]));
    _mm256_storeu_si256((__m256i_u *)runs, _mm256_permutevar8x32_epi32(
                                               _mm256_slli_epi32(lengths, 8) | positions, lanes));
    runs += __builtin_popcount(starts & 255);
  }
  return runs;
}
#endif

/* Each part has one more run, for its leading digits. */
gsize gpf_bz_get_runs_bytes(const GpfBzSymbols *symbols) {
  return (symbols->size + GPF_BZ_MAX_PARTS) * sizeof(guint32);
}

void gpf_bz_merge_zero_runs(const GpfBzSymbols *symbols, guint part_index, guint part_count,
                            guint32 *runs, GpfBzPart *part) {
  guint32 offset = find_part_start(symbols, part_index, part_count);
  const guint8 *start = symbols->bytes->data + offset;
  const guint8 *end = symbols->bytes->data + find_part_start(symbols, part_index + 1, part_count);
  /* Only a block's first symbols can be digits that follow no position. */
  guint32 *out = runs + offset + part_index;
  *out = (read_length(start, end) - 1) << 8;
  part->runs = *out ? out : out + 1;
  out++;
#ifdef __x86_64__
  if (end - start >= VECTOR_SYMBOLS && gpf_get_isa() >= GPF_ISA_AVX2) {
    gsize vector_count = (end - start - VECTOR_SYMBOLS) / VECTOR_RUNS + 1;
    out = merge_vectors_avx2(start, vector_count, out);
    start += vector_count * VECTOR_RUNS;
  }
#endif
  part->run_count = merge_portable(start, end, out) - part->runs;
}
