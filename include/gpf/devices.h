/* The GPUs of this machine. */
#pragma once

#include "gpf/error.h"

G_BEGIN_DECLS

typedef struct {
  char name[256];
  int major; /* compute capability */
  int minor;
  guint multiprocessors;
  gsize total_memory;
  gsize free_memory;
} GpfDeviceInfo;

/**
 * gpf_device_describe:
 * @device_id: the GPU, from 0
 * @info: (out caller-allocates): its properties
 * @error: return location for an error
 *
 * Starts CUDA on a GPU and queries it. Fails with %GPF_ERROR_NO_GPU if CUDA is unavailable, and
 * with %GPF_ERROR_SETTINGS if @device_id exceeds the last ID. Thread-safe.
 *
 * Returns: %TRUE on success
 */
gboolean gpf_device_describe(int device_id, GpfDeviceInfo *info, GError **error);

G_END_DECLS
