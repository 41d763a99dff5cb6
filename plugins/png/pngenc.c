/**
 * SECTION:element-gpupngenc
 * @title: gpupngenc
 *
 * Encodes each video frame as a PNG file, on the GPU or on all cores. It replaces pngenc, and also
 * takes the YUV and RGB formats of decoders and cameras, of up to 16 bits, and memory:CUDAMemory.
 *
 * |[
 * gst-launch-1.0 videotestsrc num-buffers=100 ! gpupngenc ! multifilesink location=%03d.png
 * ]|
 */
#include "core/memory.h"
#include "elements.h"
#include "gpf/png_codec.h"
#include "png/framequeue.h"
#include "png/frames.h"
#include "png/orientation.h"

GST_DEBUG_CATEGORY_STATIC(png_enc_debug);
#define GST_CAT_DEFAULT png_enc_debug

enum { PROP_COMPRESSION_LEVEL = GST_GPF_PROP_FIRST_SUBCLASS, PROP_SNAPSHOT, PROP_AUTO_ORIENT };

#define DEFAULT_COMPRESSION_LEVEL GPF_PNG_DEFAULT_LEVEL
#define DEFAULT_SNAPSHOT FALSE
#define DEFAULT_AUTO_ORIENT FALSE

/* A stream's duration counts only after this many frames, since a thumbnailer stops earlier. */
static constexpr guint32 MIN_CLIP_FRAMES = 8;

#define GST_TYPE_GPU_PNG_ENC (gst_gpu_png_enc_get_type())
G_DECLARE_FINAL_TYPE(GstGpuPngEnc, gst_gpu_png_enc, GST, GPU_PNG_ENC, GstVideoEncoder)

struct _GstGpuPngEnc {
  GstVideoEncoder parent;
  GstGpfBackendState backend_state;

  guint level; /* these three under the object lock */
  gboolean snapshot;
  gboolean auto_orient;

  GstVideoCodecState *input_state; /* this group for the streaming thread */
  GstVideoInfo info;
  GpfFrame format; /* a frame without planes */
  GstGpfOrientationTags orientation_tags;
  gboolean has_taken_snapshot;

  GstGpfFrameQueue queue;         /* each frame has its GpfEncodeRequest */
  gboolean accepts_device_memory; /* atomic */
  gsize flushed_bytes;            /* atomic: the input of frames that a flushing pad dropped */
};

G_DEFINE_TYPE_WITH_CODE(GstGpuPngEnc, gst_gpu_png_enc, GST_TYPE_VIDEO_ENCODER,
                        G_IMPLEMENT_INTERFACE(GST_TYPE_GPF_ACCELERATED, nullptr))
GST_ELEMENT_REGISTER_DEFINE(gpupngenc, "gpupngenc", GST_RANK_MARGINAL, GST_TYPE_GPU_PNG_ENC)

static void report_latency(gpointer data, gint64 microseconds) {
  GstGpuPngEnc *self = data;
  GstClockTime latency = gst_gpf_frame_queue_update_latency(&self->queue, microseconds);
  if (GST_CLOCK_TIME_IS_VALID(latency)) {
    GST_DEBUG_OBJECT(self, "latency: %" GST_TIME_FORMAT, GST_TIME_ARGS(latency));
    gst_video_encoder_set_latency(&self->parent, latency, latency);
  }
}

static gboolean push_file(gpointer data, GpfBytes *file, gboolean ends_stream) {
  GstGpuPngEnc *self = data;
  GstVideoCodecFrame *frame = g_async_queue_pop(self->queue.frames);
  frame->output_buffer = gst_gpf_buffer_new(file);
  GST_VIDEO_CODEC_FRAME_SET_SYNC_POINT(frame);
  gsize input_size = gst_buffer_get_size(frame->input_buffer);
  GstFlowReturn flow = gst_video_encoder_finish_frame(GST_VIDEO_ENCODER(self), frame);
  if (flow == GST_FLOW_FLUSHING)
    g_atomic_pointer_add(&self->flushed_bytes, input_size);
  gst_gpf_frame_queue_record_flow(&self->queue, flow);
  return TRUE;
}

static void post_failure(gpointer data, const GError *error) {
  gst_gpf_post_error(data, error);
  g_atomic_int_set(&GST_GPU_PNG_ENC(data)->queue.flow, GST_FLOW_ERROR);
}

