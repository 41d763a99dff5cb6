/* The output of gpf-gzip's --list and --verbose, in gzip's layout, which scripts parse. */
#pragma once

#include "frontend/job.h"

#define GZIP_FIXED_HEADER_BYTES 10

void print_gzip_result(const Job *job);
void print_gzip_totals(const Options *options);
