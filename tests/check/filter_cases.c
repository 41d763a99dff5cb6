#include "filter_cases.h"

#include <bzlib.h>
#include <zlib.h>

#include "bzip2_oracle.h"

static GBytes *encode_base64(GBytes *plain) {
  char *text = g_base64_encode(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain));
  return g_bytes_new_take(text, strlen(text));
}

static GBytes *decode_base64(GBytes *encoded) {
  g_autofree char *text = g_strndup(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded));
  gsize size = 0;
  guint8 *data = g_base64_decode(text ? text : "", &size);
  GBytes *plain = g_bytes_new_take(data, size);
  g_autoptr(GBytes) again = encode_base64(plain);
  test_assert_equal(encoded, again);
  return plain;
}

static GBytes *compress_bzip2(GBytes *plain) {
  return bzip2_compress_with_libbz2(g_bytes_get_data(plain, NULL), g_bytes_get_size(plain), 1);
}

GBytes *filter_case_decompress(GBytes *stream) {
  bz_stream bz = {.next_in = (char *)g_bytes_get_data(stream, NULL),
                  .avail_in = g_bytes_get_size(stream)};
  BZ2_bzDecompressInit(&bz, 0, 0);
  GByteArray *plain = g_byte_array_new();
  int status = BZ_OK;
  do {
    char chunk[1 << 16];
    bz.next_out = chunk;
    bz.avail_out = sizeof chunk;
    status = BZ2_bzDecompress(&bz);
    g_byte_array_append(plain, (guint8 *)chunk, sizeof chunk - bz.avail_out);
  } while (status == BZ_OK && (bz.avail_in > 0 || bz.avail_out == 0));
  g_assert_cmpint(status, ==, BZ_STREAM_END);
  g_assert_cmpuint(bz.avail_in, ==, 0);
  BZ2_bzDecompressEnd(&bz);
  return g_byte_array_free_to_bytes(plain);
}

/* The window size that selects the gzip wrapper. */
static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;

/* Runs deflate() or inflate() to the end of one member, which must be the whole input. */
static GBytes *run_zlib(z_stream *stream, int (*process)(z_stream *, int), GBytes *input) {
  stream->next_in = (Bytef *)g_bytes_get_data(input, nullptr);
  stream->avail_in = g_bytes_get_size(input);
  GByteArray *output = g_byte_array_new();
  int status = Z_OK;
  do {
    guint8 chunk[1 << 16];
    stream->next_out = chunk;
    stream->avail_out = sizeof chunk;
    status = process(stream, Z_FINISH);
    g_byte_array_append(output, chunk, sizeof chunk - stream->avail_out);
  } while ((status == Z_OK || status == Z_BUF_ERROR) && stream->avail_out == 0);
  g_assert_cmpint(status, ==, Z_STREAM_END);
  g_assert_cmpuint(stream->avail_in, ==, 0);
  return g_byte_array_free_to_bytes(output);
}

static GBytes *compress_gzip(GBytes *plain) {
  z_stream stream = {};
  deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY);
  GBytes *member = run_zlib(&stream, deflate, plain);
  deflateEnd(&stream);
  return member;
}

static GBytes *decompress_gzip(GBytes *member) {
  z_stream stream = {};
  inflateInit2(&stream, GZIP_WINDOW_BITS);
  GBytes *plain = run_zlib(&stream, inflate, member);
  inflateEnd(&stream);
  return plain;
}

static const FilterCase cases[] = {
    {"base64enc", NULL, encode_base64, decode_base64},
    {"base64dec", "application/x-base64", encode_base64, decode_base64},
    {"bwtcompress", NULL, compress_bzip2, filter_case_decompress},
    {"bwtdecompress", "application/x-bzip", compress_bzip2, filter_case_decompress},
    {"gpugzipenc", nullptr, compress_gzip, decompress_gzip},
    {"gpugzipdec", "application/x-gzip", compress_gzip, decompress_gzip},
};

const FilterCase *filter_case_find(const char *name) {
  const FilterCase *filter = cases;
  while (!g_str_equal(filter->name, name))
    filter++;
  return filter;
}

typedef struct {
  void (*test)(const FilterCase *filter);
  const FilterCase *filter;
} Binding;

static void run_binding(gconstpointer data) {
  const Binding *binding = data;
  if (test_backend_is_usable())
    binding->test(binding->filter);
}

void filter_cases_add(const char *name, void (*test)(const FilterCase *filter)) {
  for (const FilterCase *filter = cases; filter < cases + G_N_ELEMENTS(cases); filter++) {
    g_autofree char *path = g_strdup_printf("/%s/%s", filter->name, name);
    Binding binding = {test, filter};
    g_test_add_data_func_full(path, g_memdup2(&binding, sizeof binding), run_binding, g_free);
  }
}

GBytes *filter_case_create_input(const FilterCase *filter, GBytes *plain) {
  return filter->input_type ? filter->encode(plain) : g_bytes_ref(plain);
}

void filter_case_check_output(const FilterCase *filter, GBytes *output, GBytes *plain) {
  g_autoptr(GBytes) actual = filter->input_type ? g_bytes_ref(output) : filter->decode(output);
  test_assert_equal(actual, plain);
}

char *filter_case_format_caps(const FilterCase *filter, const char *type, gboolean framed) {
  if (!filter->input_type)
    return g_strdup(type);
  return g_strdup_printf("%s,framed=%s,original-caps=(GstCaps)[%s]", filter->input_type,
                         framed ? "true" : "false", type);
}
