#include "core/backend.h"

GST_DEBUG_CATEGORY_STATIC(backend_debug);
#define GST_CAT_DEFAULT backend_debug

enum {
  PROP_BACKEND = 1,
  PROP_CUDA_DEVICE_ID,
  PROP_DEVICE_MEMORY,
  PROP_THREADS,
  PROP_ACTIVE_BACKEND,
};

#define DEFAULT_CUDA_DEVICE_ID (-1)
#define DEFAULT_DEVICE_MEMORY 0
#define DEFAULT_THREADS 0

#define MAX_THREADS 1024

static const GEnumValue backends[] = {
    {GPF_BACKEND_AUTO, "Whichever is faster for the job", "auto"},
    {GPF_BACKEND_CUDA, "The GPU", "cuda"},
    {GPF_BACKEND_CPU, "The CPU", "cpu"},
    {0, nullptr, nullptr},
};

static GType get_backend_type(void) {
  static gsize type;
  if (g_once_init_enter(&type))
    g_once_init_leave(&type, g_enum_register_static("GstGpfBackend", backends));
  return type;
}

/* FALSE if GPF_BACKEND is set to something else. */
static gboolean read_default_backend(GpfBackend *backend) {
  const char *name = g_getenv("GPF_BACKEND");
  *backend = GPF_BACKEND_AUTO;
  for (const GEnumValue *value = backends; name && value->value_nick; value++) {
    if (g_ascii_strcasecmp(name, value->value_nick) == 0) {
      *backend = value->value;
      return TRUE;
    }
  }
  return !name || !*name;
}

G_DEFINE_INTERFACE(GstGpfAccelerated, gst_gpf_accelerated, GST_TYPE_ELEMENT)

static void gst_gpf_accelerated_default_init(GstGpfAcceleratedInterface *iface) {
  GST_DEBUG_CATEGORY_INIT(backend_debug, "gpfbackend", 0, "Back-end and batching decisions");
  GpfBackend default_backend;
  read_default_backend(&default_backend);

  GParamSpec *specs[] = {
      g_param_spec_enum("backend", "Back end",
                        "Where the work runs; GPF_BACKEND in the environment sets the default",
                        get_backend_type(), default_backend, GST_GPF_PARAM_FLAGS),
      g_param_spec_int("cuda-device-id", "CUDA device ID",
                       "The GPU to use (-1: the one that holds the input, else the first)",
                       G_MININT, G_MAXINT, DEFAULT_CUDA_DEVICE_ID, GST_GPF_PARAM_FLAGS),
      g_param_spec_int("device-memory", "Device memory",
                       "GPU memory to size batches for, in MiB (0: a share of what is free)",
                       G_MININT, G_MAXINT, DEFAULT_DEVICE_MEMORY, GST_GPF_PARAM_FLAGS),
      g_param_spec_int("threads", "Threads", "CPU threads to work on (0: all cores)", G_MININT,
                       G_MAXINT, DEFAULT_THREADS, GST_GPF_PARAM_FLAGS),
      g_param_spec_enum("active-backend", "Active back end",
                        "Where the work runs now (auto: not decided yet)", get_backend_type(),
                        GPF_BACKEND_AUTO, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS),
  };
  for (gsize i = 0; i < G_N_ELEMENTS(specs); i++)
    g_object_interface_install_property(iface, specs[i]);
}

void gst_gpf_backend_class_init(GstElementClass *element_class) {
  gst_gpf_errors_install(element_class);
  GObjectClass *klass = G_OBJECT_CLASS(element_class);
  g_object_class_override_property(klass, PROP_BACKEND, "backend");
  g_object_class_override_property(klass, PROP_CUDA_DEVICE_ID, "cuda-device-id");
  g_object_class_override_property(klass, PROP_DEVICE_MEMORY, "device-memory");
  g_object_class_override_property(klass, PROP_THREADS, "threads");
  g_object_class_override_property(klass, PROP_ACTIVE_BACKEND, "active-backend");
}

void gst_gpf_backend_init(GstGpfBackendState *state, GstElement *element) {
  *state = (GstGpfBackendState){
      .element = element,
      .device_id = DEFAULT_CUDA_DEVICE_ID,
      .device_memory = DEFAULT_DEVICE_MEMORY,
      .thread_count = DEFAULT_THREADS,
  };
  state->has_invalid_default = !read_default_backend(&state->backend);
}

void gst_gpf_backend_set_property(GstGpfBackendState *state, guint id, const GValue *value,
                                  GParamSpec *spec) {
  GST_OBJECT_LOCK(state->element);
  switch (id) {
  case PROP_BACKEND:
    state->backend = g_value_get_enum(value);
    state->has_invalid_default = FALSE;
    break;
  case PROP_CUDA_DEVICE_ID:
    state->device_id = g_value_get_int(value);
    break;
  case PROP_DEVICE_MEMORY:
    state->device_memory = g_value_get_int(value);
    break;
  case PROP_THREADS:
    state->thread_count = g_value_get_int(value);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(state->element, id, spec);
  }
  GST_OBJECT_UNLOCK(state->element);
}

void gst_gpf_backend_get_property(GstGpfBackendState *state, guint id, GValue *value,
                                  GParamSpec *spec) {
  GST_OBJECT_LOCK(state->element);
  switch (id) {
  case PROP_BACKEND:
    g_value_set_enum(value, state->backend);
    break;
  case PROP_CUDA_DEVICE_ID:
    g_value_set_int(value, state->device_id);
    break;
  case PROP_DEVICE_MEMORY:
    g_value_set_int(value, state->device_memory);
    break;
  case PROP_THREADS:
    g_value_set_int(value, state->thread_count);
    break;
  case PROP_ACTIVE_BACKEND:
    g_value_set_enum(value, state->active_backend);
    break;
  default:
    G_OBJECT_WARN_INVALID_PROPERTY_ID(state->element, id, spec);
  }
  GST_OBJECT_UNLOCK(state->element);
}

