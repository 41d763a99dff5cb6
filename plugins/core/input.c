#include "core/input.h"

#include "core/caps.h"
#include "core/framing.h"
#include "core/memory.h"
#include "core/pipesource.h"
#include "core/rawaudio.h"
#include "core/rawvideo.h"
#include "core/tunnel.h"
#include "core/upstream.h"

GST_DEBUG_CATEGORY_STATIC(input_debug);
#define GST_CAT_DEFAULT input_debug

static constexpr GstClockTime LIVE_FLUSH_INTERVAL = GST_SECOND;
/* Containers round timestamps to milliseconds, which is no reason for a marker. */
static constexpr GstClockTimeDiff TIMESTAMP_TOLERANCE = 2 * GST_MSECOND;

static const GstGpfByteFilterClass *get_class(const GstGpfInput *input) {
  return GST_GPF_BYTE_FILTER_GET_CLASS(input->element);
}

static gboolean is_encoder(const GstGpfInput *input) {
  return get_class(input)->encoded_type != nullptr;
}

static guint64 count_buffered_bytes(GstGpfInput *input) {
  GpfProgress progress = gst_gpf_backend_get_progress(input->backend_state);
  return progress.accepted_bytes - progress.completed_bytes;
}

GstClockTime gst_gpf_input_get_flush_interval(const GstGpfInput *input, gboolean is_live) {
  if (GST_CLOCK_TIME_IS_VALID(input->flush_interval))
    return input->flush_interval;
  return is_live ? LIVE_FLUSH_INTERVAL : 0;
}

void gst_gpf_input_cancel(GstGpfInput *input) {
  gst_gpf_output_set_flow(input->output, GST_FLOW_FLUSHING);
  gst_gpf_backend_cancel(input->backend_state);
}

static void finish_stream(GstGpfInput *input) {
  if (input->is_stream_open)
    gpf_codec_session_finish(input->backend_state->session);
  input->is_stream_open = FALSE;
}

static void flush(GstGpfInput *input) {
  gst_gpf_backend_resume(input->backend_state);
  input->is_stream_open = FALSE;
  gst_clear_event(&input->segment);
  input->format = GST_FORMAT_UNDEFINED;
  input->upstream_offset = GST_BUFFER_OFFSET_NONE;
  input->offset = 0;
  input->follows_stream = input->flow_returned = FALSE;
  gst_gpf_output_flush(input->output);
}

void gst_gpf_input_init(GstGpfInput *input, GstGpfByteFilter *element, GstPad *sinkpad,
                        GstGpfOutput *output) {
  GST_DEBUG_CATEGORY_INIT(input_debug, "gpfinput", 0, "Framing of a byte filter's input");
  *input = (GstGpfInput){
      .element = element, .pad = sinkpad, .backend_state = output->backend_state, .output = output};
  flush(input);
}

void gst_gpf_input_stop(GstGpfInput *input) {
  /* The session is cancelled, but the batch that pushed last may not have counted itself yet. */
  gst_gpf_backend_drain(input->backend_state);
  gst_gpf_warn_of_lost_input(GST_ELEMENT(input->element), count_buffered_bytes(input),
                             gst_gpf_output_get_flow(input->output));
  flush(input);
  g_clear_pointer(&input->pipe_source, gst_gpf_restore_pipe_reads);
  gst_clear_caps(&input->caps);
  gst_gpf_timeline_set_caps(&input->timeline, nullptr);
  input->is_video = input->is_image_sequence = input->caps_are_typefound = FALSE;
  gst_gpf_output_stop(input->output);
}

/* Whether an encoder gives its decoder the times of the input, which a stream does not hold. */
static gboolean sends_time_markers(const GstGpfInput *input) {
  return is_encoder(input) && !input->is_framed && input->format == GST_FORMAT_TIME &&
         input->timeline.unit_size > 0;
}

