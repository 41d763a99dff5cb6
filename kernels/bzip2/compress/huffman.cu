/* Table selection, by the rules of table_selection.h. */
#include "bzip2/compress/stages.cuh"
#include "bzip2/compress/table_selection.h"
#include "common/huffman.cuh"

namespace gpf::bzip2 {
namespace {

constexpr unsigned kThreads = 1024;
static_assert(GPF_BZ_TILE_GROUPS == kWarpSize);
static_assert(GPF_BZ_MAX_WRITTEN_CODE_LENGTH <= kHuffmanMaxLength);

/* A symbol's costs in all six tables are the 10-bit fields of one word, and five such words add up
 * without a carry. */
constexpr unsigned kFieldBits = 10;
constexpr unsigned kSymbolsPerSum = 5;
static_assert(kSymbolsPerSum * GPF_BZ_MAX_SYMBOL_COST < 1 << kFieldBits);
static_assert(GPF_BZ_GROUP_SYMBOLS % kSymbolsPerSum == 0);

struct Storage {
  uint64_t costs[kPaddingSymbol + 1];
  uint32_t counts[GPF_BZ_MAX_TABLES][kPaddingSymbol + 1];
  uint32_t weights[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
  uint8_t table_costs[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
  uint8_t lengths[GPF_BZ_MAX_TABLES][GPF_BZ_MAX_SYMBOLS];
  unsigned range_ends[GPF_BZ_MAX_TABLES + 1];
  HuffmanScratch huffman[GPF_BZ_MAX_TABLES];
};

/* The cost of one group with each table. */
class GroupCosts {
public:
  __device__ GroupCosts(const SymbolGroup &group, const uint64_t *costs) {
    constexpr uint64_t kEvenFields = 0x3ff003ff003ff;
    uint64_t sum = 0;
    unsigned summed_count = 0;
    group.for_each([&](unsigned symbol) {
      sum += costs[symbol];
      if (++summed_count % kSymbolsPerSum == 0) {
        even_ += sum & kEvenFields;
        odd_ += sum >> kFieldBits & kEvenFields;
        sum = 0;
      }
    });
  }

  __device__ unsigned get_cost(unsigned table) const {
    return uint16_t((table % 2 ? odd_ : even_) >> table / 2 * 2 * kFieldBits);
  }

private:
  uint64_t even_ = 0;
  uint64_t odd_ = 0;
};

class TableSelector {
public:
  __device__ TableSelector(Storage &storage, const Blocks &blocks, Symbols symbols,
                           HuffmanCoding coding)
      : storage_(storage), summary_(blocks.infos[blockIdx.x]),
        symbols_(symbols.get_block_symbols(blocks, blockIdx.x)),
        selectors_(coding.selectors + Symbols::get_first_group(blocks, blockIdx.x)),
        group_bits_(coding.group_bits + Symbols::get_first_group(blocks, blockIdx.x)),
        group_count_(gpf_bz_get_group_count(&summary_)),
        alphabet_size_(gpf_bz_get_alphabet_size(&summary_)),
        table_count_(gpf_bz_count_tables(summary_.symbol_count)) {}

  __device__ void optimize_tables(Tables &tables) {
    unsigned table = threadIdx.x / kWarpSize;
    initialize_tables();
    for (unsigned round = 0; round <= GPF_BZ_LAST_ROUND; round++) {
      if (round > 0 && table < table_count_)
        rebuild_table(table, round > GPF_BZ_LAST_ENTROPY_ROUND);
      pack_costs();
      assign_selectors(round);
    }
    if (table < table_count_) {
      assign_huffman_codes(storage_.lengths[table], alphabet_size_, tables.codes[table],
                           storage_.huffman[table]);
      for (unsigned symbol = get_lane_index(); symbol < alphabet_size_; symbol += kWarpSize)
        tables.lengths[table][symbol] = storage_.lengths[table][symbol];
    }
    if (threadIdx.x == 0)
      summary_.table_count = table_count_;
  }

private:
  __device__ void clear_counts() {
    __syncthreads();
    if (threadIdx.x <= kPaddingSymbol)
      for (auto &counts : storage_.counts)
        counts[threadIdx.x] = 0;
    __syncthreads();
  }

  __device__ void initialize_tables() {
    for (uint32_t i = threadIdx.x; i < group_count_; i += kThreads)
      selectors_[i] = GPF_BZ_NO_TABLE;
    clear_counts();
    uint32_t stride = gpf_bz_get_sample_stride(group_count_);
    for (uint32_t i = threadIdx.x * stride; i < group_count_; i += kThreads * stride)
      SymbolGroup(symbols_, i).for_each([&](unsigned symbol) {
        atomicAdd(&storage_.counts[0][symbol], 1);
      });
    __syncthreads();
    if (threadIdx.x == 0)
      gpf_bz_assign_symbol_ranges(storage_.counts[0], alphabet_size_, table_count_,
                                  storage_.range_ends);
    clear_counts();
    for (unsigned table = 0; table < table_count_ && threadIdx.x < alphabet_size_; table++)
      storage_.table_costs[table][threadIdx.x] =
          gpf_bz_get_initial_cost(storage_.range_ends, table, threadIdx.x);
  }

  /* One warp sets one table's weights, and returns their sum. */
  __device__ uint32_t compute_weights(unsigned table) {
    uint32_t total = 0;
    for (unsigned symbol = get_lane_index(); symbol < alphabet_size_; symbol += kWarpSize)
      total += storage_.weights[table][symbol] =
          gpf_bz_get_weight(storage_.counts[table], alphabet_size_, symbol);
    return warp_reduce_sum(total);
  }

  __device__ void rebuild_table(unsigned table, bool whole_bits) {
    uint32_t total_weight = compute_weights(table);
    if (whole_bits)
      compute_huffman_lengths(storage_.weights[table], alphabet_size_,
                              GPF_BZ_MAX_WRITTEN_CODE_LENGTH, UnusedSymbols::kAssignCode,
                              storage_.lengths[table], storage_.huffman[table]);
    for (unsigned symbol = get_lane_index(); symbol < alphabet_size_; symbol += kWarpSize)
      storage_.table_costs[table][symbol] =
          whole_bits ? storage_.lengths[table][symbol] * GPF_BZ_COST_PER_BIT
                     : gpf_bz_get_entropy_cost(storage_.weights[table][symbol], total_weight);
  }

  __device__ void pack_costs() {
    __syncthreads();
    if (threadIdx.x <= kPaddingSymbol) {
      uint64_t costs = 0;
      for (unsigned table = 0; table < table_count_ && threadIdx.x < alphabet_size_; table++)
        costs |= uint64_t(storage_.table_costs[table][threadIdx.x]) << table * kFieldBits;
      storage_.costs[threadIdx.x] = costs;
    }
    __syncthreads();
  }

  /* A warp holds one tile, a group per lane. */
  __device__ unsigned select_with_neighbours(const GroupCosts &group_costs) const {
    uint16_t costs[GPF_BZ_MAX_TABLES];
#pragma unroll
    for (unsigned table = 0; table < GPF_BZ_MAX_TABLES; table++)
      costs[table] = group_costs.get_cost(table);
    unsigned table = gpf_bz_find_best_table(costs, table_count_, GPF_BZ_NO_TABLE, GPF_BZ_NO_TABLE);
    for (unsigned parity = 0; parity < 2; parity++) {
      unsigned left = __shfl_up_sync(kFullWarpMask, table, 1);
      unsigned right = __shfl_down_sync(kFullWarpMask, table, 1);
      if (get_lane_index() % 2 == parity)
        table = gpf_bz_find_best_table(costs, table_count_,
                                       get_lane_index() > 0 ? left : GPF_BZ_NO_TABLE,
                                       get_lane_index() + 1 < kWarpSize ? right : GPF_BZ_NO_TABLE);
    }
    return table;
  }

  /* Only a group that changes its table updates the counts. */
  __device__ void assign_selectors(unsigned round) {
    uint32_t stride = gpf_bz_get_tile_stride(group_count_, round);
    for (uint32_t first = threadIdx.x / kWarpSize * kWarpSize * stride; first < group_count_;
         first += kThreads * stride) {
      uint32_t i = first + get_lane_index();
      SymbolGroup group(symbols_, min(i, group_count_ - 1));
      GroupCosts costs(group, storage_.costs);
      unsigned table = select_with_neighbours(costs);
      if (i >= group_count_)
        continue;
      unsigned previous_table = selectors_[i];
      selectors_[i] = table;
      if (round == GPF_BZ_LAST_ROUND) {
        group_bits_[i] = costs.get_cost(table) / GPF_BZ_COST_PER_BIT;
      } else if (table != previous_table) {
        group.for_each([&](unsigned symbol) { atomicAdd(&storage_.counts[table][symbol], 1); });
        if (previous_table != GPF_BZ_NO_TABLE)
          group.for_each(
              [&](unsigned symbol) { atomicSub(&storage_.counts[previous_table][symbol], 1); });
      }
    }
    __syncthreads();
  }

  Storage &storage_;
  BlockInfo &summary_;
  const uint16_t *symbols_;
  uint8_t *selectors_;
  uint16_t *group_bits_;
  uint32_t group_count_;
  unsigned alphabet_size_;
  unsigned table_count_;
};

/* One thread block owns one block, one thread one group at a time, and one warp builds one table.
 * Bound by shared-memory lookups and atomics. */
__global__ void __launch_bounds__(kThreads)
    select_block_tables(Blocks blocks, Symbols symbols, HuffmanCoding coding) {
  extern __shared__ Storage storage[];
  TableSelector(*storage, blocks, symbols, coding).optimize_tables(coding.tables[blockIdx.x]);
}

} // namespace

HuffmanCoding select_tables(StreamScope &scope, const Blocks &blocks, Symbols symbols) {
  NVTX3_FUNC_RANGE();
  HuffmanCoding coding = {scope.allocate<Tables>(blocks.count),
                          scope.allocate<uint8_t>(Symbols::get_group_capacity(blocks)),
                          scope.allocate<uint16_t>(Symbols::get_group_capacity(blocks))};
  scope.launch(select_block_tables, {blocks.count, kThreads, sizeof(Storage)}, blocks, symbols,
               coding);
  return coding;
}

} // namespace gpf::bzip2
