/* Decides which back end runs a sequence of sessions.
 *
 * With %GPF_BACKEND_AUTO, work starts on the CPU. It moves to the GPU once its cost exceeds the
 * codec's break-even cost, or input arrives in device memory. For a codec with identical back ends,
 * CUDA may start on another thread while the CPU continues. If the GPU is absent, unsupported or
 * out of memory, work returns to the CPU for the rest of the policy's lifetime. */
#pragma once

#include "gpf/context.h"

G_BEGIN_DECLS

/**
 * GpfPolicySettings:
 * @backend: the requested back end; only %GPF_BACKEND_AUTO ever falls back
 * @device_id: the GPU; -1 for the one that holds the input, or else the first
 * @device_memory: the memory to size batches for, in bytes; 0 for a share of the free memory
 * @backend_changed: (nullable): receives each change of back end, on any thread. `cause` is set if
 *   the GPU was preferred but is unusable, which happens at most once.
 * @log: (nullable): receives the reason for each back-end and batching decision, on any thread. It
 *   must not call into the library.
 * @data: the first argument of both callbacks
 */
typedef struct {
  GpfBackend backend;
  int device_id;
  gsize device_memory;
  void (*backend_changed)(gpointer data, GpfBackend backend, const GError *cause);
  void (*log)(gpointer data, const char *format, va_list arguments);
  gpointer data;
} GpfPolicySettings;

typedef struct GpfPolicy GpfPolicy;

/**
 * gpf_policy_new:
 * @context: (transfer none): the threads and memory to use
 * @settings: copied
 * @error: return location for an error
 *
 * For %GPF_BACKEND_CUDA, opens the context's GPU unless it is open. Otherwise CUDA is not started.
 *
 * Returns: (transfer full) (nullable): a policy for one session at a time
 */
GpfPolicy *gpf_policy_new(GpfContext *context, const GpfPolicySettings *settings, GError **error);

/**
 * gpf_policy_free:
 * @policy: (transfer full): a policy whose sessions have been freed
 *
 * Cancels a start of CUDA, and waits for the driver call that is in progress.
 */
void gpf_policy_free(GpfPolicy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfPolicy, gpf_policy_free)

/**
 * gpf_policy_get_backend:
 * @policy: a policy
 *
 * Thread-safe.
 *
 * Returns: the back end for all further work, or %GPF_BACKEND_AUTO while the work is on the CPU but
 *   may still move to the GPU
 */
GpfBackend gpf_policy_get_backend(const GpfPolicy *policy);

G_END_DECLS
