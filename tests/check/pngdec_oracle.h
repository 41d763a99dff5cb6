/* Runs the PNG decoder without an element, and libpng as its oracle. */
#pragma once

#include "gpf/png_decode.h"

/* Returns libpng's pixels in the layout of `format`, or nullptr if it rejects the file or the frame
 * exceeds 256 MiB. Sets `has_warning`, if that is not nullptr. */
GBytes *test_png_decode_with_libpng(const GByteArray *file, GpfPngOutputFormat format,
                                    gboolean *has_warning);

typedef struct {
  GPtrArray *frames; /* GBytes */
  GError *error;     /* of the file that follows the last frame, or nullptr */
  char *warning;     /* the last, or nullptr */
} TestPngResult;

/* Decodes `files` (GByteArray) in one session, on the GPU if `context` has opened one. `formats`
 * has the output format of each file, or is nullptr for the defaults. */
TestPngResult test_png_decode(GpfContext *context, const GPtrArray *files,
                              const GpfPngOutputFormat *formats);

void test_png_result_clear(TestPngResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TestPngResult, test_png_result_clear)

/* FALSE if gpf_png_read_header() rejects the file. */
gboolean test_png_read_header(const GByteArray *file, GpfPngHeader *header);

/* Asserts that the decoder accepts each file that libpng accepts without a warning, and that each
 * file that it accepts has libpng's pixels. Returns its error, or nullptr. */
GError *test_png_check_against_libpng(GpfContext *context, GByteArray *file);
