#include "scheduler/stager.h"

#include <string.h>

/* The size of a read and of the host staging buffer. It fits a core's L2 cache, and its fixed costs
 * are small. */
static constexpr gsize BLOCK_BYTES = GPF_MIB;
/* Waking a thread costs the reader as much as reading 100 kB. So small batches on the CPU are read
 * this many at a time, and the first thread wakes the others. */
static constexpr gsize BATCHES_PER_READ = 8;
/* Eight threads, with a block each, read faster than any kernel needs. */
static constexpr gsize PARALLEL_READ_BYTES = 8 * BLOCK_BYTES;

static GpfMemoryType get_host_memory_type(const GpfInputStager *stager) {
  return stager->backend == GPF_BACKEND_CUDA ? GPF_MEMORY_PINNED : GPF_MEMORY_HOST;
}

void gpf_stager_clear(GpfInputStager *stager) {
  GpfInputSlice discarded;
  gpf_stager_finish_upload(stager, &discarded, nullptr);
  g_clear_pointer(&discarded.block, gpf_bytes_unref);
  g_clear_pointer(&stager->host_staging_buffer.block, gpf_bytes_unref);
  g_clear_pointer(&stager->device_staging_buffer.block, gpf_bytes_unref);
  g_clear_pointer(&stager->executor, gpf_executor_free);
}

/* Takes `size` bytes from `unused`, which is first replaced by a new block if it is too small. */
static gboolean suballocate(GpfInputStager *stager, GpfInputSlice *unused,
                            GpfMemoryType memory_type, gsize block_size, gsize size,
                            GpfInputSlice *slice, GError **error) {
  if (unused->size < size) {
    g_clear_pointer(&unused->block, gpf_bytes_unref);
    *unused =
        (GpfInputSlice){.block = gpf_bytes_new(stager->context, memory_type, block_size, error)};
    if (!unused->block)
      return FALSE;
    unused->size = block_size;
  }
  *slice = (GpfInputSlice){
      .block = gpf_bytes_ref(unused->block), .offset = unused->offset, .size = size};
  unused->offset += size;
  unused->size -= size;
  return TRUE;
}

GpfBytes *gpf_stager_allocate_input(GpfInputStager *stager, gboolean is_parallel_read,
                                    GError **error) {
  const gsize batch_size = stager->limits.max_bytes;
  if (stager->backend == GPF_BACKEND_CPU && batch_size < BLOCK_BYTES)
    return gpf_bytes_new(stager->context, GPF_MEMORY_HOST, BATCHES_PER_READ * batch_size, error);
  /* Reads end where a batch does, so that a batch is one device block and needs no gathering. */
  gsize read_size =
      is_parallel_read && stager->backend == GPF_BACKEND_CUDA ? PARALLEL_READ_BYTES : BLOCK_BYTES;
  gsize capacity =
      stager->device_staging_buffer.size ? stager->device_staging_buffer.size : batch_size;
  return gpf_bytes_new(stager->context, get_host_memory_type(stager), MIN(read_size, capacity),
                       error);
}

gboolean gpf_stager_stage(GpfInputStager *stager, GpfBytes *input, GpfInputSlice *slice,
                          GError **error) {
  if (input->memory_type != GPF_MEMORY_HOST || input->size >= GPF_MIN_BORROWED_BYTES ||
      input->size == 0) {
    *slice = (GpfInputSlice){.block = gpf_bytes_ref(input), .size = input->size};
    return TRUE;
  }
  if (!suballocate(stager, &stager->host_staging_buffer, get_host_memory_type(stager), BLOCK_BYTES,
                   input->size, slice, error))
    return FALSE;
  memcpy(slice->block->data + slice->offset, input->data, input->size);
  return TRUE;
}

gboolean gpf_stager_can_upload(const GpfInputStager *stager, const GpfBytes *input) {
  return stager->backend == GPF_BACKEND_CUDA && input->memory_type == GPF_MEMORY_PINNED &&
         input->size > 0 && input->size <= stager->limits.max_bytes;
}

gboolean gpf_stager_start_upload(GpfInputStager *stager, GpfBytes *input, GError **error) {
  if (!stager->executor)
    stager->executor = gpf_executor_new(stager->context, GPF_BACKEND_CUDA, error);
  if (!stager->executor ||
      !suballocate(stager, &stager->device_staging_buffer, GPF_MEMORY_DEVICE,
                   stager->limits.max_bytes, input->size, &stager->upload, error))
    return FALSE;
  g_autoptr(GpfBytes) destination =
      gpf_bytes_slice(stager->upload.block, stager->upload.offset, stager->upload.size);
  if (!gpf_executor_start_upload(stager->executor, destination, input, error)) {
    gpf_bytes_unref(stager->upload.block);
    return FALSE;
  }
  stager->upload_source = gpf_bytes_ref(input);
  return TRUE;
}

gboolean gpf_stager_finish_upload(GpfInputStager *stager, GpfInputSlice *slice, GError **error) {
  *slice = (GpfInputSlice){};
  if (!stager->upload_source)
    return TRUE;
  gboolean succeeded = gpf_executor_wait(stager->executor, error);
  g_clear_pointer(&stager->upload_source, gpf_bytes_unref);
  if (succeeded)
    *slice = stager->upload;
  else
    gpf_bytes_unref(stager->upload.block);
  return succeeded;
}
