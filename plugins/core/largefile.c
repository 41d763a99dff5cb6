#include "core/largefile.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/upstream.h"
#include "gpf/file_io.h"

/* Makes `filesrc` read the byte before `end`, which moves its file offset there. */
static gboolean pull_byte_before(GstPad *sinkpad, guint64 end) {
  g_autoptr(GstBuffer) byte = nullptr;
  return gst_pad_pull_range(sinkpad, end - 1, 1, &byte) == GST_FLOW_OK;
}

static gboolean is_at_offset(int file, guint64 offset) {
  return lseek(file, 0, SEEK_CUR) == (off_t)offset;
}

/* The name may refer to another file by now, so the descriptor itself is located: it is the one
 * whose file offset follows two reads at random offsets. */
int gst_gpf_file_open(GstPad *sinkpad) {
  g_autoptr(GstElement) source = gst_gpf_get_upstream_element(sinkpad);
  if (!source || !g_str_equal(G_OBJECT_TYPE_NAME(source), "GstFileSrc") ||
      gst_gpf_get_upstream_size(sinkpad) < GPF_MIN_PARALLEL_READ_FILE_BYTES ||
      gst_gpf_link_is_probed(sinkpad))
    return -1;
  guint64 first_offset = g_random_int_range(1, GPF_MIN_PARALLEL_READ_FILE_BYTES / 2);
  guint64 second_offset =
      g_random_int_range(GPF_MIN_PARALLEL_READ_FILE_BYTES / 2, GPF_MIN_PARALLEL_READ_FILE_BYTES);
  g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, nullptr);
  if (!descriptors || !pull_byte_before(sinkpad, first_offset))
    return -1;
  for (const char *name; (name = g_dir_read_name(descriptors));) {
    int file = (int)g_ascii_strtoll(name, nullptr, 10);
    if (is_at_offset(file, first_offset))
      return pull_byte_before(sinkpad, second_offset) && is_at_offset(file, second_offset)
                 ? fcntl(file, F_DUPFD_CLOEXEC, 0)
                 : -1;
  }
  return -1;
}

gboolean gst_gpf_file_read(int file, GstPad *sinkpad, GpfContext *context, guint64 offset,
                           GpfBytes *destination) {
  if (file < 0 || destination->size <= GPF_FILE_TASK_BYTES || gst_gpf_link_is_probed(sinkpad))
    return FALSE;
  /* The pull lets `filesrc` pass on an EOS or a flush, and keeps its position current. */
  return gpf_read_file_range(context, file, offset, destination) == (gssize)destination->size &&
         pull_byte_before(sinkpad, offset + destination->size);
}
