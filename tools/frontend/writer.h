/* The session's sink. It passes each stream's output to its job, and retires jobs in order: it
 * finishes their files and prints their messages. Small files are finished in parallel, in groups.
 *
 * The main thread calls these functions only while no batch is in flight, unless noted. */
#pragma once

#include "gpf/session.h"
#include "job.h"

typedef struct {
  const Options *options;
  GpfContext *io_context;
  Job **jobs; /* an entry for each of `options->paths`, valid from inspection until retirement */

  guint current_index; /* the output of all earlier jobs has arrived */
  guint retired_count; /* atomic */
  guint64 unretired_bytes;
  GError *error; /* why the current job failed, which stops the session */
  gboolean has_stdout_failed;

  GMutex lock;
  GArray *stream_job_indexes; /* guint: the job of each of the session's streams */
} Writer;

void writer_init(Writer *writer, const Options *options, GpfContext *io_context, Job **jobs);

/* Returns the sink for a new session. */
GpfSink writer_create_sink(Writer *writer);

/* Records the job of the session's next stream. Thread-safe. */
void writer_add_stream(Writer *writer, guint job_index);

/* Receives the next output. Returns FALSE and sets `error` if it cannot be written. */
gboolean writer_write(Writer *writer, GpfBytes *output, gboolean ends_stream);

/* Retires the jobs before `end_index`, whose output must be complete or have failed. */
void writer_retire_jobs(Writer *writer, guint end_index);

/* Thread-safe. */
guint writer_get_retired_count(const Writer *writer);
