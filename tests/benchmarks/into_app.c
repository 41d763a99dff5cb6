/* Pulls every buffer from `ELEMENTS ! appsink` as a program would, and prints the seconds from the
 * start of the pipeline, and so of CUDA, to its end. The output goes to FILE, after that. */
#include <gst/app/app.h>
#include <stdio.h>

static gboolean pull_all(GstAppSink *sink, GPtrArray *output) {
  for (GstSample *sample; (sample = gst_app_sink_pull_sample(sink)); gst_sample_unref(sample)) {
    GstMapInfo map;
    if (!gst_buffer_map(gst_sample_get_buffer(sample), &map, GST_MAP_READ))
      return FALSE;
    g_ptr_array_add(output, g_bytes_new(map.data, map.size));
    gst_buffer_unmap(gst_sample_get_buffer(sample), &map);
  }
  return TRUE;
}

static gboolean save(GPtrArray *output, const char *path) {
  FILE *file = fopen(path, "wb");
  gboolean written = file != NULL;
  for (guint i = 0; written && i < output->len; i++) {
    gsize size = 0;
    gconstpointer data = g_bytes_get_data(output->pdata[i], &size);
    written = fwrite(data, 1, size, file) == size;
  }
  return file && fclose(file) == 0 && written;
}

static GstBusSyncReply exit_on_error(GstBus *bus, GstMessage *message, gpointer data) {
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR) {
    g_printerr("%s\n", gst_structure_to_string(gst_message_get_structure(message)));
    exit(1);
  }
  return GST_BUS_DROP;
}

int main(int argc, char **argv) {
  gst_init(NULL, NULL);
  g_autofree char *description = g_strdup_printf(
      "%s ! appsink name=out sync=false max-buffers=4096", argc == 3 ? argv[1] : "");
  g_autoptr(GstElement) pipeline =
      gst_parse_launch_full(description, NULL, GST_PARSE_FLAG_FATAL_ERRORS, NULL);
  if (!pipeline) {
    g_printerr("Give ELEMENTS, which begin with a source, and FILE.\n");
    return 1;
  }
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  gst_bus_set_sync_handler(GST_ELEMENT_BUS(pipeline), exit_on_error, NULL, NULL);

  g_autoptr(GPtrArray) output = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  gint64 start = g_get_monotonic_time();
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  gboolean pulled = pull_all(GST_APP_SINK(sink), output);
  g_print("%.6f\n", (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC);

  gst_element_set_state(pipeline, GST_STATE_NULL);
  return !pulled || !save(output, argv[2]);
}
