#include "path_claims.h"

#include <stdint.h>

void path_claims_init(PathClaims *claims) {
  *claims =
      (PathClaims){.job_indexes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)};
}

/* Identifies a directory entry, whatever path leads to it. Some file systems ignore case. */
static char *create_key(PathClaims *claims, const char *path) {
  g_autofree char *directory = g_path_get_dirname(path);
  if (g_strcmp0(directory, claims->directory) != 0) {
    if (stat(directory, &claims->directory_status) != 0)
      claims->directory_status = (struct stat){};
    g_free(claims->directory);
    claims->directory = g_steal_pointer(&directory);
  }
  g_autofree char *name = g_path_get_basename(path);
  g_autofree char *key = g_strdup_printf("%jx/%jx/%s", (uintmax_t)claims->directory_status.st_dev,
                                         (uintmax_t)claims->directory_status.st_ino, name);
  return g_ascii_strdown(key, -1);
}

static gboolean claim_path(PathClaims *claims, const char *path, guint job_index) {
  g_autofree char *key = create_key(claims, path);
  gpointer owner = nullptr;
  if (g_hash_table_lookup_extended(claims->job_indexes, key, nullptr, &owner) &&
      GPOINTER_TO_UINT(owner) < job_index)
    return FALSE;
  g_hash_table_insert(claims->job_indexes, g_steal_pointer(&key), GUINT_TO_POINTER(job_index));
  return TRUE;
}

gboolean path_claims_add(PathClaims *claims, const Job *job, guint job_index) {
  return job->destination != DESTINATION_FILE ||
         (claim_path(claims, job->input_path, job_index) &&
          (!job->output_path || claim_path(claims, job->output_path, job_index)));
}

static gboolean is_retired(gpointer key, gpointer job_index, gpointer retired_count) {
  return GPOINTER_TO_UINT(job_index) < GPOINTER_TO_UINT(retired_count);
}

void path_claims_release(PathClaims *claims, guint retired_count) {
  g_hash_table_foreach_remove(claims->job_indexes, is_retired, GUINT_TO_POINTER(retired_count));
}
