#include "png/decoderoutput.h"

#include "core/memory.h"
#include "png/frames.h"

GST_DEBUG_CATEGORY_EXTERN(gst_gpu_png_dec_debug);
#define GST_CAT_DEFAULT gst_gpu_png_dec_debug

#define FORMATS "{ RGBA, RGB, RGBA64_BE, ARGB64, GRAY8, GRAY16_BE }"

static const GstVideoFormat video_formats[GPF_PNG_OUTPUT_FORMAT_COUNT] = {
    [GPF_PNG_OUTPUT_GRAY8] = GST_VIDEO_FORMAT_GRAY8,
    [GPF_PNG_OUTPUT_RGB] = GST_VIDEO_FORMAT_RGB,
    [GPF_PNG_OUTPUT_RGBA] = GST_VIDEO_FORMAT_RGBA,
    [GPF_PNG_OUTPUT_GRAY16_BE] = GST_VIDEO_FORMAT_GRAY16_BE,
    [GPF_PNG_OUTPUT_RGBA64_BE] = GST_VIDEO_FORMAT_RGBA64_BE,
    [GPF_PNG_OUTPUT_ARGB64] = GST_VIDEO_FORMAT_ARGB64,
};

GstCaps *gst_gpf_decoder_output_get_template_caps(void) {
  return gst_caps_from_string(GST_VIDEO_CAPS_MAKE(FORMATS) "; " GST_VIDEO_CAPS_MAKE_WITH_FEATURES(
      GST_GPF_CAPS_FEATURE_CUDA, FORMATS));
}

/* Whether `peer_caps` accept `structure` in CUDA memory. An element that passes on any memory, such
 * as fakesink, does not count. */
static bool accepts_cuda_memory(const GstCaps *peer_caps, const GstStructure *structure) {
  for (guint i = 0; i < gst_caps_get_size(peer_caps); i++) {
    const GstCapsFeatures *features = gst_caps_get_features(peer_caps, i);
    if (!gst_caps_features_is_any(features) &&
        gst_caps_features_contains(features, GST_GPF_CAPS_FEATURE_CUDA) &&
        gst_structure_can_intersect(gst_caps_get_structure(peer_caps, i), structure))
      return true;
  }
  return false;
}

GpfPngOutputFormat gst_gpf_select_output_format(GstPad *srcpad, const GpfPngHeader *header) {
  g_autoptr(GstCaps) peer_caps = gst_pad_peer_query_caps(srcpad, nullptr);
  GpfPngOutputFormat default_format = gpf_png_get_default_format(header);
  for (guint i = 0; i < GPF_PNG_OUTPUT_FORMAT_COUNT; i++) {
    GpfPngOutputFormat format = (default_format + i) % GPF_PNG_OUTPUT_FORMAT_COUNT;
    g_autoptr(GstCaps) caps =
        gst_caps_new_simple("video/x-raw", "format", G_TYPE_STRING,
                            gst_video_format_to_string(video_formats[format]), nullptr);
    if (gpf_png_can_decode_to(header, format) &&
        (gst_caps_can_intersect(peer_caps, caps) ||
         accepts_cuda_memory(peer_caps, gst_caps_get_structure(caps, 0))))
      return format;
  }
  return default_format;
}

void gst_gpf_decoder_output_set_input_state(GstGpfDecoderOutput *self, GstVideoCodecState *state) {
  g_clear_pointer(&self->input_state, gst_video_codec_state_unref);
  self->input_state = state ? gst_video_codec_state_ref(state) : nullptr;
  self->info = (GstVideoInfo){};
}

void gst_gpf_decoder_output_reset(GstGpfDecoderOutput *self) {
  gst_gpf_decoder_output_set_input_state(self, nullptr);
  g_clear_pointer(&self->executor, gpf_executor_free);
  self->uses_cuda_pool = false;
  self->accepts_device_memory = FALSE;
}

/* The pixel aspect ratio of a container overrides the file's. The input caps of an encoded YUV
 * frame can still have its colorimetry, which does not describe the file. */
