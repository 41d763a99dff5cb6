/* Finds the symbol boundaries and the output size of blocks. A Huffman decoder that starts at a
 * wrong bit usually falls into step within some dozens of symbols. So each thread decodes its
 * subsequence from a guess, and again from where its predecessor ended, until all of them agree. */
#include <algorithm>
#include <cub/block/block_scan.cuh>

#include <nvtx3/nvtx3.hpp>

#include "deflate/inflate/tile_decoder.cuh"

namespace gpf::inflate {
namespace {

/* A block is abandoned after it has passed this many later candidates, which keeps the time linear
 * for any number of false ones. */
constexpr unsigned kMaxPassedCandidates = 8;
/* Some codes, such as those of equal length, rarely synchronize, and then need a round for each
 * thread. A long block is abandoned once it is slower than the host, which decodes a tile in the
 * time of about 12 rounds. */
constexpr int kInitialRounds = 4 * kTileThreads;
constexpr int kRoundsPerTile = 12;
constexpr unsigned kNoThread = kTileThreads;

struct Subsequence {
  unsigned start;
  unsigned end;
  unsigned output_size;
  int required_history;
  bool is_stopped; /* `end` is after an end-of-block symbol, or at an invalid or truncated one */
  bool ends_block;
};

__device__ Subsequence measure_subsequence(const TileDecoder &decoder, unsigned start,
                                           unsigned limit, unsigned input_end) {
  Subsequence result = {start, start, 0, 0, false, false};
  while (result.end < limit) {
    const Token token = decoder.decode_token(result.end);
    if (token.size == 0 || token.end > input_end) {
      result.is_stopped = true;
      result.ends_block = token.is_end_of_block && token.end <= input_end;
      result.end = result.ends_block ? token.end : result.end;
      break;
    }
    result.required_history =
        max(result.required_history, int(token.distance - result.output_size));
    result.output_size += token.size;
    result.end = token.end;
  }
  return result;
}

struct TileLayout {
  uint64_t first_word;
  unsigned subsequence_words;
  unsigned thread_count;
};

/* Divides the input up to `expected_end` into equal tiles, and returns the first. */
__device__ TileLayout plan_tile(uint64_t start, uint64_t expected_end) {
  const uint64_t remaining_words = ceil_div(expected_end, 32) - start / 32;
  const unsigned word_count = ceil_div(remaining_words, ceil_div(remaining_words, kMaxTileWords));
  const unsigned subsequence_words =
      max(ceil_div(word_count, kTileThreads) | 1, kMinSubsequenceWords);
  return {start / 32, subsequence_words, ceil_div(word_count, subsequence_words)};
}

struct MeasureState {
  TileDecoder decoder;
  GpfBlockHeader header;
  bool is_header_valid;
  uint64_t position;
  bool has_next_tile;

  uint16_t end_offsets[kTileThreads]; /* past each subsequence, or kStopped */
  unsigned first_changed_thread[2];   /* both alternate between rounds */
  unsigned first_stopped_thread[2];

