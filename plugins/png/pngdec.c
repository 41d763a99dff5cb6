/**
 * SECTION:element-gpupngdec
 * @title: gpupngdec
 *
 * Decodes PNG files to raw video, on the GPU or on all cores, several files at once. It stands
 * wherever pngdec does, and can also output memory:CUDAMemory.
 *
 * |[
 * gst-launch-1.0 multifilesrc location=%03d.png caps=image/png,framerate=30/1 ! gpupngdec !
 *   videoconvert ! autovideosink
 * ]|
 */
#include "core/memory.h"
#include "core/upstream.h"
#include "elements.h"
#include "png/decoderoutput.h"
#include "png/framequeue.h"
#include "png/splitter.h"

GST_DEBUG_CATEGORY(gst_gpu_png_dec_debug);
#define GST_CAT_DEFAULT gst_gpu_png_dec_debug

#define GST_TYPE_GPU_PNG_DEC (gst_gpu_png_dec_get_type())
G_DECLARE_FINAL_TYPE(GstGpuPngDec, gst_gpu_png_dec, GST, GPU_PNG_DEC, GstVideoDecoder)

struct _GstGpuPngDec {
  GstVideoDecoder parent;
  GstGpfBackendState backend_state;
  GstGpfFrameQueue queue; /* each frame has its GpfPngDecodeRequest */
  GstGpfDecoderOutput output;
  gboolean has_warned; /* atomic */

  /* For the streaming thread. The base class's own parsing is not used: it would hold the stream
   * lock twice in handle_frame(), where frames in flight need it. */
  GstPadChainFunction base_chain;
  bool is_packetized;
  GstGpfPngSplitter splitter;
  guint file_count; /* since the last flush */
  /* By a file's default format; GPF_PNG_OUTPUT_FORMAT_COUNT until downstream has been asked. */
  GpfPngOutputFormat selected_formats[GPF_PNG_OUTPUT_FORMAT_COUNT];
};

G_DEFINE_TYPE_WITH_CODE(GstGpuPngDec, gst_gpu_png_dec, GST_TYPE_VIDEO_DECODER,
                        G_IMPLEMENT_INTERFACE(GST_TYPE_GPF_ACCELERATED, NULL))
GST_ELEMENT_REGISTER_DEFINE(gpupngdec, "gpupngdec", GST_RANK_MARGINAL, GST_TYPE_GPU_PNG_DEC)

#define BASE_CLASS GST_VIDEO_DECODER_CLASS(gst_gpu_png_dec_parent_class)

static void report_latency(gpointer data, gint64 microseconds) {
  GstClockTime latency =
      gst_gpf_frame_queue_update_latency(&GST_GPU_PNG_DEC(data)->queue, microseconds);
  if (GST_CLOCK_TIME_IS_VALID(latency))
    gst_video_decoder_set_latency(data, latency, latency);
}

static gboolean push_frame(gpointer data, GpfBytes *pixels, gboolean ends_stream) {
  GstGpuPngDec *self = data;
  GstVideoCodecFrame *frame = g_async_queue_pop(self->queue.frames);
  GstFlowReturn flow = gst_gpf_decoder_output_fill_frame(&self->output, frame, pixels);
  if (flow == GST_FLOW_OK)
    flow = gst_video_decoder_finish_frame(&self->parent, frame);
  else
    gst_video_decoder_release_frame(&self->parent, frame);
  /* A later frame must not replace the flow return of a fatal error. */
  return gst_gpf_frame_queue_record_flow(&self->queue, flow);
}

/* The file is the first one in flight, or else the one that has just arrived. */
static void post_failure(gpointer data, const GError *error) {
  GstGpuPngDec *self = data;
  g_autoptr(GError) described = g_error_copy(error);
  GstVideoCodecFrame *frame = g_async_queue_try_pop(self->queue.frames);
  g_prefix_error(&described,
                 "File %u: ", 1 + (frame ? frame->presentation_frame_number : self->file_count));
  g_clear_pointer(&frame, gst_video_codec_frame_unref);
  gst_gpf_post_error(data, described);
  g_atomic_int_set(&self->queue.flow, GST_FLOW_ERROR);
}

