/* Converts all inputs in one session, so that they share CUDA's start and small files share
 * batches. Jobs are inspected in parallel, a window at a time, and then submitted in order. A
 * failure stops the session; the jobs after the failed one are repeated in a new session. */
#pragma once

#include "options.h"

/* Reports all problems. Leaves the session, its threads and the GPU for the process's exit. */
void run_jobs(const Options *options);
