/* Times the block sort alone: block_sort_rate FILE EXECUTORS BATCHES
 *
 * FILE is one batch, uploaded and run-length encoded before timing starts. Each executor sorts it
 * BATCHES times. Verifies the result by inverting it, and prints the seconds and the input
 * bytes. */
#include <stdio.h>

#include "../check/compress_kernels.h"
#include "../check/compress_reference.h"
#include "../check/support.h"
#include "bzip2/compress/backend.h"

typedef struct {
  GpfExecutor *executor;
  const GArray *blocks;
  GPtrArray *inputs;
  guint32 *origins;
} Sorter;

static gpointer sort_inputs(gpointer data) {
  Sorter *sorter = data;
  for (guint i = 0; i < sorter->inputs->len; i++)
    run_block_sort(sorter->executor, sorter->inputs->pdata[i], sorter->blocks, sorter->origins);
  return nullptr;
}

static double time_sorters(Sorter *sorters, guint executor_count) {
  GThread *threads[GPF_MAX_BATCHES_IN_FLIGHT];
  gint64 start = g_get_monotonic_time();
  for (guint i = 0; i < executor_count; i++)
    threads[i] = g_thread_new("sort", sort_inputs, &sorters[i]);
  for (guint i = 0; i < executor_count; i++)
    g_thread_join(threads[i]);
  return (g_get_monotonic_time() - start) / 1e6;
}

static void upload_inputs(Sorter *sorter, GBytes *block_data, guint count) {
  g_ptr_array_set_size(sorter->inputs, 0);
  for (guint i = 0; i < count; i++)
    g_ptr_array_add(sorter->inputs,
                    test_upload(sorter->executor, g_bytes_get_data(block_data, nullptr),
                                g_bytes_get_size(block_data)));
}

typedef struct {
  const Sorter *sorter;
  const guint8 *columns;
  const guint8 *block_data;
} Result;

static void check_block(gpointer data, gsize index) {
  const Result *result = data;
  BlockRange block = g_array_index(result->sorter->blocks, BlockRange, index);
  g_autofree guint8 *actual = invert_block_sort_reference(result->columns + block.start, block.size,
                                                          result->sorter->origins[index]);
  g_assert_cmpmem(actual, block.size, result->block_data + block.start, block.size);
}

static void check_results(const Sorter *sorters, guint executor_count, GBytes *block_data) {
  g_autoptr(GBytes) columns = test_download(sorters->inputs->pdata[0]);
  Result result = {sorters, g_bytes_get_data(columns, nullptr),
                   g_bytes_get_data(block_data, nullptr)};
  gpf_context_parallel_for(gpf_executor_get_context(sorters->executor), sorters->blocks->len,
                           check_block, &result);
  for (const Sorter *sorter = sorters; sorter < sorters + executor_count; sorter++) {
    for (guint i = 0; i < sorter->inputs->len; i++) {
      g_autoptr(GBytes) other = test_download(sorter->inputs->pdata[i]);
      g_assert_true(g_bytes_equal(other, columns));
    }
  }
}

static GBytes *make_block_data(GpfExecutor *executor, const char *data, gsize size,
                               GArray *blocks) {
  g_autoptr(GpfBytes) input = test_upload(executor, data, size);
  GpfBatch batch = {
      .executor = executor, input, &(GpfStreamSegment){.size = size, .last = TRUE}, 1};
  g_autoptr(GArray) input_sizes = g_array_new(FALSE, FALSE, sizeof(gsize));
  g_autoptr(GpfBytes) block_data =
      run_rle_encode(&batch, gpf_bz_get_block_limit(GPF_BZ_MAX_LEVEL), blocks, input_sizes);
  return test_download(block_data);
}

int main(int argc, char **argv) {
  g_autofree char *data = nullptr;
  gsize size = 0;
  guint64 executor_count = 0;
  guint64 batch_count = 0;
  if (argc != 4 || !g_file_get_contents(argv[1], &data, &size, nullptr) || size == 0 ||
      size > 256 * GPF_MIB ||
      !g_ascii_string_to_unsigned(argv[2], 10, 1, GPF_MAX_BATCHES_IN_FLIGHT, &executor_count,
                                  nullptr) ||
      !g_ascii_string_to_unsigned(argv[3], 10, 1, 100, &batch_count, nullptr)) {
    fprintf(stderr, "usage: %s FILE EXECUTORS BATCHES (FILE: up to 256 MiB)\n", argv[0]);
    return 2;
  }

  g_autoptr(GpfContext) context = gpf_context_new(0);
  g_autoptr(GError) error = nullptr;
  gpf_context_open_gpu(context, -1, G_MAXSIZE, &error);
  g_assert_no_error(error);
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(BlockRange));
  Sorter sorters[GPF_MAX_BATCHES_IN_FLIGHT] = {0};
  for (guint i = 0; i < executor_count; i++) {
    sorters[i] = (Sorter){gpf_executor_new(context, GPF_BACKEND_CUDA, &error), blocks,
                          g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref), nullptr};
    g_assert_no_error(error);
  }
  g_autoptr(GBytes) block_data = make_block_data(sorters->executor, data, size, blocks);

  for (guint i = 0; i < executor_count; i++) {
    sorters[i].origins = g_new(guint32, blocks->len);
    upload_inputs(&sorters[i], block_data, 1);
  }
  time_sorters(sorters, executor_count); /* warms up the memory pools */
  for (guint i = 0; i < executor_count; i++)
    upload_inputs(&sorters[i], block_data, batch_count);
  double seconds = time_sorters(sorters, executor_count);
  check_results(sorters, executor_count, block_data);
  printf("%.6f %" G_GUINT64_FORMAT "\n", seconds, size * executor_count * batch_count);

  for (guint i = 0; i < executor_count; i++) {
    g_ptr_array_unref(sorters[i].inputs);
    g_free(sorters[i].origins);
    gpf_executor_free(sorters[i].executor);
  }
  return 0;
}