static void on_backend_changed(gpointer data, GpfBackend backend, const GError *cause) {
  GstGpfBackendState *state = data;
  if (cause) {
    g_autofree char *description = gst_gpf_describe_error(state->element, cause);
    GST_ELEMENT_INFO(state->element, RESOURCE, NOT_FOUND, ("Running on the CPU. %s", description),
                     (nullptr));
  }
  GST_OBJECT_LOCK(state->element);
  gboolean has_changed = state->active_backend != backend;
  state->active_backend = backend;
  GST_OBJECT_UNLOCK(state->element);
  if (has_changed) {
    GST_INFO_OBJECT(state->element, "back end: %s", backends[backend].value_nick);
    g_object_notify(G_OBJECT(state->element), "active-backend");
  }
}

G_GNUC_PRINTF(2, 0) static void log_decision(gpointer data, const char *format, va_list arguments) {
  if (gst_debug_category_get_threshold(GST_CAT_DEFAULT) >= GST_LEVEL_DEBUG)
    gst_debug_log_valist(GST_CAT_DEFAULT, GST_LEVEL_DEBUG, __FILE__, GST_FUNCTION, __LINE__,
                         G_OBJECT(((GstGpfBackendState *)data)->element), format, arguments);
}

gboolean gst_gpf_backend_start(GstGpfBackendState *state) {
  GstElement *element = state->element;
  if (state->has_invalid_default) {
    GST_ELEMENT_ERROR(
        element, RESOURCE, SETTINGS,
        ("GPF_BACKEND=%s names no back end. Set it to auto, cuda or cpu.", g_getenv("GPF_BACKEND")),
        (nullptr));
    return FALSE;
  }
  if (!gst_gpf_check_range(element, "cuda-device-id", state->device_id, -1, G_MAXINT) ||
      !gst_gpf_check_range(element, "device-memory", state->device_memory, 0, G_MAXINT) ||
      !gst_gpf_check_range(element, "threads", state->thread_count, 0, MAX_THREADS))
    return FALSE;

  g_autoptr(GpfContext) context = gpf_context_new(state->thread_count);
  GpfPolicySettings settings = {
      state->backend,     state->device_id, state->device_memory * GPF_MIB,
      on_backend_changed, log_decision,     state};
  g_autoptr(GError) error = nullptr;
  GpfPolicy *policy = gpf_policy_new(context, &settings, &error);
  if (!policy) {
    gst_gpf_post_error(element, error);
    return FALSE;
  }
  GST_OBJECT_LOCK(element);
  state->context = g_steal_pointer(&context);
  state->policy = policy;
  GST_OBJECT_UNLOCK(element);
  return TRUE;
}

void gst_gpf_backend_stop(GstGpfBackendState *state) {
  gst_gpf_backend_resume(state);
  GST_OBJECT_LOCK(state->element);
  GpfContext *context = g_steal_pointer(&state->context);
  GpfPolicy *policy = g_steal_pointer(&state->policy);
  GST_OBJECT_UNLOCK(state->element);
  g_clear_pointer(&policy, gpf_policy_free);
  g_clear_pointer(&context, gpf_context_unref);
}

GpfContext *gst_gpf_backend_ref_context(GstGpfBackendState *state) {
  GST_OBJECT_LOCK(state->element);
  GpfContext *context = state->context ? gpf_context_ref(state->context) : nullptr;
  GST_OBJECT_UNLOCK(state->element);
  return context;
}

GpfBackend gst_gpf_backend_get_selected(GstGpfBackendState *state) {
  GST_OBJECT_LOCK(state->element);
  GpfBackend backend = state->policy ? gpf_policy_get_backend(state->policy) : GPF_BACKEND_CPU;
  GST_OBJECT_UNLOCK(state->element);
  return backend;
}

void gst_gpf_backend_open_session(GstGpfBackendState *state, GpfCodec *codec, const GpfSink *sink) {
  GpfCodecSession *session = gpf_codec_session_new(state->policy, codec, sink);
  GST_OBJECT_LOCK(state->element);
  state->session = session;
  if (state->is_cancelled)
    gpf_codec_session_cancel(session);
  GST_OBJECT_UNLOCK(state->element);
}

void gst_gpf_backend_close_session(GstGpfBackendState *state) {
  GST_OBJECT_LOCK(state->element);
  GpfCodecSession *session = g_steal_pointer(&state->session);
  GST_OBJECT_UNLOCK(state->element);
  g_clear_pointer(&session, gpf_codec_session_free);
}

void gst_gpf_backend_drain(GstGpfBackendState *state) {
  if (state->session)
    gpf_codec_session_drain(state->session);
}

GpfProgress gst_gpf_backend_get_progress(GstGpfBackendState *state) {
  GST_OBJECT_LOCK(state->element);
  GpfProgress progress =
      state->session ? gpf_codec_session_get_progress(state->session) : (GpfProgress){};
  GST_OBJECT_UNLOCK(state->element);
  return progress;
}

void gst_gpf_backend_cancel(GstGpfBackendState *state) {
  GST_OBJECT_LOCK(state->element);
  state->is_cancelled = TRUE;
  if (state->session)
    gpf_codec_session_cancel(state->session);
  GST_OBJECT_UNLOCK(state->element);
}

void gst_gpf_backend_resume(GstGpfBackendState *state) {
  gst_gpf_backend_close_session(state);
  GST_OBJECT_LOCK(state->element);
  state->is_cancelled = FALSE;
  GST_OBJECT_UNLOCK(state->element);
}
