/* The CPU decompressor with each instruction set and several thread counts, against libbz2; and its
 * search and prescan against their references. */
#include "bzip2/decompress/cpu_stages.h"
#include "bzip2/decompress/prescan.h"
#include "bzip2/decompress/search.h"
#include "bzip2_oracle.h"
#include "runtime/isa.h"
#include "support.h"

typedef void (*FillFunc)(GRand *random, guint8 *data, gsize size);

/* Uses all list positions, including those that need an escape. */
static void fill_noise(GRand *random, guint8 *data, gsize size) {
  for (gsize i = 0; i < size; i++)
    data[i] = g_rand_int(random);
}

/* Gives codes of all lengths, and zero runs after list positions of any size. */
static void fill_skewed_copies(GRand *random, guint8 *data, gsize size) {
  for (gsize i = 0; i < size; i++)
    data[i] = i >= 700 && i % 700 < 400
                  ? data[i - 700]
                  : g_rand_int_range(random, 0, 2 << g_rand_int_range(random, 0, 8));
}

static void fill_runs(GRand *random, guint8 *data, gsize size) {
  for (gsize i = 0; i < size;) {
    gsize length = g_rand_int_range(random, 1, 2 << g_rand_int_range(random, 0, 10));
    guint8 value = g_rand_int_range(random, 0, 7);
    for (gsize end = MIN(size, i + length); i < end; i++)
      data[i] = value;
  }
}

/* The linked list has many cycles if the period divides the size. */
static void fill_periodic(GRand *random, guint8 *data, gsize size) {
  fill_noise(random, data, MIN(size, 100));
  for (gsize i = 100; i < size; i++)
    data[i] = data[i - 100];
}

static void fill_fibonacci(GRand *random, guint8 *data, gsize size) {
  for (gsize i = 0, length = 2, previous_length = 1; i < size; i++) {
    if (i == length + previous_length) {
      previous_length = length;
      length = i;
    }
    data[i] = i < 2 ? 'a' + i : data[i - length];
  }
}

static GByteArray *make_stream(GRand *random, FillFunc fill, gsize size, int level) {
  g_autofree guint8 *data = g_malloc(size);
  fill(random, data, size);
  return g_bytes_unref_to_array(bzip2_compress_with_libbz2(data, size, level));
}

/* Returns the error message, which must be the same for each instruction set, or nullptr. */
static char *check_with_each_isa(const GByteArray *stream, guint thread_count) {
  g_autoptr(GpfContext) context = gpf_context_new(thread_count);
  char *message = nullptr;
  for (GpfIsa isa = GPF_ISA_PORTABLE; isa <= GPF_ISA_AVX512; isa++) {
    gpf_set_max_isa(isa);
    if (gpf_get_isa() != isa)
      break;
    g_autofree char *previous_message = message;
    message = bzip2_check_against_libbz2(context, stream->data, stream->len, stream->len);
    if (isa > GPF_ISA_PORTABLE)
      g_assert_cmpstr(message, ==, previous_message);
  }
  return message;
}

static void flip_random_bit(GRand *random, GByteArray *stream) {
  guint offset = g_rand_int_range(random, GPF_BZ_HEADER_BYTES, stream->len);
  stream->data[offset] ^= 1 << g_rand_int_range(random, 0, 8);
}

/* The sizes are around those of vectors, buckets and pages. */
static void test_blocks_of_any_size(void) {
  static const FillFunc fills[] = {fill_noise, fill_skewed_copies, fill_runs, fill_periodic,
                                   fill_fibonacci};
  static const gsize sizes[] = {1, 2, 4, 5, 31, 32, 33, 40, 511, 512, 513, 1088, 1089, 4000, 40000};
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (gsize i = 0; i < G_N_ELEMENTS(fills); i++) {
    for (gsize j = 0; j < G_N_ELEMENTS(sizes); j++) {
      g_autoptr(GByteArray) stream = make_stream(random, fills[i], sizes[j], 1);
      g_assert_null(check_with_each_isa(stream, 1));
    }
  }
}

/* A mutation of the symbols usually gives a linked list of several cycles. */
static void test_one_block_on_several_threads(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint thread_count = 2; thread_count <= 16; thread_count += 7) {
    g_autoptr(GByteArray) stream =
        make_stream(random, thread_count % 2 ? fill_skewed_copies : fill_noise, 390000, 4);
    g_assert_null(check_with_each_isa(stream, thread_count));
    flip_random_bit(random, stream);
    bzip2_repair_block_crc(stream->data, stream->len);
    g_autofree char *message = check_with_each_isa(stream, thread_count);
    g_assert_nonnull(message);
  }
}

/* The output fits in the first buffer, in the second, or in neither. */
static void test_blocks_of_any_expansion(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (gsize size = 3000; size < 4000000; size *= 4) {
    g_autoptr(GByteArray) stream = make_stream(random, fill_runs, size, 9);
    g_assert_null(check_with_each_isa(stream, 2));
  }
}

