/* The CUDA calls that the runtime makes, with errors as GError. driver_none.c replaces them in a
 * build without nvcc. Each call restores the thread's current CUDA context. */
#pragma once

#include "gpf/cuda/driver.h"
#include "gpf/devices.h"

G_BEGIN_DECLS

/* Initializes the driver without creating a context. gpf_device_describe() reports any error. */
gboolean gpf_driver_load(void);

gpointer gpf_driver_alloc_pinned(int device_id, gsize size, GError **error);
void gpf_driver_free_pinned(int device_id, gpointer data, gsize size);

/* CUDA's stream-ordered pool. It keeps up to `budget` bytes from the system until it is trimmed. */
typedef struct GpfDevicePool GpfDevicePool;

GpfDevicePool *gpf_device_pool_new(int device_id, guint64 budget, GError **error);
void gpf_device_pool_free(GpfDevicePool *pool);
gpointer gpf_device_pool_acquire(GpfDevicePool *pool, gsize size, GError **error);
void gpf_device_pool_release(GpfDevicePool *pool, gpointer data);
void gpf_device_pool_trim(GpfDevicePool *pool);

gpointer gpf_driver_stream_new(int device_id, GError **error);
void gpf_driver_stream_free(int device_id, gpointer stream);

/* Starts a copy between any two memory types. */
gboolean gpf_driver_copy(int device_id, gpointer stream, gpointer destination, gconstpointer source,
                         gsize size, GError **error);
/* Starts a copy from another CUDA context's device memory to the primary context's. */
gboolean gpf_driver_copy_foreign(int device_id, gpointer stream, guint8 *destination,
                                 gconstpointer source, gsize size, GError **error);
gboolean gpf_driver_wait(int device_id, gpointer stream, GError **error);

/* Opens and closes a nested NVTX range on the calling thread. A profiler attributes the copies that
 * are started within a range to it, even if they complete later. */
void gpf_driver_push_range(const char *name);
void gpf_driver_pop_range(void);

G_END_DECLS
