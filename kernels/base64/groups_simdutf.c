#include "base64/groups.h"

#include <simdutf_c.h>
#include <string.h>

/* A shorter run does not amortize simdutf's call overhead. */
#define MIN_RUN_BYTES 512
/* The maximum input of one call. It bounds the search for the run's end, and fits the cache. */
#define WINDOW_BYTES (16 * 1024)

static simdutf_base64_options get_options(guint alphabet) {
  return alphabet == GPF_BASE64_URL ? SIMDUTF_BASE64_URL : SIMDUTF_BASE64_DEFAULT;
}

void gpf_base64_encode_groups_simdutf(const guint8 *bytes, gsize group_count, guint alphabet,
                                      guint8 *text) {
  simdutf_binary_to_base64((const char *)bytes, 3 * group_count, (char *)text,
                           get_options(alphabet));
}

static gsize find_byte(const guint8 *data, gsize size, guint8 byte) {
  const guint8 *found = memchr(data, byte, size);
  return found ? (gsize)(found - data) : size;
}

/* simdutf would interpret padding as the end of the text, and a PEM boundary as URL symbols and
 * spaces. */
static GpfBase64Extent decode_window(GpfBase64Run run, guint8 *bytes) {
  gsize size = find_byte(run.data, MIN(run.size, WINDOW_BYTES), '=');
  if (run.alphabet == GPF_BASE64_URL)
    size = find_byte(run.data, size, ' ');
  for (;;) {
    size_t output_size = size;
    simdutf_result result = simdutf_base64_to_binary_safe(
        (const char *)run.data, size, (char *)bytes, &output_size, get_options(run.alphabet),
        SIMDUTF_LAST_CHUNK_ONLY_FULL_CHUNKS, false);
    if (result.error == SIMDUTF_ERROR_SUCCESS)
      return (GpfBase64Extent){result.count, output_size / 3 * 4};
    if (result.count >= size)
      return (GpfBase64Extent){0};
    size = result.count;
  }
}

GpfBase64Extent gpf_base64_decode_groups_simdutf(GpfBase64Run run, guint8 *bytes) {
  /* simdutf has no option to accept only letters and digits. */
  if (!run.alphabet)
    return gpf_base64_decode_groups_builtin(run, bytes);

  GpfBase64Run prefix = run;
  prefix.size = MIN(run.size, MIN_RUN_BYTES);
  GpfBase64Extent extent = gpf_base64_decode_groups_builtin(prefix, bytes);
  for (GpfBase64Extent window_extent = extent; window_extent.size > MIN_RUN_BYTES / 2;) {
    run.data += window_extent.size;
    run.size -= window_extent.size;
    window_extent = decode_window(run, bytes + extent.symbol_count / 4 * 3);
    extent.size += window_extent.size;
    extent.symbol_count += window_extent.symbol_count;
  }
  return extent;
}
