/* A warp-wide LZ77 parser, which turns a range of input into literals and matches.
 *
 * In each step, each lane finds the best match at one of 32 consecutive cells, comparing only a
 * probe of a few cells. The warp then selects matches from left to right, and cooperatively
 * measures each selected match that covers its whole probe. The work is thus proportional to the
 * token count, and a run advances 258 bytes per step. */
#pragma once

#include "common/unaligned_load.cuh"
#include "common/warp.cuh"
#include "deflate/stages.cuh"

namespace gpf::deflate {

struct LevelParameters {
  uint8_t short_chain_depth; /* entries to follow; at least 1 */
  uint8_t long_chain_depth;
  bool try_predicted_distances; /* one pixel, one row and a recent distance */
};

/* Costs are in quarters of a bit. */
constexpr int kCostPerBit = 4;

/* A block's estimated symbol costs and search parameters. */
struct alignas(4) CostModel {
  uint8_t costs[kSymbolCount];
  uint8_t min_gain;
  LevelParameters parameters;

  __device__ int get_match_cost(unsigned length, unsigned distance) const {
    Symbol first = get_length_symbol(length);
    Symbol second = get_distance_symbol(distance);
    return costs[first.index] + costs[second.index] +
           kCostPerBit * (first.extra_bit_count + second.extra_bit_count);
  }
};

struct Match {
  unsigned length;
  unsigned distance;
};

/* The result of a step for one lane's cell: literals, the start of a match, or neither. */
template <unsigned kCell>
struct Token {
  unsigned literal_count;
  uint32_t literals; /* the first in the lowest byte */
  Match match;       /* of length 0 if there is none */

  __device__ unsigned get_literal(unsigned i) const { return __byte_perm(literals, 0, 0x4440 + i); }

  __device__ void add_to_histogram(uint32_t *counts) const {
    for (unsigned i = 0; i < kCell; i++)
      if (i < literal_count)
        atomicAdd(&counts[get_literal(i)], 1);
    if (match.length) {
      atomicAdd(&counts[get_length_symbol(match.length).index], 1);
      atomicAdd(&counts[get_distance_symbol(match.distance).index], 1);
    }
  }
};

template <unsigned kCell>
class Parser {
public:
  __device__ Parser(const TiledInput &input, const HashChains &chains, const CostModel &model,
                    unsigned begin, unsigned end)
      : data_(input.bytes + input.get_buffer_offset()),
        short_chain_(chains.short_key + blockIdx.y * chains.stride),
        long_chain_(chains.long_key + blockIdx.y * chains.stride), model_(model),
        parameters_(model.parameters), pixel_bytes_(input.hints.pixel_bytes),
        row_stride_(input.hints.row_stride), position_(begin), end_(end),
        row_end_(kCell > 1 ? 0 : end), recent_distance_(2 * input.hints.pixel_bytes) {}

  __device__ bool is_finished() const { return position_ >= end_; }

  __device__ Token<kCell> parse_step() {
    if (may_be_run_ && position_ >= pixel_bytes_) {
      const unsigned run = measure_match(position_, pixel_bytes_);
      if (run >= kMinRunBytes) {
        const Match match = refine_match(position_, {run, pixel_bytes_});
        position_ += match.length;
        return {0, 0, {get_lane_index() == 0 ? match.length : 0, match.distance}};
      }
    }
    return parse_cells();
  }

private:
  static constexpr unsigned kProbeCells = kCell > 1 ? 4 : 8;
  static constexpr unsigned kProbeBytes = kProbeCells * kCell;
  /* The minimum length, in cells, of a match that covers other lanes' cells. */
  static constexpr unsigned kMinMatchCells = kCell > 1 ? 2 : kMinMatch;
  /* A pixel run of at least this many bytes is accepted without a per-cell search. */
  static constexpr unsigned kMinRunBytes = 32;
  static constexpr unsigned kPredictedDistances = 3;
  /* The assumed gain of one more byte of length, for ranking two matches. */
  static constexpr unsigned kRankBitsPerByte = 6;
  static constexpr unsigned kNoDistance = 0xffff;

