#include "reader.h"

#include <unistd.h>

#include "descriptor.h"
#include "gpf/file_io.h"

/* The longest time that input waits in a partly filled block. */
static constexpr int STALL_TIMEOUT_MILLISECONDS = 50;

void reader_init(Reader *reader, const Job *job, GpfContext *io_context) {
  gboolean is_regular = S_ISREG(job->status.st_mode);
  off_t offset = is_regular && (guint64)job->status.st_size >= GPF_MIN_PARALLEL_READ_FILE_BYTES
                     ? lseek(job->input_descriptor, 0, SEEK_CUR)
                     : -1;
  *reader = (Reader){job->input_descriptor, io_context, .is_parallel = offset >= 0,
                     .may_stall = !is_regular, .offset = MAX(offset, 0)};
  if (!is_regular)
    enlarge_pipe(reader->descriptor);
  pipe_reader_init(&reader->pipe_reader, S_ISFIFO(job->status.st_mode));
}

void reader_clear(Reader *reader) {
  pipe_reader_clear(&reader->pipe_reader);
}

static gssize read_until_stall(Reader *reader, GpfBytes *destination) {
  gint64 start_time = g_get_monotonic_time();
  gsize position = 0;
  while (position < destination->size && !reader->is_at_end) {
    int timeout = STALL_TIMEOUT_MILLISECONDS -
                  (g_get_monotonic_time() - start_time) / G_TIME_SPAN_MILLISECOND;
    if (timeout <= 0 || !wait_until_readable(reader->descriptor, timeout))
      break;
    gssize size = pipe_reader_read(&reader->pipe_reader, reader->descriptor,
                                   destination->data + position, destination->size - position);
    if (size < 0)
      return -1;
    position += size;
    reader->is_at_end = size == 0;
  }
  return position;
}

/* Standard input may be shared with another process, which expects its offset to advance. */
static gssize read_in_parallel(Reader *reader, GpfBytes *destination) {
  gssize size =
      gpf_read_file_range(reader->io_context, reader->descriptor, reader->offset, destination);
  if (size > 0) {
    reader->offset += size;
    lseek(reader->descriptor, reader->offset, SEEK_SET);
  }
  return size;
}

gssize reader_read(Reader *reader, GpfBytes *destination) {
  if (reader->may_stall)
    return read_until_stall(reader, destination);
  gssize size = reader->is_parallel
                    ? read_in_parallel(reader, destination)
                    : read_fully(reader->descriptor, destination->data, destination->size);
  reader->is_at_end = size < (gssize)destination->size;
  return size;
}
