/* Frames, caps, segments and queries, on all four byte filters. */
#include <gst/video/video.h>

#include "filter_cases.h"

static GstHarness *harness_for(const FilterCase *filter, const char *type, GstFormat format) {
  g_autofree char *caps = filter_case_format_caps(filter, type, g_str_has_prefix(type, "image/"));
  return test_harness_new(filter->name, caps, format);
}

static void push_frame(GstHarness *harness, const FilterCase *filter, GBytes *plain, guint index) {
  g_autoptr(GBytes) input = filter_case_create_input(filter, plain);
  GstBuffer *buffer =
      g_bytes_get_size(input) ? gst_buffer_new_wrapped_bytes(input) : gst_buffer_new();
  GST_BUFFER_PTS(buffer) = index * GST_SECOND;
  GST_BUFFER_DURATION(buffer) = index + 1;
  g_assert_cmpint(gst_harness_push(harness, buffer), ==, GST_FLOW_OK);
}

static void check_frame(GstHarness *harness, const FilterCase *filter, GBytes *plain, guint index) {
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  g_assert_cmpuint(GST_BUFFER_PTS(buffer), ==, index * GST_SECOND);
  g_assert_cmpuint(GST_BUFFER_DURATION(buffer), ==, index + 1);
  g_autoptr(GBytes) output = test_extract_bytes(buffer);
  filter_case_check_output(filter, output, plain);
}

static void set_type(GstHarness *harness, const FilterCase *filter, const char *type) {
  g_autofree char *text = filter_case_format_caps(filter, type, g_str_has_prefix(type, "image/"));
  g_autoptr(GstCaps) caps = gst_caps_from_string(text);
  g_assert_true(gst_harness_push_event(harness, gst_event_new_caps(caps)));
}

static void assert_content_type(GstHarness *harness, const FilterCase *filter, const char *type) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_caps_from_string(type);
  const GValue *original =
      gst_structure_get_value(gst_caps_get_structure(caps, 0), "original-caps");
  g_assert_true(
      gst_caps_is_equal(filter->input_type ? caps : gst_value_get_caps(original), expected));
}

static void assert_events(GstHarness *harness, const char *expected) {
  g_autoptr(GString) names = g_string_new("");
  for (GstEvent *event; (event = gst_harness_try_pull_event(harness)); gst_event_unref(event))
    g_string_append_printf(names, "%s%s", names->len ? " " : "", GST_EVENT_TYPE_NAME(event));
  g_assert_cmpstr(names->str, ==, expected);
}

static void push_segment(GstHarness *harness, guint64 start) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  segment.start = start;
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
}

/* No EOS is sent: on a live source, frames must come out without one. */
static void test_frames_come_out_whole_with_their_timestamps(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "image/x-test", GST_FORMAT_TIME);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  for (guint i = 0; i < 30; i++) {
    g_ptr_array_add(frames,
                    test_generate_bytes(random, i % 7 ? g_rand_int_range(random, 1, 500) : 0));
    push_frame(harness, filter, frames->pdata[i], i);
  }
  for (guint i = 0; i < frames->len; i++)
    check_frame(harness, filter, frames->pdata[i], i);
  g_autoptr(GBytes) remainder = test_harness_finish(harness);
  g_assert_cmpuint(g_bytes_get_size(remainder), ==, 0);
}

static void test_caps_and_gaps_keep_their_place_among_frames(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "image/x-test,n=1", GST_FORMAT_TIME);
  g_autoptr(GBytes) plain = g_bytes_new_static("frame", 5);
  push_frame(harness, filter, plain, 0);
  gst_harness_push_event(harness, gst_event_new_gap(GST_SECOND, GST_SECOND));
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 1);
  push_frame(harness, filter, plain, 2);
  assert_content_type(harness, filter, "image/x-test,n=1");

  set_type(harness, filter, "image/x-test,n=2");
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 2);
  push_frame(harness, filter, plain, 3);
  check_frame(harness, filter, plain, 0);
  check_frame(harness, filter, plain, 2);
  check_frame(harness, filter, plain, 3);
  assert_content_type(harness, filter, "image/x-test,n=2");
  assert_events(harness, "stream-start caps segment gap caps");
}

/* Outside a TIME segment, an image is a file that was typefound. A decoder continues across any
 * caps, because recordings of format version 1 change them inside a stream. */
static void
test_stream_continues_across_stream_headers_and_contiguous_segments(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "image/png", GST_FORMAT_BYTES);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  g_autoptr(GBytes) plain = test_generate_bytes(random, 1000);
  g_autoptr(GBytes) input = filter_case_create_input(filter, plain);
  g_autoptr(GBytes) front = g_bytes_new_from_bytes(input, 0, 302);
  g_autoptr(GBytes) back = g_bytes_new_from_bytes(input, 302, g_bytes_get_size(input) - 302);

  test_harness_push_split(harness, front, random, 100);
  set_type(harness, filter, filter->input_type ? "video/webm" : "image/png,streamheader=1");
  push_segment(harness, 302);
  test_harness_push_split(harness, back, random, 100);
  g_autoptr(GBytes) output = test_harness_finish(harness);
  filter_case_check_output(filter, output, plain);
  assert_events(harness, "stream-start caps segment caps eos");
}

