/* The two stages of decoding on the GPU. Each advances the job's reader. */
#pragma once

#include "base64/decode.h"
#include "gpf/cuda/stream_scope.cuh"

namespace gpf::base64 {

/* Decodes the longest prefix of the job's only segment that has regular lines, which may be empty.
 */
void decode_lines(StreamScope &scope, GpfBase64DecodeJob *job);

/* Decodes the remainder, in any layout. */
void decode_chunks(StreamScope &scope, GpfBase64DecodeJob *job);

/* Synchronizes the stream, and returns a host copy of up to 1,024 words, or nullptr. A kernel
 * copies them, because a download would queue behind the output of other executors while the next
 * batch waits for this one. */
const uint32_t *read_words(StreamScope &scope, const uint32_t *words, unsigned word_count);

/* Fills a block's table of kinds; a barrier must follow. The ASCII entries occupy each shared
 * memory bank once, so lookups for valid text have no bank conflicts. */
__device__ inline void fill_kind_table(uint8_t (&kinds)[256]) {
  for (unsigned byte = threadIdx.x; byte < 256; byte += blockDim.x)
    kinds[byte] = gpf_base64_classify_byte(byte);
}

} // namespace gpf::base64
