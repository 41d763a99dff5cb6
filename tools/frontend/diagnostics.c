#include "diagnostics.h"

#include <errno.h>
#include <stdio.h>

#include "format.h"

#define ERASE_LINE "\r\033[K"

/* Standard error and the exit status belong to the process. */
static GMutex lock;
static int exit_status;
static gboolean has_status_line;

GQuark get_problem_quark(void) {
  return g_quark_from_static_string("gpf-command-problem");
}

gboolean set_problem(GError **error, Problem problem, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_propagate_error(error, g_error_new_valist(PROBLEM_DOMAIN, problem, format, arguments));
  va_end(arguments);
  return FALSE;
}

gboolean set_errno_problem(GError **error, const char *format, ...) {
  const char *cause = g_strerror(errno);
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *operation = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  return set_problem(error, PROBLEM_FAILURE, "%s: %s.", operation, cause);
}

static Problem classify_library_error(const GError *error) {
  switch (error->domain == GPF_ERROR ? error->code : GPF_ERROR_GPU) {
  case GPF_ERROR_WRONG_TYPE:
  case GPF_ERROR_CORRUPT:
  case GPF_ERROR_LIMIT:
    return PROBLEM_CORRUPT_INPUT;
  case GPF_ERROR_TRAILING_GARBAGE:
    return PROBLEM_TRAILING_GARBAGE;
  default:
    return PROBLEM_FAILURE;
  }
}

GError *convert_library_error(const GError *error) {
  g_autoptr(GString) message = g_string_new(error->message);
  g_string_replace(message, "`backend`", "--backend", 0);
  g_string_replace(message, "`device_id`", "--device", 0);
  g_string_replace(message, "`device_memory`", "--device-memory", 0);
  return g_error_new_literal(PROBLEM_DOMAIN, classify_library_error(error), message->str);
}

void report_problem(const Options *options, const char *file_name, const GError *error) {
  const ExitStatusTable *table = &options->format->exit_statuses;
  Problem problem = error->domain == PROBLEM_DOMAIN ? error->code : PROBLEM_USAGE;
  if (!options->is_quiet || !table->problems[problem].is_warning)
    print_message("%s: %s%s%s", options->format->program_name, file_name ? file_name : "",
                  file_name ? ": " : "", error->message);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  if (exit_status != table->dominant_status && table->problems[problem].exit_status != 0)
    exit_status = table->problems[problem].exit_status;
}

int get_exit_status(void) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  return exit_status;
}

void print_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  fprintf(stderr, "%s%s\n", has_status_line ? ERASE_LINE : "", message);
  has_status_line = FALSE;
}

void set_status_line(const char *text) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  if (text || has_status_line)
    fprintf(stderr, ERASE_LINE "%s", text ? text : "");
  has_status_line = text != nullptr;
}
