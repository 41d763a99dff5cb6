#include "scheduler/emitter.h"

/* Output is downloaded in ranges of this size, each while the preceding one is emitted. So pinned
 * memory stays small even when a batch expands to gigabytes. */
static constexpr gsize DOWNLOAD_BYTES = 8 * GPF_MIB - GPF_TAIL_PADDING;

static gboolean accepts_device_memory(const GpfSink *sink) {
  return sink->accepts_device_memory && sink->accepts_device_memory(sink->data);
}

/* A download does not split a frame, which would have to be joined again. */
static gsize find_download_end(const GpfOutputRange *remainder, gboolean frames) {
  gsize limit = remainder->offset + DOWNLOAD_BYTES;
  if (limit >= remainder->bytes->size)
    return remainder->bytes->size;
  if (!frames || remainder->end_count == 0)
    return limit;
  guint last_index = 0;
  while (last_index + 1 < remainder->end_count && remainder->ends[last_index + 1] <= limit)
    last_index++;
  return remainder->ends[last_index];
}

GpfOutputRange gpf_emitter_fetch(const GpfEmitter *emitter, GpfExecutor *executor,
                                 GpfOutputRange *remainder, GError **error) {
  gboolean needs_download =
      remainder->bytes->memory_type == GPF_MEMORY_DEVICE && !accepts_device_memory(&emitter->sink);
  gsize end =
      needs_download ? find_download_end(remainder, emitter->sink.frames) : remainder->bytes->size;
  g_autoptr(GpfBytes) bytes =
      gpf_bytes_slice(remainder->bytes, remainder->offset, end - remainder->offset);
  GpfOutputRange range = {
      .bytes = needs_download ? gpf_executor_start_download(executor, bytes, error)
                              : gpf_bytes_ref(bytes),
      .offset = remainder->offset,
      .ends = remainder->ends,
  };
  for (; remainder->end_count > 0 && *remainder->ends <= end;
       remainder->ends++, remainder->end_count--)
    range.end_count++;
  remainder->offset = end;
  return range;
}

/* Joins on the GPU if the sink accepts device memory and the allocation succeeds. */
static GpfBytes *join_frame(GpfEmitter *emitter, GpfExecutor *executor, GError **error) {
  GpfBytes *const *parts = (GpfBytes *const *)emitter->frame_parts->pdata;
  guint part_count = emitter->frame_parts->len;
  GpfBytes *frame = accepts_device_memory(&emitter->sink)
                        ? gpf_executor_gather(executor, parts, part_count, nullptr)
                        : nullptr;
  if (!frame) {
    g_autoptr(GpfExecutor) host_executor =
        gpf_executor_new(gpf_executor_get_context(executor), GPF_BACKEND_CPU, nullptr);
    frame = gpf_executor_gather(host_executor, parts, part_count, error);
  }
  g_ptr_array_set_size(emitter->frame_parts, 0);
  emitter->frame_size = 0;
  return frame;
}

static gboolean call_sink(const GpfSink *sink, GpfBytes *output, gboolean ends_stream,
                          GError **error) {
  if (sink->emit(sink->data, output, ends_stream))
    return TRUE;
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CANCELLED, "The sink accepts no more output.");
  return FALSE;
}

/* Emits the bytes from `start` to `end`, which belong to one stream. */
static gboolean emit_part(GpfEmitter *emitter, GpfExecutor *executor, GpfBytes *bytes, gsize start,
                          gsize end, gboolean ends_stream, GError **error) {
  gsize skipped_size = MIN(emitter->skipped.size, end - start);
  emitter->skipped.size -= skipped_size;
  start += skipped_size;
  if (ends_stream && emitter->skipped.stream_end_count > 0) {
    emitter->skipped.stream_end_count--;
    return TRUE;
  }
  if (start == end && !ends_stream)
    return TRUE;
  g_autoptr(GpfBytes) output = gpf_bytes_slice(bytes, start, end - start);
  if (!emitter->sink.frames || (ends_stream && emitter->frame_parts->len == 0))
    return call_sink(&emitter->sink, output, ends_stream, error);

  emitter->frame_size += output->size;
  if (emitter->frame_size > GPF_MAX_FRAME_BYTES) {
    g_set_error_literal(
        error, GPF_ERROR, GPF_ERROR_LIMIT,
        "An output frame exceeds the limit of 2 GiB, which applies only to `frames`.");
    return FALSE;
  }
  if (output->size > 0)
    g_ptr_array_add(emitter->frame_parts, g_steal_pointer(&output));
  if (!ends_stream)
    return TRUE;
  g_autoptr(GpfBytes) frame = join_frame(emitter, executor, error);
  return frame && call_sink(&emitter->sink, frame, TRUE, error);
}

gboolean gpf_emitter_emit(GpfEmitter *emitter, GpfExecutor *executor, const GpfOutputRange *range,
                          GpfOutputCount *emitted, GError **error) {
  emitted->size += range->bytes->size;
  emitted->stream_end_count += range->end_count;
  gsize start = 0;
  for (guint i = 0; i < range->end_count; i++) {
    gsize end = range->ends[i] - range->offset;
    if (!emit_part(emitter, executor, range->bytes, start, end, TRUE, error))
      return FALSE;
    start = end;
  }
  return emit_part(emitter, executor, range->bytes, start, range->bytes->size, FALSE, error);
}
