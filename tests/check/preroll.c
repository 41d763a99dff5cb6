/* Preroll beside another branch of a tee, when the first output needs more than a queue's input. */
#include <glib/gstdio.h>

#include "support.h"

static constexpr GstClockTime TIMEOUT = 60 * GST_SECOND;
static constexpr guint MAZE_WIDTH = 99;
static constexpr guint MAZE_HEIGHT = 400;

/* 400 buffers of one line each; a queue holds 200. */
#define FILE_SOURCE "filesrc name=source blocksize=100"

typedef struct {
  char *path;
  GstElement *pipeline;
  GstElement *sink;
  int buffer_count; /* atomic */
  int gap_count;    /* atomic */
} Fixture;

static GstPadProbeReturn count_data(GstPad *pad, GstPadProbeInfo *info, gpointer data) {
  Fixture *fixture = data;
  if (GST_IS_BUFFER(info->data))
    g_atomic_int_inc(&fixture->buffer_count);
  else if (GST_EVENT_TYPE(info->data) == GST_EVENT_GAP)
    g_atomic_int_inc(&fixture->gap_count);
  return GST_PAD_PROBE_OK;
}

static char *write_maze_file() {
  g_autoptr(GString) text = g_string_new(nullptr);
  g_autofree char *walls = g_strnfill(MAZE_WIDTH - 2, '#');
  for (guint row = 0; row < MAZE_HEIGHT; row++)
    g_string_append_printf(text, "# %s\n", walls);
  char *path = nullptr;
  g_close(g_file_open_tmp(nullptr, &path, nullptr), nullptr);
  g_assert_true(g_file_set_contents(path, text->str, text->len, nullptr));
  return path;
}

/* Creates `upstream ! tee` with a fakesink branch, and `queue ! mazeparse ! downstream`. */
static void start_pipeline(Fixture *fixture, const char *upstream, const char *downstream) {
  g_autofree char *description = g_strdup_printf(
      "%s ! tee name=t ! queue name=other ! fakesink t. ! queue ! mazeparse ! %s name=sink",
      upstream, downstream);
  g_autoptr(GError) error = nullptr;
  *fixture =
      (Fixture){.path = write_maze_file(), .pipeline = gst_parse_launch(description, &error)};
  g_assert_no_error(error);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(fixture->pipeline), "source");
  g_object_set(source, "location", fixture->path, nullptr);
  fixture->sink = gst_bin_get_by_name(GST_BIN(fixture->pipeline), "sink");
  g_autoptr(GstPad) pad = gst_element_get_static_pad(fixture->sink, "sink");
  gst_pad_add_probe(pad, GST_PAD_PROBE_TYPE_DATA_DOWNSTREAM, count_data, fixture, nullptr);
  gst_element_set_state(fixture->pipeline, GST_STATE_PAUSED);
}

