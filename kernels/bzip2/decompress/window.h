/* Scan results for one window: its magics, the prescans of its candidates, and a host copy of a few
 * bytes.
 *
 * A magic can occur by chance inside a block, so each is only a candidate. All candidates are
 * prescanned in parallel; the framing parser then selects those that are contiguous. */
#pragma once

#include "bzip2/decompress/backend.h"

typedef struct {
  GpfExecutor *executor;
  const GpfBzDecoder *decoder;
  GpfBytes *bytes;
  guint64 origin; /* offset of the window in the input, over all streams */
  GArray *magics; /* GpfBzMagic, ascending */

  GArray *spans;      /* GpfBzSpan: the candidates of the last prescan */
  GArray *prescans;   /* GpfBzPrescan for each span */
  GpfBytes *metadata; /* of the speculative prescan; nullptr if another was needed */

  GpfBzPrescan prescan; /* last result of gpf_bz_window_get_prescan() */
  GpfBytes *page;       /* host copy of part of the window, from `page_offset` */
  gsize page_offset;
} GpfBzWindow;

void gpf_bz_window_clear(GpfBzWindow *window);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GpfBzWindow, gpf_bz_window_clear)

/* Finds the magics, and prescans the candidates that may end after the first `tail` bytes. The
 * first four fields of `window` must be set. `is_stream_open` means that more input will follow. */
gboolean gpf_bz_window_scan(GpfBzWindow *window, gsize tail, gboolean is_stream_open,
                            GError **error);

/* The first magic that starts at or after `start` and ends at or before `end`, or nullptr. */
const GpfBzMagic *gpf_bz_window_find_magic(const GpfBzWindow *window, guint32 start, guint32 end);

/* The prescan of the candidate at `span.start`, valid until the next call. */
const GpfBzPrescan *gpf_bz_window_get_prescan(GpfBzWindow *window, GpfBzSpan span, GError **error);

/* A host copy of `size` bytes at `offset`, valid until the next call of any window function. */
const guint8 *gpf_bz_window_peek(GpfBzWindow *window, gsize offset, gsize size, GError **error);
