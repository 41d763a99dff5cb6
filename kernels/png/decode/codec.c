#include "png/decode/backend.h"

/* A higher limit would only retain more input buffers. */
static constexpr gsize MAX_BATCH_FILES = 256;

/* Costs are the nanoseconds of one core that the GPU would save. */
static constexpr guint64 CUDA_START_COST = 370'000'000;
static constexpr guint64 COST_PER_INPUT_BYTE = 7;
static constexpr guint64 OUTPUT_BYTES_PER_COST = 4;
/* For a cheaper file, the element's work on the streaming thread is the limit on any back end. */
static constexpr guint64 MIN_GPU_FILE_COST = 200'000;

typedef struct {
  GpfCodec codec;
  GpfPngFileSize file_size; /* atomic fields: the maxima of the latest batch */
  int running_job_count;    /* atomic */
} Decoder;

static const GpfPngDecodeBackend *get_backend(GpfBackend backend) {
  return GPF_BACKEND_SELECT(backend, &gpf_png_decode_cpu, &gpf_png_decode_cuda);
}

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  Decoder *self = (Decoder *)codec;
  GpfPngFileSize file_size = {g_atomic_pointer_get(&self->file_size.input_bytes),
                              g_atomic_pointer_get(&self->file_size.output_bytes)};
  GpfBatchLimits limits = get_backend(backend)->get_batch_limits(context, file_size);
  gsize file_count = file_size.output_bytes
                         ? get_backend(backend)->get_max_job_bytes(context) / file_size.output_bytes
                         : 1;
  limits.max_in_flight = MAX(limits.max_in_flight, 1);
  limits.max_segments = CLAMP(file_count, 1, MAX_BATCH_FILES);
  return limits;
}

static gsize get_output_size(const GpfPngDecodeRequest *request) {
  return gpf_png_get_output_stride(request) * request->header.height;
}

static guint64 estimate_cpu_cost(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor) {
  guint64 cost = input->size * COST_PER_INPUT_BYTE +
                 MIN(get_output_size(descriptor), GPF_MAX_FRAME_BYTES) / OUTPUT_BYTES_PER_COST;
  return cost < MIN_GPU_FILE_COST ? 0 : cost;
}

static void record_file_size(Decoder *self, const GpfBatch *batch) {
  GpfPngFileSize max_size = {};
  for (guint i = 0; i < batch->segment_count; i++) {
    max_size.input_bytes = MAX(max_size.input_bytes, batch->frames[i]->size);
    max_size.output_bytes = MAX(max_size.output_bytes, get_output_size(batch->descriptors[i]));
  }
  g_atomic_pointer_set(&self->file_size.input_bytes, max_size.input_bytes);
  g_atomic_pointer_set(&self->file_size.output_bytes, max_size.output_bytes);
}

/* Returns the pixels of the job's files, up to the first whose error it sets. */
static GpfBytes *decode_files(GpfExecutor *executor, GpfPngDecodeJob job, GError **error) {
  GpfContext *context = gpf_executor_get_context(executor);
  GpfBackend backend = gpf_executor_get_backend(executor);
  gsize zlib_size = 0;
  gsize output_size = 0;
  for (guint i = 0; i < job.file_count; i++) {
    job.files[i].zlib_offset = zlib_size;
    job.files[i].output_offset = output_size;
    zlib_size += job.files[i].zlib_size;
    output_size += job.files[i].layout.output_size;
  }
  g_autoptr(GpfBytes) output = gpf_executor_alloc(executor, output_size, error);
  if (!output)
    return nullptr;
  g_autoptr(GpfBytes) zlib_streams = nullptr;
  if (get_backend(backend)->needs_zlib_streams(context, &job)) {
    GpfMemoryType type = backend == GPF_BACKEND_CUDA ? GPF_MEMORY_PINNED : GPF_MEMORY_HOST;
    if (!(zlib_streams = gpf_bytes_new(context, type, zlib_size, error)))
      return nullptr;
  }

  gpf_png_check_idat(context, job.files, job.file_count, zlib_streams);
  job.file_count = gpf_png_count_valid_files(job.files, job.file_count);
  job.zlib_streams = zlib_streams;
  job.output = output;
  return job.file_count == 0 || get_backend(backend)->decode(executor, &job, error)
             ? g_steal_pointer(&output)
             : nullptr;
}

