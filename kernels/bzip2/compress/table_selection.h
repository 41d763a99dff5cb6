/* The rules that select a block's Huffman tables, and a table for each group of 50 symbols. They
 * use only integer arithmetic, so both back ends select the same tables.
 *
 * The method is iterative refinement: each group selects its cheapest table, and each table is
 * rebuilt from its groups. The initial tables are libbz2's, and the result is about 0.4% smaller
 * for three reasons. Early rounds use entropy as the symbol cost, where whole bits would stop
 * converging. A group's cost includes its selector. Counts are smoothed, since code lengths are
 * delta-coded. */
#pragma once

#include "bzip2/compress/block_header.h"
#include "common/log2.h"

/* The maximum that libbz2 writes; some decoders accept no more. */
#define GPF_BZ_MAX_WRITTEN_CODE_LENGTH 17

/* Round 0 uses the initial tables, the next rounds entropy, and the last ones Huffman codes. Twice
 * as many rounds would save another 0.02%. */
#define GPF_BZ_LAST_ENTROPY_ROUND 6
#define GPF_BZ_LAST_ROUND 8

/* Costs are in twelfths of a bit, so that a symbol's cost fits in a byte. */
#define GPF_BZ_COST_PER_BIT 12
#define GPF_BZ_MAX_SYMBOL_COST (GPF_BZ_MAX_WRITTEN_CODE_LENGTH * GPF_BZ_COST_PER_BIT)

/* Approximate selector cost when a group's table differs from that of an adjacent group. */
#define GPF_BZ_SWITCH_COST (GPF_BZ_COST_PER_BIT * 7 / 4)

/* Groups select their tables in tiles of this many; the last tile is filled with copies of the last
 * group. First each group selects alone. Then the even groups select again, given the tables of
 * their neighbours in the tile, and then the odd groups. */
#define GPF_BZ_TILE_GROUPS 32
#define GPF_BZ_NO_TABLE GPF_BZ_MAX_TABLES

/* A table must save more bits than its code lengths take. libbz2 adds tables from a tenth of these
 * counts, which makes blocks under 20 kB 2% larger. */
GPF_HOST_DEVICE unsigned gpf_bz_count_tables(uint32_t symbol_count) {
  return GPF_BZ_MIN_TABLES + (symbol_count >= 2000) + (symbol_count >= 4000) +
         (symbol_count >= 8000) + (symbol_count >= 16000);
}

/* A round processes the tiles whose index is a multiple of the result. Until the Huffman rounds, a
 * large block needs only a sample, which costs 0.02% in size. */
GPF_HOST_DEVICE uint32_t gpf_bz_get_tile_stride(uint32_t group_count, unsigned round) {
  const uint32_t min_sampled_groups = 3072;
  return round <= GPF_BZ_LAST_ENTROPY_ROUND ? MAX(group_count / min_sampled_groups, 1) : 1;
}

/* The initial tables are built from the groups whose index is a multiple of the result. */
GPF_HOST_DEVICE uint32_t gpf_bz_get_sample_stride(uint32_t group_count) {
  const uint32_t max_sampled_groups = 2048;
  return (group_count + max_sampled_groups - 1) / max_sampled_groups;
}

/* Initially each table favours one range of symbols, and the ranges have about equal frequencies.
 * As in libbz2, every second range excludes the symbol that reaches its target frequency. Sets
 * `range_ends[table]`; the range starts at the end of the next table's, or at 0 for the last. */
GPF_HOST_DEVICE void gpf_bz_assign_symbol_ranges(const uint32_t *counts, unsigned alphabet_size,
                                                 unsigned table_count, unsigned *range_ends) {
  uint32_t remaining_count = 0;
  for (unsigned symbol = 0; symbol < alphabet_size; symbol++)
    remaining_count += counts[symbol];
  range_ends[table_count] = 0;
  for (unsigned range_index = 0, end = 0; range_index < table_count; range_index++) {
    unsigned first = end, table = table_count - 1 - range_index;
    uint32_t range_total = 0;
    while (range_total < remaining_count / (table + 1) && end < alphabet_size)
      range_total += counts[end++];
    if (range_index % 2 && table > 0 && end > first + 1)
      range_total -= counts[--end];
    remaining_count -= range_total;
    range_ends[table] = end;
  }
}

GPF_HOST_DEVICE unsigned gpf_bz_get_initial_cost(const unsigned *range_ends, unsigned table,
                                                 unsigned symbol) {
  return symbol >= range_ends[table + 1] && symbol < range_ends[table] ? 0 : GPF_BZ_MAX_SYMBOL_COST;
}

/* A weight is in quarters of an occurrence. Smoothing moves it a quarter of the difference to each
 * adjacent count, up to a limit, so that frequent symbols keep their true weights. */
GPF_HOST_DEVICE uint32_t gpf_bz_get_weight(const uint32_t *counts, unsigned alphabet_size,
                                           unsigned symbol) {
  const int weight_per_occurrence = 4, max_smoothing = 12;
  int count = counts[symbol];
  int below = (int)counts[symbol - (symbol > 0)] - count;
  int above = (int)counts[symbol + (symbol + 1 < alphabet_size)] - count;
  int weight = weight_per_occurrence * count + CLAMP(below, -max_smoothing, max_smoothing) +
               CLAMP(above, -max_smoothing, max_smoothing);
  return MAX(weight, weight_per_occurrence);
}

GPF_HOST_DEVICE unsigned gpf_bz_get_entropy_cost(uint32_t weight, uint32_t total_weight) {
  unsigned cost =
      ((gpf_log2(total_weight) - gpf_log2(weight)) * GPF_BZ_COST_PER_BIT + GPF_LOG2_SCALE / 2) /
      GPF_LOG2_SCALE;
  return MIN(cost, GPF_BZ_MAX_SYMBOL_COST);
}

/* The table that minimizes a group's cost, given the tables of the adjacent groups; among equal
 * costs, the lowest. `costs` has GPF_BZ_MAX_TABLES entries. */
GPF_HOST_DEVICE unsigned gpf_bz_find_best_table(const uint16_t *costs, unsigned table_count,
                                                unsigned left_table, unsigned right_table) {
  unsigned best = UINT32_MAX;
  for (unsigned table = 0; table < GPF_BZ_MAX_TABLES; table++) {
    unsigned cost =
        costs[table] + GPF_BZ_SWITCH_COST * ((table != left_table) + (table != right_table));
    if (table < table_count)
      best = MIN(best, cost << 8 | table);
  }
  return best & 0xff;
}
