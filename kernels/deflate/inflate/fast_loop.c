/* One function is instantiated for each output format and instruction set. Its speed is bound by
 * the latency from one table lookup to the next, and by branch mispredictions, so the next entry is
 * loaded before a branch or a copy. */
#include "deflate/inflate/fast_loop.h"

#include "runtime/isa.h"

#define ALWAYS_INLINE [[gnu::always_inline]] static inline

/* Matches are copied in vectors of this many elements. */
enum { VECTOR_SIZE = 16 };
/* An iteration writes two literals and a match, which is rounded up to two vectors. */
static constexpr gsize OUTPUT_MARGIN = 2 + GPF_DEFLATE_MAX_MATCH + 2 * VECTOR_SIZE;
/* An iteration refills twice, and each refill reads one word. */
static constexpr gsize INPUT_MARGIN = 3 * sizeof(guint64);

typedef guint8 ByteVector [[gnu::vector_size(VECTOR_SIZE)]];
typedef guint16 SymbolVector [[gnu::vector_size(2 * VECTOR_SIZE)]];

typedef struct {
  const guint8 *next;
  guint64 bits;
  guint32 count; /* of valid bits, in the low byte; the other bytes are arbitrary */
} BitBuffer;

/* Leaves at least 56 bits. */
ALWAYS_INLINE void refill_bits(BitBuffer *buffer) {
  buffer->bits |= gpf_load_le64(buffer->next) << (buffer->count & 63);
  buffer->next += 7 - (buffer->count >> 3 & 7);
  buffer->count |= 56;
}

/* Returns the bits from before the entry was consumed. */
ALWAYS_INLINE guint64 consume_entry(BitBuffer *buffer, guint32 entry) {
  guint64 bits = buffer->bits;
  buffer->bits >>= entry & 63;
  buffer->count -= entry;
  return bits;
}

/* gpf_entry_get_value() for a length or distance, which has no flags to mask. */
ALWAYS_INLINE gsize get_match_value(guint32 entry, guint64 bits) {
  return (entry >> 16) + ((bits & ((1ull << (guint8)entry) - 1)) >> (entry >> 8 & 63));
}

ALWAYS_INLINE guint32 look_up_literal(const GpfInflateTables *tables, const BitBuffer *buffer) {
  return tables->literals[buffer->bits % (1u << GPF_LITERAL_TABLE_BITS)];
}

ALWAYS_INLINE guint8 *write_literal(guint8 *destination, guint32 entry, gsize element_size) {
  if (element_size == 1)
    *destination = entry >> 16;
  else
    *(guint16 *)destination = entry >> 16;
  return destination + element_size;
}

/* The ranges may overlap. */
ALWAYS_INLINE void copy_vector(guint8 *destination, const guint8 *source, gsize element_size) {
  if (element_size == 1) {
    ByteVector vector;
    memcpy(&vector, source, sizeof vector);
    memcpy(destination, &vector, sizeof vector);
  } else {
    SymbolVector vector;
    memcpy(&vector, source, sizeof vector);
    memcpy(destination, &vector, sizeof vector);
  }
}

ALWAYS_INLINE void fill_elements(guint8 *destination, const guint8 *end, guint16 value,
                                 gsize element_size) {
  const ByteVector bytes = (ByteVector){} + (guint8)value;
  const SymbolVector symbols = (SymbolVector){} + value;
  do {
    for (int i = 0; i < 2; i++, destination += VECTOR_SIZE * element_size) {
      if (element_size == 1)
        memcpy(destination, &bytes, sizeof bytes);
      else
        memcpy(destination, &symbols, sizeof symbols);
    }
  } while (destination < end);
}

/* For a `period`, in bytes, that is less than a vector: doubles the pattern until it is longer than
 * half a vector, and then stores it repeatedly. */
ALWAYS_INLINE void repeat_pattern(guint8 *destination, const guint8 *end, gsize period,
                                  gsize element_size) {
  const guint8 *source = destination - period;
  for (; 2 * period <= VECTOR_SIZE * element_size; period *= 2) {
    copy_vector(destination, source, element_size);
    destination += period;
    if (destination >= end)
      return;
  }
  guint8 pattern[sizeof(SymbolVector)];
  copy_vector(pattern, source, element_size);
  do {
    copy_vector(destination, pattern, element_size);
    destination += period;
  } while (destination < end);
}

ALWAYS_INLINE void copy_match(guint8 *destination, const guint8 *end, gsize distance,
                              gsize element_size) {
  const guint8 *source = destination - distance * element_size;
  const gsize vector_bytes = VECTOR_SIZE * element_size;
  if (G_LIKELY(distance >= VECTOR_SIZE)) {
    do {
      copy_vector(destination, source, element_size);
      copy_vector(destination + vector_bytes, source + vector_bytes, element_size);
      destination += 2 * vector_bytes;
      source += 2 * vector_bytes;
    } while (destination < end);
  } else if (distance == 1) {
    fill_elements(destination, end, element_size == 1 ? *source : *(const guint16 *)source,
                  element_size);
  } else {
    repeat_pattern(destination, end, distance * element_size, element_size);
  }
}

void gpf_write_exact_match(GpfInflateOutput *output, gsize index, guint length, guint distance) {
  if (distance > index)
    output->required_history = MAX(output->required_history, distance - index);
  guint8 *bytes = output->data;
  guint16 *symbols = output->data;
  const gsize end = index + length;
  switch (output->format) {
  case GPF_OUTPUT_BYTES:
    for (; index < end; index++)
      bytes[index] = bytes[index - distance];
    break;
  case GPF_OUTPUT_MARKERS:
    for (; index < MIN(end, distance); index++)
      symbols[index] = GPF_SYMBOL_REFERENCE | (GPF_DEFLATE_WINDOW_BYTES + index - distance);
    for (; index < end; index++)
      symbols[index] = symbols[index - distance];
    break;
  case GPF_OUTPUT_DISTANCES:
    for (; index < end; index++)
      symbols[index] = GPF_SYMBOL_REFERENCE | (distance - 1);
    break;
  }
}

