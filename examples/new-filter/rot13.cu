#include "rot13.h"

#include <gpf/cuda/stream_scope.cuh>
#include <nvtx3/nvtx3.hpp>

/* One thread per byte. Bound by the load instruction count; 16 bytes per thread would be faster. */
static __global__ void rotate_bytes(const uint8_t *input, uint8_t *output, size_t size) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size)
    output[i] = rot13_rotate_byte(input[i]);
}

gboolean rot13_transform_cuda(GpfExecutor *executor, const GpfBytes *input, GpfBytes *output,
                              GError **error) {
  NVTX3_FUNC_RANGE();
  gpf::StreamScope scope(executor, error);
  unsigned block_count = gpf::ceil_div(input->size, 256);
  scope.launch(rotate_bytes, {block_count, 256}, input->data, output->data, input->size);
  return scope.wait();
}