static void test_a_seek_back_is_an_error_after_a_valid_stream(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "audio/x-wav", GST_FORMAT_BYTES);
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  g_autoptr(GBytes) plain = test_generate_bytes(random, 1000);
  g_autoptr(GBytes) input = filter_case_create_input(filter, plain);
  test_harness_push_split(harness, input, random, 100);
  push_segment(harness, 0);
  test_harness_expect_message(harness, GST_MESSAGE_ERROR, "*cannot seek*");
  g_assert_cmpint(test_harness_push_split(harness, input, random, 44), ==, GST_FLOW_ERROR);
  g_autoptr(GBytes) output = test_harness_finish(harness);
  filter_case_check_output(filter, output, plain);
}

static void test_tags_follow_the_caps_even_if_those_are_typefound(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = test_harness_new(filter->name, NULL, GST_FORMAT_BYTES);
  gst_harness_push_event(harness, gst_event_new_tag(gst_tag_list_new(GST_TAG_TITLE, "t", NULL)));
  g_autoptr(GBytes) plain = g_bytes_new_static("%PDF-1.4\n", 9);
  push_frame(harness, filter, plain, 0);
  g_autoptr(GBytes) output = test_harness_finish(harness);
  filter_case_check_output(filter, output, plain);
  assert_events(harness, "stream-start caps segment tag eos");
  if (filter->input_type)
    assert_content_type(harness, filter, "application/pdf");
}

static void test_a_stream_cannot_seek_from_either_side(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "audio/x-wav", GST_FORMAT_BYTES);
  GstPad *pads[] = {harness->srcpad, harness->sinkpad};
  for (gsize i = 0; i < G_N_ELEMENTS(pads); i++) {
    g_autoptr(GstQuery) query = gst_query_new_seeking(GST_FORMAT_BYTES);
    gboolean seekable = TRUE;
    g_assert_true(gst_pad_peer_query(pads[i], query));
    gst_query_parse_seeking(query, NULL, &seekable, NULL, NULL);
    g_assert_false(seekable);
  }
  g_assert_false(gst_harness_push_upstream_event(
      harness, gst_event_new_seek(1.0, GST_FORMAT_BYTES, GST_SEEK_FLAG_FLUSH, GST_SEEK_TYPE_SET, 0,
                                  GST_SEEK_TYPE_NONE, -1)));
}

static void test_a_flush_forgets_the_stream_so_far(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "audio/x-wav", GST_FORMAT_BYTES);
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autoptr(GBytes) plain = test_generate_bytes(random, 1000);
  g_autoptr(GBytes) input = filter_case_create_input(filter, plain);
  g_autoptr(GBytes) front = g_bytes_new_from_bytes(input, 0, 302);
  test_harness_push_split(harness, front, random, 100);

  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  for (GstBuffer *stale; (stale = gst_harness_try_pull(harness));)
    gst_buffer_unref(stale);
  push_segment(harness, 0);
  g_assert_cmpint(test_harness_push_split(harness, input, random, 100), ==, GST_FLOW_OK);
  g_autoptr(GBytes) output = test_harness_finish(harness);
  filter_case_check_output(filter, output, plain);
}

static void test_latency_adds_the_time_that_frames_take(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = harness_for(filter, "image/x-test", GST_FORMAT_TIME);
  gst_harness_set_upstream_latency(harness, GST_SECOND);
  g_autoptr(GBytes) plain = g_bytes_new_static("frame", 5);
  gint64 start = g_get_monotonic_time();
  push_frame(harness, filter, plain, 0);
  check_frame(harness, filter, plain, 0);
  GstClockTime took = (g_get_monotonic_time() - start) * GST_USECOND;
  g_assert_cmpuint(gst_harness_query_latency(harness), >, GST_SECOND);
  g_assert_cmpuint(gst_harness_query_latency(harness), <=, GST_SECOND + 2 * took + GST_MSECOND);
}

static void test_a_slow_log_comes_out_in_whole_streams(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("bwtcompress flush-interval=20000000", NULL, GST_FORMAT_BYTES);
  g_assert_cmpuint(gst_harness_query_latency(harness), ==, 20 * GST_MSECOND);
  g_autoptr(GBytes) line = g_bytes_new_static("one line\n", 9);
  for (int i = 0; i < 3; i++) {
    gst_harness_push(harness, gst_buffer_new_wrapped_bytes(line));
    g_autoptr(GstBuffer) joined = gst_buffer_new();
    for (gboolean whole = FALSE; !whole;) {
      GstBuffer *buffer = gst_harness_pull(harness);
      whole = GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_SYNC_AFTER);
      joined = gst_buffer_append(joined, buffer);
    }
    g_autoptr(GBytes) stream = test_extract_bytes(joined);
    g_autoptr(GBytes) plain = filter_case_decompress(stream);
    test_assert_equal(plain, line);
  }
  g_autoptr(GBytes) remainder = test_harness_finish(harness);
  g_assert_cmpuint(g_bytes_get_size(remainder), ==, 0);
}