ALWAYS_INLINE void decode_symbols(const GpfInflateTables *tables, GpfBitReader *reader,
                                  GpfInflateOutput *output, GpfOutputFormat format) {
  const gsize element_size = format == GPF_OUTPUT_BYTES ? 1 : 2;
  const guint8 *const input_limit = reader->data + reader->size - INPUT_MARGIN;
  guint8 *const start = output->data;
  const guint8 *const output_limit = start + (output->capacity - OUTPUT_MARGIN) * element_size;
  guint8 *destination = start + output->size * element_size;
  guint rejected_bit_count = 0; /* consumed by a match that turned out invalid */

  BitBuffer buffer = {.next = reader->data + reader->position / 8};
  refill_bits(&buffer);
  consume_entry(&buffer, reader->position % 8);
  refill_bits(&buffer);
  guint32 entry = look_up_literal(tables, &buffer);
  while (buffer.next < input_limit && destination < output_limit) {
    /* Two literals and a length take at most 42 bits, which leaves enough for any lookup. */
    guint64 bits = consume_entry(&buffer, entry);
    if (entry & GPF_ENTRY_LITERAL) {
      guint32 literal = entry;
      entry = look_up_literal(tables, &buffer);
      destination = write_literal(destination, literal, element_size);
      bits = consume_entry(&buffer, entry);
      if (entry & GPF_ENTRY_LITERAL) {
        literal = entry;
        entry = look_up_literal(tables, &buffer);
        destination = write_literal(destination, literal, element_size);
        bits = consume_entry(&buffer, entry);
      }
    }
    if (G_UNLIKELY(entry & GPF_ENTRY_EXCEPTIONAL)) {
      if (!(entry & GPF_ENTRY_LONG_CODE))
        break;
      entry = gpf_look_up_long_code(tables->literals, GPF_LITERAL_TABLE_BITS, entry, bits);
      if (entry & GPF_ENTRY_EXCEPTIONAL)
        break;
      consume_entry(&buffer, entry);
    }
    if (entry & GPF_ENTRY_LITERAL) {
      destination = write_literal(destination, entry, element_size);
      entry = look_up_literal(tables, &buffer);
      refill_bits(&buffer);
      continue;
    }

    const gsize length = get_match_value(entry, bits);
    guint32 distance_entry = tables->distances[buffer.bits % (1u << GPF_DISTANCE_TABLE_BITS)];
    refill_bits(&buffer);
    if (G_UNLIKELY(distance_entry & GPF_ENTRY_EXCEPTIONAL)) {
      if (distance_entry & GPF_ENTRY_LONG_CODE)
        distance_entry = gpf_look_up_long_code(tables->distances, GPF_DISTANCE_TABLE_BITS,
                                               distance_entry, buffer.bits);
      if (distance_entry & GPF_ENTRY_EXCEPTIONAL) {
        rejected_bit_count = gpf_entry_get_bit_count(entry);
        break;
      }
    }
    const gsize distance = get_match_value(distance_entry, consume_entry(&buffer, distance_entry));
    guint8 *end = destination + length * element_size;
    if (G_UNLIKELY(distance * element_size > (gsize)(destination - start))) {
      gsize index = (gsize)(destination - start) / element_size;
      if (format == GPF_OUTPUT_BYTES || distance > index + output->history_size) {
        rejected_bit_count = gpf_entry_get_bit_count(entry + distance_entry);
        break;
      }
      entry = look_up_literal(tables, &buffer);
      refill_bits(&buffer);
      gpf_write_exact_match(output, index, length, distance);
    } else {
      entry = look_up_literal(tables, &buffer);
      refill_bits(&buffer);
      if (format == GPF_OUTPUT_DISTANCES)
        fill_elements(destination, end, GPF_SYMBOL_REFERENCE | (distance - 1), element_size);
      else
        copy_match(destination, end, distance, element_size);
    }
    destination = end;
  }
  reader->position =
      8 * (guint64)(buffer.next - reader->data) - (guint8)buffer.count - rejected_bit_count;
  output->size = (gsize)(destination - start) / element_size;
}

ALWAYS_INLINE void decode_any_format(const GpfInflateTables *tables, GpfBitReader *reader,
                                     GpfInflateOutput *output) {
  if (output->format == GPF_OUTPUT_BYTES)
    decode_symbols(tables, reader, output, GPF_OUTPUT_BYTES);
  else if (output->format == GPF_OUTPUT_MARKERS)
    decode_symbols(tables, reader, output, GPF_OUTPUT_MARKERS);
  else
    decode_symbols(tables, reader, output, GPF_OUTPUT_DISTANCES);
}

#ifdef GPF_TARGET_AVX2
GPF_TARGET_AVX2 static void decode_with_avx2(const GpfInflateTables *tables, GpfBitReader *reader,
                                             GpfInflateOutput *output) {
  decode_any_format(tables, reader, output);
}
#endif

void gpf_inflate_run_fast_loop(const GpfInflateTables *tables, GpfBitReader *reader,
                               GpfInflateOutput *output) {
  if (reader->position / 8 + INPUT_MARGIN >= reader->size ||
      output->size + OUTPUT_MARGIN >= output->capacity)
    return;
#ifdef GPF_TARGET_AVX2
  if (gpf_get_isa() >= GPF_ISA_AVX2) {
    decode_with_avx2(tables, reader, output);
    return;
  }
#endif
  decode_any_format(tables, reader, output);
}
