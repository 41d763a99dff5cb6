#include "writer.h"

#include "format.h"

/* A job with more output than this writes it as it arrives. */
static constexpr gsize MAX_BUFFERED_FILE_BYTES = GPF_MIB;
/* A group is retired at either size. Both keep each thread busy for longer than waking it takes. */
static constexpr guint GROUP_JOB_COUNT = 256;
static constexpr guint64 GROUP_BYTES = 32 * GPF_MIB;

void writer_init(Writer *writer, const Options *options, GpfContext *io_context, Job **jobs) {
  *writer = (Writer){options, io_context, jobs,
                     .stream_job_indexes = g_array_new(FALSE, FALSE, sizeof(guint))};
  g_mutex_init(&writer->lock);
}

guint writer_get_retired_count(const Writer *writer) {
  return g_atomic_int_get(&writer->retired_count);
}

static void finish_job(gpointer jobs, gsize index) {
  job_finish(((Job **)jobs)[index]);
}

static void report_job(const Job *job) {
  for (guint i = 0; i < job->warnings->len; i++)
    report_problem(job->options, job_get_name(job), job->warnings->pdata[i]);
  if (job->error)
    report_problem(job->options, job_get_name(job), job->error);
  else if (!job->is_skipped)
    job->options->format->print_result(job);
}

void writer_retire_jobs(Writer *writer, guint end_index) {
  guint first_index = writer_get_retired_count(writer);
  if (first_index == end_index)
    return;
  gpf_context_parallel_for(writer->io_context, end_index - first_index, finish_job,
                           writer->jobs + first_index);
  for (guint i = first_index; i < end_index; i++)
    report_job(writer->jobs[i]);
  writer->current_index = end_index;
  writer->unretired_bytes = 0;
  g_atomic_int_set(&writer->retired_count, end_index);
}

static void append_output(Job *job, GpfBytes *output) {
  job->output_size += output->size;
  if (job->destination == DESTINATION_NONE)
    gpf_bytes_unref(output);
  else
    g_ptr_array_add(job->buffered_output, output);
}

gboolean writer_write(Writer *writer, GpfBytes *output, gboolean ends_stream) {
  while (writer->jobs[writer->current_index]->is_skipped)
    writer->current_index++;
  Job *job = writer->jobs[writer->current_index];
  if (job->output_header)
    append_output(job, g_steal_pointer(&job->output_header));
  gsize replaced_size = MIN(job->replaced_size, output->size);
  job->replaced_size -= replaced_size;
  append_output(job, gpf_bytes_slice(output, replaced_size, output->size - replaced_size));

  gboolean is_stdout = job->destination == DESTINATION_STDOUT;
  if (is_stdout ||
      (job->destination == DESTINATION_FILE && job->output_size > MAX_BUFFERED_FILE_BYTES)) {
    writer_retire_jobs(writer, writer->current_index);
    if (!job_flush_output(job, &writer->error)) {
      writer->has_stdout_failed = is_stdout;
      return FALSE;
    }
  }
  if (!ends_stream)
    return TRUE;
  writer->current_index++;
  writer->unretired_bytes += job->input_size + job->output_size;
  if (job->output.descriptor >= 0 || writer->unretired_bytes >= GROUP_BYTES ||
      writer->current_index - writer_get_retired_count(writer) >= GROUP_JOB_COUNT)
    writer_retire_jobs(writer, writer->current_index);
  return TRUE;
}

static gboolean on_output(gpointer data, GpfBytes *output, gboolean ends_stream) {
  return writer_write(data, output, ends_stream);
}

static void on_error(gpointer data, const GError *error) {
  Writer *writer = data;
  if (!writer->error)
    writer->error = convert_library_error(error);
}

void writer_add_stream(Writer *writer, guint job_index) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
  g_array_append_val(writer->stream_job_indexes, job_index);
}

/* The stream's job may have been retired already, so the warning is printed at once. */
static void on_warning(gpointer data, guint64 stream_index, const char *message) {
  Writer *writer = data;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->lock);
  const char *path =
      writer->options->paths->pdata[g_array_index(writer->stream_job_indexes, guint, stream_index)];
  g_autoptr(GError) warning =
      g_error_new_literal(PROBLEM_DOMAIN, PROBLEM_TRAILING_GARBAGE, message);
  report_problem(writer->options, path ? path : "stdin", warning);
}

/* Output that is only counted needs no download. */
static gboolean discards_output(gpointer data) {
  return ((const Writer *)data)->options->mode == MODE_TEST;
}

GpfSink writer_create_sink(Writer *writer) {
  g_array_set_size(writer->stream_job_indexes, 0);
  return (GpfSink){.emit = on_output,
                   .fail = on_error,
                   .warn = on_warning,
                   .accepts_device_memory = discards_output,
                   .data = writer};
}
