/* Each stage of the CUDA compressor against a sequential reference. */
#include "compress_kernels.h"
#include "compress_reference.h"
#include "compress_samples.h"
#include "support.h"

static void check_run_length(GpfExecutor *executor, GBytes *input, const GArray *segments,
                             guint limit) {
  const guint8 *data = g_bytes_get_data(input, nullptr);
  g_autoptr(GpfBytes) uploaded = test_upload(executor, data, g_bytes_get_size(input));
  GpfBatch batch = {
      .executor = executor, uploaded, (const GpfStreamSegment *)segments->data, segments->len};
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(BlockRange));
  g_autoptr(GArray) input_sizes = g_array_new(FALSE, FALSE, sizeof(gsize));
  g_autoptr(GpfBytes) block_data = run_rle_encode(&batch, limit, blocks, input_sizes);

  GByteArray *expected = g_byte_array_new();
  guint block_count = 0;
  for (const GpfStreamSegment *segment = batch.segments;
       segment < batch.segments + batch.segment_count; segment++) {
    for (gsize completed_bytes = 0; completed_bytes < segment->size; block_count++) {
      g_assert_cmpuint(block_count, <, blocks->len);
      BlockRange block = g_array_index(blocks, BlockRange, block_count);
      g_assert_cmpuint(block.start, ==, expected->len);
      gsize consumed = encode_runs_reference(data + segment->offset + completed_bytes,
                                             segment->size - completed_bytes, limit, expected);
      g_assert_cmpuint(g_array_index(input_sizes, gsize, block_count), ==, consumed);
      g_assert_cmpuint(block.start + block.size, ==, expected->len);
      completed_bytes += consumed;
    }
  }
  g_assert_cmpuint(blocks->len, ==, block_count);
  g_autoptr(GBytes) actual = test_download(block_data);
  g_autoptr(GBytes) expected_bytes = g_byte_array_free_to_bytes(expected);
  test_assert_equal(actual, expected_bytes);
}

static void test_rle_and_block_boundaries(void) {
  static const Sample samples[] = {SAMPLE_RUNS, SAMPLE_RUNS_OF_FOUR, SAMPLE_ONE_VALUE,
                                   SAMPLE_TWO_VALUES};
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (guint iteration = 0; iteration < 24; iteration++) {
    gsize size = iteration < 4 ? 8192 : g_rand_int_range(random, 1, 60000);
    g_autoptr(GBytes) input = sample_new(samples[iteration % G_N_ELEMENTS(samples)], random, size);
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(GpfStreamSegment));
    for (GpfStreamSegment segment = {0}; segment.offset < size; segment.offset += segment.size) {
      segment.size =
          iteration % 3 ? g_rand_int(random) % (1U << g_rand_int_range(random, 0, 16)) : size;
      segment.size = MIN(segment.size, size - segment.offset);
      g_array_append_val(segments, segment);
    }
    check_run_length(executor, input, segments, g_rand_int_range(random, 100, 6000));
  }
}

/* Contiguous blocks of every sample at each of these sizes. Some sizes are multiples of the
 * periods, and some are near the size limits of a small group and of a tile. */
static GByteArray *make_block_data(GArray *blocks, guint32 seed, gsize max_size) {
  const gsize sizes[] = {1, 2, 3, 33, 512, 513, 2520, 4096, 4097, max_size};
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  GByteArray *block_data = g_byte_array_new();
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
      g_autoptr(GBytes) data = sample_new(sample, random, sizes[i]);
      g_array_append_vals(blocks, &(BlockRange){block_data->len, sizes[i]}, 1);
      g_byte_array_append(block_data, g_bytes_get_data(data, nullptr), sizes[i]);
    }
  }
  return block_data;
}

static void check_block_sort(guint32 seed, gsize max_size) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(BlockRange));
  g_autoptr(GByteArray) block_data = make_block_data(blocks, seed, max_size);
  g_autoptr(GpfBytes) sorted = test_upload(executor, block_data->data, block_data->len);
  g_autofree guint32 *origins = g_new(guint32, blocks->len);
  run_block_sort(executor, sorted, blocks, origins);

  g_autoptr(GBytes) columns = test_download(sorted);
  g_autofree guint8 *expected = g_malloc(max_size);
  for (guint i = 0; i < blocks->len; i++) {
    BlockRange block = g_array_index(blocks, BlockRange, i);
    guint32 origin = sort_block_reference(block_data->data + block.start, block.size, expected);
    const guint8 *column = (const guint8 *)g_bytes_get_data(columns, nullptr) + block.start;
    if (origins[i] != origin || memcmp(column, expected, block.size) != 0)
      g_error("Block sort mismatch: block %u, size %u, seed %u.", i, block.size, seed);
  }
}

