#include "png/filters.h"
#include "png/photo_span.h"
#include "png/vectorize.h"

/* The sample is one in SAMPLE_INTERVAL units, within these limits. */
static constexpr gsize SAMPLE_INTERVAL = 48;
static constexpr gsize MIN_SAMPLE_UNITS = 4096;
static constexpr gsize MAX_SAMPLE_UNITS = 32768;
/* Every symbol needs a code, so one that is not in the sample counts as this fraction of one. */
static constexpr guint32 SAMPLE_WEIGHT = 4;
/* The assumed code lengths of a match while the sample is parsed. */
static constexpr guint32 INITIAL_LENGTH_BITS = 3;
static constexpr guint32 INITIAL_DISTANCE_BITS = 3;
static constexpr guint DISTANCE_SYMBOL_COUNT = 30;

typedef struct {
  guint64 bits;
  guint count;
} Bits;

/* For each unit, the distance to the previous equal one, or 0; and the number of units from it to
 * the end of its match. */
typedef struct {
  guint32 distances[PHOTO_SPAN_UNITS + 1];
  guint8 lengths[PHOTO_SPAN_UNITS + 1];
} Matches;

static void clear_table(GpfPhotoEncoder *encoder) {
  memset(encoder->table, 0xff, sizeof encoder->table);
}

GPF_VECTOR_INLINE void find_matches(GpfPhotoEncoder *restrict encoder, GpfPhotoSpan span,
                                    guint unit_bytes, Matches *restrict matches) {
  for (gsize i = 0; i < span.unit_count; i++) {
    guint32 unit = gpf_load_word(span.data + i * unit_bytes), hash = unit * PHOTO_HASH_FACTOR;
    bool is_matchable = unit_bytes == 3 || unit >> 24 == 0;
    guint32 entry = (guint32)(span.position + i * unit_bytes) << PHOTO_TAG_BITS |
                    (hash >> 8 & (PHOTO_UNMATCHABLE - 1)) | (is_matchable ? 0 : PHOTO_UNMATCHABLE);
    guint32 *slot = &encoder->table[hash >> (32 - PHOTO_INDEX_BITS)];
    guint32 difference = entry - *slot;
    *slot = entry;
    /* Unequal tags leave bits at the top. */
    guint32 distance = difference >> PHOTO_TAG_BITS | difference << (32 - PHOTO_TAG_BITS);
    matches->distances[i] =
        distance & -(guint32)(is_matchable & (distance <= GPF_DEFLATE_WINDOW_BYTES));
  }
  matches->distances[span.unit_count] = 0;
  for (guint32 i = span.unit_count, length = 0; i > 0; i--) {
    guint32 distance = matches->distances[i - 1];
    bool is_continued =
        (distance != 0) & (distance == matches->distances[i]) & (i % PHOTO_GROUP_UNITS != 0);
    length = (length & -(guint32)is_continued) + 1;
    matches->lengths[i - 1] = length;
  }
}

GPF_VECTOR_INLINE Bits encode_literals(const GpfPhotoEncoder *encoder, const guint8 *data,
                                       guint size) {
  Bits result = {};
  for (guint i = 0; i < size; i++) {
    const GpfDeflateCode *code = &encoder->codes.by_symbol[data[i]];
    result.bits |= (guint64)code->bits << result.count;
    result.count += code->length;
  }
  return result;
}

GPF_VECTOR_INLINE Bits encode_match(const GpfPhotoEncoder *encoder, guint length, guint distance) {
  GpfDeflateSymbol symbol = gpf_deflate_get_distance_symbol(distance);
  guint index = symbol.index - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
  guint64 distance_bits = encoder->distance_bits[index] | symbol.extra
                                                              << encoder->distance_lengths[index];
  guint length_bit_count = encoder->length_bit_counts[length - 1];
  return (Bits){encoder->length_bits[length - 1] | distance_bits << length_bit_count,
                length_bit_count + encoder->distance_lengths[index] + symbol.extra_bit_count};
}

/* A match of several units is always used, and one of a single unit if it saves bits. */
GPF_VECTOR_INLINE bool uses_match(guint length, guint distance, Bits match, Bits literals) {
  return (length > 1) | ((distance != 0) & (match.count < literals.count));
}

/* Selects by masks, because neither outcome is predictable. */
GPF_VECTOR_INLINE GpfBitWriter encode_units(GpfPhotoEncoder *encoder, GpfPhotoSpan span,
                                            guint unit_bytes, GpfBitWriter writer) {
  Matches matches;
  find_matches(encoder, span, unit_bytes, &matches);
  guint64 start_mask = G_MAXUINT64;
  for (gsize i = 0; i < span.unit_count; i++) {
    guint length = matches.lengths[i], distance = matches.distances[i];
    Bits literals = encode_literals(encoder, span.data + i * unit_bytes, unit_bytes);
    Bits match = encode_match(encoder, length, distance + (distance == 0));
    guint64 match_mask = -(guint64)uses_match(length, distance, match, literals);
    gpf_bit_writer_put(
        &writer, (literals.bits ^ ((literals.bits ^ match.bits) & match_mask)) & start_mask,
        (literals.count ^ ((literals.count ^ match.count) & match_mask)) & start_mask);
    gpf_bit_writer_flush(&writer);
    start_mask = -(guint64)(length == 1);
  }
  return writer;
}

