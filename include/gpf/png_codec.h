/* The PNG encoder as a codec for gpf_codec_session_write_frame(). */
#pragma once

#include "gpf/codec.h"
#include "gpf/png.h"

G_BEGIN_DECLS

/* The descriptor of a frame. All planes of `frame` refer to the bytes that are written with it. */
typedef struct {
  GpfFrame frame;
  guint level;
} GpfEncodeRequest;

/**
 * gpf_png_encoder_new:
 * @frame: (transfer none): a frame with the layout, width and height of all frames
 *
 * Returns: (transfer full): a codec that emits one PNG file for each frame
 */
GpfCodec *gpf_png_encoder_new(const GpfFrame *frame);

G_END_DECLS
