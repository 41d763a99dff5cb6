/* Describes GLib's and GStreamer's synchronization to ThreadSanitizer, which cannot observe the
 * futexes and atomic operations inside uninstrumented libraries.
 *
 * Test programs link these definitions, which interpose the real functions for the whole process.
 * Each adds only the happens-before edge that the real function guarantees. A primitive that is
 * missing here causes false reports, never missed ones. */
#include <dlfcn.h>
#include <gst/gst.h>
#include <pthread.h>
#include <sanitizer/tsan_interface.h>

/* The interposed definition. It is resolved lazily, since GLib's constructors run before ours. */
#define GET_REAL(name)                                                                             \
  ({                                                                                               \
    static void *_Atomic address;                                                                  \
    if (!address)                                                                                  \
      address = dlsym(RTLD_NEXT, #name);                                                           \
    (typeof(name) *)address;                                                                       \
  })

void g_mutex_lock(GMutex *mutex) {
  GET_REAL(g_mutex_lock)(mutex);
  __tsan_acquire(mutex);
}

gboolean g_mutex_trylock(GMutex *mutex) {
  gboolean is_locked = GET_REAL(g_mutex_trylock)(mutex);
  if (is_locked)
    __tsan_acquire(mutex);
  return is_locked;
}

void g_mutex_unlock(GMutex *mutex) {
  __tsan_release(mutex);
  GET_REAL(g_mutex_unlock)(mutex);
}

/* A GRecMutex is a pthread mutex, which ThreadSanitizer supports. It is locked from here because
 * calls from GLib are ignored, except for those that happen to be tail calls. */
static pthread_mutex_t *get_pthread_mutex(GRecMutex *rec_mutex) {
  if (!g_atomic_pointer_get(&rec_mutex->p)) {
    GRecMutex initialized;
    g_rec_mutex_init(&initialized);
    if (!g_atomic_pointer_compare_and_exchange(&rec_mutex->p, nullptr, initialized.p))
      g_rec_mutex_clear(&initialized);
  }
  return rec_mutex->p;
}

void g_rec_mutex_lock(GRecMutex *rec_mutex) {
  pthread_mutex_lock(get_pthread_mutex(rec_mutex));
}

gboolean g_rec_mutex_trylock(GRecMutex *rec_mutex) {
  return pthread_mutex_trylock(get_pthread_mutex(rec_mutex)) == 0;
}

void g_rec_mutex_unlock(GRecMutex *rec_mutex) {
  pthread_mutex_unlock(get_pthread_mutex(rec_mutex));
}

void g_cond_wait(GCond *cond, GMutex *mutex) {
  __tsan_release(mutex);
  GET_REAL(g_cond_wait)(cond, mutex);
  __tsan_acquire(mutex);
}

gboolean g_cond_wait_until(GCond *cond, GMutex *mutex, gint64 end_time) {
  __tsan_release(mutex);
  gboolean is_signalled = GET_REAL(g_cond_wait_until)(cond, mutex, end_time);
  __tsan_acquire(mutex);
  return is_signalled;
}

gboolean(g_once_init_enter)(volatile void *location) {
  gboolean must_initialize = GET_REAL(g_once_init_enter)(location);
  __tsan_acquire((void *)location);
  return must_initialize;
}

void(g_once_init_leave)(volatile void *location, gsize result) {
  __tsan_release((void *)location);
  GET_REAL(g_once_init_leave)(location, result);
}

#if GLIB_CHECK_VERSION(2, 80, 0)
gboolean(g_once_init_enter_pointer)(void *location) {
  return (g_once_init_enter)(location);
}

void(g_once_init_leave_pointer)(void *location, gpointer result) {
  (g_once_init_leave)(location, (gsize)result);
}
#endif

void g_async_queue_push(GAsyncQueue *queue, gpointer data) {
  __tsan_release(queue);
  GET_REAL(g_async_queue_push)(queue, data);
}

static gpointer acquire_popped_item(GAsyncQueue *queue, gpointer item) {
  if (item)
    __tsan_acquire(queue);
  return item;
}

gpointer g_async_queue_pop(GAsyncQueue *queue) {
  return acquire_popped_item(queue, GET_REAL(g_async_queue_pop)(queue));
}

gpointer g_async_queue_try_pop(GAsyncQueue *queue) {
  return acquire_popped_item(queue, GET_REAL(g_async_queue_try_pop)(queue));
}

gpointer g_async_queue_timeout_pop(GAsyncQueue *queue, guint64 timeout) {
  return acquire_popped_item(queue, GET_REAL(g_async_queue_timeout_pop)(queue, timeout));
}

/* Every release of a reference happens before the destructor, which the last one runs. */

static thread_local GDestroyNotify pending_clear_func;

static void acquire_and_clear(gpointer mem_block) {
  __tsan_acquire(mem_block);
  if (pending_clear_func)
    pending_clear_func(mem_block);
}

void g_atomic_rc_box_release_full(gpointer mem_block, GDestroyNotify clear_func) {
  __tsan_release(mem_block);
  pending_clear_func = clear_func;
  GET_REAL(g_atomic_rc_box_release_full)(mem_block, acquire_and_clear);
}

void g_atomic_rc_box_release(gpointer mem_block) {
  g_atomic_rc_box_release_full(mem_block, nullptr);
}

/* Decrements `reference_count` and returns TRUE, unless the caller holds the last reference. */
static gboolean release_shared_reference(int *reference_count) {
  __tsan_release(reference_count);
  for (int count; (count = g_atomic_int_get(reference_count)) > 1;)
    if (g_atomic_int_compare_and_exchange(reference_count, count, count - 1))
      return TRUE;
  __tsan_acquire(reference_count);
  return FALSE;
}

void g_object_unref(gpointer object) {
  if (!release_shared_reference((int *)&((GObject *)object)->ref_count))
    GET_REAL(g_object_unref)(object);
}

/* GStreamer's own calls are not interposed, and it is GStreamer that releases a buffer's memory. A
 * buffer holds that reference for as long as any thread holds one to the buffer or its sample. */

static _Atomic GstMiniObjectFreeFunction real_memory_free;

static void acquire_and_free_memory(GstMiniObject *memory) {
  __tsan_acquire(&memory->refcount);
  real_memory_free(memory);
}

void gst_memory_init(GstMemory *mem, GstMemoryFlags flags, GstAllocator *allocator,
                     GstMemory *parent, gsize maxsize, gsize align, gsize offset, gsize size) {
  GET_REAL(gst_memory_init)(mem, flags, allocator, parent, maxsize, align, offset, size);
  real_memory_free = mem->mini_object.free;
  mem->mini_object.free = acquire_and_free_memory;
}

static void release_memories(GstMiniObject *mini_object) {
  GstBuffer *buffer = GST_IS_BUFFER(mini_object)   ? GST_BUFFER(mini_object)
                      : GST_IS_SAMPLE(mini_object) ? gst_sample_get_buffer(GST_SAMPLE(mini_object))
                                                   : nullptr;
  for (guint i = 0; buffer && i < gst_buffer_n_memory(buffer); i++)
    __tsan_release(&gst_buffer_peek_memory(buffer, i)->mini_object.refcount);
}

void gst_mini_object_unref(GstMiniObject *mini_object) {
  release_memories(mini_object);
  if (!release_shared_reference(&mini_object->refcount))
    GET_REAL(gst_mini_object_unref)(mini_object);
}
