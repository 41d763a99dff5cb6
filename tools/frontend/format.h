/* All that differs between gpf-bzip2 and gpf-gzip. Each command is one Format and a main() that
 * passes it to run_command(). */
#pragma once

#include "diagnostics.h"
#include "gpf/codec.h"
#include "job.h"
#include "options.h"

struct Format {
  const char *program_name;
  const char *default_suffix;
  guint default_level;
  const OptionSpec *option_specs; /* in addition to the common ones; ends with an empty entry */
  const char *environment_variables[3]; /* hold options that precede the arguments */
  const char *environment_options;      /* the short names allowed there, or NULL for all */
  gboolean force_allows_terminal;
  ExitStatusTable exit_statuses;
  /* The default of CUDA_DEVICE_MAX_CONNECTIONS. Each hardware queue adds about 13 ms to CUDA's
   * start and exit, and too few serialize the batches. */
  const char *compression_queue_count;
  const char *decompression_queue_count;

  /* Adjusts and validates the parsed options. */
  gboolean (*finish_options)(Options *options, GError **error);
  GpfCodec *(*create_codec)(const Options *options);

  /* Nullable. May replace an `input_path` that does not exist. */
  void (*find_missing_input)(Job *job);
  /* Applies the rules on file names and types to a named input, and sets `output_path`. A job that
   * is skipped without a message has no `error`. */
  gboolean (*check_input)(Job *job, GError **error);
  /* The number of bytes at the start of the input that `inspect_prefix` needs, or 0. */
  gsize (*get_prefix_size)(const Job *job);
  /* `size` is smaller than requested only if the input is. */
  void (*inspect_prefix)(Job *job, const guint8 *prefix, gsize size);
  /* Nullable. Sets `output_header` before the job's input is submitted. */
  void (*create_output_header)(Job *job);

  /* Called for each successful job, in order. */
  void (*print_result)(const Job *job);
  /* Nullable. Called after the last job. */
  void (*print_totals)(const Options *options);
};

/* Runs the command and exits the process. */
[[noreturn]] void run_command(const Format *format, int argc, char **argv);
