/* The CPU's chunk encoder, with zlib as the oracle. The first two bytes select the level and the
 * history size. All buffers have their minimum sizes, so that a sanitizer detects any overrun. */
#include <stdint.h>
#include <zlib.h>

#include "deflate/encoder.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2 || size > (size_t)GPF_DEFLATE_MAX_CHUNK_BYTES)
    return -1;
  const unsigned level = data[0] % (GPF_DEFLATE_MAX_LEVEL + 1);
  const guint8 *history = data + 2;
  const guint32 history_size = MIN((size - 2) * data[1] / 256, GPF_DEFLATE_WINDOW_BYTES);
  const GpfDeflateChunk chunk = {history + history_size, size - 2 - history_size, history_size,
                                 data[0] >= 128};
  g_autofree gpointer scratch = g_malloc(gpf_deflate_get_scratch_size(chunk.size));
  g_autofree guint8 *compressed = g_malloc(gpf_deflate_get_max_output_size(chunk.size));
  g_autofree guint8 *actual = g_malloc(chunk.size + 1);
  z_stream stream = {.next_in = compressed,
                     .avail_in = gpf_deflate_encode_chunk(&chunk, level, scratch, compressed),
                     .next_out = actual,
                     .avail_out = chunk.size + 1};
  g_assert_cmpint(inflateInit2(&stream, -MAX_WBITS), ==, Z_OK);
  g_assert_cmpint(inflateSetDictionary(&stream, history, history_size), ==, Z_OK);
  g_assert_cmpint(inflate(&stream, Z_SYNC_FLUSH), ==, chunk.is_final ? Z_STREAM_END : Z_OK);
  g_assert_cmpuint(stream.avail_in, ==, 0);
  g_assert_cmpmem(actual, stream.total_out, chunk.data, chunk.size);
  inflateEnd(&stream);
  return 0;
}
