/* The writing thread's side of the scheduler: policy, then stager, then dispatcher. */
#include "gpf/session.h"

#include "scheduler/dispatcher.h"
#include "scheduler/policy_private.h"
#include "scheduler/stager.h"

struct GpfCodecSession {
  GpfPolicy *policy;
  GpfContext *context;
  guint64 expected_size;
  GpfInputStager stager;
  GpfDispatcher dispatcher;
};

static void reset_stager(GpfCodecSession *session) {
  gpf_stager_clear(&session->stager);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->dispatcher.lock);
  session->stager = (GpfInputStager){session->context, session->dispatcher.backend,
                                     .limits = session->dispatcher.limits};
}

GpfCodecSession *gpf_codec_session_new(GpfPolicy *policy, GpfCodec *codec, const GpfSink *sink) {
  g_return_val_if_fail(policy && codec && sink && sink->emit && sink->fail, nullptr);
  GpfCodecSession *session = g_new0(GpfCodecSession, 1);
  session->policy = policy;
  session->context = gpf_policy_get_context(policy);
  gpf_dispatcher_init(&session->dispatcher, policy, codec, sink);
  reset_stager(session);
  return session;
}

void gpf_codec_session_cancel(GpfCodecSession *session) {
  g_return_if_fail(session);
  gpf_dispatcher_cancel(&session->dispatcher);
  gpf_context_set_cancelled(session->context, TRUE);
}

void gpf_codec_session_free(GpfCodecSession *session) {
  g_return_if_fail(session);
  gpf_codec_session_cancel(session);
  gpf_dispatcher_clear(&session->dispatcher);
  gpf_stager_clear(&session->stager);
  gpf_context_set_cancelled(session->context, FALSE);
  g_free(session);
}

/* Handles a failure of the stager, in order after all earlier input. Returns TRUE if the session
 * has moved to the CPU, where the caller retries if `can_retry`. */
static gboolean fall_back_or_fail(GpfCodecSession *session, const GError *error,
                                  gboolean can_retry) {
  if (!gpf_dispatcher_drain(&session->dispatcher, FALSE))
    return FALSE;
  if (can_retry && session->stager.backend == GPF_BACKEND_CUDA &&
      gpf_policy_fall_back(session->policy, error)) {
    gpf_dispatcher_set_backend(&session->dispatcher, GPF_BACKEND_CPU);
    return TRUE;
  }
  gpf_dispatcher_cancel(&session->dispatcher);
  const GpfSink *sink = &session->dispatcher.shared.emitter.sink;
  sink->fail(sink->data, error);
  return FALSE;
}

static gboolean enqueue_upload(GpfCodecSession *session) {
  if (!session->stager.upload_source)
    return TRUE;
  g_autoptr(GError) error = nullptr;
  GpfInputSlice slice;
  return gpf_stager_finish_upload(&session->stager, &slice, &error)
             ? gpf_dispatcher_enqueue(&session->dispatcher, slice, TRUE)
             : fall_back_or_fail(session, error, FALSE);
}

/* The stager belongs to the writing thread, so it follows a change of back end here. */
static gboolean update_stager(GpfCodecSession *session) {
  if ((GpfBackend)g_atomic_int_get(&session->dispatcher.backend) == session->stager.backend)
    return TRUE;
  if (!enqueue_upload(session))
    return FALSE;
  reset_stager(session);
  return TRUE;
}

static gboolean stage_and_enqueue(GpfCodecSession *session, GpfBytes *input, GpfWriteFlags flags) {
  if (!enqueue_upload(session) || !update_stager(session))
    return FALSE;
  GpfInputStager *stager = &session->stager;
  gboolean ends_stream = (flags & GPF_WRITE_ENDS_STREAM) != 0;
  gboolean wait_for_full_batch = (flags & GPF_WRITE_WAIT_FOR_FULL_BATCH) != 0;
  gboolean is_small = input->size > 0 &&
                      input->size <= MIN(stager->limits.max_inline_bytes, stager->limits.max_bytes);
  gboolean is_running = FALSE;
  if (is_small && !wait_for_full_batch &&
      gpf_dispatcher_try_inline(&session->dispatcher, input, ends_stream, &is_running))
    return is_running;

  g_autoptr(GError) error = nullptr;
  GpfInputSlice slice;
  if (wait_for_full_batch && !ends_stream && gpf_stager_can_upload(stager, input)) {
    if (gpf_stager_start_upload(stager, input, &error))
      return TRUE;
  } else if (gpf_stager_stage(stager, input, &slice, &error)) {
    slice.ends_stream = ends_stream;
    return gpf_dispatcher_enqueue(&session->dispatcher, slice, wait_for_full_batch);
  }
  return fall_back_or_fail(session, error, TRUE) && stage_and_enqueue(session, input, flags);
}

