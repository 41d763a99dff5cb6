#include "inflate_oracle.h"

#define ZLIB_CONST
#include <zlib.h>

#include "codec_run.h"
#include "deflate/inflate/streams.h"
#include "gpf/gzip_decompress.h"

static constexpr int RAW_WINDOW_BITS = -MAX_WBITS;
static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;

/* Appends the output of one stream or member, and advances `offset`. */
static gboolean run_zlib(int window_bits, const guint8 *input, gsize size, gsize *offset,
                         GByteArray *output) {
  z_stream stream = {.next_in = input + *offset, .avail_in = size - *offset};
  g_assert_cmpint(inflateInit2(&stream, window_bits), ==, Z_OK);
  int status;
  do {
    guint8 buffer[1 << 15];
    stream.next_out = buffer;
    stream.avail_out = sizeof buffer;
    status = inflate(&stream, Z_NO_FLUSH);
    g_byte_array_append(output, buffer, sizeof buffer - stream.avail_out);
  } while (status == Z_OK);
  *offset = size - stream.avail_in;
  inflateEnd(&stream);
  return status == Z_STREAM_END;
}

GBytes *inflate_with_zlib(const guint8 *input, gsize size, gboolean *is_valid, gsize *end_offset) {
  GByteArray *output = g_byte_array_new();
  *end_offset = 0;
  *is_valid = run_zlib(RAW_WINDOW_BITS, input, size, end_offset, output);
  return g_byte_array_free_to_bytes(output);
}

static void append_flush(GpfInflater *inflater, GByteArray *output) {
  g_autoptr(GError) error = nullptr;
  g_autoptr(GPtrArray) buffers = gpf_inflater_flush(inflater, &error);
  g_assert_no_error(error);
  for (guint i = 0; i < buffers->len; i++) {
    g_autoptr(GpfBytes) host = gpf_bytes_to_host(buffers->pdata[i], &error);
    g_assert_no_error(error);
    g_byte_array_append(output, host->data, host->size);
  }
}

static const guint8 *get_saved_window(gpointer window, GError **error) {
  return window;
}

static InflateResult inflate_ranges(GpfExecutor *const executors[2], const guint8 *input,
                                    gsize size, gsize range_bytes,
                                    const GpfInflaterOptions *options, GByteArray *output) {
  GpfInflateCheckpoint checkpoint;
  g_autofree guint8 *window = g_malloc0(GPF_DEFLATE_WINDOW_BYTES);
  InflateResult result = {.status = GPF_INFLATE_TRUNCATED};
  for (gsize offset = 0; result.status == GPF_INFLATE_TRUNCATED && offset <= size;
       offset += range_bytes) {
    g_autoptr(GError) error = nullptr;
    /* An exact copy, so that a sanitizer detects an access outside the range. */
    gsize range_size = MIN(range_bytes, size - offset);
    gpointer copy = g_memdup2(input + offset, range_size);
    g_autoptr(GpfBytes) range = gpf_bytes_wrap(copy, range_size, g_free, copy);
    g_autoptr(GpfInflater) inflater =
        gpf_inflater_new(executors[offset / range_bytes % 2], range, options, &error);
    g_assert_no_error(error);
    if (offset == 0)
      gpf_inflater_start_stream(inflater, 0);
    else
      g_assert_true(gpf_inflater_resume_stream(
          inflater, &checkpoint, (GpfWindowSource){get_saved_window, window}, &error));
    while ((result.status = gpf_inflater_advance(inflater, range_size, &error)) ==
           GPF_INFLATE_OUTPUT_FULL)
      append_flush(inflater, output);
    if (result.status == GPF_INFLATE_TRUNCATED) {
      gpf_inflater_save_checkpoint(inflater, &checkpoint);
      gpf_inflater_get_window(inflater, window, &error);
    }
    g_assert_no_error(error);
    append_flush(inflater, output);
    result.offset = (gint64)offset + gpf_inflater_get_offset(inflater);
    result.chunk_count += gpf_inflater_get_statistics(inflater).chunk_count;
  }
  return result;
}

InflateResult inflate_check_against_zlib(GpfExecutor *const executors[2], const guint8 *input,
                                         gsize size, gsize range_bytes,
                                         const GpfInflaterOptions *options) {
  gboolean is_valid;
  gsize end_offset;
  g_autoptr(GBytes) expected = inflate_with_zlib(input, size, &is_valid, &end_offset);
  gsize expected_size;
  const guint8 *expected_data = g_bytes_get_data(expected, &expected_size);

  g_autofree guint8 *serial_output = g_malloc(MAX(expected_size, 1));
  GpfInflateStream serial = {0, size, serial_output, .output_capacity = expected_size};
  gpf_inflate_stream(input, &serial);
  g_assert_cmpmem(serial_output, serial.output_size, expected_data, expected_size);
  g_assert_cmpint(serial.status, !=, GPF_INFLATE_OUTPUT_FULL);
  g_assert_cmpint(serial.status == GPF_INFLATE_STREAM_END, ==, is_valid);
  g_assert_true(!is_valid || serial.end_offset == end_offset);

  g_autoptr(GByteArray) output = g_byte_array_new();
  InflateResult result = inflate_ranges(executors, input, size, range_bytes, options, output);
  g_assert_cmpint(result.status, ==, serial.status);
  g_assert_cmpint(result.offset, ==, serial.end_offset);
  g_assert_cmpmem(output->data, output->len, expected_data, expected_size);
  return result;
}

static gboolean gunzip_with_zlib(const guint8 *input, gsize size, GByteArray *output) {
  gsize offset = 0;
  do {
    if (!run_zlib(GZIP_WINDOW_BITS, input, size, &offset, output))
      return FALSE;
  } while (offset < size && input[offset] != 0);
  while (offset < size && input[offset] == 0)
    offset++;
  return offset == size;
}

char *gzip_check_against_zlib(GpfContext *context, const guint8 *input, gsize size,
                              gsize batch_bytes) {
  g_autoptr(GByteArray) expected = g_byte_array_new();
  gboolean is_valid = gunzip_with_zlib(input, size, expected);

  g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(input, size, nullptr, nullptr);
  g_auto(CodecResult) result =
      codec_run((CodecSetup){context, batch_bytes, batch_bytes < size ? 3 : 0},
                gpf_gzip_decompressor_new(), &bytes, 1);
  g_autoptr(GBytes) output = codec_result_get_bytes(&result);
  if (is_valid)
    g_assert_cmpstr(result.error, ==, nullptr);
  g_assert_cmpint(result.error == nullptr, ==, is_valid);
  g_assert_cmpuint(result.ends->len, ==, is_valid ? 1 : 0);
  g_assert_cmpmem(g_bytes_get_data(output, nullptr), g_bytes_get_size(output), expected->data,
                  expected->len);
  return g_strdup(result.error);
}
