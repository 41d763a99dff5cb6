#include "png/container.h"

#include <png.h>

/* Dimensions are validated before libpng is called, so it can fail only to allocate memory. */
static void set_error(GError **error, const char *message) {
  g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY, "libpng could not write the image: %s.", message);
}

static void handle_error(png_structp png, const char *message) {
  set_error(png_get_error_ptr(png), message);
  png_longjmp(png, 1);
}

static void append_output(png_structp png, png_bytep data, size_t size) {
  g_byte_array_append(png_get_io_ptr(png), data, size);
}

static void ignore_flush(png_structp png) {}

static void set_palette(png_structp png, png_infop info, const GpfPaletteImages *palette_images) {
  png_color colors[G_N_ELEMENTS(palette_images->palette)];
  for (guint i = 0; i < palette_images->color_count; i++)
    colors[i] = (png_color){palette_images->palette[i] >> 16, palette_images->palette[i] >> 8,
                            palette_images->palette[i]};
  png_set_PLTE(png, info, colors, (int)palette_images->color_count);
}

/* pHYs counts pixels per unit, which is the inverse of a pixel's extent. */
static void set_pixel_aspect_ratio(png_structp png, png_infop info, const GpfFrame *frame) {
  guint pixel_width = frame->pixel_aspect_ratio[0], pixel_height = frame->pixel_aspect_ratio[1];
  bool is_transposed = frame->orientation & GPF_ORIENTATION_TRANSPOSE;
  if (pixel_width != pixel_height && pixel_width > 0 && pixel_height > 0)
    png_set_pHYs(png, info, is_transposed ? pixel_width : pixel_height,
                 is_transposed ? pixel_height : pixel_width, PNG_RESOLUTION_UNKNOWN);
}

/* libpng has no function for cICP before 1.6.45. */
static void write_code_points(png_structp png, const GpfFrame *frame) {
  enum { RGB_MATRIX = 0, FULL_RANGE = 1 };
  const png_byte fields[] = {frame->color_primaries, frame->transfer_function, RGB_MATRIX,
                             FULL_RANGE};
  if (frame->color_primaries > 0)
    png_write_chunk(png, (png_const_bytep) "cICP", fields, sizeof fields);
}

static int get_color_type(const GpfPngJob *job) {
  if (job->palette_images)
    return PNG_COLOR_TYPE_PALETTE;
  if (job->channels == 1)
    return PNG_COLOR_TYPE_GRAY;
  return job->channels == 3 ? PNG_COLOR_TYPE_RGB : PNG_COLOR_TYPE_RGBA;
}

static bool write_chunks(png_structp png, png_infop info, const GpfPngJob *job, GByteArray *file) {
  if (setjmp(png_jmpbuf(png)))
    return false;
  png_set_write_fn(png, file, append_output, ignore_flush);
  png_set_user_limits(png, GPF_PNG_MAX_DIMENSION, GPF_PNG_MAX_DIMENSION);
  png_set_IHDR(png, info, job->width, job->height, (int)job->depth, get_color_type(job),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (job->palette_images)
    set_palette(png, info, job->palette_images);
  else
    set_pixel_aspect_ratio(png, info, job->frame);
  png_write_info(png, info);
  if (job->frame)
    write_code_points(png, job->frame);
  png_write_chunk(png, (png_const_bytep) "IEND", nullptr, 0);
  return true;
}

GpfBytes *gpf_png_write_container(const GpfPngJob *job, GError **error) {
  g_autoptr(GByteArray) file = g_byte_array_new();
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, error, handle_error, nullptr);
  png_infop info = png_create_info_struct(png);
  if (!info && error && !*error)
    set_error(error, "Out of memory");
  bool is_written = info && write_chunks(png, info, job, file);
  png_destroy_write_struct(&png, &info);
  return is_written ? gpf_bytes_wrap(file->data, file->len, (GDestroyNotify)g_byte_array_unref,
                                     g_byte_array_ref(file))
                    : nullptr;
}
