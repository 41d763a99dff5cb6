/* Finds block and end magics at every bit offset, in host memory. */
#pragma once

#include <string.h>

#include "bzip2/decompress/backend.h"

/* The 57 or more bits from `position`, in the high bits; zeros past the end of the window. */
static inline guint64 gpf_bz_load_bits(const GpfBytes *window, guint32 position) {
  guint64 bits = 0;
  if (position / 8 + sizeof bits <= window->size)
    memcpy(&bits, window->data + position / 8, sizeof bits);
  else if (position / 8 < window->size)
    memcpy(&bits, window->data + position / 8, window->size - position / 8);
  return GUINT64_FROM_BE(bits) << position % 8;
}

/* The position of the origin pointer in the block at `start`, after its CRC and randomised flag. */
static inline guint32 gpf_bz_get_origin_position(guint32 start) {
  return start + GPF_BZ_MAGIC_BITS + GPF_BZ_CRC_BITS + 1;
}

/* A block's length is unknown before decoding, but its origin pointer is half of it on average. */
static inline guint32 gpf_bz_estimate_length(const GpfBytes *window, guint32 start) {
  guint32 origin =
      gpf_bz_load_bits(window, gpf_bz_get_origin_position(start)) >> (64 - GPF_BZ_ORIGIN_BITS);
  return origin < GPF_BZ_MAX_BLOCK_BYTES ? 2 * origin : 0;
}

/* Every GpfBzMagic that is entirely inside `window` and starts in the bytes `first` to `end`,
 * ascending. */
GArray *gpf_bz_find_magics(const GpfBytes *window, gsize first, gsize end);
