/* The byte filters, each with an independent oracle, for tests that run on all of them. */
#pragma once

#include "support.h"

typedef struct {
  const char *name;
  const char *input_type; /* of a decoder; NULL for an encoder */
  GBytes *(*encode)(GBytes *plain);
  GBytes *(*decode)(GBytes *encoded); /* asserts that it is one whole stream */
} FilterCase;

const FilterCase *filter_case_find(const char *name);

/* Adds /ELEMENT/`name` for each filter. */
void filter_cases_add(const char *name, void (*test)(const FilterCase *filter));
#define ADD_FOR_EACH(name) filter_cases_add(#name, test_##name)

/* What to feed the filter so that it works on `plain`, and a check of what came out. */
GBytes *filter_case_create_input(const FilterCase *filter, GBytes *plain);
void filter_case_check_output(const FilterCase *filter, GBytes *output, GBytes *plain);

/* The caps to feed it for content of `type`. */
char *filter_case_format_caps(const FilterCase *filter, const char *type, gboolean framed);

GBytes *filter_case_decompress(GBytes *stream);