/* Emits the files that precede the first invalid one, and then fails with that one's error. */
static gboolean process_job(Decoder *self, GpfBatch *batch, guint first_index, GpfPngFile *files,
                            guint file_count, GError **error) {
  guint valid_count = gpf_png_count_valid_files(files, file_count);
  if (valid_count > 0) {
    bool is_alone = g_atomic_int_add(&self->running_job_count, 1) == 0;
    g_autoptr(GpfBytes) output = decode_files(
        batch->executor, (GpfPngDecodeJob){files, valid_count, .is_alone = is_alone}, error);
    g_atomic_int_add(&self->running_job_count, -1);
    if (!output)
      return FALSE;
    valid_count = gpf_png_count_valid_files(files, file_count);
    g_autofree gsize *ends = g_new(gsize, valid_count);
    gsize end = 0;
    for (guint i = 0; i < valid_count; i++) {
      ends[i] = end += files[i].layout.output_size;
      if (files[i].warning)
        gpf_batch_warn(batch, first_index + i, "%s", files[i].warning->message);
    }
    g_autoptr(GpfBytes) valid_output = gpf_bytes_slice(output, 0, end);
    if (!gpf_batch_emit(batch, valid_output, ends, valid_count, error))
      return FALSE;
  }
  if (valid_count < file_count)
    g_propagate_error(error, g_steal_pointer(&files[valid_count].error));
  return valid_count == file_count;
}

/* The batch limits follow earlier files, so a batch of larger ones is split into several jobs. */
static guint count_job_files(const GpfPngFile *files, guint file_count, gsize max_job_bytes) {
  guint job_file_count = 1;
  gsize job_bytes = files[0].layout.output_size;
  while (job_file_count < file_count &&
         (job_bytes += files[job_file_count].layout.output_size) <= max_job_bytes)
    job_file_count++;
  return job_file_count;
}

static gboolean process(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Decoder *self = (Decoder *)codec;
  record_file_size(self, batch);
  g_autoptr(GArray) file_array = g_array_new(FALSE, FALSE, sizeof(GpfPngFile));
  g_array_set_clear_func(file_array, (GDestroyNotify)gpf_png_file_clear);
  GpfPngFile *files = (GpfPngFile *)g_array_set_size(file_array, batch->segment_count)->data;
  for (guint i = 0; i < batch->segment_count; i++)
    gpf_png_file_init(&files[i], batch->frames[i], batch->descriptors[i]);

  gsize max_job_bytes = get_backend(gpf_executor_get_backend(batch->executor))
                            ->get_max_job_bytes(gpf_executor_get_context(batch->executor));
  gboolean succeeded = TRUE;
  for (guint first_index = 0; succeeded && first_index < batch->segment_count;) {
    guint file_count =
        count_job_files(files + first_index, batch->segment_count - first_index, max_job_bytes);
    succeeded = process_job(self, batch, first_index, files + first_index, file_count, error);
    first_index += file_count;
  }
  return succeeded;
}

static void free_decoder(GpfCodec *codec) {
  g_free(codec);
}

GpfCodec *gpf_png_decoder_new(void) {
  Decoder *self = g_new0(Decoder, 1);
  self->codec = (GpfCodec){get_batch_limits,
                           process,
                           free_decoder,
                           .break_even_cost = gpf_get_cpu_count() * CUDA_START_COST,
                           .estimate_cpu_cost = estimate_cpu_cost,
                           .has_identical_backends = TRUE};
  return &self->codec;
}

gboolean gpf_png_copy_rows_on_gpu(GpfExecutor *executor, const GpfPngDecodeRequest *request,
                                  const GpfBytes *pixels, GpfBytes *destination, gsize stride,
                                  GError **error) {
  g_return_val_if_fail(executor && gpf_executor_get_backend(executor) == GPF_BACKEND_CUDA, FALSE);
  g_return_val_if_fail(request && pixels && pixels->memory_type == GPF_MEMORY_DEVICE, FALSE);
  g_return_val_if_fail(destination && destination->memory_type == GPF_MEMORY_DEVICE, FALSE);
  gsize row_bytes = gpf_png_get_output_stride(request);
  guint row_count = request->header.height;
  g_return_val_if_fail(pixels->size == row_bytes * row_count, FALSE);
  if (stride >= row_bytes && (row_count - 1) * stride + row_bytes <= destination->size)
    return get_backend(GPF_BACKEND_CUDA)
        ->copy_rows(executor, pixels, row_bytes, destination, stride, error);
  g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
              "%u rows of %zu bytes do not fit in %zu bytes at a `stride` of %zu.", row_count,
              row_bytes, destination->size, stride);
  return FALSE;
}
