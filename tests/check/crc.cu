/* The CRC-32 kernel against the published check values and a bitwise reference. */
#include <algorithm>
#include <vector>

#include "common/crc.cuh"
#include "support.cuh"

static uint32_t compute_reference_crc(GpfCrcOrder order, const uint8_t *data, size_t size) {
  uint32_t crc = 0xffffffff;
  for (size_t i = 0; i < size; i++) {
    crc ^= order == GPF_CRC_PNG ? data[i] : uint32_t(data[i]) << 24;
    for (int bit = 0; bit < 8; bit++)
      crc = order == GPF_CRC_PNG ? crc >> 1 ^ (crc & 1) * 0xedb88320
                                 : crc << 1 ^ (crc >> 31) * 0x04c11db7;
  }
  return ~crc;
}

static std::vector<uint32_t> run_crc_kernel(gpf::StreamScope &scope, GpfCrcOrder order,
                                            const std::vector<GpfCrcRange> &ranges) {
  std::vector<uint32_t> crcs(ranges.size());
  auto *device_crcs = scope.allocate<uint32_t>(crcs.size());
  gpf::compute_crcs(scope, order, scope.upload(ranges.data(), ranges.size()), ranges.size(),
                    std::ranges::max(ranges, {}, &GpfCrcRange::size).size, device_crcs);
  g_assert_true(scope.read(crcs.data(), device_crcs, crcs.size()));
  return crcs;
}

static void test_check_values() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  gpf::StreamScope scope(executor, nullptr);
  const uint8_t digits[] = "123456789";
  const std::vector<GpfCrcRange> ranges = {{scope.upload(digits, 9), 9}};
  g_assert_cmphex(run_crc_kernel(scope, GPF_CRC_BZIP2, ranges)[0], ==, 0xfc891918);
  g_assert_cmphex(run_crc_kernel(scope, GPF_CRC_PNG, ranges)[0], ==, 0xcbf43926);
}

static void test_ranges_of_any_size_and_alignment() {
  constexpr size_t kDataSize = 1500000;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  std::vector<uint8_t> data(kDataSize);
  std::ranges::generate(data, [&] { return g_rand_int(random); });
  gpf::StreamScope scope(executor, nullptr);
  const uint8_t *device_data = scope.upload(data.data(), kDataSize);

  std::vector<GpfCrcRange> ranges = {
      {device_data, kDataSize}, {device_data, 0}, {device_data + 3, 0}};
  for (int i = 3; i < 100; i++) {
    size_t size = i < 40   ? i - 2
                  : i < 60 ? 32768 + i - 55
                           : g_rand_int_range(random, 0, 2 << i % 19);
    ranges.push_back({device_data + g_rand_int_range(random, 0, kDataSize - size), size});
  }
  for (GpfCrcOrder order : {GPF_CRC_BZIP2, GPF_CRC_PNG}) {
    const std::vector<uint32_t> crcs = run_crc_kernel(scope, order, ranges);
    for (size_t i = 0; i < ranges.size(); i++)
      g_assert_cmphex(crcs[i], ==,
                      compute_reference_crc(order, data.data() + (ranges[i].data - device_data),
                                            ranges[i].size));
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/crc/check-values", test_check_values);
  test_add("/crc/ranges-of-any-size-and-alignment", test_ranges_of_any_size_and_alignment);
  return g_test_run();
}
