/* The inner loop of the serial decoder. */
#pragma once

#include "deflate/inflate/decoder.h"

/* The final entry for a GPF_ENTRY_LONG_CODE entry of `table`. */
static inline guint32 gpf_look_up_long_code(const guint32 *table, guint table_bits, guint32 entry,
                                            guint32 bits) {
  return table[(entry >> 16) +
               gpf_get_low_bits(bits >> table_bits, gpf_entry_get_code_length(entry))];
}

/* Writes `length` elements at `index` and no others, and updates `required_history`. */
void gpf_write_exact_match(GpfInflateOutput *output, gsize index, guint length, guint distance);

/* Decodes symbols without bounds checks. Stops near the end of the input or the output, and before
 * an end-of-block or invalid symbol. */
void gpf_inflate_run_fast_loop(const GpfInflateTables *tables, GpfBitReader *reader,
                               GpfInflateOutput *output);
