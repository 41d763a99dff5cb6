/* Compression of general data, which gives the same bytes on both back ends.
 *
 * A stream is divided into chunks, which are compressed independently to whole bytes. Matches may
 * refer to the history before a chunk. A chunk is divided into tiles, which are parsed
 * independently, and consecutive tiles with similar statistics form a deflate block. */
#pragma once

#include "deflate/block_layout.h"

#define GPF_DEFLATE_MAX_LEVEL 9u

/* No match crosses the end of a tile, so it is a multiple of the maximum match. */
#define GPF_DEFLATE_TILE_BYTES (32 * GPF_DEFLATE_MAX_MATCH)
#define GPF_DEFLATE_CHUNK_TILES 32u
#define GPF_DEFLATE_MAX_CHUNK_BYTES (GPF_DEFLATE_CHUNK_TILES * GPF_DEFLATE_TILE_BYTES)

typedef struct GpfDeflateChunk {
  const guint8 *data;
  guint32 size;         /* from 0 to GPF_DEFLATE_MAX_CHUNK_BYTES */
  guint32 history_size; /* bytes of the stream before `data`, up to GPF_DEFLATE_WINDOW_BYTES */
  bool is_final;
} GpfDeflateChunk;

/* An empty chunk has one empty tile. */
GPF_HOST_DEVICE unsigned gpf_deflate_count_tiles(unsigned chunk_size) {
  return (MAX(chunk_size, 1u) - 1) / GPF_DEFLATE_TILE_BYTES + 1;
}

/* How much more a symbol's occurrences in a tile cost if the tile joins a block than if it is
 * alone, in the units of gpf_log2(). `tile_count` is at least 1, and the totals are those of the
 * symbol's alphabet. */
GPF_HOST_DEVICE int gpf_deflate_get_excess_entropy(unsigned tile_count, unsigned tile_total,
                                                   unsigned block_count, unsigned block_total) {
  const int joined_cost =
      (int)(gpf_log2(block_total + tile_total) - gpf_log2(block_count + tile_count));
  return (int)tile_count * (joined_cost - (int)(gpf_log2(tile_total) - gpf_log2(tile_count)));
}

/* A tile starts a new block if the sum of its excess entropies is above this: about
 * the size of a header, less the gain of the earlier tiles. */
#define GPF_DEFLATE_SPLIT_ENTROPY ((int)(400 * GPF_LOG2_SCALE))
