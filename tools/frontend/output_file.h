/* An output file that gets its name only when it is complete. Until then it has none (O_TMPFILE),
 * so not even SIGKILL leaves a partial file. Other file systems get a temporary name. */
#pragma once

#include <sys/stat.h>

#include "options.h"

typedef struct {
  int descriptor; /* or -1 */
  char *temporary_path;
} OutputFile;

/* Creates the file in the directory of `path`. */
gboolean output_file_create(OutputFile *file, const char *path, GError **error);

/* Applies the owner, permissions and times of `status`. Only a privileged process can change the
 * owner, so that is not an error. */
gboolean output_file_set_metadata(OutputFile *file, const struct stat *status, GError **error);

/* Closes the file and names it `path`. */
gboolean output_file_commit(OutputFile *file, const char *path, const Options *options,
                            GError **error);

/* Removes the file unless it has been committed. */
void output_file_discard(OutputFile *file);
