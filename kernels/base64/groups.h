/* The CPU's inner loops, over whole groups of three bytes and four symbols. */
#pragma once

#include "base64/alphabet.h"

/* Writes exactly 4 * `group_count` symbols. */
typedef void GpfBase64EncodeGroups(const guint8 *bytes, gsize group_count, guint alphabet,
                                   guint8 *text);

/* Text that starts with a run: line ends, and symbols that are valid in `alphabet`. */
typedef struct {
  const guint8 *kinds; /* gpf_base64_classify_byte() as a table */
  const guint8 *data;
  gsize size;
  guint alphabet; /* 0 allows only letters and digits */
} GpfBase64Run;

/* A prefix of a run. */
typedef struct {
  gsize size;
  gsize symbol_count;
} GpfBase64Extent;

/* Decodes whole groups, and may write up to GPF_TAIL_PADDING bytes after them. With the standard
 * alphabet it may also skip blanks. */
typedef GpfBase64Extent GpfBase64DecodeGroups(GpfBase64Run run, guint8 *bytes);

/* Portable C, with AVX2 where the processor has it. */
GpfBase64EncodeGroups gpf_base64_encode_groups_builtin;
GpfBase64DecodeGroups gpf_base64_decode_groups_builtin;
GpfBase64Extent gpf_base64_count_symbols(GpfBase64Run run);

GpfBase64EncodeGroups gpf_base64_encode_groups_simdutf;
GpfBase64DecodeGroups gpf_base64_decode_groups_simdutf;

#ifdef GPF_HAVE_SIMDUTF
#define gpf_base64_encode_groups gpf_base64_encode_groups_simdutf
#define gpf_base64_decode_groups gpf_base64_decode_groups_simdutf
#else
#define gpf_base64_encode_groups gpf_base64_encode_groups_builtin
#define gpf_base64_decode_groups gpf_base64_decode_groups_builtin
#endif
