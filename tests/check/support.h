/* What the C tests share. A test program runs on the back end that GPF_BACKEND names. */
#pragma once

#include <gst/check/gstharness.h>

#include "gpf/codec.h"

/* Starts GLib's test runner and GStreamer. End main() with `return g_test_run()`. */
void test_init(int *argc, char ***argv);

/* Adds a test, which is skipped, with the reason, if the back end cannot run here. */
void test_add(const char *path, void (*test)(void));

GpfBackend test_get_backend(void);

/* If not, the test is skipped. */
gboolean test_backend_is_usable(void);

/* TRUE, having skipped the test for `reason`, unless it runs on `backend`. */
gboolean test_skip_unless(GpfBackend backend, const char *reason);

/* Whether GPF_LARGE_TESTS=1 is set; and TRUE, having skipped the test, unless it is. */
gboolean test_is_large(void);
gboolean test_skip_unless_large(void);

/* An executor with a context of its own. Tests of kernel stages use the CPU's as the reference. */
GpfExecutor *test_executor_new(GpfBackend backend);

/* A copy of host data on the executor's side, and a host copy of bytes from anywhere. */
GpfBytes *test_upload(GpfExecutor *executor, gconstpointer data, gsize size);
GBytes *test_download(GpfBytes *bytes);

GBytes *test_extract_bytes(GstBuffer *buffer);
GBytes *test_generate_bytes(GRand *random, gsize size);
void test_assert_equal(GBytes *actual, GBytes *expected);

/* A harness around one element, written as in gst-launch, with a bus of its own. `caps` may be
 * NULL. The segment is in `format`. */
GstHarness *test_harness_new(const char *element, const char *caps, GstFormat format);

/* Pushes `input` in buffers of 1 to `max_size` bytes, until a push fails. */
GstFlowReturn test_harness_push_split(GstHarness *harness, GBytes *input, GRand *random,
                                      gsize max_size);

/* Pushes EOS, and returns all the output not yet pulled, joined. */
GBytes *test_harness_finish(GstHarness *harness);

/* The text of the next error, warning or info message on the harness's bus, or NULL. */
char *test_harness_pop_message(GstHarness *harness, GstMessageType type);

/* That message must match `pattern`, in which * stands for any text. */
void test_harness_expect_message(GstHarness *harness, GstMessageType type, const char *pattern);

/* Also drops the messages left on the element's bus, each of which would keep the element alive. */
void test_harness_free(GstHarness *harness);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstHarness, test_harness_free)
