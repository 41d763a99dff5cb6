/* Generates deflate streams and gzip members for the decompression tests. */
#pragma once

#include <glib.h>

/* Words, runs and noise, which compress about 3 to 1. */
GBytes *inflate_generate_text(GRand *random, gsize size);

/* A raw stream from zlib. `memory_level`, 1 to 9, sets the size of its blocks. */
GBytes *inflate_compress_with_zlib(GBytes *data, int level, int memory_level, int strategy);

/* A valid raw stream that no ordinary encoder writes: blocks of every type, with random codes of
 * up to 15 bits, random run-length coding, and any lengths and distances. */
GBytes *inflate_generate_stream(GRand *random, guint block_count, guint max_block_symbols);

/* Appends a member with the optional header fields that `flags` selects. */
void gzip_append_member(GByteArray *file, GBytes *stream, guint8 flags);
