#include "gpf/file_io.h"

#include <errno.h>
#include <unistd.h>

typedef struct {
  int descriptor;
  guint64 offset;
  GpfBytes *destination;

  GMutex lock;
  gsize valid_size; /* up to the first read that failed or reached the end of the file */
  int error_number; /* of that read, or 0 */
} RangeRead;

static void truncate_range(RangeRead *range, gsize size, int error_number) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&range->lock);
  if (size < range->valid_size) {
    range->valid_size = size;
    range->error_number = error_number;
  }
}

static void read_part(gpointer data, gsize index) {
  RangeRead *range = data;
  gsize position = index * GPF_FILE_TASK_BYTES;
  gsize end = MIN(position + GPF_FILE_TASK_BYTES, range->destination->size);
  while (position < end) {
    gssize size = TEMP_FAILURE_RETRY(pread(range->descriptor, range->destination->data + position,
                                           end - position, (off_t)(range->offset + position)));
    if (size <= 0) {
      truncate_range(range, position, size < 0 ? errno : 0);
      return;
    }
    position += size;
  }
}

gssize gpf_read_file_range(GpfContext *context, int descriptor, guint64 offset,
                           GpfBytes *destination) {
  g_return_val_if_fail(context && destination && destination->memory_type != GPF_MEMORY_DEVICE, -1);
  RangeRead range = {descriptor, offset, destination, .valid_size = destination->size};
  g_mutex_init(&range.lock);
  gsize task_count = (destination->size + GPF_FILE_TASK_BYTES - 1) / GPF_FILE_TASK_BYTES;
  gpf_context_parallel_for(context, task_count, read_part, &range);
  g_mutex_clear(&range.lock);
  errno = range.error_number;
  return range.error_number ? -1 : (gssize)range.valid_size;
}
