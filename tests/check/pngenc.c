/* gpupngenc in a harness. */
#include <gst/video/video.h>

#include "gpf/png_codec.h"
#include "png_images.h"
#include "png_reader.h"
#include "support.h"

#define RGB_CAPS(width, height)                                                                    \
  "video/x-raw,format=RGB,framerate=25/1,width=" #width ",height=" #height
#define FRAME_DURATION (GST_SECOND / 25)

/* Widths are multiples of four, so rows have no padding. The first byte is the frame's index. */
static GstBuffer *create_frame(guint index, guint width, guint height) {
  guint8 *pixels = test_generate_image(index % TEST_PATTERN_COUNT, width, height, 3);
  pixels[0] = index;
  GstBuffer *buffer = gst_buffer_new_wrapped(pixels, 3 * width * height);
  GST_BUFFER_PTS(buffer) = index * FRAME_DURATION;
  GST_BUFFER_DURATION(buffer) = FRAME_DURATION;
  return buffer;
}

static void push_frame(GstHarness *harness, guint index, guint width, guint height) {
  g_assert_cmpint(gst_harness_push(harness, create_frame(index, width, height)), ==, GST_FLOW_OK);
}

static void expect_frame(GstHarness *harness, guint index, guint width, guint height) {
  g_autoptr(GstBuffer) output = gst_harness_pull(harness);
  g_autoptr(GstBuffer) input = create_frame(index, width, height);
  g_assert_cmpuint(GST_BUFFER_PTS(output), ==, GST_BUFFER_PTS(input));
  g_assert_cmpuint(GST_BUFFER_DURATION(output), ==, FRAME_DURATION);
  g_assert_false(GST_BUFFER_FLAG_IS_SET(output, GST_BUFFER_FLAG_DELTA_UNIT));

  GstMapInfo map;
  g_assert_true(gst_buffer_map(output, &map, GST_MAP_READ));
  g_auto(TestImage) image = test_read_png(map.data, map.size);
  gst_buffer_unmap(output, &map);
  g_assert_cmpuint(image.width, ==, width);
  g_assert_cmpuint(image.height, ==, height);
  g_assert_cmpint(
      gst_buffer_memcmp(input, 0, g_bytes_get_data(image.rows, nullptr), 3 * width * height), ==,
      0);
}

static void test_order_and_timestamps_are_preserved(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("gpupngenc threads=5", RGB_CAPS(64, 80), GST_FORMAT_TIME);
  for (guint i = 0; i < 40; i++)
    push_frame(harness, i, 64, 80);
  gst_harness_push_event(harness, gst_event_new_eos());
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 40);
  for (guint i = 0; i < 40; i++)
    expect_frame(harness, i, 64, 80);
}

static void test_a_frame_does_not_wait_for_the_next(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(64, 48), GST_FORMAT_TIME);
  push_frame(harness, 1, 64, 48);
  expect_frame(harness, 1, 64, 48);
  g_assert_cmpuint(gst_harness_query_latency(harness), >, 0);
}

static void test_the_size_changes_in_mid_stream(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(200, 90), GST_FORMAT_TIME);
  for (guint i = 0; i < 4; i++)
    push_frame(harness, i, 200, 90);
  gst_harness_set_src_caps_str(harness, RGB_CAPS(4, 7));
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 4);
  push_frame(harness, 4, 4, 7);
  for (guint i = 0; i < 4; i++)
    expect_frame(harness, i, 200, 90);
  expect_frame(harness, 4, 4, 7);

  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_caps_from_string("image/png,width=4,height=7,framerate=25/1");
  g_assert_true(gst_caps_is_subset(caps, expected));
}

/* Frames that are pushed in a burst are queued, so the level changes between queued frames. */
static void test_each_frame_uses_the_level_set_at_its_push(void) {
  enum { FRAME_COUNT = 30, RAW_BYTES = 3 * 64 * 80 };
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(64, 80), GST_FORMAT_TIME);
  for (guint i = 0; i < FRAME_COUNT; i++) {
    g_object_set(harness->element, "compression-level", i / 4 % 2, nullptr);
    push_frame(harness, i * TEST_PATTERN_COUNT + TEST_FLAT, 64, 80);
  }
  for (guint i = 0; i < FRAME_COUNT; i++) {
    g_autoptr(GstBuffer) file = gst_harness_pull(harness);
    g_assert_cmpint(gst_buffer_get_size(file) < RAW_BYTES, ==, i / 4 % 2);
  }
}

