/* Tests both elements on the documented cases, with literal expected values. */
#include "filter_cases.h"

#define PEM(label, body) "-----BEGIN " label "-----\n" body "\n-----END " label "-----\n"
#define LINE_OF_64 "Zm9vYmFyZm9vYmFyZm9vYmFyZm9vYmFyZm9vYmFyZm9vYmFyZm9vYmFyZm9vYmFy\n"

typedef struct {
  const char *element;
  const char *input;
  const char *expected_output;
  const char *expected_error; /* a substring of the message, or nullptr */
} Case;

#define ENC "base64enc"
#define DEC "base64dec"
#define STRICT "base64dec strict=true"

static const Case encoder_cases[] = {
    {ENC, "", "", nullptr},
    {ENC, "f", "Zg==", nullptr},
    {ENC, "fo", "Zm8=", nullptr},
    {ENC, "foobar", "Zm9vYmFy", nullptr},
    {ENC, "\xfb\xff\xfe", "+//+", nullptr},
    {ENC " alphabet=url", "\xfb\xff\xfe", "-__-", nullptr},
    {ENC " padding=false", "foob", "Zm9vYg", nullptr},
    {ENC " line-length=4", "foobar", "Zm9v\nYmFy", nullptr},
    {ENC " line-length=7 line-ending=crlf final-newline=true", "foob", "Zm9vYg=\r\n=\r\n", nullptr},
    {ENC " final-newline=true", "", "", nullptr},
    {ENC " data-uri=true", "", "data:application/octet-stream;base64,", nullptr},
    {ENC " data-uri=true", "f", "data:application/octet-stream;base64,Zg==", nullptr},
};

static const Case valid_cases[] = {
    {DEC, "", "", nullptr},
    {DEC, " \r\n", "", nullptr},
    {DEC, "Zm9vYg", "foob", nullptr},
    {DEC, "+//+", "\xfb\xff\xfe", nullptr},
    {DEC, "-__-", "\xfb\xff\xfe", nullptr},
    {DEC, "+w==-w==", "\xfb\xfb", nullptr},
    {DEC, "Zh==Zm9=", "ffo", nullptr},
    {DEC, " Z\tm\v9\fv\r\nYg=\n=\n", "foob", nullptr},
    {DEC, "SQ==QU0=", "IAM", nullptr},
    {DEC, "\xef\xbb\xbfZm9v", "foo", nullptr},
    {DEC, "data", "u\xabZ", nullptr},
    {DEC, "data:;base64,Zg\n  DATA:text/plain;charset=utf-8;BASE64,Zm8=", "ffo", nullptr},
    {DEC, "\xef\xbb\xbf" PEM("A KEY", "SQ==") "\n" PEM("B", "QU\r\n0"), "IAM", nullptr},
    {DEC, "data:;base64,%2B%2f8%3D%0D%0A%5Ag%3d%3D",
     "\xfb\xff"
     "f",
     nullptr},
    {DEC, "Bag Attributes\r\nsubject=CN = a\r\n" PEM("A", "Zg=="), "f", nullptr},
    {DEC, "Certificate:\n    Data:\n" PEM("A", "Zg=="), "f", nullptr},
    {DEC, "MyCA\n" PEM("A", "Zg==") "Root\n====\n" PEM("B", "bw==") "The end", "fo", nullptr},
    {DEC, "# -----BEGIN A-----\n# Zm9v\n" PEM("A", "Zg==") "\xef\xbb\xbf" PEM("B", "bw=="), "fo",
     nullptr},
    {DEC, "word\nword\nZg==",
     "\xc2\x8a\xdd\xc2\x8a\xdd"
     "f",
     nullptr},
    {STRICT, "", "", nullptr},
    {STRICT, "Zm9v+/8=", "foo\xfb\xff", nullptr},
};

