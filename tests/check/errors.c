/* The text of the errors that elements post, and what an application receives after one. */
#include "core/errors.h"

#include <glib/gstdio.h>
#include <gst/app/app.h>

#include "gpf/error.h"
#include "support.h"

static void assert_description(const char *element_description, const char *message,
                               const char *expected_suffix) {
  g_autoptr(GstElement) element =
      gst_object_ref_sink(gst_parse_launch(element_description, nullptr));
  g_autoptr(GError) error = g_error_new_literal(GPF_ERROR, GPF_ERROR_SETTINGS, message);
  g_autofree char *actual = gst_gpf_describe_error(element, error);
  g_autofree char *expected = g_strconcat(message, expected_suffix, nullptr);
  g_assert_cmpstr(actual, ==, expected);
}

static void test_values_are_formatted_as_in_gst_launch() {
  assert_description("base64dec strict=true", "`strict`.", " See the property strict=true.");
  assert_description("base64enc line-length=76 line-ending=crlf", "`line_length`, `line_ending`.",
                     " See the property line-length=76. See the property line-ending=crlf.");
  assert_description("mazesrc braid=0.1", "`braid`.", " See the property braid=0.1.");
  assert_description("mazesolve goal=1,2", "`start`, `goal`.",
                     " See the property start. See the property goal=1,2.");
}

static void test_aliases_name_each_property_once() {
  assert_description("bwtcompress threads=3 framing=frame",
                     "`device_id`, `thread_count`, `frames`, `threads`, `frames`.",
                     " See the property cuda-device-id=-1. See the property threads=3."
                     " See the property framing=frame.");
}

static void test_other_text_names_no_property() {
  assert_description("base64enc", "`strict`, `name`, `parent`, ``, padding, `padding", "");
  assert_description("gpupngenc", "`frames`.", "");
}

static void test_posted_error_names_the_property() {
  g_autoptr(GstHarness) harness = test_harness_new("base64dec", nullptr, GST_FORMAT_BYTES);
  g_autoptr(GError) error =
      g_error_new_literal(GPF_ERROR, GPF_ERROR_CORRUPT, "Invalid character '`': `strict`.");
  gst_gpf_post_error(harness->element, error);
  g_autofree char *actual = test_harness_pop_message(harness, GST_MESSAGE_ERROR);
  g_assert_cmpstr(actual, ==, "Invalid character '`': `strict`. See the property strict=false.");
}

typedef struct {
  char *output_path;
  GstElement *pipeline;
  gboolean sink_has_eos; /* atomic */
} Fixture;

static GstPadProbeReturn record_eos(GstPad *pad, GstPadProbeInfo *info, gpointer fixture) {
  if (GST_EVENT_TYPE(info->data) == GST_EVENT_EOS)
    g_atomic_int_set(&((Fixture *)fixture)->sink_has_eos, TRUE);
  return GST_PAD_PROBE_OK;
}

static GstMessage *pop_error_or_eos(Fixture *fixture, GstClockTime timeout) {
  return gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(fixture->pipeline), timeout,
                                    GST_MESSAGE_ERROR | GST_MESSAGE_EOS);
}

/* Decodes `input`, which is corrupt, to a file in `state`, and returns after the error. */
static void run_until_error(Fixture *fixture, const char *input, GstState state) {
  *fixture = (Fixture){};
  g_close(g_file_open_tmp(nullptr, &fixture->output_path, nullptr), nullptr);
  g_autofree char *description =
      g_strdup_printf("dataurisrc uri=data:,%s ! base64dec ! filesink name=sink location=%s", input,
                      fixture->output_path);
  fixture->pipeline = gst_parse_launch(description, nullptr);
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(fixture->pipeline), "sink");
  gst_pad_add_probe(sink->sinkpads->data, GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, record_eos, fixture,
                    nullptr);
  gst_element_set_state(fixture->pipeline, state);
  g_autoptr(GstMessage) message = pop_error_or_eos(fixture, GST_CLOCK_TIME_NONE);
  g_assert_cmpstr(GST_MESSAGE_TYPE_NAME(message), ==, "error");
}

