/* Finds the best match at a position. The result depends only on the data and the position, so the
 * GPU can search all positions in parallel, and the CPU only those that its parse reaches.
 *
 * A hash chain holds, for each position, the distance to the previous position whose key has the
 * same hash. A value above the window size means that there is none. */
#pragma once

#include <string.h>

#include "deflate/chunk.h"

/* Data is followed by this many zeros, which the last keys and comparisons include. */
#define GPF_DEFLATE_KEY_PADDING 16u

typedef enum {
  GPF_DEFLATE_CHAIN_LONG,   /* keys of 6 bytes; of 5 if it is the only chain */
  GPF_DEFLATE_CHAIN_SHORT,  /* keys of 4 bytes */
  GPF_DEFLATE_CHAIN_TRIPLE, /* keys of 3 bytes, whose matches are useful only at short distances */
  GPF_DEFLATE_CHAIN_COUNT,
} GpfDeflateChain;

/* 16-bit entries of this many bits fill the shared memory of a Turing multiprocessor. */
#define GPF_DEFLATE_MAX_HASH_BITS 15u

/* A hash table holds positions modulo 2^16. At least once in this many positions, each entry
 * outside the window is set to the distance GPF_DEFLATE_NO_DISTANCE, before it can wrap around. */
#define GPF_DEFLATE_MAX_SWEEP_INTERVAL (GPF_DEFLATE_WINDOW_BYTES - 512)
#define GPF_DEFLATE_NO_DISTANCE (GPF_DEFLATE_WINDOW_BYTES + 1)

typedef struct {
  unsigned long_depth;  /* the entries to visit in each chain */
  unsigned short_depth; /* if 0, there is only the long chain */
  unsigned lazy_length; /* a shorter match is compared with that of the next position */
} GpfDeflateLevel;

