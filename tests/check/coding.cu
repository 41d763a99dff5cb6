/* Huffman code construction and bit packing, which exist only on the GPU, against sequential
 * references. */
#include <algorithm>

#include "common/bit_writer.cuh"
#include "common/huffman.cuh"
#include "support.cuh"

using namespace gpf;

static __global__ void build_code(const uint32_t *counts, unsigned symbol_count, unsigned limit,
                                  UnusedSymbols unused, uint8_t *lengths, uint32_t *codes) {
  __shared__ HuffmanScratch scratch;
  compute_huffman_lengths(counts, symbol_count, limit, unused, lengths, scratch);
  assign_huffman_codes(lengths, symbol_count, codes, scratch);
}

static void run_huffman(GpfExecutor *executor, const guint32 *counts, guint symbol_count,
                        guint limit, gboolean code_unused, guint8 *lengths, guint32 *codes) {
  StreamScope scope(executor, nullptr);
  auto *device_lengths = scope.allocate<uint8_t>(symbol_count);
  auto *device_codes = scope.allocate<uint32_t>(symbol_count);
  scope.launch(build_code, {1, kWarpSize}, scope.upload(counts, symbol_count), symbol_count, limit,
               code_unused ? UnusedSymbols::kAssignCode : UnusedSymbols::kOmit, device_lengths,
               device_codes);
  scope.read(lengths, device_lengths, symbol_count);
  g_assert_true(scope.read(codes, device_codes, symbol_count));
}

template <BitOrder kOrder>
static __global__ void pack_bits(const uint32_t *values, const uint32_t *starts, unsigned count,
                                 unsigned values_per_thread, uint32_t *words) {
  unsigned first = min((blockIdx.x * blockDim.x + threadIdx.x) * values_per_thread, count);
  BitWriter<kOrder> writer(words, starts[first]);
  for (unsigned i = first; i < min(first + values_per_thread, count); i++)
    writer.put(values[i], starts[i + 1] - starts[i]);
  writer.finish();
}

/* Packs values[i] into the bits from starts[i] to starts[i + 1]. */
static void run_bit_writer(GpfExecutor *executor, gboolean high_first, const guint32 *values,
                           const guint32 *starts, guint count, guint values_per_thread,
                           guint32 *words) {
  StreamScope scope(executor, nullptr);
  size_t word_count = ceil_div(starts[count], 32);
  auto *packed = scope.allocate<uint32_t>(word_count);
  scope.fill(packed, 0, word_count);
  scope.launch(high_first ? pack_bits<BitOrder::kMsbFirst> : pack_bits<BitOrder::kLsbFirst>,
               {ceil_div(count, values_per_thread * kWarpSize), kWarpSize},
               scope.upload(values, count), scope.upload(starts, count + 1), count,
               values_per_thread, packed);
  g_assert_true(scope.read(words, packed, word_count));
}

/* The minimum cost of a length-limited code, by package-merge with a sort at each level. */
static guint64 compute_min_cost(const guint64 *weights, guint symbol_count, guint limit) {
  guint64 items[2 * kHuffmanMaxSymbols] = {0};
  guint item_count = 0;
  for (guint level = 0; level < limit; level++) {
    for (guint i = 0; i < item_count / 2; i++)
      items[i] = items[2 * i] + items[2 * i + 1];
    memcpy(items + item_count / 2, weights, symbol_count * sizeof *weights);
    item_count = item_count / 2 + symbol_count;
    std::sort(items, items + item_count);
  }
  guint64 cost = 0;
  for (guint i = 0; i + 2 < 2 * symbol_count; i++)
    cost += items[i];
  return cost;
}

