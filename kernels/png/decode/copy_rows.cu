/* Copies a decoded frame into the memory of another CUDA context, such as GStreamer's. As in
 * runtime/foreign.cu, a kernel copies whenever the device can address that memory. */
#include "png/decode/stages.cuh"

namespace gpf::png {
namespace {

constexpr unsigned kThreads = 256;

/* A thread copies one word. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kThreads)
    copy_words(const uint32_t *source, unsigned word_count, unsigned row_word_count,
               uint32_t *destination, size_t stride_words) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index < word_count)
    destination[index / row_word_count * stride_words + index % row_word_count] = source[index];
}

} // namespace

gboolean copy_rows(GpfExecutor *executor, const GpfBytes *pixels, gsize row_bytes,
                   GpfBytes *destination, gsize stride, GError **error) {
  NVTX3_FUNC_RANGE();
  StreamScope scope(executor, error);
  cudaPointerAttributes attributes = {};
  scope.run("copying",
            [&](cudaStream_t) { return cudaPointerGetAttributes(&attributes, destination->data); });
  if (attributes.device == pixels->device_id && attributes.devicePointer &&
      (uintptr_t(attributes.devicePointer) | stride) % 4 == 0)
    scope.launch(copy_words, make_linear_shape(pixels->size / 4, kThreads),
                 reinterpret_cast<const uint32_t *>(pixels->data), unsigned(pixels->size / 4),
                 unsigned(row_bytes / 4), static_cast<uint32_t *>(attributes.devicePointer),
                 stride / 4);
  else
    scope.run("copying", [&](cudaStream_t stream) {
      return cudaMemcpy2DAsync(destination->data, stride, pixels->data, row_bytes, row_bytes,
                               pixels->size / row_bytes, cudaMemcpyDefault, stream);
    });
  return scope.wait();
}

} // namespace gpf::png