GPF_VECTOR_INLINE GpfBitWriter encode_span(GpfPhotoEncoder *encoder, GpfPhotoSpan span,
                                           GpfBitWriter writer) {
#ifdef __x86_64__
  if (gpf_get_isa() == GPF_ISA_AVX512)
    return gpf_photo_encode_span_avx512(encoder, span, writer);
#endif
  return encoder->unit_bytes == 3 ? encode_units(encoder, span, 3, writer)
                                  : encode_units(encoder, span, 4, writer);
}

GPF_VECTOR_INLINE void put_literals(const GpfPhotoEncoder *encoder, const guint8 *data, guint size,
                                    GpfBitWriter *writer) {
  Bits literals = encode_literals(encoder, data, size);
  gpf_bit_writer_put(writer, literals.bits, literals.count);
  gpf_bit_writer_flush(writer);
}

GPF_VECTOR_INLINE guint8 *write_block(GpfPhotoEncoder *encoder, const GpfScanlines *scanlines,
                                      guint8 *output) {
  GpfBitWriter writer = gpf_deflate_start_block(&encoder->codes, output);
  const guint unit_bytes = encoder->unit_bytes;
  const guint8 *data = scanlines->data, *origin = data;
  clear_table(encoder);
  for (gsize y = 0; y < scanlines->row_count; y++) {
    put_literals(encoder, data++, 1, &writer);
    for (gsize remaining_units = scanlines->row_bytes / unit_bytes; remaining_units > 0;) {
      gsize unit_count = MIN(remaining_units, PHOTO_SPAN_UNITS);
      if (data - origin + unit_count * unit_bytes > PHOTO_MAX_POSITION) {
        origin = data;
        clear_table(encoder);
      }
      writer = encode_span(encoder, (GpfPhotoSpan){data, data - origin, unit_count}, writer);
      data += unit_count * unit_bytes;
      remaining_units -= unit_count;
    }
    put_literals(encoder, data, scanlines->row_bytes % unit_bytes, &writer);
    data += scanlines->row_bytes % unit_bytes;
  }
  return gpf_deflate_end_block(&encoder->codes, writer);
}

/* Spans of equal size that are spread over the rows, and parsed as if they were adjacent. */
typedef struct {
  const GpfScanlines *scanlines;
  gsize unit_bytes, row_units, span_units, span_count;
} Sample;

static Sample create_sample(const GpfScanlines *scanlines, guint unit_bytes) {
  gsize row_units = scanlines->row_bytes / unit_bytes,
        unit_count = row_units * scanlines->row_count;
  gsize span_units = MIN(row_units, PHOTO_SPAN_UNITS / 2);
  gsize sample_units = CLAMP(unit_count / SAMPLE_INTERVAL, MIN_SAMPLE_UNITS, MAX_SAMPLE_UNITS);
  return (Sample){scanlines, unit_bytes, row_units, span_units,
                  MIN(sample_units, unit_count) / span_units};
}

static GpfPhotoSpan get_sample_span(const Sample *sample, gsize index) {
  gsize y = index * sample->scanlines->row_count / sample->span_count;
  gsize x = gpf_png_get_sample_column(index, sample->row_units - sample->span_units);
  return (GpfPhotoSpan){sample->scanlines->data + y * (sample->scanlines->row_bytes + 1) + 1 +
                            x * sample->unit_bytes,
                        index * sample->span_units * sample->unit_bytes, sample->span_units};
}

/* Sets only the lengths of the codes. Those of literals come from every fourth unit. */
static void estimate_code_lengths(GpfPhotoEncoder *encoder, const Sample *sample) {
  guint32 counts[256] = {}, total = 0;
  for (gsize index = 0; index < sample->span_count; index++) {
    GpfPhotoSpan span = get_sample_span(sample, index);
    for (gsize i = 0; i < span.unit_count; i += 4, total += sample->unit_bytes)
      for (gsize byte = 0; byte < sample->unit_bytes; byte++)
        counts[span.data[i * sample->unit_bytes + byte]]++;
  }
  for (guint i = 0; i < G_N_ELEMENTS(counts); i++) {
    guint length =
        (gpf_log2(total + 1) - gpf_log2(counts[i] + 1) + GPF_LOG2_SCALE / 2) / GPF_LOG2_SCALE;
    encoder->codes.by_symbol[i] = (GpfDeflateCode){.length = CLAMP(length, 1, PHOTO_MAX_CODE_BITS)};
  }
  for (guint i = 0; i < PHOTO_GROUP_UNITS; i++) {
    encoder->length_bits[i] = 0;
    encoder->length_bit_counts[i] = INITIAL_LENGTH_BITS;
  }
  for (guint i = 0; i < DISTANCE_SYMBOL_COUNT; i++) {
    encoder->distance_bits[i] = 0;
    encoder->distance_lengths[i] = INITIAL_DISTANCE_BITS;
  }
}

