/* CPU back end: distributes the blocks of a batch over the worker threads, in bounded memory. A
 * thread decodes whole blocks, or parts of blocks if there are fewer blocks than threads. */
#include "bzip2/decompress/cpu_block.h"
#include "bzip2/decompress/search.h"

/* One batch is emitted, one waits for its last block, and the others keep the cores busy. */
#define MAX_IN_FLIGHT 4
/* Limits the working memory of a batch, which is 5 to 8 MiB for each thread. */
#define MAX_BATCH_THREADS 32
/* With fewer blocks, a batch's fixed costs are significant. */
#define MIN_TARGET_BLOCK_COUNT 8
/* The compressed size of a block of typical data, with a margin. */
#define BATCH_BYTES_PER_BLOCK (256 * GPF_KIB)
/* A batch drops the symbols that exceed this, and decodes them again later. */
#define SYMBOL_BUDGET (32 * GPF_MIB)
/* A batch starts no more blocks while its output exceeds this. */
#define OUTPUT_BUDGET (40 * GPF_MIB)
/* About a quarter of a millisecond of searching. */
#define SEARCH_SLICE_BYTES (2 * GPF_MIB)
/* Less work than this takes less time than starting the worker threads. */
#define MIN_PARALLEL_PRESCAN_BYTES (64 * GPF_KIB)
#define MIN_PARALLEL_BLOCK_BYTES (128 * GPF_KIB)
/* A smaller part takes less time than waking a thread for each stage. */
#define MIN_PART_SYMBOLS 60000

static guint get_thread_count(const GpfContext *context) {
  return MIN(gpf_context_get_thread_count(context), MAX_BATCH_THREADS);
}

static guint get_target_block_count(const GpfContext *context) {
  return MAX(get_thread_count(context), MIN_TARGET_BLOCK_COUNT);
}

static GpfBatchLimits get_batch_limits(const GpfContext *context) {
  return (GpfBatchLimits){.max_in_flight = MAX_IN_FLIGHT,
                          .max_bytes = get_target_block_count(context) * BATCH_BYTES_PER_BLOCK,
                          .max_segments = 256};
}

static guint get_prescan_capacity(const GpfContext *context) {
  return 4096;
}

typedef struct {
  const GpfBytes *window;
  GMutex lock;
  GArray *magics;
} Search;

static void search_slice(gpointer data, gsize slice_index) {
  Search *search = data;
  g_autoptr(GArray) found = gpf_bz_find_magics(search->window, slice_index * SEARCH_SLICE_BYTES,
                                               (slice_index + 1) * SEARCH_SLICE_BYTES);
  g_mutex_lock(&search->lock);
  g_array_append_vals(search->magics, found->data, found->len);
  g_mutex_unlock(&search->lock);
}

static gboolean find_magics(GpfExecutor *executor, GpfBytes *window, GArray *magics,
                            GError **error) {
  Search search = {.window = window, .magics = magics};
  g_mutex_init(&search.lock);
  gpf_context_parallel_for(gpf_executor_get_context(executor),
                           (window->size + SEARCH_SLICE_BYTES - 1) / SEARCH_SLICE_BYTES,
                           search_slice, &search);
  g_mutex_clear(&search.lock);
  return TRUE;
}

/* The metadata of a prescan. */
typedef struct {
  guint count;
  GpfBzSymbols symbols[];
} SymbolArray;

static void free_symbol_array(gpointer data) {
  SymbolArray *array = data;
  for (guint i = 0; i < array->count; i++)
    g_clear_pointer(&array->symbols[i].bytes, gpf_bytes_unref);
  g_free(array);
}

static GpfBytes *create_metadata(guint count) {
  gsize size = count * sizeof(GpfBzSymbols);
  SymbolArray *array = g_malloc0(sizeof(SymbolArray) + size);
  array->count = count;
  return gpf_bytes_wrap(array->symbols, size, free_symbol_array, array);
}

typedef struct {
  GpfExecutor *executor;
  const GpfBytes *window;
  const GpfBzSpan *spans;
  GpfBzPrescan *prescans;
  GpfBzSymbols *symbols;
  gsize symbol_bytes; /* atomic */
  GError *error;      /* atomic */
} PrescanJob;

static void prescan_span(gpointer data, gsize index) {
  PrescanJob *job = data;
  GpfBzSymbols *symbols = &job->symbols[index];
  GError *error = nullptr;
  if (!gpf_bz_decode_symbols(job->executor, job->window, job->spans[index], &job->prescans[index],
                             symbols, &error) &&
      !g_atomic_pointer_compare_and_exchange(&job->error, nullptr, error))
    g_error_free(error);
  job->prescans[index].metadata_offset = index * sizeof(GpfBzSymbols);
  if (symbols->bytes &&
      (gsize)g_atomic_pointer_add(&job->symbol_bytes, symbols->bytes->size) > SYMBOL_BUDGET)
    g_clear_pointer(&symbols->bytes, gpf_bytes_unref);
}

