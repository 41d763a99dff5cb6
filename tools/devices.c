/* Lists the GPUs that the elements can use, and measures their copy bandwidth. */
#include "gpf/devices.h"
#include "gpf/executor.h"

/* Larger than any GPU's cache, so that the device copy measures its memory. */
#define COPY_BYTES (256 * GPF_MIB)
#define REPEAT_COUNT 5

/* Gathering the two halves in reverse order forces a copy, even from device memory. */
static GpfBytes *copy_to_device(GpfExecutor *executor, GpfBytes *source, GError **error) {
  g_autoptr(GpfBytes) first_half = gpf_bytes_slice(source, 0, source->size / 2);
  g_autoptr(GpfBytes) second_half =
      gpf_bytes_slice(source, first_half->size, source->size - first_half->size);
  return gpf_executor_gather(executor, (GpfBytes *[]){second_half, first_half}, 2, error);
}

static gboolean print_bandwidth(const char *label, GpfExecutor *executor, GpfBytes *source,
                                GpfBytes *(*copy)(GpfExecutor *, GpfBytes *, GError **),
                                GError **error) {
  gint64 min_duration = G_MAXINT64;
  for (int i = 0; i < REPEAT_COUNT; i++) {
    gint64 start_time = g_get_monotonic_time();
    g_autoptr(GpfBytes) result = copy(executor, source, error);
    if (!result)
      return FALSE;
    min_duration = MIN(min_duration, MAX(g_get_monotonic_time() - start_time, 1));
  }
  g_print("  %-20s%.1f GB/s\n", label, (double)source->size / (double)min_duration / 1e3);
  return TRUE;
}

static gboolean print_bandwidths(int device_id, GError **error) {
  g_autoptr(GpfContext) context = gpf_context_new(1);
  if (!gpf_context_open_gpu(context, device_id, 0, error))
    return FALSE;
  gsize size = MIN(COPY_BYTES, gpf_context_get_device_budget(context) / 2);
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CUDA, error);
  g_autoptr(GpfBytes) device = executor ? gpf_executor_alloc(executor, size, error) : nullptr;
  g_autoptr(GpfBytes) pinned = device ? gpf_executor_download(executor, device, error) : nullptr;
  if (!pinned || !print_bandwidth("host to GPU", executor, pinned, copy_to_device, error))
    return FALSE;
  g_clear_pointer(&pinned, gpf_bytes_unref);
  return print_bandwidth("GPU to host", executor, device, gpf_executor_download, error) &&
         print_bandwidth("within the GPU", executor, device, copy_to_device, error);
}

static gboolean print_device(int device_id, GError **error) {
  GpfDeviceInfo info;
  if (!gpf_device_describe(device_id, &info, error))
    return FALSE;
  g_print("cuda-device-id=%d: %s\n", device_id, info.name);
  g_print("  %-20s%d.%d\n", "compute capability", info.major, info.minor);
  g_print("  %-20s%zu MiB, %zu MiB free\n", "memory", info.total_memory / GPF_MIB,
          info.free_memory / GPF_MIB);
  return print_bandwidths(device_id, error);
}

int main(void) {
  for (int device_id = 0;; device_id++) {
    g_autoptr(GError) error = nullptr;
    if (print_device(device_id, &error))
      continue;
    if (error->code == GPF_ERROR_SETTINGS)
      return 0;
    if (error->code == GPF_ERROR_NO_GPU) {
      g_print("%s\n", error->message);
      return 0;
    }
    g_print("cuda-device-id=%d is not usable. %s\n", device_id, error->message);
  }
}