GPF_VECTOR_INLINE void count_span_symbols(GpfPhotoEncoder *encoder, GpfPhotoSpan span,
                                          guint unit_bytes, guint32 *counts) {
  Matches matches;
  find_matches(encoder, span, unit_bytes, &matches);
  for (gsize i = 0; i < span.unit_count; i += matches.lengths[i]) {
    const guint8 *unit = span.data + i * unit_bytes;
    guint length = matches.lengths[i], distance = matches.distances[i];
    if (distance && uses_match(length, distance, encode_match(encoder, length, distance),
                               encode_literals(encoder, unit, unit_bytes))) {
      counts[gpf_deflate_get_length_symbol(length * unit_bytes).index] += SAMPLE_WEIGHT;
      counts[gpf_deflate_get_distance_symbol(distance).index] += SAMPLE_WEIGHT;
    } else {
      for (guint byte = 0; byte < unit_bytes; byte++)
        counts[unit[byte]] += SAMPLE_WEIGHT;
    }
  }
}

GPF_VECTOR_INLINE void count_symbols(GpfPhotoEncoder *encoder, const Sample *sample,
                                     guint32 *counts) {
  for (guint i = 0; i < GPF_DEFLATE_END_OF_BLOCK; i++)
    counts[i] = 1;
  for (guint length = 1; length <= PHOTO_GROUP_UNITS; length++)
    counts[gpf_deflate_get_length_symbol(length * encoder->unit_bytes).index] = 1;
  for (guint i = 0; i < DISTANCE_SYMBOL_COUNT; i++)
    counts[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL + i] = 1;
  clear_table(encoder);
  for (gsize index = 0; index < sample->span_count; index++) {
    if (encoder->unit_bytes == 3)
      count_span_symbols(encoder, get_sample_span(sample, index), 3, counts);
    else
      count_span_symbols(encoder, get_sample_span(sample, index), 4, counts);
  }
}

static void fill_code_tables(GpfPhotoEncoder *encoder) {
  const GpfDeflateCode *codes = encoder->codes.by_symbol;
  for (guint i = 0; i < GPF_DEFLATE_END_OF_BLOCK; i++) {
    encoder->literal_lengths[i] = codes[i].length;
    encoder->literal_low_bits[i] = codes[i].bits & 255;
    encoder->literal_high_bits[i] = codes[i].bits >> 8;
  }
  for (guint i = 0; i < PHOTO_GROUP_UNITS; i++) {
    GpfDeflateSymbol symbol = gpf_deflate_get_length_symbol((i + 1) * encoder->unit_bytes);
    encoder->length_bits[i] = codes[symbol.index].bits | symbol.extra << codes[symbol.index].length;
    encoder->length_bit_counts[i] = codes[symbol.index].total_length;
  }
  for (guint i = 0; i < DISTANCE_SYMBOL_COUNT; i++) {
    encoder->distance_bits[i] = codes[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL + i].bits;
    encoder->distance_lengths[i] = codes[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL + i].length;
  }
}

GPF_VECTOR_INLINE void compress(const GpfScanlines *scanlines, bool is_final, guint8 **output) {
  GpfPhotoEncoder encoder;
  /* A 1-byte pixel has the shortest unit, which matches most often. */
  encoder.unit_bytes = scanlines->pixel_bytes == 1 || scanlines->pixel_bytes % 3 == 0 ? 3 : 4;
  const Sample sample = create_sample(scanlines, encoder.unit_bytes);
  estimate_code_lengths(&encoder, &sample);
  guint32 counts[GPF_DEFLATE_SYMBOL_COUNT] = {};
  count_symbols(&encoder, &sample, counts);
  gpf_deflate_build_codes(counts, PHOTO_MAX_CODE_BITS, is_final, &encoder.codes);
  fill_code_tables(&encoder);
  *output = write_block(&encoder, scanlines, *output);
}

GPF_DEFINE_VECTORIZED(gpf_photo_deflate, compress,
                      (const GpfScanlines *scanlines, bool is_final, guint8 **output),
                      (scanlines, is_final, output))

gsize gpf_photo_deflate_get_max_output_size(gsize size) {
  /* The empty stored block that aligns the end takes less than the header's padding. */
  return size * PHOTO_MAX_CODE_BITS / 8 + GPF_DEFLATE_MAX_HEADER_BITS / 8 +
         3 * GPF_BIT_WRITER_PADDING;
}
