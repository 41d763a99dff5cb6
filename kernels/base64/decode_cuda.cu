#include <nvtx3/nvtx3.hpp>

#include "base64/decode_cuda.cuh"

namespace gpf::base64 {
namespace {

__global__ void copy_words(uint32_t *destination, const uint32_t *source) {
  destination[threadIdx.x] = source[threadIdx.x];
}

gboolean decode_base64(GpfExecutor *executor, GpfBase64DecodeJob *job, GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  if (job->segment_count == 1)
    decode_lines(scope, job);
  decode_chunks(scope, job);
  return scope.is_ok();
}

} // namespace

const uint32_t *read_words(StreamScope &scope, const uint32_t *words, unsigned word_count) {
  auto *copy = scope.allocate<uint32_t>(word_count, GPF_MEMORY_PINNED);
  scope.launch(copy_words, {1, word_count}, copy, words);
  return scope.wait() ? copy : nullptr;
}

} // namespace gpf::base64

const GpfBase64DecodeOps gpf_base64_decode_cuda = {gpf::base64::decode_base64, nullptr};
