/* The CPU bandwidth limit of this process's control groups, in versions 1 and 2. */
#pragma once

#include <glib.h>

/* The smallest quota of the process's cgroups and their ancestors, rounded up to whole CPUs, or
 * G_MAXUINT if there is none. /proc and the mount points are looked up under `root_directory`. */
guint gpf_read_cpu_quota(const char *root_directory);

/* gpf_read_cpu_quota("/"), cached for one second. */
guint gpf_get_cpu_quota(void);
