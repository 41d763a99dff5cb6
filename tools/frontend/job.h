/* The conversion of one input. A job is inspected, read, written and finished, by one thread at a
 * time on each side: the input side may overlap the output side. */
#pragma once

#include "gpf/bytes.h"
#include "output_file.h"

typedef enum { DESTINATION_FILE, DESTINATION_STDOUT, DESTINATION_NONE } Destination;

typedef struct {
  const Options *options;
  Destination destination;
  char *input_path;   /* NULL for standard input */
  char *output_path;  /* set by the format, at least for DESTINATION_FILE */
  struct stat status; /* of the input */

  gboolean is_skipped;  /* has no stream in the session */
  gboolean is_verbatim; /* the input is not compressed, and is copied to the output */
  GError *error;        /* the output is discarded and the input is kept */
  GPtrArray *warnings;  /* GError */

  /* The input side. */
  int input_descriptor; /* or -1 */
  GpfBytes *prefix;     /* input that inspection has consumed from `input_descriptor`, or NULL */
  GpfBytes *contents;   /* the whole input of a small file, or NULL */
  guint64 input_size;   /* so far */
  guint8 input_tail[8]; /* the last bytes so far */

  /* From the input's header. */
  gsize header_size;
  gint64 stored_time; /* replaces the output's modification time, unless it is 0 */

  /* The output side. */
  GpfBytes *output_header;    /* replaces the first `replaced_size` bytes of the output, or NULL */
  gsize replaced_size;        /* decreases as they arrive */
  GPtrArray *buffered_output; /* GpfBytes */
  guint64 output_size;        /* so far */
  OutputFile output;
} Job;

Job *job_new(const Options *options, const char *input_path);
void job_free(Job *job);

/* The input's name for messages. */
const char *job_get_name(const Job *job);

/* Whether the input can be read again, and opening it does not block. */
gboolean job_is_repeatable(const Job *job);

/* Takes ownership of `error`, which may be NULL. */
void job_skip(Job *job, GError *error);
void job_add_warning(Job *job, GError *warning);

/* Applies all checks that precede reading, and may skip the job. Modifies no file. */
void job_inspect(Job *job);

/* Opens the input. Unless it is repeatable, also inspects its first bytes. */
gboolean job_open_input(Job *job, GError **error);
void job_close_input(Job *job);

/* Fills `contents` with a repeatable input of that size. Clears `contents` if the file has another
 * size, and skips the job if it cannot be read. */
void job_read_contents(Job *job);

/* Accounts for the next bytes of the input. */
void job_record_input(Job *job, const GpfBytes *input);

/* Writes and releases `buffered_output`. */
gboolean job_flush_output(Job *job, GError **error);

/* Completes the output and removes the input or, after an error, discards the output. */
void job_finish(Job *job);
