/* CUDA back end of the decompressor: calls the stages in order, on as many blocks at a time as
 * memory allows.
 *
 * A batch's output size is unbounded, but its run-length encoded block data is bounded. So a round
 * of blocks is decoded to block data, one block batch at a time in the same scratch memory, and
 * then expanded into output buffers of known size. */
#include <algorithm>
#include <memory>
#include <vector>

#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

using Bytes = std::unique_ptr<GpfBytes, decltype(&gpf_bytes_unref)>;

Bytes ref_bytes(GpfBytes *bytes) {
  return {bytes ? gpf_bytes_ref(bytes) : nullptr, gpf_bytes_unref};
}

/* Partition of one executor's device memory budget. The remainder is for windows and metadata. */
struct Budget {
  /* The prescan takes as long as all other stages at low GPU utilization, so batches must
   * overlap. */
  static constexpr size_t kMinInFlight = 2, kMaxInFlight = 6;
  static constexpr size_t kMinExecutorBytes = 256 * GPF_MIB;
  /* From one to about 200 blocks of typical data. */
  static constexpr size_t kMinBatchBytes = 256 * GPF_KIB, kMaxBatchBytes = 32 * GPF_MIB;
  /* Fits in one round under the default budget, with a margin. */
  static constexpr unsigned kTargetBlockCount = 320;
  /* Far above the number of resident blocks, and far below the grid size limit. */
  static constexpr size_t kMaxBlocks = 4096;

  unsigned in_flight_count;
  size_t input, scratch, block_data, output;
  unsigned candidates;

  explicit Budget(const GpfContext *context) {
    const size_t total = gpf_context_get_device_budget(context);
    in_flight_count = std::clamp(total / kMinExecutorBytes, kMinInFlight, kMaxInFlight);
    const size_t executor_bytes = total / in_flight_count;
    input = std::clamp(executor_bytes / 16, kMinBatchBytes, kMaxBatchBytes);
    scratch = executor_bytes / 4;
    block_data = executor_bytes / 8 * 3;
    output = executor_bytes / 8;
    candidates = count_fitting_blocks(executor_bytes / 32, sizeof(GpfBzHeader));
  }

  /* All large rounds request the same size, so that they reuse each other's allocations. */
  size_t get_block_data_capacity(size_t bytes) const {
    return bytes > block_data / 2 ? std::max(bytes, block_data - GPF_TAIL_PADDING) : bytes;
  }

  static unsigned count_fitting_blocks(size_t bytes, size_t bytes_per_block) {
    return std::clamp<size_t>(bytes / bytes_per_block, 1, kMaxBlocks);
  }
};

GpfBatchLimits get_batch_limits(const GpfContext *context) {
  const Budget budget(context);
  return {budget.in_flight_count, budget.input, budget.candidates, 0, 0};
}

guint get_target_block_count(const GpfContext *) {
  return Budget::kTargetBlockCount;
}

guint get_prescan_capacity(const GpfContext *context) {
  return Budget(context).candidates;
}

gboolean find_window_magics(GpfExecutor *executor, GpfBytes *window, GArray *magics,
                            GError **error) {
  StreamScope scope(executor, error);
  for (auto load_stage_kernels :
       {load_mtf_kernels, load_sort_kernels, load_rle_kernels, load_crc_kernels})
    load_stage_kernels(scope);
  auto *device_count = scope.allocate<unsigned>(1);
  /* Only a window of tiny blocks or false magics is searched twice. */
  for (unsigned capacity = 4 * Budget::kMaxBlocks, count = 0;; capacity = count) {
    auto *found = scope.allocate<GpfBzMagic>(capacity, GPF_MEMORY_PINNED);
    find_magics(scope, *window, found, capacity, device_count);
    if (!scope.read(&count, device_count))
      return FALSE;
    if (count <= capacity) {
      g_array_append_vals(magics, found, count);
      return TRUE;
    }
  }
}

