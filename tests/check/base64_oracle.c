#include "base64_oracle.h"

static void verify_codec(CodecSetup setup, GpfCodec *codec, GString *const *frames,
                         guint frame_count, const GString *expected, const GArray *expected_ends,
                         const char *error_pattern) {
  /* Copies of the exact size, so that a sanitizer detects a read past the end. */
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < frame_count; i++) {
    gpointer copy = g_memdup2(frames[i]->str, frames[i]->len);
    g_ptr_array_add(inputs, gpf_bytes_wrap(copy, frames[i]->len, g_free, copy));
  }
  g_auto(CodecResult) result = codec_run(setup, codec, (GpfBytes **)inputs->pdata, frame_count);
  if (error_pattern ? !result.error || !g_pattern_match_simple(error_pattern, result.error)
                    : result.error != nullptr)
    g_error("The error is \"%s\", expected \"%s\".", result.error, error_pattern);

  g_autoptr(GBytes) output = codec_result_get_bytes(&result);
  g_assert_cmpmem(g_bytes_get_data(output, nullptr), result.size, expected->str, expected->len);
  g_assert_cmpmem(result.ends->data, result.ends->len * sizeof(gsize), expected_ends->data,
                  expected_ends->len * sizeof(gsize));
}

void base64_verify_encoder(CodecSetup setup, const GpfBase64Format *format, GString *const *frames,
                           guint frame_count) {
  g_autoptr(GString) text = g_string_new(nullptr);
  g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(gsize));
  for (guint i = 0; i < frame_count; i++) {
    base64_reference_encode(format, (const guint8 *)frames[i]->str, frames[i]->len, text);
    g_array_append_val(ends, text->len);
  }
  verify_codec(setup, gpf_base64_encoder_new(format), frames, frame_count, text, ends, nullptr);
}

void base64_verify_decoder(CodecSetup setup, gboolean strict, GString *const *frames,
                           guint frame_count) {
  g_autoptr(GString) decoded = g_string_new(nullptr);
  g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(gsize));
  g_autofree char *error_pattern = nullptr;
  for (guint i = 0; i < frame_count && !error_pattern; i++) {
    error_pattern =
        base64_reference_decode((const guint8 *)frames[i]->str, frames[i]->len, strict, decoded);
    if (!error_pattern)
      g_array_append_val(ends, decoded->len);
  }
  verify_codec(setup, gpf_base64_decoder_new(strict), frames, frame_count, decoded, ends,
               error_pattern);
}
