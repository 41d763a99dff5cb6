/* Decodes a batch on the calling thread: runs of symbols in bulk, and the remainder per token. A
 * fast prescan of each batch lets several batches be decoded in parallel. */
#include "base64/decode.h"
#include "base64/groups.h"

/* A smaller batch is decoded in less time than waking another thread takes. */
#define MIN_PRESCAN_BYTES (256 * GPF_KIB)

static GpfBase64Run get_run(const GpfBase64Text *text, const GpfBase64Reader *reader) {
  return (GpfBase64Run){text->kinds, text->data + reader->offset, text->size - reader->offset,
                        reader->summary.alphabets & GPF_BASE64_ALPHABET_MASK};
}

/* Consumes a run, except for trailing symbols that may start a header. */
static void consume_run(const GpfBase64Text *text, GpfBase64Reader *reader, GpfBase64Extent run) {
  guint32 end = reader->offset + run.size;
  guint32 safe_end = end - MIN(run.size, GPF_BASE64_MAX_HEADER_SYMBOLS);
  while (safe_end < end && !gpf_base64_may_start_header(text, safe_end))
    safe_end++;
  for (; run.symbol_count > 0; end--) {
    guint kind = text->kinds[text->data[end - 1]];
    if (kind < GPF_BASE64_NON_SYMBOL && end <= safe_end) {
      gpf_base64_consume_symbols(text, reader, run.symbol_count, end - 1, kind);
      return;
    }
    run.symbol_count -= kind < GPF_BASE64_NON_SYMBOL;
  }
}

void gpf_base64_decode_text(const GpfBase64Text *text, GpfBase64Reader *state, guint8 *output) {
  GpfBase64Reader reader = *state;
  gboolean allows_bulk_decode = TRUE;
  while (reader.offset < text->size && gpf_base64_decode_token(text, &reader, output)) {
    if (!allows_bulk_decode || reader.summary.char_count % 4 > 0 ||
        !gpf_base64_is_after_symbol(text, &reader))
      continue;
    GpfBase64Extent run = gpf_base64_decode_groups(
        get_run(text, &reader), output + gpf_base64_get_output_size(&reader.summary));
    /* With `strict`, white space in the run is an error, which the per-token path reports. */
    allows_bulk_decode = !text->strict || run.size == run.symbol_count;
    if (allows_bulk_decode)
      consume_run(text, &reader, run);
  }
  *state = reader;
}

static gboolean decode_batch(GpfExecutor *executor, GpfBase64DecodeJob *job, GError **error) {
  job->reader.status = GPF_BASE64_OK;
  for (guint i = 0; i < job->segment_count && !job->reader.status; i++) {
    if (i > 0) {
      GpfBase64Reader next_reader = gpf_base64_make_reader();
      next_reader.summary = gpf_base64_combine_summaries(job->reader.summary, next_reader.summary);
      job->reader = next_reader;
    }
    GpfBase64Text text = gpf_base64_get_segment_text(job, i);
    gpf_base64_decode_text(&text, &job->reader, job->output->data);
    if (gpf_base64_finish_segment(&text, &job->reader))
      job->end_offsets[job->end_count++] = gpf_base64_get_output_size(&job->reader.summary);
  }
  return TRUE;
}

static gboolean prescan_batch(GpfExecutor *executor, const GpfBase64DecodeJob *job,
                              guint32 *start_offset, GpfBase64Reader *remainder) {
  GpfBase64Text text = gpf_base64_get_segment_text(job, 0);
  if (text.size < MIN_PRESCAN_BYTES ||
      gpf_context_get_thread_count(gpf_executor_get_context(executor)) == 1)
    return FALSE;

  *start_offset = 1;
  while (*start_offset < GPF_BASE64_MAX_HEADER_SIZE &&
         text.kinds[text.data[*start_offset - 1]] != GPF_BASE64_LINE_END)
    ++*start_offset;
  GpfBase64Reader reader = gpf_base64_make_reader_at(&text, *start_offset);
  *start_offset = reader.offset;
  while (reader.offset < text.size) {
    bool follows_block = reader.summary.encapsulation == GPF_BASE64_AFTER_PEM &&
                         !gpf_base64_is_space(text.kinds[text.data[reader.offset]]);
    /* A summary does not account for skipped text. */
    if (!gpf_base64_summarize_token(&text, &reader) ||
        (follows_block && reader.summary.last_kind != GPF_BASE64_PEM_BEGIN))
      return FALSE;
    if (gpf_base64_is_after_symbol(&text, &reader))
      consume_run(&text, &reader, gpf_base64_count_symbols(get_run(&text, &reader)));
  }
  *remainder = reader;
  return TRUE;
}

const GpfBase64DecodeOps gpf_base64_decode_cpu = {decode_batch, prescan_batch};
