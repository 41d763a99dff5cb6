/* The inner loop of photo_deflate.h, which has a version for each instruction set. */
#pragma once

#include "png/photo_deflate.h"
#include "runtime/isa.h"

/* Four literals, or one match, fit the 56 bits of a GpfBitWriter. */
static constexpr guint PHOTO_MAX_CODE_BITS = 14;
static constexpr guint PHOTO_GROUP_UNITS = 16;
static constexpr guint PHOTO_SPAN_UNITS = 256;

/* The hash permutes the first 24 bits of a unit. Its high bits index the table, and an entry's tag
 * holds the others, so a match is verified without reading the data. Above the tag is the unit's
 * position. A unit whose fourth byte is not zero, as it is for constant alpha, never matches. */
static constexpr guint32 PHOTO_HASH_FACTOR = 0x9e3779b1u << 8;
static constexpr guint PHOTO_INDEX_BITS = 13;
static constexpr guint32 PHOTO_UNUSED_INDEX = 1 << PHOTO_INDEX_BITS;
static constexpr guint32 PHOTO_UNMATCHABLE = 1 << (24 - PHOTO_INDEX_BITS);
static constexpr guint PHOTO_TAG_BITS = 25 - PHOTO_INDEX_BITS;
static constexpr gsize PHOTO_MAX_POSITION = G_MAXUINT32 >> PHOTO_TAG_BITS;

typedef struct {
  /* The literals' codes, as byte tables for vector permutations. */
  alignas(GPF_ALIGNMENT) guint8 literal_lengths[256], literal_low_bits[256], literal_high_bits[256];
  /* A code with its extra bits, by the number of units less 1. */
  guint32 length_bits[PHOTO_GROUP_UNITS], length_bit_counts[PHOTO_GROUP_UNITS];
  /* A code without its extra bits, by distance symbol. */
  guint32 distance_bits[32], distance_lengths[32];
  guint32 table[PHOTO_UNUSED_INDEX + 1];
  GpfDeflateCodes codes;
  guint unit_bytes;
} GpfPhotoEncoder;

/* Consecutive units of one row. */
typedef struct {
  const guint8 *data;
  guint32 position; /* of `data`, relative to where the table was last cleared */
  guint32 unit_count;
} GpfPhotoSpan;

#ifdef __x86_64__
GPF_TARGET_AVX512 GpfBitWriter gpf_photo_encode_span_avx512(GpfPhotoEncoder *encoder,
                                                            GpfPhotoSpan span, GpfBitWriter writer);
#endif
