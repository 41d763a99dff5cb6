/* Starting, stopping, flushing and failing, in real pipelines. */
#include <dlfcn.h>
#include <glib/gstdio.h>
#include <gst/app/app.h>
#include <unistd.h>

#include "filter_cases.h"

static G_GNUC_PRINTF(1, 2) GstElement *parse_pipeline(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *description = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autoptr(GError) error = NULL;
  GstElement *pipeline = gst_parse_launch(description, &error);
  g_assert_no_error(error);
  return gst_object_ref_sink(pipeline);
}

static GstMessageType wait_for_end(GstElement *pipeline) {
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
      GST_ELEMENT_BUS(pipeline), GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  return GST_MESSAGE_TYPE(message);
}

static GstMessageType run_pipeline(GstElement *pipeline) {
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  GstMessageType end = wait_for_end(pipeline);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return end;
}

/* All that the appsink named "out" gets, until EOS. */
static GstBuffer *pull_all(GstElement *pipeline) {
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  GstBuffer *all = gst_buffer_new();
  for (GstSample *sample; (sample = gst_app_sink_pull_sample(GST_APP_SINK(sink)));
       gst_sample_unref(sample))
    all = gst_buffer_append(all, gst_buffer_ref(gst_sample_get_buffer(sample)));
  return all;
}

static void remove_file(gpointer path) {
  g_unlink(path);
  g_free(path);
}

/* A file, gone after the test, that makes the filter work on `size` seeded random bytes. */
static const char *create_input_file(const FilterCase *filter, gsize size, GBytes **plain) {
  g_autoptr(GRand) random = g_rand_new_with_seed(size);
  g_autoptr(GBytes) content = test_generate_bytes(random, size);
  g_autoptr(GBytes) input = filter_case_create_input(filter, content);
  char *path = NULL;
  g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
  g_assert_true(g_file_set_contents_full(path, g_bytes_get_data(input, NULL),
                                         g_bytes_get_size(input), 0, 0600, NULL));
  g_test_queue_destroy(remove_file, path);
  if (plain)
    *plain = g_steal_pointer(&content);
  return path;
}

static void test_output_outlives_a_pipeline_that_ran_twice(const FilterCase *filter) {
  g_autoptr(GBytes) plain = NULL;
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! %s ! appsink name=out",
                     create_input_file(filter, 20001, &plain), filter->name);
  g_autoptr(GstBuffer) all = NULL;
  for (int i = 0; i < 2; i++) {
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    gst_clear_buffer(&all);
    all = pull_all(pipeline);
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
  gst_clear_object(&pipeline);
  g_autoptr(GBytes) output = test_extract_bytes(all);
  filter_case_check_output(filter, output, plain);
}

static GstPadProbeReturn keep_buffer(GstPad *pad, GstPadProbeInfo *info, gpointer kept) {
  gst_buffer_replace(kept, GST_PAD_PROBE_INFO_BUFFER(info));
  return GST_PAD_PROBE_OK;
}

static void test_gpu_memory_can_be_mapped_after_its_pipeline(void) {
  const FilterCase *filter = filter_case_find("base64enc");
  g_autoptr(GBytes) plain = NULL;
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! base64enc name=first ! base64dec ! fakesink",
                     create_input_file(filter, 30000, &plain));
  g_autoptr(GstElement) first = gst_bin_get_by_name(GST_BIN(pipeline), "first");
  g_autoptr(GstBuffer) kept = NULL;
  gst_pad_add_probe(first->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, keep_buffer, &kept, NULL);
  g_assert_cmpint(run_pipeline(pipeline), ==, GST_MESSAGE_EOS);
  gst_clear_object(&first);
  gst_clear_object(&pipeline);

  GstMapInfo map;
  g_autoptr(GstBuffer) region = gst_buffer_copy_region(kept, GST_BUFFER_COPY_MEMORY, 4, 8);
  g_assert_true(gst_buffer_map(region, &map, GST_MAP_READWRITE));
  g_assert_cmpint(gst_buffer_memcmp(kept, 4, map.data, 8), ==, 0);
  memset(map.data, 0, map.size);
  gst_buffer_unmap(region, &map);
  g_autoptr(GBytes) output = test_extract_bytes(kept);
  filter_case_check_output(filter, output, plain);
}