static void send_marker(GstGpfInput *input, GstEvent *event) {
  gst_gpf_backend_drain(input->backend_state);
  gst_gpf_output_push_event(input->output, gst_gpf_marker_new(event, input->offset));
}

static void update_timeline(GstGpfInput *input, GstBuffer *buffer, gsize size) {
  GstClockTime expected = gst_gpf_timeline_get_time(&input->timeline);
  GstClockTime actual = GST_BUFFER_PTS(buffer);
  if (GST_CLOCK_TIME_IS_VALID(actual) &&
      (!GST_CLOCK_TIME_IS_VALID(expected) || GST_BUFFER_IS_DISCONT(buffer) ||
       ABS(GST_CLOCK_DIFF(expected, actual)) > TIMESTAMP_TOLERANCE)) {
    gst_gpf_timeline_set_time(&input->timeline, actual);
    send_marker(input, gst_gpf_timestamp_event_new(actual, GST_BUFFER_IS_DISCONT(buffer)));
  }
  input->timeline.byte_count += size;
}

/* Follows new caps or a new segment, after a drain. A decoder's stream outlasts a change of caps,
 * since its format says where it ends. */
static void configure(GstGpfInput *input, gboolean caps_changed) {
  gboolean is_framed = input->framing == GST_GPF_FRAMING_AUTO
                           ? input->is_image_sequence ||
                                 gst_gpf_input_is_framed(input->pad, input->caps, input->format)
                           : input->framing == GST_GPF_FRAMING_FRAME;
  if (is_framed != input->is_framed ||
      (caps_changed && (is_encoder(input) || !input->is_stream_open))) {
    input->follows_stream |= input->is_stream_open;
    finish_stream(input);
    gst_gpf_backend_close_session(input->backend_state);
  }
  g_atomic_int_set(&input->is_framed, is_framed);
  GST_DEBUG_OBJECT(input->element, "framing=%s for %" GST_PTR_FORMAT " in a %s segment",
                   is_framed ? "frame" : "stream", input->caps, gst_format_get_name(input->format));

  g_autoptr(GstCaps) caps = is_encoder(input) ? gst_gpf_caps_encode(get_class(input)->encoded_type,
                                                                    input->caps, is_framed)
                                              : gst_gpf_caps_get_original(input->caps);
  gst_gpf_output_configure(input->output, caps, is_framed, input->segment);
  if (sends_time_markers(input)) {
    gst_gpf_timeline_set_time(&input->timeline, GST_CLOCK_TIME_NONE);
    send_marker(input, gst_event_ref(input->segment));
  }
}

static void set_caps(GstGpfInput *input, GstCaps *caps) {
  if (input->caps && gst_caps_is_equal(caps, input->caps))
    return;
  gst_gpf_backend_drain(input->backend_state);
  gboolean format_changed = !gst_gpf_caps_have_same_format(caps, input->caps);
  gst_caps_replace(&input->caps, caps);
  gst_gpf_timeline_set_caps(&input->timeline, caps);
  input->is_video =
      gst_gpf_caps_have_type(caps, "video/x-raw") && gst_video_info_from_caps(&input->video, caps);
  if (input->segment)
    configure(input, format_changed);
}

static void reject_seek(GstGpfInput *input, guint64 target) {
  if (is_encoder(input))
    finish_stream(input);
  g_autoptr(GError) error =
      g_error_new(GPF_ERROR, GPF_ERROR_SETTINGS,
                  "Upstream went from byte %" G_GUINT64_FORMAT " to byte %" G_GUINT64_FORMAT
                  ", but this element cannot seek, so a header is left unpatched. All that came "
                  "before has been delivered. Use a format that streams, or write a file first and "
                  "then read that.",
                  input->upstream_offset, target);
  gst_gpf_output_fail(input->output, error, GST_GPF_FINISH_EVENT);
}

