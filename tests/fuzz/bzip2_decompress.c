/* Fuzzes the CPU decompressor, and the framing parser that both back ends share, against libbz2.
 * The first byte of the input has the options. */
#include <stdint.h>

#include "../check/bzip2_oracle.h"
#include "gpf/bzip2_decompress.h"
#include "runtime/isa.h"

enum {
  BATCH_COUNT_MASK = 7,
  USE_PORTABLE_CODE = 1 << 3,
  KEEP_BLOCK_CRC = 1 << 4,
  IS_COMPRESSED = 1 << 5,
};

/* Reaches the later stages without a seed corpus. The first 3 bytes select the bits to flip. */
static GBytes *compress_and_mutate(const uint8_t *data, size_t size) {
  GByteArray *stream = g_bytes_unref_to_array(bzip2_compress_with_libbz2(data, size, 1));
  if (size >= 3)
    stream->data[(data[0] << 8 | data[1]) % stream->len] ^= data[2];
  return g_byte_array_free_to_bytes(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  uint8_t options = data[0];
  GBytes *bytes = options & IS_COMPRESSED ? g_bytes_new(data + 1, size - 1)
                                          : compress_and_mutate(data + 1, size - 1);
  /* An exact copy, so that a read past its end is detected. */
  gsize stream_size = g_bytes_get_size(bytes);
  g_autofree guint8 *stream = g_memdup2(g_bytes_get_data(bytes, nullptr), stream_size);
  g_bytes_unref(bytes);
  if (!(options & KEEP_BLOCK_CRC))
    bzip2_repair_block_crc(stream, stream_size);
  gpf_set_max_isa(options & USE_PORTABLE_CODE ? GPF_ISA_PORTABLE : GPF_ISA_AVX512);

  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_free(bzip2_check_against_libbz2(context, stream, stream_size,
                                    stream_size / (1 + (options & BATCH_COUNT_MASK)) + 1));
  g_autoptr(GpfBytes) input = gpf_bytes_wrap(stream, stream_size, nullptr, nullptr);
  g_assert_cmpuint(gpf_bzip2_estimate_cpu_cost(input), >=, input->size);
  return 0;
}
