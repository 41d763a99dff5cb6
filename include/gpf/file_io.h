/* File I/O on several threads. One thread copies from or to the page cache more slowly than a GPU
 * converts the data. */
#pragma once

#include "gpf/bytes.h"

G_BEGIN_DECLS

/* A smaller file is read in less time than it takes to create threads and larger buffers. */
#define GPF_MIN_PARALLEL_READ_FILE_BYTES (32 * GPF_MIB)

/* The part of a range that one thread transfers. A range of this size uses no worker thread. */
#define GPF_FILE_TASK_BYTES GPF_MIB

/**
 * gpf_read_file_range:
 * @context: provides the threads
 * @descriptor: a file that supports pread(); its file offset does not change
 * @offset: the offset of the range in the file
 * @destination: host or pinned memory of the range's size
 *
 * Thread-safe.
 *
 * Returns: the number of bytes read, which is less than the range's size only at the end of the
 *   file; or -1 with `errno` set
 */
gssize gpf_read_file_range(GpfContext *context, int descriptor, guint64 offset,
                           GpfBytes *destination);

G_END_DECLS
