/* Everything in a PNG file except the deflate data. */
#pragma once

#include "png/backend.h"

G_BEGIN_DECLS

#define GPF_PNG_FIELD_BYTES 4        /* chunk length, type and CRC; Adler-32 */
#define GPF_PNG_IDAT_TYPE 0x49444154 /* "IDAT" */
#define GPF_PNG_IEND_BYTES 12
/* CMF and FLG: deflate with a 32 KiB window, and the check bits. */
#define GPF_PNG_ZLIB_HEADER 0x789c
#define GPF_PNG_ZLIB_HEADER_BYTES 2

/* Returns the address after the field. */
GPF_HOST_DEVICE guint8 *gpf_png_store_field(guint8 *destination, guint32 value, guint size) {
  for (guint i = 0; i < size; i++)
    destination[i] = (guint8)(value >> 8 * (size - 1 - i));
  return destination + size;
}

/* Writes, with libpng, a file of `job` without its IDAT chunks. They belong before its last
 * GPF_PNG_IEND_BYTES, and the back ends write them, because libpng computes CRCs serially. */
GpfBytes *gpf_png_write_container(const GpfPngJob *job, GError **error);

G_END_DECLS
