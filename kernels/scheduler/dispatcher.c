#include "scheduler/dispatcher.h"

#include "runtime/pool.h"
#include "scheduler/policy_private.h"
#include "scheduler/stager.h"

/* The input that may wait in the queue while its size is unknown and the back end undecided. It
 * tells the policy sooner that the input is large, and keeps the source running as CUDA starts. */
static constexpr gsize READ_AHEAD_BYTES = 64 * GPF_MIB;

static gboolean is_queue_full(const GpfDispatcher *self) {
  return self->queue.size >= self->limits.max_bytes ||
         self->queue.stream_end_count >= self->limits.max_segments;
}

static gboolean must_writer_wait(const GpfDispatcher *self) {
  gboolean reads_ahead = self->may_read_ahead && !self->flush_interval &&
                         self->queue.stream_end_count == 0 &&
                         gpf_policy_get_backend(self->shared.policy) == GPF_BACKEND_AUTO;
  return is_queue_full(self) && !(reads_ahead && self->queue.size < READ_AHEAD_BYTES);
}

/* Batches that remain on the CPU after a hand-over do not keep the GPU idle. */
static guint get_max_in_flight(const GpfDispatcher *self) {
  return self->limits.max_in_flight + self->previous_backend_count;
}

/* Why a batch can start now, or NULL. A full batch takes any idle executor, and a partial one
 * starts when no other is computing. So batches are large under load, and prompt on a slow source.
 */
static const char *get_dispatch_reason(const GpfDispatcher *self) {
  const GpfInputQueue *queue = &self->queue;
  if (queue->slices->len == 0 || self->in_flight_count >= get_max_in_flight(self) ||
      self->incomplete_batches.length > 0 || self->is_stopped)
    return nullptr;
  if (is_queue_full(self))
    return "full";
  if (self->is_draining)
    return "draining";
  /* A borrowed buffer never waits for more input: its pool may have no other buffer. */
  gsize min_size = MIN(self->limits.min_bytes, GPF_MIN_BORROWED_BYTES);
  gboolean has_enough_input =
      queue->size >= min_size || queue->position == 0 || queue->stream_end_count > 0;
  return self->computing_count == 0 && !self->wait_for_full_batch && has_enough_input
             ? "no other batch is computing"
             : nullptr;
}

static gpointer run_worker(gpointer data);

static void wake_worker(GpfDispatcher *self) {
  if (self->threads->len <= self->in_flight_count && self->threads->len < get_max_in_flight(self) &&
      !self->is_stopped && self->can_add_threads) {
    GThread *thread = g_thread_try_new("gpf-batch", run_worker, self, nullptr);
    self->can_add_threads = thread != nullptr;
    if (thread)
      g_ptr_array_add(self->threads, thread);
    else
      gpf_policy_log(self->shared.policy, "cannot create a thread; continuing with %u",
                     self->threads->len);
  }
  g_cond_signal(&self->worker_condition);
}

static void wake_worker_if_ready(GpfDispatcher *self) {
  if (get_dispatch_reason(self))
    wake_worker(self);
}

static void stop_dispatching(GpfDispatcher *self) {
  self->is_stopped = TRUE;
  g_cond_broadcast(&self->worker_condition);
  g_cond_broadcast(&self->writer_condition);
}

static void append_slice(GpfDispatcher *self, GpfInputSlice slice) {
  if (slice.size == 0 && !slice.ends_stream) {
    g_clear_pointer(&slice.block, gpf_bytes_unref);
    return;
  }
  gpf_input_queue_append(&self->queue, slice);
  self->progress.accepted_bytes += slice.size;
  if (slice.ends_stream) {
    self->flush_deadline = 0;
  } else if (!self->is_stream_open && self->flush_interval) {
    /* The last quarter of the interval is for encoding and emitting. */
    self->flush_deadline = g_get_monotonic_time() + self->flush_interval * 3 / 4;
    wake_worker(self);
  }
  self->is_stream_open = !slice.ends_stream;
  self->has_input = TRUE;
}

static void end_stream_if_due(GpfDispatcher *self) {
  if (!self->flush_deadline || g_get_monotonic_time() < self->flush_deadline)
    return;
  gpf_policy_log(self->shared.policy, "ending the stream: the flush interval has elapsed");
  append_slice(self, (GpfInputSlice){.ends_stream = TRUE});
  self->wait_for_full_batch = FALSE;
}

static void on_computed(gpointer owner) {
  GpfDispatcher *self = owner;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  self->computing_count--;
  wake_worker_if_ready(self);
}

static void update_limits(GpfDispatcher *self) {
  const GpfCodec *codec = self->shared.codec;
  self->limits =
      codec->get_batch_limits(codec, gpf_policy_get_context(self->shared.policy), self->backend);
}

static void use_backend(GpfDispatcher *self, GpfBackend backend) {
  g_atomic_int_set(&self->backend, backend);
  self->previous_backend_count = backend == GPF_BACKEND_CUDA ? self->in_flight_count : 0;
  g_ptr_array_set_size(self->idle_executors, 0);
  update_limits(self);
  gpf_policy_log(self->shared.policy,
                 "limits on the %s: %u batches in flight, each of %zu bytes or %u segments",
                 backend == GPF_BACKEND_CUDA ? "GPU" : "CPU", self->limits.max_in_flight,
                 self->limits.max_bytes, self->limits.max_segments);
}

