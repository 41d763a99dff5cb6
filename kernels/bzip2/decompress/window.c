#include "bzip2/decompress/window.h"

/* Downloading this much takes about as long as downloading one byte. */
#define PAGE_BYTES (256 * GPF_KIB)

void gpf_bz_window_clear(GpfBzWindow *window) {
  g_clear_pointer(&window->bytes, gpf_bytes_unref);
  g_clear_pointer(&window->magics, g_array_unref);
  g_clear_pointer(&window->spans, g_array_unref);
  g_clear_pointer(&window->prescans, g_array_unref);
  g_clear_pointer(&window->metadata, gpf_bytes_unref);
  g_clear_pointer(&window->page, gpf_bytes_unref);
}

/* Index of the first element >= `key`, in an array sorted by the leading guint32 of its
 * elements. */
static guint find_lower_bound(GArray *array, guint32 key) {
  gsize stride = g_array_get_element_size(array);
  guint low = 0;
  for (guint high = array->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (*(const guint32 *)(array->data + middle * stride) < key)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static guint find_first_magic_index(const GpfBzWindow *window, guint32 position) {
  return find_lower_bound(window->magics, gpf_bz_make_magic(position, FALSE));
}

const GpfBzMagic *gpf_bz_window_find_magic(const GpfBzWindow *window, guint32 start, guint32 end) {
  guint index = find_first_magic_index(window, start);
  if (index == window->magics->len)
    return nullptr;
  const GpfBzMagic *magic = &g_array_index(window->magics, GpfBzMagic, index);
  return gpf_bz_get_magic_position(*magic) + GPF_BZ_MAGIC_BITS <= end ? magic : nullptr;
}

/* Prescans the candidates among the magics [`first`, `last`), up to the capacity of one call. */
static gboolean prescan_candidates(GpfBzWindow *window, guint first, guint last,
                                   GpfBytes **metadata, GError **error) {
  const GpfBzMagic *magics = (const GpfBzMagic *)window->magics->data;
  guint capacity =
      window->decoder->get_prescan_capacity(gpf_executor_get_context(window->executor));
  g_array_set_size(window->spans, 0);
  for (guint i = first; i < last && window->spans->len < capacity; i++) {
    if (gpf_bz_is_end_magic(magics[i]))
      continue;
    guint32 start = gpf_bz_get_magic_position(magics[i]);
    guint32 span_end = i + GPF_BZ_MAX_SPAN_MAGICS < window->magics->len
                           ? gpf_bz_get_magic_position(magics[i + GPF_BZ_MAX_SPAN_MAGICS])
                           : 8 * window->bytes->size;
    GpfBzSpan span = {start, MIN(span_end, start + 8 * GPF_BZ_MAX_CODED_BYTES)};
    g_array_append_val(window->spans, span);
  }
  g_array_set_size(window->prescans, window->spans->len);
  return window->spans->len == 0 ||
         window->decoder->prescan(window->executor, window->bytes,
                                  (const GpfBzSpan *)window->spans->data, window->spans->len,
                                  (GpfBzPrescan *)window->prescans->data, metadata, error);
}

static int compare_magics(gconstpointer a, gconstpointer b) {
  GpfBzMagic first = *(const GpfBzMagic *)a;
  GpfBzMagic second = *(const GpfBzMagic *)b;
  return (first > second) - (first < second);
}

gboolean gpf_bz_window_scan(GpfBzWindow *window, gsize tail, gboolean is_stream_open,
                            GError **error) {
  window->magics = g_array_new(FALSE, FALSE, sizeof(GpfBzMagic));
  window->spans = g_array_new(FALSE, FALSE, sizeof(GpfBzSpan));
  window->prescans = g_array_new(FALSE, FALSE, sizeof(GpfBzPrescan));
  if (!window->decoder->find_magics(window->executor, window->bytes, window->magics, error))
    return FALSE;
  g_array_sort(window->magics, compare_magics);

  /* A complete block is followed by a magic, so in an open stream the last candidate is
   * deferred. */
  guint count = window->magics->len;
  guint first_new = find_first_magic_index(window, 8 * tail - MIN(8 * tail, GPF_BZ_MAGIC_BITS - 1));
  return prescan_candidates(window,
                            first_new - MIN(first_new, window->decoder->lookback_magic_count),
                            count - (is_stream_open && count > 0), &window->metadata, error);
}

const GpfBzPrescan *gpf_bz_window_get_prescan(GpfBzWindow *window, GpfBzSpan span, GError **error) {
  g_autoptr(GpfBytes) round_metadata = nullptr;
  g_autoptr(GpfBytes) block_metadata = nullptr;
  guint index = find_lower_bound(window->spans, span.start);
  if (index == window->spans->len ||
      g_array_index(window->spans, GpfBzSpan, index).start != span.start) {
    g_clear_pointer(&window->metadata, gpf_bytes_unref);
    index = 0;
    if (!prescan_candidates(window, find_first_magic_index(window, span.start), window->magics->len,
                            &round_metadata, error))
      return nullptr;
  }

  window->prescan = g_array_index(window->prescans, GpfBzPrescan, index);
  if (window->prescan.status == GPF_BZ_TRUNCATED &&
      g_array_index(window->spans, GpfBzSpan, index).limit < span.limit) {
    g_clear_pointer(&window->metadata, gpf_bytes_unref);
    if (!window->decoder->prescan(window->executor, window->bytes, &span, 1, &window->prescan,
                                  &block_metadata, error))
      return nullptr;
  }
  /* The prescan may have continued into the next frame. */
  if (window->prescan.end > span.limit)
    window->prescan.status = GPF_BZ_TRUNCATED;
  return &window->prescan;
}

static gboolean contains_range(gsize outer_offset, gsize outer_size, gsize offset, gsize size) {
  return offset >= outer_offset && offset + size <= outer_offset + outer_size;
}

const guint8 *gpf_bz_window_peek(GpfBzWindow *window, gsize offset, gsize size, GError **error) {
  gsize lookahead_offset = window->prescan.end / 8;
  if (window->prescan.end > 0 &&
      contains_range(lookahead_offset, GPF_BZ_LOOKAHEAD_BYTES, offset, size))
    return window->prescan.lookahead_bytes + (offset - lookahead_offset);

  if (!window->page || !contains_range(window->page_offset, window->page->size, offset, size)) {
    g_autoptr(GpfBytes) page = gpf_bytes_slice(
        window->bytes, offset, MAX(size, MIN(PAGE_BYTES, window->bytes->size - offset)));
    g_clear_pointer(&window->page, gpf_bytes_unref);
    window->page = gpf_executor_download(window->executor, page, error);
    window->page_offset = offset;
  }
  return window->page ? window->page->data + (offset - window->page_offset) : nullptr;
}
