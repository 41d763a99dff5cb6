#include "scheduler/batch.h"

#include <string.h>

#include "scheduler/policy_private.h"

static void save_checkpoint(GpfCheckpoint *checkpoint, const GpfCodecState *state) {
  if (!checkpoint->is_saved)
    *checkpoint =
        (GpfCheckpoint){TRUE, g_memdup2(state->data, state->size),
                        state->bytes && *state->bytes ? gpf_bytes_ref(*state->bytes) : nullptr};
}

static void restore_checkpoint(GpfCheckpoint *checkpoint, const GpfCodecState *state) {
  if (checkpoint->data)
    memcpy(state->data, checkpoint->data, state->size);
  if (checkpoint->is_saved && state->bytes) {
    g_clear_pointer(state->bytes, gpf_bytes_unref);
    *state->bytes = g_steal_pointer(&checkpoint->bytes);
  }
}

gboolean gpf_batch_enter(GpfBatch *batch, GpfOrderedSection section, GError **error) {
  g_return_val_if_fail(batch && section < GPF_SECTION_COUNT, FALSE);
  GpfRunningBatch *running = (GpfRunningBatch *)batch;
  if (!gpf_sequencer_enter(running->shared->sequencer, running->sequence_number, section, error))
    return FALSE;
  if (section != GPF_SECTION_EMIT && running->backend == GPF_BACKEND_CUDA)
    save_checkpoint(&running->checkpoints[section], &running->shared->codec->state[section]);
  return TRUE;
}

void gpf_batch_leave(GpfBatch *batch, GpfOrderedSection section) {
  g_return_if_fail(batch && section < GPF_SECTION_EMIT);
  const GpfRunningBatch *running = (GpfRunningBatch *)batch;
  gpf_sequencer_leave(running->shared->sequencer, running->sequence_number, section);
}

void gpf_batch_warn(GpfBatch *batch, guint segment_index, const char *format, ...) {
  g_return_if_fail(batch && segment_index < batch->segment_count && format);
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  /* NOLINTNEXTLINE(clang-analyzer-security.VAList): clang 22 does not model C23's va_start. */
  va_end(arguments);
  const GpfRunningBatch *running = (GpfRunningBatch *)batch;
  const GpfSink *sink = &running->shared->emitter.sink;
  if (sink->warn)
    sink->warn(sink->data, running->first_stream_index + segment_index, message);
}

void gpf_batch_set_buffered_bytes(GpfBatch *batch, guint64 size) {
  g_return_if_fail(batch);
  ((GpfRunningBatch *)batch)->buffered_bytes = size;
}

static void report_computed(GpfRunningBatch *running) {
  if (!running->start_time)
    return;
  const GpfSink *sink = &running->shared->emitter.sink;
  running->shared->on_computed(running->shared->owner);
  if (sink->report_latency)
    sink->report_latency(sink->data, g_get_monotonic_time() - running->start_time);
  running->start_time = 0;
}

static gboolean prepare_sink(GpfRunningBatch *running, GpfBytes *output, GError **error) {
  GpfSessionShared *shared = running->shared;
  const GpfSink *sink = &shared->emitter.sink;
  if (!sink->prepare || g_atomic_int_get(&shared->is_sink_prepared))
    return TRUE;
  if (!gpf_batch_enter(&running->batch, GPF_SECTION_EMIT, error))
    return FALSE;
  if (!g_atomic_int_get(&shared->is_sink_prepared)) {
    gint64 prepare_start_time = g_get_monotonic_time();
    sink->prepare(sink->data, output);
    g_atomic_int_set(&shared->is_sink_prepared, TRUE);
    if (running->start_time)
      running->start_time += g_get_monotonic_time() - prepare_start_time;
  }
  return TRUE;
}

gboolean gpf_batch_emit(GpfBatch *batch, GpfBytes *output, const gsize *ends, guint end_count,
                        GError **error) {
  g_return_val_if_fail(
      batch && output && (end_count == 0 || (ends && ends[end_count - 1] <= output->size)), FALSE);
  GpfRunningBatch *running = (GpfRunningBatch *)batch;
  GpfEmitter *emitter = &running->shared->emitter;
  gpf_batch_leave(batch, GPF_SECTION_RESULT);
  if (output->size == 0 && end_count == 0)
    return TRUE;
  if (!prepare_sink(running, output, error))
    return FALSE;

  GpfOutputRange remainder = {output, 0, ends, end_count};
  GpfOutputRange range = gpf_emitter_fetch(emitter, batch->executor, &remainder, error);
  gboolean succeeded = range.bytes && gpf_executor_wait(batch->executor, error);
  report_computed(running);

  while (range.bytes) {
    GpfOutputRange next = {};
    succeeded = succeeded && gpf_batch_enter(batch, GPF_SECTION_EMIT, error);
    if (succeeded && remainder.offset < output->size) {
      next = gpf_emitter_fetch(emitter, batch->executor, &remainder, error);
      succeeded = next.bytes != nullptr;
    }
    succeeded =
        succeeded && gpf_emitter_emit(emitter, batch->executor, &range, &running->emitted, error);
    if (next.bytes)
      succeeded = gpf_executor_wait(batch->executor, succeeded ? error : nullptr) && succeeded;
    gpf_bytes_unref(range.bytes);
    range = next;
  }
  running->emit_succeeded = succeeded;
  running->emit_failed = !succeeded;
  return succeeded;
}

