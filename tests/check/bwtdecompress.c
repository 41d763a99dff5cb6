/* The decompressor and the bwtdecompress element, with libbz2 as the oracle. */
#include "bzip2_oracle.h"
#include "gpf/bzip2_decompress.h"
#include "support.h"

#define CAPS "application/x-bzip"

/* The bitmap of these byte values equals the block magic. */
static const guint8 magic_alphabet[] = {0x02, 0x03, 0x07, 0x09, 0x0f, 0x11, 0x13, 0x14, 0x17, 0x1a,
                                        0x1d, 0x1e, 0x21, 0x23, 0x26, 0x27, 0x29, 0x2b, 0x2c, 0x2f};

static void append_bytes(GByteArray *destination, GBytes *bytes) {
  g_byte_array_append(destination, g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
}

/* Runs, repeats and noise over a random subset of the byte values. */
static GBytes *make_data(GRand *random, gsize size) {
  guint8 *data = g_malloc(size);
  int values = 1 << g_rand_int_range(random, 0, 9);
  for (gsize i = 0; i < size;) {
    gsize length = g_rand_int_range(random, 1, 2 << g_rand_int_range(random, 0, 9));
    gsize distance = g_rand_int_range(random, 0, 3) * g_rand_int_range(random, 0, 4);
    for (gsize end = MIN(size, i + length); i < end; i++)
      data[i] = distance > 0 && distance <= i ? data[i - distance]
                                              : 37 * g_rand_int_range(random, 0, values);
  }
  return g_bytes_new_take(data, size);
}

static GBytes *compress_bytes(GBytes *data, int level) {
  return bzip2_compress_with_libbz2(g_bytes_get_data(data, nullptr), g_bytes_get_size(data), level);
}

/* Concatenated streams of several levels, some of them empty. */
static GByteArray *make_streams(GRand *random, int count, int max_bytes) {
  GByteArray *streams = g_byte_array_new();
  for (int i = 0; i < count; i++) {
    g_autoptr(GBytes) data =
        make_data(random, i % 5 == 2 ? 0 : g_rand_int_range(random, 1, max_bytes));
    g_autoptr(GBytes) stream = compress_bytes(data, g_rand_int_range(random, 1, 4));
    append_bytes(streams, stream);
  }
  return streams;
}

static void assert_valid(GpfExecutor *executor, const GByteArray *input, gsize batch_bytes) {
  g_autofree char *message = bzip2_check_against_libbz2(gpf_executor_get_context(executor),
                                                        input->data, input->len, batch_bytes);
  g_assert_cmpstr(message, ==, nullptr);
}

static void test_concatenated_streams_split_at_any_offset(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GByteArray) small = make_streams(random, 4, 60);
  for (gsize batch_bytes = 1; batch_bytes < 12; batch_bytes += 5)
    assert_valid(executor, small, batch_bytes);
  g_autoptr(GByteArray) large = make_streams(random, 6, 250000);
  assert_valid(executor, large, 30011);
}

static void test_every_truncation_is_an_error(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GByteArray) input = make_streams(random, 2, 30);
  int valid_count = 0;
  for (guint size = 0; size <= input->len; size++) {
    g_autofree char *message =
        bzip2_check_against_libbz2(gpf_executor_get_context(executor), input->data, size, 1000);
    g_autofree char *offset_text = g_strdup_printf("at byte offset %u.", size);
    g_assert_true(!message || strstr(message, offset_text));
    valid_count += !message;
  }
  g_assert_cmpint(valid_count, ==, 2);
}

/* Three rows of the bitmap of byte values form one magic, so the bitmap can hold five. */
static void test_false_magics_in_every_block(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (int count = 1; count <= 5; count += 4) {
    g_autoptr(GByteArray) data = g_byte_array_new();
    for (int i = 0; i < 120000; i++) {
      guint8 value = magic_alphabet[g_rand_int_range(random, 0, sizeof magic_alphabet)] +
                     48 * g_rand_int_range(random, 0, count);
      g_byte_array_append(data, &value, 1);
    }
    g_autoptr(GByteArray) input =
        g_bytes_unref_to_array(bzip2_compress_with_libbz2(data->data, data->len, 1));
    assert_valid(executor, input, 40000);
  }
}

