#include "compress_reference.h"

#include <stdlib.h>
#include <string.h>

gsize encode_runs_reference(const guint8 *input, gsize size, guint limit, GByteArray *block_data) {
  gsize consumed = 0;
  for (guint start = block_data->len; consumed < size;) {
    guint run = 1;
    while (run < 255 && consumed + run < size && input[consumed + run] == input[consumed])
      run++;
    if (block_data->len - start + (run < 4 ? run : 5) > limit)
      break;
    g_byte_array_append(block_data, input + consumed, MIN(run, 4));
    if (run >= 4)
      g_byte_array_append(block_data, &(guint8){run - 4}, 1);
    consumed += run;
  }
  return consumed;
}

static int compare_keys(const void *a, const void *b) {
  return (*(const guint64 *)a > *(const guint64 *)b) - (*(const guint64 *)a < *(const guint64 *)b);
}

/* Prefix doubling, on keys of two ranks and a position, 20 bits each. */
guint32 sort_block_reference(const guint8 *block_data, guint size, guint8 *column) {
  g_autofree guint64 *keys = g_new(guint64, size);
  g_autofree guint64 *ranks = g_new(guint64, size);
  for (guint i = 0; i < size; i++)
    ranks[i] = block_data[i];
  for (guint depth = 1; depth <= size; depth *= 2) {
    for (guint i = 0; i < size; i++)
      keys[i] = ranks[i] << 40 | ranks[(i + depth) % size] << 20 | i;
    qsort(keys, size, sizeof *keys, compare_keys);
    for (guint row = 0, rank = 0; row < size; row++) {
      rank = keys[row] >> 20 == keys[rank] >> 20 ? rank : row;
      ranks[keys[row] & 0xfffff] = rank;
      column[row] = block_data[((keys[row] & 0xfffff) + size - 1) % size];
    }
  }
  return ranks[0];
}

GArray *move_to_front_reference(const guint8 *column, guint size) {
  guint8 list[256] = {0};
  guint used_count = 0;
  for (guint value = 0; value < 256; value++)
    if (memchr(column, value, size))
      list[used_count++] = value;

  GArray *symbols = g_array_new(FALSE, FALSE, sizeof(guint16));
  for (guint i = 0, run = 0; i <= size; i++) {
    guint position = i < size ? (guint8 *)memchr(list, column[i], used_count) - list : used_count;
    if (position == 0) {
      run++;
      continue;
    }
    for (; run > 0; run = (run - 1) / 2)
      g_array_append_vals(symbols, &(guint16){(run - 1) % 2}, 1);
    g_array_append_vals(symbols, &(guint16){position + 1}, 1);
    if (i < size) {
      memmove(list + 1, list, position);
      list[0] = column[i];
    }
  }
  return symbols;
}

guint8 *invert_block_sort_reference(const guint8 *column, guint32 size, guint32 origin) {
  guint32 starts[257] = {0};
  for (guint32 row = 0; row < size; row++)
    starts[column[row] + 1]++;
  for (guint value = 0; value < 256; value++)
    starts[value + 1] += starts[value];
  g_autofree guint32 *next = g_new(guint32, size);
  for (guint32 row = 0; row < size; row++)
    next[starts[column[row]]++] = row << 8 | column[row];
  guint8 *block_data = g_malloc(size);
  for (guint32 i = 0, row = origin; i < size; i++, row = next[row] >> 8)
    block_data[i] = next[row];
  return block_data;
}