/* The files of a sequence tend to share their defects, so only the first is posted. */
static void post_first_warning(GstGpuPngDec *self, const char *text) {
  if (g_atomic_int_exchange(&self->has_warned, TRUE))
    GST_INFO_OBJECT(self, "%s", text);
  else
    GST_ELEMENT_WARNING(self, STREAM, DECODE, ("%s", text), (nullptr));
}

static void report_warning(gpointer data, guint64 file_index, const char *message) {
  g_autofree char *text =
      g_strdup_printf("File %" G_GUINT64_FORMAT ": %s", file_index + 1, message);
  post_first_warning(data, text);
}

static gboolean accepts_device_memory(gpointer data) {
  return g_atomic_int_get(&GST_GPU_PNG_DEC(data)->output.accepts_device_memory);
}

/* Pushes the earlier frames, and then posts `error` unless one of them has failed. */
static GstFlowReturn reject_input(GstGpuPngDec *self, const GError *error) {
  gst_gpf_backend_drain(&self->backend_state);
  if (g_async_queue_length(self->queue.frames) == 0 && self->queue.flow == GST_FLOW_OK)
    post_failure(self, error);
  return self->queue.returned_flow =
             self->queue.flow == GST_FLOW_OK ? GST_FLOW_FLUSHING : self->queue.flow;
}

static void open_session(GstGpuPngDec *self, const GpfPngDecodeRequest *request) {
  /* This determines the memory type of the first frames. After a failure the first push retries. */
  gst_gpf_decoder_output_configure(&self->output, request);
  gst_gpf_backend_open_session(&self->backend_state, gpf_png_decoder_new(),
                               &(GpfSink){.emit = push_frame,
                                          .fail = post_failure,
                                          .warn = report_warning,
                                          .accepts_device_memory = accepts_device_memory,
                                          .report_latency = report_latency,
                                          .data = self,
                                          .frames = TRUE});
  if (!self->is_packetized)
    gpf_codec_session_set_expected_size(self->backend_state.session,
                                        gst_gpf_get_upstream_size(self->parent.sinkpad));
}

static GpfPngOutputFormat select_format(GstGpuPngDec *self, const GpfPngHeader *header) {
  GpfPngOutputFormat *format = &self->selected_formats[gpf_png_get_default_format(header)];
  if (*format == GPF_PNG_OUTPUT_FORMAT_COUNT || !gpf_png_can_decode_to(header, *format))
    *format = gst_gpf_select_output_format(self->parent.srcpad, header);
  return *format;
}

static GstFlowReturn write_frame(GstGpuPngDec *self, GstVideoCodecFrame *frame) {
  GpfPngDecodeRequest *request = g_new(GpfPngDecodeRequest, 1);
  gst_video_codec_frame_set_user_data(frame, request, g_free);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) input = gst_gpf_buffer_to_bytes(frame->input_buffer, &error);
  g_autoptr(GpfBytes) file = input ? gpf_bytes_to_host(input, &error) : nullptr;
  if (!file || !gpf_png_read_header(file, &request->header, &error)) {
    GstFlowReturn flow = reject_input(self, error);
    gst_video_decoder_release_frame(&self->parent, frame);
    return flow;
  }
  request->format = select_format(self, &request->header);
  if (!self->backend_state.session)
    open_session(self, request);
  frame->presentation_frame_number = self->file_count++;
  g_async_queue_push(self->queue.frames, frame);
  gpf_codec_session_write_frame(self->backend_state.session, file, request, 0);
  return gst_gpf_frame_queue_get_flow(&self->queue);
}

/* Here and in drain(), frames in flight need the stream lock to finish. */
static GstFlowReturn handle_frame(GstVideoDecoder *decoder, GstVideoCodecFrame *frame) {
  GST_VIDEO_DECODER_STREAM_UNLOCK(decoder);
  GstFlowReturn flow = write_frame(GST_GPU_PNG_DEC(decoder), frame);
  GST_VIDEO_DECODER_STREAM_LOCK(decoder);
  return flow;
}

