/* The resources of one job: worker threads, memory pools and, once opened, a GPU. */
#pragma once

#include "gpf/error.h"

G_BEGIN_DECLS

#define GPF_KIB ((gsize)1 << 10)
#define GPF_MIB ((gsize)1 << 20)
#define GPF_GIB ((gsize)1 << 30)

typedef enum { GPF_BACKEND_AUTO, GPF_BACKEND_CUDA, GPF_BACKEND_CPU } GpfBackend;

typedef struct GpfContext GpfContext;

/**
 * gpf_get_cpu_count:
 *
 * Counts the CPUs that this process can use. Thread-safe.
 *
 * Returns: the minimum of the affinity mask's CPU count and the cgroup's CPU quota, rounded up
 */
guint gpf_get_cpu_count(void);

/**
 * gpf_context_new:
 * @thread_count: the number of worker threads, or 0 for gpf_get_cpu_count()
 *
 * Creates a context. Starts neither CUDA nor any thread. Thread-safe.
 *
 * Returns: (transfer full): the context
 */
GpfContext *gpf_context_new(guint thread_count);

/**
 * gpf_context_ref:
 * @context: a context
 *
 * Increments the reference count. Thread-safe.
 *
 * Returns: (transfer full): @context
 */
GpfContext *gpf_context_ref(GpfContext *context);

/**
 * gpf_context_unref:
 * @context: (transfer full): a context
 *
 * Decrements the reference count, and frees @context when it reaches 0. Executors and memory from
 * the pools each hold a reference. Thread-safe.
 */
void gpf_context_unref(GpfContext *context);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfContext, gpf_context_unref)

/**
 * gpf_context_open_gpu:
 * @context: a context with no open GPU
 * @device_id: the GPU, or -1 for the first
 * @device_memory: the device budget in bytes, which is limited to the free memory; or 0 for a third
 *   of the free memory, up to 6 GiB
 * @error: return location for an error
 *
 * Starts CUDA. A failed call may be repeated. Only one thread at a time may call this function;
 * other threads may use @context meanwhile.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_context_open_gpu(GpfContext *context, int device_id, gsize device_memory,
                              GError **error);

/**
 * gpf_context_get_device_id:
 * @context: a context
 *
 * Thread-safe.
 *
 * Returns: the ID of the open GPU, or -1
 */
int gpf_context_get_device_id(const GpfContext *context);

/**
 * gpf_context_get_device_budget:
 * @context: a context
 *
 * Gets the limit on the device memory of all executors together, from which to derive batch sizes.
 * The pool frees idle blocks to stay under it, but does not reject a request that exceeds it.
 * Thread-safe, except during gpf_context_open_gpu().
 *
 * Returns: the budget in bytes, or 0 if no GPU is open
 */
gsize gpf_context_get_device_budget(const GpfContext *context);

/**
 * gpf_context_release_idle_memory:
 * @context: a context
 *
 * Frees the idle blocks of the device and pinned pools. Blocks in use are unaffected. Does nothing
 * if no GPU is open. Thread-safe.
 */
void gpf_context_release_idle_memory(GpfContext *context);

/**
 * gpf_context_get_multiprocessor_count:
 * @context: a context
 *
 * Thread-safe, except during gpf_context_open_gpu().
 *
 * Returns: the GPU's number of streaming multiprocessors, or 0 if no GPU is open
 */
guint gpf_context_get_multiprocessor_count(const GpfContext *context);

/**
 * gpf_context_get_thread_count:
 * @context: a context
 *
 * Thread-safe.
 *
 * Returns: the maximum number of worker threads
 */
guint gpf_context_get_thread_count(const GpfContext *context);

typedef void (*GpfTask)(gpointer data, gsize index);

/**
 * gpf_context_parallel_for:
 * @context: a context
 * @task_count: the number of calls
 * @task: (scope call): called once for each index below @task_count; it must not call this function
 * @data: the first argument of @task
 *
 * Runs the calls on the worker threads and waits for all of them. If threads cannot be created, it
 * uses fewer, or only the calling thread. Cancellation skips no index. Thread-safe: concurrent
 * callers share the worker threads.
 */
void gpf_context_parallel_for(GpfContext *context, gsize task_count, GpfTask task, gpointer data);

/**
 * gpf_context_set_cancelled:
 * @context: a context
 * @is_cancelled: the new value of the cancellation flag
 *
 * While the flag is set, operations that poll it stop early and fail with %GPF_ERROR_CANCELLED. Any
 * thread may set it. Clear it only while no operation is running, or one could return a partial
 * result as complete.
 */
void gpf_context_set_cancelled(GpfContext *context, gboolean is_cancelled);

/**
 * gpf_context_is_cancelled:
 * @context: a context
 *
 * Thread-safe.
 *
 * Returns: the cancellation flag
 */
gboolean gpf_context_is_cancelled(const GpfContext *context);

/**
 * gpf_context_check_not_cancelled:
 * @context: a context
 * @error: return location for an error
 *
 * Fails with %GPF_ERROR_CANCELLED if the cancellation flag is set. Thread-safe.
 *
 * Returns: %TRUE if the flag is clear
 */
gboolean gpf_context_check_not_cancelled(const GpfContext *context, GError **error);

G_END_DECLS
