#include "inflate_samples.h"

#define ZLIB_CONST
#include <zlib.h>

#include "deflate/format.h"
#include "gzip/format.h"
#include "inflate_oracle.h"

GBytes *inflate_generate_text(GRand *random, gsize size) {
  guint8 dictionary[8192];
  for (gsize i = 0; i < sizeof dictionary; i++)
    dictionary[i] = 'a' + g_rand_int(random) % 5 * (g_rand_int(random) % 6);
  guint8 *data = g_malloc(size);
  for (gsize offset = 0; offset < size;) {
    guint kind = g_rand_int(random) % 200;
    gsize length = 1 + g_rand_int(random) % (kind == 0 ? 600 : 16);
    gsize period = 1 + g_rand_int(random) % 20;
    const guint8 *word = dictionary + 16 * (g_rand_int(random) % 512);
    for (gsize i = 0; i < length && offset < size; i++, offset++)
      data[offset] = kind == 0 ? dictionary[i % period] : kind < 12 ? g_rand_int(random) : word[i];
  }
  return g_bytes_new_take(data, size);
}

GBytes *inflate_compress_with_zlib(GBytes *data, int level, int memory_level, int strategy) {
  gsize size;
  z_stream stream = {.next_in = g_bytes_get_data(data, &size)};
  g_assert_cmpint(deflateInit2(&stream, level, Z_DEFLATED, -MAX_WBITS, memory_level, strategy), ==,
                  Z_OK);
  stream.avail_in = size;
  stream.avail_out = deflateBound(&stream, size);
  guint8 *output = stream.next_out = g_malloc(stream.avail_out);
  g_assert_cmpint(deflate(&stream, Z_FINISH), ==, Z_STREAM_END);
  deflateEnd(&stream);
  return g_bytes_new_take(output, stream.total_out);
}

typedef struct {
  GRand *random;
  GByteArray *bytes;
  guint64 bit_count;
  gsize output_size;
} StreamWriter;

typedef struct {
  guint8 lengths[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL];
  guint codes[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL];
  guint symbols[GPF_DEFLATE_FIRST_DISTANCE_SYMBOL]; /* those that the block may use */
  guint symbol_count;
} Code;

static guint draw_below(const StreamWriter *writer, guint limit) {
  return g_rand_int_range(writer->random, 0, limit);
}

static void write_bits(StreamWriter *writer, guint value, guint bit_count) {
  for (guint i = 0; i < bit_count; i++, writer->bit_count++) {
    if (writer->bit_count % 8 == 0)
      g_byte_array_append(writer->bytes, &(guint8){0}, 1);
    writer->bytes->data[writer->bit_count / 8] |= (value >> i & 1) << writer->bit_count % 8;
  }
}

static void write_symbol(StreamWriter *writer, const Code *code, guint symbol) {
  g_assert(symbol < G_N_ELEMENTS(code->lengths));
  for (guint i = code->lengths[symbol]; i-- > 0;)
    write_bits(writer, code->codes[symbol] >> i, 1);
}

static void assign_canonical_codes(Code *code) {
  for (guint length = 1, next_code = 0; length <= GPF_DEFLATE_MAX_CODE_BITS;
       length++, next_code *= 2)
    for (guint symbol = 0; symbol < G_N_ELEMENTS(code->lengths); symbol++)
      if (code->lengths[symbol] == length)
        code->codes[symbol] = next_code++;
}

/* Grows a random tree, in which each new symbol splits the leaf of an earlier one. */
static void generate_code(StreamWriter *writer, Code *code, guint max_length) {
  for (guint i = 1; i < code->symbol_count; i++) {
    guint sibling = draw_below(writer, 3) == 0 ? i - 1 : draw_below(writer, i);
    while (code->lengths[code->symbols[sibling]] == max_length)
      sibling = draw_below(writer, i);
    code->lengths[code->symbols[i]] = ++code->lengths[code->symbols[sibling]];
  }
  if (code->symbol_count == 1)
    code->lengths[code->symbols[0]] = 1;
  assign_canonical_codes(code);
}