static gboolean accepts_device_memory(gpointer data) {
  return g_atomic_int_get(&GST_GPU_PNG_ENC(data)->accepts_device_memory);
}

/* Discards the frames in flight, and returns the size of the input that was never pushed. */
static gsize reset_stream(GstGpuPngEnc *self) {
  gsize lost_bytes = gst_gpf_frame_queue_reset(&self->queue);
  lost_bytes += self->flushed_bytes;
  self->flushed_bytes = 0;
  self->has_taken_snapshot = FALSE;
  return lost_bytes;
}

static gboolean start(GstVideoEncoder *encoder) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(encoder);
  self->accepts_device_memory = FALSE;
  self->queue.latency = 0;
  return gst_gpf_check_range(GST_ELEMENT(self), "compression-level", self->level, 0,
                             GPF_PNG_MAX_LEVEL) &&
         gst_gpf_backend_start(&self->backend_state);
}

static gboolean stop(GstVideoEncoder *encoder) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(encoder);
  /* The reset clears the flow return, which is final once the session is closed. */
  gst_gpf_backend_resume(&self->backend_state);
  GstFlowReturn flow = self->queue.flow;
  gst_gpf_warn_of_lost_input(GST_ELEMENT(self), reset_stream(self), flow);
  gst_gpf_backend_stop(&self->backend_state);
  g_clear_pointer(&self->input_state, gst_video_codec_state_unref);
  self->orientation_tags = (GstGpfOrientationTags){};
  return TRUE;
}

static gboolean check_size(const GstVideoInfo *info, GError **error) {
  if (info->size <= GPF_MAX_FRAME_BYTES)
    return gpf_png_check_size(info->width, info->height, error);
  g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
              "A frame of %d by %d pixels takes %zu bytes, which exceeds the limit of 2 GiB.",
              info->width, info->height, info->size);
  return FALSE;
}

static gboolean has_cuda_memory_feature(const GstCaps *caps) {
  return gst_caps_features_contains(gst_caps_get_features(caps, 0), GST_GPF_CAPS_FEATURE_CUDA);
}

static bool is_transposed(const GstGpuPngEnc *self) {
  return gst_gpf_get_orientation(&self->orientation_tags) & GPF_ORIENTATION_TRANSPOSE;
}

static void update_output_state(GstGpuPngEnc *self) {
  GstVideoCodecState *state = gst_video_encoder_set_output_state(
      &self->parent, gst_caps_new_empty_simple("image/png"), self->input_state);
  if (is_transposed(self)) {
    const GstVideoInfo *input = &self->input_state->info;
    state->info.width = input->height;
    state->info.height = input->width;
    state->info.par_n = input->par_d;
    state->info.par_d = input->par_n;
  }
  gst_video_codec_state_unref(state);
}

static gboolean set_format(GstVideoEncoder *encoder, GstVideoCodecState *state) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(encoder);
  g_autoptr(GError) error = nullptr;
  if (!check_size(&state->info, &error)) {
    gst_gpf_post_error(GST_ELEMENT(self), error);
    return FALSE;
  }
  g_clear_pointer(&self->input_state, gst_video_codec_state_unref);
  self->input_state = gst_video_codec_state_ref(state);
  update_output_state(self);
  /* This determines the memory type of the first frames. After a failure the first push retries. */
  gst_video_encoder_negotiate(encoder);
  return TRUE;
}

/* Attaches a GpfEncodeRequest to `frame`, and returns the bytes of its pixels. Posts any error. */
static GpfBytes *attach_request(GstGpuPngEnc *self, GstVideoCodecFrame *frame) {
  GpfEncodeRequest *request = g_new(GpfEncodeRequest, 1);
  request->frame = self->format;
  request->frame.orientation = gst_gpf_get_orientation(&self->orientation_tags);
  gst_video_codec_frame_set_user_data(frame, request, g_free);
  GST_OBJECT_LOCK(self);
  request->level = self->level;
  self->has_taken_snapshot = self->snapshot;
  GST_OBJECT_UNLOCK(self);
  if (!gst_gpf_check_range(GST_ELEMENT(self), "compression-level", request->level, 0,
                           GPF_PNG_MAX_LEVEL))
    return nullptr;

  g_autoptr(GError) error = nullptr;
  gboolean may_use_gpu = gst_gpf_backend_get_selected(&self->backend_state) != GPF_BACKEND_CPU;
  if (gst_gpf_frame_set_buffer(&request->frame, &self->info, frame->input_buffer, may_use_gpu,
                               &error))
    return request->frame.planes[0].bytes;
  gst_gpf_post_error(GST_ELEMENT(self), error);
  return nullptr;
}

