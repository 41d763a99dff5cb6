/* Flow returns and delivery of gpupngenc. Scenarios run on pngenc too, which is the reference. */
#include <gst/app/app.h>
#include <sys/resource.h>
#include <unistd.h>

#include "png_reader.h"
#include "support.h"

#define CAPS "video/x-raw,format=GRAY8,width=64,height=64,framerate=1000/1"

constexpr gsize FRAME_BYTES = (gsize)64 * 64;
constexpr GstClockTime TIMEOUT = 60 * GST_SECOND;

typedef void (*Scenario)(const char *encoder);

static void run_on_both_encoders(Scenario scenario) {
  g_autoptr(GstElementFactory) reference = gst_element_factory_find("pngenc");
  if (!reference) {
    g_test_skip("GStreamer lacks pngenc");
    return;
  }
  scenario("pngenc");
  scenario("gpupngenc");
}

/* Every pixel has the value `index`. */
static GstBuffer *create_frame(guint index) {
  GstBuffer *buffer = gst_buffer_new_allocate(nullptr, FRAME_BYTES, nullptr);
  gst_buffer_memset(buffer, 0, index, FRAME_BYTES);
  GST_BUFFER_PTS(buffer) = index * GST_MSECOND;
  return buffer;
}

static guint decode_frame_index(GstBuffer *buffer) {
  g_autoptr(GBytes) file = test_extract_bytes(buffer);
  g_auto(TestImage) image = test_read_png(g_bytes_get_data(file, nullptr), g_bytes_get_size(file));
  return *(const guint8 *)g_bytes_get_data(image.rows, nullptr);
}

static void expect_frame(GstHarness *harness, guint index) {
  g_autoptr(GstBuffer) output = gst_harness_pull(harness);
  g_assert_cmpuint(decode_frame_index(output), ==, index);
}

static void drain_encoder(GstHarness *harness) {
  g_autoptr(GstQuery) query = gst_query_new_drain();
  gst_pad_peer_query(harness->srcpad, query);
}

static GstPadProbeReturn return_flow(GstPad *pad, GstPadProbeInfo *info, gpointer flow) {
  gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
  GST_PAD_PROBE_INFO_FLOW_RETURN(info) = *(const GstFlowReturn *)flow;
  return GST_PAD_PROBE_HANDLED;
}

/* Downstream returns `flow` for `frame_count` frames, and then sends RECONFIGURE. */
static void reject_frames(GstHarness *harness, GstFlowReturn flow, guint frame_count) {
  gulong probe =
      gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, return_flow, &flow, nullptr);
  for (guint i = 0; i < frame_count; i++) {
    GstFlowReturn actual = gst_harness_push(harness, create_frame(0));
    if (i > 0)
      g_assert_cmpint(actual, ==, flow);
    drain_encoder(harness);
  }
  gst_pad_remove_probe(harness->sinkpad, probe);
  gst_harness_push_upstream_event(harness, gst_event_new_reconfigure());
}

static void check_recovery(const char *encoder) {
  static const GstFlowReturn flows[] = {GST_FLOW_NOT_LINKED, GST_FLOW_FLUSHING, GST_FLOW_EOS};
  for (guint i = 0; i < 2 * G_N_ELEMENTS(flows); i++) {
    g_autoptr(GstHarness) harness = test_harness_new(encoder, CAPS, GST_FORMAT_TIME);
    reject_frames(harness, flows[i / 2], 1 + i % 2);
    for (guint index = 1; index <= 10; index++)
      g_assert_cmpint(gst_harness_push(harness, create_frame(index)), ==, GST_FLOW_OK);
    for (guint index = 1; index <= 10; index++)
      expect_frame(harness, index);
  }
}

static void test_a_stale_flow_is_not_returned(void) {
  run_on_both_encoders(check_recovery);
}

/* Whether the first push already returns EOS depends on timing. Only then has upstream been told.
 */
static void test_a_frame_in_flight_after_eos_is_not_an_error(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc", CAPS, GST_FORMAT_TIME);
  GstFlowReturn flow = GST_FLOW_EOS;
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, return_flow, &flow, nullptr);
  bool is_reported = gst_harness_push(harness, create_frame(0)) == GST_FLOW_EOS;
  drain_encoder(harness);
  flow = GST_FLOW_NOT_NEGOTIATED;
  g_assert_cmpint(gst_harness_push(harness, create_frame(1)), ==,
                  is_reported ? GST_FLOW_NOT_NEGOTIATED : GST_FLOW_EOS);
}

static void check_eos_after_relink(const char *encoder) {
  g_autoptr(GstHarness) harness = test_harness_new(encoder, CAPS, GST_FORMAT_TIME);
  reject_frames(harness, GST_FLOW_NOT_LINKED, 1);
  g_assert_true(gst_harness_push_event(harness, gst_event_new_eos()));
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
}

