#include "scheduler/policy_private.h"

#include "runtime/driver.h"

/* One bzip2 block needs about this much, so a GPU with a smaller budget is not used. */
static constexpr gsize MIN_DEVICE_BUDGET = 64 * GPF_MIB;
/* The cost of the input so far is extrapolated once it has this size. */
static constexpr guint64 MIN_SAMPLE_SIZE = 256 * GPF_KIB;
/* CUDA starts more slowly beside busy cores, which costs more than their work gains. So work that
 * is certain to need the GPU waits for it. An estimated cost is certain at this multiple of the
 * break-even cost. */
static constexpr guint64 CERTAIN_COST_FACTOR = 2;

struct GpfPolicy {
  GpfContext *context;
  GpfPolicySettings settings;
  GpfBackend backend; /* atomic */
  double break_even_scale;

  /* Of all sessions while the back end is GPF_BACKEND_AUTO. */
  guint64 input_size;
  guint64 cpu_cost;
  gboolean has_reported_cpu;

  GThread *start_thread;       /* starts CUDA in the background; NULL once it has been joined */
  gboolean is_start_cancelled; /* atomic */
};

void gpf_policy_log(const GpfPolicy *policy, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (policy->settings.log)
    policy->settings.log(policy->settings.data, format, arguments);
  /* NOLINTNEXTLINE(clang-analyzer-security.VAList): clang 22 does not model C23's va_start. */
  va_end(arguments);
}

static void report_backend(const GpfPolicy *policy, GpfBackend backend, const GError *cause) {
  if (policy->settings.backend_changed)
    policy->settings.backend_changed(policy->settings.data, backend, cause);
}

static gboolean open_gpu(GpfPolicy *policy, int default_device_id, GError **error) {
  const GpfPolicySettings *settings = &policy->settings;
  int device_id = settings->device_id >= 0 ? settings->device_id : default_device_id;
  if (gpf_context_get_device_id(policy->context) < 0 &&
      !gpf_context_open_gpu(policy->context, device_id, settings->device_memory, error))
    return FALSE;
  gpf_policy_log(policy, "opened GPU %d with a budget of %zu MiB",
                 gpf_context_get_device_id(policy->context),
                 gpf_context_get_device_budget(policy->context) / GPF_MIB);
  return TRUE;
}

GpfPolicy *gpf_policy_new(GpfContext *context, const GpfPolicySettings *settings, GError **error) {
  g_return_val_if_fail(context && settings && settings->device_id >= -1, nullptr);
  g_autoptr(GpfPolicy) policy = g_new(GpfPolicy, 1);
  const char *scale = g_getenv("GPF_BREAK_EVEN_SCALE");
  *policy = (GpfPolicy){gpf_context_ref(context), *settings, .backend = settings->backend,
                        .break_even_scale = scale && *scale ? g_ascii_strtod(scale, nullptr) : 1};
  if (settings->backend == GPF_BACKEND_CUDA && !open_gpu(policy, -1, error))
    return nullptr;
  if (settings->backend != GPF_BACKEND_AUTO)
    gpf_policy_log(policy, "the back end is fixed by the settings");
  report_backend(policy, settings->backend, nullptr);
  return g_steal_pointer(&policy);
}

void gpf_policy_free(GpfPolicy *policy) {
  g_return_if_fail(policy);
  /* A process that exits while another thread initializes the driver can crash. */
  g_atomic_int_set(&policy->is_start_cancelled, TRUE);
  g_clear_pointer(&policy->start_thread, g_thread_join);
  gpf_context_unref(policy->context);
  g_free(policy);
}

GpfBackend gpf_policy_get_backend(const GpfPolicy *policy) {
  g_return_val_if_fail(policy, GPF_BACKEND_AUTO);
  return g_atomic_int_get(&policy->backend);
}

GpfContext *gpf_policy_get_context(const GpfPolicy *policy) {
  return policy->context;
}

static void select_backend(GpfPolicy *policy, GpfBackend backend, const GError *cause) {
  if (cause)
    gpf_policy_log(policy, "the GPU is unusable: %s", cause->message);
  g_atomic_int_set(&policy->backend, backend);
  report_backend(policy, backend, cause);
}

static void select_gpu_if_usable(GpfPolicy *policy, int device_id) {
  g_autoptr(GError) error = nullptr;
  if (open_gpu(policy, device_id, &error) &&
      gpf_context_get_device_budget(policy->context) < MIN_DEVICE_BUDGET)
    g_set_error(&error, GPF_ERROR, GPF_ERROR_MEMORY,
                "The GPU memory budget, `device_memory`, is %zu MiB; at least %zu MiB is required.",
                gpf_context_get_device_budget(policy->context) / GPF_MIB,
                MIN_DEVICE_BUDGET / GPF_MIB);
  select_backend(policy, error ? GPF_BACKEND_CPU : GPF_BACKEND_CUDA, error);
}

gboolean gpf_policy_start_gpu(GpfPolicy *policy, int device_id) {
  g_clear_pointer(&policy->start_thread, g_thread_join);
  if (gpf_policy_get_backend(policy) == GPF_BACKEND_AUTO)
    select_gpu_if_usable(policy, device_id);
  return gpf_policy_get_backend(policy) == GPF_BACKEND_CUDA;
}

