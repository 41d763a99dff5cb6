#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

/* The default of /proc/sys/fs/pipe-max-size, which limits unprivileged processes. */
static constexpr int PIPE_BYTES = GPF_MIB;

gboolean is_same_file(const struct stat *status, const struct stat *other_status) {
  return status->st_dev == other_status->st_dev && status->st_ino == other_status->st_ino;
}

void enlarge_pipe(int descriptor) {
  int size = fcntl(descriptor, F_GETPIPE_SZ);
  if (size > 0 && size < PIPE_BYTES)
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
}

static gboolean wait_for_event(int descriptor, short event, int timeout) {
  return TEMP_FAILURE_RETRY(poll(&(struct pollfd){descriptor, event, 0}, 1, timeout)) != 0;
}

gboolean wait_until_readable(int descriptor, int timeout) {
  return wait_for_event(descriptor, POLLIN, timeout);
}

gssize read_once(int descriptor, guint8 *data, gsize size) {
  gssize read_size;
  while ((read_size = TEMP_FAILURE_RETRY(read(descriptor, data, size))) < 0 && errno == EAGAIN)
    wait_until_readable(descriptor, -1);
  return read_size;
}

gssize read_fully(int descriptor, guint8 *data, gsize size) {
  gsize position = 0;
  for (gssize read_size = 1; position < size && read_size > 0; position += read_size) {
    if ((read_size = read_once(descriptor, data + position, size - position)) < 0)
      return -1;
  }
  return position;
}

gboolean write_fully(int descriptor, const GpfBytes *bytes) {
  for (gsize position = 0; position < bytes->size;) {
    gssize size =
        TEMP_FAILURE_RETRY(write(descriptor, bytes->data + position, bytes->size - position));
    if (size >= 0)
      position += size;
    else if (errno == EAGAIN)
      wait_for_event(descriptor, POLLOUT, -1);
    else
      return FALSE;
  }
  return TRUE;
}
