/* Pushes a file through `appsrc ! ELEMENTS ! appsink` as a program would, and prints the seconds
 * from the first push to the last output. Starting the pipeline is not counted. */
#include <gst/app/app.h>
#include <gst/check/gstharness.h>
#include <stdio.h>

typedef struct {
  char *caps;
  char *output;
  char *last_output;
  char *prepare;
  gint64 buffer_size;
  gint64 repeat;
  gint64 warm_up;
  gboolean proposed_memory;
  gboolean lock_step;
} Options;

typedef struct {
  GAsyncQueue *arrivals; /* with --lock-step, an item for each output buffer */
  FILE *output;
  gboolean keeps_last;
  GstBuffer *last;
} Receiver;

static void check(GError *error) {
  if (error) {
    g_printerr("%s\n", error->message);
    exit(1);
  }
}

static Options parse_options(int *argc, char ***argv) {
  Options o = {.buffer_size = 1 << 20, .repeat = 1};
  const GOptionEntry entries[] = {
      {"caps", 0, 0, G_OPTION_ARG_STRING, &o.caps, "Push timed buffers with these caps", "CAPS"},
      {"buffer-size", 0, 0, G_OPTION_ARG_INT64, &o.buffer_size, "Bytes a buffer (1 MiB)", "N"},
      {"repeat", 0, 0, G_OPTION_ARG_INT64, &o.repeat, "Push the file this many times", "N"},
      {"warm-up", 0, 0, G_OPTION_ARG_INT64, &o.warm_up, "First push it N times, untimed", "N"},
      {"proposed-memory", 0, 0, G_OPTION_ARG_NONE, &o.proposed_memory,
       "Hold the input in memory from the element's allocator", NULL},
      {"lock-step", 0, 0, G_OPTION_ARG_NONE, &o.lock_step,
       "Wait for each buffer's output before the next push", NULL},
      {"output", 0, 0, G_OPTION_ARG_FILENAME, &o.output, "Write the output here", "FILE"},
      {"last-output", 0, 0, G_OPTION_ARG_FILENAME, &o.last_output,
       "Write the last output buffer here, untimed", "FILE"},
      {"prepare", 0, 0, G_OPTION_ARG_STRING, &o.prepare,
       "Push what these elements made of each buffer beforehand", "ELEMENTS"},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("ELEMENTS FILE");
  g_option_context_add_main_entries(context, entries, NULL);
  GError *error = NULL;
  if (g_option_context_parse(context, argc, argv, &error) && *argc != 3)
    g_set_error(&error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, "Give ELEMENTS and FILE.");
  check(error);
  return o;
}

static GstFlowReturn on_sample(GstAppSink *sink, gpointer data) {
  Receiver *receiver = data;
  g_autoptr(GstSample) sample = gst_app_sink_pull_sample(sink);
  GstMapInfo map;
  if (!gst_buffer_map(gst_sample_get_buffer(sample), &map, GST_MAP_READ))
    return GST_FLOW_ERROR;
  gboolean written =
      !receiver->output || fwrite(map.data, 1, map.size, receiver->output) == map.size;
  gst_buffer_unmap(gst_sample_get_buffer(sample), &map);
  if (receiver->keeps_last)
    gst_buffer_replace(&receiver->last, gst_sample_get_buffer(sample));
  if (receiver->arrivals)
    g_async_queue_push(receiver->arrivals, receiver);
  return written ? GST_FLOW_OK : GST_FLOW_ERROR;
}

static GstBusSyncReply on_message(GstBus *bus, GstMessage *message, gpointer data) {
  GError *error = NULL;
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_ERROR)
    gst_message_parse_error(message, &error, NULL);
  check(error);
  return GST_BUS_PASS;
}

static GstAllocator *proposed_allocator(GstElement *source, GstCaps *caps) {
  g_autoptr(GstPad) pad = gst_element_get_static_pad(source, "src");
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
  GstAllocator *allocator = NULL;
  if (gst_pad_peer_query(pad, query) && gst_query_get_n_allocation_params(query) > 0)
    gst_query_parse_nth_allocation_param(query, 0, &allocator, NULL);
  return allocator;
}

