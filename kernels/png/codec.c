#include "gpf/png_codec.h"

#include "png/backend.h"
#include "png/band_plan.h"

/* One core encodes about this many bytes of a photo while CUDA starts and exits. */
static constexpr guint64 BREAK_EVEN_BYTES_PER_CPU = 128 * GPF_MIB;
/* The time of each compressor, relative to that of the photo compressor. */
static const guint64 cost_factors[] = {
    [GPF_COMPRESSOR_PHOTO] = 1, [GPF_COMPRESSOR_GRAPHICS] = 2, [GPF_COMPRESSOR_GENERAL] = 12};
/* The interval, in frames, at which the compressor is predicted. */
static constexpr guint PREDICTION_INTERVAL = 16;
/* The CPU encodes a smaller frame in less time than the GPU's kernel launches take. */
static constexpr gsize MIN_GPU_BYTES = 12 * GPF_KIB;

typedef struct {
  GpfCodec codec;
  gsize frame_bytes;
  guint estimate_count;
  GpfPngCompressor compressor;
} Encoder;

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  GpfBatchLimits limits = GPF_BACKEND_SELECT(backend, &gpf_png_cpu, &gpf_png_cuda)
                              ->get_batch_limits(context, ((const Encoder *)codec)->frame_bytes);
  limits.max_in_flight = MAX(limits.max_in_flight, 1);
  limits.max_bytes = G_MAXSIZE;
  return limits;
}

/* Plans the middle band of a frame in host memory. An invalid frame fails later, in its batch. */
static GpfPngCompressor predict_compressor(const GpfFrame *frame) {
  g_autoptr(GPtrArray) planes = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  GpfPixels pixels;
  if (!gpf_png_check_size(frame->width, frame->height, nullptr) ||
      !gpf_pixels_init(&pixels, nullptr, frame, 1, planes, nullptr))
    return GPF_COMPRESSOR_PHOTO;
  pixels.orientation = 0;
  guint32 pixel_bytes = pixels.component_count * gpf_get_sample_bytes(pixels.depth);
  guint32 row_bytes = frame->width * pixel_bytes;
  guint32 row_count = MIN(gpf_png_get_band_height(row_bytes), frame->height);
  row_count = CLAMP(GPF_PNG_STRIP_BYTES / row_bytes, 1, row_count);
  g_autofree guint8 *rows = g_try_malloc((gsize)row_count * row_bytes);
  if (!rows)
    return GPF_COMPRESSOR_PHOTO;
  gpf_pixels_convert_rows(&pixels, (frame->height - row_count) / 2, row_count, rows);
  return gpf_png_classify_band(
             &(GpfPngImage){rows, row_bytes, row_bytes, row_count, pixel_bytes, 0})
      .compressor;
}

/* The unit is one byte of an RGB photo at the default level. Conversion from YUV adds a half. */
static guint64 estimate_cpu_cost(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor) {
  Encoder *self = (Encoder *)codec;
  const GpfEncodeRequest *request = descriptor;
  guint64 size = gpf_png_get_frame_bytes(&request->frame);
  if (size < MIN_GPU_BYTES)
    return 0;
  if (self->estimate_count++ % PREDICTION_INTERVAL == 0)
    self->compressor = predict_compressor(&request->frame);
  GpfPngCompressor compressor =
      request->level > GPF_PNG_DEFAULT_LEVEL ? GPF_COMPRESSOR_GENERAL : self->compressor;
  return size * (request->level > 0 ? cost_factors[compressor] : 1) +
         (request->frame.layout.is_yuv ? size / 2 : 0);
}

static gboolean can_share_batch(gconstpointer descriptor, gconstpointer other_descriptor) {
  const GpfEncodeRequest *request = descriptor;
  const GpfEncodeRequest *other = other_descriptor;
  return request->level == other->level &&
         gpf_png_frames_have_same_layout(&request->frame, &other->frame);
}

static gboolean process(GpfCodec *codec, GpfBatch *batch, GError **error) {
  g_autofree GpfFrame *frames = g_new(GpfFrame, batch->segment_count);
  g_autofree gsize *ends = g_new(gsize, batch->segment_count);
  for (guint i = 0; i < batch->segment_count; i++)
    frames[i] = ((const GpfEncodeRequest *)batch->descriptors[i])->frame;
  const GpfEncodeRequest *request = batch->descriptors[0];
  g_autoptr(GpfBytes) files = gpf_png_encode_frames(batch->executor, frames, batch->segment_count,
                                                    request->level, ends, error);
  return files && gpf_batch_emit(batch, files, ends, batch->segment_count, error);
}

static void free_encoder(GpfCodec *codec) {
  g_free(codec);
}

GpfCodec *gpf_png_encoder_new(const GpfFrame *frame) {
  g_return_val_if_fail(gpf_frame_is_valid(frame) && frame->width > 0 && frame->height > 0, nullptr);
  Encoder *self = g_new0(Encoder, 1);
  self->codec = (GpfCodec){get_batch_limits,
                           process,
                           free_encoder,
                           .break_even_cost = gpf_get_cpu_count() * BREAK_EVEN_BYTES_PER_CPU,
                           .estimate_cpu_cost = estimate_cpu_cost,
                           .can_share_batch = can_share_batch};
  self->frame_bytes = gpf_png_get_frame_bytes(frame);
  return &self->codec;
}