static void test_the_video_meta_gives_offset_and_stride(void) {
  enum { WIDTH = 20, HEIGHT = 9, OFFSET = 5, STRIDE = 3 * WIDTH + 13 };
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(20, 9), GST_FORMAT_TIME);
  g_autoptr(GstBuffer) unpadded = create_frame(1, WIDTH, HEIGHT);
  guint8 *rows = g_malloc0(OFFSET + HEIGHT * STRIDE);
  for (gsize y = 0; y < HEIGHT; y++)
    gst_buffer_extract(unpadded, y * 3 * WIDTH, rows + OFFSET + y * STRIDE, 3 * WIDTH);
  GstBuffer *padded = gst_buffer_new_wrapped(rows, OFFSET + HEIGHT * STRIDE);
  gst_buffer_copy_into(padded, unpadded, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_buffer_add_video_meta_full(padded, GST_VIDEO_FRAME_FLAG_NONE, GST_VIDEO_FORMAT_RGB, WIDTH,
                                 HEIGHT, 1, (gsize[GST_VIDEO_MAX_PLANES]){OFFSET},
                                 (int[GST_VIDEO_MAX_PLANES]){STRIDE});
  gst_harness_push(harness, padded);
  expect_frame(harness, 1, WIDTH, HEIGHT);
}

static void test_a_snapshot_is_exactly_one_frame(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("gpupngenc snapshot=true", RGB_CAPS(8, 8), GST_FORMAT_TIME);
  for (guint i = 0; i < 3; i++)
    g_assert_cmpint(gst_harness_push(harness, create_frame(i, 8, 8)), ==, GST_FLOW_EOS);
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 1);
  expect_frame(harness, 0, 8, 8);
}

static void test_a_flush_discards_earlier_frames(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(96, 64), GST_FORMAT_TIME);
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  for (guint iteration = 0; iteration < 8; iteration++) {
    for (guint i = 0; i < iteration; i++)
      push_frame(harness, i, 96, 64);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    while (gst_harness_buffers_in_queue(harness) > 0)
      gst_buffer_unref(gst_harness_pull(harness));
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    push_frame(harness, 100, 96, 64);
    expect_frame(harness, 100, 96, 64);
  }
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
}

static void test_stopping_with_frames_in_flight_releases_them(void) {
  g_autoptr(GstBuffer) frame = create_frame(1, 96, 64);
  for (guint iteration = 0; iteration < 10; iteration++) {
    GstHarness *harness = test_harness_new("gpupngenc", RGB_CAPS(96, 64), GST_FORMAT_TIME);
    for (guint i = 0; i < iteration; i++)
      gst_harness_push(harness, gst_buffer_ref(frame));
    test_harness_free(harness);
    g_assert_true(gst_buffer_is_writable(frame));
  }
}

/* Blocks the push until the element stops, as a paused sink does. */
static GstPadProbeReturn block_buffer(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  return GST_PAD_PROBE_OK;
}

static void test_stopping_without_eos_warns_of_discarded_bytes(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(8, 8), GST_FORMAT_TIME);
  push_frame(harness, 0, 8, 8);
  expect_frame(harness, 0, 8, 8);
  gst_element_set_state(harness->element, GST_STATE_READY);
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_WARNING));

  g_autoptr(GstHarness) blocked = test_harness_new("gpupngenc", RGB_CAPS(8, 8), GST_FORMAT_TIME);
  gst_pad_add_probe(blocked->element->srcpads->data,
                    GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER, block_buffer, nullptr,
                    nullptr);
  push_frame(blocked, 0, 8, 8);
  gst_element_set_state(blocked->element, GST_STATE_READY);
  test_harness_expect_message(blocked, GST_MESSAGE_WARNING, "* 192 bytes *");
}

static void test_a_short_buffer_is_an_error_after_the_valid_frames(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(96, 64), GST_FORMAT_TIME);
  for (guint i = 0; i < 4; i++)
    push_frame(harness, i, 96, 64);
  for (guint i = 4; i < 8; i++)
    gst_harness_push(harness, create_frame(i, 96, i < 6 ? 63 : 64));
  g_autoptr(GstQuery) drain = gst_query_new_drain();
  gst_pad_peer_query(harness->srcpad, drain);
  g_assert_cmpint(gst_harness_push(harness, create_frame(8, 96, 64)), ==, GST_FLOW_ERROR);
  test_harness_expect_message(harness, GST_MESSAGE_ERROR,
                              "*Invalid layout of plane 0: 64 rows of 288 bytes*");
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 4);
  for (guint i = 0; i < 4; i++)
    expect_frame(harness, i, 96, 64);
}

static void test_oversized_caps_are_rejected(void) {
  g_autoptr(GstHarness) wide =
      test_harness_new("gpupngenc", RGB_CAPS(16777217, 1), GST_FORMAT_TIME);
  test_harness_expect_message(wide, GST_MESSAGE_ERROR,
                              "*size 16777217x1*must be from 1 to 16777216*");
  g_autoptr(GstHarness) oversized =
      test_harness_new("gpupngenc", RGB_CAPS(30000, 30000), GST_FORMAT_TIME);
  test_harness_expect_message(oversized, GST_MESSAGE_ERROR, "*2 GiB*");
}

