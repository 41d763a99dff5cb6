/* Each stage of the CPU compressor against a sequential reference, with each instruction set. */
#include "bzip2/compress/cpu/block_sort.h"
#include "bzip2/compress/cpu/stages.h"
#include "compress_reference.h"
#include "compress_samples.h"
#include "runtime/isa.h"
#include "support.h"

#define PADDING_BYTES 64

/* For the condition of a loop over the instruction sets. The last one is the default. */
static gboolean select_isa(GpfIsa isa) {
  gpf_set_max_isa(MIN(isa, GPF_ISA_AVX512));
  return isa <= GPF_ISA_AVX512;
}

static void check_run_length(GBytes *input, guint limit) {
  gsize size = g_bytes_get_size(input);
  g_autofree guint8 *data = g_memdup2(g_bytes_get_data(input, nullptr), size); /* no padding */
  for (gsize offset = 0; offset < size;) {
    g_autoptr(GByteArray) expected = g_byte_array_new();
    gsize input_size = encode_runs_reference(data + offset, size - offset, limit, expected);
    g_autofree guint8 *actual = g_malloc(expected->len + PADDING_BYTES);
    for (GpfIsa isa = GPF_ISA_PORTABLE; select_isa(isa); isa++) {
      GpfBzExtent extent = gpf_bz_measure_runs(data + offset, size - offset, limit);
      g_assert_cmpuint(extent.input_size, ==, input_size);
      gpf_bz_encode_runs(data + offset, input_size, actual);
      g_assert_cmpmem(actual, extent.encoded_size, expected->data, expected->len);
    }
    offset += input_size;
  }
}

static void test_run_length_encoding(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (guint i = 0; i < 10 * SAMPLE_COUNT; i++) {
    g_autoptr(GBytes) input =
        sample_new(i % SAMPLE_COUNT, random, g_rand_int_range(random, 1, 40000));
    check_run_length(input, g_rand_int_range(random, 5, 3000));
  }
}

/* Sorts the slices from the last, since they must not depend on each other. Returns the origin. */
static guint32 sort_block(const guint8 *block_data, guint32 size, guint slice_count,
                          guint8 *column) {
  guint8 *workspace = g_aligned_alloc(1, gpf_bz_get_sorter_workspace_size(size), 64);
  GpfBzSorter sorter;
  gpf_bz_init_sorter(&sorter, size, workspace);
  memcpy(sorter.text, block_data, size);
  gpf_bz_distribute_rotations(&sorter);
  for (guint slice = slice_count; slice-- > 0;)
    gpf_bz_sort_buckets(&sorter, slice, slice_count);
  GpfBzBlockInfo info;
  memcpy(column, gpf_bz_induce_last_column(&sorter, &info), size);
  g_aligned_free(workspace);
  return info.origin;
}

static void check_block_sort(const guint8 *block_data, guint32 size) {
  g_autofree guint8 *expected = g_malloc(size);
  g_autofree guint8 *actual = g_malloc(size);
  guint32 expected_origin = sort_block_reference(block_data, size, expected);
  for (GpfIsa isa = GPF_ISA_PORTABLE; select_isa(isa); isa++) {
    g_assert_cmpuint(sort_block(block_data, size, 1 + isa * 3, actual), ==, expected_origin);
    g_assert_cmpmem(actual, size, expected, size);
  }
}

static void test_block_sort_of_all_short_strings(void) {
  for (guint size = 1, string_count = 3; size <= 8; size++, string_count *= 3) {
    for (guint number = 0; number < string_count; number++) {
      guint8 block_data[8];
      for (guint i = 0, digits = number; i < size; i++, digits /= 3)
        block_data[i] = (guint8[]){0, 128, 255}[digits % 3];
      check_block_sort(block_data, size);
    }
  }
}

static void test_block_sort_of_samples(void) {
  static const gsize sizes[] = {33, 63, 64, 65, 512, 2520, 4097, 20160};
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (Sample sample = 0; sample < SAMPLE_COUNT; sample++) {
    for (guint i = 0; i < G_N_ELEMENTS(sizes); i++) {
      g_autoptr(GBytes) block_data = sample_new(sample, random, sizes[i]);
      check_block_sort(g_bytes_get_data(block_data, nullptr), sizes[i]);
    }
  }
}

/* Copies of earlier ranges, and monotonic ranges, which separate two LMS rotations by a long
 * context. Half of the blocks are whole periods, so they have equal rotations. */
static void test_block_sort_of_repeats(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  for (guint iteration = 0; iteration < 600; iteration++) {
    guint period = 1 + g_rand_int(random) % (2U << iteration % 11);
    guint size = period * (iteration % 2 ? 1 : g_rand_int_range(random, 2, 3 + 2000 / period));
    g_autofree guint8 *block_data = g_malloc(size);
    for (guint i = 0; i < period;) {
      guint end = i + 1 + g_rand_int(random) % (1U << g_rand_int_range(random, 0, 9));
      guint distance = g_rand_int_range(random, 0, 3) ? g_rand_int_range(random, 0, i + 1) : 0;
      int step = g_rand_int_range(random, -1, 2), value = g_rand_int_range(random, 126, 130);
      for (; i < MIN(end, period); i++, value += step)
        block_data[i] = distance ? block_data[i - distance] : value;
    }
    for (guint i = period; i < size; i++)
      block_data[i] = block_data[i - period];
    check_block_sort(block_data, size);
  }
}

