/* Fuzzes the CPU compressor, with libbz2's decoder as the oracle. The first byte sets the number of
 * batches, the instruction set, and how often the remaining bytes are repeated. */
#include <bzlib.h>
#include <stdint.h>
#include <string.h>

#include "../check/codec_run.h"
#include "gpf/bzip2_compress.h"
#include "runtime/isa.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2)
    return 0;
  guint input_size = (size - 1) << 2 * (data[0] / 8 % 4);
  g_autofree guint8 *original = g_malloc(input_size);
  for (gsize offset = 0; offset < input_size; offset += size - 1)
    memcpy(original + offset, data + 1, size - 1);

  gpf_set_max_isa(data[0] & 4 ? GPF_ISA_AVX512 : GPF_ISA_PORTABLE);
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GpfBytes) input = gpf_bytes_wrap(original, input_size, nullptr, nullptr);
  CodecSetup setup = {context, input_size / (1 + data[0] % 4) + 1, 0};
  g_auto(CodecResult) result = codec_run(setup, gpf_bzip2_compressor_new(1), &input, 1);
  g_assert_null(result.error);

  g_autoptr(GBytes) stream = codec_result_get_bytes(&result);
  g_autofree char *decoded = g_malloc(input_size);
  guint decoded_size = input_size;
  g_assert_cmpint(BZ2_bzBuffToBuffDecompress(decoded, &decoded_size,
                                             (char *)g_bytes_get_data(stream, nullptr), result.size,
                                             0, 0),
                  ==, BZ_OK);
  g_assert_cmpmem(decoded, decoded_size, original, input_size);
  return 0;
}
