/* The checks on a job's files, and opening its input. */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/uio.h>
#include <unistd.h>

#include "descriptor.h"
#include "format.h"

static gboolean follows_links(const Job *job) {
  return job->destination != DESTINATION_FILE || job->options->is_forced;
}

static gboolean read_status(Job *job) {
  if (!job->input_path)
    return fstat(STDIN_FILENO, &job->status) == 0;
  return fstatat(AT_FDCWD, job->input_path, &job->status,
                 follows_links(job) ? 0 : AT_SYMLINK_NOFOLLOW) == 0;
}

static gboolean find_input(Job *job, GError **error) {
  if (read_status(job))
    return TRUE;
  const Format *format = job->options->format;
  if (errno == ENOENT && job->input_path && format->find_missing_input)
    format->find_missing_input(job);
  return read_status(job) || set_errno_problem(error, "Cannot open the input");
}

static gboolean check_file_type(const Job *job, GError **error) {
  if (S_ISDIR(job->status.st_mode))
    return set_problem(error, job->input_path ? PROBLEM_SKIPPED_FILE : PROBLEM_FAILURE,
                       "Skipped: the input is a directory.");
  if (S_ISLNK(job->status.st_mode))
    return set_problem(error, PROBLEM_FAILURE,
                       "Skipped: the input is a symbolic link. Use -f to follow it.");
  if (follows_links(job))
    return TRUE;
  if (!S_ISREG(job->status.st_mode))
    return set_problem(error, PROBLEM_SKIPPED_FILE,
                       "Skipped: the input is not a regular file. Use -c to read it.");
  return job->status.st_nlink <= 1 ||
         set_problem(error, PROBLEM_SKIPPED_FILE,
                     "Skipped: the input has %ju hard links. Use -f to accept it.",
                     (uintmax_t)job->status.st_nlink);
}

static gboolean check_standard_streams(const Job *job, GError **error) {
  const Options *options = job->options;
  gboolean is_compressing = options->mode == MODE_COMPRESS;
  gboolean uses_terminal = is_compressing
                               ? job->destination == DESTINATION_STDOUT && isatty(STDOUT_FILENO)
                               : !job->input_path && isatty(STDIN_FILENO);
  if (uses_terminal && !(options->is_forced && options->format->force_allows_terminal))
    return set_problem(error, PROBLEM_USAGE, "Compressed data is not %s a terminal; see --help.",
                       is_compressing ? "written to" : "read from");
  struct stat output_status;
  if (job->destination == DESTINATION_STDOUT && S_ISREG(job->status.st_mode) &&
      fstat(STDOUT_FILENO, &output_status) == 0 && is_same_file(&job->status, &output_status))
    return set_problem(error, PROBLEM_FAILURE, "The input is also the output.");
  return TRUE;
}

static gboolean check_output_path(const Job *job, GError **error) {
  if (job->destination != DESTINATION_FILE)
    return TRUE;
  struct stat status;
  if (lstat(job->output_path, &status) != 0)
    return (errno == ENOENT && *job->output_path) ||
           set_errno_problem(error, "Cannot create %s", job->output_path);
  if (!job->options->is_forced)
    return set_problem(error, PROBLEM_SKIPPED_FILE,
                       "Skipped: the output %s already exists. Use -f to overwrite it.",
                       job->output_path);
  if (is_same_file(&status, &job->status) && status.st_nlink == 1)
    return set_problem(error, PROBLEM_FAILURE, "The input is also the output, %s.",
                       job->output_path);
  return !S_ISDIR(status.st_mode) ||
         set_problem(error, PROBLEM_FAILURE, "The output %s is a directory.", job->output_path);
}

static gboolean open_descriptor(Job *job, GError **error) {
  if (!job->input_path) {
    job->input_descriptor = STDIN_FILENO;
    return TRUE;
  }
  job->input_descriptor = open(job->input_path, O_RDONLY | O_NOCTTY | O_CLOEXEC |
                                                    (follows_links(job) ? 0 : O_NOFOLLOW));
  struct stat status;
  if (job->input_descriptor < 0 || fstat(job->input_descriptor, &status) != 0)
    return set_errno_problem(error, "Cannot open the input");
  return is_same_file(&status, &job->status) ||
         set_problem(error, PROBLEM_FAILURE, "The input was replaced after it was checked.");
}

static gboolean inspect_prefix(Job *job, gsize prefix_size, GError **error) {
  guint8 *data = g_malloc(prefix_size);
  job->prefix = gpf_bytes_wrap(data, 0, g_free, data);
  gssize size = read_fully(job->input_descriptor, data, prefix_size);
  if (size < 0)
    return set_errno_problem(error, "Cannot read the input");
  job->prefix->size = size;
  job->options->format->inspect_prefix(job, data, size);
  return TRUE;
}

/* A window of jobs holds neither descriptors nor prefixes. */
static gboolean inspect_repeatable_prefix(Job *job, GError **error) {
  gsize prefix_size = job->options->format->get_prefix_size(job);
  if (prefix_size == 0 || !job_is_repeatable(job))
    return TRUE;
  gboolean succeeded = open_descriptor(job, error) && inspect_prefix(job, prefix_size, error);
  job_close_input(job);
  g_clear_pointer(&job->prefix, gpf_bytes_unref);
  return succeeded;
}

void job_inspect(Job *job) {
  const Format *format = job->options->format;
  GError *error = nullptr;
  if (!find_input(job, &error) || !check_file_type(job, &error) ||
      (job->input_path && !format->check_input(job, &error)) ||
      !check_standard_streams(job, &error) || !inspect_repeatable_prefix(job, &error) ||
      !check_output_path(job, &error))
    job_skip(job, error);
  else if (format->create_output_header)
    format->create_output_header(job);
}

gboolean job_open_input(Job *job, GError **error) {
  gsize prefix_size = job_is_repeatable(job) ? 0 : job->options->format->get_prefix_size(job);
  return open_descriptor(job, error) &&
         (prefix_size == 0 || inspect_prefix(job, prefix_size, error));
}

void job_read_contents(Job *job) {
  GError *error = nullptr;
  if (!job_open_input(job, &error)) {
    job_skip(job, error);
    return;
  }
  /* The extra byte detects a file that is larger than its status says, as in /proc. */
  guint8 extra_byte;
  struct iovec ranges[] = {{job->contents->data, job->contents->size}, {&extra_byte, 1}};
  if (readv(job->input_descriptor, ranges, G_N_ELEMENTS(ranges)) != (gssize)job->contents->size)
    g_clear_pointer(&job->contents, gpf_bytes_unref);
  job_close_input(job);
}
