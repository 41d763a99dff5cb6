#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "format.h"

static constexpr guint MAX_THREAD_COUNT = 4096;
/* getopt_long() returns this plus the index of a long option's specification. */
static constexpr int FIRST_LONG_OPTION_VALUE = 256;

static const OptionSpec common_specs[] = {
    {OPTION_DECOMPRESS, 'd', "decompress", .description = "decompress"},
    {OPTION_TEST, 't', "test", .description = "verify compressed files"},
    {OPTION_STDOUT, 'c', "stdout", .description = "write to standard output, and keep the input"},
    {OPTION_KEEP, 'k', "keep", .description = "keep the input"},
    {OPTION_FORCE, 'f', "force", .description = "overwrite files, and accept links"},
    {OPTION_QUIET, 'q', "quiet", .description = "print no warnings and no progress bar"},
    {OPTION_VERBOSE, 'v', "verbose", .description = "print a line for each file"},
    {OPTION_LEVEL, '1', "fast", .description = "the lowest level; also -2 to -8"},
    {OPTION_LEVEL, .short_name = '2'},
    {OPTION_LEVEL, .short_name = '3'},
    {OPTION_LEVEL, .short_name = '4'},
    {OPTION_LEVEL, .short_name = '5'},
    {OPTION_LEVEL, .short_name = '6'},
    {OPTION_LEVEL, .short_name = '7'},
    {OPTION_LEVEL, .short_name = '8'},
    {OPTION_LEVEL, '9', "best", .description = "the highest level"},
    {OPTION_SYNCHRONOUS, 0, "synchronous",
     .description = "fsync the output before removing the input"},
    {OPTION_BACKEND, 0, "backend", "NAME", "auto, cuda or cpu (default: $GPF_BACKEND, or auto)"},
    {OPTION_DEVICE, 0, "device", "ID", "the GPU (default: 0)"},
    {OPTION_DEVICE_MEMORY, 0, "device-memory", "MIB", "the GPU memory budget"},
    {OPTION_THREADS, 0, "threads", "N", "the number of CPU threads (default: one per core)"},
    {OPTION_HELP, 'h', "help", .description = "print this text"},
    {OPTION_VERSION, 'V', "version", .description = "print the version"},
    {OPTION_VERSION, 'L', .long_name = "license"},
    {},
};

/* The options of one format, and their translation for getopt_long(). */
typedef struct {
  GPtrArray *specs; /* const OptionSpec */
  GString *short_options;
  GArray *long_options; /* struct option */
} Parser;

