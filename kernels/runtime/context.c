#include "gpf/context.h"

#include <sched.h>
#include <unistd.h>

#include "gpf/devices.h"
#include "runtime/cpu_quota.h"
#include "runtime/pool.h"
#include "runtime/workers.h"

/* With CUDA's overhead of 0.5 GiB, a context stays under 8 GiB. */
#define DEFAULT_DEVICE_BUDGET (6 * GPF_GIB)
/* Idle blocks are freed beyond these sizes. A job on the CPU stays under 400 MiB, and the sum is
 * under 1 GiB. */
#define PAGEABLE_BUDGET (256 * GPF_MIB)
#define PINNED_BUDGET (448 * GPF_MIB)

struct GpfContext {
  guint thread_count;
  gboolean is_cancelled; /* atomic */
  GpfWorkers *workers;
  GpfPool *pools[GPF_MEMORY_TYPE_COUNT];

  int device_id; /* set last, and atomically, when the GPU opens */
  gsize device_budget;
  guint multiprocessor_count;
};

guint gpf_get_cpu_count(void) {
  cpu_set_t affinity_mask;
  guint affinity_count = sched_getaffinity(getpid(), sizeof affinity_mask, &affinity_mask) == 0
                             ? (guint)CPU_COUNT(&affinity_mask)
                             : g_get_num_processors();
  guint quota = gpf_get_cpu_quota();
  return MIN(affinity_count, quota);
}

GpfContext *gpf_context_new(guint thread_count) {
  GpfContext *context = g_atomic_rc_box_new0(GpfContext);
  context->thread_count = thread_count ? thread_count : gpf_get_cpu_count();
  context->workers = gpf_workers_new(context->thread_count);
  context->pools[GPF_MEMORY_HOST] = gpf_pool_new(GPF_MEMORY_HOST, -1, PAGEABLE_BUDGET, nullptr);
  context->device_id = -1;
  return context;
}

GpfContext *gpf_context_ref(GpfContext *context) {
  g_return_val_if_fail(context, nullptr);
  return g_atomic_rc_box_acquire(context);
}

static void clear_context(gpointer data) {
  GpfContext *context = data;
  gpf_workers_free(context->workers);
  for (int memory_type = 0; memory_type < GPF_MEMORY_TYPE_COUNT; memory_type++)
    g_clear_pointer(&context->pools[memory_type], gpf_pool_free);
}

void gpf_context_unref(GpfContext *context) {
  g_return_if_fail(context);
  g_atomic_rc_box_release_full(context, clear_context);
}

gboolean gpf_context_open_gpu(GpfContext *context, int device_id, gsize device_memory,
                              GError **error) {
  g_return_val_if_fail(context && gpf_context_get_device_id(context) < 0, FALSE);
  g_return_val_if_fail(device_id >= -1, FALSE);
  GpfDeviceInfo info;
  device_id = MAX(device_id, 0);
  if (!gpf_device_describe(device_id, &info, error))
    return FALSE;

  /* The default is a third of free_memory, because the other contexts of a pipeline measure the
   * same free_memory. */
  context->device_budget = device_memory ? MIN(device_memory, info.free_memory)
                                         : MIN(DEFAULT_DEVICE_BUDGET, info.free_memory / 3);
  context->multiprocessor_count = info.multiprocessors;
  context->pools[GPF_MEMORY_DEVICE] =
      gpf_pool_new(GPF_MEMORY_DEVICE, device_id, context->device_budget, error);
  if (!context->pools[GPF_MEMORY_DEVICE])
    return FALSE;
  context->pools[GPF_MEMORY_PINNED] =
      gpf_pool_new(GPF_MEMORY_PINNED, device_id, PINNED_BUDGET, nullptr);
  g_atomic_int_set(&context->device_id, device_id);
  return TRUE;
}

int gpf_context_get_device_id(const GpfContext *context) {
  g_return_val_if_fail(context, -1);
  return g_atomic_int_get(&context->device_id);
}

gsize gpf_context_get_device_budget(const GpfContext *context) {
  g_return_val_if_fail(context, 0);
  return context->device_budget;
}

void gpf_context_release_idle_memory(GpfContext *context) {
  g_return_if_fail(context);
  if (gpf_context_get_device_id(context) < 0)
    return;
  gpf_pool_release_idle_memory(context->pools[GPF_MEMORY_DEVICE]);
  gpf_pool_release_idle_memory(context->pools[GPF_MEMORY_PINNED]);
}

guint gpf_context_get_multiprocessor_count(const GpfContext *context) {
  g_return_val_if_fail(context, 0);
  return context->multiprocessor_count;
}

guint gpf_context_get_thread_count(const GpfContext *context) {
  g_return_val_if_fail(context, 0);
  return context->thread_count;
}

void gpf_context_parallel_for(GpfContext *context, gsize task_count, GpfTask task, gpointer data) {
  g_return_if_fail(context && task);
  gpf_workers_run(context->workers, task_count, task, data);
}

void gpf_context_set_cancelled(GpfContext *context, gboolean is_cancelled) {
  g_return_if_fail(context);
  g_atomic_int_set(&context->is_cancelled, is_cancelled);
}

gboolean gpf_context_is_cancelled(const GpfContext *context) {
  g_return_val_if_fail(context, FALSE);
  return g_atomic_int_get(&context->is_cancelled);
}

gboolean gpf_context_check_not_cancelled(const GpfContext *context, GError **error) {
  g_return_val_if_fail(context, FALSE);
  if (!gpf_context_is_cancelled(context))
    return TRUE;
  g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CANCELLED, "The operation was cancelled.");
  return FALSE;
}

GpfPool *gpf_context_get_pool(GpfContext *context, GpfMemoryType memory_type) {
  return context->pools[memory_type];
}