static const Case invalid_cases[] = {
    {DEC, "Zm9v*Zm9v", "foo", "Invalid base64 character '*' at byte offset 4."},
    {DEC, "Zm9v\xc2\xa0", "foo", "Invalid base64 character 0xc2 at byte offset 4."},
    {DEC, "Zm9v\xef\xbb\xbf", "foo", "Invalid base64 character 0xef at byte offset 4."},
    {DEC, "+//+\n_", "\xfb\xff\xfe", "'_' at byte offset 5 mixes"},
    {DEC, "ab=c", "i", "padding at byte offset 2 is misplaced"},
    {DEC, "ab=", "i", "padding at byte offset 2 is misplaced or truncated"},
    {DEC, "abcd=", "i\xb7\x1d", "padding at byte offset 4 is misplaced"},
    {DEC, "a===", "", "padding at byte offset 1 is misplaced"},
    {DEC, "abcde\n", "i\xb7\x1d", "group at byte offset 4 has only one character"},
    {DEC, "\xff\xfeZ", "", "UTF-16"},
    {DEC, "\xfe\xff", "", "UTF-16"},
    {DEC, "data:text/plain,hello", "", "URI at byte offset 0 is not base64"},
    {DEC, "Zg==data:;base64,Zg==", "fu\xabZ", "':' at byte offset 8"},
    {DEC, "Zm9v\n" PEM("A", "Zg=="), "foo", "precedes the PEM block at byte offset 5."},
    {DEC, PEM("A", "Zg==") "data:;base64,Zg==", "f", "follows a PEM block, at byte offset 39."},
    {DEC, PEM("A", "Zg==") LINE_OF_64 LINE_OF_64, "f",
     "at byte offset 39 is outside any PEM block"},
    {DEC, PEM("A", "Zg==") "----BEGIN B-----\nZg==\n-----END B-----", "f", "61 has no BEGIN"},
    {DEC, PEM("A", "Zg==") "key: " PEM("B", "Zg=="), "f",
     "PEM boundary at byte offset 44 is malformed"},
    {DEC, "Attachment\n" LINE_OF_64, "", "line 1, at byte offset 0, consists of words"},
    {DEC, "My file (part 1):\r\n\r\n" LINE_OF_64, "",
     "line 1, at byte offset 0, consists of words"},
    {DEC, "\r\nREADME\r\n" LINE_OF_64, "", "line 2, at byte offset 2, consists of words"},
    {DEC, "Logo\ndata:;base64,Zg==", "", "line 1, at byte offset 0, consists of words"},
    {DEC, "begin-base64 644 a\nZg==\n====\n", "", "uuencode"},
    {DEC, "Content-Type: image/png\n\nZg==", "", "MIME header"},
    {DEC, "\"Zg==\"", "", "JSON"},
    {DEC, PEM("PGP MESSAGE", "\nZm9v\n=T8JV"), "foo", "OpenPGP"},
    {DEC, "-----BEGIN A-----\\nZg==", "", "backslash escapes"},
    {DEC, "-----BEGIN A----- Zg== -----END A-----", "f", "PEM block is on one line"},
    {DEC, "Zm9v%2B", "foo", "at byte offset 4. Percent escapes"},
    {DEC, "data:;base64,Zm9v%2", "foo", "at byte offset 17. A percent escape"},
    {DEC, "data:;base64,Zm9v%2A", "foo", "at byte offset 17. A percent escape"},
    {DEC, PEM("A", "Proc-Type: 4"), ">\xba\x1c\xf9<\xa9", "':' at byte offset 27"},
    {DEC, "-----BEGIN A-----\nZm9v", "foo", "PEM block ends at byte offset 22,"},
    {DEC, "-----BEGIN A----\nZm9v", "", "PEM boundary at byte offset 0 is malformed"},
    {DEC, "Zm9v\n-----END A-----", "foo", "at byte offset 5 has no BEGIN"},
    {STRICT, "Zm9v\n", "foo", "0x0a at byte offset 4: `strict` requires canonical"},
    {STRICT, "Zm9v-w==", "foo", "'-' at byte offset 4: `strict` requires canonical"},
    {STRICT, "data:;base64,Zg==", "", "at byte offset 0: `strict` requires canonical"},
    {STRICT, "\xef\xbb\xbfZg==", "", "at byte offset 0: `strict` requires canonical"},
    {STRICT, "Zg", "f", "Missing padding at byte offset 2:"},
    {STRICT, "Zh==", "f", "Nonzero pad bits in the character at byte offset 1:"},
    {STRICT, "Zg==Zg==", "f",
     "after the padding at byte offset 4: `strict` requires canonical base64. See the property "
     "strict=true."},
};