static void set_segment(GstGpfInput *input, GstEvent *event) {
  const GstSegment *segment = nullptr;
  gst_event_parse_segment(event, &segment);
  gboolean is_bytes = segment->format == GST_FORMAT_BYTES;
  gst_gpf_backend_drain(input->backend_state);
  if (is_bytes && input->is_stream_open && input->upstream_offset != GST_BUFFER_OFFSET_NONE &&
      segment->start != input->upstream_offset) {
    reject_seek(input, segment->start);
    return;
  }
  gst_event_replace(&input->segment, event);
  input->format = segment->format;
  input->upstream_offset = is_bytes ? segment->start : GST_BUFFER_OFFSET_NONE;
  configure(input, FALSE);
}

static void ensure_segment(GstGpfInput *input) {
  if (input->segment)
    return;
  GstSegment segment;
  gst_segment_init(&segment, GST_FORMAT_BYTES);
  g_autoptr(GstEvent) event = gst_event_new_segment(&segment);
  set_segment(input, event);
}

/* An automatic interval limits the rate at which frames make a file sink call fsync(). */
static void apply_flush_interval(GstGpfInput *input) {
  gboolean is_automatic = !GST_CLOCK_TIME_IS_VALID(input->flush_interval);
  GstClockTime interval =
      gst_gpf_input_get_flush_interval(input, is_automatic && gst_gpf_upstream_is_live(input->pad));
  GST_DEBUG_OBJECT(input->element, "flush interval: %" GST_TIME_FORMAT, GST_TIME_ARGS(interval));
  gpf_codec_session_set_flush_interval(input->backend_state->session,
                                       (interval + GST_USECOND - 1) / GST_USECOND);
  input->output->syncs_streams = interval > 0;
  input->sync_interval = interval == 0 ? GST_CLOCK_TIME_NONE : is_automatic ? interval / 2 : 0;
  input->next_sync_time = 0;
}

static gboolean ensure_session(GstGpfInput *input) {
  if (input->backend_state->session)
    return TRUE;
  g_autoptr(GError) error = nullptr;
  GstGpfInputInfo info = {input->caps, input->framing, input->is_framed, input->follows_stream};
  GpfCodec *codec = get_class(input)->new_codec(input->element, &info, &error);
  if (!codec) {
    gst_gpf_output_fail(input->output, error, GST_GPF_FINISH_EVENT);
    return FALSE;
  }
  GpfSink sink = gst_gpf_output_get_sink(input->output);
  gst_gpf_backend_open_session(input->backend_state, codec, &sink);
  apply_flush_interval(input);
  if (!input->is_framed && !input->pipe_source)
    input->pipe_source = gst_gpf_enlarge_pipe_reads(input->pad);
  gpf_codec_session_set_expected_size(input->backend_state->session,
                                      gst_gpf_get_upstream_size(input->pad));
  return TRUE;
}

GpfBytes *gst_gpf_input_allocate(GstGpfInput *input, gboolean is_parallel_read) {
  return ensure_session(input)
             ? gpf_codec_session_allocate_input(input->backend_state->session, is_parallel_read)
             : nullptr;
}

void gst_gpf_input_write(GstGpfInput *input, GpfBytes *bytes, GpfWriteFlags flags) {
  if (!ensure_session(input))
    return;
  input->offset += bytes->size;
  input->is_stream_open |= !input->is_framed && bytes->size > 0;
  if (input->upstream_offset != GST_BUFFER_OFFSET_NONE)
    input->upstream_offset += bytes->size;
  gpf_codec_session_write(input->backend_state->session, bytes, flags);
}

static GpfBytes *read_buffer(GstGpfInput *input, GstBuffer *buffer, GError **error) {
  if (input->is_framed && gst_buffer_get_size(buffer) > GPF_MAX_FRAME_BYTES) {
    g_set_error(error, GPF_ERROR, GPF_ERROR_LIMIT,
                "A frame of %" G_GSIZE_FORMAT " bytes is over the limit of 2 GiB. Set "
                "framing=stream.",
                gst_buffer_get_size(buffer));
    return nullptr;
  }
  if (input->is_video && (input->is_framed || input->format == GST_FORMAT_TIME))
    return gst_gpf_raw_video_to_bytes(buffer, &input->video, input->backend_state->context, error);
  if (!input->is_framed && input->timeline.unit_size == 0)
    return gst_gpf_buffer_to_bytes(buffer, error);
  g_autoptr(GstBuffer) packed = gst_gpf_pack_audio_planes(buffer);
  return gst_gpf_buffer_to_bytes(packed, error);
}

