/* Reads the input of inspected jobs, and submits it to the session as consecutive streams. */
#pragma once

#include "progress.h"
#include "writer.h"

typedef struct {
  GpfContext *io_context;
  Writer *writer;
  ProgressBar *progress_bar;
  GpfCodecSession *session;
  guint next_index; /* of the job that is being submitted */

  GpfBytes *unused_input; /* the remainder of the block that small files are read into, or NULL */
  GError *read_error;     /* of the job at `next_index` */
} Feeder;

/* Whether the job must be submitted while no other job is unretired. */
gboolean job_requires_empty_session(const Job *job);

/* Submits the job at `next_index`, and further small files before `end_index`. Advances
 * `next_index`. Returns FALSE if the session has stopped, or with `read_error` set. */
gboolean feeder_submit_jobs(Feeder *feeder, guint end_index);
