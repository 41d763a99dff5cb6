#include "runtime/pool.h"

#include "runtime/driver.h"
#include "runtime/pages.h"

#define MIN_BLOCK_BYTES (4 * GPF_KIB)
/* The cache of device memory has this fraction of the budget, and a block at most 1/32 of the
 * cache. */
#define DEVICE_CACHE_DIVISOR 24

struct GpfPool {
  GpfMemoryType memory_type;
  int device_id;
  GpfDevicePool *device_pool; /* for GPF_MEMORY_DEVICE */
  gsize budget;
  gsize max_cached_size;

  GMutex lock;
  GArray *idle_blocks; /* GpfBlock, least recently used first */
  gsize idle_bytes;
  gsize busy_bytes;
};

GpfPool *gpf_pool_new(GpfMemoryType memory_type, int device_id, gsize budget, GError **error) {
  GpfPool settings = {memory_type, device_id, .budget = budget, .max_cached_size = G_MAXSIZE};
  if (memory_type == GPF_MEMORY_DEVICE) {
    settings.device_pool = gpf_device_pool_new(device_id, budget, error);
    if (!settings.device_pool)
      return nullptr;
    settings.budget = budget / DEVICE_CACHE_DIVISOR;
    settings.max_cached_size = settings.budget / 32;
  }
  if (g_getenv("GPF_DEBUG_MEMORY"))
    settings.max_cached_size = 0;
  GpfPool *pool = g_memdup2(&settings, sizeof settings);
  g_mutex_init(&pool->lock);
  pool->idle_blocks = g_array_new(FALSE, FALSE, sizeof(GpfBlock));
  return pool;
}

static gpointer allocate_block(const GpfPool *pool, gsize size, GError **error) {
  if (pool->memory_type == GPF_MEMORY_HOST)
    return gpf_pages_new(size, error);
  if (pool->device_pool)
    return gpf_device_pool_acquire(pool->device_pool, size, error);
  return gpf_driver_alloc_pinned(pool->device_id, size, error);
}

static void free_block(const GpfPool *pool, GpfBlock block) {
  if (pool->memory_type == GPF_MEMORY_HOST)
    gpf_pages_free(block.data);
  else if (pool->device_pool)
    gpf_device_pool_release(pool->device_pool, block.data);
  else
    gpf_driver_free_pinned(pool->device_id, block.data, block.capacity);
}

static GpfBlock remove_idle_block(GpfPool *pool, guint index) {
  GpfBlock block = g_array_index(pool->idle_blocks, GpfBlock, index);
  g_array_remove_index(pool->idle_blocks, index);
  pool->idle_bytes -= block.capacity;
  return block;
}

/* Frees idle blocks until the pool holds at most `limit` bytes, or has no idle block. */
static void trim_pool(GpfPool *pool, gsize limit) {
  g_mutex_lock(&pool->lock);
  while (pool->idle_blocks->len > 0 && pool->idle_bytes + pool->busy_bytes > limit) {
    GpfBlock block = remove_idle_block(pool, 0);
    g_mutex_unlock(&pool->lock);
    free_block(pool, block);
    g_mutex_lock(&pool->lock);
  }
  g_mutex_unlock(&pool->lock);
}

void gpf_pool_release_idle_memory(GpfPool *pool) {
  trim_pool(pool, 0);
  if (pool->device_pool)
    gpf_device_pool_trim(pool->device_pool);
}

void gpf_pool_free(GpfPool *pool) {
  trim_pool(pool, 0);
  g_clear_pointer(&pool->device_pool, gpf_device_pool_free);
  g_array_unref(pool->idle_blocks);
  g_mutex_clear(&pool->lock);
  g_free(pool);
}

/* Eight size classes per power of two waste at most 1/8, and let similar requests reuse blocks. */
static gsize round_size(gsize size) {
  gsize granularity = MAX(((gsize)1 << g_bit_storage(size)) / 16, MIN_BLOCK_BYTES);
  return (size + granularity - 1) / granularity * granularity;
}

/* Best fit for `size`; among equal capacities the most recently used block, which may still be
 * cached. A block of up to twice `size` is accepted only while at most half the budget is in use.
 */
static gboolean acquire_idle_block(GpfPool *pool, gsize size, GpfBlock *block) {
  gsize max_capacity = pool->busy_bytes + 2 * size <= pool->budget / 2 ? 2 * size : size + size / 8;
  int best_index = -1;
  for (guint i = 0; i < pool->idle_blocks->len; i++) {
    gsize capacity = g_array_index(pool->idle_blocks, GpfBlock, i).capacity;
    if (capacity >= size && capacity <= max_capacity) {
      best_index = i;
      max_capacity = capacity;
    }
  }
  if (best_index >= 0)
    *block = remove_idle_block(pool, best_index);
  return best_index >= 0;
}

static gboolean is_cached(const GpfPool *pool, gsize capacity) {
  return capacity <= pool->max_cached_size;
}

gboolean gpf_pool_acquire(GpfPool *pool, gsize size, GpfBlock *block, GError **error) {
  *block = (GpfBlock){.capacity = is_cached(pool, size) ? round_size(size) : size};

  g_mutex_lock(&pool->lock);
  gboolean is_reused = acquire_idle_block(pool, block->capacity, block);
  gsize counted_size = is_cached(pool, block->capacity) ? block->capacity : 0;
  pool->busy_bytes += counted_size;
  gboolean has_idle_blocks = pool->idle_blocks->len > 0;
  g_mutex_unlock(&pool->lock);
  if (is_reused)
    return TRUE;

  trim_pool(pool, pool->budget);
  block->data = allocate_block(pool, block->capacity, has_idle_blocks ? nullptr : error);
  if (!block->data && has_idle_blocks) {
    trim_pool(pool, 0);
    block->data = allocate_block(pool, block->capacity, error);
  }
  if (!block->data) {
    g_mutex_lock(&pool->lock);
    pool->busy_bytes -= counted_size;
    g_mutex_unlock(&pool->lock);
  }
  return block->data != nullptr;
}

void gpf_pool_release(GpfPool *pool, GpfBlock block) {
  if (!is_cached(pool, block.capacity)) {
    free_block(pool, block);
    return;
  }
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
  pool->busy_bytes -= block.capacity;
  g_array_append_val(pool->idle_blocks, block);
  pool->idle_bytes += block.capacity;
}
