/* The PNG stages of the CUDA back end, in order. Deflate runs between filtering and IdatChunks.
 *
 * Each call processes one strip: several whole images, or consecutive rows of one image. A scanline
 * is a filter type byte followed by a filtered row. */
#pragma once

#include <nvtx3/nvtx3.hpp>
#include <vector>

#include "common/adler32.cuh"
#include "deflate/deflate.cuh"
#include "png/backend.h"

namespace gpf::png {

struct Strip {
  unsigned image_count;
  bool starts_image;
  bool ends_image;
};

/* Returns the strip's first image in PNG's pixel format, converting the strip if necessary. */
GpfPngImage convert_rows(StreamScope &scope, const GpfPngJob &job, const GpfPngRows &rows);

/* Returns one filter type per band of each image. `image` is the first of `image_count`. */
const uint8_t *select_filters(StreamScope &scope, const GpfPngImage &image, unsigned image_count);

/* Returns one buffer of scanlines per image. If `filters` is null, every row gets None. */
deflate::Input filter_rows(StreamScope &scope, const GpfPngImage &image, unsigned image_count,
                           const uint8_t *filters);

/* Lays out and writes everything around a strip's deflate data: one IDAT chunk per image, the zlib
 * wrapper, and `container`, which is a file without its IDAT chunks. */
class IdatChunks {
public:
  /* `adler` carries the checksum from one strip of an image to the next. */
  IdatChunks(const Strip &strip, const GpfBytes &container, const deflate::Encoding &encoding,
             const Adler32Sums &sums, uint32_t &adler);

  const uint32_t *get_deflate_offsets() const { return deflate_offsets_.data(); }
  uint32_t get_image_end(unsigned image) const;

  /* Must follow deflate::pack(), because the CRCs cover its output. */
  void write_chunks(StreamScope &scope, uint8_t *output) const;

  struct Idat {
    uint32_t offset;
    uint32_t size; /* of the chunk data */
    uint32_t adler;
  };

private:
  const Strip strip_;
  const GpfBytes &container_;
  std::vector<uint32_t> deflate_offsets_;
  std::vector<Idat> idats_;
};

} // namespace gpf::png