static GstFlowReturn drain(GstVideoDecoder *decoder) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(decoder);
  GST_VIDEO_DECODER_STREAM_UNLOCK(decoder);
  gst_gpf_backend_drain(&self->backend_state);
  GST_VIDEO_DECODER_STREAM_LOCK(decoder);
  return self->queue.flow == GST_FLOW_ERROR ? GST_FLOW_ERROR : GST_FLOW_OK;
}

static GstFlowReturn finish(GstVideoDecoder *decoder) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(decoder);
  drain(decoder);
  gst_gpf_frame_queue_report_last_flow(&self->queue);
  return self->queue.flow <= GST_FLOW_NOT_NEGOTIATED ? self->queue.flow : GST_FLOW_OK;
}

/* After a flow return other than OK, the remaining files wait for the next buffer. */
static GstFlowReturn decode_split_files(GstGpuPngDec *self) {
  GstFlowReturn flow = GST_FLOW_OK;
  while (flow == GST_FLOW_OK && self->splitter.files.length > 0)
    flow = self->base_chain(self->parent.sinkpad, GST_OBJECT(self),
                            g_queue_pop_head(&self->splitter.files));
  if (self->splitter.has_skipped_data && flow == GST_FLOW_OK)
    post_first_warning(self, "Ignored data that follows the IEND chunk of a file.");
  self->splitter.has_skipped_data = false;
  return flow;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(parent);
  if (self->is_packetized)
    return self->base_chain(pad, parent, buffer);
  g_autoptr(GError) error = nullptr;
  gboolean is_accepted = gst_gpf_png_splitter_push(&self->splitter, buffer, &error);
  gst_buffer_unref(buffer);
  return is_accepted ? decode_split_files(self) : reject_input(self, error);
}

/* Upstream sends EOS after a flow return that stopped it, and so in the middle of a file. */
static void end_byte_stream(GstGpuPngDec *self) {
  if (self->queue.returned_flow == GST_FLOW_OK) {
    gst_gpf_png_splitter_finish(&self->splitter);
    gst_gpf_report_last_flow(GST_ELEMENT(self), decode_split_files(self));
  }
  gst_gpf_png_splitter_reset(&self->splitter);
}

static void reset_stream(GstGpuPngDec *self) {
  gst_gpf_frame_queue_reset(&self->queue);
  gst_gpf_png_splitter_reset(&self->splitter);
  self->file_count = 0;
  for (guint i = 0; i < GPF_PNG_OUTPUT_FORMAT_COUNT; i++)
    self->selected_formats[i] = GPF_PNG_OUTPUT_FORMAT_COUNT;
}

static gboolean sink_event(GstVideoDecoder *decoder, GstEvent *event) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(decoder);
  const GstSegment *segment = nullptr;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_FLUSH_START:
    gst_gpf_backend_cancel(&self->backend_state);
    break;
  case GST_EVENT_FLUSH_STOP:
    reset_stream(self);
    break;
  case GST_EVENT_STREAM_START:
  case GST_EVENT_SEGMENT_DONE:
  case GST_EVENT_EOS:
    end_byte_stream(self);
    break;
  case GST_EVENT_SEGMENT:
    gst_event_parse_segment(event, &segment);
    self->is_packetized = segment->format == GST_FORMAT_TIME;
    gst_gpf_backend_drain(&self->backend_state);
    break;
  /* The base class acts on these at once. Other events wait for the frame that follows them. */
  case GST_EVENT_CAPS:
  case GST_EVENT_GAP:
    gst_gpf_backend_drain(&self->backend_state);
    break;
  default:
    break;
  }
  return BASE_CLASS->sink_event(decoder, event);
}

/* Unlike events, queries reach a stopped element. It cannot stop during a serialized one. */
static gboolean sink_query(GstVideoDecoder *decoder, GstQuery *query) {
  if (GST_QUERY_IS_SERIALIZED(query) && GST_PAD_IS_FLUSHING(decoder->sinkpad))
    return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN)
    gst_gpf_backend_drain(&GST_GPU_PNG_DEC(decoder)->backend_state);
  return BASE_CLASS->sink_query(decoder, query);
}

