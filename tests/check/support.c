#include "support.h"

void test_init(int *argc, char ***argv) {
  g_test_init(argc, argv, NULL);
  gst_init(argc, argv);
}

GpfBackend test_get_backend(void) {
  return g_strcmp0(g_getenv("GPF_BACKEND"), "cuda") == 0 ? GPF_BACKEND_CUDA : GPF_BACKEND_CPU;
}

gboolean test_backend_is_usable(void) {
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GError) error = NULL;
  if (test_get_backend() == GPF_BACKEND_CUDA && !gpf_context_open_gpu(context, -1, 0, &error))
    g_test_skip(error->message);
  return !error;
}

static void run_if_possible(gconstpointer test) {
  if (test_backend_is_usable())
    ((void (*)(void))test)();
}

void test_add(const char *path, void (*test)(void)) {
  g_test_add_data_func(path, (gconstpointer)test, run_if_possible);
}

gboolean test_skip_unless(GpfBackend backend, const char *reason) {
  if (test_get_backend() != backend)
    g_test_skip(reason);
  return test_get_backend() != backend;
}

gboolean test_is_large(void) {
  return g_strcmp0(g_getenv("GPF_LARGE_TESTS"), "1") == 0;
}

gboolean test_skip_unless_large(void) {
  if (!test_is_large())
    g_test_skip("large: set GPF_LARGE_TESTS=1");
  return !test_is_large();
}

GpfExecutor *test_executor_new(GpfBackend backend) {
  g_autoptr(GpfContext) context = gpf_context_new(0);
  g_autoptr(GError) error = NULL;
  if (backend == GPF_BACKEND_CUDA)
    gpf_context_open_gpu(context, -1, 0, &error);
  g_assert_no_error(error);
  GpfExecutor *executor = gpf_executor_new(context, backend, &error);
  g_assert_no_error(error);
  return executor;
}

GpfBytes *test_upload(GpfExecutor *executor, gconstpointer data, gsize size) {
  gpointer copy = g_memdup2(data, size);
  g_autoptr(GpfBytes) host = gpf_bytes_wrap(copy, size, g_free, copy);
  g_autoptr(GError) error = NULL;
  GpfBytes *bytes = gpf_executor_gather(executor, &host, 1, &error);
  g_assert_no_error(error);
  return bytes;
}

GBytes *test_download(GpfBytes *bytes) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GpfBytes) host = gpf_bytes_to_host(bytes, &error);
  g_assert_no_error(error);
  return g_bytes_new(host->data, host->size);
}

GBytes *test_extract_bytes(GstBuffer *buffer) {
  gpointer data = NULL;
  gsize size = 0;
  gst_buffer_extract_dup(buffer, 0, gst_buffer_get_size(buffer), &data, &size);
  return g_bytes_new_take(data, size);
}

GBytes *test_generate_bytes(GRand *random, gsize size) {
  guint32 *words = g_new(guint32, size / 4 + 1);
  for (gsize i = 0; i <= size / 4; i++)
    words[i] = g_rand_int(random);
  return g_bytes_new_take(words, size);
}

void test_assert_equal(GBytes *actual, GBytes *expected) {
  gsize actual_size = 0;
  gsize expected_size = 0;
  const guint8 *a = g_bytes_get_data(actual, &actual_size);
  const guint8 *e = g_bytes_get_data(expected, &expected_size);
  gsize first_difference = 0;
  while (first_difference < MIN(actual_size, expected_size) &&
         a[first_difference] == e[first_difference])
    first_difference++;
  g_assert_cmpuint(first_difference, ==, expected_size);
  g_assert_cmpuint(actual_size, ==, expected_size);
}

GstHarness *test_harness_new(const char *element, const char *caps, GstFormat format) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) made = gst_object_ref_sink(gst_parse_launch(element, &error));
  g_assert_no_error(error);
  g_autoptr(GstBus) bus = gst_bus_new();
  gst_element_set_bus(made, bus);

  GstHarness *harness = gst_harness_new_with_element(made, "sink", "src");
  gst_harness_set_live(harness, FALSE);
  if (caps) {
    g_autoptr(GstCaps) parsed = gst_caps_from_string(caps);
    gst_harness_push_event(harness, gst_event_new_caps(parsed));
  }
  GstSegment segment;
  gst_segment_init(&segment, format);
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  return harness;
}

void test_harness_expect_message(GstHarness *harness, GstMessageType type, const char *pattern) {
  g_autofree char *message = test_harness_pop_message(harness, type);
  if (!message || !g_pattern_match_simple(pattern, message))
    g_assert_cmpstr(message, ==, pattern);
}

void test_harness_free(GstHarness *harness) {
  if (harness->element && GST_ELEMENT_BUS(harness->element))
    gst_bus_set_flushing(GST_ELEMENT_BUS(harness->element), TRUE);
  gst_harness_teardown(harness);
}

GstFlowReturn test_harness_push_split(GstHarness *harness, GBytes *input, GRand *random,
                                      gsize max_size) {
  GstFlowReturn flow = GST_FLOW_OK;
  for (gsize offset = 0; flow == GST_FLOW_OK && offset < g_bytes_get_size(input);) {
    gsize size = g_rand_int_range(random, 1, MIN(max_size, g_bytes_get_size(input) - offset) + 1);
    g_autoptr(GBytes) slice = g_bytes_new_from_bytes(input, offset, size);
    flow = gst_harness_push(harness, gst_buffer_new_wrapped_bytes(slice));
    offset += size;
  }
  return flow;
}

GBytes *test_harness_finish(GstHarness *harness) {
  gst_harness_push_event(harness, gst_event_new_eos());
  GByteArray *joined = g_byte_array_new();
  for (GstBuffer *buffer; (buffer = gst_harness_try_pull(harness)); gst_buffer_unref(buffer)) {
    gsize size = gst_buffer_get_size(buffer);
    if (size > 0) {
      g_byte_array_set_size(joined, joined->len + size);
      g_assert_cmpuint(gst_buffer_extract(buffer, 0, joined->data + joined->len - size, size), ==,
                       size);
    }
  }
  return g_byte_array_free_to_bytes(joined);
}

char *test_harness_pop_message(GstHarness *harness, GstMessageType type) {
  g_autoptr(GstMessage) message = gst_bus_pop_filtered(GST_ELEMENT_BUS(harness->element), type);
  if (!message)
    return NULL;
  g_autoptr(GError) error = NULL;
  gst_structure_get(gst_message_get_structure(message), "gerror", G_TYPE_ERROR, &error, NULL);
  return g_strdup(error->message);
}