static GstPadProbeReturn append_bytes(GstPad *pad, GstPadProbeInfo *info, gpointer array) {
  g_autoptr(GBytes) bytes = test_extract_bytes(GST_PAD_PROBE_INFO_BUFFER(info));
  g_byte_array_append(array, g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
  return GST_PAD_PROBE_OK;
}

static void test_a_probe_sees_all_of_a_large_file(void) {
  const FilterCase *filter = filter_case_find("base64enc");
  g_autoptr(GBytes) plain = nullptr;
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc name=in location=%s ! base64enc threads=4 ! appsink name=out",
                     create_input_file(filter, 33 * GPF_MIB, &plain));
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
  GByteArray *probed_array = g_byte_array_new();
  gst_pad_add_probe(source->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, append_bytes, probed_array,
                    nullptr);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstBuffer) all = pull_all(pipeline);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  g_autoptr(GBytes) probed = g_byte_array_free_to_bytes(probed_array);
  test_assert_equal(probed, plain);
  g_autoptr(GBytes) output = test_extract_bytes(all);
  filter_case_check_output(filter, output, plain);
}

/* The input is so small that the sink first rejects it after upstream has sent EOS. */
static void test_an_unlinked_or_failing_sink_is_an_error(const FilterCase *filter) {
  const char *sources[] = {"", "queue !"};
  const char *sinks[] = {" fakesrc num-buffers=0 ! fakesink",
                         "! identity error-after=1 ! fakesink"};
  for (int i = 0; i < 4; i++) {
    g_autoptr(GstElement) pipeline = parse_pipeline("filesrc location=%s ! %s %s name=filter %s",
                                                    create_input_file(filter, 2, NULL),
                                                    sources[i / 2], filter->name, sinks[i % 2]);
    gst_element_set_state(pipeline, GST_STATE_PLAYING);
    g_autoptr(GstMessage) error =
        gst_bus_timed_pop_filtered(GST_ELEMENT_BUS(pipeline), 60 * GST_SECOND, GST_MESSAGE_ERROR);
    g_assert_nonnull(error);
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
}

static void test_bad_properties_are_errors(const FilterCase *filter) {
  const char *settings[] = {"threads=-1", "threads=100000", "device-memory=-5",
                            "cuda-device-id=-2"};
  for (gsize i = 0; i < G_N_ELEMENTS(settings); i++) {
    g_autoptr(GstElement) pipeline =
        parse_pipeline("fakesrc ! %s %s ! fakesink", filter->name, settings[i]);
    g_assert_cmpint(gst_element_set_state(pipeline, GST_STATE_PAUSED), ==,
                    GST_STATE_CHANGE_FAILURE);
    g_autoptr(GstMessage) message =
        gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR);
    g_autoptr(GError) error = NULL;
    gst_message_parse_error(message, &error, NULL);
    g_assert_true(g_str_has_prefix(error->message, settings[i]));
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
}

static void test_stopping_without_eos_says_what_is_lost(const FilterCase *filter) {
  g_autoptr(GstHarness) harness = test_harness_new(filter->name, NULL, GST_FORMAT_BYTES);
  g_autoptr(GBytes) plain = g_bytes_new_static("text", 4);
  g_autoptr(GBytes) input = filter_case_create_input(filter, plain);
  gst_harness_push(harness, gst_buffer_new_memdup(g_bytes_get_data(input, nullptr), 1));
  gst_element_set_state(harness->element, GST_STATE_READY);
  test_harness_expect_message(harness, GST_MESSAGE_WARNING, "* 1 byte * -e*");
}

static GstPadProbeReturn linger(GstPad *pad, GstPadProbeInfo *info, gpointer arrived) {
  gst_buffer_unref(GST_PAD_PROBE_INFO_BUFFER(info));
  g_async_queue_push(arrived, arrived);
  g_usleep(20000);
  return GST_PAD_PROBE_HANDLED;
}

/* The stop comes while the last frame's push has yet to return. */
static void test_stopping_after_the_last_output_loses_nothing(void) {
  g_autoptr(GstHarness) harness = test_harness_new("bwtcompress", "image/x-test", GST_FORMAT_TIME);
  g_autoptr(GAsyncQueue) arrived = g_async_queue_new();
  gst_pad_add_probe(harness->element->srcpads->data, GST_PAD_PROBE_TYPE_BUFFER, linger, arrived,
                    NULL);
  gst_harness_push(harness, gst_buffer_new_memdup("frame", 5));
  g_async_queue_pop(arrived);
  gst_element_set_state(harness->element, GST_STATE_READY);
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_WARNING));
}

