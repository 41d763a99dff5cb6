/* Generated images of the types that the PNG encoder treats differently. */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef enum {
  TEST_NOISE,
  TEST_PHOTO,   /* gradients with low-amplitude noise */
  TEST_TEXT,    /* a few glyphs on a uniform background */
  TEST_FLAT,    /* one color */
  TEST_MIXTURE, /* stripes of all the others */
  TEST_PATTERN_COUNT,
} TestPattern;

/* Returns unpadded rows of width × pixel_bytes bytes. */
guint8 *test_generate_image(TestPattern pattern, guint width, guint height, guint pixel_bytes);

G_END_DECLS
