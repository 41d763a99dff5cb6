/* Stream framing of the compressor, and the state that passes from one batch to the next. */
#include "gpf/bzip2_compress.h"

#include "bzip2/compress/backend.h"
#include "bzip2/compress/cpu/pending_block.h"

/* Input that one core compresses while CUDA starts and shuts down: 40 MB/s for a third of a
 * second. */
#define BREAK_EVEN_BYTES_PER_CORE (13 * 1000 * 1000)

typedef struct {
  GpfCodec codec;
  GpfBzCompressState state;

  /* Accessed in GPF_SECTION_RESULT. */
  struct {
    guint32 combined_crc;
    guint emitted_magic_bits;
  } stream;
} Compressor;

/* The framing fields of one batch's output, during layout. */
typedef struct {
  GArray *fields;
  guint64 bit_count;
  guint emitted_bits; /* leading bits of the next field that an earlier batch emitted */
} Framing;

static void append_field(Framing *framing, guint32 value, guint bit_count) {
  bit_count -= framing->emitted_bits;
  framing->emitted_bits = 0;
  GpfBzField field = {framing->bit_count, value & ((UINT64_C(1) << bit_count) - 1), bit_count};
  g_array_append_val(framing->fields, field);
  framing->bit_count += bit_count;
}

static void append_magic_and_crc(Framing *framing, guint64 magic, guint32 crc) {
  append_field(framing, magic >> 32, GPF_BZ_MAGIC_BITS - 32);
  append_field(framing, magic, 32);
  append_field(framing, crc, GPF_BZ_CRC_BITS);
}

static guint get_padding_bits(const Framing *framing) {
  return -framing->bit_count % 8;
}

static void start_stream(Compressor *self, Framing *framing) {
  for (const char *character = GPF_BZ_STREAM_MAGIC; *character; character++)
    append_field(framing, *character, 8);
  append_field(framing, '0' + self->state.level, 8);
  self->stream.combined_crc = 0;
}

static void append_block(Compressor *self, Framing *framing, GpfBzBlock *block) {
  append_magic_and_crc(framing, GPF_BZ_BLOCK_MAGIC, block->crc);
  block->first_bit = framing->bit_count;
  framing->bit_count += block->bit_count;
  self->stream.combined_crc = gpf_bz_combine_crc(self->stream.combined_crc, block->crc);
}

static void end_stream(Compressor *self, Framing *framing) {
  append_magic_and_crc(framing, GPF_BZ_END_MAGIC, self->stream.combined_crc);
  framing->bit_count += get_padding_bits(framing);
}

/* An open stream always has pending input, so a block follows. The first bits of its magic fill the
 * last byte, so no batch has to wait for the bits of another. */
static void align_open_stream(Compressor *self, Framing *framing) {
  guint bit_count = get_padding_bits(framing);
  self->stream.emitted_magic_bits = framing->emitted_bits + bit_count;
  if (bit_count > 0)
    append_field(framing, GPF_BZ_BLOCK_MAGIC >> (GPF_BZ_MAGIC_BITS - bit_count), bit_count);
}

/* Sets each block's `first_bit`, and appends to `fields` and `stream_ends`. Returns the output size
 * in bytes. */
static gsize compute_layout(Compressor *self, const GpfBatch *batch, GArray *blocks, GArray *fields,
                            GArray *stream_ends) {
  Framing framing = {fields, 0, self->stream.emitted_magic_bits};
  guint next_block = 0;
  for (guint segment = 0; segment < batch->segment_count; segment++) {
    if (batch->segments[segment].position == 0)
      start_stream(self, &framing);
    while (next_block < blocks->len &&
           g_array_index(blocks, GpfBzBlock, next_block).segment == segment)
      append_block(self, &framing, &g_array_index(blocks, GpfBzBlock, next_block++));
    if (batch->segments[segment].last) {
      end_stream(self, &framing);
      gsize stream_end = framing.bit_count / 8;
      g_array_append_val(stream_ends, stream_end);
    }
  }
  align_open_stream(self, &framing);
  return framing.bit_count / 8;
}

/* Prepends the pending block to the input of `batch`, unless it passes from the CPU to the CPU.
 * `segment` is the storage for the batch's single, enlarged segment. */
