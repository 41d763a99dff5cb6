/* The 64 symbols, and the classification of input bytes. */
#pragma once

#include <glib.h>

#include "gpf/host_device.h"

/* Token kinds. A symbol's kind is its value, plus an alphabet's bit if only that alphabet has it.
 * Every other kind has both bits, so the OR of several kinds is below GPF_BASE64_NON_SYMBOL only if
 * all are symbols of one alphabet. */
enum {
  GPF_BASE64_VALUE_MASK = 0x3f,
  GPF_BASE64_STANDARD = 0x40,
  GPF_BASE64_URL = 0x80,
  GPF_BASE64_ALPHABET_MASK = GPF_BASE64_STANDARD | GPF_BASE64_URL,
  GPF_BASE64_NON_SYMBOL = GPF_BASE64_ALPHABET_MASK,

  GPF_BASE64_BLANK = GPF_BASE64_NON_SYMBOL,
  GPF_BASE64_LINE_END,
  GPF_BASE64_PAD,
  GPF_BASE64_INVALID,

  /* Multi-byte and empty tokens. The first three are headers. */
  GPF_BASE64_DATA_URI,  /* data:TYPE;base64, */
  GPF_BASE64_PEM_BEGIN, /* -----BEGIN LABEL----- */
  GPF_BASE64_PEM_END,   /* -----END LABEL----- */
  GPF_BASE64_BOM,
  GPF_BASE64_END_OF_STREAM,
  GPF_BASE64_NO_TOKEN,
};

/* `alphabet` is GPF_BASE64_STANDARD or GPF_BASE64_URL. */
GPF_HOST_DEVICE guint8 gpf_base64_encode_symbol(guint value, guint alphabet) {
  if (value < 26)
    return 'A' + value;
  if (value < 52)
    return 'a' + value - 26;
  if (value < 62)
    return '0' + value - 52;
  if (value == 62)
    return alphabet == GPF_BASE64_URL ? '-' : '+';
  return alphabet == GPF_BASE64_URL ? '_' : '/';
}

GPF_HOST_DEVICE guint8 gpf_base64_classify_byte(guint byte) {
  if (byte >= 'A' && byte <= 'Z')
    return byte - 'A';
  if (byte >= 'a' && byte <= 'z')
    return byte - 'a' + 26;
  if (byte >= '0' && byte <= '9')
    return byte - '0' + 52;
  if (byte == '+' || byte == '/')
    return GPF_BASE64_STANDARD | (byte == '+' ? 62 : 63);
  if (byte == '-' || byte == '_')
    return GPF_BASE64_URL | (byte == '-' ? 62 : 63);
  if (byte == '\n' || byte == '\r')
    return GPF_BASE64_LINE_END;
  if (byte == ' ' || byte == '\t' || byte == '\v' || byte == '\f')
    return GPF_BASE64_BLANK;
  return byte == '=' ? GPF_BASE64_PAD : GPF_BASE64_INVALID;
}