static void select_symbols(StreamWriter *writer, Code *code, guint alphabet_size, int required) {
  guint percentage = draw_below(writer, 4) == 0 ? draw_below(writer, 4) : draw_below(writer, 101);
  for (guint symbol = 0; symbol < alphabet_size; symbol++)
    if ((int)symbol == required || draw_below(writer, 100) < percentage)
      code->symbols[code->symbol_count++] = symbol;
}

static void write_code_lengths(StreamWriter *writer, const guint8 *lengths, guint count) {
  static const guint8 order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
  Code precode = {.symbol_count = sizeof order};
  for (guint i = 0; i < sizeof order; i++)
    precode.symbols[i] = i;
  generate_code(writer, &precode, 7);
  write_bits(writer, sizeof order - 4, 4);
  for (guint i = 0; i < sizeof order; i++)
    write_bits(writer, precode.lengths[order[i]], 3);
  for (guint i = 0, run_length; i < count; i += run_length) {
    for (run_length = 1; i + run_length < count && lengths[i + run_length] == lengths[i] &&
                         run_length < 138 && draw_below(writer, 40) > 0;)
      run_length++;
    if (run_length >= 3 && i > 0 && lengths[i - 1] == lengths[i] && draw_below(writer, 2)) {
      run_length = MIN(run_length, 6);
      write_symbol(writer, &precode, 16);
      write_bits(writer, run_length - 3, 2);
    } else if (run_length >= 3 && lengths[i] == 0) {
      write_symbol(writer, &precode, run_length < 11 ? 17 : 18);
      write_bits(writer, run_length - (run_length < 11 ? 3 : 11), run_length < 11 ? 3 : 7);
    } else {
      run_length = 1;
      write_symbol(writer, &precode, lengths[i]);
    }
  }
}

static void write_dynamic_header(StreamWriter *writer, Code *literals, Code *distances) {
  guint literal_count = draw_below(writer, 2) ? 286 : 257 + draw_below(writer, 30);
  guint distance_count = draw_below(writer, 2) ? 30 : 1 + draw_below(writer, 30);
  select_symbols(writer, literals, literal_count, GPF_DEFLATE_END_OF_BLOCK);
  select_symbols(writer, distances, distance_count, -1);
  generate_code(writer, literals, GPF_DEFLATE_MAX_CODE_BITS);
  generate_code(writer, distances, GPF_DEFLATE_MAX_CODE_BITS);
  guint8 lengths[GPF_DEFLATE_SYMBOL_COUNT];
  memcpy(lengths, literals->lengths, literal_count);
  memcpy(lengths + literal_count, distances->lengths, distance_count);
  write_bits(writer, literal_count - 257, 5);
  write_bits(writer, distance_count - 1, 5);
  write_code_lengths(writer, lengths, literal_count + distance_count);
}

static void make_fixed_codes(Code *literals, Code *distances) {
  for (guint symbol = 0; symbol < GPF_DEFLATE_FIRST_DISTANCE_SYMBOL; symbol++) {
    literals->symbols[symbol] = distances->symbols[symbol] = symbol;
    literals->lengths[symbol] = gpf_deflate_get_fixed_code_length(symbol);
    distances->lengths[symbol] = symbol < 32 ? 5 : 0;
  }
  literals->symbol_count = 286;
  distances->symbol_count = 30;
  assign_canonical_codes(literals);
  assign_canonical_codes(distances);
}

/* Writes nothing if the random distance exceeds the output so far. */
static void write_match(StreamWriter *writer, const Code *literals, const Code *distances,
                        guint symbol) {
  static const guint16 length_bases[] = {3,  4,  5,  6,   7,   8,   9,   10,  11, 13,
                                         15, 17, 19, 23,  27,  31,  35,  43,  51, 59,
                                         67, 83, 99, 115, 131, 163, 195, 227, 258};
  g_assert(symbol >= GPF_DEFLATE_FIRST_LENGTH_SYMBOL && symbol <= GPF_DEFLATE_LAST_LENGTH_SYMBOL);
  guint distance_symbol = distances->symbols[draw_below(writer, distances->symbol_count)];
  guint distance_bits =
      gpf_deflate_get_extra_bit_count(GPF_DEFLATE_FIRST_DISTANCE_SYMBOL + distance_symbol);
  guint distance_extra = draw_below(writer, 8) == 0 ? (1u << distance_bits) - 1
                                                    : draw_below(writer, 1u << distance_bits);
  guint base = distance_symbol < 2 ? distance_symbol : (2 + distance_symbol % 2) << distance_bits;
  if (1 + base + distance_extra > writer->output_size)
    return;
  guint length_bits = gpf_deflate_get_extra_bit_count(symbol);
  guint length_extra = draw_below(writer, 1u << length_bits);
  write_symbol(writer, literals, symbol);
  write_bits(writer, length_extra, length_bits);
  write_symbol(writer, distances, distance_symbol);
  write_bits(writer, distance_extra, distance_bits);
  writer->output_size += length_bases[symbol - GPF_DEFLATE_FIRST_LENGTH_SYMBOL] + length_extra;
}

