/* The maze elements in a harness: time, caps, lists and messages. */
#include "maze_samples.h"
#include "support.h"

#define ROW_CAPS "application/x-maze, height=1, framerate=30/1, width="

static const guint8 corridor[] = {GPF_MAZE_START, 0, 0, GPF_MAZE_GOAL};
static const guint8 blocked[] = {GPF_MAZE_START, GPF_MAZE_EAST, 0, GPF_MAZE_GOAL};
static const guint8 no_goal[] = {GPF_MAZE_START, 0, 0, 0};

static GstBuffer *create_buffer(gconstpointer data, gsize size, GstClockTime timestamp) {
  GstBuffer *buffer = gst_buffer_new_memdup(data, size);
  GST_BUFFER_PTS(buffer) = timestamp;
  return buffer;
}

static void assert_output_caps(GstHarness *harness, const char *expected_caps) {
  g_autoptr(GstCaps) actual = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_caps_from_string(expected_caps);
  g_autofree char *text = gst_caps_to_string(actual);
  g_test_message("%s", text);
  g_assert_true(gst_caps_is_subset(actual, expected));
}

static void wait_for_eos(GstHarness *harness) {
  for (GstEventType type = GST_EVENT_UNKNOWN; type != GST_EVENT_EOS;) {
    g_autoptr(GstEvent) event = gst_harness_pull_event(harness);
    type = GST_EVENT_TYPE(event);
  }
}

static void assert_stream(GstHarness *harness, guint first_index, guint end_index) {
  g_autoptr(GpfExecutor) cpu = test_executor_new(GPF_BACKEND_CPU);
  wait_for_eos(harness);
  g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, end_index - first_index);
  for (guint index = first_index; index < end_index; index++) {
    g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
    g_assert_cmpuint(GST_BUFFER_PTS(buffer), ==, index * GST_SECOND / 24);
    g_assert_cmpuint(GST_BUFFER_PTS(buffer) + GST_BUFFER_DURATION(buffer), ==,
                     (index + 1) * GST_SECOND / 24);
    g_autoptr(GBytes) maze = test_maze_generate(
        cpu, (GpfMazeGeneratorParameters){{5, 4}, GPF_MAZE_KRUSKAL, 9 + index, 0}, 1);
    g_assert_cmpint(gst_buffer_memcmp(buffer, 0, g_bytes_get_data(maze, nullptr), 20), ==, 0);
  }
}

static void test_mazesrc_seeks_at_negotiated_rate(void) {
  g_autoptr(GstHarness) harness = gst_harness_new_with_padnames("mazesrc", nullptr, "src");
  g_object_set(harness->element, "width", 5, "height", 4, "seed", (guint64)9, "num-buffers", 48,
               nullptr);
  gst_harness_set_sink_caps_str(harness, "application/x-maze, framerate=24/1");
  gst_harness_play(harness);
  assert_stream(harness, 0, 48);

  gint64 duration = 0;
  g_assert_true(gst_element_query_duration(harness->element, GST_FORMAT_TIME, &duration));
  g_assert_cmpint(duration, ==, 2 * GST_SECOND);
  g_assert_true(gst_element_seek(harness->element, 1, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                 GST_SEEK_TYPE_SET, 7 * GST_SECOND / 24, GST_SEEK_TYPE_SET,
                                 GST_SECOND));
  assert_stream(harness, 7, 24);

  gst_element_set_state(harness->element, GST_STATE_READY);
  gst_harness_play(harness);
  assert_stream(harness, 0, 48);
}

static void test_unrenderable_maze_is_not_generated(void) {
  g_autoptr(GstHarness) harness = gst_harness_new_empty();
  gst_harness_add_parse(
      harness,
      "mazesrc name=source backend=auto ! mazesolve ! queue ! mazerender passage-size=9999999");
  gst_harness_play(harness);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(harness->element), "source");
  wait_for_eos(harness);
  GpfBackend active_backend = GPF_BACKEND_CPU;
  g_object_get(source, "active-backend", &active_backend, nullptr);
  g_assert_cmpint(active_backend, ==, GPF_BACKEND_AUTO);
}