static GstVideoInfo describe_output(const GstGpfDecoderOutput *self,
                                    const GpfPngDecodeRequest *request) {
  const GpfPngHeader *header = &request->header;
  const GstVideoInfo *input = self->input_state ? &self->input_state->info : nullptr;
  GstVideoInfo info;
  gst_video_info_set_format(&info, video_formats[request->format], header->width, header->height);

  if (input && input->par_n != input->par_d) {
    info.par_n = input->par_n;
    info.par_d = input->par_d;
  } else if (header->pixels_per_unit[0] > 0) {
    gst_util_fraction_multiply(header->pixels_per_unit[1], header->pixels_per_unit[0], 1, 1,
                               &info.par_n, &info.par_d);
  }

  if (header->has_cicp) {
    info.colorimetry.primaries = gst_video_color_primaries_from_iso(header->color_primaries);
    info.colorimetry.transfer = gst_video_transfer_function_from_iso(header->transfer_function);
    info.colorimetry.range =
        header->is_full_range ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
  } else if (input && input->colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_RGB &&
             GST_VIDEO_INFO_IS_RGB(&info)) {
    info.colorimetry = input->colorimetry;
  }
  return info;
}

static GstFlowReturn configure_locked(GstGpfDecoderOutput *self,
                                      const GpfPngDecodeRequest *request) {
  GstVideoInfo info = describe_output(self, request);
  GstPad *srcpad = GST_VIDEO_DECODER_SRC_PAD(self->decoder);
  if (!self->info.finfo || !gst_video_info_is_equal(&info, &self->info)) {
    GstVideoCodecState *state = gst_video_decoder_set_output_state(
        self->decoder, GST_VIDEO_INFO_FORMAT(&info), info.width, info.height, self->input_state);
    if (!state)
      return GST_FLOW_NOT_NEGOTIATED;
    state->info.par_n = info.par_n;
    state->info.par_d = info.par_d;
    state->info.colorimetry = info.colorimetry;
    state->info.chroma_site = info.chroma_site;
    gst_video_codec_state_unref(state);
    self->info = info;
  } else if (!gst_pad_needs_reconfigure(srcpad)) {
    return GST_FLOW_OK;
  }
  if (gst_video_decoder_negotiate(self->decoder))
    return GST_FLOW_OK;
  return GST_PAD_IS_FLUSHING(srcpad) ? GST_FLOW_FLUSHING : GST_FLOW_NOT_NEGOTIATED;
}

GstFlowReturn gst_gpf_decoder_output_configure(GstGpfDecoderOutput *self,
                                               const GpfPngDecodeRequest *request) {
  GST_VIDEO_DECODER_STREAM_LOCK(self->decoder);
  GstFlowReturn flow = configure_locked(self, request);
  GST_VIDEO_DECODER_STREAM_UNLOCK(self->decoder);
  return flow;
}

static gboolean negotiate_memory_type(GstGpfDecoderOutput *self, GstVideoCodecState *state,
                                      const GstCaps *host_caps, bool uses_cuda_pool) {
  gst_clear_caps(&state->allocation_caps);
  gst_caps_take(&state->caps, gst_caps_copy(host_caps));
  if (uses_cuda_pool)
    gst_caps_set_features_simple(state->caps,
                                 gst_caps_features_from_string(GST_GPF_CAPS_FEATURE_CUDA));
  GST_DEBUG_OBJECT(self->decoder, "trying %" GST_PTR_FORMAT, state->caps);
  self->uses_cuda_pool = uses_cuda_pool;
  return self->base_class->negotiate(self->decoder);
}

/* Whether downstream has a pool shows only after it has accepted the caps. */
gboolean gst_gpf_decoder_output_negotiate(GstGpfDecoderOutput *self) {
  GstVideoCodecState *state = gst_video_decoder_get_output_state(self->decoder);
  if (!state)
    return self->base_class->negotiate(self->decoder);
  if (GST_VIDEO_INFO_MULTIVIEW_MODE(&state->info) == GST_VIDEO_MULTIVIEW_MODE_NONE)
    GST_VIDEO_INFO_MULTIVIEW_MODE(&state->info) = GST_VIDEO_MULTIVIEW_MODE_MONO;
  g_autoptr(GstCaps) caps = gst_video_info_to_caps(&state->info);
  g_autoptr(GstCaps) peer_caps =
      gst_pad_peer_query_caps(GST_VIDEO_DECODER_SRC_PAD(self->decoder), nullptr);
  gboolean succeeded = (accepts_cuda_memory(peer_caps, gst_caps_get_structure(caps, 0)) &&
                        negotiate_memory_type(self, state, caps, true)) ||
                       negotiate_memory_type(self, state, caps, false);
  gst_video_codec_state_unref(state);
  return succeeded;
}

