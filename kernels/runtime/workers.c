#include "runtime/workers.h"

/* GThreadPool is not used: it queues work indefinitely, or aborts, if it cannot create a thread. */
struct GpfWorkers {
  guint max_threads;
  GPtrArray *threads; /* GThread: those that could be created at the first use; set once */
  GAsyncQueue *queue; /* ParallelLoop, or the GpfWorkers itself to make one thread exit */
};

/* One call of gpf_workers_run(). Each thread that dequeues it claims indexes until none remains. */
typedef struct {
  GpfTask task;
  gpointer data;
  gsize task_count;
  gsize next_index;

  GMutex lock;
  GCond finished;
  gsize completed_count;
} ParallelLoop;

static void clear_loop(gpointer data) {
  ParallelLoop *loop = data;
  g_mutex_clear(&loop->lock);
  g_cond_clear(&loop->finished);
}

static void run_loop(ParallelLoop *loop) {
  gsize completed_count = 0;
  for (gsize i; (i = g_atomic_pointer_add(&loop->next_index, 1)) < loop->task_count;
       completed_count++)
    loop->task(loop->data, i);

  g_mutex_lock(&loop->lock);
  loop->completed_count += completed_count;
  if (loop->completed_count == loop->task_count)
    g_cond_signal(&loop->finished);
  g_mutex_unlock(&loop->lock);
  g_atomic_rc_box_release_full(loop, clear_loop);
}

static gpointer run_worker(gpointer data) {
  GpfWorkers *workers = data;
  for (gpointer item; (item = g_async_queue_pop(workers->queue)) != workers;)
    run_loop(item);
  return nullptr;
}

/* Starts the threads at the first call, and returns how many there are, which may be 0. */
static guint ensure_threads(GpfWorkers *workers) {
  if (g_once_init_enter(&workers->threads)) {
    GPtrArray *threads = g_ptr_array_new();
    while (threads->len < workers->max_threads) {
      GThread *thread = g_thread_try_new("gpf-worker", run_worker, workers, nullptr);
      if (!thread)
        break;
      g_ptr_array_add(threads, thread);
    }
    g_once_init_leave(&workers->threads, threads);
  }
  return workers->threads->len;
}

GpfWorkers *gpf_workers_new(guint max_threads) {
  GpfWorkers *workers = g_new0(GpfWorkers, 1);
  workers->max_threads = max_threads;
  workers->queue = g_async_queue_new();
  return workers;
}

void gpf_workers_free(GpfWorkers *workers) {
  if (workers->threads) {
    for (guint i = 0; i < workers->threads->len; i++)
      g_async_queue_push(workers->queue, workers);
    for (guint i = 0; i < workers->threads->len; i++)
      g_thread_join(workers->threads->pdata[i]);
    g_ptr_array_unref(workers->threads);
  }
  g_async_queue_unref(workers->queue);
  g_free(workers);
}

void gpf_workers_run(GpfWorkers *workers, gsize task_count, GpfTask task, gpointer data) {
  guint thread_count = task_count > 1 ? ensure_threads(workers) : 0;
  if (thread_count == 0) {
    for (gsize i = 0; i < task_count; i++)
      task(data, i);
    return;
  }

  ParallelLoop *loop = g_atomic_rc_box_new0(ParallelLoop);
  *loop = (ParallelLoop){.task = task, .data = data, .task_count = task_count};
  g_mutex_init(&loop->lock);
  g_cond_init(&loop->finished);
  for (gsize i = 0; i < MIN(task_count, thread_count); i++)
    g_async_queue_push(workers->queue, g_atomic_rc_box_acquire(loop));

  g_mutex_lock(&loop->lock);
  while (loop->completed_count < task_count)
    g_cond_wait(&loop->finished, &loop->lock);
  g_mutex_unlock(&loop->lock);
  g_atomic_rc_box_release_full(loop, clear_loop);
}