static inline GpfDeflateLevel gpf_deflate_get_level(unsigned level) {
  const GpfDeflateLevel levels[GPF_DEFLATE_MAX_LEVEL] = {
      {1, 0, 0},   {2, 0, 0},    {3, 0, 0},    {3, 1, 64},    {4, 1, 258},
      {6, 1, 258}, {16, 2, 258}, {64, 8, 258}, {256, 32, 258}};
  return levels[level - 1];
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_key_bytes(GpfDeflateChain chain, bool has_all_chains) {
  if (chain == GPF_DEFLATE_CHAIN_LONG)
    return has_all_chains ? 6 : 5;
  return chain == GPF_DEFLATE_CHAIN_SHORT ? 4 : 3;
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_hash_bits(GpfDeflateChain chain) {
  return chain == GPF_DEFLATE_CHAIN_TRIPLE ? 12 : GPF_DEFLATE_MAX_HASH_BITS;
}

/* Shifting the multiplier left discards the bytes after the key. */
GPF_HOST_DEVICE unsigned gpf_deflate_hash_key(guint64 bytes, GpfDeflateChain chain,
                                              bool has_all_chains) {
  const guint64 multiplier = G_GUINT64_CONSTANT(0xcf1bbcdcb7a56463)
                             << (64 - 8 * gpf_deflate_get_key_bytes(chain, has_all_chains));
  return (unsigned)(bytes * multiplier >> (64 - gpf_deflate_get_hash_bits(chain)));
}

#ifdef __CUDA_ARCH__
/* The 8 bytes that start at byte `offset` % 4 of three consecutive words. */
__device__ inline guint64 gpf_deflate_join_words(guint32 first, guint32 second, guint32 third,
                                                 unsigned offset) {
  return guint64(__funnelshift_r(second, third, 8 * offset)) << 32 |
         __funnelshift_r(first, second, 8 * offset);
}
#endif

/* The 8 bytes at `position`, the first in the lowest bits. On the GPU, `data` is 8-byte aligned,
 * and up to 4 more bytes are read. */
GPF_HOST_DEVICE guint64 gpf_deflate_load_bytes(const guint8 *data, unsigned position) {
#ifdef __CUDA_ARCH__
  const guint32 *words = reinterpret_cast<const guint32 *>(data + (position & ~3u));
  return gpf_deflate_join_words(words[0], words[1], words[2], position);
#else
  guint64 bytes;
  memcpy(&bytes, data + position, sizeof bytes);
  return GUINT64_FROM_LE(bytes);
#endif
}

/* The number of zero bytes at the low end of `difference`, from 0 to 8. */
GPF_HOST_DEVICE unsigned gpf_deflate_count_equal_bytes(guint64 difference) {
#ifdef __CUDA_ARCH__
  const guint32 low_word = guint32(difference);
  return (low_word ? 0 : 4) + __clz(__brev(low_word ? low_word : guint32(difference >> 32))) / 8;
#else
  return (unsigned)(difference ? __builtin_ctzll(difference) : 64) / 8;
#endif
}

/* A match as one integer, which is greater for a better match; 0 is no match. It holds a rank above
 * 16 bits of distance. A byte of length adds 4 to the
 * rank, and each bit of the distance subtracts 1. */
typedef guint32 GpfDeflateMatch;

GPF_HOST_DEVICE GpfDeflateMatch gpf_deflate_make_match(unsigned length, unsigned distance) {
  return (4 * length + gpf_count_leading_zeros(distance)) << 16 | distance;
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_match_distance(GpfDeflateMatch match) {
  return match & 0xffff;
}

GPF_HOST_DEVICE unsigned gpf_deflate_get_match_length(GpfDeflateMatch match) {
  return ((match >> 16) - gpf_count_leading_zeros(gpf_deflate_get_match_distance(match))) / 4;
}

/* Lazy matching: whether a literal and the match at the next position are better than `match`. */
GPF_HOST_DEVICE bool gpf_deflate_prefers_next_match(GpfDeflateMatch match,
                                                    GpfDeflateMatch next_match) {
  return next_match >> 16 > (match >> 16) + 1;
}

/* Literal costs are estimated from the bytes of a tile at this interval. It is prime, so that it
 * samples all fields of fixed-size records. */
#define GPF_DEFLATE_SAMPLE_INTERVAL 7u

/* In quarters of a bit. A very frequent byte is mostly covered by matches, hence the minimum. */
GPF_HOST_DEVICE guint8 gpf_deflate_estimate_literal_cost(unsigned sample_count,
                                                         unsigned tile_size) {
  const unsigned cost =
      gpf_log2(2 * (tile_size / GPF_DEFLATE_SAMPLE_INTERVAL) + 3) - gpf_log2(2 * sample_count + 1);
  return (guint8)MAX(cost / (GPF_LOG2_SCALE / 4), 14u);
}

/* A position is an index into `data` and the chains. */
typedef struct {
  const guint8 *data;
  const guint16 *chains[GPF_DEFLATE_CHAIN_COUNT];
  const guint8 *literal_costs; /* of the tile */
  unsigned tile_end;
  GpfDeflateLevel level;
} GpfMatchFinder;

/* The state of the search at one position. */
typedef struct {
  unsigned position;
  unsigned max_length;
  unsigned max_distance;
  guint64 bytes; /* at `position` */
} GpfMatchSearch;

/* The XOR of the first 8 bytes of a match, or all ones outside the window. It has no branch. */
GPF_HOST_DEVICE guint64 gpf_deflate_compare_candidate(const GpfMatchFinder *finder,
                                                      const GpfMatchSearch *search,
                                                      unsigned distance) {
  const guint64 invalid_mask = -(guint64)(distance > GPF_DEFLATE_WINDOW_BYTES);
  const unsigned source = search->position - (distance & ~(unsigned)invalid_mask);
  return (search->bytes ^ gpf_deflate_load_bytes(finder->data, source)) | invalid_mask;
}

/* Returns the match at `distance`, of up to 8 bytes. */
GPF_HOST_DEVICE GpfDeflateMatch gpf_deflate_probe_distance(const GpfMatchFinder *finder,
                                                           const GpfMatchSearch *search,
                                                           unsigned distance) {
  const unsigned equal_bytes =
      gpf_deflate_count_equal_bytes(gpf_deflate_compare_candidate(finder, search, distance));
  const unsigned length = MIN(equal_bytes, search->max_length);
  return gpf_deflate_make_match(length, distance) & -(unsigned)(length >= GPF_DEFLATE_MIN_MATCH);
}

/* Given that the first 8 bytes of a match are equal, finds the first 8 bytes that differ or reach
 * the maximum length. Returns their XOR, and sets `offset` to their offset in the match. */
GPF_HOST_DEVICE guint64 gpf_deflate_find_difference(const guint8 *data,
                                                    const GpfMatchSearch *search, unsigned distance,
                                                    unsigned *offset) {
  guint64 difference = 0;
#ifdef __CUDA_ARCH__
  /* One side is aligned, and each word of the other is loaded once. */
  const unsigned end = search->position + search->max_length;
  unsigned position = search->position & ~7u;
  const guint8 *source = data - ((distance + 3) & ~3u);
  guint32 word = *reinterpret_cast<const guint32 *>(source + position + 8);
#pragma unroll 2
  do {
    position += 8;
    const guint32 *words = reinterpret_cast<const guint32 *>(source + position);
    difference = *reinterpret_cast<const guint64 *>(data + position) ^
                 gpf_deflate_join_words(word, words[1], words[2], -distance);
    word = words[2];
  } while (difference == 0 && position + 8 < end);
  *offset = position - search->position;
#else
  *offset = 0;
  do {
    *offset += 8;
    difference = gpf_deflate_load_bytes(data + search->position, *offset) ^
                 gpf_deflate_load_bytes(data + search->position - distance, *offset);
  } while (difference == 0 && *offset + 8 < search->max_length);
#endif
  return difference;
}

GPF_HOST_DEVICE unsigned gpf_deflate_measure_match(const GpfMatchFinder *finder,
                                                   const GpfMatchSearch *search,
                                                   unsigned distance) {
  guint64 difference =
      search->bytes ^ gpf_deflate_load_bytes(finder->data, search->position - distance);
  unsigned offset = 0;
  if (difference == 0)
    difference = gpf_deflate_find_difference(finder->data, search, distance, &offset);
  const unsigned length = offset + gpf_deflate_count_equal_bytes(difference);
  return MIN(length, search->max_length);
}

/* Visits up to `depth` entries of `chain`. A longer match must contain the key that ends at the
 * first mismatch of the longest one so far, so the search changes to that key's chain if its
 * first entry is farther back. That skips most candidates in repetitive data. */
GPF_HOST_DEVICE GpfDeflateMatch gpf_deflate_search_chain(const GpfMatchFinder *finder,
                                                         const GpfMatchSearch *search,
                                                         const guint16 *chain, unsigned key_bytes,
                                                         unsigned depth, GpfDeflateMatch best) {
  unsigned key_position = search->position;
  unsigned best_length = GPF_DEFLATE_MIN_MATCH;
  for (unsigned distance = chain[key_position]; distance <= search->max_distance;) {
    unsigned next_distance = distance + chain[key_position - distance];
    const unsigned length = gpf_deflate_measure_match(finder, search, distance);
    if (length > best_length) {
      const GpfDeflateMatch match = gpf_deflate_make_match(length, distance);
      best = MAX(best, match);
      best_length = length;
      if (length == search->max_length)
        break;
      const unsigned last_key = search->position + MAX(length + 1, key_bytes) - key_bytes;
      const unsigned last_key_distance = chain[last_key];
      key_position = last_key_distance > next_distance ? last_key : key_position;
      next_distance = MAX(next_distance, last_key_distance);
    }
    if (--depth == 0)
      break;
    distance = next_distance;
  }
  return best;
}

/* Whether `match` costs less than literals, whose cost is extrapolated from the first four. */
GPF_HOST_DEVICE bool gpf_deflate_is_match_cheaper(const GpfMatchFinder *finder, guint64 bytes,
                                                  GpfDeflateMatch match) {
  const guint8 *costs = finder->literal_costs;
  const unsigned literal_cost = costs[bytes & 255] + costs[bytes >> 8 & 255] +
                                costs[bytes >> 16 & 255] + costs[bytes >> 24 & 255];
  /* The codes of a length and a distance take about 6.5 bits, and the distance's value its own. */
  const unsigned match_cost =
      26 + 4 * (31 - gpf_count_leading_zeros(gpf_deflate_get_match_distance(match)));
  return literal_cost * gpf_deflate_get_match_length(match) > 4 * match_cost;
}

/* `has_all_chains` is a compile-time constant that equals level.short_depth > 0. */
GPF_HOST_DEVICE GpfDeflateMatch gpf_deflate_find_match(const GpfMatchFinder *finder,
                                                       unsigned position, bool has_all_chains) {
  const GpfMatchSearch search = {position, MIN(finder->tile_end - position, GPF_DEFLATE_MAX_MATCH),
                                 MIN(position, GPF_DEFLATE_WINDOW_BYTES),
                                 gpf_deflate_load_bytes(finder->data, position)};
  GpfDeflateMatch best = 0;
  for (unsigned chain = GPF_DEFLATE_CHAIN_SHORT; has_all_chains && chain < GPF_DEFLATE_CHAIN_COUNT;
       chain++) {
    const GpfDeflateMatch match =
        gpf_deflate_probe_distance(finder, &search, finder->chains[chain][position]);
    best = MAX(best, match);
  }
  const guint32 long_difference = (guint32)gpf_deflate_compare_candidate(
      finder, &search, finder->chains[GPF_DEFLATE_CHAIN_LONG][position]);
  /* In incompressible data, this is the only branch. */
  if ((best | ((long_difference == 0) & (search.max_length >= sizeof long_difference))) == 0)
    return 0;
  const unsigned long_key_bytes = gpf_deflate_get_key_bytes(GPF_DEFLATE_CHAIN_LONG, has_all_chains);
  best = gpf_deflate_search_chain(finder, &search, finder->chains[GPF_DEFLATE_CHAIN_LONG],
                                  long_key_bytes, finder->level.long_depth, best);
  if (has_all_chains && finder->level.short_depth > 1 &&
      gpf_deflate_get_match_length(best) < long_key_bytes - 1)
    best = gpf_deflate_search_chain(finder, &search, finder->chains[GPF_DEFLATE_CHAIN_SHORT],
                                    gpf_deflate_get_key_bytes(GPF_DEFLATE_CHAIN_SHORT, true),
                                    finder->level.short_depth, best);
  return gpf_deflate_is_match_cheaper(finder, search.bytes, best) ? best : 0;
}
