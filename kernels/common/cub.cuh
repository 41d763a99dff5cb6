/* Runs CUB's device-wide algorithms, which need a first call to query their scratch size. */
#pragma once

#include "gpf/cuda/stream_scope.cuh"

namespace gpf {

/* Queues `call(scratch, scratch_size, stream)`, which forwards its arguments to CUB. */
template <typename Call>
void run_cub(StreamScope &scope, const char *operation, Call call) {
  void *scratch = nullptr;
  size_t size = 0;
  auto on_stream = [&](cudaStream_t stream) { return call(scratch, size, stream); };
  scope.run(operation, on_stream);
  scratch = scope.allocate<uint8_t>(size);
  scope.run(operation, on_stream);
}

} // namespace gpf
