/* gpf-gzip: the options, file names, header fields and exit statuses of gzip. */
#include <string.h>
#include <unistd.h>

#include "frontend/format.h"
#include "frontend/suffix.h"
#include "gpf/gzip_compress.h"
#include "gpf/gzip_decompress.h"
#include "gzip_report.h"

static const guint8 magic[] = {0x1f, 0x8b};
/* Twice the largest extra field. A longer header is decoded, but its name and time are not used. */
static constexpr gsize MAX_INSPECTED_HEADER_BYTES = 128 * GPF_KIB;

static const OptionSpec option_specs[] = {
    {OPTION_LIST, 'l', "list", .description = "list the sizes of compressed files"},
    {OPTION_RECURSIVE, 'r', "recursive", .description = "convert the files in directories"},
    {OPTION_NO_NAME, 'n', "no-name", .description = "neither store nor restore the name and time"},
    {OPTION_NAME, 'N', "name", .description = "store or restore the name and time"},
    {OPTION_SUFFIX, 'S', "suffix", "SUFFIX", "use SUFFIX instead of .gz"},
    {OPTION_THREADS, 'p', "processes", "N", "the same as --threads"},
    {OPTION_DECOMPRESS, .long_name = "uncompress"},
    {OPTION_STDOUT, .long_name = "to-stdout"},
    {OPTION_QUIET, .long_name = "silent"},
    {},
};

static const Suffix standard_suffixes[] = {
    {".gz", ""}, {".z", ""}, {".taz", ".tar"}, {".tgz", ".tar"},
    {"-gz", ""}, {"-z", ""}, {"_z", ""},       {},
};

static gboolean finish_options(Options *options, GError **error) {
  if (options->name_policy == NAME_DEFAULT)
    options->name_policy = options->mode == MODE_COMPRESS ? NAME_USED : NAME_IGNORED;
  return (*options->suffix && !strchr(options->suffix, '/')) ||
         set_problem(error, PROBLEM_USAGE,
                     "--suffix is \"%s\"; expected at least one character, and no slash.",
                     options->suffix);
}

static GpfCodec *create_codec(const Options *options) {
  return options->mode == MODE_COMPRESS
             ? gpf_gzip_compressor_new(options->level, GPF_GZIP_FORMAT_GZIP)
             : gpf_gzip_decompressor_new();
}

/* A standard suffix takes precedence over --suffix if it is longer, as .gz does over z. */
static gboolean match_suffix(const Job *job, Suffix *suffix) {
  const Suffix requested_suffixes[] = {{job->options->suffix, ""}, {}};
  const Suffix *match = find_suffix(requested_suffixes, job->input_path, TRUE);
  const Suffix *standard_match = find_suffix(standard_suffixes, job->input_path, TRUE);
  if (standard_match && (!match || strlen(standard_match->compressed) >= strlen(match->compressed)))
    match = standard_match;
  *suffix = match ? *match : (Suffix){"", ""};
  return match != nullptr;
}

/* `gunzip name` finds name.gz. */
static void find_missing_input(Job *job) {
  const char *const suffixes[] = {job->options->suffix, ".gz", ".z", "-z"};
  Suffix suffix;
  if (job->options->mode == MODE_COMPRESS || match_suffix(job, &suffix))
    return;
  for (guint i = 0; i < G_N_ELEMENTS(suffixes); i++) {
    g_autofree char *path = g_strconcat(job->input_path, suffixes[i], nullptr);
    if (access(path, F_OK) == 0) {
      g_free(job->input_path);
      job->input_path = g_steal_pointer(&path);
      return;
    }
  }
}

static gboolean check_mode(const Job *job, GError **error) {
  mode_t mode = job->status.st_mode;
  if (!S_ISREG(mode))
    return set_problem(error, PROBLEM_SKIPPED_FILE, "Skipped: the input is not a regular file.");
  if (mode & (S_ISUID | S_ISGID))
    return set_problem(error, PROBLEM_SKIPPED_FILE, "Skipped: the input has a set-ID bit.");
  return !(mode & S_ISVTX) || job->options->is_forced ||
         set_problem(error, PROBLEM_SKIPPED_FILE,
                     "Skipped: the input has the sticky bit. Use -f to accept it.");
}

static gboolean check_input(Job *job, GError **error) {
  const Options *options = job->options;
  gboolean is_file = job->destination == DESTINATION_FILE;
  if (is_file && !check_mode(job, error))
    return FALSE;
  Suffix suffix;
  gboolean has_suffix = match_suffix(job, &suffix);
  /* A directory normally holds files that do not qualify. */
  GError **suffix_error =
      options->is_verbose || !(options->is_recursive || options->is_quiet) ? error : nullptr;
  if (options->mode == MODE_COMPRESS) {
    job->output_path = g_strconcat(job->input_path, options->suffix, nullptr);
    return !has_suffix || !is_file || options->is_forced ||
           set_problem(suffix_error, PROBLEM_COMPRESSED_SUFFIX,
                       "Skipped: the input already has the suffix %s.", suffix.compressed);
  }
  job->output_path = replace_suffix(job->input_path, &suffix);
  return has_suffix || !(is_file || (options->is_recursive && options->mode == MODE_TEST)) ||
         set_problem(suffix_error, PROBLEM_UNKNOWN_SUFFIX, "Skipped: unknown suffix.");
}

