#include "gpf/executor.h"

#include <string.h>

#include "runtime/bytes_private.h"
#include "runtime/driver.h"

/* Bytes per task of a parallel host copy: enough to amortize waking a thread. */
#define COPY_TASK_BYTES (1 * GPF_MIB)
/* Pageable memory is uploaded through two pinned staging buffers of this size, so that filling one
 * overlaps the upload of the other. */
#define STAGING_BYTES (8 * GPF_MIB)

struct GpfExecutor {
  GpfContext *context;
  int device_id;
  gpointer stream; /* nullptr on the CPU */
};

GpfExecutor *gpf_executor_new(GpfContext *context, GpfBackend backend, GError **error) {
  g_return_val_if_fail(context, nullptr);
  g_return_val_if_fail(backend == GPF_BACKEND_CPU ||
                           (backend == GPF_BACKEND_CUDA && gpf_context_get_device_id(context) >= 0),
                       nullptr);
  GpfExecutor executor = {.device_id = -1};
  if (backend == GPF_BACKEND_CUDA) {
    executor.device_id = gpf_context_get_device_id(context);
    executor.stream = gpf_driver_stream_new(executor.device_id, error);
    if (!executor.stream)
      return nullptr;
  }
  executor.context = gpf_context_ref(context);
  return g_memdup2(&executor, sizeof executor);
}

void gpf_executor_free(GpfExecutor *executor) {
  g_return_if_fail(executor);
  if (executor->stream)
    gpf_driver_stream_free(executor->device_id, executor->stream);
  gpf_context_unref(executor->context);
  g_free(executor);
}

GpfBackend gpf_executor_get_backend(const GpfExecutor *executor) {
  g_return_val_if_fail(executor, GPF_BACKEND_CPU);
  return executor->stream ? GPF_BACKEND_CUDA : GPF_BACKEND_CPU;
}

GpfContext *gpf_executor_get_context(const GpfExecutor *executor) {
  g_return_val_if_fail(executor, nullptr);
  return executor->context;
}

gpointer gpf_executor_get_stream(const GpfExecutor *executor) {
  g_return_val_if_fail(executor, nullptr);
  return executor->stream;
}

GpfBytes *gpf_executor_alloc(GpfExecutor *executor, gsize size, GError **error) {
  g_return_val_if_fail(executor, nullptr);
  return gpf_bytes_new(executor->context, executor->stream ? GPF_MEMORY_DEVICE : GPF_MEMORY_HOST,
                       size, error);
}

gboolean gpf_executor_wait(GpfExecutor *executor, GError **error) {
  g_return_val_if_fail(executor, FALSE);
  return !executor->stream || gpf_driver_wait(executor->device_id, executor->stream, error);
}

static gboolean start_copy(GpfExecutor *executor, guint8 *destination, const guint8 *source,
                           gsize size, GError **error) {
  return size == 0 ||
         gpf_driver_copy(executor->device_id, executor->stream, destination, source, size, error);
}

GpfBytes *gpf_executor_start_download(GpfExecutor *executor, GpfBytes *bytes, GError **error) {
  g_return_val_if_fail(executor && bytes, nullptr);
  if (bytes->memory_type != GPF_MEMORY_DEVICE || !executor->stream)
    return gpf_bytes_to_host(bytes, error);
  gpf_driver_push_range("download");
  g_autoptr(GpfBytes) copy = gpf_bytes_new_for_download(executor->context, bytes->size, error);
  gboolean is_started = copy && start_copy(executor, copy->data, bytes->data, bytes->size, error);
  gpf_driver_pop_range();
  return is_started ? g_steal_pointer(&copy) : nullptr;
}

gboolean gpf_executor_start_upload(GpfExecutor *executor, GpfBytes *destination, GpfBytes *source,
                                   GError **error) {
  g_return_val_if_fail(executor && executor->stream, FALSE);
  g_return_val_if_fail(destination && destination->memory_type == GPF_MEMORY_DEVICE, FALSE);
  g_return_val_if_fail(source && source->size <= destination->size, FALSE);
  gpf_driver_push_range("upload");
  gboolean is_started = start_copy(executor, destination->data, source->data, source->size, error);
  gpf_driver_pop_range();
  return is_started;
}

GpfBytes *gpf_executor_download(GpfExecutor *executor, GpfBytes *bytes, GError **error) {
  g_return_val_if_fail(executor && bytes, nullptr);
  g_autoptr(GpfBytes) copy = gpf_executor_start_download(executor, bytes, error);
  return copy && gpf_executor_wait(executor, error) ? g_steal_pointer(&copy) : nullptr;
}

/* A range of the concatenation of host slices, and its destination. */
typedef struct {
  GpfBytes *const *slices;
  gsize offset;
  gsize size;
  guint8 *destination;
} HostCopy;

static void run_copy_task(gpointer data, gsize index) {
  const HostCopy *copy = data;
  guint8 *destination = copy->destination + index * COPY_TASK_BYTES;
  gsize slice_offset = copy->offset + index * COPY_TASK_BYTES;
  gsize remaining_bytes = MIN(COPY_TASK_BYTES, copy->size - index * COPY_TASK_BYTES);
  for (GpfBytes *const *slice = copy->slices; remaining_bytes > 0; slice++) {
    if (slice_offset >= (*slice)->size) {
      slice_offset -= (*slice)->size;
      continue;
    }
    gsize size = MIN(remaining_bytes, (*slice)->size - slice_offset);
    memcpy(destination, (*slice)->data + slice_offset, size);
    destination += size;
    remaining_bytes -= size;
    slice_offset = 0;
  }
}

