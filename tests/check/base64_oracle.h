/* Reference implementations of both codecs, which share no code with them, and comparisons with
 * those. */
#pragma once

#include "codec_run.h"
#include "gpf/base64.h"

/* Appends the encoding of `data` to `text`. */
void base64_reference_encode(const GpfBase64Format *format, const guint8 *data, gsize size,
                             GString *text);

/* Appends the bytes that `text` decodes to before any error. Returns nullptr, or the
 * g_pattern_match() pattern of the expected error. */
char *base64_reference_decode(const guint8 *text, gsize size, gboolean strict, GString *data);

/* These abort unless the codec's output, frame ends and error equal the reference's. */
void base64_verify_encoder(CodecSetup setup, const GpfBase64Format *format, GString *const *frames,
                           guint frame_count);
void base64_verify_decoder(CodecSetup setup, gboolean strict, GString *const *frames,
                           guint frame_count);