static gboolean may_copy_verbatim(const Job *job) {
  return job->options->is_forced && job->destination != DESTINATION_FILE &&
         !job->options->lists_contents;
}

static gboolean needs_header(const Job *job) {
  const Options *options = job->options;
  return options->lists_contents || (options->is_verbose && job_is_repeatable(job)) ||
         (options->name_policy == NAME_USED && job->destination == DESTINATION_FILE);
}

static gsize get_prefix_size(const Job *job) {
  if (job->options->mode == MODE_COMPRESS)
    return 0;
  if (needs_header(job))
    return MAX_INSPECTED_HEADER_BYTES;
  return may_copy_verbatim(job) ? sizeof magic : 0;
}

/* Only the last component of the stored name is used, so the output is beside the input. */
static void restore_name(Job *job, const char *stored_name) {
  const char *name = get_last_component(stored_name);
  if (!*name || g_str_equal(name, ".") || g_str_equal(name, ".."))
    return;
  const char *path = job->input_path ? job->input_path : "";
  g_free(job->output_path);
  job->output_path = g_strdup_printf("%.*s%s", (int)(get_last_component(path) - path), path, name);
}

/* An invalid header is left for the codec to report. */
static void inspect_prefix(Job *job, const guint8 *prefix, gsize size) {
  job->is_verbatim =
      may_copy_verbatim(job) && (size < sizeof magic || memcmp(prefix, magic, sizeof magic) != 0);
  GpfGzipHeader header;
  if (!needs_header(job) || !gpf_gzip_parse_header(prefix, size, &header, nullptr))
    return;
  job->header_size = header.size;
  if (job->options->name_policy != NAME_USED)
    return;
  job->stored_time = header.mtime;
  if (header.name)
    restore_name(job, header.name);
}

static guint32 get_header_time(Job *job) {
  gint64 time = job->status.st_mtime;
  if (!S_ISREG(job->status.st_mode))
    return 0;
  if (time > 0 && time <= G_MAXUINT32)
    return time;
  job_add_warning(job, g_error_new(PROBLEM_DOMAIN, PROBLEM_LOST_METADATA,
                                   "The modification time %" G_GINT64_FORMAT
                                   " is outside the range of a gzip header, and is not stored.",
                                   time));
  return 0;
}

/* The fields are those of RFC 1952, section 2.3. */
static void create_output_header(Job *job) {
  enum { METHOD_DEFLATE = 8, FLAG_NAME = 8, SLOWEST = 2, FASTEST = 4, SYSTEM_UNIX = 3 };
  const Options *options = job->options;
  if (options->mode != MODE_COMPRESS || options->name_policy != NAME_USED)
    return;
  const char *name = job->input_path ? get_last_component(job->input_path) : nullptr;
  guint32 time = get_header_time(job);
  guint8 extra_flags = (options->level == GPF_GZIP_MAX_LEVEL ? SLOWEST : 0) |
                       (options->level == GPF_GZIP_MIN_LEVEL ? FASTEST : 0);
  const guint8 fixed_fields[GZIP_FIXED_HEADER_BYTES] = {
      magic[0],  magic[1],   METHOD_DEFLATE, name ? FLAG_NAME : 0, time,
      time >> 8, time >> 16, time >> 24,     extra_flags,          SYSTEM_UNIX};
  GByteArray *header = g_byte_array_append(g_byte_array_new(), fixed_fields, sizeof fixed_fields);
  if (name)
    g_byte_array_append(header, (const guint8 *)name, strlen(name) + 1);
  job->header_size = header->len;
  job->replaced_size = sizeof fixed_fields;
  job->output_header =
      gpf_bytes_wrap(header->data, header->len, (GDestroyNotify)g_byte_array_unref, header);
}

static const Format format = {
    .program_name = "gpf-gzip",
    .default_suffix = ".gz",
    .default_level = GPF_GZIP_DEFAULT_LEVEL,
    .option_specs = option_specs,
    .environment_variables = {"GZIP"},
    .environment_options = "123456789nNqv",
    .force_allows_terminal = TRUE,
    .exit_statuses = {.problems = {[PROBLEM_USAGE] = {1, FALSE},
                                   [PROBLEM_FAILURE] = {1, FALSE},
                                   [PROBLEM_CORRUPT_INPUT] = {1, FALSE},
                                   [PROBLEM_SKIPPED_FILE] = {2, TRUE},
                                   [PROBLEM_COMPRESSED_SUFFIX] = {0, TRUE},
                                   [PROBLEM_UNKNOWN_SUFFIX] = {2, TRUE},
                                   [PROBLEM_TRAILING_GARBAGE] = {2, TRUE},
                                   [PROBLEM_LOST_METADATA] = {2, TRUE}},
                      .dominant_status = 1},
    .compression_queue_count = "2",
    .decompression_queue_count = "2",
    .finish_options = finish_options,
    .create_codec = create_codec,
    .find_missing_input = find_missing_input,
    .check_input = check_input,
    .get_prefix_size = get_prefix_size,
    .inspect_prefix = inspect_prefix,
    .create_output_header = create_output_header,
    .print_result = print_gzip_result,
    .print_totals = print_gzip_totals,
};

int main(int argc, char **argv) {
  run_command(&format, argc, argv);
}