  /* One lane's match search. */
  struct Search {
    const uint8_t *data;
    unsigned position;
    unsigned skipped_bytes; /* bytes of the cell before `position` */
    unsigned max_length;    /* in bytes */
    UnalignedLoad<kProbeBytes> probe;
    unsigned nearest_distance = kNoDistance; /* of a match of one cell */
    uint32_t best_rank = 0;                  /* higher if longer, or much nearer */

    /* Branch-free, so that the loads of several calls overlap. */
    __device__ bool try_distance(unsigned distance) {
      const bool in_window = distance - 1 < min(position, kWindowBytes);
      const unsigned equal_bytes =
          probe.count_equal_bytes({data, in_window ? position - distance : position});
      const unsigned cell_count =
          in_window ? uint8_t(min(equal_bytes, max_length) + skipped_bytes) / kCell : 0;
      nearest_distance = min(nearest_distance, cell_count > 0 ? distance : kNoDistance);
      const uint32_t rank = cell_count * (kCell * kRankBitsPerByte << 20 | 1 << 16) +
                            (__clz(distance) << 20) + distance;
      best_rank = max(best_rank, cell_count >= kMinMatchCells ? rank : 0);
      return in_window;
    }

    /* Continues from the chain entry at `distance`, which has already been tried. */
    __device__ void follow_chain(const uint16_t *chain, unsigned distance, unsigned count) {
#pragma unroll 1
      for (; count > 1 && distance - 1 < position; count--) {
        const unsigned previous_match = __ldg(chain + (position - distance) / kCell);
        distance += previous_match;
        if (previous_match == 0 || !try_distance(distance))
          break;
      }
    }

    __device__ unsigned get_cell_count() const { return best_rank >> 16 & 15; }
    __device__ Match get_match() const {
      return {get_cell_count() * kCell - skipped_bytes, best_rank & 0xffff};
    }
  };

  __device__ unsigned get_predicted_distance(unsigned index) const {
    return index == 0 ? pixel_bytes_ : index == 1 ? row_stride_ : recent_distance_;
  }

  __device__ void find_best_match(Search &search) const {
    const unsigned short_distance = __ldg(short_chain_ + search.position / kCell);
    const unsigned long_distance = __ldg(long_chain_ + search.position / kCell);
    search.try_distance(short_distance);
    search.try_distance(long_distance);
    search.follow_chain(short_chain_, short_distance, parameters_.short_chain_depth);
    search.follow_chain(long_chain_, long_distance, parameters_.long_chain_depth);
    if (parameters_.try_predicted_distances)
      for (unsigned i = 0; i < kPredictedDistances; i++)
        search.try_distance(get_predicted_distance(i));
  }

  /* Returns the cheaper encoding of one cell, as literals or as a match, and sets its `cost`. */
  __device__ Token<kCell> encode_single_cell(const Search &search, unsigned byte_count,
                                             unsigned &cost) const {
    Token<kCell> token = {byte_count, search.probe.words[0], {0, search.nearest_distance}};
    cost = 0;
    for (unsigned i = 0; i < kCell; i++)
      cost += model_.costs[token.get_literal(i)];
    if (byte_count < kCell)
      cost = cost * byte_count / kCell;
    if (kCell >= kMinMatch && byte_count == kCell && search.nearest_distance != kNoDistance) {
      const unsigned match_cost = model_.get_match_cost(kCell, search.nearest_distance);
      if (match_cost + model_.min_gain < cost) {
        cost = match_cost;
        token.literal_count = 0;
        token.match.length = kCell;
      }
    }
    return token;
  }