static void test_block_count_exceeds_prescan_capacity(void) {
  g_autoptr(GpfContext) context = gpf_context_new(0);
  if (test_get_backend() == GPF_BACKEND_CUDA)
    g_assert_true(gpf_context_open_gpu(context, -1, 16 * GPF_MIB, nullptr));
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GByteArray) input =
      make_streams(random, test_get_backend() == GPF_BACKEND_CUDA ? 120 : 5500, 40);
  g_assert_null(bzip2_check_against_libbz2(context, input->data, input->len, input->len));
}

static void mutate(GRand *random, GByteArray *input) {
  /* Most fields are in the first bytes. */
  guint index =
      g_rand_int_range(random, 0, g_rand_boolean(random) ? MIN(60, input->len) : input->len);
  guint8 copy[12];
  guint size = MIN(sizeof copy, input->len - index);
  switch (g_rand_int_range(random, 0, 8)) {
  case 0:
    g_byte_array_remove_index(input, index);
    break;
  case 1:
    input->data[index] = g_rand_int(random);
    break;
  case 2:
    memcpy(copy, input->data + index, size);
    g_byte_array_append(input, copy, size);
    break;
  default:
    input->data[index] ^= 1 << g_rand_int_range(random, 0, 8);
  }
}

static void test_mutations_agree_with_libbz2(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  int iteration_count = g_test_thorough() ? 5000 : 200;
  int failure_count = 0;
  for (int iteration = 0; iteration < iteration_count; iteration++) {
    g_autoptr(GByteArray) input =
        make_streams(random, 1 + iteration % 2, iteration % 8 ? 2000 : 40000);
    for (int i = 0; i <= iteration % 3 / 2; i++)
      mutate(random, input);
    if (iteration % 4 < 2)
      bzip2_repair_block_crc(input->data, input->len);
    g_autofree char *message =
        bzip2_check_against_libbz2(gpf_executor_get_context(executor), input->data, input->len,
                                   input->len / (1 + iteration % 3) + 1);
    failure_count += message != nullptr;
  }
  g_assert_cmpint(failure_count, >, iteration_count / 2);
  g_assert_cmpint(failure_count, <, iteration_count);
}

static guint64 estimate_cost(const guint8 *data, gsize size) {
  g_autoptr(GBytes) stream = bzip2_compress_with_libbz2(data, size, 1);
  g_autoptr(GpfBytes) input =
      gpf_bytes_wrap(g_bytes_get_data(stream, nullptr), g_bytes_get_size(stream), nullptr, nullptr);
  return gpf_bzip2_estimate_cpu_cost(input);
}

/* Both inputs compress to one block of about 40 bytes. */
static void test_cpu_cost_scales_with_output_size(void) {
  enum { LARGE = 5000000, SMALL = 20001 };
  g_autofree guint8 *data = g_malloc0(LARGE);
  g_assert_cmpuint(estimate_cost(data, LARGE), >, LARGE / 100);
  for (int i = 0; i < SMALL; i++)
    data[i] = i == 0 ? 'b' : "ac"[i % 2];
  g_assert_cmpuint(estimate_cost(data, SMALL), >, SMALL / 5);
  g_assert_cmpuint(estimate_cost(data, SMALL), <, SMALL / 3);
}

static void test_element_accepts_buffers_of_any_size(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  g_autoptr(GBytes) data = make_data(random, 500000);
  g_autoptr(GBytes) input = compress_bytes(data, 1);
  for (gsize max_buffer_size = 300; max_buffer_size < 100000; max_buffer_size *= 100) {
    g_autoptr(GstHarness) harness = test_harness_new("bwtdecompress", CAPS, GST_FORMAT_BYTES);
    g_assert_cmpint(test_harness_push_split(harness, input, random, max_buffer_size), ==,
                    GST_FLOW_OK);
    g_autoptr(GBytes) output = test_harness_finish(harness);
    test_assert_equal(output, data);
  }
}

static void assert_next_buffer(GstHarness *harness, GBytes *expected, GstClockTime timestamp) {
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  gsize size = g_bytes_get_size(expected);
  g_assert_nonnull(buffer);
  g_assert_cmpuint(gst_buffer_get_size(buffer), ==, size);
  g_assert_true(size == 0 ||
                gst_buffer_memcmp(buffer, 0, g_bytes_get_data(expected, nullptr), size) == 0);
  g_assert_cmpuint(GST_BUFFER_PTS(buffer), ==, timestamp);
}

