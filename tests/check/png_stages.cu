/* The PNG stages of the CUDA encoder, each against a reference implementation. */
#include "png/stages.cuh"
#include "png_images.h"
#include "support.cuh"

using namespace gpf;
using namespace gpf::png;

constexpr unsigned kRowCount = 290;

/* `host` and `device` describe the same pixels. */
template <void check(StreamScope &, const GpfPngImage &host, const GpfPngImage &device)>
static void run_for_each_pixel_size() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  for (unsigned pixel_bytes : {1, 2, 3, 4, 6, 8}) {
    StreamScope scope(executor, nullptr);
    unsigned width = 1001 / pixel_bytes, row_bytes = width * pixel_bytes;
    g_autofree guint8 *pixels = test_generate_image(TEST_MIXTURE, width, kRowCount, pixel_bytes);
    GpfPngImage host = {pixels, row_bytes, row_bytes, kRowCount, pixel_bytes, 0}, device = host;
    device.data = scope.upload(pixels, row_bytes * kRowCount);
    check(scope, host, device);
  }
}

static void check_selection(StreamScope &scope, const GpfPngImage &host,
                            const GpfPngImage &device) {
  std::vector<uint8_t> filters(gpf_png_count_bands(&host));
  g_assert_true(scope.read(filters.data(), select_filters(scope, device, 1), filters.size()));
  for (unsigned i = 0; i < filters.size(); i++) {
    GpfPngBand band = gpf_png_get_band(&host, i);
    GpfPngBandStatistics statistics = gpf_png_compute_band_statistics(&host, &band);
    g_assert_cmpuint(filters[i], ==, gpf_png_select_filter(&statistics, &band));
  }
}

/* Follows the PNG specification, with its variable names. */
static uint8_t filter_byte(const GpfPngImage &image, unsigned filter, int x, int y) {
  auto get_byte = [&](int i, int j) {
    return i < 0 || j < 0 ? 0 : image.data[j * image.stride + i];
  };
  int left = x - int(image.pixel_bytes);
  int a = get_byte(left, y), b = get_byte(x, y - 1), c = get_byte(left, y - 1), p = a + b - c;
  int paeth = abs(p - a) <= abs(p - b) && abs(p - a) <= abs(p - c) ? a
              : abs(p - b) <= abs(p - c)                           ? b
                                                                   : c;
  const int predictions[] = {0, a, b, (a + b) / 2, paeth};
  return get_byte(x, y) - predictions[filter];
}

static void check_filters(StreamScope &scope, const GpfPngImage &host, const GpfPngImage &device) {
  for (unsigned filter = 0; filter < GPF_FILTER_COUNT; filter++) {
    std::vector<uint8_t> filters(kRowCount, filter), expected;
    deflate::Input scanlines =
        filter_rows(scope, device, 1, scope.upload(filters.data(), filters.size()));
    std::vector<uint8_t> actual(scanlines.size);
    g_assert_true(scope.read(actual.data(), scanlines.bytes, actual.size()));
    for (unsigned y = 0; y < kRowCount; y++) {
      unsigned row_filter = y > 0 ? filter : MIN(filter, unsigned(GPF_FILTER_SUB));
      expected.push_back(row_filter);
      for (unsigned x = 0; x < host.row_bytes; x++)
        expected.push_back(filter_byte(host, row_filter, x, y));
    }
    g_assert_true(actual == expected);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/png-stages/selection-equals-cpu", run_for_each_pixel_size<check_selection>);
  test_add("/png-stages/filters-follow-the-specification", run_for_each_pixel_size<check_filters>);
  return g_test_run();
}
