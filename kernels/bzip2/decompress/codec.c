/* Decompression of one batch: prepend the tail of the previous batch, prescan all candidates, parse
 * the framing, and decode the confirmed blocks. Only the first and third steps, both short, are
 * ordered between batches. */
#include "gpf/bzip2_decompress.h"

#include "bzip2/decompress/framing.h"

/* The CPU cost that one core completes during CUDA's start and shutdown, about 0.37 s. */
#define BREAK_EVEN_PER_CORE (18 * GPF_MIB)

/* Batches have few distinct sizes, so that they reuse each other's allocations. */
#define BATCH_SIZE_COUNT 32

typedef struct {
  GpfCodec codec;

  /* Accessed in GPF_SECTION_INPUT. */
  guint64 consumed_bytes; /* total input size so far */
  GpfBytes *tail;         /* the end of that input, long enough for any incomplete block */

  /* Accessed in GPF_SECTION_RESULT. */
  struct {
    GpfBzFraming framing;
    gboolean failed;
    gsize parsed_bytes; /* framing.position in bytes; atomic, read to trim the tail */
  } stream;
  guint block_bytes; /* recent input bytes per block, scaled to level 9, or 0; atomic */
} Decompressor;

/* The result of parsing one batch's framing, and how much of it has been emitted. */
typedef struct {
  GpfBatch *batch;
  GArray *blocks;       /* GpfBzBlock */
  GArray *segment_ends; /* guint: for each `last` segment, the block count up to its end */
  GPtrArray *warnings;  /* char *, or nullptr, for each segment */
  GError *error;        /* the error that follows the blocks, if any */
  guint emitted_blocks;
  guint emitted_segments;
} ParseResult;

static void clear_parse_result(ParseResult *result) {
  g_array_unref(result->blocks);
  g_array_unref(result->segment_ends);
  g_ptr_array_unref(result->warnings);
  g_clear_error(&result->error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParseResult, clear_parse_result)

static const GpfBzDecoder *select_decoder(GpfBackend backend) {
  return GPF_BACKEND_SELECT(backend, &gpf_bz_decoder_cpu, &gpf_bz_decoder_cuda);
}

static GpfBytes *slice_tail(GpfBytes *bytes, guint64 max_size) {
  gsize size = MIN(max_size, bytes->size);
  return gpf_bytes_slice(bytes, bytes->size - size, size);
}

/* Earlier batches may not have been parsed yet, so the tail can be longer than needed. */
static gboolean open_window(Decompressor *self, GpfBatch *batch, GpfBzWindow *window,
                            GError **error) {
  if (!gpf_batch_enter(batch, GPF_SECTION_INPUT, error))
    return FALSE;
  g_autoptr(GpfBytes) tail = nullptr;
  if (self->tail)
    tail = slice_tail(self->tail, self->consumed_bytes -
                                      (gsize)g_atomic_pointer_get(&self->stream.parsed_bytes));
  g_clear_pointer(&self->tail, gpf_bytes_unref);

  window->bytes =
      tail ? gpf_executor_gather(batch->executor, (GpfBytes *[]){tail, batch->input}, 2, error)
           : gpf_bytes_ref(batch->input);
  if (!window->bytes)
    return FALSE;
  self->consumed_bytes += batch->input->size;
  window->origin = self->consumed_bytes - window->bytes->size;
  if (!batch->segments[0].last)
    self->tail = slice_tail(window->bytes, GPF_BZ_MAX_CODED_BYTES + 1);
  gpf_batch_leave(batch, GPF_SECTION_INPUT);
  return TRUE;
}

static void update_block_bytes(Decompressor *self, const GArray *blocks) {
  guint64 bits = 0;
  guint64 levels = 0;
  for (guint i = 0; i < blocks->len; i++) {
    const GpfBzBlock *block = &g_array_index(blocks, GpfBzBlock, i);
    bits += block->end - block->start;
    levels += block->level;
  }
  if (levels > 0)
    g_atomic_int_set(&self->block_bytes, bits / 8 * GPF_BZ_MAX_LEVEL / levels);
}

static gboolean parse_framing(Decompressor *self, GpfBzWindow *window, ParseResult *result,
                              GError **error) {
  GpfBatch *batch = result->batch;
  if (!gpf_batch_enter(batch, GPF_SECTION_RESULT, error))
    return FALSE;
  if (self->stream.failed) {
    g_set_error_literal(error, GPF_ERROR, GPF_ERROR_CANCELLED,
                        "Cancelled: an earlier batch is corrupt.");
    return FALSE;
  }

  gsize tail = window->bytes->size - batch->input->size;
  for (guint i = 0; i < batch->segment_count && !self->stream.failed; i++) {
    const GpfStreamSegment *segment = &batch->segments[i];
    char *warning = nullptr;
    self->stream.failed = !gpf_bz_framing_parse(&self->stream.framing, window, segment,
                                                tail + segment->offset + segment->size,
                                                result->blocks, &warning, &result->error);
    if (segment->last && !self->stream.failed)
      g_array_append_val(result->segment_ends, result->blocks->len);
    g_ptr_array_add(result->warnings, warning);
  }

  update_block_bytes(self, result->blocks);
  gsize parsed_bytes = self->stream.framing.position / 8;
  g_atomic_pointer_set(&self->stream.parsed_bytes, parsed_bytes);
  gboolean has_buffered_input =
      !batch->segments[0].last && self->stream.framing.state != GPF_BZ_AFTER_STREAMS;
  gpf_batch_set_buffered_bytes(
      batch, has_buffered_input ? window->origin + window->bytes->size - parsed_bytes : 0);
  gpf_batch_leave(batch, GPF_SECTION_RESULT);
  return TRUE;
}

/* Converts the end offsets of blocks to those of segments, and emits `output`. */
static gboolean emit_blocks(gpointer data, GpfBytes *output, const gsize *block_ends,
                            guint block_count, GError **error) {
  ParseResult *result = data;
  g_autoptr(GArray) ends = g_array_new(FALSE, FALSE, sizeof(gsize));
  for (; result->emitted_segments < result->segment_ends->len; result->emitted_segments++) {
    guint blocks = g_array_index(result->segment_ends, guint, result->emitted_segments) -
                   result->emitted_blocks;
    if (blocks > block_count)
      break;
    gsize end = blocks > 0 ? block_ends[blocks - 1] : 0;
    g_array_append_val(ends, end);
  }
  result->emitted_blocks += block_count;
  return (output->size == 0 && ends->len == 0) ||
         gpf_batch_emit(result->batch, output, (const gsize *)ends->data, ends->len, error);
}

/* Segments that end before the first block must be emitted even if it is corrupt or absent. */
static gboolean emit_empty_segments(ParseResult *result, GError **error) {
  g_autoptr(GpfBytes) empty_output = gpf_bytes_wrap("", 0, nullptr, nullptr);
  return emit_blocks(result, empty_output, nullptr, 0, error);
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Decompressor *self = (Decompressor *)codec;
  g_auto(GpfBzWindow)
      window = {.executor = batch->executor,
                .decoder = select_decoder(gpf_executor_get_backend(batch->executor))};
  g_auto(ParseResult) result = {.batch = batch,
                                .blocks = g_array_new(FALSE, FALSE, sizeof(GpfBzBlock)),
                                .segment_ends = g_array_new(FALSE, FALSE, sizeof(guint)),
                                .warnings = g_ptr_array_new_with_free_func(g_free)};
  if (!open_window(self, batch, &window, error) ||
      !gpf_bz_window_scan(&window, window.bytes->size - batch->input->size,
                          !batch->segments[0].last, error) ||
      !parse_framing(self, &window, &result, error) || !emit_empty_segments(&result, error))
    return FALSE;

  GpfBzJob job = {.executor = batch->executor,
                  .window = window.bytes,
                  .metadata = window.metadata,
                  .blocks = (const GpfBzBlock *)result.blocks->data,
                  .block_count = result.blocks->len,
                  .emit = emit_blocks,
                  .data = &result};
  if (!window.decoder->decode(&job, error))
    return FALSE;
  for (guint i = 0; i < result.warnings->len; i++)
    if (result.warnings->pdata[i])
      gpf_batch_warn(batch, i, "%s", (const char *)result.warnings->pdata[i]);
  if (!result.error)
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&result.error));
  return FALSE;
}

