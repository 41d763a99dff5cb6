#include "core/framing.h"

#include <gst/base/gsttypefindhelper.h>
#include <gst/pbutils/descriptions.h>

#include "core/tunnel.h"

static gboolean has_flag(const GstStructure *fields, const char *name, gboolean expected) {
  gboolean value = FALSE;
  return gst_structure_get_boolean(fields, name, &value) && value == expected;
}

static gboolean has_string(const GstStructure *fields, const char *name, const char *expected) {
  return g_strcmp0(gst_structure_get_string(fields, name), expected) == 0;
}

static gboolean is_packetized_type(const char *type) {
  static const char *const prefixes[] = {
      "audio/",
      "video/",
      "image/",
      "subpicture/",
      "subtitle/",
      "closedcaption/",
      "meta/",
      "text/x-raw",
      "application/x-ass",
      "application/x-ssa",
      "application/x-maze",
      "application/x-rtp",
      "application/x-rtcp",
      "application/x-srtp",
      "application/x-srtcp",
  };
  for (gsize i = 0; i < G_N_ELEMENTS(prefixes); i++)
    if (g_str_has_prefix(type, prefixes[i]))
      return TRUE;
  return FALSE;
}

/* Whether a parser or a demuxer recovers the units of such media from its bytes. */
static gboolean is_self_delimiting(const GstCaps *caps) {
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  if (gst_structure_has_name(fields, "audio/x-raw"))
    return !has_string(fields, "layout", "non-interleaved");
  if (has_string(fields, "stream-format", "byte-stream"))
    return !gst_structure_has_field(fields, "alignment") || has_string(fields, "alignment", "none");
  return (gst_pb_utils_get_caps_description_flags(caps) &
          GST_PBUTILS_CAPS_DESCRIPTION_FLAG_CONTAINER) != 0;
}

gboolean gst_gpf_input_is_framed(GstPad *sinkpad, const GstCaps *caps, GstFormat format) {
  if (!caps)
    return FALSE;
  const GstStructure *fields = gst_caps_get_structure(caps, 0);
  const char *type = gst_structure_get_name(fields);
  gboolean is_marked = has_flag(fields, "framed", TRUE) || has_flag(fields, "parsed", TRUE);
  if (format == GST_FORMAT_TIME)
    return is_marked || (is_packetized_type(type) && !is_self_delimiting(caps));

  /* The caps of a file describe its content, not its buffers; those of an encoder describe both. */
  g_autoptr(GstCaps) encoder_input = is_marked ? gst_gpf_query_original_caps(sinkpad) : nullptr;
  return encoder_input != nullptr;
}

GstCaps *gst_gpf_find_file_type(GstPad *sinkpad, GstBuffer *buffer) {
  g_autoptr(GstCaps) found = nullptr;
  GstMapInfo map;
  if (gst_buffer_get_size(buffer) > 0 && gst_buffer_map(buffer, &map, GST_MAP_READ)) {
    found = gst_type_find_helper_for_data(GST_OBJECT(sinkpad), map.data, map.size, nullptr);
    gst_buffer_unmap(buffer, &map);
  }
  return gst_caps_new_empty_simple(found ? gst_structure_get_name(gst_caps_get_structure(found, 0))
                                         : "application/octet-stream");
}