/* Lets `backend=auto` move a long clip to the GPU early. */
static void set_expected_size(GstGpuPngEnc *self, gsize frame_bytes) {
  gint64 duration = 0;
  if (!gst_pad_peer_query_duration(GST_VIDEO_ENCODER_SINK_PAD(self), GST_FORMAT_TIME, &duration) ||
      duration <= 0)
    return;
  guint64 frame_count =
      gst_util_uint64_scale(duration, self->info.fps_n, self->info.fps_d * GST_SECOND);
  gpf_codec_session_set_expected_size(self->backend_state.session,
                                      MIN(frame_count, G_MAXUINT32) * frame_bytes);
}

static void write_frame(GstGpuPngEnc *self, GstVideoCodecFrame *frame, GpfBytes *pixels) {
  GstGpfBackendState *state = &self->backend_state;
  GpfEncodeRequest *request = gst_video_codec_frame_get_user_data(frame);
  if (!state->session)
    gst_gpf_backend_open_session(state, gpf_png_encoder_new(&request->frame),
                                 &(GpfSink){.emit = push_file,
                                            .fail = post_failure,
                                            .accepts_device_memory = accepts_device_memory,
                                            .report_latency = report_latency,
                                            .data = self,
                                            .frames = TRUE});
  g_async_queue_push(self->queue.frames, frame);
  gboolean was_undecided = gst_gpf_backend_get_selected(state) == GPF_BACKEND_AUTO;
  if (was_undecided && frame->system_frame_number == MIN_CLIP_FRAMES)
    set_expected_size(self, pixels->size);
  gpf_codec_session_write_frame(state->session, pixels, request, 0);
  /* Upstream's pool is pinned only once it has been recreated. */
  if (was_undecided && gst_gpf_backend_get_selected(state) == GPF_BACKEND_CUDA &&
      pixels->memory_type == GPF_MEMORY_HOST)
    gst_pad_push_event(GST_VIDEO_ENCODER_SINK_PAD(self), gst_event_new_reconfigure());
}

static GstFlowReturn handle_frame(GstVideoEncoder *encoder, GstVideoCodecFrame *frame) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(encoder);
  gboolean is_after_snapshot = self->has_taken_snapshot;
  g_autoptr(GpfBytes) pixels = is_after_snapshot ? nullptr : attach_request(self, frame);
  if (!pixels) {
    gst_video_encoder_finish_frame(encoder, frame);
    return is_after_snapshot ? GST_FLOW_EOS : GST_FLOW_ERROR;
  }

  /* Frames in flight need the stream lock to finish. */
  GST_VIDEO_ENCODER_STREAM_UNLOCK(encoder);
  write_frame(self, frame, pixels);
  if (self->has_taken_snapshot)
    gst_gpf_backend_drain(&self->backend_state);
  GstFlowReturn flow = gst_gpf_frame_queue_get_flow(&self->queue);
  GST_VIDEO_ENCODER_STREAM_LOCK(encoder);

  return self->has_taken_snapshot && flow == GST_FLOW_OK ? GST_FLOW_EOS : flow;
}

/* No push remains through which upstream could receive the flow return of the last frames. */
static GstFlowReturn finish(GstVideoEncoder *encoder) {
  gst_gpf_frame_queue_report_last_flow(&GST_GPU_PNG_ENC(encoder)->queue);
  return GST_FLOW_OK;
}

/* The base class skips set_format() if the new caps give an equal GstVideoInfo, which caps that
 * differ in their colorimetry can. */
static gboolean handle_caps_event(GstGpuPngEnc *self, GstEvent *event) {
  g_autoptr(GstEvent) reference = gst_event_ref(event);
  GstCaps *caps = nullptr;
  gst_event_parse_caps(reference, &caps);
  /* Batch limits depend on the frame size. A stopped session stays until the flush. */
  GstGpfBackendState *state = &self->backend_state;
  if (state->session && gpf_codec_session_drain(state->session))
    gst_gpf_backend_close_session(state);
  return GST_VIDEO_ENCODER_CLASS(gst_gpu_png_enc_parent_class)->sink_event(&self->parent, event) &&
         gst_gpf_frame_from_caps(&self->format, &self->info, caps);
}

