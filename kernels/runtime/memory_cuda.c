/* The allocation functions of driver.h. */
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include "runtime/driver.h"

struct GpfDevicePool {
  int device_id;
  cudaMemPool_t handle;
  /* Carries only allocations and frees, since memory is not in use when it is released. */
  cudaStream_t stream;
};

static gboolean check_allocation(cudaError_t status, gsize size, const char *memory_name,
                                 GError **error) {
  if (status == cudaSuccess)
    return TRUE;
  g_autofree char *formatted_size = g_format_size(size);
  g_autofree char *operation =
      g_strdup_printf("allocating %s of %s memory", formatted_size, memory_name);
  return gpf_driver_check(status, operation, error);
}

/* Registering huge pages takes half the time of cudaHostAlloc(), which uses small ones. */
gpointer gpf_driver_alloc_pinned(int device_id, gsize size, GError **error) {
  gpointer data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    check_allocation(cudaErrorMemoryAllocation, size, "pinned host", error);
    return nullptr;
  }
  madvise(data, size, MADV_HUGEPAGE);
  gpointer previous_context = gpf_driver_enter(device_id);
  gboolean is_pinned = check_allocation(cudaHostRegister(data, size, cudaHostRegisterPortable),
                                        size, "pinned host", error);
  gpf_driver_leave(previous_context);
  if (!is_pinned)
    munmap(data, size);
  return is_pinned ? data : nullptr;
}

void gpf_driver_free_pinned(int device_id, gpointer data, gsize size) {
  gpointer previous_context = gpf_driver_enter(device_id);
  gpf_driver_check(cudaHostUnregister(data), "freeing", nullptr);
  gpf_driver_leave(previous_context);
  munmap(data, size);
}

GpfDevicePool *gpf_device_pool_new(int device_id, guint64 budget, GError **error) {
  GpfDevicePool pool = {device_id, .stream = gpf_driver_stream_new(device_id, error)};
  if (!pool.stream)
    return nullptr;
  const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                              .location = {cudaMemLocationTypeDevice, device_id}};
  gpointer previous_context = gpf_driver_enter(device_id);
  gboolean is_created = gpf_driver_check(cudaMemPoolCreate(&pool.handle, &properties),
                                         "creating a memory pool", error);
  if (is_created)
    cudaMemPoolSetAttribute(pool.handle, cudaMemPoolAttrReleaseThreshold, &budget);
  else
    cudaStreamDestroy(pool.stream);
  gpf_driver_leave(previous_context);
  return is_created ? g_memdup2(&pool, sizeof pool) : nullptr;
}

void gpf_device_pool_trim(GpfDevicePool *pool) {
  gpointer previous_context = gpf_driver_enter(pool->device_id);
  gpf_driver_check(cudaStreamSynchronize(pool->stream), "freeing", nullptr);
  gpf_driver_check(cudaMemPoolTrimTo(pool->handle, 0), "freeing", nullptr);
  gpf_driver_leave(previous_context);
}

void gpf_device_pool_free(GpfDevicePool *pool) {
  gpointer previous_context = gpf_driver_enter(pool->device_id);
  gpf_driver_check(cudaStreamSynchronize(pool->stream), "freeing", nullptr);
  gpf_driver_check(cudaMemPoolDestroy(pool->handle), "freeing", nullptr);
  gpf_driver_leave(previous_context);
  gpf_driver_stream_free(pool->device_id, pool->stream);
  g_free(pool);
}

gpointer gpf_device_pool_acquire(GpfDevicePool *pool, gsize size, GError **error) {
  gpointer previous_context = gpf_driver_enter(pool->device_id);
  gpointer data = nullptr;
  /* After the synchronization, any stream may use the memory. */
  gboolean is_allocated =
      check_allocation(cudaMallocFromPoolAsync(&data, size, pool->handle, pool->stream), size,
                       "GPU", error) &&
      check_allocation(cudaStreamSynchronize(pool->stream), size, "GPU", error);
  gpf_driver_leave(previous_context);
  return is_allocated ? data : nullptr;
}

void gpf_device_pool_release(GpfDevicePool *pool, gpointer data) {
  gpointer previous_context = gpf_driver_enter(pool->device_id);
  gpf_driver_check(cudaFreeAsync(data, pool->stream), "freeing", nullptr);
  gpf_driver_leave(previous_context);
}
