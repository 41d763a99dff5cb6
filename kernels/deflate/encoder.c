#include "deflate/encoder.h"

#include "deflate/match_finder.h"
#include "runtime/isa.h"

static constexpr unsigned MAX_TABLE_ENTRIES = 1 << GPF_DEFLATE_MAX_HASH_BITS;

/* A symbol, and the value of its extra bits. */
typedef struct {
  guint16 symbol;
  guint16 extra;
} Token;

/* The symbol counts of a tile or a block, and their sum for each alphabet. */
typedef struct {
  guint32 counts[GPF_DEFLATE_SYMBOL_COUNT];
  guint32 totals[2];
} Histogram;

/* Positions count from the start of the history. */
typedef struct {
  guint16 (*tables)[MAX_TABLE_ENTRIES];
  guint16 *chains[GPF_DEFLATE_CHAIN_COUNT];
  Token *tokens;
  guint8 *data;
  unsigned size;
  GpfDeflateLevel level;
  bool is_final;
} Encoder;

static gsize get_position_capacity(unsigned size) {
  return (gsize)GPF_DEFLATE_WINDOW_BYTES + size + GPF_DEFLATE_KEY_PADDING;
}

gsize gpf_deflate_get_scratch_size(unsigned size) {
  return GPF_DEFLATE_CHAIN_COUNT * sizeof(guint16) *
             (MAX_TABLE_ENTRIES + get_position_capacity(size)) +
         size * sizeof(Token) + get_position_capacity(size);
}

static Encoder create_encoder(const GpfDeflateChunk *chunk, unsigned level, gpointer scratch) {
  Encoder encoder = {.tables = scratch,
                     .size = chunk->history_size + chunk->size,
                     .level = gpf_deflate_get_level(level),
                     .is_final = chunk->is_final};
  encoder.tokens = (Token *)(encoder.tables + GPF_DEFLATE_CHAIN_COUNT);
  guint16 *next = (guint16 *)(encoder.tokens + chunk->size);
  for (unsigned chain = 0; chain < GPF_DEFLATE_CHAIN_COUNT; chain++, next += encoder.size)
    encoder.chains[chain] = next;
  encoder.data = (guint8 *)next;
  if (encoder.size > 0)
    memcpy(encoder.data, chunk->data - chunk->history_size, encoder.size);
  memset(encoder.data + encoder.size, 0, GPF_DEFLATE_KEY_PADDING);
  return encoder;
}

/* Invalidates the table entries that are outside the window of `position`, or all of them if
 * `position` is 0. */
static inline void sweep_table(guint16 *table, GpfDeflateChain chain, unsigned position) {
  const guint16 expired = position - GPF_DEFLATE_NO_DISTANCE;
  const unsigned entry_count = 1u << gpf_deflate_get_hash_bits(chain);
  if (position == 0) {
    for (unsigned i = 0; i < entry_count; i++)
      table[i] = expired;
    return;
  }
  for (unsigned i = 0; i < entry_count; i++)
    table[i] = (guint16)(position - table[i]) > GPF_DEFLATE_WINDOW_BYTES ? expired : table[i];
}

/* Extends the chains from `begin` to the position that it returns. One loop for all chains overlaps
 * the cache misses of their tables. */
static inline unsigned extend_chains(const Encoder *encoder, bool has_all_chains, unsigned begin) {
  const unsigned end = MIN(begin + GPF_DEFLATE_MAX_SWEEP_INTERVAL, encoder->size);
  const unsigned chain_count = has_all_chains ? GPF_DEFLATE_CHAIN_COUNT : 1;
#pragma GCC unroll 3
  for (unsigned chain = 0; chain < chain_count; chain++)
    sweep_table(encoder->tables[chain], chain, begin);
#pragma GCC unroll 4
  for (gsize position = begin; position < end; position++) {
    const guint64 bytes = gpf_deflate_load_bytes(encoder->data + position, 0);
#pragma GCC unroll 3
    for (unsigned chain = 0; chain < chain_count; chain++) {
      guint16 *entry = &encoder->tables[chain][gpf_deflate_hash_key(bytes, chain, has_all_chains)];
      encoder->chains[chain][position] = position - *entry;
      *entry = position;
    }
  }
  return end;
}

