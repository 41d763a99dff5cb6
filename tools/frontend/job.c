#include "job.h"

#include <string.h>
#include <unistd.h>

static Destination select_destination(const Options *options, const char *input_path) {
  if (options->mode == MODE_TEST)
    return DESTINATION_NONE;
  return options->uses_stdout || !input_path ? DESTINATION_STDOUT : DESTINATION_FILE;
}

Job *job_new(const Options *options, const char *input_path) {
  Job *job = g_new(Job, 1);
  *job = (Job){options,
               select_destination(options, input_path),
               g_strdup(input_path),
               .warnings = g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free),
               .input_descriptor = -1,
               .buffered_output = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref),
               .output = {.descriptor = -1}};
  return job;
}

void job_free(Job *job) {
  job_close_input(job);
  output_file_discard(&job->output);
  g_clear_pointer(&job->prefix, gpf_bytes_unref);
  g_clear_pointer(&job->contents, gpf_bytes_unref);
  g_clear_pointer(&job->output_header, gpf_bytes_unref);
  g_ptr_array_unref(job->buffered_output);
  g_ptr_array_unref(job->warnings);
  g_clear_error(&job->error);
  g_free(job->input_path);
  g_free(job->output_path);
  g_free(job);
}

const char *job_get_name(const Job *job) {
  return job->input_path ? job->input_path : "stdin";
}

gboolean job_is_repeatable(const Job *job) {
  return job->input_path && S_ISREG(job->status.st_mode);
}

void job_skip(Job *job, GError *error) {
  job->is_skipped = TRUE;
  job->error = error;
  job_close_input(job);
}

void job_add_warning(Job *job, GError *warning) {
  if (warning)
    g_ptr_array_add(job->warnings, warning);
}

void job_close_input(Job *job) {
  int descriptor = g_steal_fd(&job->input_descriptor);
  if (descriptor >= 0 && job->input_path)
    close(descriptor);
}

void job_record_input(Job *job, const GpfBytes *input) {
  gsize new_size = MIN(input->size, sizeof job->input_tail);
  gsize old_size = sizeof job->input_tail - new_size;
  memmove(job->input_tail, job->input_tail + new_size, old_size);
  memcpy(job->input_tail + old_size, input->data + input->size - new_size, new_size);
  job->input_size += input->size;
}
