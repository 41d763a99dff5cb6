/* The execution resources of one batch: a back end and, on the GPU, a CUDA stream.
 *
 * Only one thread at a time may use an executor. It runs the upload, the kernels and the download
 * sequentially; these overlap across executors, each of which has its own thread. */
#pragma once

#include "gpf/bytes.h"

G_BEGIN_DECLS

typedef struct GpfExecutor GpfExecutor;

/* Selects a back end's function table. A build without nvcc does not reference `cuda`. */
#ifdef GPF_HAVE_CUDA
#define GPF_BACKEND_SELECT(backend, cpu, cuda) ((backend) == GPF_BACKEND_CUDA ? (cuda) : (cpu))
#else
#define GPF_BACKEND_SELECT(backend, cpu, cuda) ((void)(backend), (cpu))
#endif
#define GPF_EXECUTOR_SELECT(executor, cpu, cuda)                                                   \
  GPF_BACKEND_SELECT(gpf_executor_get_backend(executor), cpu, cuda)

/**
 * gpf_executor_new:
 * @context: a context, to which the executor holds a reference
 * @backend: %GPF_BACKEND_CPU, or %GPF_BACKEND_CUDA if @context has an open GPU
 * @error: return location for an error
 *
 * Creates an executor. Thread-safe.
 *
 * Returns: (transfer full): the executor, or %NULL on error
 */
GpfExecutor *gpf_executor_new(GpfContext *context, GpfBackend backend, GError **error);

/**
 * gpf_executor_free:
 * @executor: (transfer full): an executor that no other thread is using
 *
 * Frees @executor. Memory that it allocated remains valid.
 */
void gpf_executor_free(GpfExecutor *executor);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfExecutor, gpf_executor_free)

/**
 * gpf_executor_get_backend:
 * @executor: an executor
 *
 * Thread-safe.
 *
 * Returns: %GPF_BACKEND_CUDA or %GPF_BACKEND_CPU
 */
GpfBackend gpf_executor_get_backend(const GpfExecutor *executor);

/**
 * gpf_executor_get_context:
 * @executor: an executor
 *
 * Thread-safe.
 *
 * Returns: (transfer none): the context
 */
GpfContext *gpf_executor_get_context(const GpfExecutor *executor);

/**
 * gpf_executor_alloc:
 * @executor: an executor
 * @size: the size in bytes
 * @error: return location for an error
 *
 * Allocates uninitialized memory: device memory for CUDA, host memory for the CPU. Thread-safe.
 *
 * Returns: (transfer full): the memory, or %NULL on error
 */
GpfBytes *gpf_executor_alloc(GpfExecutor *executor, gsize size, GError **error);

/**
 * gpf_executor_gather:
 * @executor: an executor
 * @slices: (array length=slice_count) (transfer none): memory of any types
 * @slice_count: the number of slices
 * @error: return location for an error
 *
 * Concatenates @slices in device memory for CUDA, or in host memory for the CPU. Input that is
 * already contiguous there is not copied. For CUDA only, the result is aligned to 16 bytes and may
 * be read up to %GPF_TAIL_PADDING bytes past its end. Not thread-safe.
 *
 * Returns: (transfer full): the concatenation, or %NULL on error
 */
GpfBytes *gpf_executor_gather(GpfExecutor *executor, GpfBytes *const *slices, guint slice_count,
                              GError **error);

/**
 * gpf_executor_download:
 * @executor: an executor
 * @bytes: (transfer none): memory of any type
 * @error: return location for an error
 *
 * Makes @bytes readable on the host, and calls gpf_executor_wait(). Not thread-safe.
 *
 * Returns: (transfer full): @bytes if it is host memory, otherwise a host copy, or %NULL on error
 */
GpfBytes *gpf_executor_download(GpfExecutor *executor, GpfBytes *bytes, GError **error);

/**
 * gpf_executor_start_download:
 * @executor: an executor
 * @bytes: (transfer none): memory of any type
 * @error: return location for an error
 *
 * Starts an asynchronous gpf_executor_download(). Call gpf_executor_wait() before reading the
 * result, and before releasing it or @bytes. Not thread-safe.
 *
 * Returns: (transfer full): the destination, or %NULL on error
 */
GpfBytes *gpf_executor_start_download(GpfExecutor *executor, GpfBytes *bytes, GError **error);

/**
 * gpf_executor_start_upload:
 * @executor: a CUDA executor
 * @destination: (transfer none): device memory, at least as large as @source
 * @source: (transfer none): pinned or device memory
 * @error: return location for an error
 *
 * Starts an asynchronous copy. Call gpf_executor_wait() before reading @destination, and before
 * releasing it or @source. Not thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_executor_start_upload(GpfExecutor *executor, GpfBytes *destination, GpfBytes *source,
                                   GError **error);

/**
 * gpf_executor_wait:
 * @executor: an executor
 * @error: return location for an error
 *
 * Blocks until all work on the executor's stream is complete. Not thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_executor_wait(GpfExecutor *executor, GError **error);

G_END_DECLS
