/* Compresses standard input to standard output through appsrc and appsink.
 *
 *   cc compress.c $(pkg-config --cflags --libs gstreamer-app-1.0) -o compress */
#include <gst/app/app.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUFFER_BYTES (1 << 20)

/* appsrc calls this when its queue is empty, so a slow sink applies backpressure. */
static void on_need_data(GstAppSrc *source, guint requested_size, gpointer data) {
  guint8 *bytes = g_malloc(BUFFER_BYTES);
  size_t size = fread(bytes, 1, BUFFER_BYTES, stdin);
  if (size > 0) {
    gst_app_src_push_buffer(source, gst_buffer_new_wrapped(bytes, size));
    return;
  }
  g_free(bytes);
  if (ferror(stdin))
    GST_ELEMENT_ERROR(source, RESOURCE, READ, ("Standard input cannot be read."), (NULL));
  else
    gst_app_src_end_of_stream(source);
}

static GstFlowReturn on_sample(GstAppSink *sink, gpointer data) {
  g_autoptr(GstSample) sample = gst_app_sink_pull_sample(sink);
  GstBuffer *buffer = gst_sample_get_buffer(sample);
  GstMapInfo map;
  gboolean is_written = gst_buffer_map(buffer, &map, GST_MAP_READ);
  if (is_written) {
    is_written = fwrite(map.data, 1, map.size, stdout) == map.size && fflush(stdout) == 0;
    gst_buffer_unmap(buffer, &map);
  }
  if (!is_written)
    GST_ELEMENT_ERROR(sink, RESOURCE, WRITE, ("Standard output cannot be written."), (NULL));
  return is_written ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static void run_pipeline(GstElement *pipeline, GError **error) {
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  gst_app_src_set_callbacks(GST_APP_SRC(source), &(GstAppSrcCallbacks){.need_data = on_need_data},
                            NULL, NULL);
  gst_app_sink_set_callbacks(GST_APP_SINK(sink), &(GstAppSinkCallbacks){.new_sample = on_sample},
                             NULL, NULL);

  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) message =
      gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, error, NULL);
  gst_element_set_state(pipeline, GST_STATE_NULL);
}

/* Returns an error message, or NULL. GStreamer would reuse a closed descriptor for its own files.
 */
static const char *check_standard_streams(void) {
  struct stat input;
  struct stat output;
  if (fstat(STDIN_FILENO, &input) != 0 || fstat(STDOUT_FILENO, &output) != 0)
    return "Standard input or standard output is closed.";
  if (S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
    return "The input is also the output.";
  return NULL;
}

int main(int argc, char **argv) {
  const char *stream_error = check_standard_streams();
  if (stream_error) {
    g_printerr("%s\n", stream_error);
    return 1;
  }
  gst_init(&argc, &argv);
  g_autoptr(GError) error = NULL;
  g_autoptr(GstElement) pipeline =
      gst_parse_launch("appsrc name=in ! bwtcompress ! appsink name=out sync=false", &error);
  if (!error)
    run_pipeline(pipeline, &error);
  if (error)
    g_printerr("%s\n", error->message);
  return error != NULL;
}
