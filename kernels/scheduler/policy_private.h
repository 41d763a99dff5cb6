/* The decisions of a policy, which only the scheduler requests. */
#pragma once

#include "gpf/codec.h"
#include "gpf/policy.h"

/* One write to a session. */
typedef struct {
  GpfCodec *codec;
  const GpfBytes *bytes;
  gconstpointer descriptor;
  guint64 expected_size; /* of the session's whole input, or 0 */
  gboolean is_divisible;
} GpfPolicyInput;

GpfContext *gpf_policy_get_context(const GpfPolicy *policy);

/* For the writing thread, while the back end is GPF_BACKEND_AUTO. Adds the cost of `input`. Returns
 * TRUE if the work is to move to the GPU after the first `cpu_size` bytes of it. Instead it may
 * start CUDA in the background, and then the back end changes at any time. */
gboolean gpf_policy_add_input(GpfPolicy *policy, const GpfPolicyInput *input, gsize *cpu_size);

/* Likewise, for the size of input that is yet to be written. */
gboolean gpf_policy_add_expected_size(GpfPolicy *policy, const GpfCodec *codec, guint64 size);

/* Likewise. Waits for CUDA to start, preferably on `device_id`, which may be -1. FALSE if no GPU is
 * usable. */
gboolean gpf_policy_start_gpu(GpfPolicy *policy, int device_id);

/* Returns whether the work that failed on the GPU with `error` is to be repeated on the CPU. For
 * the earliest batch in flight, or the writing thread if there is none. */
gboolean gpf_policy_fall_back(GpfPolicy *policy, const GError *error);

void gpf_policy_log(const GpfPolicy *policy, const char *format, ...) G_GNUC_PRINTF(2, 3);
