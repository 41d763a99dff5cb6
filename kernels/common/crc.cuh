/* CRC-32 of many ranges of device memory in one launch. bzip2 and PNG use the same generator
 * polynomial, all-ones initial value and final XOR, and differ only in bit order. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

enum GpfCrcOrder {
  GPF_CRC_BZIP2, /* most significant bit of each byte first */
  GPF_CRC_PNG,   /* least significant bit first, as in zlib */
};

/* Device memory of any alignment and size. No byte outside the range is read. */
struct GpfCrcRange {
  const uint8_t *data;
  uint64_t size;
};

namespace gpf {

/* Enqueues a kernel that sets crcs[i] to the CRC of ranges[i]. Both arrays are in device memory, so
 * an earlier kernel may write `ranges`. `max_range_size` only sizes the grid and may be an
 * estimate.
 */
void compute_crcs(StreamScope &scope, GpfCrcOrder order, const GpfCrcRange *ranges,
                  unsigned range_count, size_t max_range_size, uint32_t *crcs);

/* See common/preload.cuh. */
void load_crc_kernels(StreamScope &scope);

} // namespace gpf
