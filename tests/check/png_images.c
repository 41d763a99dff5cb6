#include "png_images.h"

#define GLYPH_SIZE 12
#define GLYPH_COUNT 20
#define STRIPE_ROWS 70

static guint32 hash_pair(guint32 a, guint32 b) {
  guint32 mixed = (a * 0x9e3779b1u ^ b) * 0x85ebca6bu;
  return (mixed ^ mixed >> 15) * 0xc2b2ae35u >> 8;
}

static guint8 generate_byte(TestPattern pattern, guint x, guint y, guint channel) {
  guint32 noise = hash_pair(hash_pair(x, y), channel);
  guint32 glyph = hash_pair(x / GLYPH_SIZE, y / GLYPH_SIZE) % (2 * GLYPH_COUNT);
  guint32 glyph_pixel = hash_pair(glyph, y % GLYPH_SIZE * GLYPH_SIZE + x % GLYPH_SIZE);
  switch (pattern == TEST_MIXTURE ? y / STRIPE_ROWS % TEST_MIXTURE : pattern) {
  case TEST_NOISE:
    return noise >> 16;
  case TEST_PHOTO:
    return x * (channel + 1) / 3 + y * y / 97 + x * y / 211 + (noise >> 16) % 5;
  case TEST_TEXT:
    return glyph < GLYPH_COUNT && glyph_pixel % 3 == 0 ? glyph_pixel >> 12 : 240 + channel;
  default:
    return 40 * channel + 7;
  }
}

guint8 *test_generate_image(TestPattern pattern, guint width, guint height, guint pixel_bytes) {
  guint8 *rows = g_malloc((gsize)width * height * pixel_bytes);
  guint8 *destination = rows;
  for (guint y = 0; y < height; y++)
    for (guint x = 0; x < width; x++)
      for (guint channel = 0; channel < pixel_bytes; channel++)
        *destination++ = generate_byte(pattern, x, y, channel);
  return rows;
}
