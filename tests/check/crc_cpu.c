/* The CPU's bzip2 CRC against the published check value and a bitwise reference. */
#include "common/crc_cpu.h"
#include "runtime/isa.h"
#include "support.h"

static guint32 compute_reference_crc(const guint8 *data, gsize size) {
  guint32 crc = 0xffffffff;
  for (gsize i = 0; i < size; i++) {
    crc ^= (guint32)data[i] << 24;
    for (int bit = 0; bit < 8; bit++)
      crc = crc << 1 ^ (crc >> 31) * 0x04c11db7;
  }
  return ~crc;
}

static void test_check_value(void) {
  g_assert_cmphex(gpf_crc_bzip2_update(0, (const guint8 *)"123456789", 9), ==, 0xfc891918);
  g_assert_cmphex(gpf_crc_bzip2_update(0, nullptr, 0), ==, 0);
}

static void test_ranges_split_at_any_offset(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (GpfIsa isa = GPF_ISA_PORTABLE; isa <= GPF_ISA_AVX512; isa++) {
    gpf_set_max_isa(isa);
    for (int i = 1; i < 640; i++) {
      gsize size = i < 600 ? i : g_rand_int_range(random, 1, 100000);
      gsize split = g_rand_int_range(random, 0, size + 1);
      g_autoptr(GBytes) bytes = test_generate_bytes(random, size);
      const guint8 *data = g_bytes_get_data(bytes, nullptr);
      guint32 expected = compute_reference_crc(data, size);
      guint32 first = gpf_crc_bzip2_update(0, data, split);
      guint32 second = gpf_crc_bzip2_update(0, data + split, size - split);
      g_assert_cmphex(gpf_crc_bzip2_update(0, data, size), ==, expected);
      g_assert_cmphex(gpf_crc_bzip2_update(first, data + split, size - split), ==, expected);
      g_assert_cmphex(gpf_crc_bzip2_combine(first, second, size - split), ==, expected);
    }
  }
}

/* The generator is primitive, so a shift by any multiple of 2^32 - 1 bits is the identity. */
static void test_combine_accepts_64_bit_sizes(void) {
  g_assert_cmphex(gpf_crc_bzip2_combine(0x12345678, 0, (guint64)G_MAXUINT32 * 1000003), ==,
                  0x12345678);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  g_test_add_func("/crc-cpu/check-value", test_check_value);
  g_test_add_func("/crc-cpu/ranges-split-at-any-offset", test_ranges_split_at_any_offset);
  g_test_add_func("/crc-cpu/combine-accepts-64-bit-sizes", test_combine_accepts_64_bit_sizes);
  return g_test_run();
}
