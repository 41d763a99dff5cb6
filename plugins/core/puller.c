#include "core/puller.h"

#include <unistd.h>

#include "core/largefile.h"
#include "core/upstream.h"

GST_DEBUG_CATEGORY_STATIC(puller_debug);
#define GST_CAT_DEFAULT puller_debug

/* Any other element may behave differently in pull mode, and so may a source with a limit. */
gboolean gst_gpf_can_pull(GstPad *sinkpad) {
  g_autoptr(GstElement) peer = gst_gpf_get_upstream_element(sinkpad);
  g_autoptr(GstQuery) query = gst_query_new_scheduling();
  return gst_gpf_is_unlimited_source(peer) && gst_pad_peer_query(sinkpad, query) &&
         gst_query_has_scheduling_mode_with_flags(query, GST_PAD_MODE_PULL,
                                                  GST_SCHEDULING_FLAG_SEEKABLE);
}

static void send_initial_events(GstGpfInput *input) {
  g_autofree char *id =
      gst_pad_create_stream_id(input->output->pad, GST_ELEMENT(input->element), nullptr);
  GstEvent *stream_start = gst_event_new_stream_start(id);
  gst_event_set_group_id(stream_start, gst_util_group_id_next());
  gst_gpf_input_handle_event(input, stream_start);

  g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(input->pad, nullptr);
  if (gst_caps_is_fixed(caps))
    gst_gpf_input_handle_event(input, gst_event_new_caps(caps));

  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  gst_gpf_input_handle_event(input, gst_event_new_segment(&segment));
}

/* GstBaseSrc shortens a read at the end of a file, but not the buffer that it was given. So request
 * no more than the file has, and use the buffer's offsets in case the file has just shrunk. */
static GstFlowReturn read_range(GstGpfPuller *puller, GpfBytes *destination, gsize *size) {
  GstGpfInput *input = puller->input;
  guint64 total_size = gst_gpf_get_upstream_size(input->pad);
  *size = destination->size;
  if (total_size > input->offset)
    *size = MIN(*size, total_size - input->offset);

  g_autoptr(GpfBytes) range = gpf_bytes_slice(destination, 0, *size);
  if (gst_gpf_file_read(puller->file, input->pad, input->backend_state->context, input->offset,
                        range))
    return GST_FLOW_OK;

  g_autoptr(GstBuffer) buffer =
      gst_buffer_new_wrapped_full(0, destination->data, *size, 0, *size, nullptr, nullptr);
  GstFlowReturn flow = gst_pad_pull_range(input->pad, input->offset, *size, &buffer);
  if (flow != GST_FLOW_OK)
    return flow;
  *size = gst_buffer_get_size(buffer);
  if (GST_BUFFER_OFFSET(buffer) == input->offset && GST_BUFFER_OFFSET_END_IS_VALID(buffer))
    *size = MIN(*size, GST_BUFFER_OFFSET_END(buffer) - input->offset);
  return *size > 0 ? GST_FLOW_OK : GST_FLOW_EOS;
}

/* Returns upstream's flow. The element's own failures stop its output. */
static GstFlowReturn pull_once(GstGpfPuller *puller) {
  g_autoptr(GpfBytes) destination = gst_gpf_input_allocate(puller->input, puller->file >= 0);
  if (!destination)
    return GST_FLOW_OK;
  gsize size = 0;
  GstFlowReturn flow = read_range(puller, destination, &size);
  if (flow == GST_FLOW_OK) {
    g_autoptr(GpfBytes) bytes = gpf_bytes_slice(destination, 0, size);
    gst_gpf_input_write(puller->input, bytes, GPF_WRITE_WAIT_FOR_FULL_BATCH);
  }
  return flow;
}

/* A file in sysfs is shorter than its stated size, and can be read again. A source that has been
 * sent an EOS event returns GST_FLOW_EOS for every offset. */
static gboolean is_file_interrupted(GstGpfInput *input) {
  if (input->offset >= gst_gpf_get_upstream_size(input->pad) ||
      !(gst_gpf_upstream_has_scheme(input->pad, "file") ||
        gst_gpf_upstream_has_scheme(input->pad, "fd")))
    return FALSE;
  g_autoptr(GstBuffer) first_byte = nullptr;
  return gst_pad_pull_range(input->pad, 0, 1, &first_byte) == GST_FLOW_EOS;
}

/* Leaves the output unterminated, so that no reader takes it for the whole input. */
static void abort_stream(GstGpfInput *input, GstFlowReturn flow) {
  g_autoptr(GError) error =
      g_error_new(GST_STREAM_ERROR, GST_STREAM_ERROR_FAILED,
                  "Interrupted input: the source returned %s at byte offset %" G_GUINT64_FORMAT
                  " of %" G_GUINT64_FORMAT ". The output is incomplete.",
                  flow == GST_FLOW_EOS ? "EOS" : gst_flow_get_name(flow), input->offset,
                  gst_gpf_get_upstream_size(input->pad));
  gst_gpf_backend_drain(input->backend_state);
  gst_gpf_output_fail(input->output, error, GST_GPF_ABORT_EVENT);
}

static void run_task(gpointer data) {
  GstGpfPuller *puller = data;
  GstGpfInput *input = puller->input;
  if (!input->segment) {
    if (puller->file < 0 && gpf_context_get_thread_count(input->backend_state->context) > 1)
      puller->file = gst_gpf_file_open(input->pad);
    send_initial_events(input);
  }
  GstFlowReturn upstream = pull_once(puller);
  GstFlowReturn downstream = gst_gpf_output_get_flow(input->output);
  if (upstream == GST_FLOW_OK && downstream == GST_FLOW_OK)
    return;

  GST_DEBUG_OBJECT(input->element, "pausing: upstream %s, downstream %s",
                   gst_flow_get_name(upstream), gst_flow_get_name(downstream));
  gst_pad_pause_task(input->pad);
  if (upstream == GST_FLOW_FLUSHING || downstream == GST_FLOW_FLUSHING)
    return;
  /* Nothing resumes the task, so a later link must not receive a complete stream. */
  if (downstream == GST_FLOW_NOT_LINKED)
    gst_gpf_output_set_flow(input->output, downstream);
  if (upstream == GST_FLOW_EOS ? is_file_interrupted(input) : upstream != GST_FLOW_OK)
    abort_stream(input, upstream);
  gst_gpf_input_handle_event(input, gst_event_new_eos());
}

void gst_gpf_puller_init(GstGpfPuller *puller, GstGpfInput *input) {
  GST_DEBUG_CATEGORY_INIT(puller_debug, "gpfpuller", 0, "Pull mode of the byte filters");
  *puller = (GstGpfPuller){input, -1};
}

gboolean gst_gpf_puller_start(GstGpfPuller *puller) {
  return gst_pad_start_task(puller->input->pad, run_task, puller, nullptr);
}

gboolean gst_gpf_puller_stop(GstGpfPuller *puller) {
  gboolean stopped = gst_pad_stop_task(puller->input->pad);
  if (puller->file >= 0)
    close(puller->file);
  puller->file = -1;
  return stopped;
}