static void write_block(StreamWriter *writer, guint symbol_count) {
  guint type = draw_below(writer, 4) == 0 ? draw_below(writer, 2) : GPF_DEFLATE_DYNAMIC_BLOCK;
  write_bits(writer, type, 2);
  if (type == 0) {
    guint size = MIN(symbol_count, GPF_DEFLATE_MAX_STORED_BYTES);
    write_bits(writer, g_rand_int(writer->random), -writer->bit_count % 8);
    write_bits(writer, size | ~size << 16, 32);
    for (guint i = 0; i < size; i++)
      write_bits(writer, g_rand_int(writer->random), 8);
    writer->output_size += size;
    return;
  }

  Code literals = {};
  Code distances = {};
  if (type == GPF_DEFLATE_FIXED_BLOCK)
    make_fixed_codes(&literals, &distances);
  else
    write_dynamic_header(writer, &literals, &distances);
  for (guint i = 0; i < symbol_count; i++) {
    guint symbol = literals.symbols[draw_below(writer, literals.symbol_count)];
    if (symbol < GPF_DEFLATE_END_OF_BLOCK) {
      write_symbol(writer, &literals, symbol);
      writer->output_size++;
    } else if (symbol > GPF_DEFLATE_END_OF_BLOCK && distances.symbol_count > 0) {
      write_match(writer, &literals, &distances, symbol);
    }
  }
  write_symbol(writer, &literals, GPF_DEFLATE_END_OF_BLOCK);
}

GBytes *inflate_generate_stream(GRand *random, guint block_count, guint max_block_symbols) {
  StreamWriter writer = {random, .bytes = g_byte_array_new()};
  for (guint i = 1; i <= block_count; i++) {
    write_bits(&writer, i == block_count, 1);
    write_block(&writer, draw_below(&writer, 6) == 0 ? 0 : draw_below(&writer, max_block_symbols));
  }
  return g_byte_array_free_to_bytes(writer.bytes);
}

static void append_little_endian(GByteArray *file, guint32 value, guint size) {
  for (guint i = 0; i < size; i++)
    g_byte_array_append(file, &(guint8){value >> 8 * i}, 1);
}

void gzip_append_member(GByteArray *file, GBytes *stream, guint8 flags) {
  const guint start = file->len;
  const guint8 fixed[] = {0x1f, 0x8b, 8, flags, 0x78, 0x56, 0x34, 0x12, 0, 3};
  g_byte_array_append(file, fixed, sizeof fixed);
  if (flags & GPF_GZIP_FLAG_EXTRA)
    g_byte_array_append(file, (const guint8 *)"\6\0AB\2\0\0\1", 8);
  if (flags & GPF_GZIP_FLAG_NAME)
    g_byte_array_append(file, (const guint8 *)"name.txt", sizeof "name.txt");
  if (flags & GPF_GZIP_FLAG_COMMENT)
    g_byte_array_append(file, (const guint8 *)"comment", sizeof "comment");
  if (flags & GPF_GZIP_FLAG_HEADER_CRC)
    append_little_endian(file, crc32(0, file->data + start, file->len - start), 2);

  gsize size;
  const guint8 *data = g_bytes_get_data(stream, &size);
  g_byte_array_append(file, data, size);
  gboolean is_valid;
  g_autoptr(GBytes) output = inflate_with_zlib(data, size, &is_valid, &size);
  g_assert_true(is_valid);
  data = g_bytes_get_data(output, &size);
  append_little_endian(file, crc32(0, data, size), 4);
  append_little_endian(file, size, 4);
}