/* Hands the queued input over to a GPU that has started in the background. */
static void follow_policy(GpfDispatcher *self) {
  if (self->backend == GPF_BACKEND_CPU && self->shared.codec->has_identical_backends &&
      gpf_policy_get_backend(self->shared.policy) == GPF_BACKEND_CUDA) {
    use_backend(self, GPF_BACKEND_CUDA);
    g_cond_signal(&self->writer_condition);
  }
}

static GpfRunningBatch *take_batch(GpfDispatcher *self, const char *reason) {
  GpfRunningBatch *running = g_new(GpfRunningBatch, 1);
  *running = (GpfRunningBatch){
      .shared = &self->shared,
      .sequence_number = gpf_sequencer_acquire_sequence_number(self->shared.sequencer),
      .first_stream_index = self->queue.stream_index,
      .backend = self->backend,
      .slices = gpf_input_slices_new(),
      .segments = g_array_new(FALSE, FALSE, sizeof(GpfStreamSegment)),
  };
  if (self->idle_executors->len > 0)
    running->batch.executor = g_ptr_array_steal_index(self->idle_executors, 0);
  update_limits(self);
  gsize queued_size = self->queue.size;
  gpf_input_queue_take(&self->queue, self->shared.codec, &self->limits, running->slices,
                       running->segments);
  self->in_flight_count++;
  self->computing_count++;
  gpf_policy_log(self->shared.policy,
                 "batch %" G_GUINT64_FORMAT " (%s): %zu bytes in %u segments, %u in flight",
                 running->sequence_number, reason, queued_size - self->queue.size,
                 running->segments->len, self->in_flight_count);
  g_cond_signal(&self->writer_condition);
  wake_worker_if_ready(self);
  return running;
}

static void roll_back_to_cpu(GpfDispatcher *self) {
  gpf_policy_log(self->shared.policy, "repeating %u batches on the CPU",
                 self->incomplete_batches.length);
  for (GpfRunningBatch *running; (running = g_queue_pop_head(&self->incomplete_batches));) {
    gpf_batch_roll_back(running, &self->queue);
    gpf_batch_free(running);
  }
  gpf_sequencer_free(self->shared.sequencer);
  self->shared.sequencer = gpf_sequencer_new();
  self->is_fallback_pending = FALSE;
  use_backend(self, GPF_BACKEND_CPU);
  gpf_context_release_idle_memory(gpf_policy_get_context(self->shared.policy));
  wake_worker_if_ready(self);
}

static int compare_latest_first(gconstpointer a, gconstpointer b, gpointer unused) {
  const GpfRunningBatch *first = a;
  const GpfRunningBatch *second = b;
  return first->sequence_number > second->sequence_number ? -1 : 1;
}

static void end_batch(GpfDispatcher *self, GpfRunningBatch *running, GpfBatchStatus status) {
  if (running->batch.executor && running->backend == self->backend)
    g_ptr_array_add(self->idle_executors, running->batch.executor);
  else
    g_clear_pointer(&running->batch.executor, gpf_executor_free);
  if (running->backend == GPF_BACKEND_CPU && self->previous_backend_count > 0)
    self->previous_backend_count--;

  if (status == GPF_BATCH_SUCCEEDED) {
    const GpfStreamSegment *last =
        &g_array_index(running->segments, GpfStreamSegment, running->segments->len - 1);
    self->processed_bytes += last->offset + last->size;
    self->progress.completed_bytes = self->processed_bytes - running->buffered_bytes;
    gpf_sequencer_leave(self->shared.sequencer, running->sequence_number, GPF_SECTION_EMIT);
    gpf_batch_free(running);
  } else {
    g_queue_insert_sorted(&self->incomplete_batches, running, compare_latest_first, nullptr);
  }
  if (status == GPF_BATCH_FAILED)
    stop_dispatching(self);
  self->is_fallback_pending |= status == GPF_BATCH_FALL_BACK;
  if (--self->in_flight_count == 0 && self->is_fallback_pending && !self->is_stopped)
    roll_back_to_cpu(self);
  g_cond_signal(&self->writer_condition);
}

/* Releases the lock while the batch runs. */
static void run_next_batch(GpfDispatcher *self, const char *reason) {
  GpfRunningBatch *running = take_batch(self, reason);
  g_mutex_unlock(&self->lock);
  GpfBatchStatus status = gpf_batch_run(running);
  if (status == GPF_BATCH_SUCCEEDED)
    g_array_set_size(running->slices, 0);
  /* After a hand-over, nothing reuses the working memory of the CPU's batches. */
  if (running->backend == GPF_BACKEND_CPU && g_atomic_int_get(&self->backend) == GPF_BACKEND_CUDA)
    gpf_pool_release_idle_memory(
        gpf_context_get_pool(gpf_policy_get_context(self->shared.policy), GPF_MEMORY_HOST));
  g_mutex_lock(&self->lock);
  end_batch(self, running, status);
}

