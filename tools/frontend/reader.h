/* Reads a job's input in blocks, by the fastest method for its type. */
#pragma once

#include "job.h"
#include "pipe_reader.h"

typedef struct {
  int descriptor;
  GpfContext *io_context;
  gboolean is_parallel; /* a large regular file */
  gboolean may_stall;   /* such as a pipe or a terminal */
  guint64 offset;       /* of the next parallel read */
  gboolean is_at_end;
  PipeReader pipe_reader;
} Reader;

void reader_init(Reader *reader, const Job *job, GpfContext *io_context);
void reader_clear(Reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

/* Reads into `destination`, and returns the size or -1 with `errno` set. A smaller size means that
 * the input has ended, or has stalled for long enough that what has arrived should be processed. */
gssize reader_read(Reader *reader, GpfBytes *destination);
