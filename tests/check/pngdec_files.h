/* Generated PNG files of every type, and edits of their chunks. */
#pragma once

#include <glib.h>

typedef struct {
  guint color_type;
  guint depth;
} TestPngType;

#define TEST_PNG_TYPE_COUNT 15
extern const TestPngType test_png_types[TEST_PNG_TYPE_COUNT];

typedef struct {
  guint width;
  guint height;
  TestPngType type;
  gboolean is_interlaced;
  gboolean has_transparency; /* ignored for a type with alpha */
  int compression_level;
  guint max_idat_size; /* chunk sizes are random from 0 to this; 0 for one chunk */
} TestPngOptions;

/* Random options, with dimensions up to `max_dimension`. */
TestPngOptions test_png_generate_options(GRand *random, guint max_dimension);

/* Random filter types, and residuals that alternate between noise and runs of zeros. */
GByteArray *test_png_generate_scanlines(GRand *random, const TestPngOptions *options);

GByteArray *test_png_compress(const GByteArray *scanlines, int level);

/* A file whose IDAT chunks hold `zlib_stream`, with a random palette if its type needs one. Its
 * transparent color is `key`, in the packing of a row. */
GByteArray *test_png_assemble(GRand *random, const TestPngOptions *options,
                              const GByteArray *zlib_stream, const guint8 *key);

/* The three steps above. */
GByteArray *test_png_generate_file(GRand *random, const TestPngOptions *options);

/* The offset of the chunk after IHDR. */
#define TEST_PNG_IHDR_END 33

void test_png_insert_chunk(GByteArray *file, gsize offset, const char *type, gconstpointer data,
                           gsize size);

/* Recomputes the CRC of each chunk that lies within the file. */
void test_png_repair_crcs(GByteArray *file);
