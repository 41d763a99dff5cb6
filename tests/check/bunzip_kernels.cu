#include "bunzip_kernels.h"

#include "bzip2/decompress/stages.cuh"

using namespace gpf;
using namespace gpf::bunzip;

namespace {

constexpr unsigned kStride = get_block_stride(GPF_BZ_LEVEL_BYTES);

BlockBatch make_block_batch(StreamScope &scope, Block block, GBytes *block_data) {
  block.capacity = GPF_BZ_LEVEL_BYTES;
  auto *device_data = scope.allocate<uint8_t>(kStride);
  if (block_data) {
    block.length = block.period = g_bytes_get_size(block_data);
    scope.copy(device_data, static_cast<const uint8_t *>(g_bytes_get_data(block_data, nullptr)),
               block.length);
  }
  return {scope.upload(&block, 1), device_data, 1, kStride};
}

Block read_block(StreamScope &scope, const BlockBatch &block_batch) {
  Block block;
  g_assert_true(scope.read(&block, block_batch.blocks));
  return block;
}

GBytes *read_bytes(StreamScope &scope, const uint8_t *device, size_t size) {
  auto *host = g_new(uint8_t, size);
  g_assert_true(scope.read(host, device, size));
  return g_bytes_new_take(host, size);
}

} // namespace

GBytes *run_inverse_mtf(GpfExecutor *executor, GpfBytes *stream) {
  StreamScope scope(executor, nullptr);
  const Candidate candidate = {{8 * GPF_BZ_HEADER_BYTES, uint32_t(8 * stream->size)}, 0};
  auto *metadata = scope.allocate<uint8_t>(get_metadata_size(candidate.span));
  auto *prescan = scope.allocate<GpfBzPrescan>(1, GPF_MEMORY_PINNED);
  prescan_candidates(scope, *stream, scope.upload(&candidate, 1), 1, metadata, prescan);
  g_assert_true(scope.wait());

  Block block = {};
  block.header = reinterpret_cast<const GpfBzHeader *>(metadata);
  block.symbol_count = prescan->symbol_count;
  const BlockBatch block_batch = make_block_batch(scope, block, nullptr);
  invert_mtf(scope, *stream, block_batch, scope.allocate<uint8_t>(get_mtf_scratch_bytes(kStride)));
  return read_bytes(scope, block_batch.block_data, read_block(scope, block_batch).length);
}

GBytes *run_inverse_block_sort(GpfExecutor *executor, GBytes *column, guint origin) {
  StreamScope scope(executor, nullptr);
  Block block = {};
  block.origin = origin;
  const BlockBatch block_batch = make_block_batch(scope, block, column);
  invert_block_sort(scope, block_batch, scope.allocate<uint8_t>(get_sort_scratch_bytes(kStride)));
  return read_bytes(scope, block_batch.block_data, read_block(scope, block_batch).period);
}

GBytes *run_rle_decode(GpfExecutor *executor, GBytes *block_data, gboolean *missing_run_count) {
  StreamScope scope(executor, nullptr);
  const BlockBatch block_batch = make_block_batch(scope, {}, block_data);
  auto *index = scope.allocate<uint8_t>(get_run_index_bytes(kStride));
  measure_runs(scope, block_batch, index);
  const Block block = read_block(scope, block_batch);
  *missing_run_count = block.missing_run_count;
  const GpfCrcRange output = {scope.allocate<uint8_t>(block.size), block.size};
  expand_runs(scope, block_batch, index, 0, 1, scope.upload(&output, 1));
  return read_bytes(scope, output.data, output.size);
}