  cub::BlockScan<unsigned, kTileThreads, cub::BLOCK_SCAN_WARP_SCANS>::TempStorage scan;
  int required_history;
  unsigned tile_index;
};

/* Runs rounds until each thread up to the first that stops starts where its predecessor ends.
 * Returns the index of the last such thread. */
__device__ unsigned synchronize_subsequences(MeasureState &state, const TileLayout &layout,
                                             unsigned first_bit, unsigned input_end,
                                             Subsequence &subsequence, int &remaining_rounds) {
  constexpr unsigned kStopped = 0xffff;
  const unsigned thread = threadIdx.x;
  const unsigned base = 32 * layout.subsequence_words * thread;
  const unsigned limit = base + 32 * layout.subsequence_words;
  unsigned start = thread == 0 ? first_bit : base;
  bool is_changed = thread < layout.thread_count;
  for (unsigned round = 0;; round ^= 1, remaining_rounds--) {
    if (is_changed) {
      subsequence = measure_subsequence(state.decoder, start, limit, input_end);
      state.end_offsets[thread] = subsequence.is_stopped ? kStopped : subsequence.end - limit;
    }
    if (thread == 0)
      state.first_changed_thread[round] = state.first_stopped_thread[round] = kNoThread;
    __syncthreads();

    if (thread > 0 && thread < layout.thread_count && state.end_offsets[thread - 1] != kStopped)
      start = base + state.end_offsets[thread - 1];
    is_changed = thread < layout.thread_count && start != subsequence.start;
    if (is_changed)
      atomicMin(&state.first_changed_thread[round], thread);
    if (subsequence.is_stopped || thread == layout.thread_count - 1)
      atomicMin(&state.first_stopped_thread[round], thread);
    __syncthreads();
    if (state.first_changed_thread[round] > state.first_stopped_thread[round])
      return state.first_stopped_thread[round];
  }
}

struct TileOutput {
  Tile *tiles;
  MeasuredTile *measured_tiles;
  unsigned capacity;
  unsigned *count;
};

/* Records a tile, of which `chunk` has the start, and sets the position to its end. */
__device__ void record_tile(MeasureState &state, const TileLayout &layout, unsigned last_thread,
                            const Subsequence &subsequence, uint64_t header_position,
                            GpfInflateChunk chunk, const TileOutput &output) {
  const unsigned thread = threadIdx.x;
  const bool is_used = thread <= last_thread;
  if (thread == 0) {
    state.required_history = 0;
    state.tile_index = atomicAdd(output.count, 1);
  }
  unsigned output_offset;
  cub::BlockScan<unsigned, kTileThreads, cub::BLOCK_SCAN_WARP_SCANS>(state.scan)
      .ExclusiveSum(is_used ? subsequence.output_size : 0, output_offset, chunk.output_size);
  __syncthreads();
  if (is_used && subsequence.required_history > int(output_offset))
    atomicMax(&state.required_history, subsequence.required_history - int(output_offset));
  __syncthreads();

  const bool has_capacity = state.tile_index < output.capacity;
  chunk.end = 32 * layout.first_word + subsequence.end;
  if (thread == last_thread) {
    state.position = chunk.end;
    state.has_next_tile = has_capacity && !subsequence.is_stopped;
  }
  if (!has_capacity)
    return;
  Tile &tile = output.tiles[state.tile_index];
  tile.entries[thread] = {output_offset,
                          subsequence.start - 32 * layout.subsequence_words * thread};
  for (unsigned i = thread; i < GPF_DEFLATE_SYMBOL_COUNT; i += kTileThreads)
    tile.code_lengths[i] = state.header.code_lengths[i];
  if (thread != last_thread)
    return;
  tile.first_word = layout.first_word;
  tile.word_count = layout.subsequence_words * (last_thread + 1);
  tile.subsequence_words = layout.subsequence_words;
  chunk.end_header = subsequence.ends_block ? GPF_NO_HEADER : header_position;
  chunk.required_history = state.required_history;
  chunk.storage_index = state.tile_index;
  chunk.ends_stream = subsequence.ends_block && state.header.is_final;
  output.measured_tiles[state.tile_index].chunk = chunk;
}

/* Returns whether the header is that of a Huffman block. */
__device__ bool load_header(MeasureState &state, GpfBitReader reader) {
  if (threadIdx.x == 0) {
    state.is_header_valid = gpf_read_block_header(&reader, &state.header) == GPF_INFLATE_OK &&
                            state.header.type != GPF_BLOCK_STORED;
    state.position = reader.position;
  }
  __syncthreads();
  if (!state.is_header_valid)
    return false;
  if (state.header.type == GPF_BLOCK_FIXED)
    for (unsigned i = threadIdx.x; i < GPF_DEFLATE_SYMBOL_COUNT; i += kTileThreads)
      state.header.code_lengths[i] = gpf_deflate_get_fixed_code_length(i);
  __syncthreads();
  state.decoder.build_tables(state.header.code_lengths);
  return true;
}

/* A thread block owns the block at one candidate, and takes its tiles in order; a thread owns a
 * subsequence. Bound by the latency of shared memory: two dependent loads for each code. */
__global__ void __launch_bounds__(kTileThreads)
    measure_tiles(const uint8_t *input, size_t size, const uint64_t *candidates,
                  unsigned candidate_count, TileOutput output) {
  __shared__ MeasureState state;
  const uint64_t header_position = candidates[blockIdx.x];
  if (!load_header(state, {input, size, header_position}))
    return;

  GpfInflateChunk chunk = {.start = header_position, .start_header = GPF_NO_HEADER};
  unsigned next_candidate = blockIdx.x + 1;
  int remaining_rounds = kInitialRounds;
  for (uint64_t position = state.position; position < 8 * size;) {
    while (next_candidate < candidate_count && candidates[next_candidate] <= position)
      next_candidate++;
    if (next_candidate - blockIdx.x > kMaxPassedCandidates || remaining_rounds < 0)
      return;
    const TileLayout layout = plan_tile(
        position, next_candidate < candidate_count ? candidates[next_candidate] : 8 * size);
    state.decoder.load_input(input, size, layout.first_word,
                             layout.thread_count * layout.subsequence_words);
    __syncthreads();

    Subsequence subsequence = {};
    const unsigned last_thread = synchronize_subsequences(
        state, layout, position % 32, min(8 * size - 32 * layout.first_word, uint64_t(UINT32_MAX)),
        subsequence, remaining_rounds);
    record_tile(state, layout, last_thread, subsequence, header_position, chunk, output);
    __syncthreads();
    position = chunk.start = state.position;
    if (state.tile_index < output.capacity && threadIdx.x < kLookaheadBytes)
      output.measured_tiles[state.tile_index].lookahead_bytes[threadIdx.x] =
          input[min(position / 8 + threadIdx.x, size)];
    if (!state.has_next_tile)
      return;
    chunk.start_header = header_position;
    remaining_rounds += kRoundsPerTile;
  }
}

} // namespace

Measurements measure_blocks(StreamScope &scope, const GpfBytes *input,
                            std::span<const uint64_t> candidates) {
  NVTX3_FUNC_RANGE();
  /* Twice what the true blocks need beyond their first tiles leaves a margin for false ones. */
  const unsigned capacity =
      candidates.size() * 9 / 8 + 2 * ceil_div(input->size, 4 * kMaxTileWords) + 16;
  GpfBytes *tiles = scope.allocate_bytes(capacity * sizeof(Tile));
  GpfBytes *measured_tiles =
      scope.allocate_bytes(capacity * sizeof(MeasuredTile), GPF_MEMORY_PINNED);
  if (!scope.is_ok())
    return {};
  const TileOutput output = {reinterpret_cast<Tile *>(tiles->data),
                             reinterpret_cast<MeasuredTile *>(measured_tiles->data), capacity,
                             scope.allocate<unsigned>(1)};
  scope.fill(output.count, 0, 1);
  scope.launch(measure_tiles, {unsigned(candidates.size()), kTileThreads}, input->data, input->size,
               scope.upload(candidates.data(), candidates.size()), unsigned(candidates.size()),
               output);
  unsigned count = 0;
  scope.read(&count, output.count);
  return {tiles, measured_tiles, std::min(count, capacity)};
}

} // namespace gpf::inflate
