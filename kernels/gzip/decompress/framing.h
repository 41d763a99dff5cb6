/* Follows the members of a gzip file: parses headers, trailers and padding, and runs the inflater
 * between them. */
#pragma once

#include "deflate/inflate/inflater.h"
#include "gzip/decompress/header.h"

typedef enum {
  GPF_GZIP_IN_HEADER,
  GPF_GZIP_IN_DEFLATE,
  GPF_GZIP_IN_TRAILER,
  GPF_GZIP_AFTER_MEMBER,
  GPF_GZIP_IN_PADDING,
} GpfGzipPhase;

/* The state that passes from one batch to the next. Plain data; all zeros at the start of a file.
 */
typedef struct {
  GpfGzipPhase phase;
  guint64 completed_members;
  guint32 output_size; /* of the current member, modulo 2^32 */
  GpfGzipHeaderParser header;
  guint8 trailer[GPF_GZIP_TRAILER_BYTES];
  guint trailer_size;
} GpfGzipFraming;

/* The end of a member, which is yet to be verified. */
typedef struct {
  gsize output_offset; /* in the inflater's output since its last flush */
  guint64 number;      /* in its file, from 1 */
  guint64 trailer_offset;
  guint32 expected_crc;
  guint32 expected_size;
  guint32 actual_size;
} GpfGzipMemberEnd;

/* A position in one segment of the inflater's input. */
typedef struct {
  GpfGzipFraming framing;
  GpfInflater *inflater;
  GArray *member_ends; /* GpfGzipMemberEnd */
  gsize offset;
  gsize end_offset;
  guint64 origin; /* added to an offset, modulo 2^64, it gives the offset in the file */
  gboolean is_last;
} GpfGzipParser;

typedef enum {
  GPF_GZIP_ADVANCED, /* only between the parser's steps */
  GPF_GZIP_SEGMENT_END,
  GPF_GZIP_OUTPUT_FULL,    /* flush the inflater, and call again */
  GPF_GZIP_INVALID_INPUT,  /* `error` is set, and the output so far is to be emitted */
  GPF_GZIP_BACKEND_FAILED, /* `error` is set */
} GpfGzipResult;

GpfGzipResult gpf_gzip_parse_segment(GpfGzipParser *parser, GError **error);

/* The bytes so far of the header or trailer that is being parsed. */
guint64 gpf_gzip_framing_get_incomplete_size(const GpfGzipFraming *framing);

/* Compares a member's trailer with its output, whose CRC is `actual_crc`. */
gboolean gpf_gzip_verify_member(const GpfGzipMemberEnd *end, guint32 actual_crc, GError **error);