/* A batch that exceeds its executor's memory budget can continue only while it is next to emit, and
 * then overlaps no other batch. So highly compressed data gets smaller batches. */
static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  const GpfBzDecoder *decoder = select_decoder(backend);
  GpfBatchLimits limits = decoder->get_batch_limits(context);
  guint64 block_bytes = g_atomic_int_get(&((const Decompressor *)codec)->block_bytes);
  guint64 target_bytes = block_bytes * decoder->get_target_block_count(context);
  gsize granularity = limits.max_bytes / BATCH_SIZE_COUNT;
  if (block_bytes > 0)
    limits.max_bytes = MIN(limits.max_bytes, (target_bytes / granularity + 1) * granularity);
  return limits;
}

static void free_decompressor(GpfCodec *codec) {
  Decompressor *self = (Decompressor *)codec;
  g_clear_pointer(&self->tail, gpf_bytes_unref);
  g_free(self);
}

static guint64 estimate_cpu_cost(GpfCodec *codec, const GpfBytes *input, gconstpointer descriptor) {
  return gpf_bzip2_estimate_cpu_cost(input);
}

GpfCodec *gpf_bzip2_decompressor_new(void) {
  Decompressor *self = g_new0(Decompressor, 1);
  self->codec = (GpfCodec){
      get_batch_limits,
      process_batch,
      free_decompressor,
      BREAK_EVEN_PER_CORE * gpf_get_cpu_count(),
      .estimate_cpu_cost = estimate_cpu_cost,
      .has_identical_backends = TRUE,
      .state = {
          [GPF_SECTION_INPUT] = {&self->consumed_bytes, sizeof self->consumed_bytes, &self->tail},
          [GPF_SECTION_RESULT] = {.data = &self->stream, .size = sizeof self->stream}}};
  return &self->codec;
}
