#include "png/graphics_deflate.h"

static constexpr guint MAX_HASH_BITS = 14;
static constexpr guint MIN_HASH_BITS = 8;
static constexpr guint32 BLOCK_TOKENS = 32768;
/* The interval at which the symbol costs follow the block's histogram. */
static constexpr guint32 COST_UPDATE_TOKENS = 2048;
/* Of a match of at least LONG_MATCH bytes, only the last HASHED_TAIL positions are hashed. */
static constexpr guint32 LONG_MATCH = 96;
static constexpr guint32 HASHED_TAIL = 8;
/* A row that repeats may also have a short period, whose distance takes fewer bits. Periods of up
 * to MAX_PERIOD bytes are searched at every PERIOD_SEARCH_INTERVAL-th match of the maximum length.
 */
static constexpr guint32 MAX_PERIOD = 128;
static constexpr guint32 PERIOD_SEARCH_INTERVAL = 16;
/* A shorter match is compared with its literals, and with a match at the next position. */
static constexpr guint32 SHORT_MATCH = 8;
static constexpr guint32 LAZY_MATCH = 16;
/* The assumed bits per byte that a longer match saves. */
static constexpr guint32 BYTE_SCORE = 3;
static constexpr guint32 DEPTH_PER_LEVEL = 4;

/* A literal if `distance` is 0. */
typedef struct {
  guint16 length;
  guint16 distance;
} Token;

/* The tables hold positions modulo 2^16. A stale entry only gives a candidate that fails. */
typedef struct {
  guint16 heads[1 << MAX_HASH_BITS];
  guint16 triples[1 << MAX_HASH_BITS];
  guint16 chains[GPF_DEFLATE_WINDOW_BYTES];
  Token tokens[BLOCK_TOKENS];
  guint32 counts[GPF_DEFLATE_SYMBOL_COUNT];
  guint8 costs[GPF_DEFLATE_SYMBOL_COUNT];
} Scratch;

/* Positions count from the start of the history. */
typedef struct {
  Scratch *scratch;
  const guint8 *data;
  guint32 end;
  guint32 hashed_end;
  guint32 period; /* the last that was found, or else one pixel */
  guint32 full_match_count;
  guint32 row_stride, pixel_bytes;
  guint32 key_bytes, hash_shift, max_depth;
} Parser;

static inline guint64 load_bytes(const guint8 *data) {
  guint64 word;
  memcpy(&word, data, sizeof word);
  return GUINT64_FROM_LE(word);
}

static inline gsize hash_key(const Parser *parser, guint64 bytes, guint key_bytes) {
  return (bytes << (64 - 8 * key_bytes)) * 0x9e3779b97f4a7c15 >> parser->hash_shift;
}

/* Hashes the positions before `end` whose keys are complete. */
static inline void extend_chains(Parser *parser, guint32 end) {
  Scratch *scratch = parser->scratch;
  for (guint32 i = parser->hashed_end; i < end && i + parser->key_bytes <= parser->end; i++) {
    guint64 bytes = load_bytes(parser->data + i);
    guint16 *head = &scratch->heads[hash_key(parser, bytes, parser->key_bytes)];
    scratch->chains[i % GPF_DEFLATE_WINDOW_BYTES] = *head;
    *head = scratch->triples[hash_key(parser, bytes, GPF_DEFLATE_MIN_MATCH)] = i;
  }
  parser->hashed_end = MAX(parser->hashed_end, end);
}

static inline guint32 measure_match(const guint8 *data, guint32 distance, guint32 max_length) {
  for (guint32 length = 0; length < max_length; length += sizeof(guint64)) {
    guint64 difference = load_bytes(data + length) ^ load_bytes(data + length - distance);
    if (difference)
      return MIN(length + __builtin_ctzll(difference) / 8, max_length);
  }
  return max_length;
}

/* Hashes the history, less the interior of runs and of repeated rows. */
static void hash_history(Parser *parser, guint32 history_size) {
  for (guint32 i = parser->pixel_bytes; i + LONG_MATCH <= history_size;) {
    guint32 length = measure_match(parser->data + i, parser->pixel_bytes, history_size - i);
    if (i >= parser->row_stride)
      length = MAX(length, measure_match(parser->data + i, parser->row_stride, history_size - i));
    if (length >= LONG_MATCH) {
      extend_chains(parser, i);
      parser->hashed_end = i + length - HASHED_TAIL;
    }
    i += length + HASHED_TAIL;
  }
}

typedef struct {
  guint32 length, distance;
  int score;
} Match;

static inline void try_distance(const guint8 *data, guint32 distance, guint32 max_length,
                                Match *best) {
  guint32 length = measure_match(data, distance, max_length);
  int score = (int)(BYTE_SCORE * length + gpf_count_leading_zeros(distance));
  if (length >= GPF_DEFLATE_MIN_MATCH && score > best->score)
    *best = (Match){length, distance, score};
}

