/* Verifies that ThreadSanitizer, with the annotations and options of this build, reports a data
 * race between two of the library's worker threads, and accepts the same accesses under a mutex. */
#include <stdatomic.h>

#include "gpf/context.h"

#define THREAD_COUNT 2

typedef struct {
  gboolean shares_mutex;
  GMutex mutexes[THREAD_COUNT];
  atomic_int started_count;
  atomic_size_t next_index;
  gint64 value;
} Counter;

/* Relaxed atomics put the tasks on different threads and order them in time, without creating a
 * happens-before edge. ThreadSanitizer can miss accesses that are simultaneous. */
static void increment_counter(gpointer data, gsize index) {
  Counter *counter = data;
  atomic_fetch_add_explicit(&counter->started_count, 1, memory_order_relaxed);
  while (atomic_load_explicit(&counter->started_count, memory_order_relaxed) < THREAD_COUNT ||
         atomic_load_explicit(&counter->next_index, memory_order_relaxed) != index)
    g_thread_yield();

  GMutex *mutex = &counter->mutexes[counter->shares_mutex ? 0 : index];
  g_mutex_lock(mutex);
  counter->value++;
  g_mutex_unlock(mutex);

  atomic_fetch_add_explicit(&counter->next_index, 1, memory_order_relaxed);
  while (atomic_load_explicit(&counter->next_index, memory_order_relaxed) < THREAD_COUNT)
    g_thread_yield();
}

static void run_increments(gboolean shares_mutex) {
  g_autoptr(GpfContext) context = gpf_context_new(THREAD_COUNT);
  Counter counter = {.shares_mutex = shares_mutex};
  gpf_context_parallel_for(context, THREAD_COUNT, increment_counter, &counter);
  g_assert_cmpint(counter.value, ==, THREAD_COUNT);
}

static void test_shared_mutex_is_accepted(void) {
  run_increments(TRUE);
}

static void test_race_is_reported(void) {
  if (g_test_subprocess()) {
    run_increments(FALSE);
    return;
  }
  g_test_trap_subprocess(nullptr, 0, G_TEST_SUBPROCESS_DEFAULT);
  g_test_trap_assert_failed();
  g_test_trap_assert_stderr("*ThreadSanitizer: data race*increment_counter*");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, nullptr);
  g_test_add_func("/tsan/shared-mutex-is-accepted", test_shared_mutex_is_accepted);
  g_test_add_func("/tsan/race-is-reported", test_race_is_reported);
  return g_test_run();
}
