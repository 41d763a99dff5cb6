#include "feeder.h"

#include "diagnostics.h"
#include "reader.h"

/* Files up to this size are read whole, in parallel, in groups of GROUP_BYTES. */
static constexpr gsize MAX_SMALL_FILE_BYTES = GPF_MIB;
static constexpr gsize GROUP_BYTES = 16 * GPF_MIB;

/* A failure of an earlier job discards the later ones, which are then read again. Verbatim output
 * bypasses the session. */
gboolean job_requires_empty_session(const Job *job) {
  return !job->is_skipped && (!job_is_repeatable(job) || job->is_verbatim);
}

static Job *get_job(const Feeder *feeder, guint index) {
  return feeder->writer->jobs[index];
}

/* Nothing follows the last job's end, so it need not wait for a full batch. */
static GpfWriteFlags get_end_flags(const Feeder *feeder) {
  gboolean is_last = feeder->next_index + 1 == feeder->writer->options->paths->len;
  return GPF_WRITE_ENDS_STREAM | (is_last ? 0 : GPF_WRITE_WAIT_FOR_FULL_BATCH);
}

static gboolean submit_input(Feeder *feeder, Job *job, GpfBytes *input, GpfWriteFlags flags) {
  job_record_input(job, input);
  if (!job->is_verbatim)
    return gpf_codec_session_write(feeder->session, input, flags);
  progress_bar_add_completed_size(feeder->progress_bar, input->size);
  return writer_write(feeder->writer, input, (flags & GPF_WRITE_ENDS_STREAM) != 0);
}

static gboolean submit_blocks(Feeder *feeder, Job *job) {
  if (job->prefix && !submit_input(feeder, job, job->prefix, GPF_WRITE_WAIT_FOR_FULL_BATCH))
    return FALSE;
  g_auto(Reader) reader;
  reader_init(&reader, job, feeder->io_context);
  while (!reader.is_at_end) {
    g_autoptr(GpfBytes) block =
        gpf_codec_session_allocate_input(feeder->session, reader.is_parallel);
    if (!block)
      return FALSE;
    gssize size = reader_read(&reader, block);
    if (size < 0)
      return set_errno_problem(&feeder->read_error,
                               "Cannot read the input at byte offset %" G_GUINT64_FORMAT,
                               job->input_size);
    g_autoptr(GpfBytes) input = gpf_bytes_slice(block, 0, size);
    GpfWriteFlags flags = input->size == block->size ? GPF_WRITE_WAIT_FOR_FULL_BATCH : 0;
    if (!submit_input(feeder, job, input, reader.is_at_end ? get_end_flags(feeder) : flags))
      return FALSE;
  }
  return TRUE;
}

static gboolean submit_job(Feeder *feeder, Job *job) {
  GError *error = nullptr;
  if (!job->is_skipped && !job->contents && !job_open_input(job, &error))
    job_skip(job, error);
  if (job->is_skipped)
    return TRUE;
  if (!job->is_verbatim)
    writer_add_stream(feeder->writer, feeder->next_index);
  g_autoptr(GpfBytes) contents = g_steal_pointer(&job->contents);
  gboolean succeeded = contents ? submit_input(feeder, job, contents, get_end_flags(feeder))
                                : submit_blocks(feeder, job);
  job_close_input(job);
  return succeeded;
}

/* Consecutive files are contiguous in memory, so a batch needs few copies. Returns NULL if `size`
 * exceeds a block, or if the session has stopped. */
static GpfBytes *allocate_contents(Feeder *feeder, gsize size) {
  g_autoptr(GpfBytes) block = g_steal_pointer(&feeder->unused_input);
  if (!block || block->size < size) {
    g_clear_pointer(&block, gpf_bytes_unref);
    block = gpf_codec_session_allocate_input(feeder->session, TRUE);
  }
  if (!block || block->size < size)
    return nullptr;
  feeder->unused_input = gpf_bytes_slice(block, size, block->size - size);
  return gpf_bytes_slice(block, 0, size);
}

static void read_contents(gpointer jobs, gsize index) {
  Job *job = ((Job **)jobs)[index];
  if (job->contents)
    job_read_contents(job);
}

/* Reads the small files that start at `next_index`, and returns their number. */
static guint read_group(Feeder *feeder, guint end_index) {
  guint index = feeder->next_index;
  for (gsize group_size = 0; index < end_index && group_size < GROUP_BYTES; index++) {
    Job *job = get_job(feeder, index);
    if (job->is_skipped)
      continue;
    gsize size = job->status.st_size;
    if (job_requires_empty_session(job) || size > MAX_SMALL_FILE_BYTES ||
        !(job->contents = allocate_contents(feeder, size)))
      break;
    group_size += size;
  }
  guint job_count = index - feeder->next_index;
  gpf_context_parallel_for(feeder->io_context, job_count, read_contents,
                           feeder->writer->jobs + feeder->next_index);
  return job_count;
}

gboolean feeder_submit_jobs(Feeder *feeder, guint end_index) {
  guint group_job_count = read_group(feeder, end_index);
  for (guint i = 0; i < MAX(group_job_count, 1); i++) {
    if (!submit_job(feeder, get_job(feeder, feeder->next_index)))
      return FALSE;
    feeder->next_index++;
  }
  return TRUE;
}