/* The file as buffers, in the process's own memory. */
static GPtrArray *load(const char *path, gsize buffer_size, GstAllocator *allocator) {
  GError *error = NULL;
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &error);
  check(error);
  GPtrArray *buffers = g_ptr_array_new_with_free_func((GDestroyNotify)gst_buffer_unref);
  for (gsize at = 0; at < g_mapped_file_get_length(file); at += buffer_size) {
    gsize size = MIN(buffer_size, g_mapped_file_get_length(file) - at);
    GstBuffer *buffer = gst_buffer_new_allocate(allocator, size, NULL);
    gst_buffer_fill(buffer, 0, g_mapped_file_get_contents(file) + at, size);
    g_ptr_array_add(buffers, buffer);
  }
  return buffers;
}

/* Replaces the buffers and the source's caps. The harness has to outlive the new buffers. */
static GstHarness *prepare(const char *elements, GstElement *source, GPtrArray *buffers) {
  GstHarness *harness = gst_harness_new_parse(elements);
  gst_harness_set_src_caps(harness, gst_app_src_get_caps(GST_APP_SRC(source)));
  for (guint i = 0; i < buffers->len; i++)
    buffers->pdata[i] = gst_harness_push_and_pull(harness, buffers->pdata[i]);
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  gst_app_src_set_caps(GST_APP_SRC(source), caps);
  return harness;
}

static void save(GstBuffer *buffer, const char *path) {
  g_autofree gpointer data = NULL;
  gsize size = 0;
  gst_buffer_extract_dup(buffer, 0, gst_buffer_get_size(buffer), &data, &size);
  GError *error = NULL;
  g_file_set_contents(path, data, (gssize)size, &error);
  check(error);
}

static void push_all(GstElement *source, GPtrArray *buffers, gint64 times, GAsyncQueue *arrivals) {
  for (gint64 i = 0; i < times * buffers->len; i++) {
    gst_app_src_push_buffer(GST_APP_SRC(source), gst_buffer_ref(buffers->pdata[i % buffers->len]));
    if (arrivals)
      g_async_queue_pop(arrivals);
  }
}

int main(int argc, char **argv) {
  gst_init(NULL, NULL);
  Options options = parse_options(&argc, &argv);
  g_autofree char *description =
      g_strdup_printf("appsrc name=in block=true max-bytes=%" G_GINT64_FORMAT " format=%s ! %s ! "
                      "appsink name=out sync=false enable-last-sample=false",
                      8 * options.buffer_size, options.caps ? "time" : "bytes", argv[1]);
  GError *error = NULL;
  g_autoptr(GstElement) pipeline = gst_parse_launch(description, &error);
  check(error);
  g_autoptr(GstElement) source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
  g_autoptr(GstElement) sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstCaps) caps = options.caps ? gst_caps_from_string(options.caps) : NULL;

  g_autoptr(GAsyncQueue) arrivals = options.lock_step ? g_async_queue_new() : NULL;
  Receiver receiver = {arrivals, options.output ? fopen(options.output, "wb") : NULL,
                       options.last_output != NULL, NULL};
  gst_app_src_set_caps(GST_APP_SRC(source), caps);
  gst_app_sink_set_callbacks(GST_APP_SINK(sink), &(GstAppSinkCallbacks){.new_sample = on_sample},
                             &receiver, NULL);
  gst_bus_set_sync_handler(bus, on_message, NULL, NULL);
  gst_element_set_state(pipeline, GST_STATE_PLAYING);

  g_autoptr(GstAllocator) allocator =
      options.proposed_memory ? proposed_allocator(source, caps) : NULL;
  g_autoptr(GPtrArray) buffers = load(argv[2], options.buffer_size, allocator);
  GstHarness *preparer = options.prepare ? prepare(options.prepare, source, buffers) : NULL;
  push_all(source, buffers, options.warm_up, arrivals);
  /* Without lock step, the warm-up is over once its buffers have been let go of. */
  for (guint i = 0; i < buffers->len; i++)
    while (options.warm_up && GST_MINI_OBJECT_REFCOUNT_VALUE(buffers->pdata[i]) > 1)
      g_usleep(1000);

  gint64 start = g_get_monotonic_time();
  push_all(source, buffers, options.repeat, arrivals);
  gst_app_src_end_of_stream(GST_APP_SRC(source));
  gst_message_unref(gst_bus_timed_pop_filtered(bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS));
  g_print("%.6f\n", (double)(g_get_monotonic_time() - start) / G_USEC_PER_SEC);

  if (receiver.last)
    save(receiver.last, options.last_output);
  gst_clear_buffer(&receiver.last);
  gst_element_set_state(pipeline, GST_STATE_NULL);
  g_ptr_array_set_size(buffers, 0);
  g_clear_pointer(&preparer, gst_harness_teardown);
  return receiver.output && fclose(receiver.output) != 0;
}
