/* Runs prescan.h on the GPU. */
#include "bzip2/decompress/stages.cuh"

namespace gpf::bunzip {
namespace {

/* One warp, alone in its thread block, prescans one candidate. Bound by the latency of dependent
 * shared-memory lookups, so it takes milliseconds but leaves the GPU free for other batches. */
__global__ void __launch_bounds__(kWarpSize)
    prescan_spans(const uint8_t *window, uint32_t size, const Candidate *candidates,
                  uint8_t *metadata, GpfBzPrescan *prescans) {
  __shared__ GpfBzTables tables;
  const Candidate candidate = candidates[blockIdx.x];
  auto *header = reinterpret_cast<GpfBzHeader *>(metadata + candidate.metadata_offset);
  GpfBzPrescan prescan = gpf_bz_prescan_block(window, size, candidate.span, &tables,
                                              const_cast<GpfBzChunk *>(get_chunks(header)));
  prescan.metadata_offset = candidate.metadata_offset;
  if (threadIdx.x == 0)
    prescans[blockIdx.x] = prescan;
  if (!prescan.status)
    copy_words(header, &tables.header);
}

} // namespace

void prescan_candidates(StreamScope &scope, const GpfBytes &window, const Candidate *candidates,
                        unsigned count, uint8_t *metadata, GpfBzPrescan *prescans) {
  NVTX3_FUNC_RANGE();
  scope.launch(prescan_spans, {count, kWarpSize}, window.data, uint32_t(window.size), candidates,
               metadata, prescans);
}

} // namespace gpf::bunzip