static gboolean prepend_pending_input(GpfBzPendingBlock *pending, GpfBatch *batch,
                                      GpfStreamSegment *segment, GError **error) {
  if (gpf_executor_get_backend(batch->executor) == GPF_BACKEND_CUDA &&
      !gpf_bz_decode_pending_block(pending, gpf_executor_get_context(batch->executor), error))
    return FALSE;
  g_autoptr(GpfBytes) pending_input =
      pending->encoded.run_length == 0 ? g_steal_pointer(&pending->bytes) : nullptr;
  if (!pending_input) {
    gpf_bytes_ref(batch->input);
    return TRUE;
  }
  GpfBytes *slices[] = {pending_input, batch->input};
  *segment = batch->segments[0];
  segment->size += pending_input->size;
  batch->segments = segment;
  batch->input = gpf_executor_gather(batch->executor, slices, G_N_ELEMENTS(slices), error);
  return batch->input != nullptr;
}

/* Called inside GPF_SECTION_INPUT. */
static GpfBytes *compress_batch(Compressor *self, GpfBatch *batch, GpfBzJob *job,
                                const GpfBzCompressBackend *backend, GArray *stream_ends,
                                GError **error) {
  g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(GpfBzBlock));
  if (!backend->split_input(job, blocks))
    return nullptr;
  if (!batch->segments[0].last) { /* the last block may still grow */
    const GpfBzBlock *last_block = &g_array_index(blocks, GpfBzBlock, blocks->len - 1);
    if (!backend->defer_last_block(job, last_block))
      return nullptr;
    gpf_batch_set_buffered_bytes(batch, last_block->size);
    g_array_set_size(blocks, blocks->len - 1);
  }
  gpf_batch_leave(batch, GPF_SECTION_INPUT);

  if (blocks->len > 0 && !backend->encode_blocks(job, (GpfBzBlock *)blocks->data, blocks->len))
    return nullptr;

  if (!gpf_batch_enter(batch, GPF_SECTION_RESULT, error))
    return nullptr;
  g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(GpfBzField));
  gsize size = compute_layout(self, batch, blocks, fields, stream_ends);
  gpf_batch_leave(batch, GPF_SECTION_RESULT);

  return backend->write_output(job, &(GpfBzLayout){(GpfBzBlock *)blocks->data, blocks->len,
                                                   (GpfBzField *)fields->data, fields->len, size});
}

static const GpfBzCompressBackend *select_backend(GpfBackend backend) {
  return GPF_BACKEND_SELECT(backend, &gpf_bz_compress_cpu, &gpf_bz_compress_cuda);
}

static gboolean process_batch(GpfCodec *codec, GpfBatch *batch, GError **error) {
  Compressor *self = (Compressor *)codec;
  GpfBatch joined = *batch;
  GpfStreamSegment segment;
  if (!gpf_batch_enter(batch, GPF_SECTION_INPUT, error) ||
      !prepend_pending_input(&self->state.pending, &joined, &segment, error))
    return FALSE;

  const GpfBzCompressBackend *backend = select_backend(gpf_executor_get_backend(batch->executor));
  g_autoptr(GArray) stream_ends = g_array_new(FALSE, FALSE, sizeof(gsize));
  GpfBzJob *job = backend->create_job(&joined, &self->state, error);
  g_autoptr(GpfBytes) output = compress_batch(self, batch, job, backend, stream_ends, error);
  backend->free_job(job);
  gpf_bytes_unref(joined.input);
  return output &&
         gpf_batch_emit(batch, output, (gsize *)stream_ends->data, stream_ends->len, error);
}

static GpfBatchLimits get_batch_limits(const GpfCodec *codec, const GpfContext *context,
                                       GpfBackend backend) {
  return select_backend(backend)->get_batch_limits(context, &((const Compressor *)codec)->state);
}

static void free_compressor(GpfCodec *codec) {
  g_clear_pointer(&((Compressor *)codec)->state.pending.bytes, gpf_bytes_unref);
  g_free(codec);
}

GpfCodec *gpf_bzip2_compressor_new(guint block_size) {
  g_return_val_if_fail(block_size >= GPF_BZIP2_MIN_BLOCK_SIZE, nullptr);
  g_return_val_if_fail(block_size <= GPF_BZIP2_MAX_BLOCK_SIZE, nullptr);

  Compressor *self = g_new0(Compressor, 1);
  self->codec = (GpfCodec){
      get_batch_limits,
      process_batch,
      free_compressor,
      (guint64)gpf_get_cpu_count() * BREAK_EVEN_BYTES_PER_CORE,
      .state = {[GPF_SECTION_INPUT] = {&self->state.pending.encoded,
                                       sizeof self->state.pending.encoded,
                                       &self->state.pending.bytes},
                [GPF_SECTION_RESULT] = {.data = &self->stream, .size = sizeof self->stream}},
      .has_identical_backends = TRUE};
  self->state.level = block_size;
  return &self->codec;
}