static gboolean is_backend_undecided(const GpfCodecSession *session) {
  return gpf_policy_get_backend(session->policy) == GPF_BACKEND_AUTO;
}

static void move_to_gpu(GpfCodecSession *session, int device_id) {
  if (gpf_policy_start_gpu(session->policy, device_id))
    gpf_dispatcher_set_backend(&session->dispatcher, GPF_BACKEND_CUDA);
}

/* Returns TRUE if the work is to move to the GPU after the first `cpu_size` bytes of `input`. */
static gboolean prefer_gpu(GpfCodecSession *session, const GpfBytes *input,
                           gconstpointer descriptor, gboolean is_divisible, gsize *cpu_size) {
  GpfPolicyInput write = {session->dispatcher.shared.codec, input, descriptor,
                          session->expected_size, is_divisible};
  return is_backend_undecided(session) && gpf_policy_add_input(session->policy, &write, cpu_size);
}

void gpf_codec_session_set_expected_size(GpfCodecSession *session, guint64 size) {
  g_return_if_fail(session);
  session->expected_size = size;
  gpf_dispatcher_set_read_ahead(&session->dispatcher, size == 0);
  if (is_backend_undecided(session) &&
      gpf_policy_add_expected_size(session->policy, session->dispatcher.shared.codec, size))
    move_to_gpu(session, -1);
}

gboolean gpf_codec_session_write(GpfCodecSession *session, GpfBytes *input, GpfWriteFlags flags) {
  g_return_val_if_fail(session && input, FALSE);
  gsize cpu_size = 0;
  if (!prefer_gpu(session, input, nullptr, !(flags & GPF_WRITE_ENDS_STREAM), &cpu_size))
    return stage_and_enqueue(session, input, flags);
  g_autoptr(GpfBytes) head = gpf_bytes_slice(input, 0, cpu_size);
  g_autoptr(GpfBytes) tail = gpf_bytes_slice(input, cpu_size, input->size - cpu_size);
  if (!stage_and_enqueue(session, head, 0))
    return FALSE;
  move_to_gpu(session, input->device_id);
  return stage_and_enqueue(session, tail, flags);
}

gboolean gpf_codec_session_write_frame(GpfCodecSession *session, GpfBytes *frame,
                                       gpointer descriptor, GpfWriteFlags flags) {
  g_return_val_if_fail(session && frame && descriptor, FALSE);
  gsize cpu_size = 0;
  if (prefer_gpu(session, frame, descriptor, FALSE, &cpu_size))
    move_to_gpu(session, frame->device_id);
  GpfInputSlice slice = {gpf_bytes_ref(frame), 0, frame->size, TRUE, descriptor};
  return gpf_dispatcher_enqueue(&session->dispatcher, slice,
                                (flags & GPF_WRITE_WAIT_FOR_FULL_BATCH) != 0);
}

GpfBytes *gpf_codec_session_allocate_input(GpfCodecSession *session, gboolean is_parallel_read) {
  g_return_val_if_fail(session, nullptr);
  if (!update_stager(session))
    return nullptr;
  g_autoptr(GError) error = nullptr;
  GpfBytes *input = gpf_stager_allocate_input(&session->stager, is_parallel_read, &error);
  if (input || !enqueue_upload(session) || !fall_back_or_fail(session, error, TRUE))
    return input;
  return gpf_codec_session_allocate_input(session, is_parallel_read);
}

gboolean gpf_codec_session_drain(GpfCodecSession *session) {
  g_return_val_if_fail(session, FALSE);
  return enqueue_upload(session) && gpf_dispatcher_drain(&session->dispatcher, FALSE);
}

gboolean gpf_codec_session_finish(GpfCodecSession *session) {
  g_return_val_if_fail(session, FALSE);
  /* An empty write finishes a pending upload, and makes the policy report a back end. */
  g_autoptr(GpfBytes) empty = gpf_bytes_wrap("", 0, nullptr, nullptr);
  return gpf_codec_session_write(session, empty, GPF_WRITE_WAIT_FOR_FULL_BATCH) &&
         gpf_dispatcher_drain(&session->dispatcher, TRUE);
}

void gpf_codec_session_set_flush_interval(GpfCodecSession *session, gint64 microseconds) {
  g_return_if_fail(session && microseconds >= 0);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->dispatcher.lock);
  session->dispatcher.flush_interval = microseconds;
}

GpfProgress gpf_codec_session_get_progress(GpfCodecSession *session) {
  g_return_val_if_fail(session, (GpfProgress){});
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->dispatcher.lock);
  return session->dispatcher.progress;
}

GpfBatchLimits gpf_codec_session_get_batch_limits(GpfCodecSession *session) {
  g_return_val_if_fail(session, (GpfBatchLimits){});
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&session->dispatcher.lock);
  return session->dispatcher.limits;
}
