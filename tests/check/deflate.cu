/* The deflate compressor and Adler-32 against zlib, and each stage against a reference. */
#include <zlib.h>

#include <map>
#include <random>
#include <vector>

#include "common/adler32.cuh"
#include "deflate/stages.cuh"
#include "png_images.h"
#include "support.cuh"

using namespace gpf;
using namespace gpf::deflate;
using Bytes = std::vector<uint8_t>;

constexpr unsigned kDefaultLevel = 6;

template <typename T>
static std::vector<T> download_array(StreamScope &scope, const T *source, size_t count) {
  std::vector<T> copy(count);
  g_assert_true(scope.read(copy.data(), source, count));
  return copy;
}

/* The buffers have equal sizes. The bytes that kernels must ignore are not zero. */
static Input upload_buffers(StreamScope &scope, const std::vector<Bytes> &buffers,
                            Hints hints = {}) {
  const unsigned size = buffers[0].size(), stride = get_padded_size(size);
  Bytes padded(buffers.size() * stride);
  for (size_t i = 0; i < buffers.size(); i++)
    memcpy(&padded[i * stride], buffers[i].data(), size);
  padded.resize(padded.size() + kOverreadBytes, 0xa5);
  return {scope.upload(padded.data(), padded.size()), size, unsigned(buffers.size()), true, hints};
}

/* Returns each buffer's output. They are packed with gaps, which must stay zero. */
static std::vector<Bytes> compress_buffers(StreamScope &scope, const Input &input, unsigned level) {
  constexpr unsigned kGap = 1;
  const Encoding encoding = encode(scope, input, level);
  g_assert_true(scope.wait());
  std::vector<uint32_t> offsets = {0};
  for (unsigned i = 0; i < input.buffer_count; i++)
    offsets.push_back(offsets.back() + get_compressed_size(encoding, i) + kGap);
  auto *output = scope.allocate<uint8_t>(offsets.back());
  scope.fill(output, 0, offsets.back());
  pack(scope, encoding, offsets.data(), output);

  const Bytes packed = download_array(scope, output, offsets.back());
  std::vector<Bytes> streams;
  for (unsigned i = 0; i < input.buffer_count; i++) {
    streams.emplace_back(&packed[offsets[i]], &packed[offsets[i + 1] - kGap]);
    g_assert_cmpuint(packed[offsets[i + 1] - kGap], ==, 0);
  }
  return streams;
}

static void assert_inflates_to(Bytes compressed, const Bytes &expected) {
  Bytes actual(expected.size());
  z_stream stream = {};
  g_assert_cmpint(inflateInit2(&stream, -MAX_WBITS), ==, Z_OK);
  stream.next_in = compressed.data();
  stream.avail_in = compressed.size();
  stream.next_out = actual.data();
  stream.avail_out = actual.size();
  g_assert_cmpint(inflate(&stream, Z_FINISH), ==, Z_STREAM_END);
  g_assert_cmpuint(stream.avail_in, ==, 0);
  g_assert_cmpuint(stream.avail_out, ==, 0);
  inflateEnd(&stream);
  g_assert_true(actual == expected);
}

static Bytes generate_noise(unsigned size, unsigned seed) {
  std::mt19937 random(seed);
  Bytes bytes(size);
  for (uint8_t &byte : bytes)
    byte = random();
  return bytes;
}

/* Random words of 3 to 18 bytes, from a dictionary of 200. */
static Bytes generate_words(unsigned size, unsigned seed) {
  constexpr unsigned kWordCount = 200, kMaxWordBytes = 18;
  const Bytes dictionary = generate_noise(kWordCount * kMaxWordBytes, seed);
  std::mt19937 random(seed);
  Bytes bytes;
  while (bytes.size() < size) {
    const unsigned index = random() % kWordCount;
    const uint8_t *word = &dictionary[index * kMaxWordBytes];
    bytes.insert(bytes.end(), word, word + kMaxWordBytes - index % 16);
  }
  bytes.resize(size);
  return bytes;
}

