/* Table selection, by the rules of table_selection.h. Bound by loads: one vector holds a symbol's
 * costs in all tables. */
#include "bzip2/compress/cpu/byte_masks.h"
#include "bzip2/compress/cpu/stages.h"

typedef guint16 Costs [[gnu::vector_size(16)]];

/* The cost of a symbol in a table that does not exist. A group has at least one symbol. */
#define UNUSED_TABLE_COST 0x4000
static_assert(UNUSED_TABLE_COST >
              GPF_BZ_GROUP_SYMBOLS * GPF_BZ_MAX_SYMBOL_COST + 2 * GPF_BZ_SWITCH_COST);

typedef struct {
  const guint16 *symbols;
  GpfBzCoding *coding;
  guint32 group_count;
  guint alphabet_size;
  guint table_count;
  Costs symbol_costs[GPF_BZ_PADDING_SYMBOL + 1];
  Costs unused_table_costs;
  Costs switch_costs[GPF_BZ_NO_TABLE + 1]; /* for each table of an adjacent group */
  guint32 counts[GPF_BZ_MAX_TABLES][GPF_BZ_PADDING_SYMBOL + 1];
} Selector;

static void initialize_costs(Selector *self) {
  guint32 counts[GPF_BZ_PADDING_SYMBOL + 1] = {};
  for (guint32 group = 0; group < self->group_count;
       group += gpf_bz_get_sample_stride(self->group_count))
    for (guint i = 0; i < GPF_BZ_GROUP_SYMBOLS; i++)
      counts[self->symbols[group * GPF_BZ_GROUP_SYMBOLS + i]]++;
  unsigned range_ends[GPF_BZ_MAX_TABLES + 1];
  gpf_bz_assign_symbol_ranges(counts, self->alphabet_size, self->table_count, range_ends);
  for (guint table = 0; table < self->table_count; table++) {
    for (guint symbol = 0; symbol < self->alphabet_size; symbol++)
      self->symbol_costs[symbol][table] = gpf_bz_get_initial_cost(range_ends, table, symbol);
    for (guint adjacent_table = 0; adjacent_table <= GPF_BZ_NO_TABLE; adjacent_table++)
      self->switch_costs[adjacent_table][table] = table != adjacent_table ? GPF_BZ_SWITCH_COST : 0;
  }
  for (guint table = self->table_count; table < sizeof(Costs) / sizeof(guint16); table++)
    self->unused_table_costs[table] = UNUSED_TABLE_COST;
}

static void rebuild_table(Selector *self, guint table, bool uses_whole_bits) {
  guint32 weights[GPF_BZ_MAX_SYMBOLS], total_weight = 0;
  for (guint symbol = 0; symbol < self->alphabet_size; symbol++)
    total_weight += weights[symbol] =
        gpf_bz_get_weight(self->counts[table], self->alphabet_size, symbol);
  guint8 *lengths = self->coding->lengths[table];
  if (uses_whole_bits)
    gpf_bz_compute_code_lengths(weights, self->alphabet_size, lengths);
  for (guint symbol = 0; symbol < self->alphabet_size; symbol++)
    self->symbol_costs[symbol][table] =
        uses_whole_bits ? lengths[symbol] * GPF_BZ_COST_PER_BIT
                        : gpf_bz_get_entropy_cost(weights[symbol], total_weight);
}

GPF_ALWAYS_INLINE Costs sum_group_costs(const Selector *self, guint32 group) {
  const guint16 *symbols = self->symbols + group * GPF_BZ_GROUP_SYMBOLS;
  Costs sums[2] = {self->unused_table_costs};
#pragma GCC unroll 50
  for (guint i = 0; i < GPF_BZ_GROUP_SYMBOLS; i++)
    sums[i % 2] += self->symbol_costs[symbols[i]];
  return sums[0] + sums[1];
}

#ifdef __x86_64__
GPF_TARGET_AVX2 static inline guint find_minimum_index_avx2(Costs costs) {
  return (guint32)_mm_cvtsi128_si32(_mm_minpos_epu16((__m128i)costs)) >> 16;
}
#endif

