/* File name suffixes. */
#pragma once

#include <glib.h>

typedef struct {
  const char *compressed; /* NULL ends a table */
  const char *decompressed;
} Suffix;

/* Returns the part of `path` after its last slash, which may be empty. */
const char *get_last_component(const char *path);

/* Returns the first entry of `suffixes` that ends `path`, or NULL. The file's name must be longer
 * than the suffix. */
const Suffix *find_suffix(const Suffix *suffixes, const char *path, gboolean ignores_case);

/* Returns `path` with `suffix->decompressed` in place of `suffix->compressed`. */
char *replace_suffix(const char *path, const Suffix *suffix);