static gboolean set_format(GstVideoDecoder *decoder, GstVideoCodecState *state) {
  gst_gpf_decoder_output_set_input_state(&GST_GPU_PNG_DEC(decoder)->output, state);
  return TRUE;
}

static gboolean negotiate(GstVideoDecoder *decoder) {
  return gst_gpf_decoder_output_negotiate(&GST_GPU_PNG_DEC(decoder)->output);
}

static gboolean decide_allocation(GstVideoDecoder *decoder, GstQuery *query) {
  return gst_gpf_decoder_output_decide_allocation(&GST_GPU_PNG_DEC(decoder)->output, query);
}

static gboolean start(GstVideoDecoder *decoder) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(decoder);
  reset_stream(self);
  self->queue.latency = 0;
  self->has_warned = FALSE;
  self->is_packetized = false;
  return gst_gpf_backend_start(&self->backend_state);
}

static gboolean stop(GstVideoDecoder *decoder) {
  GstGpuPngDec *self = GST_GPU_PNG_DEC(decoder);
  reset_stream(self);
  gst_gpf_decoder_output_reset(&self->output);
  gst_gpf_backend_stop(&self->backend_state);
  return TRUE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  gst_gpf_backend_set_property(&GST_GPU_PNG_DEC(object)->backend_state, id, value, spec);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  gst_gpf_backend_get_property(&GST_GPU_PNG_DEC(object)->backend_state, id, value, spec);
}

static void finalize(GObject *object) {
  gst_gpf_frame_queue_clear(&GST_GPU_PNG_DEC(object)->queue);
  G_OBJECT_CLASS(gst_gpu_png_dec_parent_class)->finalize(object);
}

static void gst_gpu_png_dec_class_init(GstGpuPngDecClass *klass) {
  GST_DEBUG_CATEGORY_INIT(gst_gpu_png_dec_debug, "gpupngdec", 0, "PNG decoder");

  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;

  static GstStaticPadTemplate sink_template =
      GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS, GST_STATIC_CAPS("image/png"));
  g_autoptr(GstCaps) source_caps = gst_gpf_decoder_output_get_template_caps();
  GstElementClass *element_class = GST_ELEMENT_CLASS(klass);
  gst_gpf_backend_class_init(element_class);
  gst_element_class_add_static_pad_template(element_class, &sink_template);
  gst_element_class_add_pad_template(
      element_class, gst_pad_template_new("src", GST_PAD_SRC, GST_PAD_ALWAYS, source_caps));
  gst_element_class_set_static_metadata(element_class, "GPU PNG decoder", "Codec/Decoder/Image",
                                        "Decodes PNG files to raw video",
                                        "The gst-gpufilters authors");

  GstVideoDecoderClass *decoder_class = GST_VIDEO_DECODER_CLASS(klass);
  decoder_class->start = start;
  decoder_class->stop = stop;
  decoder_class->set_format = set_format;
  decoder_class->handle_frame = handle_frame;
  decoder_class->drain = drain;
  decoder_class->finish = finish;
  decoder_class->sink_event = sink_event;
  decoder_class->sink_query = sink_query;
  decoder_class->negotiate = negotiate;
  decoder_class->decide_allocation = decide_allocation;
}

static void gst_gpu_png_dec_init(GstGpuPngDec *self) {
  GstVideoDecoder *decoder = &self->parent;
  gst_gpf_backend_init(&self->backend_state, GST_ELEMENT(self));
  gst_gpf_frame_queue_init(&self->queue, &self->backend_state, decoder->srcpad);
  self->output = (GstGpfDecoderOutput){decoder, BASE_CLASS, .backend_state = &self->backend_state};
  self->base_chain = GST_PAD_CHAINFUNC(decoder->sinkpad);
  gst_pad_set_chain_function(decoder->sinkpad, chain);
  gst_video_decoder_set_use_default_pad_acceptcaps(decoder, TRUE);
  GST_PAD_SET_ACCEPT_TEMPLATE(decoder->sinkpad);
}
