/* gpupngdec in a harness: framing, caps, events and errors. */
#include <gst/video/video.h>
#include <png.h>

#include "pngdec_files.h"
#include "pngdec_oracle.h"
#include "support.h"

static const TestPngOptions RGB_OPTIONS = {33, 20, {PNG_COLOR_TYPE_RGB, 8}, .compression_level = 6};
static constexpr GstClockTime FRAME_DURATION = 40 * GST_MSECOND;

static GByteArray *generate_file(guint seed, TestPngOptions options) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  return test_png_generate_file(random, &options);
}

static GstBuffer *create_buffer(const GByteArray *file, guint frame_index) {
  GstBuffer *buffer = gst_buffer_new_memdup(file->data, file->len);
  GST_BUFFER_PTS(buffer) = frame_index * FRAME_DURATION;
  GST_BUFFER_DURATION(buffer) = FRAME_DURATION;
  return buffer;
}

static GstFlowReturn push_bytes(GstHarness *harness, const void *data, gsize size) {
  return gst_harness_push(harness, gst_buffer_new_memdup(data, size));
}

static void push_eos(GstHarness *harness) {
  gst_harness_push_event(harness, gst_event_new_eos());
}

/* Returns the frame's PTS. */
static GstClockTime expect_frame(GstHarness *harness, const GByteArray *file,
                                 GpfPngOutputFormat format) {
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  g_assert_nonnull(buffer);
  g_autoptr(GBytes) actual = test_extract_bytes(buffer);
  g_autoptr(GBytes) expected = test_png_decode_with_libpng(file, format, nullptr);
  test_assert_equal(actual, expected);
  return GST_BUFFER_PTS(buffer);
}

static void expect_no_message(GstHarness *harness) {
  g_autofree char *message =
      test_harness_pop_message(harness, GST_MESSAGE_ERROR | GST_MESSAGE_WARNING);
  g_assert_cmpstr(message, ==, nullptr);
}

static void expect_caps(GstHarness *harness, const char *fields) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(harness->sinkpad);
  g_autoptr(GstCaps) expected = gst_caps_from_string(fields);
  g_autofree char *text = gst_caps_to_string(caps);
  if (!gst_caps_is_subset(caps, expected))
    g_assert_cmpstr(text, ==, fields);
}

static GstPadProbeReturn check_frame_size(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
  GstVideoInfo video_info;
  g_assert_true(gst_video_info_from_caps(&video_info, caps));
  g_assert_cmpuint(gst_buffer_get_size(GST_PAD_PROBE_INFO_BUFFER(info)), ==, video_info.size);
  return GST_PAD_PROBE_OK;
}

/* Each file has another size and type, so the caps change between all frames. */
static void test_byte_stream_with_any_buffer_sizes(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
  GByteArray *joined = g_byte_array_new();
  for (guint i = 0; i < 20; i++) {
    GByteArray *file = generate_file(i, test_png_generate_options(random, 20));
    g_ptr_array_add(files, file);
    g_byte_array_append(joined, file->data, file->len);
  }
  g_autoptr(GBytes) stream = g_byte_array_free_to_bytes(joined);
  for (gsize max_size = 2; max_size < 1000000; max_size *= 20) {
    g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", nullptr, GST_FORMAT_BYTES);
    gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BUFFER, check_frame_size, nullptr,
                      nullptr);
    g_assert_cmpint(test_harness_push_split(harness, stream, random, max_size), ==, GST_FLOW_OK);
    push_eos(harness);
    g_assert_cmpuint(gst_harness_buffers_in_queue(harness), ==, files->len);
    for (guint i = 0; i < files->len; i++) {
      GpfPngHeader header;
      g_assert_true(test_png_read_header(files->pdata[i], &header));
      expect_frame(harness, files->pdata[i], gpf_png_get_default_format(&header));
    }
    expect_no_message(harness);
  }
}

static void test_frames_keep_order_and_timestamps(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("gpupngdec threads=4", "image/png,framerate=25/1", GST_FORMAT_TIME);
  for (guint i = 0; i < 50; i++) {
    g_autoptr(GByteArray) file = generate_file(i, RGB_OPTIONS);
    g_assert_cmpint(gst_harness_push(harness, create_buffer(file, i)), ==, GST_FLOW_OK);
  }
  /* The last frame arrives without EOS. */
  for (guint i = 0; i < 50; i++) {
    g_autoptr(GByteArray) file = generate_file(i, RGB_OPTIONS);
    g_assert_cmpuint(expect_frame(harness, file, GPF_PNG_OUTPUT_RGB), ==, i * FRAME_DURATION);
  }
  expect_caps(harness, "video/x-raw,format=RGB,width=33,height=20,framerate=25/1");
}

