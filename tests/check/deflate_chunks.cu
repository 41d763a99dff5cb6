/* The paths of the GPU's chunk encoder that a large GPU does not take, against the CPU's bytes. */
#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "deflate/chunks/encoder.cuh"
#include "deflate/chunks/lane_order.cuh"
#include "deflate/encoder.h"
#include "support.cuh"

extern "C" {
#include "compress_samples.h"
}

using namespace gpf;
using namespace gpf::deflate::chunks;
using Bytes = std::vector<uint8_t>;

static Bytes encode_on_cpu(const GpfDeflateChunk &chunk, unsigned level) {
  std::vector<uint64_t> scratch(gpf_deflate_get_scratch_size(chunk.size) / sizeof(uint64_t) + 1);
  Bytes output(gpf_deflate_get_max_output_size(chunk.size));
  output.resize(gpf_deflate_encode_chunk(&chunk, level, scratch.data(), output.data()));
  return output;
}

static Bytes encode_on_gpu(GpfExecutor *executor, GpfDeflateChunk chunk, unsigned level,
                           size_t shared_memory_limit) {
  StreamScope scope(executor, nullptr);
  chunk.data = scope.upload(chunk.data - chunk.history_size, chunk.history_size + chunk.size) +
               chunk.history_size;
  const Encoder encoder(scope, {&chunk, 1}, level, shared_memory_limit);
  g_assert_true(scope.wait());
  Bytes output(encoder.get_compressed_size(0));
  auto *device_output = scope.allocate<uint8_t>(output.size());
  scope.fill(device_output, 0, output.size());
  const uint32_t offset = 0;
  encoder.pack(&offset, device_output);
  g_assert_true(scope.read(output.data(), device_output, output.size()));
  return output;
}

static void test_turing_shared_memory_gives_the_same_bytes() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (Sample sample : {SAMPLE_TEXT, SAMPLE_RECORDS})
    for (unsigned level : {1, 7}) {
      constexpr unsigned kHistorySize = GPF_DEFLATE_WINDOW_BYTES, kSize = 5 * kTileBytes + 3;
      g_autoptr(GBytes) input = sample_new(sample, random, kHistorySize + kSize);
      const GpfDeflateChunk chunk = {
          static_cast<const uint8_t *>(g_bytes_get_data(input, nullptr)) + kHistorySize, kSize,
          kHistorySize, false};
      g_assert_true(encode_on_gpu(executor, chunk, level, 64 * GPF_KIB) ==
                    encode_on_cpu(chunk, level));
    }
}

struct LaneOperations {
  unsigned addresses[kWarpSize], results[kWarpSize];
};
constexpr unsigned kFirstValue = 100;

/* One warp per set of operations. */
static __global__ void restore_results(LaneOperations *cases) {
  LaneOperations &operations = cases[blockIdx.x];
  operations.results[threadIdx.x] =
      restore_lane_order(operations.addresses[threadIdx.x], kFirstValue + threadIdx.x,
                         operations.results[threadIdx.x]);
}

/* Each address initially holds its own number. */
static void run_in_order(LaneOperations &operations, const std::array<unsigned, kWarpSize> &lanes) {
  std::array<unsigned, kFirstValue> memory;
  std::iota(memory.begin(), memory.end(), 0);
  for (unsigned lane : lanes) {
    unsigned &value = memory[operations.addresses[lane]];
    operations.results[lane] = value;
    value = std::max(value, kFirstValue + lane);
  }
}

static void test_any_lane_order_gives_the_ascending_results() {
  std::vector<LaneOperations> expected(kFirstValue), actual(kFirstValue);
  for (unsigned i = 0; i < expected.size(); i++) {
    std::mt19937 random(i);
    std::array<unsigned, kWarpSize> lanes;
    std::iota(lanes.begin(), lanes.end(), 0);
    for (unsigned &address : expected[i].addresses)
      address = random() % (i + 1);
    run_in_order(expected[i], lanes);
    actual[i] = expected[i];
    std::shuffle(lanes.begin(), lanes.end(), random);
    run_in_order(actual[i], lanes);
  }
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  StreamScope scope(executor, nullptr);
  LaneOperations *cases = scope.upload(actual.data(), actual.size());
  scope.launch(restore_results, {unsigned(actual.size()), kWarpSize}, cases);
  g_assert_true(scope.read(actual.data(), cases, actual.size()));
  const size_t byte_count = actual.size() * sizeof(LaneOperations);
  g_assert_cmpmem(actual.data(), byte_count, expected.data(), byte_count);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/deflate-chunks/turing", test_turing_shared_memory_gives_the_same_bytes);
  test_add("/deflate-chunks/lane-order", test_any_lane_order_gives_the_ascending_results);
  return g_test_run();
}
