/* The CPU back end. A thread decodes one file at a time, in strips that stay in its cache. */
#include <libdeflate.h>

#include "deflate/inflate/decoder.h"
#include "png/decode/backend.h"
#include "png/decode/expand_cpu.h"
#include "png/decode/unfilter_cpu.h"

static constexpr gsize WINDOW_BYTES = 32 * GPF_KIB;
static constexpr gsize STRIP_BYTES = 256 * GPF_KIB;
static constexpr gsize INPUT_BUFFER_BYTES = 64 * GPF_KIB;
/* Inflating a smaller stream on several threads saves too little. */
static constexpr gsize MIN_PARALLEL_INFLATE_BYTES = 2 * GPF_MIB;
static constexpr guint MIN_PARALLEL_INFLATE_THREADS = 4;
/* Small files share a job, which amortizes waking its thread. */
static constexpr gsize MAX_JOB_BYTES = GPF_MIB;
/* For all files in flight. Sixteen 4K photos fit. */
static constexpr gsize MAX_HOST_BYTES = 640 * GPF_MIB;

/* Turns the scanlines of a file into its output, as they arrive. */
typedef struct {
  const GpfPngFile *file;
  guint8 *output;
  const guint8 *zero_row;
  guint8 *scratch_rows[2]; /* used alternately, if the file needs expansion */

  const GpfPngPass *pass; /* of the next scanline */
  guint32 y;
  const guint8 *above;
  guint32 adler;
  GpfPngFilterPosition first_invalid_filter;
} Reconstructor;

static void reconstruct_row(Reconstructor *self, const guint8 *scanline) {
  const GpfPngLayout *layout = &self->file->layout;
  const GpfPngPass *pass = self->pass;
  if (scanline[0] >= GPF_FILTER_COUNT) {
    guint64 offset = pass->offset + (guint64)self->y * (pass->row_bytes + 1);
    self->first_invalid_filter = MIN(self->first_invalid_filter, offset << 8 | scanline[0]);
    return;
  }
  guint8 *output_row =
      self->output + (pass->first_y + self->y * pass->step_y) * layout->output_stride;
  guint8 *row = layout->needs_expansion ? self->scratch_rows[self->y % 2] : output_row;
  gpf_png_unfilter_row(scanline[0], scanline + 1, self->y == 0 ? self->zero_row : self->above, row,
                       pass->row_bytes, layout->pixel_bytes);
  self->above = row;
  if (layout->needs_expansion) {
    gsize pixel_bytes = layout->output_row_bytes / self->file->request->header.width;
    gpf_png_expand_row(self->file->request, row, pass->width,
                       output_row + pass->first_x * pixel_bytes, pass->step_x);
  }
  memset(output_row + layout->output_row_bytes, 0,
         layout->output_stride - layout->output_row_bytes);
}

/* Processes the whole scanlines in `data`, and returns their size. */
static gsize reconstruct_rows(Reconstructor *self, const guint8 *data, gsize size) {
  gsize offset = 0;
  while (offset < size && offset + 1 + self->pass->row_bytes <= size) {
    reconstruct_row(self, data + offset);
    offset += 1 + self->pass->row_bytes;
    if (++self->y == self->pass->height) {
      self->pass++;
      self->y = 0;
    }
  }
  self->adler = libdeflate_adler32(self->adler, data, offset);
  return offset;
}

/* Inflates a file from its IDAT chunks, through a buffer that stays in the cache. */
typedef struct {
  GpfInflateDecoder decoder;
  GpfPngIdatCursor cursor;
  GpfBitReader reader;
  gsize discarded_size; /* of the deflate stream, before `buffer` */
  guint8 buffer[INPUT_BUFFER_BYTES];
} ChunkInflater;

static ChunkInflater *create_chunk_inflater(void) {
  ChunkInflater *self = g_new(ChunkInflater, 1);
  gpf_inflate_decoder_reset(&self->decoder);
  self->cursor = (GpfPngIdatCursor){.offset = GPF_PNG_ZLIB_HEADER_SIZE};
  self->reader = (GpfBitReader){.data = self->buffer};
  self->discarded_size = 0;
  return self;
}

/* Like gpf_inflate_decode(), which on truncation stops before the incomplete header or symbol. */
static GpfInflateStatus inflate_chunks(ChunkInflater *self, const GpfPngFile *file,
                                       GpfInflateOutput *output) {
  for (;;) {
    GpfInflateStatus status = gpf_inflate_decode(&self->decoder, &self->reader, output);
    if (status != GPF_INFLATE_TRUNCATED)
      return status;
    gsize consumed_size = self->reader.position / 8;
    gsize kept_size = self->reader.size - consumed_size;
    memmove(self->buffer, self->buffer + consumed_size, kept_size);
    gsize read_size = gpf_png_read_idat(file, &self->cursor, self->buffer + kept_size,
                                        sizeof self->buffer - kept_size);
    self->reader = (GpfBitReader){self->buffer, kept_size + read_size, self->reader.position % 8};
    self->discarded_size += consumed_size;
    if (read_size == 0)
      return status;
  }
}

