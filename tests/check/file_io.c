/* Reads of file ranges, on one thread and on several. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpf/file_io.h"

static constexpr gsize FILE_BYTES = 12 * GPF_MIB + 345;

static GpfBytes *generate_contents(void) {
  guint64 *words = g_new(guint64, FILE_BYTES / 8 + 1);
  for (gsize i = 0; i <= FILE_BYTES / 8; i++)
    words[i] = (i + 1) * 0x9e3779b97f4a7c15;
  return gpf_bytes_wrap(words, FILE_BYTES, g_free, words);
}

static void test_ranges_are_read(gconstpointer thread_count) {
  g_autoptr(GpfContext) context = gpf_context_new(GPOINTER_TO_UINT(thread_count));
  g_autoptr(GpfBytes) expected = generate_contents();
  int descriptor = memfd_create("ranges", MFD_CLOEXEC);
  g_assert_cmpint(pwrite(descriptor, expected->data, FILE_BYTES, 0), ==, FILE_BYTES);

  g_autoptr(GpfBytes) actual = gpf_bytes_new(context, GPF_MEMORY_HOST, 8 * GPF_MIB + 1, nullptr);
  const gsize offsets[] = {0, 4 * GPF_MIB + 3, FILE_BYTES - GPF_MIB, FILE_BYTES - 1, FILE_BYTES};
  for (gsize i = 0; i < G_N_ELEMENTS(offsets); i++) {
    gsize size = MIN(actual->size, FILE_BYTES - offsets[i]);
    g_assert_cmpint(gpf_read_file_range(context, descriptor, offsets[i], actual), ==, size);
    g_assert_cmpmem(actual->data, size, expected->data + offsets[i], size);
  }
  g_assert_cmpint(lseek(descriptor, 0, SEEK_CUR), ==, 0);
  close(descriptor);
}

static void test_failure_sets_errno(void) {
  g_autoptr(GpfContext) context = gpf_context_new(4);
  g_autoptr(GpfBytes) bytes = generate_contents();
  g_assert_cmpint(gpf_read_file_range(context, -1, 0, bytes), ==, -1);
  g_assert_cmpint(errno, ==, EBADF);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, nullptr);
  g_test_add_data_func("/file-io/read/1-thread", GUINT_TO_POINTER(1), test_ranges_are_read);
  g_test_add_data_func("/file-io/read/4-threads", GUINT_TO_POINTER(4), test_ranges_are_read);
  g_test_add_func("/file-io/failure-sets-errno", test_failure_sets_errno);
  return g_test_run();
}