  /* The gain of the best match over encoding its cells singly. The last lanes have no costs for the
   * cells after the step, and substitute their own. */
  __device__ int compute_gain(const Search &search, unsigned single_cell_cost) const {
    uint32_t costs = min(single_cell_cost, 255u);
    costs |= __shfl_down_sync(kFullWarpMask, costs, 1) << 8;
    costs |= __shfl_down_sync(kFullWarpMask, costs, 2) << 16;
    const uint32_t later_costs = kProbeCells > 4 ? __shfl_down_sync(kFullWarpMask, costs, 4) : 0;
    if (!search.best_rank)
      return 0;
    const uint64_t ones = 0x0101010101010101 >> 8 * (8 - search.get_cell_count());
    const Match match = search.get_match();
    __builtin_assume(match.length <= kProbeBytes);
    const int gain = __dp4a(costs, uint32_t(ones), __dp4a(later_costs, uint32_t(ones >> 32), 0u)) -
                     model_.get_match_cost(match.length, match.distance);
    return search.get_cell_count() == kProbeCells ? max(gain, model_.min_gain + 1) : gain;
  }

  /* The cells of one step. The first is partial if a match ended inside it, or if it is a row's
   * prefix byte. A span stops at the end of a row, where the cell boundaries shift. */
  struct Span {
    unsigned begin;
    unsigned origin; /* where the first cell would start if complete */
    unsigned end;

    __device__ unsigned get_position(unsigned cell) const {
      return cell == 0 ? begin : origin + cell * kCell;
    }
    __device__ unsigned get_byte_count(unsigned cell) const {
      return min(get_position(cell + 1), end) - min(get_position(cell), end);
    }
  };

  __device__ Span start_span() {
    if (kCell > 1 && position_ >= row_end_)
      row_end_ = (position_ / row_stride_ + 1) * row_stride_;
    const unsigned origin = position_ + (row_end_ - position_ - 1) % kCell + 1 - kCell;
    return {position_, origin, min(origin + kWarpSize * kCell, min(row_end_, end_))};
  }

  /* Selects the matches of `candidate_lanes` from left to right, skipping covered ones, and
   * advances past the span. Returns whether a match covers this lane's cell, and sets
   * `thread_match` if it starts there. */
  __device__ bool select_matches(const Span &span, const Search &search, unsigned candidate_lanes,
                                 Match &thread_match) {
    const Match candidate = search.get_match();
    unsigned covered = 0;
    thread_match = {0, 0};
    position_ = span.end;
    may_be_run_ = false;
    while (candidate_lanes) {
      const unsigned start = __ffs(candidate_lanes) - 1;
      unsigned cell_count = __shfl_sync(kFullWarpMask, search.get_cell_count(), start);
      Match match = candidate;
      if (cell_count == kProbeCells) {
        const unsigned position = span.get_position(start);
        const unsigned distance = __shfl_sync(kFullWarpMask, candidate.distance, start);
        match = refine_match(position, {measure_match(position, distance), distance});
        may_be_run_ = position + match.length >= span.end;
        if (may_be_run_) {
          position_ = position + match.length;
          cell_count = kWarpSize;
        } else {
          cell_count = (position + match.length - span.origin) / kCell - start;
          match.length = span.get_position(start + cell_count) - position;
        }
      } else {
        position_ = max(position_, span.origin + (start + cell_count) * kCell);
      }
      thread_match = get_lane_index() == start ? match : thread_match;
      covered |= __funnelshift_lc(~0u, 0, cell_count) << start;
      candidate_lanes &= ~covered;
    }
    return covered >> get_lane_index() & 1;
  }

  __device__ Token<kCell> parse_cells() {
    const Span span = start_span();
    const unsigned position = span.get_position(get_lane_index());
    const unsigned byte_count = span.get_byte_count(get_lane_index());
    Search search = {data_,
                     position,
                     get_lane_index() == 0 ? span.begin - span.origin : 0,
                     end_ - position,
                     {data_, position}};
    if (byte_count > 0)
      find_best_match(search);
    unsigned single_cell_cost;
    const Token<kCell> single_cell_token = encode_single_cell(search, byte_count, single_cell_cost);
    const int gain = compute_gain(search, single_cell_cost);
    /* Lazy matching: a short match is dropped if the next cell has a better one. */
    const int next_gain = __shfl_down_sync(kFullWarpMask, gain, 1);
    const unsigned candidate_lanes = __ballot_sync(
        kFullWarpMask,
        gain > model_.min_gain && (gain >= next_gain || search.get_cell_count() == kProbeCells));
    Match match;
    return select_matches(span, search, candidate_lanes, match) ? Token<kCell>{0, 0, match}
                                                                : single_cell_token;
  }

