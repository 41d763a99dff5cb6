/* The inflater's CUDA back end. Appending only records where each range of symbols comes from: a
 * tile, a stored block, or the serial decoder, which leaves matches unresolved here and so needs no
 * window. The kernels run at the flush. */
#include <algorithm>
#include <utility>

#include <nvtx3/nvtx3.hpp>

#include "deflate/inflate/input_view.cuh"

namespace gpf::inflate {
namespace {

constexpr size_t kWindowSize = GPF_DEFLATE_WINDOW_BYTES;
constexpr size_t kMaxOutputCapacity = 128 * GPF_MIB;
/* A flush takes 3.5 bytes for each byte of output, and several executors may flush at once. */
constexpr size_t kBudgetPerOutputByte = 32;
/* Pinned memory is slow to allocate, and most batches need only one buffer. The serial decoder
 * fills all of them in many times the duration of a flush. */
constexpr size_t kSerialBufferSymbols = (GPF_MIB - GPF_TAIL_PADDING) / sizeof(uint16_t);
constexpr size_t kMaxSerialBuffers = 12;

struct Appended {
  std::vector<TileRange> tiles;
  std::vector<CopiedRange> copies;
  uint32_t size = 0;
  std::vector<BytesPointer> serial_buffers;
  size_t serial_size = kSerialBufferSymbols; /* of the last buffer */
};

struct CudaJob {
  BytesPointer device_input;
  InputView input_view;
  BytesPointer tiles;
  BytesPointer measured_tiles;

