/* Runs the decompressor without GStreamer, with libbz2 as the oracle. For tests and the fuzzer. */
#pragma once

#include "gpf/context.h"

/* Decompresses `input` in batches of `batch_bytes`, on the context's GPU if it has one. Aborts
 * unless the output is exactly the blocks that libbz2 verifies, and an error or a warning is
 * reported exactly when expected. Returns the error message, or nullptr. */
char *bzip2_check_against_libbz2(GpfContext *context, const guint8 *input, gsize size,
                                 gsize batch_bytes);

/* Sets the CRC of the first block to that of the data that libbz2 decodes from `input`. A mutated
 * block is then valid, so its output is compared, unless it violates another rule. */
void bzip2_repair_block_crc(guint8 *input, gsize size);

/* Returns a single stream. */
GBytes *bzip2_compress_with_libbz2(gconstpointer data, gsize size, int level);
