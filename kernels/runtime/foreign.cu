/* Copies from the memory of another CUDA context, such as GStreamer's. cudaMemcpyAsync between two
 * contexts stalls the other streams, so a kernel copies whenever the device can address the source.
 */
#include "common/unaligned_load.cuh"
#include "gpf/cuda/stream_scope.cuh"
#include "runtime/driver.h"

namespace {

constexpr unsigned kThreadsPerBlock = 256;
constexpr unsigned kVectorBytes = sizeof(uint4);

/* A thread writes one aligned vector. The first and last vectors are copied bytewise, because no
 * byte outside `source` may be read. Bound by memory bandwidth. */
__global__ void __launch_bounds__(kThreadsPerBlock)
    copy_vectors(uint8_t *destination, const uint8_t *source, int64_t size) {
  const int64_t offset = (int64_t(blockIdx.x) * kThreadsPerBlock + threadIdx.x) * kVectorBytes -
                         int64_t(uintptr_t(destination) % kVectorBytes);
  const int64_t misalignment = (uintptr_t(source) + offset) % 4;
  if (offset >= misalignment && offset - misalignment + kVectorBytes + 4 <= size) {
    const gpf::UnalignedLoad<kVectorBytes> vector(source + offset - misalignment, misalignment);
    *reinterpret_cast<uint4 *>(destination + offset) = {vector.words[0], vector.words[1],
                                                        vector.words[2], vector.words[3]};
  } else {
    for (int64_t i = MAX(offset, 0); i < MIN(offset + kVectorBytes, size); i++)
      destination[i] = source[i];
  }
}

cudaError_t start_copy(cudaStream_t stream, int device_id, uint8_t *destination, const void *source,
                       size_t size) {
  cudaPointerAttributes attributes;
  if (cudaError_t status = cudaPointerGetAttributes(&attributes, source))
    return status;
  if (attributes.device != device_id || !attributes.devicePointer)
    return cudaMemcpyAsync(destination, source, size, cudaMemcpyDefault, stream);
  const gpf::Shape shape = gpf::make_linear_shape(size / kVectorBytes + 2, kThreadsPerBlock);
  copy_vectors<<<shape.blocks, shape.threads, 0, stream>>>(
      destination, static_cast<const uint8_t *>(attributes.devicePointer), size);
  return cudaGetLastError();
}

} // namespace

gboolean gpf_driver_copy_foreign(int device_id, gpointer stream, guint8 *destination,
                                 gconstpointer source, gsize size, GError **error) {
  gpointer previous_context = gpf_driver_enter(device_id);
  gboolean is_started = gpf_driver_check(
      start_copy(static_cast<cudaStream_t>(stream), device_id, destination, source, size),
      "copying", error);
  gpf_driver_leave(previous_context);
  return is_started;
}
