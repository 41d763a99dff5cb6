#include "bzip2_oracle.h"

#include <bzlib.h>
#include <string.h>

#include "bzip2/format.h"
#include "codec_run.h"
#include "common/crc_cpu.h"
#include "gpf/bzip2_decompress.h"
#include "gpf/session.h"

typedef struct {
  GByteArray *output;
  gboolean has_error;
  gboolean has_warning;
  char *message;
} DecodeResult;

/* Passes libbz2 one byte at a time, so that it never reads past the end of a block, and keeps only
 * the output of verified blocks. Returns libbz2's last status. */
static int decode_stream_with_libbz2(const guint8 *input, gsize size, gsize *consumed,
                                     GByteArray *output) {
  bz_stream stream = {0};
  int status = BZ2_bzDecompressInit(&stream, 0, FALSE);
  while (status == BZ_OK && *consumed < size) {
    guint verified_size = output->len;
    stream.next_in = (char *)input + (*consumed)++;
    stream.avail_in = 1;
    do {
      char buffer[16384];
      stream.next_out = buffer;
      stream.avail_out = sizeof buffer;
      status = BZ2_bzDecompress(&stream);
      g_byte_array_append(output, (guint8 *)buffer, sizeof buffer - stream.avail_out);
    } while (status == BZ_OK && stream.avail_out == 0);
    if (status < 0)
      g_byte_array_set_size(output, verified_size);
  }
  BZ2_bzDecompressEnd(&stream);
  return status;
}

static void classify_trailing_bytes(const guint8 *bytes, gsize size, DecodeResult *expected) {
  guint64 last_bits = 0;
  for (gsize i = 0; i < 8 * size; i++) {
    last_bits = (last_bits << 1 | (bytes[i / 8] >> (7 - i % 8) & 1)) & 0xffffffffffff;
    expected->has_error |= i >= 47 && last_bits == 0x314159265359;
    expected->has_warning |= last_bits != 0;
  }
  expected->has_warning &= !expected->has_error;
}

static DecodeResult run_reference_decoder(const guint8 *input, gsize size) {
  DecodeResult expected = {.output = g_byte_array_new()};
  gsize consumed = 0;
  do {
    gsize start = consumed;
    int status = decode_stream_with_libbz2(input, size, &consumed, expected.output);
    if (status == BZ_DATA_ERROR_MAGIC && start > 0) {
      classify_trailing_bytes(input + start, size - start, &expected);
      break;
    }
    expected.has_error = status != BZ_STREAM_END;
  } while (consumed < size && !expected.has_error);
  return expected;
}

static gboolean on_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  g_byte_array_append(((DecodeResult *)data)->output, output->data, output->size);
  return TRUE;
}

static void on_error(gpointer data, const GError *error) {
  g_assert_true(error->code == GPF_ERROR_CORRUPT || error->code == GPF_ERROR_WRONG_TYPE);
  ((DecodeResult *)data)->has_error = TRUE;
  ((DecodeResult *)data)->message = g_strdup(error->message);
}

static void on_warning(gpointer data, guint64 stream_index, const char *message) {
  ((DecodeResult *)data)->has_warning = TRUE;
}

static DecodeResult run_decompressor(GpfContext *context, const guint8 *input, gsize size,
                                     gsize batch_bytes) {
  DecodeResult actual = {.output = g_byte_array_new()};
  GpfSink sink = {.emit = on_output, .fail = on_error, .warn = on_warning, .data = &actual};
  g_autoptr(GpfPolicy) policy = create_fixed_policy(context);
  GpfCodecSession *session = gpf_codec_session_new(policy, gpf_bzip2_decompressor_new(), &sink);
  for (gsize offset = 0; offset < size; offset += batch_bytes) {
    g_autoptr(GpfBytes) batch =
        gpf_bytes_wrap(input + offset, MIN(batch_bytes, size - offset), nullptr, nullptr);
    if (!gpf_codec_session_write(session, batch, 0) || !gpf_codec_session_drain(session))
      break;
  }
  gpf_codec_session_finish(session);
  gpf_codec_session_free(session);
  return actual;
}

char *bzip2_check_against_libbz2(GpfContext *context, const guint8 *input, gsize size,
                                 gsize batch_bytes) {
  DecodeResult expected = run_reference_decoder(input, size);
  DecodeResult actual = run_decompressor(context, input, size, batch_bytes);
  if (!expected.has_error)
    g_assert_cmpstr(actual.message, ==, nullptr);
  g_assert_cmpint(actual.has_error, ==, expected.has_error);
  g_assert_cmpint(actual.has_warning, ==, expected.has_warning);
  g_assert_cmpmem(actual.output->data, actual.output->len, expected.output->data,
                  expected.output->len);
  g_byte_array_unref(actual.output);
  g_byte_array_unref(expected.output);
  return actual.message;
}

void bzip2_repair_block_crc(guint8 *input, gsize size) {
  constexpr gsize crc_offset = GPF_BZ_HEADER_BYTES + GPF_BZ_MAGIC_BITS / 8;
  bz_stream stream = {.next_in = (char *)input, .avail_in = size};
  guint32 crc = 0;
  int status = BZ2_bzDecompressInit(&stream, 0, FALSE);
  while (status == BZ_OK && stream.avail_out == 0) {
    char buffer[16384];
    stream.next_out = buffer;
    stream.avail_out = sizeof buffer;
    status = BZ2_bzDecompress(&stream);
    crc = gpf_crc_bzip2_update(crc, (guint8 *)buffer, sizeof buffer - stream.avail_out);
  }
  BZ2_bzDecompressEnd(&stream);
  crc = GUINT32_TO_BE(crc);
  if (status == BZ_DATA_ERROR && size >= crc_offset + sizeof crc)
    memcpy(input + crc_offset, &crc, sizeof crc);
}

GBytes *bzip2_compress_with_libbz2(gconstpointer data, gsize size, int level) {
  /* The output bound from libbz2's manual. */
  unsigned compressed_size = size + size / 100 + 600;
  char *compressed = g_malloc(compressed_size);
  int status = BZ2_bzBuffToBuffCompress(compressed, &compressed_size, (char *)(size ? data : ""),
                                        size, level, 0, 0);
  g_assert_cmpint(status, ==, BZ_OK);
  return g_bytes_new_take(compressed, compressed_size);
}
