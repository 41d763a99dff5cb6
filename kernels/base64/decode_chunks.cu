/* Decodes any text, and any number of frames, in three steps: summarize each chunk, scan the
 * summaries into each chunk's start state, and decode each chunk from that state. */
#include <algorithm>
#include <cub/device/device_scan.cuh>
#include <nvtx3/nvtx3.hpp>
#include <vector>

#include "base64/decode_cuda.cuh"
#include "base64/decode_runs.cuh"
#include "base64/segment_table.cuh"
#include "common/cub.cuh"
#include "common/warp.cuh"

namespace gpf::base64 {
namespace {

constexpr unsigned kWarpsPerBlock = 4;
/* Large enough to amortize the search for both boundaries, and small enough that one batch occupies
 * the whole GPU. */
constexpr uint32_t kChunkBytes = 4 * GPF_BASE64_MAX_HEADER_SIZE;
constexpr uint32_t kNoChunk = UINT32_MAX;

struct Segment {
  GpfBase64Text text;
  uint32_t first_chunk;
};

struct Batch {
  SegmentTable<Segment> segments;
  uint32_t chunk_count;
  GpfBase64Reader start; /* in the first segment */
};

/* A chunk, with a reader at its start whose summary excludes the preceding chunks. */
struct Chunk {
  GpfBase64Text text;
  GpfBase64Reader reader;
  uint32_t end;
  uint32_t segment;
  bool ends_segment;
};

struct DecodeResult {
  GpfBase64Reader reader;
  uint32_t end_count;
};

struct CombineSummaries {
  __device__ GpfBase64Summary operator()(GpfBase64Summary left, GpfBase64Summary right) const {
    return gpf_base64_combine_summaries(left, right);
  }
};

__device__ uint32_t get_chunk_index() {
  return blockIdx.x * kWarpsPerBlock + threadIdx.x / kWarpSize;
}

/* The first offset after `offset` at which tokenization needs no earlier state; see tokens.h. */
__device__ uint32_t find_chunk_boundary(const GpfBase64Text &text, uint32_t offset) {
  uint32_t limit = min(offset + GPF_BASE64_MAX_HEADER_SIZE, text.size);
  uint32_t boundary = limit;
#pragma unroll 8
  for (uint32_t thread_offset = offset + get_lane_index(); thread_offset < limit;
       thread_offset += kWarpSize)
    if (text.kinds[__ldg(text.data + thread_offset)] == GPF_BASE64_LINE_END)
      boundary = min(boundary, thread_offset + 1);
  return warp_reduce_min(boundary);
}

__device__ Chunk find_chunk(const Batch &batch, uint32_t index, const uint8_t *kinds) {
  uint32_t segment = 0;
  for (uint32_t high = batch.segments.row_count - 1; segment < high;) {
    uint32_t middle = (segment + high + 1) / 2;
    if (batch.segments[middle].first_chunk <= index)
      segment = middle;
    else
      high = middle - 1;
  }
  Chunk chunk = {batch.segments[segment].text,
                 segment == 0 ? batch.start : gpf_base64_make_reader(), 0, segment, false};
  chunk.text.kinds = kinds;
  uint32_t index_in_segment = index - batch.segments[segment].first_chunk;
  uint32_t nominal_offset = chunk.reader.offset + index_in_segment * kChunkBytes;
  if (index_in_segment > 0)
    chunk.reader =
        gpf_base64_make_reader_at(&chunk.text, find_chunk_boundary(chunk.text, nominal_offset));
  chunk.ends_segment =
      index + 1 == (segment + 1 < batch.segments.row_count ? batch.segments[segment + 1].first_chunk
                                                           : batch.chunk_count);
  chunk.end = chunk.ends_segment ? chunk.text.size
                                 : find_chunk_boundary(chunk.text, nominal_offset + kChunkBytes);
  return chunk;
}

/* A warp summarizes one chunk. Its lanes divide runs of symbols among themselves, and all execute
 * the grammar redundantly for any other token. Bound by instruction issue rate. */
__global__ void __launch_bounds__(kWarpsPerBlock *kWarpSize)
    summarize_chunks(Batch batch, GpfBase64Summary *summaries, uint32_t *first_stopped_chunk) {
  __shared__ uint8_t kinds[256];
  fill_kind_table(kinds);
  __syncthreads();
  uint32_t index = get_chunk_index();
  if (index >= batch.chunk_count)
    return;

  Chunk chunk = find_chunk(batch, index, kinds);
  while (chunk.reader.offset < chunk.end &&
         (summarize_run(chunk.text, chunk.reader, chunk.end) ||
          gpf_base64_summarize_token(&chunk.text, &chunk.reader))) {
  }
  if (get_lane_index() == 0)
    summaries[index] = chunk.reader.summary;
  if (get_lane_index() == 0 && index == 0)
    *first_stopped_chunk = kNoChunk;
}

/* A warp decodes one of the first `chunk_count` chunks, as above, and the last of them sets
 * `result`. Chunks after one that stops start from an invalid state, and may write anywhere in the
 * output. */
__global__ void __launch_bounds__(kWarpsPerBlock *kWarpSize)
    decode_from_states(Batch batch, uint32_t chunk_count, const GpfBase64Summary *states,
                       uint8_t *output, gsize *end_offsets, uint32_t *first_stopped_chunk,
                       DecodeResult *result) {
  __shared__ WarpStorage warp_storage[kWarpsPerBlock];
  __shared__ uint8_t kinds[256];
  fill_kind_table(kinds);
  __syncthreads();
  uint32_t index = get_chunk_index();
  if (index >= chunk_count)
    return;

  Chunk chunk = find_chunk(batch, index, kinds);
  GpfBase64Reader &reader = chunk.reader;
  if (index > 0)
    reader.summary = gpf_base64_combine_summaries(states[index - 1], reader.summary);
  /* Misplaced padding in an earlier chunk has made the output size negative. */
  if (int32_t(gpf_base64_get_output_size(&reader.summary)) < 0)
    return;

  while (
      reader.offset < chunk.end &&
      (decode_run(chunk.text, reader, chunk.end, warp_storage[threadIdx.x / kWarpSize], output) ||
       gpf_base64_decode_token(&chunk.text, &reader, get_lane_index() == 0 ? output : nullptr))) {
  }
  if (get_lane_index() > 0)
    return;
  bool ends_stream = chunk.ends_segment && gpf_base64_finish_segment(&chunk.text, &reader);
  if (ends_stream)
    end_offsets[chunk.segment] = gpf_base64_get_output_size(&reader.summary);
  if (index + 1 == chunk_count)
    *result = {reader, chunk.segment + ends_stream};
  else if (reader.status)
    atomicMin(first_stopped_chunk, index);
}

/* A segment's last chunk is long enough that its start boundary precedes the segment's end. */
Batch upload_batch(StreamScope &scope, const GpfBase64DecodeJob &job) {
  std::vector<Segment> segments(job.segment_count);
  uint32_t chunk_count = 0;
  for (unsigned i = 0; i < job.segment_count; i++) {
    segments[i] = {gpf_base64_get_segment_text(&job, i), chunk_count};
    uint32_t size = segments[i].text.size - (i == 0 ? job.reader.offset : 0);
    chunk_count += size > GPF_BASE64_MAX_HEADER_SIZE
                       ? ceil_div(size - GPF_BASE64_MAX_HEADER_SIZE, kChunkBytes)
                       : 1;
  }
  return {upload_segment_table(scope, segments.data(), job.segment_count), chunk_count, job.reader};
}

Shape get_launch_shape(uint32_t chunk_count) {
  return {ceil_div(chunk_count, kWarpsPerBlock), kWarpsPerBlock * kWarpSize};
}

/* Returns the state after each chunk. */
const GpfBase64Summary *scan_chunk_states(StreamScope &scope, const Batch &batch,
                                          uint32_t *first_stopped_chunk) {
  NVTX3_FUNC_RANGE();
  auto *summaries = scope.allocate<GpfBase64Summary>(batch.chunk_count);
  auto *states = scope.allocate<GpfBase64Summary>(batch.chunk_count);
  scope.launch(summarize_chunks, get_launch_shape(batch.chunk_count), batch, summaries,
               first_stopped_chunk);

  run_cub(scope, "scanning", [&](void *scratch, size_t &size, cudaStream_t stream) {
    return cub::DeviceScan::InclusiveScan(scratch, size, summaries, states, CombineSummaries{},
                                          batch.chunk_count, stream);
  });
  return states;
}

} // namespace

void decode_chunks(StreamScope &scope, GpfBase64DecodeJob *job) {
  NVTX3_FUNC_RANGE();
  Batch batch = upload_batch(scope, *job);
  auto *first_stopped_chunk = scope.allocate<uint32_t>(1);
  const GpfBase64Summary *states =
      batch.chunk_count > 1 ? scan_chunk_states(scope, batch, first_stopped_chunk) : nullptr;
  auto *end_offsets = scope.allocate<gsize>(job->segment_count, GPF_MEMORY_PINNED);
  auto *result = scope.allocate<DecodeResult>(1, GPF_MEMORY_PINNED);
  auto launch_decode = [&](uint32_t chunk_count) {
    scope.launch(decode_from_states, get_launch_shape(chunk_count), batch, chunk_count, states,
                 job->output->data, end_offsets, first_stopped_chunk, result);
  };
  launch_decode(batch.chunk_count);

  /* A second launch, up to the chunk that stopped, repairs the output that later chunks overwrote
   * and reports the status. */
  const uint32_t *stopped_chunk =
      batch.chunk_count > 1 ? read_words(scope, first_stopped_chunk, 1) : nullptr;
  if (stopped_chunk && *stopped_chunk != kNoChunk)
    launch_decode(*stopped_chunk + 1);
  if (!scope.wait())
    return;
  job->reader = result->reader;
  job->end_count = result->end_count;
  std::copy_n(end_offsets, job->end_count, job->end_offsets);
}

} // namespace gpf::base64
