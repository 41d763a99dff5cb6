/* Base64 (RFC 4648) as codecs. The output is the same on both back ends. */
#pragma once

#include "gpf/codec.h"

G_BEGIN_DECLS

/**
 * GpfBase64Format:
 * @url_alphabet: use `-` and `_` instead of `+` and `/`
 * @padding: fill the last group with `=`
 * @line_length: the symbols per line, at most %G_MAXINT; 0 for a single line
 * @crlf: terminate lines with CRLF instead of LF
 * @final_newline: also terminate the last line, unless the output is empty
 * @data_uri: start with `data:TYPE;base64,`; browsers reject that with @url_alphabet
 * @media_type: (nullable): the TYPE for @data_uri. %NULL, or anything but a plain type/subtype,
 *   selects application/octet-stream.
 *
 * The encoder's output format.
 */
typedef struct {
  gboolean url_alphabet;
  gboolean padding;
  guint line_length;
  gboolean crlf;
  gboolean final_newline;
  gboolean data_uri;
  const char *media_type;
} GpfBase64Format;

/**
 * gpf_base64_encoder_new:
 * @format: (transfer none): the output format; neither it nor its string is used after the call
 *
 * Creates an encoder. Thread-safe.
 *
 * Returns: (transfer full): the codec
 */
GpfCodec *gpf_base64_encoder_new(const GpfBase64Format *format);

/**
 * gpf_base64_decoder_new:
 * @strict: accept only one canonical RFC 4648 sequence
 *
 * Creates a decoder. Without @strict it accepts either alphabet, optional padding, white space,
 * concatenated sequences, data: URIs with percent escapes, and PEM blocks with text around them.
 * Other input fails with %GPF_ERROR_CORRUPT, or with %GPF_ERROR_WRONG_TYPE after a UTF-16 byte
 * order mark. Thread-safe.
 *
 * Returns: (transfer full): the codec
 */
GpfCodec *gpf_base64_decoder_new(gboolean strict);

G_END_DECLS