static void copy_on_host(GpfExecutor *executor, HostCopy copy) {
  gpf_context_parallel_for(executor->context, (copy.size + COPY_TASK_BYTES - 1) / COPY_TASK_BYTES,
                           run_copy_task, &copy);
}

/* Uploads `size` bytes from slices of pageable memory. */
static gboolean upload_staged(GpfExecutor *executor, guint8 *destination, GpfBytes *const *slices,
                              gsize size, GError **error) {
  g_autoptr(GpfBytes) staging_buffers =
      gpf_bytes_new(executor->context, GPF_MEMORY_PINNED, MIN(size, 2 * STAGING_BYTES), error);
  if (!staging_buffers)
    return FALSE;
  for (gsize offset = 0; offset < size; offset += STAGING_BYTES) {
    guint8 *staging_buffer = staging_buffers->data + offset % (2 * STAGING_BYTES);
    gsize chunk_size = MIN(STAGING_BYTES, size - offset);
    copy_on_host(executor, (HostCopy){slices, offset, chunk_size, staging_buffer});
    if (!gpf_executor_wait(executor, error) ||
        !start_copy(executor, destination + offset, staging_buffer, chunk_size, error))
      return FALSE;
  }
  return gpf_executor_wait(executor, error);
}

/* The number of leading slices that one copy can transfer. Sets `size` to their total size. */
static guint count_mergeable_slices(GpfBytes *const *slices, guint slice_count, gboolean is_staged,
                                    gsize *size) {
  guint merged_count = 1;
  *size = slices[0]->size;
  while (merged_count < slice_count &&
         (is_staged ? slices[merged_count]->memory_type == GPF_MEMORY_HOST
                    : gpf_bytes_are_contiguous(slices[merged_count - 1], slices[merged_count])))
    *size += slices[merged_count++]->size;
  return merged_count;
}

static gboolean gather_on_gpu(GpfExecutor *executor, guint8 *destination, GpfBytes *const *slices,
                              guint slice_count, GError **error) {
  gpf_driver_push_range("upload");
  gboolean ok = TRUE;
  for (guint i = 0; ok && i < slice_count;) {
    gboolean is_staged = slices[i]->memory_type == GPF_MEMORY_HOST;
    gsize size = 0;
    guint merged_count = count_mergeable_slices(slices + i, slice_count - i, is_staged, &size);
    if (is_staged)
      ok = upload_staged(executor, destination, slices + i, size, error);
    else if (slices[i]->memory_type == GPF_MEMORY_DEVICE && !gpf_bytes_get_context(slices[i]) &&
             size > 0)
      ok = gpf_driver_copy_foreign(executor->device_id, executor->stream, destination,
                                   slices[i]->data, size, error);
    else
      ok = start_copy(executor, destination, slices[i]->data, size, error);
    destination += size;
    i += merged_count;
  }
  ok = gpf_executor_wait(executor, ok ? error : nullptr) && ok;
  gpf_driver_pop_range();
  return ok;
}

static gboolean gather_on_host(GpfExecutor *executor, GpfBytes *destination,
                               GpfBytes *const *slices, guint slice_count, GError **error) {
  g_autoptr(GPtrArray) host_slices =
      g_ptr_array_new_full(slice_count, (GDestroyNotify)gpf_bytes_unref);
  for (guint i = 0; i < slice_count; i++) {
    GpfBytes *slice = gpf_bytes_to_host(slices[i], error);
    if (!slice)
      return FALSE;
    g_ptr_array_add(host_slices, slice);
  }
  copy_on_host(executor, (HostCopy){(GpfBytes **)host_slices->pdata, 0, destination->size,
                                    destination->data});
  return TRUE;
}

/* Whether kernels can read `bytes` without a copy. Wrapped memory has no tail padding. */
static gboolean is_usable_on_gpu(const GpfExecutor *executor, const GpfBytes *bytes) {
  return bytes->device_id == executor->device_id && gpf_bytes_get_context(bytes) &&
         (guintptr)bytes->data % 16 == 0;
}

GpfBytes *gpf_executor_gather(GpfExecutor *executor, GpfBytes *const *slices, guint slice_count,
                              GError **error) {
  g_return_val_if_fail(executor && (slices || slice_count == 0), nullptr);
  gsize size = 0;
  if (slice_count > 0 && count_mergeable_slices(slices, slice_count, FALSE, &size) == slice_count) {
    g_autoptr(GpfBytes) merged = gpf_bytes_extend(slices[0], size);
    if (!executor->stream)
      return gpf_bytes_to_host(merged, error);
    if (is_usable_on_gpu(executor, merged))
      return g_steal_pointer(&merged);
  }

  size = 0;
  for (guint i = 0; i < slice_count; i++)
    size += slices[i]->size;
  g_autoptr(GpfBytes) result = gpf_executor_alloc(executor, size, error);
  if (!result)
    return nullptr;
  gboolean ok = executor->stream ? gather_on_gpu(executor, result->data, slices, slice_count, error)
                                 : gather_on_host(executor, result, slices, slice_count, error);
  return ok ? g_steal_pointer(&result) : nullptr;
}