static gboolean prescan(GpfExecutor *executor, GpfBytes *window, const GpfBzSpan *spans,
                        guint count, GpfBzPrescan *prescans, GpfBytes **metadata, GError **error) {
  *metadata = create_metadata(count);
  PrescanJob job = {.executor = executor,
                    .window = window,
                    .spans = spans,
                    .prescans = prescans,
                    .symbols = (GpfBzSymbols *)(*metadata)->data};
  if (window->size >= MIN_PARALLEL_PRESCAN_BYTES)
    gpf_context_parallel_for(gpf_executor_get_context(executor), count, prescan_span, &job);
  else
    for (guint i = 0; i < count; i++)
      prescan_span(&job, i);
  if (job.error)
    g_propagate_error(error, job.error);
  return !job.error;
}

/* The blocks that are decoded before any of them is emitted: a prefix of `tasks`. */
typedef struct {
  GpfBzBlockTask *tasks;
  guint task_count;
  guint claimed_count;  /* atomic; may exceed `task_count` */
  gsize retained_bytes; /* atomic */
} Round;

static void decode_next_blocks(gpointer data, gsize thread_index) {
  Round *round = data;
  while ((gsize)g_atomic_pointer_get(&round->retained_bytes) < OUTPUT_BUDGET) {
    guint index = g_atomic_int_add(&round->claimed_count, 1);
    if (index >= round->task_count)
      return;
    gpf_bz_decode_block(&round->tasks[index]);
    g_atomic_pointer_add(&round->retained_bytes, round->tasks[index].retained_bytes);
  }
}

/* Gives each block a share of the threads by its symbol count. Returns TRUE if any has several. */
static gboolean split_blocks(GpfBzBlockTask *tasks, guint task_count, guint thread_count) {
  if (task_count > thread_count)
    return FALSE;
  guint32 symbol_count = 0;
  for (guint i = 0; i < task_count; i++)
    symbol_count += tasks[i].block->symbol_count;
  guint32 part_symbols = MAX(symbol_count / thread_count, MIN_PART_SYMBOLS);
  gboolean is_split = FALSE;
  for (guint i = 0; i < task_count; i++) {
    guint part_count = (tasks[i].block->symbol_count + part_symbols / 4) / part_symbols;
    tasks[i].part_count = CLAMP(part_count, 1, GPF_BZ_MAX_PARTS);
    is_split |= part_count > 1;
  }
  return is_split;
}

static gboolean is_small_job(const GpfBzJob *job) {
  gsize size = 0;
  for (guint i = 0; i < job->block_count && size < MIN_PARALLEL_BLOCK_BYTES; i++)
    size +=
        MAX(job->blocks[i].symbol_count, gpf_bz_estimate_length(job->window, job->blocks[i].start));
  return size < MIN_PARALLEL_BLOCK_BYTES;
}

/* Returns the number of tasks that it has decoded, at least 1. */
static guint decode_round(GpfBzBlockTask *tasks, guint task_count) {
  GpfContext *context = gpf_executor_get_context(tasks->job->executor);
  gboolean is_small = is_small_job(tasks->job);
  if (!is_small && split_blocks(tasks, task_count, get_thread_count(context))) {
    gpf_bz_decode_blocks_by_stage(tasks, task_count);
    return task_count;
  }
  Round round = {.tasks = tasks, .task_count = task_count};
  gpf_context_parallel_for(context, is_small ? 1 : MIN(task_count, MAX_BATCH_THREADS),
                           decode_next_blocks, &round);
  return MIN(round.claimed_count, task_count);
}

static GpfBzSymbols *find_symbols(const GpfBzJob *job, const GpfBzBlock *block) {
  GpfBzSymbols *symbols =
      job->metadata ? (GpfBzSymbols *)(job->metadata->data + block->metadata_offset) : nullptr;
  return symbols && symbols->bytes ? symbols : nullptr;
}

static gboolean decode(const GpfBzJob *job, GError **error) {
  const guint task_count = job->block_count;
  g_autofree GpfBzBlockTask *tasks = g_new(GpfBzBlockTask, task_count);
  for (guint i = 0; i < task_count; i++)
    tasks[i] = (GpfBzBlockTask){.job = job,
                                .block = &job->blocks[i],
                                .symbols = find_symbols(job, &job->blocks[i]),
                                .part_count = 1};

  gboolean ok = TRUE;
  guint decoded_count = 0;
  for (guint i = 0; i < task_count && (ok || i < decoded_count); i++) {
    if (i == decoded_count)
      decoded_count += decode_round(tasks + i, task_count - i);
    ok = ok && gpf_bz_emit_block(&tasks[i], error);
    gpf_bz_clear_block_task(&tasks[i]);
  }
  return ok;
}

const GpfBzDecoder gpf_bz_decoder_cpu = {
    .get_batch_limits = get_batch_limits,
    .get_target_block_count = get_target_block_count,
    .lookback_magic_count = 1,
    .get_prescan_capacity = get_prescan_capacity,
    .find_magics = find_magics,
    .prescan = prescan,
    .decode = decode,
};
