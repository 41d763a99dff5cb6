/* The CUDA back end: inflate, Adler-32, unfilter and expand, each for all files of a job. */
#include <algorithm>
#include <vector>

#include "common/adler32.cuh"
#include "png/decode/backend.h"
#include "png/decode/stages.cuh"

namespace gpf::png {
namespace {

/* Enough to keep the host's copies, both copy engines and the multiprocessors busy at once. */
constexpr size_t kMaxBatchesInFlight = 4;
/* Host memory holds a batch twice, as the files and as the gathered zlib streams. */
constexpr size_t kMaxBatchInputBytes = 62 * GPF_MIB;
constexpr size_t kMaxJobBytes = 128 * GPF_MIB;
/* The input, the inflater's scratch, the scanlines, the unfiltered rows and the output. */
constexpr size_t kDeviceBytesPerOutputByte = 7;
constexpr size_t kScanlineAlignment = 16;

std::vector<GpfInflateStream> allocate_scanlines(StreamScope &scope,
                                                 std::span<const GpfPngFile> files) {
  const auto get_aligned_size = [](const GpfPngFile &file) {
    return ceil_div(file.layout.scanline_bytes, kScanlineAlignment) * kScanlineAlignment;
  };
  size_t size = 0;
  for (const GpfPngFile &file : files)
    size += get_aligned_size(file);
  auto *scanlines = scope.allocate<uint8_t>(size);
  std::vector<GpfInflateStream> streams;
  for (size_t i = 0; scanlines && i < files.size(); scanlines += get_aligned_size(files[i++]))
    streams.push_back(gpf_png_get_deflate_stream(&files[i], scanlines));
  return streams;
}

size_t get_word_count(const GpfPngPass &pass) {
  return size_t(ceil_div(pass.row_bytes, 4)) * pass.height;
}

/* Unfilters straight into the output if a file needs no expansion. */
void reconstruct_pixels(StreamScope &scope, std::span<const GpfPngFile> files,
                        const GpfInflateStream *streams, GpfPngFilterPosition *invalid_filters,
                        uint8_t *output) {
  std::vector<GpfPngDecodeRequest> requests;
  size_t scratch_word_count = 0;
  for (const GpfPngFile &file : files) {
    if (!file.layout.needs_expansion)
      continue;
    requests.push_back(*file.request);
    for (const GpfPngPass &pass : std::span(file.layout.passes, file.layout.pass_count))
      scratch_word_count += get_word_count(pass);
  }
  const GpfPngDecodeRequest *request = scope.upload(requests.data(), requests.size());
  auto *scratch = scope.allocate<uint32_t>(scratch_word_count);
  if (!scope.is_ok())
    return;

  std::vector<PassBuffers> passes;
  std::vector<Expansion> expansions;
  for (size_t i = 0; i < files.size(); i++) {
    const GpfPngLayout &layout = files[i].layout;
    uint8_t *pixels = output + files[i].output_offset;
    for (const GpfPngPass &pass : std::span(layout.passes, layout.pass_count)) {
      uint32_t *rows = layout.needs_expansion ? scratch : reinterpret_cast<uint32_t *>(pixels);
      passes.push_back({pass, layout.pixel_bytes, streams[i].output, rows, invalid_filters + i});
      if (layout.needs_expansion) {
        expansions.push_back({passes.back(), request, pixels, layout.output_stride});
        scratch += get_word_count(pass);
      }
    }
    request += layout.needs_expansion;
  }
  unfilter_passes(scope, passes);
  expand_passes(scope, expansions);
}

gboolean decode_job(GpfExecutor *executor, const GpfPngDecodeJob *job, GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  std::vector<GpfInflateStream> streams = allocate_scanlines(scope, {job->files, job->file_count});
  if (!scope.is_ok() ||
      !gpf_inflate_streams(executor, job->zlib_streams, streams.data(), job->file_count, error))
    return FALSE;

  std::vector<Adler32Buffer> scanlines;
  for (unsigned i = 0;
       i < job->file_count && gpf_png_check_inflated_stream(&job->files[i], &streams[i]); i++)
    scanlines.push_back({streams[i].output, unsigned(streams[i].output_size)});
  const std::span files(job->files, scanlines.size());
  if (files.empty())
    return TRUE;

  const std::vector<Adler32Sums> sums = compute_adler32_sums(scope, scanlines);
  std::vector<GpfPngFilterPosition> invalid_filters(files.size(), GPF_PNG_NO_INVALID_FILTER);
  auto *device_invalid_filters = scope.upload(invalid_filters.data(), files.size());
  reconstruct_pixels(scope, files, streams.data(), device_invalid_filters, job->output->data);
  if (!scope.read(invalid_filters.data(), device_invalid_filters, files.size()))
    return FALSE;
  for (size_t i = 0; i < files.size(); i++)
    gpf_png_check_scanlines(&files[i], &streams[i], update_adler32(kInitialAdler32, sums[i], 0),
                            invalid_filters[i]);
  return TRUE;
}

bool needs_zlib_streams(const GpfContext *, const GpfPngDecodeJob *) {
  return true;
}

gsize get_max_job_bytes(const GpfContext *context) {
  return std::min(kMaxJobBytes, gpf_context_get_device_budget(context) /
                                    (kMaxBatchesInFlight * kDeviceBytesPerOutputByte));
}

GpfBatchLimits get_batch_limits(const GpfContext *context, GpfPngFileSize file_size) {
  const size_t device_bytes = kDeviceBytesPerOutputByte * file_size.output_bytes;
  const size_t max_host_bytes = kMaxBatchesInFlight * kMaxBatchInputBytes;
  GpfBatchLimits limits = {};
  limits.max_in_flight =
      std::min({kMaxBatchesInFlight, gpf_context_get_device_budget(context) / MAX(device_bytes, 1),
                max_host_bytes / MAX(file_size.input_bytes, 1)});
  limits.max_bytes = kMaxBatchInputBytes;
  return limits;
}

} // namespace
} // namespace gpf::png

const GpfPngDecodeBackend gpf_png_decode_cuda = {gpf::png::decode_job, gpf::png::needs_zlib_streams,
                                                 gpf::png::get_max_job_bytes,
                                                 gpf::png::get_batch_limits, gpf::png::copy_rows};