/* Loading the driver and creating the device's context take about equally long. */
static gpointer run_background_start(gpointer data) {
  GpfPolicy *policy = data;
  if (!gpf_driver_load() || !g_atomic_int_get(&policy->is_start_cancelled))
    select_gpu_if_usable(policy, -1);
  return nullptr;
}

static void report_cpu_once(GpfPolicy *policy) {
  if (!policy->has_reported_cpu)
    report_backend(policy, GPF_BACKEND_CPU, nullptr);
  policy->has_reported_cpu = TRUE;
}

static gboolean start_gpu_in_background(GpfPolicy *policy) {
  report_cpu_once(policy);
  policy->start_thread = g_thread_try_new("gpf-start", run_background_start, policy, nullptr);
  return policy->start_thread != nullptr;
}

gboolean gpf_policy_fall_back(GpfPolicy *policy, const GError *error) {
  if (policy->settings.backend != GPF_BACKEND_AUTO || !gpf_error_allows_fallback(error))
    return FALSE;
  if (gpf_policy_get_backend(policy) != GPF_BACKEND_CPU)
    select_backend(policy, GPF_BACKEND_CPU, error);
  return TRUE;
}

static guint64 get_break_even_cost(const GpfPolicy *policy, const GpfCodec *codec) {
  double cost = (double)codec->break_even_cost * policy->break_even_scale;
  return codec->break_even_cost == G_MAXUINT64 || cost >= 0x1p63 ? G_MAXUINT64
         : cost > 0                                              ? (guint64)cost
                                                                 : 0;
}

/* The cost of the whole input, if the remainder resembles the input so far. */
static guint64 extrapolate_cost(const GpfPolicy *policy, guint64 expected_size) {
  if (policy->input_size < MIN_SAMPLE_SIZE || expected_size <= policy->input_size)
    return policy->cpu_cost;
  return MIN((double)policy->cpu_cost * expected_size / policy->input_size, 0x1p63);
}

/* Returns TRUE if the work is to wait for the GPU. */
static gboolean compare_cost(GpfPolicy *policy, const GpfCodec *codec, guint64 total_cost,
                             gboolean is_size_known) {
  /* Input of unknown size is taken to be half complete, if a wrong guess delays no output. */
  gboolean is_early = codec->has_identical_backends && !is_size_known;
  guint64 break_even_cost = get_break_even_cost(policy, codec);
  guint64 threshold = break_even_cost / (is_early ? 2 : 1);
  gboolean prefer_gpu = total_cost > threshold;
  guint64 certain_cost = codec->estimate_cpu_cost ? total_cost / CERTAIN_COST_FACTOR : total_cost;
  gboolean must_wait =
      prefer_gpu && (!codec->has_identical_backends || certain_cost > break_even_cost);
  if (policy->start_thread)
    return must_wait && is_size_known;
  if (prefer_gpu || !policy->has_reported_cpu)
    gpf_policy_log(
        policy, "preferring the %s: CPU cost %" G_GUINT64_FORMAT ", threshold %" G_GUINT64_FORMAT,
        must_wait    ? "GPU"
        : prefer_gpu ? "GPU once CUDA has started"
                     : "CPU",
        total_cost, threshold);
  return must_wait || (prefer_gpu && !start_gpu_in_background(policy));
}

gboolean gpf_policy_add_expected_size(GpfPolicy *policy, const GpfCodec *codec, guint64 size) {
  return size > get_break_even_cost(policy, codec) && compare_cost(policy, codec, size, TRUE);
}

gboolean gpf_policy_add_input(GpfPolicy *policy, const GpfPolicyInput *input, gsize *cpu_size) {
  GpfCodec *codec = input->codec;
  *cpu_size = 0;
  if (input->bytes->memory_type == GPF_MEMORY_DEVICE) {
    gpf_policy_log(policy, "preferring the GPU: the input is in device memory");
    return TRUE;
  }
  guint64 break_even_cost = get_break_even_cost(policy, codec);
  guint64 remaining_cost = break_even_cost - MIN(policy->cpu_cost, break_even_cost);
  guint64 cost = codec->estimate_cpu_cost
                     ? codec->estimate_cpu_cost(codec, input->bytes, input->descriptor)
                     : input->bytes->size;
  policy->input_size += input->bytes->size;
  policy->cpu_cost += cost;
  if (input->descriptor && cost >= break_even_cost) {
    gpf_policy_log(policy, "preferring the GPU: one frame reaches the break-even cost");
    return TRUE;
  }
  gboolean must_wait = compare_cost(policy, codec, extrapolate_cost(policy, input->expected_size),
                                    input->expected_size > 0);

  /* If the back ends' outputs differ, a stream moves at the same byte for any write sizes. */
  if (must_wait && input->is_divisible && !codec->estimate_cpu_cost &&
      !codec->has_identical_backends)
    *cpu_size = MIN(remaining_cost, input->bytes->size);
  if (!must_wait || *cpu_size > 0)
    report_cpu_once(policy);
  return must_wait;
}