static void assert_solved(GstHarness *harness, int expected_length, GstClockTime expected_time) {
  g_autoptr(GstMessage) message =
      gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), GST_MESSAGE_ELEMENT);
  g_assert_true(gst_message_has_name(message, "maze-solved"));
  int length = 0;
  guint64 timestamp = 0;
  gst_structure_get(gst_message_get_structure(message), "length", G_TYPE_INT, &length, "timestamp",
                    G_TYPE_UINT64, &timestamp, nullptr);
  g_assert_cmpint(length, ==, expected_length);
  g_assert_cmpuint(timestamp, ==, expected_time);
}

static void test_mazesolve_warns_without_path(void) {
  g_autoptr(GstHarness) harness = test_harness_new("mazesolve", ROW_CAPS "4", GST_FORMAT_TIME);
  g_autoptr(GstBuffer) output = gst_harness_push_and_pull(harness, create_buffer(blocked, 4, 5));
  g_assert_cmpint(gst_buffer_memcmp(output, 0, blocked, 4), ==, 0);
  assert_solved(harness, -1, 5);
  test_harness_expect_message(harness, GST_MESSAGE_WARNING, "Maze 0 has no path*");
}

static void test_list_is_pushed_up_to_invalid_maze(void) {
  for (gsize invalid_size = 3; invalid_size <= 4; invalid_size++) {
    g_autoptr(GstHarness) harness = test_harness_new("mazesolve", ROW_CAPS "4", GST_FORMAT_TIME);
    GstBufferList *list = gst_buffer_list_new();
    for (guint i = 0; i < 4; i++)
      gst_buffer_list_add(list, i == 2 ? create_buffer(no_goal, invalid_size, i)
                                       : create_buffer(corridor, 4, i));
    g_assert_cmpint(gst_pad_push_list(harness->srcpad, list), ==, GST_FLOW_ERROR);
    g_assert_cmpuint(gst_harness_buffers_received(harness), ==, 2);
    assert_solved(harness, 3, 0);
    assert_solved(harness, 3, 1);
    test_harness_expect_message(harness, GST_MESSAGE_ERROR,
                                invalid_size == 3 ? "Buffer 2 has 3 bytes*" : "*no goal*");
  }
}

static void test_mazerender_renegotiates_both_pads(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("mazerender passage-size=3 wall-size=1", ROW_CAPS "4", GST_FORMAT_TIME);
  g_autoptr(GstBuffer) png = gst_harness_push_and_pull(harness, create_buffer(corridor, 4, 7));
  g_assert_cmpuint(GST_BUFFER_PTS(png), ==, 7);
  assert_output_caps(harness, "image/png, width=17, height=5, framerate=30/1");

  gst_harness_set_src_caps_str(harness, ROW_CAPS "2");
  gst_buffer_unref(gst_harness_push_and_pull(harness, create_buffer(corridor, 2, 8)));
  assert_output_caps(harness, "image/png, width=9, height=5");

  gst_harness_set_sink_caps_str(harness, "video/x-raw, format=GRAY8, width=40, height=10");
  g_autoptr(GstBuffer) frame = gst_harness_push_and_pull(harness, create_buffer(corridor, 2, 9));
  assert_output_caps(harness, "video/x-raw, format=GRAY8, width=40, height=10");
  g_assert_cmpuint(gst_buffer_get_size(frame), ==, 400);
}

/* `identity` is the reference for the flow returns and for the buffers that arrive. */
static void test_filters_resume_after_not_linked(void) {
  static const char *const cases[][2] = {{"identity", ROW_CAPS "4"},
                                         {"mazesolve", ROW_CAPS "4"},
                                         {"mazerender", "image/png"},
                                         {"mazerender", "video/x-raw, format=GRAY8"}};
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GstHarness) harness = gst_harness_new(cases[i][0]);
    g_autoptr(GstPad) srcpad = gst_pad_get_peer(harness->sinkpad);
    gst_harness_set_sink_caps_str(harness, cases[i][1]);
    /* Unlinked before the first caps in iteration 0, and in mid-stream in iteration 1. */
    for (guint iteration = 0; iteration < 2; iteration++) {
      g_assert_true(gst_pad_unlink(srcpad, harness->sinkpad));
      if (iteration == 0)
        gst_harness_set_src_caps_str(harness, ROW_CAPS "4");
      g_assert_cmpint(gst_harness_push(harness, create_buffer(corridor, 4, 0)), ==,
                      GST_FLOW_NOT_LINKED);
      gst_pad_check_reconfigure(harness->srcpad);
      g_assert_cmpint(gst_pad_link(srcpad, harness->sinkpad), ==, GST_PAD_LINK_OK);
      g_assert_true(gst_pad_needs_reconfigure(harness->srcpad));

      g_assert_cmpint(gst_harness_push(harness, create_buffer(corridor, 4, 7)), ==, GST_FLOW_OK);
      g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, 1);
      g_autoptr(GstBuffer) output = gst_harness_pull(harness);
      g_assert_cmpuint(GST_BUFFER_PTS(output), ==, 7);
      assert_output_caps(harness, cases[i][1]);
    }
  }
}