static void test_queries_to_a_stopped_element_are_harmless(void) {
  const char *names[] = {"base64enc", "base64dec", "bwtcompress", "bwtdecompress",
                         "gpupngenc", "mazeparse", "mazesolve",   "mazerender"};
  g_autoptr(GstCaps) caps = gst_caps_from_string("video/x-raw,format=RGB,width=200,height=200");
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    g_autoptr(GstElement) element = parse_pipeline("%s", names[i]);
    gst_element_set_state(element, GST_STATE_PAUSED);
    gst_element_set_state(element, GST_STATE_NULL);
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    g_autoptr(GstQuery) allocation = gst_query_new_allocation(caps, TRUE);
    gst_pad_query(element->sinkpads->data, drain);
    gst_pad_query(element->sinkpads->data, allocation);
    g_assert_cmpuint(gst_query_get_n_allocation_params(allocation), ==, 0);
  }
}

static guint count_threads(void) {
  g_autoptr(GDir) tasks = g_dir_open("/proc/self/task", 0, NULL);
  guint count = 0;
  while (g_dir_read_name(tasks))
    count++;
  return count;
}

static void ignore_log(const char *domain, GLogLevelFlags level, const char *text, gpointer data) {}

#define CHAIN "bwtcompress ! base64enc ! base64dec ! bwtdecompress"

/* Each cycle stops at another moment. Leaked memory is for the sanitizer to find. */
static void test_a_thousand_cycles_neither_hang_nor_leak_threads(void) {
  guint handler = g_log_set_handler("gpufilters", G_LOG_LEVEL_MESSAGE, ignore_log, NULL);
  g_autoptr(GstElement) pipeline = parse_pipeline(
      "filesrc location=%s ! " CHAIN " ! fakesink  "
      "videotestsrc ! video/x-raw,format=GRAY8,width=4,height=4 ! base64enc ! fakesink",
      create_input_file(filter_case_find("base64enc"), 20, NULL));
  guint before = count_threads();
  for (int i = 0; i < 1000; i++) {
    g_assert_cmpint(gst_element_set_state(pipeline, GST_STATE_PLAYING), !=,
                    GST_STATE_CHANGE_FAILURE);
    if (i % 100 == 0)
      gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
    g_usleep(i % 10 * 50);
    g_assert_null(gst_bus_pop_filtered(GST_ELEMENT_BUS(pipeline), GST_MESSAGE_ERROR));
    gst_element_set_state(pipeline, GST_STATE_NULL);
  }
  /* Thread pools, and CUDA, keep a few. */
  g_assert_cmpuint(count_threads(), <, before + 50);
  g_log_remove_handler("gpufilters", handler);
}

#define SMALL_VIDEO "video/x-raw,format=GRAY8,width=16,height=16,framerate=10/1"

