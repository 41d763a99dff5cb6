/* Video frames for gpupngenc, and a floating-point oracle for its pixels. */
#pragma once

#include <gst/video/video.h>

#include "png_reader.h"
#include "support.h"

/* What the encoder should derive from the caps and the buffer. */
typedef struct {
  GstVideoColorMatrix matrix;
  bool full_range;
  bool is_interlaced;
  GstVideoChromaSite chroma_site;
} TestConversion;

/* The standards give Kr and Kb to at most four decimal places. */
constexpr gint64 TEST_LUMA_UNIT = 10000;

/* In units of 1 / TEST_LUMA_UNIT. */
typedef struct {
  gint64 kr, kb;
} TestLumaWeights;

TestLumaWeights test_get_luma_weights(GstVideoColorMatrix matrix);

/* `fields` is appended to the caps, and is empty or starts with a comma. */
GstVideoInfo test_set_video_caps(GstHarness *harness, const char *format, int width, int height,
                                 const char *fields);

/* Also the unused bits of the samples are random. */
GstBuffer *test_create_random_frame(GRand *random, const GstVideoInfo *info);

/* Pushes a reference to `frame`. */
void test_push_frame(GstHarness *harness, GstBuffer *frame);

TestImage test_pull_image(GstHarness *harness);

/* Each channel of `image` must be a nearest level to the exact conversion of `frame`. */
void test_assert_conversion(const TestImage *image, GstVideoInfo *info, GstBuffer *frame,
                            TestConversion conversion);
