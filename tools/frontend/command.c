/* The process's setup and exit. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "descriptor.h"
#include "directory_walk.h"
#include "format.h"
#include "runner.h"

/* A file that is opened later must not take the place of a closed standard stream. The access mode
 * is the opposite of the stream's, so that using it still fails. */
static gboolean reserve_standard_descriptors(GError **error) {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
    if (fcntl(descriptor, F_GETFD) < 0 &&
        open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
      return set_errno_problem(error, "Cannot open /dev/null");
  }
  return TRUE;
}

static void convert_files(Options *options) {
  const Format *format = options->format;
  g_setenv("CUDA_DEVICE_MAX_CONNECTIONS",
           options->mode == MODE_COMPRESS ? format->compression_queue_count
                                          : format->decompression_queue_count,
           FALSE);
  /* Standard output carries data. */
  g_log_writer_default_set_use_stderr(TRUE);
  /* A write beyond RLIMIT_FSIZE then fails like one to a full disk. */
  signal(SIGXFSZ, SIG_IGN);
  if (options->is_recursive)
    expand_directories(options);
  if (options_use_stdout(options))
    enlarge_pipe(STDOUT_FILENO);
  run_jobs(options);
  if (format->print_totals)
    format->print_totals(options);
}

void run_command(const Format *format, int argc, char **argv) {
  Options options = {.format = format};
  GError *error = nullptr;
  if (reserve_standard_descriptors(&error) && parse_options(format, argc, argv, &options, &error)) {
    convert_files(&options);
    if (fclose(stdout) != 0)
      set_errno_problem(&error, "Cannot write to standard output");
  }
  if (error)
    report_problem(&options, nullptr, error);
  /* exit() would run CUDA's teardown, and wait for a start that is still in progress. */
  _exit(get_exit_status());
}