static gboolean has_image_type(const GstCaps *caps) {
  return g_str_has_prefix(gst_structure_get_name(gst_caps_get_structure(caps, 0)), "image/");
}

/* A sequence of files is framed if its first file is an image. Others may be parts of one file. */
static void detect_image_sequence(GstGpfInput *input, GstBuffer *buffer) {
  gboolean is_first_file = input->offset == 0 && is_encoder(input) &&
                           input->framing != GST_GPF_FRAMING_STREAM &&
                           gst_gpf_buffer_is_whole_file(input->pad, buffer);
  if (!is_first_file && !input->caps_are_typefound)
    return;
  gboolean needs_typefind = !input->caps || input->caps_are_typefound;
  g_autoptr(GstCaps) caps =
      needs_typefind ? gst_gpf_find_file_type(input->pad, buffer) : gst_caps_ref(input->caps);
  input->is_image_sequence |= has_image_type(caps);
  input->caps_are_typefound = needs_typefind && input->is_image_sequence;
  if (input->caps_are_typefound)
    set_caps(input, caps);
  else if (input->is_image_sequence && !input->is_framed)
    configure(input, FALSE);
}

static gboolean is_sync_due(GstGpfInput *input) {
  if (!GST_CLOCK_TIME_IS_VALID(input->sync_interval) ||
      gst_util_get_timestamp() < input->next_sync_time)
    return FALSE;
  input->next_sync_time = gst_util_get_timestamp() + input->sync_interval;
  return TRUE;
}

static void write_buffer(GstGpfInput *input, GstBuffer *buffer) {
  ensure_segment(input);
  detect_image_sequence(input, buffer);
  g_autoptr(GError) error = nullptr;
  g_autoptr(GpfBytes) bytes = read_buffer(input, buffer, &error);
  if (!bytes) {
    gst_gpf_backend_drain(input->backend_state);
    gst_gpf_output_fail(input->output, error, GST_GPF_FINISH_EVENT);
  }
  if (!bytes || !ensure_session(input))
    return;

  /* An encoder passes on the request of an earlier one that a file sink write to disk. */
  gboolean sync_after =
      is_encoder(input) && GST_BUFFER_FLAG_IS_SET(buffer, GST_BUFFER_FLAG_SYNC_AFTER);
  if (input->is_framed) {
    gst_gpf_output_add_frame(input->output, buffer, sync_after || is_sync_due(input));
    gst_gpf_input_write(input, bytes, GPF_WRITE_ENDS_STREAM);
    return;
  }
  if (sends_time_markers(input))
    update_timeline(input, buffer, bytes->size);
  if (sync_after)
    g_atomic_int_set(&input->output->sync_requested, TRUE);
  gst_gpf_input_write(input, bytes, 0);
  if (sync_after) {
    gst_gpf_backend_drain(input->backend_state);
    g_atomic_int_set(&input->output->sync_requested, FALSE);
  }
}

GstFlowReturn gst_gpf_input_chain(GstGpfInput *input, GstBuffer *buffer) {
  gst_gpf_preroll_record_input(&input->output->preroll);
  if (gst_gpf_output_is_running(input->output))
    write_buffer(input, buffer);
  gst_buffer_unref(buffer);

  /* A batch that has failed posts the cause first, before upstream adds its own error. */
  if (!gst_gpf_output_is_running(input->output))
    gst_gpf_backend_drain(input->backend_state);
  GstFlowReturn flow = gst_gpf_output_get_flow(input->output);
  input->flow_returned = flow != GST_FLOW_OK;
  return flow;
}

