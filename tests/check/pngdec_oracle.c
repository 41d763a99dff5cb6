#include "pngdec_oracle.h"

#include <png.h>
#include <string.h>

#include "codec_run.h"
#include "support.h"

static constexpr gsize MAX_REFERENCE_BYTES = 256 * GPF_MIB;

typedef struct {
  const GByteArray *file;
  gsize offset;
  gboolean has_warning;
  guint8 *pixels;
  gsize size;
} Reference;

static void read_input(png_structp png, png_bytep destination, size_t size) {
  Reference *reference = png_get_io_ptr(png);
  if (size > reference->file->len - reference->offset)
    png_error(png, "truncated");
  memcpy(destination, reference->file->data + reference->offset, size);
  reference->offset += size;
}

static void on_error(png_structp png, const char *message) {
  png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message) {
  ((Reference *)png_get_error_ptr(png))->has_warning = TRUE;
}

static void set_transformations(png_structp png, GpfPngOutputFormat format) {
  png_set_expand(png);
  if (format == GPF_PNG_OUTPUT_GRAY8 || format == GPF_PNG_OUTPUT_GRAY16_BE ||
      format == GPF_PNG_OUTPUT_RGB)
    png_set_strip_alpha(png);
  if (format == GPF_PNG_OUTPUT_GRAY8 || format == GPF_PNG_OUTPUT_GRAY16_BE)
    return;
  png_set_gray_to_rgb(png);
  if (format == GPF_PNG_OUTPUT_ARGB64) {
    png_set_filler(png, 0xffff, PNG_FILLER_BEFORE);
    png_set_swap_alpha(png);
    if (G_BYTE_ORDER == G_LITTLE_ENDIAN)
      png_set_swap(png);
  } else if (format != GPF_PNG_OUTPUT_RGB) {
    png_set_filler(png, 0xffff, PNG_FILLER_AFTER);
  }
}

static gboolean read_pixels(png_structp png, png_infop info, GpfPngOutputFormat format,
                            Reference *reference) {
  if (setjmp(png_jmpbuf(png)))
    return FALSE;
  png_read_info(png, info);
  gsize height = png_get_image_height(png, info);
  if (png_get_image_width(png, info) * height * 8 > MAX_REFERENCE_BYTES)
    return FALSE;
  set_transformations(png, format);
  int pass_count = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  gsize stride = GST_ROUND_UP_4(png_get_rowbytes(png, info));
  reference->size = stride * height;
  reference->pixels = g_malloc0(reference->size);
  for (gsize i = 0; i < pass_count * height; i++)
    png_read_row(png, reference->pixels + i % height * stride, nullptr);
  png_read_end(png, info);
  return TRUE;
}

GBytes *test_png_decode_with_libpng(const GByteArray *file, GpfPngOutputFormat format,
                                    gboolean *has_warning) {
  Reference reference = {.file = file};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &reference, on_error, on_warning);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &reference, read_input);
  png_set_user_limits(png, 1 << 24, 1 << 24);
  png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
  gboolean is_valid = read_pixels(png, info, format, &reference);
  png_destroy_read_struct(&png, &info, nullptr);
  if (has_warning)
    *has_warning = reference.has_warning;
  if (is_valid)
    return g_bytes_new_take(reference.pixels, reference.size);
  g_free(reference.pixels);
  return nullptr;
}

gboolean test_png_read_header(const GByteArray *file, GpfPngHeader *header) {
  g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(file->data, file->len, nullptr, nullptr);
  return gpf_png_read_header(bytes, header, nullptr);
}

static gboolean collect_frame(gpointer data, GpfBytes *frame, gboolean ends_stream) {
  g_assert_true(ends_stream);
  g_ptr_array_add(((TestPngResult *)data)->frames, test_download(frame));
  return TRUE;
}

static void record_error(gpointer data, const GError *error) {
  ((TestPngResult *)data)->error = g_error_copy(error);
}

static void record_warning(gpointer data, guint64 file_index, const char *message) {
  g_free(g_atomic_pointer_exchange(&((TestPngResult *)data)->warning, g_strdup(message)));
}

TestPngResult test_png_decode(GpfContext *context, const GPtrArray *files,
                              const GpfPngOutputFormat *formats) {
  TestPngResult result = {.frames = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref)};
  g_autofree GpfPngDecodeRequest *requests = g_new(GpfPngDecodeRequest, files->len);
  g_autoptr(GpfPolicy) policy = create_fixed_policy(context);
  g_autoptr(GpfCodecSession) session =
      gpf_codec_session_new(policy, gpf_png_decoder_new(),
                            &(GpfSink){.emit = collect_frame,
                                       .fail = record_error,
                                       .warn = record_warning,
                                       .data = &result,
                                       .frames = TRUE,
                                       .is_synchronous = files->len == 1});
  g_autoptr(GError) header_error = nullptr;
  for (guint i = 0; i < files->len; i++) {
    const GByteArray *file = files->pdata[i];
    /* A copy of the exact size lets a memory checker detect a read past the end. */
    gpointer copy = g_memdup2(file->data, file->len);
    g_autoptr(GpfBytes) bytes = gpf_bytes_wrap(copy, file->len, g_free, copy);
    if (!gpf_png_read_header(bytes, &requests[i].header, &header_error))
      break;
    requests[i].format = formats ? formats[i] : gpf_png_get_default_format(&requests[i].header);
    gpf_codec_session_write_frame(session, bytes, &requests[i], GPF_WRITE_WAIT_FOR_FULL_BATCH);
    /* The first file sets the batch limits, so that the others share batches. */
    if (i == 0)
      gpf_codec_session_drain(session);
  }
  if (gpf_codec_session_drain(session))
    result.error = g_steal_pointer(&header_error);
  return result;
}

void test_png_result_clear(TestPngResult *result) {
  g_clear_pointer(&result->frames, g_ptr_array_unref);
  g_clear_error(&result->error);
  g_clear_pointer(&result->warning, g_free);
}

/* libpng skips some chunks that are out of order. It also stops reading a zlib stream that
 * continues in further chunks after the last row. */
static bool is_unchecked_by_libpng(const GByteArray *file, const GError *error) {
  const guint8 *end = file->data + file->len;
  const guint8 *idat = memmem(file->data, file->len, "IDAT", 4);
  bool is_split = idat && memmem(idat + 4, end - idat - 4, "IDAT", 4);
  return strstr(error->message, "must be IHDR") || strstr(error->message, "not consecutive") ||
         (is_split && g_str_has_prefix(error->message, "Invalid image data"));
}

GError *test_png_check_against_libpng(GpfContext *context, GByteArray *file) {
  g_autoptr(GPtrArray) files = g_ptr_array_new();
  g_ptr_array_add(files, file);
  g_auto(TestPngResult) result = test_png_decode(context, files, nullptr);
  GpfPngHeader header;
  GpfPngOutputFormat format = test_png_read_header(file, &header)
                                  ? gpf_png_get_default_format(&header)
                                  : GPF_PNG_OUTPUT_RGBA;
  gboolean has_warning = FALSE;
  g_autoptr(GBytes) expected = test_png_decode_with_libpng(file, format, &has_warning);
  if (!result.error) {
    g_assert_nonnull(expected);
    test_assert_equal(result.frames->pdata[0], expected);
  } else if (expected && !has_warning && !is_unchecked_by_libpng(file, result.error)) {
    g_assert_no_error(result.error);
  }
  return g_steal_pointer(&result.error);
}
