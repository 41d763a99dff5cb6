/* The CRC-32 of bzip2 on the CPU: most significant bit first, with an all-ones initial value and
 * final XOR. The CRC of no bytes is 0. Both functions are thread-safe. */
#pragma once

#include <glib.h>

/* The CRC of the bytes whose CRC is `crc`, followed by `data`. No byte outside `data` is read. */
guint32 gpf_crc_bzip2_update(guint32 crc, const guint8 *data, gsize size);

/* The CRC of two consecutive ranges, from the CRC of each. */
guint32 gpf_crc_bzip2_combine(guint32 first_crc, guint32 second_crc, guint64 second_size);