static void test_bytes_without_hints_inflate() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  for (unsigned size : {1u, 2u, 3u, 496u, 497u, kTileBytes, kTileBytes + 1,
                        GPF_DEFLATE_MAX_STORED_BYTES + 1, kBlockBytes, kBlockBytes + 1}) {
    StreamScope scope(executor, nullptr);
    const std::vector<Bytes> buffers = {generate_words(size, size), generate_noise(size, size),
                                        Bytes(size, 0), Bytes(size, 0xff)};
    const auto streams = compress_buffers(scope, upload_buffers(scope, buffers), kDefaultLevel);
    for (size_t i = 0; i < buffers.size(); i++)
      assert_inflates_to(streams[i], buffers[i]);
  }
}

/* The words' bytes are uniformly random, so only matches can halve the size. */
static void test_every_level_inflates_and_finds_matches() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  const Bytes data = generate_words(70001, 1);
  for (unsigned level = 0; level <= kMaxLevel; level++) {
    StreamScope scope(executor, nullptr);
    const Bytes stream = compress_buffers(scope, upload_buffers(scope, {data}), level)[0];
    assert_inflates_to(stream, data);
    g_assert_cmpint(stream.size() < data.size() / 2, ==, level > 0);
  }
}

static void test_non_final_output_can_be_continued() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  StreamScope scope(executor, nullptr);
  const Bytes parts[] = {generate_words(9001, 1), generate_noise(5000, 2), generate_words(777, 3)};
  Bytes stream, expected;
  for (const Bytes &part : parts) {
    Input input = upload_buffers(scope, {part});
    input.is_final = &part == &parts[2];
    const Bytes output = compress_buffers(scope, input, kDefaultLevel)[0];
    stream.insert(stream.end(), output.begin(), output.end());
    expected.insert(expected.end(), part.begin(), part.end());
  }
  assert_inflates_to(stream, expected);
}

static void test_inaccurate_hints_keep_the_output_valid() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  const Bytes data = generate_words(40003, 4);
  for (Hints hints : {Hints{3, 0}, {3, 300}, {3, 301}, {4, 129}, {6, 601}, {8, 1}, {8, 1000001}}) {
    StreamScope scope(executor, nullptr);
    assert_inflates_to(
        compress_buffers(scope, upload_buffers(scope, {data}, hints), kDefaultLevel)[0], data);
  }
}

static void test_adler32_equals_zlib() {
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  uint32_t actual = kInitialAdler32, expected = adler32(0, nullptr, 0);
  for (unsigned size : {1, 16, 8193, 264192, 600001}) {
    StreamScope scope(executor, nullptr);
    const std::vector<Bytes> buffers = {generate_noise(size, size), Bytes(size, 0xff)};
    const Adler32Sums sums = compute_adler32_sums(scope, upload_buffers(scope, buffers).bytes, size,
                                                  buffers.size(), get_padded_size(size));
    g_assert_true(scope.wait());
    for (unsigned i = 0; i < buffers.size(); i++) {
      actual = update_adler32(actual, sums, i);
      expected = adler32(expected, buffers[i].data(), size);
      g_assert_cmpuint(actual, ==, expected);
    }
  }
}

/* Checks an image of two blocks, whose rows each have a prefix byte, with accurate hints. */
template <void check(StreamScope &, const TiledInput &, const Bytes &)>
static void run_for_each_pixel_size() {
  constexpr unsigned kRowCount = 290;
  g_autoptr(GpfExecutor) executor = test_executor_new(GPF_BACKEND_CUDA);
  for (unsigned pixel_bytes : {1, 2, 3, 4, 8}) {
    const unsigned width = 1001 / pixel_bytes, row_bytes = width * pixel_bytes;
    g_autofree guint8 *pixels = test_generate_image(TEST_MIXTURE, width, kRowCount, pixel_bytes);
    Bytes data(kRowCount * (row_bytes + 1));
    for (unsigned y = 0; y < kRowCount; y++)
      memcpy(&data[y * (row_bytes + 1) + 1], pixels + y * row_bytes, row_bytes);
    StreamScope scope(executor, nullptr);
    check(scope, TiledInput(upload_buffers(scope, {data}, {pixel_bytes, row_bytes + 1})), data);
  }
}

static unsigned get_cell_position(const TiledInput &input, unsigned index) {
  unsigned size = input.get_cell_bytes(), row_stride = input.hints.row_stride;
  unsigned row_start = (index * size + size - 1) / row_stride * row_stride;
  return index * size + (row_start + 1) % size;
}