static void check_inverse(const guint8 *column, guint32 size, guint32 origin,
                          const guint8 *block_data) {
  g_autofree guint8 *actual = invert_block_sort_reference(column, size, origin);
  g_assert_cmpmem(actual, size, block_data, size);
}

/* A quadratic sort would need minutes for each of these, and exceed the test's timeout. */
static void test_block_sort_of_worst_cases(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  g_autofree guint8 *column = g_malloc(GPF_BZ_MAX_BLOCK_BYTES);
  for (Sample sample = SAMPLE_ONE_VALUE; sample < SAMPLE_COUNT; sample++) {
    g_autoptr(GBytes) block_data = sample_new(sample, random, GPF_BZ_MAX_BLOCK_BYTES);
    const guint8 *data = g_bytes_get_data(block_data, nullptr);
    for (GpfIsa isa = GPF_ISA_PORTABLE; select_isa(isa); isa++) {
      guint32 size = GPF_BZ_MAX_BLOCK_BYTES - isa;
      check_inverse(column, size, sort_block(data, size, 1, column), data);
    }
  }
}

static void test_move_to_front(void) {
  static const guint value_counts[] = {1, 2, 9, 64, 65, 127, 128, 129, 255, 256};
  g_autoptr(GRand) random = g_rand_new_with_seed(5);
  for (guint iteration = 0; iteration < 8 * G_N_ELEMENTS(value_counts); iteration++) {
    guint size = g_rand_int_range(random, 1, 12000);
    g_autofree guint8 *padded_column = g_malloc(size + 2 * PADDING_BYTES);
    guint8 *column = padded_column + PADDING_BYTES;
    GpfBzBlockInfo info = {};
    for (guint i = 0; i < size;) {
      guint8 byte = 77 * g_rand_int_range(random, 0, value_counts[iteration / 8]);
      guint run_length = 1 + g_rand_int(random) % (1U << 2 * (iteration % 8));
      info.used_bytes[byte / 32] |= 1U << byte % 32;
      for (; run_length > 0 && i < size; run_length--)
        column[i++] = byte;
    }
    g_autoptr(GArray) expected = move_to_front_reference(column, size);
    g_autofree guint16 *actual = g_new(guint16, size + 64);
    for (GpfIsa isa = GPF_ISA_PORTABLE; select_isa(isa); isa++) {
      gpf_bz_move_to_front(column, size, &info, actual);
      g_assert_cmpmem(actual, 2 * info.symbol_count, expected->data, 2 * expected->len);
    }
  }
}

/* The cost of an unlimited Huffman code. Sets `max_length` to its longest code. */
static guint64 compute_huffman_cost(const guint32 *weights, guint symbol_count, guint *max_length) {
  guint64 nodes[GPF_BZ_MAX_SYMBOLS], cost = 0; /* the weight, above 16 bits of height */
  for (guint i = 0; i < symbol_count; i++)
    nodes[i] = (guint64)weights[i] << 16;
  for (guint node_count = symbol_count; node_count > 1; node_count--) {
    for (guint last = node_count - 1; last + 2 >= node_count && last > 0; last--) {
      for (guint i = 0; i < last; i++) {
        guint64 low = MIN(nodes[i], nodes[last]);
        nodes[i] = MAX(nodes[i], nodes[last]);
        nodes[last] = low;
      }
    }
    guint64 *pair = nodes + node_count - 2, weight = (pair[0] >> 16) + (pair[1] >> 16);
    *max_length = MAX(pair[0] & 0xffff, pair[1] & 0xffff) + 1;
    pair[0] = weight << 16 | *max_length;
    cost += weight;
  }
  return cost;
}

static void test_code_lengths(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(6);
  for (guint symbol_count = 3; symbol_count <= GPF_BZ_MAX_SYMBOLS; symbol_count++) {
    guint32 weights[GPF_BZ_MAX_SYMBOLS];
    for (guint i = 0; i < symbol_count; i++)
      weights[i] = 1 + g_rand_int(random) % (1U << g_rand_int(random) % (1 + symbol_count % 18));
    guint8 lengths[GPF_BZ_MAX_SYMBOLS];
    gpf_bz_compute_code_lengths(weights, symbol_count, lengths);
    guint64 cost = 0, code_space = 0;
    for (guint i = 0; i < symbol_count; i++) {
      g_assert_true(lengths[i] >= 1 && lengths[i] <= 17);
      cost += (guint64)weights[i] * lengths[i];
      code_space += 1U << (17 - lengths[i]);
    }
    g_assert_cmpuint(code_space, ==, 1U << 17);
    guint max_length = 0;
    guint64 unlimited_cost = compute_huffman_cost(weights, symbol_count, &max_length);
    g_assert_cmpuint(cost, <=, unlimited_cost + (max_length > 17 ? unlimited_cost / 1000 : 0));
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/compress-cpu/run-length-encoding", test_run_length_encoding);
  test_add("/compress-cpu/block-sort/all-short-strings", test_block_sort_of_all_short_strings);
  test_add("/compress-cpu/block-sort/samples", test_block_sort_of_samples);
  test_add("/compress-cpu/block-sort/repeats", test_block_sort_of_repeats);
  test_add("/compress-cpu/block-sort/worst-cases", test_block_sort_of_worst_cases);
  test_add("/compress-cpu/move-to-front", test_move_to_front);
  test_add("/compress-cpu/code-lengths", test_code_lengths);
  return g_test_run();
}