GPF_ALWAYS_INLINE guint find_best_table(GpfIsa isa, const Selector *self, const Costs *costs,
                                        guint left_table, guint right_table) {
#ifdef __x86_64__
  if (isa >= GPF_ISA_AVX2)
    return find_minimum_index_avx2(*costs + self->switch_costs[left_table] +
                                   self->switch_costs[right_table]);
#endif
  return gpf_bz_find_best_table((const guint16 *)costs, self->table_count, left_table, right_table);
}

GPF_ALWAYS_INLINE void add_group_counts(const guint16 *symbols, guint32 *counts, int increment) {
#pragma GCC unroll 50
  for (guint i = 0; i < GPF_BZ_GROUP_SYMBOLS; i++)
    counts[symbols[i]] += increment;
}

/* Only a group that changes its table updates the counts. */
GPF_ALWAYS_INLINE void select_tile(GpfIsa isa, Selector *self, guint32 first_group, guint round) {
  Costs costs[GPF_BZ_TILE_GROUPS];
  guint8 padded_tables[GPF_BZ_TILE_GROUPS + 2], *tables = padded_tables + 1;
  tables[-1] = tables[GPF_BZ_TILE_GROUPS] = GPF_BZ_NO_TABLE;
  for (int i = 0; i < GPF_BZ_TILE_GROUPS; i++)
    costs[i] = sum_group_costs(self, MIN(first_group + i, self->group_count - 1));
  for (int i = 1; i < GPF_BZ_TILE_GROUPS; i += 2)
    tables[i] = find_best_table(isa, self, &costs[i], GPF_BZ_NO_TABLE, GPF_BZ_NO_TABLE);
  for (int parity = 0; parity < 2; parity++)
    for (int i = parity; i < GPF_BZ_TILE_GROUPS; i += 2)
      tables[i] = find_best_table(isa, self, &costs[i], tables[i - 1], tables[i + 1]);

  guint8 *selectors = self->coding->selectors + first_group;
  for (guint i = 0; i < MIN(GPF_BZ_TILE_GROUPS, self->group_count - first_group); i++) {
    const guint16 *symbols = self->symbols + (first_group + i) * GPF_BZ_GROUP_SYMBOLS;
    if (round == GPF_BZ_LAST_ROUND) {
      self->coding->symbol_bits += costs[i][tables[i]] / GPF_BZ_COST_PER_BIT;
    } else if (tables[i] != selectors[i]) {
      add_group_counts(symbols, self->counts[tables[i]], 1);
      if (selectors[i] != GPF_BZ_NO_TABLE)
        add_group_counts(symbols, self->counts[selectors[i]], -1);
    }
    selectors[i] = tables[i];
  }
}

GPF_ALWAYS_INLINE void select_tables(GpfIsa isa, const guint16 *symbols, GpfBzBlockInfo *info,
                                     GpfBzCoding *coding) {
  info->table_count = gpf_bz_count_tables(info->symbol_count);
  coding->symbol_bits = 0;
  Selector self = {.symbols = symbols,
                   .coding = coding,
                   .group_count = gpf_bz_get_group_count(info),
                   .alphabet_size = gpf_bz_get_alphabet_size(info),
                   .table_count = info->table_count};
  memset(coding->selectors, GPF_BZ_NO_TABLE, self.group_count);
  initialize_costs(&self);
  for (guint round = 0; round <= GPF_BZ_LAST_ROUND; round++) {
    for (guint table = 0; round > 0 && table < self.table_count; table++)
      rebuild_table(&self, table, round > GPF_BZ_LAST_ENTROPY_ROUND);
    for (guint32 group = 0; group < self.group_count;
         group += GPF_BZ_TILE_GROUPS * gpf_bz_get_tile_stride(self.group_count, round))
      select_tile(isa, &self, group, round);
  }
}

GPF_DEFINE_DISPATCHED(void, gpf_bz_select_tables, select_tables,
                      (const guint16 *symbols, GpfBzBlockInfo *info, GpfBzCoding *coding), symbols,
                      info, coding)
