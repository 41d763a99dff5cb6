/* CUDA back end of the compressor: calls the stages in order. */
#include <algorithm>

#include "bzip2/compress/rle.cuh"
#include "common/crc.cuh"

namespace gpf::bzip2 {
namespace {

/* While one batch runs a stage with one thread block per bzip2 block, or waits for the host, the
 * other batches keep the GPU occupied. */
constexpr unsigned kMaxInFlight = 3;
/* About one block for each multiprocessor of a large GPU. Two batches of nearly this size are 6%
 * faster than three in the same memory. */
constexpr size_t kMaxBatchBytes = 112 * GPF_MIB;
constexpr size_t kMinLargeBatchBytes = 96 * GPF_MIB;
/* Device memory per input byte for the block sort (the largest stage) and the input, if run-length
 * encoding adds 25%. */
constexpr size_t kDeviceBytesPerByte = 28;
/* The last block of each stream also needs 15 kB, regardless of its size. */
constexpr size_t kBatchBytesPerSegment = 16 * GPF_KIB;

struct Job {
  Job(const GpfBatch &batch, GpfBzCompressState &state, GError **error)
      : batch(batch), state(state), error(error), scope(batch.executor, error) {}

  const GpfBatch &batch;
  GpfBzCompressState &state;
  GError **error;
  StreamScope scope;
  RunIndex runs = {};
  std::vector<Block> ranges;
  EncodedBlocks encoded = {};
};

Job &get_job(GpfBzJob *job) {
  return *reinterpret_cast<Job *>(job);
}

GpfBzJob *create_job(const GpfBatch *batch, GpfBzCompressState *state, GError **error) {
  return reinterpret_cast<GpfBzJob *>(new Job(*batch, *state, error));
}

void free_job(GpfBzJob *job) {
  delete &get_job(job);
}

gboolean split_job_input(GpfBzJob *handle, GArray *blocks) {
  Job &job = get_job(handle);
  job.runs = measure_runs(job.scope, job.batch);
  job.ranges =
      split_input(job.scope, job.runs, job.batch, gpf_bz_get_block_limit(job.state.level), blocks);
  return job.scope.is_ok();
}

gboolean defer_last_block(GpfBzJob *handle, const GpfBzBlock *block) {
  Job &job = get_job(handle);
  job.state.pending.bytes = gpf_bytes_slice(job.batch.input, block->offset, block->size);
  return TRUE;
}

uint32_t *compute_block_crcs(Job &job, const GpfBzBlock *blocks, guint block_count) {
  std::vector<GpfCrcRange> ranges;
  size_t max_block_size = 0;
  for (const GpfBzBlock *block = blocks; block < blocks + block_count; block++) {
    ranges.push_back({job.batch.input->data + block->offset, block->size});
    max_block_size = std::max(max_block_size, block->size);
  }
  auto *crcs = job.scope.allocate<uint32_t>(block_count);
  compute_crcs(job.scope, GPF_CRC_BZIP2, job.scope.upload(ranges.data(), block_count), block_count,
               max_block_size, crcs);
  return crcs;
}

/* Returns the sort's memory to the pool before the later stages allocate theirs. */
bool sort_in_own_scope(Job &job, const Blocks &blocks, uint8_t *block_data) {
  if (!job.scope.is_ok())
    return false;
  StreamScope scope(job.batch.executor, job.error);
  sort_blocks(scope, blocks, block_data);
  return scope.wait();
}

gboolean encode_blocks(GpfBzJob *handle, GpfBzBlock *results, guint block_count) {
  Job &job = get_job(handle);
  StreamScope &scope = job.scope;
  Blocks blocks = upload_blocks(scope, job.ranges.data(), block_count);
  auto *block_data = scope.allocate<uint8_t>(blocks.capacity);

  const uint32_t *device_crcs = compute_block_crcs(job, results, block_count);
  encode_runs(scope, job.runs, block_data, blocks.capacity);
  if (!sort_in_own_scope(job, blocks, block_data))
    return FALSE;
  Symbols symbols = move_to_front(scope, blocks, block_data);
  HuffmanCoding coding = select_tables(scope, blocks, symbols);
  job.encoded = measure_blocks(scope, blocks, symbols, coding);

  std::vector<uint32_t> crcs(block_count);
  if (!scope.read(crcs.data(), device_crcs, block_count))
    return FALSE;
  for (guint i = 0; i < block_count; i++) {
    results[i].crc = crcs[i];
    results[i].bit_count = job.encoded.block_bits[i];
  }
  return TRUE;
}

GpfBytes *write_output(GpfBzJob *handle, const GpfBzLayout *layout) {
  Job &job = get_job(handle);
  GpfBytes *output = pack_blocks(job.scope, job.encoded, *layout);
  return job.scope.wait() ? gpf_bytes_ref(output) : nullptr;
}

GpfBatchLimits get_batch_limits(const GpfContext *context, const GpfBzCompressState *state) {
  size_t block = size_t(state->level) * GPF_BZ_LEVEL_BYTES;
  size_t total_input_bytes = gpf_context_get_device_budget(context) / kDeviceBytesPerByte;
  /* A batch also holds the incomplete block of the previous batch. */
  unsigned in_flight_count = std::clamp<size_t>(total_input_bytes / (2 * block), 1, kMaxInFlight);
  if (size_t large_batch_count = total_input_bytes / kMinLargeBatchBytes; large_batch_count >= 2)
    in_flight_count = std::min<size_t>(large_batch_count, kMaxInFlight);
  size_t bytes = std::clamp(total_input_bytes / in_flight_count, 2 * block, kMaxBatchBytes) - block;
  return {in_flight_count, bytes, guint(bytes / kBatchBytesPerSegment), block, 0};
}

} // namespace

Blocks upload_blocks(StreamScope &scope, const Block *ranges, uint32_t count) {
  uint32_t max_block_size = 0;
  for (uint32_t i = 0; i < count; i++)
    max_block_size = std::max(max_block_size, ranges[i].size);
  return {scope.upload(ranges, count), scope.allocate<BlockInfo>(count), count, max_block_size,
          ranges[count - 1].start + ranges[count - 1].size};
}

} // namespace gpf::bzip2

const GpfBzCompressBackend gpf_bz_compress_cuda = {
    gpf::bzip2::create_job,      gpf::bzip2::split_job_input, gpf::bzip2::defer_last_block,
    gpf::bzip2::encode_blocks,   gpf::bzip2::write_output,    gpf::bzip2::free_job,
    gpf::bzip2::get_batch_limits};