  /* Returns the length of a match. Each lane compares one part of it. */
  __device__ unsigned measure_match(unsigned position, unsigned distance) const {
    constexpr unsigned kBytesPerLane = 12;
    const unsigned offset = min(kBytesPerLane * get_lane_index(), kMaxMatch);
    const unsigned equal_bytes = UnalignedLoad<kBytesPerLane>(data_, position + offset)
                                     .count_equal_bytes({data_, position + offset - distance});
    return min(warp_reduce_min(equal_bytes < kBytesPerLane ? offset + equal_bytes : kMaxMatch),
               min(kMaxMatch, end_ - position));
  }

  /* Returns an alternative to `match.distance` for each lane, or 0. A longer match must cover the
   * first mismatching byte, so the chain to follow is that of the key that ends there. */
  __device__ unsigned get_candidate_distance(unsigned position, Match match,
                                             bool has_max_length) const {
    unsigned candidate_distance =
        get_lane_index() < kPredictedDistances ? get_predicted_distance(get_lane_index()) : 0;
    const unsigned key =
        position + (match.length / kCell + 1) * kCell - 2 * get_short_key_bytes(kCell);
    const unsigned count = has_max_length ? 0 : parameters_.long_chain_depth;
#pragma unroll 1
    for (unsigned i = 0, distance = 0; i < count; i++) {
      const unsigned previous_match = __ldg(long_chain_ + (key - distance) / kCell);
      distance += previous_match;
      if (previous_match == 0 || distance > min(position, kWindowBytes))
        break;
      candidate_distance =
          get_lane_index() == kPredictedDistances + i ? distance : candidate_distance;
    }
    return candidate_distance <= min(position, kWindowBytes) && candidate_distance != match.distance
               ? candidate_distance
               : 0;
  }

  __device__ int score_match(Match match) const {
    return match.length * kCostPerBit - model_.get_match_cost(match.length, match.distance);
  }

  /* Returns the best match at `position`, given that `best` is a long match there. */
  __device__ Match refine_match(unsigned position, Match best) {
    const bool has_max_length = best.length == min(kMaxMatch, end_ - position);
    if (!parameters_.try_predicted_distances || (has_max_length && best.distance <= pixel_bytes_))
      return best;
    const unsigned candidate_distance = get_candidate_distance(position, best, has_max_length);
    unsigned candidate_lanes = __ballot_sync(
        kFullWarpMask,
        candidate_distance &&
            UnalignedLoad<kProbeBytes>(data_, position)
                    .count_equal_bytes({data_, position - candidate_distance}) == kProbeBytes);
    for (; candidate_lanes; candidate_lanes &= candidate_lanes - 1) {
      const unsigned distance =
          __shfl_sync(kFullWarpMask, candidate_distance, __ffs(candidate_lanes) - 1);
      const Match other = {measure_match(position, distance), distance};
      best = score_match(other) > score_match(best) ? other : best;
    }
    if (best.distance > pixel_bytes_ && best.distance != row_stride_)
      recent_distance_ = best.distance;
    return best;
  }

  const uint8_t *data_;
  const uint16_t *short_chain_;
  const uint16_t *long_chain_;
  const CostModel &model_;
  const LevelParameters parameters_;
  const unsigned pixel_bytes_;
  const unsigned row_stride_;
  unsigned position_;
  const unsigned end_;
  unsigned row_end_;
  unsigned recent_distance_;
  bool may_be_run_ = true;
};

} // namespace gpf::deflate
