/* Fuzzes the inflater against zlib. The first byte sets the number of ranges, and the second the
 * size of a speculative task. Random bytes rarely form a dynamic header, so the mutator sometimes
 * replaces the input by a generated stream. */
#include <stdint.h>

#include "../check/inflate_oracle.h"
#include "../check/inflate_samples.h"

static constexpr size_t PARAMETER_BYTES = 2;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 64 != 0 || size < PARAMETER_BYTES)
    return LLVMFuzzerMutate(data, size, max_size);
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  g_autoptr(GBytes) stream = inflate_generate_stream(random, g_rand_int_range(random, 1, 8), 200);
  size_t stream_size = MIN(g_bytes_get_size(stream), max_size - PARAMETER_BYTES);
  memcpy(data + PARAMETER_BYTES, g_bytes_get_data(stream, nullptr), stream_size);
  return PARAMETER_BYTES + stream_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < PARAMETER_BYTES)
    return 0;
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CPU, nullptr);
  inflate_check_against_zlib((GpfExecutor *[]){executor, executor}, data + PARAMETER_BYTES,
                             size - PARAMETER_BYTES, size / (1 + data[0] % 8) + 1,
                             &(GpfInflaterOptions){.task_bytes = 8 * data[1]});
  return 0;
}
