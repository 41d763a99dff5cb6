/* The bwtcompress element, with libbz2 as the oracle. */
#include <bzlib.h>

#include "compress_samples.h"
#include "support.h"

#define ANY_CAPS "application/octet-stream"
#define LEVEL_1_BLOCK_LIMIT (100000 - 19)

/* Asserts that `stream` is exactly one stream, and that it decodes to `original`. */
static void assert_stream_decodes_to(GBytes *stream, GBytes *original) {
  gsize capacity = g_bytes_get_size(original) + 1;
  char *decoded = g_malloc(capacity);
  bz_stream bz = {.next_in = (char *)g_bytes_get_data(stream, nullptr),
                  .avail_in = g_bytes_get_size(stream),
                  .next_out = decoded,
                  .avail_out = capacity};
  g_assert_cmpint(BZ2_bzDecompressInit(&bz, 0, 0), ==, BZ_OK);
  g_assert_cmpint(BZ2_bzDecompress(&bz), ==, BZ_STREAM_END);
  g_assert_cmpuint(bz.avail_in, ==, 0);
  g_autoptr(GBytes) actual = g_bytes_new_take(decoded, capacity - bz.avail_out);
  BZ2_bzDecompressEnd(&bz);
  test_assert_equal(actual, original);
}

static GBytes *compress_bytes(const char *element, GBytes *input, GRand *random,
                              gsize max_buffer_size) {
  g_autoptr(GstHarness) harness = test_harness_new(element, ANY_CAPS, GST_FORMAT_BYTES);
  g_assert_cmpint(test_harness_push_split(harness, input, random, max_buffer_size), ==,
                  GST_FLOW_OK);
  return test_harness_finish(harness);
}

static void check_round_trip(const char *element, GBytes *input, GRand *random) {
  g_autoptr(GBytes) stream = compress_bytes(element, input, random, G_MAXINT);
  assert_stream_decodes_to(stream, input);
}

static GBytes *pull_bytes(GstHarness *harness, GstClockTime *pts) {
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  g_assert_nonnull(buffer);
  gpointer data = nullptr;
  gsize size = 0;
  gst_buffer_extract_dup(buffer, 0, gst_buffer_get_size(buffer), &data, &size);
  if (pts)
    *pts = GST_BUFFER_PTS(buffer);
  return g_bytes_new_take(data, size);
}

static void test_no_input_is_an_empty_stream(void) {
  g_autoptr(GstHarness) harness = test_harness_new("bwtcompress", ANY_CAPS, GST_FORMAT_BYTES);
  g_autoptr(GBytes) stream = test_harness_finish(harness);
  g_assert_cmpmem(g_bytes_get_data(stream, nullptr), g_bytes_get_size(stream),
                  "BZh9\x17\x72\x45\x38\x50\x90\0\0\0\0", 14);
}

static void test_every_sample_round_trips(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    const gsize sizes[] = {1, g_rand_int_range(random, 2, 3000),
                           g_rand_int_range(random, 90000, 230000)};
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
      g_autoptr(GBytes) input = sample_new(sample, random, sizes[i]);
      check_round_trip("bwtcompress block-size=1", input, random);
    }
  }
}

/* A run starts 0 to 6 bytes before the block limit, so its four bytes and count may not fit. */
static void test_run_across_the_block_limit(void) {
  static const guint lengths[] = {3, 4, 256, 600};
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint unused_bytes = 0; unused_bytes <= 6; unused_bytes++) {
    for (guint i = 0; i < G_N_ELEMENTS(lengths); i++) {
      gsize start = LEVEL_1_BLOCK_LIMIT - unused_bytes;
      gsize size = start + lengths[i] + unused_bytes % 2;
      guint8 *data = g_malloc0(size);
      for (gsize index = 0; index < size; index++)
        if (index < start || index >= start + lengths[i])
          data[index] = 1 + index % 2 + 2 * g_rand_int_range(random, 0, 100);
      g_autoptr(GBytes) input = g_bytes_new_take(data, size);
      check_round_trip("bwtcompress block-size=1", input, random);
    }
  }
}

static void test_output_depends_only_on_the_input(void) {
  static const Sample samples[] = {SAMPLE_TEXT, SAMPLE_RUNS, SAMPLE_SHORT_PERIOD};
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (guint i = 0; i < G_N_ELEMENTS(samples); i++) {
    g_autoptr(GBytes) input =
        sample_new(samples[i], random, samples[i] == SAMPLE_RUNS ? 6000000 : 520000);
    g_autoptr(GBytes) whole = compress_bytes("bwtcompress block-size=1", input, random, G_MAXINT);
    g_autoptr(GBytes) split =
        compress_bytes("bwtcompress block-size=1 threads=3", input, random, 3000);
    g_autoptr(GBytes) low_memory = compress_bytes(
        "bwtcompress block-size=1 threads=1 device-memory=16", input, random, 200000);
    assert_stream_decodes_to(whole, input);
    test_assert_equal(split, whole);
    test_assert_equal(low_memory, whole);
  }
}