/* Replaces the slices by ranges of the gathered input. If it is a copy, that releases upstream's
 * buffers to their pool. */
static gboolean gather_input(GpfRunningBatch *running, GError **error) {
  GpfBatch *batch = &running->batch;
  g_autoptr(GPtrArray) ranges =
      g_ptr_array_new_full(running->slices->len, (GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < running->slices->len; i++) {
    const GpfInputSlice *slice = &g_array_index(running->slices, GpfInputSlice, i);
    if (slice->size > 0)
      g_ptr_array_add(ranges, gpf_bytes_slice(slice->block, slice->offset, slice->size));
  }
  g_autoptr(GpfBytes) input =
      gpf_executor_gather(batch->executor, (GpfBytes **)ranges->pdata, ranges->len, error);
  if (!input)
    return FALSE;
  g_array_set_size(running->slices, 0);
  for (guint i = 0; i < batch->segment_count; i++) {
    const GpfStreamSegment *segment = &batch->segments[i];
    GpfInputSlice slice = {gpf_bytes_ref(input), segment->offset, segment->size, segment->last,
                           nullptr};
    g_array_append_val(running->slices, slice);
  }
  batch->input = input;
  return TRUE;
}

static gboolean process_frames(GpfRunningBatch *running, GError **error) {
  g_autofree GpfBytes **frames = g_new(GpfBytes *, running->slices->len);
  g_autofree gpointer *descriptors = g_new(gpointer, running->slices->len);
  for (guint i = 0; i < running->slices->len; i++) {
    frames[i] = g_array_index(running->slices, GpfInputSlice, i).block;
    descriptors[i] = g_array_index(running->slices, GpfInputSlice, i).descriptor;
  }
  running->batch.frames = frames;
  running->batch.descriptors = descriptors;
  return running->shared->codec->process(running->shared->codec, &running->batch, error);
}

static gboolean process_batch(GpfRunningBatch *running, GError **error) {
  GpfBatch *batch = &running->batch;
  GpfCodec *codec = running->shared->codec;
  if (!batch->executor)
    batch->executor =
        gpf_executor_new(gpf_policy_get_context(running->shared->policy), running->backend, error);
  if (!batch->executor)
    return FALSE;
  batch->segments = (const GpfStreamSegment *)running->segments->data;
  batch->segment_count = running->segments->len;
  if (g_array_index(running->slices, GpfInputSlice, 0).descriptor)
    return process_frames(running, error);
  return gather_input(running, error) && codec->process(codec, batch, error);
}

GpfBatchStatus gpf_batch_run(GpfRunningBatch *running) {
  GpfSessionShared *shared = running->shared;
  g_autoptr(GError) error = nullptr;
  running->start_time = g_get_monotonic_time();
  gboolean succeeded = process_batch(running, &error);
  report_computed(running);
  /* A cancellation after the last output does not affect this batch. */
  if (succeeded && running->emit_succeeded)
    return GPF_BATCH_SUCCEEDED;
  if (!succeeded)
    gpf_sequencer_cancel_from(shared->sequencer, running->sequence_number + 1);
  if (!gpf_batch_enter(&running->batch, GPF_SECTION_EMIT, nullptr))
    return GPF_BATCH_CANCELLED;
  if (succeeded)
    return GPF_BATCH_SUCCEEDED;
  /* A failed gpf_batch_emit() may have emitted a part of output that the CPU would not repeat. */
  if (running->backend == GPF_BACKEND_CUDA && !running->emit_failed &&
      gpf_policy_fall_back(shared->policy, error))
    return GPF_BATCH_FALL_BACK;
  if (!g_error_matches(error, GPF_ERROR, GPF_ERROR_CANCELLED))
    shared->emitter.sink.fail(shared->emitter.sink.data, error);
  return GPF_BATCH_FAILED;
}

/* Only the earliest batch, which is rolled back last, can have emitted output. */
void gpf_batch_roll_back(GpfRunningBatch *running, GpfInputQueue *queue) {
  for (guint section = 0; section < G_N_ELEMENTS(running->checkpoints); section++)
    restore_checkpoint(&running->checkpoints[section], &running->shared->codec->state[section]);
  gpf_input_queue_put_back(queue, running->slices,
                           g_array_index(running->segments, GpfStreamSegment, 0).position);
  queue->stream_index = running->first_stream_index;
  running->shared->emitter.skipped = running->emitted;
}

void gpf_batch_free(GpfRunningBatch *running) {
  for (guint section = 0; section < G_N_ELEMENTS(running->checkpoints); section++) {
    g_free(running->checkpoints[section].data);
    g_clear_pointer(&running->checkpoints[section].bytes, gpf_bytes_unref);
  }
  g_array_unref(running->slices);
  g_array_unref(running->segments);
  g_free(running);
}