static void clear_fixture(Fixture *fixture) {
  gst_element_set_state(fixture->pipeline, GST_STATE_NULL);
  gst_object_unref(fixture->pipeline);
  g_unlink(fixture->output_path);
  g_free(fixture->output_path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

static void assert_output(Fixture *fixture, const char *expected) {
  g_autofree char *actual = nullptr;
  g_assert_true(g_file_get_contents(fixture->output_path, &actual, nullptr, nullptr));
  g_assert_cmpstr(actual, ==, expected);
}

/* filesink would discard its buffer if EOS arrived during the stop. */
static void test_stop_after_an_error_precedes_eos() {
  g_auto(Fixture) fixture;
  run_until_error(&fixture, "Zm9v*", GST_STATE_PLAYING);
  g_usleep(20 * G_TIME_SPAN_MILLISECOND);
  gst_element_set_state(fixture.pipeline, GST_STATE_NULL);
  g_assert_false(fixture.sink_has_eos);
  assert_output(&fixture, "foo");
}

static void test_eos_follows_an_ignored_error() {
  g_auto(Fixture) fixture;
  run_until_error(&fixture, "Zm9v*", GST_STATE_PLAYING);
  g_autoptr(GstMessage) message = pop_error_or_eos(&fixture, GST_CLOCK_TIME_NONE);
  g_assert_cmpstr(GST_MESSAGE_TYPE_NAME(message), ==, "eos");
  assert_output(&fixture, "foo");
}

/* Whether a main loop that starts now receives another error. */
static bool is_error_reposted(Fixture *fixture) {
  g_usleep(200 * G_TIME_SPAN_MILLISECOND);
  g_main_context_iteration(nullptr, FALSE);
  g_autoptr(GstMessage) message =
      gst_bus_pop_filtered(GST_ELEMENT_BUS(fixture->pipeline), GST_MESSAGE_ERROR);
  return message;
}

static void test_error_is_reposted_once_in_a_paused_pipeline() {
  g_auto(Fixture) fixture;
  run_until_error(&fixture, "*", GST_STATE_PAUSED);
  g_assert_true(is_error_reposted(&fixture));
  g_assert_false(is_error_reposted(&fixture));
}

static void test_error_is_not_reposted_after_a_stop() {
  g_auto(Fixture) fixture;
  run_until_error(&fixture, "*", GST_STATE_PAUSED);
  gst_element_set_state(fixture.pipeline, GST_STATE_READY);
  g_assert_false(is_error_reposted(&fixture));
}

static void test_error_is_not_reposted_in_a_playing_pipeline() {
  g_auto(Fixture) fixture;
  run_until_error(&fixture, "*", GST_STATE_PLAYING);
  g_assert_false(is_error_reposted(&fixture));
}

static void test_appsink_receives_eos_after_an_error() {
  g_autoptr(GstElement) pipeline = gst_object_ref_sink(
      gst_parse_launch("dataurisrc uri=data:,Zm9v* ! base64dec ! appsink name=sink", nullptr));
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstSample) sample = gst_app_sink_pull_sample(GST_APP_SINK(sink));
  g_assert_cmpint(gst_buffer_memcmp(gst_sample_get_buffer(sample), 0, "foo", 3), ==, 0);
  g_assert_null(gst_app_sink_pull_sample(GST_APP_SINK(sink)));
  g_autoptr(GstMessage) error = gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
  g_assert_nonnull(error);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

#define ADD(name) test_add("/errors/" #name, test_##name)

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  ADD(values_are_formatted_as_in_gst_launch);
  ADD(aliases_name_each_property_once);
  ADD(other_text_names_no_property);
  ADD(posted_error_names_the_property);
  ADD(stop_after_an_error_precedes_eos);
  ADD(eos_follows_an_ignored_error);
  ADD(error_is_reposted_once_in_a_paused_pipeline);
  ADD(error_is_not_reposted_after_a_stop);
  ADD(error_is_not_reposted_in_a_playing_pipeline);
  ADD(appsink_receives_eos_after_an_error);
  return g_test_run();
}
