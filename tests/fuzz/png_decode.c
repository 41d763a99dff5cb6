/* Fuzzes the PNG decoder against libpng. An input with PNG's signature is the file. Any other is
 * the seed of a generated file, followed by edits of 4 bytes: an operation, an offset and a value.
 * CRCs are repaired, or they would reject nearly every input. */
#include <stdint.h>
#include <string.h>

#include "../check/pngdec_files.h"
#include "../check/pngdec_oracle.h"

static constexpr guint MAX_DIMENSION = 24;
static constexpr gsize EDIT_SIZE = 4;

static void apply_edit(GByteArray *file, const uint8_t *edit, gsize remaining_size) {
  static const char *const types[] = {"IHDR", "PLTE", "tRNS", "IDAT",
                                      "IEND", "pHYs", "cICP", "abCd"};
  gsize offset = (edit[1] << 8 | edit[2]) % file->len;
  if (edit[0] % 4 == 0 && file->len > TEST_PNG_IHDR_END)
    test_png_insert_chunk(file, edit[1] % 2 ? TEST_PNG_IHDR_END : file->len - 12,
                          types[edit[2] % G_N_ELEMENTS(types)], edit, MIN(edit[3], remaining_size));
  else if (edit[0] == 1)
    g_byte_array_set_size(file, offset + 1);
  else
    file->data[offset] = edit[3];
}

static GByteArray *create_file(const uint8_t *data, size_t size) {
  if (size >= GPF_PNG_SIGNATURE_SIZE &&
      memcmp(data, GPF_PNG_SIGNATURE, GPF_PNG_SIGNATURE_SIZE) == 0)
    return g_byte_array_append(g_byte_array_new(), data, size);
  g_autoptr(GRand) random = g_rand_new_with_seed(data[0] << 8 | data[1]);
  TestPngOptions options = test_png_generate_options(random, MAX_DIMENSION);
  GByteArray *file = test_png_generate_file(random, &options);
  for (gsize offset = 2; offset + EDIT_SIZE <= size; offset += EDIT_SIZE)
    apply_edit(file, data + offset, size - offset);
  return file;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < 2)
    return 0;
  g_autoptr(GByteArray) file = create_file(data, size);
  test_png_repair_crcs(file);
  g_autoptr(GpfContext) context = gpf_context_new(1);
  g_autoptr(GError) error = test_png_check_against_libpng(context, file);

  gsize end = 0;
  gboolean is_complete = gpf_png_find_end(file->data, file->len, &end);
  g_assert_true(is_complete ? end <= file->len : error != nullptr);
  return 0;
}
