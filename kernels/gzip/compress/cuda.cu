/* CUDA back end of the compressor. */
#include <algorithm>

#include "common/crc.cuh"
#include "deflate/chunks/encoder.cuh"
#include "gzip/compress/backend.h"

namespace gpf::gzip {
namespace {

/* While one batch waits for the host or is downloaded, the others keep the GPU occupied. */
constexpr unsigned kMaxInFlight = 4;
constexpr size_t kMaxBatchBytes = 48 * GPF_MIB;
/* The scratch memory, the input of this batch and of the next, and the output. */
constexpr size_t kDeviceBytesPerByte = deflate::chunks::kScratchPerByte + 3;
/* The input for which as much memory is reserved as a short stream needs. */
constexpr size_t kBatchBytesPerSegment = deflate::chunks::kScratchPerChunk;
constexpr unsigned kFieldThreads = 128;

/* One thread per header or trailer. Bound by launch latency. */
__global__ void __launch_bounds__(kFieldThreads)
    write_fields(const GpfGzipField *fields, unsigned field_count, uint8_t *output) {
  const unsigned index = blockIdx.x * kFieldThreads + threadIdx.x;
  if (index < field_count)
    memcpy(output + fields[index].offset, fields[index].bytes, fields[index].size);
}

const uint32_t *compute_chunk_crcs(StreamScope &scope, std::span<const GpfDeflateChunk> chunks) {
  std::vector<GpfCrcRange> ranges;
  for (const GpfDeflateChunk &chunk : chunks)
    ranges.push_back({chunk.data, chunk.size});
  auto *crcs = scope.allocate<uint32_t>(chunks.size());
  compute_crcs(scope, GPF_CRC_PNG, scope.upload(ranges.data(), ranges.size()), ranges.size(),
               GPF_DEFLATE_MAX_CHUNK_BYTES, crcs);
  return crcs;
}

GpfBytes *compress_chunks(GpfExecutor *executor, const GpfGzipChunks *chunks, guint level,
                          GpfGzipComputeLayout compute_layout, gpointer data, GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  const std::span inputs(chunks->chunks, chunks->chunk_count);
  const uint32_t *crcs = compute_chunk_crcs(scope, inputs);
  const deflate::chunks::Encoder encoder(scope, inputs, level);
  if (!scope.read(chunks->crcs, crcs, chunks->chunk_count))
    return nullptr;
  for (unsigned i = 0; i < chunks->chunk_count; i++)
    chunks->compressed_sizes[i] = encoder.get_compressed_size(i);

  const GpfGzipLayout *layout = compute_layout(data, error);
  GpfBytes *output = layout ? scope.allocate_bytes(layout->size) : nullptr;
  if (!output)
    return nullptr;
  scope.fill(output->data, 0, output->size);
  encoder.pack(layout->chunk_offsets, output->data);
  if (layout->field_count > 0)
    scope.launch(write_fields, make_linear_shape(layout->field_count, kFieldThreads),
                 scope.upload(layout->fields, layout->field_count), layout->field_count,
                 output->data);
  return scope.wait() ? gpf_bytes_ref(output) : nullptr;
}

GpfBatchLimits get_batch_limits(const GpfContext *context) {
  const size_t total_input_bytes = gpf_context_get_device_budget(context) / kDeviceBytesPerByte;
  GpfBatchLimits limits = {};
  limits.max_in_flight = std::clamp<size_t>(total_input_bytes / (2 * GPF_MIB), 1, kMaxInFlight);
  /* A batch also holds the last chunk of the previous batch. */
  limits.max_bytes = std::clamp(total_input_bytes / limits.max_in_flight / GPF_MIB * GPF_MIB,
                                2 * GPF_MIB, kMaxBatchBytes + GPF_MIB) -
                     GPF_MIB;
  limits.max_segments = limits.max_bytes / kBatchBytesPerSegment;
  return limits;
}

} // namespace
} // namespace gpf::gzip

const GpfGzipCompressBackend gpf_gzip_compress_cuda = {gpf::gzip::compress_chunks,
                                                       gpf::gzip::get_batch_limits};