static void test_whole_stream_needs_no_more_input(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(7);
  g_autoptr(GstHarness) harness = test_harness_new("bwtdecompress", CAPS, GST_FORMAT_BYTES);
  for (int i = 0; i < 3; i++) {
    g_autoptr(GBytes) data = make_data(random, 3000);
    g_autoptr(GBytes) stream = compress_bytes(data, 9);
    g_assert_cmpint(test_harness_push_split(harness, stream, random, 100), ==, GST_FLOW_OK);
    assert_next_buffer(harness, data, GST_CLOCK_TIME_NONE);
  }
}

static GstFlowReturn push_frame(GstHarness *harness, GBytes *bytes, GstClockTime timestamp) {
  GstBuffer *buffer = gst_buffer_new_wrapped_bytes(bytes);
  GST_BUFFER_PTS(buffer) = timestamp;
  return gst_harness_push(harness, buffer);
}

static void test_frames_with_concatenated_or_empty_streams(void) {
  enum { FRAMES = 40 };
  g_autoptr(GRand) random = g_rand_new_with_seed(8);
  g_autoptr(GstHarness) harness =
      test_harness_new("bwtdecompress framing=frame", CAPS, GST_FORMAT_TIME);
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  for (int i = 0; i < FRAMES; i++) {
    GByteArray *frame = g_byte_array_new();
    GByteArray *compressed = g_byte_array_new();
    for (int stream = 0; stream <= i % 3; stream++) {
      g_autoptr(GBytes) data = make_data(random, i % 7 == 1 ? 0 : g_rand_int_range(random, 0, 900));
      g_autoptr(GBytes) bytes = compress_bytes(data, 1);
      append_bytes(frame, data);
      append_bytes(compressed, bytes);
    }
    g_ptr_array_add(frames, g_byte_array_free_to_bytes(frame));
    g_autoptr(GBytes) input = g_byte_array_free_to_bytes(compressed);
    g_assert_cmpint(push_frame(harness, input, i * GST_SECOND), ==, GST_FLOW_OK);
  }
  for (int i = 0; i < FRAMES; i++)
    assert_next_buffer(harness, frames->pdata[i], i * GST_SECOND);
}

static void test_truncated_frame_does_not_read_next_frame(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(9);
  g_autoptr(GstHarness) harness =
      test_harness_new("bwtdecompress framing=frame", CAPS, GST_FORMAT_TIME);
  g_autoptr(GBytes) data = make_data(random, 50000);
  g_autoptr(GBytes) stream = compress_bytes(data, 1);
  g_autoptr(GBytes) prefix = g_bytes_new_from_bytes(stream, 0, 200);
  g_autoptr(GBytes) suffix = g_bytes_new_from_bytes(stream, 200, g_bytes_get_size(stream) - 200);
  push_frame(harness, stream, 0);
  push_frame(harness, prefix, 1);
  push_frame(harness, suffix, 2);
  g_autoptr(GBytes) output = test_harness_finish(harness);
  test_assert_equal(output, data);
  g_autofree char *message = test_harness_pop_message(harness, GST_MESSAGE_ERROR);
  g_assert_cmpstr(message, ==,
                  "Truncated input: unexpected end of stream in block 1 at byte offset 200.");
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/bwtdecompress/concatenated-streams-split-at-any-offset",
           test_concatenated_streams_split_at_any_offset);
  test_add("/bwtdecompress/every-truncation-is-an-error", test_every_truncation_is_an_error);
  test_add("/bwtdecompress/false-magics-in-every-block", test_false_magics_in_every_block);
  test_add("/bwtdecompress/block-count-exceeds-prescan-capacity",
           test_block_count_exceeds_prescan_capacity);
  test_add("/bwtdecompress/mutations-agree-with-libbz2", test_mutations_agree_with_libbz2);
  test_add("/bwtdecompress/cpu-cost-scales-with-output-size",
           test_cpu_cost_scales_with_output_size);
  test_add("/bwtdecompress/buffers-of-any-size", test_element_accepts_buffers_of_any_size);
  test_add("/bwtdecompress/whole-stream-needs-no-more-input",
           test_whole_stream_needs_no_more_input);
  test_add("/bwtdecompress/frames-with-concatenated-or-empty-streams",
           test_frames_with_concatenated_or_empty_streams);
  test_add("/bwtdecompress/truncated-frame-does-not-read-next-frame",
           test_truncated_frame_does_not_read_next_frame);
  return g_test_run();
}
