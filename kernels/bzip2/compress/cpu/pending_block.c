/* The incomplete last block that the CPU passes to the next batch. It is kept run-length encoded,
 * so a batch need not be joined to it, and its size is bounded whatever the length of its runs. */
#include "bzip2/compress/cpu/pending_block.h"

#include <string.h>

#include "common/crc_cpu.h"

guint32 gpf_bz_get_encoded_size(const GpfBzBlockSource *source) {
  return (source->prefix ? source->prefix->size : 0) +
         gpf_bz_get_encoded_run_size(source->run_length) + source->extent.encoded_size;
}

guint32 gpf_bz_encode_source(const GpfBzBlockSource *source, guint8 *output) {
  if (source->prefix)
    output = mempcpy(output, source->prefix->data, source->prefix->size);
  guint8 run[GPF_BZ_MAX_RUN_LENGTH];
  memset(run, source->run_byte, source->run_length);
  gpf_bz_encode_runs(run, source->run_length, output);
  gpf_bz_encode_runs(source->input, source->extent.input_size,
                     output + gpf_bz_get_encoded_run_size(source->run_length));
  return gpf_crc_bzip2_update(gpf_crc_bzip2_update(source->prefix_crc, run, source->run_length),
                              source->input, source->extent.input_size);
}

GpfBzBlockSource gpf_bz_resume_pending_block(GpfBzPendingBlock *pending, const guint8 *input,
                                             gsize input_size) {
  GpfBzBlockSource source = {.prefix = g_steal_pointer(&pending->bytes),
                             .prefix_crc = pending->encoded.crc,
                             .prefix_input_size = pending->encoded.input_size,
                             .run_byte = pending->encoded.run_byte,
                             .run_length = pending->encoded.run_length,
                             .input = input};
  *pending = (GpfBzPendingBlock){};
  for (; source.run_length > 0 && source.run_length < GPF_BZ_MAX_RUN_LENGTH &&
         source.input < input + input_size && *source.input == source.run_byte;
       source.input++)
    source.run_length++;
  return source;
}

gboolean gpf_bz_store_pending_block(GpfBzPendingBlock *pending, GpfBzBlockSource source,
                                    GpfContext *context, GError **error) {
  GpfBzExtent *extent = &source.extent;
  if (extent->input_size > 0) {
    pending->encoded.run_byte = source.input[extent->input_size - 1];
    pending->encoded.run_length = extent->last_run_length;
    extent->input_size -= extent->last_run_length;
    extent->encoded_size -= gpf_bz_get_encoded_run_size(extent->last_run_length);
  } else {
    pending->encoded.run_byte = source.run_byte;
    pending->encoded.run_length = source.run_length;
    source.run_length = 0;
  }
  pending->bytes = gpf_bytes_new(context, GPF_MEMORY_HOST, gpf_bz_get_encoded_size(&source), error);
  if (!pending->bytes)
    return FALSE;
  pending->encoded.crc = gpf_bz_encode_source(&source, pending->bytes->data);
  pending->encoded.input_size = source.prefix_input_size + source.run_length + extent->input_size;
  return TRUE;
}

gboolean gpf_bz_decode_pending_block(GpfBzPendingBlock *pending, GpfContext *context,
                                     GError **error) {
  if (pending->encoded.run_length == 0)
    return TRUE;
  GpfBytes *input = gpf_bytes_new(context, GPF_MEMORY_HOST,
                                  pending->encoded.input_size + pending->encoded.run_length, error);
  if (!input)
    return FALSE;
  guint8 *output = input->data;
  for (gsize i = 0, equal_count = 0; i < pending->bytes->size; i++) {
    guint8 byte = pending->bytes->data[i];
    if (equal_count == GPF_BZ_RUN_THRESHOLD) {
      output = (guint8 *)memset(output, output[-1], byte) + byte;
      equal_count = 0;
    } else {
      equal_count = equal_count > 0 && byte == output[-1] ? equal_count + 1 : 1;
      *output++ = byte;
    }
  }
  memset(output, pending->encoded.run_byte, pending->encoded.run_length);
  gpf_bytes_unref(pending->bytes);
  *pending = (GpfBzPendingBlock){.bytes = input};
  return TRUE;
}
