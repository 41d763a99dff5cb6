/* The peers of gpupngdec, and the writer of its inputs.
 *
 *   png_decode_peer encode RAW WIDTH HEIGHT PNG   writes unpadded RGB rows with libpng's defaults
 *   png_decode_peer DECODER PNG COUNT RAW         decodes to RGB COUNT times on each core, writes
 * one result, and prints the seconds png_decode_peer                               lists the
 * decoders
 *
 * Wuffs is a decoder if wuffs-v0.4.c is in the include path (C_INCLUDE_PATH) at build time. */
#include <png.h>
#include <stdlib.h>

#include "gpf/context.h"

#if __has_include(<wuffs-v0.4.c>)
#define HAVE_WUFFS
#define WUFFS_IMPLEMENTATION
#define WUFFS_CONFIG__STATIC_FUNCTIONS
#define WUFFS_CONFIG__MODULES
#define WUFFS_CONFIG__MODULE__ADLER32
#define WUFFS_CONFIG__MODULE__BASE
#define WUFFS_CONFIG__MODULE__CRC32
#define WUFFS_CONFIG__MODULE__DEFLATE
#define WUFFS_CONFIG__MODULE__PNG
#define WUFFS_CONFIG__MODULE__ZLIB
#include <wuffs-v0.4.c>
#endif

/* A thread's buffers, which it reuses. */
typedef struct {
  GByteArray *pixels;
  GByteArray *scratch;
} Buffers;

typedef struct {
  void (*decode)(GBytes *file, Buffers *buffers);
  GBytes *file;
  guint repeat_count;
  Buffers *buffers;
} Run;

static void decode_with_libpng(GBytes *file, Buffers *buffers) {
  png_image image = {.version = PNG_IMAGE_VERSION};
  g_assert_true(png_image_begin_read_from_memory(&image, g_bytes_get_data(file, nullptr),
                                                 g_bytes_get_size(file)));
  image.format = PNG_FORMAT_RGB;
  g_byte_array_set_size(buffers->pixels, PNG_IMAGE_SIZE(image));
  g_assert_true(png_image_finish_read(&image, nullptr, buffers->pixels->data, 0, nullptr));
}

#ifdef HAVE_WUFFS
static void decode_with_wuffs(GBytes *file, Buffers *buffers) {
  wuffs_png__decoder *decoder = wuffs_png__decoder__alloc();
  wuffs_base__io_buffer input = wuffs_base__ptr_u8__reader(
      (guint8 *)g_bytes_get_data(file, nullptr), g_bytes_get_size(file), true);
  wuffs_base__image_config config = {};
  g_assert_null(wuffs_png__decoder__decode_image_config(decoder, &config, &input).repr);
  guint width = wuffs_base__pixel_config__width(&config.pixcfg);
  guint height = wuffs_base__pixel_config__height(&config.pixcfg);
  wuffs_base__pixel_config__set(&config.pixcfg, WUFFS_BASE__PIXEL_FORMAT__RGB,
                                WUFFS_BASE__PIXEL_SUBSAMPLING__NONE, width, height);
  GByteArray *pixels = g_byte_array_set_size(buffers->pixels, 3 * width * height);
  GByteArray *scratch =
      g_byte_array_set_size(buffers->scratch, wuffs_png__decoder__workbuf_len(decoder).max_incl);
  wuffs_base__pixel_buffer output;
  g_assert_null(wuffs_base__pixel_buffer__set_from_slice(
                    &output, &config.pixcfg, wuffs_base__make_slice_u8(pixels->data, pixels->len))
                    .repr);
  g_assert_null(wuffs_png__decoder__decode_frame(
                    decoder, &output, &input, WUFFS_BASE__PIXEL_BLEND__SRC,
                    wuffs_base__make_slice_u8(scratch->data, scratch->len), nullptr)
                    .repr);
  free(decoder);
}
#endif

static const struct {
  const char *name;
  void (*decode)(GBytes *file, Buffers *buffers);
} decoders[] = {
    {"libpng", decode_with_libpng},
#ifdef HAVE_WUFFS
    {"wuffs", decode_with_wuffs},
#endif
};

static GBytes *read_file(const char *path) {
  char *data = nullptr;
  gsize size = 0;
  g_assert_true(g_file_get_contents(path, &data, &size, nullptr));
  return g_bytes_new_take(data, size);
}

static guint parse_count(const char *text) {
  return g_ascii_strtoull(text, nullptr, 10);
}

static void encode_file(char **arguments) {
  g_autoptr(GBytes) pixels = read_file(arguments[0]);
  png_image image = {.version = PNG_IMAGE_VERSION,
                     .width = parse_count(arguments[1]),
                     .height = parse_count(arguments[2]),
                     .format = PNG_FORMAT_RGB};
  g_assert_cmpuint(g_bytes_get_size(pixels), ==, PNG_IMAGE_SIZE(image));
  g_assert_true(png_image_write_to_file(&image, arguments[3], 0, g_bytes_get_data(pixels, nullptr),
                                        0, nullptr));
}

static void decode_repeatedly(gpointer data, gsize index) {
  const Run *run = data;
  for (guint i = 0; i < run->repeat_count; i++)
    run->decode(run->file, &run->buffers[index]);
}

/* An untimed decode first touches each thread's buffers. */
static void time_decoder(void (*decode)(GBytes *file, Buffers *buffers), char **arguments) {
  guint thread_count = gpf_get_cpu_count();
  g_autoptr(GpfContext) context = gpf_context_new(thread_count);
  g_autoptr(GBytes) file = read_file(arguments[0]);
  g_autofree Buffers *buffers = g_new(Buffers, thread_count);
  for (guint i = 0; i < thread_count; i++)
    buffers[i] = (Buffers){g_byte_array_new(), g_byte_array_new()};
  gpf_context_parallel_for(context, thread_count, decode_repeatedly,
                           &(Run){decode, file, 1, buffers});
  gint64 start_time = g_get_monotonic_time();
  gpf_context_parallel_for(context, thread_count, decode_repeatedly,
                           &(Run){decode, file, parse_count(arguments[1]), buffers});
  g_print("%.6f\n", (double)(g_get_monotonic_time() - start_time) / G_USEC_PER_SEC);
  g_assert_true(g_file_set_contents(arguments[2], (char *)buffers[0].pixels->data,
                                    buffers[0].pixels->len, nullptr));
  for (guint i = 0; i < thread_count; i++) {
    g_byte_array_unref(buffers[i].pixels);
    g_byte_array_unref(buffers[i].scratch);
  }
}

int main(int argc, char **argv) {
  if (argc == 6 && g_str_equal(argv[1], "encode")) {
    encode_file(argv + 2);
    return 0;
  }
  for (gsize i = 0; i < G_N_ELEMENTS(decoders); i++) {
    if (argc == 1) {
      g_print("%s\n", decoders[i].name);
    } else if (argc == 5 && g_str_equal(argv[1], decoders[i].name)) {
      time_decoder(decoders[i].decode, argv + 2);
      return 0;
    }
  }
  return argc == 1 ? 0 : 2;
}
