/* Compares the shared grammar and the CPU's inner loops with the reference decoder. The first input
 * byte selects `strict` and the batch count. */
#include <stdint.h>

#include "../check/base64_oracle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size == 0)
    return 0;
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GString) text = g_string_new_len((const char *)data + 1, (gssize)size - 1);
  CodecSetup setup = {context, size / (1 + data[0] % 8) + 1, 0};
  base64_verify_decoder(setup, data[0] >= 0xe0, &text, 1);
  return 0;
}