gboolean gst_gpf_decoder_output_decide_allocation(GstGpfDecoderOutput *self, GstQuery *query) {
  g_atomic_int_set(&self->accepts_device_memory,
                   self->uses_cuda_pool || gst_gpf_query_accepts_device_memory(query));
  if (!self->uses_cuda_pool) {
    /* The buffers come from the library, so downstream's pool would only hold memory. */
    while (gst_query_get_n_allocation_pools(query) > 0)
      gst_query_remove_nth_allocation_pool(query, 0);
    return self->base_class->decide_allocation(self->decoder, query);
  }

  g_autoptr(GstBufferPool) pool = nullptr;
  if (gst_query_get_n_allocation_pools(query) > 0)
    gst_query_parse_nth_allocation_pool(query, 0, &pool, nullptr, nullptr, nullptr);
  if (!pool || !self->base_class->decide_allocation(self->decoder, query))
    return FALSE;
  GstStructure *config = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  return gst_buffer_pool_set_config(pool, config);
}

static gboolean copy_on_gpu(GstGpfDecoderOutput *self, GstVideoCodecFrame *frame, GpfBytes *pixels,
                            GError **error) {
  if (!self->executor)
    self->executor = gpf_executor_new(self->backend_state->context, GPF_BACKEND_CUDA, error);
  g_autoptr(GpfBytes) destination =
      self->executor ? gst_gpf_map_cuda_memory(frame->output_buffer, GST_MAP_WRITE, error)
                     : nullptr;
  const GstVideoMeta *meta = gst_buffer_get_video_meta(frame->output_buffer);
  return destination && gpf_png_copy_rows_on_gpu(
                            self->executor, gst_video_codec_frame_get_user_data(frame), pixels,
                            destination, meta ? meta->stride[0] : self->info.stride[0], error);
}

/* CUDA memory uploads what was written to its host mapping. */
static gboolean copy_on_host(GstGpfDecoderOutput *self, GstVideoCodecFrame *frame, GpfBytes *pixels,
                             GError **error) {
  g_autoptr(GpfBytes) host_pixels = gpf_bytes_to_host(pixels, error);
  if (!host_pixels)
    return FALSE;
  GstVideoFrame destination;
  if (!gst_video_frame_map(&destination, &self->info, frame->output_buffer, GST_MAP_WRITE)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY,
                "A buffer of downstream's pool cannot be mapped.");
    return FALSE;
  }
  gst_video_frame_copy(&destination,
                       &(GstVideoFrame){.info = self->info, .data = {host_pixels->data}});
  gst_video_frame_unmap(&destination);
  return TRUE;
}

static GstFlowReturn fill_pool_buffer(GstGpfDecoderOutput *self, GstVideoCodecFrame *frame,
                                      GpfBytes *pixels) {
  GstFlowReturn flow = gst_video_decoder_allocate_output_frame(self->decoder, frame);
  if (flow != GST_FLOW_OK)
    return flow;
  g_autoptr(GError) error = nullptr;
  if (pixels->memory_type == GPF_MEMORY_DEVICE &&
              gst_gpf_buffer_is_in_cuda_memory(frame->output_buffer)
          ? copy_on_gpu(self, frame, pixels, &error)
          : copy_on_host(self, frame, pixels, &error))
    return GST_FLOW_OK;
  gst_gpf_post_error(GST_ELEMENT(self->decoder), error);
  return GST_FLOW_ERROR;
}

GstFlowReturn gst_gpf_decoder_output_fill_frame(GstGpfDecoderOutput *self,
                                                GstVideoCodecFrame *frame, GpfBytes *pixels) {
  GST_VIDEO_DECODER_STREAM_LOCK(self->decoder);
  GstFlowReturn flow = configure_locked(self, gst_video_codec_frame_get_user_data(frame));
  if (flow == GST_FLOW_OK && self->uses_cuda_pool)
    flow = fill_pool_buffer(self, frame, pixels);
  else if (flow == GST_FLOW_OK)
    frame->output_buffer = gst_gpf_buffer_new(pixels);
  GST_VIDEO_DECODER_STREAM_UNLOCK(self->decoder);
  return flow;
}