static inline bool saves_bits(const Parser *parser, const guint8 *data, Match match) {
  const guint8 *costs = parser->scratch->costs;
  guint literal_bits = 0;
  for (guint32 i = 0; i < match.length; i++)
    literal_bits += costs[data[i]];
  return costs[gpf_deflate_get_length_symbol(match.length).index] +
             costs[gpf_deflate_get_distance_symbol(match.distance).index] <
         (int)literal_bits;
}

/* `best` has the maximum length. */
static inline Match prefer_period(Parser *parser, const guint8 *data, Match best) {
  if (best.distance <= MAX_PERIOD)
    return best;
  try_distance(data, parser->period, best.length, &best);
  if (best.distance <= MAX_PERIOD || parser->full_match_count++ % PERIOD_SEARCH_INTERVAL != 0)
    return best;
  for (guint32 period = parser->pixel_bytes; period <= MAX_PERIOD && best.distance > MAX_PERIOD;
       period += parser->pixel_bytes)
    if (load_bytes(data) == load_bytes(data - period))
      try_distance(data, period, best.length, &best);
  if (best.distance <= MAX_PERIOD)
    parser->period = best.distance;
  return best;
}

static inline Match find_match(Parser *parser, guint32 position) {
  const guint8 *data = parser->data + position;
  const guint32 max_length = MIN(parser->end - position, GPF_DEFLATE_MAX_MATCH);
  const guint32 max_distance = MIN(position, GPF_DEFLATE_WINDOW_BYTES);
  extend_chains(parser, position);
  Match best = {};
  if (parser->pixel_bytes <= max_distance)
    try_distance(data, parser->pixel_bytes, max_length, &best);
  if (best.length < max_length && parser->row_stride <= max_distance)
    try_distance(data, parser->row_stride, max_length, &best);
  if (best.length == GPF_DEFLATE_MAX_MATCH)
    return prefer_period(parser, data, best);
  if (best.length == max_length || max_length < parser->key_bytes)
    return best;

  const Scratch *scratch = parser->scratch;
  guint32 distance =
      (guint16)(position -
                scratch->triples[hash_key(parser, load_bytes(data), GPF_DEFLATE_MIN_MATCH)]);
  if (distance - 1 < max_distance)
    try_distance(data, distance, max_length, &best);
  guint16 candidate = scratch->heads[hash_key(parser, load_bytes(data), parser->key_bytes)];
  for (guint32 depth = 0, previous = 0; depth < parser->max_depth && best.length < max_length;
       depth++, previous = distance) {
    distance = (guint16)(position - candidate);
    if (distance <= previous || distance > max_distance)
      break;
    /* A candidate is farther than the earlier ones, so it must be longer. */
    if (data[best.length] == (data - distance)[best.length])
      try_distance(data, distance, max_length, &best);
    candidate = scratch->chains[candidate % GPF_DEFLATE_WINDOW_BYTES];
  }
  return best.length >= SHORT_MATCH || (best.length > 0 && saves_bits(parser, data, best))
             ? best
             : (Match){};
}

static void update_costs(Scratch *scratch) {
  guint32 totals[2] = {GPF_DEFLATE_FIRST_DISTANCE_SYMBOL,
                       GPF_DEFLATE_SYMBOL_COUNT - GPF_DEFLATE_FIRST_DISTANCE_SYMBOL};
  for (guint i = 0; i < GPF_DEFLATE_SYMBOL_COUNT; i++)
    totals[i >= GPF_DEFLATE_FIRST_DISTANCE_SYMBOL] += scratch->counts[i];
  for (guint i = 0; i < GPF_DEFLATE_SYMBOL_COUNT; i++) {
    guint32 cost =
        gpf_log2(totals[i >= GPF_DEFLATE_FIRST_DISTANCE_SYMBOL]) - gpf_log2(scratch->counts[i] + 1);
    scratch->costs[i] =
        (cost + GPF_LOG2_SCALE / 2) / GPF_LOG2_SCALE + gpf_deflate_get_extra_bit_count(i);
  }
}

static inline void append_literal(const Parser *parser, guint32 position, guint32 *token_count) {
  parser->scratch->tokens[(*token_count)++] = (Token){parser->data[position], 0};
  parser->scratch->counts[parser->data[position]]++;
}

static inline void append_match(const Parser *parser, Match match, guint32 *token_count) {
  parser->scratch->tokens[(*token_count)++] = (Token){match.length, match.distance};
  parser->scratch->counts[gpf_deflate_get_length_symbol(match.length).index]++;
  parser->scratch->counts[gpf_deflate_get_distance_symbol(match.distance).index]++;
}