static void test_mutated_blocks_with_valid_crc(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  int combined_crc_error_count = 0;
  for (int i = 0; i < 200; i++) {
    g_autoptr(GByteArray) stream = make_stream(random, i % 2 ? fill_runs : fill_skewed_copies,
                                               g_rand_int_range(random, 1, 8000), 1);
    flip_random_bit(random, stream);
    bzip2_repair_block_crc(stream->data, stream->len);
    g_autofree char *message = check_with_each_isa(stream, 1);
    combined_crc_error_count += message && strstr(message, "combined CRC");
  }
  g_assert_cmpint(combined_crc_error_count, >, 50);
}

/* The back ends give the same error messages only if they agree on each prescan. */
static void test_prescan_matches_gpu_prescan(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CPU);
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  g_autofree GpfBzTables *tables = g_new(GpfBzTables, 1);
  g_autofree GpfBzChunk *chunks = g_new(GpfBzChunk, GPF_BZ_MAX_CHUNKS);
  guint seen_statuses = 0;
  for (int i = 0; i < 1500; i++) {
    gpf_set_max_isa(i % 2 ? GPF_ISA_PORTABLE : GPF_ISA_AVX512);
    g_autoptr(GByteArray) stream = make_stream(
        random, fill_skewed_copies, g_rand_int_range(random, 1, i % 50 ? 400 : 30000), 1);
    for (int j = 0; j < i % 3; j++)
      flip_random_bit(random, stream);
    g_autoptr(GpfBytes) window = gpf_bytes_wrap(stream->data, stream->len, nullptr, nullptr);
    GpfBzSpan span = {8 * GPF_BZ_HEADER_BYTES, 8 * stream->len - g_rand_int_range(random, 0, 120)};

    GpfBzPrescan expected = gpf_bz_prescan_block(window->data, window->size, span, tables, chunks);
    GpfBzPrescan actual;
    GpfBzSymbols symbols;
    g_assert_true(gpf_bz_decode_symbols(executor, window, span, &actual, &symbols, nullptr));
    g_clear_pointer(&symbols.bytes, gpf_bytes_unref);
    g_assert_cmpint(actual.status, ==, expected.status);
    if (expected.status != GPF_BZ_TRUNCATED)
      g_assert_cmpmem(&actual, sizeof actual, &expected, sizeof expected);
    seen_statuses |= 1U << expected.status;
  }
  for (GpfBzStatus status = GPF_BZ_OK; status <= GPF_BZ_NO_END_OF_BLOCK; status++)
    g_assert_true(seen_statuses >> status & 1 || status == GPF_BZ_NO_BYTE_VALUES);
}

static void test_magics_at_every_position(void) {
  enum { SIZE = 24 };
  for (guint32 i = 0; i < 2 * (8 * SIZE - GPF_BZ_MAGIC_BITS + 1); i++) {
    guint32 position = i / 2;
    guint64 bits = i % 2 ? GPF_BZ_END_MAGIC : GPF_BZ_BLOCK_MAGIC;
    guint8 data[SIZE] = {};
    for (guint32 bit = 0; bit < GPF_BZ_MAGIC_BITS; bit++)
      data[(position + bit) / 8] |= (bits >> (47 - bit) & 1) << (7 - (position + bit) % 8);

    for (gsize size = 0; size <= SIZE; size++) {
      g_autoptr(GpfBytes) window = gpf_bytes_wrap(data, size, nullptr, nullptr);
      gsize first = size * i % 5;
      gsize end = size - MIN(size, size * i % 11);
      g_autoptr(GArray) found = gpf_bz_find_magics(window, first, end);
      g_assert_cmpuint(found->len, ==,
                       position >= 8 * first && position < 8 * end &&
                           position + GPF_BZ_MAGIC_BITS <= 8 * size);
      if (found->len > 0)
        g_assert_cmpuint(g_array_index(found, GpfBzMagic, 0), ==,
                         gpf_bz_make_magic(position, i % 2));
    }
  }
}

static void run_on_cpu_only(gconstpointer test) {
  if (!test_skip_unless(GPF_BACKEND_CPU, "about the CPU back end"))
    ((void (*)(void))test)();
}

static void add_cpu_test(const char *path, void (*test)(void)) {
  g_test_add_data_func(path, (gconstpointer)test, run_on_cpu_only);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  add_cpu_test("/bunzip-cpu/blocks-of-any-size", test_blocks_of_any_size);
  add_cpu_test("/bunzip-cpu/one-block-on-several-threads", test_one_block_on_several_threads);
  add_cpu_test("/bunzip-cpu/blocks-of-any-expansion", test_blocks_of_any_expansion);
  add_cpu_test("/bunzip-cpu/mutated-blocks-with-valid-crc", test_mutated_blocks_with_valid_crc);
  add_cpu_test("/bunzip-cpu/prescan-matches-gpu-prescan", test_prescan_matches_gpu_prescan);
  add_cpu_test("/bunzip-cpu/magics-at-every-position", test_magics_at_every_position);
  return g_test_run();
}
