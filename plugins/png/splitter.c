#include "png/splitter.h"

#include <string.h>

#include "gpf/png_decode.h"

/* The length and type of IHDR, which follow the signature. */
#define IHDR_PREFIX "\0\0\0\rIHDR"
#define IHDR_PREFIX_SIZE 8
#define FILE_PREFIX_SIZE (GPF_PNG_SIGNATURE_SIZE + IHDR_PREFIX_SIZE)

/* Either half of the prefix suffices, so that a file with a corrupt start is not skipped. */
static bool is_file_start(const guint8 *data) {
  return memcmp(data, GPF_PNG_SIGNATURE, GPF_PNG_SIGNATURE_SIZE) == 0 ||
         memcmp(data + GPF_PNG_SIGNATURE_SIZE, IHDR_PREFIX, IHDR_PREFIX_SIZE) == 0;
}

/* Advances `start` to the next file. Returns whether `data` holds its first `scan_offset` bytes and
 * those are all that the decoder needs. */
static bool find_file(GstGpfPngSplitter *self, const guint8 *data, gsize size, gsize *start) {
  while (self->is_between_files) {
    if (size - *start < FILE_PREFIX_SIZE)
      return false;
    self->is_between_files = !is_file_start(data + *start);
    *start += self->is_between_files;
    self->has_skipped_data |= self->is_between_files;
  }
  return gpf_png_find_end(data + *start, size - *start, &self->scan_offset);
}

static GstBuffer *take_pending_bytes(GstGpfPngSplitter *self) {
  gsize size = self->pending->len;
  GstBuffer *buffer =
      gst_buffer_new_wrapped(g_byte_array_free(g_steal_pointer(&self->pending), FALSE), size);
  GST_BUFFER_PTS(buffer) = self->pending_pts;
  return buffer;
}

/* Queues the files in `buffer`. If `has_file`, find_file() has already found one at its start. */
static void split_buffer(GstGpfPngSplitter *self, GstBuffer *buffer, const guint8 *data, gsize size,
                         bool has_file) {
  gsize start = 0;
  for (; has_file || find_file(self, data, size, &start); has_file = false) {
    gsize file_size = self->scan_offset;
    g_queue_push_tail(&self->files,
                      file_size == size
                          ? gst_buffer_ref(buffer)
                          : gst_buffer_copy_region(buffer, GST_BUFFER_COPY_ALL, start, file_size));
    start += file_size;
    self->previous_file_size = file_size;
    self->is_between_files = true;
    self->scan_offset = 0;
  }
  if (start == size)
    return;
  /* The files of a stream have similar sizes, so this usually avoids a reallocation. */
  self->pending = g_byte_array_sized_new(self->previous_file_size);
  self->pending_pts = start == 0 ? GST_BUFFER_PTS(buffer) : GST_CLOCK_TIME_NONE;
  g_byte_array_append(self->pending, data + start, size - start);
}

static void append_bytes(GstGpfPngSplitter *self, const guint8 *data, gsize size) {
  g_byte_array_append(self->pending, data, size);
  gsize start = 0;
  bool has_file = find_file(self, self->pending->data, self->pending->len, &start);
  if (start > 0) {
    g_byte_array_remove_range(self->pending, 0, start);
    self->pending_pts = GST_CLOCK_TIME_NONE;
  }
  if (!has_file)
    return;
  const guint8 *joined_data = self->pending->data;
  g_autoptr(GstBuffer) joined = take_pending_bytes(self);
  split_buffer(self, joined, joined_data, gst_buffer_get_size(joined), true);
}

gboolean gst_gpf_png_splitter_push(GstGpfPngSplitter *self, GstBuffer *buffer, GError **error) {
  gsize size = gst_buffer_get_size(buffer);
  if (size + (self->pending ? self->pending->len : 0) > GPF_MAX_FRAME_BYTES) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT, "The file exceeds the limit of 2 GiB.");
    return FALSE;
  }
  GstMapInfo map;
  if (!gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_MEMORY, "An input buffer cannot be mapped to be read.");
    return FALSE;
  }
  if (self->pending)
    append_bytes(self, map.data, size);
  else if (size > 0)
    split_buffer(self, buffer, map.data, size, false);
  gst_buffer_unmap(buffer, &map);
  return TRUE;
}

void gst_gpf_png_splitter_finish(GstGpfPngSplitter *self) {
  if (self->pending) {
    gsize size = self->pending->len;
    if (!self->is_between_files ||
        memcmp(self->pending->data, GPF_PNG_SIGNATURE, MIN(size, GPF_PNG_SIGNATURE_SIZE)) == 0)
      g_queue_push_tail(&self->files, take_pending_bytes(self));
    else
      self->has_skipped_data = true;
  }
  g_clear_pointer(&self->pending, g_byte_array_unref);
  self->is_between_files = false;
  self->scan_offset = 0;
}

void gst_gpf_png_splitter_reset(GstGpfPngSplitter *self) {
  g_queue_clear_full(&self->files, (GDestroyNotify)gst_buffer_unref);
  g_clear_pointer(&self->pending, g_byte_array_unref);
  *self = (GstGpfPngSplitter){};
}
