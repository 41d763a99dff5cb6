#include "gzip_report.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "frontend/diagnostics.h"

#define VERBOSE_TITLES "method  crc     date  time  "
static constexpr guint TRAILER_BYTES = 8;

typedef struct {
  guint64 compressed;
  guint64 uncompressed;
  guint64 framing; /* the part of `compressed` that is one header and one trailer for each file */
} Sizes;

/* Of the files listed so far. */
static Sizes total_sizes;

static Sizes get_sizes(const Job *job) {
  guint64 framing = MAX(job->header_size, GZIP_FIXED_HEADER_BYTES) + TRAILER_BYTES;
  return job->options->mode == MODE_COMPRESS
             ? (Sizes){job->output_size, job->input_size, framing}
             : (Sizes){job->input_size, job->output_size, job->is_verbatim ? 0 : framing};
}

static double compute_saved_percentage(Sizes sizes) {
  double data_size = (double)sizes.compressed - (double)sizes.framing;
  return sizes.uncompressed ? 100 * (1 - data_size / (double)sizes.uncompressed) : 0;
}

static void print_sizes(Sizes sizes, const char *name) {
  printf("%19" G_GUINT64_FORMAT " %19" G_GUINT64_FORMAT " %5.1f%% %s\n", sizes.compressed,
         sizes.uncompressed, compute_saved_percentage(sizes), name);
}

/* The CRC is that of the last member. */
static void print_verbose_columns(const Job *job) {
  guint32 crc;
  memcpy(&crc, job->input_tail, sizeof crc);
  time_t time = job->stored_time ? job->stored_time : job->status.st_mtime;
  struct tm fields;
  char date[sizeof "Jan 31 23:59"] = "??? ?? ??:??";
  if (localtime_r(&time, &fields))
    strftime(date, sizeof date, "%b %e %H:%M", &fields);
  printf("defla %08x %s ", GUINT32_FROM_LE(crc), date);
}

static void print_list_row(const Job *job) {
  const Options *options = job->options;
  if (total_sizes.compressed == 0 && !options->is_quiet)
    printf("%s%19s %19s  ratio uncompressed_name\n", options->is_verbose ? VERBOSE_TITLES : "",
           "compressed", "uncompressed");
  if (options->is_verbose)
    print_verbose_columns(job);
  Sizes sizes = get_sizes(job);
  print_sizes(sizes, job->output_path ? job->output_path : "stdout");
  total_sizes.compressed += sizes.compressed;
  total_sizes.uncompressed += sizes.uncompressed;
  total_sizes.framing += sizes.framing;
}

void print_gzip_result(const Job *job) {
  const Options *options = job->options;
  gboolean is_file = job->destination == DESTINATION_FILE;
  if (options->lists_contents)
    print_list_row(job);
  else if (options->is_verbose && options->mode == MODE_TEST)
    print_message("%s:\t OK", job_get_name(job));
  else if (options->is_verbose)
    print_message("%s:\t%5.1f%% -- %s %s", job_get_name(job),
                  compute_saved_percentage(get_sizes(job)),
                  is_file && !options->keeps_input ? "replaced with" : "created",
                  is_file ? job->output_path : "stdout");
}

void print_gzip_totals(const Options *options) {
  if (options->paths->len < 2 || options->is_quiet || total_sizes.uncompressed == 0)
    return;
  if (options->is_verbose)
    printf("%*s", (int)strlen(VERBOSE_TITLES), "");
  print_sizes(total_sizes, "(totals)");
}
