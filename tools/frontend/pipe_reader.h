/* Reads a pipe while its writer writes. read() copies under the pipe's lock, so the two processes
 * take turns. This reader instead duplicates the page references into a private pipe, copies from
 * there, and then discards them. They stay in the pipe until they are copied, because a writer that
 * uses vmsplice() reuses its pages once they have left. */
#pragma once

#include <glib.h>

typedef struct {
  int private_pipe[2];
  int null_device; /* -1 if the reader only calls read() */
} PipeReader;

/* `is_pipe` is FALSE for any other descriptor, which is then read directly. */
void pipe_reader_init(PipeReader *reader, gboolean is_pipe);
void pipe_reader_clear(PipeReader *reader);

/* Like read_once(). */
gssize pipe_reader_read(PipeReader *reader, int descriptor, guint8 *data, gsize size);