static GstBuffer *create_text_buffer(const char *text, gsize size) {
  return gst_buffer_new_memdup(text, size);
}

static void assert_text(GBytes *actual, const char *expected) {
  g_autofree char *text = g_strndup(g_bytes_get_data(actual, nullptr), g_bytes_get_size(actual));
  g_assert_cmpstr(text ? text : "", ==, expected);
  g_assert_cmpuint(g_bytes_get_size(actual), ==, strlen(expected));
}

/* A drain query after each buffer makes that buffer a separate batch. */
static void run_case(const Case *test_case, gsize buffer_size) {
  g_autofree char *input = g_strescape(test_case->input, nullptr);
  g_test_message("%s on %s", test_case->element, input);
  g_autoptr(GstHarness) harness = test_harness_new(test_case->element, nullptr, GST_FORMAT_BYTES);
  for (gsize offset = 0, size = strlen(test_case->input); offset < size; offset += buffer_size) {
    gst_harness_push(
        harness, create_text_buffer(test_case->input + offset, MIN(buffer_size, size - offset)));
    g_autoptr(GstQuery) drain = gst_query_new_drain();
    gst_pad_peer_query(harness->srcpad, drain);
  }
  g_autoptr(GBytes) output = test_harness_finish(harness);
  assert_text(output, test_case->expected_output);
  g_autofree char *pattern = test_case->expected_error
                                 ? g_strconcat("*", test_case->expected_error, "*", nullptr)
                                 : nullptr;
  if (pattern)
    test_harness_expect_message(harness, GST_MESSAGE_ERROR, pattern);
  g_assert_null(test_harness_pop_message(harness, GST_MESSAGE_ERROR));
}

static void run_cases(const Case *cases, gsize case_count) {
  for (const Case *test_case = cases; test_case < cases + case_count; test_case++) {
    run_case(test_case, GPF_KIB);
    run_case(test_case, 1);
  }
}

static void test_output_formats(void) {
  run_cases(encoder_cases, G_N_ELEMENTS(encoder_cases));
}

static void test_valid_input(void) {
  run_cases(valid_cases, G_N_ELEMENTS(valid_cases));
}

static void test_invalid_input(void) {
  run_cases(invalid_cases, G_N_ELEMENTS(invalid_cases));
}

static void assert_frame_output(GstHarness *harness, const char *frame, const char *expected) {
  g_assert_cmpint(gst_harness_push(harness, create_text_buffer(frame, strlen(frame))), ==,
                  GST_FLOW_OK);
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  g_autoptr(GBytes) output = test_extract_bytes(buffer);
  assert_text(output, expected);
}

static void test_unambiguous_start_is_not_delayed(void) {
  const char *cases[][2] = {
      {"Zm9v\n", "foo"},
      {"Zm9vYmFy", "foobar"},
      {"SQ==", "I"},
      {"Zm8=", "fo"},
      {"QUE=\n", "AA"},
      {"data:;base64,QUFB", "AAA"},
      {"subject=a\n-----BEGIN A-----\nQUFB", "AAA"},
      {"QUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFBQUFB",
       "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GstHarness) harness = test_harness_new(
        DEC " framing=stream",
        "application/x-base64,original-caps=(string)application/octet-stream", GST_FORMAT_BYTES);
    assert_frame_output(harness, cases[i][0], cases[i][1]);
  }
}