static void test_frames_follow_a_flushing_seek(void) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("videotestsrc ! " SMALL_VIDEO " ! " CHAIN " ! appsink name=out");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  for (GstClockTime target = 0; target <= 3 * GST_SECOND; target += GST_SECOND) {
    g_autoptr(GstSample) sample = gst_app_sink_pull_preroll(GST_APP_SINK(sink));
    g_assert_cmpuint(GST_BUFFER_PTS(gst_sample_get_buffer(sample)), ==, target);
    g_assert_cmpuint(gst_sample_get_segment(sample)->start, ==, target);
    g_assert_true(gst_element_seek_simple(pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
                                          target + GST_SECOND));
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

/* The sink never leaves PAUSED, so the source must block. */
static void test_a_stuck_sink_holds_the_source_back(void) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("fakesrc name=in sizetype=fixed sizemax=1048576 "
                     "filltype=zero ! base64enc device-memory=16 ! fakesink");
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
  gst_element_set_state(pipeline, GST_STATE_PAUSED);
  gst_element_get_state(pipeline, NULL, NULL, GST_CLOCK_TIME_NONE);
  gint64 position = 0;
  for (gint64 before = -1; position != before; g_usleep(200000)) {
    before = position;
    g_assert_true(gst_element_query_position(source, GST_FORMAT_BYTES, &position));
    g_assert_cmpint(position, <, 256 * GPF_MIB);
  }
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

static void test_progress_is_in_percent_of_the_input(void) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! " CHAIN " ! fakesink",
                     create_input_file(filter_case_find("base64enc"), 1000, NULL));
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_assert_cmpint(wait_for_end(pipeline), ==, GST_MESSAGE_EOS);
  gint64 value = 0;
  g_assert_false(gst_element_query_duration(pipeline, GST_FORMAT_BYTES, &value));
  g_assert_true(gst_element_query_position(pipeline, GST_FORMAT_PERCENT, &value));
  g_assert_cmpint(value, ==, GST_FORMAT_PERCENT_MAX);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

static gpointer round_trip(gpointer path) {
  g_autoptr(GstElement) pipeline =
      parse_pipeline("filesrc location=%s ! " CHAIN " ! appsink name=out", (char *)path);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstBuffer) all = pull_all(pipeline);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return test_extract_bytes(all);
}

static void test_eight_pipelines_run_side_by_side(void) {
  GThread *threads[8];
  GBytes *plain[8];
  for (int i = 0; i < 8; i++)
    threads[i] = g_thread_new(
        NULL, round_trip,
        (gpointer)create_input_file(filter_case_find("base64enc"), 5000 + i, &plain[i]));
  for (int i = 0; i < 8; i++) {
    g_autoptr(GBytes) output = g_thread_join(threads[i]);
    test_assert_equal(output, plain[i]);
    g_bytes_unref(plain[i]);
  }
}

static void test_the_callers_cuda_context_is_left_as_it_was(void) {
  gpointer driver =
      test_get_backend() == GPF_BACKEND_CUDA ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (!driver) {
    g_test_skip("needs the CUDA back end and NVIDIA's driver");
    return;
  }
  int (*create)(gpointer *, unsigned, int) = dlsym(driver, "cuCtxCreate_v2");
  int (*get_current)(gpointer *) = dlsym(driver, "cuCtxGetCurrent");
  int (*destroy)(gpointer) = dlsym(driver, "cuCtxDestroy_v2");
  gpointer own = NULL;
  gpointer current = NULL;
  g_assert_cmpint(create(&own, 0, 0), ==, 0);
  test_eight_pipelines_run_side_by_side();
  test_gpu_memory_can_be_mapped_after_its_pipeline();
  g_assert_cmpint(get_current(&current), ==, 0);
  g_assert_true(current == own);
  destroy(own);
}

#define ADD(name) test_add("/lifecycle/" #name, test_##name)

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  ADD_FOR_EACH(output_outlives_a_pipeline_that_ran_twice);
  ADD_FOR_EACH(an_unlinked_or_failing_sink_is_an_error);
  ADD_FOR_EACH(bad_properties_are_errors);
  ADD_FOR_EACH(stopping_without_eos_says_what_is_lost);
  ADD(gpu_memory_can_be_mapped_after_its_pipeline);
  ADD(stopping_after_the_last_output_loses_nothing);
  ADD(a_probe_sees_all_of_a_large_file);
  ADD(queries_to_a_stopped_element_are_harmless);
  ADD(a_thousand_cycles_neither_hang_nor_leak_threads);
  ADD(frames_follow_a_flushing_seek);
  ADD(a_stuck_sink_holds_the_source_back);
  ADD(progress_is_in_percent_of_the_input);
  ADD(eight_pipelines_run_side_by_side);
  ADD(the_callers_cuda_context_is_left_as_it_was);
  return g_test_run();
}
