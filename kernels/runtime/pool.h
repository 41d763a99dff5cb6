/* Caches released blocks of one memory type, because pinning and first-touch page faults each take
 * longer than processing a block. Device memory comes from CUDA's stream-ordered pool, and only
 * small blocks are cached, for which that pool's 5 microseconds per call matter. */
#pragma once

#include "gpf/bytes.h"

typedef struct GpfPool GpfPool;

typedef struct {
  gpointer data;
  gsize capacity;
} GpfBlock;

/* The pool frees idle blocks to stay under `budget`. With GPF_DEBUG_MEMORY in the environment it
 * neither rounds sizes nor reuses blocks, so that a memory checker detects every overrun. */
GpfPool *gpf_pool_new(GpfMemoryType memory_type, int device_id, gsize budget, GError **error);
void gpf_pool_free(GpfPool *pool);

gboolean gpf_pool_acquire(GpfPool *pool, gsize size, GpfBlock *block, GError **error);
void gpf_pool_release(GpfPool *pool, GpfBlock block);

/* Frees all idle blocks, and returns unused device memory to the system. */
void gpf_pool_release_idle_memory(GpfPool *pool);

GpfPool *gpf_context_get_pool(GpfContext *context, GpfMemoryType memory_type);
