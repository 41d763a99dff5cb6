/* Fuzzes the parser of headers, trailers and padding against zlib. The first byte sets the number
 * of batches. Random bytes rarely pass a CRC, so the mutator sometimes generates valid members. */
#include <stdint.h>

#include "../check/inflate_oracle.h"
#include "../check/inflate_samples.h"
#include "gpf/gzip_decompress.h"
#include "gzip/format.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 64 != 0 || size == 0)
    return LLVMFuzzerMutate(data, size, max_size);
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  g_autoptr(GByteArray) file = g_byte_array_new();
  for (int i = g_rand_int_range(random, 1, 4); i > 0; i--) {
    g_autoptr(GBytes) stream = inflate_generate_stream(random, 1, 20);
    gzip_append_member(file, stream, g_rand_int(random) & ~GPF_GZIP_FLAGS_RESERVED);
  }
  size_t file_size = MIN(file->len, max_size - 1);
  memcpy(data + 1, file->data, file_size);
  return 1 + file_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autofree char *message =
      gzip_check_against_zlib(context, data + 1, size - 1, size / (1 + data[0] % 4) + 1);
  GpfGzipHeader header;
  if (gpf_gzip_parse_header(data + 1, size - 1, &header, nullptr))
    g_assert_true(header.size < size && (!header.name || strlen(header.name) < header.size));
  else
    g_assert_nonnull(message);
  return 0;
}
