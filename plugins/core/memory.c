#include "core/memory.h"

GST_DEBUG_CATEGORY_STATIC(memory_debug);
#define GST_CAT_DEFAULT memory_debug

#define MEMORY_TYPE "GpfMemory"

/* Smaller buffers are copied together before an upload anyway, so pinning them gains nothing. */
#define MIN_POOLED_BYTES (64 * GPF_KIB)

typedef struct {
  GstMemory memory;
  GpfBytes *bytes;
  GpfBytes *host; /* the bytes that a map returns: set once, atomically */
} Memory;

#define GST_TYPE_GPF_ALLOCATOR (gst_gpf_allocator_get_type())
G_DECLARE_FINAL_TYPE(GstGpfAllocator, gst_gpf_allocator, GST, GPF_ALLOCATOR, GstAllocator)

struct _GstGpfAllocator {
  GstAllocator parent;
  GpfContext *context; /* NULL in the allocator that only wraps */
};

G_DEFINE_TYPE(GstGpfAllocator, gst_gpf_allocator, GST_TYPE_ALLOCATOR)

/* All our memory names this allocator. It is marked as custom, so GStreamer copies into ordinary
 * memory and not through it. */
static GstAllocator *get_wrapping_allocator(void) {
  static GstAllocator *allocator;
  if (g_once_init_enter(&allocator)) {
    GstAllocator *instance = gst_object_ref_sink(g_object_new(GST_TYPE_GPF_ALLOCATOR, nullptr));
    GST_OBJECT_FLAG_SET(instance, GST_ALLOCATOR_FLAG_CUSTOM_ALLOC | GST_OBJECT_FLAG_MAY_BE_LEAKED);
    g_once_init_leave(&allocator, instance);
  }
  return allocator;
}

static GstMemory *wrap_bytes(GpfBytes *bytes, GstMemoryFlags flags, GstMemory *parent) {
  Memory *self = g_new0(Memory, 1);
  gst_memory_init(&self->memory, flags, get_wrapping_allocator(), parent, bytes->size, 0, 0,
                  bytes->size);
  self->bytes = gpf_bytes_ref(bytes);
  return &self->memory;
}

static gpointer map_memory(GstMemory *memory, gsize maxsize, GstMapFlags flags) {
  Memory *self = (Memory *)memory;
  if (!g_atomic_pointer_get(&self->host)) {
    g_autoptr(GError) error = nullptr;
    GpfBytes *host = gpf_bytes_to_host(self->bytes, &error);
    if (!host) {
      GST_ERROR("%s", error->message);
      return nullptr;
    }
    if (!g_atomic_pointer_compare_and_exchange(&self->host, nullptr, host))
      gpf_bytes_unref(host);
  }
  /* To GStreamer NULL is a failure, even for no bytes. */
  return self->host->data ? self->host->data : (gpointer) "";
}

static void unmap_memory(GstMemory *memory) {}

static GstMemory *share_memory(GstMemory *memory, gssize offset, gssize size) {
  g_autoptr(GpfBytes) slice = gpf_bytes_slice(((Memory *)memory)->bytes, memory->offset + offset,
                                              size < 0 ? memory->size - offset : (gsize)size);
  return wrap_bytes(slice, GST_MEMORY_FLAG_READONLY, memory->parent ? memory->parent : memory);
}

static GstMemory *alloc_memory(GstAllocator *allocator, gsize size, GstAllocationParams *params) {
  GpfContext *context = GST_GPF_ALLOCATOR(allocator)->context;
  gboolean has_default_layout =
      params->prefix == 0 && params->padding == 0 && params->align < GPF_ALIGNMENT;
  g_autoptr(GpfBytes) bytes = nullptr;
  if (context && has_default_layout && size >= MIN_POOLED_BYTES)
    bytes = gpf_bytes_new(
        context, gpf_context_get_device_id(context) >= 0 ? GPF_MEMORY_PINNED : GPF_MEMORY_HOST,
        size, nullptr);
  return bytes ? wrap_bytes(bytes, params->flags, nullptr)
               : gst_allocator_alloc(nullptr, size, params);
}

static void free_memory(GstAllocator *allocator, GstMemory *memory) {
  Memory *self = (Memory *)memory;
  g_clear_pointer(&self->host, gpf_bytes_unref);
  gpf_bytes_unref(self->bytes);
  g_free(self);
}

static void gst_gpf_allocator_finalize(GObject *object) {
  g_clear_pointer(&GST_GPF_ALLOCATOR(object)->context, gpf_context_unref);
  G_OBJECT_CLASS(gst_gpf_allocator_parent_class)->finalize(object);
}

static void gst_gpf_allocator_class_init(GstGpfAllocatorClass *klass) {
  GST_DEBUG_CATEGORY_INIT(memory_debug, "gpfmemory", 0, "Memory that may be on the GPU");
  G_OBJECT_CLASS(klass)->finalize = gst_gpf_allocator_finalize;
  GST_ALLOCATOR_CLASS(klass)->alloc = alloc_memory;
  GST_ALLOCATOR_CLASS(klass)->free = free_memory;
}

