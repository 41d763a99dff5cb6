/* Each stage of bzip2 decompression on the GPU against a sequential reference. */
#include "bunzip_kernels.h"
#include "bzip2/decompress/backend.h"
#include "bzip2_oracle.h"
#include "support.h"

/* Around the sizes of rows, chunks, pages, tiles and a whole block. */
static const gsize sizes[] = {1, 2, 4, 5, 31, 32, 33, 64, 400, 1024, 4096, 4097, 16384, 99981};

/* Each byte repeats the previous one with probability `repeat_probability` / 16. */
static GBytes *make_bytes(GRand *random, gsize size, int value_count, int repeat_probability) {
  guint8 *bytes = g_malloc(size);
  for (gsize i = 0; i < size; i++)
    bytes[i] = i > 0 && g_rand_int_range(random, 0, 16) < repeat_probability
                   ? bytes[i - 1]
                   : g_rand_int_range(random, 0, value_count);
  return g_bytes_new_take(bytes, size);
}

static int compare_words(gconstpointer a, gconstpointer b) {
  return *(const gint32 *)a - *(const gint32 *)b;
}

static void test_magics_at_every_shift(void) {
  enum { COUNT = 20000, SPACING = 49, SIZE = COUNT * SPACING / 8 };
  g_autofree guint8 *data = g_malloc0(SIZE);
  g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(GpfBzMagic));
  for (guint32 i = 0; i < COUNT; i++) {
    gboolean is_end_magic = i % 3 == 0;
    gboolean is_corrupt = i % 11 == 5;
    guint64 bits = (is_end_magic ? GPF_BZ_END_MAGIC : GPF_BZ_BLOCK_MAGIC) ^ (guint64)is_corrupt
                                                                                << i % 48;
    guint32 start = i * SPACING + 1; /* the last magic ends at the end of the data */
    for (guint32 bit = 0; bit < GPF_BZ_MAGIC_BITS; bit++)
      data[(start + bit) / 8] |= (bits >> (47 - bit) & 1) << (7 - (start + bit) % 8);
    GpfBzMagic magic = gpf_bz_make_magic(start, is_end_magic);
    g_array_append_vals(expected, &magic, !is_corrupt);
  }

  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GpfBytes) whole = test_upload(executor, data, SIZE);
  for (guint truncated_bytes = 0; truncated_bytes <= 1; truncated_bytes++) {
    g_autoptr(GpfBytes) window = gpf_bytes_slice(whole, 0, SIZE - truncated_bytes);
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(GpfBzMagic));
    g_assert_true(gpf_bz_decoder_cuda.find_magics(executor, window, found, nullptr));
    g_array_sort(found, compare_words);
    g_assert_cmpmem(found->data, 4 * found->len, expected->data,
                    4 * (expected->len - truncated_bytes));
  }
}

static int compare_rotations(gconstpointer a, gconstpointer b, gpointer size) {
  return memcmp(*(guint8 *const *)a, *(guint8 *const *)b, *(gsize *)size);
}

static GBytes *compute_last_column(const guint8 *block_data, gsize size) {
  g_autoptr(GByteArray) doubled = g_byte_array_new();
  g_byte_array_append(g_byte_array_append(doubled, block_data, size), block_data, size);
  g_autoptr(GPtrArray) rotations = g_ptr_array_new();
  for (gsize i = 0; i < size; i++)
    g_ptr_array_add(rotations, doubled->data + i);
  g_ptr_array_sort_with_data(rotations, compare_rotations, &size);
  guint8 *column = g_malloc(size);
  for (gsize i = 0; i < size; i++)
    column[i] = ((guint8 *)rotations->pdata[i])[size - 1];
  return g_bytes_new_take(column, size);
}

