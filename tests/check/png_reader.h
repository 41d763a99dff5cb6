/* libpng as the reference decoder. */
#pragma once

#include <glib.h>

typedef struct {
  guint width;
  guint height;
  guint depth;
  guint channels;
  guint color_count;
  guint32 palette[16];
  guint32 pixels_per_unit[2]; /* of pHYs without a unit, else 0 */
  guint8 code_points[4];      /* of cICP, else 0 */
  GBytes *rows;               /* in PNG's packing, without padding */
} TestImage;

/* Fails the test on any libpng error or warning, and on trailing bytes. */
TestImage test_read_png(const guint8 *file, gsize size);

/* One channel of an image of 8 or 16 bits. */
guint test_get_level(const TestImage *image, gsize x, gsize y, guint channel);

void test_image_clear(TestImage *image);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TestImage, test_image_clear)