gboolean prescan(GpfExecutor *executor, GpfBytes *window, const GpfBzSpan *spans, guint count,
                 GpfBzPrescan *prescans, GpfBytes **metadata, GError **error) {
  StreamScope scope(executor, error);
  auto *candidates = scope.allocate<Candidate>(count, GPF_MEMORY_PINNED);
  auto *results = scope.allocate<GpfBzPrescan>(count, GPF_MEMORY_PINNED);
  uint32_t size = 0;
  for (unsigned i = 0; scope.is_ok() && i < count; size += get_metadata_size(spans[i++]))
    candidates[i] = {spans[i], size};
  GpfBytes *new_metadata = scope.allocate_bytes(size);
  if (!new_metadata)
    return FALSE;
  prescan_candidates(scope, *window, candidates, count, new_metadata->data, results);
  if (!scope.wait())
    return FALSE;
  std::copy_n(results, count, prescans);
  *metadata = gpf_bytes_ref(new_metadata);
  return TRUE;
}

/* Blocks whose block data is in device memory at the same time. */
class Round {
public:
  Round(const GpfBzJob &job, const Budget &budget, unsigned first, unsigned count, unsigned stride)
      : job_(job), budget_(budget), sources_(job.blocks + first, job.blocks + first + count),
        blocks_(count), stride_(stride) {}

  bool decode(GError **error) {
    if (!ensure_metadata(error) || !decode_block_data(error))
      return false;
    for (unsigned completed_blocks = 0; completed_blocks < blocks_.size();)
      if (!emit_next_blocks(completed_blocks, error))
        return false;
    return true;
  }

private:
  bool ensure_metadata(GError **error) {
    metadata_ = ref_bytes(job_.metadata);
    if (metadata_)
      return true;
    std::vector<GpfBzSpan> spans;
    spans.reserve(sources_.size());
    for (const GpfBzBlock &source : sources_)
      spans.push_back({source.start, source.end});
    std::vector<GpfBzPrescan> prescans(spans.size());
    GpfBytes *metadata = nullptr;
    if (!prescan(job_.executor, job_.window, spans.data(), spans.size(), prescans.data(), &metadata,
                 error))
      return false;
    metadata_.reset(metadata);
    for (size_t i = 0; i < prescans.size(); i++)
      sources_[i].metadata_offset = prescans[i].metadata_offset;
    return true;
  }

  /* A block with more symbols than its level's capacity gets a symbol count, and so a length, of
   * 0. */
  Block make_block_state(const GpfBzBlock &source) const {
    Block block = {};
    block.header = reinterpret_cast<const GpfBzHeader *>(metadata_->data + source.metadata_offset);
    block.capacity = source.level * GPF_BZ_LEVEL_BYTES;
    block.symbol_count = source.symbol_count <= block.capacity ? source.symbol_count : 0;
    return block;
  }

  BlockBatch get_all_blocks() const {
    return {reinterpret_cast<Block *>(device_blocks_->data), block_data_->data,
            unsigned(blocks_.size()), stride_};
  }

  bool decode_block_data(GError **error) {
    const unsigned count = blocks_.size();
    const size_t scratch_bytes =
        std::max(get_mtf_scratch_bytes(stride_), get_sort_scratch_bytes(stride_));
    const unsigned max_block_count =
        std::min(count, Budget::count_fitting_blocks(budget_.scratch, scratch_bytes));
    const unsigned block_batch_size = ceil_div(count, ceil_div(count, max_block_count));

    StreamScope scope(job_.executor, error);
    auto *staged = scope.allocate<Block>(count, GPF_MEMORY_PINNED);
    auto *scratch = scope.allocate<uint8_t>(max_block_count * scratch_bytes);
    device_blocks_ = ref_bytes(scope.allocate_bytes(count * sizeof(Block)));
    block_data_ =
        ref_bytes(scope.allocate_bytes(budget_.get_block_data_capacity(size_t(count) * stride_)));
    run_index_ = ref_bytes(scope.allocate_bytes(count * get_run_index_bytes(stride_)));
    if (!scope.is_ok())
      return false;
    for (unsigned i = 0; i < count; i++)
      staged[i] = make_block_state(sources_[i]);
    const BlockBatch all = get_all_blocks();
    scope.copy(all.blocks, staged, count);

    for (unsigned first = 0; first < count; first += block_batch_size) {
      const BlockBatch block_batch =
          all.get_slice(first, std::min(block_batch_size, count - first));
      invert_mtf(scope, *job_.window, block_batch, scratch);
      invert_block_sort(scope, block_batch, scratch);
    }
    measure_runs(scope, all, run_index_->data);
    return scope.read(blocks_.data(), all.blocks, count);
  }