static void test_allocation_query_proposes_a_gpf_memory_pool(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", RGB_CAPS(320, 90), GST_FORMAT_TIME);
  g_autoptr(GstCaps) caps = gst_caps_from_string(RGB_CAPS(320, 90));
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, TRUE);
  g_assert_true(gst_pad_peer_query(harness->srcpad, query));
  g_assert_true(gst_query_find_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr));
  g_autoptr(GstBufferPool) pool = nullptr;
  gst_query_parse_nth_allocation_pool(query, 0, &pool, nullptr, nullptr, nullptr);
  g_assert_true(gst_buffer_pool_set_active(pool, TRUE));

  GstBuffer *buffer = nullptr;
  g_assert_cmpint(gst_buffer_pool_acquire_buffer(pool, &buffer, nullptr), ==, GST_FLOW_OK);
  g_assert_true(gst_memory_is_type(gst_buffer_peek_memory(buffer, 0), "GpfMemory"));
  g_autoptr(GstBuffer) frame = create_frame(1, 320, 90);
  GstMapInfo map;
  g_assert_true(gst_buffer_map(buffer, &map, GST_MAP_WRITE));
  gst_buffer_extract(frame, 0, map.data, map.size);
  gst_buffer_unmap(buffer, &map);
  gst_buffer_copy_into(buffer, frame, GST_BUFFER_COPY_TIMESTAMPS, 0, -1);
  gst_harness_push(harness, buffer);
  expect_frame(harness, 1, 320, 90);
  gst_buffer_pool_set_active(pool, FALSE);
}

/* The number of RGB frames that `auto` encodes on each CPU before it selects the GPU. */
static double count_frames_before_gpu(TestPattern pattern, guint width, guint height, guint level) {
  guint8 *pixels = test_generate_image(pattern, width, height, 3);
  g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(pixels, (gsize)3 * width * height, g_free, pixels);
  GpfEncodeRequest request = {{{3, 8, .components = {{0, 0, 3, 0}, {0, 1, 3, 0}, {0, 2, 3, 0}}},
                               width,
                               height,
                               .planes = {{bytes, 0, (gsize)3 * width}}},
                              level};
  GpfCodec *codec = gpf_png_encoder_new(&request.frame);
  guint64 cost = codec->estimate_cpu_cost(codec, bytes, &request);
  double frame_count = cost > 0 ? (double)codec->break_even_cost / (double)cost : G_MAXDOUBLE;
  codec->free(codec);
  return frame_count / gpf_get_cpu_count();
}

static void test_only_a_long_job_justifies_starting_cuda(void) {
  double photo_count = count_frames_before_gpu(TEST_PHOTO, 1280, 720, GPF_PNG_DEFAULT_LEVEL);
  g_assert_cmpfloat(photo_count, >, 20);
  g_assert_cmpfloat(photo_count, <, 100);
  g_assert_cmpfloat(count_frames_before_gpu(TEST_FLAT, 1280, 720, GPF_PNG_DEFAULT_LEVEL), <,
                    photo_count);
  g_assert_cmpfloat(count_frames_before_gpu(TEST_PHOTO, 1280, 720, GPF_PNG_MAX_LEVEL), <,
                    photo_count / 4);
  g_assert_cmpfloat(count_frames_before_gpu(TEST_PHOTO, 32, 32, GPF_PNG_MAX_LEVEL), >, G_MAXUINT);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/gpupngenc/order", test_order_and_timestamps_are_preserved);
  test_add("/gpupngenc/live", test_a_frame_does_not_wait_for_the_next);
  test_add("/gpupngenc/new-size", test_the_size_changes_in_mid_stream);
  test_add("/gpupngenc/new-level", test_each_frame_uses_the_level_set_at_its_push);
  test_add("/gpupngenc/video-meta", test_the_video_meta_gives_offset_and_stride);
  test_add("/gpupngenc/snapshot", test_a_snapshot_is_exactly_one_frame);
  test_add("/gpupngenc/flush", test_a_flush_discards_earlier_frames);
  test_add("/gpupngenc/stop", test_stopping_with_frames_in_flight_releases_them);
  test_add("/gpupngenc/discarded-bytes", test_stopping_without_eos_warns_of_discarded_bytes);
  test_add("/gpupngenc/short-buffer", test_a_short_buffer_is_an_error_after_the_valid_frames);
  test_add("/gpupngenc/limits", test_oversized_caps_are_rejected);
  test_add("/gpupngenc/pool", test_allocation_query_proposes_a_gpf_memory_pool);
  test_add("/gpupngenc/cpu-cost", test_only_a_long_job_justifies_starting_cuda);
  return g_test_run();
}
