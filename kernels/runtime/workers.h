/* The thread pool of gpf_context_parallel_for(). */
#pragma once

#include "gpf/context.h"

typedef struct GpfWorkers GpfWorkers;

GpfWorkers *gpf_workers_new(guint max_threads);
void gpf_workers_free(GpfWorkers *workers);
void gpf_workers_run(GpfWorkers *workers, gsize task_count, GpfTask task, gpointer data);
