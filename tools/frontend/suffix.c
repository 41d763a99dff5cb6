#include "suffix.h"

#include <string.h>

const char *get_last_component(const char *path) {
  const char *separator = strrchr(path, '/');
  return separator ? separator + 1 : path;
}

const Suffix *find_suffix(const Suffix *suffixes, const char *path, gboolean ignores_case) {
  const char *name = get_last_component(path);
  gsize name_length = strlen(name);
  for (const Suffix *suffix = suffixes; suffix->compressed; suffix++) {
    gsize length = strlen(suffix->compressed);
    if (length < name_length && (ignores_case ? g_ascii_strcasecmp : strcmp)(
                                    name + name_length - length, suffix->compressed) == 0)
      return suffix;
  }
  return nullptr;
}

char *replace_suffix(const char *path, const Suffix *suffix) {
  return g_strdup_printf("%.*s%s", (int)(strlen(path) - strlen(suffix->compressed)), path,
                         suffix->decompressed);
}