static void test_inverse_mtf_matches_reference(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (gsize i = 0; i < 2 * G_N_ELEMENTS(sizes); i++) {
    /* Without runs of four, run-length encoding is the identity. Copies create runs in the
     * column. */
    gsize size = sizes[i / 2];
    g_autofree guint8 *block_data = g_malloc(size);
    for (gsize index = 0; index < size; index++) {
      block_data[index] =
          i % 2 && index >= 50 && index % 97 ? block_data[index - 50] : g_rand_int(random);
      block_data[index] += index >= 3 && block_data[index] == block_data[index - 3];
    }
    g_autoptr(GBytes) compressed = bzip2_compress_with_libbz2(block_data, size, 1);
    g_autoptr(GpfBytes) stream =
        test_upload(executor, g_bytes_get_data(compressed, nullptr), g_bytes_get_size(compressed));
    g_autoptr(GBytes) actual = run_inverse_mtf(executor, stream);
    g_autoptr(GBytes) expected = compute_last_column(block_data, size);
    test_assert_equal(actual, expected);
  }
}

static GBytes *invert_block_sort_reference(const guint8 *column, gsize size, guint origin) {
  g_autofree guint32 *next_rows = g_new(guint32, size);
  for (guint value = 0, row = 0; value < 256; value++)
    for (gsize i = 0; i < size; i++)
      if (column[i] == value)
        next_rows[row++] = i;
  GByteArray *block_data = g_byte_array_new();
  guint row = origin;
  do {
    row = next_rows[row];
    g_byte_array_append(block_data, &column[row], 1);
  } while (row != origin);
  return g_byte_array_free_to_bytes(block_data);
}

/* A random column has cycles of all lengths. */
static void test_inverse_block_sort_matches_reference(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (gsize i = 0; i < 3 * G_N_ELEMENTS(sizes); i++) {
    gsize size = sizes[i / 3];
    g_autoptr(GBytes) column = make_bytes(random, size, 1 << 4 * (i % 3), i % 2 * 14);
    guint origin = i % 4 ? g_rand_int_range(random, 0, size) : (gint32)size - 1;
    g_autoptr(GBytes) actual = run_inverse_block_sort(executor, column, origin);
    g_autoptr(GBytes) expected =
        invert_block_sort_reference(g_bytes_get_data(column, nullptr), size, origin);
    test_assert_equal(actual, expected);
  }
}

static GBytes *decode_runs_reference(const guint8 *block_data, gsize size,
                                     gboolean *missing_run_count) {
  GString *data = g_string_new("");
  int run = 0;
  for (gsize i = 0; i < size; i++) {
    for (int copies = run == 4 ? block_data[i] : 1; copies > 0; copies--)
      g_string_append_c(data, block_data[run == 4 ? i - 1 : i]);
    run = run == 4 ? 0 : run > 0 && block_data[i] == block_data[i - 1] ? run + 1 : 1;
  }
  *missing_run_count = run == 4;
  return g_string_free_to_bytes(data);
}

static void test_rle_decode_matches_reference(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(test_get_backend());
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (gsize i = 0; i < 4 * G_N_ELEMENTS(sizes); i++) {
    gsize size = sizes[i / 4];
    g_autoptr(GBytes) block_data = make_bytes(random, size, i % 2 ? 6 : 256, 4 + i % 4 * 4);
    gboolean missing_run_count[2];
    g_autoptr(GBytes) actual = run_rle_decode(executor, block_data, &missing_run_count[0]);
    g_autoptr(GBytes) expected =
        decode_runs_reference(g_bytes_get_data(block_data, nullptr), size, &missing_run_count[1]);
    test_assert_equal(actual, expected);
    g_assert_cmpint(missing_run_count[0], ==, missing_run_count[1]);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/bunzip/magics-at-every-shift", test_magics_at_every_shift);
  test_add("/bunzip/inverse-mtf", test_inverse_mtf_matches_reference);
  test_add("/bunzip/inverse-block-sort", test_inverse_block_sort_matches_reference);
  test_add("/bunzip/rle-decode", test_rle_decode_matches_reference);
  return g_test_run();
}