  GpfWindowSource window_source = {}; /* until it has been called */
  BytesPointer window;                /* pinned; precedes what is appended */
  Appended appended;
  BytesPointer output; /* computed, and not yet flushed */
};

struct JobHandle {
  GpfInflateJob job;
  CudaJob *state;
};

CudaJob &get_cuda_job(GpfInflateJob *job) {
  return *reinterpret_cast<JobHandle *>(job)->state;
}

std::span<const MeasuredTile> get_measured_tiles(const CudaJob &self) {
  return {reinterpret_cast<const MeasuredTile *>(self.measured_tiles->data),
          self.measured_tiles->size / sizeof(MeasuredTile)};
}

/* The search cannot find a block with the fixed code. */
bool add_fixed_starts(CudaJob &self, const GpfInflaterOptions &options,
                      std::vector<uint64_t> &candidates, GError **error) {
  for (gsize start : std::span(options.stream_starts, options.stream_start_count)) {
    if (start == self.device_input->size)
      break;
    GpfInputRange range;
    if (!self.input_view.map(start, 1, &range, error))
      return false;
    if ((range.data[0] >> 1 & 3) == GPF_BLOCK_FIXED)
      candidates.push_back(8 * start);
  }
  return true;
}

gboolean speculate(GpfInflateJob *job, GpfBytes *input, const GpfInflaterOptions *options,
                   GError **error) {
  NVTX3_FUNC_RANGE();
  CudaJob &self = *(reinterpret_cast<JobHandle *>(job)->state = new CudaJob);
  job->output_capacity = std::clamp(
      gpf_context_get_device_budget(gpf_executor_get_context(job->executor)) / kBudgetPerOutputByte,
      GPF_MIB, kMaxOutputCapacity);
  self.device_input.reset(gpf_executor_gather(job->executor, &input, 1, error));
  if (!self.device_input)
    return FALSE;

  StreamScope scope(job->executor, error);
  GpfBytes *window = scope.allocate_bytes(kWindowSize, GPF_MEMORY_PINNED);
  if (!window)
    return FALSE;
  self.window.reset(gpf_bytes_ref(window));
  memset(window->data, 0, kWindowSize);
  std::vector<uint64_t> candidates = find_candidates(scope, self.device_input.get());
  if (!scope.is_ok() ||
      !self.input_view.open(job->executor, input, self.device_input.get(), error) ||
      !add_fixed_starts(self, *options, candidates, error))
    return FALSE;
  std::sort(candidates.begin(), candidates.end());
  const Measurements measurements = measure_blocks(scope, self.device_input.get(), candidates);
  if (!scope.is_ok())
    return FALSE;

  self.tiles.reset(gpf_bytes_ref(measurements.tiles));
  self.measured_tiles.reset(gpf_bytes_slice(measurements.measured_tiles, 0,
                                            measurements.tile_count * sizeof(MeasuredTile)));
  for (const MeasuredTile &tile : get_measured_tiles(self))
    if (tile.chunk.end > tile.chunk.start)
      g_array_append_val(job->chunks, tile.chunk);
  return TRUE;
}

void clear_job(GpfInflateJob *job) {
  delete &get_cuda_job(job);
}

gboolean map_input(GpfInflateJob *job, gsize offset, gsize min_size, GpfInputRange *range,
                   GError **error) {
  return get_cuda_job(job).input_view.map(offset, min_size, range, error);
}

bool fetch_window(CudaJob &self, GError **error) {
  const GpfWindowSource source = std::exchange(self.window_source, {});
  if (!source.get_window)
    return true;
  const guint8 *window = source.get_window(source.data, error);
  if (window)
    memcpy(self.window->data, window, kWindowSize);
  return window != nullptr;
}

/* Converts what was appended to `output`, and updates the window. */
bool compute_output(GpfInflateJob *job, GError **error) {
  NVTX3_FUNC_RANGE();
  CudaJob &self = get_cuda_job(job);
  const Appended appended = std::exchange(self.appended, {});
  if (appended.size == 0)
    return fetch_window(self, error);
  StreamScope scope(job->executor, error);
  uint16_t *symbols = allocate_symbols(scope, appended.size);
  GpfBytes *buffer = scope.allocate_bytes(kWindowSize + appended.size);
  if (!scope.is_ok())
    return false;
  copy_symbols(scope, appended.copies, symbols);
  expand_tiles(scope, self.device_input.get(), reinterpret_cast<const Tile *>(self.tiles->data),
               appended.tiles, symbols);
  resolve_matches(scope, symbols, appended.size);

  if (!scope.is_ok() || !fetch_window(self, error))
    return false;
  scope.copy(buffer->data, self.window->data, kWindowSize);
  const CopiedRange window_range = {buffer->data, 1, -int(kWindowSize), kWindowSize};
  copy_symbols(scope, {&window_range, 1}, symbols);
  resolve_markers(scope, symbols, appended.size, buffer->data + kWindowSize);
  scope.copy(self.window->data, buffer->data + appended.size, kWindowSize);
  self.output.reset(gpf_bytes_slice(buffer, kWindowSize, appended.size));
  return scope.wait();
}

gboolean set_window(GpfInflateJob *job, GpfWindowSource source, GError **) {
  get_cuda_job(job).window_source = source;
  return TRUE;
}

gboolean get_window(GpfInflateJob *job, guint8 *window, GError **error) {
  if (!compute_output(job, error))
    return FALSE;
  memcpy(window, get_cuda_job(job).window->data, kWindowSize);
  return TRUE;
}

gboolean append_chunk(GpfInflateJob *job, const GpfInflateChunk *chunk, GError **) {
  CudaJob &self = get_cuda_job(job);
  self.input_view.set_lookahead(get_measured_tiles(self)[chunk->storage_index]);
  self.appended.tiles.push_back({chunk->storage_index, self.appended.size, chunk->output_size});
  self.appended.size += chunk->output_size;
  return TRUE;
}

void append_copy(Appended &appended, const uint8_t *source, uint32_t element_size, uint32_t size) {
  CopiedRange *last = appended.copies.empty() ? nullptr : &appended.copies.back();
  if (last && last->element_size == element_size && last->offset + last->size == appended.size &&
      static_cast<const uint8_t *>(last->source) + size_t(last->size) * element_size == source)
    last->size += size;
  else
    appended.copies.push_back({source, element_size, int(appended.size), size});
  appended.size += size;
}

void append_stored(GpfInflateJob *job, gsize offset, gsize size) {
  CudaJob &self = get_cuda_job(job);
  append_copy(self.appended, self.device_input->data + offset, 1, size);
}

uint8_t *get_serial_end(const Appended &appended) {
  return appended.serial_buffers.back()->data + appended.serial_size * sizeof(uint16_t);
}

GpfInflateStatus begin_serial_output(GpfInflateJob *job, guint history_size,
                                     GpfInflateOutput *output, GError **error) {
  Appended &appended = get_cuda_job(job).appended;
  if (appended.serial_size + GPF_DEFLATE_MAX_MATCH > kSerialBufferSymbols) {
    if (appended.serial_buffers.size() == kMaxSerialBuffers)
      return GPF_INFLATE_OUTPUT_FULL;
    GpfBytes *buffer = gpf_bytes_new(gpf_executor_get_context(job->executor), GPF_MEMORY_PINNED,
                                     kSerialBufferSymbols * sizeof(uint16_t), error);
    if (!buffer)
      return GPF_INFLATE_FAILED;
    appended.serial_buffers.emplace_back(buffer);
    appended.serial_size = 0;
  }
  *output = {GPF_OUTPUT_DISTANCES,
             get_serial_end(appended),
             0,
             kSerialBufferSymbols - appended.serial_size,
             history_size,
             0};
  return GPF_INFLATE_OK;
}

void end_serial_output(GpfInflateJob *job, gsize size) {
  Appended &appended = get_cuda_job(job).appended;
  append_copy(appended, get_serial_end(appended), sizeof(uint16_t), size);
  appended.serial_size += size;
}

gboolean flush_output(GpfInflateJob *job, GPtrArray *outputs, GError **error) {
  if (!compute_output(job, error))
    return FALSE;
  if (GpfBytes *output = get_cuda_job(job).output.release())
    g_ptr_array_add(outputs, output);
  return TRUE;
}

gboolean copy_ranges(GpfExecutor *executor, const GpfInflateCopy *copies, guint copy_count,
                     GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  for (const GpfInflateCopy &copy : std::span(copies, copy_count))
    scope.copy(copy.destination, copy.source, copy.size);
  return scope.wait();
}

} // namespace
} // namespace gpf::inflate

const GpfInflateBackend gpf_inflate_backend_cuda = {
    .job_size = sizeof(gpf::inflate::JobHandle),
    .speculate = gpf::inflate::speculate,
    .clear = gpf::inflate::clear_job,
    .map_input = gpf::inflate::map_input,
    .set_window = gpf::inflate::set_window,
    .get_window = gpf::inflate::get_window,
    .append_chunk = gpf::inflate::append_chunk,
    .append_stored = gpf::inflate::append_stored,
    .begin_serial_output = gpf::inflate::begin_serial_output,
    .end_serial_output = gpf::inflate::end_serial_output,
    .flush = gpf::inflate::flush_output,
    .copy = gpf::inflate::copy_ranges,
};
