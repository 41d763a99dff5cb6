/* The decoder's back ends. Offsets are 32-bit, since they lie within one batch. */
#pragma once

#include "base64/grammar.h"
#include "gpf/codec.h"

G_BEGIN_DECLS

typedef struct {
  const guint8 *kinds; /* gpf_base64_classify_byte() as a table, on the host */
  gboolean strict;
  GpfBytes *input;
  const GpfStreamSegment *segments; /* as in a batch */
  guint segment_count;
  GpfBytes *output;

  /* Before decoding: the start state in the first segment. Afterwards: the final state, in segment
   * `end_count` or in the last one. */
  GpfBase64Reader reader;
  gsize *end_offsets; /* on the host: the output offset of each stream's end */
  guint end_count;
} GpfBase64DecodeJob;

static inline GpfBase64Text gpf_base64_get_segment_text(const GpfBase64DecodeJob *job,
                                                        guint index) {
  const GpfStreamSegment *segment = &job->segments[index];
  GpfBase64Text text = {job->kinds,
                        job->input->data + segment->offset,
                        (guint32)segment->size,
                        segment->position,
                        segment->last,
                        job->strict};
  return text;
}

typedef struct {
  /* Fails only if the back end does; invalid input sets `reader.status`. */
  gboolean (*decode)(GpfExecutor *executor, GpfBase64DecodeJob *job, GError **error);

  /* Summarizes the job's only segment from `*start_offset`, which it sets near the start, to its
   * end, or returns FALSE. nullptr if `decode` is fast enough for the next batch to wait for it. */
  gboolean (*prescan)(GpfExecutor *executor, const GpfBase64DecodeJob *job, guint32 *start_offset,
                      GpfBase64Reader *remainder);
} GpfBase64DecodeOps;

extern const GpfBase64DecodeOps gpf_base64_decode_cpu;
extern const GpfBase64DecodeOps gpf_base64_decode_cuda;

/* Decodes on the calling thread until the reader `state` stops or reaches the end of `text`. */
void gpf_base64_decode_text(const GpfBase64Text *text, GpfBase64Reader *state, guint8 *output);

/* Sets `error` from the reader's status. `position` is the stream offset of the reader's text. */
void gpf_base64_set_error(const GpfBase64Reader *reader, guint64 position, GError **error);

G_END_DECLS
