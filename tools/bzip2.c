/* gpf-bzip2: the options, file names and exit statuses of bzip2. */
#include <string.h>

#include "frontend/format.h"
#include "frontend/suffix.h"
#include "gpf/bzip2_compress.h"
#include "gpf/bzip2_decompress.h"

#define MAGIC "BZh"
static constexpr gsize HEADER_BYTES = 4;
static constexpr guint MAX_SMALL_BLOCK_SIZE = 2;

static const OptionSpec option_specs[] = {
    {OPTION_COMPRESS, 'z', "compress", .description = "compress (the default)"},
    {OPTION_SMALL, 's', "small", .description = "limit the level to 2"},
    {OPTION_THREADS, 'n', nullptr, "N", "the same as --threads"},
    {OPTION_IGNORED, .long_name = "exponential"},
    {OPTION_IGNORED, .long_name = "repetitive-best"},
    {OPTION_IGNORED, .long_name = "repetitive-fast"},
    {},
};

static const Suffix suffixes[] = {
    {".bz2", ""}, {".bz", ""}, {".tbz2", ".tar"}, {".tbz", ".tar"}, {},
};

static gboolean finish_options(Options *options, GError **error) {
  if (options->uses_small_blocks)
    options->level = MIN(options->level, MAX_SMALL_BLOCK_SIZE);
  return options->mode != MODE_TEST || !options->uses_stdout ||
         set_problem(error, PROBLEM_USAGE, "-c and -t are mutually exclusive.");
}

static GpfCodec *create_codec(const Options *options) {
  return options->mode == MODE_COMPRESS ? gpf_bzip2_compressor_new(options->level)
                                        : gpf_bzip2_decompressor_new();
}

static gboolean check_input(Job *job, GError **error) {
  const Suffix *suffix = find_suffix(suffixes, job->input_path, FALSE);
  if (job->options->mode == MODE_COMPRESS) {
    job->output_path = g_strconcat(job->input_path, job->options->suffix, nullptr);
    return !suffix ||
           set_problem(error, PROBLEM_COMPRESSED_SUFFIX,
                       "Skipped: the input already has the suffix %s.", suffix->compressed);
  }
  job->output_path = suffix ? replace_suffix(job->input_path, suffix)
                            : g_strconcat(job->input_path, ".out", nullptr);
  if (!suffix && job->destination == DESTINATION_FILE)
    job_add_warning(job, g_error_new(PROBLEM_DOMAIN, PROBLEM_UNKNOWN_SUFFIX,
                                     "Unknown suffix; the output is %s.", job->output_path));
  return TRUE;
}

static gsize get_prefix_size(const Job *job) {
  return job->options->mode == MODE_DECOMPRESS && job->options->is_forced ? HEADER_BYTES : 0;
}

/* A proper prefix of a header is a truncated stream, which the codec reports. */
static void inspect_prefix(Job *job, const guint8 *prefix, gsize size) {
  job->is_verbatim = memcmp(prefix, MAGIC, MIN(size, strlen(MAGIC))) != 0 ||
                     (size == HEADER_BYTES && g_ascii_digit_value(prefix[size - 1]) < 1);
}

static void print_result(const Job *job) {
  if (!job->options->is_verbose)
    return;
  const char *name = job_get_name(job);
  double input_size = job->input_size;
  double output_size = job->output_size;
  if (job->options->mode != MODE_COMPRESS)
    print_message("  %s: %s", name, job->options->mode == MODE_TEST ? "ok" : "done");
  else if (job->input_size == 0)
    print_message("  %s: no data compressed.", name);
  else
    print_message("  %s: %6.3f:1, %6.3f bits/byte, %5.2f%% saved, %.0f in, %.0f out.", name,
                  input_size / output_size, 8 * output_size / input_size,
                  100 * (1 - output_size / input_size), input_size, output_size);
}

static const Format format = {
    .program_name = "gpf-bzip2",
    .default_suffix = ".bz2",
    .default_level = GPF_BZIP2_MAX_BLOCK_SIZE,
    .option_specs = option_specs,
    .environment_variables = {"BZIP2", "BZIP"},
    .exit_statuses = {.problems = {[PROBLEM_USAGE] = {1, FALSE},
                                   [PROBLEM_FAILURE] = {1, FALSE},
                                   [PROBLEM_CORRUPT_INPUT] = {2, FALSE},
                                   [PROBLEM_SKIPPED_FILE] = {1, FALSE},
                                   [PROBLEM_COMPRESSED_SUFFIX] = {1, TRUE},
                                   [PROBLEM_UNKNOWN_SUFFIX] = {0, TRUE},
                                   [PROBLEM_TRAILING_GARBAGE] = {0, TRUE},
                                   [PROBLEM_LOST_METADATA] = {0, TRUE}},
                      .dominant_status = 2},
    .compression_queue_count = "2",
    .decompression_queue_count = "4",
    .finish_options = finish_options,
    .create_codec = create_codec,
    .check_input = check_input,
    .get_prefix_size = get_prefix_size,
    .inspect_prefix = inspect_prefix,
    .print_result = print_result,
};

int main(int argc, char **argv) {
  run_command(&format, argc, argv);
}