static inline void estimate_literal_costs(const guint8 *data, unsigned size, guint8 *costs) {
  guint16 counts[GPF_DEFLATE_END_OF_BLOCK] = {};
  for (unsigned i = 0; i < size; i += GPF_DEFLATE_SAMPLE_INTERVAL)
    counts[data[i]]++;
  for (unsigned literal = 0; literal < G_N_ELEMENTS(counts); literal++)
    costs[literal] = gpf_deflate_estimate_literal_cost(counts[literal], size);
}

static inline Token *append_token(Token *tokens, Histogram *histogram, GpfDeflateSymbol symbol) {
  histogram->counts[symbol.index]++;
  *tokens = (Token){symbol.index, symbol.extra};
  return tokens + 1;
}

/* Appends the tile's tokens, and returns their end. */
static inline Token *parse_tile(const Encoder *encoder, bool has_all_chains, unsigned position,
                                unsigned end, Token *tokens, Histogram *histogram) {
  guint8 literal_costs[GPF_DEFLATE_END_OF_BLOCK];
  estimate_literal_costs(encoder->data + position, end - position, literal_costs);
  const GpfMatchFinder finder = {encoder->data,
                                 {encoder->chains[0], encoder->chains[1], encoder->chains[2]},
                                 literal_costs,
                                 end,
                                 encoder->level};
  while (position < end) {
    GpfDeflateMatch match = gpf_deflate_find_match(&finder, position, has_all_chains);
    if (match == 0) {
      tokens =
          append_token(tokens, histogram, (GpfDeflateSymbol){.index = finder.data[position++]});
      continue;
    }
    while (has_all_chains && gpf_deflate_get_match_length(match) < finder.level.lazy_length) {
      const GpfDeflateMatch next_match = gpf_deflate_find_match(&finder, position + 1, true);
      if (!gpf_deflate_prefers_next_match(match, next_match))
        break;
      tokens =
          append_token(tokens, histogram, (GpfDeflateSymbol){.index = finder.data[position++]});
      match = next_match;
    }
    const unsigned length = gpf_deflate_get_match_length(match);
    tokens = append_token(tokens, histogram, gpf_deflate_get_length_symbol(length));
    tokens = append_token(tokens, histogram,
                          gpf_deflate_get_distance_symbol(gpf_deflate_get_match_distance(match)));
    position += length;
  }
  for (unsigned symbol = 0; symbol < GPF_DEFLATE_SYMBOL_COUNT; symbol++)
    histogram->totals[symbol >= GPF_DEFLATE_FIRST_DISTANCE_SYMBOL] += histogram->counts[symbol];
  return tokens;
}

static inline bool starts_block(const Histogram *block, const Histogram *tile) {
  int excess = 0;
  for (unsigned symbol = 0; symbol < GPF_DEFLATE_SYMBOL_COUNT; symbol++) {
    const unsigned alphabet = symbol >= GPF_DEFLATE_FIRST_DISTANCE_SYMBOL;
    if (tile->counts[symbol] > 0)
      excess += gpf_deflate_get_excess_entropy(tile->counts[symbol], tile->totals[alphabet],
                                               block->counts[symbol], block->totals[alphabet]);
  }
  return excess > GPF_DEFLATE_SPLIT_ENTROPY;
}

static inline void add_histogram(Histogram *sum, const Histogram *addend) {
  for (unsigned symbol = 0; symbol < GPF_DEFLATE_SYMBOL_COUNT; symbol++)
    sum->counts[symbol] += addend->counts[symbol];
  for (unsigned alphabet = 0; alphabet < G_N_ELEMENTS(sum->totals); alphabet++)
    sum->totals[alphabet] += addend->totals[alphabet];
}

static inline void put_token(GpfBitWriter *writer, const GpfDeflateCodes *codes, Token token) {
  const GpfDeflateCode code = codes->by_symbol[token.symbol];
  gpf_bit_writer_put(writer, code.bits | (guint32)token.extra << code.length, code.total_length);
}

