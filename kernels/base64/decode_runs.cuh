/* Warp-wide processing of a run of symbols with white space at any offsets: up to 512 bytes per
 * step, one vector per lane. */
#pragma once

#include <cub/warp/warp_scan.cuh>

#include "base64/grammar.h"
#include "base64/vectors.cuh"
#include "common/warp.cuh"

namespace gpf::base64 {

constexpr unsigned kWindowBytes = kWarpSize * kVectorBytes;

/* A warp's shared memory. */
struct WarpStorage {
  using Scan = cub::WarpScan<unsigned>;
  Scan::TempStorage scan;
  uint8_t kinds[1 + kWindowBytes]; /* of the symbol before a run, then of the run's symbols */
};

/* A lane's vector of the aligned window that contains the reader. Masks have one bit per byte. */
struct LaneVector {
  int start; /* in the text; may be negative for the first lane */
  unsigned kinds[kVectorBytes];
  unsigned symbol_mask;

  __device__ unsigned get_mask_before(int offset) const {
    return (1u << min(max(offset - start, 0), int(kVectorBytes))) - 1;
  }
};

/* Marks the symbols that introduce no new alphabet, and returns the mask of the bytes that end a
 * run. In the URL alphabet these include blanks, which alone distinguish a PEM boundary from data.
 */
__device__ __forceinline__ unsigned classify_vector(const GpfBase64Text &text, unsigned alphabet,
                                                    LaneVector &lane_vector) {
  uint4 vector = {};
  if (lane_vector.start < int(text.size))
    vector = __ldg(reinterpret_cast<const uint4 *>(text.data + lane_vector.start));
  uint32_t words[] = {vector.x, vector.y, vector.z, vector.w};
  unsigned new_alphabet_mask =
      alphabet == GPF_BASE64_ALPHABET_MASK ? alphabet : GPF_BASE64_ALPHABET_MASK & ~alphabet;
  static_assert((GPF_BASE64_BLANK | 1) == GPF_BASE64_LINE_END);
  unsigned allows_blanks = alphabet != GPF_BASE64_URL;
  unsigned space_mask = 0;
#pragma unroll
  for (unsigned i = 0; i < kVectorBytes; i++) {
    lane_vector.kinds[i] = text.kinds[__byte_perm(words[i / 4], 0, 0x4440 + i % 4)];
    if (!(lane_vector.kinds[i] & new_alphabet_mask))
      lane_vector.symbol_mask |= 1u << i;
    if ((lane_vector.kinds[i] | allows_blanks) == GPF_BASE64_LINE_END)
      space_mask |= 1u << i;
  }
  return ~((lane_vector.symbol_mask | (text.strict ? 0 : space_mask)) &
           lane_vector.get_mask_before(text.size));
}

/* Sets `symbol_mask` to the symbols between the reader's offset and `end` that are certainly valid.
 */
__device__ __forceinline__ LaneVector find_run(const GpfBase64Text &text,
                                               const GpfBase64Reader &reader, uint32_t end) {
  int window_offset =
      reader.offset - reinterpret_cast<uintptr_t>(text.data + reader.offset) % kVectorBytes;
  LaneVector lane_vector = {int(window_offset + get_lane_index() * kVectorBytes), {}, 0};
  unsigned unread_mask = lane_vector.get_mask_before(window_offset + kWindowBytes) &
                         ~lane_vector.get_mask_before(reader.offset);
  unsigned terminator_mask =
      classify_vector(text, reader.summary.alphabets, lane_vector) & unread_mask;
  uint32_t limit = min(uint32_t(window_offset + kWindowBytes), text.size);
  uint32_t run_end =
      warp_reduce_min(terminator_mask ? lane_vector.start + __ffs(terminator_mask) - 1 : limit);

  /* A header consists of symbols up to its colon or its first blank. */
  bool may_be_header = run_end == limit || text.data[run_end] == ':' || text.data[run_end] == ' ';
  int safe_end = int(run_end) - (may_be_header ? GPF_BASE64_MAX_HEADER_SYMBOLS : 0);
  lane_vector.symbol_mask &= unread_mask & lane_vector.get_mask_before(min(safe_end, int(end)));
  return lane_vector;
}

__device__ inline bool can_start_run(const GpfBase64Text &text, const GpfBase64Reader &reader) {
  return gpf_base64_is_after_symbol(&text, &reader) &&
         reader.offset + GPF_BASE64_MAX_HEADER_SYMBOLS < text.size;
}

__device__ __forceinline__ void consume_run(const GpfBase64Text &text, GpfBase64Reader &reader,
                                            const LaneVector &lane_vector, unsigned symbol_count) {
  uint32_t last_offset =
      __shfl_sync(kFullWarpMask, lane_vector.start + floor_log2(lane_vector.symbol_mask | 1),
                  floor_log2(__ballot_sync(kFullWarpMask, lane_vector.symbol_mask)));
  gpf_base64_consume_symbols(&text, &reader, symbol_count, last_offset,
                             text.kinds[text.data[last_offset]]);
}

/* summarize_run() and decode_run() return false if the next token requires the grammar. */
__device__ inline bool summarize_run(const GpfBase64Text &text, GpfBase64Reader &reader,
                                     uint32_t end) {
  if (!can_start_run(text, reader))
    return false;
  LaneVector lane_vector = find_run(text, reader, end);
  unsigned symbol_count = warp_reduce_sum(__popc(lane_vector.symbol_mask));
  if (symbol_count > 0)
    consume_run(text, reader, lane_vector, symbol_count);
  return symbol_count > 0;
}

__device__ inline bool decode_run(const GpfBase64Text &text, GpfBase64Reader &reader, uint32_t end,
                                  WarpStorage &storage, uint8_t *output) {
  if (!can_start_run(text, reader))
    return false;
  LaneVector lane_vector = find_run(text, reader, end);
  unsigned first_index = 0;
  unsigned symbol_count = 0;
  WarpStorage::Scan(storage.scan)
      .ExclusiveSum(__popc(lane_vector.symbol_mask), first_index, symbol_count);
  if (symbol_count == 0)
    return false;

  if (get_lane_index() == 0)
    storage.kinds[0] = reader.summary.last_kind;
  uint8_t *destination = storage.kinds + 1 + first_index;
#pragma unroll
  for (unsigned i = 0; i < kVectorBytes; i++)
    if (lane_vector.symbol_mask >> i & 1)
      *destination++ = lane_vector.kinds[i];
  __syncwarp();
  for (unsigned i = get_lane_index(); i < symbol_count; i += kWarpSize)
    gpf_base64_write_byte(&reader.summary, i, storage.kinds[i], storage.kinds[i + 1], output);
  __syncwarp();
  consume_run(text, reader, lane_vector, symbol_count);
  return true;
}

} // namespace gpf::base64
