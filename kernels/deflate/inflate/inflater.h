/* The parallel inflater, for raw deflate streams (RFC 1951) without an index.
 *
 * An inflater handles one range of input, which may hold parts of many streams and other data
 * between them. It works in three steps:
 *
 * 1. The back end searches the input for block headers, and decodes speculatively from each. The
 *    results are chunks, whose matches may refer to a window that is not known yet.
 * 2. The host follows each stream from its start. Where a chunk starts at the current position, it
 *    appends that chunk. Elsewhere it runs the serial decoder, which also finds every error. So a
 *    false, missing or discarded chunk costs time, but never changes the result.
 * 3. The back end resolves the matches of all that was appended. */
#pragma once

#include "deflate/inflate/decoder.h"
#include "gpf/executor.h"

G_BEGIN_DECLS

/* With the window, what the inflater of the next range needs to continue a stream, on either back
 * end. */
typedef struct {
  GpfBlockState block;
  guint history_size; /* the stream's output so far, up to a window */

  /* The start of a header or symbol that the input ends in. */
  guint8 pending[GPF_INFLATE_MAX_HEADER_BYTES];
  guint pending_size;
  guint pending_bit_offset;
} GpfInflateCheckpoint;

/* Provides the GPF_DEFLATE_WINDOW_BYTES before a checkpoint, or nullptr on error. It may block. The
 * GPU calls it only in the middle of step 3, so that consecutive ranges overlap until then. */
typedef struct {
  const guint8 *(*get_window)(gpointer data, GError **error);
  gpointer data;
} GpfWindowSource;

/* Input in host memory. */
typedef struct {
  const guint8 *data;
  gsize size;
} GpfInputRange;

typedef struct {
  /* The ascending byte offsets at which streams are known to start; may be empty. */
  const gsize *stream_starts;
  guint stream_start_count;
  gboolean is_serial; /* skips step 1 on the CPU, for input that is unlikely to have chunks */

  /* For tests, which need many chunks and flushes from a small input; 0 for the default. */
  gsize task_bytes;
  gsize output_capacity;
} GpfInflaterOptions;

typedef struct {
  guint64 output_size;
  gsize chunk_count; /* appended */
  /* The input in chunks, and in dynamic blocks whose header is in this range. Only that can be
   * decoded speculatively. */
  guint64 splittable_bits;
} GpfInflaterStatistics;

typedef struct GpfInflater GpfInflater;

/* Runs step 1 on `input`, in any memory. The inflater then uses `executor` until it is freed. */
GpfInflater *gpf_inflater_new(GpfExecutor *executor, GpfBytes *input,
                              const GpfInflaterOptions *options, GError **error);
void gpf_inflater_free(GpfInflater *inflater);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpfInflater, gpf_inflater_free)

/* Sets `range` to some of the input from `offset` to `end_offset`, which is empty only if these are
 * equal. It is valid until the next call of a function of the inflater. */
gboolean gpf_inflater_map_input(GpfInflater *inflater, gsize offset, gsize end_offset,
                                GpfInputRange *range, GError **error);

/* Starts a stream at byte `offset`, which is not before any earlier position. */
void gpf_inflater_start_stream(GpfInflater *inflater, gsize offset);

/* Continues a stream at byte 0. Call it before anything is appended. `window_source` is used
 * until the first flush at the latest. */
gboolean gpf_inflater_resume_stream(GpfInflater *inflater, const GpfInflateCheckpoint *checkpoint,
                                    GpfWindowSource window_source, GError **error);

/* Runs step 2 on the input before byte `end_offset`, and never returns GPF_INFLATE_OK. After
 * GPF_INFLATE_OUTPUT_FULL, call gpf_inflater_flush() and then this again. */
GpfInflateStatus gpf_inflater_advance(GpfInflater *inflater, gsize end_offset, GError **error);

/* After the end of a stream, the offset of the next byte. Otherwise that of the header or symbol at
 * which decoding stopped, which is negative if it starts in an earlier range. */
gint64 gpf_inflater_get_offset(const GpfInflater *inflater);

/* The size of the output that was appended since the last flush. */
gsize gpf_inflater_get_output_size(const GpfInflater *inflater);

GpfInflaterStatistics gpf_inflater_get_statistics(const GpfInflater *inflater);

/* Call it directly after GPF_INFLATE_TRUNCATED. */
void gpf_inflater_save_checkpoint(const GpfInflater *inflater, GpfInflateCheckpoint *checkpoint);

/* Copies the last GPF_DEFLATE_WINDOW_BYTES of output. Only a flush may follow. On the CPU it does
 * not wait for step 3, so that the next range can be processed meanwhile. */
gboolean gpf_inflater_get_window(GpfInflater *inflater, guint8 *window, GError **error);

/* Runs step 3. Returns the output since the last flush as an array of non-empty GpfBytes in the
 * executor's memory, or nullptr on error. */
GPtrArray *gpf_inflater_flush(GpfInflater *inflater, GError **error);

G_END_DECLS