static void test_flush_cancels_until_flush_stop(void) {
  static const char *const elements[] = {"mazesolve backend=cpu", "mazerender backend=cpu"};
  for (gsize i = 0; i < G_N_ELEMENTS(elements); i++) {
    g_autoptr(GstHarness) harness = test_harness_new(elements[i], ROW_CAPS "4", GST_FORMAT_TIME);
    g_autoptr(GstBuffer) expected =
        gst_harness_push_and_pull(harness, create_buffer(corridor, 4, 0));
    gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), TRUE);
    gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), FALSE);

    /* The direct call simulates a buffer that entered the element just before the flush. */
    g_autoptr(GstPad) sinkpad = gst_pad_get_peer(harness->srcpad);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    g_assert_cmpint(GST_PAD_CHAINFUNC(sinkpad)(sinkpad, GST_OBJECT(harness->element),
                                               create_buffer(corridor, 4, 1)),
                    ==, GST_FLOW_FLUSHING);
    g_assert_false(gst_bus_have_pending(GST_ELEMENT_BUS(harness->element)));

    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    g_autoptr(GstBuffer) actual = gst_harness_push_and_pull(harness, create_buffer(corridor, 4, 2));
    g_autoptr(GBytes) actual_bytes = test_extract_bytes(actual);
    g_autoptr(GBytes) expected_bytes = test_extract_bytes(expected);
    test_assert_equal(actual_bytes, expected_bytes);
  }
}

static void test_mazeparse_accepts_any_buffer_sizes(void) {
  static const char text[] = "\xef\xbb\xbfTitle\r\n####\r\nS  G\r\n####\r\n";
  g_autoptr(GBytes) file = g_bytes_new_static(text, sizeof text - 1);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GstHarness) harness = test_harness_new("mazeparse", nullptr, GST_FORMAT_BYTES);
  g_assert_cmpint(test_harness_push_split(harness, file, random, 3), ==, GST_FLOW_OK);
  g_autoptr(GBytes) cells = test_harness_finish(harness);
  assert_output_caps(harness, "application/x-maze, width=4, height=3, grid=true");
  g_assert_cmpmem((const guint8 *)g_bytes_get_data(cells, nullptr) + 4, 4, corridor, 4);
}

static void test_mazeparse_rejects_truncated_frame(void) {
  g_autoptr(GstHarness) harness = test_harness_new(
      "mazeparse", "video/x-raw, format=GRAY8, width=4, height=2, framerate=1/1", GST_FORMAT_TIME);
  g_assert_cmpint(gst_harness_push(harness, create_buffer(corridor, 4, 0)), ==, GST_FLOW_ERROR);
  test_harness_expect_message(harness, GST_MESSAGE_ERROR, "A buffer of 4 bytes does not hold*");
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/mazesrc/is-a-seekable-stream", test_mazesrc_seeks_at_negotiated_rate);
  test_add("/mazesrc/unrenderable-maze-is-not-generated", test_unrenderable_maze_is_not_generated);
  test_add("/mazesolve/warns-of-a-maze-with-no-path", test_mazesolve_warns_without_path);
  test_add("/mazesolve/pushes-up-to-invalid-maze", test_list_is_pushed_up_to_invalid_maze);
  test_add("/mazerender/renegotiates-both-pads", test_mazerender_renegotiates_both_pads);
  test_add("/mazefilter/resumes-after-not-linked", test_filters_resume_after_not_linked);
  test_add("/mazefilter/flush-cancels-until-flush-stop", test_flush_cancels_until_flush_stop);
  test_add("/mazeparse/accepts-any-buffer-sizes", test_mazeparse_accepts_any_buffer_sizes);
  test_add("/mazeparse/rejects-truncated-frame", test_mazeparse_rejects_truncated_frame);
  return g_test_run();
}
