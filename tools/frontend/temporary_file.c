#include "temporary_file.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const int termination_signals[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGPIPE, SIGALRM,
                                          SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};

/* A signal handler cannot take the lock, so it wakes a thread that does. */
static sem_t signal_semaphore;
static atomic_int received_signal;

static GMutex lock;
static GHashTable *paths; /* of the existing files; NULL until the handlers are installed */

static void on_signal(int signal_number) {
  int saved_errno = errno;
  received_signal = signal_number;
  sem_post(&signal_semaphore);
  errno = saved_errno;
}

static void remove_path(gpointer path, gpointer value, gpointer data) {
  unlink(path);
}

/* Keeps the lock, so that no further file is created. */
static gpointer remove_files_on_signal(gpointer data) {
  TEMP_FAILURE_RETRY(sem_wait(&signal_semaphore));
  g_mutex_lock(&lock);
  g_hash_table_foreach(paths, remove_path, nullptr);
  int signal_number = received_signal;
  signal(signal_number, SIG_DFL);
  raise(signal_number);
  _exit(128 + signal_number);
}

/* A signal that the parent process ignores, as under nohup, stays ignored. */
static gboolean install_handlers(void) {
  sem_init(&signal_semaphore, 0, 0);
  GThread *thread = g_thread_try_new("gpf-signals", remove_files_on_signal, nullptr, nullptr);
  if (!thread) {
    errno = EAGAIN;
    return FALSE;
  }
  g_thread_unref(thread);
  paths = g_hash_table_new(nullptr, nullptr);
  for (guint i = 0; i < G_N_ELEMENTS(termination_signals); i++) {
    struct sigaction action;
    sigaction(termination_signals[i], nullptr, &action);
    if (action.sa_handler != SIG_IGN)
      sigaction(termination_signals[i],
                &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, nullptr);
  }
  return TRUE;
}

int create_temporary_file(const char *directory, char **path) {
  g_autofree char *candidate = g_build_filename(directory, ".gpf-XXXXXX", nullptr);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  if (!paths && !install_handlers())
    return -1;
  int descriptor = g_mkstemp_full(candidate, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor >= 0) {
    *path = g_steal_pointer(&candidate);
    g_hash_table_add(paths, *path);
  }
  return descriptor;
}

static void unregister_path(char **path) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
  g_hash_table_remove(paths, *path);
  g_clear_pointer(path, g_free);
}

/* NFS, among others, lacks RENAME_NOREPLACE. */
static gboolean rename_without_replacing(const char *path, const char *new_path) {
  if (renameat2(AT_FDCWD, path, AT_FDCWD, new_path, RENAME_NOREPLACE) == 0)
    return TRUE;
  if (errno != EINVAL && errno != ENOSYS)
    return FALSE;
  struct stat status;
  if (lstat(new_path, &status) != 0)
    return rename(path, new_path) == 0;
  errno = EEXIST;
  return FALSE;
}

gboolean rename_temporary_file(char **path, const char *new_path, gboolean may_replace) {
  if (may_replace ? rename(*path, new_path) != 0 : !rename_without_replacing(*path, new_path))
    return FALSE;
  unregister_path(path);
  return TRUE;
}

void remove_temporary_file(char **path) {
  unlink(*path);
  unregister_path(path);
}
