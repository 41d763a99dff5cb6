#include "runtime/driver.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

/* The runtime API cannot restore a context that another library created, such as GStreamer's, so
 * these two functions come from the driver API. They are nullptr if no driver is installed. */
typedef struct {
  int (*get)(gpointer *context);
  int (*set)(gpointer context);
} ContextFunctions;

static gpointer load_driver_function(const char *name) {
  gpointer function = nullptr;
  if (cudaGetDriverEntryPointByVersion(name, &function, CUDART_VERSION, cudaEnableDefault, nullptr))
    cudaGetLastError();
  return function;
}

static const ContextFunctions *get_context_functions(void) {
  static ContextFunctions functions;
  static gsize is_initialized;
  if (g_once_init_enter(&is_initialized)) {
    functions.get = load_driver_function("cuCtxGetCurrent");
    functions.set = load_driver_function("cuCtxSetCurrent");
    g_once_init_leave(&is_initialized, 1);
  }
  return functions.get && functions.set ? &functions : nullptr;
}

gpointer gpf_driver_enter(int device_id) {
  g_return_val_if_fail(device_id >= 0, nullptr);
  gpointer previous_context = nullptr;
  if (get_context_functions())
    get_context_functions()->get(&previous_context);
  cudaSetDevice(device_id);
  return previous_context;
}

void gpf_driver_leave(gpointer previous_context) {
  if (get_context_functions())
    get_context_functions()->set(previous_context);
}

/* Whether `status` means that the binary has neither machine code nor usable PTX for the device. */
static gboolean is_missing_device_code(int status) {
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound ||
         status == cudaErrorJitCompilationDisabled;
}

gboolean gpf_driver_check(int status, const char *operation, GError **error) {
  g_return_val_if_fail(operation, FALSE);
  if (status == cudaSuccess)
    return TRUE;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation)
    g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY,
                "CUDA ran out of memory while %s (%s). Free memory, lower `device_memory`, or "
                "select the CPU as the `backend`.",
                operation, cudaGetErrorName(status));
  else if (is_missing_device_code(status))
    g_set_error(error, GPF_ERROR, GPF_ERROR_NO_GPU,
                "This build has no code for the GPU: %s (%s). Add its architecture to gpu_archs.",
                cudaGetErrorString(status), cudaGetErrorName(status));
  else
    g_set_error(error, GPF_ERROR, GPF_ERROR_GPU, "The GPU failed while %s: %s (%s).", operation,
                cudaGetErrorString(status), cudaGetErrorName(status));
  return FALSE;
}

gboolean gpf_driver_load(void) {
  int device_count = 0;
  return gpf_driver_check(cudaGetDeviceCount(&device_count), "starting", nullptr);
}

gboolean gpf_device_describe(int device_id, GpfDeviceInfo *info, GError **error) {
  g_return_val_if_fail(device_id >= 0 && info, FALSE);
  int device_count = 0;
  cudaError_t status = cudaGetDeviceCount(&device_count);
  if (status != cudaSuccess) {
    cudaGetLastError();
    g_set_error(error, GPF_ERROR, GPF_ERROR_NO_GPU,
                "No GPU is usable: %s (%s). An NVIDIA GPU and a driver for CUDA %d are required.",
                cudaGetErrorString(status), cudaGetErrorName(status), CUDART_VERSION / 1000);
    return FALSE;
  }
  if (device_id >= device_count) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_SETTINGS,
                "There is no GPU with `device_id` %d. The valid range is 0 to %d.", device_id,
                device_count - 1);
    return FALSE;
  }

  gpointer previous_context = gpf_driver_enter(device_id);
  struct cudaDeviceProp properties;
  gboolean is_open =
      gpf_driver_check(cudaMemGetInfo(&info->free_memory, &info->total_memory), "starting",
                       error) &&
      gpf_driver_check(cudaGetDeviceProperties(&properties, device_id), "starting", error);
  if (is_open) {
    g_strlcpy(info->name, properties.name, sizeof info->name);
    info->major = properties.major;
    info->minor = properties.minor;
    info->multiprocessors = properties.multiProcessorCount;
  }
  gpf_driver_leave(previous_context);
  return is_open;
}

gpointer gpf_driver_stream_new(int device_id, GError **error) {
  gpointer previous_context = gpf_driver_enter(device_id);
  cudaStream_t stream = nullptr;
  gboolean is_created = gpf_driver_check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking),
                                         "creating a stream", error);
  gpf_driver_leave(previous_context);
  return is_created ? stream : nullptr;
}

void gpf_driver_stream_free(int device_id, gpointer stream) {
  gpointer previous_context = gpf_driver_enter(device_id);
  gpf_driver_check(cudaStreamDestroy(stream), "destroying a stream", nullptr);
  gpf_driver_leave(previous_context);
}

gboolean gpf_driver_copy(int device_id, gpointer stream, gpointer destination, gconstpointer source,
                         gsize size, GError **error) {
  gpointer previous_context = gpf_driver_enter(device_id);
  gboolean is_started = gpf_driver_check(
      cudaMemcpyAsync(destination, source, size, cudaMemcpyDefault, stream), "copying", error);
  gpf_driver_leave(previous_context);
  return is_started;
}

gboolean gpf_driver_wait(int device_id, gpointer stream, GError **error) {
  gpointer previous_context = gpf_driver_enter(device_id);
  gboolean is_complete = gpf_driver_check(cudaStreamSynchronize(stream), "running", error);
  gpf_driver_leave(previous_context);
  return is_complete;
}

void gpf_driver_push_range(const char *name) {
  nvtxRangePushA(name);
}

void gpf_driver_pop_range(void) {
  nvtxRangePop();
}
