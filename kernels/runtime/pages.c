#include "runtime/pages.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * GPF_MIB)
#define MIN_DECOMMIT_BYTES (128 * GPF_KIB)

gpointer gpf_pages_new(gsize size, GError **error) {
  gpointer data = nullptr;
  if (posix_memalign(&data, size >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : GPF_ALIGNMENT, size) != 0) {
    g_autofree char *formatted_size = g_format_size(size);
    g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY, "The host ran out of memory allocating %s.",
                formatted_size);
    return nullptr;
  }
  if (size >= HUGE_PAGE_BYTES)
    madvise(data, size, MADV_HUGEPAGE);
  return data;
}

/* malloc retains freed memory in the allocating thread's arena, which totals gigabytes with
 * hundreds of threads. The pages are therefore decommitted first. */
void gpf_pages_free(gpointer data) {
  gsize size = malloc_usable_size(data);
  if (size >= MIN_DECOMMIT_BYTES) {
    gsize page_size = sysconf(_SC_PAGESIZE);
    gsize first_page_offset = -(guintptr)data % page_size;
    madvise((char *)data + first_page_offset, (size - first_page_offset) / page_size * page_size,
            MADV_DONTNEED);
  }
  free(data);
}
