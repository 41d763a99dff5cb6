#include "runner.h"

#include "feeder.h"
#include "format.h"
#include "path_claims.h"

/* G_MESSAGES_DEBUG=gpf shows the scheduler's decisions. */
#define LOG_DOMAIN "gpf"

static constexpr guint MAX_WINDOW_SIZE = 256;
/* More threads only contend for the locks of a directory or a file. */
static constexpr guint MAX_IO_THREAD_COUNT = 8;

typedef struct {
  const Options *options;
  GpfPolicy *policy;
  Feeder feeder;
  Writer writer;
  PathClaims claims;
  ProgressBar progress_bar;

  Job **jobs; /* those from `freed_count` to before `inspected_count` exist */
  guint freed_count;
  guint inspected_count;
  /* Restarts at 1 when jobs are discarded, and then doubles. That bounds the repeated work. */
  guint window_size;

  guint measured_count; /* the jobs in `measured_size` */
  guint64 measured_size;
  gboolean has_unknown_size;
} Runner;

static void start_session(Runner *self) {
  GpfSink sink = writer_create_sink(&self->writer);
  self->feeder.session = gpf_codec_session_new(
      self->policy, self->options->format->create_codec(self->options), &sink);
  progress_bar_set_session(&self->progress_bar, self->feeder.session);
}

static void discard_jobs(Runner *self, guint first_index) {
  for (; self->inspected_count > first_index; self->inspected_count--)
    job_free(self->jobs[self->inspected_count - 1]);
  self->window_size = 1;
}

static void free_retired_jobs(Runner *self) {
  guint retired_count = writer_get_retired_count(&self->writer);
  for (; self->freed_count < retired_count; self->freed_count++)
    job_free(self->jobs[self->freed_count]);
  path_claims_release(&self->claims, retired_count);
}

/* Assigns `error` to the first job whose stream has not ended, and retires that job. */
static void retire_failed_job(Runner *self, GError *error) {
  guint index = self->writer.current_index;
  while (index < self->inspected_count && self->jobs[index]->is_skipped)
    index++;
  if (index == self->inspected_count) {
    report_problem(self->options, nullptr, error);
    g_error_free(error);
  } else if (error->code == PROBLEM_TRAILING_GARBAGE) {
    job_add_warning(self->jobs[index++], error);
  } else {
    self->jobs[index++]->error = error;
  }
  writer_retire_jobs(&self->writer, index);
  discard_jobs(self, index);
  self->feeder.next_index = index;
}

/* Retires all submitted jobs. After a failure, returns FALSE and rewinds to the following job. */
static gboolean retire_submitted_jobs(Runner *self) {
  Feeder *feeder = &self->feeder;
  gboolean is_running = gpf_codec_session_drain(feeder->session);
  g_autoptr(GError) read_error = g_steal_pointer(&feeder->read_error);
  if (is_running && !self->writer.error && !read_error) {
    writer_retire_jobs(&self->writer, feeder->next_index);
    return TRUE;
  }
  progress_bar_set_session(&self->progress_bar, nullptr);
  g_clear_pointer(&feeder->session, gpf_codec_session_free);
  /* The writer's error is that of the same job or an earlier one. */
  GError *error = g_steal_pointer(&self->writer.error);
  if (!error && !(error = g_steal_pointer(&read_error)))
    set_problem(&error, PROBLEM_FAILURE, "The conversion was cancelled.");
  retire_failed_job(self, error);
  start_session(self);
  return FALSE;
}

/* The files that have not been inspected yet are assumed to have the same mean size. */
static void update_expected_size(Runner *self) {
  for (; self->measured_count < self->inspected_count; self->measured_count++) {
    const Job *job = self->jobs[self->measured_count];
    if (job->is_skipped)
      continue;
    self->has_unknown_size |= !S_ISREG(job->status.st_mode);
    self->measured_size += job->status.st_size;
  }
  double scale = (double)self->options->paths->len / self->measured_count;
  guint64 size = self->has_unknown_size ? 0 : (guint64)(scale * (double)self->measured_size);
  gpf_codec_session_set_expected_size(self->feeder.session, size);
  progress_bar_set_total_size(&self->progress_bar, size);
}

