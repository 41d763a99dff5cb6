/* The source pad of gpupngdec: its caps, and the memory of its buffers. The frames of one decoder
 * use this one at a time, in output order. */
#pragma once

#include <gst/video/video.h>

#include "core/backend.h"
#include "gpf/png_decode.h"

G_BEGIN_DECLS

/* Under the decoder's stream lock, except where marked. */
typedef struct {
  GstVideoDecoder *decoder;
  const GstVideoDecoderClass *base_class;
  GstGpfBackendState *backend_state;

  GstVideoCodecState *input_state; /* or NULL without input caps */
  GstVideoInfo info;               /* from which the output state was set; zeros if it is stale */
  bool uses_cuda_pool;
  gboolean accepts_device_memory; /* atomic */
  GpfExecutor *executor;          /* for copies into the CUDA pool, or NULL before the first */
} GstGpfDecoderOutput;

GstCaps *gst_gpf_decoder_output_get_template_caps(void);

/* A format that the peer of `srcpad` accepts: the default one, else a larger one, else one without
 * the image's transparent color. If it accepts none, the default. */
GpfPngOutputFormat gst_gpf_select_output_format(GstPad *srcpad, const GpfPngHeader *header);

/* Replaces the input state, which may be NULL. No frame may be in flight. */
void gst_gpf_decoder_output_set_input_state(GstGpfDecoderOutput *output, GstVideoCodecState *state);

/* Releases what was acquired since the decoder started. */
void gst_gpf_decoder_output_reset(GstGpfDecoderOutput *output);

/* Negotiates, if `request` needs other caps or downstream has asked for it. */
GstFlowReturn gst_gpf_decoder_output_configure(GstGpfDecoderOutput *output,
                                               const GpfPngDecodeRequest *request);

/* Configures, and sets the output buffer of `frame`, whose user data is its request. Posts any
 * error. */
GstFlowReturn gst_gpf_decoder_output_fill_frame(GstGpfDecoderOutput *output,
                                                GstVideoCodecFrame *frame, GpfBytes *pixels);

/* The virtual methods of these names. */
gboolean gst_gpf_decoder_output_negotiate(GstGpfDecoderOutput *output);
gboolean gst_gpf_decoder_output_decide_allocation(GstGpfDecoderOutput *output, GstQuery *query);

G_END_DECLS