static void test_downstream_selects_the_format(void) {
  static const struct {
    TestPngType type;
    const char *caps;
    GpfPngOutputFormat expected_format;
  } cases[] = {
      {{PNG_COLOR_TYPE_GRAY, 4}, "video/x-raw,format={RGBA,GRAY8}", GPF_PNG_OUTPUT_GRAY8},
      {{PNG_COLOR_TYPE_GRAY, 8}, "video/x-raw,format={RGBA,RGB}", GPF_PNG_OUTPUT_RGB},
      {{PNG_COLOR_TYPE_RGB, 8}, "video/x-raw,format={GRAY8,RGBA}", GPF_PNG_OUTPUT_RGBA},
      {{PNG_COLOR_TYPE_RGB, 16}, "video/x-raw", GPF_PNG_OUTPUT_RGBA64_BE},
      {{PNG_COLOR_TYPE_RGB, 16}, "video/x-raw,format={RGB,ARGB64}", GPF_PNG_OUTPUT_ARGB64},
      /* The harness offers no pool. */
      {{PNG_COLOR_TYPE_RGB, 8}, "video/x-raw(memory:CUDAMemory);video/x-raw", GPF_PNG_OUTPUT_RGB},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", "image/png", GST_FORMAT_TIME);
    gst_harness_set_sink_caps_str(harness, cases[i].caps);
    g_autoptr(GByteArray) file = generate_file(i, (TestPngOptions){9, 7, .type = cases[i].type});
    gst_harness_push(harness, create_buffer(file, 0));
    expect_frame(harness, file, cases[i].expected_format);
    expect_caps(harness, "video/x-raw,width=9,height=7");
  }
}

static void test_alpha_is_never_dropped(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", "image/png", GST_FORMAT_TIME);
  gst_harness_set_sink_caps_str(harness, "video/x-raw,format=RGB");
  g_autoptr(GByteArray) file =
      generate_file(0, (TestPngOptions){9, 7, .type = {PNG_COLOR_TYPE_RGBA, 8}});
  GstFlowReturn flow = gst_harness_push(harness, create_buffer(file, 0));
  push_eos(harness);
  g_assert_cmpuint(gst_harness_buffers_received(harness), ==, 0);
  if (flow != GST_FLOW_NOT_NEGOTIATED)
    test_harness_expect_message(harness, GST_MESSAGE_ERROR, "*data stream error*");
}

/* A downstream that accepts only CUDA memory, with a pool whose rows are wider than the default. */
static GstPadProbeReturn propose_padded_pool(GstPad *pad, GstPadProbeInfo *info, gpointer unused) {
  GstQuery *query = GST_PAD_PROBE_INFO_QUERY(info);
  if (GST_QUERY_TYPE(query) != GST_QUERY_ALLOCATION)
    return GST_PAD_PROBE_OK;
  g_autoptr(GstBufferPool) pool = gst_video_buffer_pool_new();
  GstStructure *config = gst_buffer_pool_get_config(pool);
  GstCaps *caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  gst_buffer_pool_config_set_params(config, caps, 1 << 16, 0, 0);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_META);
  gst_buffer_pool_config_add_option(config, GST_BUFFER_POOL_OPTION_VIDEO_ALIGNMENT);
  gst_buffer_pool_config_set_video_alignment(config, &(GstVideoAlignment){.padding_right = 31});
  g_assert_true(gst_buffer_pool_set_config(pool, config));
  gst_query_add_allocation_pool(query, pool, 1 << 16, 0, 0);
  return GST_PAD_PROBE_HANDLED;
}

static void test_pool_for_cuda_memory_is_filled(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", "image/png", GST_FORMAT_TIME);
  gst_harness_set_sink_caps_str(harness, "video/x-raw(memory:CUDAMemory)");
  gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_QUERY_DOWNSTREAM, propose_padded_pool,
                    nullptr, nullptr);
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  gst_harness_push(harness, create_buffer(file, 0));
  g_autoptr(GstBuffer) buffer = gst_harness_pull(harness);
  expect_caps(harness, "video/x-raw(memory:CUDAMemory),format=RGB");
  const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
  g_assert_cmpint(meta->stride[0], ==, 192);
  g_autoptr(GBytes) expected = test_png_decode_with_libpng(file, GPF_PNG_OUTPUT_RGB, nullptr);
  const guint8 *rows = g_bytes_get_data(expected, nullptr);
  for (gsize y = 0; y < RGB_OPTIONS.height; y++)
    g_assert_cmpint(gst_buffer_memcmp(buffer, y * 192, rows + y * 100, 99), ==, 0);
}

