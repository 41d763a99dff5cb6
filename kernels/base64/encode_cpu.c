/* Encodes a batch on the calling thread. Several batches run in parallel. */
#include <string.h>

#include "base64/encode.h"
#include "base64/groups.h"

/* Wrapped text is encoded in chunks that fit the L1 cache, and then copied into lines. */
#define GROUPS_PER_CHUNK 2048

/* Appends symbols and line breaks. `*line_capacity` is the number of symbols that the current line
 * can still hold. */
static guint8 *append_wrapped(const GpfBase64EncodeParameters *parameters, const guint8 *symbols,
                              gsize symbol_count, gsize *line_capacity, guint8 *destination) {
  gsize line_size = *line_capacity;
  for (; symbol_count > line_size; line_size = parameters->line_length) {
    memcpy(destination, symbols, line_size);
    destination[line_size] = '\r';
    destination += line_size + parameters->break_size;
    destination[-1] = '\n';
    symbols += line_size;
    symbol_count -= line_size;
  }
  memcpy(destination, symbols, symbol_count);
  *line_capacity = line_size - symbol_count;
  return destination + symbol_count;
}

static void encode_lines(const GpfBase64EncodeParameters *parameters, const guint8 *bytes,
                         gsize group_count, gsize line_capacity, guint8 *destination) {
  if (4 * group_count <= line_capacity) {
    gpf_base64_encode_groups(bytes, group_count, parameters->alphabet, destination);
    return;
  }
  for (gsize first_group = 0; first_group < group_count; first_group += GROUPS_PER_CHUNK) {
    _Alignas(GPF_ALIGNMENT) guint8 symbols[4 * GROUPS_PER_CHUNK];
    gsize chunk_group_count = MIN(GROUPS_PER_CHUNK, group_count - first_group);
    gpf_base64_encode_groups(bytes + 3 * first_group, chunk_group_count, parameters->alphabet,
                             symbols);
    destination =
        append_wrapped(parameters, symbols, 4 * chunk_group_count, &line_capacity, destination);
  }
}

static void encode_bytewise(const GpfBase64EncodeJob *job, const GpfBase64Span *span, guint32 begin,
                            guint32 end) {
  for (guint32 offset = begin; offset < end; offset++)
    job->output->data[offset] =
        gpf_base64_encode_byte_at(job->parameters, span, job->input->data, offset);
}

/* Encodes the groups that lie entirely in the batch's input in bulk, and the remainder bytewise. */
static void encode_span(const GpfBase64EncodeJob *job, const GpfBase64Span *span) {
  const GpfBase64EncodeParameters *parameters = job->parameters;
  guint32 first_group = span->carried_count > 0;
  guint32 end_group = span->byte_count / 3;
  if (first_group >= end_group) {
    encode_bytewise(job, span, span->begin, span->end);
    return;
  }
  guint32 bulk_offset = gpf_base64_get_symbol_offset(parameters, span, 4 * first_group);
  encode_bytewise(job, span, span->begin, bulk_offset);
  encode_lines(parameters,
               job->input->data + span->input_offset + (3 * first_group - span->carried_count),
               end_group - first_group,
               parameters->line_length - (span->column + 4 * first_group) % parameters->line_length,
               job->output->data + bulk_offset);
  encode_bytewise(job, span, gpf_base64_get_symbol_offset(parameters, span, 4 * end_group - 1) + 1,
                  span->end);
}

static gboolean encode_batch(GpfExecutor *executor, const GpfBase64EncodeJob *job, GError **error) {
  for (guint i = 0; i < job->span_count; i++)
    encode_span(job, &job->spans[i]);
  return TRUE;
}

const GpfBase64EncodeOps gpf_base64_encode_cpu = {encode_batch};