/* Takes `event`, and returns the event to forward. */
static GstEvent *update_orientation(GstGpuPngEnc *self, GstEvent *event) {
  GST_OBJECT_LOCK(self);
  gboolean auto_orient = self->auto_orient;
  GST_OBJECT_UNLOCK(self);
  if (!auto_orient)
    return event;
  bool was_transposed = is_transposed(self);
  event = gst_gpf_consume_orientation(&self->orientation_tags, event);
  GST_DEBUG_OBJECT(self, "orientation flags: %u", gst_gpf_get_orientation(&self->orientation_tags));
  if (self->input_state && is_transposed(self) != was_transposed) {
    gst_gpf_backend_drain(&self->backend_state);
    update_output_state(self);
  }
  return event;
}

static gboolean sink_event(GstVideoEncoder *encoder, GstEvent *event) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(encoder);
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_FLUSH_START:
    gst_gpf_backend_cancel(&self->backend_state);
    break;
  case GST_EVENT_FLUSH_STOP:
    reset_stream(self);
    break;
  case GST_EVENT_CAPS:
    return handle_caps_event(self, event);
  case GST_EVENT_TAG:
    event = update_orientation(self, event);
    break;
  case GST_EVENT_STREAM_START:
    gst_gpf_backend_drain(&self->backend_state);
    event = update_orientation(self, event);
    break;
  /* The base class acts on these, and STREAM_START, at once. Other events wait for the frame that
   * follows them. */
  case GST_EVENT_SEGMENT:
  case GST_EVENT_SEGMENT_DONE:
  case GST_EVENT_GAP:
  case GST_EVENT_EOS:
    gst_gpf_backend_drain(&self->backend_state);
    break;
  default:
    break;
  }
  return GST_VIDEO_ENCODER_CLASS(gst_gpu_png_enc_parent_class)->sink_event(encoder, event);
}

/* Unlike events, queries reach a stopped element. It cannot stop during a serialized one. */
static gboolean sink_query(GstVideoEncoder *encoder, GstQuery *query) {
  if (GST_QUERY_IS_SERIALIZED(query) && GST_PAD_IS_FLUSHING(GST_VIDEO_ENCODER_SINK_PAD(encoder)))
    return FALSE;
  if (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN)
    gst_gpf_backend_drain(&GST_GPU_PNG_ENC(encoder)->backend_state);
  return GST_VIDEO_ENCODER_CLASS(gst_gpu_png_enc_parent_class)->sink_query(encoder, query);
}

/* Given our allocator, the base class makes a pool on it. CUDA memory has its producer's pool. */
static gboolean propose_allocation(GstVideoEncoder *encoder, GstQuery *query) {
  GstCaps *caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, nullptr);
  if (caps && has_cuda_memory_feature(caps))
    return TRUE;
  gst_gpf_propose_allocation(&GST_GPU_PNG_ENC(encoder)->backend_state, query);
  return GST_VIDEO_ENCODER_CLASS(gst_gpu_png_enc_parent_class)->propose_allocation(encoder, query);
}

static gboolean decide_allocation(GstVideoEncoder *encoder, GstQuery *query) {
  g_atomic_int_set(&GST_GPU_PNG_ENC(encoder)->accepts_device_memory,
                   gst_gpf_query_accepts_device_memory(query));
  return GST_VIDEO_ENCODER_CLASS(gst_gpu_png_enc_parent_class)->decide_allocation(encoder, query);
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(object);
  if (id < GST_GPF_PROP_FIRST_SUBCLASS) {
    gst_gpf_backend_set_property(&self->backend_state, id, value, spec);
    return;
  }
  GST_OBJECT_LOCK(self);
  if (id == PROP_COMPRESSION_LEVEL)
    self->level = g_value_get_uint(value);
  else if (id == PROP_SNAPSHOT)
    self->snapshot = g_value_get_boolean(value);
  else
    self->auto_orient = g_value_get_boolean(value);
  GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec) {
  GstGpuPngEnc *self = GST_GPU_PNG_ENC(object);
  if (id < GST_GPF_PROP_FIRST_SUBCLASS) {
    gst_gpf_backend_get_property(&self->backend_state, id, value, spec);
    return;
  }
  GST_OBJECT_LOCK(self);
  if (id == PROP_COMPRESSION_LEVEL)
    g_value_set_uint(value, self->level);
  else
    g_value_set_boolean(value, id == PROP_SNAPSHOT ? self->snapshot : self->auto_orient);
  GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object) {
  gst_gpf_frame_queue_clear(&GST_GPU_PNG_ENC(object)->queue);
  G_OBJECT_CLASS(gst_gpu_png_enc_parent_class)->finalize(object);
}

