#include "gzip/decompress/crc.h"

#include <algorithm>
#include <vector>

#include <nvtx3/nvtx3.hpp>

#include "common/crc.cuh"

gboolean gpf_gzip_compute_crcs_on_gpu(GpfExecutor *executor, GpfGzipCrcRange *ranges,
                                      guint range_count, GError **error) {
  NVTX3_FUNC_RANGE();
  if (range_count == 0)
    return TRUE;
  std::vector<GpfCrcRange> host_ranges(range_count);
  size_t max_size = 0;
  for (guint i = 0; i < range_count; i++) {
    host_ranges[i] = {ranges[i].data, ranges[i].size};
    max_size = std::max(max_size, ranges[i].size);
  }

  gpf::StreamScope scope(executor, error);
  auto *device_crcs = scope.allocate<uint32_t>(range_count);
  gpf::compute_crcs(scope, GPF_CRC_PNG, scope.upload(host_ranges.data(), range_count), range_count,
                    max_size, device_crcs);
  std::vector<uint32_t> crcs(range_count);
  if (!scope.read(crcs.data(), device_crcs, range_count))
    return FALSE;
  for (guint i = 0; i < range_count; i++)
    ranges[i].crc = crcs[i];
  return TRUE;
}
