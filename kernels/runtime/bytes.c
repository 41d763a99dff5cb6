#include "runtime/bytes_private.h"

#include "runtime/driver.h"
#include "runtime/pages.h"
#include "runtime/pool.h"

/* A smaller download is as fast to pageable memory, and then occupies no pinned block. */
#define MIN_PINNED_DOWNLOAD_BYTES (16 * GPF_KIB)

typedef struct Bytes Bytes;

/* A root owns memory, either a pool's block or through `release`. A slice references its root. */
struct Bytes {
  GpfBytes range;
  Bytes *root;
  GpfContext *context;
  GpfBlock block;
  GDestroyNotify release;
  gpointer owner;
};

static Bytes *get_root(const GpfBytes *bytes) {
  Bytes *self = (Bytes *)bytes;
  return self->root ? self->root : self;
}

static GpfBytes *allocate_handle(Bytes bytes) {
  return &g_atomic_rc_box_dup(sizeof bytes, &bytes)->range;
}

GpfBytes *gpf_bytes_new(GpfContext *context, GpfMemoryType memory_type, gsize size,
                        GError **error) {
  g_return_val_if_fail(context && (guint)memory_type < GPF_MEMORY_TYPE_COUNT, nullptr);
  g_return_val_if_fail(memory_type == GPF_MEMORY_HOST || gpf_context_get_device_id(context) >= 0,
                       nullptr);
  GpfBlock block;
  if (!gpf_pool_acquire(gpf_context_get_pool(context, memory_type), size + GPF_TAIL_PADDING, &block,
                        error))
    return nullptr;
  int device_id = memory_type == GPF_MEMORY_DEVICE ? gpf_context_get_device_id(context) : -1;
  return allocate_handle((Bytes){.range = {block.data, size, memory_type, device_id},
                                 .context = gpf_context_ref(context),
                                 .block = block});
}

GpfBytes *gpf_bytes_wrap(gconstpointer data, gsize size, GDestroyNotify release, gpointer owner) {
  g_return_val_if_fail(data || size == 0, nullptr);
  return allocate_handle((Bytes){
      .range = {(guint8 *)data, size, GPF_MEMORY_HOST, -1}, .release = release, .owner = owner});
}

GpfBytes *gpf_bytes_wrap_device(gconstpointer data, gsize size, int device_id,
                                GDestroyNotify release, gpointer owner) {
  g_return_val_if_fail((data || size == 0) && device_id >= 0, nullptr);
  GpfBytes *bytes = gpf_bytes_wrap(data, size, release, owner);
  bytes->memory_type = GPF_MEMORY_DEVICE;
  bytes->device_id = device_id;
  return bytes;
}

GpfBytes *gpf_bytes_extend(GpfBytes *bytes, gsize size) {
  return allocate_handle((Bytes){.range = {bytes->data, size, bytes->memory_type, bytes->device_id},
                                 .root = g_atomic_rc_box_acquire(get_root(bytes))});
}

GpfBytes *gpf_bytes_slice(GpfBytes *bytes, gsize offset, gsize size) {
  g_return_val_if_fail(bytes && offset <= bytes->size && size <= bytes->size - offset, nullptr);
  GpfBytes *slice = gpf_bytes_extend(bytes, size);
  if (offset > 0)
    slice->data += offset;
  return slice;
}

gboolean gpf_bytes_are_contiguous(const GpfBytes *bytes, const GpfBytes *next) {
  return get_root(bytes) == get_root(next) && bytes->data + bytes->size == next->data;
}

GpfContext *gpf_bytes_get_context(const GpfBytes *bytes) {
  return get_root(bytes)->context;
}

GpfBytes *gpf_bytes_new_for_download(GpfContext *context, gsize size, GError **error) {
  if (context && gpf_context_get_device_id(context) >= 0 && size >= MIN_PINNED_DOWNLOAD_BYTES) {
    /* Pinning is an optimization, so a download succeeds without it. */
    GpfBytes *pinned = gpf_bytes_new(context, GPF_MEMORY_PINNED, size, nullptr);
    if (pinned)
      return pinned;
  }
  gpointer data = gpf_pages_new(size + GPF_TAIL_PADDING, error);
  return data ? gpf_bytes_wrap(data, size, gpf_pages_free, data) : nullptr;
}

GpfBytes *gpf_bytes_to_host(GpfBytes *bytes, GError **error) {
  g_return_val_if_fail(bytes, nullptr);
  if (bytes->memory_type != GPF_MEMORY_DEVICE)
    return gpf_bytes_ref(bytes);

  g_autoptr(GpfBytes) copy =
      gpf_bytes_new_for_download(gpf_bytes_get_context(bytes), bytes->size, error);
  gpointer stream = copy ? gpf_driver_stream_new(bytes->device_id, error) : nullptr;
  if (!stream)
    return nullptr;
  gpf_driver_push_range("download");
  gboolean is_copied =
      gpf_driver_copy(bytes->device_id, stream, copy->data, bytes->data, bytes->size, error) &&
      gpf_driver_wait(bytes->device_id, stream, error);
  gpf_driver_pop_range();
  gpf_driver_stream_free(bytes->device_id, stream);
  return is_copied ? g_steal_pointer(&copy) : nullptr;
}

GpfBytes *gpf_bytes_ref(GpfBytes *bytes) {
  g_return_val_if_fail(bytes, nullptr);
  return g_atomic_rc_box_acquire(bytes);
}

static void clear_bytes(gpointer data) {
  Bytes *bytes = data;
  if (bytes->root) {
    gpf_bytes_unref(&bytes->root->range);
  } else if (bytes->context) {
    gpf_pool_release(gpf_context_get_pool(bytes->context, bytes->range.memory_type), bytes->block);
    gpf_context_unref(bytes->context);
  } else if (bytes->release) {
    bytes->release(bytes->owner);
  }
}

void gpf_bytes_unref(GpfBytes *bytes) {
  g_return_if_fail(bytes);
  g_atomic_rc_box_release_full(bytes, clear_bytes);
}
