/* Run-length decoding: copies a vector at a time until it finds four equal bytes. Bound by memory
 * bandwidth without runs, and by branch mispredictions with them. */
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "bzip2/decompress/cpu_stages.h"
#include "runtime/isa.h"

#define STEP_BYTES 32
#define MAX_RUN_BYTES (GPF_BZ_RUN_THRESHOLD + 255)
static_assert(GPF_BZ_RUN_PADDING >= STEP_BYTES + GPF_BZ_RUN_THRESHOLD);
static_assert(GPF_BZ_RUN_MARGIN >= STEP_BYTES + (MAX_RUN_BYTES / STEP_BYTES + 1) * STEP_BYTES);

/* Returns the first offset at which four equal bytes start, or STEP_BYTES if it is not below
 * that. */
typedef guint (*FindRunFunc)(const guint8 *data);

static inline guint64 load_word(const guint8 *data) {
  guint64 word;
  memcpy(&word, data, sizeof word);
  return GUINT64_FROM_LE(word);
}

static inline guint find_run_portable(const guint8 *data) {
  for (guint offset = 0; offset < STEP_BYTES; offset += sizeof(guint64)) {
    guint64 differences = 0;
    for (guint i = 1; i < GPF_BZ_RUN_THRESHOLD; i++)
      differences |= load_word(data + offset) ^ load_word(data + offset + i);
    /* Exact up to the lowest zero byte. */
    guint64 zero_bytes = (differences - 0x0101010101010101) & ~differences & 0x8080808080808080;
    if (zero_bytes)
      return offset + __builtin_ctzll(zero_bytes) / 8;
  }
  return STEP_BYTES;
}

[[gnu::always_inline]] static inline gsize expand_runs(GpfBzRunReader *reader, guint8 *destination,
                                                       gsize capacity, FindRunFunc find_run) {
  const guint8 *data = reader->data;
  const guint8 *end = data + reader->size;
  guint8 *out = destination;
  for (const guint8 *out_limit = destination + capacity - GPF_BZ_RUN_MARGIN;
       data < end && out <= out_limit;) {
    guint offset = find_run(data);
    memcpy(out, data, STEP_BYTES);
    if (offset == STEP_BYTES) {
      data += STEP_BYTES;
      out += STEP_BYTES;
      continue;
    }
    data += offset;
    out += offset;
    guint8 value = data[0];
    guint8 *run_end = out + GPF_BZ_RUN_THRESHOLD + data[GPF_BZ_RUN_THRESHOLD];
    do
      memset(out, value, STEP_BYTES);
    while ((out += STEP_BYTES) < run_end);
    out = run_end;
    data += GPF_BZ_RUN_THRESHOLD + 1;
    if (G_UNLIKELY(data > end)) {
      reader->is_count_missing = TRUE;
      data = end;
    }
  }
  /* The last step may have copied padding. */
  gsize padding_size = data > end ? data - end : 0;
  reader->data = data - padding_size;
  reader->size = end - reader->data;
  return out - destination - padding_size;
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline guint find_run_avx2(const guint8 *data) {
  __m256i first = _mm256_loadu_si256((const __m256i_u *)data);
  __m256i equal = _mm256_set1_epi8(-1);
  for (guint i = 1; i < GPF_BZ_RUN_THRESHOLD; i++)
    equal &= _mm256_cmpeq_epi8(first, _mm256_loadu_si256((const __m256i_u *)(data + i)));
  return _tzcnt_u32(_mm256_movemask_epi8(equal));
}

GPF_TARGET_AVX2 static gsize expand_runs_avx2(GpfBzRunReader *reader, guint8 *destination,
                                              gsize capacity) {
  return expand_runs(reader, destination, capacity, find_run_avx2);
}
#endif

GpfBzRunReader gpf_bz_open_runs(guint8 *block_data, guint32 length) {
  /* No run starts in the padding or extends into it. */
  for (guint i = 0; i < GPF_BZ_RUN_PADDING; i++)
    block_data[length + i] = block_data[length - 1] + 1 + i;
  return (GpfBzRunReader){.data = block_data, .size = length};
}

gsize gpf_bz_expand_runs(GpfBzRunReader *reader, guint8 *destination, gsize capacity) {
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    return expand_runs_avx2(reader, destination, capacity);
#endif
  return expand_runs(reader, destination, capacity, find_run_portable);
}
