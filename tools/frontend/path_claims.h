/* The directory entries that unretired jobs may create or remove. A job that uses one of them must
 * wait, so that the result is that of converting the files one after another. */
#pragma once

#include "job.h"

typedef struct {
  GHashTable *job_indexes; /* by directory entry: the index of the last job that claimed it */
  char *directory;         /* of the last job */
  struct stat directory_status;
} PathClaims;

void path_claims_init(PathClaims *claims);

/* Claims the job's input and output. Returns FALSE if one belongs to an earlier job. */
gboolean path_claims_add(PathClaims *claims, const Job *job, guint job_index);

/* Releases the claims of the jobs before `retired_count`. */
void path_claims_release(PathClaims *claims, guint retired_count);
