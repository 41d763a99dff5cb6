/* Writing a job's output, and replacing its input by it. */
#include <errno.h>
#include <unistd.h>

#include "descriptor.h"
#include "diagnostics.h"
#include "job.h"

gboolean job_flush_output(Job *job, GError **error) {
  gboolean is_file = job->destination == DESTINATION_FILE;
  if (is_file && job->output.descriptor < 0 &&
      !output_file_create(&job->output, job->output_path, error))
    return FALSE;
  int descriptor = is_file ? job->output.descriptor : STDOUT_FILENO;
  for (guint i = 0; i < job->buffered_output->len; i++) {
    if (!write_fully(descriptor, job->buffered_output->pdata[i]))
      return set_errno_problem(error, "Cannot write %s",
                               is_file ? job->output_path : "to standard output");
  }
  g_ptr_array_set_size(job->buffered_output, 0);
  return TRUE;
}

static gboolean commit_output(Job *job, GError **error) {
  if (!job_flush_output(job, error))
    return FALSE;
  struct stat status = job->status;
  if (job->stored_time != 0)
    status.st_mtim = (struct timespec){.tv_sec = job->stored_time};
  GError *warning = nullptr;
  output_file_set_metadata(&job->output, &status, &warning);
  job_add_warning(job, warning);
  return output_file_commit(&job->output, job->output_path, job->options, error);
}

static gboolean is_unchanged(const struct stat *before, const struct stat *after) {
  return is_same_file(before, after) &&
         (!S_ISREG(before->st_mode) ||
          (before->st_size == after->st_size && before->st_mtim.tv_sec == after->st_mtim.tv_sec &&
           before->st_mtim.tv_nsec == after->st_mtim.tv_nsec));
}

static gboolean remove_input(const Job *job, GError **error) {
  struct stat status;
  if (stat(job->input_path, &status) == 0 && !is_unchanged(&job->status, &status))
    return set_problem(error, PROBLEM_SKIPPED_FILE,
                       "The input is kept, because it changed during the conversion.");
  return unlink(job->input_path) == 0 ||
         set_problem(error, PROBLEM_SKIPPED_FILE, "Cannot remove the input: %s.",
                     g_strerror(errno));
}

void job_finish(Job *job) {
  GError *warning = nullptr;
  if (job->destination == DESTINATION_FILE && !job->is_skipped && !job->error &&
      commit_output(job, &job->error) && !job->options->keeps_input)
    remove_input(job, &warning);
  job_add_warning(job, warning);
  output_file_discard(&job->output);
  g_ptr_array_set_size(job->buffered_output, 0);
}