static void test_phys_and_cicp_reach_the_caps(void) {
  g_autoptr(GstHarness) harness =
      test_harness_new("gpupngdec", "image/png,colorimetry=bt709", GST_FORMAT_TIME);
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  gst_buffer_unref(gst_harness_push_and_pull(harness, create_buffer(file, 0)));
  expect_caps(harness, "video/x-raw,pixel-aspect-ratio=1/1,colorimetry=sRGB");

  test_png_insert_chunk(file, TEST_PNG_IHDR_END, "pHYs", (guint8[9]){[3] = 90, [7] = 128}, 9);
  test_png_insert_chunk(file, TEST_PNG_IHDR_END, "cICP", (guint8[]){9, 18, 0, 1}, 4);
  gst_buffer_unref(gst_harness_push_and_pull(harness, create_buffer(file, 1)));
  g_autofree char *fields =
      g_strdup_printf("video/x-raw,pixel-aspect-ratio=64/45,colorimetry=(string)%d:%d:%d:%d",
                      GST_VIDEO_COLOR_RANGE_0_255, GST_VIDEO_COLOR_MATRIX_RGB,
                      GST_VIDEO_TRANSFER_ARIB_STD_B67, GST_VIDEO_COLOR_PRIMARIES_BT2020);
  expect_caps(harness, fields);

  gst_harness_set_src_caps_str(harness, "image/png,pixel-aspect-ratio=2/1");
  gst_buffer_unref(gst_harness_push_and_pull(harness, create_buffer(file, 2)));
  expect_caps(harness, "video/x-raw,pixel-aspect-ratio=2/1");
}

static void test_apng_gives_its_default_image(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", nullptr, GST_FORMAT_BYTES);
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  const guint8 frame_control[26] = {[7] = 33, [11] = 20};
  test_png_insert_chunk(file, TEST_PNG_IHDR_END, "acTL", (guint8[8]){[3] = 1}, 8);
  test_png_insert_chunk(file, file->len - 12, "fcTL", frame_control, sizeof frame_control);
  test_png_insert_chunk(file, file->len - 12, "fdAT", "\0\0\0\1data", 8);
  push_bytes(harness, file->data, file->len);
  push_eos(harness);
  expect_frame(harness, file, GPF_PNG_OUTPUT_RGB);
  g_assert_cmpuint(gst_harness_buffers_received(harness), ==, 1);
  expect_no_message(harness);
}

static void test_data_between_files_is_skipped_with_a_warning(void) {
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  static const guint8 padding[40];
  for (gsize size = 1; size <= sizeof padding; size += 13) {
    g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", nullptr, GST_FORMAT_BYTES);
    for (guint i = 0; i < 2; i++) {
      push_bytes(harness, file->data, file->len);
      push_bytes(harness, padding, size);
    }
    push_eos(harness);
    expect_frame(harness, file, GPF_PNG_OUTPUT_RGB);
    expect_frame(harness, file, GPF_PNG_OUTPUT_RGB);
    test_harness_expect_message(harness, GST_MESSAGE_WARNING, "Ignored data that follows *");
    expect_no_message(harness);
  }
}

static void test_error_follows_the_valid_frames(void) {
  static const struct {
    gssize corrupt_offset; /* or -1 */
    gsize size;            /* or 0 for the whole file */
    const char *pattern;
  } cases[] = {
      {0, 0, "File 4: Invalid PNG signature*"},
      {12, 0, "File 4: Invalid JHDR chunk at byte offset 8:*"},
      {50, 0, "File 4: Invalid IDAT chunk at byte offset 33: CRC mismatch*"},
      {-1, 3, "File 4: Truncated input: * in the signature at byte offset 3."},
      {-1, 60, "File 4: Truncated input: * in chunk IDAT at byte offset 60."},
  };
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  for (gsize i = 0; i < 2 * G_N_ELEMENTS(cases); i++) {
    g_autoptr(GstHarness) harness =
        test_harness_new("gpupngdec", "image/png", i % 2 ? GST_FORMAT_TIME : GST_FORMAT_BYTES);
    for (guint frame_index = 0; frame_index < 3; frame_index++)
      gst_harness_push(harness, create_buffer(file, frame_index));
    g_autoptr(GByteArray) invalid = generate_file(0, RGB_OPTIONS);
    if (cases[i / 2].corrupt_offset >= 0)
      invalid->data[cases[i / 2].corrupt_offset]++;
    push_bytes(harness, invalid->data, cases[i / 2].size ?: invalid->len);
    push_eos(harness);
    g_assert_cmpuint(gst_harness_buffers_received(harness), ==, 3);
    test_harness_expect_message(harness, GST_MESSAGE_ERROR, cases[i / 2].pattern);
    expect_no_message(harness);
  }
}

