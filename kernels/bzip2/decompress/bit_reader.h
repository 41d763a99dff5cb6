/* Bit reader for a window, with a small buffer of big-endian words.
 *
 * This and the code built on it are run by a thread group: one thread on the CPU, one warp on the
 * GPU. All threads follow the same path with the same values; only loops that fill tables are
 * distributed among them. */
#pragma once

#include <glib.h>

#include "gpf/host_device.h"

#ifdef __CUDA_ARCH__
#define GPF_THREAD_GROUP_RANK threadIdx.x
#define GPF_THREAD_GROUP_SIZE 32
#define GPF_THREAD_GROUP_SYNC() __syncwarp()
#else
#define GPF_THREAD_GROUP_RANK 0
#define GPF_THREAD_GROUP_SIZE 1
#define GPF_THREAD_GROUP_SYNC() ((void)0)
#endif

/* Eight loads in flight for each thread of a warp. */
#define GPF_BZ_BUFFER_WORDS 256

typedef struct {
  const guint8 *data;
  guint32 size;
  guint32 *word_buffer;
  guint32 base;       /* position of the buffer's first bit */
  guint32 bit_offset; /* of the next bit, relative to `base` */
} GpfBzReader;

/* Past the end of the data, the bits are arbitrary. */
GPF_HOST_DEVICE guint32 gpf_bz_load_word(const guint8 *data, guint32 size, guint32 index) {
#ifdef __CUDA_ARCH__
  return __byte_perm(__ldg((const guint32 *)data + min(index, size / 4)), 0, 0x0123);
#else
  guint32 word = 0;
  if (index < size / 4)
    __builtin_memcpy(&word, data + 4 * index, 4);
  else if (index == size / 4)
    __builtin_memcpy(&word, data + 4 * index, size % 4);
  return GUINT32_FROM_BE(word);
#endif
}

GPF_HOST_DEVICE guint32 gpf_bz_get_position(const GpfBzReader *reader) {
  return reader->base + reader->bit_offset;
}

GPF_HOST_DEVICE void gpf_bz_seek(GpfBzReader *reader, guint32 position) {
  reader->bit_offset = position % 32;
  reader->base = position - reader->bit_offset;
  GPF_THREAD_GROUP_SYNC();
  for (guint32 row = 0; row < GPF_BZ_BUFFER_WORDS; row += GPF_THREAD_GROUP_SIZE)
    reader->word_buffer[row + GPF_THREAD_GROUP_RANK] = gpf_bz_load_word(
        reader->data, reader->size, reader->base / 32 + row + GPF_THREAD_GROUP_RANK);
  GPF_THREAD_GROUP_SYNC();
}

/* Refills the buffer if needed, so that gpf_bz_peek_bits() is valid up to `bits` ahead. */
GPF_HOST_DEVICE void gpf_bz_reserve_bits(GpfBzReader *reader, guint32 bits) {
  if (reader->bit_offset + bits >= 32 * (GPF_BZ_BUFFER_WORDS - 1))
    gpf_bz_seek(reader, gpf_bz_get_position(reader));
}

/* The 32 bits of `first`:`second` from bit `bit_offset` % 32. */
GPF_HOST_DEVICE guint32 gpf_bz_funnel_shift(guint32 first, guint32 second, guint32 bit_offset) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(second, first, bit_offset);
#else
  return ((guint64)first << 32 | second) << bit_offset % 32 >> 32;
#endif
}

/* The 32 bits at `bit_offset` in the buffer. */
GPF_HOST_DEVICE guint32 gpf_bz_peek_bits(const GpfBzReader *reader, guint32 bit_offset) {
  return gpf_bz_funnel_shift(reader->word_buffer[bit_offset / 32],
                             reader->word_buffer[bit_offset / 32 + 1], bit_offset);
}

/* Consumes 1 to 32 bits. */
GPF_HOST_DEVICE guint32 gpf_bz_read_bits(GpfBzReader *reader, guint32 bits) {
  gpf_bz_reserve_bits(reader, 0);
  guint32 value = gpf_bz_peek_bits(reader, reader->bit_offset) >> (32 - bits);
  reader->bit_offset += bits;
  return value;
}
