#include "gzip/decompress/crc.h"

#include <libdeflate.h>

/* A task of this size takes longer than waking a thread. */
static constexpr gsize MIN_TASK_BYTES = 512 * GPF_KIB;

typedef struct {
  GpfGzipCrcRange *ranges;
  gsize range_count;
  gsize task_count;
} CrcJob;

static void run_task(gpointer data, gsize index) {
  const CrcJob *job = data;
  GpfGzipCrcRange *end = job->ranges + (index + 1) * job->range_count / job->task_count;
  for (GpfGzipCrcRange *range = job->ranges + index * job->range_count / job->task_count;
       range < end; range++)
    range->crc = libdeflate_crc32(0, range->data, range->size);
}

gboolean gpf_gzip_compute_crcs_on_cpu(GpfExecutor *executor, GpfGzipCrcRange *ranges,
                                      guint range_count, GError **error) {
  gsize total_size = 0;
  for (guint i = 0; i < range_count; i++)
    total_size += ranges[i].size;
  CrcJob job = {ranges, range_count, MIN(range_count, MAX(total_size / MIN_TASK_BYTES, 1))};
  gpf_context_parallel_for(gpf_executor_get_context(executor), job.task_count, run_task, &job);
  return TRUE;
}
