/* Reads deflate's bit stream, least significant bit first. */
#pragma once

#include <glib.h>
#include <string.h>

#include "gpf/host_device.h"

/* Device memory must be aligned to 4 bytes and have GPF_TAIL_PADDING. */
typedef struct {
  const guint8 *data;
  gsize size;
  guint64 position; /* in bits */
} GpfBitReader;

#ifndef __CUDA_ARCH__
static inline guint64 gpf_load_le64(const guint8 *data) {
  guint64 word;
  memcpy(&word, data, sizeof word);
  return GUINT64_FROM_LE(word);
}
#endif

/* The 32 bits at `position`, which may be up to 64 bits past the end. Bits past the end are
 * unspecified. */
GPF_HOST_DEVICE guint32 gpf_bit_reader_peek_at(const GpfBitReader *reader, guint64 position) {
#ifdef __CUDA_ARCH__
  const guint32 *words = reinterpret_cast<const guint32 *>(reader->data) + position / 32;
  return __funnelshift_r(__ldg(words), __ldg(words + 1), position);
#else
  gsize offset = position / 8;
  guint64 word = 0;
  if (G_LIKELY(offset + sizeof word <= reader->size))
    word = gpf_load_le64(reader->data + offset);
  else
    for (gsize i = offset; i < reader->size; i++)
      word |= (guint64)reader->data[i] << 8 * (i - offset);
  return word >> position % 8;
#endif
}

GPF_HOST_DEVICE guint32 gpf_bit_reader_peek(const GpfBitReader *reader) {
  return gpf_bit_reader_peek_at(reader, reader->position);
}

GPF_HOST_DEVICE guint32 gpf_get_low_bits(guint32 bits, guint bit_count) {
  return bits & ((1u << bit_count) - 1);
}

/* `bit_count` is below 32. */
GPF_HOST_DEVICE guint32 gpf_bit_reader_read(GpfBitReader *reader, guint bit_count) {
  guint32 value = gpf_get_low_bits(gpf_bit_reader_peek(reader), bit_count);
  reader->position += bit_count;
  return value;
}

GPF_HOST_DEVICE bool gpf_bit_reader_is_past_end(const GpfBitReader *reader) {
  return reader->position > 8 * (guint64)reader->size;
}
