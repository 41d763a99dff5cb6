#include "directory_walk.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "diagnostics.h"

static int is_child(const struct dirent *entry) {
  return !g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, "..");
}

static gboolean is_directory(const char *path, gboolean follows_links) {
  struct stat status;
  return (follows_links ? stat(path, &status) : lstat(path, &status)) == 0 &&
         S_ISDIR(status.st_mode);
}

/* Never follows a link to a directory, so the walk has no cycle and stays in its tree. */
static void append_entries(const Options *options, const char *directory, GPtrArray *paths) {
  g_autofree struct dirent **entries = nullptr;
  int entry_count = scandir(directory, &entries, is_child, alphasort);
  if (entry_count < 0) {
    g_autoptr(GError) error = nullptr;
    set_errno_problem(&error, "Cannot read the directory");
    report_problem(options, directory, error);
  }
  for (int i = 0; i < entry_count; i++) {
    g_autofree struct dirent *entry = entries[i];
    g_autofree char *path = g_build_filename(directory, entry->d_name, nullptr);
    if (entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN && is_directory(path, FALSE)))
      append_entries(options, path, paths);
    else
      g_ptr_array_add(paths, g_steal_pointer(&path));
  }
}

void expand_directories(Options *options) {
  gboolean follows_links = options->is_forced || options->uses_stdout || options->mode == MODE_TEST;
  g_autoptr(GPtrArray) operands = options->paths;
  options->paths = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < operands->len; i++) {
    const char *path = operands->pdata[i];
    if (path && is_directory(path, follows_links))
      append_entries(options, path, options->paths);
    else
      g_ptr_array_add(options->paths, g_strdup(path));
  }
}