static void gst_gpf_allocator_init(GstGpfAllocator *self) {
  GstAllocator *allocator = GST_ALLOCATOR(self);
  allocator->mem_type = MEMORY_TYPE;
  allocator->mem_map = map_memory;
  allocator->mem_unmap = unmap_memory;
  allocator->mem_share = share_memory;
}

GstAllocator *gst_gpf_allocator_new(GpfContext *context) {
  GstGpfAllocator *self = gst_object_ref_sink(g_object_new(GST_TYPE_GPF_ALLOCATOR, nullptr));
  self->context = gpf_context_ref(context);
  return GST_ALLOCATOR(self);
}

/* Read-only, since a write to the host copy would not reach the GPU. An element that works in place
 * gets a copy from gst_buffer_map(). */
GstMemory *gst_gpf_memory_new(GpfBytes *bytes) {
  return wrap_bytes(bytes, GST_MEMORY_FLAG_READONLY, nullptr);
}

GstBuffer *gst_gpf_buffer_new(GpfBytes *bytes) {
  GstBuffer *buffer = gst_buffer_new();
  gst_buffer_append_memory(buffer, gst_gpf_memory_new(bytes));
  return buffer;
}

typedef struct {
  GstBuffer *buffer;
  GstMapInfo map;
} Mapping;

static void release_mapping(gpointer data) {
  Mapping *mapping = data;
  gst_buffer_unmap(mapping->buffer, &mapping->map);
  gst_buffer_unref(mapping->buffer);
  g_free(mapping);
}

void gst_gpf_release_buffer(gpointer buffer) {
  gst_buffer_unref(buffer);
}

GpfBytes *gst_gpf_buffer_to_bytes(GstBuffer *buffer, GError **error) {
  GstMemory *memory =
      gst_buffer_n_memory(buffer) == 1 ? gst_buffer_peek_memory(buffer, 0) : nullptr;
  GpfBytes *wrapped =
      memory && memory->allocator == get_wrapping_allocator() ? ((Memory *)memory)->bytes : nullptr;
  /* These bytes are immutable, so they need no reference to the buffer. */
  if (wrapped && (wrapped->memory_type == GPF_MEMORY_DEVICE ||
                  (GST_MEMORY_IS_READONLY(memory) && !memory->parent)))
    return gpf_bytes_slice(wrapped, memory->offset, memory->size);

  GstMapInfo map;
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY,
                "An input buffer cannot be mapped for reading.");
    return nullptr;
  }
  GpfBytes *bytes = nullptr;
  /* A GstMemory counts at most 255 maps, and a source may push the same one in more buffers than
   * that. These types keep their address without a map. */
  if (wrapped || (memory && gst_memory_is_type(memory, GST_ALLOCATOR_SYSMEM))) {
    bytes = gpf_bytes_wrap(map.data, map.size, gst_gpf_release_buffer, gst_buffer_ref(buffer));
    gst_buffer_unmap(buffer, &map);
  } else {
    Mapping *mapping = g_new(Mapping, 1);
    *mapping = (Mapping){gst_buffer_ref(buffer), map};
    bytes = gpf_bytes_wrap(map.data, map.size, release_mapping, mapping);
  }
  if (wrapped)
    bytes->memory_type = wrapped->memory_type;
  return bytes;
}

/* A meta API rather than an allocator is the signal, because `tee` keeps it only if every branch
 * has it. The memory tag stops it at elements that make their own output. */
static GType get_gpu_reader_api(void) {
  static gsize type;
  if (g_once_init_enter(&type)) {
    static const char *tags[] = {GST_META_TAG_MEMORY_STR, nullptr};
    g_once_init_leave(&type, gst_meta_api_type_register("GstGpfGpuReaderAPI", tags));
  }
  return type;
}

void gst_gpf_propose_allocation(GstGpfBackendState *backend_state, GstQuery *query) {
  g_autoptr(GpfContext) context = gst_gpf_backend_ref_context(backend_state);
  if (!context)
    return;
  g_autoptr(GstAllocator) allocator = gst_gpf_allocator_new(context);
  gst_query_add_allocation_param(query, allocator, nullptr);
  if (gst_gpf_backend_get_selected(backend_state) != GPF_BACKEND_CPU)
    gst_query_add_allocation_meta(query, get_gpu_reader_api(), nullptr);
}

gboolean gst_gpf_query_accepts_device_memory(GstQuery *query) {
  return gst_query_find_allocation_meta(query, get_gpu_reader_api(), nullptr);
}

gboolean gst_gpf_peer_accepts_device_memory(GstPad *srcpad) {
  g_autoptr(GstCaps) caps = gst_pad_get_current_caps(srcpad);
  g_autoptr(GstQuery) query = gst_query_new_allocation(caps, FALSE);
  return gst_pad_peer_query(srcpad, query) && gst_gpf_query_accepts_device_memory(query);
}