  /* Returns the output of the blocks from `first`, which end at offsets `ends`, and sets `crcs`. */
  Bytes expand_blocks(unsigned first, const std::vector<gsize> &ends, std::vector<uint32_t> &crcs,
                      GError **error) {
    const unsigned count = ends.size();
    StreamScope scope(job_.executor, error);
    Bytes output = ref_bytes(scope.allocate_bytes(ends.back()));
    if (!output)
      return output;
    std::vector<GpfCrcRange> ranges;
    size_t max_output_size = 0;
    for (unsigned i = 0; i < count; i++) {
      const size_t size = blocks_[first + i].size;
      ranges.push_back({output->data + ends[i] - size, size});
      max_output_size = std::max(max_output_size, size);
    }
    const GpfCrcRange *outputs = scope.upload(ranges.data(), count);
    auto *device_crcs = scope.allocate<uint32_t>(count);
    expand_runs(scope, get_all_blocks(), run_index_->data, first, count, outputs);
    compute_crcs(scope, GPF_CRC_BZIP2, outputs, count, max_output_size, device_crcs);
    if (!scope.read(crcs.data(), device_crcs, count))
      output.reset();
    return output;
  }

  GpfBzStatus verify_block(unsigned index, uint32_t crc) const {
    if (blocks_[index].length == 0)
      return GPF_BZ_BAD_SIZE;
    return blocks_[index].missing_run_count || crc != sources_[index].crc ? GPF_BZ_BAD_CRC
                                                                          : GPF_BZ_OK;
  }

  /* Expands, verifies and emits at least one more block. */
  bool emit_next_blocks(unsigned &completed_blocks, GError **error) {
    std::vector<gsize> ends = {blocks_[completed_blocks].size};
    for (unsigned i = completed_blocks + 1;
         i < blocks_.size() && ends.back() + blocks_[i].size <= budget_.output; i++)
      ends.push_back(ends.back() + blocks_[i].size);
    std::vector<uint32_t> crcs(ends.size());
    const Bytes output = expand_blocks(completed_blocks, ends, crcs, error);
    if (!output)
      return false;

    unsigned valid_count = 0;
    GpfBzStatus status = GPF_BZ_OK;
    while (valid_count < ends.size() &&
           !(status = verify_block(completed_blocks + valid_count, crcs[valid_count])))
      valid_count++;
    completed_blocks += valid_count;
    if (completed_blocks == blocks_.size())
      block_data_.reset(); /* emitting may block for a long time */
    const Bytes verified(
        gpf_bytes_slice(output.get(), 0, valid_count > 0 ? ends[valid_count - 1] : 0),
        gpf_bytes_unref);
    return job_.emit(job_.data, verified.get(), ends.data(), valid_count, error) &&
           (!status || gpf_bz_set_block_error(&sources_[completed_blocks], status, error));
  }

  const GpfBzJob &job_;
  const Budget &budget_;
  std::vector<GpfBzBlock> sources_;
  std::vector<Block> blocks_; /* as set by decode_block_data() */
  unsigned stride_;
  Bytes metadata_ = ref_bytes(nullptr), device_blocks_ = ref_bytes(nullptr),
        block_data_ = ref_bytes(nullptr), run_index_ = ref_bytes(nullptr);
};

gboolean decode(const GpfBzJob *job, GError **error) {
  unsigned level = GPF_BZ_MIN_LEVEL;
  for (unsigned i = 0; i < job->block_count; i++)
    level = std::max(level, job->blocks[i].level);
  const unsigned stride = get_block_stride(level * GPF_BZ_LEVEL_BYTES);
  const Budget budget(gpf_executor_get_context(job->executor));
  const unsigned max_block_count =
      Budget::count_fitting_blocks(budget.block_data, stride + get_run_index_bytes(stride));
  for (unsigned first = 0; first < job->block_count; first += max_block_count)
    if (!Round(*job, budget, first, std::min(max_block_count, job->block_count - first), stride)
             .decode(error))
      return FALSE;
  return TRUE;
}

} // namespace
} // namespace gpf::bunzip

const GpfBzDecoder gpf_bz_decoder_cuda = {gpf::bunzip::get_batch_limits,
                                          gpf::bunzip::get_target_block_count,
                                          GPF_BZ_MAX_SPAN_MAGICS,
                                          gpf::bunzip::get_prescan_capacity,
                                          gpf::bunzip::find_window_magics,
                                          gpf::bunzip::prescan,
                                          gpf::bunzip::decode};