/* Hashes collide, so a few entries are missing and very few are false positives. An entry may skip
 * the cells of its own step. */
static void check_chain(const TiledInput &input, const Bytes &data,
                        const std::vector<uint16_t> &chain, unsigned key_bytes) {
  auto get_key = [&](unsigned position) {
    uint64_t key = 0;
    memcpy(&key, &data[position], key_bytes);
    return key;
  };
  std::map<uint64_t, unsigned> last_positions;
  unsigned expected_count = 0, found_count = 0, false_positive_count = 0;
  for (unsigned step = 0; step + 2 * kWarpSize < chain.size(); step += kWarpSize) {
    for (unsigned cell = step; cell < step + kWarpSize; cell++) {
      unsigned position = get_cell_position(input, cell);
      g_assert_cmpuint(chain[cell], <=, MIN(position, kWindowBytes));
      auto previous = last_positions.find(get_key(position));
      bool is_expected =
          previous != last_positions.end() && position - previous->second <= kWindowBytes;
      expected_count += is_expected;
      found_count += is_expected && chain[cell] > 0 && chain[cell] <= position - previous->second;
      false_positive_count += get_key(position - chain[cell]) != get_key(position);
    }
    for (unsigned cell = step; cell < step + kWarpSize; cell++)
      last_positions[get_key(get_cell_position(input, cell))] = get_cell_position(input, cell);
  }
  g_assert_cmpuint(found_count, >, expected_count * 0.8);
  g_assert_cmpuint(false_positive_count, <, chain.size() / 200);
}

static void check_hash_chains(StreamScope &scope, const TiledInput &input, const Bytes &data) {
  HashChains chains = build_hash_chains(scope, input);
  unsigned cell_count = input.size / input.get_cell_bytes();
  unsigned key_bytes = get_short_key_bytes(input.get_cell_bytes());
  check_chain(input, data, download_array(scope, chains.short_key, cell_count), key_bytes);
  check_chain(input, data, download_array(scope, chains.long_key, cell_count), 2 * key_bytes);
}

static void check_tokens(StreamScope &scope, const TiledInput &input, const Bytes &data) {
  ParseResult parse = parse_tiles(scope, input, build_hash_chains(scope, input), kDefaultLevel);
  auto tokens = download_array(scope, parse.tokens, input.size);
  auto histograms = download_array(scope, parse.histograms, input.get_tile_count());
  Bytes expanded;
  for (unsigned tile = 0; tile < input.get_tile_count(); tile++) {
    g_assert_cmpuint(expanded.size(), ==, tile * kTileBytes);
    const uint16_t *token = &tokens[tile * kTileBytes];
    uint16_t literals[kLengthToken] = {};
    for (const uint16_t *end = token + histograms[tile].token_count; token < end; token++) {
      if (*token < kLengthToken) {
        literals[*token]++;
        expanded.push_back(*token);
        continue;
      }
      unsigned length = *token++ - kLengthToken + kMinMatch;
      while (length-- > 0)
        expanded.push_back(expanded.at(expanded.size() - (*token - kDistanceToken + 1)));
    }
    g_assert_cmpmem(literals, sizeof literals, histograms[tile].by_symbol, sizeof literals);
  }
  g_assert_true(expanded == data);
}

static void check_output(StreamScope &scope, const TiledInput &input, const Bytes &data) {
  assert_inflates_to(compress_buffers(scope, input, kDefaultLevel)[0], data);
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/deflate/no-hints", test_bytes_without_hints_inflate);
  test_add("/deflate/levels", test_every_level_inflates_and_finds_matches);
  test_add("/deflate/non-final", test_non_final_output_can_be_continued);
  test_add("/deflate/inaccurate-hints", test_inaccurate_hints_keep_the_output_valid);
  test_add("/deflate/adler32", test_adler32_equals_zlib);
  test_add("/deflate/image/hash-chains", run_for_each_pixel_size<check_hash_chains>);
  test_add("/deflate/image/tokens", run_for_each_pixel_size<check_tokens>);
  test_add("/deflate/image/output", run_for_each_pixel_size<check_output>);
  return g_test_run();
}
