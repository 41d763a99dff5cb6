/* gpupngenc after GStreamer's CUDA elements, which take seconds to load in each process. */
#include <gst/app/app.h>

#include "support.h"

#define FRAME_COUNT 20

/* Returns the concatenated files of FRAME_COUNT frames. `auto` selects the GPU for frames this
 * small only if they are in device memory, so `expected_backend` verifies their memory type. */
static GBytes *encode_frames(const char *format, const char *upstream, const char *backend,
                             GpfBackend expected_backend) {
  g_autofree char *description = g_strdup_printf(
      "videotestsrc pattern=ball foreground-color=0xffe08020 background-color=0xff1040c0 "
      "num-buffers=%d ! video/x-raw,format=%s,width=330,height=186 ! %s ! queue ! "
      "gpupngenc name=encoder backend=%s ! appsink name=sink sync=false",
      FRAME_COUNT, format, upstream, backend);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GstElement) pipeline = gst_parse_launch(description, &error);
  g_assert_no_error(error);
  g_autoptr(GstElement) encoder = gst_bin_get_by_name(GST_BIN(pipeline), "encoder");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  GByteArray *files = g_byte_array_new();
  for (guint i = 0; i < FRAME_COUNT; i++) {
    g_autoptr(GstSample) sample = gst_app_sink_try_pull_sample(GST_APP_SINK(sink), 60 * GST_SECOND);
    g_assert_nonnull(sample);
    g_autoptr(GBytes) file = test_extract_bytes(gst_sample_get_buffer(sample));
    g_byte_array_append(files, g_bytes_get_data(file, nullptr), g_bytes_get_size(file));
  }
  GpfBackend actual_backend = GPF_BACKEND_AUTO;
  g_object_get(encoder, "active-backend", &actual_backend, nullptr);
  g_assert_cmpint(actual_backend, ==, expected_backend);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  return g_byte_array_free_to_bytes(files);
}

static gboolean skip_if_element_missing(const char *element) {
  if (test_skip_unless(GPF_BACKEND_CUDA, "about the CUDA back end"))
    return TRUE;
  g_autoptr(GstElementFactory) factory = gst_element_factory_find(element);
  if (!factory)
    g_test_skip_printf("%s is absent, or finds no GPU", element);
  return !factory;
}

static void test_uploaded_frames_are_read_on_the_gpu(void) {
  static const char *const formats[] = {"RGB",       "BGRx",      "NV12", "I420",
                                        "P010_10LE", "Y444_16LE", "Y42B", "GBR"};
  if (skip_if_element_missing("cudaupload"))
    return;
  for (guint i = 0; i < G_N_ELEMENTS(formats); i++) {
    g_autoptr(GBytes) uploaded = encode_frames(formats[i], "cudaupload", "auto", GPF_BACKEND_CUDA);
    g_autoptr(GBytes) direct = encode_frames(formats[i], "identity", "cuda", GPF_BACKEND_CUDA);
    test_assert_equal(uploaded, direct);
  }
}

static void test_the_cpu_reads_uploaded_frames(void) {
  if (skip_if_element_missing("cudaupload"))
    return;
  g_autoptr(GBytes) uploaded = encode_frames("NV12", "cudaupload", "cpu", GPF_BACKEND_CPU);
  g_autoptr(GBytes) direct = encode_frames("NV12", "identity", "auto", GPF_BACKEND_CPU);
  test_assert_equal(uploaded, direct);
}

static void test_decoded_frames_are_read_on_the_gpu(void) {
  if (skip_if_element_missing("nvh264dec") || skip_if_element_missing("openh264enc"))
    return;
  g_autoptr(GBytes) on_device =
      encode_frames("I420", "openh264enc ! nvh264dec", "auto", GPF_BACKEND_CUDA);
  g_autoptr(GBytes) downloaded =
      encode_frames("I420", "openh264enc ! nvh264dec ! video/x-raw", "cuda", GPF_BACKEND_CUDA);
  test_assert_equal(on_device, downloaded);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/cuda-memory/cudaupload", test_uploaded_frames_are_read_on_the_gpu);
  test_add("/cuda-memory/cpu", test_the_cpu_reads_uploaded_frames);
  test_add("/cuda-memory/nvh264dec", test_decoded_frames_are_read_on_the_gpu);
  return g_test_run();
}
