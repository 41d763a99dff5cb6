/* The stages of the GPU decoder after inflating. Each is one launch for all files of a job. */
#pragma once

#include <span>

#include <nvtx3/nvtx3.hpp>

#include "gpf/cuda/stream_scope.cuh"
#include "png/decode/file.h"

namespace gpf::png {

/* One pass of one file. All pointers are to device memory. */
struct PassBuffers {
  GpfPngPass geometry;
  unsigned pixel_bytes;
  const uint8_t *scanlines; /* of the file; word-aligned, and readable for 8 more bytes */
  uint32_t *rows;           /* unfiltered, each padded with zeros to whole words */
  GpfPngFilterPosition *first_invalid_filter; /* of the file; lowered atomically */

  __host__ __device__ unsigned get_row_word_count() const {
    return ceil_div(geometry.row_bytes, 4);
  }
};

/* A pass whose rows are not yet in the output format. */
struct Expansion {
  PassBuffers pass;
  const GpfPngDecodeRequest *request; /* in device memory */
  uint8_t *output;                    /* of the file */
  size_t output_stride;
};

void unfilter_passes(StreamScope &scope, std::span<const PassBuffers> passes);

void expand_passes(StreamScope &scope, std::span<const Expansion> expansions);

/* See GpfPngDecodeBackend. */
gboolean copy_rows(GpfExecutor *executor, const GpfBytes *pixels, gsize row_bytes,
                   GpfBytes *destination, gsize stride, GError **error);

} // namespace gpf::png