static void add_pad_templates(GstElementClass *klass) {
  static GstStaticPadTemplate src = GST_STATIC_PAD_TEMPLATE(
      "src", GST_PAD_SRC, GST_PAD_ALWAYS,
      GST_STATIC_CAPS("image/png, width = " GST_VIDEO_SIZE_RANGE ", height = " GST_VIDEO_SIZE_RANGE
                      ", framerate = " GST_VIDEO_FPS_RANGE));
  g_autoptr(GstCaps) frames = gst_gpf_get_frame_caps();
  gst_element_class_add_pad_template(
      klass, gst_pad_template_new("sink", GST_PAD_SINK, GST_PAD_ALWAYS, frames));
  gst_element_class_add_static_pad_template(klass, &src);
}

static void gst_gpu_png_enc_class_init(GstGpuPngEncClass *klass) {
  GST_DEBUG_CATEGORY_INIT(png_enc_debug, "gpupngenc", 0, "PNG encoder");

  GObjectClass *object_class = G_OBJECT_CLASS(klass);
  object_class->set_property = set_property;
  object_class->get_property = get_property;
  object_class->finalize = finalize;
  gst_gpf_backend_class_init(GST_ELEMENT_CLASS(klass));
  const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING;
  g_object_class_install_property(
      object_class, PROP_COMPRESSION_LEVEL,
      g_param_spec_uint("compression-level", "Compression level",
                        "From 0 (none) and 1 (quickest) to 9 (smallest)", 0, G_MAXUINT,
                        DEFAULT_COMPRESSION_LEVEL, flags));
  g_object_class_install_property(object_class, PROP_SNAPSHOT,
                                  g_param_spec_boolean("snapshot", "Snapshot",
                                                       "Encode one frame and end the stream",
                                                       DEFAULT_SNAPSHOT, flags));
  g_object_class_install_property(
      object_class, PROP_AUTO_ORIENT,
      g_param_spec_boolean("auto-orient", "Auto-orient",
                           "Rotate and flip frames as the image-orientation tag specifies",
                           DEFAULT_AUTO_ORIENT,
                           G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY));

  add_pad_templates(GST_ELEMENT_CLASS(klass));
  gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "GPU PNG encoder",
                                        "Codec/Encoder/Image", "Encodes video frames as PNG",
                                        "The gst-gpufilters authors");

  GstVideoEncoderClass *encoder_class = GST_VIDEO_ENCODER_CLASS(klass);
  encoder_class->start = start;
  encoder_class->stop = stop;
  encoder_class->getcaps = gst_gpf_query_frame_caps;
  encoder_class->set_format = set_format;
  encoder_class->handle_frame = handle_frame;
  encoder_class->finish = finish;
  encoder_class->sink_event = sink_event;
  encoder_class->sink_query = sink_query;
  encoder_class->propose_allocation = propose_allocation;
  encoder_class->decide_allocation = decide_allocation;
}

static void gst_gpu_png_enc_init(GstGpuPngEnc *self) {
  gst_gpf_backend_init(&self->backend_state, GST_ELEMENT(self));
  gst_gpf_frame_queue_init(&self->queue, &self->backend_state, GST_VIDEO_ENCODER_SRC_PAD(self));
  self->level = DEFAULT_COMPRESSION_LEVEL;
  self->snapshot = DEFAULT_SNAPSHOT;
  self->auto_orient = DEFAULT_AUTO_ORIENT;
  GST_PAD_SET_ACCEPT_TEMPLATE(GST_VIDEO_ENCODER_SINK_PAD(self));
}
