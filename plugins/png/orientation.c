#include "png/orientation.h"

#include <gst/video/video.h>

#include "gpf/png.h"

static const guint orientations[] = {
    [GST_VIDEO_ORIENTATION_IDENTITY] = 0,
    [GST_VIDEO_ORIENTATION_90R] = GPF_ORIENTATION_FLIP_Y | GPF_ORIENTATION_TRANSPOSE,
    [GST_VIDEO_ORIENTATION_180] = GPF_ORIENTATION_FLIP_X | GPF_ORIENTATION_FLIP_Y,
    [GST_VIDEO_ORIENTATION_90L] = GPF_ORIENTATION_FLIP_X | GPF_ORIENTATION_TRANSPOSE,
    [GST_VIDEO_ORIENTATION_HORIZ] = GPF_ORIENTATION_FLIP_X,
    [GST_VIDEO_ORIENTATION_VERT] = GPF_ORIENTATION_FLIP_Y,
    [GST_VIDEO_ORIENTATION_UL_LR] = GPF_ORIENTATION_TRANSPOSE,
    [GST_VIDEO_ORIENTATION_UR_LL] =
        GPF_ORIENTATION_FLIP_X | GPF_ORIENTATION_FLIP_Y | GPF_ORIENTATION_TRANSPOSE,
};

guint gst_gpf_get_orientation(const GstGpfOrientationTags *tags) {
  return tags->by_scope[tags->has_stream_tag ? GST_TAG_SCOPE_STREAM : GST_TAG_SCOPE_GLOBAL];
}

GstEvent *gst_gpf_consume_orientation(GstGpfOrientationTags *tags, GstEvent *event) {
  if (GST_EVENT_TYPE(event) == GST_EVENT_STREAM_START) {
    *tags = (GstGpfOrientationTags){};
    return event;
  }
  GstTagList *list = nullptr;
  gst_event_parse_tag(event, &list);
  GstVideoOrientationMethod method = GST_VIDEO_ORIENTATION_AUTO;
  if (!gst_video_orientation_from_tag(list, &method) || method >= G_N_ELEMENTS(orientations))
    return event;
  tags->by_scope[gst_tag_list_get_scope(list)] = orientations[method];
  tags->has_stream_tag |= gst_tag_list_get_scope(list) == GST_TAG_SCOPE_STREAM;

  list = gst_tag_list_copy(list);
  gst_tag_list_add(list, GST_TAG_MERGE_REPLACE, GST_TAG_IMAGE_ORIENTATION, "rotate-0", nullptr);
  GstEvent *replacement = gst_event_new_tag(list);
  gst_event_set_seqnum(replacement, gst_event_get_seqnum(event));
  gst_event_unref(event);
  return replacement;
}
