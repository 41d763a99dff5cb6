#include "deflate/inflate/streams.h"

#include "deflate/inflate/backend.h"

static void set_result(GpfInflateStream *stream, GpfInflateStatus status, gsize output_size,
                       gsize end_offset) {
  bool is_full = status == GPF_INFLATE_OUTPUT_FULL || output_size > stream->output_capacity;
  stream->status = is_full ? GPF_INFLATE_OUTPUT_FULL : status;
  stream->output_size = is_full ? stream->output_capacity : output_size;
  stream->end_offset = is_full ? 0 : end_offset;
}

void gpf_inflate_stream(const guint8 *input, GpfInflateStream *stream) {
  GpfInflateDecoder decoder;
  gpf_inflate_decoder_reset(&decoder);
  GpfBitReader reader = {input + stream->input_offset, stream->input_size, 0};
  GpfInflateOutput output = {GPF_OUTPUT_BYTES, stream->output, .capacity = stream->output_capacity};
  GpfInflateStatus status = gpf_inflate_decode(&decoder, &reader, &output);
  set_result(stream, status, output.size,
             (reader.position + (status == GPF_INFLATE_STREAM_END ? 7 : 0)) / 8);
}

typedef struct {
  const guint8 *input;
  GpfInflateStream *streams;
} SerialStreams;

static void inflate_serial_stream(gpointer data, gsize index) {
  const SerialStreams *serial = data;
  gpf_inflate_stream(serial->input, &serial->streams[index]);
}

/* A range of the inflater's output that belongs to a stream's buffer. */
typedef struct {
  gsize offset;
  gsize size;
  guint8 *destination;
} Transfer;

/* Flushes the inflater, performs the transfers and clears them. */
static gboolean flush_transfers(GpfExecutor *executor, GpfInflater *inflater, GArray *transfers,
                                GError **error) {
  g_autoptr(GPtrArray) outputs = gpf_inflater_flush(inflater, error);
  if (!outputs)
    return FALSE;
  g_autoptr(GArray) copies = g_array_new(FALSE, FALSE, sizeof(GpfInflateCopy));
  gsize output_offset = 0;
  for (guint i = 0, output_index = 0; i < transfers->len; i++) {
    for (Transfer transfer = g_array_index(transfers, Transfer, i); transfer.size > 0;) {
      const GpfBytes *output = outputs->pdata[output_index];
      if (transfer.offset >= output_offset + output->size) {
        output_offset += output->size;
        output_index++;
        continue;
      }
      gsize offset = transfer.offset - output_offset;
      GpfInflateCopy copy = {transfer.destination, output->data + offset,
                             MIN(transfer.size, output->size - offset)};
      g_array_append_val(copies, copy);
      transfer = (Transfer){transfer.offset + copy.size, transfer.size - copy.size,
                            transfer.destination + copy.size};
    }
  }
  g_array_set_size(transfers, 0);
  return gpf_inflate_select_backend(executor)->copy(executor, (const GpfInflateCopy *)copies->data,
                                                    copies->len, error);
}

static gboolean follow_stream(GpfExecutor *executor, GpfInflater *inflater,
                              GpfInflateStream *stream, GArray *transfers, GError **error) {
  gpf_inflater_start_stream(inflater, stream->input_offset);
  for (gsize total_size = 0;;) {
    gsize offset = gpf_inflater_get_output_size(inflater);
    GpfInflateStatus status =
        gpf_inflater_advance(inflater, stream->input_offset + stream->input_size, error);
    if (status == GPF_INFLATE_FAILED)
      return FALSE;
    gsize size = gpf_inflater_get_output_size(inflater) - offset;
    Transfer transfer = {offset, MIN(size, stream->output_capacity - total_size),
                         stream->output + total_size};
    g_array_append_val(transfers, transfer);
    total_size += size;
    if (status != GPF_INFLATE_OUTPUT_FULL || total_size > stream->output_capacity) {
      set_result(stream, status, total_size,
                 gpf_inflater_get_offset(inflater) - stream->input_offset);
      return TRUE;
    }
    if (!flush_transfers(executor, inflater, transfers, error))
      return FALSE;
  }
}

/* On the CPU, splitting streams takes about twice the work of one thread for each, and the inflater
 * has speculative buffers for only so much output. */
static bool prefer_serial_streams(GpfExecutor *executor, const GpfInflateStream *streams,
                                  guint stream_count) {
  static constexpr gsize MAX_SPECULATIVE_OUTPUT_BYTES = 28 * GPF_MIB;
  static constexpr guint MIN_THREADS_PER_STREAM = 4;
  gsize total_size = 0;
  for (guint i = 0; i < stream_count; i++)
    total_size += streams[i].output_capacity;
  return gpf_executor_get_backend(executor) == GPF_BACKEND_CPU &&
         (total_size > MAX_SPECULATIVE_OUTPUT_BYTES ||
          gpf_context_get_thread_count(gpf_executor_get_context(executor)) <
              MIN_THREADS_PER_STREAM * stream_count);
}

gboolean gpf_inflate_streams(GpfExecutor *executor, GpfBytes *input, GpfInflateStream *streams,
                             guint stream_count, GError **error) {
  if (prefer_serial_streams(executor, streams, stream_count)) {
    g_autoptr(GpfBytes) host_input = gpf_bytes_to_host(input, error);
    if (host_input)
      gpf_context_parallel_for(gpf_executor_get_context(executor), stream_count,
                               inflate_serial_stream, &(SerialStreams){host_input->data, streams});
    return host_input != nullptr;
  }

  g_autofree gsize *starts = g_new(gsize, stream_count);
  for (guint i = 0; i < stream_count; i++)
    starts[i] = streams[i].input_offset;
  g_autoptr(GpfInflater) inflater = gpf_inflater_new(
      executor, input,
      &(GpfInflaterOptions){.stream_starts = starts, .stream_start_count = stream_count}, error);
  if (!inflater)
    return FALSE;
  g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
  for (guint i = 0; i < stream_count; i++)
    if (!follow_stream(executor, inflater, &streams[i], transfers, error))
      return FALSE;
  return flush_transfers(executor, inflater, transfers, error);
}
