/* The library functions that gpf::StreamScope uses. They require a build with CUDA. */
#pragma once

#include "gpf/executor.h"

G_BEGIN_DECLS

/**
 * gpf_driver_enter:
 * @device_id: an open GPU
 *
 * Makes the GPU's primary context current on the calling thread. Thread-safe.
 *
 * Returns: (transfer none) (nullable): the previous CUDA context, for gpf_driver_leave()
 */
gpointer gpf_driver_enter(int device_id);

/**
 * gpf_driver_leave:
 * @previous_context: (nullable): the result of gpf_driver_enter() on this thread
 *
 * Restores the calling thread's current CUDA context. Thread-safe.
 */
void gpf_driver_leave(gpointer previous_context);

/**
 * gpf_driver_check:
 * @status: a cudaError_t
 * @operation: a phrase that completes "The GPU failed while …"
 * @error: return location for an error
 *
 * Converts a failed @status to a #GError, and clears the calling thread's last CUDA error.
 * Thread-safe.
 *
 * Returns: %TRUE if @status is cudaSuccess
 */
gboolean gpf_driver_check(int status, const char *operation, GError **error);

/**
 * gpf_executor_get_stream:
 * @executor: an executor
 *
 * Thread-safe.
 *
 * Returns: (transfer none): the executor's cudaStream_t, or %NULL for the CPU
 */
gpointer gpf_executor_get_stream(const GpfExecutor *executor);

G_END_DECLS
