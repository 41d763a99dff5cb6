/* The interface through which .cu files allocate memory and launch kernels. */
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>

#include "gpf/cuda/driver.h"

namespace gpf {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kFullWarpMask = 0xffffffffu;

template <typename T, typename U>
__host__ __device__ constexpr T ceil_div(T value, U divisor) {
  return (value + divisor - 1) / divisor;
}

/* A launch configuration: grid dimensions, block dimensions and dynamic shared memory. */
struct Shape {
  dim3 blocks;
  dim3 threads;
  size_t shared_bytes = 0;
};

/* A one-dimensional grid of at least `thread_count` threads. */
inline Shape make_linear_shape(uint64_t thread_count, unsigned threads_per_block) {
  return {unsigned(ceil_div(thread_count, threads_per_block)), threads_per_block};
}

/* A sequence of operations on a CUDA executor's stream. The executor's GPU is current for the
 * lifetime of the scope, and only the thread that constructed the scope may use it.
 *
 * The first failure sets the GError and makes every later call a no-op, so a sequence of
 * allocations and launches needs one check: wait(), or is_ok() before the host dereferences an
 * allocation.
 *
 *   StreamScope scope(executor, error);
 *   auto *counts = scope.allocate<uint32_t>(256);
 *   scope.fill(counts, 0, 256);
 *   scope.launch(count_bytes, {blocks, 256}, input->data, input->size, counts);
 *   return scope.read(host_counts, counts, 256);
 */
class StreamScope {
public:
  StreamScope(GpfExecutor *executor, GError **error)
      : executor_(executor), error_(error),
        previous_context_(
            gpf_driver_enter(gpf_context_get_device_id(gpf_executor_get_context(executor)))),
        allocations_(
            g_ptr_array_new_with_free_func(reinterpret_cast<GDestroyNotify>(gpf_bytes_unref))) {}

  /* Scratch memory returns to the pool, where any executor may reuse it, so the stream must be
   * idle. */
  ~StreamScope() {
    if (has_pending_work_)
      gpf_executor_wait(executor_, nullptr);
    g_ptr_array_unref(allocations_);
    gpf_driver_leave(previous_context_);
  }

  StreamScope(const StreamScope &) = delete;
  StreamScope &operator=(const StreamScope &) = delete;

  bool is_ok() const { return is_ok_; }
  GpfExecutor *get_executor() const { return executor_; }
  unsigned get_multiprocessor_count() const {
    return gpf_context_get_multiprocessor_count(gpf_executor_get_context(executor_));
  }

  /* Runs `call(stream)`, which returns a cudaError_t: for CUB, and for calls not wrapped here. */
  template <typename Call>
  bool run(const char *operation, Call call) {
    if (is_ok_) {
      has_pending_work_ = true;
      is_ok_ = gpf_driver_check(call(static_cast<cudaStream_t>(gpf_executor_get_stream(executor_))),
                                operation, error_);
    }
    return is_ok_;
  }

  /* Memory that the scope owns, or nullptr after a failure. Take a reference to keep it longer. */
  GpfBytes *allocate_bytes(size_t size, GpfMemoryType memory_type = GPF_MEMORY_DEVICE) {
    GpfBytes *bytes =
        is_ok_ ? gpf_bytes_new(gpf_executor_get_context(executor_), memory_type, size, error_)
               : nullptr;
    is_ok_ = bytes != nullptr;
    if (bytes)
      g_ptr_array_add(allocations_, bytes);
    return bytes;
  }

  /* Scratch memory that the scope owns, or nullptr after a failure. Both the host and kernels can
   * access pinned memory, which saves a copy for a small result. */
  template <typename T>
  T *allocate(size_t element_count, GpfMemoryType memory_type = GPF_MEMORY_DEVICE) {
    GpfBytes *bytes = allocate_bytes(element_count * sizeof(T), memory_type);
    return bytes ? reinterpret_cast<T *>(bytes->data) : nullptr;
  }

  /* Asynchronously sets every byte of `element_count` elements to `byte_value`. */
  template <typename T>
  void fill(T *destination, int byte_value, size_t element_count) {
    run("clearing memory", [&](cudaStream_t stream) {
      return cudaMemsetAsync(destination, byte_value, element_count * sizeof(T), stream);
    });
  }

  /* Asynchronously copies between any two memory types. */
  template <typename T>
  void copy(T *destination, const T *source, size_t element_count) {
    run("copying", [&](cudaStream_t stream) {
      return cudaMemcpyAsync(destination, source, element_count * sizeof(T), cudaMemcpyDefault,
                             stream);
    });
  }

  /* A device copy of a host array, owned by the scope. `source` may be modified or freed as soon as
   * this returns. */
  template <typename T>
  T *upload(const T *source, size_t element_count) {
    T *staging_buffer = allocate<T>(element_count, GPF_MEMORY_PINNED);
    T *destination = allocate<T>(element_count);
    if (is_ok_ && element_count > 0) {
      memcpy(staging_buffer, source, element_count * sizeof(T));
      copy(destination, staging_buffer, element_count);
    }
    return destination;
  }

  /* Copies a device array to the host and synchronizes the stream. Returns is_ok(). */
  template <typename T>
  bool read(T *destination, const T *source, size_t element_count = 1) {
    T *staging_buffer = allocate<T>(element_count, GPF_MEMORY_PINNED);
    copy(staging_buffer, source, element_count);
    if (wait() && element_count > 0)
      memcpy(destination, staging_buffer, element_count * sizeof(T));
    return is_ok_;
  }

  /* Launches `kernel` asynchronously. An empty grid launches nothing. */
  template <typename... Parameters, typename... Arguments>
  void launch(void (*kernel)(Parameters...), Shape shape, Arguments... arguments) {
    if (shape.blocks.x == 0 || shape.blocks.y == 0)
      return;
    run("launching a kernel", [&](cudaStream_t stream) {
      allow_shared_memory(kernel, shape.shared_bytes);
      kernel<<<shape.blocks, shape.threads, shape.shared_bytes, stream>>>(arguments...);
      return cudaGetLastError();
    });
  }

  /* The maximum shared memory per block: 64 KiB on Turing, 227 KiB on Hopper. */
  size_t get_shared_memory_limit() const {
    int limit = 0;
    cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                           gpf_context_get_device_id(gpf_executor_get_context(executor_)));
    return limit;
  }

  /* Synchronizes the stream. Returns is_ok(). */
  bool wait() {
    if (run("running", cudaStreamSynchronize))
      has_pending_work_ = false;
    return is_ok_;
  }

private:
  /* The attribute belongs to the kernel, which other executors also launch, so it is always set to
   * the same value: the maximum. */
  template <typename Kernel>
  void allow_shared_memory(Kernel kernel, size_t shared_bytes) const {
    cudaFuncAttributes attributes;
    if (shared_bytes > 0 && cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess &&
        shared_bytes > size_t(attributes.maxDynamicSharedSizeBytes))
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                           int(get_shared_memory_limit() - attributes.sharedSizeBytes));
  }

  GpfExecutor *executor_;
  GError **error_;
  gpointer previous_context_;
  GPtrArray *allocations_;
  bool is_ok_ = true;
  bool has_pending_work_ = false;
};

} // namespace gpf
