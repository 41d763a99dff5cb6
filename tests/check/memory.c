/* Buffers as GpfBytes. */
#include "core/memory.h"

#include "support.h"

/* GStreamer counts at most 255 maps of one memory. */
static void test_one_memory_can_be_referenced_many_times(void) {
  g_autoptr(GstBuffer) buffer = gst_buffer_new_memdup("text", 4);
  g_autoptr(GPtrArray) references = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  for (int i = 0; i < 1000; i++) {
    g_autoptr(GstBuffer) copy = gst_buffer_copy(buffer);
    GpfBytes *bytes = gst_gpf_buffer_to_bytes(copy, nullptr);
    g_assert_cmpmem(bytes->data, bytes->size, "text", 4);
    g_ptr_array_add(references, bytes);
  }
  gst_buffer_memset(buffer, 0, 0, 4);
  g_assert_cmpmem(((GpfBytes *)references->pdata[0])->data, 4, "text", 4);
  g_ptr_array_set_size(references, 0);
  g_assert_true(gst_buffer_is_all_memory_writable(buffer));
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/memory/many-references", test_one_memory_can_be_referenced_many_times);
  return g_test_run();
}
