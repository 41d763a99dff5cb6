#include "gzip/decompress/output.h"

#include <zlib.h>

#include "gzip/decompress/crc.h"

void gpf_gzip_output_init(GpfGzipOutput *output) {
  *output = (GpfGzipOutput){
      .member_ends = g_array_new(FALSE, FALSE, sizeof(GpfGzipMemberEnd)),
      .segment_ends = g_array_new(FALSE, FALSE, sizeof(GpfGzipSegmentEnd)),
      .crc_ranges = g_array_new(FALSE, FALSE, sizeof(GpfGzipCrcRange)),
  };
}

void gpf_gzip_output_clear(GpfGzipOutput *output) {
  g_clear_pointer(&output->buffers, g_ptr_array_unref);
  g_array_unref(output->member_ends);
  g_array_unref(output->segment_ends);
  g_array_unref(output->crc_ranges);
}

static void split_at_member_ends(GpfGzipOutput *output) {
  const GpfGzipMemberEnd *ends = (const GpfGzipMemberEnd *)output->member_ends->data;
  gsize offset = 0;
  for (guint i = 0, end_index = 0; i < output->buffers->len; i++) {
    const GpfBytes *buffer = output->buffers->pdata[i];
    for (gsize used_size = 0; used_size < buffer->size;) {
      while (end_index < output->member_ends->len && ends[end_index].output_offset <= offset)
        end_index++;
      GpfGzipCrcRange range = {buffer->data + used_size, buffer->size - used_size, 0};
      if (end_index < output->member_ends->len)
        range.size = MIN(range.size, ends[end_index].output_offset - offset);
      g_array_append_val(output->crc_ranges, range);
      used_size += range.size;
      offset += range.size;
    }
  }
}

gboolean gpf_gzip_output_collect(GpfGzipOutput *output, GpfExecutor *executor,
                                 GpfInflater *inflater, GError **error) {
  output->size = gpf_inflater_get_output_size(inflater);
  output->buffers = gpf_inflater_flush(inflater, error);
  if (!output->buffers)
    return FALSE;
  split_at_member_ends(output);
  return GPF_EXECUTOR_SELECT(executor, gpf_gzip_compute_crcs_on_cpu, gpf_gzip_compute_crcs_on_gpu)(
      executor, (GpfGzipCrcRange *)output->crc_ranges->data, output->crc_ranges->len, error);
}

static void drop_after_member(GpfGzipOutput *output, guint member_index) {
  output->size = g_array_index(output->member_ends, GpfGzipMemberEnd, member_index).output_offset;
  guint count = 0;
  while (count < output->segment_ends->len &&
         g_array_index(output->segment_ends, GpfGzipSegmentEnd, count).member_count <= member_index)
    count++;
  g_array_set_size(output->segment_ends, count);
}

gboolean gpf_gzip_output_verify(GpfGzipOutput *output, guint32 *crc, GError **error) {
  const GpfGzipCrcRange *range = (const GpfGzipCrcRange *)output->crc_ranges->data;
  gsize offset = 0;
  for (guint i = 0; i <= output->member_ends->len; i++) {
    const GpfGzipMemberEnd *end = i < output->member_ends->len
                                      ? &g_array_index(output->member_ends, GpfGzipMemberEnd, i)
                                      : nullptr;
    for (; offset < (end ? end->output_offset : output->size); offset += range++->size)
      *crc = *crc == 0 ? range->crc : crc32_combine(*crc, range->crc, range->size);
    if (end && !gpf_gzip_verify_member(end, *crc, error)) {
      drop_after_member(output, i);
      return FALSE;
    }
    *crc = end ? 0 : *crc;
  }
  return TRUE;
}

gboolean gpf_gzip_output_emit(GpfGzipOutput *output, GpfBatch *batch, GError **error) {
  g_autoptr(GPtrArray) buffers = g_steal_pointer(&output->buffers);
  if (buffers->len == 0)
    g_ptr_array_add(buffers, gpf_bytes_wrap("", 0, nullptr, nullptr));
  g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(gsize));
  const GpfGzipSegmentEnd *segment_ends = (const GpfGzipSegmentEnd *)output->segment_ends->data;
  gsize offset = 0;
  for (guint i = 0, end_index = 0; i < buffers->len; i++) {
    GpfBytes *buffer = buffers->pdata[i];
    g_autoptr(GpfBytes) part = gpf_bytes_slice(buffer, 0, MIN(buffer->size, output->size - offset));
    g_array_set_size(ends, 0);
    for (; end_index < output->segment_ends->len &&
           segment_ends[end_index].output_offset <= offset + part->size;
         end_index++)
      g_array_append_vals(ends, &(gsize){segment_ends[end_index].output_offset - offset}, 1);
    if (!gpf_batch_emit(batch, part, (const gsize *)ends->data, ends->len, error))
      return FALSE;
    offset += part->size;
  }
  g_array_set_size(output->member_ends, 0);
  g_array_set_size(output->segment_ends, 0);
  g_array_set_size(output->crc_ranges, 0);
  return TRUE;
}