/* Sets every sample of a frame from its position, and leaves the padding as it is. */
static void paint(GstBuffer *buffer, GstVideoInfo *info) {
  GstVideoFrame frame;
  g_assert_true(gst_video_frame_map(&frame, info, buffer, GST_MAP_WRITE));
  for (guint c = 0; c < GST_VIDEO_FRAME_N_COMPONENTS(&frame); c++) {
    /* YUY2 at an odd width has capacity for one more luma sample, which travels with its chroma. */
    int width = GST_VIDEO_FRAME_COMP_WIDTH(&frame, c) +
                (c == 0 && GST_VIDEO_INFO_FORMAT(info) == GST_VIDEO_FORMAT_YUY2);
    guint8 *row = GST_VIDEO_FRAME_COMP_DATA(&frame, c);
    for (int y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&frame, c); y++) {
      for (int x = 0; x < width; x++)
        row[x * GST_VIDEO_FRAME_COMP_PSTRIDE(&frame, c)] = 1 + 64 * c + 8 * y + x;
      row += GST_VIDEO_FRAME_COMP_STRIDE(&frame, c);
    }
  }
  gst_video_frame_unmap(&frame);
}

static GstBuffer *painted_frame(GstVideoInfo info, guint margin, guint8 padding) {
  GstVideoInfo plain = info;
  GstVideoAlignment alignment = {margin, margin, margin, margin, {0}};
  if (margin)
    gst_video_info_align(&info, &alignment);
  GstBuffer *buffer = gst_buffer_new_allocate(NULL, info.size, NULL);
  gst_buffer_memset(buffer, 0, padding, info.size);
  if (margin)
    gst_buffer_add_video_meta_full(buffer, 0, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height,
                                   GST_VIDEO_INFO_N_PLANES(&info), info.offset, info.stride);
  paint(buffer, &plain);
  return buffer;
}

static void test_video_comes_back_at_default_strides_with_zero_padding(void) {
  const GstVideoFormat formats[] = {GST_VIDEO_FORMAT_RGB, GST_VIDEO_FORMAT_RGBA,
                                    GST_VIDEO_FORMAT_I420, GST_VIDEO_FORMAT_NV12,
                                    GST_VIDEO_FORMAT_YUY2};
  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
    GstVideoInfo info;
    gst_video_info_set_format(&info, formats[i], 5, 3);
    g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
    g_autoptr(GstHarness) harness =
        gst_harness_new_parse("bwtcompress ! base64enc ! base64dec ! bwtdecompress");
    gst_harness_set_src_caps(harness, gst_caps_ref(caps));
    g_autoptr(GstBuffer) clean = painted_frame(info, 0, 0);
    g_autoptr(GBytes) expected = test_extract_bytes(clean);
    for (guint margin = 0; margin <= 4; margin += 4) {
      g_autoptr(GstBuffer) back =
          gst_harness_push_and_pull(harness, painted_frame(info, margin, 255));
      g_autoptr(GBytes) actual = test_extract_bytes(back);
      test_assert_equal(actual, expected);
      g_assert_null(gst_buffer_get_video_meta(back));
    }
    g_autoptr(GstCaps) restored = gst_pad_get_current_caps(harness->sinkpad);
    g_assert_true(gst_caps_is_strictly_equal(restored, caps));
  }
}

/* Larger than any batch and any download, so that it is split and joined again. */
static void test_a_large_frame_is_one_buffer(void) {
  const FilterCase *filter = filter_case_find("base64enc");
  g_autoptr(GstHarness) harness =
      test_harness_new("base64enc device-memory=16", "image/x-test", GST_FORMAT_TIME);
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  g_autoptr(GBytes) plain = test_generate_bytes(random, 20 * GPF_MIB + 1);
  push_frame(harness, filter, plain, 0);
  check_frame(harness, filter, plain, 0);
}

static void test_original_caps_lose_their_memory_feature(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("base64enc", "image/x-test(memory:CUDAMemory),n=1", GST_FORMAT_TIME);
  assert_content_type(harness, filter_case_find("base64enc"), "image/x-test,n=1");
}

#define ADD(name) test_add("/framing/" #name, test_##name)

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  ADD_FOR_EACH(frames_come_out_whole_with_their_timestamps);
  ADD_FOR_EACH(caps_and_gaps_keep_their_place_among_frames);
  ADD_FOR_EACH(stream_continues_across_stream_headers_and_contiguous_segments);
  ADD_FOR_EACH(a_seek_back_is_an_error_after_a_valid_stream);
  ADD_FOR_EACH(tags_follow_the_caps_even_if_those_are_typefound);
  ADD_FOR_EACH(a_stream_cannot_seek_from_either_side);
  ADD_FOR_EACH(a_flush_forgets_the_stream_so_far);
  ADD_FOR_EACH(latency_adds_the_time_that_frames_take);
  ADD(a_slow_log_comes_out_in_whole_streams);
  ADD(video_comes_back_at_default_strides_with_zero_padding);
  ADD(a_large_frame_is_one_buffer);
  ADD(original_caps_lose_their_memory_feature);
  return g_test_run();
}