static void test_eos_after_a_relink_is_not_an_error(void) {
  run_on_both_encoders(check_eos_after_relink);
}

static void check_unlinked_pad(const char *encoder) {
  g_autoptr(GstHarness) harness = test_harness_new(encoder, CAPS, GST_FORMAT_TIME);
  g_autoptr(GstPad) srcpad = gst_pad_get_peer(harness->sinkpad);
  for (guint index = 0; index < 10; index += 2) {
    g_assert_true(gst_pad_unlink(srcpad, harness->sinkpad));
    g_assert_cmpint(gst_harness_push(harness, create_frame(index)), ==, GST_FLOW_NOT_LINKED);
    g_assert_cmpint(gst_pad_link(srcpad, harness->sinkpad), ==, GST_PAD_LINK_OK);
    g_assert_cmpint(gst_harness_push(harness, create_frame(index + 1)), ==, GST_FLOW_OK);
    expect_frame(harness, index + 1);
  }
}

static void test_an_unlinked_pad_is_reported_for_each_frame(void) {
  run_on_both_encoders(check_unlinked_pad);
}

/* A live source sends bursts and stalls after each, without EOS. The sink is synchronized. */
static void check_live_bursts(const char *encoder) {
  g_autofree char *description = g_strdup_printf(
      "appsrc name=source is-live=true format=time caps=" CAPS " ! queue ! %s ! appsink name=sink",
      encoder);
  g_autoptr(GstElement) pipeline = gst_parse_launch(description, nullptr);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "source");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (guint first_index = 0, burst_size = 1; burst_size <= 81; burst_size *= 3) {
    for (guint i = 0; i < burst_size; i++)
      gst_app_src_push_buffer(GST_APP_SRC(source), create_frame(first_index + i));
    for (guint i = 0; i < burst_size; i++) {
      g_autoptr(GstSample) sample = gst_app_sink_try_pull_sample(GST_APP_SINK(sink), TIMEOUT);
      g_assert_nonnull(sample);
      g_assert_cmpuint(decode_frame_index(gst_sample_get_buffer(sample)), ==, first_index + i);
    }
    first_index += burst_size;
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

static void test_the_last_frames_of_a_live_source_need_no_more_input(void) {
  run_on_both_encoders(check_live_bursts);
}

static gpointer return_argument(gpointer argument) {
  return argument;
}

/* Makes thread creation fail in this process. RLIMIT_NPROC does not apply to root. */
static void forbid_new_threads(void) {
  constexpr uid_t NOBODY = 65534;
  g_assert_no_errno(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}));
  if (getuid() == 0)
    g_assert_no_errno(setuid(NOBODY));
  g_assert_null(g_thread_try_new("probe", return_argument, nullptr, nullptr));
}

static void check_thread_limit(guint frames_before_limit) {
  if (test_skip_unless(GPF_BACKEND_CPU, "CUDA needs threads of its own"))
    return;
  if (!g_test_subprocess()) {
    g_test_trap_subprocess(nullptr, TIMEOUT / GST_USECOND, G_TEST_SUBPROCESS_INHERIT_STDERR);
    g_test_trap_assert_passed();
    return;
  }
  g_autoptr(GstHarness) harness = test_harness_new("gpupngenc threads=8", CAPS, GST_FORMAT_TIME);
  for (guint index = 0; index < 50; index++) {
    if (index == frames_before_limit)
      forbid_new_threads();
    g_assert_cmpint(gst_harness_push(harness, create_frame(index)), ==, GST_FLOW_OK);
  }
  for (guint index = 0; index < 50; index++)
    expect_frame(harness, index);
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
  /* The exit handlers of sanitizers need a thread. */
  g_clear_pointer(&harness, test_harness_free);
  _exit(EXIT_SUCCESS);
}

static void test_no_thread_can_be_created(void) {
  check_thread_limit(0);
}

static void test_no_second_thread_can_be_created(void) {
  check_thread_limit(1);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/flow/stale", test_a_stale_flow_is_not_returned);
  test_add("/flow/in-flight-after-eos", test_a_frame_in_flight_after_eos_is_not_an_error);
  test_add("/flow/eos-after-relink", test_eos_after_a_relink_is_not_an_error);
  test_add("/flow/unlinked", test_an_unlinked_pad_is_reported_for_each_frame);
  test_add("/flow/live", test_the_last_frames_of_a_live_source_need_no_more_input);
  test_add("/flow/no-thread", test_no_thread_can_be_created);
  test_add("/flow/one-thread", test_no_second_thread_can_be_created);
  return g_test_run();
}
