/* The command line. */
#pragma once

#include "gpf/context.h"

typedef struct Format Format;

typedef enum { MODE_COMPRESS, MODE_DECOMPRESS, MODE_TEST } Mode;

/* Whether a header's file name and modification time are stored or restored. */
typedef enum { NAME_DEFAULT, NAME_IGNORED, NAME_USED } NamePolicy;

typedef struct {
  const Format *format;
  Mode mode;
  guint level;
  gboolean uses_stdout;
  gboolean keeps_input;
  gboolean is_forced;
  gboolean is_quiet;
  gboolean is_verbose;
  gboolean is_synchronous;
  gboolean is_recursive;
  gboolean lists_contents;
  gboolean uses_small_blocks;
  NamePolicy name_policy;
  const char *suffix;

  GpfBackend backend;
  int device_id;
  gsize device_memory;
  guint thread_count;

  GPtrArray *paths; /* char *; NULL is standard input */
} Options;

typedef enum {
  OPTION_COMPRESS,
  OPTION_DECOMPRESS,
  OPTION_TEST,
  OPTION_LIST,
  OPTION_STDOUT,
  OPTION_KEEP,
  OPTION_FORCE,
  OPTION_QUIET,
  OPTION_VERBOSE,
  OPTION_SYNCHRONOUS,
  OPTION_RECURSIVE,
  OPTION_SMALL,
  OPTION_NAME,
  OPTION_NO_NAME,
  OPTION_SUFFIX,
  OPTION_LEVEL,
  OPTION_BACKEND,
  OPTION_DEVICE,
  OPTION_DEVICE_MEMORY,
  OPTION_THREADS,
  OPTION_HELP,
  OPTION_VERSION,
  OPTION_IGNORED,
} OptionId;

typedef struct {
  OptionId id;
  char short_name;           /* or 0 */
  const char *long_name;     /* or NULL */
  const char *argument_name; /* NULL for a flag */
  const char *description;   /* NULL omits the option from --help */
} OptionSpec;

/* Parses the program's name, the environment and the arguments. --help and --version exit. */
gboolean parse_options(const Format *format, int argc, char **argv, Options *options,
                       GError **error);

/* Whether any job reads standard input, or writes data to standard output. */
gboolean options_use_stdin(const Options *options);
gboolean options_use_stdout(const Options *options);
