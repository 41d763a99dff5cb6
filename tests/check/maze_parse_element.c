/* mazeparse in a harness: file boundaries, flushes, relinking and memory features. */
#include <string.h>

#include "gpf/maze.h"
#include "support.h"

static const char GRID_TOP[] = "####\nS  G\n";
static const char GRID_BOTTOM[] = "####\n";
static const guint8 EXPECTED_ROW[] = {GPF_MAZE_START, 0, 0, GPF_MAZE_GOAL};

static GstFlowReturn push_text(GstHarness *harness, const char *text) {
  return gst_harness_push(harness, gst_buffer_new_memdup(text, strlen(text)));
}

static void push_segment(GstHarness *harness) {
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
}

static void push_grid(GstHarness *harness) {
  g_assert_cmpint(push_text(harness, GRID_TOP), ==, GST_FLOW_OK);
  g_assert_cmpint(push_text(harness, GRID_BOTTOM), ==, GST_FLOW_OK);
}

static void start_next_file(GstHarness *harness) {
  gst_harness_push_event(harness, gst_event_new_stream_start("file"));
  push_segment(harness);
}

static void assert_single_grid(GstHarness *harness, GstClockTime expected_timestamp) {
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 1);
  g_autoptr(GstBuffer) maze = gst_harness_pull(harness);
  g_assert_cmpuint(gst_buffer_get_size(maze), ==, 4 * 3);
  g_assert_cmpint(gst_buffer_memcmp(maze, 4, EXPECTED_ROW, sizeof EXPECTED_ROW), ==, 0);
  g_assert_cmpuint(GST_BUFFER_PTS(maze), ==, expected_timestamp);
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
}

static void test_redundant_stream_start_ends_no_file() {
  g_autoptr(GstHarness) harness = test_harness_new("mazeparse", nullptr, GST_FORMAT_BYTES);
  start_next_file(harness);
  push_text(harness, GRID_TOP);
  gst_pad_send_event(GST_PAD_PEER(harness->srcpad),
                     gst_pad_get_sticky_event(harness->srcpad, GST_EVENT_STREAM_START, 0));
  push_text(harness, GRID_BOTTOM);
  gst_harness_push_event(harness, gst_event_new_eos());
  assert_single_grid(harness, 0);
}

static void test_flush_discards_a_partial_file() {
  g_autoptr(GstHarness) harness = test_harness_new("mazeparse", nullptr, GST_FORMAT_BYTES);
  push_grid(harness);
  start_next_file(harness);
  assert_single_grid(harness, 0);
  push_text(harness, GRID_TOP);
  gst_harness_push_event(harness, gst_event_new_flush_start());
  gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
  push_segment(harness);
  push_grid(harness);
  gst_harness_push_event(harness, gst_event_new_eos());
  assert_single_grid(harness, 0);
}

static void test_files_resume_after_not_linked() {
  g_autoptr(GstHarness) harness = test_harness_new("mazeparse", nullptr, GST_FORMAT_BYTES);
  g_autoptr(GstPad) srcpad = gst_pad_get_peer(harness->sinkpad);
  gst_pad_unlink(srcpad, harness->sinkpad);
  push_grid(harness);
  start_next_file(harness);
  g_assert_cmpint(push_text(harness, GRID_TOP), ==, GST_FLOW_OK);
  gst_pad_link(srcpad, harness->sinkpad);
  g_assert_cmpint(push_text(harness, GRID_BOTTOM), ==, GST_FLOW_OK);
  gst_harness_push_event(harness, gst_event_new_eos());
  assert_single_grid(harness, GST_SECOND / 30);
}

static void test_frames_resume_after_not_linked() {
  g_autoptr(GstHarness) harness =
      test_harness_new("mazeparse", "text/plain, framed=true, framerate=1/1", GST_FORMAT_TIME);
  g_autofree char *grid = g_strconcat(GRID_TOP, GRID_BOTTOM, nullptr);
  g_autoptr(GstPad) srcpad = gst_pad_get_peer(harness->sinkpad);
  gst_pad_unlink(srcpad, harness->sinkpad);
  g_assert_cmpint(push_text(harness, grid), ==, GST_FLOW_NOT_LINKED);
  gst_pad_check_reconfigure(harness->srcpad);
  gst_pad_link(srcpad, harness->sinkpad);
  g_assert_true(gst_pad_needs_reconfigure(harness->srcpad));
  g_assert_cmpint(push_text(harness, grid), ==, GST_FLOW_OK);
  assert_single_grid(harness, GST_SECOND);
}

static void test_unreadable_memory_is_not_negotiated() {
  g_autoptr(GstHarness) harness = test_harness_new("mazeparse", nullptr, GST_FORMAT_TIME);
  g_autoptr(GstCaps) readable =
      gst_caps_from_string("video/x-raw, format=GRAY8, width=4, height=3, framerate=1/1");
  g_autoptr(GstCaps) unreadable = gst_caps_copy(readable);
  gst_caps_set_features(unreadable, 0, gst_caps_features_from_string("memory:NVMM"));
  g_assert_true(gst_pad_peer_query_accept_caps(harness->srcpad, readable));
  g_assert_false(gst_pad_peer_query_accept_caps(harness->srcpad, unreadable));

  g_autoptr(GstCaps) offered = gst_caps_merge(gst_caps_ref(unreadable), gst_caps_ref(readable));
  g_autoptr(GstCaps) allowed = gst_pad_peer_query_caps(harness->srcpad, offered);
  g_assert_true(gst_caps_is_equal(allowed, readable));
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/mazeparse/redundant-stream-start", test_redundant_stream_start_ends_no_file);
  test_add("/mazeparse/flush-discards-a-partial-file", test_flush_discards_a_partial_file);
  test_add("/mazeparse/files-resume-after-not-linked", test_files_resume_after_not_linked);
  test_add("/mazeparse/frames-resume-after-not-linked", test_frames_resume_after_not_linked);
  test_add("/mazeparse/unreadable-memory", test_unreadable_memory_is_not_negotiated);
  return g_test_run();
}