/* Fills the tokens and counts from `position` on, and returns the position after the block. */
static guint32 parse_block(Parser *parser, guint32 position, guint32 *token_count) {
  memset(parser->scratch->counts, 0, sizeof parser->scratch->counts);
  for (guint32 next_update = COST_UPDATE_TOKENS;
       position < parser->end && *token_count + 2 <= BLOCK_TOKENS;) {
    if (*token_count >= next_update) {
      update_costs(parser->scratch);
      next_update += COST_UPDATE_TOKENS;
    }
    Match match = find_match(parser, position);
    if (match.length == 0) {
      append_literal(parser, position++, token_count);
      continue;
    }
    if (match.length < LAZY_MATCH) {
      Match next = find_match(parser, position + 1);
      if (next.score > match.score + (int)BYTE_SCORE) {
        append_literal(parser, position++, token_count);
        match = next;
      }
    }
    append_match(parser, match, token_count);
    position += match.length;
    if (match.length >= LONG_MATCH)
      parser->hashed_end = position - HASHED_TAIL;
  }
  return position;
}

static inline void put_symbol(GpfBitWriter *writer, const GpfDeflateCodes *codes,
                              GpfDeflateSymbol symbol) {
  const GpfDeflateCode code = codes->by_symbol[symbol.index];
  gpf_bit_writer_put(writer, code.bits | symbol.extra << code.length, code.total_length);
}

static guint8 *write_block(const Scratch *scratch, guint32 token_count,
                           const GpfDeflateCodes *codes, guint8 *output) {
  GpfBitWriter writer = gpf_deflate_start_block(codes, output);
  for (const Token *token = scratch->tokens; token < scratch->tokens + token_count; token++) {
    if (token->distance == 0) {
      put_symbol(&writer, codes, (GpfDeflateSymbol){.index = token->length});
    } else {
      put_symbol(&writer, codes, gpf_deflate_get_length_symbol(token->length));
      put_symbol(&writer, codes, gpf_deflate_get_distance_symbol(token->distance));
    }
    gpf_bit_writer_flush(&writer);
  }
  return gpf_deflate_end_block(codes, writer);
}

/* A small input has small tables, which are quick to clear. */
static Parser create_parser(const GpfGraphicsInput *input, guint level, Scratch *scratch) {
  guint32 end = input->history_size + input->size;
  guint hash_bits = CLAMP(g_bit_storage(end), MIN_HASH_BITS, MAX_HASH_BITS);
  memset(scratch->heads, 0, sizeof *scratch->heads << hash_bits);
  memset(scratch->triples, 0, sizeof *scratch->triples << hash_bits);
  memset(scratch->chains, 0, sizeof *scratch->chains * MIN(end, GPF_DEFLATE_WINDOW_BYTES));
  for (guint i = 0; i < GPF_DEFLATE_SYMBOL_COUNT; i++)
    scratch->costs[i] = gpf_deflate_get_fixed_code_length(i) + gpf_deflate_get_extra_bit_count(i);
  return (Parser){scratch,
                  input->data - input->history_size,
                  end,
                  .period = input->pixel_bytes,
                  .row_stride = input->row_stride,
                  .pixel_bytes = input->pixel_bytes,
                  .key_bytes = input->pixel_bytes >= 3 ? 7 : 6,
                  .hash_shift = 64 - hash_bits,
                  .max_depth = DEPTH_PER_LEVEL * level};
}

gsize gpf_graphics_deflate(const GpfGraphicsInput *input, guint level, gpointer scratch,
                           guint8 *output) {
  Parser parser = create_parser(input, level, scratch);
  hash_history(&parser, input->history_size);
  guint8 *next = output;
  for (guint32 begin = input->history_size, end = 0; begin < parser.end; begin = end) {
    guint32 token_count = 0;
    end = parse_block(&parser, begin, &token_count);
    const bool is_final = input->is_final && end == parser.end;
    GpfDeflateCodes codes;
    gpf_deflate_build_codes(parser.scratch->counts, GPF_DEFLATE_MAX_CODE_BITS, is_final, &codes);
    next = gpf_deflate_get_stored_size(end - begin) <= codes.size
               ? gpf_deflate_write_stored(parser.data + begin, end - begin, is_final, next)
               : write_block(parser.scratch, token_count, &codes, next);
  }
  return next - output;
}

gsize gpf_graphics_deflate_get_scratch_size(void) {
  return sizeof(Scratch);
}

/* No block is larger than if it were stored, and all but the last have almost BLOCK_TOKENS bytes.
 */
gsize gpf_graphics_deflate_get_max_output_size(gsize size) {
  return size + (2 * size / BLOCK_TOKENS + 1) * GPF_DEFLATE_STORED_HEADER_BYTES +
         GPF_BIT_WRITER_PADDING;
}