static void test_each_frame_is_a_stream(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GstHarness) harness =
      test_harness_new("bwtcompress block-size=1", "image/x-test", GST_FORMAT_TIME);
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  for (guint i = 0; i < 60; i++) {
    gsize size = i % 25 == 9 ? 120000 : 1 + g_rand_int(random) % (1U << i % 13);
    g_ptr_array_add(frames, sample_new(i / 2 % SAMPLE_COUNT, random, size));
    GstBuffer *buffer = gst_buffer_new_wrapped_bytes(frames->pdata[i]);
    GST_BUFFER_PTS(buffer) = i * GST_SECOND;
    g_assert_cmpint(gst_harness_push(harness, buffer), ==, GST_FLOW_OK);
  }
  for (guint i = 0; i < frames->len; i++) {
    GstClockTime pts = 0;
    g_autoptr(GBytes) stream = pull_bytes(harness, &pts);
    assert_stream_decodes_to(stream, frames->pdata[i]);
    g_assert_cmpuint(pts, ==, i * GST_SECOND);
  }
}

/* Otherwise a sink would not preroll, and another branch of a tee would deadlock. */
static void test_header_is_emitted_before_a_block_is_full(void) {
  g_autoptr(GstHarness) harness = test_harness_new("bwtcompress", ANY_CAPS, GST_FORMAT_BYTES);
  g_assert_cmpint(gst_harness_push(harness, gst_buffer_new_memdup("x", 1)), ==, GST_FLOW_OK);
  g_autoptr(GBytes) header = pull_bytes(harness, nullptr);
  g_assert_cmpmem(g_bytes_get_data(header, nullptr), g_bytes_get_size(header), "BZh9", 4);
  g_bytes_unref(test_harness_finish(harness));
}

static void test_incomplete_block_releases_input_buffer(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  g_autoptr(GBytes) input = sample_new(SAMPLE_TEXT, random, 600000);
  g_autoptr(GstHarness) harness = test_harness_new("bwtcompress", ANY_CAPS, GST_FORMAT_BYTES);
  g_autoptr(GstBuffer) buffer = gst_buffer_new_wrapped_bytes(input);
  g_assert_cmpint(gst_harness_push(harness, gst_buffer_ref(buffer)), ==, GST_FLOW_OK);
  g_autoptr(GstQuery) drain = gst_query_new_drain();
  gst_pad_peer_query(harness->srcpad, drain);
  g_assert_true(gst_buffer_is_writable(buffer));
  g_autoptr(GBytes) stream = test_harness_finish(harness);
  assert_stream_decodes_to(stream, input);
}

static void test_flush_interval_ends_streams_without_more_input(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("bwtcompress flush-interval=20000000", ANY_CAPS, GST_FORMAT_BYTES);
  static const char *const lines[] = {"the first line\n", "and a second\n"};
  for (guint i = 0; i < G_N_ELEMENTS(lines); i++) {
    g_autoptr(GBytes) line = g_bytes_new_static(lines[i], strlen(lines[i]));
    g_assert_cmpint(gst_harness_push(harness, gst_buffer_new_wrapped_bytes(line)), ==, GST_FLOW_OK);
    GByteArray *received = g_byte_array_new();
    while (received->len <= strlen("BZh9")) {
      g_autoptr(GBytes) bytes = pull_bytes(harness, nullptr);
      g_byte_array_append(received, g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
    }
    g_autoptr(GBytes) stream = g_byte_array_free_to_bytes(received);
    assert_stream_decodes_to(stream, line);
  }
  g_autoptr(GBytes) remainder = test_harness_finish(harness);
  g_assert_cmpuint(g_bytes_get_size(remainder), ==, 0);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/bwtcompress/no-input", test_no_input_is_an_empty_stream);
  test_add("/bwtcompress/samples", test_every_sample_round_trips);
  test_add("/bwtcompress/run-across-the-block-limit", test_run_across_the_block_limit);
  test_add("/bwtcompress/repeatable", test_output_depends_only_on_the_input);
  test_add("/bwtcompress/frames", test_each_frame_is_a_stream);
  test_add("/bwtcompress/early-header", test_header_is_emitted_before_a_block_is_full);
  test_add("/bwtcompress/releases-input-buffers", test_incomplete_block_releases_input_buffer);
  test_add("/bwtcompress/flush-interval", test_flush_interval_ends_streams_without_more_input);
  return g_test_run();
}
