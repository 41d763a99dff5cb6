/* Messages on standard error, and the exit status that they determine. All functions are
 * thread-safe. */
#pragma once

#include "options.h"

#define PROBLEM_DOMAIN (get_problem_quark())

/* The error codes of the front end. A format maps each to an exit status. */
typedef enum {
  PROBLEM_USAGE,
  PROBLEM_FAILURE, /* of a system call, of memory or of the GPU */
  PROBLEM_CORRUPT_INPUT,
  PROBLEM_SKIPPED_FILE,
  PROBLEM_COMPRESSED_SUFFIX,
  PROBLEM_UNKNOWN_SUFFIX,
  PROBLEM_TRAILING_GARBAGE,
  PROBLEM_LOST_METADATA,
  PROBLEM_COUNT,
} Problem;

typedef struct {
  struct {
    int exit_status;
    gboolean is_warning; /* --quiet suppresses the message */
  } problems[PROBLEM_COUNT];
  int dominant_status; /* takes precedence over the other nonzero status */
} ExitStatusTable;

GQuark get_problem_quark(void);

/* Both return FALSE. The second sets PROBLEM_FAILURE, and appends the description of `errno`. */
gboolean set_problem(GError **error, Problem problem, const char *format, ...) G_GNUC_PRINTF(3, 4);
gboolean set_errno_problem(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Converts a library error to a problem whose message names options instead of parameters. */
GError *convert_library_error(const GError *error);

/* Prints `error`, and updates the exit status. `file_name` may be NULL. */
void report_problem(const Options *options, const char *file_name, const GError *error);

int get_exit_status(void);

/* Prints a line on standard error, in place of the status line. */
void print_message(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Replaces the terminal's last line by `text`. NULL erases it. */
void set_status_line(const char *text);
