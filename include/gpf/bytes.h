/* A reference-counted range of host or device memory.
 *
 * A GpfBytes that is passed between functions is complete: the stream that wrote it has been
 * synchronized. It therefore carries no event, and any thread or stream may read it immediately. */
#pragma once

#include "gpf/context.h"

G_BEGIN_DECLS

typedef enum {
  GPF_MEMORY_HOST, /* pageable */
  GPF_MEMORY_PINNED,
  GPF_MEMORY_DEVICE,
  GPF_MEMORY_TYPE_COUNT
} GpfMemoryType;

typedef struct {
  guint8 *data;
  gsize size;
  GpfMemoryType memory_type;
  int device_id; /* of GPF_MEMORY_DEVICE; otherwise -1 */
} GpfBytes;

/* Memory from gpf_bytes_new() is aligned to GPF_ALIGNMENT and followed by GPF_TAIL_PADDING unused
 * bytes, so that a loop may read or write whole vectors. */
#define GPF_ALIGNMENT 64
#define GPF_TAIL_PADDING 64

/* The maximum size of an input or output frame. */
#define GPF_MAX_FRAME_BYTES (2 * GPF_GIB)

/**
 * gpf_bytes_new:
 * @context: a context
 * @memory_type: the memory type; pinned and device memory require an open GPU
 * @size: the size in bytes
 * @error: return location for an error
 *
 * Allocates uninitialized memory from a pool of @context. The memory holds a reference to @context.
 * Thread-safe.
 *
 * Returns: (transfer full): the memory, or %NULL on error
 */
GpfBytes *gpf_bytes_new(GpfContext *context, GpfMemoryType memory_type, gsize size, GError **error);

/**
 * gpf_bytes_wrap:
 * @data: host memory; may be %NULL if @size is 0
 * @size: the size in bytes
 * @release: (nullable): called with @owner by the thread that drops the last reference
 * @owner: the argument of @release
 *
 * Wraps the caller's memory without a copy. The result has no tail padding. Thread-safe.
 *
 * Returns: (transfer full): the wrapped memory
 */
GpfBytes *gpf_bytes_wrap(gconstpointer data, gsize size, GDestroyNotify release, gpointer owner);

/**
 * gpf_bytes_wrap_device:
 * @data: device memory, which may belong to another CUDA context; may be %NULL if @size is 0
 * @size: the size in bytes
 * @device_id: the GPU that holds @data
 * @release: (nullable): called with @owner by the thread that drops the last reference
 * @owner: the argument of @release
 *
 * Like gpf_bytes_wrap(), for device memory. Thread-safe.
 *
 * Returns: (transfer full): the wrapped memory
 */
GpfBytes *gpf_bytes_wrap_device(gconstpointer data, gsize size, int device_id,
                                GDestroyNotify release, gpointer owner);

/**
 * gpf_bytes_slice:
 * @bytes: (transfer none): the memory
 * @offset: the offset of the slice in @bytes
 * @size: the size of the slice, which must end within @bytes
 *
 * Creates a subrange of @bytes without a copy. It keeps the allocation alive. Thread-safe.
 *
 * Returns: (transfer full): the slice
 */
GpfBytes *gpf_bytes_slice(GpfBytes *bytes, gsize offset, gsize size);

/**
 * gpf_bytes_to_host:
 * @bytes: (transfer none): memory of any type
 * @error: return location for an error
 *
 * Like gpf_executor_download(), for callers that have no executor. Thread-safe.
 *
 * Returns: (transfer full): @bytes if it is host memory, otherwise a host copy, or %NULL on error
 */
GpfBytes *gpf_bytes_to_host(GpfBytes *bytes, GError **error);

/**
 * gpf_bytes_ref:
 * @bytes: the memory
 *
 * Increments the reference count. Thread-safe.
 *
 * Returns: (transfer full): @bytes
 */
GpfBytes *gpf_bytes_ref(GpfBytes *bytes);

/**
 * gpf_bytes_unref:
 * @bytes: (transfer full): the memory
 *
 * Decrements the reference count, and releases the memory when it reaches 0. Thread-safe.
 */
void gpf_bytes_unref(GpfBytes *bytes);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfBytes, gpf_bytes_unref)

G_END_DECLS
