#include "scheduler/input_queue.h"

static void clear_slice(gpointer slice) {
  g_clear_pointer(&((GpfInputSlice *)slice)->block, gpf_bytes_unref);
}

static GpfInputSlice copy_slice(GpfInputSlice slice) {
  if (slice.block)
    gpf_bytes_ref(slice.block);
  return slice;
}

GArray *gpf_input_slices_new(void) {
  GArray *slices = g_array_new(FALSE, FALSE, sizeof(GpfInputSlice));
  g_array_set_clear_func(slices, clear_slice);
  return slices;
}

static GpfInputSlice *get_slice(const GpfInputQueue *queue, guint index) {
  return &g_array_index(queue->slices, GpfInputSlice, index);
}

static gboolean can_merge(const GpfInputSlice *slice, const GpfInputSlice *next) {
  return !slice->ends_stream && (next->size == 0 || (next->block == slice->block &&
                                                     next->offset == slice->offset + slice->size));
}

void gpf_input_queue_append(GpfInputQueue *queue, GpfInputSlice slice) {
  queue->size += slice.size;
  queue->stream_end_count += slice.ends_stream ? 1 : 0;

  GpfInputSlice *last = queue->slices->len ? get_slice(queue, queue->slices->len - 1) : nullptr;
  if (last && can_merge(last, &slice)) {
    last->size += slice.size;
    last->ends_stream = slice.ends_stream;
    clear_slice(&slice);
  } else {
    g_array_append_val(queue->slices, slice);
  }
}

/* Whether the stream that starts at slice `index` ends within `capacity` bytes, and may join the
 * batch that starts at slice 0. */
static gboolean can_add_stream(const GpfInputQueue *queue, const GpfCodec *codec, guint index,
                               gsize capacity) {
  for (; index < queue->slices->len && get_slice(queue, index)->size <= capacity; index++) {
    const GpfInputSlice *slice = get_slice(queue, index);
    if (slice->ends_stream)
      return !codec->can_share_batch ||
             codec->can_share_batch(get_slice(queue, 0)->descriptor, slice->descriptor);
    capacity -= slice->size;
  }
  return FALSE;
}

/* Takes a frame, or up to `capacity` bytes of one stream. Advances `index` past consumed slices. */
static GpfStreamSegment take_segment(GpfInputQueue *queue, guint *index, gsize capacity,
                                     GArray *slices) {
  GpfStreamSegment segment = {.position = queue->position};
  for (; *index < queue->slices->len && !segment.last; ++*index) {
    GpfInputSlice *slice = get_slice(queue, *index);
    GpfInputSlice head = copy_slice(*slice);
    if (!slice->descriptor)
      head.size = MIN(slice->size, capacity - segment.size);
    slice->offset += head.size;
    slice->size -= head.size;
    segment.size += head.size;
    segment.last = head.ends_stream = slice->ends_stream && slice->size == 0;
    if (head.size > 0 || head.ends_stream)
      g_array_append_val(slices, head);
    else
      clear_slice(&head);
    if (slice->size > 0)
      break;
  }
  queue->size -= segment.size;
  queue->stream_end_count -= segment.last ? 1 : 0;
  queue->stream_index += segment.last ? 1 : 0;
  queue->position = segment.last ? 0 : segment.position + segment.size;
  return segment;
}

void gpf_input_queue_take(GpfInputQueue *queue, const GpfCodec *codec, const GpfBatchLimits *limits,
                          GArray *slices, GArray *segments) {
  guint index = 0;
  gsize size = 0;
  GpfStreamSegment segment;
  do {
    segment = take_segment(queue, &index, limits->max_bytes - size, slices);
    segment.offset = size;
    size += segment.size;
    g_array_append_val(segments, segment);
  } while (segment.position == 0 && segment.last && segments->len < limits->max_segments &&
           size <= limits->max_bytes &&
           can_add_stream(queue, codec, index, limits->max_bytes - size));
  g_array_remove_range(queue->slices, 0, index);
}

void gpf_input_queue_put_back(GpfInputQueue *queue, const GArray *slices, guint64 position) {
  for (guint i = 0; i < slices->len; i++) {
    GpfInputSlice slice = copy_slice(g_array_index(slices, GpfInputSlice, i));
    g_array_insert_val(queue->slices, i, slice);
    queue->size += slice.size;
    queue->stream_end_count += slice.ends_stream ? 1 : 0;
  }
  queue->position = position;
}
