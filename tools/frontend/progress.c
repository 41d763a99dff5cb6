#include "progress.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diagnostics.h"

static constexpr gint64 INITIAL_DELAY = G_TIME_SPAN_SECOND;
static constexpr gint64 UPDATE_INTERVAL = 200 * G_TIME_SPAN_MILLISECOND;
static constexpr guint BAR_WIDTH = 24;
static constexpr guint DEFAULT_COLUMN_COUNT = 80;

/* The bar would be mixed with typed input, and with text on the terminal or in a pager. */
static gboolean may_share_terminal(const Options *options) {
  if (options_use_stdin(options) && isatty(STDIN_FILENO))
    return TRUE;
  gboolean prints_text =
      options->lists_contents || (options->mode == MODE_DECOMPRESS && options_use_stdout(options));
  struct stat status;
  return prints_text && (isatty(STDOUT_FILENO) ||
                         (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode)));
}

static void append_size(GString *line, double size) {
  static const char *const units[] = {"kB", "MB", "GB", "TB"};
  guint unit = 0;
  for (size /= 1e3; size >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
    size /= 1e3;
  g_string_append_printf(line, "%.*f %s", size < 99.95 ? 1 : 0, size, units[unit]);
}

static void append_duration(GString *line, guint64 seconds) {
  if (seconds >= 3600)
    g_string_append_printf(line, "%" G_GUINT64_FORMAT ":", seconds / 3600);
  g_string_append_printf(line, "%02u:%02u", (guint)(seconds / 60 % 60), (guint)(seconds % 60));
}

static guint get_column_count(void) {
  struct winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                     : DEFAULT_COLUMN_COUNT;
}

static gboolean is_background_process(void) {
  pid_t foreground_group = tcgetpgrp(STDERR_FILENO);
  return foreground_group > 0 && foreground_group != getpgrp();
}

static void draw_bar(guint64 completed_size, guint64 total_size, gint64 elapsed_time) {
  double rate = (double)completed_size * G_TIME_SPAN_SECOND / (double)elapsed_time;
  gboolean has_total = total_size > 0 && total_size >= completed_size;

  g_autoptr(GString) line = g_string_new(nullptr);
  if (has_total) {
    double fraction = (double)completed_size / (double)total_size;
    g_string_append_printf(line, "%3u%% [", (guint)(100 * fraction));
    for (guint i = 0; i < BAR_WIDTH; i++)
      g_string_append_c(line, i < (guint)(BAR_WIDTH * fraction) ? '#' : '-');
    g_string_append(line, "] ");
  }
  append_size(line, completed_size);
  g_string_append(line, " at ");
  append_size(line, rate);
  g_string_append(line, "/s");
  if (has_total && rate > 0) {
    g_string_append(line, ", ");
    append_duration(line, (double)(total_size - completed_size) / rate);
    g_string_append(line, " remaining");
  }
  set_status_line(g_string_truncate(line, get_column_count() - 1)->str);
}

static guint64 get_completed_size(const ProgressBar *bar) {
  return bar->completed_size +
         (bar->session ? gpf_codec_session_get_progress(bar->session).completed_bytes : 0);
}

static gpointer run_progress_thread(gpointer data) {
  ProgressBar *bar = data;
  gint64 start_time = g_get_monotonic_time();
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bar->lock);
  for (gint64 deadline = start_time + INITIAL_DELAY; !bar->is_stopped;) {
    if (g_cond_wait_until(&bar->stop_condition, &bar->lock, deadline))
      continue;
    gint64 now = g_get_monotonic_time();
    deadline = now + UPDATE_INTERVAL;
    if (!is_background_process())
      draw_bar(get_completed_size(bar), bar->total_size, now - start_time);
  }
  return nullptr;
}

void progress_bar_start(ProgressBar *bar, const Options *options) {
  *bar = (ProgressBar){};
  g_mutex_init(&bar->lock);
  g_cond_init(&bar->stop_condition);
  if (!options->is_quiet && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0 &&
      !may_share_terminal(options))
    bar->thread = g_thread_try_new("gpf-progress", run_progress_thread, bar, nullptr);
}

void progress_bar_stop(ProgressBar *bar) {
  g_mutex_lock(&bar->lock);
  bar->is_stopped = TRUE;
  g_cond_signal(&bar->stop_condition);
  g_mutex_unlock(&bar->lock);
  g_clear_pointer(&bar->thread, g_thread_join);
  set_status_line(nullptr);
}

void progress_bar_set_session(ProgressBar *bar, GpfCodecSession *session) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bar->lock);
  bar->completed_size = get_completed_size(bar);
  bar->session = session;
}

void progress_bar_set_total_size(ProgressBar *bar, guint64 size) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bar->lock);
  bar->total_size = size;
}

void progress_bar_add_completed_size(ProgressBar *bar, guint64 size) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&bar->lock);
  bar->completed_size += size;
}
