#include "deflate/inflate/search.h"

static const guint8 *get_space_table(void) {
  static guint8 storage[GPF_CODE_SPACE_TABLE_SIZE];
  static const guint8 *table;
  if (g_once_init_enter(&table)) {
    for (guint i = 0; i < GPF_CODE_SPACE_TABLE_SIZE; i++)
      storage[i] = gpf_get_precode_space(i);
    g_once_init_leave(&table, storage);
  }
  return table;
}

bool gpf_inflate_find_candidate(GpfBitReader *reader, guint64 end) {
  const guint8 *space_table = get_space_table();
  const guint8 *data = reader->data;
  for (gsize offset = reader->position / 8; 8 * offset < end && offset + 16 <= reader->size;
       offset += GPF_SEARCH_STEP_BITS / 8) {
    guint64 bits = gpf_load_le64(data + offset);
    for (guint32 matches = gpf_match_header_fields(bits); matches; matches &= matches - 1) {
      guint bit = __builtin_ctz(matches);
      guint64 lengths = gpf_load_le64(data + offset + (bit + 17) / 8) >> (bit + 17) % 8;
      guint64 position = 8 * offset + bit;
      if (G_UNLIKELY(gpf_is_precode_complete(space_table, bits >> bit, lengths)) &&
          position >= reader->position && position < end &&
          gpf_is_header_valid(data, reader->size, position)) {
        reader->position = position;
        return true;
      }
    }
  }
  return false;
}
