/* Inputs that stress individual stages of a bzip2 compressor. */
#pragma once

#include <glib.h>

typedef enum {
  SAMPLE_RANDOM,
  SAMPLE_TEXT,           /* words, some far more frequent than others */
  SAMPLE_RECORDS,        /* long lines that differ at a few positions */
  SAMPLE_RUNS,           /* of all lengths around 4 and 255 */
  SAMPLE_RUNS_OF_FOUR,   /* run-length encoding expands these */
  SAMPLE_ONE_VALUE,      /* 251, which is also the count of its full runs */
  SAMPLE_TWO_VALUES,     /* at random */
  SAMPLE_SHORT_PERIOD,   /* 2 to 9 bytes */
  SAMPLE_LONG_PERIOD,    /* repeated 3 to 300 times */
  SAMPLE_BROKEN_PERIOD,  /* a short one, with a few bytes changed */
  SAMPLE_NESTED_PERIODS, /* like rows of colour bars */
  SAMPLE_FIBONACCI,
  SAMPLE_COUNT,
} Sample;

GBytes *sample_new(Sample sample, GRand *random, gsize size);
