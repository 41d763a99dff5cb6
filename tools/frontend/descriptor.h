/* System calls on descriptors of any kind, blocking or not. A failure sets `errno`. */
#pragma once

#include <sys/stat.h>

#include "gpf/bytes.h"

gboolean is_same_file(const struct stat *status, const struct stat *other_status);

/* Enlarges the buffer of a pipe, which reduces context switches. Ignores other descriptors. */
void enlarge_pipe(int descriptor);

/* Waits until a read would not block. Returns FALSE after `timeout` milliseconds. */
gboolean wait_until_readable(int descriptor, int timeout);

/* One successful read. Returns its size, which is 0 at the end of the file, or -1. */
gssize read_once(int descriptor, guint8 *data, gsize size);

/* Returns the size read, which is less than `size` only at the end of the file, or -1. */
gssize read_fully(int descriptor, guint8 *data, gsize size);

gboolean write_fully(int descriptor, const GpfBytes *bytes);