static void check_code(GpfExecutor *executor, const guint32 *counts, guint symbol_count,
                       guint limit, gboolean code_unused) {
  guint8 lengths[kHuffmanMaxSymbols];
  guint32 codes[kHuffmanMaxSymbols];
  run_huffman(executor, counts, symbol_count, limit, code_unused, lengths, codes);

  guint64 weights[kHuffmanMaxSymbols] = {0};
  guint expected_count = 0;
  guint coded_count = 0;
  guint64 cost = 0;
  for (guint i = 0; i < symbol_count; i++) {
    if (counts[i] > 0 || code_unused) {
      weights[expected_count++] = counts[i];
      g_assert_cmpuint(lengths[i], >, 0);
    }
    coded_count += lengths[i] > 0;
    cost += (guint64)counts[i] * lengths[i];
    g_assert_cmpuint(lengths[i], <=, limit);
  }
  g_assert_cmpuint(coded_count, ==, MAX(expected_count, 2));
  g_assert_cmpuint(cost, ==, compute_min_cost(weights, coded_count, limit));

  guint32 code = 0;
  for (guint length = 1; length <= limit; length++) {
    code *= 2;
    for (guint i = 0; i < symbol_count; i++)
      if (lengths[i] == length)
        g_assert_cmpuint(codes[i], ==, code++);
  }
  g_assert_cmpuint(code, ==, 1u << limit);
}

static void test_codes_are_optimal_complete_and_canonical(void) {
  static const struct {
    guint symbols, limit;
    gboolean code_unused;
  } configurations[] = {{288, 15, FALSE}, {30, 15, FALSE}, {19, 7, FALSE}, {258, 17, TRUE}};
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);

  for (guint iteration = 0; iteration < 400; iteration++) {
    guint configuration = iteration % G_N_ELEMENTS(configurations);
    guint symbol_count = iteration % 3 ? configurations[configuration].symbols
                                       : (guint)g_rand_int_range(random, 2, 20);
    guint sample_count =
        iteration < 12 ? iteration / 4 : (guint)g_rand_int_range(random, 0, 4 * symbol_count);
    guint spread = g_rand_int_range(random, 1, 16);
    guint32 counts[kHuffmanMaxSymbols] = {0};
    for (guint i = 0; i < sample_count; i++)
      counts[g_rand_int_range(random, 0, symbol_count)] =
          g_rand_int_range(random, 1, 1 + (1 << g_rand_int_range(random, 0, spread)));
    check_code(executor, counts, symbol_count, configurations[configuration].limit,
               configurations[configuration].code_unused);
  }
}

static void test_fibonacci_counts_respect_length_limit(void) {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  guint32 counts[kHuffmanMaxSymbols] = {1, 1};
  for (guint i = 2; i < 32; i++)
    counts[i] = counts[i - 1] + counts[i - 2];
  check_code(executor, counts, 19, 7, FALSE);
  check_code(executor, counts, 288, 15, FALSE);
  check_code(executor, counts, 258, 17, TRUE);
}

static void test_bits_are_packed_in_both_orders(void) {
  enum { COUNT = 1000 };
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint iteration = 0; iteration < 20; iteration++) {
    gboolean high_first = iteration % 2;
    guint32 values[COUNT];
    guint32 starts[COUNT + 1] = {iteration};
    guint8 expected[4 * COUNT + 4] = {0};
    for (guint i = 0; i < COUNT; i++) {
      guint bit_count = g_rand_int_range(random, 0, 33);
      values[i] = (guint64)g_rand_int(random) >> (32 - bit_count);
      starts[i + 1] = starts[i] + bit_count;
      for (guint bit = 0, position = starts[i]; bit < bit_count; bit++, position++)
        expected[position / 8] |= high_first ? (values[i] >> (bit_count - 1 - bit) & 1)
                                                   << (7 - position % 8)
                                             : (values[i] >> bit & 1) << position % 8;
    }
    guint32 words[COUNT + 1] = {0};
    run_bit_writer(executor, high_first, values, starts, COUNT, 1 + iteration / 2, words);
    g_assert_cmpmem(words, sizeof words, expected, sizeof expected);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/huffman/optimal-complete-canonical", test_codes_are_optimal_complete_and_canonical);
  test_add("/huffman/fibonacci", test_fibonacci_counts_respect_length_limit);
  test_add("/bits/both-orders", test_bits_are_packed_in_both_orders);
  return g_test_run();
}
