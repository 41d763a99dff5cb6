#include "output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "diagnostics.h"
#include "temporary_file.h"

/* Before Linux 6.10, an unprivileged process can link a descriptor only through this directory. */
#define DESCRIPTOR_DIRECTORY "/proc/self/fd"

static gpointer check_descriptor_directory(gpointer data) {
  return GINT_TO_POINTER(access(DESCRIPTOR_DIRECTORY, X_OK) == 0);
}

static int create_unnamed_file(const char *directory) {
  static GOnce has_descriptor_directory = G_ONCE_INIT;
  if (g_once(&has_descriptor_directory, check_descriptor_directory, nullptr))
    return open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  errno = EOPNOTSUPP;
  return -1;
}

gboolean output_file_create(OutputFile *file, const char *path, GError **error) {
  g_autofree char *directory = g_path_get_dirname(path);
  *file = (OutputFile){.descriptor = create_unnamed_file(directory)};
  if (file->descriptor < 0)
    file->descriptor = create_temporary_file(directory, &file->temporary_path);
  return file->descriptor >= 0 || set_errno_problem(error, "Cannot create %s", path);
}

gboolean output_file_set_metadata(OutputFile *file, const struct stat *status, GError **error) {
  gboolean has_group = fchown(file->descriptor, status->st_uid, status->st_gid) == 0 ||
                       fchown(file->descriptor, -1, status->st_gid) == 0;
  /* The set-ID bits are dropped, since the owner may differ from the input's. */
  mode_t mode = status->st_mode & (ACCESSPERMS | S_ISVTX);
  /* With another group, users move between the classes "group" and "other", so each class gets
   * only the permissions that both had. */
  mode_t common_permissions = mode >> 3 & mode & S_IRWXO;
  if (!has_group)
    mode = (mode & ~(S_IRWXG | S_IRWXO)) | common_permissions << 3 | common_permissions;
  gboolean has_mode = fchmod(file->descriptor, mode) == 0;
  gboolean has_times =
      futimens(file->descriptor, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
  return (has_mode && has_times) ||
         set_problem(error, PROBLEM_LOST_METADATA, "Cannot set the output's %s: %s.",
                     has_times ? "permissions" : "times", g_strerror(errno));
}

static gboolean link_descriptor(int descriptor, const char *path) {
  if (linkat(descriptor, "", AT_FDCWD, path, AT_EMPTY_PATH) == 0)
    return TRUE;
  if (errno == EEXIST)
    return FALSE;
  g_autofree char *link_path = g_strdup_printf(DESCRIPTOR_DIRECTORY "/%d", descriptor);
  return linkat(AT_FDCWD, link_path, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

/* close() can report the failure of a delayed write. */
static gboolean close_file(OutputFile *file, const char *path, GError **error) {
  return close(g_steal_fd(&file->descriptor)) == 0 ||
         set_errno_problem(error, "Cannot write %s", path);
}

static gboolean commit_unnamed_file(OutputFile *file, const char *path, gboolean may_replace,
                                    GError **error) {
  if (!link_descriptor(file->descriptor, path) &&
      !(may_replace && errno == EEXIST && unlink(path) == 0 &&
        link_descriptor(file->descriptor, path)))
    return set_errno_problem(error, "Cannot create %s", path);
  if (close_file(file, path, error))
    return TRUE;
  unlink(path);
  return FALSE;
}

static gboolean commit_temporary_file(OutputFile *file, const char *path, gboolean may_replace,
                                      GError **error) {
  return close_file(file, path, error) &&
         (rename_temporary_file(&file->temporary_path, path, may_replace) ||
          set_errno_problem(error, "Cannot create %s", path));
}

static gboolean synchronize_directory(const char *path, GError **error) {
  g_autofree char *directory = g_path_get_dirname(path);
  int descriptor = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  gboolean succeeded = (descriptor >= 0 && fsync(descriptor) == 0) ||
                       set_errno_problem(error, "Cannot synchronize the directory %s", directory);
  if (descriptor >= 0)
    close(descriptor);
  return succeeded;
}

gboolean output_file_commit(OutputFile *file, const char *path, const Options *options,
                            GError **error) {
  if (options->is_synchronous && fsync(file->descriptor) != 0)
    return set_errno_problem(error, "Cannot write %s", path);
  return (file->temporary_path ? commit_temporary_file(file, path, options->is_forced, error)
                               : commit_unnamed_file(file, path, options->is_forced, error)) &&
         (!options->is_synchronous || synchronize_directory(path, error));
}

void output_file_discard(OutputFile *file) {
  if (file->descriptor >= 0)
    close(g_steal_fd(&file->descriptor));
  if (file->temporary_path)
    remove_temporary_file(&file->temporary_path);
}
