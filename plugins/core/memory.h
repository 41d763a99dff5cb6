/* GpfBytes as GstMemory. Our elements take the bytes back out, so data on the GPU stays there. Any
 * other element maps the memory and gets host bytes, downloaded on the first map. */
#pragma once

#include <gst/gst.h>

#include "core/backend.h"

G_BEGIN_DECLS

GstMemory *gst_gpf_memory_new(GpfBytes *bytes);
GstBuffer *gst_gpf_buffer_new(GpfBytes *bytes);

/* gst_buffer_unref() with the type of the `release` argument of gpf_bytes_wrap(). */
void gst_gpf_release_buffer(gpointer buffer);

/* The content of any buffer, in its own memory type; copied only if it has several memories. The
 * buffer returns to its pool when the bytes are released. */
GpfBytes *gst_gpf_buffer_to_bytes(GstBuffer *buffer, GError **error);

/* An allocator of host memory that is pinned once the context has a GPU. */
GstAllocator *gst_gpf_allocator_new(GpfContext *context);

/* Adds that allocator to an ALLOCATION query from upstream and, unless the back end is the CPU,
 * the meta API that declares that this element reads device memory. */
void gst_gpf_propose_allocation(GstGpfBackendState *backend_state, GstQuery *query);

/* Whether the element that answered an ALLOCATION query reads GPU memory. If not, download. */
gboolean gst_gpf_query_accepts_device_memory(GstQuery *query);

/* Sends such a query from `srcpad`, whose caps have been set if it has any. */
gboolean gst_gpf_peer_accepts_device_memory(GstPad *srcpad);

G_END_DECLS
