/* Sequential references for the stages of bzip2 compression. They share no code with the codec. */
#pragma once

#include <glib.h>

/* Appends up to `limit` bytes to `block_data`. Returns the number of input bytes that they hold. */
gsize encode_runs_reference(const guint8 *input, gsize size, guint limit, GByteArray *block_data);

/* Writes the last column, and returns the origin: the first of the rows that equal the block. */
guint32 sort_block_reference(const guint8 *block_data, guint size, guint8 *column);

/* Returns guint16 symbols, including the end-of-block symbol. */
GArray *move_to_front_reference(const guint8 *column, guint size);

/* Returns the block whose last column is `column`. */
guint8 *invert_block_sort_reference(const guint8 *column, guint32 size, guint32 origin);
