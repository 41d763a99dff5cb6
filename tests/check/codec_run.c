#include "codec_run.h"

/* Wraps a codec to replace its batch limits. */
typedef struct {
  GpfCodec codec;
  GpfCodec *inner;
  CodecSetup setup;
  gint64 *microseconds;
} LimitOverride;

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  const LimitOverride *self = (const LimitOverride *)codec;
  GpfBatchLimits limits = self->inner->get_batch_limits(self->inner, context, backend);
  limits.max_bytes = self->setup.batch_bytes;
  limits.max_in_flight = MAX(self->setup.max_in_flight, 1);
  limits.max_inline_bytes = self->setup.max_in_flight == 0 ? limits.max_bytes : 0;
  return limits;
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  LimitOverride *self = (LimitOverride *)codec;
  gint64 start = g_get_monotonic_time();
  gboolean processed = self->inner->process(self->inner, batch, error);
  if (self->setup.max_in_flight == 0)
    *self->microseconds += g_get_monotonic_time() - start;
  return processed;
}

static void free_inner(GpfCodec *codec) {
  GpfCodec *inner = ((LimitOverride *)codec)->inner;
  inner->free(inner);
}

static gboolean accept_device_memory(gpointer data) {
  return TRUE;
}

static gboolean collect_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  CodecResult *result = data;
  g_ptr_array_add(result->output, gpf_bytes_ref(output));
  result->size += output->size;
  if (ends_stream)
    g_array_append_val(result->ends, result->size);
  return TRUE;
}

static void record_error(gpointer data, const GError *error) {
  CodecResult *result = data;
  g_assert_null(result->error);
  result->error = g_strdup(error->message);
}

static void abort_on_warning(gpointer data, guint64 stream_index, const char *message) {
  g_error("The codec warns: %s", message);
}

GpfPolicy *create_fixed_policy(GpfContext *context) {
  GpfBackend backend = gpf_context_get_device_id(context) >= 0 ? GPF_BACKEND_CUDA : GPF_BACKEND_CPU;
  return gpf_policy_new(context, &(GpfPolicySettings){.backend = backend}, nullptr);
}

CodecResult codec_run(CodecSetup setup, GpfCodec *codec, GpfBytes *const *inputs,
                      guint input_count) {
  CodecResult result = {.output = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref),
                        .ends = g_array_new(FALSE, FALSE, sizeof(gsize))};
  LimitOverride wrapper = {
      {get_batch_limits, process_batch, free_inner, .break_even_cost = codec->break_even_cost},
      codec,
      setup,
      &result.microseconds};
  GpfSink sink = {.emit = collect_output,
                  .fail = record_error,
                  .warn = abort_on_warning,
                  .accepts_device_memory = accept_device_memory,
                  .data = &result};
  g_autoptr(GpfPolicy) policy = create_fixed_policy(setup.context);
  GpfCodecSession *session = gpf_codec_session_new(policy, &wrapper.codec, &sink);
  for (guint i = 0;
       i < input_count && gpf_codec_session_write(session, inputs[i], GPF_WRITE_ENDS_STREAM);)
    i++;
  gpf_codec_session_drain(session);
  gpf_codec_session_free(session);
  return result;
}

GBytes *codec_result_get_bytes(const CodecResult *result) {
  GByteArray *joined = g_byte_array_sized_new(result->size);
  for (guint i = 0; i < result->output->len; i++) {
    g_autoptr(GError) error = NULL;
    g_autoptr(GpfBytes) host = gpf_bytes_to_host(result->output->pdata[i], &error);
    g_assert_no_error(error);
    g_byte_array_append(joined, host->data, host->size);
  }
  return g_byte_array_free_to_bytes(joined);
}

void codec_result_clear(CodecResult *result) {
  g_ptr_array_unref(result->output);
  g_array_unref(result->ends);
  g_free(result->error);
}
