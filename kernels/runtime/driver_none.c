/* A build without nvcc: gpf_device_describe() always fails, so the other functions are unreachable.
 */
#include "runtime/driver.h"

gboolean gpf_driver_load(void) {
  return FALSE;
}

gboolean gpf_device_describe(int device_id, GpfDeviceInfo *info, GError **error) {
  g_return_val_if_fail(device_id >= 0 && info, FALSE);
  g_set_error(error, GPF_ERROR, GPF_ERROR_NO_GPU,
              "No GPU is usable: the plugin was built without CUDA. Install the CUDA Toolkit and "
              "build it again.");
  return FALSE;
}

gpointer gpf_driver_alloc_pinned(int device_id, gsize size, GError **error) {
  g_assert_not_reached();
}

void gpf_driver_free_pinned(int device_id, gpointer data, gsize size) {
  g_assert_not_reached();
}

GpfDevicePool *gpf_device_pool_new(int device_id, guint64 budget, GError **error) {
  g_assert_not_reached();
}

void gpf_device_pool_free(GpfDevicePool *pool) {
  g_assert_not_reached();
}

gpointer gpf_device_pool_acquire(GpfDevicePool *pool, gsize size, GError **error) {
  g_assert_not_reached();
}

void gpf_device_pool_release(GpfDevicePool *pool, gpointer data) {
  g_assert_not_reached();
}

void gpf_device_pool_trim(GpfDevicePool *pool) {
  g_assert_not_reached();
}

gpointer gpf_driver_stream_new(int device_id, GError **error) {
  g_assert_not_reached();
}

void gpf_driver_stream_free(int device_id, gpointer stream) {
  g_assert_not_reached();
}

gboolean gpf_driver_copy(int device_id, gpointer stream, gpointer destination, gconstpointer source,
                         gsize size, GError **error) {
  g_assert_not_reached();
}

gboolean gpf_driver_copy_foreign(int device_id, gpointer stream, guint8 *destination,
                                 gconstpointer source, gsize size, GError **error) {
  g_assert_not_reached();
}

gboolean gpf_driver_wait(int device_id, gpointer stream, GError **error) {
  g_assert_not_reached();
}

void gpf_driver_push_range(const char *name) {
  g_assert_not_reached();
}

void gpf_driver_pop_range(void) {
  g_assert_not_reached();
}