/* Returns whether `event` goes downstream now. Inside a stream it would overtake buffered bytes. */
static gboolean handle_stream_start(GstGpfInput *input, GstEvent *event) {
  gst_gpf_backend_drain(input->backend_state);
  if (GST_PAD_IS_EOS(input->output->pad) || gst_gpf_output_get_flow(input->output) == GST_FLOW_EOS)
    flush(input);
  input->upstream_offset = GST_BUFFER_OFFSET_NONE;
  if (get_class(input)->ends_stream_at_stream_start)
    finish_stream(input);
  if (!input->is_stream_open)
    return TRUE;
  if (is_encoder(input))
    send_marker(input, gst_event_ref(event));
  return !is_encoder(input) && count_buffered_bytes(input) == 0;
}

static void handle_marker(GstGpfInput *input, GstEvent *marker) {
  guint64 offset = 0;
  GstEvent *event = is_encoder(input) ? nullptr : gst_gpf_marker_unwrap(marker, &offset);
  if (event)
    gst_gpf_output_schedule_event(input->output, event, offset);
  else
    gst_gpf_output_push_event(
        input->output, gst_gpf_marker_add_depth(gst_event_ref(marker), is_encoder(input) ? 1 : -1));
}

/* An input without bytes is an empty stream, which a decoder may reject. */
static void handle_eos(GstGpfInput *input) {
  ensure_segment(input);
  if (!input->is_framed && gst_gpf_output_is_running(input->output) &&
      (input->is_stream_open || (input->offset == 0 && ensure_session(input))))
    gpf_codec_session_finish(input->backend_state->session);
  gst_gpf_backend_drain(input->backend_state);
  input->is_stream_open = FALSE;
  if (!input->flow_returned)
    gst_gpf_report_last_flow(GST_ELEMENT(input->element), gst_gpf_output_get_flow(input->output));
}

gboolean gst_gpf_input_handle_event(GstGpfInput *input, GstEvent *event) {
  g_autoptr(GstEvent) owned = event;
  GstCaps *caps = nullptr;
  switch (GST_EVENT_TYPE(event)) {
  case GST_EVENT_FLUSH_START:
    gst_gpf_input_cancel(input);
    return gst_pad_push_event(input->output->pad, g_steal_pointer(&owned));
  case GST_EVENT_FLUSH_STOP:
    flush(input);
    return gst_pad_push_event(input->output->pad, g_steal_pointer(&owned));
  case GST_EVENT_STREAM_START:
    if (!handle_stream_start(input, event))
      return TRUE;
    break;
  case GST_EVENT_CAPS:
    gst_event_parse_caps(event, &caps);
    input->caps_are_typefound = FALSE;
    input->is_image_sequence &= has_image_type(caps);
    set_caps(input, caps);
    return TRUE;
  case GST_EVENT_SEGMENT:
    set_segment(input, event);
    return TRUE;
  case GST_EVENT_EOS:
    handle_eos(input);
    break;
  default:
    if (!GST_EVENT_IS_SERIALIZED(event))
      return gst_pad_push_event(input->output->pad, g_steal_pointer(&owned));
    gst_gpf_backend_drain(input->backend_state);
  }

  if (gst_gpf_event_is_marker(event)) {
    handle_marker(input, event);
    return TRUE;
  }
  if (GST_EVENT_TYPE(event) == GST_EVENT_GAP && sends_time_markers(input)) {
    send_marker(input, g_steal_pointer(&owned));
    return TRUE;
  }
  if (gst_event_has_name(event, GST_GPF_FINISH_EVENT) && is_encoder(input))
    finish_stream(input);
  if (gst_event_has_name(event, GST_GPF_ABORT_EVENT))
    gst_gpf_output_set_flow(input->output, GST_FLOW_ERROR);
  return gst_gpf_output_push_event(input->output, g_steal_pointer(&owned));
}