/* Sets the results of `stream`, whose output is a buffer of `buffer_size` bytes. */
static gboolean decode_strips(Reconstructor *self, GpfContext *context, GpfInflateStream *stream,
                              gsize buffer_size, GError **error) {
  g_autofree ChunkInflater *inflater = create_chunk_inflater();
  GpfInflateOutput output = {GPF_OUTPUT_BYTES, .data = stream->output};
  gsize discarded_size = 0;
  gsize processed_size = 0;
  while (gpf_context_check_not_cancelled(context, error)) {
    gsize remaining_size = stream->output_capacity - discarded_size;
    output.capacity = MIN(buffer_size, remaining_size);
    stream->status = inflate_chunks(inflater, self->file, &output);
    processed_size +=
        reconstruct_rows(self, stream->output + processed_size, output.size - processed_size);
    if (stream->status != GPF_INFLATE_OUTPUT_FULL || output.capacity == remaining_size) {
      stream->output_size = discarded_size + output.size;
      stream->end_offset =
          inflater->discarded_size +
          (inflater->reader.position + (stream->status == GPF_INFLATE_STREAM_END ? 7 : 0)) / 8;
      return TRUE;
    }
    gsize shift = MIN(processed_size, output.size - WINDOW_BYTES);
    memmove(stream->output, stream->output + shift, output.size - shift);
    discarded_size += shift;
    processed_size -= shift;
    output.size -= shift;
  }
  return FALSE;
}

static gboolean decode_file(GpfExecutor *executor, const GpfPngDecodeJob *job, GpfPngFile *file,
                            GError **error) {
  GpfContext *context = gpf_executor_get_context(executor);
  const GpfPngLayout *layout = &file->layout;
  gsize row_bytes = 0;
  for (guint i = 0; i < layout->pass_count; i++)
    row_bytes = MAX(row_bytes, layout->passes[i].row_bytes + GPF_TAIL_PADDING);
  bool is_parallel = job->zlib_streams != nullptr;
  gsize buffer_size = is_parallel
                          ? layout->scanline_bytes
                          : MIN(layout->scanline_bytes, WINDOW_BYTES + STRIP_BYTES + row_bytes);
  g_autoptr(GpfBytes) scratch = gpf_executor_alloc(executor, 3 * row_bytes + buffer_size, error);
  if (!scratch)
    return FALSE;
  memset(scratch->data, 0, row_bytes);

  Reconstructor reconstructor = {
      .file = file,
      .output = job->output->data + file->output_offset,
      .zero_row = scratch->data,
      .scratch_rows = {scratch->data + row_bytes, scratch->data + 2 * row_bytes},
      .pass = layout->passes,
      .above = scratch->data,
      .adler = libdeflate_adler32(0, nullptr, 0),
      .first_invalid_filter = GPF_PNG_NO_INVALID_FILTER,
  };
  GpfInflateStream stream = gpf_png_get_deflate_stream(file, scratch->data + 3 * row_bytes);
  if (is_parallel ? !gpf_inflate_streams(executor, job->zlib_streams, &stream, 1, error)
                  : !decode_strips(&reconstructor, context, &stream, buffer_size, error))
    return FALSE;
  if (!gpf_png_check_inflated_stream(file, &stream))
    return TRUE;
  if (is_parallel)
    reconstruct_rows(&reconstructor, stream.output, stream.output_size);
  gpf_png_check_scanlines(file, &stream, reconstructor.adler, reconstructor.first_invalid_filter);
  return TRUE;
}

static gboolean decode_job(GpfExecutor *executor, const GpfPngDecodeJob *job, GError **error) {
  for (guint i = 0; i < job->file_count; i++)
    if (!decode_file(executor, job, &job->files[i], error))
      return FALSE;
  return TRUE;
}

/* Only inflating on several threads needs the stream in one piece. */
static bool needs_zlib_streams(const GpfContext *context, const GpfPngDecodeJob *job) {
  return job->is_alone && job->files[0].zlib_size >= MIN_PARALLEL_INFLATE_BYTES &&
         gpf_context_get_thread_count(context) >= MIN_PARALLEL_INFLATE_THREADS;
}

static gsize get_max_job_bytes(const GpfContext *context) {
  return MAX_JOB_BYTES;
}

static GpfBatchLimits get_batch_limits(const GpfContext *context, GpfPngFileSize file_size) {
  gsize batch_bytes = MAX(file_size.input_bytes + file_size.output_bytes, MAX_JOB_BYTES);
  return (GpfBatchLimits){
      .max_in_flight = MIN(gpf_context_get_thread_count(context), MAX_HOST_BYTES / batch_bytes),
      .max_bytes = MAX_JOB_BYTES,
  };
}

const GpfPngDecodeBackend gpf_png_decode_cpu = {decode_job, needs_zlib_streams, get_max_job_bytes,
                                                get_batch_limits, nullptr};
