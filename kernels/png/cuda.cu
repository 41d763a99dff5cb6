/* The CUDA back end, which runs the stages on one strip at a time. */
#include "png/container.h"
#include "png/stages.cuh"

namespace gpf::png {
namespace {

/* The converted copy, the scanlines, and at most two 2-byte chain entries and a 2-byte token. */
constexpr size_t kScratchPerByte = 8;
/* Small frames share launches, which take the host as long as a 4 MB upload. A batch is one strip,
 * including its filter type bytes and per-image overhead. */
constexpr size_t kBatchBytes = GPF_PNG_STRIP_BYTES - GPF_MIB;
/* A higher limit would only retain more input buffers. */
constexpr size_t kMaxBatchFrames = 64;
/* Enough to keep both copy engines and the multiprocessors busy at once. */
constexpr size_t kMaxBatchesInFlight = 6;

/* State that persists from one strip to the next. */
struct JobState {
  const GpfPngJob &job;
  const GpfBytes &container;
  gsize *ends;
  size_t size = 0;
  uint32_t adler = 0;
};

static_assert(GPF_PNG_MAX_LEVEL == deflate::kMaxLevel);

GpfBytes *encode_strip(GpfExecutor *executor, JobState &state, const GpfPngRows &rows,
                       GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  const GpfPngJob &job = state.job;
  const GpfPngImage image = convert_rows(scope, job, rows);
  const Strip strip = {.image_count = unsigned(rows.row_count / image.row_count),
                       .starts_image = rows.first_row % job.height == 0,
                       .ends_image = (rows.first_row + rows.row_count) % job.height == 0};
  const uint8_t *filters =
      gpf_png_may_filter(&job) ? select_filters(scope, image, strip.image_count) : nullptr;
  deflate::Input scanlines = filter_rows(scope, image, strip.image_count, filters);
  scanlines.is_final = strip.ends_image;
  const Adler32Sums sums =
      compute_adler32_sums(scope, scanlines.bytes, scanlines.size, strip.image_count,
                           deflate::get_padded_size(scanlines.size));
  const deflate::Encoding encoding = deflate::encode(scope, scanlines, job.level);
  if (!scope.wait())
    return nullptr;

  IdatChunks chunks(strip, state.container, encoding, sums, state.adler);
  GpfBytes *output = scope.allocate_bytes(chunks.get_image_end(strip.image_count - 1));
  if (!output)
    return nullptr;
  scope.fill(output->data, 0, output->size);
  deflate::pack(scope, encoding, chunks.get_deflate_offsets(), output->data);
  chunks.write_chunks(scope, output->data);

  for (unsigned i = 0; i < strip.image_count; i++)
    state.ends[rows.first_row / job.height + i] = state.size + chunks.get_image_end(i);
  state.size += output->size;
  return scope.wait() ? gpf_bytes_ref(output) : nullptr;
}

GpfBytes *encode_job(GpfExecutor *executor, const GpfPngJob *job, gsize *ends, GError **error) {
  g_autoptr(GpfBytes) container = gpf_png_write_container(job, error);
  if (!container)
    return nullptr;

  JobState state = {*job, *container, ends};
  g_autoptr(GPtrArray) strip_outputs =
      g_ptr_array_new_with_free_func(reinterpret_cast<GDestroyNotify>(gpf_bytes_unref));
  GpfPngRows rows;
  for (uint64_t row = 0; row < uint64_t(job->image_count) * job->height; row += rows.row_count) {
    if (!gpf_png_get_rows(executor, job, row, &rows, error))
      return nullptr;
    GpfBytes *strip_output = encode_strip(executor, state, rows, error);
    if (rows.storage)
      gpf_bytes_unref(rows.storage);
    if (!strip_output)
      return nullptr;
    g_ptr_array_add(strip_outputs, strip_output);
  }
  return gpf_executor_gather(executor, reinterpret_cast<GpfBytes **>(strip_outputs->pdata),
                             strip_outputs->len, error);
}

GpfBatchLimits get_batch_limits(const GpfContext *context, gsize frame_bytes) {
  const size_t memory = 2 * frame_bytes + kScratchPerByte * MIN(frame_bytes, GPF_PNG_STRIP_BYTES);
  const size_t max_resident_frames = gpf_context_get_device_budget(context) / memory;
  const size_t frames = MIN(kBatchBytes / frame_bytes, max_resident_frames / kMaxBatchesInFlight);
  GpfBatchLimits limits = {};
  limits.max_in_flight = MIN(kMaxBatchesInFlight, max_resident_frames);
  limits.max_segments = CLAMP(frames, 1, kMaxBatchFrames);
  return limits;
}

} // namespace
} // namespace gpf::png

const GpfPngBackend gpf_png_cuda = {gpf::png::encode_job, gpf::png::get_batch_limits};