static void test_corrupt_start_is_reported_before_eos(void) {
  g_autoptr(GString) text = g_string_new("Z*");
  while (text->len < 5000)
    g_string_append(text, "Zm9v");
  g_autoptr(GstHarness) harness = test_harness_new(DEC, nullptr, GST_FORMAT_BYTES);
  gst_harness_push(harness, create_text_buffer(text->str, text->len));
  g_autoptr(GstQuery) drain = gst_query_new_drain();
  gst_pad_peer_query(harness->srcpad, drain);
  test_harness_expect_message(harness, GST_MESSAGE_ERROR, "*'*' at byte offset 1.*");
}

static void test_uri_media_type_is_sanitized(void) {
  g_autofree char *long_name = g_strdup_printf("image/%0128d", 0);
  const char *types[][2] = {
      {"image/svg+xml,name=\"a\\,b\\\"<\"", "image/svg+xml"},
      {"image/jpeg", "image/jpeg"},
      {"image/a:b", "application/octet-stream"},
      {"image/a/b", "application/octet-stream"},
      {"image/", "application/octet-stream"},
      {"image", "application/octet-stream"},
      {long_name, "application/octet-stream"},
  };
  g_autoptr(GstHarness) harness =
      test_harness_new(ENC " data-uri=true framing=frame", "image/png", GST_FORMAT_TIME);
  for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
    g_autoptr(GstCaps) caps = gst_caps_from_string(types[i][0]);
    gst_harness_push_event(harness, gst_event_new_caps(caps));
    g_autofree char *uri = g_strdup_printf("data:%s;base64,Zg==", types[i][1]);
    assert_frame_output(harness, "f", uri);
  }
}

static void test_unpadded_frames_require_explicit_framing(void) {
  g_autoptr(GstHarness) auto_harness =
      test_harness_new(ENC " padding=false", "image/png", GST_FORMAT_TIME);
  g_assert_cmpint(gst_harness_push(auto_harness, create_text_buffer("f", 1)), ==, GST_FLOW_ERROR);
  test_harness_expect_message(auto_harness, GST_MESSAGE_ERROR, "*Set framing=frame*");

  g_autoptr(GstHarness) frame_harness =
      test_harness_new(ENC " padding=false framing=frame", "image/png", GST_FORMAT_TIME);
  assert_frame_output(frame_harness, "f", "Zg");
}

static void test_frames_are_decoded_independently(void) {
  g_autoptr(GstHarness) harness = test_harness_new(DEC " framing=frame", nullptr, GST_FORMAT_TIME);
  assert_frame_output(harness, "+w", "\xfb");
  assert_frame_output(harness, "\xef\xbb\xbf-w", "\xfb");
  assert_frame_output(harness, PEM("A", "Zg"), "f");
  assert_frame_output(harness, "Zm8", "fo");
  gst_harness_push(harness, create_text_buffer("Zm9v!", 5));
  g_autoptr(GBytes) remainder = test_harness_finish(harness);
  assert_text(remainder, "");
  test_harness_expect_message(harness, GST_MESSAGE_ERROR, "*'!' at byte offset 4.*");
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/base64enc/formats", test_output_formats);
  test_add("/base64enc/uri-media-type-is-sanitized", test_uri_media_type_is_sanitized);
  test_add("/base64enc/unpadded-frames-require-explicit-framing",
           test_unpadded_frames_require_explicit_framing);
  test_add("/base64dec/valid-input", test_valid_input);
  test_add("/base64dec/invalid-input", test_invalid_input);
  test_add("/base64dec/unambiguous-start-is-not-delayed", test_unambiguous_start_is_not_delayed);
  test_add("/base64dec/corrupt-start-is-reported-before-eos",
           test_corrupt_start_is_reported_before_eos);
  test_add("/base64dec/frames-are-decoded-independently", test_frames_are_decoded_independently);
  return g_test_run();
}
