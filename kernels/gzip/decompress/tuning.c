#include "gzip/decompress/tuning.h"

#include "gpf/gzip_decompress.h"

/* The statistics of a smaller batch are not representative. */
static constexpr gsize MIN_SAMPLE_BYTES = 128 * GPF_KIB;
static constexpr guint TYPICAL_RATIO_PERCENT = 400;
static constexpr guint MAX_STORED_RATIO_PERCENT = 110;

/* About 900 blocks from zlib, which occupy every multiprocessor of a large GPU. */
static constexpr gsize GPU_BATCH_BYTES = 16 * GPF_MIB;
/* A batch needs up to 7 bytes for each byte of input, if its blocks are small. */
static constexpr gsize DEVICE_BUDGET_PER_BATCH_BYTE = 64;
/* Half of what the inflater can decode speculatively, since the compression ratio varies. */
static constexpr gsize CPU_BATCH_OUTPUT_BYTES = 14 * GPF_MIB;
static constexpr gsize CPU_BATCH_BYTES_PER_THREAD = 256 * GPF_KIB;
static constexpr gsize MAX_CPU_BATCH_BYTES = 4 * GPF_MIB;

/* The CPU time that the GPU saves. Dynamic blocks have a cost for each input and each output byte.
 * Stored blocks are only copied, and other blocks run on one core with either back end. */
static constexpr guint DYNAMIC_INPUT_COST = 32;
static constexpr guint DYNAMIC_OUTPUT_COST = 8;
static constexpr guint STORED_COST = 16;
static constexpr guint UNSPLITTABLE_COST = 1;
/* The typical input that one core decompresses during CUDA's initialization and shutdown. */
static constexpr guint64 BREAK_EVEN_BYTES_PER_CORE = 24 * GPF_MIB;

static guint get_dynamic_cost(guint ratio_percent) {
  return DYNAMIC_INPUT_COST + DYNAMIC_OUTPUT_COST * ratio_percent / 100;
}

void gpf_gzip_tuning_update(GpfGzipTuning *tuning, gsize input_size,
                            GpfInflaterStatistics statistics) {
  if (input_size < MIN_SAMPLE_BYTES)
    return;
  guint ratio_percent = 100 * statistics.output_size / input_size + 1;
  gboolean is_unsplittable = statistics.splittable_bits / 8 < input_size / 8;
  guint serial_cost = ratio_percent <= MAX_STORED_RATIO_PERCENT ? STORED_COST : UNSPLITTABLE_COST;
  g_atomic_int_set(&tuning->ratio_percent, ratio_percent);
  g_atomic_int_set(&tuning->is_unsplittable, is_unsplittable);
  g_atomic_int_set(&tuning->cost_per_byte,
                   is_unsplittable ? serial_cost : get_dynamic_cost(ratio_percent));
}

GpfBatchLimits gpf_gzip_tuning_get_batch_limits(const GpfGzipTuning *tuning,
                                                const GpfContext *context, GpfBackend backend) {
  GpfBatchLimits limits = {.max_segments = 4096};
  if (backend == GPF_BACKEND_CUDA) {
    gsize bytes_for_budget = gpf_context_get_device_budget(context) / DEVICE_BUDGET_PER_BATCH_BYTE;
    limits.max_in_flight = 3;
    limits.max_bytes = CLAMP(bytes_for_budget, GPF_MIB, GPU_BATCH_BYTES);
    return limits;
  }
  /* Until the ratio is known, assume a high one. */
  guint ratio_percent = g_atomic_int_get(&tuning->ratio_percent);
  gsize bytes_for_ratio =
      100 * CPU_BATCH_OUTPUT_BYTES / (ratio_percent ? ratio_percent : 2 * TYPICAL_RATIO_PERCENT);
  gsize bytes_for_threads = CPU_BATCH_BYTES_PER_THREAD * gpf_context_get_thread_count(context);
  limits.max_in_flight = 4;
  limits.max_bytes = CLAMP(MIN(bytes_for_ratio, MAX(bytes_for_threads, GPF_MIB)),
                           CPU_BATCH_BYTES_PER_THREAD, MAX_CPU_BATCH_BYTES);
  limits.max_inline_bytes = 16 * GPF_KIB;
  return limits;
}

/* The policy extrapolates from the first write, before any batch has been parsed. */
static guint guess_initial_cost(const GpfBytes *input) {
  GpfGzipHeader header;
  if (gpf_gzip_parse_header(input->data, input->size, &header, nullptr) &&
      header.size < input->size) {
    guint block_type = input->data[header.size] >> 1 & 3;
    if (block_type != GPF_BLOCK_DYNAMIC)
      return block_type == GPF_BLOCK_STORED ? STORED_COST : UNSPLITTABLE_COST;
  }
  return get_dynamic_cost(TYPICAL_RATIO_PERCENT);
}

guint64 gpf_gzip_tuning_estimate_cpu_cost(GpfGzipTuning *tuning, const GpfBytes *input) {
  if (g_atomic_int_get(&tuning->cost_per_byte) == 0 && input->size > 0)
    g_atomic_int_set(&tuning->cost_per_byte, guess_initial_cost(input));
  return (guint64)g_atomic_int_get(&tuning->cost_per_byte) * input->size;
}

guint64 gpf_gzip_get_break_even_cost(void) {
  return BREAK_EVEN_BYTES_PER_CORE * get_dynamic_cost(TYPICAL_RATIO_PERCENT) * gpf_get_cpu_count();
}