static gpointer run_worker(gpointer data) {
  GpfDispatcher *self = data;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  while (!self->is_stopped) {
    end_stream_if_due(self);
    follow_policy(self);
    const char *reason = get_dispatch_reason(self);
    if (reason)
      run_next_batch(self, reason);
    else if (self->flush_deadline)
      g_cond_wait_until(&self->worker_condition, &self->lock, self->flush_deadline);
    else
      g_cond_wait(&self->worker_condition, &self->lock);
  }
  return nullptr;
}

/* Without worker threads, the writing thread runs the batches. */
static void dispatch_batches(GpfDispatcher *self) {
  follow_policy(self);
  wake_worker_if_ready(self);
  for (const char *reason; self->threads->len == 0 && (reason = get_dispatch_reason(self));)
    run_next_batch(self, reason);
}

static void wait_for_empty_queue(GpfDispatcher *self) {
  self->is_draining = TRUE;
  dispatch_batches(self);
  while (self->queue.slices->len > 0 && !self->is_stopped)
    g_cond_wait(&self->writer_condition, &self->lock);
  self->is_draining = FALSE;
}

/* Also waits after a failure, which the sink must receive before the writer reports it. A fallback
 * refills the queue. */
static gboolean wait_for_all_batches(GpfDispatcher *self) {
  for (wait_for_empty_queue(self); self->in_flight_count > 0; wait_for_empty_queue(self))
    g_cond_wait(&self->writer_condition, &self->lock);
  return !self->is_stopped;
}

gboolean gpf_dispatcher_enqueue(GpfDispatcher *self, GpfInputSlice slice,
                                gboolean wait_for_full_batch) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  while (must_writer_wait(self) && !self->is_stopped)
    g_cond_wait(&self->writer_condition, &self->lock);
  self->wait_for_full_batch = wait_for_full_batch;
  end_stream_if_due(self);
  append_slice(self, slice);
  dispatch_batches(self);
  return !self->is_stopped || wait_for_all_batches(self);
}

gboolean gpf_dispatcher_try_inline(GpfDispatcher *self, GpfBytes *input, gboolean ends_stream,
                                   gboolean *is_running) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  if (self->is_stopped || self->in_flight_count > 0 || self->queue.slices->len > 0)
    return FALSE;
  append_slice(self, (GpfInputSlice){gpf_bytes_ref(input), 0, input->size, ends_stream, nullptr});
  run_next_batch(self, "small enough for the writing thread");
  dispatch_batches(self);
  *is_running = !self->is_stopped;
  return TRUE;
}

gboolean gpf_dispatcher_drain(GpfDispatcher *self, gboolean ends_stream) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  if (ends_stream && (self->is_stream_open || !self->has_input))
    append_slice(self, (GpfInputSlice){.ends_stream = TRUE});
  return wait_for_all_batches(self);
}

void gpf_dispatcher_set_backend(GpfDispatcher *self, GpfBackend backend) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  wait_for_empty_queue(self);
  if (self->backend != backend)
    use_backend(self, backend);
}

void gpf_dispatcher_set_read_ahead(GpfDispatcher *self, gboolean is_enabled) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  self->may_read_ahead = is_enabled && self->shared.codec->has_identical_backends;
}

void gpf_dispatcher_cancel(GpfDispatcher *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  gpf_sequencer_cancel_from(self->shared.sequencer, 0);
  stop_dispatching(self);
}

void gpf_dispatcher_init(GpfDispatcher *self, GpfPolicy *policy, GpfCodec *codec,
                         const GpfSink *sink) {
  *self = (GpfDispatcher){
      .shared = {.policy = policy,
                 .codec = codec,
                 .sequencer = gpf_sequencer_new(),
                 .emitter = {.sink = *sink,
                             .frame_parts =
                                 g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref)},
                 .on_computed = on_computed,
                 .owner = self},
      .queue = {.slices = gpf_input_slices_new()},
      .threads = g_ptr_array_new(),
      .can_add_threads = !sink->is_synchronous,
      .idle_executors = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_executor_free),
  };
  g_mutex_init(&self->lock);
  g_cond_init(&self->worker_condition);
  g_cond_init(&self->writer_condition);
  use_backend(self, gpf_policy_get_backend(policy) == GPF_BACKEND_CUDA ? GPF_BACKEND_CUDA
                                                                       : GPF_BACKEND_CPU);
}

void gpf_dispatcher_clear(GpfDispatcher *self) {
  for (guint i = 0; i < self->threads->len; i++)
    g_thread_join(self->threads->pdata[i]);
  g_ptr_array_unref(self->threads);
  g_ptr_array_unref(self->idle_executors);
  g_queue_clear_full(&self->incomplete_batches, (GDestroyNotify)gpf_batch_free);
  g_array_unref(self->queue.slices);
  g_cond_clear(&self->writer_condition);
  g_cond_clear(&self->worker_condition);
  g_mutex_clear(&self->lock);
  g_ptr_array_unref(self->shared.emitter.frame_parts);
  gpf_sequencer_free(self->shared.sequencer);
  self->shared.codec->free(self->shared.codec);
}
