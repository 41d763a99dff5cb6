/* Named temporary files, which are removed if a signal terminates the process. All functions are
 * thread-safe. */
#pragma once

#include <glib.h>

/* Creates a file with mode 0600 in `directory`. Returns its descriptor and sets `path`, or returns
 * -1 with `errno` set. */
int create_temporary_file(const char *directory, char **path);

/* Renames the file, and on success frees `path`. Returns FALSE with `errno` set. */
gboolean rename_temporary_file(char **path, const char *new_path, gboolean may_replace);

/* Removes the file, and frees `path`. */
void remove_temporary_file(char **path);