/* Writes the block from `begin` to `end`, whose tokens are the first of the encoder. */
static inline guint8 *write_block(const Encoder *encoder, const Histogram *histogram,
                                  unsigned begin, unsigned end, guint8 *output) {
  const bool is_final = encoder->is_final && end == encoder->size;
  GpfDeflateCodes codes;
  gpf_deflate_build_codes(histogram->counts, GPF_DEFLATE_MAX_CODE_BITS, is_final, &codes);
  if (gpf_deflate_get_stored_size(end - begin) <= codes.size)
    return gpf_deflate_write_stored(encoder->data + begin, end - begin, is_final, output);

  GpfBitWriter writer = gpf_deflate_start_block(&codes, output);
  const Token *token = encoder->tokens;
  const gsize token_count = (gsize)histogram->totals[0] + histogram->totals[1];
  for (gsize i = 0; i < token_count / 2; i++) {
    put_token(&writer, &codes, *token++);
    put_token(&writer, &codes, *token++);
    gpf_bit_writer_flush(&writer);
  }
  if (token_count % 2) {
    put_token(&writer, &codes, *token);
    gpf_bit_writer_flush(&writer);
  }
  return gpf_deflate_end_block(&codes, writer);
}

static inline guint8 *encode_tiles(const Encoder *encoder, bool has_all_chains, unsigned begin,
                                   guint8 *output) {
  Histogram block = {};
  Token *tokens = encoder->tokens;
  unsigned block_begin = begin, chains_end = 0;
  for (; begin < encoder->size; begin += GPF_DEFLATE_TILE_BYTES) {
    const unsigned end = MIN(begin + GPF_DEFLATE_TILE_BYTES, encoder->size);
    while (chains_end < end)
      chains_end = extend_chains(encoder, has_all_chains, chains_end);
    Histogram tile = {};
    const gsize token_count =
        parse_tile(encoder, has_all_chains, begin, end, tokens, &tile) - tokens;
    if (starts_block(&block, &tile)) {
      output = write_block(encoder, &block, block_begin, begin, output);
      tokens = memmove(encoder->tokens, tokens, token_count * sizeof(Token));
      block = (Histogram){};
      block_begin = begin;
    }
    add_histogram(&block, &tile);
    tokens += token_count;
  }
  return write_block(encoder, &block, block_begin, encoder->size, output);
}

[[gnu::flatten]] static guint8 *encode_portable(const Encoder *encoder, unsigned begin,
                                                guint8 *output) {
  return encoder->level.short_depth > 0 ? encode_tiles(encoder, true, begin, output)
                                        : encode_tiles(encoder, false, begin, output);
}

#ifdef __x86_64__
/* The same code, with bit manipulation instructions and wider vectors. */
GPF_TARGET_AVX2 [[gnu::flatten]] static guint8 *encode_avx2(const Encoder *encoder, unsigned begin,
                                                            guint8 *output) {
  return encoder->level.short_depth > 0 ? encode_tiles(encoder, true, begin, output)
                                        : encode_tiles(encoder, false, begin, output);
}
#endif

gsize gpf_deflate_encode_chunk(const GpfDeflateChunk *chunk, unsigned level, gpointer scratch,
                               guint8 *output) {
  g_assert(level <= GPF_DEFLATE_MAX_LEVEL && chunk->size <= GPF_DEFLATE_MAX_CHUNK_BYTES &&
           chunk->history_size <= GPF_DEFLATE_WINDOW_BYTES);
  if (level == 0)
    return gpf_deflate_write_stored(chunk->data, chunk->size, chunk->is_final, output) - output;
  const Encoder encoder = create_encoder(chunk, level, scratch);
#ifdef __x86_64__
  if (gpf_get_isa() >= GPF_ISA_AVX2)
    return encode_avx2(&encoder, chunk->history_size, output) - output;
#endif
  return encode_portable(&encoder, chunk->history_size, output) - output;
}