static void test_flush_discards_frames_and_errors(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", nullptr, GST_FORMAT_BYTES);
  g_autoptr(GByteArray) old_file = generate_file(0, RGB_OPTIONS);
  g_autoptr(GByteArray) new_file = generate_file(1, RGB_OPTIONS);
  for (guint round = 0; round < 6; round++) {
    for (guint i = 0; i < 4 * round; i++)
      push_bytes(harness, old_file->data, old_file->len);
    push_bytes(harness, old_file->data, 50);
    if (round % 2 == 1)
      push_bytes(harness, old_file->data, old_file->len);
    gst_harness_push_event(harness, gst_event_new_flush_start());
    gst_harness_push_event(harness, gst_event_new_flush_stop(TRUE));
    for (GstBuffer *buffer; (buffer = gst_harness_try_pull(harness));)
      gst_buffer_unref(buffer);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_BYTES);
    gst_harness_push_event(harness, gst_event_new_segment(&segment));
    g_assert_cmpint(push_bytes(harness, new_file->data, new_file->len), ==, GST_FLOW_OK);
    expect_frame(harness, new_file, GPF_PNG_OUTPUT_RGB);
  }
}

static void test_one_buffer_in_flight_many_times(void) {
  static constexpr guint FRAME_COUNT = 257;
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", "image/png", GST_FORMAT_TIME);
  g_autoptr(GByteArray) file = generate_file(0, RGB_OPTIONS);
  g_autoptr(GstBuffer) buffer = create_buffer(file, 0);
  gst_buffer_unref(gst_harness_push_and_pull(harness, gst_buffer_ref(buffer)));
  gulong probe =
      gst_pad_add_probe(harness->sinkpad, GST_PAD_PROBE_TYPE_BLOCK | GST_PAD_PROBE_TYPE_BUFFER,
                        nullptr, nullptr, nullptr);
  for (guint i = 0; i < FRAME_COUNT; i++)
    g_assert_cmpint(gst_harness_push(harness, gst_buffer_ref(buffer)), ==, GST_FLOW_OK);
  gst_pad_remove_probe(harness->sinkpad, probe);
  for (guint i = 0; i < FRAME_COUNT; i++)
    expect_frame(harness, file, GPF_PNG_OUTPUT_RGB);
}

static void test_reverse_playback(void) {
  g_autoptr(GstHarness) harness = test_harness_new("gpupngdec", "image/png", GST_FORMAT_TIME);
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_TIME);
  segment.rate = -1;
  segment.stop = 6 * FRAME_DURATION;
  gst_harness_push_event(harness, gst_event_new_segment(&segment));
  for (guint i = 0; i < 6; i++) {
    guint frame_index = (i + 3) % 6;
    g_autoptr(GByteArray) file = generate_file(frame_index, RGB_OPTIONS);
    GstBuffer *buffer = create_buffer(file, frame_index);
    if (i % 3 == 0)
      GST_BUFFER_FLAG_SET(buffer, GST_BUFFER_FLAG_DISCONT);
    g_assert_cmpint(gst_harness_push(harness, buffer), ==, GST_FLOW_OK);
  }
  push_eos(harness);
  for (guint i = 6; i-- > 0;) {
    g_autoptr(GByteArray) file = generate_file(i, RGB_OPTIONS);
    g_assert_cmpuint(expect_frame(harness, file, GPF_PNG_OUTPUT_RGB), ==, i * FRAME_DURATION);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/gpupngdec/byte-stream", test_byte_stream_with_any_buffer_sizes);
  test_add("/gpupngdec/order-and-timestamps", test_frames_keep_order_and_timestamps);
  test_add("/gpupngdec/format-selection", test_downstream_selects_the_format);
  test_add("/gpupngdec/alpha-is-never-dropped", test_alpha_is_never_dropped);
  test_add("/gpupngdec/pool", test_pool_for_cuda_memory_is_filled);
  test_add("/gpupngdec/phys-and-cicp", test_phys_and_cicp_reach_the_caps);
  test_add("/gpupngdec/apng", test_apng_gives_its_default_image);
  test_add("/gpupngdec/data-between-files", test_data_between_files_is_skipped_with_a_warning);
  test_add("/gpupngdec/errors", test_error_follows_the_valid_frames);
  test_add("/gpupngdec/flush", test_flush_discards_frames_and_errors);
  test_add("/gpupngdec/repeated-buffer", test_one_buffer_in_flight_many_times);
  test_add("/gpupngdec/reverse-playback", test_reverse_playback);
  return g_test_run();
}