static void test_block_sort(void) {
  check_block_sort(1, 40320);
  check_block_sort(2, 25013);
}

static void test_move_to_front(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(BlockRange));
  g_autoptr(GByteArray) block_data = make_block_data(blocks, 3, 20000);
  g_autoptr(GpfBytes) sorted = test_upload(executor, block_data->data, block_data->len);
  g_autoptr(GPtrArray) symbols = run_move_to_front(executor, sorted, blocks);

  g_autoptr(GBytes) columns = test_download(sorted);
  for (guint i = 0; i < blocks->len; i++) {
    BlockRange block = g_array_index(blocks, BlockRange, i);
    g_autoptr(GArray) expected = move_to_front_reference(
        (const guint8 *)g_bytes_get_data(columns, nullptr) + block.start, block.size);
    const GArray *actual = symbols->pdata[i];
    g_assert_cmpmem(actual->data, 2 * actual->len, expected->data, 2 * expected->len);
  }
}

/* Sums the bits of a block's fields, given its byte values in `block_data`. Validates each
 * table. */
static guint32 count_block_bits_reference(const TestCoding *coding, const GArray *symbols,
                                          GBytes *block_data) {
  guint32 bit_count = 1 + 24 + 16 + 3 + 15;
  for (guint range = 0; range < 16; range++) {
    gboolean used = FALSE;
    for (guint value = 16 * range; value < 16 * range + 16; value++)
      used |= memchr(g_bytes_get_data(block_data, nullptr), value, g_bytes_get_size(block_data)) !=
              nullptr;
    bit_count += 16 * used;
  }
  guint alphabet_size = g_array_index(symbols, guint16, symbols->len - 1) + 1;
  for (guint table = 0; table < coding->table_count; table++) {
    const guint8 *lengths = coding->lengths[table];
    guint32 code_space = 0;
    for (guint i = 0; i < alphabet_size; i++) {
      g_assert_true(lengths[i] >= 1 && lengths[i] <= 17);
      code_space += 1U << (17 - lengths[i]);
      bit_count += 1 + (i ? 2 * ABS(lengths[i] - lengths[i - 1]) : 5);
    }
    g_assert_cmpuint(code_space, ==, 1U << 17);
  }
  guint8 list[] = {0, 1, 2, 3, 4, 5};
  for (guint i = 0; i < symbols->len; i++) {
    guint8 table = coding->selectors[i / 50];
    g_assert_cmpuint(table, <, coding->table_count);
    guint position = (guint8 *)memchr(list, table, sizeof list) - list;
    memmove(list + 1, list, position);
    list[0] = table;
    bit_count +=
        (i % 50 ? 0 : position + 1) + coding->lengths[table][g_array_index(symbols, guint16, i)];
  }
  return bit_count;
}

static void test_tables_and_block_size(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autofree TestCoding *coding = g_new(TestCoding, 1);
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    g_autoptr(GBytes) block_data = sample_new(sample, random, sample < 3 ? 70000 : 1U << sample);
    g_autoptr(GpfBytes) sorted =
        test_upload(executor, g_bytes_get_data(block_data, nullptr), g_bytes_get_size(block_data));
    g_autoptr(GArray) symbols = run_table_selection(executor, sorted, coding);
    g_assert_true(coding->table_count >= 2 && coding->table_count <= 6);
    g_assert_cmpuint(coding->bit_count, ==,
                     count_block_bits_reference(coding, symbols, block_data));
  }
}

static void test_block_sort_of_full_blocks(void) {
  if (!test_skip_unless_large())
    check_block_sort(5, 900000);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/compress/rle-and-block-boundaries", test_rle_and_block_boundaries);
  test_add("/compress/block-sort", test_block_sort);
  test_add("/compress/block-sort-of-full-blocks", test_block_sort_of_full_blocks);
  test_add("/compress/move-to-front", test_move_to_front);
  test_add("/compress/tables-and-block-size", test_tables_and_block_size);
  return g_test_run();
}
