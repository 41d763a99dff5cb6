/* An element's link to the library: the shared properties, the policy that follows from them, and
 * the current session. Functions are for the streaming thread, unless they are marked as
 * thread-safe. */
#pragma once

#include "core/accelerated.h"
#include "core/errors.h"
#include "gpf/session.h"

G_BEGIN_DECLS

/* Embedded in an element that implements GST_TYPE_GPF_ACCELERATED. All fields change under its
 * object lock; the streaming thread may read `context` and `session` without it. */
typedef struct {
  GstElement *element;
  GpfContext *context; /* these two between start and stop */
  GpfPolicy *policy;
  GpfCodecSession *session;
  gboolean is_cancelled;

  GpfBackend backend; /* the properties */
  int device_id;
  int device_memory;
  int thread_count;
  GpfBackend active_backend;
  gboolean has_invalid_default; /* GPF_BACKEND names no back end, and `backend` was not set */
} GstGpfBackendState;

/* Installs the shared properties. */
void gst_gpf_backend_class_init(GstElementClass *element_class);

void gst_gpf_backend_init(GstGpfBackendState *state, GstElement *element);

/* For the property IDs below GST_GPF_PROP_FIRST_SUBCLASS. Thread-safe. */
void gst_gpf_backend_set_property(GstGpfBackendState *state, guint id, const GValue *value,
                                  GParamSpec *spec);
void gst_gpf_backend_get_property(GstGpfBackendState *state, guint id, GValue *value,
                                  GParamSpec *spec);

/* Validates the properties and creates the policy, which starts CUDA for backend=cuda. Posts an
 * error on failure. */
gboolean gst_gpf_backend_start(GstGpfBackendState *state);
void gst_gpf_backend_stop(GstGpfBackendState *state);

/* A new reference, or NULL if the element has stopped. Thread-safe. */
GpfContext *gst_gpf_backend_ref_context(GstGpfBackendState *state);

/* See gpf_policy_get_backend(); GPF_BACKEND_CPU if the element has stopped. Thread-safe. */
GpfBackend gst_gpf_backend_get_selected(GstGpfBackendState *state);

/* There must be no session. Takes ownership of `codec`. */
void gst_gpf_backend_open_session(GstGpfBackendState *state, GpfCodec *codec, const GpfSink *sink);

/* These three do nothing, or return zeros, without a session. The last is thread-safe. */
void gst_gpf_backend_close_session(GstGpfBackendState *state);
void gst_gpf_backend_drain(GstGpfBackendState *state);
GpfProgress gst_gpf_backend_get_progress(GstGpfBackendState *state);

/* Cancels the session, and any that is opened before gst_gpf_backend_resume(). Thread-safe. */
void gst_gpf_backend_cancel(GstGpfBackendState *state);

/* Closes the session, and ends a cancellation. */
void gst_gpf_backend_resume(GstGpfBackendState *state);

G_END_DECLS