static void inspect_job(gpointer jobs, gsize index) {
  job_inspect(((Job **)jobs)[index]);
}

/* Ends the window before a job that depends on the files of an unretired job. */
static void inspect_window(Runner *self) {
  const GPtrArray *paths = self->options->paths;
  guint first_index = self->inspected_count;
  guint end_index = MIN(first_index + self->window_size, paths->len);
  for (; self->inspected_count < end_index; self->inspected_count++)
    self->jobs[self->inspected_count] = job_new(self->options, paths->pdata[self->inspected_count]);
  gpf_context_parallel_for(self->feeder.io_context, end_index - first_index, inspect_job,
                           self->jobs + first_index);
  for (guint i = first_index; i < self->inspected_count; i++) {
    if (!path_claims_add(&self->claims, self->jobs[i], i))
      discard_jobs(self, i);
  }
  update_expected_size(self);
}

static void run_window(Runner *self) {
  Feeder *feeder = &self->feeder;
  free_retired_jobs(self);
  inspect_window(self);
  gboolean is_submitted = TRUE;
  while (is_submitted && feeder->next_index < self->inspected_count) {
    if (job_requires_empty_session(self->jobs[feeder->next_index]) && !retire_submitted_jobs(self))
      return;
    is_submitted = feeder_submit_jobs(feeder, self->inspected_count);
  }
  gboolean is_last = feeder->next_index == self->options->paths->len;
  if ((!is_submitted || is_last || self->window_size < MAX_WINDOW_SIZE) &&
      retire_submitted_jobs(self))
    self->window_size = MIN(2 * self->window_size, MAX_WINDOW_SIZE);
}

static void on_backend_changed(gpointer data, GpfBackend backend, const GError *cause) {
  const Options *options = data;
  if (!options->is_verbose)
    return;
  if (cause) {
    g_autoptr(GError) problem = convert_library_error(cause);
    print_message("%s: Using the CPU. %s", options->format->program_name, problem->message);
  } else if (backend == GPF_BACKEND_CUDA) {
    print_message("%s: Using the GPU.", options->format->program_name);
  }
}

static void on_log(gpointer data, const char *format, va_list arguments) {
  g_logv(LOG_DOMAIN, G_LOG_LEVEL_DEBUG, format, arguments);
}

void run_jobs(const Options *options) {
  g_autoptr(GpfContext) context = gpf_context_new(options->thread_count);
  GpfPolicySettings settings = {
      options->backend, options->device_id, options->device_memory, on_backend_changed,
      on_log,           (gpointer)options};
  g_autoptr(GError) error = nullptr;
  /* Static, because the session refers to it until the process exits. */
  static Runner runner;
  runner = (Runner){options, gpf_policy_new(context, &settings, &error),
                    .jobs = g_new(Job *, options->paths->len), .window_size = MAX_WINDOW_SIZE};
  if (!runner.policy) {
    g_autoptr(GError) problem = convert_library_error(error);
    report_problem(options, nullptr, problem);
    return;
  }

  /* I/O has its own threads, since it would otherwise queue behind the codec's tasks. */
  GpfContext *io_context =
      gpf_context_new(MIN(gpf_context_get_thread_count(context), MAX_IO_THREAD_COUNT));
  runner.feeder = (Feeder){io_context, .writer = &runner.writer, &runner.progress_bar};
  progress_bar_start(&runner.progress_bar, options);
  writer_init(&runner.writer, options, io_context, runner.jobs);
  path_claims_init(&runner.claims);
  start_session(&runner);
  while (runner.feeder.next_index < options->paths->len && !runner.writer.has_stdout_failed)
    run_window(&runner);
  progress_bar_stop(&runner.progress_bar);
}