static void clear_fixture(Fixture *fixture) {
  gst_element_set_state(fixture->pipeline, GST_STATE_NULL);
  gst_object_unref(fixture->sink);
  gst_object_unref(fixture->pipeline);
  g_unlink(fixture->path);
  g_free(fixture->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

static void wait_for_state(Fixture *fixture) {
  g_assert_cmpint(gst_element_get_state(fixture->pipeline, nullptr, nullptr, TIMEOUT), ==,
                  GST_STATE_CHANGE_SUCCESS);
}

static void assert_counts(Fixture *fixture, int expected_buffer_count, int expected_gap_count) {
  g_assert_cmpint(g_atomic_int_get(&fixture->buffer_count), ==, expected_buffer_count);
  g_assert_cmpint(g_atomic_int_get(&fixture->gap_count), ==, expected_gap_count);
}

static void play_until_eos(Fixture *fixture) {
  gst_element_set_state(fixture->pipeline, GST_STATE_PLAYING);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(fixture->pipeline), TIMEOUT,
                                 GST_MESSAGE_EOS | GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
  g_assert_nonnull(message);
  g_assert_cmpstr(GST_MESSAGE_TYPE_NAME(message), ==, "eos");
}

static void test_gap_prerolls_every_sink() {
  static const char *const downstreams[] = {
      "fakesink sync=true",
      "mazesolve ! queue ! mazerender ! base64enc ! fakesink",
      "tee name=u ! queue ! fakesink u. ! queue ! fakesink",
  };
  for (guint i = 0; i < G_N_ELEMENTS(downstreams); i++) {
    g_auto(Fixture) fixture;
    start_pipeline(&fixture, FILE_SOURCE, downstreams[i]);
    wait_for_state(&fixture);
    assert_counts(&fixture, 0, 1);
    play_until_eos(&fixture);
    g_assert_cmpint(g_atomic_int_get(&fixture.buffer_count), >, 0);
  }
}

/* The source pauses for longer than the stall timeout, but the tee is not blocked. */
static void test_slow_source_prerolls_with_a_buffer() {
  g_auto(Fixture) fixture;
  start_pipeline(&fixture, "filesrc name=source blocksize=20000 ! identity sleep-time=900000",
                 "fakesink");
  wait_for_state(&fixture);
  assert_counts(&fixture, 1, 0);
}

static void test_flushing_seek_prerolls_again() {
  g_auto(Fixture) fixture;
  start_pipeline(&fixture, FILE_SOURCE, "fakesink");
  wait_for_state(&fixture);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(fixture.pipeline), "source");
  g_assert_true(gst_element_seek_simple(source, GST_FORMAT_BYTES, GST_SEEK_FLAG_FLUSH, 0));
  wait_for_state(&fixture);
  assert_counts(&fixture, 0, 2);
  play_until_eos(&fixture);
  assert_counts(&fixture, 1, 2);
}

static void test_stop_and_restart() {
  g_auto(Fixture) fixture;
  start_pipeline(&fixture, FILE_SOURCE, "fakesink");
  for (int run = 1; run <= 2; run++) {
    wait_for_state(&fixture);
    assert_counts(&fixture, 0, run);
    gst_element_set_state(fixture.pipeline, GST_STATE_READY);
    gst_element_set_state(fixture.pipeline, GST_STATE_PAUSED);
  }
}

/* The source is slow enough for the pause to begin long before the end of the file. */
static void test_pause_before_the_first_output() {
  g_auto(Fixture) fixture;
  start_pipeline(&fixture, FILE_SOURCE " ! identity name=delay", "fakesink");
  g_autoptr(GstElement) queue = gst_bin_get_by_name(GST_BIN(fixture.pipeline), "other");
  g_autoptr(GstElement) delay = gst_bin_get_by_name(GST_BIN(fixture.pipeline), "delay");
  wait_for_state(&fixture);
  g_object_set(queue, "max-size-buffers", 1, nullptr);
  g_object_set(delay, "sleep-time", 100'000, nullptr);
  gst_element_set_state(fixture.pipeline, GST_STATE_PLAYING);
  wait_for_state(&fixture);
  g_usleep(200 * G_TIME_SPAN_MILLISECOND);
  gst_element_set_state(fixture.pipeline, GST_STATE_PAUSED);
  wait_for_state(&fixture);
  g_assert_cmpint(g_atomic_int_get(&fixture.buffer_count), ==, 0);
  g_object_set(delay, "sleep-time", 0, nullptr);
  play_until_eos(&fixture);
  g_assert_cmpint(g_atomic_int_get(&fixture.buffer_count), ==, 1);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/preroll/gap-prerolls-every-sink", test_gap_prerolls_every_sink);
  test_add("/preroll/slow-source-prerolls-with-a-buffer", test_slow_source_prerolls_with_a_buffer);
  test_add("/preroll/flushing-seek-prerolls-again", test_flushing_seek_prerolls_again);
  test_add("/preroll/stop-and-restart", test_stop_and_restart);
  test_add("/preroll/pause-before-the-first-output", test_pause_before_the_first_output);
  return g_test_run();
}