static void clear_parser(Parser *parser) {
  g_ptr_array_unref(parser->specs);
  g_string_free(parser->short_options, TRUE);
  g_array_unref(parser->long_options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parser, clear_parser)

static void add_specs(Parser *parser, const OptionSpec *specs) {
  for (const OptionSpec *spec = specs; spec->short_name || spec->long_name; spec++) {
    if (spec->short_name)
      g_string_append_c(parser->short_options, spec->short_name);
    if (spec->short_name && spec->argument_name)
      g_string_append_c(parser->short_options, ':');
    struct option long_option = {spec->long_name, spec->argument_name != nullptr, nullptr,
                                 FIRST_LONG_OPTION_VALUE + (int)parser->specs->len};
    if (spec->long_name)
      g_array_append_val(parser->long_options, long_option);
    g_ptr_array_add(parser->specs, (gpointer)spec);
  }
}

/* Maps a result of getopt_long() to its specification, or to NULL. */
static const OptionSpec *find_spec(const Parser *parser, int value) {
  if (value >= FIRST_LONG_OPTION_VALUE)
    return parser->specs->pdata[value - FIRST_LONG_OPTION_VALUE];
  for (guint i = 0; i < parser->specs->len; i++) {
    const OptionSpec *spec = parser->specs->pdata[i];
    if (spec->short_name == value)
      return spec;
  }
  return nullptr;
}

static void print_help(const Parser *parser, const Format *format) {
  printf("Usage: %s [OPTION]... [FILE]...\n"
         "Replaces each FILE by FILE%s, at level %u by default, or the reverse with -d.\n"
         "Without a FILE, or for -, converts standard input to standard output.\n\n",
         format->program_name, format->default_suffix, format->default_level);
  for (guint i = 0; i < parser->specs->len; i++) {
    const OptionSpec *spec = parser->specs->pdata[i];
    if (!spec->description)
      continue;
    g_autoptr(GString) names = g_string_new(spec->short_name ? "" : "    ");
    if (spec->short_name)
      g_string_append_printf(names, "-%c%s", spec->short_name, spec->long_name ? ", " : " ");
    if (spec->long_name)
      g_string_append_printf(names, "--%s%s", spec->long_name, spec->argument_name ? "=" : "");
    g_string_append(names, spec->argument_name ? spec->argument_name : "");
    printf("  %-25s%s\n", names->str, spec->description);
  }
}

static gboolean parse_backend(const char *name, const char *text, GpfBackend *backend,
                              GError **error) {
  static const char *const backend_names[] = {
      [GPF_BACKEND_AUTO] = "auto", [GPF_BACKEND_CUDA] = "cuda", [GPF_BACKEND_CPU] = "cpu"};
  for (guint i = 0; i < G_N_ELEMENTS(backend_names); i++) {
    if (g_ascii_strcasecmp(text, backend_names[i]) == 0) {
      *backend = i;
      return TRUE;
    }
  }
  return set_problem(error, PROBLEM_USAGE, "%s is \"%s\"; expected auto, cuda or cpu.", name, text);
}

static guint64 parse_integer(const char *name, const char *text, guint max_value, GError **error) {
  guint64 value = 0;
  if (!g_ascii_string_to_unsigned(text, 10, 0, max_value, &value, nullptr))
    set_problem(error, PROBLEM_USAGE, "%s is \"%s\"; expected an integer from 0 to %u.", name, text,
                max_value);
  return value;
}

static void apply_option(const Parser *parser, const OptionSpec *spec, const char *argument,
                         Options *options, GError **error) {
  switch (spec->id) {
  case OPTION_COMPRESS:
    options->mode = MODE_COMPRESS;
    break;
  case OPTION_DECOMPRESS:
    /* `-t -d` must not replace the files that it was asked to test. */
    options->mode = options->mode == MODE_TEST ? MODE_TEST : MODE_DECOMPRESS;
    break;
  case OPTION_LIST:
    options->lists_contents = TRUE;
    [[fallthrough]];
  case OPTION_TEST:
    options->mode = MODE_TEST;
    break;
  case OPTION_STDOUT:
    options->uses_stdout = TRUE;
    break;
  case OPTION_KEEP:
    options->keeps_input = TRUE;
    break;
  case OPTION_FORCE:
    options->is_forced = TRUE;
    break;
  case OPTION_QUIET:
  case OPTION_VERBOSE:
    options->is_quiet = spec->id == OPTION_QUIET;
    options->is_verbose = spec->id == OPTION_VERBOSE;
    break;
  case OPTION_SYNCHRONOUS:
    options->is_synchronous = TRUE;
    break;
  case OPTION_RECURSIVE:
    options->is_recursive = TRUE;
    break;
  case OPTION_SMALL:
    options->uses_small_blocks = TRUE;
    break;
  case OPTION_NAME:
  case OPTION_NO_NAME:
    options->name_policy = spec->id == OPTION_NAME ? NAME_USED : NAME_IGNORED;
    break;
  case OPTION_SUFFIX:
    options->suffix = g_intern_string(argument);
    break;
  case OPTION_LEVEL:
    options->level = g_ascii_digit_value(spec->short_name);
    break;
  case OPTION_BACKEND:
    parse_backend("--backend", argument, &options->backend, error);
    break;
  case OPTION_DEVICE:
    options->device_id = parse_integer("--device", argument, G_MAXINT, error);
    break;
  case OPTION_DEVICE_MEMORY:
    options->device_memory = parse_integer("--device-memory", argument, G_MAXINT, error) * GPF_MIB;
    break;
  case OPTION_THREADS:
    options->thread_count = parse_integer("--threads", argument, MAX_THREAD_COUNT, error);
    break;
  case OPTION_HELP:
    print_help(parser, options->format);
    exit(fflush(stdout) != 0);
  case OPTION_VERSION:
    printf("%s (gst-gpufilters) " GPF_VERSION ", under the MIT license\n",
           options->format->program_name);
    exit(fflush(stdout) != 0);
  case OPTION_IGNORED:
    break;
  }
}

/* Applies the options in `words`, whose first entry is the program's name, and moves the operands
 * to its end, from `optind`. `allowed_options` is NULL, or lists the allowed short names. */
static gboolean parse_words(const Parser *parser, char **words, const char *allowed_options,
                            Options *options, GError **error) {
  int word_count = g_strv_length(words);
  optind = 0;
  for (int value;
       (value = getopt_long(word_count, words, parser->short_options->str,
                            (struct option *)parser->long_options->data, nullptr)) > 0;) {
    const OptionSpec *spec = find_spec(parser, value);
    /* getopt_long() has printed the cause. */
    if (!spec)
      return set_problem(error, PROBLEM_USAGE, "Invalid usage; --help lists the options.");
    if (allowed_options && !(spec->short_name && strchr(allowed_options, spec->short_name)))
      return set_problem(error, PROBLEM_USAGE, "Only these options are allowed: -%s.",
                         allowed_options);
    g_autoptr(GError) option_error = nullptr;
    apply_option(parser, spec, optarg, options, &option_error);
    if (option_error) {
      g_propagate_error(error, g_steal_pointer(&option_error));
      return FALSE;
    }
  }
  return TRUE;
}

static gboolean parse_variable(const Parser *parser, const char *name, Options *options,
                               GError **error) {
  const char *value = g_getenv(name);
  if (!value)
    return TRUE;
  const Format *format = options->format;
  g_autofree char *line = g_strconcat(format->program_name, " ", value, nullptr);
  g_auto(GStrv) words = nullptr;
  gboolean is_valid = g_shell_parse_argv(line, nullptr, &words, error) &&
                      parse_words(parser, words, format->environment_options, options, error) &&
                      (!words[optind] || set_problem(error, PROBLEM_USAGE,
                                                     "\"%s\" is not an option.", words[optind]));
  g_prefix_error(error, "$%s: ", name);
  return is_valid;
}

/* Such as bunzip2, gunzip, bzcat and zcat, with any prefix. */
static void apply_program_name(const char *path, Options *options) {
  g_autofree char *name = g_path_get_basename(path);
  options->uses_stdout = strstr(name, "zcat") || strstr(name, "z2cat");
  if (options->uses_stdout || strstr(name, "unzip"))
    options->mode = MODE_DECOMPRESS;
}

gboolean parse_options(const Format *format, int argc, char **argv, Options *options,
                       GError **error) {
  *options = (Options){format, .level = format->default_level, .suffix = format->default_suffix,
                       .device_id = -1, .paths = g_ptr_array_new_with_free_func(g_free)};
  apply_program_name(argv[0], options);
  const char *backend = g_getenv("GPF_BACKEND");
  if (backend && *backend && !parse_backend("$GPF_BACKEND", backend, &options->backend, error))
    return FALSE;

  g_auto(Parser) parser = {g_ptr_array_new(), g_string_new(nullptr),
                           g_array_new(TRUE, TRUE, sizeof(struct option))};
  add_specs(&parser, format->option_specs);
  add_specs(&parser, common_specs);
  for (const char *const *name = format->environment_variables; *name; name++) {
    if (!parse_variable(&parser, *name, options, error))
      return FALSE;
  }
  argv[0] = (char *)format->program_name;
  if (!parse_words(&parser, argv, nullptr, options, error))
    return FALSE;

  for (int i = optind; i < argc; i++)
    g_ptr_array_add(options->paths, g_str_equal(argv[i], "-") ? nullptr : g_strdup(argv[i]));
  if (options->paths->len == 0)
    g_ptr_array_add(options->paths, nullptr);
  return format->finish_options(options, error);
}

gboolean options_use_stdin(const Options *options) {
  return g_ptr_array_find(options->paths, nullptr, nullptr);
}

gboolean options_use_stdout(const Options *options) {
  return options->mode != MODE_TEST && (options->uses_stdout || options_use_stdin(options));
}
