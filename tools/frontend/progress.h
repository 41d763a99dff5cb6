/* The progress bar. A thread of its own draws it, so it also advances while the main thread waits.
 * All sizes count input. */
#pragma once

#include "gpf/session.h"
#include "options.h"

typedef struct {
  GThread *thread; /* NULL if the bar is disabled */
  GMutex lock;
  GCond stop_condition;
  gboolean is_stopped;

  GpfCodecSession *session; /* or NULL */
  guint64 completed_size;   /* outside of `session` */
  guint64 total_size;       /* 0 if it is unknown */
} ProgressBar;

/* The bar appears after a delay, so a short job never shows it. */
void progress_bar_start(ProgressBar *bar, const Options *options);

/* Erases the bar. */
void progress_bar_stop(ProgressBar *bar);

/* `session` may be NULL. The progress of the previous session is retained. */
void progress_bar_set_session(ProgressBar *bar, GpfCodecSession *session);

void progress_bar_set_total_size(ProgressBar *bar, guint64 size);

/* Counts input that bypasses the session. */
void progress_bar_add_completed_size(ProgressBar *bar, guint64 size);
