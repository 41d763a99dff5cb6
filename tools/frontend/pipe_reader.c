#include "pipe_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include "descriptor.h"

/* A quarter of an enlarged pipe, which leaves the remainder to the writer. */
static constexpr gsize MAX_COPY_BYTES = 256 * GPF_KIB;

static void close_descriptor(int *descriptor) {
  if (*descriptor >= 0)
    close(g_steal_fd(descriptor));
}

void pipe_reader_init(PipeReader *reader, gboolean is_pipe) {
  *reader = (PipeReader){{-1, -1}, -1};
  if (!is_pipe || pipe2(reader->private_pipe, O_CLOEXEC) != 0)
    return;
  enlarge_pipe(reader->private_pipe[1]);
  reader->null_device = open("/dev/null", O_WRONLY | O_CLOEXEC);
}

void pipe_reader_clear(PipeReader *reader) {
  close_descriptor(&reader->private_pipe[0]);
  close_descriptor(&reader->private_pipe[1]);
  close_descriptor(&reader->null_device);
}

gssize pipe_reader_read(PipeReader *reader, int descriptor, guint8 *data, gsize size) {
  gssize copy_size = reader->null_device < 0 ? -1
                                             : tee(descriptor, reader->private_pipe[1],
                                                   MIN(size, MAX_COPY_BYTES), SPLICE_F_NONBLOCK);
  if (copy_size <= 0)
    return read_once(descriptor, data, size);
  if (read_fully(reader->private_pipe[0], data, copy_size) < 0)
    return -1;
  /* The bytes that this does not discard are read again. */
  gssize discarded_size = splice(descriptor, nullptr, reader->null_device, nullptr, copy_size, 0);
  return discarded_size > 0 ? discarded_size : read_once(descriptor, data, size);
}
