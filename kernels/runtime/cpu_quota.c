#include "runtime/cpu_quota.h"

#include <string.h>

/* Fields of a line of /proc/self/mountinfo before its " - " separator, and after it. */
enum { MOUNT_ROOT = 3, MOUNT_POINT = 4 };
enum { FILESYSTEM_TYPE = 0, FILESYSTEM_OPTIONS = 2 };
/* Fields of a line of /proc/self/cgroup. */
enum { CGROUP_CONTROLLERS = 1, CGROUP_PATH = 2, CGROUP_FIELD_COUNT = 3 };

/* The file's contents split at any of `delimiters`; an empty vector if it cannot be read. */
static GStrv read_fields(const char *directory, const char *name, const char *delimiters) {
  g_autofree char *path = g_build_filename(directory, name, nullptr);
  g_autofree char *contents = nullptr;
  g_file_get_contents(path, &contents, nullptr, nullptr);
  return g_strsplit_set(contents ? contents : "", delimiters, -1);
}

/* The integer in one field of a file, or 0 if the field is absent or is "max". */
static gint64 read_integer(const char *directory, const char *name, guint field_index) {
  g_auto(GStrv) fields = read_fields(directory, name, " ");
  return field_index < g_strv_length(fields) ? g_ascii_strtoll(fields[field_index], nullptr, 10)
                                             : 0;
}

static guint read_cgroup_quota(const char *directory, bool is_v2) {
  gint64 quota = read_integer(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
  if (quota <= 0)
    return G_MAXUINT;
  gint64 period = read_integer(directory, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2 ? 1 : 0);
  return period > 0 ? MIN((quota - 1) / period + 1, G_MAXUINT) : G_MAXUINT;
}

static bool lists_cpu_controller(const char *list) {
  g_auto(GStrv) names = g_strsplit(list, ",", -1);
  return g_strv_contains((const char *const *)names, "cpu");
}

/* The process's cgroup in the version 2 hierarchy, or in the version 1 hierarchy of "cpu". */
static char *find_cgroup_path(GStrv cgroup_lines, bool is_v2) {
  for (GStrv line = cgroup_lines; *line; line++) {
    g_auto(GStrv) fields = g_strsplit(*line, ":", CGROUP_FIELD_COUNT);
    if (g_strv_length(fields) == CGROUP_FIELD_COUNT &&
        (is_v2 ? !*fields[CGROUP_CONTROLLERS] : lists_cpu_controller(fields[CGROUP_CONTROLLERS])))
      return g_strdup(fields[CGROUP_PATH]);
  }
  return nullptr;
}

/* The components of `cgroup_path` below `mount_root`, or nullptr if it is outside that subtree. */
static GStrv split_relative_path(const char *cgroup_path, const char *mount_root) {
  gsize root_length = g_str_equal(mount_root, "/") ? 0 : strlen(mount_root);
  if (strncmp(cgroup_path, mount_root, root_length) != 0)
    return nullptr;
  const char *relative_path = cgroup_path + root_length;
  if (*relative_path && *relative_path != '/')
    return nullptr;
  g_auto(GStrv) components = g_strsplit(relative_path, "/", -1);
  return g_strv_contains((const char *const *)components, "..") ? nullptr
                                                                : g_steal_pointer(&components);
}

/* The smallest quota from the root of one mount down to the process's cgroup. */
static guint read_mount_quota(const char *root_directory, const char *mount_line,
                              GStrv cgroup_lines) {
  const char *separator = strstr(mount_line, " - cgroup");
  if (!separator)
    return G_MAXUINT;
  g_auto(GStrv) mount = g_strsplit(mount_line, " ", -1);
  g_auto(GStrv) filesystem = g_strsplit(separator + strlen(" - "), " ", -1);
  if (g_strv_length(mount) <= MOUNT_POINT || g_strv_length(filesystem) <= FILESYSTEM_OPTIONS)
    return G_MAXUINT;
  bool is_v2 = g_str_equal(filesystem[FILESYSTEM_TYPE], "cgroup2");
  if (!is_v2 && !lists_cpu_controller(filesystem[FILESYSTEM_OPTIONS]))
    return G_MAXUINT;

  /* mountinfo writes spaces and backslashes as octal escapes. */
  g_autofree char *mount_root = g_strcompress(mount[MOUNT_ROOT]);
  g_autofree char *mount_point = g_strcompress(mount[MOUNT_POINT]);
  g_autofree char *cgroup_path = find_cgroup_path(cgroup_lines, is_v2);
  g_auto(GStrv) components = cgroup_path ? split_relative_path(cgroup_path, mount_root) : nullptr;
  if (!components)
    return G_MAXUINT;

  g_autoptr(GString) directory = g_string_new(root_directory);
  guint min_quota = read_cgroup_quota(g_string_append(directory, mount_point)->str, is_v2);
  for (GStrv component = components; *component; component++) {
    if (!**component)
      continue;
    g_string_append_printf(directory, "/%s", *component);
    guint quota = read_cgroup_quota(directory->str, is_v2);
    min_quota = MIN(min_quota, quota);
  }
  return min_quota;
}

guint gpf_read_cpu_quota(const char *root_directory) {
  g_auto(GStrv) cgroup_lines = read_fields(root_directory, "proc/self/cgroup", "\n");
  g_auto(GStrv) mount_lines = read_fields(root_directory, "proc/self/mountinfo", "\n");
  guint min_quota = G_MAXUINT;
  for (GStrv line = mount_lines; *line; line++) {
    guint quota = read_mount_quota(root_directory, *line, cgroup_lines);
    min_quota = MIN(min_quota, quota);
  }
  return min_quota;
}

guint gpf_get_cpu_quota(void) {
  static GMutex lock;
  static gint64 expiry_time;
  static guint cached_quota;
  g_mutex_lock(&lock);
  gint64 now = g_get_monotonic_time();
  if (now >= expiry_time) {
    cached_quota = gpf_read_cpu_quota("/");
    expiry_time = now + G_TIME_SPAN_SECOND;
  }
  guint quota = cached_quota;
  g_mutex_unlock(&lock);
  return quota;
}
